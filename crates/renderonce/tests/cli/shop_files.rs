//! The files that shops import. Each must add our pictures, and change nothing else.

use serde_json::{Value, json};

use crate::shop::{FORMAT, Shop, campaign};

const PUBLISH: &str = "[publish]\nto = 'public'\nurl = 'https://cdn.test'";

/// Published, with these lines in place of the campaign's `id`.
fn published(name: &str, catalog: &str, settings: &str, title: &str) -> Shop {
    let shop = Shop::empty();
    shop.write(name, catalog);
    shop.write("renderonce.toml", campaign(FORMAT, PUBLISH));
    shop.edit("renderonce.toml", "catalog.csv", name);
    shop.edit("renderonce.toml", "id = \"sku\"", settings);
    shop.edit("renderonce.toml", "{{ title }}", title);
    shop.pay();
    shop.call(&["publish"]).exits(0);
    shop
}

/// The first published URL of each row.
fn urls<const ROWS: usize>(shop: &Shop) -> [String; ROWS] {
    let url = |row: &Value| row["published"][0].as_str().unwrap_or_default().to_owned();
    let urls: Vec<String> = shop.results().iter().map(url).collect();
    urls.try_into().unwrap()
}

#[track_caller]
fn export(shop: &Shop, file: &str, name: &str) -> (String, Value) {
    let report = shop.json(&["export", file, "--for", name]);
    (shop.read(file), report)
}

const SHOPIFY: &str = "\
Handle,Title,Vendor,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant Price,Image Src,Image Position,Image Alt Text,Status
mug,Mug,Acme,Size,S,,,9,https://shop.test/m1.jpg,1,Front,active
mug,,,,+1\u{a0} L,,,12,,,,
mug,,,,,,,,https://shop.test/m2.jpg,2,,
jug,Jug,Acme,Title,Default Title,,,20,,,,draft
cup,Cup,Other,Title,Default Title,,,5,https://shop.test/c.jpg,1,,active
";

#[test]
fn shopify_keeps_every_variant_picture_and_draft() {
    let settings = "id = 'Handle'\nwhere = \"vendor == 'Acme'\"";
    let shop = published("shop.csv", SHOPIFY, settings, "{{ title }}");
    let [mug, jug] = urls(&shop);
    let (file, report) = export(&shop, "import.csv", "shopify");
    assert_eq!(
        file,
        format!(
            "Handle,Title,Status,Option1 Name,Option1 Value,Image Src,Image Position,Image Alt Text\n\
             mug,Mug,active,Size,S,https://shop.test/m1.jpg,1,Front\n\
             mug,,,,+1\u{a0} L,,,\n\
             mug,,,,,https://shop.test/m2.jpg,2,\n\
             mug,,,,,{mug},3,\n\
             jug,Jug,draft,Title,Default Title,{jug},,\n"
        )
    );
    assert_eq!(
        report,
        json!({"path": "import.csv", "rows": 5, "products": 2, "added": 2, "warnings": []})
    );

    // Shopify keeps a copy of its own, under a name that it may add to.
    let copy = mug
        .replace("cdn.test", "cdn.shopify.test/s/files")
        .replace(".png", "_9f.png?v=1");
    shop.edit(
        "shop.csv",
        "jug,Jug",
        &format!("mug,,,,,,,,{copy},3,,\njug,Jug"),
    );
    shop.edit("shop.csv", "20,,", &format!("20,{jug},"));
    let (again, report) = export(&shop, "import.csv", "shopify");
    assert_eq!(
        (again, &report["added"]),
        (file.replace(&mug, &copy), &json!(0))
    );
}

#[test]
fn shopify_is_told_of_a_hidden_product_only_if_there_is_one() {
    let catalog = "Handle,Title,Published,Image Src\nmug,Mug,,\njug,Jug,FALSE,\n";
    let shop = published("shop.csv", catalog, "id = 'Handle'", "{{ title }}");
    let [mug, jug] = urls(&shop);
    assert_eq!(
        export(&shop, "import.csv", "shopify").0,
        format!("Handle,Title,Image Src,Published\nmug,Mug,{mug},true\njug,Jug,{jug},FALSE\n")
    );
    shop.edit("shop.csv", "FALSE", "TRUE");
    let (file, _) = export(&shop, "import.csv", "shopify");
    assert!(file.starts_with("Handle,Title,Image Src\n"), "{file}");
}

#[test]
fn shopify_gets_a_picture_once_however_many_variants_share_it() {
    let catalog = "URL handle,Title,Option1 name,Option1 value,Price,Product image URL,Status\n\
        mug,Mug,Size,S,9,https://shop.test/m.jpg,active\nmug,,,L,12,,\n\
        pot,Blue Pot,Title,A,5,,active\npot,Red Pot,Title,B,6,,active\n";
    let settings = "id = ['URL handle', 'Option1 value']\nparent = 'URL handle'";
    let shop = published("shop.csv", catalog, settings, "{{ parent.title }}");
    let [mug, ..] = urls::<4>(&shop);
    let (file, report) = export(&shop, "import.csv", "shopify");
    assert_eq!(
        file,
        format!(
            "URL handle,Title,Option1 name,Option1 value,Product image URL\n\
             mug,Mug,Size,S,https://shop.test/m.jpg\nmug,,,L,\nmug,,,,{mug}\n"
        )
    );
    assert_eq!(
        report["warnings"],
        json!(["products left out, as their handle has several titles: 1, such as for `pot`"])
    );
}

#[test]
fn shopify_s_json_is_unfolded_into_its_csv() {
    let catalog = json!([{
        "handle": "mug", "title": "Mug", "status": "archived", "options": [{"name": "Size"}],
        "variants": [{"option1": "S", "price": "9"}, {"option1": "L", "price": "12"}],
        "images": [{"src": "https://shop.test/m.jpg", "alt": null}],
    }]);
    let shop = published(
        "shop.json",
        &catalog.to_string(),
        "id = 'handle'",
        "{{ title }}",
    );
    let [mug] = urls(&shop);
    assert_eq!(
        export(&shop, "import.csv", "shopify").0,
        format!(
            "Handle,Title,Status,Option1 Name,Option1 Value,Image Src\n\
             mug,Mug,archived,Size,S,https://shop.test/m.jpg\nmug,,,,L,\nmug,,,,,{mug}\n"
        )
    );
}

const WOOCOMMERCE: &str = "\
ID,Type,SKU,Name,Regular price,Images,Parent
7,variable,'-mug,Mug,,\"https://shop.test/a.jpg, https://shop.test/w_3\\,h_3/b.jpg\",
8,variation,,Mug L,12,,id:7
";

#[test]
fn woocommerce_keeps_the_featured_picture_and_gets_no_price() {
    let shop = published("shop.csv", WOOCOMMERCE, "id = 'ID'", "{{ name }}");
    let [mug, large] = urls(&shop);
    let (file, _) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(
        file,
        format!(
            "ID,SKU,Parent,Images\n\
             7,'-mug,,\"https://shop.test/a.jpg, https://shop.test/w_3\\,h_3/b.jpg, {mug}\"\n\
             8,,id:7,{large}\n"
        )
    );

    let copy = mug
        .replace("cdn.test", "shop.test/uploads")
        .replace(".png", "-1.png");
    shop.edit("shop.csv", "b.jpg", &format!("b.jpg, {copy}"));
    let (again, report) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(
        (again, &report["added"]),
        (file.replace(&mug, &copy), &json!(1))
    );
}

#[test]
fn merchant_keeps_the_feed_s_links_up_to_its_limit() {
    let ten: Vec<String> = (0..10)
        .map(|n| format!("https://shop.test/{n}.jpg"))
        .collect();
    let ten = ten.join(",");
    let catalog = format!(
        "id\ttitle\tprice\timage_link\tadditional_image_link\tadditional image link\n\
         A&1\tMug\t9 USD\thttps://shop.test/a.jpg\thttps://shop.test/w_3,h_3/b.jpg\thttps://shop.test/c.jpg\n\
         A2\tJug\t5 USD\thttps://shop.test/d.jpg\t{ten}\t\n"
    );
    let shop = published("feed.tsv", &catalog, "id = 'id'", "{{ title }}");
    let [mug, _] = urls(&shop);
    let (file, report) = export(&shop, "import.tsv", "merchant");
    assert_eq!(
        file,
        format!(
            "id\tadditional_image_link\n\
             A&1\thttps://shop.test/w_3%2Ch_3/b.jpg,https://shop.test/c.jpg,{mug}\nA2\t{ten}\n"
        )
    );
    assert_eq!(
        report["warnings"],
        json!(["files left out, as the shop allows a product no more: 1, such as for `A2`"])
    );
    let (xml, _) = export(&shop, "import.xml", "merchant");
    let end = format!("<g:additional_image_link>{mug}</g:additional_image_link>\n</item>");
    assert!(
        xml.contains("<g:id>A&amp;1</g:id>") && xml.contains(&end),
        "{xml}"
    );

    shop.edit("feed.tsv", "c.jpg", &format!("c.jpg,{mug}"));
    assert_eq!(export(&shop, "import.tsv", "merchant").0, file);
}

#[test]
fn a_video_goes_to_merchant_and_is_said_to_be_left_out_elsewhere() {
    let catalog = "id,Handle,title,image_link,Image Src,Images\nA1,mug,Mug,,,\nA2,jug,Jug,,,\n";
    let shop = published("shop.csv", catalog, "id = 'id'", "{{ title }}");
    shop.sandbox.switch(|it| it.format_clips = true);
    shop.call(&["redo", "A2"]).exits(0);
    assert_eq!(shop.pay(), 1);
    let early = shop.call(&["export", "import.csv", "--for", "shopify"]);
    early
        .exits(0)
        .says("ready but not published yet: 1, such as for `A2`");
    shop.call(&["publish"]).exits(0);
    let [picture, video] = urls(&shop);
    assert_eq!(
        export(&shop, "import.txt", "merchant").0,
        format!("id\tadditional_image_link\tvideo_link\nA1\t{picture}\t\nA2\t\t{video}\n")
    );
    for name in ["shopify", "woocommerce"] {
        let ran = shop.call(&["export", "import.csv", "--for", name]);
        ran.exits(0).says("videos left out");
        assert_eq!(shop.read("import.csv").lines().count(), 2);
    }
}

#[test]
fn a_rejected_picture_is_not_offered_to_the_shop() {
    let shop = published("shop.csv", WOOCOMMERCE, "id = 'ID'", "{{ name }}");
    let [_, large] = urls(&shop);
    shop.call(&["reject", "7"]).exits(0);
    let (file, _) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(file, format!("ID,Parent,Images\n8,id:7,{large}\n"));
}

#[test]
fn a_file_that_could_do_harm_is_not_written() {
    let settings = "id = 'Handle'\nwhere = 'title'";
    let shop = published("shop.csv", SHOPIFY, settings, "{{ title }}");
    let refuses = |file, name, cause| {
        shop.call(&["export", file, "--for", name])
            .exits(2)
            .says(cause);
        assert!(!shop.path("import.csv").exists());
    };
    refuses("shop.csv", "shopify", "is the campaign's catalog");
    refuses("import.xlsx", "shopify", "end its name in .csv");
    refuses("import.csv", "woocommerce", "Use the shop's own export");
    shop.call(&["export", "results.csv"]).exits(0);
    for (file, old, new, cause) in [
        (
            "shop.csv",
            "m2.jpg,2,,",
            "m2.jpg,2,,,x",
            "line 4: the row has more",
        ),
        ("shop.csv", "Image Src", "Picture", "no column `Image Src`"),
        (
            "shop.csv",
            "\nmug,,,,+1",
            "\n,,,,+1",
            "line 3: the row has no handle",
        ),
        (
            "renderonce.toml",
            "shop.csv",
            "results.csv",
            "is a results sheet",
        ),
        ("renderonce.toml", "url =", "# url =", "has no `url`"),
        (
            "renderonce.toml",
            "'public'",
            "'elsewhere'",
            "`renderonce publish`",
        ),
    ] {
        shop.edit(file, old, new);
        refuses("import.csv", "shopify", cause);
        shop.edit(file, new, old);
    }
}

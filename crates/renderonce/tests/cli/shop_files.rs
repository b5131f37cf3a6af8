//! The files that shops import. Each must bring our pictures up to date, and change nothing else.

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop, campaign};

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
        json!({"path": "import.csv", "rows": 5, "products": 2, "added": 2, "removed": 0,
               "left_out": [], "remove_by_hand": [], "warnings": []})
    );

    // Shopify keeps a copy of its own, under a name that it may add to.
    let copy = mug
        .replace("cdn.test", "cdn.shopify.test/s/files")
        .replace(".png", "_0b5e1f3c-9d2a-4c7e-8f10-aa12bb34cc56.png?v=1");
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
        json!(["left out `pot`: the handle has several titles"])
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
            "ID,Images\n\
             7,\"https://shop.test/a.jpg, https://shop.test/w_3\\,h_3/b.jpg, {mug}\"\n\
             8,{large}\n"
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
             A&1\thttps://shop.test/w_3%2Ch_3/b.jpg,https://shop.test/c.jpg,{mug}\n"
        )
    );
    assert_eq!(
        report["left_out"],
        json!([{"id": "A2", "reason": "the shop allows the product no more files"}])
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
fn merchant_gets_only_the_videos_that_google_takes_and_other_shops_none() {
    let shop = Shop::with(0, "model = 'seedance-2'", PUBLISH);
    shop.write("catalog.csv", "sku,id,Handle,title,seconds,lines,image_link,Image Src\n\
        1,A1,mug,Mug,5,720p,,\n2,A2,jug,Jug,6,720p,,\n3,A3,cup,Cup,241,720p,,\n4,A4,pot,Pot,9,480p,,\n");
    let members = "[item]\nduration = '{{ seconds | int }}'\nresolution = '{{ lines }}'";
    shop.edit("renderonce.toml", "[item]", members);
    shop.pay();
    shop.call(&["publish"]).exits(0);
    let [_, six, _, small] = urls(&shop);
    let ran = shop
        .call(&["export", "import.txt", "--for", "merchant"])
        .exits(0);
    ran.says("left out `1`: Google takes videos of 6 to 240 seconds, and the render lasts 5")
        .says("left out `3`: Google takes")
        .says("`4`: Google is said to refuse a video of under 720 lines");
    assert_eq!(
        shop.read("import.txt"),
        format!("id\tvideo_link\nA2\t{six}\nA4\t{small}\n")
    );
    let ran = shop.call(&["export", "import.csv", "--for", "shopify"]);
    ran.exits(0).says("`4`: this shop imports no video");
    assert_eq!(shop.read("import.csv").lines().count(), 1);
}

#[test]
fn a_rejected_picture_is_not_offered_to_the_shop() {
    let shop = published("shop.csv", WOOCOMMERCE, "id = 'ID'", "{{ name }}");
    let [_, large] = urls(&shop);
    shop.call(&["reject", "7"]).exits(0);
    let (file, _) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(file, format!("ID,Images\n8,{large}\n"));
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

/// Where a shop keeps its copy of one of our pictures.
fn copy_of(url: &str) -> String {
    url.replace("cdn.test", "shop.test/files")
        .replace(".png", "-1.png")
}

/// Pays for another take of these rows, and publishes it.
fn replace(shop: &Shop, ids: &[&str]) {
    shop.call(&[&["redo"], ids].concat()).exits(0);
    assert_eq!(shop.pay(), ids.len() as u64);
    shop.call(&["publish"]).exits(0);
}

fn by_hand(report: &Value) -> Vec<&str> {
    let pictures = report["remove_by_hand"].as_array().unwrap().iter();
    pictures.map(|it| it["url"].as_str().unwrap()).collect()
}

#[test]
fn a_shopify_product_whose_variants_lack_their_options_is_left_out() {
    let catalog = "Handle,Title,Option1 Name,Option1 Value,Variant SKU,Image Src\n\
        mug,Mug,Size,,M1,\njug,Jug,,,J1,\njug,,,,J2,\ncup,Cup,Size,S,C1,\n";
    let shop = published(
        "shop.csv",
        catalog,
        "id = 'Handle'\nwhere = 'title'",
        "{{ title }}",
    );
    let ran = shop.call(&["export", "import.csv", "--for", "shopify"]);
    ran.exits(0)
        .says("`mug`")
        .says("`jug`")
        .says("option values");
    let file = shop.read("import.csv");
    assert!(file.lines().skip(1).all(|it| it.starts_with("cup,")) && !file.contains("C1"));
}

#[test]
fn shopify_s_json_is_refused_unless_it_is_known_to_be_whole() {
    let variants = json!([{"selectedOptions": [{"name": "Size", "value": "S"}]}]);
    let pictures = json!([{"url": "https://shop.test/m.jpg"}]);
    for (variants, member, pictures) in [
        (
            json!({"nodes": variants}),
            "images",
            json!({"nodes": pictures}),
        ),
        (
            json!({"edges": [{"node": variants[0]}]}),
            "media",
            json!({"edges": []}),
        ),
        (variants.clone(), "images", json!([])),
        (json!([{"option1": "S"}]), "images", pictures.clone()),
    ] {
        let catalog = json!([{"handle": "mug", "title": "Mug", "options": [{"name": "Size"}], "variants": variants, member: pictures}]);
        let shop = published(
            "shop.json",
            &catalog.to_string(),
            "id = 'handle'",
            "{{ title }}",
        );
        let refusal = shop
            .call(&["export", "import.csv", "--for", "shopify"])
            .exits(2);
        refusal
            .says("not known to have every variant")
            .says("the CSV file from Products, Export");
        assert!(
            !shop.path("import.csv").exists() && !shop.call(&["publish"]).stderr.contains("--for")
        );
    }
}

#[test]
fn shopify_s_json_keeps_a_product_hidden_and_loses_no_variant() {
    let product = |handle: &str, published_at: Value, variants: usize| {
        let variants = Vec::from_iter((0..variants).map(|it| json!({"option1": it.to_string()})));
        json!({"handle": handle, "title": handle, "status": "active", "published_at": published_at,
               "options": [{"name": "Size"}], "variants": variants, "images": []})
    };
    let date = json!("2026-01-01T00:00:00Z");
    let catalog = json!([
        product("mug", Value::Null, 1),
        product("jug", date.clone(), 1),
        product("tee", date, 100)
    ]);
    let shop = published(
        "shop.json",
        &catalog.to_string(),
        "id = 'handle'",
        "{{ title }}",
    );
    let [mug, jug, _] = urls(&shop);
    let ran = shop
        .call(&["export", "import.csv", "--for", "shopify"])
        .exits(0);
    ran.says("left out `tee`: the REST API gives only 100 variants");
    assert_eq!(
        shop.read("import.csv"),
        format!(
            "Handle,Title,Option1 Name,Option1 Value,Image Src,Published\nmug,mug,Size,0,{mug},false\njug,jug,Size,0,{jug},true\n"
        )
    );
}

const VARIANTS: &str = "\
Handle,Title,Option1 Name,Option1 Value,Variant SKU,Image Src,Image Position,Image Alt Text,Variant Image
tee,Tee,Colour,Red,R,https://shop.test/r.jpg,1,In red,https://shop.test/r.jpg
tee,,,Blue,B,https://shop.test/b.jpg,2,,https://shop.test/b.jpg
tee,,,Green,G,,,,
";

#[test]
fn shopify_gives_a_variant_its_render_with_alt_text_and_takes_it_back() {
    let settings = "id = 'Variant SKU'\nwhere = \"variant_sku and variant_sku != 'B'\"";
    let shop = published("shop.csv", VARIANTS, settings, "{{ option1_value }}");
    shop.edit(
        "renderonce.toml",
        "[publish]",
        "[publish]\nalt = '{{ option1_value }}, worn'",
    );
    let [red, green] = urls(&shop);
    let header = "Handle,Title,Option1 Name,Option1 Value,Image Src,Image Position,Image Alt Text,Variant Image";
    assert_eq!(
        export(&shop, "import.csv", "shopify").0,
        format!(
            "{header}\n\
             tee,Tee,Colour,Red,https://shop.test/r.jpg,1,In red,{red}\n\
             tee,,,Blue,https://shop.test/b.jpg,2,,https://shop.test/b.jpg\n\
             tee,,,Green,,,,{green}\n\
             tee,,,,{red},3,\"Red, worn\",\n\
             tee,,,,{green},4,\"Green, worn\",\n"
        )
    );

    // Without those columns, a blank would clear what the catalog does not show.
    shop.write(
        "shop.csv",
        VARIANTS.replace("Image Alt Text,Variant Image", "Note,Other"),
    );
    let ran = shop
        .call(&["export", "import.csv", "--for", "shopify"])
        .exits(0);
    ran.says("`tee`: no alt text").says("only in the gallery");
    assert!(
        shop.read("import.csv")
            .lines()
            .next()
            .unwrap()
            .ends_with("Image Position")
    );

    let (old_red, old_green) = (copy_of(&red), copy_of(&green));
    let imported = VARIANTS
        .replace(
            "In red,https://shop.test/r.jpg",
            &format!("In red,{old_red}"),
        )
        .replace("G,,,,", &format!("G,{old_red},3,Old,{old_green}"));
    shop.write(
        "shop.csv",
        format!("{imported}tee,,,,,{old_green},4,Old,\ntee,,,,,https://shop.test/z.jpg,5,Last,\n"),
    );
    replace(&shop, &["R"]);
    shop.call(&["reject", "G"]).exits(0);
    let [red, _] = urls(&shop);
    let (file, report) = export(&shop, "import.csv", "shopify");
    assert_eq!(
        file,
        format!(
            "{header}\n\
             tee,Tee,Colour,Red,https://shop.test/r.jpg,1,In red,{red}\n\
             tee,,,Blue,https://shop.test/b.jpg,2,,https://shop.test/b.jpg\n\
             tee,,,Green,{red},3,\"Red, worn\",\n\
             tee,,,,https://shop.test/z.jpg,4,Last,\n"
        )
    );
    assert_eq!(by_hand(&report), [old_red, old_green]);
}

#[test]
fn woocommerce_loses_only_what_is_provably_ours_and_withdrawn() {
    let catalog = |pictures: [&str; 5]| {
        let line =
            |(id, pictures): (usize, &&str)| format!("1{id},simple,Mug {id},\"{pictures}\"\n");
        format!(
            "ID,Type,Name,Images\n{}",
            String::from_iter(pictures.iter().enumerate().map(line))
        )
    };
    let shop = published("shop.csv", &catalog([""; 5]), "id = 'ID'", "{{ name }}");
    let old = urls::<5>(&shop).map(|it| copy_of(&it));
    let (photo, retouched) = (
        "https://shop.test/a.jpg",
        old[3].replace("-1.png", "-retouched.png"),
    );
    shop.write(
        "shop.csv",
        catalog([
            &format!("{}, {photo}", old[0]),
            &format!("{photo}, {}, {}", old[1], old[0]),
            &format!("{photo}, {}", old[2]),
            &retouched,
            &old[4],
        ]),
    );
    replace(&shop, &["10", "13"]);
    shop.call(&["reject", "11", "12"]).exits(0);
    // Its new take is not published yet, so the old one stays.
    shop.call(&["redo", "14"]).exits(0);
    shop.call(&["run", "--yes", "--only", "14"]).exits(0);
    let new = urls::<5>(&shop);
    let (file, report) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(
        file,
        format!(
            "ID,Images\n10,\"{}, {photo}\"\n11,\"{photo}, {}\"\n12,{photo}\n13,\"{retouched}, {}\"\n",
            new[0], old[0], new[3]
        )
    );
    assert_eq!(by_hand(&report), [&old[2], &retouched]);
    let ran = shop.call(&["export", "import.csv", "--for", "woocommerce"]);
    ran.says(&format!("- 12: {}", old[2]))
        .says("left out `14`: the render is ready, but not published yet");
}

#[test]
fn woocommerce_names_a_product_by_one_column_and_shows_a_variation_s_render() {
    let catalog = "ID,Type,SKU,Name,Images,Parent\n8,variation,L,Mug L,https://shop.test/l.jpg,gone\n,simple,J,Jug,,\n";
    let shop = published("shop.csv", catalog, "id = 'SKU'", "{{ name }}");
    let [large, jug] = urls(&shop);
    let (file, report) = export(&shop, "import.csv", "woocommerce");
    assert_eq!(
        file,
        format!("ID,Images\n8,\"{large}, https://shop.test/l.jpg\"\n")
    );
    assert_eq!(report["left_out"][0]["id"], "J");
    shop.write("shop.csv", "Type,SKU,Name,Images\nsimple,J,Jug,\n");
    assert_eq!(
        export(&shop, "import.csv", "woocommerce").0,
        format!("SKU,Images\nJ,{jug}\n")
    );
}

#[test]
fn a_file_with_id_and_images_is_not_taken_for_woocommerce_s() {
    for catalog in [
        "id,name,images\n7,Mug,https://shop.test/a.jpg\n",
        "ID,Type,Name,Images\n7,kitchen,Mug,\n",
        "ID,Type,Name,Images\nA7,simple,Mug,\n",
        "id,type,name,images\n7,simple,Mug,\n",
    ] {
        let shop = published("shop.csv", catalog, "id = 'id'", "{{ name }}");
        let refusal = shop.call(&["export", "import.csv", "--for", "woocommerce"]);
        refusal
            .exits(2)
            .says("is not known to be WooCommerce's export");
        let ran = shop.call(&["publish"]).says("export results.xlsx");
        assert!(!ran.stderr.contains("--for") && !shop.path("import.csv").exists());
    }
}

#[test]
fn a_mask_goes_nowhere_unless_it_is_all_there_is() {
    let shop = Shop::with(0, MODEL, &format!("{PUBLISH}\nname = '{{{{ sku }}}}'"));
    shop.write(
        "catalog.csv",
        "ID,Type,sku,title,Images\n1,simple,A,Mug,\n2,simple,B,Jug,\n",
    );
    shop.edit("renderonce.toml", "[item]", "[item]\nnum_images = 2");
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let row = &shop.results()[0];
    shop.edit_files(|file| {
        if file["url"] != row["urls"][1] {
            file["stage"] = "mask".into();
        }
    });
    shop.call(&["publish"]).exits(0);
    assert_eq!(
        export(&shop, "import.csv", "woocommerce").0,
        "ID,Images\n1,https://cdn.test/A.png\n2,\"https://cdn.test/B.png, https://cdn.test/B-2.png\"\n"
    );
    let [published, render] = ["public/A.png", row["files"][1].as_str().unwrap()]
        .map(|it| crate::publish::shown(&std::fs::read(shop.path(it)).unwrap()));
    assert!(published == render);
}

#[test]
fn merchant_names_each_product_that_it_leaves_out() {
    let catalog = "id,title,image_link\nA1,Mug,\nA\u{1}2,Jug,\nA3,Cup,\nA4,Pot,\nA5,Pan,\n";
    let shop = published("feed.csv", catalog, "id = 'id'", "{{ title }}");
    shop.edit(
        "renderonce.toml",
        "[publish]",
        "[publish]\nonly = 'approved'",
    );
    shop.call(&["approve", "--all"]).exits(0);
    shop.edit("feed.csv", "Cup", "Large cup");
    assert_eq!(shop.pay(), 1);
    shop.edit("feed.csv", "Pot", "Large pot");
    let [mug, .., pan] = urls::<5>(&shop);
    shop.write(
        &pan.replace("https://cdn.test", "public"),
        "retouched, with no label",
    );
    shop.call(&["publish"]).exits(0);
    let (xml, report) = export(&shop, "import.xml", "merchant");
    assert!(xml.matches("<item>").count() == 1 && xml.contains(&mug) && !xml.contains('\u{1}'));
    let left_out = report["left_out"].as_array().unwrap();
    assert_eq!(left_out.len(), 4, "{report}");
    for (id, words) in [
        ("A\u{1}2", "control character"),
        ("A3", "awaits approval"),
        ("A4", "changed since"),
        ("A5", "requires the label"),
    ] {
        let own = left_out.iter().find(|it| it["id"] == id).unwrap();
        assert!(own["reason"].as_str().unwrap().contains(words), "{own}");
    }
}

#[test]
fn merchant_takes_a_channel_s_labelled_files_and_drops_withdrawn_ones() {
    let catalog = "id,title,image_link,additional_image_link\nA1,Mug,,\nA2,Jug,,\n";
    let shop = published("feed.csv", catalog, "id = 'id'", "{{ title }}");
    let [mug, jug] = urls(&shop);
    let channel = "[channel.plain]\nurl = 'https://plain.test'\nlabel = false\n[publish]";
    shop.edit("renderonce.toml", "[publish]", channel);
    shop.call(&["publish"]).exits(0);
    let report = shop.json(&[
        "export",
        "import.csv",
        "--for",
        "merchant",
        "--channel",
        "plain",
    ]);
    assert_eq!(
        (&report["products"], &report["left_out"][1]["id"]),
        (&json!(0), &json!("A2"))
    );

    shop.edit(
        "feed.csv",
        "Mug,,",
        &format!("Mug,{mug},\"https://shop.test/a.jpg,{mug}\""),
    );
    shop.edit("feed.csv", "Jug,,", &format!("Jug,,{jug}"));
    shop.call(&["reject", "A1"]).exits(0);
    shop.edit("renderonce.toml", "[publish]", "[publish]\nformat = 'jpeg'");
    shop.call(&["publish"]).exits(0);
    let (file, report) = export(&shop, "import.csv", "merchant");
    let jug = jug.replace(".png", ".jpg");
    assert_eq!(
        file,
        format!("id,additional_image_link\nA1,https://shop.test/a.jpg\nA2,{jug}\n")
    );
    assert_eq!(by_hand(&report), [mug]);
}

#[test]
fn a_picked_picture_takes_the_place_of_its_take_s_others() {
    let shop = Shop::with(0, MODEL, PUBLISH);
    shop.write("catalog.csv", "ID,Type,sku,title,Images\n1,simple,A,Mug,\n");
    shop.edit("renderonce.toml", "[item]", "[item]\nnum_images = 2");
    shop.pay();
    shop.call(&["publish"]).exits(0);
    let [first] = urls(&shop);
    let [first, second] = [first.clone(), first.replace(".png", "-2.png")].map(|it| copy_of(&it));
    shop.edit("catalog.csv", "Mug,", &format!("Mug,\"{first}, {second}\""));
    shop.call(&["approve", "A", "--file", "2"]).exits(0);
    assert_eq!(shop.json(&["publish"])["files"], 1);
    assert_eq!(
        export(&shop, "import.csv", "woocommerce").0,
        format!("ID,Images\n1,{second}\n")
    );
}

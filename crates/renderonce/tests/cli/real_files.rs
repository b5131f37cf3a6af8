//! Files as shops really export them, each invented after one that was once misread.

use std::path::Path;

use serde_json::{Value, json};

use crate::shop::{Ran, Shop};

fn shop_with(file: &str) -> Shop {
    let shop = Shop::empty();
    let exports = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/exports");
    shop.write(file, std::fs::read(exports.join(file)).unwrap());
    shop
}

/// `plan` of a campaign that was written by hand, with these lines under `[catalog]`.
fn plan(file: &str, catalog: &str, template: &str) -> (Shop, Ran) {
    let shop = shop_with(file);
    let campaign = format!(
        "name = 't'\n[catalog]\npath = '{file}'\n{catalog}\n[target]\nformat = 'acme/promo'\n[item]\ninput = \"{{{{ {template} }}}}\"\n"
    );
    shop.write("renderonce.toml", campaign);
    let ran = shop.call(&["plan"]);
    (shop, ran)
}

fn input(shop: &Shop, id: &str) -> Value {
    shop.json(&["plan", "--show", id])["item"]["input"].clone()
}

#[test]
fn init_finds_the_products_and_their_real_values() {
    let photo = "https://shop.test/a.jpg";
    for (file, rows, id, expected, says) in [
        (
            "amazon-template.xlsx",
            1,
            "A1",
            json!({"title": "Mug"}),
            "sheet `Template`",
        ),
        (
            "csv-backslash-quote.csv",
            2,
            "A1",
            json!({"title": "Shelf 24\" wide"}),
            "backslash",
        ),
        (
            "etsy-image1.csv",
            2,
            "A1",
            json!({"title": "Mug", "price": 9, "image_url": photo}),
            "`IMAGE1`",
        ),
        (
            "google-rss.xml",
            2,
            "A2",
            json!({"title": "Cup", "price": 5}),
            "`price`",
        ),
        ("gzip.csv.gz", 2, "A1", json!({"title": "Mug"}), "`sku`"),
        (
            "json-wrapped.json",
            2,
            "2",
            json!({"title": "Mug 2"}),
            "`products`",
        ),
        (
            "price-currency.csv",
            4,
            "A5",
            json!({"title": "Pan", "price": 49.9}),
            "`price`",
        ),
        (
            "price-thousands.csv",
            3,
            "A1",
            json!({"title": "Stool", "price": 1299}),
            "`price`",
        ),
        (
            "price-thousands.csv",
            3,
            "A2",
            json!({"title": "Mug", "price": 1980}),
            "`price`",
        ),
        (
            "price-thousands.csv",
            3,
            "A3",
            json!({"title": "Sofa", "price": 2100.5}),
            "`price`",
        ),
        (
            "sale-price-unmentioned.csv",
            1,
            "A1",
            json!({"title": "Stool", "price": 40, "image_url": photo}),
            "`sale_price` unused",
        ),
        (
            "shopify-json-price.json",
            1,
            "1",
            json!({"title": "Mug", "price": 9, "image_url": photo}),
            "`variants[0].price`",
        ),
        (
            "shopify-shared-handle.csv",
            3,
            "A2",
            json!({"title": "Red Teapot", "price": 26}),
            "Lines 2 and 3 share",
        ),
        (
            "tsv-quote-swallows-rows.tsv",
            4,
            "A1",
            json!({"title": "\"Aurora Wall Clock", "price": 5}),
            "quotes no cell",
        ),
        (
            "unnamed-index-column.csv",
            3,
            "2",
            json!({"title": "Cup", "price": 5}),
            "`unnamed column 1`",
        ),
        (
            "wix-variants.csv",
            2,
            "p2",
            json!({"title": "Cup", "price": 5}),
            "`name` is blank: 4",
        ),
        (
            "woo-formula-apostrophe.csv",
            1,
            "A1",
            json!({"title": "+Plus Mug", "price": 9}),
            "WooCommerce",
        ),
        (
            "woo-image-comma.csv",
            1,
            "A1",
            json!({"title": "Mug", "price": 9, "image_url": "https://shop.test/w_300,h_300/a.jpg"}),
            "`Images`",
        ),
        (
            "woo-translated.csv",
            2,
            "1",
            json!({"title": "Кружка", "price": 240, "image_url": photo}),
            "WooCommerce",
        ),
        (
            "xlsx-hyperlink.xlsx",
            2,
            "A1",
            json!({"title": "Mug", "image_url": "https://shop.test/1.jpg"}),
            "link to",
        ),
    ] {
        let shop = shop_with(file);
        shop.call(&["init", file]).exits(0).says(says);
        let plan = shop.json(&["plan"]);
        assert_eq!(
            (&plan["rows"]["total"], &plan["warnings"]),
            (&json!(rows), &json!([])),
            "{file}"
        );
        assert_eq!(input(&shop, id), expected, "{file}");
    }
    let repeated = "repeated-rows-unnamed.csv";
    shop_with(repeated)
        .call(&["init", repeated])
        .exits(2)
        .says("line 4 repeats line 2");
}

#[test]
fn a_campaign_that_misreads_is_told_the_setting_that_reads_its_file() {
    for (file, id, template, code, says, cure, expected) in [
        (
            "tsv-quote-swallows-rows.tsv",
            "sku",
            "price",
            2,
            "line 2",
            "quotes = \"none\"",
            "5",
        ),
        (
            "csv-backslash-quote.csv",
            "sku",
            "title",
            2,
            "backslash",
            "quotes = \"backslash\"",
            "Shelf 24\" wide",
        ),
        (
            "amazon-template.xlsx",
            "SKU",
            "item_name",
            2,
            "`first_row`",
            "first_row = 7",
            "Mug",
        ),
        (
            "xlsx-hyperlink.xlsx",
            "sku",
            "image",
            0,
            "is a link",
            "links = 'image'",
            "https://shop.test/1.jpg",
        ),
        (
            "json-wrapped.json",
            "id",
            "title",
            0,
            "`products`",
            "rows = 'products'",
            "Mug 1",
        ),
    ] {
        let ran = plan(file, &format!("id = '{id}'"), template)
            .1
            .exits(code)
            .says(says);
        if cure.starts_with("quotes") {
            ran.says(cure);
        }
        let (shop, _) = plan(file, &format!("id = '{id}'\n{cure}"), template);
        assert_eq!(shop.json(&["plan"])["warnings"], json!([]), "{file}");
        assert_eq!(
            input(&shop, if id == "id" { "1" } else { "A1" }),
            expected,
            "{file}"
        );
    }
    for (file, template, expected) in [
        (
            "woo-backslash-n.csv",
            "description | striptags",
            "Stoneware 350 ml",
        ),
        ("woo-formula-apostrophe.csv", "name", "+Plus Mug"),
        (
            "woo-image-comma.csv",
            "images | split | first",
            "https://shop.test/w_300,h_300/a.jpg",
        ),
    ] {
        let (shop, _) = plan(file, "id = 'SKU'", template);
        assert_eq!(input(&shop, "A1"), expected, "{file} needs no setting");
    }
}

#[test]
fn flags_overrule_what_init_finds() {
    let shop = Shop::empty();
    shop.write(
        "c.csv",
        "sku,title,Slogan,price,Net,Foto\nA,Mug,Sip well,9,\"7,50\",photos/a.png\n",
    );
    shop.write("photos/a.png", "GIF89a\0");
    shop.call(&["init", "c.csv", "--title", "slogn"])
        .exits(2)
        .says("`Slogan`?");
    shop.call(&[
        "init", "c.csv", "--title", "slogan", "--price", "net", "--image", "foto",
    ])
    .exits(0)
    .says("as asked");
    let photo = renderonce_keys::Fingerprint::of("GIF89a\0").to_string();
    assert_eq!(
        input(&shop, "A"),
        json!({"title": "Sip well", "price": 7.5, "image_url": photo})
    );
}

#[test]
fn the_picture_is_one_url_however_many_a_later_export_has() {
    let feed = |pictures: [&[&str]; 2]| {
        let offer = |(id, names): (usize, &&[&str])| {
            let picture = |name: &&str| format!("<picture>https://shop.test/{name}</picture>");
            let pictures: String = names.iter().map(picture).collect();
            format!("<offer id='{id}'><name>Mug {id}</name>{pictures}</offer>")
        };
        let offers: String = pictures.iter().enumerate().map(offer).collect();
        format!("<?xml version='1.0'?><shop>{offers}</shop>")
    };
    let forms = [
        feed([&["a"], &["c"]]),
        feed([&["a", "b"], &["c"]]),
        feed([&["a", "b"], &["c", "d"]]),
    ];
    for first in &forms {
        let shop = Shop::empty();
        shop.write("feed.xml", first);
        shop.json(&["init", "feed.xml"]);
        for later in &forms {
            shop.write("feed.xml", later);
            assert_eq!(input(&shop, "0")["image_url"], "https://shop.test/a");
        }
    }
}

#[test]
fn the_advice_on_a_sale_price_works_where_no_sale_is_written_as_zero() {
    let shop = Shop::empty();
    shop.write(
        "c.csv",
        "sku,title,price,sale_price\nA,Mug,9,0.00\nB,Cup,5,4\nC,Pot,7,\n",
    );
    let advice = "(sale_price if sale_price and sale_price > 0 else price)";
    let reasons = shop.json(&["init", "c.csv"])["reasons"].to_string();
    assert!(reasons.contains(advice), "{reasons}");
    let campaign = shop.read("renderonce.toml");
    shop.write(
        "renderonce.toml",
        campaign.replace("{{ price", &format!("{{{{ {advice}")),
    );
    assert_eq!(
        ["A", "B", "C"].map(|id| input(&shop, id)["price"].clone()),
        [9, 4, 7]
    );
}

#[test]
fn a_models_campaign_speaks_only_of_what_it_sends_and_its_comments_work() {
    let shop = Shop::empty();
    shop.write(
        "c.csv",
        "sku,title,price,image\nA,Mug,9,https://shop.test/a.jpg\n",
    );
    let reasons = shop.json(&["init", "c.csv", "--model", "gpt-image-2"])["reasons"].to_string();
    assert!(
        !reasons.contains("price") && !reasons.contains("image"),
        "{reasons}"
    );
    let campaign = shop.read("renderonce.toml");
    assert!(!campaign.contains("Format") && !campaign.contains("[chunks]"));
    let campaign = campaign
        .replace("# image_urls", "image_urls")
        .replace("# In the prompt, the price is written", "price =")
        .replace("}}\".", "}}\"");
    shop.write("renderonce.toml", campaign);
    let item = &shop.json(&["plan", "--show", "A"])["item"];
    assert_eq!(
        (&item["image_urls"], &item["price"]),
        (&json!(["https://shop.test/a.jpg"]), &json!("9.00"))
    );
}

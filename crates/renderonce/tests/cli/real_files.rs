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
            "woo-backslash-n.csv",
            "SKU",
            "description | striptags",
            0,
            "`unescape = true`",
            "unescape = true",
            "Stoneware 350 ml",
        ),
        (
            "woo-formula-apostrophe.csv",
            "SKU",
            "name",
            0,
            "`unescape = true`",
            "unescape = true",
            "+Plus Mug",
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
    let (shop, ran) = plan(
        "woo-image-comma.csv",
        "id = 'SKU'",
        "images | split | first",
    );
    ran.exits(0).says("`| urls`");
    assert_eq!(
        input(&shop, "A1"),
        "https://shop.test/w_300",
        "a valid item never changes"
    );
}

#[test]
fn flags_overrule_what_init_finds() {
    let shop = Shop::empty();
    shop.write(
        "c.csv",
        "sku,title,Slogan,price,Net,Foto\nA,Mug,Sip well,9,\"7,50\",photos/a.png\n",
    );
    shop.write("photos/a.png", "a picture");
    shop.call(&["init", "c.csv", "--title", "slogn"])
        .exits(2)
        .says("`Slogan`?");
    shop.call(&[
        "init", "c.csv", "--title", "slogan", "--price", "net", "--image", "foto",
    ])
    .exits(0)
    .says("as asked");
    let photo = renderonce_keys::Fingerprint::of("a picture").to_string();
    assert_eq!(
        input(&shop, "A"),
        json!({"title": "Sip well", "price": 7.5, "image_url": photo})
    );
}

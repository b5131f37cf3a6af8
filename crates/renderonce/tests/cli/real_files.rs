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
            "`Handle` alone will not do",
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
            "repeated-rows-unnamed.csv",
            2,
            "https://shop.test/a",
            json!({"title": "Mug", "price": 9}),
            "keeps 2 of the 3 rows",
        ),
        (
            "wix-variants.csv",
            2,
            "p2",
            json!({"title": "Cup", "price": 5}),
            "2 products and 4 variants",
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
fn the_advice_on_a_sale_price_holds_only_where_a_sale_is_on() {
    for (rows, prices) in [
        ("sale_price\nA,Mug,9,0.00\nB,Cup,5,4\nC,Pot,7,\n", [9, 4, 7]),
        (
            "sale_price,on_sale\nA,Mug,9,8,No\nB,Cup,5,4,Yes\nC,Pot,7,6,\n",
            [9, 4, 7],
        ),
    ] {
        let shop = Shop::empty();
        shop.write("c.csv", format!("sku,title,price,{rows}"));
        let reasons = shop.json(&["init", "c.csv"])["reasons"].to_string();
        let advice = reasons
            .split("write `")
            .nth(1)
            .unwrap()
            .split('`')
            .next()
            .unwrap();
        shop.edit("renderonce.toml", "price | first_price", advice);
        assert_eq!(
            ["A", "B", "C"].map(|id| input(&shop, id)["price"].clone()),
            prices
        );
    }
}

/// Each valid row's `input`, as its members' values in the order of their names.
fn inputs(shop: &Shop) -> String {
    shop.json(&["export", "rows.jsonl"]);
    let row = |line: &str| {
        let id = serde_json::from_str::<Value>(line).unwrap()["id"].take();
        let input = input(shop, id.as_str().unwrap());
        let values = input.as_object().unwrap().values().map(Value::to_string);
        values
            .collect::<Vec<_>>()
            .join(" ")
            .replace('"', "")
            .replace("https://shop.test/", "")
    };
    shop.read("rows.jsonl")
        .lines()
        .map(row)
        .collect::<Vec<_>>()
        .join("; ")
}

#[test]
fn init_sends_each_product_once_with_its_price_and_its_picture() {
    for (file, expected, says) in [
        (
            "attachment-cell.csv",
            "v3/u/1/aaa 12 Clay Bowl; v3/u/1/bbb 14 Clay Jug; v3/u/1/ddd 4 Clay Cup",
            "3 rows, for 3 renders",
        ),
        (
            "bigcommerce-rule-rows.csv",
            "1.jpg 20 Linen Apron; 2.jpg 6 Oak Spoon",
            "2 products and 3 variants",
        ),
        (
            "minor-units.json",
            "a.jpg 12.5 Pepper Mill; b.jpg 20 Bread Knife",
            "\"price\": 12.5",
        ),
        (
            "net-and-gross.csv",
            "12.3 Kubek; 24.6 Dzbanek",
            "`Cena (netto)`",
        ),
        (
            "one-bad-image-cell.csv",
            "media/b.jpg 12 Bowl; 3 Jug; media/c.jpg 3 Cup; media/d.jpg 3 Pot",
            "line 3 has no picture",
        ),
        (
            "picture-rows.csv",
            "tote.jpg 20 Canvas Tote; cap.jpg 15 Wool Cap",
            "2 products and 3 variants",
        ),
        (
            "sale-dates.csv",
            "a.jpg 12 Mill; b.jpg 20 Knife; b.jpg 30 Pan",
            "A sale has dates",
        ),
        (
            "squarespace-variants.csv",
            "1.jpg 20 Linen Apron; 2.jpg 6 Oak Spoon; 3.jpg 9 Clay Bowl",
            "3 products and 5 variants",
        ),
        ("total-row.csv", "12 Mug; 8 Jug", "sum the columns"),
        (
            "url-is-the-only-id.csv",
            "19 Desk Lamp; 19 Desk Lamp; Desk Lamp; 45 Floor Lamp",
            "`product_url`",
        ),
        (
            "yml-vendor-model.xml",
            "900 Чайник Аква K-100; 1500 Тостер Аква T-20",
            "2 rows, for 2 renders",
        ),
    ] {
        let shop = shop_with(file);
        shop.call(&["init", file]).exits(0).says(says);
        assert_eq!(inputs(&shop), expected, "{file}");
    }
}

#[test]
fn a_variant_is_rendered_from_its_own_picture_and_options() {
    let (file, id) = (
        "variant-image.csv",
        ["--id", "Handle", "--id", "Option1 Value"],
    );
    let shop = shop_with(file);
    shop.json(&[&["init", file], &id[..]].concat());
    assert_eq!(
        inputs(&shop),
        "red-front.jpg Red 20 Linen Apron; blue-front.jpg Blue 20 Linen Apron; spoon.jpg 6 Oak Spoon"
    );

    let shop = shop_with(file);
    let written = shop.json(&[&["init", file, "--model", "gpt-image-2"], &id[..]].concat());
    assert_eq!(
        written["first_item"]["prompt"],
        "A studio shot of Linen Apron, Red, on a plain background"
    );
    assert_eq!(shop.pay(), 3);
}

#[test]
fn a_second_folder_on_one_ledger_gets_a_name_of_its_own() {
    let (shop, ledger) = (shop_with("total-row.csv"), ["--ledger", "shared.sqlite"]);
    let init = |folder| {
        shop.json(&[&["init", "total-row.csv", "-c", folder], &ledger[..]].concat())["name"].take()
    };
    assert_eq!(init("one"), "total-row");
    assert_eq!(shop.pay_with(&[&["-c", "one"], &ledger[..]].concat(), 0), 2);
    assert_eq!(init("two"), "total-row-2");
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

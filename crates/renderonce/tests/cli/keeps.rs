//! Keeping renders through a new wording, new ids or another target.

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop, catalog};

fn rendered(rows: usize, target: &str) -> Shop {
    let shop = Shop::with(rows, target, "");
    assert_eq!(shop.pay(), rows as u64);
    shop
}

fn reword(shop: &Shop) {
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}, on white");
}

fn column(shop: &Shop, name: &str) -> Value {
    shop.results()
        .iter_mut()
        .map(|row| row[name].take())
        .collect()
}

#[test]
fn keeping_never_ends_a_rejection() {
    for keep in ["--all", "--reworded"] {
        let shop = rendered(2, FORMAT);
        shop.json(&["reject", "S000"]);
        reword(&shop);
        shop.call(&["keep", "S000"])
            .exits(2)
            .says("has a rejected render");
        assert_eq!(shop.json(&["keep", keep])["marked"], 1);
        assert_eq!(shop.pay(), 1);
    }
}

#[test]
fn the_hint_after_a_rewording_leaves_out_a_product_that_has_changed() {
    let shop = rendered(4, FORMAT);
    reword(&shop);
    shop.edit("catalog.csv", "Item 2,", "Item 2 in green,");
    let plan = shop
        .call(&["plan"])
        .exits(0)
        .says("`renderonce keep --reworded`");
    assert!(!format!("{plan:?}").contains("keep --all"));
    // The wordings are in the decisions file too.
    shop.lose_ledger_and_keys();
    shop.json(&["ledger", "recover"]);
    shop.json(&["keep", "--reworded"]);
    assert_eq!(
        column(&shop, "status"),
        json!(["done", "done", "changed", "done"])
    );
    assert_eq!(shop.pay(), 1);

    reword(&shop);
    assert_eq!(shop.json(&["keep", "--reworded"])["marked"], 4);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn kept_renders_follow_their_rows_to_new_ids() {
    let shop = rendered(3, FORMAT);
    let urls = column(&shop, "urls");
    reword(&shop);
    shop.json(&["keep", "--all"]);
    shop.write("catalog.csv", catalog(3).replace("S0", "NEW-"));
    assert_eq!((shop.pay(), column(&shop, "urls")), (0, urls.clone()));
    reword(&shop);
    shop.json(&["keep", "--all"]);
    assert_eq!((shop.pay(), column(&shop, "urls")), (0, urls));
}

#[test]
fn another_model_can_be_for_new_products_only() {
    let shop = Shop::with(3, MODEL, "");
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let before = shop.results();
    shop.edit("renderonce.toml", "gpt-image-2", "nano-banana-pro");
    shop.write("catalog.csv", catalog(4));
    assert_eq!(
        column(&shop, "status"),
        json!(["changed", "changed", "changed", "new"])
    );
    shop.call(&["plan"]).exits(0).says("keep --reworded");
    shop.json(&["keep", "--reworded"]);
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.results()[..3], before);

    shop.lose_ledger_and_keys();
    shop.remove("out");
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.results()[..3], before);
    shop.json(&["reject", "S000"]);
    assert_eq!(shop.pay(), 1);
    assert!(
        shop.sandbox
            .renders()
            .last()
            .unwrap()
            .item
            .contains("nano-banana-pro")
    );
}

#[test]
fn a_take_on_another_target_has_another_id_and_no_verdict() {
    let shop = rendered(1, FORMAT);
    let old = shop.results().remove(0);
    shop.json(&["approve", "S000"]);
    shop.json(&["publish"]);
    shop.edit("renderonce.toml", "acme/product-promo", "acme/other-promo");
    assert_eq!(shop.pay(), 1);
    let new = shop.results().remove(0);
    assert_ne!(new["take_id"], old["take_id"]);
    assert_eq!(new["verdict"], Value::Null);
    shop.json(&["publish"]);

    shop.json(&[
        "approve",
        "S000",
        "--take",
        old["take_id"].as_str().unwrap(),
    ]);
    assert_eq!(shop.results()[0]["urls"], old["urls"]);
}

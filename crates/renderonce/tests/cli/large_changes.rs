//! A slip that makes a whole catalog look new buys nothing without consent that has seen it.

use crate::shop::{FORMAT, MODEL, Shop};

const ROWS: usize = 25;

fn rendered(target: &str, more: &str) -> Shop {
    let shop = Shop::with(ROWS, target, more);
    assert_eq!(shop.pay(), ROWS as u64);
    shop
}

fn edit_titles(shop: &Shop, rows: usize) {
    let catalog = shop.read("catalog.csv").replacen(",Item ", ",Thing ", rows);
    shop.write("catalog.csv", catalog);
}

#[track_caller]
fn assert_refused(shop: &Shop, words: &str) {
    let before = shop.sandbox.bill().renders;
    let run = ["run", "--yes", "--max-renders", "500", "--json"];
    let error = shop.call(&run).exits(7).json()["error"].take();
    assert_eq!(error["code"], "large_change");
    assert!(error["message"].to_string().contains(words), "{error}");
    assert_eq!(shop.sandbox.bill().renders, before);
}

#[test]
fn a_full_stop_needs_consent_and_what_is_under_way_is_still_collected() {
    let shop = Shop::with(ROWS + 1, FORMAT, "");
    assert_eq!(shop.pay_with(&["--limit", "25"], 0), ROWS as u64);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 1);
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}.");
    assert_refused(&shop, "`input.title`");
    assert_eq!(shop.json(&["status"])["submissions"]["running"], 0);
    assert_eq!(shop.json(&["plan"])["replacements"], ROWS + 1);
    let run = shop.call(&["run", "--yes", "--quiet"]).exits(7);
    run.says("\"Item 0.\"")
        .says("--replace")
        .says("keep --reworded");
    assert_eq!(shop.pay_with(&["--replace"], 0), ROWS as u64 + 1);
}

#[test]
fn a_saved_plan_is_consent() {
    let shop = rendered(FORMAT, "");
    edit_titles(&shop, ROWS);
    shop.call(&["plan", "--out", "plan.json"]).exits(0);
    assert_eq!(shop.pay_with(&["--plan", "plan.json"], 0), ROWS as u64);
}

#[test]
fn another_name_or_target_needs_consent() {
    let shop = rendered(FORMAT, "");
    shop.edit("renderonce.toml", "product-promo", "other-promo");
    assert_refused(&shop, "another target");
    shop.edit("renderonce.toml", "other-promo", "product-promo");
    shop.edit("renderonce.toml", "bf26", "bf27");
    assert_refused(&shop, "`bf26`");
    shop.remove(".renderonce");
    assert_refused(&shop, "`bf26`");
}

#[test]
fn an_ordinary_night_and_what_was_asked_for_need_none() {
    let shop = rendered(MODEL, "");
    edit_titles(&shop, 20);
    assert_eq!(shop.pay(), 20);
    shop.call(&["redo", "--all"]).exits(0);
    shop.call(&["reject", "S000"]).exits(0);
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}, brighter");
    assert_eq!(shop.json(&["plan"])["replacements"], 0);

    let shop = rendered(FORMAT, "[chunks]\non_edit = \"render-chunk\"");
    edit_titles(&shop, 1);
    assert_eq!(shop.pay(), ROWS as u64);
}

#[test]
fn the_campaign_sets_its_own_bound() {
    for (bound, most) in [("2", 2), ("\"90%\"", 22)] {
        let shop = rendered(FORMAT, &format!("[budget]\nreplacements = {bound}"));
        let catalog = shop.read("catalog.csv");
        edit_titles(&shop, most + 1);
        assert_refused(&shop, "`input.title`");
        shop.write("catalog.csv", catalog);
        edit_titles(&shop, most);
        assert_eq!(shop.pay(), most as u64);
    }
    let shop = Shop::with(1, FORMAT, "[budget]\nreplacements = \"half\"");
    shop.call(&["plan"]).exits(2).says("\"50%\"");
}

#[test]
fn the_plan_shows_products_by_why_they_are_to_be_rendered() {
    let shop = Shop::with(6, FORMAT, "");
    assert_eq!(shop.pay_with(&["--limit", "4"], 0), 4);
    edit_titles(&shop, 2);
    shop.call(&["reject", "S002"]).exits(0);
    shop.call(&["plan"]).exits(0).says(
        "To be paid for: 2 new products, about $0.80 + S004 Item 4 + S005 Item 5 \
         2 products with a change in input.title, about $0.80 + S000 Thing 0 + S001 Thing 1 \
         1 product with another take asked for, about $0.40 + S002 Item 2",
    );
}

#[test]
fn other_ids_hide_no_large_change() {
    let shop = rendered(FORMAT, "");
    shop.write(
        "catalog.csv",
        shop.read("catalog.csv").replace("\nS", "\nN"),
    );
    assert_eq!(shop.pay(), 0);
    shop.remove(".renderonce");
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}.");
    assert_refused(&shop, "25 rows");
    let matrix = "[matrix]\nratio = [\"1:1\"]\n[item]\ninput.ratio = \"{{ matrix.ratio }}\"";
    shop.edit("renderonce.toml", "[item]", matrix);
    assert_refused(&shop, "[matrix]");
}

#[test]
fn a_slip_in_the_checks_buys_nothing_and_is_undone_with_it() {
    let shop = Shop::with(
        ROWS,
        MODEL,
        "[checks]\nretakes = 1\nmin_size = \"9000x9000\"",
    );
    shop.edit("renderonce.toml", "download = false", "download = true");
    assert_eq!(shop.pay(), ROWS as u64);
    assert_refused(&shop, "[checks]");
    shop.edit("renderonce.toml", "9000x9000", "9x9");
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.json(&["status"])["rows"]["done"], ROWS);
}

//! What each kind of edit costs after a run of 230 rows.

use serde_json::json;

use crate::shop::{FORMAT, OWN_RECEIPTS, Shop};

fn rendered(chunks: &str) -> Shop {
    let shop = Shop::with(230, FORMAT, &format!("[chunks]\n{chunks}"));
    assert_eq!(shop.pay(), 230);
    shop
}

#[test]
fn the_first_plan_has_the_recipes_keys_and_writes_nothing() {
    let shop = Shop::new(230);
    let plan = shop.json(&["plan"]);
    let rows = json!({"total": 230, "new": 230, "changed": 0, "again": 0, "running": 0, "in_doubt": 0, "done": 0, "failed": 0, "invalid": 0, "waiting": 0});
    assert_eq!(
        (&plan["rows"], &plan["renders"], &plan["estimate_usd"]),
        (&rows, &json!(230), &json!("92.00"))
    );
    assert_eq!(
        plan["submissions"],
        json!([
            {"key": "bf26-07f9e17198a38b528e5eb2c56ebbbfcb", "items": 100, "first_id": "S000", "last_id": "S099"},
            {"key": "bf26-38d0671c1f197e61323f0d2f8d30f1b3", "items": 100, "first_id": "S100", "last_id": "S199"},
            {"key": "bf26-bcbe923d295a16a0974defcfc61026c1", "items": 30, "first_id": "S200", "last_id": "S229"},
        ])
    );
    assert_eq!(shop.folder.path().read_dir().unwrap().count(), 2);
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn what_changes_no_item_costs_nothing() {
    let shop = rendered("");
    assert_eq!(shop.pay(), 0);

    let text = shop.read("catalog.csv");
    let mut lines: Vec<&str> = text.lines().collect();
    lines[1..].reverse();
    shop.write("catalog.csv", lines.join("\n"));
    assert_eq!(shop.pay(), 0);

    shop.edit("catalog.csv", "Item 5,5,mugs", "Item 5,99,jugs");
    shop.edit("catalog.csv", "S017,", "renamed,");
    shop.edit("renderonce.toml", "concurrency = 4", "concurrency = 8");
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.sandbox.bill().submits, 3);
}

#[test]
fn an_edit_or_an_insert_costs_one_row_and_undoing_it_nothing() {
    let shop = rendered("");
    shop.edit("catalog.csv", "Item 0,", "Changed,");
    let change = json!([{"id": "S000", "product": "S000", "members": [{"member": "input.title", "old": "Item 0", "new": "Changed"}]}]);
    assert_eq!(shop.json(&["plan"])["changes"], change);
    shop.call(&["plan"])
        .exits(0)
        .says("input.title")
        .says("Item 0")
        .says("Changed");
    assert_eq!(shop.pay(), 1);
    shop.edit("catalog.csv", "Changed,", "Item 0,");
    assert_eq!(shop.pay(), 0);
    shop.edit("catalog.csv", "S000,", "A000,First,1,mugs\nS000,");
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.sandbox.bill().paid_twice, 0);
}

#[test]
fn render_chunk_pays_for_the_edited_chunk() {
    let shop = rendered("on_edit = \"render-chunk\"");
    shop.edit("catalog.csv", "Item 0,", "Changed,");
    assert_eq!(
        shop.json(&["plan"])["submissions"][0]["key"],
        "bf26-69987f3edc504c57fb6ce7fba06cdb15"
    );
    assert_eq!(shop.pay(), 100);
    assert_eq!(shop.pay(), 0);
    shop.json(&["redo", "S150"]);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn conflict_refuses_an_edit_by_the_ledger_or_else_by_the_service() {
    let shop = rendered("on_edit = \"conflict\"");
    shop.edit("catalog.csv", "Item 0,", "Changed,");
    shop.call(&["plan"]).exits(4).says("bf26-chunk-0");
    assert_eq!(shop.pay_with(&[], 4), 0);
    assert_eq!(shop.pay_with(&["--limit", "1"], 4), 0);
    assert_eq!(shop.sandbox.bill().submits, 3);

    shop.remove(".renderonce");
    shop.remove_file(OWN_RECEIPTS);
    assert_eq!(shop.pay_with(&[], 4), 0);
    assert_eq!(shop.pay_with(&[], 4), 0);
    assert_eq!(
        shop.sandbox.bill().submits,
        6,
        "a key in conflict is not sent again"
    );
    assert_eq!(shop.json(&["status"])["rows"]["in_doubt"], 100);

    shop.json(&["resolve", "bf26-chunk-0", "--release"]);
    assert_eq!(
        shop.json(&["plan"])["submissions"][0]["key"],
        "bf26~2-chunk-0"
    );
    assert_eq!(shop.pay(), 100);
}

#[test]
fn a_group_contains_an_insert_and_names_its_chunks() {
    let shop = rendered("on_edit = \"render-chunk\"\ngroup_by = \"sku[:3]\"");
    shop.edit("catalog.csv", "S001,", "S000b,Between,1,mugs\nS001,");
    assert_eq!(shop.pay(), 11);

    let shop = Shop::with(
        2,
        FORMAT,
        "[chunks]\non_edit = \"conflict\"\ngroup_by = \"category\"",
    );
    shop.edit("catalog.csv", "mugs", "Tea & Café");
    let plan = shop.json(&["plan"]);
    assert_eq!(
        plan["submissions"][0]["key"],
        "bf26-Tea%20%26%20Caf%C3%A9-chunk-0"
    );
    assert_eq!(plan["submissions"][1]["key"], "bf26-mugs-chunk-0");
}

#[test]
fn the_stable_cut_has_the_recipes_keys() {
    let plan = Shop::with(230, FORMAT, "[chunks]\ncut = \"stable\"").json(&["plan"]);
    assert_eq!(
        plan["submissions"][4]["key"],
        "bf26-a8e01e9cf74986c3d0a58e24b3fcb93f"
    );
}

#[test]
fn with_ledger_and_receipts_gone_the_keys_replay() {
    let shop = rendered("");
    shop.remove(".renderonce");
    shop.remove_file(OWN_RECEIPTS);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.sandbox.bill().replays, 3);
    assert_eq!(shop.json(&["status"])["rows"]["done"], 230);
}

#[test]
fn a_lost_or_old_ledger_is_not_taken_for_an_empty_one() {
    let shop = Shop::new(5);
    assert_eq!(shop.pay_with(&["--limit", "2"], 0), 2);
    shop.json(&["ledger", "export", "backup.jsonl"]);
    assert_eq!(shop.pay(), 3);

    shop.remove(".renderonce");
    shop.call(&["plan"]).exits(0).says("ledger is lost");
    shop.json(&["ledger", "import", "backup.jsonl"]);
    shop.call(&["plan"])
        .exits(0)
        .says("lacks 1 of the submissions");
    shop.call(&["run", "--yes"]).exits(0).says("lacked 3 takes");
    assert_eq!(shop.sandbox.bill().submits, 2);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn rows_that_share_an_item_share_a_render() {
    let shop = Shop::new(3);
    shop.edit("catalog.csv", "Item 2,", "Item 0,");
    shop.call(&["plan"]).exits(0).says("same item");
    assert_eq!(shop.pay(), 2);
    let results = shop.results();
    assert_eq!(results[0]["urls"], results[2]["urls"]);
    assert_ne!(results[0]["urls"], results[1]["urls"]);
}

#[test]
fn a_plan_warns_of_another_name_and_of_lost_zeros() {
    let shop = Shop::new(2);
    shop.edit("catalog.csv", "S000", "00123");
    assert_eq!(shop.pay(), 2);
    shop.edit("catalog.csv", "00123", "123");
    shop.call(&["plan"])
        .exits(0)
        .says("leading zeros were lost")
        .says("`00123`");
    shop.edit("renderonce.toml", "bf26", "bf27");
    shop.call(&["plan"])
        .exits(0)
        .says("2 renders of the campaign `bf26`");
}

#[test]
fn bad_input_sends_nothing() {
    let shop = Shop::new(3);
    shop.call(&["run"]).exits(2).says("--yes");
    shop.edit("catalog.csv", "S002", "S001");
    shop.call(&["run", "--yes"])
        .exits(2)
        .says("S001")
        .says("line");
    assert_eq!(
        shop.call(&["plan", "--json"]).exits(2).json()["rows"]["invalid"],
        2
    );
    shop.edit("renderonce.toml", "{{ title }}", "{{ titel }}");
    shop.call(&["run", "--yes"])
        .exits(2)
        .says("titel")
        .says("`title`");
    shop.edit("renderonce.toml", "{{ titel }}", "{{ title }}");
    for damage in [
        "",
        "not a database, though long enough to have the header of one",
    ] {
        shop.write("damaged.sqlite", damage);
        shop.call(&[
            "run",
            "--yes",
            "--skip-invalid",
            "--ledger",
            "damaged.sqlite",
        ])
        .exits(1)
        .says("damaged.sqlite");
        assert_eq!(shop.read("damaged.sqlite"), damage);
    }
    assert_eq!(shop.sandbox.bill().submits, 0);
    assert_eq!(shop.pay_with(&["--skip-invalid"], 0), 1);
}

#[test]
fn a_ledger_refuses_another_service() {
    let (shop, other) = (Shop::new(2), Shop::empty());
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    shop.call(&["run", "--yes", "--base-url", &other.sandbox.url()])
        .exits(1)
        .says("belongs to the service");
    assert_eq!(other.sandbox.bill().submits, 0);
}

//! Approving and rejecting takes, by command and from a saved file.

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, OWN_DECISIONS, OWN_RECEIPTS, Shop, campaign, catalog};

fn rendered(rows: usize) -> Shop {
    let shop = Shop::new(rows);
    assert_eq!(shop.pay(), rows as u64);
    shop
}

fn take_id(shop: &Shop, row: usize) -> String {
    shop.results()[row]["take_id"].as_str().unwrap().to_owned()
}

/// A row's status, the take that it shows, and that take's verdict.
fn standing(shop: &Shop, row: usize) -> Value {
    let row = &shop.results()[row];
    json!([row["status"], row["take_id"], row["verdict"]])
}

fn line(id: &str, take_id: &str, verdict: &str) -> String {
    json!({"id": id, "take_id": take_id, "verdict": verdict, "reason": "Crème"}).to_string() + "\n"
}

fn fail(shop: &Shop, text: Option<&str>) {
    shop.sandbox
        .switch(|switches| switches.fail_matching = text.map(Into::into));
}

#[test]
fn a_rejection_buys_one_take_and_names_the_one_that_was_seen() {
    let shop = rendered(3);
    let first = take_id(&shop, 1);
    let reject = ["reject", "S001", "--take", &first];
    shop.json(&[&reject[..], &["--reason", "- too dark"]].concat());
    assert_eq!(shop.json(&reject)["marked"], 0);
    assert_eq!(standing(&shop, 1), json!(["again", first, "rejected"]));
    assert_eq!(shop.results()[1]["reason"], "- too dark");
    assert_eq!(shop.pay(), 1);

    shop.json(&reject);
    assert_eq!(shop.pay(), 0);
    let second = take_id(&shop, 1);
    assert_ne!(first, second);
    assert_eq!(standing(&shop, 1), json!(["done", second, null]));
}

#[test]
fn an_older_take_can_be_approved_even_of_an_earlier_item() {
    let shop = rendered(2);
    let (first, urls) = (take_id(&shop, 0), shop.results()[0]["urls"].take());
    shop.json(&["reject", "S000"]);
    assert_eq!(shop.pay(), 1);
    shop.json(&["reject", "S000"]);
    shop.json(&["approve", "S000", "--take", &first]);
    assert_eq!(standing(&shop, 0), json!(["done", first, "approved"]));
    assert_eq!(shop.pay(), 0);

    shop.edit("catalog.csv", "Item 0,", "Edited,");
    assert_eq!(shop.pay(), 1);
    let edited = take_id(&shop, 0);
    shop.json(&["approve", "S000"]);
    shop.json(&["approve", "S000", "--take", &first]);
    assert_eq!(shop.results()[0]["urls"], urls);
    shop.json(&["approve", "S000", "--take", &edited]);
    assert_eq!(standing(&shop, 0), json!(["done", edited, "approved"]));
    assert_eq!(shop.pay(), 0);

    shop.call(&["approve", "S001", "--take", &first])
        .exits(2)
        .says("`S001` has no take");
}

#[test]
fn approving_all_passes_over_rejected_marked_and_unrendered_rows() {
    let shop = Shop::new(5);
    assert_eq!(shop.pay_with(&["--limit", "4"], 0), 4);
    shop.json(&["reject", "S000", "S001"]);
    shop.json(&["redo", "--undo", "S001"]);
    shop.json(&["redo", "S002"]);
    shop.call(&["approve", "S003", "S004"])
        .exits(2)
        .says("`S004` shows no render");
    assert_eq!(shop.json(&["approve", "--all"])["marked"], 1);
    let verdicts = shop
        .results()
        .into_iter()
        .map(|mut it| it["verdict"].take());
    assert_eq!(
        verdicts.collect::<Value>(),
        json!(["rejected", "rejected", null, "approved", null])
    );
    assert_eq!(shop.pay(), 3);
}

#[test]
fn rows_that_share_a_render_share_its_verdict() {
    let shop = Shop::new(2);
    shop.edit("catalog.csv", "Item 1,", "Item 0,");
    assert_eq!(shop.pay(), 1);
    shop.json(&["reject", "S001"]);
    assert_eq!(shop.results()[0]["verdict"], "rejected");
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_products_id_with_a_take_means_the_combination_that_has_it() {
    let shop = Shop::with(1, FORMAT, "[matrix]\nlang = [\"de\", \"en\"]");
    shop.edit("renderonce.toml", "{{ title }}", "{{ matrix.lang }}");
    assert_eq!(shop.pay(), 2);
    shop.json(&["reject", "S000", "--take", &take_id(&shop, 1)]);
    assert_eq!(shop.results()[0]["verdict"], Value::Null);
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.json(&["approve", "S000"])["marked"], 2);
}

#[test]
fn a_failed_redo_leaves_the_last_good_take_of_this_item() {
    let shop = rendered(2);
    shop.edit("catalog.csv", "Item 0,", "Discarded,");
    assert_eq!(shop.pay(), 1);
    shop.edit("catalog.csv", "Discarded,", "Item 0,");
    let good = shop.results();
    shop.json(&["redo", "--all"]);
    fail(&shop, Some("Item"));
    assert_eq!(shop.pay_with(&[], 5), 0);
    for (row, good) in shop.results().iter().zip(&good) {
        assert_eq!(row["status"], "failed");
        assert!(row["error"].is_string());
        assert_eq!(row["urls"], good["urls"]);
    }
    fail(&shop, None);
    shop.json(&["keep", "S000"]);
    shop.json(&["redo", "--undo", "S001"]);
    assert_eq!(shop.results(), good);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn verdicts_survive_a_backup_and_a_lost_ledger() {
    let shop = rendered(2);
    let first = take_id(&shop, 0);
    shop.json(&["reject", "S000"]);
    assert_eq!(shop.pay(), 1);
    shop.json(&["approve", "S000", "--take", &first]);
    shop.json(&["reject", "S001", "--reason", "=1+1"]);
    let before = shop.results();
    shop.json(&["export", "results.csv"]);
    assert!(shop.read("results.csv").contains("rejected,'=1+1"));

    shop.json(&["ledger", "export", "backup.jsonl"]);
    shop.remove(".renderonce");
    shop.json(&["ledger", "import", "backup.jsonl"]);
    assert_eq!(shop.results(), before);

    shop.remove(".renderonce");
    shop.json(&["ledger", "recover"]);
    assert_eq!(standing(&shop, 0), json!(["done", first, "approved"]));
    assert_eq!(shop.results()[1]["reason"], "=1+1");
}

#[test]
fn a_downstream_row_waits_for_approval() {
    let shop = Shop::with(
        2,
        FORMAT,
        "[upstream.photo]\ncampaign = \"photos\"\nrequire = \"approved\"",
    );
    shop.edit("renderonce.toml", "title }}", "upstream.photo | upload }}");
    shop.write("photos/catalog.csv", catalog(2));
    let photos = campaign(MODEL, "").replace("download = false", "");
    shop.write("photos/renderonce.toml", photos.replace("bf26", "photos"));
    assert_eq!(shop.pay_with(&["-c", "photos"], 0), 2);
    assert_eq!(shop.pay(), 0);
    shop.json(&["approve", "S000", "-c", "photos"]);
    shop.json(&["reject", "S001", "-c", "photos"]);
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.results()[1]["status"], "waiting");
}

#[test]
fn importing_twice_is_importing_once() {
    let shop = rendered(3);
    let lines = [(0, "approved"), (1, "rejected"), (2, "rejected")]
        .map(|(row, verdict)| line(&format!("S00{row}"), &take_id(&shop, row), verdict));
    let text = format!("\u{feff}{}\n", lines.concat()).replace('\n', "\r\n");
    let units = text.encode_utf16().flat_map(u16::to_le_bytes);
    shop.write("saved.jsonl", units.collect::<Vec<u8>>());
    let import = || shop.json(&["review", "--import", "saved.jsonl"])["marked"].take();
    assert_eq!((import(), import()), (json!(3), json!(0)));
    assert_eq!(shop.results()[1]["reason"], "Crème");
    shop.json(&["redo", "--undo", "S002"]);
    assert_eq!(import(), 0);
    assert_eq!(shop.pay(), 1);
    assert_eq!(import(), 0);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn of_a_file_and_the_ledger_the_later_decision_stands() {
    let shop = rendered(1);
    let take = take_id(&shop, 0);
    let import = |verdict: &str, at_ms: u64| {
        let line = json!({"id": "S000", "take_id": take, "verdict": verdict, "at_ms": at_ms});
        shop.write("saved.jsonl", line.to_string());
        shop.json(&["review", "--import", "saved.jsonl"]);
        shop.results()[0]["verdict"].take()
    };
    // The second was decided before the first was imported.
    assert_eq!(import("approved", 1000), "approved");
    assert_eq!(import("rejected", 2000), "rejected");
    shop.json(&["approve", "S000"]);
    assert_eq!(import("rejected", 2000), "approved");
    assert_eq!(shop.pay(), 0);
}

#[test]
fn rejecting_a_failed_take_retries_it_once() {
    let shop = Shop::new(1);
    fail(&shop, Some("Item"));
    shop.pay_with(&[], 5);
    shop.write("saved.jsonl", line("S000", &take_id(&shop, 0), "rejected"));
    for _ in 0..2 {
        shop.json(&["review", "--import", "saved.jsonl"]);
        shop.pay_with(&[], 5);
        assert_eq!(shop.sandbox.bill().refunded, 2);
    }
}

#[test]
fn bad_lines_are_named_and_nothing_is_imported() {
    let shop = rendered(2);
    let take = take_id(&shop, 0);
    let good = line("S000", &take, "rejected");
    for (bad, cause) in [
        ("{\"id\": ".to_owned(), "it is not a decision"),
        (
            line("S000", &take, "maybe"),
            "it is not a decision (unknown variant `maybe`",
        ),
        (
            json!({"id": "S000", "take_id": take}).to_string(),
            "it is not a decision (missing field `verdict`",
        ),
    ] {
        shop.write("saved.jsonl", format!("{good}\n{bad}"));
        shop.call(&["review", "--import", "saved.jsonl"])
            .exits(2)
            .says(&format!("saved.jsonl: line 3: {cause}"));
    }
    assert_eq!(shop.pay(), 0);
}

#[test]
fn keeping_after_another_edit_keeps_the_take_that_the_row_showed() {
    let shop = rendered(2);
    let firsts = [take_id(&shop, 0), take_id(&shop, 1)];
    let edit_both = |word: &str| {
        let rows = format!("sku,title\nS000,{word} mug\nS001,{word} cup\n");
        shop.write("catalog.csv", rows);
    };
    edit_both("Second");
    assert_eq!(shop.pay(), 2);
    // One goes back to its first take at once, and the other after one more edit.
    shop.json(&["reject", "S000"]);
    shop.json(&["approve", "S000", "--take", &firsts[0]]);
    edit_both("Third");
    shop.json(&["approve", "S001", "--take", &firsts[1]]);

    edit_both("Fourth");
    shop.json(&["keep", "--all"]);
    for (row, first) in firsts.iter().enumerate() {
        assert_eq!(standing(&shop, row), json!(["done", first, "approved"]));
    }
    assert_eq!(shop.pay(), 0);

    // A render that comes after the approval is the one to keep.
    edit_both("Fifth");
    assert_eq!(shop.pay(), 2);
    let newest = [standing(&shop, 0), standing(&shop, 1)];
    edit_both("Sixth");
    shop.json(&["keep", "--all"]);
    assert_eq!([standing(&shop, 0), standing(&shop, 1)], newest);
}

#[test]
fn a_new_take_beside_an_approved_one_is_fetched_by_a_later_run() {
    let shop = rendered(1);
    shop.json(&["approve", "S000"]);
    shop.json(&["redo", "S000"]);
    assert_eq!(shop.pay(), 1);

    shop.edit("renderonce.toml", "download = false", "");
    let files = |take: &Value| take["urls"].as_array().unwrap().len();
    let takes = shop.json(&["plan", "--show", "S000"])["takes"].take();
    let both = files(&takes[0]) + files(&takes[1]);
    assert_eq!(shop.json(&["run"])["downloaded"], both);
    assert_eq!(shop.json(&["run"])["downloaded"], 0);
}

#[test]
fn no_export_replaces_the_decisions_or_the_receipts_that_were_set_aside() {
    let shop = rendered(1);
    shop.json(&["approve", "S000"]);
    shop.write("renderonce.receipts.old.jsonl", shop.read(OWN_RECEIPTS));
    for name in [OWN_DECISIONS, "renderonce.receipts.old.jsonl"] {
        let before = shop.read(name);
        shop.call(&["export", name, "--sandbox"]).exits(2);
        assert_eq!(shop.read(name), before);
    }
}

/// A line as the page saves it, for a card that showed no decision.
fn mailed(id: &str, take_id: &str, verdict: Value, at_ms: u64) -> String {
    json!({"id": id, "take_id": take_id, "verdict": verdict, "at_ms": at_ms, "by": "Ada", "seen": null}).to_string() + "\n"
}

fn import(shop: &Shop, lines: &[String]) -> Value {
    shop.write("saved.jsonl", lines.concat());
    shop.json(&["review", "--import", "saved.jsonl"])
}

#[test]
fn a_mailed_approval_does_not_overrule_a_later_one_and_is_named() {
    let shop = rendered(2);
    let (first, other) = (take_id(&shop, 0), take_id(&shop, 1));
    shop.json(&["redo", "S000"]);
    assert_eq!(shop.pay(), 1);
    let second = take_id(&shop, 0);
    shop.json(&["approve", "S000", "--as", "Bo"]);
    let timed = json!({"id": "S000", "take_id": first, "verdict": "approved", "at_ms": 1000});
    for line in [
        timed.to_string() + "\n",
        mailed("S000", &first, json!("approved"), u64::MAX),
    ] {
        let imported = import(
            &shop,
            &[line, mailed("S001", &other, json!("approved"), 1001)],
        );
        assert_eq!(
            imported["skipped"],
            json!([{"id": "S000", "reason": "Bo approved a take of it meanwhile"}])
        );
        assert_eq!(standing(&shop, 0), json!(["done", second, "approved"]));
    }
    let results = shop.results();
    assert_eq!(
        [&results[0]["decided_by"], &results[1]["decided_by"]],
        ["Bo", "Ada"]
    );
}

#[test]
fn a_page_that_is_saved_and_imported_twice_agrees_with_the_ledger() {
    let shop = rendered(3);
    let line = |row: usize, verdict: Value, at_ms| {
        mailed(&format!("S00{row}"), &take_id(&shop, row), verdict, at_ms)
    };
    let mut lines = vec![line(0, json!("rejected"), 1), line(1, json!("approved"), 2)];
    assert_eq!(import(&shop, &lines)["marked"], 2);
    shop.json(&["reject", "S002", "--reason", "Dark", "--as", "Bo"]);
    lines.extend([line(0, json!("approved"), 3), line(1, json!("rejected"), 4)]);
    // A slip, which was cleared.
    lines.extend([line(2, json!("approved"), 5), line(2, Value::Null, 6)]);
    assert_eq!(
        (
            import(&shop, &lines)["marked"].take(),
            import(&shop, &lines)["marked"].take()
        ),
        (json!(2), json!(0))
    );
    let verdicts: Value = shop
        .results()
        .iter()
        .map(|it| json!([it["status"], it["verdict"], it["reason"]]))
        .collect();
    assert_eq!(
        verdicts,
        json!([
            ["done", "approved", null],
            ["again", "rejected", null],
            ["again", "rejected", "Dark"]
        ])
    );
    assert_eq!(shop.pay(), 2);
    import(&shop, &lines);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_decision_on_a_product_that_has_left_is_named_and_the_others_are_imported() {
    let shop = rendered(3);
    let takes = [0, 1, 2].map(|row| take_id(&shop, row));
    shop.write("catalog.csv", catalog(2));
    let (gone, wrong) = (
        line("S002", &takes[2], "approved"),
        line("S001", &takes[0], "approved"),
    );
    shop.write(
        "saved.jsonl",
        line("S000", &takes[0], "rejected") + &gone + &wrong,
    );
    shop.call(&["review", "--import", "saved.jsonl"])
        .exits(0)
        .says("line 2: no row has the id `S002`")
        .says("line 3: the row `S001` has no take");
    assert_eq!(shop.pay(), 1);
    shop.write("saved.jsonl", gone);
    shop.call(&["review", "--import", "saved.jsonl"])
        .exits(2)
        .says("another campaign");
}

#[test]
fn the_reviewer_comes_from_the_flag_or_the_environment_or_is_nobody() {
    let shop = rendered(3);
    for arguments in [
        &["approve", "S000"][..],
        &["reject", "S001", "--as", "=Zoë"],
    ] {
        let mut command = shop.command(arguments);
        assert!(
            command
                .env("RENDERONCE_REVIEWER", "Ada")
                .output()
                .unwrap()
                .status
                .success()
        );
    }
    shop.json(&["approve", "S002"]);
    let names: Value = shop
        .results()
        .iter_mut()
        .map(|it| it["decided_by"].take())
        .collect();
    assert_eq!(names, json!(["Ada", "=Zoë", null]));
    shop.json(&["export", "results.csv"]);
    assert!(shop.read("results.csv").contains(",'=Zoë"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_decision_that_its_file_has_no_room_for_is_not_made() {
    let shop = rendered(1);
    shop.remove_file(OWN_DECISIONS);
    std::os::unix::fs::symlink("/dev/full", shop.path(OWN_DECISIONS)).unwrap();
    shop.call(&["reject", "S000"]).exits(1).says(OWN_DECISIONS);
    shop.remove_file(OWN_DECISIONS);
    assert_eq!(
        (shop.results()[0]["verdict"].take(), shop.pay()),
        (Value::Null, 0)
    );
}

//! A ledger that is lost, old or a colleague's. Every laptop has another API key, so the service's
//! memory of keys saves nobody.

use serde_json::{Value, json};

use crate::laptop::Laptop;
use crate::shop::{FORMAT, MODEL, OWN_RECEIPTS, Shop, catalog, wait_until};

#[test]
fn a_fresh_clone_is_warned_and_recovers_every_render_and_file() {
    let shop = Shop::new(284);
    shop.edit("renderonce.toml", "download = false", "");
    shop.sandbox.switch(|switches| switches.tiny_files = true);
    let old = Laptop::first(&shop, "old");
    assert_eq!((old.pay("--limit 3"), old.pay("")), (3, 281));
    old.push();

    let new = Laptop::clone(&shop, "new");
    let submits = shop.sandbox.bill().submits;
    new.call("plan")
        .exits(0)
        .says("`renderonce ledger recover`");
    new.call("status")
        .exits(0)
        .says("`renderonce ledger recover`");
    new.call("ledger recover")
        .exits(0)
        .says("4 submissions and 284 takes")
        .says("284 done")
        .says("renderonce run --limit 0");
    assert_eq!(new.json("ledger recover")["submissions"], 0);
    new.call("run --limit 0").exits(0);
    assert_eq!((new.pay(""), shop.sandbox.bill().submits), (0, submits));

    assert_eq!((new.results(), new.media()), (old.results(), old.media()));
    assert_eq!(new.json("status")["spent_usd"], "113.60");
    assert_eq!(new.read(OWN_RECEIPTS), old.read(OWN_RECEIPTS));
}

#[test]
fn it_recovers_after_small_runs_edits_and_redos_and_with_a_catalog_that_has_changed() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(12, target, "");
        let old = Laptop::first(&shop, "old");
        old.pay("--limit 2");
        old.pay("--only S007");
        shop.sandbox
            .switch(|switches| switches.fail_matching = Some("Item 4".into()));
        old.call("run --yes").exits(5);
        shop.sandbox
            .switch(|switches| switches.fail_matching = None);
        old.json("retry");
        old.json("redo S001 S002");
        old.edit("catalog.csv", "Item 3,", "Mended,");
        assert_eq!(old.pay(""), 4);
        old.json("redo S001");
        old.edit("catalog.csv", "Item 5,", "Reworded,");
        old.json("keep S005");
        assert_eq!(old.pay(""), 1);
        let (results, spent) = (old.results(), old.json("status")["spent_usd"].take());
        let catalog = old.read("catalog.csv");
        old.edit("catalog.csv", "S009,Item 9,", "S099,Another,");
        old.edit("catalog.csv", "Item 8,", "Changed since,");
        old.push();

        let new = Laptop::clone(&shop, "new");
        let rows = new.json("ledger recover")["rows"].take();
        assert_eq!([&rows["done"], &rows["changed"], &rows["new"]], [10, 1, 1]);
        new.call("plan").exits(0).says("S008");
        assert_eq!(new.json("status")["spent_usd"], spent);
        assert_eq!(new.pay(""), 2);
        new.write("catalog.csv", catalog);
        assert_eq!(new.pay(""), 0);
        assert_eq!(new.results(), results);
        new.json("redo S001");
        assert_eq!(new.pay(""), 1, "a new take has a new key");
    }
}

#[test]
fn a_recovery_that_finds_no_receipts_says_where_it_looked() {
    let shop = Shop::new(3);
    shop.pay();
    shop.remove(".renderonce");
    let receipts = shop.read(OWN_RECEIPTS);
    shop.remove_file(OWN_RECEIPTS);
    shop.call(&["ledger", "recover"])
        .exits(0)
        .says("renderonce.receipts.jsonl has no receipt of `bf26`")
        .says("renderonce plan");
    shop.write(OWN_RECEIPTS, receipts);
    assert_eq!(shop.json(&["ledger", "recover"])["warnings"], json!([]));
    assert_eq!(shop.pay(), 0);
}

#[test]
fn an_edit_to_every_row_of_a_recovered_campaign_is_warned_of() {
    let shop = Shop::new(5);
    shop.pay();
    shop.remove(".renderonce");
    shop.json(&["ledger", "recover"]);
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}!");
    shop.call(&["plan"])
        .exits(0)
        .says("most of this campaign")
        .says("keep --reworded");
    shop.json(&["keep", "--reworded"]);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn two_colleagues_whose_receipts_git_has_merged_pay_for_nothing_again() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(9, target, "");
        shop.sandbox
            .switch(|switches| switches.list_status = Some(403));
        let ada = Laptop::first(&shop, "ada");
        let bo = Laptop::clone(&shop, "bo");
        assert_eq!(ada.pay("--limit 3"), 3);
        assert_eq!(bo.pay("--only S007 --only S008"), 2);
        ada.push();
        bo.pull();

        assert_eq!(bo.pay("--limit 2"), 2);
        bo.push();
        ada.pull();
        ada.json("ledger recover");
        assert_eq!(ada.pay(""), 2);

        // What one of them has kept, the other does not buy.
        ada.edit("catalog.csv", "Item 0,", "Reworded,");
        ada.json("keep S000");
        ada.push();
        bo.pull();
        bo.json("ledger recover");
        assert_eq!(bo.pay(""), 0);
        ada.edit("catalog.csv", "Item 1,", "Reworded too,");
        ada.json("keep S001");
        ada.push();
        bo.pull();
        assert_eq!(bo.pay(""), 0);
        assert_eq!(bo.results(), ada.results());
        let bill = shop.sandbox.bill();
        assert_eq!((bill.renders, bill.paid_twice), (9, 0));
    }
}

#[test]
fn what_both_colleagues_paid_for_before_the_merge_becomes_two_takes() {
    let shop = Shop::new(2);
    let ada = Laptop::first(&shop, "ada");
    let bo = Laptop::clone(&shop, "bo");
    assert_eq!((ada.pay(""), bo.pay("")), (2, 2));
    ada.push();
    bo.pull();
    bo.push();
    for laptop in [bo, Laptop::clone(&shop, "new")] {
        laptop.json("ledger recover");
        assert_eq!(laptop.pay(""), 0);
        assert_eq!(laptop.json("status")["spent_usd"], "1.60");
        let takes = laptop.json("plan --show S000")["takes"].take();
        assert_eq!([&takes[0]["status"], &takes[1]["status"]], ["done"; 2]);
        assert_ne!(takes[0]["take_id"], takes[1]["take_id"]);
    }
}

#[test]
fn a_models_jobs_are_found_with_no_receipts_and_no_memory_of_keys() {
    let shop = Shop::with(200, MODEL, "");
    let old = Laptop::first(&shop, "old");
    old.pay("");
    old.json("redo S001");
    assert_eq!(old.pay(""), 1);
    shop.sandbox.forget_keys();

    let new = Laptop::clone(&shop, "new");
    new.call("run").exits(0).says("201 renders were found");
    assert_eq!(new.results(), old.results());
    let other = Laptop::clone(&shop, "other");
    assert_eq!(other.json("ledger recover")["takes"], 201);
    assert_eq!(other.pay(""), 0);
    assert_eq!(shop.sandbox.bill().submits, 201);
}

#[test]
fn a_models_run_finds_a_colleagues_jobs_and_those_of_rows_that_come_back() {
    let shop = Shop::with(130, MODEL, "");
    let ada = Laptop::first(&shop, "ada");
    let bo = Laptop::clone(&shop, "bo");
    assert_eq!(ada.pay("--limit 2"), 2);
    assert_eq!(bo.pay("--limit 3"), 3);
    assert_eq!(ada.pay(""), 125);

    // More than a page of known jobs then lies before the row that was left out.
    let new = Laptop::clone(&shop, "new");
    new.edit("catalog.csv", "S000,Item 0,0,mugs\n", "");
    assert_eq!(new.pay(""), 0);
    new.write("catalog.csv", catalog(130));
    assert_eq!(new.pay(""), 0);
    assert_eq!(shop.sandbox.bill().paid_twice, 0);
}

#[test]
fn a_recovery_finds_the_job_of_a_row_that_was_away_while_newer_ones_were_sent() {
    let shop = Shop::with(1, MODEL, "");
    shop.pay();
    shop.lose_ledger_and_keys();
    shop.remove_file(OWN_RECEIPTS);
    // With more than a page of them, a run does not read back as far as the first job.
    shop.write(
        "catalog.csv",
        catalog(102).replace("S000,Item 0,0,mugs\n", ""),
    );
    assert_eq!(shop.pay(), 101);
    shop.write("catalog.csv", catalog(102));
    assert_eq!(shop.json(&["ledger", "recover"])["takes"], 1);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_list_of_jobs_that_cannot_be_read_is_warned_of_and_stops_nothing() {
    let shop = Shop::with(2, MODEL, "");
    shop.sandbox
        .switch(|switches| switches.list_status = Some(403));
    shop.call(&["run", "--yes"])
        .exits(0)
        .says("cannot be listed");
    shop.remove(".renderonce");
    shop.call(&["ledger", "recover"])
        .exits(0)
        .says("could not all be listed")
        .says("2 done");
    assert_eq!((shop.pay(), shop.sandbox.bill().submits), (0, 2));
}

#[test]
fn an_old_backup_is_brought_up_to_date_and_needs_no_campaign() {
    let shop = Shop::new(6);
    shop.pay_with(&["--limit", "2"], 0);
    let campaign = shop.read("renderonce.toml");
    let ledger = ["--ledger", ".renderonce/ledger.sqlite"];
    let without_campaign = |verb| {
        std::fs::remove_file(shop.path("renderonce.toml")).unwrap();
        let call = shop.call(&[&["ledger", verb, "backup.jsonl"], &ledger[..]].concat());
        shop.write("renderonce.toml", &campaign);
        call.exits(0)
    };
    without_campaign("export");
    shop.pay();
    shop.sandbox.forget_keys();

    shop.write(".renderonce/ledger.sqlite", "");
    shop.call(&["run", "--yes"])
        .exits(1)
        .says("move it aside")
        .says("ledger recover");
    shop.remove(".renderonce");
    without_campaign("import").says("in each campaign's folder");
    shop.call(&["plan"]).exits(0).says("out of date");
    assert_eq!(shop.json(&["ledger", "recover"])["takes"], 4);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn work_that_is_running_when_the_ledger_is_lost_is_collected() {
    let shop = Shop::new(3);
    shop.sandbox.switch(|switches| switches.latency_ms = 1500);
    shop.pay_with(&["--no-wait"], 0);
    shop.remove(".renderonce");
    shop.sandbox.forget_keys();
    shop.json(&["ledger", "recover"]);
    shop.call(&["run", "--limit", "0"]).exits(0).says("3 done");
    assert_eq!(shop.sandbox.bill().submits, 1);
}

#[test]
fn a_recovery_that_cannot_read_the_results_leaves_nothing_owed() {
    for (status, warning) in [
        (404, "API key is of the account"),
        (500, "next run asks again"),
    ] {
        let shop = Shop::new(3);
        shop.pay();
        shop.remove(".renderonce");
        shop.sandbox.forget_keys();
        shop.sandbox
            .switch(|switches| switches.poll_status = Some(status));
        shop.call(&["ledger", "recover"]).exits(0).says(warning);
        assert_eq!(shop.json(&["plan"])["renders"], 0);
        shop.sandbox.switch(|switches| switches.poll_status = None);
        shop.call(&["run"]).exits(0).says("3 done");
    }
}

/// Rewrites the receipts as the first release wrote them.
fn to_version_1(shop: &Shop) {
    let old = |line: &str| {
        let new: Value = line.parse().unwrap();
        let members = ["campaign", "target", "key", "submission_id"];
        let members = members.map(|name| format!("{}:{}", json!(name), new[name]));
        format!("{{{}}}\n", members.join(","))
    };
    let receipts = shop.read(OWN_RECEIPTS);
    shop.write(
        OWN_RECEIPTS,
        receipts
            .lines()
            .filter(|it| it.contains("submission_id"))
            .map(old)
            .collect::<String>(),
    );
}

#[test]
fn the_next_run_completes_receipts_of_version_1() {
    let shop = Shop::new(5);
    shop.pay();
    to_version_1(&shop);
    let before = shop.read(OWN_RECEIPTS);
    shop.pay();
    assert!(shop.read(OWN_RECEIPTS).starts_with(&before));
    shop.lose_ledger_and_keys();
    shop.edit("catalog.csv", "Item 2,", "Changed,");
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_formats_receipts_of_version_1_are_matched_by_their_keys() {
    let shop = Shop::with(9, FORMAT, "[chunks]\nsize = 4");
    shop.pay_with(&["--limit", "3"], 0);
    shop.pay();
    to_version_1(&shop);
    shop.lose_ledger_and_keys();
    shop.edit("catalog.csv", "Item 8,", "Changed,");
    shop.call(&["ledger", "recover"])
        .exits(0)
        .says("1 of the receipts")
        .says("renderonce plan");
    assert_eq!(shop.pay_with(&[], 1), 0);
    shop.edit("catalog.csv", "Changed,", "Item 8,");
    assert_eq!(shop.json(&["ledger", "recover"])["unused_receipts"], 0);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_models_receipt_of_version_1_serves_a_row_that_comes_back_later() {
    let shop = Shop::with(3, MODEL, "");
    shop.pay();
    let spent = shop.json(&["status"])["spent_usd"].take();
    to_version_1(&shop);
    shop.lose_ledger_and_keys();
    shop.sandbox
        .switch(|switches| switches.list_status = Some(403));
    shop.write("catalog.csv", catalog(2));
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.pay(), 0);
    shop.write("catalog.csv", catalog(3));
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.json(&["status"])["spent_usd"], spent);
}

#[test]
fn receipts_as_git_and_editors_leave_them_give_the_same_ledger() {
    let shop = Shop::with(3, FORMAT, "[chunks]\nsize = 1");
    shop.pay();
    let (results, receipts) = (shop.results(), shop.read(OWN_RECEIPTS));
    let [a, b, c] = receipts
        .lines()
        .filter(|it| it.contains("submission_id"))
        .collect::<Vec<_>>()[..]
    else {
        panic!("{receipts}")
    };
    for text in [
        format!("\u{feff}{a}\r\n\r\n{b}\r\n{c}"),
        format!("{a}\r{b}\r{c}\r"),
        format!("{c}\n{a}\n{b}\n{a}\n"),
        format!("{a}\n<<<<<<< HEAD\n{b}\n=======\n{c}\n>>>>>>> main\n"),
        format!("{}{a}{b}\n{c}\n{}\0\0\0", &b[..150], &a[..40]),
    ] {
        shop.lose_ledger_and_keys();
        shop.write(OWN_RECEIPTS, &text);
        shop.call(&["plan"]).exits(0).says("lacks 3");
        shop.json(&["ledger", "recover"]);
        assert_eq!(shop.results(), results, "{text}");
    }
}

#[test]
fn receipts_that_cannot_be_read_are_never_taken_for_none() {
    let shop = Shop::new(3);
    shop.pay();
    let receipts = shop.read(OWN_RECEIPTS);
    shop.lose_ledger_and_keys();
    let utf_16 = receipts.encode_utf16().flat_map(u16::to_le_bytes);
    for (bytes, cause) in [
        (utf_16.collect(), "not UTF-8"),
        (
            b"<html>Sign in</html>".to_vec(),
            "not as renderonce wrote it",
        ),
        (
            receipts.replace("\"key\"", "\"name\"").into(),
            "missing field `key`",
        ),
    ] {
        shop.write(OWN_RECEIPTS, bytes);
        for command in [&["run", "--yes"], &["ledger", "recover"]] {
            shop.call(command)
                .exits(1)
                .says("receipts.jsonl, line 1")
                .says(cause);
        }
    }
    assert_eq!(shop.sandbox.bill().submits, 1);
}

#[test]
fn receipts_hold_no_item_and_no_secret_and_the_sandbox_writes_none_there() {
    let shop = Shop::new(2);
    let laptop = Laptop::first(&shop, "ada");
    laptop.pay("");
    let receipts = laptop.read(OWN_RECEIPTS);
    assert!(!receipts.contains("Item") && !receipts.contains("sume_test"));
    laptop.call("run --sandbox").exits(0).says("2 renders");
    assert_eq!(laptop.read(OWN_RECEIPTS), receipts);
    shop.remove("ada/.renderonce");
    laptop.json("ledger recover");
    assert_eq!(laptop.json("status")["spent_usd"], "0.80");
}

#[test]
fn receipts_of_another_service_are_not_recovered_from_this_one() {
    let (shop, other) = (Shop::new(2), Shop::empty());
    shop.pay();
    shop.remove(".renderonce");
    shop.call(&["ledger", "recover", "--base-url", &other.sandbox.url()])
        .exits(1)
        .says(&format!("are of the service at {}", shop.sandbox.url()));
    assert_eq!(shop.json(&["ledger", "recover"])["takes"], 2);
}

#[test]
fn another_campaigns_receipts_in_the_folder_are_not_this_ones_loss() {
    let shop = Shop::new(2);
    shop.pay();
    shop.remove(".renderonce");
    let other = shop.read("renderonce.toml").replace("bf26", "xmas");
    shop.write(
        "xmas.toml",
        other.replace("{{ title }}", "{{ title }} in snow"),
    );
    assert_eq!(
        shop.json(&["plan", "-c", "xmas.toml"])["warnings"],
        json!([])
    );
    assert_eq!(shop.pay_with(&["-c", "xmas.toml"], 0), 2);
    assert_eq!(shop.json(&["ledger", "recover"])["takes"], 2);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_renamed_campaign_owes_nothing_here_at_a_colleagues_or_in_a_fresh_clone() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(4, target, "");
        let ada = Laptop::first(&shop, "ada");
        ada.pay("");
        ada.edit("catalog.csv", "Item 0,", "Reworded,");
        ada.json("keep S000");
        ada.push();
        let bo = Laptop::clone(&shop, "bo");
        bo.json("ledger recover");

        ada.call("ledger rename spring bf26")
            .exits(2)
            .says("old name comes first");
        ada.json("ledger rename bf26 spring");
        ada.json("ledger rename bf26 spring");
        ada.call("run --yes").exits(1).says("set name = \"spring\"");
        ada.edit("renderonce.toml", "name = \"bf26\"", "name = \"spring\"");
        assert_eq!(ada.pay(""), 0);
        ada.push();

        bo.pull();
        bo.call("run --yes")
            .exits(1)
            .says("`renderonce ledger rename bf26 spring`");
        bo.json("ledger rename bf26 spring");
        let new = Laptop::clone(&shop, "new");
        new.json("ledger recover");
        assert_eq!((bo.pay(""), new.pay("")), (0, 0));
        assert_eq!(new.results(), ada.results());
    }
}

#[test]
fn a_name_that_changed_while_the_ledger_was_lost_is_noticed_and_mended() {
    let shop = Shop::new(3);
    shop.pay();
    shop.edit("catalog.csv", "Item 0,", "Reworded,");
    shop.json(&["keep", "S000"]);
    shop.lose_ledger_and_keys();
    shop.edit("renderonce.toml", "bf26", "spring");
    shop.call(&["plan"])
        .exits(0)
        .says("`renderonce ledger rename bf26 spring`");
    shop.json(&["ledger", "rename", "bf26", "spring"]);
    shop.call(&["plan"]).exits(0).says("ledger recover");
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn verdicts_are_recovered_and_only_an_open_rejection_buys_a_take() {
    let shop = Shop::new(3);
    let old = Laptop::first(&shop, "old");
    old.pay("");
    let first = old.results()[0]["take_id"].as_str().unwrap().to_owned();
    old.json("reject S000 --reason blurred");
    old.edit("catalog.csv", "Item 1,", "Reworded,");
    let earlier = old.json("plan --show S001")["takes"][0]["take_id"].take();
    assert_eq!(old.pay(""), 2);
    old.json(&format!("approve S000 --take {first}"));
    old.json(&format!(
        "approve S001 --take {}",
        earlier.as_str().unwrap()
    ));
    let results = old.results();
    old.json("reject S002 --reason dark");
    old.push();

    let new = Laptop::clone(&shop, "new");
    new.json("ledger recover");
    let recovered = new.results();
    assert_eq!((new.pay(""), new.pay("")), (1, 0));
    assert_eq!(recovered[..2], results[..2]);
    assert_eq!(
        [&recovered[2]["verdict"], &recovered[2]["reason"]],
        ["rejected", "dark"]
    );
}

#[test]
fn a_verdict_stays_with_its_render_when_a_colleague_has_used_the_same_key() {
    let shop = Shop::new(1);
    let ada = Laptop::first(&shop, "ada");
    let bo = Laptop::clone(&shop, "bo");
    assert_eq!((ada.pay(""), bo.pay("")), (1, 1));
    ada.json("approve --all");
    ada.push();
    bo.pull();
    bo.json("ledger recover");
    let (ours, theirs) = (ada.results().remove(0), bo.results().remove(0));
    assert_eq!(
        [&theirs["urls"], &theirs["verdict"]],
        [&ours["urls"], &json!("approved")]
    );
}

#[test]
fn a_kept_render_counts_when_a_models_run_finds_its_jobs_by_itself() {
    let shop = Shop::with(2, MODEL, "");
    shop.pay();
    // The second row still has the item whose render the first one keeps.
    shop.edit("catalog.csv", "Item 0,", "Reworded,");
    shop.json(&["keep", "S000"]);
    shop.edit("catalog.csv", "Item 1,", "Item 0,");
    shop.lose_ledger_and_keys();
    std::fs::remove_file(shop.path(OWN_RECEIPTS)).unwrap();
    assert_eq!(shop.pay(), 0);
}

#[cfg(unix)]
#[test]
fn receipts_that_git_replaces_during_a_run_are_whole_at_its_end() {
    let shop = Shop::with(
        3,
        &format!("{FORMAT}\nopen_queues = 1"),
        "[chunks]\nsize = 1",
    );
    shop.sandbox.switch(|switches| switches.latency_ms = 300);
    let mut run = shop.spawn(&["run", "--yes"]);
    wait_until("a submit", || shop.sandbox.bill().submits > 0);
    std::fs::remove_file(shop.path(OWN_RECEIPTS)).unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(shop.read(OWN_RECEIPTS).matches("submission_id").count(), 3);
}

#[test]
fn starting_over_sets_aside_what_cannot_be_recovered_and_can_be_undone() {
    let shop = Shop::new(3);
    shop.pay();
    to_version_1(&shop);
    shop.lose_ledger_and_keys();
    shop.edit("catalog.csv", "Item 2,", "Changed,");
    shop.call(&["run", "--yes"]).exits(1).says("--start-over");
    assert_eq!(shop.pay_with(&["--start-over", "--only", "S002"], 0), 1);
    shop.edit("catalog.csv", "Changed,", "Item 2,");
    let all = shop.read(OWN_RECEIPTS) + &shop.read("renderonce.receipts.old.jsonl");
    shop.write(OWN_RECEIPTS, all);
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_command_that_answers_from_a_lost_ledger_says_so() {
    let shop = Shop::new(2);
    assert_eq!(shop.pay(), 2);
    let commands: [&[&str]; 5] = [
        &["status"],
        &["cancel"],
        &["spend"],
        &["export", "results.csv"],
        &["publish"],
    ];
    for command in commands {
        let stderr = shop.call(command).stderr;
        assert!(!stderr.contains("warning"), "{command:?}: {stderr}");
    }
    shop.remove(".renderonce");
    for command in commands {
        shop.call(command)
            .exits(0)
            .says("warning: the ledger is lost")
            .says("ledger recover");
    }
}

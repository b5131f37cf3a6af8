//! A run that finds its ledger lost. It recovers unasked, and buys nothing that may be paid for.

use crate::laptop::Laptop;
use crate::shop::{FORMAT, MODEL, OWN_DECISIONS, OWN_RECEIPTS, Shop, catalog};

#[test]
fn a_fresh_checkout_with_default_settings_pays_for_nothing() {
    let shop = Shop::new(120);
    let old = Laptop::first(&shop, "old");
    assert_eq!(old.pay(""), 120);
    old.push();
    shop.sandbox.forget_keys();
    let new = Laptop::clone(&shop, "new");
    assert_eq!(new.pay(""), 0);
    assert_eq!(new.results(), old.results());
}

#[test]
fn files_in_the_results_folder_are_carried_over() {
    let shop = Shop::new(2);
    shop.pay();
    shop.edit("catalog.csv", "Item 0,", "Reworded,");
    shop.json(&["keep", "S000"]);
    for (new, old) in [
        (OWN_RECEIPTS, "out/receipts.jsonl"),
        (OWN_DECISIONS, "out/decisions.jsonl"),
    ] {
        std::fs::rename(shop.path(new), shop.path(old)).unwrap();
    }
    for _ in 0..2 {
        shop.lose_ledger_and_keys();
        assert_eq!(shop.pay(), 0);
        shop.remove("out");
    }
}

#[test]
fn a_chunk_with_no_answer_outlives_the_ledger() {
    for is_edited in [false, true] {
        let shop = Shop::new(100);
        shop.kill_before_the_answer();
        shop.remove(".renderonce");
        if is_edited {
            shop.edit("catalog.csv", "Item 7,", "Edited,");
            shop.call(&["run", "--yes"]).exits(1).says("resolve");
            let key = shop.json(&["status"])["doubts"][0]["key"].take();
            let id = &shop.sandbox.renders()[0].submission_id;
            shop.json(&["resolve", key.as_str().unwrap(), "--id", id]);
        }
        shop.call(&["run", "--yes"]).exits(0).says("100 done");
        let bill = shop.sandbox.bill();
        assert_eq!(
            (bill.renders, bill.paid_twice),
            (100 + u64::from(is_edited), 0)
        );
    }
}

#[test]
fn receipts_that_are_cut_anywhere_in_their_last_line_pay_for_nothing() {
    let shop = Shop::new(3);
    shop.pay();
    let whole = shop.read(OWN_RECEIPTS);
    let last = whole.lines().last().unwrap();
    let without_first = format!("{last}\n");
    let cuts = [
        (&whole, 3),
        (&whole, 100),
        (&whole, last.len() - 20),
        (&without_first, 3),
        (&without_first, 100),
    ];
    for (text, cut) in cuts {
        shop.lose_ledger_and_keys();
        // Another API key, so that no doubt is sent again.
        let mut run = shop.command(&["run", "--yes"]);
        shop.write(OWN_RECEIPTS, &text[..text.len() - cut]);
        let has_id = cut < last.len() - 20;
        let ran = run
            .env("SUME_API_KEY", "sume_test_another")
            .output()
            .unwrap();
        assert_eq!(
            (ran.status.success(), shop.sandbox.bill().renders),
            (has_id, 3),
            "{cut}: {ran:?}"
        );
    }
}

#[test]
fn a_budget_counts_every_target_after_a_loss() {
    let priced = format!("{MODEL}\nprice_usd = \"0.10\"");
    for (target, old, new) in [
        (FORMAT, "product-promo", "other-promo"),
        (&priced, "gpt-image-2", "nano-banana-pro"),
    ] {
        for flags in [&["--limit", "2"][..], &["--limit", "2", "--start-over"]] {
            let shop = Shop::with(8, target, "");
            shop.pay();
            shop.edit("renderonce.toml", old, new);
            shop.pay_with(&["--limit", "1"], 0);
            let spent = shop.billed_usd();
            shop.edit(
                "renderonce.toml",
                "[results]",
                &format!("[budget]\nusd = \"{spent}\"\n[results]"),
            );
            shop.lose_ledger_and_keys();
            shop.write("catalog.csv", catalog(12));
            assert_eq!(shop.pay_with(flags, 7), 0);
            assert_eq!(shop.json(&["status"])["budget"]["committed_usd"], spent);
            shop.edit(
                "renderonce.toml",
                &format!("usd = \"{spent}\"\n[results]"),
                "usd = \"100\"\n[results]",
            );
            assert_eq!(shop.pay_with(flags, 0), 2);
        }
    }
}

#[test]
fn a_doubt_on_an_earlier_target_can_be_resolved() {
    let shop = Shop::new(2);
    shop.kill_before_the_answer();
    let key = shop.json(&["status"])["doubts"][0]["key"].take();
    shop.edit("renderonce.toml", "product-promo", "other-promo");
    let id = &shop.sandbox.renders()[0].submission_id;
    shop.json(&["resolve", key.as_str().unwrap(), "--id", id]);
    shop.pay_with(&["--limit", "0"], 0);
    shop.json(&["keep", "--reworded"]);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn kept_rows_stay_kept_while_their_results_cannot_be_read() {
    let shop = Shop::new(3);
    shop.pay();
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}!");
    shop.json(&["keep", "--all"]);
    shop.lose_ledger_and_keys();
    shop.sandbox
        .switch(|switches| switches.poll_status = Some(503));
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.json(&["plan"])["renders"], 0);
    shop.sandbox.switch(|switches| switches.poll_status = None);
    shop.call(&["run", "--yes"]).exits(0).says("3 done");
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
fn a_limited_run_that_is_killed_and_repeated_buys_no_more() {
    let shop = Shop::new(9);
    shop.kill_before_the_answer_to(&["run", "--yes", "--limit", "3"]);
    shop.call(&["run", "--yes", "--limit", "3"])
        .exits(0)
        .says("count toward the limit");
    assert_eq!(shop.sandbox.bill().renders, 3);
    assert_eq!(shop.pay_with(&["--limit", "3"], 0), 3);
}

#[test]
fn after_a_recovery_the_old_jobs_are_not_listed_on_every_run() {
    let shop = Shop::with(250, MODEL, "");
    shop.pay();
    shop.lose_ledger_and_keys();
    shop.json(&["ledger", "recover"]);
    shop.write("catalog.csv", catalog(251));
    let log = shop.call(&["run", "--yes", "--verbose"]).exits(0).stderr;
    assert_eq!(
        (
            log.matches("GET /v1/jobs?").count(),
            shop.sandbox.bill().renders
        ),
        (1, 251),
        "{log}"
    );
}

#[test]
fn a_run_with_nothing_to_do_rewrites_nothing_and_still_notices_a_change() {
    let shop = Shop::new(2);
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let written = || {
        shop.path("out/gallery.html")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let first = written();
    assert_eq!((shop.pay(), written()), (0, first));
    shop.json(&["approve", "S000"]);
    shop.pay();
    assert_ne!(written(), first);
    shop.remove_file(shop.results()[0]["files"][0].as_str().unwrap());
    assert_eq!(shop.json(&["run"])["downloaded"], 1);
}

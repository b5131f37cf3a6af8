//! Submissions that are in doubt, or that never end, and what is looked at before they are paid for
//! again.

use std::process::Command;

use crate::shop::{FORMAT, MODEL, OWN_RECEIPTS, Ran, Shop, wait_until};

fn with_new_api_key(shop: &Shop, args: &[&str]) -> Ran {
    let mut command = shop.command(args);
    command.env("SUME_API_KEY", "sume_test_rotated");
    command.output().unwrap().into()
}

fn first_key(shop: &Shop) -> String {
    shop.sandbox.renders().remove(0).key.unwrap()
}

#[test]
fn a_model_that_is_killed_half_way_finds_its_doubts_after_the_keys_are_forgotten() {
    let shop = Shop::with(200, MODEL, "");
    shop.sandbox
        .switch(|switches| switches.answer_delay_ms = 100);
    let mut run = shop.spawn(&["run", "--yes"]);
    wait_until("half of it", || shop.sandbox.bill().renders >= 60);
    let renders = shop.sandbox.bill().renders;
    shop.sandbox
        .switch(|switches| switches.answer_delay_ms = 50_000);
    wait_until("an unanswered submit", || {
        shop.sandbox.bill().renders > renders + 1
    });
    run.kill().unwrap();
    run.wait().unwrap();
    shop.sandbox.switch(|switches| switches.answer_delay_ms = 0);
    shop.sandbox.forget_keys();

    assert_ne!(shop.json(&["status"])["rows"]["in_doubt"], 0);
    shop.call(&["run", "--yes"])
        .exits(0)
        .says("found at the service");
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.paid_twice), (200, 0));
}

#[test]
fn a_models_doubt_is_found_with_another_api_key_however_it_was_resolved() {
    for how in [None, Some("--replay"), Some("--release")] {
        let shop = Shop::with(3, MODEL, "");
        shop.kill_before_the_answer();
        if let Some(how) = how {
            with_new_api_key(&shop, &["resolve", &first_key(&shop)[..10], how]).exits(0);
        }
        with_new_api_key(&shop, &["run", "--yes"])
            .exits(0)
            .says("3 done");
        assert_eq!(shop.sandbox.bill().renders, 3, "{how:?}");
    }
}

#[test]
fn no_replay_is_suggested_or_called_free_with_another_api_key() {
    let shop = Shop::new(3);
    shop.kill_before_the_answer();
    for command in [&["status"][..], &["plan"], &["run", "--yes"]] {
        let ran = with_new_api_key(&shop, command).says("A run with that key settles it");
        let text = ran.stdout + &ran.stderr;
        assert!(
            !text.contains("free") && !text.contains("--replay"),
            "{text}"
        );
    }
    assert_eq!(shop.pay(), 0);

    let shop = Shop::with(3, &format!("{FORMAT}\nreplay_window = \"1ms\""), "");
    shop.kill_before_the_answer();
    let replay = format!("`renderonce resolve --replay {}`", first_key(&shop));
    shop.call(&["run", "--yes"]).exits(1).says(&replay);
    shop.call(&["resolve", "--all", "--replay"])
        .exits(0)
        .says("paid for twice");
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_doubt_whose_receipt_was_written_is_settled_by_it_however_it_was_resolved() {
    for how in [None, Some("--replay"), Some("--release")] {
        let shop = Shop::new(3);
        shop.kill_before_the_answer();
        shop.json(&["ledger", "export", "backup.jsonl"]);
        shop.pay();
        shop.remove(".renderonce");
        shop.json(&["ledger", "import", "backup.jsonl"]);
        shop.sandbox.forget_keys();
        if let Some(how) = how {
            shop.json(&["resolve", "--all", how]);
        }
        shop.call(&["run", "--yes"]).exits(0).says("3 done");
        assert_eq!(shop.sandbox.bill().renders, 3, "{how:?}");
    }
}

#[test]
fn a_prefix_must_name_one_key_and_all_passes_over_running_work() {
    let shop = Shop::with(4, FORMAT, "[chunks]\nsize = 2");
    shop.sandbox
        .switch(|switches| switches.latency_ms = 600_000);
    shop.pay_with(&["--no-wait"], 0);
    shop.call(&["resolve", "bf26-", "--release"])
        .exits(2)
        .says("2 keys");
    shop.call(&["resolve", "other", "--release"])
        .exits(2)
        .says("no submission");
    shop.call(&["resolve", "--all", "--release"])
        .exits(0)
        .says("nothing to resolve");
    assert_eq!(shop.json(&["status"])["rows"]["running"], 4);
}

#[test]
fn a_cancelled_queue_and_an_expired_job_are_ends() {
    let shop = Shop::with(
        6,
        &format!("{FORMAT}\nopen_queues = 1"),
        "[chunks]\nsize = 3",
    );
    shop.sandbox
        .switch(|switches| switches.cancel_queue_matching = Some("Item 1".into()));
    shop.call(&["run", "--yes"])
        .exits(5)
        .says("4 done")
        .says("2 failed")
        .says("renderonce retry");

    let jobs = Shop::with(3, MODEL, "");
    jobs.sandbox.switch(|switches| {
        switches.expire_matching = Some("Item 1".into());
        switches.cancel_matching = Some("Item 2".into());
    });
    jobs.call(&["run", "--yes"])
        .exits(5)
        .says("`expired`")
        .says("renderonce retry");
    for shop in [shop, jobs] {
        assert_eq!(shop.json(&["status"])["submissions"]["running"], 0);
        shop.sandbox
            .switch(|switches| *switches = Default::default());
        shop.json(&["retry"]);
        assert_eq!((shop.pay(), shop.sandbox.bill().paid_twice), (2, 0));
    }
}

#[test]
fn an_unknown_state_is_reported_and_release_frees_only_what_never_ends() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(3, target, "");
        shop.sandbox
            .switch(|switches| switches.stall_matching = Some("Item 1".into()));
        shop.pay_with(&["--no-wait"], 0);
        let key = shop.results()[1]["key"].as_str().unwrap().to_owned();
        shop.call(&["run", "--no-wait"])
            .exits(0)
            .says("`paused`")
            .says(&format!("`renderonce resolve --release {key}`"));
        shop.sandbox
            .switch(|switches| switches.stall_matching = None);
        shop.json(&["resolve", "--all", "--release"]);
        assert_eq!(shop.pay(), 1);

        // No receipt tells of the release, and yet a recovered ledger does not wait for it again.
        let urls = |shop: &Shop| shop.results()[1]["urls"].take();
        let before = urls(&shop);
        shop.remove(".renderonce");
        assert_eq!(shop.json(&["ledger", "recover"])["rows"]["done"], 3);
        assert_eq!((shop.pay(), urls(&shop)), (0, before));
    }
}

#[test]
fn work_that_ends_after_it_was_released_is_not_bought_again() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(2, target, "");
        shop.sandbox.switch(|switches| switches.latency_ms = 500);
        shop.pay_with(&["--no-wait"], 0);
        shop.json(&["resolve", &first_key(&shop), "--release"]);
        let has_ended = || {
            shop.sandbox
                .renders()
                .iter()
                .all(|it| it.ended_ms.is_some())
        };
        wait_until("the renders", has_ended);
        shop.call(&["run", "--yes"]).exits(0).says("2 done");
        let billed = renderonce_engine::Usd::from_micros(shop.sandbox.bill().usd_micros);
        assert_eq!(shop.json(&["status"])["spent_usd"], billed.to_string());
        assert_eq!(shop.sandbox.bill().renders, 2);
    }
}

#[test]
fn one_job_that_cannot_be_read_holds_up_no_other() {
    for status in [403, 500] {
        let shop = Shop::with(30, MODEL, "");
        shop.sandbox
            .switch(|switches| (switches.running_jobs, switches.queued_jobs) = (2, 2));
        shop.pay_with(&["--no-wait", "--limit", "1"], 0);
        shop.sandbox.switch(|switches| {
            switches.poll_status = Some(status);
            switches.poll_matching = Some("\"Item 0\"".into());
        });
        // A look that does not wait has less patience, which keeps this test short.
        assert_eq!(shop.pay_with(&["--no-wait", "--limit", "0"], 1), 0);
        shop.call(&["run", "--yes"]).exits(1).says("29 done");
        shop.sandbox.switch(|switches| switches.poll_status = None);
        assert_eq!((shop.pay(), shop.sandbox.bill().renders), (0, 30));
    }
}

#[test]
fn items_that_name_one_run_make_an_unreadable_queue() {
    let shop = Shop::with(
        40,
        &format!("{FORMAT}\nopen_queues = 1"),
        "[chunks]\nsize = 4",
    );
    shop.sandbox
        .switch(|switches| switches.shared_run_id = true);
    shop.call(&["run", "--yes"])
        .exits(1)
        .says("names the run of another item");
    assert_eq!(shop.sandbox.bill().renders, 4);
    assert!(shop.results().iter().all(|row| row["urls"][0].is_null()));
    shop.sandbox
        .switch(|switches| switches.shared_run_id = false);
    assert_eq!(shop.pay(), 36);
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_with_a_limit_names_a_command_that_only_finishes() {
    let shop = Shop::new(30);
    shop.sandbox.switch(|switches| switches.latency_ms = 1000);
    let run = shop.spawn(&["run", "--yes", "--limit", "10"]);
    wait_until("the receipt", || {
        std::fs::read_to_string(shop.path(OWN_RECEIPTS))
            .is_ok_and(|it| it.contains("submission_id"))
    });
    let mut kill = Command::new("kill");
    assert!(
        kill.args(["-INT", &run.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    let ran = Ran::from(run.wait_with_output().unwrap()).exits(130);
    assert!(
        !ran.says("`renderonce run --limit 0`")
            .stderr
            .contains("same command")
    );
    shop.call(&["run", "--limit", "0"]).exits(0).says("10 done");
    assert_eq!(shop.sandbox.bill().renders, 10);
}

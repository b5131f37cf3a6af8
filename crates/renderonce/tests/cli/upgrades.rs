//! What a release wrote, every later one reads alike. Nothing under `tests/released` ever changes.
//!
//! `released/1` has a ledger of format version 1, written by real runs of `format.toml` and
//! `model.toml`, with the backup and the results that were exported from it then.

use std::fs;

use serde_json::{Value, json};

use crate::shop::Shop;

fn released() -> Shop {
    let shop = Shop::empty();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/1")).unwrap() {
        let file = file.unwrap();
        shop.write(
            file.file_name().to_str().unwrap(),
            fs::read(file.path()).unwrap(),
        );
    }
    shop
}

/// A later release may add members.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (_, Value::Object(then)) => then.iter().all(|(name, then)| holds(&now[name], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_lines_hold(now: &str, then: &str) {
    assert_eq!(now.lines().count(), then.lines().count());
    for (now, then) in now.lines().zip(then.lines()) {
        let parse = |line| serde_json::from_str(line).unwrap();
        assert!(holds(&parse(now), &parse(then)), "\n{now}\n{then}");
    }
}

#[test]
fn a_ledger_of_version_1_opens_whole_and_goes_on() {
    let shop = released();
    let backup = shop.read("backup.jsonl");
    for state in [
        "claimed", "accepted", "finished", "refused", "conflict", "lost", "released",
    ] {
        assert!(
            backup.contains(&format!("\"state\":\"{state}\"")),
            "{state}"
        );
    }
    shop.json(&[
        "ledger",
        "import",
        "backup.jsonl",
        "-c",
        "format.toml",
        "--ledger",
        "restored.sqlite",
    ]);

    for ledger in ["ledger.sqlite", "restored.sqlite"] {
        let call = |campaign: &str, args: &[&str]| {
            shop.json(
                &[
                    args,
                    &["-c", &format!("{campaign}.toml"), "--ledger", ledger],
                ]
                .concat(),
            )
        };
        for campaign in ["format", "model"] {
            call(campaign, &["export", "now.jsonl"]);
            let then = shop.read(&format!("{campaign}.results.jsonl"));
            assert_lines_hold(&shop.read("now.jsonl"), &then);
        }
        call("format", &["ledger", "export", "again.jsonl"]);
        assert_lines_hold(&shop.read("again.jsonl"), &backup);

        call("format", &["redo", "A-1"]);
        let plan = call("format", &["plan"]);
        let rows =
            json!({"new": 3, "changed": 1, "again": 3, "in_doubt": 4, "done": 1, "failed": 1});
        assert!(holds(&plan, &json!({"rows": rows, "renders": 7})), "{plan}");
    }
}

#[test]
fn a_campaign_with_every_filter_has_the_keys_that_it_had() {
    let plan = released().json(&["plan", "-c", "every-filter.toml"]);
    let keys = json!([
        {"key": "golden-7fe19e12d88a499d8968f8bce14c9eab"},
        {"key": "golden-f2e799825c219b16c5593290cc7b9ec7"},
        {"key": "golden-83fd21941ee4646406366cf524365d29"},
    ]);
    assert!(holds(&plan["submissions"], &keys), "{plan}");
}

#[test]
fn a_ledger_from_a_newer_release_is_refused_untouched() {
    let shop = released();
    let mut newer = fs::read(shop.path("ledger.sqlite")).unwrap();
    // Where SQLite's header keeps `user_version`.
    newer[60..64].copy_from_slice(&1000_u32.to_be_bytes());
    shop.write("ledger.sqlite", &newer);
    shop.call(&[
        "run",
        "--yes",
        "-c",
        "format.toml",
        "--ledger",
        "ledger.sqlite",
    ])
    .exits(1)
    .says("newer renderonce");
    assert!(fs::read(shop.path("ledger.sqlite")).unwrap() == newer);
    assert_eq!(shop.sandbox.bill().submits, 0);
}

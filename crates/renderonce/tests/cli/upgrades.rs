//! What a release wrote, every later one reads alike. Nothing under `tests/released` ever changes.
//!
//! `released/1` has a ledger of format version 1, written by real runs of `format.toml` and
//! `model.toml`, with the backup and the results that were exported from it then.
//! `ledger.sql` is what that release made of the backup in PostgreSQL.
//!
//! `released/2` has what runs, verdicts, a `keep` and a `publish` of one campaign left: a ledger,
//! backup and receipts of version 2, the decisions, a saved plan and the exported results.
//! `released/2-decided` has the same of a campaign with every kind of mark, keep and verdict, and
//! its ledger in PostgreSQL too.

use std::fs;

use serde_json::{Value, json};

use crate::database::{Database, connect, select};
use crate::shop::{Ran, Shop, wait_until};

fn released(version: impl ToString) -> Shop {
    let version = version.to_string();
    let shop = Shop::empty();
    let folder = format!("{}/tests/released/{version}", env!("CARGO_MANIFEST_DIR"));
    for file in fs::read_dir(folder).unwrap() {
        let file = file.unwrap();
        shop.write(
            file.file_name().to_str().unwrap(),
            fs::read(file.path()).unwrap(),
        );
    }
    // Their photo is a text file, which only a template may name now. The items stay the same.
    for campaign in ["every-filter.toml", "model.toml"]
        .iter()
        .filter(|_| version == "1")
    {
        shop.edit(campaign, "photo | upload", "'photo.txt' | upload");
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

/// Opens the ledger to write, and has nothing to add to it.
const UPGRADE: &[&str] = &["ledger", "import", "backup.jsonl"];

fn arguments<'a>(ledger: &'a str, campaign: &str, command: &[&'a str]) -> Vec<&'a str> {
    let file = match campaign {
        "format" => "format.toml",
        _ => "model.toml",
    };
    [command, &["-c", file, "--ledger", ledger]].concat()
}

#[track_caller]
fn call(shop: &Shop, ledger: &str, campaign: &str, command: &[&str]) -> Value {
    shop.json(&arguments(ledger, campaign, command))
}

/// Its exports hold all that the release's did.
#[track_caller]
fn assert_whole(shop: &Shop, ledger: &str) {
    for campaign in ["format", "model"] {
        call(shop, ledger, campaign, &["export", "now.jsonl"]);
        let then = shop.read(&format!("{campaign}.results.jsonl"));
        let mut now = shop.read("now.jsonl");
        // Some of its rows have takes on the campaign's other target. They are owed as they were.
        if campaign == "model" {
            now = now.replace("\"status\":\"changed\"", "\"status\":\"new\"");
        }
        assert_lines_hold(&now, &then);
    }
    call(shop, ledger, "format", &["ledger", "export", "again.jsonl"]);
    assert_same_work(&shop.read("again.jsonl"), &shop.read("backup.jsonl"));
}

/// A backup of today has all that an older one had. Marks, keeps and verdicts have become decisions,
/// which the exports show.
#[track_caller]
fn assert_same_work(now: &str, then: &str) {
    let work = |backup: &str| {
        let others = [
            "renderonce_backup",
            "end",
            "keep",
            "verdict",
            "decision",
            "wording",
            "fact",
        ];
        let lines = backup.lines().filter(|line| {
            !others
                .iter()
                .any(|kind| line.starts_with(&format!("{{\"{kind}\"")))
        });
        let marks = [
            ",\"is_marked\":true",
            ",\"is_marked\":false",
            ",\"is_unmarked\":true",
        ];
        marks
            .iter()
            .fold(Vec::from_iter(lines).join("\n"), |text, mark| {
                text.replace(mark, "")
            })
    };
    assert!(work(then).contains("submission"));
    assert_lines_hold(&work(now), &work(then));
}

#[track_caller]
fn assert_goes_on(shop: &Shop, ledger: &str) {
    assert_whole(shop, ledger);
    let spent = call(shop, ledger, "format", &["spend", "--all"]);
    call(shop, ledger, "format", &["redo", "A-1"]);
    let plan = call(shop, ledger, "format", &["plan"]);
    let rows = json!({"new": 3, "changed": 1, "again": 3, "in_doubt": 4, "done": 1, "failed": 1});
    assert!(holds(&plan, &json!({"rows": rows, "renders": 7})), "{plan}");
    assert_ne!(spent["usd"], "0.00");
    assert_eq!(
        call(shop, ledger, "format", &["spend", "--all"])["usd"],
        spent["usd"]
    );
}

#[track_caller]
fn read_in_every_way(shop: &Shop, ledger: &str) {
    assert_whole(shop, ledger);
    for campaign in ["format", "model"] {
        for command in [
            &["plan"][..],
            &["plan", "--show", "A-1"],
            &["status"],
            &["spend", "--by", "month"],
            &["export", "page.html"],
        ] {
            call(shop, ledger, campaign, command);
        }
        // The sandbox of this test is not the ledger's service.
        shop.call(&arguments(ledger, campaign, &["doctor"]))
            .says("the ledger belongs to");
    }
}

#[track_caller]
fn race_to_upgrade(shop: &Shop, ledger: &str) {
    let racers = [(); 4].map(|()| shop.spawn(&arguments(ledger, "format", &["redo", "A-1"])));
    for racer in racers {
        Ran::from(racer.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(call(shop, ledger, "format", &["plan"])["renders"], 7);
}

#[test]
fn a_ledger_of_version_1_opens_whole_and_goes_on() {
    let shop = released(1);
    let backup = shop.read("backup.jsonl");
    for state in [
        "claimed", "accepted", "finished", "refused", "conflict", "lost", "released",
    ] {
        assert!(
            backup.contains(&format!("\"state\":\"{state}\"")),
            "{state}"
        );
    }
    call(
        &shop,
        "restored.sqlite",
        "format",
        &["ledger", "import", "backup.jsonl"],
    );
    for ledger in ["ledger.sqlite", "restored.sqlite"] {
        assert_goes_on(&shop, ledger);
        // Its `redo` would hold for the other ledger too.
        fs::remove_file(shop.path("format.decisions.jsonl")).unwrap();
    }
}

#[test]
fn reading_leaves_a_ledger_of_version_1_byte_for_byte() {
    let shop = released(1);
    let before = fs::read(shop.path("ledger.sqlite")).unwrap();
    read_in_every_way(&shop, "ledger.sqlite");
    assert!(fs::read(shop.path("ledger.sqlite")).unwrap() == before);
    assert!(!shop.path("ledger.sqlite-wal").exists());
}

#[test]
fn commands_that_race_to_upgrade_all_succeed() {
    let shop = released(1);
    race_to_upgrade(&shop, "ledger.sqlite");

    assert_eq!(sqlite_version(&shop), 3);
}

#[cfg(unix)]
#[test]
fn a_kill_while_the_upgrade_is_written_leaves_version_1_whole() {
    let shop = released(1);
    let upgrade = shop.command(&arguments("ledger.sqlite", "format", UPGRADE));
    // The system kills it as the log grows past 32 KiB, which is short of the upgrade's last page.
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", "ulimit -c 0; ulimit -f 64; exec \"$@\"", "sh"]);
    shell.arg(upgrade.get_program()).args(upgrade.get_args());
    let status = shell
        .env_clear()
        .current_dir(&shop.folder)
        .status()
        .unwrap();
    assert_eq!(status.code(), None);
    assert_eq!(
        shop.path("ledger.sqlite-wal").metadata().unwrap().len(),
        32 << 10
    );
    assert_whole(&shop, "ledger.sqlite");
    assert_eq!(sqlite_version(&shop), 1);
    assert_goes_on(&shop, "ledger.sqlite");
}

fn sqlite_version(shop: &Shop) -> i64 {
    let ledger = rusqlite::Connection::open(shop.path("ledger.sqlite")).unwrap();
    ledger
        .query_row("PRAGMA user_version", [], |row| row.get(0))
        .unwrap()
}

fn released_in_postgres() -> (Shop, Database) {
    let (shop, database) = (released(1), Database::new());
    database.select(&shop.read("ledger.sql"));
    (shop, database)
}

const VERSION: &str = "SELECT number FROM renderonce.version";

#[test]
#[ignore = "needs checks/postgres.sh"]
fn postgres_of_version_1_is_read_without_a_write_and_goes_on() {
    let (shop, database) = released_in_postgres();
    let ledger = database.url.as_str();
    let read_only = format!("{ledger}?options=-c%20default_transaction_read_only%3Don");
    read_in_every_way(&shop, &read_only);
    assert_eq!(database.select(VERSION), "1");
    assert_goes_on(&shop, ledger);
    assert_eq!(database.select(VERSION), "3");
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn postgres_is_upgraded_in_one_transaction() {
    let (shop, database) = released_in_postgres();
    let (ledger, mut old) = (database.url.as_str(), connect(&database.url));
    // The upgrade waits here, after it has changed three other tables.
    select(
        &mut old,
        "BEGIN; LOCK renderonce.endings IN ACCESS SHARE MODE",
    );
    let mut upgrade = shop.spawn(&arguments(ledger, "format", UPGRADE));
    wait_until("the upgrade", || database.locks("NOT granted") > 0);
    upgrade.kill().unwrap();
    upgrade.wait().unwrap();
    select(&mut old, "COMMIT");
    let origin = "SELECT encode(origin, 'escape') FROM renderonce.ledger";
    assert!(select(&mut old, origin).starts_with("http://"));
    assert_eq!(database.select(VERSION), "1");
    assert_whole(&shop, ledger);

    race_to_upgrade(&shop, database.pooled("postgres").as_str());
    assert_eq!(database.select(VERSION), "3");
}

#[test]
fn a_campaign_with_every_filter_has_the_keys_that_it_had() {
    let plan = released(1).json(&["plan", "-c", "every-filter.toml"]);
    let keys = json!([
        {"key": "golden-7fe19e12d88a499d8968f8bce14c9eab"},
        {"key": "golden-f2e799825c219b16c5593290cc7b9ec7"},
        {"key": "golden-83fd21941ee4646406366cf524365d29"},
    ]);
    assert!(holds(&plan["submissions"], &keys), "{plan}");
}

#[test]
fn a_ledger_from_a_newer_release_is_refused_untouched() {
    let shop = released(1);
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

#[test]
fn the_second_ledger_and_its_backup_open_whole() {
    let shop = released(2);
    shop.json(&["ledger", "import", "backup.jsonl", "--ledger", "new.sqlite"]);
    for ledger in ["ledger.sqlite", "new.sqlite"] {
        shop.json(&["export", "now.jsonl", "--ledger", ledger]);
        assert_lines_hold(&shop.read("now.jsonl"), &shop.read("results.jsonl"));
        shop.json(&["ledger", "export", "again.jsonl", "--ledger", ledger]);
        assert_same_work(&shop.read("again.jsonl"), &shop.read("backup.jsonl"));
    }
}

#[test]
fn the_second_receipts_and_decisions_rebuild_a_ledger() {
    let (shop, file) = (released(2), "second.receipts.jsonl");
    let receipts = shop.read(file);
    shop.write(
        file,
        receipts.replace("http://127.0.0.1:4177", &shop.sandbox.url().to_string()),
    );
    assert_eq!(shop.json(&["ledger", "recover"])["takes"], 7);
    shop.json(&["ledger", "export", "again.jsonl"]);
    assert!(shop.read("again.jsonl").contains("Trop sombre, à refaire"));
}

#[test]
fn the_first_saved_plan_buys_its_one_take() {
    let shop = released(2);
    fs::remove_file(shop.path("second.receipts.jsonl")).unwrap();
    assert_eq!(shop.pay_with(&["--plan", "plan.json"], 0), 1);
    assert!(shop.sandbox.renders()[0].item.contains("Tall vase"));
}

/// Each row shows the take and the verdict that it did, and owes the same, before and after the upgrade.
#[track_caller]
fn assert_decisions_hold(shop: &Shop, ledger: &str) {
    for _ in 0..2 {
        shop.json(&["export", "now.jsonl", "--ledger", ledger]);
        assert_lines_hold(&shop.read("now.jsonl"), &shop.read("results.jsonl"));
        shop.json(&["plan", "--out", "now.json", "--ledger", ledger]);
        assert_eq!(shop.read("now.json"), shop.read("plan.json"));
        shop.json(&[UPGRADE, &["--ledger", ledger]].concat());
    }
}

#[test]
fn marks_keeps_and_verdicts_hold_as_decisions() {
    for has_decisions_file in [true, false] {
        let shop = released("2-decided");
        if !has_decisions_file {
            shop.remove_file("decisions.jsonl");
        }
        shop.json(&[UPGRADE, &["--ledger", "new.sqlite"]].concat());
        for ledger in ["ledger.sqlite", "new.sqlite"] {
            assert_decisions_hold(&shop, ledger);
        }
        assert_eq!(sqlite_version(&shop), 3);
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn marks_keeps_and_verdicts_hold_as_decisions_in_postgres() {
    let (shop, database) = (released("2-decided"), Database::new());
    database.select(&shop.read("ledger.sql"));
    assert_eq!(database.select(VERSION), "2");
    assert_decisions_hold(&shop, database.url.as_str());
    assert_eq!(database.select(VERSION), "3");
}

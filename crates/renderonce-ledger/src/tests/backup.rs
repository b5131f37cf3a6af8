use std::fs;
use std::path::{Path, PathBuf};

use renderonce_base::Result;
use renderonce_sume::Usd;

use super::support::*;
use crate::model::TakeState::{Done, Empty, Failed};
use crate::model::TakeVerdict::{Approved, Rejected};
use crate::model::{Alias, Change, Kind, Step};
use crate::{Backup, Ledger, Location, backup};

on_both! {
    everything_goes_there_and_back,
    two_moments_of_one_life_merge_to_the_later,
    an_import_adds_and_never_replaces,
    an_older_backup_undoes_no_decision,
    a_backup_brings_the_files_and_costs_that_came_later,
    a_backup_keeps_the_bound_on_undated_charges,
    a_disagreement_refuses_the_whole_import,
two_takes_with_one_number_are_both_kept,
    an_import_is_refused_while_its_campaign_runs,
    a_broken_file_imports_nothing,
}

fn export(location: &Location, path: &Path) -> Result<Backup> {
    backup::export(location, path, &Default::default())
}

fn import(location: &Location, path: &Path) -> Result<Backup> {
    backup::import(location, path, &Default::default())
}

fn backup_of(place: &Place) -> PathBuf {
    let path = place.folder.path().join("backups/ledger.jsonl");
    export(&place.location, &path).unwrap();
    path
}

fn text_of(place: &Place) -> String {
    fs::read_to_string(backup_of(place)).unwrap()
}

fn import_text(place: &Place, text: impl AsRef<[u8]>) -> Result<Backup> {
    let path = place.folder.path().join("given.jsonl");
    fs::write(&path, text).unwrap();
    import(&place.location, &path)
}

/// The backup of a new ledger after `work`.
fn text_after(work: impl FnOnce(&mut Ledger)) -> String {
    let place = Place::sqlite();
    work(&mut place.write());
    text_of(&place)
}

fn keep(row_id: &str, render: &str) -> Change {
    decision(Kind::Keep, row_id, render, 3)
}

fn upload(sha256: &str, url: &str) -> Change {
    Change::Upload {
        sha256: sha256.into(),
        url: url.into(),
    }
}

/// Submissions in every state, and one or more of all else.
fn fill(ledger: &mut Ledger) {
    ledger.go(
        "finished",
        [claim(&["a", "b\0\n"]), send(), accept("q1"), done(0)],
    );
    ledger.go("finished", [end(1, Failed, None), relist(), Step::Finish]);
    ledger.go("unsent", [claim(&["c"])]);
    ledger.go(
        "doubt",
        [
            claim(&["d"]),
            send(),
            note("garbled", true),
            note("slow", false),
        ],
    );
    ledger.go("accepted", [claim(&["e"]), send(), accept("q2")]);
    let reserve = Step::Reserve(Usd::from_micros(70_000));
    ledger.go("accepted", [reserve, end(0, Empty, Some(5))]);
    ledger.go("refused", [claim(&["f", "g"]), refuse(&[1])]);
    ledger.go("conflict", [claim(&["h"]), send(), conflict()]);
    ledger.go("lost", [claim(&["i"]), send(), accept("q3"), Step::Lose]);
    ledger.go("released", [claim(&["j"]), send(), Step::Release]);
    let mut rest = vec![
        decision(Kind::Redo, "a", "a", 4),
        decision(Kind::Settle, "e", "e", 4),
        verdict("a", Some(Rejected), 5),
        verdict("e", Some(Approved), 6),
        verdict("i", None, 7),
        proof((1 << 48) - 1, 400_000, 2_000),
        published(0, "s3://shop", "a-1.png"),
        keep("r", "a"),
        upload("ab", "http://up"),
    ];
    let alias = |row: u32| {
        Change::Alias(Alias {
            row_id: row.to_string(),
            item: item("a"),
        })
    };
    rest.extend((0..1_100).map(alias).chain([alias(7)]));
    ledger.apply(&scope(), &rest).unwrap();
    let jobs = (0..130).map(|job: u32| job.to_string());
    let jobs = jobs.flat_map(|name| changes(&name, [claim(&[&name]), send()]));
    ledger
        .apply(&scope_of("another", "model"), &jobs.collect::<Vec<_>>())
        .unwrap();
}

fn everything_goes_there_and_back(place: &Place) {
    let (first, last) = (Place::sqlite(), Place::sqlite());
    fill(&mut first.write());
    let whole = Backup {
        submissions: 137,
        takes: 137,
        skipped: 0,
    };
    assert_eq!(export(&first.location, &backup_of(&first)).unwrap(), whole);
    let text = text_of(&first);
    for reply in [
        "<garbled>",
        "<slow>",
        "accepted",
        "refused",
        "conflict",
        "ended",
    ] {
        assert!(text.contains(&format!(r#""body":"{reply}""#)), "{reply}");
    }
    for (from, to) in [(&first, place), (place, &last)] {
        assert_eq!(import(&to.location, &backup_of(from)).unwrap(), whole);
        assert_eq!(to.read().everything(), first.read().everything());
        assert_eq!(
            to.read().upload_url("ab").unwrap().as_deref(),
            Some("http://up")
        );
        assert_eq!(text_of(to), text);
    }
    let as_an_editor_saves_it = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    let again = import_text(place, as_an_editor_saves_it).unwrap();
    assert_eq!(
        again,
        Backup {
            submissions: 0,
            takes: 0,
            skipped: 137
        }
    );
    assert_eq!(text_of(place), text);
}

fn two_moments_of_one_life_merge_to_the_later(place: &Place) {
    let life = [
        changes("k", [claim(&["a", "b"]), send()]),
        changes("k", [note("garbled", true)]),
        changes("k", [accept("q")]),
        changes("k", [done(0)]),
        changes("k", [end(1, Done, None)]),
        changes("k", [done(1), Step::Finish]),
    ];
    let moments = (1..=life.len())
        .map(|steps| text_after(|it| it.apply(&scope(), &life[..steps].concat()).unwrap()));
    let moments: Vec<_> = moments.collect();
    for (now, moment) in moments.iter().enumerate() {
        assert_eq!(import_text(place, moment).unwrap().submissions, 1);
        for earlier in &moments[..=now] {
            assert_eq!(import_text(place, earlier).unwrap().skipped, 1);
        }
        assert_eq!(&text_of(place), moment);
    }
    assert_eq!(place.read().scopes().unwrap(), [(scope(), 2)]);
}

fn an_import_adds_and_never_replaces(place: &Place) {
    let mut ledger = place.write();
    ledger.go("ours", [claim(&["a"]), send_at(9)]);
    ledger.go("released", [claim(&["b"]), send(), Step::Release]);
    ledger.go("unsent", [claim(&["c"])]);
    ledger
        .apply(&scope(), &[keep("r", "ours"), upload("ab", "ours")])
        .unwrap();
    let text = text_after(|other| {
        other.go("ours", [claim(&["a"]), send_at(5)]);
        other.go("released", [claim(&["b"]), send()]);
        other.go("theirs", [claim(&["c"]), send(), accept("q"), done(0)]);
        let rest = [
            keep("r", "theirs"),
            keep("s", "theirs"),
            upload("ab", "theirs"),
        ];
        other.apply(&scope(), &rest).unwrap();
    });
    assert_eq!(
        import_text(place, text).unwrap(),
        Backup {
            submissions: 2,
            takes: 2,
            skipped: 1
        }
    );
    assert_eq!(ledger.takes(), ["a 1 Pending", "c 1 Done"]);
    let snapshot = ledger.snapshot(&scope()).unwrap();
    assert_eq!(
        snapshot.submissions[0].first_send.as_ref().unwrap().at_ms,
        5
    );
    assert_eq!(
        ledger.records(&scope()),
        [keep("r", "ours"), keep("r", "theirs"), keep("s", "theirs")]
    );
    assert_eq!(ledger.upload_url("ab").unwrap().as_deref(), Some("ours"));
}

fn an_older_backup_undoes_no_decision(place: &Place) {
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a"]), send(), accept("q"), done(0)]);
    let then = [
        verdict("a", Some(Rejected), 5),
        proof(7, 100, 5),
        published(0, "s3://shop", "then.png"),
    ];
    ledger.apply(&scope(), &then).unwrap();
    let older = text_of(place);
    let now = [
        verdict("a", None, 6),
        proof(7, 200, 6),
        published(0, "s3://shop", "now.png"),
    ];
    ledger.apply(&scope(), &now).unwrap();
    import_text(place, &older).unwrap();
    assert_eq!(ledger.takes(), ["a 1 Done"]);
    assert_eq!(ledger.records(&scope()), [&then[..1], &now].concat());

    let colleague = Place::sqlite();
    import_text(&colleague, older).unwrap();
    import_text(&colleague, text_of(place)).unwrap();
    assert_eq!(colleague.read().records(&scope())[1..3], now[..2]);
}

fn a_backup_brings_the_files_and_costs_that_came_later(place: &Place) {
    let no_cost = Step::Charge {
        position: 1,
        cost: None,
        at_ms: None,
    };
    let then = [
        claim(&["a", "b"]),
        accept("q"),
        end(0, Empty, Some(400_000)),
        end(1, Done, None),
        no_cost,
    ];
    place.write().go("k", then.clone());
    let older = text_of(place);
    let newer = text_after(|other| {
        other.go("k", then);
        other.go("k", [done(0), charge(1, 7, 3_000)]);
    });
    for text in [&newer, &older] {
        import_text(place, text).unwrap();
        assert_eq!(text_of(place), newer);
    }
}

fn a_backup_keeps_the_bound_on_undated_charges(place: &Place) {
    let first = Place::sqlite();
    import_text(&first, include_str!("backup-1.jsonl")).unwrap();
    first.sql("UPDATE scopes SET undated_until_ms = 5000");
    import_text(place, text_of(&first)).unwrap();
    let spent = [5_000, 5_001].map(|since_ms| place.read().spent_since(since_ms));
    assert_eq!(spent, [400_000, 0]);
}

fn a_disagreement_refuses_the_whole_import(place: &Place) {
    let mut ledger = place.write();
    ledger.go("done", [claim(&["a"]), send(), accept("q"), done(0)]);
    ledger.go("doubt", [claim(&["b"]), send()]);
    ledger.go("released", [claim(&["c"]), send(), Step::Release]);
    ledger.go(
        "lost",
        [claim(&["d"]), accept("q"), Step::Lose, Step::Release],
    );
    let before = text_of(place);
    for (name, steps, words) in [
        (
            "done",
            vec![claim(&["z"]), send()],
            "`done` has another body",
        ),
        (
            "done",
            vec![claim(&["a"]), accept("q2")],
            "`done` has the id `q` in the ledger",
        ),
        (
            "done",
            vec![claim_take(&["a"], 2), accept("q")],
            "`done` has a take for `a`",
        ),
        (
            "done",
            vec![claim(&["a"]), accept("q"), end(0, Failed, None)],
            "`done` has another res",
        ),
        (
            "doubt",
            vec![claim(&["b"]), refuse(&[])],
            "`doubt` is in doubt in the ledger, but was",
        ),
        (
            "released",
            vec![claim(&["c"]), accept("q")],
            "`released` was released in the ledger",
        ),
        (
            "lost",
            vec![claim(&["d"]), accept("q"), done(0)],
            "`lost` has a take for `d`",
        ),
    ] {
        let text = text_after(|other| {
            other.go("harmless", [claim(&["y"]), send()]);
            other.go(name, steps);
        });
        let words = format!("given.jsonl, line 4: {words}");
        assert_fails(import_text(place, text), "backup_conflict", &words);
        assert_eq!(text_of(place), before);
    }
    let text = text_after(|other| other.go("k", [claim(&["y"]), accept_from("q", "sandbox")]));
    assert_fails(
        import_text(place, text),
        "other_origin",
        "cannot hold work for sandbox",
    );
}

fn two_takes_with_one_number_are_both_kept(place: &Place) {
    let mut ledger = place.write();
    ledger.go("ours", [claim(&["a"]), send(), accept("q1"), done(0)]);
    import_text(
        place,
        text_after(|other| other.go("theirs", [claim(&["a"]), send(), accept("q2")])),
    )
    .unwrap();
    assert_eq!(ledger.takes(), ["a 1 Done", "a 1 Pending"]);
    assert_fails(
        ledger.attempt("stale", [claim(&["a"])]),
        "ledger_changed",
        "already claimed",
    );
}

fn an_import_is_refused_while_its_campaign_runs(place: &Place) {
    let text = text_after(fill);
    let mut runner = place.write();
    assert!(runner.try_lock("bf26").unwrap());
    assert_fails(
        import_text(place, &text),
        "campaign_running",
        "`bf26` is running",
    );
    assert_eq!(
        (runner.scopes().unwrap(), runner.origin().unwrap()),
        (vec![], None)
    );
    drop(runner);
    let mut runner = place.write();
    assert!(runner.try_lock("unrelated").unwrap());
    import_text(place, &text).unwrap();
    assert!(runner.try_lock("bf26").unwrap());
}

fn a_broken_file_imports_nothing(place: &Place) {
    let text = text_after(|ledger| {
        ledger.go("j", [claim(&["a"]), send()]);
        ledger.go("k", [claim(&["b", "c"]), send(), accept("q"), done(1)]);
    });
    assert_fails(
        import_text(place, "sku,title\n"),
        "backup",
        "line 1: this is not a backup",
    );
    assert_fails(
        import(&place.location, "none.jsonl".as_ref()),
        "backup",
        "cannot read none",
    );
    let newer = text.replace(r#"backup":3"#, r#"backup":4"#);
    assert_fails(import_text(place, newer), "backup_too_new", "version 4");
    let path = place.folder.path().join("none.jsonl");
    assert_fails(
        export(&place.location, &path),
        "ledger",
        "there is no ledger",
    );

    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let without = |index: usize| [&lines[..index], &lines[index + 1..]].concat().concat();
    for (broken, words) in [
        (without(4), "line 4: the file is cut short"),
        (
            text[..text.len() - 100].to_owned(),
            "line 4: the file is cut short",
        ),
        (
            without(2),
            "line 4: the backup was written with 5 lines, and has 4",
        ),
        (without(1), "line 2: no `scope` line"),
        (text.repeat(2), "line 6: the file goes on"),
        (
            text.replace("b,c", "b,x"),
            "line 4: `k` has a key, route or body other",
        ),
        (
            text.replace(r#""items":2"#, r#""items":1"#),
            "line 4: `k` has a position",
        ),
        (
            text.replace(r#""q""#, "null"),
            "line 4: `k` has a state that does not fit",
        ),
        (
            text.replace(r#""done""#, r#""pending""#),
            "line 4: `k` has an ending that is pending",
        ),
        (
            text.replace(r#""number":1"#, r#""number":0"#),
            "line 3: `j` has a take numbered 0",
        ),
        (text.replace(r#""key":"k""#, r#""key":" ""#), "line 4: "),
        (text.replace("row_id", "row"), "line 3: unknown field `row`"),
    ] {
        assert_fails(
            import_text(place, broken),
            "backup",
            &format!("given.jsonl, {words}"),
        );
        assert_eq!(place.read().scopes().unwrap(), []);
    }
}

#[test]
fn an_export_writes_over_nothing_but_a_backup() {
    let place = Place::sqlite();
    place.write().go("k", [claim(&["a"]), send()]);
    let at = |name: &str| place.folder.path().join(name);
    fs::write(at("catalog.csv"), "sku\n").unwrap();
    let text = text_of(&place);
    for (name, words) in [
        ("ledger.sqlite", "is the ledger"),
        ("backups/../ledger.sqlite-wal", "is the ledger"),
        ("catalog.csv", "is not a backup"),
        ("backups", "is not a backup"),
    ] {
        assert_fails(export(&place.location, &at(name)), "backup", words);
    }
    place.sql("UPDATE payloads SET body = 'x'");
    assert_fails(
        export(&place.location, &at("backups/ledger.jsonl")),
        "ledger_damaged",
        "body",
    );
    assert_eq!(
        fs::read_to_string(at("backups/ledger.jsonl")).unwrap(),
        text
    );
    assert_eq!(at("backups").read_dir().unwrap().count(), 1);
}

#[test]
fn a_backup_of_version_1_loses_nothing_on_its_way_to_version_3() {
    let golden = include_str!("backup-1.jsonl");
    let place = Place::sqlite();
    import_text(&place, golden).unwrap();
    assert_eq!(place.read().takes()[..2], ["a 1 Done*", "b\0\n 1 Failed"]);
    let text = text_of(&place);
    assert!(text.starts_with(r#"{"renderonce_backup":3,"#));
    assert!(text.contains(r#""target":"acme/promo","undated_until_ms":"#));
    // Marks and keeps have become decisions.
    let golden = golden
        .replace(r#","is_marked":true"#, "")
        .replace(r#","is_marked":false"#, "");
    let is_work = |line: &&str| {
        ["submission", "upload", "alias"]
            .iter()
            .any(|kind| line.starts_with(&format!("{{\"{kind}\"")))
    };
    let work = |text| Vec::from_iter(str::lines(text).filter(is_work));
    assert!(work(&golden).len() > 2);
    assert_eq!(work(&text), work(&golden));
    assert!(text.contains(r#""kind":"keep""#));
}

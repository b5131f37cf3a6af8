//! What is particular to SQLite.

use std::collections::BTreeMap;
use std::fs;

use super::support::*;
use crate::{Access, Location};

/// Each file's bytes, but for the index of the log, which readers write to.
fn contents(place: &Place) -> BTreeMap<String, Vec<u8>> {
    let entries = place.folder.path().read_dir().unwrap().map(Result::unwrap);
    let files = entries.map(|it| (it.file_name().into_string().unwrap(), it.path()));
    let read = |name: &str, path| {
        if name.ends_with("-shm") {
            vec![]
        } else {
            fs::read(path).unwrap()
        }
    };
    files
        .map(|(name, path)| (name.clone(), read(&name, path)))
        .collect()
}

fn filled() -> Place {
    let place = Place::sqlite();
    place
        .write()
        .go("k", [claim(&["a"]), send(), accept("q"), done(0)]);
    place
}

/// What a killed runner leaves: its last change is only in the log.
fn killed() -> Place {
    let (live, place) = (filled(), Place::sqlite());
    let mut ledger = live.write();
    ledger.go("last", [claim(&["b"]), send()]);
    for name in ["ledger.sqlite", "ledger.sqlite-wal", "ledger.sqlite-shm"] {
        fs::copy(
            live.folder.path().join(name),
            place.folder.path().join(name),
        )
        .unwrap();
    }
    place
}

#[track_caller]
fn assert_refused_untouched(place: &Place, code: &str, words: &str) {
    let before = contents(place);
    for access in [Access::Write, Access::Read] {
        let outcome = place.open(access).and_then(|mut it| it.snapshot(&scope()));
        assert_fails(outcome.clone(), code, words);
        assert_fails(outcome, code, "ledger.sqlite");
        assert!(contents(place) == before, "{access:?} changed a file");
    }
}

#[test]
fn a_file_that_is_no_whole_ledger_is_refused_untouched() {
    let place = filled();
    let whole = fs::read(place.path()).unwrap();
    let mut scribbled = whole.clone();
    scribbled[4 * 4096..].fill(0);
    for (bytes, words) in [
        (&[][..], "the file is empty"),
        (b"sku,title\n", "cut short, or is of another kind"),
        (&[b'x'; 8192], "not a database"),
        (&whole[..whole.len() - 1], "cut short"),
        (&whole[..whole.len() - 4096], "malformed"),
        (&scribbled, "is damaged"),
    ] {
        fs::write(place.path(), bytes).unwrap();
        assert_refused_untouched(&place, "ledger_damaged", words);
    }
    for journal in ["DELETE", "WAL"] {
        let place = Place::sqlite();
        place.sql(&format!(
            "PRAGMA journal_mode = {journal}; CREATE TABLE photos (name)"
        ));
        assert_refused_untouched(&place, "ledger_damaged", "another program's database");
    }
    let place = killed();
    fs::write(place.path(), "").unwrap();
    assert_refused_untouched(&place, "ledger_damaged", "the file is empty");
    let folder = Location::file(place.folder.path().into());
    assert_fails(
        folder.open(Access::Write, &Default::default()),
        "ledger_damaged",
        "not a file",
    );
}

#[test]
fn damage_that_no_plan_would_meet_is_found_before_a_run_spends() {
    let place = filled();
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'endings'";
    let connection = rusqlite::Connection::open(place.path()).unwrap();
    let page: u32 = connection.query_row(sql, [], |row| row.get(0)).unwrap();
    drop(connection);
    let mut bytes = fs::read(place.path()).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0);
    fs::write(place.path(), bytes).unwrap();
    assert_eq!(place.read().takes(), ["a 1 Done"]);
    assert_fails(place.write().check_whole(), "ledger_damaged", "is damaged");
}

#[test]
fn a_newer_ledger_is_untouched_even_if_only_its_log_says_so() {
    let place = filled();
    let newer = rusqlite::Connection::open(place.path()).unwrap();
    newer
        .set_db_config(
            rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
            true,
        )
        .unwrap();
    newer.execute_batch("PRAGMA user_version = 4").unwrap();
    drop(newer);
    assert!(!contents(&place)["ledger.sqlite-wal"].is_empty());
    assert_refused_untouched(&place, "ledger_too_new", "newer renderonce");
}

#[test]
fn reading_changes_nothing_and_leaves_nothing() {
    for (place, takes) in [(filled(), 1), (killed(), 2)] {
        let before = contents(&place);
        assert_eq!(place.read().takes().len(), takes);
        assert!(contents(&place) == before);
        assert_eq!(place.write().takes().len(), takes);
        assert!(!contents(&place).contains_key("ledger.sqlite-wal"));
    }
}

#[test]
fn what_a_deleted_ledger_left_behind_does_not_come_back() {
    let place = killed();
    let log = contents(&place).remove("ledger.sqlite-wal");
    fs::rename(place.path(), place.folder.path().join("ledger.sqlite-new")).unwrap();
    assert_eq!(place.read().scopes().unwrap(), []);
    place.write().go("new", [claim(&["c"]), send()]);
    assert_eq!(place.write().takes(), ["c 1 Pending"]);
    assert!(contents(&place).remove("ledger.sqlite-wal.orphan") == log);
}

#[test]
fn a_folder_that_cannot_be_made_is_an_error() {
    let place = filled();
    let location = Location::file(place.path().join("inside/ledger.sqlite"));
    assert_fails(
        location.open(Access::Write, &Default::default()),
        "ledger",
        "inside",
    );
}

#[test]
fn a_full_disk_stores_nothing_and_says_so() {
    let place = filled();
    let mut ledger = place.write();
    ledger
        .driver
        .query("PRAGMA max_page_count = 1", &[], &mut |_| Ok(()))
        .unwrap();
    let large = "x".repeat(100_000);
    let before = ledger.everything();
    let error = ledger
        .attempt("large", [claim(&[&large]), send()])
        .unwrap_err();
    assert!(error.to_string().contains("disk is full"), "{error}");
    assert!(error.hint().unwrap().contains("make room"));
    assert_eq!(ledger.everything(), before);
}

#[cfg(unix)]
#[test]
fn a_runner_whose_ledger_is_replaced_writes_to_neither() {
    let place = filled();
    let mut runner = place.write();
    fs::remove_dir_all(place.folder.path()).unwrap();
    let mut next = place.write();
    next.go("new", [claim(&["c"]), send()]);
    assert_fails(
        runner.attempt("more", [claim(&["b"]), send()]),
        "ledger",
        "deleted or replaced",
    );
    drop(runner);
    assert_eq!(place.read().takes(), ["c 1 Pending"]);
}

#[cfg(unix)]
#[test]
fn every_name_of_a_ledger_has_one_lock() {
    use std::os::unix::fs::symlink;

    let place = Place::sqlite();
    let at = |name: &str| place.folder.path().join(name);
    symlink("real/ledger.sqlite", at("link")).unwrap();
    symlink("real", at("folder")).unwrap();
    let open = |name| {
        Location::file(at(name))
            .open(Access::Write, &Default::default())
            .unwrap()
    };
    let mut runner = open("link");
    assert!(runner.try_lock("bf26").unwrap());
    assert!(at("link").is_symlink());
    for name in ["real/ledger.sqlite", "folder/ledger.sqlite", "real/../link"] {
        assert!(!open(name).try_lock("bf26").unwrap(), "{name}");
    }
}

/// Root may write anywhere, so what cannot be made here is the `-shm` file alone.
#[cfg(unix)]
#[test]
fn a_ledger_is_read_where_nothing_can_be_written() {
    for (place, takes) in [(filled(), 1), (killed(), 2)] {
        let index = place.folder.path().join("ledger.sqlite-shm");
        let _ = fs::remove_file(&index);
        std::os::unix::fs::symlink("no/such/folder", index).unwrap();
        let before = fs::read(place.path()).unwrap();
        let mut reader = place.read();
        assert_eq!(reader.takes().len(), takes);
        assert_fails(place.open(Access::Write), "ledger", "cannot use the ledger");
        assert!(fs::read(place.path()).unwrap() == before);

        let file = fs::File::options().append(true).open(place.path()).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_fails(reader.scopes(), "ledger_changed", "while it was being read");
    }
}

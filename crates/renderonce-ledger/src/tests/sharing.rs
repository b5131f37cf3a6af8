//! Several connections to one ledger.

use std::sync::Barrier;
use std::thread;

use super::support::*;
use crate::Spent;
use crate::model::{Change, Snapshot, TakeState};

on_both! {
    a_missing_ledger_reads_as_empty,
    a_campaign_has_one_runner,
    of_four_that_race_to_create_and_claim_one_wins,
    campaigns_write_at_once,
    a_snapshot_is_of_one_moment,
}

/// Runs `work` on four threads that start together.
fn race<T: Send>(work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (work, start) = (&work, &Barrier::new(4));
    thread::scope(|threads| {
        let racers = [0, 1, 2, 3].map(|index| {
            threads.spawn(move || {
                start.wait();
                work(index)
            })
        });
        racers.map(|racer| racer.join().unwrap()).into()
    })
}

fn a_missing_ledger_reads_as_empty(place: &Place) {
    let mut ledger = place.read();
    assert_eq!(ledger.snapshot(&scope()).unwrap(), Snapshot::default());
    assert_eq!(ledger.spent(&scope(), 0).unwrap(), Spent::default());
    assert_eq!(
        (ledger.origin().unwrap(), ledger.scopes().unwrap()),
        (None, vec![])
    );
    assert_fails(
        ledger.attempt("k", [claim(&["a"])]),
        "ledger",
        "only to be read",
    );
    assert_fails(ledger.try_lock("bf26"), "ledger", "only to be read");
    match &place.url {
        Some(_) => place.sql("CREATE SCHEMA renderonce"),
        None => assert_eq!(place.folder.path().read_dir().unwrap().count(), 0),
    }
    assert_eq!(place.write().scopes().unwrap(), []);
}

fn a_campaign_has_one_runner(place: &Place) {
    let (mut first, mut second) = (place.write(), place.write());
    assert!(first.try_lock("bf26").unwrap());
    assert!(first.try_lock("bf26").unwrap());
    assert!(!second.try_lock("bf26").unwrap());
    assert!(second.try_lock("BF26").unwrap());

    first.go("k", [claim(&["a"]), send()]);
    second.apply(&scope(), &[verdict("a", None, 5)]).unwrap();
    assert_eq!(place.read().records(&scope()), [verdict("a", None, 5)]);
    assert!(!second.try_lock("bf26").unwrap());
    drop(first);
    assert!(second.try_lock("bf26").unwrap());
}

fn of_four_that_race_to_create_and_claim_one_wins(place: &Place) {
    let outcomes = race(|index| {
        let own = index.to_string();
        place
            .write()
            .attempt(&own, [claim(&[&own, "shared"]), send()])
    });
    let losers: Vec<_> = outcomes.into_iter().filter(Result::is_err).collect();
    assert_eq!(losers.len(), 3);
    for loser in losers {
        assert_fails(loser, "ledger_changed", "already claimed");
    }
    assert_eq!(place.read().takes().len(), 2);
}

fn campaigns_write_at_once(place: &Place) {
    race(|index| {
        let (mut ledger, scope) = (place.write(), scope_of(&index.to_string(), "acme/promo"));
        assert!(ledger.try_lock(&scope.campaign).unwrap());
        for round in 0..20 {
            let name = round.to_string();
            let mut batch = changes(&name, [claim(&[&name]), send(), accept("q")]);
            // The same files in different orders are what would deadlock.
            batch.extend((0..4).map(|file| Change::Upload {
                sha256: format!("{round} {}", (file + index) % 4),
                url: index.to_string(),
            }));
            ledger.apply(&scope, &batch).unwrap();
        }
    });
    let scopes = place.read().scopes().unwrap();
    assert_eq!(
        Vec::from_iter(scopes.iter().map(|(_, accepted)| *accepted)),
        [20; 4]
    );
}

fn a_snapshot_is_of_one_moment(place: &Place) {
    let mut writer = place.write();
    let mut reader = place.read();
    thread::scope(|threads| {
        let writing = threads.spawn(move || {
            for name in (0..150).map(|round| round.to_string()) {
                writer.go(&name, [claim(&[&name]), send(), accept("q"), done(0)]);
            }
        });
        while !writing.is_finished() {
            let snapshot = reader.snapshot(&scope()).unwrap();
            assert_eq!(snapshot.submissions.len(), snapshot.takes.len());
            assert!(
                snapshot
                    .takes
                    .iter()
                    .all(|take| take.state == TakeState::Done)
            );
        }
    });
    assert_eq!(reader.takes().len(), 150);
}

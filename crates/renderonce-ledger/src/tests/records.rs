//! Times, prices, decisions, facts, the states of files, and what is published.

use renderonce_base::system::calendar_ms;
use renderonce_sume::Usd;

use super::support::*;
use crate::model::TakeState::{Done, Empty, Failed};
use crate::model::TakeVerdict::{Approved, Rejected};
use crate::model::{Change, Fact, Settings, Step};

on_both! {
    a_claim_keeps_its_time_and_its_highest_quote,
    a_charge_counts_from_its_time,
    a_charge_with_no_time_counts_until_it_was_stored,
    work_is_unsettled_until_its_charge_is_known,
    every_decision_is_kept_once_and_the_latest_price_stands,
    a_file_is_published_once_for_each_destination,
    new_files_and_a_charge_leave_each_other_alone,
    the_latest_fact_stands_in_any_order,
    a_new_name_takes_every_record_along,
}

fn a_claim_keeps_its_time_and_its_highest_quote(place: &Place) {
    let reserve = |micros| Step::Reserve(Usd::from_micros(micros));
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a"]), send(), accept("q")]);
    for (reserved, quoted) in [(5, 10_000), (70_000, 70_000), (20_000, 70_000)] {
        ledger.go("k", [reserve(reserved)]);
        let stored = ledger.submissions(&scope()).unwrap().remove(0);
        let quote = stored.quote.unwrap();
        assert_eq!(
            (stored.claimed_ms, quote.settings, quote.price.micros()),
            (Some(900), Settings(7), quoted)
        );
    }
}

fn a_charge_counts_from_its_time(place: &Place) {
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a", "b"]), send(), accept("q"), done(0)]);
    ledger.go("k", [end(1, Done, None), charge(1, 7, 3_000)]);
    let spent = [0, 2_000, 2_001, 3_000, 3_001].map(|since_ms| ledger.spent_since(since_ms));
    assert_eq!(spent, [400_007, 400_007, 7, 7, 0]);
}

fn a_charge_with_no_time_counts_until_it_was_stored(place: &Place) {
    let undated = Step::Charge {
        position: 0,
        cost: Some(Usd::from_micros(7)),
        at_ms: None,
    };
    let (mut ledger, before) = (place.write(), calendar_ms());
    ledger.go("k", [claim(&["a"]), accept("q"), done(0), undated]);
    let spent = [before, calendar_ms() + 1].map(|since_ms| ledger.spent_since(since_ms));
    assert_eq!(spent, [7, 0]);
}

fn work_is_unsettled_until_its_charge_is_known(place: &Place) {
    let mut ledger = place.write();
    ledger.go("unsent", [claim(&["x"])]);
    ledger.go("k", [claim(&["a", "b", "c"]), send(), accept("q")]);
    for (step, pending_and_uncharged) in [
        (end(0, Failed, None), vec![(2, 0)]),
        (end(1, Empty, None), vec![(1, 1)]),
        (end(2, Done, None), vec![(0, 2)]),
        (charge(1, 5, 1), vec![(0, 1)]),
        (charge(2, 7, 1), vec![]),
    ] {
        assert_eq!(ledger.last_charge(&scope()).unwrap(), None);
        ledger.go("k", [step]);
        let unsettled = ledger.unsettled(&scope()).unwrap();
        let found = unsettled.iter().map(|it| (it.pending, it.uncharged));
        assert_eq!(Vec::from_iter(found), pending_and_uncharged);
    }
    let last = ledger.last_charge(&scope()).unwrap();
    assert_eq!(last, Some((key("k"), Usd::from_micros(7))));
}

fn every_decision_is_kept_once_and_the_latest_price_stands(place: &Place) {
    let verdicts = [
        verdict("a", Some(Approved), 5),
        verdict("a", None, 9),
        verdict("a", Some(Rejected), 9),
        verdict("a", Some(Approved), 8),
    ];
    let prices = [proof(1, 50, 1), proof(7, 300, 9), proof(7, 200, 8)];
    let changes = [&verdicts[..], &verdicts[..1], &prices].concat();
    let mut ledger = place.write();
    for batch in [1, changes.len()] {
        let scope = scope_of(&batch.to_string(), "acme/promo");
        for changes in changes.chunks(batch) {
            ledger.apply(&scope, changes).unwrap();
        }
        assert_eq!(
            ledger.records(&scope),
            [&verdicts[..], &prices[..2]].concat()
        );
    }
    assert_eq!(ledger.records(&scope()), []);
}

fn a_file_is_published_once_for_each_destination(place: &Place) {
    let files = [
        published(0, "s3://shop", "replaced.png"),
        published(0, "s3://shop", "1.png"),
        published(1, "s3://shop", "2.png"),
        published(0, "site/media", "3.png"),
    ];
    let mut ledger = place.write();
    for batch in [&files[..1], &files[..]] {
        ledger.apply(&scope(), batch).unwrap();
    }
    assert_eq!(ledger.records(&scope()), files[1..]);
}

fn new_files_and_a_charge_leave_each_other_alone(place: &Place) {
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a"]), send(), accept("q")]);
    for step in [relist(), charge(0, 7, 3_000)] {
        assert_fails(ledger.attempt("k", [step]), "ledger_changed", "not ended");
    }
    ledger.go("k", [end(0, Done, None), relist(), charge(0, 7, 3_000)]);
    let (mut expected, Step::Relist { files, .. }) = (ending(0, Done, Some(7)), relist()) else {
        unreachable!()
    };
    (expected.files, expected.charged_ms) = (files, Some(3_000));
    assert_eq!(ledger.all_endings(&scope()), [("k".into(), expected)]);
}

fn the_latest_fact_stands_in_any_order(place: &Place) {
    let fact = |at_ms| Fact {
        item: item("a"),
        take: None,
        name: "photos".into(),
        at_ms,
        value: at_ms.into(),
    };
    let mut ledger = place.write();
    for at_ms in [5, 9, 7] {
        ledger
            .apply(&scope(), &[Change::Fact(fact(at_ms))])
            .unwrap();
    }
    let facts = ledger.facts("bf26", "photos").unwrap();
    assert_eq!(Vec::from_iter(facts.iter()), [&fact(9)]);
    assert_eq!(ledger.facts("bf26", "flags").unwrap().iter().count(), 0);
}

fn a_new_name_takes_every_record_along(place: &Place) {
    let records = [
        verdict("a", Some(Approved), 5),
        proof(7, 300, 9),
        published(0, "s3://shop", "1.png"),
    ];
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a"]), send(), accept("q"), done(0)]);
    ledger.apply(&scope(), &records).unwrap();
    let taken = scope_of("taken", "acme/promo");
    let other = changes("k", [claim(&["a"]), send()]);
    ledger.apply(&taken, &other).unwrap();
    assert_fails(ledger.rename("bf26", "taken"), "name_taken", "`taken`");

    ledger.rename("bf26", "bf27").unwrap();
    let renamed = scope_of("bf27", "acme/promo");
    assert_eq!(ledger.records(&renamed), records);
    assert_eq!(ledger.scopes().unwrap(), [(renamed, 1), (taken, 0)]);
}

use renderonce_sume::Usd;

use super::support::*;
use crate::model::TakeState::{Canceled, Done, Failed, Pending};
use crate::model::{Alias, Change, Claim, FirstSend, Kind, NewTake, Snapshot, State, Step};
use crate::{Access, Spent, in_memory};

on_both! {
    a_submission_goes_from_claim_to_finish,
    the_count_remembers_the_first_unanswered_send,
    each_step_is_allowed_only_from_its_states,
    a_lost_claim_undoes_its_whole_batch,
    only_what_cost_nothing_is_withdrawn,
    a_refusal_keeps_only_the_named_takes,
    replay_and_release_settle_a_lost_submission,

    aliases_and_uploads_replace_as_promised,
    the_first_acceptance_fixes_the_origin,
    any_text_comes_back_as_it_went_in,
    sums_saturate,
    a_changed_body_is_never_handed_out,
    a_large_batch_is_stored_whole,
    a_newer_ledger_is_refused,
}

fn a_submission_goes_from_claim_to_finish(place: &Place) {
    let mut ledger = place.write();
    ledger.go("z", [claim(&["a", "b", "c"]), send()]);
    ledger.go("y", [claim(&["d"]), send(), accept("q2"), done(0)]);
    ledger.go(
        "z",
        [accept("q1"), end(2, Failed, Some(0)), end(0, Done, None)],
    );
    assert_eq!(
        ledger.takes(),
        ["a 1 Done", "b 1 Pending", "c 1 Failed", "d 1 Done"]
    );
    let spent = |micros, unknown| Spent {
        captured: Usd::from_micros(micros),
        unknown,
    };
    assert_eq!(ledger.spent(&scope(), 0).unwrap(), spent(400_000, 1));

    ledger.go(
        "z",
        [
            end(1, Failed, None),
            done(0),
            end(1, Canceled, Some(0)),
            Step::Finish,
        ],
    );
    ledger.go(
        "z",
        [Step::Relist {
            position: 0,
            files: vec![artifact(Some(7))],
        }],
    );
    drop(ledger);

    let mut ledger = place.read();
    assert_eq!(
        ledger.takes(),
        ["a 1 Done", "b 1 Canceled", "c 1 Failed", "d 1 Done"]
    );
    assert_eq!(ledger.spent(&scope(), 0).unwrap(), spent(800_000, 0));
    assert_eq!(ledger.scopes().unwrap(), [(scope(), 4)]);
    assert_eq!(
        ledger.payload(&scope(), &key("z")).unwrap(),
        payload(&["a", "b", "c"])
    );
    let snapshot = ledger.snapshot(&scope()).unwrap();
    assert_eq!(ledger.submissions(&scope()).unwrap(), snapshot.submissions);
    let first = snapshot.submission(&snapshot.takes[2]);
    assert_eq!(
        (first.key.as_str(), first.state, first.items),
        ("z", State::Finished, 3)
    );
    assert_eq!(first.service_id.as_deref(), Some("q1"));
    assert_eq!(first.status_route.as_deref(), Some("/v1/queue/q1"));
    assert_eq!(
        (snapshot.takes[2].position, snapshot.takes[2].fingerprint),
        (2, item("c"))
    );

    let mut measured = ending(0, Done, Some(400_000));
    measured.files = vec![artifact(Some(7))];
    let expected = [
        ("z".to_owned(), measured),
        ("z".to_owned(), ending(1, Canceled, Some(0))),
        ("z".to_owned(), ending(2, Failed, Some(0))),
        ("y".to_owned(), ending(0, Done, Some(400_000))),
    ];
    assert_eq!(ledger.all_endings(&scope()), expected);
    let mut of_one = |name| ledger.endings_of(&scope(), &key(name)).unwrap();
    assert_eq!(of_one("y"), [expected[3].1.clone()]);
    assert_eq!(of_one("unknown"), []);
}

fn the_count_remembers_the_first_unanswered_send(place: &Place) {
    let mut ledger = place.write();
    let mut after = |steps: &[Step]| {
        ledger.go("k", steps.to_vec());
        let it = ledger.submissions(&scope()).unwrap().pop()?;
        Some((
            it.unanswered,
            it.first_send.map(|send| send.at_ms),
            it.is_unreadable,
            it.error,
        ))
    };
    assert_eq!(after(&[claim(&["a"]), send_at(1), Step::CountDown]), None);
    assert_eq!(
        after(&[send_at(2), send_at(3)]),
        Some((2, Some(2), false, None))
    );
    assert_eq!(after(&[Step::CountDown]), Some((1, Some(2), false, None)));
    let error = Some("later".to_owned());
    let notes = [note("garbled", true), note("later", false)];
    assert_eq!(after(&notes), Some((1, Some(2), true, error.clone())));
    assert_eq!(after(&[Step::Replay]), Some((1, None, true, error.clone())));
    assert_eq!(
        after(&[send_at(4), Step::CountDown]),
        Some((1, Some(4), true, error))
    );
    assert_eq!(after(&[accept("q")]), Some((0, None, false, None)));
}

fn each_step_is_allowed_only_from_its_states(place: &Place) {
    let ways = [
        ("unsent", vec![]),
        ("doubt", vec![send()]),
        ("accepted", vec![send(), accept("q")]),
        ("finished", vec![send(), accept("q"), done(0), Step::Finish]),
        ("refused", vec![refuse(&[0])]),
        ("conflict", vec![send(), conflict()]),
        ("lost", vec![send(), accept("q"), Step::Lose]),
        ("released", vec![send(), Step::Release]),
    ];
    let guards = [
        (send(), "unsent doubt"),
        (Step::CountDown, "doubt"),
        (note("slow", false), "unsent doubt accepted lost"),
        // Two callers may learn the same id.
        (accept("q"), "unsent doubt accepted finished conflict lost"),
        (accept("another"), "unsent doubt conflict lost"),
        (refuse(&[]), "unsent"),
        (refuse(&[1]), ""),
        (conflict(), "unsent doubt"),
        (Step::Lose, "accepted"),
        (Step::Reserve(Usd::ZERO), "accepted finished"),
        (Step::Recover, "accepted lost"),
        (done(0), "accepted finished lost"),
        (charge(0, 1, 1), "finished refused"),
        (done(1), ""),
        (end(0, Pending, None), ""),
        (
            Step::Relist {
                position: 0,
                files: vec![],
            },
            "finished refused",
        ),
        (Step::Finish, "accepted finished"),
        (Step::Replay, "unsent doubt conflict lost"),
        (Step::Release, "unsent doubt accepted conflict lost"),
    ];
    let mut ledger = place.write();
    for (index, (step, allowed)) in guards.iter().enumerate() {
        for (state, way) in &ways {
            let name = format!("{state}-{index}");
            ledger.go(&name, [&[claim(&[&name])], &way[..]].concat());
            let outcome = ledger.attempt(&name, [step.clone()]);
            if allowed.contains(state) {
                outcome.unwrap();
            } else {
                assert_fails(outcome, "ledger_changed", &name);
            }
        }
        assert_fails(
            ledger.attempt("none", [step.clone()]),
            "ledger_changed",
            "no submission",
        );
    }
}

fn a_lost_claim_undoes_its_whole_batch(place: &Place) {
    let mut ledger = place.write();
    ledger.go("k", [claim(&["a"]), send()]);
    let before = ledger.everything();
    for (name, items, words) in [
        ("k", ["b", "c"], "the key `k` is already claimed"),
        ("other", ["b", "a"], "an item of `other` is already claimed"),
        ("twice", ["b", "b"], "an item of `twice` is already claimed"),
    ] {
        let batch = [
            changes("k", [accept("q")]),
            changes(name, [claim(&items), send()]),
        ]
        .concat();
        assert_fails(ledger.apply(&scope(), &batch), "ledger_changed", words);
        assert_eq!(ledger.everything(), before);
    }
    ledger.go("k~2", [claim_take(&["a"], 2), send()]);
    for other in [
        scope_of("bf27", "acme/promo"),
        scope_of("bf26", "acme/other"),
    ] {
        let Snapshot {
            submissions, takes, ..
        } = ledger.snapshot(&other).unwrap();
        assert_eq!((submissions, takes), (vec![], vec![]));
        ledger
            .apply(&other, &changes("k", [claim(&["a"]), send()]))
            .unwrap();
    }
    assert_eq!(ledger.takes(), ["a 1 Pending", "a 2 Pending"]);
}

fn only_what_cost_nothing_is_withdrawn(place: &Place) {
    let mut ledger = place.write();
    let other = scope_of("bf27", "acme/promo");
    ledger
        .apply(&other, &changes("k", [claim(&["a"])]))
        .unwrap();
    ledger.go("unsent", [claim(&["a"])]);
    ledger.go("doubt", [claim(&["b"]), send()]);
    ledger.go(
        "busy",
        [claim(&["c"]), send(), Step::CountDown, note("busy", false)],
    );
    let snapshot = ledger.snapshot(&scope()).unwrap();
    assert_eq!(ledger.takes(), ["b 1 Pending"]);
    assert_eq!(snapshot.submission(&snapshot.takes[0]).key, key("doubt"));
    assert_eq!(
        ledger.payload(&scope(), &key("busy")).unwrap(),
        payload(&["c"])
    );

    ledger.apply(&scope(), &[Change::Withdraw]).unwrap();
    assert_eq!(ledger.snapshot(&scope()).unwrap(), snapshot);
    assert_fails(
        ledger.payload(&scope(), &key("busy")),
        "ledger_changed",
        "no submission",
    );
    ledger.go("busy", [claim(&["c", "a"]), send()]);
    assert_eq!(
        ledger.takes(),
        ["b 1 Pending", "c 1 Pending", "a 1 Pending"]
    );
    ledger.apply(&other, &changes("k", [send()])).unwrap();
}

fn a_refusal_keeps_only_the_named_takes(place: &Place) {
    let mut ledger = place.write();
    ledger.go(
        "k",
        [
            claim(&["a", "b", "c"]),
            send(),
            Step::CountDown,
            refuse(&[1, 1]),
        ],
    );
    assert_eq!(ledger.takes(), ["b 1 Refused"]);
    assert_eq!(
        ledger.all_endings(&scope())[0].1.error.as_deref(),
        Some("too long")
    );
    assert_eq!(
        ledger.submissions(&scope()).unwrap()[0].error.as_deref(),
        Some("invalid")
    );
    assert_eq!(ledger.scopes().unwrap(), [(scope(), 0)]);
    ledger.go("next", [claim(&["a", "c"]), send()]);
}

fn replay_and_release_settle_a_lost_submission(place: &Place) {
    let mut ledger = place.write();
    ledger.go(
        "k",
        [claim(&["a", "b"]), send(), accept("q"), done(0), Step::Lose],
    );
    ledger.go("k", [Step::Replay]);
    let replayed = ledger.submissions(&scope()).unwrap().remove(0);
    assert_eq!((replayed.state, replayed.unanswered), (State::Claimed, 1));
    assert_eq!((replayed.service_id, replayed.status_route), (None, None));
    ledger.go("k", [send(), accept("q2"), Step::Lose, Step::Release]);
    assert_eq!(ledger.takes(), ["a 1 Done"]);
    assert_eq!(ledger.scopes().unwrap(), [(scope(), 2)]);
}

fn aliases_and_uploads_replace_as_promised(place: &Place) {
    let alias = |name| Alias {
        row_id: "r".into(),
        item: item(name),
    };
    let upload = |url: &str| Change::Upload {
        sha256: "ab".into(),
        url: url.into(),
    };
    let mut ledger = place.write();
    for batch in [
        vec![upload("first"), upload("second")],
        vec![upload("third")],
        ["a", "b", "c", "a"]
            .map(|name| Change::Alias(alias(name)))
            .to_vec(),
        vec![Change::Alias(alias("b"))],
    ] {
        ledger.apply(&scope(), &batch).unwrap();
    }
    let snapshot = ledger.snapshot(&scope()).unwrap();

    assert_eq!(snapshot.aliases, ["c", "a", "b"].map(alias));
    assert_eq!(ledger.upload_url("ab").unwrap().as_deref(), Some("third"));
    assert_eq!(ledger.upload_url("cd").unwrap(), None);
}

fn the_first_acceptance_fixes_the_origin(place: &Place) {
    let mut ledger = place.write();
    ledger.go("ours", [claim(&["a"]), send()]);
    ledger.go("theirs", [claim(&["b"]), send()]);
    assert_eq!(ledger.origin().unwrap(), None);
    ledger.go("theirs", [accept_from("q", "sandbox")]);
    assert_fails(
        ledger.attempt("ours", [send()]),
        "other_origin",
        "belongs to sandbox",
    );
    ledger.go("ours", [accept("q2")]);
    assert_eq!(ledger.origin().unwrap().as_deref(), Some("sandbox"));
}

fn any_text_comes_back_as_it_went_in(place: &Place) {
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(20_000)
        .collect();
    let text = format!("a\0'; --\\ ?1 $1 é😀\r\n{noise}");
    let scope = scope_of("bf26", "a\0b");
    let send = FirstSend {
        at_ms: u64::MAX,
        sender: text.clone(),
    };
    let keep = decision(Kind::Keep, &text, "a", 5);
    let alias = Alias {
        row_id: String::new(),
        item: item("a"),
    };
    let count_up = Step::CountUp {
        send: send.clone(),
        origin: text.clone(),
    };
    let mut batch = changes("' ?1", [claim(&[&text]), count_up, note(&text, true)]);
    batch.extend([keep.clone(), Change::Alias(alias.clone())]);
    let mut ledger = place.write();
    ledger.apply(&scope, &batch).unwrap();

    let snapshot = ledger.snapshot(&scope).unwrap();
    assert_eq!(snapshot.row_id(&snapshot.takes[0]), text);
    assert_eq!(snapshot.submissions[0].error.as_ref(), Some(&text));
    assert_eq!(snapshot.submissions[0].first_send, Some(send));
    assert_eq!(
        (ledger.records(&scope), snapshot.aliases),
        (vec![keep], vec![alias])
    );
    assert_eq!(ledger.payload(&scope, &key("' ?1")).unwrap().body, text);
}

fn sums_saturate(place: &Place) {
    let mut ledger = place.write();
    let cost = |position, micros| end(position, Done, Some(micros));
    ledger.go(
        "k",
        [
            claim(&["a", "b", "c"]),
            accept("q"),
            cost(0, 5 << 32 | 1),
            cost(1, 2),
        ],
    );
    assert_eq!(
        ledger.spent(&scope(), 0).unwrap().captured.micros(),
        5 << 32 | 3
    );
    ledger.go("k", [0, 1, 2].map(|position| cost(position, u64::MAX)));
    assert_eq!(
        ledger.spent(&scope(), 0).unwrap().captured,
        Usd::from_micros(u64::MAX)
    );
}

fn a_changed_body_is_never_handed_out(place: &Place) {
    let mut ledger = place.write();
    for name in ["a", "b", "c"] {
        ledger.go(name, [claim(&[name]), send()]);
    }
    place.sql(
        "UPDATE payloads SET body = 'x' WHERE submission = 1;
        UPDATE payloads SET route = 'x' WHERE submission = 2;
        UPDATE submissions SET key = 'x' WHERE number = 3",
    );
    for name in ["a", "b", "x"] {
        assert_fails(
            ledger.payload(&scope(), &key(name)),
            "ledger_damaged",
            "not the one",
        );
    }
    place.sql("DELETE FROM submissions WHERE number = 2");
    assert_fails(
        ledger.snapshot(&scope()),
        "ledger_damaged",
        &place.location.to_string(),
    );
}

fn a_large_batch_is_stored_whole(place: &Place) {
    // The last item is the first again: it has an ending, and no take.
    let takes = (0..2_500).map(|position: u32| NewTake {
        position,
        fingerprint: item(&position.to_string()),
        number: 1,
        row_id: position.to_string(),
    });
    let claim = Step::Claim(Claim {
        items: 2_501,
        takes: takes.collect(),
        ..Claim::default()
    });
    let mut ledger = place.write();
    ledger.go(
        "k",
        [claim, accept("q")]
            .into_iter()
            .chain((0..2_501).rev().map(done)),
    );
    let expected: Vec<_> = (0..2_500).map(|row| format!("{row} 1 Done")).collect();
    assert_eq!(ledger.takes(), expected);
    assert_eq!(
        ledger.spent(&scope(), 0).unwrap().captured.micros(),
        2_501 * 400_000
    );
}

fn a_newer_ledger_is_refused(place: &Place) {
    drop(place.write());
    place.sql(match place.url {
        Some(_) => "UPDATE version SET number = 4",
        None => "PRAGMA user_version = 4",
    });
    for access in [Access::Write, Access::Read] {
        assert_fails(place.open(access), "ledger_too_new", "format version 4");
    }
}

#[test]
fn ledgers_in_memory_are_real_and_apart() {
    let mut ledger = in_memory();
    assert!(ledger.try_lock("bf26").unwrap());
    ledger.go("k", [claim(&["a"]), send()]);
    assert_fails(
        ledger.attempt("again", [claim(&["a"])]),
        "ledger_changed",
        "already claimed",
    );
    assert_eq!(in_memory().scopes().unwrap(), []);
}

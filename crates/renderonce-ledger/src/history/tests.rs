//! The fold gives one answer for one set of records.

use fastrand::Rng;
use renderonce_base::Scope;
use renderonce_keys::Fingerprint;

use super::History;
use crate::model::{
    Ask, Change, Decision, Ending, Kind, NewTake, RowStatus, Step, TakeName, TakeState,
};
use crate::receipts::Receipt;

const ROWS: [&str; 3] = ["a", "b", "gone"];
const KINDS: [Kind; 8] = [
    Kind::Approve,
    Kind::Reject,
    Kind::Clear,
    Kind::Keep,
    Kind::Redo,
    Kind::Retry,
    Kind::Settle,
    Kind::Undo,
];

fn scope() -> Scope {
    Scope {
        campaign: "bf26".into(),
        target: "model m".into(),
    }
}

fn item(number: u8) -> Fingerprint {
    Fingerprint::of(&number.to_string())
}

/// Some have one item and number, as when two clones have paid for a row.
fn some_takes(random: &mut Rng) -> Vec<(TakeName, TakeState)> {
    let take = |job| {
        let name = TakeName {
            item: item(random.u8(..3)),
            number: random.u32(1..4),
            at: Some((format!("job_{job}"), 0)),
        };
        (
            name,
            [
                TakeState::Done,
                TakeState::Done,
                TakeState::Failed,
                TakeState::Pending,
            ][random.usize(..4)],
        )
    };
    (0..6).map(take).collect()
}

/// Many have the same time.
fn some_decisions(random: &mut Rng, takes: &[(TakeName, TakeState)]) -> Vec<Decision> {
    let mut decisions: Vec<Decision> = Vec::new();
    for _ in 0..random.usize(..12) {
        let (kind, take) = (
            KINDS[random.usize(..KINDS.len())],
            takes[random.usize(..takes.len())].0.clone(),
        );
        let row = (
            ROWS[random.usize(..ROWS.len())],
            if random.bool() {
                take.item
            } else {
                item(random.u8(..4))
            },
        );
        let ask = Ask {
            after: take.number,
            after_good: random.u32(..4),
        };
        decisions.push(Decision {
            asks: matches!(kind, Kind::Reject | Kind::Redo | Kind::Retry).then_some(ask),
            seen: random.choice(&decisions).map(Decision::id),
            ..Decision::new(kind, &scope().target, row, take, random.u64(..4))
        });
    }
    decisions
}

/// What each row would show with each item, once a ledger has stored the records in this order.
fn rows(
    takes: &[(TakeName, TakeState)],
    decisions: &[Decision],
) -> Vec<(RowStatus, Option<String>)> {
    let mut ledger = crate::in_memory();
    for (name, state) in takes {
        let (id, _) = name.at.as_ref().unwrap();
        let take = NewTake {
            position: 0,
            fingerprint: name.item,
            number: name.number,
            row_id: "a".into(),
        };
        let key = id.parse().unwrap();
        let receipt = Receipt::of_job(&scope(), &key, id, Some(1)).with_takes(1, &[take]);
        ledger.adopt("bf26", "origin", vec![receipt]).unwrap();
        if *state != TakeState::Pending {
            let end = Step::End {
                ending: Ending::unstarted(0, *state, String::new()),
                reply: None,
            };
            ledger.apply(&scope(), &[Change::Step(key, end)]).unwrap();
        }
    }
    let changes = decisions.iter().map(|it| Change::Decide(it.clone().into()));
    ledger.apply(&scope(), &Vec::from_iter(changes)).unwrap();
    let history = History::read(&mut ledger, &scope()).unwrap();
    let row = |(id, item): (&str, Fingerprint)| {
        let newest = history.takes_of(&item).next().map(|it| it.0);
        let own = history.fold_row((id, &item), newest, |id| id == "gone");
        let shown = own.shown.map(|it| {
            format!(
                "{} {:?}",
                history.take_id(history.take(it)),
                history.verdict(it)
            )
        });
        (own.status, shown)
    };
    ROWS[..2]
        .iter()
        .flat_map(|&id| (0..4).map(move |it| (id, item(it))))
        .map(row)
        .collect()
}

#[test]
fn the_order_of_the_records_and_repeats_change_nothing() {
    let mut statuses = Vec::new();
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let mut takes = some_takes(random);
        let mut decisions = some_decisions(random, &takes);
        let first = rows(&takes, &decisions);
        takes.extend_from_within(..2);
        decisions.extend_from_within(..decisions.len() / 2);
        random.shuffle(&mut takes);
        random.shuffle(&mut decisions);
        assert_eq!(rows(&takes, &decisions), first, "seed {seed}");
        statuses.extend(first.into_iter().map(|it| it.0));
    }
    for status in [
        RowStatus::New,
        RowStatus::Again,
        RowStatus::Running,
        RowStatus::Done,
        RowStatus::Failed,
    ] {
        assert!(statuses.contains(&status), "no seed met {status:?}");
    }
}

//! Teaching the ledger of work that the service has and it lacks. Nothing here spends.

pub mod decisions;
pub mod jobs;
pub mod receipts;
pub(crate) mod released;

use hashbrown::{HashMap, HashSet};
use renderonce_campaign::Campaign;
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{Change, Claim, NewTake, State, Step, Take, TakeState};
use renderonce_ledger::receipts::Receipts;

use crate::standing::History;

/// The receipts under a campaign's name.
pub fn receipts_of(campaign: &Campaign) -> Receipts {
    Receipts::new(&campaign.name, campaign.receipts_paths())
}

/// A submission that the service accepted, as a receipt or the list of jobs tells of it.
pub struct Found {
    pub key: IdempotencyKey,
    pub service_id: String,
    pub status_route: Option<String>,
    pub at_ms: Option<u64>,
    pub items: u32,
    pub takes: Vec<NewTake>,
}

#[derive(Default)]
pub struct Adopted {
    pub changes: Vec<Change>,
    pub submissions: usize,
    pub takes: usize,
}

/// The numbers that each item's takes have, in the history and among those that are being added.
#[derive(Default)]
struct Numbers(HashMap<Fingerprint, Vec<u32>>);

impl Numbers {
    /// Gives `take` the next number if its own is taken.
    fn make_free(&mut self, take: &mut NewTake, history: &History) {
        let stored = || {
            history
                .takes_of(&take.fingerprint)
                .map(|(_, it)| it.number)
                .collect()
        };
        let used = self.0.entry(take.fingerprint).or_insert_with(stored);
        if used.contains(&take.number) {
            take.number = used.iter().max().map_or(1, |last| last.saturating_add(1));
        }
        used.push(take.number);
    }
}

/// The changes that bring in what the history lacks of `found`, which comes from `origin`.
///
/// Two people with a ledger each may have used one key, or given two takes of an item one number.
/// Both were paid for, so the later gets the next number, and its id after its key.
pub fn adopt(history: &History, mut found: Vec<Found>, origin: &str) -> Adopted {
    let submissions = history.snapshot.submissions.iter();
    let mut ids: HashSet<String> = submissions.filter_map(|it| it.service_id.clone()).collect();
    let (mut keys, mut numbers) = (HashSet::new(), Numbers::default());
    let mut adopted = Adopted::default();
    found.sort_by_key(|it| it.at_ms);
    for mut work in found
        .into_iter()
        .filter(|it| ids.insert(it.service_id.clone()))
    {
        let (own, is_first) = (
            history.find(work.key.as_str()),
            keys.insert(work.key.clone()),
        );
        let settles_doubt = own.is_some_and(|(index, own)| {
            let items = history
                .snapshot
                .takes_in(index)
                .iter()
                .map(|it| it.fingerprint);
            matches!(own.state, State::Claimed | State::Conflict)
                && items.eq(work.takes.iter().map(|it| it.fingerprint))
        });
        let is_unmatched = work.takes.is_empty();
        adopted.submissions += 1;
        adopted.takes += work.takes.len();
        if !(settles_doubt && is_first) {
            if own.is_some() || !is_first {
                let id = Fingerprint::of(&work.service_id);
                work.key = format!("{:.240}@{id:.12}", work.key)
                    .parse()
                    .unwrap_or(work.key);
            }
            for take in &mut work.takes {
                numbers.make_free(take, history);
            }
            let (items, takes, at_ms) = (work.items, work.takes, work.at_ms);
            let claim = Step::Claim(Claim {
                items,
                takes,
                at_ms,
                ..Claim::default()
            });
            adopted.changes.push(Change::Step(work.key.clone(), claim));
        }
        let accept = Step::Accept {
            service_id: work.service_id,
            status_route: work.status_route,
            reply: String::new(),
            origin: origin.to_owned(),
        };
        adopted.changes.push(Change::Step(work.key.clone(), accept));
        // Nothing is known of its item. It is taken up again when a row gives its key.
        if is_unmatched {
            adopted.changes.push(Change::Step(work.key, Step::Release));
        }
    }
    adopted
}

/// Gives up the work in `adopted` that has not ended and that a good take has replaced. Its owner
/// had released it, which no receipt tells, and it would now hold its rows in doubt again.
pub(crate) fn release_replaced(history: &History, adopted: &[IdempotencyKey]) -> Vec<Change> {
    let is_replaced = |key: &&IdempotencyKey| {
        let Some((index, submission)) = history.find(key.as_str()) else {
            return false;
        };
        let has_better = |take: &Take| {
            let good = history
                .takes_of(&take.fingerprint)
                .filter(|it| it.1.state == TakeState::Done);
            good.into_iter()
                .any(|(_, good)| submission.state == State::Lost || good.number > take.number)
        };
        let takes = history.snapshot.takes_in(index).iter();
        let mut pending = takes
            .filter(|take| take.state == TakeState::Pending)
            .peekable();
        matches!(submission.state, State::Accepted | State::Lost)
            && pending.peek().is_some()
            && pending.all(has_better)
    };
    let replaced = adopted.iter().filter(is_replaced);
    replaced
        .map(|key| Change::Step(key.clone(), Step::Release))
        .collect()
}

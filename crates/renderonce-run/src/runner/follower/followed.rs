//! A submission that is being followed, and which of those that earlier runs left are.

use std::time::Duration;

use hashbrown::HashSet;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Ending, NewTake, State, Step, Submission, Take, TakeState};

use crate::runner::state::{Awaited, Recent, RunState};
use crate::standing::History;

/// What to ask the service about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reread {
    /// Whatever is running, lost, without its cost or without its files.
    Everything,
    /// The renders without files that are marked for another take.
    MarkedEmpties,
}

pub(in crate::runner) struct Followed {
    /// As the ledger has it once the journal is committed.
    pub(super) submission: Submission,
    /// By position.
    pub(super) items: Vec<Item>,
    /// Stored endings whose cost or files may still come.
    pub(super) to_read_again: Vec<Ending>,
    /// It was accepted in this run.
    pub(super) is_fresh: bool,
    /// A failure to collect it counts against sending more.
    pub(super) gates_sends: bool,
    pub(super) since: Duration,
    /// Since when it has been in a state with an unknown name, and nothing has ended.
    pub(super) stalled_since: Option<Duration>,
    pub(super) poll_failures: u32,
    /// Held while its polls fail.
    pub(super) awaited: Option<Awaited>,
    pub(super) has_slot: bool,
    /// Polls and fetches that wait or are under way.
    pub(super) tasks: usize,
    /// The service does not know it or one of its runs, or will not say how they ended.
    pub(super) is_missing: bool,
    /// Something is left for a later run to read.
    pub(super) is_unfinished: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Item {
    /// The fingerprint and the number of its take.
    pub(super) take: Option<(Fingerprint, u32)>,

    /// A row has failed for want of its file. One that was edited or marked has moved on.
    pub(super) is_awaited: bool,
    /// It is known to have ended.
    pub(super) is_seen: bool,
}

impl Followed {
    fn new(submission: Submission) -> Self {
        Self {
            items: vec![Item::default(); submission.items as usize],
            submission,
            to_read_again: Vec::new(),
            is_fresh: false,
            gates_sends: false,
            since: Duration::ZERO,
            stalled_since: None,
            poll_failures: 0,
            awaited: None,
            has_slot: false,
            tasks: 0,
            is_missing: false,
            is_unfinished: false,
        }
    }

    /// `takes` are those that have not ended.
    pub(in crate::runner) fn just_accepted(submission: Submission, takes: &[NewTake]) -> Self {
        let mut followed = Self {
            is_fresh: true,
            gates_sends: true,
            ..Self::new(submission)
        };
        followed
            .items
            .iter_mut()
            .for_each(|item| item.is_seen = true);
        for take in takes {
            if let Some(item) = followed.items.get_mut(take.position as usize) {
                let take = Some((take.fingerprint, take.number));
                *item = Item {
                    take,

                    ..Item::default()
                };
            }
        }
        followed
    }

    /// Has it followed only as far as it holds these items, so that a single render does not wait
    /// for the rest of a run's chunk. Gives whether it holds any.
    pub(in crate::runner) fn narrow_to(&mut self, items: &HashSet<&Fingerprint>) -> bool {
        let is_wanted = |item: &Item| item.take.is_some_and(|take| items.contains(&take.0));
        for item in self.items.iter_mut().filter(|item| !is_wanted(item)) {
            self.is_unfinished |= !std::mem::replace(&mut item.is_seen, true);
        }
        let is_others = |it: &mut Ending| !is_wanted(&self.items[it.position as usize]);
        self.is_unfinished |= self.to_read_again.extract_if(.., is_others).count() > 0;
        self.items.iter().any(is_wanted)
    }

    /// The id of its queue or job.
    pub(super) fn id(&self) -> &str {
        self.submission.service_id.as_deref().unwrap_or_default()
    }

    pub(super) fn unseen(&self) -> usize {
        self.items.iter().filter(|item| !item.is_seen).count()
    }

    /// Stores what is wrong with it, for the user who must decide whether to give it up.
    pub(super) fn note(&mut self, error: String, run: &mut RunState<'_>) {
        let is_open = matches!(self.submission.state, State::Accepted | State::Lost);
        if is_open && self.submission.error.as_ref() != Some(&error) {
            run.step(
                &mut self.submission,
                Step::Note {
                    error,
                    reply: None,
                    is_unreadable: false,
                },
            );
        }
    }
}

pub(in crate::runner) fn left_by_earlier_runs(
    history: &History,
    ledger: &mut Ledger,
    reread: Reread,
    recent: Option<Recent>,
    failed_items: &HashSet<&Fingerprint>,
) -> Result<Vec<Followed>> {
    let (snapshot, mut left) = (&history.snapshot, Vec::new());
    let is_unreplaced = |take: &Take| {
        let mut later = history
            .takes_of(&take.fingerprint)
            .filter(|it| it.1.number > take.number);
        later.all(|(_, it)| !matches!(it.state, TakeState::Done | TakeState::Pending))
    };
    let mut takes = &snapshot.takes[..];
    for (index, submission) in snapshot.indexed_submissions() {
        let own = takes
            .iter()
            .take_while(|take| take.submission == index)
            .count();
        let own = takes.split_off(..own).unwrap_or_default();
        // Format 1 has a render with no file as a failure, and only its ending tells.
        let may_be_empty = |take: &Take| {
            let is_old_failure = take.state == TakeState::Failed && submission.quote.is_none();
            (take.state == TakeState::Empty || is_old_failure)
                && (reread == Reread::Everything || history.is_marked(take))
                && is_unreplaced(take)
        };
        let is_open = matches!(submission.state, State::Accepted | State::Lost);
        let is_whole = is_open && reread == Reread::Everything;
        if submission.service_id.is_none() || !(is_whole || own.iter().any(may_be_empty)) {
            continue;
        }

        let mut followed = Followed::new(submission.clone());
        followed.gates_sends = recent.is_some_and(|recent| recent.gates_sends(index, submission));
        followed.is_unfinished = !is_whole;
        followed
            .items
            .iter_mut()
            .for_each(|item| item.is_seen = !is_whole);
        let mut is_asked = vec![false; followed.items.len()];
        for take in own.iter().filter(|take| take.position < submission.items) {
            let item = &mut followed.items[take.position as usize];
            item.take = Some((take.fingerprint, take.number));

            item.is_awaited = failed_items.contains(&take.fingerprint);
            is_asked[take.position as usize] = may_be_empty(take);
        }
        for ending in ledger.endings_of(&history.scope, &submission.key)? {
            let at = ending.position as usize;
            let Some(item) = followed.items.get_mut(at) else {
                continue;
            };
            item.is_seen = true;
            let is_wanted = (ending.state == TakeState::Empty && is_asked[at])
                || (is_whole && ending.is_cost_pending);
            if is_wanted && ending.run_id.is_some() {
                followed.to_read_again.push(ending);
            }
        }
        if is_whole || !followed.to_read_again.is_empty() {
            left.push(followed);
        }
    }
    Ok(left)
}

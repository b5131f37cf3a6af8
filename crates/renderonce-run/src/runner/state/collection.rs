//! Whether renders can be collected. While they cannot, nothing new is paid for.
//!
//! Only a render of this run, or one that is the latest news of the service, *gates sends* in this
//! way. An old file that has gone says nothing of the next one.

use std::cell::Cell;
use std::rc::Rc;

use renderonce_ledger::model::{FileState, Submission, SubmissionIndex, TakeIndex, TakeState};

use crate::results::Results;
use crate::standing::History;

/// The run stops when the failures since the last success weigh this much.
const FAILED_IN_A_ROW_MAX: usize = Loss::Wire as usize;
/// Longer than the gap between two runs of a nightly or a weekly job.
const RECENT_MS: u64 = 8 * 24 * 3_600_000;

/// What could not be collected, by how much it says against paying for more.
#[derive(Clone, Copy)]
pub(in crate::runner) enum Loss {
    Render = 1,
    Queue = 2,
    /// A queue whose reply makes no sense shows a wrong guess about the wire at once.
    Wire = 3,
}

#[derive(Default)]
pub(in crate::runner) struct Collection {
    /// The last try to collect a render that gates sends worked.
    is_working: bool,
    failed_in_a_row: usize,
    has_failed: bool,
    /// How many renders that gate sends are being collected.
    awaited: Rc<Cell<usize>>,
}

/// Counts one render as awaited, for as long as the task that collects it holds this.
pub(in crate::runner) struct Awaited(Rc<Cell<usize>>);

impl Drop for Awaited {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

impl Collection {
    pub(in crate::runner) fn awaits(&self, gates_sends: bool) -> Option<Awaited> {
        self.awaited
            .update(|count| count + usize::from(gates_sends));
        gates_sends.then(|| Awaited(Rc::clone(&self.awaited)))
    }

    /// Until collecting is known to work, a new submission waits for the renders that will show it.
    pub(in crate::runner) fn lets_send(&self) -> bool {
        self.is_working || self.awaited.get() == 0
    }

    pub(in crate::runner) fn succeed(&mut self) {
        (self.is_working, self.failed_in_a_row) = (true, 0);
    }

    /// One try failed, and another follows.
    pub(in crate::runner) fn fail_once(&mut self) {
        self.is_working = false;
    }

    /// Gives whether too much has been given up in a row.
    pub(super) fn fail(&mut self, loss: Loss) -> bool {
        self.is_working = false;
        self.failed_in_a_row += loss as usize;
        self.has_failed |= self.failed_in_a_row >= FAILED_IN_A_ROW_MAX;
        self.failed_in_a_row >= FAILED_IN_A_ROW_MAX
    }

    /// Whether the last render that was not collected at once has been given up.
    pub(in crate::runner) fn has_just_failed(&self) -> bool {
        self.failed_in_a_row > 0
    }

    /// Whether it has failed so often that the cause is hardly any one file's.
    pub(in crate::runner) fn has_failed(&self) -> bool {
        self.has_failed
    }
}

/// Which submissions of earlier runs gate sends.
#[derive(Clone, Copy)]
pub(in crate::runner) struct Recent {
    last_collected: Option<SubmissionIndex>,
    since_ms: u64,
}

impl Recent {
    /// Without `results` nothing is downloaded, and a render is collected once it is done.
    pub(in crate::runner) fn new(
        history: &History,
        results: Option<&Results<'_>>,
        calendar_ms: u64,
    ) -> Self {
        let is_collected = |index: &TakeIndex| match results {
            Some(results) => results
                .ending(*index)
                .is_some_and(|it| it.files.iter().any(|file| file.state == FileState::Fetched)),
            None => history.take(*index).state == TakeState::Done,
        };
        let mut takes = (0..history.snapshot.takes.len()).map(TakeIndex::new);
        Self {
            last_collected: takes
                .rfind(is_collected)
                .map(|take| history.take(take).submission),
            since_ms: calendar_ms.saturating_sub(RECENT_MS),
        }
    }

    pub(in crate::runner) fn gates_sends(
        self,
        index: SubmissionIndex,
        submission: &Submission,
    ) -> bool {
        Some(index) > self.last_collected && submission.claimed_ms >= Some(self.since_ms)
    }
}

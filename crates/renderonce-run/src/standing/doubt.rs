//! Submissions whose end the ledger does not know, and when one may be sent again.

use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_ledger::model::{FirstSend, Lease, State, Submission, SubmissionIndex};

use super::History;
use crate::report::Doubt;
use crate::service::Sender;

/// How far the clocks of a team's machines may differ before a send counts as from the future.
const SKEW_MS: u64 = 60_000;

/// What decides whether the service still answers a key with its first answer.
#[derive(Clone, Copy)]
pub struct Replay<'a> {
    pub calendar_ms: u64,
    pub window: Duration,
    /// `None` for a command that has no API key, and so sends nothing.
    pub sender: Option<&'a Sender>,
}

impl Replay<'_> {
    /// Why `submission` must be settled by hand and not sent again, if it must.
    pub fn why_needs_resolve(&self, submission: &Submission) -> Option<&'static str> {
        Some(match (submission.state, &submission.first_send) {
            (State::Conflict, _) => "the service knows this key with another body",
            (State::Lost, _) => {
                "the service accepted it, and no longer knows its id or will not say how it ended"
            }
            _ if submission.lacks_body => {
                "it was sent from a ledger that is lost or elsewhere, and no answer is in the receipts. \
                 A run sends it again only with the catalog and the API key of that time"
            }
            (_, Some(first)) if self.is_of_other_sender(first) => {
                "it was sent with another API key or to another address. A run with that key settles \
                 it, and a replay with this one would be paid for again"
            }
            (_, Some(first)) if first.at_ms > self.calendar_ms + SKEW_MS => {
                "it is dated in the future, so its age is unknown and the service may have \
                 forgotten its key"
            }
            (_, Some(first))
                if Duration::from_millis(self.calendar_ms.saturating_sub(first.at_ms))
                    > self.window =>
            {
                "it was sent longer ago than `replay_window`, so the service may have forgotten its key"
            }
            _ => return None,
        })
    }

    /// Whether a single render is waiting for the answer to its send.
    pub fn is_being_sent(&self, submission: &Submission) -> bool {
        submission
            .sender_at(self.calendar_ms)
            .is_some_and(|it| it != Lease::RUN)
    }

    fn is_of_other_sender(&self, first: &FirstSend) -> bool {
        self.sender.is_some_and(|sender| sender.tag != first.sender)
    }

    pub fn doubts(&self, history: &History) -> Vec<Doubt> {
        let is_doubt =
            |it: &Submission| it.is_doubt() && !it.is_queued() && !self.is_being_sent(it);
        let submissions = history.snapshot.indexed_submissions();
        let doubts = submissions.filter(|(_, it)| is_doubt(it));
        doubts
            .map(|(index, _)| self.doubt(history, index))
            .collect()
    }

    pub fn doubt(&self, history: &History, index: SubmissionIndex) -> Doubt {
        let submission = history.snapshot.submission_at(index);
        let takes = history.snapshot.takes_in(index).iter();
        let obstacle = self.why_needs_resolve(submission);
        let reason = obstacle.unwrap_or(match submission.first_send {
            Some(_) if self.sender.is_some() => {
                "it was sent, and no answer was recorded. A run sends it again as stored, \
                     which is free if the first send arrived"
            }
            Some(_) => {
                "it was sent, and no answer was recorded. A run with the same API key sends it \
                     again as stored"
            }
            None => {
                "a run sends it again as stored, as was asked. It is paid for again if the \
                     service has forgotten its key, or the API key is another"
            }
        });
        let key = submission.key.to_string();
        let mut actions = vec![Action::Adopt(key.clone())];
        // Only where its age is the obstacle can a replay cost less than giving it up.
        let first = (submission.first_send.as_ref())
            .filter(|_| submission.state == State::Claimed && !submission.lacks_body);
        if obstacle.is_some() && first.is_some_and(|it| !self.is_of_other_sender(it)) {
            actions.push(Action::Replay(key.clone()));
        }
        Doubt {
            key,
            actions,
            items: submission.items as usize,
            ids: takes
                .map(|take| history.snapshot.row_id(take).to_owned())
                .collect(),
            in_conflict: submission.state == State::Conflict,
            needs_resolve: obstacle.is_some(),
            reason: match &submission.error {
                Some(answer) => format!("{reason} ({answer})"),
                None => reason.to_owned(),
            },
        }
    }
}

/// What a run that leaves `doubts` ends with.
pub fn error(doubts: &[Doubt]) -> Option<Error> {
    let doubt = doubts
        .iter()
        .min_by_key(|doubt| (!doubt.in_conflict, !doubt.needs_resolve))?;
    let (kind, code, state) = match doubt.in_conflict {
        true => (ErrorKind::Refused, "idempotency_conflict", "in conflict"),
        false => (ErrorKind::Service, "in_doubt", "in doubt"),
    };
    let rows = match doubt.ids.as_slice() {
        [first, .., last] => format!(" (rows `{first}` to `{last}`)"),
        [only] => format!(" (row `{only}`)"),
        [] => String::new(),
    };
    let others = match doubts.len() - 1 {
        0 => String::new(),
        count => format!("; so are {count} more"),
    };
    let message = format!("{}{rows} is {state}: {}{others}", doubt.key, doubt.reason);
    let error = Error::new(kind, code, message);
    let error = match doubt.needs_resolve {
        true => error.with_hint("look for the work in your Sume account"),
        false => error.resumable("it goes again under the same key, and is paid for once"),
    };
    Some(error.offering(doubt.actions.clone()))
}

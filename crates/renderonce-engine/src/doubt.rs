//! Submissions whose end the ledger does not know, and when one may be sent again.

use std::time::Duration;

use crate::history::History;
use crate::ledger::{State, Submission};
use crate::service::Sender;
use crate::{Doubt, Error, ErrorKind};

/// What decides whether the service still answers a key with its first answer.
#[derive(Clone, Copy)]
pub(crate) struct Replay<'a> {
    pub(crate) now: Duration,
    pub(crate) window: Duration,
    /// `None` for a command that has no API key, and so sends nothing.
    pub(crate) sender: Option<&'a Sender>,
}

impl Replay<'_> {
    /// Why `submission` must wait for `resolve`, if it must.
    pub(crate) fn bar(&self, submission: &Submission) -> Option<&'static str> {
        match (submission.state, &submission.first_send) {
            (State::Conflict, _) => Some("the service knows this key with another body"),
            (State::Lost, _) => Some(
                "the service accepted it, and no longer knows its id or will not say how it ended",
            ),
            (_, Some(first)) if self.sender.is_some_and(|sender| sender.tag != first.sender) => {
                Some(
                    "it was sent with another API key or to another address, so a replay could be paid for again",
                )
            }
            (_, Some(first))
                if self.now.saturating_sub(Duration::from_millis(first.at_ms)) > self.window =>
            {
                Some(
                    "it was sent longer ago than `replay_window`, so the service may have forgotten its key",
                )
            }
            _ => None,
        }
    }

    pub(crate) fn doubts(&self, history: &History) -> Vec<Doubt> {
        let submissions = history.snapshot.submissions.iter().enumerate();
        let doubt = |(index, submission): (usize, &Submission)| {
            let id = |take| history.snapshot.row_id(history.take(take)).to_owned();
            let bar = self.bar(submission);
            let last_answer = submission
                .error
                .as_deref()
                .filter(|_| submission.state != State::Lost);
            Doubt {
                key: submission.key.to_string(),
                items: submission.items as usize,
                ids: history.takes_in(index).map(id).collect(),
                in_conflict: submission.state == State::Conflict,
                needs_resolve: bar.is_some(),
                reason: match (
                    bar.unwrap_or("it was sent, and no answer was recorded"),
                    last_answer,
                ) {
                    (reason, Some(answer)) => format!("{reason} ({answer})"),
                    (reason, None) => reason.to_owned(),
                },
            }
        };
        submissions
            .filter(|(_, submission)| is_unsettled(submission))
            .map(doubt)
            .collect()
    }
}

pub(crate) fn is_unsettled(submission: &Submission) -> bool {
    matches!(
        submission.state,
        State::Claimed | State::Conflict | State::Lost
    )
}

/// How to settle `key` by hand.
pub(crate) fn resolve_hint(key: &str) -> String {
    format!(
        "look for the work in your Sume account. If it is there: `renderonce resolve {key} --id ID`. \
         If not, `--release` makes its rows owed again, and `--replay` sends it again as stored"
    )
}

/// What a run that leaves `doubts` ends with.
pub(crate) fn error(doubts: &[Doubt]) -> Option<Error> {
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
        count => format!("; `status` lists {count} more"),
    };
    let hint = match doubt.needs_resolve {
        true => resolve_hint(&doubt.key),
        false => format!(
            "the same command sends it again under the same key, which is paid for once. \
             If it stays in doubt, {}",
            resolve_hint(&doubt.key)
        ),
    };
    let message = format!("{}{rows} is {state}: {}{others}", doubt.key, doubt.reason);
    Some(Error::new(kind, code, message).with_hint(hint))
}

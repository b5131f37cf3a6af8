//! A submission, and the state machine of its life.

use std::fmt::Display;
use std::time::Duration;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

use super::{Ending, File, Settings, TakeState};

/// The code of the error of [`stale`].
pub const STALE: &str = "ledger_changed";

const SUFFIX_DIGITS: usize = 12;

/// Where a submission stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Stored, with no id. In doubt if a send is unanswered; else it cost nothing.
    Claimed,
    /// The service gave an id.
    Accepted,
    /// Accepted, and every item has its result and its cost.
    Finished,
    /// The service created nothing, and keeps that answer under the key.
    Refused,
    /// The service knows the key with another body.
    Conflict,
    /// Accepted, and then the service no longer knew the id, or would not say how it ended.
    Lost,
    /// The user gave it up.
    Released,
}

/// One key with one body. The body is read apart, as a [`Payload`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    pub key: IdempotencyKey,
    pub state: State,
    /// How many items the body holds.
    pub items: u32,
    pub unanswered: u32,
    /// The first unanswered send. `None` also once the user has asked for a replay.
    pub first_send: Option<FirstSend>,
    /// A send got a success that could not be read.
    pub is_unreadable: bool,
    /// The id of the queue or job.
    pub service_id: Option<String>,
    /// The id that it had first, if the service lost that and it was sent again.
    pub former_id: Option<String>,
    pub status_route: Option<String>,
    /// The last thing that went wrong with it.
    pub error: Option<String>,
    /// Since 1970. Format 1 kept neither this nor the quote.
    pub claimed_ms: Option<u64>,
    pub quote: Option<Quote>,
    /// Its takes' ids come from the service's id. In formats 1 and 2 they came from its key.
    pub has_service_ids: bool,
    /// It was recovered, and neither a receipt nor the service can tell its body.
    pub lacks_body: bool,
    /// A single render claimed it. While it has no unanswered send it is *queued*: it counts
    /// against the budget, and whoever comes next sends it.
    pub is_single: bool,
    pub lease: Option<Lease>,
}

/// A sender's word that it is still waiting for an answer, so that no other sends the same
/// submission meanwhile. The key keeps a second send from being paid for, with or without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// [`Lease::RUN`], or a number that one single render has drawn.
    pub holder: u64,
    /// When it was last renewed, since 1970.
    pub at_ms: u64,
}

impl Lease {
    /// A campaign has one run at a time, so a run may always take over from an earlier one.
    pub const RUN: u64 = 0;
    pub const RENEW_EVERY: Duration = Duration::from_secs(2);
    const LIFE_MS: u64 = 6000;

    /// One from far in the future is not, so that a wrong clock holds nothing for long.
    pub fn is_live(self, calendar_ms: u64) -> bool {
        self.at_ms.abs_diff(calendar_ms) < Self::LIFE_MS
    }
}

/// What one render is expected to cost, and the settings that decide it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quote {
    pub settings: Settings,
    /// Zero where it is unknown.
    pub price: Usd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstSend {
    /// Since 1970.
    pub at_ms: u64,
    /// `Client::sender`: a tag for the API key and the origin.
    pub sender: String,
}

/// What a submission sends. The default stands for the body of a recovered submission, which
/// neither a receipt nor the service can tell.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payload {
    pub route: String,
    pub body: String,
}

impl Payload {
    pub fn is_known(&self) -> bool {
        !self.body.is_empty()
    }
}

/// All that is stored before a submission's first send.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub payload: Payload,
    pub items: u32,
    pub takes: Vec<NewTake>,
    pub at_ms: Option<u64>,
    pub quote: Option<Quote>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewTake {
    pub position: u32,
    pub fingerprint: Fingerprint,
    pub number: u32,
    pub row_id: String,
}

/// Each step is guarded: from any state but those named, it fails its transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Creates it as claimed. Fails if the key, or a take's fingerprint and number, is taken.
    Claim(Claim),
    /// Claimed, count 0: queued, or with `false` due to be withdrawn.
    Queue(bool),
    /// Claimed: gets this lease. Fails if another holder's is live, or if the submission is not
    /// the one that its sender has seen, with this count and this time of its claim.
    Hold {
        lease: Lease,
        unanswered: u32,
        claimed_ms: Option<u64>,
    },
    /// Claimed: counts up, and stores the first send if there is none. Fails
    /// if the ledger belongs to another origin.
    CountUp { send: FirstSend, origin: String },
    /// Claimed, with no body: gets this one, which is known to be what was sent.
    RestoreBody(Payload),
    /// Claimed, count above 0: counts down, and at 0 forgets the first send.
    CountDown,
    /// Claimed, accepted or lost: stays so, with this as its last error. `is_unreadable`, once
    /// set, stays until it is accepted or released.
    Note {
        error: String,
        reply: Option<String>,
        is_unreadable: bool,
    },
    /// Claimed, in conflict or lost: accepted. A ledger with no origin gets this one.
    Accept {
        service_id: String,
        status_route: Option<String>,
        reply: String,
        origin: String,
    },
    /// Accepted: raises the quote to what the service has reserved for each render.
    Reserve(Usd),
    /// Claimed, count 0: refused. The takes at these positions end as refused,
    /// each with its cause, and the others are deleted.
    Refuse {
        error: String,
        reply: String,
        named: Vec<(u32, String)>,
    },
    /// Claimed: in conflict.
    Conflict { error: String, reply: String },
    /// Accepted: lost.
    Lose,
    /// Lost or accepted: accepted with no error, as the service tells of it again.
    Recover,
    /// Any that has an id: stores or replaces an item's ending, and gives its state to its take.
    End {
        ending: Ending,
        reply: Option<String>,
    },
    /// Any: replaces the files of an ending with what is now known of them.
    Relist { position: u32, files: Vec<File> },
    /// Any: gives an ending its final cost, and leaves the rest of it as it is.
    Charge {
        position: u32,
        cost: Option<Usd>,
        at_ms: Option<u64>,
    },
    /// Accepted: finished.
    Finish,
    /// Claimed, in conflict or lost: claimed, with a count of at least 1, no
    /// first send, and no id.
    Replay,
    /// Claimed, accepted, in conflict or lost: released. Its pending takes are deleted.
    Release,
    /// Released, with an id: accepted, with these takes in the place of those that were deleted.
    Reopen(Vec<NewTake>),
}

impl Submission {
    pub fn claimed(key: IdempotencyKey, claim: &Claim) -> Self {
        Self {
            key,
            state: State::Claimed,
            items: claim.items,
            unanswered: 0,
            first_send: None,
            is_unreadable: false,
            service_id: None,
            status_route: None,
            error: None,
            claimed_ms: claim.at_ms,
            quote: claim.quote,
            former_id: None,
            has_service_ids: true,
            lacks_body: false,
            is_single: false,
            lease: None,
        }
    }

    /// The id by which decisions and take ids know it.
    pub fn first_id(&self) -> Option<&str> {
        self.former_id.as_deref().or(self.service_id.as_deref())
    }

    /// The key that it was sent with. The ledger stores a second use of one key with a suffix.
    pub fn sent_key(&self) -> &str {
        let key = self.key.as_str();
        let is_suffix =
            |it: &str| it.len() == SUFFIX_DIGITS && it.bytes().all(|it| it.is_ascii_hexdigit());
        key.rsplit_once('@')
            .filter(|it| is_suffix(it.1))
            .map_or(key, |it| it.0)
    }

    pub(crate) fn key_with_suffix(&self, mark: &Fingerprint) -> IdempotencyKey {
        let key = format!("{:.240}@{mark:.SUFFIX_DIGITS$}", self.key);
        key.parse().unwrap_or_else(|_| self.key.clone())
    }

    /// Whether it cost nothing, and counts as never claimed.
    pub(crate) fn is_unsent(&self) -> bool {
        self.state == State::Claimed && self.unanswered == 0 && !self.is_single
    }

    pub fn is_queued(&self) -> bool {
        self.state == State::Claimed && self.unanswered == 0 && self.is_single
    }

    /// Who is waiting for the answer to a send of it, as far as can be told.
    pub fn sender_at(&self, calendar_ms: u64) -> Option<u64> {
        let is_sent = self.state == State::Claimed && self.unanswered > 0;
        let lease = self.lease.filter(|it| is_sent && it.is_live(calendar_ms));
        lease.map(|it| it.holder)
    }

    /// Whether it is queued, in doubt, in conflict or lost.
    pub fn is_doubt(&self) -> bool {
        matches!(self.state, State::Claimed | State::Conflict | State::Lost)
    }

    /// The state machine: every step that is allowed, and what it does to the submission.
    pub fn advance(&mut self, step: &Step) -> Result<()> {
        use State::{Accepted, Claimed, Conflict, Finished, Lost, Refused, Released};

        match (self.state, step) {
            (Claimed, Step::Queue(is_queued)) if self.unanswered == 0 => {
                self.is_single = *is_queued
            }
            (
                Claimed,
                Step::Hold {
                    lease,
                    unanswered,
                    claimed_ms,
                },
            ) if (self.unanswered, self.claimed_ms) == (*unanswered, *claimed_ms)
                && self
                    .sender_at(lease.at_ms)
                    .is_none_or(|it| it == lease.holder) =>
            {
                self.lease = Some(*lease);
            }
            (Claimed, Step::CountUp { send, .. }) => {
                self.unanswered = self.unanswered.saturating_add(1);
                self.first_send.get_or_insert_with(|| send.clone());
            }
            (Claimed, Step::RestoreBody(_)) if self.lacks_body => self.lacks_body = false,
            (Claimed, Step::CountDown) if self.unanswered > 0 => {
                self.unanswered -= 1;
                if self.unanswered == 0 {
                    self.first_send = None;
                }
            }
            (
                Claimed | Accepted | Lost,
                Step::Note {
                    error,
                    is_unreadable,
                    ..
                },
            ) => {
                self.error = Some(error.clone());
                self.is_unreadable |= is_unreadable;
            }
            (
                Claimed | Conflict | Lost,
                Step::Accept {
                    service_id,
                    status_route,
                    ..
                },
            ) => {
                self.end_doubt(Accepted);
                self.service_id = Some(service_id.clone());
                self.status_route.clone_from(status_route);
                self.error = None;
            }
            // Two callers may learn the same thing, and the second changes nothing.
            (Accepted | Finished, Step::Accept { service_id, .. })
                if self.service_id.as_ref() == Some(service_id) => {}
            (Finished, Step::Finish | Step::Reserve(_)) => {}
            (Accepted, Step::Reserve(price)) => {
                let quote = self.quote.get_or_insert_default();
                quote.price = quote.price.max(*price);
            }
            (Claimed, Step::Refuse { error, named, .. }) if self.unanswered == 0 => {
                named
                    .iter()
                    .try_for_each(|(position, _)| self.check_position(*position))?;
                (self.state, self.error) = (Refused, Some(error.clone()));
            }
            (Claimed, Step::Conflict { error, .. }) => {
                (self.state, self.error) = (Conflict, Some(error.clone()));
            }
            (Accepted, Step::Lose) => self.state = Lost,
            (Accepted | Lost, Step::Recover) => (self.state, self.error) = (Accepted, None),
            (_, Step::End { ending, .. })
                if self.service_id.is_some() && ending.state != TakeState::Pending =>
            {
                self.check_position(ending.position)?;
            }
            (_, Step::Relist { .. } | Step::Charge { .. }) => {}
            (Accepted, Step::Finish) => (self.state, self.error) = (Finished, None),
            (Claimed | Conflict | Lost, Step::Replay) => {
                self.state = Claimed;
                self.unanswered = self.unanswered.max(1);
                self.first_send = None;
                let lost_id = self.service_id.take();
                self.former_id = self.former_id.take().or(lost_id);
                self.status_route = None;
            }
            (Claimed | Accepted | Conflict | Lost, Step::Release) => self.end_doubt(Released),
            (Released, Step::Reopen(_)) if self.service_id.is_some() => {
                (self.state, self.error) = (Accepted, None);
            }
            _ => return Err(stale(format!("`{}` {}", self.key, self.state_in_words()))),
        }
        Ok(())
    }

    fn end_doubt(&mut self, state: State) {
        self.state = state;
        self.unanswered = 0;
        self.first_send = None;
        self.is_unreadable = false;
    }

    /// Ends a sentence that starts with its key.
    pub(crate) fn state_in_words(&self) -> &'static str {
        match self.state {
            State::Claimed if self.unanswered == 0 => "is not sent",
            State::Claimed => "is in doubt",
            State::Accepted => "is accepted",
            State::Finished => "is finished",
            State::Refused => "was refused",
            State::Conflict => "is in conflict",
            State::Lost => "is lost",
            State::Released => "was released",
        }
    }

    pub(crate) fn check_position(&self, position: u32) -> Result<()> {
        if position < self.items {
            return Ok(());
        }
        Err(stale(format!("`{}` has no item {position}", self.key)))
    }
}

/// A claim was lost, or a step's guard failed.
pub fn stale(cause: impl Display) -> Error {
    let message = format!("the ledger is not as this command last read it: {cause}");
    Error::new(ErrorKind::Storage, STALE, message)
        .with_hint("run the command again: it starts from what the ledger holds now")
}

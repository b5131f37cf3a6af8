//! How the ledger's types lie in columns.

use renderonce_base::Result;
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

use super::driver::{Cell, FromCell, Row, Value, digest};
use super::fault;
use crate::model::{
    Ending, FirstSend, Lease, NewTake, Payload, Quote, Settings, State, Submission, TakeState,
    TakeVerdict,
};

/// What formats 1 and 2 stored on a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// The user has asked for a take after this one.
    Marked,
    TakenBack,
}

/// Which step a raw reply came with. The last of each kind is kept, so that a
/// later error cannot push out a success that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReplyKind {
    Error,
    Unreadable,
    Accepted,
    Refused,
    Conflict,
    Ending,
}

macro_rules! codes {
    ($type:ty { $($variant:ident = $code:literal),* }) => {
        impl From<$type> for Value<'_> {
            fn from(value: $type) -> Self {
                Self::Integer(Some(match value { $(<$type>::$variant => $code),* }))
            }
        }

        impl FromCell<'_> for $type {
            #[inline]
            fn from_cell(cell: Cell<'_>) -> Option<Self> {
                match cell {
                    $(Cell::Integer($code) => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

// These are stored, and SQL names some of them by their numbers.
codes! { State {
    Claimed = 0, Accepted = 1, Finished = 2, Refused = 3, Conflict = 4, Lost = 5, Released = 6
} }
codes! { TakeState { Pending = 0, Done = 1, Failed = 2, Canceled = 3, Refused = 4, Empty = 5 } }
codes! { Mark { Marked = 1, TakenBack = 2 } }
codes! { TakeVerdict { Approved = 1, Rejected = 2 } }
codes! { ReplyKind {
    Error = 0, Unreadable = 1, Accepted = 2, Refused = 3, Conflict = 4, Ending = 5
} }

/// A take, with its row's id borrowed.
#[derive(Clone, Copy)]
pub(super) struct TakeRow<'a> {
    pub(super) position: u32,
    pub(super) fingerprint: Fingerprint,
    pub(super) number: u32,
    pub(super) state: TakeState,

    pub(super) row_id: &'a str,
}

impl<'a> TakeRow<'a> {
    pub(super) fn of(take: &'a NewTake) -> Self {
        Self {
            position: take.position,
            fingerprint: take.fingerprint,
            number: take.number,
            state: TakeState::Pending,
            row_id: &take.row_id,
        }
    }

    pub(super) fn claimed(&self) -> NewTake {
        NewTake {
            position: self.position,
            fingerprint: self.fingerprint,
            number: self.number,
            row_id: self.row_id.to_owned(),
        }
    }

    #[inline]
    pub(super) fn read(row: &mut Row<'a>) -> Result<Self> {
        Ok(Self {
            position: row.next()?,
            fingerprint: row.next()?,
            number: row.next()?,
            state: row.next()?,

            row_id: row.next()?,
        })
    }
}

/// A submission, after its number.
pub(super) fn submission(row: &mut Row) -> Result<(i64, Submission)> {
    let number = row.next()?;
    let submission = Submission {
        key: row.next()?,
        state: row.next()?,
        items: row.next()?,
        unanswered: row.next()?,
        first_send: Option::zip(row.next()?, row.next::<Option<String>>()?)
            .map(|(at_ms, sender)| FirstSend { at_ms, sender }),
        is_unreadable: row.next()?,
        service_id: row.next()?,
        status_route: row.next()?,
        error: row.next()?,
        claimed_ms: row.next()?,
        quote: Option::zip(row.next()?, row.next()?).map(|(settings, micros)| Quote {
            settings: Settings(settings),
            price: Usd::from_micros(micros),
        }),
        former_id: row.next()?,
        has_service_ids: row.next()?,
        lacks_body: row.next()?,
        is_single: row.next()?,
        lease: Option::zip(row.next()?, row.next()?).map(|(holder, at_ms)| Lease { holder, at_ms }),
    };
    Ok((number, submission))
}

pub(super) fn ending(row: &mut Row) -> Result<Ending> {
    Ok(upgraded(Ending {
        position: row.next()?,
        state: row.next()?,
        cost: row.next::<Option<u64>>()?.map(Usd::from_micros),
        is_cost_pending: row.next()?,
        run_id: row.next()?,
        error: row.next()?,
        // Boxing drops the spare room, which is most of the memory of a million endings.
        files: serde_json::from_str::<Box<[_]>>(row.next()?)
            .map_err(fault::damaged)?
            .into(),
        charged_ms: row.next()?,
    }))
}

/// Format 1 had no state for a render with no file. It stored a failure with exactly this error.
pub(super) fn upgraded(mut ending: Ending) -> Ending {
    const EMPTY_IN_FORMAT_1: &str =
        "the service completed it, but its reply names no file; the ledger keeps the reply";
    if ending.state == TakeState::Failed && ending.error.as_deref() == Some(EMPTY_IN_FORMAT_1) {
        ending.state = TakeState::Empty;
    }
    ending
}

/// A payload, if its bytes are those that were claimed under `key`.
pub(super) fn payload(row: &mut Row, key: &IdempotencyKey) -> Result<Payload> {
    let claimed: [u8; 32] = row.next()?;
    let payload = Payload {
        route: row.next()?,
        body: row.next()?,
    };
    if payload_digest(key, &payload) != claimed {
        return Err(fault::damaged(format!(
            "the body of `{key}` is not the one that was claimed"
        )));
    }
    Ok(payload)
}

pub(super) fn payload_digest(key: &IdempotencyKey, payload: &Payload) -> [u8; 32] {
    digest(&[key.as_str(), &payload.route, &payload.body])
}

/// What tells one alias from another.
pub(super) fn pair(row_id: &str, item: &Fingerprint) -> [u8; 32] {
    digest(&[row_id.as_bytes(), item.as_bytes()])
}

/// What it adds to its scope's count of accepted items.
pub(super) fn accepted_items(submission: &Submission) -> i64 {
    if submission.service_id.is_some() {
        submission.items.into()
    } else {
        0
    }
}

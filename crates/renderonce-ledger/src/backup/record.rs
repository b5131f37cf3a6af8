//! A submission as one line of a backup. What format 2 added is left out where it is not known.

use std::collections::BTreeSet;
use std::ops::{Not, RangeInclusive};

use renderonce_base::Result;
use renderonce_keys::IdempotencyKey;
use renderonce_sume::Usd;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::driver::values;
use crate::fault;
use crate::model::{
    Ending, File, FirstSend, Payload, Quote, Settings, State, Submission, TakeState,
};
use crate::reader::{InOrder, Reader};
use crate::rows::{self, Hex, Mark, ReplyKind, TakeRow};

/// A submission with all that belongs to it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    #[serde(serialize_with = "write_key", deserialize_with = "read_key")]
    pub(super) key: IdempotencyKey,
    state: State,
    items: u32,
    unanswered: u32,
    first_send: Option<FirstSend>,
    is_unreadable: bool,
    service_id: Option<String>,
    status_route: Option<String>,
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claimed_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<Settings>,
    #[serde(skip_serializing_if = "Option::is_none")]
    quote_micros: Option<u64>,
    route: String,
    body: String,
    pub(super) digest: Hex,
    pub(super) takes: Vec<TakeRecord>,
    endings: Vec<EndingRecord>,
    pub(super) replies: Vec<Reply>,
}

/// Its state is that of the ending at its position, or else pending.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TakeRecord {
    pub(super) position: u32,
    pub(super) fingerprint: Hex,
    pub(super) number: u32,
    pub(super) row_id: String,
    is_marked: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_mark_taken_back: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EndingRecord {
    position: u32,
    state: TakeState,
    run_id: Option<String>,
    artifacts: Vec<File>,
    cost_micros: Option<u64>,
    is_cost_pending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    charged_ms: Option<u64>,
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    pub(super) kind: ReplyKind,
    pub(super) position: u32,
    pub(super) body: String,
}

impl Record {
    /// The submissions of these numbers, each after its number.
    pub(super) fn read(
        reader: &mut Reader,
        numbers: &RangeInclusive<i64>,
    ) -> Result<Vec<(i64, Self)>> {
        let mut submissions = reader.submissions(numbers)?;
        let range = values![reader.scope, *numbers.start(), *numbers.end()];
        let mut known = InOrder(&mut submissions);
        let mut records = reader.driver.all(
            "SELECT submission, digest, route, body FROM payloads
            WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3 ORDER BY submission",
            &range,
            |row| {
                let number = row.next()?;
                let submission = known.get(number)?.clone();
                let payload = rows::payload(row, &submission.key)?;
                Ok((number, Self::new(submission, payload)))
            },
        )?;
        if records.len() != submissions.len() {
            return Err(fault::damaged("the body of a submission is missing"));
        }

        let mut owners = InOrder(&mut records);
        reader.takes(numbers, |number, take| {
            owners.get(number)?.takes.push(TakeRecord {
                position: take.position,
                fingerprint: take.fingerprint.into(),
                number: take.number,
                row_id: take.row_id.to_owned(),
                is_marked: take.mark == Mark::Marked,
                is_mark_taken_back: take.mark == Mark::TakenBack,
            });
            Ok(())
        })?;
        let mut owners = InOrder(&mut records);
        reader.endings(numbers, |number, ending| {
            owners.get(number)?.endings.push(EndingRecord {
                position: ending.position,
                state: ending.state,
                run_id: ending.run_id,
                artifacts: ending.files,
                charged_ms: ending.charged_ms,
                cost_micros: ending.cost.map(Usd::micros),
                is_cost_pending: ending.is_cost_pending,
                error: ending.error,
            });
            Ok(())
        })?;
        let mut owners = InOrder(&mut records);
        reader.driver.query(
            "SELECT submission, kind, position, body FROM replies
            WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3 ORDER BY submission, kind, position",
            &range,
            &mut |row| {
                let replies = &mut owners.get(row.next()?)?.replies;
                replies.push(Reply {
                    kind: row.next()?,
                    position: row.next()?,
                    body: row.next()?,
                });
                Ok(())
            },
        )?;
        Ok(records)
    }

    fn new(submission: Submission, payload: Payload) -> Self {
        Self {
            digest: Hex(rows::payload_digest(&submission.key, &payload)),
            key: submission.key,
            state: submission.state,
            items: submission.items,
            unanswered: submission.unanswered,
            first_send: submission.first_send,
            is_unreadable: submission.is_unreadable,
            service_id: submission.service_id,
            status_route: submission.status_route,
            error: submission.error,
            claimed_ms: submission.claimed_ms,
            settings: submission.quote.map(|quote| quote.settings),
            quote_micros: submission.quote.map(|quote| quote.price.micros()),
            route: payload.route,
            body: payload.body,
            takes: Vec::new(),
            endings: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub(super) fn submission(&self) -> Submission {
        Submission {
            key: self.key.clone(),
            state: self.state,
            items: self.items,
            unanswered: self.unanswered,
            first_send: self.first_send.clone(),
            is_unreadable: self.is_unreadable,
            service_id: self.service_id.clone(),
            status_route: self.status_route.clone(),
            error: self.error.clone(),
            claimed_ms: self.claimed_ms,
            quote: Option::zip(self.settings, self.quote_micros).map(|(settings, micros)| Quote {
                settings,
                price: Usd::from_micros(micros),
            }),
        }
    }

    pub(super) fn payload(&self) -> Payload {
        Payload {
            route: self.route.clone(),
            body: self.body.clone(),
        }
    }

    pub(super) fn endings(&self) -> impl Iterator<Item = Ending> {
        let endings = self.endings.iter().map(|ending| Ending {
            position: ending.position,
            state: ending.state,
            run_id: ending.run_id.clone(),
            files: ending.artifacts.clone(),
            charged_ms: ending.charged_ms,
            cost: ending.cost_micros.map(Usd::from_micros),
            is_cost_pending: ending.is_cost_pending,
            error: ending.error.clone(),
        });
        endings.map(rows::upgraded)
    }

    /// What makes it a record that no ledger could have held.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let are_distinct_items = |positions: Vec<u32>| {
            let mut seen = BTreeSet::new();
            positions
                .into_iter()
                .all(|position| position < self.items && seen.insert(position))
        };
        let is_id_right = match self.state {
            State::Accepted | State::Finished | State::Lost => self.service_id.is_some(),
            State::Claimed | State::Refused | State::Conflict => self.service_id.is_none(),
            State::Released => true,
        };
        if rows::payload_digest(&self.key, &self.payload()) != self.digest.0 {
            Some("has a key, route or body other than the one that was claimed")
        } else if !is_id_right || self.submission().is_unsent() {
            Some("has a state that does not fit its id or its count of sends")
        } else if !are_distinct_items(self.takes.iter().map(|take| take.position).collect())
            || !are_distinct_items(self.endings.iter().map(|ending| ending.position).collect())
        {
            Some("has a position twice, or past its last item")
        } else if self.takes.iter().any(|take| take.number == 0) {
            Some("has a take numbered 0")
        } else if self
            .endings
            .iter()
            .any(|ending| ending.state == TakeState::Pending)
        {
            Some("has an ending that is pending")
        } else {
            None
        }
    }
}

impl TakeRecord {
    /// As it is before its ending is stored.
    pub(super) fn row(&self) -> TakeRow<'_> {
        TakeRow {
            position: self.position,
            fingerprint: self.fingerprint.into(),
            number: self.number,
            state: TakeState::Pending,
            mark: match (self.is_marked, self.is_mark_taken_back) {
                (true, _) => Mark::Marked,
                (_, true) => Mark::TakenBack,
                _ => Mark::Unmarked,
            },
            row_id: &self.row_id,
        }
    }
}

fn write_key<S: Serializer>(key: &IdempotencyKey, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(key.as_str())
}

fn read_key<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IdempotencyKey, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(D::Error::custom)
}

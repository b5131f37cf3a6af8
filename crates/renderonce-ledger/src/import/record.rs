//! A submission as the importer takes it, which is also one line of a backup. What a later format
//! added is left out where it is not known.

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
use crate::model::{Hex, NewTake};
use crate::older::OlderRecords;
use crate::reader::{InOrder, Reader};
use crate::rows::Mark;
use crate::rows::{self, ReplyKind, TakeRow};

/// A submission with all that belongs to it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    #[serde(serialize_with = "write_key", deserialize_with = "read_key")]
    pub(crate) key: IdempotencyKey,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    former_id: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    has_service_ids: bool,
    route: String,
    body: String,
    pub(crate) digest: Hex,
    pub(crate) takes: Vec<TakeRecord>,
    endings: Vec<EndingRecord>,
    pub(crate) replies: Vec<Reply>,
}

/// Its state is that of the ending at its position, or else pending.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TakeRecord {
    pub(crate) position: u32,
    pub(crate) fingerprint: Hex,
    pub(crate) number: u32,
    pub(crate) row_id: String,
    /// These two are of formats 1 and 2.
    #[serde(default, skip_serializing)]
    is_marked: bool,
    #[serde(default, skip_serializing)]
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
pub(crate) struct Reply {
    pub(crate) kind: ReplyKind,
    pub(crate) position: u32,
    pub(crate) body: String,
}

impl Record {
    /// The submissions of these numbers, each after its number.
    pub(crate) fn read(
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
            owners.get(number)?.takes.push(TakeRecord::new(take));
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

    /// What a receipt tells.
    pub(crate) fn of_receipt(submission: Submission, takes: &[NewTake]) -> Self {
        let takes = takes.iter().map(|take| TakeRecord::new(TakeRow::of(take)));
        Self {
            takes: takes.collect(),
            ..Self::new(submission, Payload::default())
        }
    }

    /// Adds its takes' marks and states to what a backup of format 1 or 2 holds.
    pub(crate) fn note_marks(&self, older: &mut OlderRecords) {
        let endings: Vec<Ending> = self.endings().collect();
        for take in &self.takes {
            let place = (take.fingerprint.into(), take.number);
            let ending = endings.iter().find(|it| it.position == take.position);
            older
                .states
                .get_or_insert_default()
                .insert(place, ending.map_or(TakeState::Pending, |it| it.state));
            let mark = (take.is_marked.then_some(Mark::Marked))
                .or(take.is_mark_taken_back.then_some(Mark::TakenBack));
            older.marks.extend(mark.map(|mark| (place, mark)));
        }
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
            former_id: submission.former_id,
            has_service_ids: submission.has_service_ids,

            route: payload.route,
            body: payload.body,
            takes: Vec::new(),
            endings: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub(crate) fn submission(&self) -> Submission {
        Submission {
            is_single: false,
            lease: None,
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
            former_id: self.former_id.clone(),
            has_service_ids: self.has_service_ids,
            lacks_body: self.body.is_empty(),
            quote: Option::zip(self.settings, self.quote_micros).map(|(settings, micros)| Quote {
                settings,
                price: Usd::from_micros(micros),
            }),
        }
    }

    pub(crate) fn payload(&self) -> Payload {
        Payload {
            route: self.route.clone(),
            body: self.body.clone(),
        }
    }

    pub(crate) fn endings(&self) -> impl Iterator<Item = Ending> {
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
    pub(crate) fn flaw(&self) -> Option<&'static str> {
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
    fn new(take: TakeRow<'_>) -> Self {
        Self {
            position: take.position,
            fingerprint: take.fingerprint.into(),
            number: take.number,
            row_id: take.row_id.to_owned(),
            is_marked: false,
            is_mark_taken_back: false,
        }
    }

    /// As it is before its ending is stored.
    pub(crate) fn row(&self) -> TakeRow<'_> {
        TakeRow {
            position: self.position,
            fingerprint: self.fingerprint.into(),
            number: self.number,
            state: TakeState::Pending,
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

//! The lines of a backup. Users keep these files for good: only a new version may change them.

use std::collections::BTreeSet;
use std::io::{self, BufRead};
use std::ops::RangeInclusive;

use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::{Artifact, Usd};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Result;
use crate::ledger::driver::values;
use crate::ledger::reader::{InOrder, Reader};
use crate::ledger::rows::{self, ReplyKind, TakeRow};
use crate::ledger::{Ending, FirstSend, Payload, State, Submission, TakeState, fault};

pub(super) const VERSION: u64 = 1;

/// Bounds what is read of a file that is no backup.
const HEADER_BYTES_MAX: u64 = 64 * 1024;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(rename = "renderonce_backup")]
    pub(super) version: u64,
    pub(super) origin: Option<String>,
}

impl Header {
    /// `None` if `file` does not start as a backup does.
    pub(super) fn read(file: impl BufRead) -> io::Result<Option<Self>> {
        let mut line = Vec::new();
        file.take(HEADER_BYTES_MAX).read_until(b'\n', &mut line)?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        Ok(serde_json::from_slice(line).ok())
    }
}

/// Any later line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Line {
    Upload {
        sha256: String,
        url: String,
    },
    /// Whose are the submissions, keeps and aliases that follow.
    Scope {
        campaign: String,
        target: String,
    },
    Submission(Box<Record>),
    Keep {
        row_id: String,
        item: Hex,
        render: Hex,
    },
    Alias {
        row_id: String,
        item: Hex,
    },
    /// The last line, with how many the file has.
    End {
        lines: u64,
    },
}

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
    pub(super) is_marked: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EndingRecord {
    position: u32,
    state: TakeState,
    run_id: Option<String>,
    artifacts: Vec<Artifact>,
    cost_micros: Option<u64>,
    is_cost_pending: bool,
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
                is_marked: take.is_marked,
            });
            Ok(())
        })?;
        let mut owners = InOrder(&mut records);
        reader.endings(numbers, |number, ending| {
            owners.get(number)?.endings.push(EndingRecord {
                position: ending.position,
                state: ending.state,
                run_id: ending.run_id,
                artifacts: ending.artifacts,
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
        }
    }

    pub(super) fn payload(&self) -> Payload {
        Payload {
            route: self.route.clone(),
            body: self.body.clone(),
        }
    }

    pub(super) fn endings(&self) -> impl Iterator<Item = Ending> {
        self.endings.iter().map(|ending| Ending {
            position: ending.position,
            state: ending.state,
            run_id: ending.run_id.clone(),
            artifacts: ending.artifacts.clone(),
            cost: ending.cost_micros.map(Usd::from_micros),
            is_cost_pending: ending.is_cost_pending,
            error: ending.error.clone(),
        })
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
        } else if !is_id_right || rows::is_unsent(&self.submission()) {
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
            is_marked: self.is_marked,
            row_id: &self.row_id,
        }
    }
}

/// A SHA-256, written as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hex(#[serde(with = "hex")] [u8; 32]);

impl From<Fingerprint> for Hex {
    fn from(fingerprint: Fingerprint) -> Self {
        Self(*fingerprint.as_bytes())
    }
}

impl From<Hex> for Fingerprint {
    fn from(hex: Hex) -> Self {
        Self::from_bytes(hex.0)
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

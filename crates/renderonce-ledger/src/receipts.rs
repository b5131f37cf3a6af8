//! Lines outside the ledger for each submission. Receipts tell a lost ledger from an empty one, and
//! hold enough to rebuild it.
//!
//! The file is only ever appended to, and the order of its lines means nothing, so it stays right
//! when git joins two people's lines.

mod compare;
mod facts;
mod read;

use std::ops::Not;

use renderonce_base::Scope;
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

pub use self::compare::{Adopted, Missing};
use self::facts::FactLine;
pub use self::facts::Facts;
use crate::model::{FirstSend, Hex, NewTake, Payload, Quote, Settings, State, Submission};
use crate::rows::payload_digest;

/// One line, or all that the lines tell of one submission. Version 1 had only the first four members.
///
/// A chunk has a line before it is sent, with `sender` and `digest`. A later line has either its
/// `submission_id`, or `is_closed` if the service has nothing of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub(crate) campaign: String,
    pub target: String,
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submission_id: Option<String>,
    /// 2 also for a line of today about a submission whose takes have their ids from its key.
    #[serde(default)]
    version: u32,
    pub origin: Option<String>,
    /// When it was claimed, since 1970. With the key, it tells which lines belong together.
    pub at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_route: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    former_id: Option<String>,
    /// The tag of the API key that it is sent with.
    #[serde(skip_serializing_if = "Option::is_none")]
    sender: Option<String>,
    /// Of its key, route and body.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Hex>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_closed: bool,
    /// Its settings, and the price of a render in millionths of a dollar.
    #[serde(skip_serializing_if = "Option::is_none")]
    quote: Option<(Settings, u64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<u32>,
    /// By position: the fingerprint, the take's number and the row's id. Null for a take that was
    /// given up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    takes: Vec<Option<(Hex, u32, String)>>,

    /// The file that is written has a whole line of it.
    #[serde(skip)]
    is_written: bool,
    /// Nothing is known of its item. It is remembered as given up, until a row gives its key.
    #[serde(skip)]
    is_unmatched_job: bool,
}

impl Receipt {
    /// A line that only names a submission.
    pub(crate) fn naming(scope: &Scope, submission: &Submission) -> Self {
        Self {
            campaign: scope.campaign.clone(),
            target: scope.target.clone(),
            key: submission.sent_key().to_owned(),
            submission_id: submission.service_id.clone(),
            version: if submission.has_service_ids { 3 } else { 2 },
            at_ms: submission.claimed_ms,
            ..Self::default()
        }
    }

    /// The line of a submission that is accepted, or with its `payload` of one that is being sent.
    pub(crate) fn whole(
        scope: &Scope,
        origin: &str,
        submission: &Submission,
        payload: Option<&Payload>,
        takes: &[NewTake],
    ) -> Self {
        let line = Self {
            origin: Some(origin.to_owned()),
            // A query may hold a token, and this file is committed.
            status_route: submission
                .status_route
                .clone()
                .filter(|it| !it.contains('?')),
            former_id: submission.former_id.clone(),
            sender: payload
                .and(submission.first_send.as_ref())
                .map(|it| it.sender.clone()),
            digest: payload.map(|it| Hex(payload_digest(&submission.key, it))),
            quote: submission.quote.map(|it| (it.settings, it.price.micros())),
            ..Self::naming(scope, submission)
        };
        line.with_takes(submission.items, takes)
    }

    /// What the service's list of jobs tells of one.
    pub fn of_job(scope: &Scope, key: &IdempotencyKey, id: &str, at_ms: Option<u64>) -> Self {
        Self {
            campaign: scope.campaign.clone(),
            target: scope.target.clone(),
            key: key.to_string(),
            submission_id: Some(id.to_owned()),
            version: 3,
            at_ms,
            ..Self::default()
        }
    }

    #[must_use]
    pub fn with_takes(mut self, items: u32, takes: &[NewTake]) -> Self {
        (self.items, self.takes) = (Some(items), vec![None; items as usize]);
        for take in takes {
            if let Some(place) = self.takes.get_mut(take.position as usize) {
                *place = Some((take.fingerprint.into(), take.number, take.row_id.clone()));
            }
        }
        self
    }

    /// For a job whose item no row has.
    #[must_use]
    pub fn as_unmatched_job(&self) -> Self {
        Self {
            is_unmatched_job: true,
            ..self.clone().with_takes(1, &[])
        }
    }

    /// Whether it tells what its submission held. Version 1 does not, nor a line that is cut short.
    pub fn names_items(&self) -> bool {
        !self.takes.is_empty()
    }

    pub fn takes(&self) -> Vec<NewTake> {
        let takes = (0..).zip(&self.takes).filter_map(|(position, take)| {
            let (fingerprint, number, row_id) = take.clone()?;
            Some(NewTake {
                position,
                fingerprint: fingerprint.into(),
                number: number.max(1),
                row_id,
            })
        });
        takes.collect()
    }

    pub fn items(&self) -> impl Iterator<Item = Fingerprint> {
        self.takes.iter().flatten().map(|take| take.0.into())
    }

    /// Whether `payload` is, byte for byte, what was sent under `key`.
    pub fn was_sent_as(&self, key: &IdempotencyKey, payload: &Payload) -> bool {
        self.digest == Some(Hex(payload_digest(key, payload)))
    }

    /// Its submission, as far as it tells of it. `None` if its key is not one.
    pub(crate) fn submission(&self) -> Option<Submission> {
        let is_doubt = self.submission_id.is_none();
        let first_send = FirstSend {
            at_ms: self.at_ms.unwrap_or(0),
            sender: self.sender.clone().unwrap_or_default(),
        };
        Some(Submission {
            key: self.key.parse().ok()?,
            state: match (is_doubt, self.is_unmatched_job) {
                (true, _) => State::Claimed,
                (false, true) => State::Released,
                (false, false) => State::Accepted,
            },
            items: self.takes.len() as u32,
            unanswered: is_doubt.into(),
            first_send: is_doubt.then_some(first_send),
            is_unreadable: false,
            service_id: self.submission_id.clone(),
            former_id: self.former_id.clone(),
            status_route: self.status_route.clone(),
            error: None,
            claimed_ms: self.at_ms,
            quote: self.quote.map(|(settings, micros)| Quote {
                settings,
                price: Usd::from_micros(micros),
            }),
            has_service_ids: self.version >= 3,
            lacks_body: true,
            is_single: false,
            lease: None,
        })
    }
}

/// A job that was in doubt is found in the account's list, but queues cannot be listed.
pub(crate) fn has_line_before_sending(scope: &Scope) -> bool {
    scope.is_format()
}

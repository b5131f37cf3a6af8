//! A decision: the one kind of record that says which take a row uses, and whether it owes another.

use std::fmt;
use std::ops::Not;

use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use super::ids::as_hex;

/// One decision. It is never changed or removed, and two with the same content are one.
/// The ledger, a backup and the decisions file all hold it as this JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// The campaign's target at the time. Under another, only its verdict counts.
    pub target: String,
    /// When it was made, since 1970, by its maker's clock.
    pub at_ms: u64,
    /// Its place in the order of decisions, where that is not `at_ms`: it comes after all that
    /// its maker had seen, however the clocks differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub order_ms: Option<u64>,
    pub kind: Kind,
    /// The row that it was made on.
    pub row: String,
    /// That row's item.
    #[serde(with = "as_hex")]
    pub item: Fingerprint,
    pub take: TakeName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asks: Option<Ask>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The one picture of the take that is approved, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<u32>,
    /// The name of the person or the check that made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_by_check: bool,
    /// It was made on all rows at once, so nobody need have seen the take.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_of_all: bool,
    /// The row's latest decision, as its maker saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<DecisionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The row uses the take, and owes nothing.
    Approve,
    /// The take is not to be used.
    Reject,
    /// The take has no verdict, and its rejection asks for nothing.
    Clear,
    /// The row uses the take, unless that is rejected.
    Keep,
    /// Asks for another take after a good one.
    Redo,
    /// Asks for another take after a failed one.
    Retry,
    /// Takes back every request for another take: the row stays with this one, whatever its verdict.
    Settle,
    /// The decision that it has `seen` counts as never made.
    Undo,
}

/// A request for another take of a decision's item. It names the take to follow, so however often
/// and wherever it is read, it buys one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// The number of the item's last take, or 0. Any later take answers the request.
    pub after: u32,
    /// The number of its last good take, or 0. If a later one turns out to be good, as when its
    /// files come late, nothing is bought.
    pub after_good: u32,
}

/// A take, as every clone knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TakeName {
    #[serde(with = "as_hex")]
    pub item: Fingerprint,
    /// 0 names no take, but the one that `item` shows.
    pub number: u32,
    /// The service's id for its queue or job, and its place there. A take that was refused has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<(String, u32)>,
}

impl TakeName {
    /// Whichever take `item` shows.
    pub fn shown_by(item: Fingerprint) -> Self {
        Self {
            item,
            number: 0,
            at: None,
        }
    }
}

/// A person's or a check's word on a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeVerdict {
    /// It is the one to use.
    Approved,
    /// It is not to be used.
    Rejected,
}

impl TakeVerdict {
    /// Its name in JSON and in exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Rejected => "rejected",
        }
    }
}

impl Kind {
    /// The kind of decision that gives a take this verdict, or none.
    pub fn giving(verdict: Option<TakeVerdict>) -> Self {
        match verdict {
            Some(TakeVerdict::Approved) => Self::Approve,
            Some(TakeVerdict::Rejected) => Self::Reject,
            None => Self::Clear,
        }
    }
}

impl Decision {
    /// One by nobody, which has seen no other and asks for nothing.
    pub fn new(
        kind: Kind,
        target: &str,
        (row, item): (&str, Fingerprint),
        take: TakeName,
        at_ms: u64,
    ) -> Self {
        Self {
            target: target.to_owned(),
            at_ms,
            order_ms: None,
            kind,
            row: row.to_owned(),
            item,
            take,
            asks: None,
            reason: None,
            file: None,
            by: None,
            is_by_check: false,
            is_of_all: false,
            seen: None,
        }
    }

    pub fn verdict(&self) -> Option<TakeVerdict> {
        match self.kind {
            Kind::Approve => Some(TakeVerdict::Approved),
            Kind::Reject => Some(TakeVerdict::Rejected),
            _ => None,
        }
    }

    /// Who gave its verdict, if it gives one.
    pub fn judge(&self) -> Option<&str> {
        self.verdict().and(self.by.as_deref())
    }

    /// Its place in the order of decisions.
    pub fn order(&self) -> u64 {
        self.order_ms.unwrap_or(self.at_ms)
    }

    pub fn with_order(self, order_ms: u64) -> Self {
        Self {
            order_ms: (order_ms != self.at_ms).then_some(order_ms),
            ..self
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("a decision has only text and numbers")
    }

    pub fn id(&self) -> DecisionId {
        DecisionId::of_json(&self.json())
    }
}

/// A digest of a decision's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DecisionId(#[serde(with = "hex")] pub(crate) [u8; 8]);

impl DecisionId {
    pub(crate) fn of_json(json: &str) -> Self {
        let hash = Fingerprint::of(json);
        Self(std::array::from_fn(|at| hash.as_bytes()[at]))
    }
}

impl fmt::Display for DecisionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

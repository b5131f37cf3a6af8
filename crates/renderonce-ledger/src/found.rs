//! The part of a ledger that a focus has led to.

use std::collections::{BTreeMap, BTreeSet};

use renderonce_keys::Fingerprint;

use crate::model::{Alias, Decision, DecisionId};

/// What a focus has led to, in each scope of one campaign, by the scope's id.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) items: BTreeSet<Fingerprint>,
    pub(crate) submissions: BTreeSet<(i64, i64)>,
    /// By their numbers.
    pub(crate) aliases: BTreeMap<(i64, i64), Alias>,
    pub(crate) decisions: BTreeMap<(i64, i64), (DecisionId, Decision)>,
}

impl Found {
    /// A scope's records, in the order of their numbers.
    pub(crate) fn of_scope<T: Clone>(records: &BTreeMap<(i64, i64), T>, scope: i64) -> Vec<T> {
        let own = records.range((scope, 0)..=(scope, i64::MAX));
        own.map(|(_, record)| record.clone()).collect()
    }

    /// The numbers of a scope's submissions.
    pub(crate) fn numbers(&self, scope: i64) -> impl Iterator<Item = i64> {
        let own = self.submissions.range((scope, 0)..=(scope, i64::MAX));
        own.map(|(_, number)| *number)
    }
}

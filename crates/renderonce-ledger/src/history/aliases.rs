//! Aliases as the receipts carry them. Without these a fresh checkout would take a row that was
//! renamed, and then edited, for a new product.

use renderonce_base::Result;
use renderonce_keys::Fingerprint;

use super::History;
use crate::Ledger;
use crate::model::{Alias, Fact, Hex};

const FACT_NAME: &str = "alias";

impl Fact {
    /// Its subject is the hash of the row's id, so that only a row's last alias stands.
    pub fn of_alias(alias: &Alias, at_ms: u64) -> Self {
        Self {
            item: Fingerprint::of(&alias.row_id),
            take: None,
            name: FACT_NAME.to_owned(),
            at_ms,
            value: serde_json::json!([alias.row_id, Hex::from(alias.item)]),
        }
    }
}

impl History {
    /// Reads those aliases too.
    pub fn with_shared_aliases(mut self, ledger: &mut Ledger) -> Result<Self> {
        let facts = ledger.facts(&self.scope.campaign, FACT_NAME)?;
        let alias = |fact: &Fact| {
            let (row_id, item): (String, Hex) =
                serde::Deserialize::deserialize(&fact.value).ok()?;
            let item = item.into();
            Some(Alias { row_id, item })
        };
        self.shared_aliases = facts.iter().filter_map(alias).collect();
        Ok(self)
    }
}

//! The review: what its page is told about a campaign, whether it is served or written to a file.
//! `review/page/types.d.ts` has the same shapes, as the page's script sees them.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

pub(crate) mod card;
pub mod index;
pub mod page;
mod paths;
pub(crate) mod search;
mod sent;
pub mod served;
pub mod server;
pub(crate) mod titles;
mod totals;
pub mod zip;

use std::path::Path;

use renderonce_campaign::Campaign;
use renderonce_catalog::{Catalog, Row};
use renderonce_ledger::Location;
use serde::Serialize;
use serde_json::Value;

/// What stays the same until the campaign file is edited.
#[derive(Serialize)]
pub struct About {
    name: String,
    target: String,
    sandbox: bool,
    /// The campaign file. It and `ledger` are absolute, so a copied command works in any folder.
    campaign: String,
    /// The ledger's file, if one was named.
    ledger: Option<String>,
    /// The ledger is a database whose URL may hold a password, and so is not in the page.
    ledger_is_remote: bool,
    matrix: Vec<String>,
    /// Each combination's value for each name of `matrix`.
    combinations: Vec<Vec<String>>,
}

impl About {
    pub fn new(campaign: &Campaign, catalog: &Catalog, named: Option<&Location>) -> Self {
        let absolute = |path: &Path| {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
            path.to_string_lossy().into_owned()
        };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let combinations = catalog.matrix().combinations();
        Self {
            name: campaign.name.clone(),
            target: campaign.scope().target,
            sandbox: campaign.is_sandbox,
            campaign: absolute(&campaign.path),
            ledger: named.and_then(Location::path).map(absolute),
            ledger_is_remote: named.is_some_and(|it| it.path().is_none()),
            matrix: catalog.matrix().names().to_vec(),
            combinations: combinations
                .map(|it| it.values().map(|(_, value)| text(value)).collect())
                .collect(),
        }
    }
}

/// What a decision names a row's item by. It need only differ from the row's other items.
pub(crate) fn short_fingerprint(row: Row<'_>) -> String {
    format!("{:.12}", row.fingerprint())
}

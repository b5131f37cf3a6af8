//! What the ledger knows to be published.

use hashbrown::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use renderonce_base::{Error, Result};
use renderonce_campaign::{Campaign, Destination};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Published, RowIndex, Take};
use renderonce_run::results::Results;
use url::Url;

/// Commas too are encoded, since shops put them between URLs.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'/');

pub struct Register {
    /// The start of every URL, with no slash at its end.
    base: String,
    by_item: HashMap<Fingerprint, Vec<Published>>,
}

impl Register {
    pub fn read(campaign: &Campaign, ledger: &mut Ledger) -> Result<Self> {
        let destination = campaign.destination();
        let known_as = destination.to_string();
        let mut by_item: HashMap<_, Vec<_>> = HashMap::new();
        for record in ledger.published(&campaign.scope())? {
            if record.destination == known_as && !record.name.is_empty() {
                by_item.entry(record.item).or_default().push(record);
            }
        }
        let base = match (campaign.public_url(), destination) {
            (Some(url), _) => url.to_string(),
            (None, Destination::Bucket { .. }) => known_as,
            (None, Destination::Folder(path)) => {
                let path = std::path::absolute(campaign.folder.join(path)).map_err(Error::file)?;
                Url::from_file_path(path).map_or(known_as, String::from)
            }
        };
        let base = base.trim_end_matches('/').replace(',', "%2C");
        Ok(Self { base, by_item })
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &Published> {
        self.by_item.values().flatten()
    }

    /// The name under which one file of a take was published for the row with this id.
    pub fn name(&self, id: &str, take: &Take, file: usize) -> Option<&str> {
        let records = self.by_item.get(&take.fingerprint)?;
        let is_it =
            |it: &&Published| (it.take, it.file as usize, &*it.row_id) == (take.number, file, id);
        Some(&records.iter().find(is_it)?.name)
    }

    /// The URLs of those files of a row's shown take that are published.
    pub(crate) fn urls(&self, results: &Results<'_>, row: RowIndex) -> Vec<String> {
        let Some((take, ending)) = results.shown(row) else {
            return Vec::new();
        };
        let id = results.standing.row(row).id();
        let names = (0..ending.files.len()).filter_map(|file| self.name(id, take, file));
        names.map(|name| self.url(name)).collect()
    }

    pub fn url(&self, name: &str) -> String {
        format!("{}/{}", self.base, utf8_percent_encode(name, ENCODED))
    }
}

//! What a runner is given to send: submissions by value, one at a time.

use renderonce_base::Result;
use renderonce_catalog::Upload;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{NewTake, RowIndex};

use crate::plan::keys::{Chunk, Keys, Name};

/// A submission that is not claimed yet.
pub(crate) struct Draft {
    pub(crate) chunk: Chunk,
    /// By position.
    pub(crate) items: Vec<DraftItem>,
}

pub(crate) struct DraftItem {
    pub(crate) take: NewTake,
    /// With the SHA-256 of each upload in the place of its URL.
    pub(crate) json: String,
    pub(crate) uploads: Vec<Upload>,
}

/// Drafts are made as their turn comes, so that a run of a million rows holds few bodies.
pub(crate) trait Supply {
    fn next(&mut self) -> Option<Draft>;

    /// What still goes of `chunk` without the items at these positions, under another key.
    fn without(&self, chunk: &Chunk, positions: &[u32]) -> Result<Option<Draft>>;

    /// The ids of the rows that have this item, and so get its files.
    fn rows_with(&self, item: &Fingerprint) -> Vec<String>;
}

impl Draft {
    pub(crate) fn of(chunk: Chunk, catalog: &renderonce_catalog::Catalog) -> Self {
        let items = (0..).zip(&chunk.entries).map(|(position, entry)| {
            let row = catalog.row(entry.row.get());
            DraftItem {
                take: NewTake {
                    position,
                    fingerprint: *row.fingerprint(),
                    number: entry.take,
                    row_id: row.id().to_owned(),
                },
                json: row.item().to_owned(),
                uploads: row.uploads().to_vec(),
            }
        });
        Self {
            items: items.collect(),
            chunk,
        }
    }
}

/// The chunks of a catalog's plan.
pub(crate) struct PlannedChunks<'a> {
    keys: Keys<'a>,
    chunks: std::vec::IntoIter<Chunk>,
    /// The valid rows, sorted by fingerprint. Empty if nothing is downloaded.
    rows_by_item: Vec<RowIndex>,
}

impl<'a> PlannedChunks<'a> {
    pub(crate) fn new(keys: Keys<'a>, chunks: Vec<Chunk>) -> Self {
        let rows = keys
            .catalog
            .by_id()
            .iter()
            .filter(|_| keys.campaign.download);
        let mut rows_by_item: Vec<_> = rows.copied().map(RowIndex).collect();
        rows_by_item.sort_unstable_by_key(|row| keys.catalog.row(row.get()).fingerprint());
        Self {
            keys,
            chunks: chunks.into_iter(),
            rows_by_item,
        }
    }
}

impl Supply for PlannedChunks<'_> {
    fn next(&mut self) -> Option<Draft> {
        Some(Draft::of(self.chunks.next()?, self.keys.catalog))
    }

    fn without(&self, chunk: &Chunk, positions: &[u32]) -> Result<Option<Draft>> {
        let rest = (0..)
            .zip(&chunk.entries)
            .filter(|(at, _)| !positions.contains(at));
        let rest: Vec<_> = rest.map(|(_, entry)| *entry).collect();
        if !rest.iter().any(|entry| entry.is_owed) {
            return Ok(None);
        }
        let name = chunk.name.clone().map(|name| Name {
            nth: name.nth + 1,
            ..*name
        });
        Ok(Some(Draft::of(
            self.keys.chunk(rest, name)?,
            self.keys.catalog,
        )))
    }

    fn rows_with(&self, item: &Fingerprint) -> Vec<String> {
        let row = |row: &RowIndex| self.keys.catalog.row(row.get());
        let first = self
            .rows_by_item
            .partition_point(|it| row(it).fingerprint() < item);
        let rows = self.rows_by_item[first..].iter().map(row);
        let rows = rows.take_while(|row| row.fingerprint() == item);
        rows.map(|row| row.id().to_owned()).collect()
    }
}

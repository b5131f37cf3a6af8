//! From owed rows to chunks, in each of the three `on_edit` modes.

use hashbrown::hash_table::Entry::Vacant;
use hashbrown::{HashMap, HashSet, HashTable};
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::{Fingerprint, IdempotencyKey};

use super::Selection;
use super::keys::{Keys, Name};
use crate::campaign::OnEdit;
use crate::error::Result;
use crate::history::hash;
use crate::ledger::TakeState;
use crate::standing::Standing;
use crate::{Campaign, RowStatus};

/// A submission that is planned. It is never empty.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub(crate) key: IdempotencyKey,
    pub(crate) name: Option<Box<Name>>,
    pub(crate) entries: Vec<Entry>,
}

/// One item of a chunk.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) row: u32,
    /// Its take's number. A stale plan has stale numbers, and so loses its claim.
    ///
    /// An item that a chunk holds twice is paid for twice, and gets two takes: with one,
    /// a failure of the first would hide the second's render, and `retry` would pay again.
    pub(crate) take: u32,
    /// Otherwise it is sent only because its chunk is sent whole.
    pub(crate) is_owed: bool,
}

impl Entry {
    pub(crate) fn row(self, catalog: &Catalog) -> Row<'_> {
        catalog.row(self.row as usize)
    }
}

impl Chunk {
    pub(crate) fn first<'a>(&self, catalog: &'a Catalog) -> Row<'a> {
        self.entries[0].row(catalog)
    }
}

pub(crate) struct Work {
    pub(crate) chunks: Vec<Chunk>,
    /// Edited chunks whose named keys are spent.
    pub(crate) conflicts: Vec<Chunk>,
    /// How many owed rows are served by another row's render.
    pub(crate) sharing: usize,
}

pub(super) fn cut(
    campaign: &Campaign,
    standing: &Standing<'_>,
    selection: &Selection,
) -> Result<Work> {
    let cutter = Cutter {
        campaign,
        standing,
        keys: Keys {
            campaign,
            catalog: standing.catalog,
            history: standing.history,
        },
    };
    let is_whole = selection.limit.is_none() && selection.only.is_empty();
    let mut work = Work {
        chunks: Vec::new(),
        conflicts: Vec::new(),
        sharing: 0,
    };
    let mut planned = HashMap::new();
    if campaign.chunks.on_edit != OnEdit::RenderRow {
        cutter.whole_chunks(&mut work, &mut planned)?;
        if !is_whole {
            // A selection narrows what is paid for. It is no way round a conflict.
            work.chunks.clear();
            planned.clear();
        }
    }

    let only: HashSet<usize> = selection
        .only
        .iter()
        .map(|id| standing.find(id))
        .collect::<Result<_>>()?;
    let is_wanted = |&row: &usize| {
        standing.statuses[row].is_owed()
            && (only.is_empty() || only.contains(&row))
            && (planned.is_empty()
                || !planned.contains_key(standing.catalog.row(row).fingerprint()))
    };
    let wanted: Vec<u32> = standing
        .catalog
        .by_id()
        .iter()
        .copied()
        .filter(|&row| is_wanted(&(row as usize)))
        .collect();
    let mut rows = cutter.distinct(&wanted);
    work.sharing = wanted.len() - rows.len();
    rows.truncate(selection.limit.unwrap_or(usize::MAX));
    cutter.sort_by_group(&mut rows);
    let runs: Vec<&[u32]> = cutter
        .groups(&rows)
        .flat_map(|group| cutter.cut_group(group))
        .collect();
    work.chunks.extend(cutter.keys.chunks_of_owed(&runs)?);
    Ok(work)
}

struct Cutter<'a> {
    campaign: &'a Campaign,
    standing: &'a Standing<'a>,
    keys: Keys<'a>,
}

impl<'a> Cutter<'a> {
    fn row(&self, row: u32) -> Row<'a> {
        self.standing.catalog.row(row as usize)
    }

    /// Of `rows`, which are in id order, the first that has each item.
    fn distinct(&self, rows: &[u32]) -> Vec<u32> {
        let item = |&row: &u32| self.row(row).fingerprint();
        // Gathered in a loop of their own, in which the cache misses overlap.
        let hashes: Vec<u64> = rows.iter().map(|row| hash(item(row))).collect();
        let mut seen = HashTable::with_capacity(rows.len());
        let mut firsts = Vec::with_capacity(rows.len());
        for (row, &row_hash) in rows.iter().zip(&hashes) {
            if let Vacant(entry) = seen.entry(
                row_hash,
                |other| item(other) == item(row),
                |other| hash(item(other)),
            ) {
                entry.insert(*row);
                firsts.push(*row);
            }
        }
        firsts
    }

    fn has_groups(&self) -> bool {
        let catalog = self.standing.catalog;
        (0..catalog.len()).any(|row| !catalog.row(row).group().is_empty())
    }

    /// The sort is stable, so rows stay in id order inside a group.
    fn sort_by_group(&self, rows: &mut [u32]) {
        if self.has_groups() {
            rows.sort_by_key(|&row| self.row(row).group());
        }
    }

    fn groups<'r>(&self, rows: &'r [u32]) -> impl Iterator<Item = &'r [u32]> {
        let has_groups = self.has_groups();
        rows.chunk_by(move |&a, &b| !has_groups || self.row(a).group() == self.row(b).group())
    }

    fn cut_group<'r>(&self, group: &'r [u32]) -> Vec<&'r [u32]> {
        self.campaign
            .chunks
            .cut
            .apply(group, self.campaign.chunks.size, |&row| self.row(row).id())
    }

    /// Cuts every row, as the recipe does, and plans each chunk that holds an
    /// item with no take. `planned` gets the last take number given to each item.
    fn whole_chunks(
        &self,
        work: &mut Work,
        planned: &mut HashMap<&'a Fingerprint, u32>,
    ) -> Result<()> {
        let history = self.standing.history;
        let mut rows = self.standing.catalog.by_id().to_vec();
        self.sort_by_group(&mut rows);
        let is_untried = |row: u32| {
            matches!(
                self.standing.statuses[row as usize],
                RowStatus::New | RowStatus::Changed
            )
        };
        let was_refused = |row: u32| {
            let newest = history.takes_of(self.row(row).fingerprint()).next();
            newest.is_some_and(|(_, take)| take.state == TakeState::Refused)
        };

        for group in self.groups(&rows) {
            for (number, run) in self.cut_group(group).into_iter().enumerate() {
                if !run.iter().any(|&row| {
                    is_untried(row) && !planned.contains_key(self.row(row).fingerprint())
                }) {
                    continue;
                }
                let mut entries = Vec::new();
                for &row in run.iter().filter(|&&row| !was_refused(row)) {
                    let item = self.row(row).fingerprint();
                    let is_wanted = |&other: &u32| {
                        self.standing.statuses[other as usize].is_owed()
                            && self.row(other).fingerprint() == item
                    };
                    let is_owed = !planned.contains_key(item)
                        && (is_wanted(&row) || run.iter().any(is_wanted));
                    let last = planned
                        .entry(item)
                        .or_insert_with(|| history.last_number(item));
                    *last += 1;
                    entries.push(Entry {
                        row,
                        take: *last,
                        is_owed,
                    });
                }
                let name = (self.campaign.chunks.on_edit == OnEdit::Conflict).then(|| Name {
                    group: self.row(run[0]).group().to_owned(),
                    number,
                    nth: 1,
                });
                let chunk = self.keys.chunk(entries, name)?;
                match history.find(chunk.key.as_str()) {
                    Some(_) => work.conflicts.push(chunk),
                    None => work.chunks.push(chunk),
                }
            }
        }
        Ok(())
    }
}

//! From owed rows to chunks, in each of the three `on_edit` modes.

use hashbrown::hash_table::Entry::Vacant;
use hashbrown::{HashMap, HashSet, HashTable};
use renderonce_base::Result;
use renderonce_campaign::{Campaign, OnEdit};
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{RowIndex, TakeState};

use super::keys::{Chunk, Entry, Keys, Name};
use crate::report::RowStatus;
use crate::standing::{Standing, hash};

/// A selection, with its rows looked up.
#[derive(Default)]
pub struct Pick<'a> {
    pub limit: Option<usize>,
    pub rows: Option<HashSet<RowIndex>>,
    /// A chunk goes whole only if this allows each of its takes.
    pub allows: Option<Allows<'a>>,
}

/// Whether a row's take with some number may be paid for.
type Allows<'a> = &'a dyn Fn(Row<'_>, u32) -> bool;

#[derive(Default)]
pub struct Work {
    pub chunks: Vec<Chunk>,
    /// Edited chunks whose named keys are spent.
    pub conflicts: Vec<Chunk>,
    /// How many owed rows are served by another row's render.
    pub sharing: usize,
}

pub fn cut(campaign: &Campaign, standing: &Standing<'_>, pick: &Pick<'_>) -> Result<Work> {
    cut_as(campaign.chunks.on_edit, campaign, standing, pick)
}

/// For rows that are not the whole catalog, and so cannot tell its chunks.
pub fn cut_owed(campaign: &Campaign, standing: &Standing<'_>, pick: &Pick<'_>) -> Result<Work> {
    cut_as(OnEdit::RenderRow, campaign, standing, pick)
}

fn cut_as(
    on_edit: OnEdit,
    campaign: &Campaign,
    standing: &Standing<'_>,
    pick: &Pick<'_>,
) -> Result<Work> {
    let cutter = Cutter {
        campaign,
        standing,
        keys: Keys::new(campaign, standing),
    };
    let allows = |row, take| {
        pick.allows
            .is_none_or(|allows| allows(standing.row(row), take))
    };
    let mut work = Work::default();
    if on_edit != OnEdit::RenderRow {
        cutter.whole_chunks(&mut work)?;
        // A selection narrows what is paid for. It is no way round a conflict.
        let is_whole = pick.limit.is_none() && pick.rows.is_none();
        work.chunks
            .retain(|chunk| is_whole && chunk.entries.iter().all(|it| allows(it.row, it.take)));
    }
    let whole = work
        .chunks
        .iter()
        .chain(&work.conflicts)
        .flat_map(|chunk| &chunk.entries);
    let planned: HashSet<_> = whole
        .map(|entry| standing.row(entry.row).fingerprint())
        .collect();

    let is_wanted = |row: RowIndex| {
        let item = || standing.row(row).fingerprint();
        standing.status(row).is_owed()
            && pick.rows.as_ref().is_none_or(|rows| rows.contains(&row))
            && (planned.is_empty() || !planned.contains(item()))
            && (pick.allows.is_none() || allows(row, standing.history.last_number(item()) + 1))
    };
    // Judged in the catalog's order, which is that of memory.
    let is_wanted: Vec<bool> = standing.indexes().map(is_wanted).collect();
    let wanted: Vec<RowIndex> = cutter.by_id().filter(|row| is_wanted[row.get()]).collect();
    let mut rows = cutter.distinct(&wanted);
    work.sharing = wanted.len() - rows.len();
    rows.truncate(pick.limit.unwrap_or(usize::MAX));
    cutter.sort_by_group(&mut rows);
    let runs: Vec<&[RowIndex]> = cutter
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
    fn row(&self, row: RowIndex) -> Row<'a> {
        self.standing.row(row)
    }

    fn by_id(&self) -> impl Iterator<Item = RowIndex> {
        self.standing.catalog.by_id().iter().copied().map(RowIndex)
    }

    /// Of `rows`, which are in id order, the first that has each item.
    fn distinct(&self, rows: &[RowIndex]) -> Vec<RowIndex> {
        let item = |&row: &RowIndex| self.row(row).fingerprint();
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
    fn sort_by_group(&self, rows: &mut [RowIndex]) {
        if self.has_groups() {
            rows.sort_by_key(|&row| self.row(row).group());
        }
    }

    fn groups<'r>(&self, rows: &'r [RowIndex]) -> impl Iterator<Item = &'r [RowIndex]> {
        let has_groups = self.has_groups();
        rows.chunk_by(move |&a, &b| !has_groups || self.row(a).group() == self.row(b).group())
    }

    fn cut_group<'r>(&self, group: &'r [RowIndex]) -> Vec<&'r [RowIndex]> {
        self.campaign
            .chunks
            .cut
            .apply(group, self.campaign.chunks.size, |&row| self.row(row).id())
    }

    /// Cuts every row, as the recipe does, and plans each chunk that holds an
    /// item with no take.
    fn whole_chunks(&self, work: &mut Work) -> Result<()> {
        // The last take number given to each item.
        let mut planned: HashMap<&Fingerprint, u32> = HashMap::new();
        let history = self.standing.history;
        let mut rows: Vec<_> = self.by_id().collect();
        self.sort_by_group(&mut rows);
        let is_untried = |row: RowIndex| {
            matches!(
                self.standing.status(row),
                RowStatus::New | RowStatus::Changed
            )
        };
        let was_refused = |row: RowIndex| {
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
                    let is_wanted = |&other: &RowIndex| {
                        self.standing.status(other).is_owed()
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

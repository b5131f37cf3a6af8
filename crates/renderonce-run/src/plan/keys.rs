//! A chunk, and the key that it gets.
//!
//! The service replays refusals and failed work, so a body whose key the
//! ledger knows needs another: the nth uses `<name>~<n>` as its prefix.

use std::borrow::Cow;
use std::hint::black_box;

use hashbrown::HashSet;
use rayon::prelude::*;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, Target};
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::{IdempotencyKey, batch_key_of_canonical, job_key_of_canonical, named_key};
use renderonce_ledger::model::{RowIndex, Settings, State};

use crate::service::target::settings;
use crate::standing::{History, Standing};

/// Fewer chunks than this are hashed sooner than another thread wakes.
const CHUNKS_A_THREAD_MIN: usize = 256;

/// A refusal uses up a key, and leaves no job and no receipt. So a recovered ledger has gaps among
/// the keys of one body, and later keys are looked for past so many of them.
pub const KEY_GAPS_MAX: u32 = 8;

/// A submission that is planned. It is never empty.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub key: IdempotencyKey,
    pub name: Option<Box<Name>>,
    pub entries: Vec<Entry>,
    pub settings: Settings,
}

/// One item of a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub row: RowIndex,
    /// Its take's number. A stale plan has stale numbers, and so loses its claim.
    ///
    /// An item that a chunk holds twice is paid for twice, and gets two takes: with one,
    /// a failure of the first would hide the second's render, and `retry` would pay again.
    pub take: u32,
    /// Otherwise it is sent only because its chunk is sent whole.
    pub is_owed: bool,
}

impl Chunk {
    pub fn first<'a>(&self, catalog: &'a Catalog) -> Row<'a> {
        catalog.row(self.entries[0].row.get())
    }
}

/// The parts of a named key.
#[derive(Clone, Debug)]
pub struct Name {
    pub group: String,
    pub number: usize,
    pub nth: u32,
}

#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub campaign: &'a Campaign,
    pub catalog: &'a Catalog,
    pub history: &'a History,
}

impl<'a> Keys<'a> {
    pub fn new(campaign: &'a Campaign, standing: &Standing<'a>) -> Self {
        Self {
            campaign,
            catalog: standing.catalog,
            history: standing.history,
        }
    }

    /// Gives `entries` the first key that is free. A name is freed only by a
    /// refusal or a release, so a named key may come back spent: a conflict.
    pub fn chunk(&self, entries: Vec<Entry>, name: Option<Name>) -> Result<Chunk> {
        self.chunk_beside(&HashSet::new(), entries, name)
    }

    /// The same, with none of the keys that are `planned`.
    fn chunk_beside(
        &self,
        planned: &HashSet<IdempotencyKey>,
        entries: Vec<Entry>,
        mut name: Option<Name>,
    ) -> Result<Chunk> {
        let mut nth = name.as_ref().map_or(1, |name| name.nth);
        loop {
            let key_of = |nth| self.nth_key(nth, entries.iter().map(|it| it.row), name.as_ref());
            let is_known =
                |nth| key_of(nth).is_ok_and(|key| self.history.find(key.as_str()).is_some());
            let key = key_of(nth)?;
            let is_passed_over = match (self.history.find(key.as_str()), &name) {
                (Some((_, earlier)), Some(_)) => {
                    matches!(earlier.state, State::Refused | State::Released)
                }
                (Some(_), None) => true,
                (None, Some(_)) => (nth + 1..=nth + KEY_GAPS_MAX).any(is_known),
                (None, None) => planned.contains(&key),
            };
            if !is_passed_over {
                if let Some(name) = &mut name {
                    name.nth = nth;
                }
                return Ok(Chunk {
                    key,
                    name: name.map(Box::new),
                    settings: settings(
                        &self.campaign.target,
                        self.catalog.row(entries[0].row.get()).item(),
                    ),
                    entries,
                });
            }
            nth += 1;
        }
    }

    /// A chunk for each run of rows, all of which are owed and have distinct items.
    pub(super) fn chunks_of_owed(&self, runs: &[&[RowIndex]]) -> Result<Vec<Chunk>> {
        let entries = |run: &[RowIndex]| {
            // Gathered in loops of their own, in which the cache misses overlap.
            let rows = || run.iter().map(|row| self.catalog.row(row.get()));
            let items: Vec<_> = rows().map(|row| *row.fingerprint()).collect();
            rows().for_each(|row| _ = black_box(row.item().bytes().next_back()));
            let entry = |(&row, item)| Entry {
                row,
                take: self.history.last_number(item) + 1,
                is_owed: true,
            };
            run.iter().zip(&items).map(entry).collect()
        };
        let runs = runs.par_iter().with_min_len(CHUNKS_A_THREAD_MIN);
        let chunks = runs.map(|run| self.chunk(entries(run), None));
        // In two steps, so that the error is always that of the first row.
        let mut chunks: Vec<Chunk> = chunks
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<_>>()?;
        // Two rows may come to send the same, as with `[again]`, and each is owed its own take.
        let mut planned = HashSet::new();
        for chunk in chunks.iter_mut().filter(|_| self.catalog.is_amended()) {
            if planned.contains(&chunk.key) {
                *chunk = self.chunk_beside(&planned, chunk.entries.clone(), None)?;
            }
            planned.insert(chunk.key.clone());
        }
        Ok(chunks)
    }

    /// The key of the nth submission of these rows' items. There is at least one row.
    pub fn nth_key(
        &self,
        nth: u32,
        rows: impl Iterator<Item = RowIndex> + Clone,
        name: Option<&Name>,
    ) -> Result<IdempotencyKey> {
        let prefix = match nth {
            1 => Cow::from(&self.campaign.name),
            _ => Cow::from(format!("{}~{nth}", self.campaign.name)),
        };
        let rows = rows.map(|row| self.catalog.row(row.get()));
        let row = rows.clone().next().expect("a submission is never empty");
        let key = match (name, &self.campaign.target) {
            (Some(name), _) => named_key(&prefix, &name.group, name.number),
            (None, Target::Format { concurrency, .. }) => {
                batch_key_of_canonical(&prefix, rows.map(|row| row.item()), *concurrency)
            }
            // With no model in it, one item could go to two routes.
            (
                None,
                Target::Job {
                    model: None,
                    route: Some(route),
                },
            ) => job_key_of_canonical(&format!("{prefix} {route}"), row.item()),
            (None, Target::Job { .. }) => job_key_of_canonical(&prefix, row.item()),
        };
        // Only a group, which is the users' text, can make a key too long.
        key.map_err(|cause| {
            let place = format!(
                "{}, line {}",
                self.campaign.catalog_path.display(),
                row.line()
            );
            Error::new(
                ErrorKind::Input,
                "invalid_key",
                format!("{place}: this row's group gives no key: {cause}"),
            )
            .with_hint("shorten the groups, as with group_by = \"category[:20]\"")
        })
    }
}

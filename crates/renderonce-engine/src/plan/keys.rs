//! The key that a chunk gets.
//!
//! The service replays refusals and failed work, so a body whose key the
//! ledger knows needs another: the nth uses `<name>~<n>` as its prefix.

use std::borrow::Cow;
use std::thread;

use renderonce_catalog::Catalog;
use renderonce_keys::{IdempotencyKey, batch_key_of_canonical, job_key_of_canonical, named_key};

use super::chunks::{Chunk, Entry};
use crate::campaign::Target;
use crate::error::Result;
use crate::history::History;
use crate::ledger::State;
use crate::{Campaign, Error, ErrorKind};

/// Fewer chunks than this are hashed sooner than a thread starts.
const CHUNKS_A_THREAD_MIN: usize = 256;

/// The parts of a named key.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) group: String,
    pub(crate) number: usize,
    pub(crate) nth: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Keys<'a> {
    pub(crate) campaign: &'a Campaign,
    pub(crate) catalog: &'a Catalog,
    pub(crate) history: &'a History,
}

impl Keys<'_> {
    /// Gives `entries` the first key that is free. A name is freed only by a
    /// refusal or a release, so a named key may come back spent: a conflict.
    pub(crate) fn chunk(&self, entries: Vec<Entry>, mut name: Option<Name>) -> Result<Chunk> {
        let mut nth = name.as_ref().map_or(1, |name| name.nth);
        loop {
            let key = self.nth_key(nth, &entries, name.as_ref())?;
            let is_passed_over = self.history.find(key.as_str()).is_some_and(|(_, earlier)| {
                name.is_none() || matches!(earlier.state, State::Refused | State::Released)
            });
            if !is_passed_over {
                if let Some(name) = &mut name {
                    name.nth = nth;
                }
                return Ok(Chunk {
                    key,
                    name: name.map(Box::new),
                    entries,
                });
            }
            nth += 1;
        }
    }

    /// A chunk for each run of rows, all of which are owed and have distinct items.
    pub(super) fn chunks_of_owed(&self, runs: &[&[u32]]) -> Result<Vec<Chunk>> {
        let keys = *self;
        let chunks = move |runs: &[&[u32]]| -> Result<Vec<Chunk>> {
            let entry = |&row: &u32| {
                let last = match keys.history.snapshot.takes.is_empty() {
                    true => 0,
                    false => keys
                        .history
                        .last_number(keys.catalog.row(row as usize).fingerprint()),
                };
                Entry {
                    row,
                    take: last + 1,
                    is_owed: true,
                }
            };
            runs.iter()
                .map(|run| keys.chunk(run.iter().map(entry).collect(), None))
                .collect()
        };
        if runs.len() <= CHUNKS_A_THREAD_MIN {
            return chunks(runs);
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|threads| {
            let shares = runs.chunks(runs.len().div_ceil(cores).max(CHUNKS_A_THREAD_MIN));
            let workers: Vec<_> = shares
                .map(|share| threads.spawn(move || chunks(share)))
                .collect();
            let mut all = Vec::with_capacity(runs.len());
            for worker in workers {
                all.extend(
                    worker
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(all)
        })
    }

    fn nth_key(&self, nth: u32, entries: &[Entry], name: Option<&Name>) -> Result<IdempotencyKey> {
        let prefix = match nth {
            1 => Cow::from(&self.campaign.name),
            _ => Cow::from(format!("{}~{nth}", self.campaign.name)),
        };
        let item = |entry: &Entry| entry.row(self.catalog).item();
        let key = match (name, &self.campaign.target) {
            (Some(name), _) => named_key(&prefix, &name.group, name.number),
            (None, Target::Format { concurrency, .. }) => {
                batch_key_of_canonical(&prefix, entries.iter().map(item), *concurrency)
            }
            (None, Target::Model { .. }) => job_key_of_canonical(&prefix, item(&entries[0])),
        };
        // Only a group, which is the users' text, can make a key too long.
        key.map_err(|cause| {
            let row = entries[0].row(self.catalog);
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

//! Copying files to the destination, several at once. The destination is the judge of what is
//! there, and the ledger only saves reading a file back, so a copy may be killed at any point.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use hashbrown::HashMap;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Published};
use renderonce_run::report::FailedRow;
use renderonce_run::results::{Results, files};
use renderonce_run::service::Fetcher;
use renderonce_sume::MediaFault;

use super::names::Outgoing;
use super::source::{self, Source};
use crate::register::Register;
use crate::report::Publication;
use crate::store::Store;

const AT_ONCE: usize = 8;
/// After so many files in a row that the network did not give, the rest are not tried.
const STUMBLES_MAX: usize = 3 * AT_ONCE;

/// A file that is not known to be at the destination.
pub(super) struct Transfer<'a> {
    pub outgoing: &'a Outgoing<'a>,
    /// The destination has a file of its name, perhaps in another case.
    is_occupied: bool,
    /// The ledger's records of that name.
    holders: Vec<&'a Published>,
}

/// Those of `outgoing` that `store` lacks, or holds without the ledger knowing them to be right.
/// There is no store where a folder is yet to be made.
pub(super) fn transfers<'a>(
    results: &Results<'_>,
    outgoing: &'a [Outgoing<'a>],
    register: &'a Register,
    store: Option<&Store>,
) -> Result<Vec<Transfer<'a>>> {
    let places = outgoing.iter().enumerate();
    let places: HashMap<_, _> = places
        .map(|(at, it)| (it.name.to_lowercase(), at))
        .collect();
    let new = |outgoing| Transfer {
        outgoing,
        is_occupied: false,
        holders: Vec::new(),
    };
    let mut all: Vec<_> = outgoing.iter().map(new).collect();
    for record in register.records() {
        if let Some(&at) = places.get(&record.name.to_lowercase()) {
            all[at].holders.push(record);
        }
    }
    let mut is_there = vec![false; all.len()];
    let mut note = |name: &str, size: u64| {
        if let Some(&at) = places.get(&name.to_lowercase()) {
            let own = &outgoing[at];
            let take = results.standing.history.take(own.take);
            all[at].is_occupied = true;
            is_there[at] |= name == own.name
                && register.name(own.id, take, own.file) == Some(name)
                && own.file().size_bytes.is_none_or(|own| own == size);
        }
    };
    store.map_or(Ok(()), |store| store.list(&mut note))?;
    let lacking = all.into_iter().zip(is_there).filter(|it| !it.1);
    Ok(lacking.map(|(transfer, _)| transfer).collect())
}

pub(super) struct Copier<'a> {
    pub results: &'a Results<'a>,
    pub store: &'a Store,
    /// `None` for an engine with no service.
    pub fetcher: Option<&'a Fetcher>,
    /// A folder for the files that pass from the service to the store.
    pub scratch: &'a Path,
}

enum Outcome {
    /// The same bytes were there already.
    Found,
    Copied {
        size_bytes: u64,
        has_replaced: bool,
    },
    /// The trouble is this file's own.
    Failed(String),
    /// The network or the host failed, as it may for every file.
    Stumbled(String),
}

impl Copier<'_> {
    /// Carries out `transfers`, and records each that ends well. A failure of the store or of the
    /// ledger ends them all. `tell` is called as `report` grows.
    pub(super) fn copy_all(
        &self,
        transfers: &[Transfer<'_>],
        ledger: &mut Ledger,
        report: &mut Publication,
        mut tell: impl FnMut(&Publication),
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let (finish, finished) = mpsc::channel();
        std::thread::scope(|threads| {
            for worker in 0..AT_ONCE.min(transfers.len()) {
                let (next, finish) = (&next, finish.clone());
                threads.spawn(move || {
                    let scratch = self.scratch.join(worker.to_string());
                    while let Some(transfer) = transfers.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let _ = finish.send((transfer, self.copy(transfer, &scratch)));
                    }
                });
            }
            drop(finish);
            let (mut first_error, mut stumbles) = (None, 0);
            let mut stop = |error| {
                next.store(transfers.len(), Ordering::Relaxed);
                first_error.get_or_insert(error);
            };
            while let Ok(first) = finished.recv() {
                let mut changes = Vec::new();
                for (transfer, outcome) in [first].into_iter().chain(finished.try_iter()) {
                    stumbles = match outcome {
                        Ok(Outcome::Stumbled(_)) => stumbles + 1,
                        _ => 0,
                    };
                    match outcome {
                        Ok(outcome) => self.count(transfer, outcome, report, &mut changes),
                        Err(error) => stop(error),
                    }
                    if stumbles == STUMBLES_MAX {
                        let message = "downloads keep failing, so the other files were not tried";
                        let error = Error::new(ErrorKind::Service, "download_failed", message);
                        stop(error.with_hint("check the network, and publish again"));
                    }
                }
                let scope = &self.results.standing.history.scope;
                ledger.apply(scope, &changes).unwrap_or_else(&mut stop);
                tell(report);
            }
            first_error.map_or(Ok(()), Err)
        })
    }

    fn copy(&self, transfer: &Transfer<'_>, scratch: &Path) -> Result<Outcome> {
        let Outgoing { id, name, .. } = transfer.outgoing;
        let file = transfer.outgoing.file();
        let present = match transfer.is_occupied {
            true => self.store.sha256(name)?,
            false => None,
        };
        let is_present = |sha256: &String| present.as_ref() == Some(&sha256.to_ascii_lowercase());
        if file.checksum_sha256.as_ref().is_some_and(is_present) {
            return Ok(Outcome::Found);
        }
        let source = match self.source(transfer.outgoing, scratch) {
            Ok(source) => source,
            Err(fault) => {
                let cause = format!("it is not on this disk, and cannot be fetched: {fault}");
                return Ok(match source::is_lasting(&fault) {
                    true => Outcome::Failed(cause),
                    false => Outcome::Stumbled(cause),
                });
            }
        };
        let holders = &transfer.holders;
        let is_own = !holders.is_empty() && holders.iter().all(|it| it.row_id == *id);
        let refusal = if is_present(&source.sha256) {
            return Ok(Outcome::Found);
        } else if present.is_some() && !is_own {
            format!(
                "another file is there as `{name}`, which was not published for this row. Remove \
                 it, or put {{{{ render.take }}}} in `name` under [publish]"
            )
        } else if file.is_svg() && !source.is_plain_svg {
            "it is an SVG that could run a script on the shop's site".to_owned()
        } else {
            let (content_type, _) = files::published_kind(file);
            self.store.put(name, content_type, &source.path)?;
            return Ok(Outcome::Copied {
                size_bytes: source.size_bytes,
                has_replaced: present.is_some(),
            });
        };
        Ok(Outcome::Failed(refusal))
    }

    fn source(&self, outgoing: &Outgoing<'_>, scratch: &Path) -> Result<Source, MediaFault> {
        match (source::on_disk(self.results, outgoing), self.fetcher) {
            (Some(source), _) => Ok(source),
            (None, Some(fetcher)) => source::from_service(self.results, outgoing, fetcher, scratch),
            (None, None) => Err(MediaFault::Other(
                "there is no client of the service".into(),
            )),
        }
    }

    fn count(
        &self,
        transfer: &Transfer<'_>,
        outcome: Outcome,
        report: &mut Publication,
        changes: &mut Vec<Change>,
    ) {
        let (outgoing, holders) = (transfer.outgoing, &transfer.holders);
        let id = outgoing.id.to_owned();
        match outcome {
            Outcome::Failed(error) | Outcome::Stumbled(error) => {
                return report.failed.push(FailedRow { id, error });
            }
            Outcome::Found => report.already_there += 1,
            Outcome::Copied {
                size_bytes,
                has_replaced,
            } => {
                report.copied += 1;
                report.replaced += usize::from(has_replaced);
                report.bytes += size_bytes;
            }
        }
        // The name no longer gives what it gave, and no export may say that it does.
        let displaced = holders.iter().filter(|it| it.name == outgoing.name);
        changes.extend(displaced.map(|&record| {
            let (name, record) = (String::new(), record.clone());
            Change::Publish(Published { name, ..record })
        }));
        let take = self.results.standing.history.take(outgoing.take);
        changes.push(Change::Publish(Published {
            note: None,
            row_id: id,
            item: take.fingerprint,
            take: take.number,
            file: outgoing.file as u32,
            destination: report.destination.clone(),
            name: outgoing.name.clone(),
        }));
    }
}

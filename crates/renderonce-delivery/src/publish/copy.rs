//! Copying a channel's files, several at once. The destination is the judge of what is there, and
//! the ledger only saves reading a file back, so a copy may be killed at any point.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use hashbrown::HashMap;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Published, TakeIndex};
use renderonce_run::report::FailedRow;
use renderonce_run::results::Results;

use super::names::Outgoing;
use super::place::{Outcome, Placer};
use crate::register::{Note, Records};
use crate::report::Publication;
use crate::store::{Listed, Store};

/// Besides a file for each core to convert, so many are on their way from or to somewhere.
const ON_THEIR_WAY: usize = 6;
/// After so many files in a row that the network did not give, the rest are not tried.
const STUMBLES_MAX: usize = 24;

/// A file that is not known to be at the destination.
#[derive(Clone)]
pub(super) struct Transfer<'a> {
    pub outgoing: &'a Outgoing<'a>,
    /// The destination's file of that name, perhaps in another case.
    pub listed: Option<Listed>,
    /// The ledger's records of that name.
    pub holders: Vec<&'a Published>,
    /// Every take that its row has had, if a file is listed.
    pub takes: Vec<TakeIndex>,
}

/// Those of `outgoing` that `store` lacks, or holds without the ledger knowing what they are. The
/// others are counted in `report`. There is no store where a folder is yet to be made.
pub(super) fn transfers<'a>(
    results: &Results<'_>,
    outgoing: &'a [Outgoing<'a>],
    records: &'a Records<'_>,
    store: Option<&Store>,
    report: &mut Publication,
) -> Result<Vec<Transfer<'a>>> {
    let places = outgoing.iter().enumerate();
    let places: HashMap<_, _> = places
        .map(|(at, it)| (it.name.to_lowercase(), at))
        .collect();
    let new = |outgoing| Transfer {
        outgoing,
        listed: None,
        holders: Vec::new(),
        takes: Vec::new(),
    };
    let mut all: Vec<_> = outgoing.iter().map(new).collect();
    for record in records.all() {
        if let Some(&at) = places.get(&record.name.to_lowercase()) {
            all[at].holders.push(record);
        }
    }
    let visit = |name: &str, listed: Listed| {
        if let Some(&at) = places.get(&name.to_lowercase())
            && (all[at].listed.is_none() || name == outgoing[at].name)
        {
            all[at].listed = Some(listed);
        }
    };
    store.map_or(Ok(()), |store| store.list(visit))?;
    all.retain(|transfer| {
        let note = standing_note(results, records, transfer);
        note.inspect(|note| count_found(transfer.outgoing, note, records, report))
            .is_none()
    });
    let is_occupied = |it: &Transfer<'_>| it.listed.is_some();
    let rows = all
        .iter()
        .filter(|it| is_occupied(it))
        .map(|it| it.outgoing.row);
    if rows.clone().next().is_some() {
        let takes = results.standing.takes_of(rows);
        for (transfer, takes) in all.iter_mut().filter(|it| is_occupied(it)).zip(takes) {
            transfer.takes = takes.to_vec();
        }
    }
    Ok(all)
}

/// The ledger's note on the file, if nothing has been written there since and nothing is to be.
fn standing_note(
    results: &Results<'_>,
    records: &Records<'_>,
    transfer: &Transfer<'_>,
) -> Option<Note> {
    let (own, listed) = (transfer.outgoing, transfer.listed.as_ref()?);
    let (record, note) = records.find(results.standing.history, own.id, own.take, own.file)?;
    note.filter(|note| {
        record.name == own.name
            && (note.bytes, &note.version) == (listed.size_bytes, &listed.version)
            && note.version.is_some()
            && (note.is_edited || note.form == own.form_text())
    })
}

fn count_found(
    outgoing: &Outgoing<'_>,
    note: &Note,
    records: &Records<'_>,
    report: &mut Publication,
) {
    report.already_there += 1;
    if note.is_edited {
        report.edited.push(outgoing.listed(records));
    }
}

/// Carries out `transfers`, and records each that ends well. A failure of the store or of the
/// ledger ends them all. `tell` is called with how many more are done, and how many more failed.
/// Gives those that are still to be done, as `placer` may not write.
pub(super) fn copy_all<'a>(
    placer: &Placer<'_>,
    transfers: &[Transfer<'a>],
    scratch: &Path,
    ledger: &mut Ledger,
    report: &mut Publication,
    mut tell: impl FnMut(usize, usize),
) -> Result<Vec<Transfer<'a>>> {
    let at_once = std::thread::available_parallelism().map_or(1, usize::from) + ON_THEIR_WAY;
    let next = AtomicUsize::new(0);
    let (finish, finished) = mpsc::channel();
    std::thread::scope(|threads| {
        for worker in 0..at_once.min(transfers.len()) {
            let (next, finish) = (&next, finish.clone());
            threads.spawn(move || {
                let scratch = scratch.join(worker.to_string());
                while let Some(transfer) = transfers.get(next.fetch_add(1, Ordering::Relaxed)) {
                    let _ = finish.send((transfer, placer.place(transfer, &scratch)));
                }
            });
        }
        drop(finish);
        let (mut first_error, mut stumbles, mut lacking) = (None, 0, Vec::new());
        let mut stop = |error| {
            next.store(transfers.len(), Ordering::Relaxed);
            first_error.get_or_insert(error);
        };
        while let Ok(first) = finished.recv() {
            let (mut changes, mut done, failed) = (Vec::new(), 0, report.failed.len());
            for (transfer, outcome) in [first].into_iter().chain(finished.try_iter()) {
                stumbles = match outcome {
                    Ok(Outcome::Stumbled(_)) => stumbles + 1,
                    _ => 0,
                };
                if matches!(outcome, Ok(Outcome::Lacking)) {
                    lacking.push(transfer.clone());
                }
                match outcome.map(|it| count(transfer.outgoing, it, placer.records, report)) {
                    Ok(Some(note)) => {
                        changes.extend(changes_for(placer, transfer, &note));
                        done += 1;
                    }
                    Ok(None) => {}
                    Err(error) => stop(error),
                }
                if stumbles == STUMBLES_MAX {
                    let message = "downloads keep failing, so the other files were not tried";
                    let error = Error::new(ErrorKind::Service, "download_failed", message);
                    stop(error.with_hint("check the network, and publish again"));
                }
            }
            let scope = &placer.results.standing.history.scope;
            ledger.apply(scope, &changes).unwrap_or_else(&mut stop);
            tell(done, report.failed.len() - failed);
        }
        first_error.map_or(Ok(lacking), Err)
    })
}

/// Gives the note on the file, if it is there now.
fn count(
    outgoing: &Outgoing<'_>,
    outcome: Outcome,
    records: &Records<'_>,
    report: &mut Publication,
) -> Option<Note> {
    match outcome {
        Outcome::Failed(error) | Outcome::Stumbled(error) => {
            let id = outgoing.id.to_owned();
            report.failed.push(FailedRow { id, error });
            None
        }
        Outcome::Lacking => None,
        Outcome::Found(note) => {
            count_found(outgoing, &note, records, report);
            Some(note)
        }
        Outcome::Copied {
            note,
            has_replaced,
            edited_download,
        } => {
            report.copied += 1;
            report.replaced += usize::from(has_replaced);
            report.bytes += note.bytes;
            let path = edited_download.map(|it| it.to_string_lossy().replace('\\', "/"));
            report.edited_downloads.extend(path);
            Some(note)
        }
    }
}

fn changes_for(placer: &Placer<'_>, transfer: &Transfer<'_>, note: &Note) -> Vec<Change> {
    let outgoing = transfer.outgoing;
    // The name no longer gives what it gave, and no export may say that it does.
    let displaced = transfer
        .holders
        .iter()
        .filter(|it| it.name == outgoing.name);
    let displaced = displaced.map(|&record| Published {
        name: String::new(),
        note: None,
        ..record.clone()
    });
    let take = placer.results.standing.history.take(outgoing.take);
    let record = Published {
        row_id: outgoing.id.to_owned(),
        item: take.fingerprint,
        take: take.number,
        file: outgoing.file as u32,
        destination: placer.records.known_as.clone(),
        name: outgoing.name.clone(),
        note: serde_json::to_string(note).ok(),
    };
    displaced.chain([record]).map(Change::Publish).collect()
}

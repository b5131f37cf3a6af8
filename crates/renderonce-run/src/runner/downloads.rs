//! Fetching the files of renders, beside the rendering. Each file stands by itself, and before one
//! is given up its render is read again, as the service may give a better URL, size or checksum.

use std::path::{Path, PathBuf};
use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{Change, Ending, File, FileState, RowIndex, Step};
use renderonce_sume::{MediaFault, Outcome, ReadFault, Wire, read};

use super::follower::Rendered;
use super::state::{Awaited, Lane, Loss, Owner, Recent, RunState};
use super::tasks::Tasks;
use crate::results::{Results, files};
use crate::service::download::{Fetched, Wanted, is_no_render};
use crate::service::{Call, Done, Ticket};

const TRIES: u32 = 4;
/// Nothing more is sent while so many of this run's renders wait for their files.
const WAITING_MAX: usize = 2000;
/// With no download that worked, more takes than this with a 403 point at the network.
const FORBIDDEN_FEW: usize = 2;
/// How many rows an offer to render again names.
const IDS_OFFERED_MAX: usize = 20;

pub(super) struct Downloads<'a> {
    catalog: &'a Catalog,
    wire: Wire,
    dir: PathBuf,
    /// The valid rows, sorted by fingerprint.
    rows_by_item: Vec<RowIndex>,
    tasks: Tasks<Box<Download>>,
    /// How many tasks there were at the start.
    backlog: usize,
    /// The takes with files that could not be had.
    failed: Vec<Download>,
    has_fetched: bool,
}

/// The files of one take that one row lacks.
struct Download {
    row: RowIndex,
    key: IdempotencyKey,
    take: (Fingerprint, u32),
    ending: Ending,
    /// Indexes of the ending's files. The last is being fetched.
    wanted: Vec<usize>,
    failures: u32,
    reading: Reading,
    is_relisted: bool,
    given_up: Vec<(usize, MediaFault)>,
    awaited: Option<Awaited>,
}

/// What the last reading of a render showed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// It was not read, or the reading failed.
    Nothing,
    Files,
    /// The service no longer knows the render, so no better URL will come.
    Forgotten,
}

impl<'a> Downloads<'a> {
    /// Begins with the files that are cut, wrong or gone from the disk, of the takes that rows
    /// show and of those that wait to be compared with them.
    pub(super) fn new(
        campaign: &Campaign,
        catalog: &'a Catalog,
        results: &Results<'_>,
        recent: Recent,
        run: &mut RunState<'_>,
    ) -> Result<Self> {
        let dir = campaign.results_path();
        fs_err::create_dir_all(dir.join(files::FOLDER)).map_err(Error::file)?;
        let mut rows_by_item: Vec<_> = catalog.by_id().iter().copied().map(RowIndex).collect();
        rows_by_item.sort_unstable_by_key(|row| catalog.row(row.get()).fingerprint());
        let mut downloads = Self {
            catalog,
            wire: campaign.wire(),
            dir,
            rows_by_item,
            tasks: Tasks::new(Owner::Downloads),
            backlog: 0,
            failed: Vec::new(),
            has_fetched: false,
        };
        for row in results.standing.indexes() {
            let takes = [
                results.standing.shown(row),
                results.standing.unjudged_rival(row),
            ];
            for index in takes.into_iter().flatten() {
                let Some(ending) = results.ending(index) else {
                    continue;
                };
                let take = results.standing.history.take(index);
                let submission = results.standing.history.snapshot.submission(take);
                // A row that is marked for another take has been given up by the user.
                let gates_sends =
                    recent.gates_sends(take.submission, submission) && !take.is_marked;
                let first_id = results.standing.history.snapshot.row_id(take);
                let take = (take.fingerprint, take.number);
                downloads.copy_from(first_id, row, take, ending);
                downloads.add_for_row(row, &submission.key, take, ending, gates_sends, run);
            }
        }
        downloads.backlog = downloads.tasks.len();
        Ok(downloads)
    }

    /// Fetches a render that has just ended, for each row that has its item. Gives whether any
    /// of its files is to be fetched.
    pub(super) fn add(&mut self, render: Rendered, run: &mut RunState<'_>) -> bool {
        let item = |row: &RowIndex| *self.catalog.row(row.get()).fingerprint();
        let first = self
            .rows_by_item
            .partition_point(|row| item(row) < render.take.0);
        let sharers = self.rows_by_item[first..]
            .iter()
            .take_while(|row| item(row) == render.take.0);
        let before = self.tasks.len();
        for row in sharers.copied().collect::<Vec<_>>() {
            self.add_for_row(
                row,
                &render.key,
                render.take,
                &render.ending,
                render.gates_sends,
                run,
            );
        }
        self.tasks.len() > before
    }

    /// Gives a row the files that were fetched for the row that the take was made for, which may be
    /// its own earlier id. The service may no longer have them.
    fn copy_from(&self, first_id: &str, row: RowIndex, take: (Fingerprint, u32), ending: &Ending) {
        if first_id == self.catalog.row(row.get()).id() {
            return;
        }
        for (at, file) in ending.files.iter().enumerate() {
            let from = self
                .dir
                .join(files::name(first_id, &take.0, take.1, ending, at));
            let to = self.path(row, take, ending, at);
            if !files::is_whole(&to, file) && files::is_whole(&from, file) {
                // What is not copied whole is downloaded.
                _ = std::fs::copy(from, to);
            }
        }
    }

    fn add_for_row(
        &mut self,
        row: RowIndex,
        key: &IdempotencyKey,
        take: (Fingerprint, u32),
        ending: &Ending,
        gates_sends: bool,
        run: &mut RunState<'_>,
    ) {
        let is_there = |at: usize| {
            let (path, file) = (self.path(row, take, ending, at), &ending.files[at]);
            // Without a size it cannot be told from a cut one. Without a checksum, an earlier
            // release may have kept a proxy's page under its name.
            file.size_bytes.is_some()
                && files::is_whole(&path, file)
                && (file.checksum_sha256.is_some()
                    || is_no_render(&path, file).is_ok_and(|is_wrong| !is_wrong))
        };
        let mut wanted: Vec<usize> = (0..ending.files.len())
            .rev()
            .filter(|&at| !is_there(at))
            .collect();
        if wanted.is_empty() {
            return;
        }
        // The render itself goes before its posters.
        wanted.sort_by_key(|&at| !ending.files[at].is_poster_among(&ending.files));
        run.progress.downloads_left += wanted.len();
        let is_new = ending
            .main_files()
            .any(|(at, file)| file.state == FileState::Listed && wanted.contains(&at));
        let download = Box::new(Download {
            row,
            key: key.clone(),
            take,
            ending: ending.clone(),
            wanted,
            failures: 0,
            reading: Reading::Nothing,
            is_relisted: false,
            given_up: Vec::new(),
            awaited: run.collection.awaits(gates_sends && is_new),
        });
        match download.awaited {
            Some(_) => self.tasks.add_first(Lane::Transfer, download),
            None => self.tasks.add(Lane::Transfer, download),
        }
    }

    fn path(
        &self,
        row: RowIndex,
        (item, take): (Fingerprint, u32),
        ending: &Ending,
        at: usize,
    ) -> PathBuf {
        let id = self.catalog.row(row.get()).id();
        self.dir.join(files::name(id, &item, take, ending, at))
    }

    pub(super) fn is_behind(&self) -> bool {
        self.tasks.len() >= self.backlog + WAITING_MAX
    }

    pub(super) fn wakes(&self, run: &RunState<'_>) -> Option<Duration> {
        self.tasks.wakes(run)
    }

    pub(super) fn start_calls(&mut self, run: &mut RunState<'_>) {
        while let Some((lane, download)) = self.tasks.next(run) {
            let (ending, at) = (&download.ending, download.current());
            let call = match lane {
                Lane::Transfer => Call::Download(Wanted {
                    file: ending.files[at].clone(),
                    path: self.path(download.row, download.take, ending, at),
                }),
                _ => Call::Api(
                    self.wire
                        .fetch(ending.run_id.as_deref().unwrap_or_default()),
                ),
            };
            self.tasks.start(lane, download, call, run);
        }
    }

    pub(super) fn answered(&mut self, ticket: Ticket, done: Done, run: &mut RunState<'_>) {
        match (self.tasks.finish(ticket), done) {
            (Some(download), Done::Api(outcome)) => self.reread(download, &outcome, run),
            (Some(download), Done::Downloaded(Ok(fetched))) => self.keep(download, fetched, run),
            (Some(download), Done::Downloaded(Err(fault))) => self.fail(download, fault, run),
            _ => {}
        }
    }

    fn keep(&mut self, mut download: Box<Download>, fetched: Fetched, run: &mut RunState<'_>) {
        let at = download.current();
        let file = File {
            size_bytes: Some(fetched.size_bytes),
            checksum_sha256: Some(fetched.sha256),
            state: FileState::Fetched,
            is_plain_svg: fetched.is_plain_svg,
            ..download.ending.files[at].clone()
        };
        // After a reading, the ending already has the URL that the ledger lacks.
        download.is_relisted |=
            download.reading == Reading::Files || download.ending.files[at] != file;
        download.ending.files[at] = file;
        run.progress.downloaded += 1;
        self.has_fetched = true;
        if download.awaited.take().is_some() {
            run.collection.succeed();
        }
        self.next_file(download, run);
    }

    fn fail(&mut self, mut download: Box<Download>, fault: MediaFault, run: &mut RunState<'_>) {
        download.failures += 1;
        let at = download.current();
        // One that is known to be gone gets one reading and one more try, in case it is back.
        let tries = if download.ending.files[at].state == FileState::Gone {
            2
        } else {
            TRIES
        };
        if download.failures < tries {
            if download.awaited.is_some() {
                run.collection.fail_once();
            }
            let time = run.retry_time(download.failures, None);
            return self.tasks.add_at(time, Lane::Read, download);
        }
        if download.awaited.take().is_some() {
            let path = self.path(download.row, download.take, &download.ending, at);
            run.fail_to_collect(Loss::Render, || {
                let message = format!("downloads keep failing, so nothing new is sent. {}: {fault}", path.display());
                Error::new(ErrorKind::Service, "download_failed", message).resumable(
                    "check the network and the disk. With `download = false` under [results] a run goes on without the files",
                )
            });
        }
        download.given_up.push((at, fault));
        self.next_file(download, run);
    }

    fn reread(&mut self, mut download: Box<Download>, outcome: &Outcome, run: &mut RunState<'_>) {
        match read(outcome, |data| self.wire.read_render(data)) {
            Ok(render) => {
                download.reading = Reading::Files;
                download.relist(render.artifacts.into_iter().map(File::from).collect());
            }
            Err(ReadFault::Busy(told, cause)) => {
                run.pause_for_429(told, &cause);
                return self.tasks.add(Lane::Read, download);
            }
            Err(ReadFault::NotFound(_)) => download.reading = Reading::Forgotten,
            Err(_) => download.reading = Reading::Nothing,
        }
        self.tasks.add_first(Lane::Transfer, download);
    }

    fn next_file(&mut self, mut download: Box<Download>, run: &mut RunState<'_>) {
        download.wanted.pop();
        download.failures = 0;
        run.progress.downloads_left -= 1;
        if !download.wanted.is_empty() {
            return self.tasks.add_first(Lane::Transfer, download);
        }
        download.store(run);
        if !download.given_up.is_empty() {
            self.failed.push(*download);
        }
    }

    /// Tells of the files that could not be had. Those that are gone for good are told of once.
    pub(super) fn finish(mut self, has_sent_all: bool, run: &mut RunState<'_>) {
        // If the failures held work back, they must count again in the next run.
        let is_general = run.collection.has_failed() && !has_sent_all;
        // A host answers 403 for a file that has gone, but so does a proxy for every file.
        let is_forbidden =
            |it: &&Download| it.given_up.iter().any(|it| it.1 == MediaFault::Status(403));
        let is_few = self.failed.iter().filter(is_forbidden).count() <= FORBIDDEN_FEW;
        let (mut gone, mut failures) = (Vec::new(), Vec::new());
        for mut download in std::mem::take(&mut self.failed) {
            for (at, fault) in std::mem::take(&mut download.given_up) {
                let file = &download.ending.files[at];
                let is_gone = matches!(fault, MediaFault::Status(404 | 410))
                    || (fault == MediaFault::Status(403)
                        && (self.has_fetched
                            || download.reading == Reading::Forgotten
                            || (is_few && file.state == FileState::Fetched)));
                let path = self.path(download.row, download.take, &download.ending, at);
                if file.state == FileState::Gone {
                    continue;
                } else if !is_gone || is_general || download.reading == Reading::Nothing {
                    failures.push(format!("{}: {fault}", path.display()));
                    continue;
                } else if file.is_poster_among(&download.ending.files) {
                    run.warn(&format!(
                        "the poster {} is gone from the service ({fault})",
                        path.display()
                    ));
                } else if !has_copy(&path, file) {
                    gone.push(self.catalog.row(download.row.get()).id().to_owned());
                }
                (download.ending.files[at].state, download.is_relisted) = (FileState::Gone, true);
            }
            download.store(run);
        }
        gone.dedup();
        if let Some(first) = gone.first() {
            run.warn(&format!(
                "the service no longer has the files of {} of the rows, such as `{first}`. Later runs look for them again, and do not fail for them",
                gone.len()
            ));
            gone.truncate(IDS_OFFERED_MAX);
            run.offer(Action::Redo(gone));
        }
        if let Some(first) = failures.first() {
            let message = format!(
                "{} files could not be downloaded, such as {first}",
                failures.len()
            );
            let error = Error::new(ErrorKind::Service, "download_failed", message);
            run.note_trouble(
                error
                    .with_hint("the next run fetches them again, and renders nothing again")
                    .offering([Action::Finish]),
            );
        }
    }
}

/// A recovered ledger may not know the size of a file that is on the disk, and so fetches it again.
fn has_copy(path: &Path, file: &File) -> bool {
    files::is_whole(path, file) && is_no_render(path, file).is_ok_and(|is_wrong| !is_wrong)
}

impl Download {
    fn current(&self) -> usize {
        self.wanted.last().copied().unwrap_or_default()
    }

    /// Takes the service's new word on each file that is still wanted.
    fn relist(&mut self, fresh: Vec<File>) {
        for &at in &self.wanted {
            self.ending.relist(at, &fresh);
        }
    }

    fn store(&mut self, run: &mut RunState<'_>) {
        if std::mem::take(&mut self.is_relisted) {
            let (position, files) = (self.ending.position, self.ending.files.clone());
            run.record(Change::Step(
                self.key.clone(),
                Step::Relist { position, files },
            ));
        }
    }
}

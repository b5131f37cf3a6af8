//! Fetching the files of renders, beside the rendering. Each file stands by itself.

use std::path::{Path, PathBuf};
use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_ledger::model::{Change, Ending, File, FileState, Step, TakeId};
use renderonce_sume::{MediaFault, Wire};

use super::follower::Rendered;
use super::state::{Awaited, Lane, Loss, Owner, Recent, RunState};
use super::tasks::Tasks;
use crate::checks::{Checker, Subject, unmeasured};
use crate::results::{Results, files};
use crate::service::download::{Fetched, is_no_render};
use crate::service::tries::{Next, Reading, Tries};
use crate::service::{Done, Ticket};

/// Nothing more is sent while so many of this run's renders wait for their files.
const WAITING_MAX: usize = 2000;
/// With no download that worked, more takes than this with a 403 point at the network.
const FORBIDDEN_FEW: usize = 2;
/// How many rows an offer to render again names.
const IDS_OFFERED_MAX: usize = 20;

pub(super) struct Downloads<'a> {
    checker: Checker<'a>,
    /// Some picture was on the disk already, and has not been measured.
    pub(super) has_unchecked_files: bool,
    wire: Wire,
    dir: PathBuf,
    tasks: Tasks<Box<Download>>,
    /// How many tasks there were at the start.
    backlog: usize,
    /// The takes with files that could not be had.
    failed: Vec<Download>,
    has_fetched: bool,
}

/// The files of one take that one row lacks.
struct Download {
    row_id: String,
    take_id: TakeId,
    key: IdempotencyKey,
    take: (Fingerprint, u32),
    tries: Tries,
    /// As in [`Rendered`]. A run stores nothing under an earlier target.
    earlier_wire: Option<Wire>,
    is_relisted: bool,
    given_up: Vec<(usize, MediaFault)>,
    awaited: Option<Awaited>,
}

impl<'a> Downloads<'a> {
    pub(super) fn new(results: &Results<'a>, run: &mut RunState<'_>) -> Result<Self> {
        let (campaign, (checker, changes)) =
            (results.campaign, Checker::new(results, run.calendar_ms()));
        changes.into_iter().for_each(|it| run.record(it));
        let dir = campaign.results_path();
        fs_err::create_dir_all(dir.join(files::FOLDER)).map_err(Error::file)?;
        Ok(Self {
            checker,
            has_unchecked_files: false,
            wire: campaign.wire(),
            dir,
            tasks: Tasks::new(Owner::Downloads),
            backlog: 0,
            failed: Vec::new(),
            has_fetched: false,
        })
    }

    /// Fetches the files that are cut, wrong or gone from the disk, of the takes that rows show
    /// and of those that wait to be compared with them.
    pub(super) fn add_missing(
        &mut self,
        results: &Results<'_>,
        recent: Recent,
        run: &mut RunState<'_>,
    ) {
        let (standing, history) = (results.standing, results.standing.history);
        for row in standing.indexes() {
            let takes = [standing.shown(row), standing.unjudged_rival(row)];
            for index in takes.into_iter().flatten() {
                let Some(ending) = results.ending(index) else {
                    continue;
                };
                let (take, id) = (history.take(index), standing.row(row).id());
                let submission = history.snapshot.submission(take);
                let earlier = history.snapshot.earlier_target(take.submission);
                let render = Rendered {
                    key: submission.key.clone(),
                    take: (take.fingerprint, take.number),
                    take_id: history.take_id(take),
                    ending: ending.clone(),
                    // A row that is marked for another take has been given up by the user.
                    gates_sends: recent.gates_sends(take.submission, submission)
                        && !history.is_marked(take)
                        && earlier.is_none(),
                    earlier_wire: earlier
                        .map(|_| results.campaign.wire_of(&history.scope_of(take))),
                };
                self.copy_from(history.snapshot.row_id(take), id, &render);
                self.add(id, &render, run);
            }
        }
        self.backlog = self.tasks.len();
    }

    /// Gives a row the files that were fetched for the row that the take was made for, which may be
    /// its own earlier id. The service may no longer have them.
    fn copy_from(&self, first_id: &str, id: &str, render: &Rendered) {
        let files = render.ending.files.iter().enumerate();
        for (at, file) in files.filter(|_| first_id != id) {
            let [from, to] =
                [first_id, id].map(|id| self.path(id, render.take, &render.ending, at));
            if !to.exists()
                && let Some(from) = files::find(&from, file)
            {
                // What is not copied whole is downloaded.
                _ = std::fs::copy(from, to);
            }
        }
    }

    /// Fetches the files of a render that the row with this id lacks. Gives whether it lacks any.
    pub(super) fn add(&mut self, id: &str, render: &Rendered, run: &mut RunState<'_>) -> bool {
        let ending = &render.ending;
        let is_there = |at: usize| {
            let (path, file) = (self.path(id, render.take, ending, at), &ending.files[at]);
            // Without a size it cannot be told from a cut one. Without a checksum, an earlier
            // release may have kept a proxy's page under its name.
            file.size_bytes.is_some()
                && files::find(&path, file).is_some_and(|path| {
                    file.checksum_sha256.is_some()
                        || is_no_render(&path, file).is_ok_and(|is_wrong| !is_wrong)
                })
        };
        let all = (0..ending.files.len()).rev();
        let mut wanted: Vec<usize> = all.filter(|&at| !is_there(at)).collect();
        self.has_unchecked_files |= unmeasured(ending).any(|at| !wanted.contains(&at));
        if wanted.is_empty() {
            return false;
        }
        // The render itself goes before its posters.
        wanted.sort_by_key(|&at| !ending.files[at].is_poster_among(&ending.files));
        run.progress.downloads_left += wanted.len();
        let is_new = ending
            .main_files()
            .any(|(at, file)| file.state == FileState::Listed && wanted.contains(&at));
        let download = Box::new(Download {
            row_id: id.to_owned(),
            take_id: render.take_id,
            key: render.key.clone(),
            take: render.take,
            tries: Tries::new(ending.clone(), wanted),
            earlier_wire: render.earlier_wire.clone(),
            is_relisted: false,
            given_up: Vec::new(),
            awaited: run.collection.awaits(render.gates_sends && is_new),
        });
        match download.awaited {
            Some(_) => self.tasks.add_first(Lane::Transfer, download),
            None => self.tasks.add(Lane::Transfer, download),
        }
        true
    }

    fn path(&self, id: &str, take: (Fingerprint, u32), ending: &Ending, at: usize) -> PathBuf {
        self.dir.join(files::name(id, &take.0, take.1, ending, at))
    }

    fn path_of(&self, download: &Download, at: usize) -> PathBuf {
        self.path(&download.row_id, download.take, &download.tries.ending, at)
    }

    pub(super) fn has_every_file(&self) -> bool {
        self.failed.is_empty() && self.tasks.len() == 0
    }

    pub(super) fn is_behind(&self) -> bool {
        self.tasks.len() >= self.backlog + WAITING_MAX
    }

    pub(super) fn wakes(&self, run: &RunState<'_>) -> Option<Duration> {
        self.tasks.wakes(run)
    }

    pub(super) fn start_calls(&mut self, run: &mut RunState<'_>) {
        while let Some((lane, download)) = self.tasks.next(run) {
            let at = download.tries.current();
            let mut path = self.path_of(&download, at);
            // What is there may be someone's work. An SVG's extension is known only once it is read.
            if path.exists() || download.tries.ending.files[at].is_svg() {
                path = files::draft_of(&path);
            }
            let call = download
                .tries
                .call(download.earlier_wire.as_ref().unwrap_or(&self.wire), path);
            self.tasks.start(lane, download, call, run);
        }
    }

    pub(super) fn answered(&mut self, ticket: Ticket, done: Done, run: &mut RunState<'_>) {
        let Some(mut download) = self.tasks.finish(ticket) else {
            return;
        };
        let wire = download.earlier_wire.as_ref().unwrap_or(&self.wire);
        match download.tries.answered(wire, done) {
            Next::Now => self.tasks.add_first(Lane::Transfer, download),
            Next::AfterFailure(_) => {
                if download.awaited.is_some() {
                    run.collection.fail_once();
                }
                let time = run.retry_time(download.tries.failures, None);
                self.tasks.add_at(time, Lane::Read, download);
            }
            Next::AfterPause(told, cause) => {
                run.pause_for_429(told, &cause);
                self.tasks.add(Lane::Read, download);
            }
            Next::Never(Ok(fetched)) => self.keep(download, fetched, run),
            Next::Never(Err(fault)) => self.give_up(download, fault, run),
        }
    }

    fn keep(&mut self, mut download: Box<Download>, fetched: Fetched, run: &mut RunState<'_>) {
        let at = download.tries.current();
        let file = File {
            size_bytes: Some(fetched.size_bytes),
            checksum_sha256: Some(fetched.sha256),
            state: FileState::Fetched,
            is_plain_svg: fetched.is_plain_svg,
            inspection: fetched.inspection,
            ..download.tries.ending.files[at].clone()
        };
        // After a reading, the ending already has the URL that the ledger lacks.
        download.is_relisted |=
            download.tries.reading == Reading::Files || download.tries.ending.files[at] != file;
        download.tries.ending.files[at] = file;
        let path = self.path_of(&download, at);
        match files::settle(&path) {
            Ok(place) if place == path => {}
            Ok(place) => run.warn(&format!(
                "{} has been edited, and is left alone. The render itself is now {}",
                path.display(),
                place.display()
            )),
            Err(cause) => return self.give_up(download, MediaFault::Local(cause.to_string()), run),
        }
        run.progress.downloaded += 1;
        self.has_fetched = true;
        if download.awaited.take().is_some() {
            run.collection.succeed();
        }
        self.next_file(download, run);
    }

    fn give_up(&mut self, mut download: Box<Download>, fault: MediaFault, run: &mut RunState<'_>) {
        let at = download.tries.current();
        if download.awaited.take().is_some() {
            let path = self.path_of(&download, at);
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

    fn next_file(&mut self, mut download: Box<Download>, run: &mut RunState<'_>) {
        download.tries.wanted.pop();
        download.tries.failures = 0;
        run.progress.downloads_left -= 1;
        if !download.tries.wanted.is_empty() {
            return self.tasks.add_first(Lane::Transfer, download);
        }
        let subject = Subject {
            id: download.take_id,
            item: download.take.0,
            row_id: &download.row_id,
        };
        let flags = self
            .checker
            .check(subject, &download.tries.ending, run.calendar_ms());
        flags.into_iter().for_each(|it| run.record(it));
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
                let file = &download.tries.ending.files[at];
                let is_gone = matches!(fault, MediaFault::Status(404 | 410))
                    || (fault == MediaFault::Status(403)
                        && (self.has_fetched
                            || download.tries.reading == Reading::Forgotten
                            || (is_few && file.state == FileState::Fetched)));
                let path = self.path_of(&download, at);
                if file.state == FileState::Gone {
                    continue;
                } else if !is_gone || is_general || download.tries.reading == Reading::Nothing {
                    failures.push(format!("{}: {fault}", path.display()));
                    continue;
                } else if file.is_poster_among(&download.tries.ending.files) {
                    run.warn(&format!(
                        "the poster {} is gone from the service ({fault})",
                        path.display()
                    ));
                } else if !has_copy(&path, file) {
                    gone.push(download.row_id.clone());
                }
                (download.tries.ending.files[at].state, download.is_relisted) =
                    (FileState::Gone, true);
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
    files::find(path, file)
        .is_some_and(|path| is_no_render(&path, file).is_ok_and(|is_wrong| !is_wrong))
}

impl Download {
    fn store(&mut self, run: &mut RunState<'_>) {
        if std::mem::take(&mut self.is_relisted) && self.earlier_wire.is_none() {
            let Ending {
                position, files, ..
            } = self.tries.ending.clone();
            run.record(Change::Step(
                self.key.clone(),
                Step::Relist { position, files },
            ));
        }
    }
}

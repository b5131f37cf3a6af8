//! Local files on their way to the service, just ahead of the submissions that need them.

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::Upload;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::Change;
use renderonce_sume::account::{self, UploadPlace, UploadRoute};
use renderonce_sume::{MediaFault, ReadFault, read};

use super::state::{Lane, Owner, RunState};
use super::supply::Draft;
use super::tasks::Tasks;
use crate::service::{Call, Done, Ticket, bad_credentials};

const TRIES: u32 = 4;
/// Few, so that uploads stay just ahead of the submissions, and leave them the rate limit.
const UPLOADS_MAX: usize = 4;
/// So many files in a row show that the fault is not any one file's.
const PUT_OFF_IN_A_ROW_MAX: u32 = 3;

pub(super) struct Uploads {
    /// In the order in which the plan needs them.
    queue: VecDeque<Uploading>,
    tasks: Tasks<Uploading>,
    /// These three are by the SHA-256 of the content.
    urls: HashMap<String, String>,
    /// The service will not take these files. Each has its cause.
    refused: HashMap<String, String>,
    /// These did not get through, and may in a later run.
    put_off: HashSet<String>,
    put_off_in_a_row: u32,
    route: UploadRoute,
}

struct Uploading {
    upload: Upload,
    /// Where it can be read: first the URL from an earlier run, which may be dead by now.
    url: Option<String>,
    place: Option<UploadPlace>,
    /// From the offer of its place until the service has been told that the bytes are there.
    asset_id: Option<String>,
    /// By which its place was last asked for.
    route: UploadRoute,
    is_stored: bool,
    failures: u32,
}

/// Whether a chunk has the URLs of its files.
pub(super) enum Readiness {
    /// It has, but for the items at these positions, whose files were refused for these causes.
    Ready {
        refused: Vec<(u32, String)>,
    },
    Waiting,
    /// It will not have them in this run.
    PutOff,
}

impl Default for Uploads {
    fn default() -> Self {
        Self {
            queue: VecDeque::new(),
            tasks: Tasks::new(Owner::Uploads),
            urls: HashMap::new(),
            refused: HashMap::new(),
            put_off: HashSet::new(),
            put_off_in_a_row: 0,
            route: UploadRoute::default(),
        }
    }
}

impl Uploads {
    /// `files` come in the order in which they are needed.
    pub(super) fn new<'f>(
        files: impl Iterator<Item = &'f Upload>,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        let (mut uploads, mut seen) = (Self::default(), HashSet::new());
        for upload in files.filter(|upload| seen.insert(&upload.sha256)) {
            let url = ledger.upload_url(&upload.sha256)?;
            uploads.queue.push_back(Uploading {
                upload: upload.clone(),
                is_stored: url.is_some(),
                url,
                place: None,
                asset_id: None,
                route: UploadRoute::default(),
                failures: 0,
            });
        }
        Ok(uploads)
    }

    pub(super) fn has_failed(&self) -> bool {
        !self.put_off.is_empty()
    }

    pub(super) fn urls(&self) -> &HashMap<String, String> {
        &self.urls
    }

    pub(super) fn readiness(&self, draft: &Draft) -> Readiness {
        let mut refused = Vec::new();
        for (position, item) in (0..).zip(&draft.items) {
            for upload in &item.uploads {
                if let Some(cause) = self.refused.get(&upload.sha256) {
                    refused.push((position, cause.clone()));
                    break;
                } else if self.put_off.contains(&upload.sha256) {
                    return Readiness::PutOff;
                } else if !self.urls.contains_key(&upload.sha256) {
                    return Readiness::Waiting;
                }
            }
        }
        Readiness::Ready { refused }
    }

    pub(super) fn wakes(&self, run: &RunState<'_>) -> Option<Duration> {
        self.tasks.wakes(run)
    }

    /// New files are begun only while `is_wanted`, that is, while the window has room.
    pub(super) fn start_calls(&mut self, is_wanted: bool, run: &mut RunState<'_>) {
        if run.is_stopped() {
            self.tasks.take_waiting();
            return;
        }
        while is_wanted
            && self.tasks.len() < UPLOADS_MAX
            && let Some(uploading) = self.queue.pop_front()
        {
            let lane = if uploading.is_stored {
                Lane::Transfer
            } else {
                Lane::Write
            };
            self.tasks.add(lane, uploading);
        }
        while let Some((lane, mut uploading)) = self.tasks.next(run) {
            let upload = &uploading.upload;
            let call = match (uploading.place.take(), &uploading.asset_id, &uploading.url) {
                (Some(place), ..) => Call::Put(place, upload.clone()),
                (None, Some(id), _) => Call::Api(account::complete_upload(id, upload.size_bytes)),
                (None, None, Some(url)) => Call::Probe(url.clone()),
                (None, None, None) => {
                    uploading.route = self.route;
                    Call::Api(account::upload_place(
                        self.route,
                        upload.content_type,
                        upload.size_bytes,
                    ))
                }
            };
            self.tasks.start(lane, uploading, call, run);
        }
    }

    pub(super) fn answered(&mut self, ticket: Ticket, done: Done, run: &mut RunState<'_>) {
        let Some(mut uploading) = self.tasks.finish(ticket) else {
            return;
        };
        match done {
            Done::Api(outcome) if uploading.asset_id.is_some() => {
                let offered = || uploading.url.clone();
                match read(&outcome, |data| {
                    account::read_completed_upload(data).or_else(offered)
                }) {
                    Ok(url) => {
                        uploading.url = Some(url);
                        self.finish(uploading, run);
                    }
                    Err(fault) => self.turned_down(uploading, fault, run),
                }
            }
            Done::Api(outcome) => {
                let content_type = uploading.upload.content_type;
                match read(&outcome, |data| {
                    account::read_upload_place(data, content_type)
                }) {
                    Ok(place) => {
                        uploading.url.clone_from(&place.public_url);
                        uploading.asset_id.clone_from(&place.asset_id);
                        uploading.place = Some(place);
                        self.tasks.add(Lane::Transfer, uploading);
                    }
                    Err(fault) if uploading.route == UploadRoute::Assets && is_closed(&fault) => {
                        self.route = UploadRoute::Files;
                        self.tasks.add(Lane::Write, uploading);
                    }
                    Err(fault) => self.turned_down(uploading, fault, run),
                }
            }
            Done::Checked(Ok(())) if uploading.asset_id.is_some() => {
                self.tasks.add(Lane::Write, uploading);
            }
            Done::Checked(Ok(())) => self.finish(uploading, run),
            // Uploading is free, so any doubt about an old URL is reason enough.
            Done::Checked(Err(_)) if uploading.is_stored => {
                (uploading.url, uploading.is_stored) = (None, false);
                self.tasks.add(Lane::Write, uploading);
            }
            Done::Checked(Err(MediaFault::Status(status))) if is_about_the_file(status) => {
                self.refuse(&uploading.upload, MediaFault::Status(status));
            }
            Done::Checked(Err(fault)) => self.fail(uploading, fault, run),
            Done::Downloaded(_) | Done::Panicked(_) => {}
        }
    }

    fn finish(&mut self, uploading: Uploading, run: &mut RunState<'_>) {
        let (sha256, url) = (uploading.upload.sha256, uploading.url.unwrap_or_default());
        self.urls.insert(sha256.clone(), url.clone());
        self.put_off_in_a_row = 0;
        if !uploading.is_stored {
            run.record(Change::Upload { sha256, url });
        }
    }

    fn turned_down(&mut self, uploading: Uploading, fault: ReadFault, run: &mut RunState<'_>) {
        match fault {
            ReadFault::Busy(told, cause) => {
                run.pause_for_429(told, &cause);
                self.tasks.add(Lane::Write, uploading);
            }
            ReadFault::Credentials(fault) => run.halt(bad_credentials(fault)),
            ReadFault::Refused(fault) if is_about_the_file(fault.status) => {
                self.refuse(&uploading.upload, fault)
            }
            // An odd reply may hold the URL to write to, which is a secret.
            ReadFault::Failed(_) => self.fail(uploading, "the service gave no place for it", run),
            fault => self.fail(uploading, fault, run),
        }
    }

    fn refuse(&mut self, upload: &Upload, cause: impl std::fmt::Display) {
        self.refused
            .insert(upload.sha256.clone(), cannot_upload(upload, cause));
    }

    fn fail(
        &mut self,
        mut uploading: Uploading,
        cause: impl std::fmt::Display,
        run: &mut RunState<'_>,
    ) {
        (uploading.url, uploading.asset_id) = (None, None);
        uploading.failures += 1;
        if uploading.failures < TRIES {
            return self.tasks.add_at(
                run.retry_time(uploading.failures, None),
                Lane::Write,
                uploading,
            );
        }
        let error = Error::new(
            ErrorKind::Service,
            "upload_failed",
            cannot_upload(&uploading.upload, cause),
        );
        let error = error.resumable("the rows that need it were not sent, and are still owed");
        self.put_off.insert(uploading.upload.sha256);
        self.put_off_in_a_row += 1;
        match self.put_off_in_a_row >= PUT_OFF_IN_A_ROW_MAX {
            true => run.stop(error),
            false => run.note_trouble(error),
        }
    }
}

/// The service lacks the route, or keeps it from this API key.
fn is_closed(fault: &ReadFault) -> bool {
    use ReadFault::{Credentials, NotFound, Refused};
    matches!(fault, Credentials(it) | NotFound(it) | Refused(it) if matches!(it.status, 403..=405))
}

/// Too large, of the wrong type or otherwise unfit: another try would fare no better.
fn is_about_the_file(status: u16) -> bool {
    matches!(status, 400 | 413 | 415 | 422)
}

fn cannot_upload(upload: &Upload, cause: impl std::fmt::Display) -> String {
    format!("cannot upload {}: {cause}", upload.path.display())
}

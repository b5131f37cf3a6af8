//! Files on their way: uploads ahead of the submissions that need them, and
//! downloads beside the rendering.

use std::collections::VecDeque;
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};
use renderonce_catalog::{Catalog, Upload};
use renderonce_keys::{Fingerprint, IdempotencyKey};
use renderonce_sume::account::{self, UploadPlace};
use renderonce_sume::{Outcome, ReadFault, read};

use super::RESUME;
use super::runner::Runner;
use super::schedule::Task;
use crate::error::Result;
use crate::ledger::{Change, Ending, Step, TakeState};
use crate::plan::chunks::Chunk;
use crate::results::Results;
use crate::results::files::{self, Wanted};
use crate::service::{Call, bad_credentials};
use crate::standing::Standing;
use crate::{Error, ErrorKind, RowStatus};

const TRIES: u32 = 4;
/// Few, so that uploads stay just ahead of the submissions, and leave them the rate limit.
const UPLOADS_MAX: usize = 4;

#[derive(Default)]
pub(super) struct Transfers {
    /// By the SHA-256 of the content.
    pub(super) urls: HashMap<String, String>,
    /// In the order in which the plan needs them.
    uploads: VecDeque<Upload>,
    uploading: usize,
    /// The results folder. `None` when nothing is downloaded.
    dir: Option<PathBuf>,
    /// The valid rows, sorted by fingerprint.
    rows_by_item: Vec<u32>,
    failed_downloads: usize,
    first_failure: String,
}

pub(super) struct Uploading {
    upload: Upload,
    place: Option<UploadPlace>,
    public_url: String,
    failures: u32,
}

/// The files of one take that one row lacks.
pub(super) struct Download {
    key: IdempotencyKey,
    ending: Ending,
    /// Each with the index of its artifact.
    files: Vec<(usize, PathBuf)>,
    failures: u32,
}

impl Transfers {
    pub(super) fn has_urls_for(&self, chunk: &Chunk, catalog: &Catalog) -> bool {
        let mut uploads = chunk
            .entries
            .iter()
            .flat_map(|entry| entry.row(catalog).uploads());
        uploads.all(|upload| self.urls.contains_key(&upload.sha256))
    }

    pub(super) fn error(&self) -> Option<Error> {
        let message = format!(
            "{} files could not be downloaded, such as {}",
            self.failed_downloads, self.first_failure
        );
        (self.failed_downloads > 0).then(|| {
            Error::new(ErrorKind::Service, "download_failed", message)
                .with_hint("the same command fetches them again, and renders nothing again")
        })
    }
}

impl Uploading {
    pub(super) fn has_place(&self) -> bool {
        self.place.is_some()
    }

    pub(super) fn call(&mut self) -> Call {
        match self.place.take() {
            Some(place) => Call::Put(place, self.upload.clone()),
            None => Call::Api(account::upload_place(
                self.upload.content_type,
                self.upload.size_bytes,
            )),
        }
    }
}

impl Download {
    pub(super) fn call(&self) -> Call {
        let wanted = |(at, path): &(usize, PathBuf)| Wanted {
            artifact: self.ending.artifacts[*at].clone(),
            path: path.clone(),
        };
        Call::Download(self.files.iter().map(wanted).collect())
    }
}

impl Runner<'_> {
    pub(super) fn add_uploads(&mut self, chunks: &[Chunk]) -> Result<()> {
        let catalog = self.parts.catalog;
        let mut seen = HashSet::new();
        let uploads = chunks
            .iter()
            .flat_map(|chunk| &chunk.entries)
            .flat_map(|entry| entry.row(catalog).uploads());
        for upload in uploads.filter(|upload| seen.insert(&upload.sha256)) {
            match self.parts.ledger.upload_url(&upload.sha256)? {
                Some(url) => drop(self.transfers.urls.insert(upload.sha256.clone(), url)),
                None => self.transfers.uploads.push_back(upload.clone()),
            }
        }
        Ok(())
    }

    /// Queues the next upload, if one may go now.
    pub(super) fn upload_next(&mut self) -> bool {
        if !self.has_room() || self.transfers.uploading >= UPLOADS_MAX {
            return false;
        }
        let Some(upload) = self.transfers.uploads.pop_front() else {
            return false;
        };
        self.transfers.uploading += 1;
        self.schedule.add(Task::Upload(Box::new(Uploading {
            upload,
            place: None,
            public_url: String::new(),
            failures: 0,
        })));
        true
    }

    pub(super) fn placed(&mut self, mut uploading: Box<Uploading>, outcome: &Outcome) {
        match read(outcome, account::read_upload_place) {
            Ok(place) => {
                uploading.public_url.clone_from(&place.public_url);
                uploading.place = Some(place);
                self.schedule.add(Task::Upload(uploading));
            }
            Err(ReadFault::Busy(told, cause)) => {
                let until = self.retry_time(3, told);
                self.pause(until, &cause, true);
                self.schedule.add(Task::Upload(uploading));
            }
            Err(ReadFault::Credentials(fault)) => self.halt(bad_credentials(fault)),
            // An odd reply may hold the URL to write to, which is a secret.
            Err(ReadFault::Failed(_)) => {
                self.uploaded(uploading, Err("the service gave no place to put it".into()))
            }
            Err(fault) => self.uploaded(uploading, Err(fault.to_string())),
        }
    }

    pub(super) fn uploaded(
        &mut self,
        mut uploading: Box<Uploading>,
        result: Result<Vec<u64>, String>,
    ) {
        uploading.failures += 1;
        match result {
            Ok(_) => {
                let Uploading {
                    upload: Upload { sha256, .. },
                    public_url: url,
                    ..
                } = *uploading;
                self.transfers.uploading -= 1;
                self.transfers.urls.insert(sha256.clone(), url.clone());
                self.record(Change::Upload { sha256, url }, true);
            }
            Err(_) if uploading.failures < TRIES => {
                let time = self.retry_time(uploading.failures, None);
                self.schedule.add_at(time, Task::Upload(uploading));
            }
            Err(cause) => {
                let message = format!("cannot upload {}: {cause}", uploading.upload.path.display());
                self.stop(
                    Error::new(ErrorKind::Service, "upload_failed", message).with_hint(RESUME),
                );
            }
        }
    }

    /// Turns downloads on if the campaign wants them, and queues those of
    /// finished rows whose files are cut or gone.
    pub(super) fn add_downloads(&mut self, standing: &Standing<'_>) -> Result<()> {
        let (engine, catalog) = (self.parts.engine, self.parts.catalog);
        if !engine.campaign.download {
            return Ok(());
        }
        let results = Results::read(engine, standing, self.parts.ledger)?;
        fs_err::create_dir_all(results.dir.join(files::FOLDER)).map_err(Error::file)?;
        self.transfers.dir = Some(results.dir.clone());
        self.transfers.rows_by_item = catalog.by_id().to_vec();
        self.transfers
            .rows_by_item
            .sort_unstable_by_key(|&row| catalog.row(row as usize).fingerprint());
        for row in standing.rows_that_are(RowStatus::Done) {
            if let Some((take, Some(ending))) = results.shown(row) {
                let key = &self.history.snapshot.submission(take).key;
                self.add_download(
                    catalog.row(row).id(),
                    key,
                    (take.fingerprint, take.number),
                    ending,
                );
            }
        }
        Ok(())
    }

    /// Queues the files of a render that has just ended, for each row that has its item.
    pub(super) fn download_render(&mut self, id: usize, ending: &Ending) {
        let (open, catalog) = (&self.open[&id], self.parts.catalog);
        let Some(take) =
            open.takes[ending.position as usize].filter(|_| ending.state == TakeState::Done)
        else {
            return;
        };
        let key = open.submission.key.clone();
        let rows = &self.transfers.rows_by_item;
        let first = rows.partition_point(|&row| *catalog.row(row as usize).fingerprint() < take.0);
        let sharers = rows[first..].iter().map(|&row| catalog.row(row as usize));
        for row in sharers
            .take_while(|row| *row.fingerprint() == take.0)
            .collect::<Vec<_>>()
        {
            self.add_download(row.id(), &key, take, ending);
        }
    }

    fn add_download(
        &mut self,
        row_id: &str,
        key: &IdempotencyKey,
        (item, take): (Fingerprint, u32),
        ending: &Ending,
    ) {
        let Some(dir) = &self.transfers.dir else {
            return;
        };
        let paths = (0..ending.artifacts.len())
            .map(|at| (at, dir.join(files::name(row_id, &item, take, ending, at))));
        // Without a size, a file on the disk cannot be told from a cut one.
        let is_there = |(at, path): &(usize, PathBuf)| {
            ending.artifacts[*at].size_bytes.is_some()
                && files::is_whole(path, &ending.artifacts[*at])
        };
        let files: Vec<_> = paths.filter(|file| !is_there(file)).collect();
        if !files.is_empty() {
            self.progress.downloads_left += files.len();
            let download = Download {
                key: key.clone(),
                ending: ending.clone(),
                files,
                failures: 0,
            };
            self.schedule.add(Task::Download(Box::new(download)));
        }
    }

    pub(super) fn downloaded(
        &mut self,
        mut download: Box<Download>,
        result: Result<Vec<u64>, String>,
    ) {
        download.failures += 1;
        match result {
            Ok(sizes) => {
                self.progress.downloaded += sizes.len();
                let Ending {
                    position,
                    artifacts,
                    ..
                } = &mut download.ending;
                if artifacts
                    .iter()
                    .any(|artifact| artifact.size_bytes.is_none())
                {
                    for ((at, _), size) in download.files.iter().zip(sizes) {
                        artifacts[*at].size_bytes = Some(size);
                    }
                    let step = Step::Measure {
                        position: *position,
                        artifacts: artifacts.clone(),
                    };
                    self.record(Change::Step(download.key.clone(), step), false);
                }
            }
            Err(_) if download.failures < TRIES => {
                let time = self.retry_time(download.failures, None);
                return self.schedule.add_at(time, Task::Download(download));
            }
            Err(cause) => {
                if self.transfers.failed_downloads == 0 {
                    self.transfers.first_failure =
                        format!("{}: {cause}", download.files[0].1.display());
                }
                self.transfers.failed_downloads += download.files.len();
            }
        }
        self.progress.downloads_left -= download.files.len();
    }
}

//! The state folder: a journal of events, the uploaded files, and the media port.
//!
//! Nothing is synced. What was written outlives a killed process, which is all that is promised.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use crate::Sandbox;
use crate::shelf::Shelf;

const JOURNAL: &str = "journal.jsonl";
const LOCK: &str = "lock";
const MEDIA_PORT: &str = "media-port";
const UPLOADS: &str = "uploads";

#[derive(Debug)]
pub(super) enum Store {
    Memory,
    Folder {
        path: PathBuf,
        journal: io::Result<File>,
        _lock: File,
    },
}

impl Store {
    /// Waits for the folder's lock, and replays its journal into `sandbox`.
    pub(super) fn open(path: &Path, sandbox: &mut Sandbox) -> io::Result<Self> {
        let mut open = || {
            fs::create_dir_all(path.join(UPLOADS))?;
            // Not cut to nothing: on Windows, another process's lock forbids any change.
            let lock = open_as_it_is(&path.join(LOCK))?;
            lock.lock()?;
            let journal = replay(&path.join(JOURNAL), sandbox)?;
            sandbox.unsaved = Some(Vec::new());
            sandbox.shelf = Shelf::Folder(path.join(UPLOADS));
            Ok(Self::Folder {
                path: path.to_owned(),
                journal: Ok(journal),
                _lock: lock,
            })
        };
        open().map_err(|error: io::Error| {
            let message = format!(
                "cannot use the sandbox's folder {}: {error}",
                path.display()
            );
            io::Error::new(error.kind(), message)
        })
    }

    /// After a failed write nothing more is added, so the torn line stays last.
    pub(super) fn save(&mut self, sandbox: &mut Sandbox) {
        let Some(lines) = &mut sandbox.unsaved else {
            return;
        };
        if let Self::Folder { journal, .. } = self
            && let Ok(file) = journal
            && let Err(error) = file.write_all(lines)
        {
            *journal = Err(error);
        }
        lines.clear();
    }

    /// Why the journal can no longer be written.
    pub(super) fn fault(&self) -> Option<String> {
        let Self::Folder {
            path,
            journal: Err(error),
            ..
        } = self
        else {
            return None;
        };
        Some(format!(
            "The sandbox cannot write {}: {error}.",
            path.join(JOURNAL).display()
        ))
    }

    pub(super) fn media_port(&self) -> Option<u16> {
        let Self::Folder { path, .. } = self else {
            return None;
        };
        fs::read_to_string(path.join(MEDIA_PORT)).ok()?.parse().ok()
    }

    /// Only the first port is kept, so one start on which it was taken does not lose it.
    pub(super) fn keep_media_port(&self, port: u16) -> io::Result<()> {
        match self {
            Self::Folder { path, .. } if self.media_port().is_none() => {
                fs::write(path.join(MEDIA_PORT), port.to_string())
            }
            _ => Ok(()),
        }
    }
}

fn open_as_it_is(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// A last line with no end was torn by a kill before its answer left, and is dropped.
fn replay(path: &Path, sandbox: &mut Sandbox) -> io::Result<File> {
    let file = open_as_it_is(path)?;
    let mut reader = BufReader::new(&file);
    let (mut line, mut number, mut whole_bytes) = (Vec::new(), 0, 0);
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        number += 1;
        sandbox.replay(&line).map_err(|_| {
            let message = format!(
                "line {number} of {JOURNAL} is damaged; delete the folder to start with an empty sandbox"
            );
            io::Error::new(io::ErrorKind::InvalidData, message)
        })?;
        whole_bytes += line.len() as u64;
        line.clear();
    }
    file.set_len(whole_bytes)?;
    File::options().append(true).open(path)
}

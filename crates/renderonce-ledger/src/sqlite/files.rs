//! The files of a SQLite ledger.
//!
//! Only SQLite may open the database itself: on Unix, closing any handle to a
//! file drops every lock that the process has on it.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use renderonce_base::system::sync_folder;
use renderonce_base::{Error, Result};

use crate::driver::lock_number;
use crate::fault;
use crate::model::stale;

pub(super) const CURE: &str = "check that the ledger and its folder can be written and that the \
    disk has room";

/// As many as Linux follows.
const LINKS_MAX: usize = 40;

pub(super) fn failure(ledger: &Path, cause: &io::Error) -> Error {
    fault::storage(
        format!("cannot use the ledger {}: {cause}", ledger.display()),
        CURE,
    )
}

/// The one name of the file at `path`, which need not exist.
pub(crate) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..LINKS_MAX {
        match fs::canonicalize(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            resolved => return resolved,
        }
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            break;
        };
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(resolve(folder)?.join(name)),
        }
    }
    Err(ErrorKind::NotFound.into())
}

/// Whether `path` is the ledger, or a file that belongs beside it.
pub(crate) fn is_part_of_ledger(path: &Path, ledger: &Path) -> io::Result<bool> {
    let (path, ledger) = (resolve(path)?, resolve(ledger)?);
    let suffix = path.as_os_str().as_encoded_bytes();
    let suffix = suffix.strip_prefix(ledger.as_os_str().as_encoded_bytes());
    Ok(suffix.is_some_and(|suffix| {
        matches!(suffix, b"" | b"-wal" | b"-shm" | b"-journal" | b"-new")
            || suffix.starts_with(b"-lock")
    }))
}

pub(super) fn beside(ledger: &Path, suffix: &str) -> PathBuf {
    let mut path = ledger.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

pub(super) fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    unless_missing(fs::metadata(path))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Lock files are never deleted: a process that waits on one would then hold
/// a lock that nobody else can see.
fn lock_file(ledger: &Path, suffix: &str) -> io::Result<File> {
    let path = beside(ledger, suffix);
    // Reading is enough for a lock, where another user made the file. Windows locks no file that
    // is open only for appending.
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .or_else(|error| File::open(&path).map_err(|_| error))
}

pub(super) fn try_lock(ledger: &Path, campaign: &str) -> Result<Option<File>> {
    let suffix = format!("-lock-{:016x}", lock_number(&["campaign", campaign]));
    let file = lock_file(ledger, &suffix).map_err(|error| failure(ledger, &error))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(failure(ledger, &error)),
    }
}

/// Puts the file that `build` makes at `ledger`, whole or not at all, unless another process does.
pub(super) fn create(ledger: &Path, build: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let failure = |error| failure(ledger, &error);
    let folder = ledger.parent().unwrap_or(ledger);
    fs::create_dir_all(folder).map_err(failure)?;
    let lock = lock_file(ledger, "-lock").map_err(failure)?;
    lock.lock().map_err(failure)?;
    if metadata(ledger).map_err(failure)?.is_some() {
        return Ok(());
    }
    // SQLite would play the log of a deleted ledger into the new one. It may be
    // the only copy of a moved ledger's last changes, so it is set aside.
    let log = beside(ledger, "-wal");
    unless_missing(fs::rename(&log, beside(&log, ".orphan"))).map_err(failure)?;
    for leftover in [
        "-shm",
        "-journal",
        "-new",
        "-new-wal",
        "-new-shm",
        "-new-journal",
    ] {
        unless_missing(fs::remove_file(beside(ledger, leftover))).map_err(failure)?;
    }
    let draft = beside(ledger, "-new");
    if let Err(error) = build(&draft) {
        let _ = fs::remove_file(&draft);
        return Err(error);
    }
    fs::rename(&draft, ledger).map_err(failure)?;
    // The folder may be new too.
    folder.ancestors().take(2).for_each(sync_folder);
    Ok(())
}

/// Which file a connection has open.
pub(super) struct Stamp {
    pub(super) path: PathBuf,
    pub(super) opened: Metadata,
    /// It is read without SQLite's locks, so any write spoils what was read.
    pub(super) is_unlocked: bool,
}

impl Stamp {
    /// A runner must not go on with a file that nobody will read again.
    pub(super) fn check(&self) -> Result<()> {
        let now = metadata(&self.path).map_err(|error| failure(&self.path, &error))?;
        let Some(now) = now.filter(|now| is_same_file(now, &self.opened)) else {
            return Err(fault::storage(
                format!(
                    "the ledger {} was deleted or replaced while in use",
                    self.path.display()
                ),
                "put it back with its `-wal` file, or restore a backup, before the next run",
            ));
        };
        if self.is_unlocked && now.modified().ok() != self.opened.modified().ok() {
            return Err(stale("it was written while it was being read"));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;

    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Elsewhere a file that SQLite has open cannot be replaced.
#[cfg(not(unix))]
fn is_same_file(_: &Metadata, _: &Metadata) -> bool {
    true
}

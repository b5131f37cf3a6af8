//! What several layers need of the machine: the calendar, files that appear whole, the async
//! runtime, and a way to tell what a blocked thread is waiting for.

pub mod runtime;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::{Error, ErrorKind, Result};

/// Milliseconds since 1970. It can be set back or forward, so nothing waits by it.
pub fn calendar_ms() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as u64
}

/// The folder that holds `path`. That of a bare file name is `.`, as the system takes no empty path.
pub fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    folder.unwrap_or(Path::new("."))
}

/// Its errors name the file that it will become.
pub type Output = BufWriter<fs_err::File>;

/// Writes a file under another name, syncs it and renames it, so that a reader sees the earlier
/// file or the new one, and never a part of either.
pub fn write_whole<T>(path: &Path, write: impl FnOnce(&mut Output) -> Result<T>) -> Result<T> {
    let unwritable = |cause| Error::file(format!("cannot write {}: {cause}", path.display()));
    // The rename would put a plain file in the place of a pipe or a device.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        let message = format!("cannot write {}: it is not a plain file", path.display());
        return Err(Error::file(message).with_hint("choose another name"));
    }
    let folder = folder_of(path);
    let new_folders = NewFolders::make(folder)?;
    // The usual way to make one would leave it readable by its owner alone.
    let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
    let (file, draft) = draft.map_err(unwritable)?.into_parts();
    let mut out = BufWriter::with_capacity(64 << 10, fs_err::File::from_parts(file, path));
    let value = write(&mut out)?;
    let file = out.into_inner().map_err(io::Error::from);
    file.and_then(|file| file.sync_all()).map_err(Error::file)?;
    draft.persist(path).map_err(|failure| {
        unwritable(failure.error)
            .with_hint("close it if another program has it open, or choose another name")
    })?;
    new_folders.keep();
    sync_folder(folder);
    Ok(value)
}

/// The folders that were made for a file. They are removed when this is dropped, if they are empty.
pub struct NewFolders<'a>(Vec<&'a Path>);

impl<'a> NewFolders<'a> {
    /// Makes `folder`, and those above it that are missing.
    pub fn make(folder: &'a Path) -> Result<Self> {
        let new = Self(folder.ancestors().take_while(|it| !it.exists()).collect());
        fs_err::create_dir_all(folder).map_err(Error::file)?;
        Ok(new)
    }

    fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for NewFolders<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|it| _ = std::fs::remove_dir(it));
    }
}

/// Makes a rename durable, on the systems that can sync a folder.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// A panic on another thread is passed on when that thread is joined, so poison adds nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What an engine is waiting for, which another thread can read while the engine is blocked.
#[derive(Clone, Debug, Default)]
pub struct Waits(Arc<Mutex<WaitList>>);

#[derive(Debug, Default)]
struct WaitList {
    begun: u64,
    /// By the order of their beginnings.
    open: BTreeMap<u64, (Instant, Cow<'static, str>)>,
    /// Each is a flag that asks to stop, and a deadline.
    limits: BTreeMap<u64, (Arc<AtomicBool>, Option<Instant>)>,
}

/// A wait or a limit on waits, until it is dropped.
pub struct Wait(Waits, u64);

impl Waits {
    /// What the oldest wait is for, such as "the ledger", if it has lasted at least `length`.
    pub fn longer_than(&self, length: Duration) -> Option<String> {
        let list = lock(&self.0);
        let (since, what) = list.open.values().next()?;
        (since.elapsed() >= length).then(|| what.to_string())
    }

    pub fn begin(&self, what: impl Into<Cow<'static, str>>) -> Wait {
        let mut list = lock(&self.0);
        list.begun += 1;
        let number = list.begun;
        list.open.insert(number, (Instant::now(), what.into()));
        Wait(self.clone(), number)
    }

    /// Until the result is dropped, a wait for a database or a lock is given up once `stop` is set
    /// or `timeout` is over.
    #[must_use]
    pub fn limit(&self, stop: Arc<AtomicBool>, timeout: Option<Duration>) -> Wait {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut list = lock(&self.0);
        list.begun += 1;
        let number = list.begun;
        list.limits.insert(number, (stop, deadline));
        Wait(self.clone(), number)
    }

    /// Fails if a [`limit`](Self::limit) says to wait no longer.
    pub fn check(&self) -> Result<()> {
        let what = self.longer_than(Duration::ZERO);
        let cause = what.map_or(String::new(), |what| format!(", while waiting for {what}"));
        for (stop, deadline) in lock(&self.0).limits.values() {
            let error = if stop.load(Ordering::Relaxed) {
                Error::new(
                    ErrorKind::Interrupted,
                    "interrupted",
                    format!("interrupted{cause}"),
                )
            } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                let message = format!("the time allowed for this run is up{cause}");
                Error::new(ErrorKind::TimedOut, "timed_out", message)
            } else {
                continue;
            };
            return Err(error.resumable("what was submitted goes on at the service"));
        }
        Ok(())
    }
}

impl Wait {
    /// Says anew what it is for, such as how far that has come.
    pub fn describe(&self, what: String) {
        if let Some((_, said)) = lock(&self.0.0).open.get_mut(&self.1) {
            *said = what.into();
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let mut list = lock(&self.0.0);
        list.open.remove(&self.1);
        list.limits.remove(&self.1);
    }
}

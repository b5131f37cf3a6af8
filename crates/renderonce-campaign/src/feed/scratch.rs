//! The file that a feed is downloaded to, beside the copy that it may replace.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use renderonce_base::{Error, Result};
use tempfile::NamedTempFile;

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn remove_all() {
    for path in paths().drain(..) {
        _ = std::fs::remove_file(path);
    }
}

pub(super) fn create(folder: &Path) -> Result<NamedTempFile> {
    let folder = Path::new(".").join(folder);
    fs_err::create_dir_all(&folder).map_err(Error::file)?;
    let mut paths = paths();
    paths.retain(|path| path.exists());
    // Made as any other file is, since a temporary one is its owner's alone.
    let file = tempfile::Builder::new()
        .prefix(".feed-")
        .make_in(folder, |path| std::fs::File::create_new(path))
        .map_err(Error::file)?;
    paths.push(file.path().to_owned());
    Ok(file)
}

//! Finding a file by the name that a tidied cell has for it.
//!
//! macOS writes an accent in two parts, and a narrow space into the name of a screenshot. Tidying
//! changes both in the cell, so it must in the file's name too.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::cleaning::tidy;
use crate::workers::lock;

/// For each folder that has been listed, the names that tidy to each text.
#[derive(Default)]
pub(super) struct Names(Mutex<HashMap<PathBuf, HashMap<String, Vec<OsString>>>>);

impl Names {
    /// `name` joined to `folder`, with each part that is not there spelt as the one that is.
    pub(super) fn find(&self, folder: &Path, name: &str) -> PathBuf {
        let mut path = folder.to_owned();
        for part in Path::new(name) {
            let is_lost = path.starts_with(folder) && !path.join(part).exists();
            let other = is_lost.then(|| self.spelling(&path, &part.to_string_lossy()));
            path.push(other.flatten().as_deref().unwrap_or(part));
        }
        path
    }

    /// `None` unless one name alone fits, since two may be different pictures.
    fn spelling(&self, folder: &Path, name: &str) -> Option<OsString> {
        let mut folders = lock(&self.0);
        let names = folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut names = HashMap::<_, Vec<_>>::new();
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let tidied = tidy(&entry.file_name().to_string_lossy()).into_owned();
                names.entry(tidied).or_default().push(entry.file_name());
            }
            names
        });
        match &names.get(&*tidy(name))?[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }
}

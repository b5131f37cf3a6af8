//! The way from the page to a file on the disk, or in a zip.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{self, Component, Path, PathBuf};
use std::sync::Mutex;

use hashbrown::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use renderonce_base::system::{folder_of, lock};
use renderonce_keys::Fingerprint;
use url::Url;

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) struct Paths {
    page_folder: PathBuf,
    /// The way to each folder that a file has come from.
    ways: HashMap<PathBuf, String>,
}

impl Paths {
    pub(super) fn new(page_folder: &Path) -> io::Result<Self> {
        Ok(Self {
            page_folder: path::absolute(page_folder)?,
            ways: HashMap::new(),
        })
    }

    /// `None` if the file's folder has gone.
    pub(super) fn link(&mut self, file: &Path) -> Option<String> {
        let (folder, name) = (folder_of(file), file.file_name()?);
        if !self.ways.contains_key(folder) {
            let way = self.way_to(&path::absolute(folder).ok()?)?;
            self.ways.insert(folder.to_owned(), way);
        }
        let mut link = self.ways[folder].clone();
        link.extend(encoded(name));
        Some(link)
    }

    /// Empty, or ends in a slash.
    fn way_to(&self, folder: &Path) -> Option<String> {
        // A way straight down is right whatever links lie on it, and when the folder is moved.
        if let Ok(below) = folder.strip_prefix(&self.page_folder)
            && !below.components().any(|part| part == Component::ParentDir)
        {
            return Some(joined(below.components()));
        }
        let from = self.page_folder.canonicalize().ok()?;
        let to = folder.canonicalize().ok()?;
        match pathdiff::diff_paths(&to, from).filter(|way| way.is_relative()) {
            Some(way) => Some(joined(way.components())),
            // No relative path leads to another drive.
            None => Url::from_directory_path(to).ok().map(String::from),
        }
    }
}

/// The files of a zip that is being written.
pub(crate) struct Packing {
    /// By URL: the pictures that are not on this disk otherwise.
    pub(crate) copies: HashMap<String, PathBuf>,
    /// The files that the page has named, by their names in the zip.
    pub(crate) named: Mutex<BTreeMap<String, PathBuf>>,
}

impl Packing {
    /// The names in the zip hold no text of a user's, so every system can unpack them.
    pub(crate) fn link(&self, path: &Path) -> Option<String> {
        let extension = path.extension().and_then(|it| it.to_str());
        let extension = extension.filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let hash = Fingerprint::of(&path.to_string_lossy());
        let name = format!("files/{hash:.20}.{}", extension.unwrap_or("bin"));
        path.is_file()
            .then(|| lock(&self.named).insert(name.clone(), path.to_owned()))?;
        Some(name)
    }
}

fn joined<'a>(parts: impl Iterator<Item = Component<'a>>) -> String {
    parts
        .flat_map(|part| encoded(part.as_os_str()).chain(["/"]))
        .collect()
}

fn encoded(name: &OsStr) -> impl Iterator<Item = &str> {
    percent_encode(name.as_encoded_bytes(), ENCODED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_from_the_page_to_the_file() {
        let root = tempfile::tempdir().unwrap();
        let campaign = root.path().join("50% off");
        std::fs::create_dir_all(campaign.join("out/media")).unwrap();
        std::fs::create_dir_all(root.path().join("team/pages")).unwrap();
        let link = |page: &str, file: &str| {
            let mut paths = Paths::new(&root.path().join(page)).unwrap();
            paths.link(&campaign.join(file)).unwrap()
        };
        assert_eq!(
            link("50% off/out", "out/media/é #1.png"),
            "media/%C3%A9%20%231.png"
        );
        assert_eq!(link("50% off/out/media", "out/media/a.png"), "a.png");
        assert_eq!(
            link("team/pages", "out/media/a.png"),
            "../../50%25%20off/out/media/a.png"
        );
        assert_eq!(link("team/pages/..", "../team/pages/a.png"), "pages/a.png");
    }
}

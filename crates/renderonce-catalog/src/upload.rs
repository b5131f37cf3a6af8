//! Local files that an item names through the `upload` filter.

mod content;
mod hashes;
mod names;

use std::collections::{BTreeSet, HashMap};
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use renderonce_keys::Fingerprint;
use sha2::{Digest, Sha256};

pub use self::content::content_type;
use self::hashes::{Hashes, Stamp};
use self::names::Names;
use crate::error::quoted;
use crate::workers::lock;

/// A local file that must be sent before the item that names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upload {
    /// The content's SHA-256 as 64 hex digits, which the item holds in the place of the URL.
    pub sha256: String,
    /// The file. One that a cell names is absolute, has its links resolved, and is inside the campaign's folder.
    pub path: PathBuf,
    /// Its size when it was hashed.
    pub size_bytes: u64,
    /// Its media type. That of a picture, video or sound that a template names is by its bytes.
    pub content_type: &'static str,
}

impl Upload {
    /// A file whose hash is known and whose extension is right, such as an upstream's. Nothing is read.
    pub fn new(sha256: [u8; 32], path: PathBuf, size_bytes: u64) -> Self {
        Self {
            sha256: Fingerprint::from_bytes(sha256).to_string(),
            size_bytes,
            content_type: content_type(&path),
            path,
        }
    }

    /// Hashes a file, wherever it is.
    pub fn of_file(path: PathBuf) -> io::Result<Self> {
        let (sha256, stamp) = hash(&path)?;
        Ok(Self::new(sha256, path, stamp.size_bytes))
    }
}

const OUTSIDE: &str = "it is outside the campaign's folder; copy it there";

type Hashed = Arc<OnceLock<Result<Upload, String>>>;

/// Hashes each file once, however many rows and cores ask for it.
pub(crate) struct Uploader {
    folder: Result<PathBuf, String>,
    /// By the file, and whether the campaign itself names it.
    files: Mutex<HashMap<(PathBuf, bool), Hashed>>,
    names: Names,
    hashes: Option<Hashes>,
    /// The files that the campaign itself names.
    own: BTreeSet<String>,
    cells_name_files: bool,
}

fn missing(error: io::Error) -> String {
    format!("{error}; give a path relative to the campaign's folder")
}

impl Uploader {
    pub(crate) fn new(
        folder: &Path,
        hashes: Option<&Path>,
        own: &BTreeSet<String>,
        cells_name_files: bool,
    ) -> Self {
        Self {
            // Joined to ".", because the folder of a bare file name is the empty path.
            folder: Path::new(".").join(folder).canonicalize().map_err(missing),
            files: Mutex::default(),
            names: Names::default(),
            hashes: hashes.map(Hashes::new),
            own: own.clone(),
            cells_name_files,
        }
    }

    pub(crate) fn file(&self, name: &str) -> Result<Upload, String> {
        self.resolve(name)
            .and_then(|(path, metadata)| {
                let is_own = self.own.contains(name);
                let hashed =
                    Arc::clone(lock(&self.files).entry((path.clone(), is_own)).or_default());
                hashed
                    .get_or_init(|| self.read(path, &metadata, is_own))
                    .clone()
            })
            .map_err(|cause| format!("cannot upload {}: {cause}", quoted(name)))
    }

    /// Keeps this reading's hashes for the next.
    pub(crate) fn remember(&self) {
        self.hashes.iter().for_each(Hashes::save);
    }

    fn read(&self, path: PathBuf, metadata: &Metadata, is_own: bool) -> Result<Upload, String> {
        if metadata.len() == 0 {
            return Err("the file is empty; copy it again".into());
        }
        let named = content_type(&path);
        let content_type = match content::media_type(&path).map_err(|error| error.to_string())? {
            Ok(found) => found,
            // The campaign's author may send a document, though not one that is named like a picture.
            Err(_) if is_own && named.starts_with("application/") => named,
            Err(what) => return Err(what.into()),
        };
        Ok(Upload {
            content_type,
            ..self.hash(path, metadata)?
        })
    }

    fn hash(&self, path: PathBuf, metadata: &Metadata) -> Result<Upload, String> {
        let stamp = Stamp::of(metadata);
        if let Some(sha256) = self
            .hashes
            .as_ref()
            .and_then(|hashes| hashes.get(&path, &stamp))
        {
            return Ok(Upload::new(sha256, path, stamp.size_bytes));
        }
        let began = SystemTime::now();
        let (sha256, stamp) = hash(&path).map_err(|error| error.to_string())?;

        if let Some(hashes) = self.hashes.as_ref().filter(|_| stamp.was_settled(began)) {
            hashes.insert(&path, &stamp, sha256);
        }
        Ok(Upload::new(sha256, path, stamp.size_bytes))
    }

    fn resolve(&self, name: &str) -> Result<(PathBuf, Metadata), String> {
        if name.contains("://") {
            return Err("it is a URL already, so use it without `upload`".into());
        }
        if !self.cells_name_files && !self.own.contains(name) {
            return Err("a caller cannot name a file of the server's; have the campaign take a URL, without `upload`".into());
        }
        let folder = self.folder.as_ref()?;
        // A catalog made on Windows must give the same items everywhere.
        let name = name.replace('\\', "/");
        // Merely to look at `//host/share`, Windows signs in to that host as the user.
        if cfg!(windows) && name.starts_with("//") {
            return Err(OUTSIDE.into());
        }
        let path = (folder.join(&name).canonicalize())
            .or_else(|_| self.names.find(folder, &name).canonicalize())
            .map_err(missing)?;
        let inside = path.strip_prefix(folder).map_err(|_| OUTSIDE)?;
        // An upload is public, and a supplier's cell must not publish `.env` or the ledger.
        if inside
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(b"."))
        {
            return Err(
                "it is hidden, or in a hidden folder; give it a name with no dot in front".into(),
            );
        }
        let metadata = path.metadata().map_err(missing)?;
        if !metadata.is_file() {
            return Err("it is not a file; name one".into());
        }
        Ok((path, metadata))
    }
}

/// The hash of a file that changes as it is read is that of no picture, so it is read again.
fn hash(path: &Path) -> io::Result<([u8; 32], Stamp)> {
    const TRIES: usize = 3;
    let mut block = vec![0; 64 << 10];
    for _ in 0..TRIES {
        let mut file = File::open(path)?;
        let (before, mut hasher) = (Stamp::of(&file.metadata()?), Sha256::new());
        let mut content = (&mut file).take(before.size_bytes);
        while let count @ 1.. = content.read(&mut block)? {
            hasher.update(&block[..count]);
        }
        if content.limit() == 0 && Stamp::of(&file.metadata()?) == before {
            return Ok((hasher.finalize().into(), before));
        }
    }
    Err(io::Error::other(
        "it changes as it is read; wait until it has been written",
    ))
}

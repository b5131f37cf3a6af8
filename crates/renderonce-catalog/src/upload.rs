//! Local files that an item names through the `upload` filter.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use sha2::{Digest, Sha256};

use crate::error::quoted;
use crate::workers::lock;

/// A local file that must be sent before the item that names it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Upload {
    /// The content's SHA-256 as 64 hex digits, which the item holds in the place of the URL.
    pub sha256: String,
    /// The file, absolute and with links resolved. It is inside the campaign's folder.
    pub path: PathBuf,
    /// Its size when it was hashed.
    pub size_bytes: u64,
    /// Its media type, by its extension.
    pub content_type: &'static str,
}

type Hashed = Arc<OnceLock<Result<Upload, String>>>;

/// Hashes each file once, however many rows and cores ask for it.
pub(crate) struct Uploader {
    folder: PathBuf,
    files: Mutex<HashMap<PathBuf, Hashed>>,
}

impl Uploader {
    pub(crate) fn new(folder: &Path) -> Self {
        // Joined to ".", because the folder of a bare file name is the empty path.
        Self {
            folder: Path::new(".").join(folder),
            files: Mutex::default(),
        }
    }

    pub(crate) fn file(&self, name: &str) -> Result<Upload, String> {
        self.resolve(name)
            .and_then(|path| {
                let hashed = Arc::clone(lock(&self.files).entry(path.clone()).or_default());
                hashed.get_or_init(|| hash(path)).clone()
            })
            .map_err(|cause| format!("cannot upload {}: {cause}", quoted(name)))
    }

    fn resolve(&self, name: &str) -> Result<PathBuf, String> {
        if name.contains("://") {
            return Err("it is a URL already, so use it without `upload`".into());
        }
        let missing =
            |error: io::Error| format!("{error}; give a path relative to the campaign's folder");
        let folder = self.folder.canonicalize().map_err(missing)?;
        // A catalog made on Windows must give the same items everywhere.
        let path = folder
            .join(name.replace('\\', "/"))
            .canonicalize()
            .map_err(missing)?;
        let inside = path
            .strip_prefix(&folder)
            .map_err(|_| "it is outside the campaign's folder; copy it there")?;
        // An upload is public, and a supplier's cell must not publish `.env` or the ledger.
        if inside
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(b"."))
        {
            return Err(
                "it is hidden, or in a hidden folder; give it a name with no dot in front".into(),
            );
        }
        if !path.is_file() {
            return Err("it is not a file; name one".into());
        }
        Ok(path)
    }
}

fn hash(path: PathBuf) -> Result<Upload, String> {
    let mut file = File::open(&path).map_err(|error| error.to_string())?;
    let (mut hasher, mut size_bytes) = (Sha256::new(), 0);
    let mut block = vec![0; 64 << 10];
    loop {
        let count = file.read(&mut block).map_err(|error| error.to_string())?;
        if count == 0 {
            break;
        }
        hasher.update(&block[..count]);
        size_bytes += count as u64;
    }
    if size_bytes == 0 {
        return Err("the file is empty; copy it again".into());
    }
    let sha256 = hasher
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    Ok(Upload {
        sha256,
        size_bytes,
        content_type: content_type(&path),
        path,
    })
}

fn content_type(path: &Path) -> &'static str {
    match path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .as_str()
    {
        "jpg" | "jpeg" => "image/jpeg",
        "png" => "image/png",
        "webp" => "image/webp",
        "gif" => "image/gif",
        "avif" => "image/avif",
        "heic" => "image/heic",
        "bmp" => "image/bmp",
        "tif" | "tiff" => "image/tiff",
        "svg" => "image/svg+xml",
        "mp4" | "m4v" => "video/mp4",
        "mov" => "video/quicktime",
        "webm" => "video/webm",
        "mp3" => "audio/mpeg",
        "m4a" => "audio/mp4",
        "wav" => "audio/wav",
        "pdf" => "application/pdf",
        _ => "application/octet-stream",
    }
}

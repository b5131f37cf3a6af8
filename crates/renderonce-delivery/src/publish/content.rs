//! A file's checked bytes: from the results folder, from the service, or from the destination.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use renderonce_ledger::model::{Ending, File};
use renderonce_media::{BYTES_MAX, Bytes, FileType, HEAD_BYTES, Inspection, Kind, Metadata, Video};
use renderonce_run::results::files;
use renderonce_run::service::Fetcher;
use renderonce_run::service::download::is_no_render;
use renderonce_run::service::tries::Tries;
use renderonce_sume::{MediaFault, Wire};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

pub(super) struct Content {
    pub body: Body,
    /// In hex.
    pub sha256: String,
    pub size_bytes: u64,
    pub is_plain_svg: bool,
    /// Deletes a file that was fetched only for this.
    pub scratch: Option<TempPath>,
}

pub(super) enum Body {
    Picture(Bytes),
    /// Anything else, and a picture that is too heavy for memory.
    File(PathBuf),
}

impl Content {
    pub(super) fn of_picture(bytes: Bytes) -> Self {
        Self {
            sha256: hex::encode(Sha256::digest(&bytes)),
            size_bytes: bytes.len() as u64,
            body: Body::Picture(bytes),
            is_plain_svg: false,
            scratch: None,
        }
    }

    pub(super) fn read(path: &Path) -> io::Result<Self> {
        let (mut file, mut bytes) = (fs_err::File::open(path)?, Vec::new());
        let size_bytes = file.metadata()?.len();
        file.by_ref()
            .take(HEAD_BYTES as u64)
            .read_to_end(&mut bytes)?;
        let is_picture = FileType::of(&bytes).is_some_and(|it| it.kind == Kind::Picture);
        if is_picture && size_bytes <= BYTES_MAX {
            bytes.reserve_exact(size_bytes as usize);
            file.into_file().read_to_end(&mut bytes)?;
            return Ok(Self::of_picture(bytes.into()));
        }
        let mut hash = Sha256::new_with_prefix(bytes);
        let mut file = BufReader::with_capacity(1 << 18, file);
        while let piece @ [_, ..] = file.fill_buf()? {
            hash.update(piece);
            let length = piece.len();
            file.consume(length);
        }
        Ok(Self {
            body: Body::File(path.to_owned()),
            sha256: hex::encode(hash.finalize()),
            size_bytes,
            is_plain_svg: false,
            scratch: None,
        })
    }

    /// The download that belongs at `path` and where it is, unless it is missing or is no longer
    /// what the service made.
    pub(super) fn downloaded(path: &Path, file: &File) -> Option<(Self, PathBuf)> {
        let path = files::find(path, file)?;
        let mut content = Self::read(&path).ok()?;
        let is_right = match content.is(file) {
            Some(is_it) => is_it,
            None => file.size_bytes.is_some() && !is_no_render(&path, file).ok()?,
        };
        content.is_plain_svg = file.is_plain_svg;
        // An earlier release kept an SVG without looking at it.
        (is_right && (file.is_plain_svg || !file.is_svg())).then_some((content, path))
    }

    /// Fetches a file of an ending to `scratch`, a path with no extension.
    pub(super) fn fetch(
        fetcher: &Fetcher,
        wire: &Wire,
        (ending, file): (&Ending, usize),
        scratch: &Path,
    ) -> Result<Self, MediaFault> {
        let mut tries = Tries::new(ending.clone(), vec![file]);
        // It has been checked by now, and measuring it again would cost as much as converting it.
        tries.ending.files[file].inspection = Some(Inspection::Unread);
        let fetched = fetcher.fetch(wire, tries, &scratch.with_extension("bin"))?;
        let path = scratch.with_extension(if fetched.is_plain_svg { "svg" } else { "bin" });
        let scratch = TempPath::try_from_path(&path).ok();
        Ok(Self {
            is_plain_svg: fetched.is_plain_svg,
            scratch,
            ..Self::read(&path).map_err(|cause| MediaFault::Local(cause.to_string()))?
        })
    }

    /// Whether it is `file`, if what the ledger knows of that can tell.
    pub(super) fn is(&self, file: &File) -> Option<bool> {
        match (&file.checksum_sha256, file.size_bytes) {
            (Some(checksum), _) => Some(checksum.eq_ignore_ascii_case(&self.sha256)),
            (None, Some(size)) if size != self.size_bytes => Some(false),
            _ => None,
        }
    }

    pub(super) fn metadata(&self) -> Metadata {
        match &self.body {
            Body::Picture(bytes) => Metadata::of(bytes).unwrap_or_default(),
            Body::File(_) => Metadata::default(),
        }
    }

    pub(super) fn video(&self) -> Option<Video> {
        match &self.body {
            Body::Picture(_) => None,
            Body::File(path) => Video::read(std::fs::File::open(path).ok()?),
        }
    }
}

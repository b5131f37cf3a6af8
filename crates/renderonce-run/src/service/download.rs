//! One file from its host to its place, whole and right or not at all.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use renderonce_ledger::model::File;
use renderonce_media::Inspection;
use renderonce_sume::MediaFault;
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::svg;

const BYTES_MAX: u64 = 4 << 30;
/// A larger file is not read into memory to be checked.
const INSPECTED_BYTES_MAX: u64 = 256 << 20;
/// Every picture, video and sound has a byte that is not text well within so many.
const START_BYTES: usize = 256;

/// A file that belongs at a path.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub file: File,
    pub path: PathBuf,
}

/// What was downloaded.
#[derive(Clone, Debug)]
pub struct Fetched {
    pub size_bytes: u64,
    pub sha256: String,
    /// It is an SVG that only draws, so its name ends in `.svg`.
    pub is_plain_svg: bool,
    /// What the checks have measured in it, if it is a picture.
    pub inspection: Option<Inspection>,
}

/// Takes a download piece by piece. Until it is finished, the file has another name.
pub struct Receiver {
    wanted: Wanted,
    /// Before `part`, since Windows deletes no file that is open.
    out: fs_err::File,
    part: TempPath,
    size: u64,
    hash: Sha256,
}

fn local(cause: io::Error) -> MediaFault {
    MediaFault::Local(cause.to_string())
}

fn wrong<T>(cause: impl ToString) -> Result<T, MediaFault> {
    Err(MediaFault::Other(cause.to_string()))
}

impl Receiver {
    pub fn new(wanted: Wanted) -> Result<Self, MediaFault> {
        // A fixed name, so that what a killed run left is written over by the next.
        let part =
            TempPath::try_from_path(wanted.path.with_added_extension("part")).map_err(local)?;
        Ok(Self {
            wanted,
            out: fs_err::File::create(&part).map_err(local)?,
            part,
            size: 0,
            hash: Sha256::new(),
        })
    }

    pub fn write(&mut self, piece: &[u8]) -> Result<(), MediaFault> {
        self.size += piece.len() as u64;
        match self.wanted.file.size_bytes {
            Some(expected) if self.size > expected => {
                return wrong(format!("it is longer than its {expected} bytes"));
            }
            expected if expected.unwrap_or(self.size) > BYTES_MAX => {
                return wrong("the file is past the limit of 4 GiB");
            }
            _ => self.hash.update(piece),
        }
        self.out.write_all(piece).map_err(local)
    }

    pub fn finish(self) -> Result<Fetched, MediaFault> {
        let (Wanted { file, mut path }, size) = (self.wanted, self.size);
        let sha256 = hex::encode(self.hash.finalize());
        if let Some(expected) = file.size_bytes.filter(|&expected| expected != size) {
            return wrong(format!("only {size} of its {expected} bytes came"));
        }
        match &file.checksum_sha256 {
            Some(expected) if !expected.eq_ignore_ascii_case(&sha256) => {
                return wrong("its checksum is not the one that the service gave");
            }
            None if is_no_render(&self.part, &file).map_err(local)? => {
                return wrong("an empty answer or a page of text came in its place");
            }
            _ => {}
        }
        let is_plain_svg = file.is_svg() && svg::only_draws(&self.part);
        if file.is_svg() {
            path.set_extension(if is_plain_svg { "svg" } else { "bin" });
        }
        self.out.sync_data().map_err(local)?;
        drop(self.out);
        self.part.persist(path).map_err(|it| local(it.error))?;
        Ok(Fetched {
            size_bytes: size,
            sha256,
            is_plain_svg,
            inspection: None,
        })
    }
}

/// Whether what is at `path` cannot be `file`. Proxies and sign-in pages answer with success, and
/// without a checksum only the content can tell.
pub fn is_no_render(path: &Path, file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    let opened = fs_err::File::open(path)?;
    opened.take(START_BYTES as u64).read_to_end(&mut start)?;
    let text = String::from_utf8_lossy(&start).to_ascii_lowercase();
    let is_page = ["<!doctype html", "<html"]
        .iter()
        .any(|tag| text.contains(tag));
    // The last character may have been cut in two.
    let mut whole = text.trim_end_matches(char::REPLACEMENT_CHARACTER).chars();
    let is_text =
        whole.all(|c| c != char::REPLACEMENT_CHARACTER && (!c.is_control() || c.is_whitespace()));
    let is_binary = !file.is_svg() && ["image", "video", "audio"].iter().any(|kind| file.is(kind));
    Ok(start.is_empty() || (is_text && (is_page || is_binary)))
}

/// Whether the checks measure such a file.
pub(crate) fn is_inspected(file: &File) -> bool {
    file.is("image") && !file.is_svg()
}

/// Measures the picture at `path`. `None` if the file cannot be read.
pub fn inspect(path: &Path) -> Option<Inspection> {
    match path.metadata().ok()?.len() {
        ..=INSPECTED_BYTES_MAX => Some(Inspection::of(&std::fs::read(path).ok()?)),
        _ => Some(Inspection::Unread),
    }
}

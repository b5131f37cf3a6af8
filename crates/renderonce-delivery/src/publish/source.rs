//! A file's checked bytes: from the results folder, or else from the service.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use renderonce_run::results::Results;
use renderonce_run::service::Fetcher;
use renderonce_run::service::download::is_no_render;
use renderonce_run::service::tries::Tries;
pub(super) use renderonce_run::service::tries::is_lasting;
use renderonce_sume::MediaFault;
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::names::Outgoing;

pub(super) struct Source {
    pub(super) path: PathBuf,
    /// In hex.
    pub(super) sha256: String,
    pub(super) size_bytes: u64,
    pub(super) is_plain_svg: bool,
    /// Deletes a file that was fetched only to be published.
    _scratch: Option<TempPath>,
}

/// The downloaded file, unless it is missing or is no longer what the service made.
pub(super) fn on_disk(results: &Results<'_>, outgoing: &Outgoing<'_>) -> Option<Source> {
    let mut media = results.media(outgoing.id, outgoing.take);
    let path = media.swap_remove(outgoing.file).path?;
    let (path, file) = (results.campaign.folder.join(path), outgoing.file());
    let (sha256, size_bytes) = digest(&path).ok()?;
    let is_right = match &file.checksum_sha256 {
        Some(expected) => expected.eq_ignore_ascii_case(&sha256),
        None => file.size_bytes.is_some() && !is_no_render(&path, file).ok()?,
    };
    // An earlier release kept an SVG without looking at it.
    (is_right && (file.is_plain_svg || !file.is_svg())).then_some(Source {
        path,
        sha256,
        size_bytes,
        is_plain_svg: file.is_plain_svg,
        _scratch: None,
    })
}

/// Fetches the file to `scratch`, a path with no extension.
pub(super) fn from_service(
    results: &Results<'_>,
    outgoing: &Outgoing<'_>,
    fetcher: &Fetcher,
    scratch: &Path,
) -> Result<Source, MediaFault> {
    let tries = Tries::new(outgoing.ending.clone(), vec![outgoing.file]);
    let fetched = fetcher.fetch(
        &results.campaign.wire(),
        tries,
        &scratch.with_extension("bin"),
    )?;
    let path = scratch.with_extension(if fetched.is_plain_svg { "svg" } else { "bin" });
    Ok(Source {
        _scratch: TempPath::try_from_path(&path).ok(),
        path,
        sha256: fetched.sha256,
        size_bytes: fetched.size_bytes,
        is_plain_svg: fetched.is_plain_svg,
    })
}

fn digest(path: &Path) -> io::Result<(String, u64)> {
    let mut file = BufReader::with_capacity(1 << 18, fs_err::File::open(path)?);
    let (mut hash, mut size) = (Sha256::new(), 0);
    while let piece @ [_, ..] = file.fill_buf()? {
        hash.update(piece);
        let length = piece.len();
        size += length as u64;
        file.consume(length);
    }
    Ok((hex::encode(hash.finalize()), size))
}

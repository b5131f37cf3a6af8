//! A file's checked bytes: from the results folder, or else from the service.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use renderonce_ledger::model::File;
use renderonce_run::results::Results;
use renderonce_run::service::Fetcher;
use renderonce_run::service::download::{Wanted, is_no_render};
use renderonce_sume::{MediaFault, backoff, read};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::names::Outgoing;

const TRIES: u32 = 3;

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

/// Fetches the file to `scratch`, a path with no extension. After a failure its render is read
/// again, for free, as the service may give a better URL, size or checksum.
pub(super) fn from_service(
    results: &Results<'_>,
    outgoing: &Outgoing<'_>,
    fetcher: &Fetcher,
    scratch: &Path,
) -> Result<Source, MediaFault> {
    let (wire, mut ending) = (results.campaign.wire(), outgoing.ending.clone());
    let mut failures = 0;
    loop {
        let file = ending.files[outgoing.file].clone();
        let fault = match fetch(file, fetcher, scratch) {
            Ok(source) => return Ok(source),
            Err(fault) => fault,
        };
        failures += 1;
        if failures == TRIES {
            return Err(fault);
        }
        if !is_lasting(&fault) {
            std::thread::sleep(backoff(failures, fastrand::f64()));
        }
        let request = ending.run_id.as_deref().map(|id| wire.fetch(id));
        if let Some(outcome) = request.and_then(|request| fetcher.ask(&request))
            && let Ok(render) = read(&outcome, |data| wire.read_render(data))
        {
            let fresh: Vec<File> = render.artifacts.into_iter().map(File::from).collect();
            ending.relist(outgoing.file, &fresh);
        }
    }
}

/// Whether the host has said that this URL gives nothing, so that waiting will not help.
pub(super) fn is_lasting(fault: &MediaFault) -> bool {
    matches!(fault, MediaFault::Status(403 | 404 | 410))
}

fn fetch(file: File, fetcher: &Fetcher, scratch: &Path) -> Result<Source, MediaFault> {
    let path = scratch.with_extension("bin");
    let fetched = fetcher.download(Wanted { file, path })?;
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

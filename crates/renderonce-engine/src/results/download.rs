//! One artifact from its host to its place, whole or not at all.

use std::io::Write;

use renderonce_sume::Media;
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::files::Wanted;

const BYTES_MAX: u64 = 4 << 30;

/// Gives the file's size.
pub(crate) async fn fetch(
    media: &Media,
    Wanted { artifact, path }: &Wanted,
) -> Result<u64, String> {
    let text = |cause: std::io::Error| cause.to_string();
    let past_limit = || "the file is past the limit of 4 GiB".to_owned();
    if artifact.size_bytes.is_some_and(|size| size > BYTES_MAX) {
        return Err(past_limit());
    }
    // A fixed name, so that what a killed run left is written over by the next.
    let part = TempPath::try_from_path(path.with_added_extension("part")).map_err(text)?;
    let mut file = fs_err::File::create(&part).map_err(text)?;
    let (mut size, mut hash) = (0, Sha256::new());
    let write = |piece: &[u8]| {
        size += piece.len() as u64;
        match artifact.size_bytes {
            Some(expected) if size > expected => {
                return Err(format!("it is longer than its {expected} bytes"));
            }
            _ if size > BYTES_MAX => return Err(past_limit()),
            _ => hash.update(piece),
        }
        file.write_all(piece).map_err(text)
    };
    media
        .download(&artifact.url, write)
        .await
        .map_err(|cause| cause.to_string())?;

    if let Some(expected) = artifact.size_bytes.filter(|&expected| expected != size) {
        return Err(format!("only {size} of its {expected} bytes came"));
    }
    let checksum = hex::encode(hash.finalize());
    if artifact
        .checksum_sha256
        .as_ref()
        .is_some_and(|expected| !expected.eq_ignore_ascii_case(&checksum))
    {
        return Err("its checksum is not the one that the service gave".into());
    }
    let path = path.clone();
    let keep = move || file.sync_data().and_then(|()| Ok(part.persist(path)?));
    tokio::task::spawn_blocking(keep)
        .await
        .map_err(|cause| cause.to_string())?
        .map_err(text)?;
    Ok(size)
}

//! A local file on its way to the service, in pieces.

use std::io::{self, Read};

use renderonce_catalog::Upload;
use renderonce_sume::MediaFault;
use sha2::{Digest, Sha256};

const PIECE_BYTES: u64 = 256 << 10;
const CHANGED: &str = "the file has changed since the plan was made";

/// The file's bytes. The plan may have had its hash from memory, so they are hashed again on the
/// way, and the last piece is withheld unless they are the planned ones: the host then keeps nothing.
pub fn pieces(
    upload: &Upload,
) -> Result<impl Iterator<Item = io::Result<Vec<u8>>> + Send + use<>, MediaFault> {
    let local = |cause: io::Error| MediaFault::Local(cause.to_string());
    let mut file = fs_err::File::open(&upload.path).map_err(local)?;
    if file.metadata().map_err(local)?.len() != upload.size_bytes {
        return Err(MediaFault::Local(CHANGED.into()));
    }
    let (planned, mut left, mut hash) = (upload.sha256.clone(), upload.size_bytes, Sha256::new());
    Ok(std::iter::from_fn(move || {
        let mut piece = vec![0; left.min(PIECE_BYTES) as usize];
        left -= piece.len() as u64;
        (!piece.is_empty()).then(|| {
            file.read_exact(&mut piece)?;
            hash.update(&piece);
            match left == 0 && hex::encode(hash.clone().finalize()) != planned {
                true => Err(io::Error::other(CHANGED)),
                false => Ok(piece),
            }
        })
    }))
}

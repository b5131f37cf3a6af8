//! Hashes, and the ids that are made from them.

use sha2::{Digest as _, Sha256};

/// 128 bits of a SHA-256 over `parts`, each framed by its length.
pub(crate) fn digest(parts: &[&[u8]]) -> u128 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_le_bytes());
        hash.update(part);
    }
    halves(hash)[0]
}

pub(crate) fn checksum(bytes: &[u8]) -> String {
    let [high, low] = halves(Sha256::new_with_prefix(bytes));
    format!("{high:032x}{low:032x}")
}

fn halves(hash: Sha256) -> [u128; 2] {
    let bytes: [u8; 32] = hash.finalize().into();
    let (halves, _) = bytes.as_chunks();
    [
        u128::from_be_bytes(halves[0]),
        u128::from_be_bytes(halves[1]),
    ]
}

/// An id holds its place in a list, so a look-up needs no index. The tag keeps an id that
/// another sandbox gave out from naming unrelated work in this one.
pub(crate) fn id(kind: &str, tag: u32, place: usize) -> String {
    format!("{kind}_{tag:08x}{place:08x}")
}

pub(crate) fn place(id: &str) -> Option<usize> {
    let (_, digits) = id.split_once('_')?;
    usize::from_str_radix(digits.get(8..)?, 16).ok()
}

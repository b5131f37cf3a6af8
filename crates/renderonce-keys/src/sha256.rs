//! SHA-256 from either of two libraries. With the `ring` feature, `sha2` only checks it.

/// The hash of these parts, one after the other.
#[cfg(feature = "ring")]
pub(crate) fn sha256(parts: &[&str]) -> [u8; 32] {
    let mut hash = ring::digest::Context::new(&ring::digest::SHA256);
    parts.iter().for_each(|part| hash.update(part.as_bytes()));
    let digest = hash.finish();
    std::array::from_fn(|place| digest.as_ref()[place])
}

#[cfg(not(feature = "ring"))]
pub(crate) use self::portable as sha256;

#[cfg(any(test, not(feature = "ring")))]
pub(crate) fn portable(parts: &[&str]) -> [u8; 32] {
    use sha2::{Digest, Sha256};
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update);
    hash.finalize().into()
}

#[cfg(all(test, feature = "ring"))]
mod tests {
    #[test]
    fn both_libraries_agree_around_the_ends_of_blocks() {
        for length in 0..200 {
            let parts = ["é", &"x".repeat(length), "\n"];
            assert_eq!(super::sha256(&parts), super::portable(&parts));
        }
    }
}

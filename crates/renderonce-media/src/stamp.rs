//! The stamp: a note in each picture that renderonce has changed, and a checksum of the whole file.
//!
//! From the file alone it tells that the picture is ours, what it was made of, and whether anyone
//! has edited it since. It guards against mistakes, not against forgery.

use img_parts::Bytes;
use sha2::{Digest, Sha256};

use crate::container::{Container, STAMP};

/// What a picture's stamp says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// As it was given to [`Form::apply`](crate::Form::apply).
    pub note: String,
    /// No byte of the file has changed since it was stamped.
    pub is_intact: bool,
}

impl Stamp {
    pub(crate) fn of(container: Container, bytes: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(container.get(&STAMP)?).ok()?;
        let note = text.rsplit_once(' ')?.0.to_owned();
        let is_intact = stamped(container, &note) == bytes;
        Some(Self { note, is_intact })
    }
}

/// The file with a stamp: `note`, and the SHA-256 that the file has with the note alone.
pub(crate) fn stamped(mut container: Container, note: &str) -> Bytes {
    container.set(&STAMP, note.as_bytes());
    let checksum = hex::encode(Sha256::digest(container.bytes()));
    container.set(&STAMP, format!("{note} {checksum}").as_bytes());
    container.bytes()
}

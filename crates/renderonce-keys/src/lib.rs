//! Sume's recipe for safe submits, as a small library with no I/O.
//!
//! A key is a hash of the work, so the same work sent again gets the first
//! answer back instead of a second bill. The bytes that are hashed are those of
//! Python's `json.dumps` with sorted keys and no spaces, so keys that a Python
//! script has in flight stay good.
//!
//! ```
//! use renderonce_keys::{Cut, batch_key, chunks};
//! use serde_json::json;
//!
//! let mut rows = vec![("B-2", json!({"input": {"title": "Jug"}})),
//!                     ("A-1", json!({"input": {"title": "Mug"}}))];
//! let size = 1.try_into()?;
//! let chunks = chunks(&mut rows, Cut::Fixed, size, |row| ("", row.0));
//! let key = batch_key("bf26", chunks[0].iter().map(|row| &row.1), 4)?;
//! assert_eq!(key.as_str(), "bf26-48ab86b7c07264cea4781bc1b724b5fa");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Both key formulas, both cuts and canonical JSON are frozen: a changed byte
//! would bill every user again.

mod canonical;
mod cut;
mod error;
mod fingerprint;
mod formula;
mod key;
mod parse;
mod rewrite;
mod sha256;

pub use canonical::{canonical, canonical_ascii};
pub use cut::{Cut, chunks};
pub use error::Error;
pub use fingerprint::Fingerprint;
pub use formula::{batch_key, job_key, named_key};
pub use key::IdempotencyKey;
pub use parse::parse_json;
pub use rewrite::canonical_of_text;

// These trust their input to be canonical JSON already.
pub use {
    canonical::{write_canonical, write_string},
    formula::{batch_key_of_canonical, job_key_of_canonical},
};

/// How deep arrays and objects may nest.
const NESTING_MAX: usize = 64;

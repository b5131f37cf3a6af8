//! The photos that items name by URL, and whether a row has changed with them.
//!
//! Shops sign, version, move and recompress their photos without changing them, and replace them
//! without changing the URL. So a row is *filed* under the fingerprint of the item that was first
//! rendered from its pictures, and the rest of renderonce needs to know nothing of photos. What is
//! sent, and hashed for a key, is always today's item.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod fetch;
mod knowledge;
mod likeness;
mod link;
mod photos;
mod reach;
mod sighting;

pub use self::fetch::{Fetched, Fetcher, Validator};
pub use self::link::{Digest, rest};
pub use self::photos::{Findings, Locate, Photos, Purpose, RenderPlace, Scene, Setup, Shown};
pub use self::reach::Reach;
pub use self::sighting::{Record, records};

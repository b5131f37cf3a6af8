//! The bytes of pictures and video: what a file is, and what a picture shows.
//!
//! Nothing here uses the network or the ledger. This crate serves `renderonce-engine`. Only what
//! the engine re-exports is promised to stay.

mod checks;
mod decode;
mod kind;

pub use checks::{Demands, Flag, Inspection, Measures};
pub use decode::{DecodeError, PIXELS_MAX, Picture};
pub use kind::{FileType, HEAD_BYTES, Kind};

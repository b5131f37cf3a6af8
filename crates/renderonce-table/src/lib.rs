//! A catalog file of any kind, read as a header and the records below it.
//!
//! This crate serves `renderonce-catalog`, which builds items from the records. Its Rust API is not
//! promised to stay as it is. The text that a cell gives is frozen, because a changed byte bills
//! every user again.

#![allow(missing_docs)]

pub mod cell;
pub mod error;
pub mod header;
pub mod limits;
mod source;
pub mod table;

pub use error::Error;
pub use source::{Quotes, Source};

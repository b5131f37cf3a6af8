//! From renders to the shop: exports, publishing, buckets and shop files.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod choice;
pub mod export;
pub mod publish;
pub mod register;
pub mod report;
pub mod shops;
pub mod store;

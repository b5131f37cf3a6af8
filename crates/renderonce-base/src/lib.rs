//! What every crate of renderonce shares: errors with their cures, the machine, and inert text.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod error;
mod inert;
mod scope;
pub mod system;

pub use error::{Action, Error, ErrorKind, Result};
pub use inert::{escape, steers, write_inert_json};
pub use scope::Scope;

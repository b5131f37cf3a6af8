//! Where each row stands, the plan, and carrying it out: spending, submitting, following and
//! transfers.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

pub mod checks;
pub mod decide;
pub mod items;
pub mod plan;
pub mod project;
pub mod report;
pub mod results;
pub mod runner;
pub mod service;
pub mod standing;

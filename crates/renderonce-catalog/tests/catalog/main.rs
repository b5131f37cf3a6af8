//! The catalog crate, through its public API.

mod defaults;
mod delimited;
mod golden;
mod json;
mod limits;
mod matrix;
mod memory;
mod misread;
mod packed;
mod reread;
mod results;
mod rows;
mod shortcuts;
mod support;
mod templates;
mod uploads;
mod upstream;
mod workbooks;
mod xml;

//! Files to rows, rows to items: the catalog side of renderonce.
//!
//! A [`Reader`] reads a delimited file, a workbook, JSON, XML or [`MemoryRows`], and builds the item
//! of each row from a template. It knows nothing of the service or the ledger.
//!
//! ```
//! use renderonce_catalog::{Reader, Settings, Source};
//!
//! let source = Source::new("catalog.csv", ["sku"]);
//! let item = serde_json::json!({"title": "{{ name }}", "price": "{{ price | number }}"});
//! let reader = Reader::new(".".as_ref(), &source, &item, Settings::default())?;
//!
//! let catalog = reader.read_bytes("SKU;Name;Price\nA-1;Kettle;19,90 €\n".as_bytes())?;
//! assert_eq!(catalog.row(0).item(), r#"{"price":19.9,"title":"Kettle"}"#);
//! # Ok::<(), renderonce_catalog::Error>(())
//! ```
//!
//! This crate serves `renderonce-engine`, and its Rust API is not promised to stay as it is.
//! The way from a cell to an item is frozen, because a changed byte bills every user again.

mod again;
mod binding;
mod build;
mod catalog;
mod cleaning;
mod item;
mod kinship;
mod matrix;
mod number;
mod pass;
mod reader;
mod reread;
mod rows;
pub mod sample;
mod sheet;
mod suspects;
mod template;
mod upload;
mod upstream;
mod url;
mod uses;
mod workers;

pub use again::NextItem;
pub use catalog::{Catalog, Invalid, Row};
pub use error::{Error, listed, nearest, quoted};
pub use limits::FILE_BYTES;
pub use matrix::{Combination, Matrix};
pub use reader::{ReadOptions, Reader, Settings};
pub use renderonce_table::{Quotes, Source};
use renderonce_table::{cell, error, header, limits, table};
pub use reread::{RawRecord, Record, TextTemplate};
pub use sheet::SheetLine;
pub use table::marks::defuse;
pub use table::memory::{Datum, MemoryRows};
pub use upload::{Upload, content_type};
pub use upstream::{Upstream, UpstreamFile};

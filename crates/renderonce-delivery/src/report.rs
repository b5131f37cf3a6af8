//! What was published, and what was written for a shop.

use renderonce_base::Error;
use renderonce_run::report::FailedRow;
use serde::Serialize;

/// What `publish` did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Publication {
    /// The bucket, or the folder relative to the campaign's.
    pub destination: String,
    /// Nothing was to be copied.
    pub dry_run: bool,
    /// The rows that are done, or approved where the campaign asks for that.
    pub rows: usize,
    /// The other rows.
    pub rows_left_out: usize,
    /// The files of `rows`.
    pub files: usize,
    /// Those that were at the destination before.
    pub already_there: usize,
    /// Those that were copied.
    pub copied: usize,
    /// Those of `copied` that took the place of their row's earlier take.
    pub replaced: usize,
    /// The size of what was copied.
    pub bytes: u64,
    /// In a dry run, the files that are not known to be there.
    pub to_copy: Vec<FileToPublish>,
    /// A row and a reason for each file that could not be published.
    pub failed: Vec<FailedRow>,
    /// Why some files are not published. The rest of the report holds all the same.
    #[serde(skip)]
    pub error: Option<Error>,
    /// Some of the rows that were left out lack only a verdict.
    #[serde(skip)]
    pub awaits_approval: bool,
    /// The shop whose export the catalog seems to be.
    #[serde(skip)]
    pub shop: Option<Shop>,
}

/// A file that `publish` would copy.
#[derive(Clone, Debug, Serialize)]
pub struct FileToPublish {
    /// Its row's id.
    pub id: String,
    /// Its path inside the destination.
    pub name: String,
    /// The URL that it would have.
    pub url: String,
}

/// A shop for which an import file can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shop {
    /// A product CSV.
    Shopify,
    /// A product CSV.
    WooCommerce,
    /// A supplemental data source of Google Merchant Center.
    Merchant,
}

/// What a shop's import file holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShopFile {
    /// Its lines, without the header.
    pub rows: usize,
    /// The products that they are about.
    pub products: usize,
    /// The published files that the catalog did not have yet.
    pub added: usize,
    /// What was left out, and what to know before the import.
    pub warnings: Vec<String>,
}

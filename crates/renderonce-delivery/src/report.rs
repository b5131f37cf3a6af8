//! What was published, and what was written for a shop.

use std::collections::BTreeMap;

use renderonce_base::Error;
use renderonce_run::report::FailedRow;
use serde::Serialize;

/// How many ids a summary gives for one reason.
const IDS_NAMED_MAX: usize = 10;

/// What `publish` did, or would do. With several channels, its counts and lists are of them all.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Publication {
    /// The bucket, or the folder relative to the campaign's. With several channels, the first's.
    pub destination: String,
    /// Nothing was to be copied.
    pub dry_run: bool,
    /// The rows that are done, or approved where the campaign asks for that.
    pub rows: usize,
    /// The other rows that `where` asks for.
    pub rows_left_out: usize,
    /// The files of `rows`.
    pub files: usize,
    /// Those that were at the destination before.
    pub already_there: usize,
    /// Those that were copied.
    pub copied: usize,
    /// Those of `copied` that took the place of an earlier take, or of the same in another form.
    pub replaced: usize,
    /// The size of what was copied.
    pub bytes: u64,
    /// In a dry run, the files that are not known to be there.
    pub to_copy: Vec<FileToPublish>,
    /// A row and a reason for each file that could not be published.
    pub failed: Vec<FailedRow>,
    /// Each of `rows_left_out`, with its reason.
    pub left_out: Vec<Omission>,
    /// Those of `already_there` that someone has edited, and that are left as they are.
    pub edited: Vec<FileToPublish>,
    /// The downloads that someone has edited, in whose place the render itself was copied.
    pub edited_downloads: Vec<String>,
    /// The report of each channel that was served, unless that was `[publish]` alone.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub channels: BTreeMap<String, Publication>,
    /// Why some files are not published. The rest of the report holds all the same.
    #[serde(skip)]
    pub error: Option<Error>,
    /// Some of the rows that were left out lack only a verdict.
    #[serde(skip)]
    pub awaits_approval: bool,
    /// The shop whose export the catalog seems to be.
    #[serde(skip)]
    pub shop: Option<Shop>,
    /// The channel for that shop's file, unless it is `[publish]`.
    #[serde(skip)]
    pub shop_channel: Option<String>,
}

impl Publication {
    /// From each channel's name and report.
    pub(crate) fn of_all(mut channels: Vec<(Option<String>, Self)>) -> Self {
        let (first, mut all) = channels.remove(0);
        if first.is_none() && channels.is_empty() {
            return all;
        }
        let name = |name: Option<String>| name.unwrap_or_else(|| "publish".into());
        all.channels = [(name(first), all.clone())].into();
        for (channel, own) in channels {
            all.channels.insert(name(channel), own.clone());
            all.rows += own.rows;
            all.rows_left_out += own.rows_left_out;
            all.files += own.files;
            all.already_there += own.already_there;
            all.copied += own.copied;
            all.replaced += own.replaced;
            all.bytes += own.bytes;
            all.to_copy.extend(own.to_copy);
            all.failed.extend(own.failed);
            all.left_out.extend(own.left_out);
            all.edited.extend(own.edited);
            all.edited_downloads.extend(own.edited_downloads);
            all.error = all.error.or(own.error);
            all.awaits_approval |= own.awaits_approval;
        }
        all
    }
}

/// A row, a product or one of its files that is not delivered.
#[derive(Clone, Debug, Serialize)]
pub struct Omission {
    /// The row's id, or what the shop knows the product by.
    pub id: String,
    /// Why.
    pub reason: String,
}

impl Omission {
    /// For each reason, the first ids and then the reason, as in "`A1`, `A2`: not rendered yet".
    pub fn summary(all: &[Self]) -> impl Iterator<Item = String> {
        let mut by_reason = BTreeMap::<&str, Vec<&str>>::new();
        for Self { id, reason } in all {
            by_reason.entry(reason).or_default().push(id);
        }
        by_reason.into_iter().map(|(reason, ids)| {
            let named = ids
                .iter()
                .take(IDS_NAMED_MAX)
                .map(|id| format!("`{id:.60}`"));
            let named = Vec::from_iter(named).join(", ");
            match ids.len().saturating_sub(IDS_NAMED_MAX) {
                0 => format!("{named}: {reason:.300}"),
                more => format!("{named} and {more} more: {reason:.300}"),
            }
        })
    }
}

/// A file at a destination, or one that `publish` would copy there.
#[derive(Clone, Debug, Serialize)]
pub struct FileToPublish {
    /// Its row's id.
    pub id: String,
    /// Its path inside the destination.
    pub name: String,
    /// Its URL.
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
    /// Our rejected or replaced files that the catalog has, and that have left their lists.
    pub removed: usize,
    /// Each row or product for which the file has nothing, or not everything, with its reason.
    pub left_out: Vec<Omission>,
    /// The pictures that an import may not take out of the shop.
    pub remove_by_hand: Vec<PictureToRemove>,
    /// What was left out, and what to know before the import.
    pub warnings: Vec<String>,
}

/// A rejected or replaced render that is in the shop.
#[derive(Clone, Debug, Serialize)]
pub struct PictureToRemove {
    /// What the shop knows its product by.
    pub id: String,
    /// As the catalog has it.
    pub url: String,
    /// Why the import does not see to it.
    pub reason: &'static str,
}

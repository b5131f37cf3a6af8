//! What the shops' files are made of.

use renderonce_base::system::Output;
use renderonce_base::{Error, Result};

use super::ours::{Claim, FileId, Ours, without_query};
use crate::report::{Omission, PictureToRemove, ShopFile};

/// One product of the catalog, with what is published for its rows.
#[derive(Default)]
pub(super) struct Product {
    pub key: String,
    /// For each of its lines, a cell for each of the layout's columns.
    pub lines: Vec<Vec<String>>,
    pub pictures: Vec<Addition>,
    pub videos: Vec<Addition>,
    pub ours: Ours,
}

/// A published file.
pub(super) struct Addition {
    pub url: String,
    pub file: FileId,
    pub alt: Option<String>,
    /// The product's lines whose render it is, if the campaign's rows are variants.
    pub variants: Vec<usize>,
}

impl Product {
    pub(super) fn new(key: &str) -> Self {
        Self {
            key: key.to_owned(),
            ..Self::default()
        }
    }

    /// Rows that share a take give the product one file.
    pub(super) fn add(&mut self, addition: Addition, is_video: bool) {
        let list = if is_video {
            &mut self.videos
        } else {
            &mut self.pictures
        };
        match list.iter_mut().find(|it| it.file == addition.file) {
            Some(known) => known.variants.extend(addition.variants),
            None => list.push(addition),
        }
    }

    pub(super) fn has_additions(&self) -> bool {
        !(self.pictures.is_empty() && self.videos.is_empty())
    }
}

/// A product's pictures, or its videos, as the import is to leave them.
pub(super) struct List<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The indexes of those in the shop that have left it.
    pub removed: Vec<usize>,
}

pub(super) struct Entry<'a> {
    pub url: &'a str,
    /// The index of the file in the shop that it is, or whose place it takes.
    pub place: Option<usize>,
    /// Ours that it is, in the shop already or not.
    pub addition: Option<&'a Addition>,
    pub is_new: bool,
}

impl List<'_> {
    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|it| it.url)
    }

    /// Whether there is a reason to put it in the file.
    pub(super) fn matters(&self) -> bool {
        !self.removed.is_empty() || self.entries.iter().any(|it| it.addition.is_some())
    }
}

/// A shop's file, as lines of cells.
#[derive(Default)]
pub(super) struct Table {
    pub header: Vec<&'static str>,
    pub lines: Vec<Vec<String>>,
    pub products: usize,
    added: usize,
    removed: usize,
    left_out: Vec<Omission>,
    /// What to know about products that are in the file.
    remarks: Vec<Omission>,
    remove_by_hand: Vec<PictureToRemove>,
}

fn push_once(list: &mut Vec<Omission>, id: &str, reason: &str) {
    if list
        .last()
        .is_none_or(|last| (&*last.id, &*last.reason) != (id, reason))
    {
        let (id, reason) = (id.to_owned(), reason.to_owned());
        list.push(Omission { id, reason });
    }
}

impl Table {
    pub(super) fn leave_out(&mut self, id: &str, reason: &str) {
        push_once(&mut self.left_out, id, reason);
    }

    pub(super) fn remark(&mut self, id: &str, remark: &str) {
        push_once(&mut self.remarks, id, remark);
    }

    pub(super) fn remove_by_hand(&mut self, product: &Product, url: &str, reason: &'static str) {
        let (id, url) = (product.key.clone(), url.to_owned());
        self.remove_by_hand
            .push(PictureToRemove { id, url, reason });
    }

    /// For files of the shop that no line of this file can touch.
    pub(super) fn withdraw_by_hand(
        &mut self,
        product: &Product,
        urls: &[String],
        reason: &'static str,
    ) {
        for url in urls {
            match product.ours.claim(url) {
                Claim::Withdrawn => self.remove_by_hand(product, url, reason),
                Claim::Doubtful => self.remove_by_hand(product, url, DOUBTFUL),
                _ => {}
            }
        }
    }

    /// `existing` without our withdrawn files, and with those `additions` that it lacks, as far as
    /// the product has room. A new file takes the place of one that goes, and else comes last.
    pub(super) fn merge<'a>(
        &mut self,
        product: &Product,
        additions: impl IntoIterator<Item = &'a Addition>,
        existing: &'a [String],
        most: usize,
    ) -> List<'a> {
        let additions = Vec::from_iter(additions);
        let (mut entries, mut removed) = (Vec::new(), Vec::new());
        for (place, url) in existing.iter().enumerate() {
            let claim = product.ours.claim(url);
            let addition = additions
                .iter()
                .copied()
                .find(|it| claim == Claim::Current(it.file));
            if claim == Claim::Withdrawn || addition.is_some_and(|it| it.has_moved_from(url)) {
                removed.push(place);
                continue;
            } else if claim == Claim::Doubtful {
                self.remove_by_hand(product, url, DOUBTFUL);
            }
            let (place, is_new) = (Some(place), false);
            entries.push(Entry {
                url,
                place,
                addition,
                is_new,
            });
        }
        let mut vacancies = removed.iter().copied();
        for addition in additions {
            if entries
                .iter()
                .any(|it| it.addition.is_some_and(|it| it.file == addition.file))
            {
                continue;
            } else if entries.len() >= most {
                self.leave_out(&product.key, "the shop allows the product no more files");
                continue;
            }
            self.added += 1;
            entries.push(Entry {
                url: &addition.url,
                place: vacancies.next(),
                addition: Some(addition),
                is_new: true,
            });
        }
        entries.sort_by_key(|it| it.place.unwrap_or(usize::MAX));
        self.removed += removed.len();
        List { entries, removed }
    }

    pub(super) fn into_report(self) -> ShopFile {
        let left_out = Omission::summary(&self.left_out).map(|it| format!("left out {it}"));
        ShopFile {
            rows: self.lines.len(),
            products: self.products,
            added: self.added,
            removed: self.removed,
            warnings: left_out.chain(Omission::summary(&self.remarks)).collect(),
            left_out: self.left_out,
            remove_by_hand: self.remove_by_hand,
        }
    }

    pub(super) fn clear_column(&mut self, at: usize) {
        self.lines.iter_mut().for_each(|line| line[at].clear());
    }

    /// Drops each column that `is_optional`, unless a line fills it.
    pub(super) fn drop_blank_columns(&mut self, is_optional: impl Fn(usize) -> bool) {
        for at in (0..self.header.len()).rev() {
            if is_optional(at) && self.lines.iter().all(|line| line[at].is_empty()) {
                self.header.remove(at);
                self.lines.iter_mut().for_each(|line| _ = line.remove(at));
            }
        }
    }

    /// With no byte-order mark and no guard against formulas: the reader is the shop, to which
    /// an apostrophe in front of an option's value would make another variant.
    pub(super) fn write(&self, delimiter: u8, out: &mut Output) -> Result<()> {
        let mut csv = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .from_writer(out);
        csv.write_record(&self.header).map_err(Error::file)?;
        for line in &self.lines {
            csv.write_record(line).map_err(Error::file)?;
        }
        csv.flush().map_err(Error::file)
    }
}

const DOUBTFUL: &str =
    "it is named like a rejected or replaced render, but may be someone's own work";

impl Addition {
    /// Whether `url`, which is this render, is one that it had in an earlier format.
    fn has_moved_from(&self, url: &str) -> bool {
        let [own, other] = [&self.url, url].map(|it| without_query(it).rsplit_once('.'));
        own.zip(other)
            .is_some_and(|(own, other)| own.0 == other.0 && own.1 != other.1)
    }
}

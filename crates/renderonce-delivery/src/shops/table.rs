//! What the shops' files are made of.

use std::collections::BTreeMap;

use renderonce_base::system::Output;
use renderonce_base::{Error, Result};
use renderonce_catalog::RawRecord;
use renderonce_ledger::model::TakeId;

/// One product of the catalog, with what is published for its rows.
#[derive(Default)]
pub(super) struct Product {
    pub key: String,
    /// For each of its lines, a cell for each of the layout's columns.
    pub lines: Vec<Vec<String>>,
    pub pictures: Vec<Addition>,
    pub videos: Vec<Addition>,
}

/// A published file.
pub(super) struct Addition {
    pub url: String,
    /// Two rows of a product can share a take.
    pub file: (TakeId, usize),
}

/// A shop's file, as lines of cells.
#[derive(Default)]
pub(super) struct Table {
    pub header: Vec<&'static str>,
    pub lines: Vec<Vec<String>>,
    pub products: usize,
    pub added: usize,
    /// Each reason, with how many times it held and the first product for which it did.
    pub remarks: BTreeMap<&'static str, (usize, String)>,
}

/// Where a shop's own export has what its import needs. A column that is missing reads as blank.
pub(super) struct Layout {
    pub columns: Vec<Vec<usize>>,
    /// How many of the first columns can name a product. The first that is filled does.
    pub keys: usize,
    /// A product goes on over several lines, so a line that names none may be part of one.
    pub has_continuations: bool,
}

impl Layout {
    /// Which column names the record's product, and its cell.
    pub(super) fn key(&self, record: &RawRecord<'_>) -> Option<(usize, String)> {
        let cell = |(at, columns): (usize, &Vec<usize>)| {
            let text = record.cell(*columns.first()?);
            (!text.trim().is_empty()).then(|| (at, text.trim().to_owned()))
        };
        self.columns[..self.keys].iter().enumerate().find_map(cell)
    }

    /// Several columns of one name are one cell, with a line for each.
    pub(super) fn cells(&self, record: &RawRecord<'_>) -> Vec<String> {
        let joined = |columns: &Vec<usize>| {
            let cells: Vec<_> = columns.iter().map(|&at| record.cell(at)).collect();
            cells.join("\n")
        };
        self.columns.iter().map(joined).collect()
    }
}

/// The columns with the first of `names` that any has, whatever their case and punctuation.
pub(super) fn find(columns: &[String], names: &[&str]) -> Vec<usize> {
    let plain = |name: &str| {
        let name = name.trim().to_lowercase();
        let name = name.strip_prefix("g:").unwrap_or(&name);
        name.replace(|c: char| !c.is_alphanumeric(), "")
    };
    let all = |name: &&str| {
        let found = (0..columns.len()).filter(|&at| plain(&columns[at]) == plain(name));
        Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    names.iter().find_map(all).unwrap_or_default()
}

/// The URLs of a cell: a list of a JSON or XML catalog, or text with commas or lines between them.
/// A comma inside a URL, as in `w_300,h_300`, is followed by no space and no other URL.
pub(super) fn split_urls(cell: &str) -> Vec<String> {
    if let Ok(list) = serde_json::from_str(cell) {
        return list;
    }
    let cell = cell.replace(",http://", "\nhttp://");
    let cell = cell.replace(",https://", "\nhttps://").replace(", ", "\n");
    let urls = cell.lines().map(|url| url.trim().trim_end_matches(','));
    urls.filter(|url| !url.is_empty())
        .map(str::to_owned)
        .collect()
}

impl Addition {
    /// Whether `url` is this file. Shopify and WooCommerce keep a copy of their own, whose name
    /// they may add to, so that is known by the take's id and what follows it in our name.
    pub(super) fn is_at(&self, url: &str) -> bool {
        fn file_name(url: &str) -> &str {
            let path = url.split(['?', '#']).next().unwrap_or(url);
            path.rsplit('/').next().unwrap_or(path)
        }
        let own = file_name(&self.url);
        let own = own.rsplit_once('.').map_or(own, |(stem, _)| stem);
        let mark = own.find(&self.file.0.to_string()).map(|at| &own[at..]);
        url.trim() == self.url || mark.is_some_and(|mark| file_name(url).contains(mark))
    }
}

impl Table {
    pub(super) fn remark(&mut self, reason: &'static str, product: &str) {
        let entry = self.remarks.entry(reason);
        entry.or_insert_with(|| (0, product.to_owned())).0 += 1;
    }

    /// The URLs of those `additions` that are not among `existing`, as far as the product has room.
    pub(super) fn admit(
        &mut self,
        product: &str,
        additions: &[Addition],
        existing: &[String],
        most: usize,
    ) -> Vec<String> {
        let is_new = |it: &&Addition| !existing.iter().any(|url| it.is_at(url));
        let mut urls = Vec::new();
        for addition in additions.iter().filter(is_new) {
            match existing.len() + urls.len() < most {
                true => urls.push(addition.url.clone()),
                false => self.remark(
                    "files left out, as the shop allows a product no more",
                    product,
                ),
            }
        }
        self.added += urls.len();
        urls
    }

    /// For a shop that imports no video. Gives the products that have pictures.
    pub(super) fn without_videos(&mut self, mut products: Vec<Product>) -> Vec<Product> {
        for product in &products {
            for _ in &product.videos {
                let reason = "videos left out, as this shop imports none from a file";
                self.remark(reason, &product.key);
            }
        }
        products.retain(|product| !product.pictures.is_empty());
        products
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

#[cfg(test)]
mod tests {
    use super::split_urls;

    #[test]
    fn a_cell_gives_its_urls_however_they_are_parted() {
        let urls = ["https://a.test/w_3,h_3/a.jpg", "http://a.test/b.jpg"];
        for cell in [
            urls.join(","),
            urls.join(", ") + ",",
            urls.join("\n\n"),
            serde_json::to_string(&urls).unwrap(),
        ] {
            assert_eq!(split_urls(&cell), urls, "{cell}");
        }
    }
}

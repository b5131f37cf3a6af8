//! The file that a shop imports: each product's pictures as the catalog has them, and then ours.
//!
//! An import overwrites what it names. So a file has only the columns that its shop needs, only
//! the products that have something published, and every cell as the shop exported it.

mod merchant;
mod shopify;
mod woocommerce;

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::HashMap;
use renderonce_base::system::{Output, write_whole};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::RawRecord;
use renderonce_ledger::model::{RowIndex, TakeId};
use renderonce_run::results::{Results, files};

use crate::export;
use crate::publish::Register;
use crate::report::{Shop, ShopFile};

/// What all three shops take as a picture.
const PICTURES: [&str; 4] = ["png", "jpg", "gif", "webp"];
/// Google takes no WebM, and the other two no video at all.
const VIDEOS: [&str; 2] = ["mp4", "mov"];

/// One product of the catalog, with what is published for its rows.
#[derive(Default)]
struct Product {
    key: String,
    /// For each of its lines, a cell for each of the layout's columns.
    lines: Vec<Vec<String>>,
    pictures: Vec<Addition>,
    videos: Vec<Addition>,
}

/// A published file.
struct Addition {
    url: String,
    /// Two rows of a product can share a take.
    file: (TakeId, usize),
}

/// A shop's file, as lines of cells.
#[derive(Default)]
struct Table {
    header: Vec<&'static str>,
    lines: Vec<Vec<String>>,
    products: usize,
    added: usize,
    /// Each reason, with how many times it held and the first product for which it did.
    remarks: BTreeMap<&'static str, (usize, String)>,
}

/// Where a shop's own export has what its import needs. A column that is missing reads as blank.
struct Layout {
    columns: Vec<Vec<usize>>,
    /// How many of the first columns can name a product. The first that is filled does.
    keys: usize,
    /// A product goes on over several lines, so a line that names none may be part of one.
    has_continuations: bool,
}

impl Shop {
    fn layout(self, columns: &[String]) -> Result<Layout, &'static str> {
        match self {
            Self::Shopify => shopify::layout(columns),
            Self::WooCommerce => woocommerce::layout(columns),
            Self::Merchant => merchant::layout(columns),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Shopify => "Shopify",
            Self::WooCommerce => "WooCommerce",
            Self::Merchant => "Google Merchant Center",
        }
    }
}

/// The shop whose export the catalog is, if its file could be written.
pub fn recognize(results: &Results<'_>) -> Option<Shop> {
    let (campaign, columns) = (results.campaign, results.catalog.columns());
    let fits = |shop: &Shop| match shop {
        Shop::Merchant => merchant::is_feed(columns),
        _ => shop.layout(columns).is_ok(),
    };
    let shops = [Shop::Shopify, Shop::WooCommerce, Shop::Merchant];
    let has_urls = campaign.is_sandbox || campaign.public_url().is_some();
    shops.into_iter().find(fits).filter(|_| has_urls)
}

pub fn write(
    results: &Results<'_>,
    register: &Register,
    shop: Shop,
    path: &Path,
) -> Result<ShopFile> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let write = match (shop, extension.to_str()) {
        (_, Some("csv")) => |table: &Table, out: &mut Output| table.write(b',', out),
        (Shop::Merchant, Some("tsv" | "txt")) => {
            |it: &Table, out: &mut Output| it.write(b'\t', out)
        }
        (Shop::Merchant, Some("xml")) => merchant::write_xml,
        _ => {
            let kinds = match shop {
                Shop::Merchant => ".tsv, .txt, .xml or .csv",
                _ => ".csv",
            };
            let message = format!("{} cannot import {}", shop.name(), path.display());
            return Err(
                refusal("export_kind", message).with_hint(format!("end its name in {kinds}"))
            );
        }
    };
    let layout = checked_layout(results, shop)?;
    let mut table = Table::default();
    let products = products(results, register, &layout, &mut table)?;
    if products.is_empty() {
        let message = "no row is both ready and published, so there is nothing to add to the shop";
        return Err(refusal("nothing_published", message).offering([Action::Publish]));
    }
    let columns = results.catalog.columns();
    match shop {
        Shop::Shopify => shopify::fill(&mut table, columns, products),
        Shop::WooCommerce => woocommerce::fill(&mut table, products),
        Shop::Merchant => merchant::fill(&mut table, columns, products),
    }
    export::make_way(results.campaign, path)?;
    write_whole(path, |out| write(&table, out))?;

    let remark = |(reason, (count, first))| format!("{reason}: {count}, such as for `{first}`");
    let mut warnings: Vec<String> = table.remarks.into_iter().map(remark).collect();
    let is_large = path
        .metadata()
        .is_ok_and(|it| it.len() > shopify::BYTES_MAX);
    if shop == Shop::Shopify && is_large {
        warnings.push("Shopify imports at most 15 MB: split the file between two products".into());
    }
    if results.campaign.is_sandbox {
        warnings.push("its URLs are the sandbox's files on this disk: do not import it".into());
    }
    Ok(ShopFile {
        rows: table.lines.len(),
        products: table.products,
        added: table.added,
        warnings,
    })
}

fn refusal(code: &'static str, message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, code, message)
}

fn checked_layout(results: &Results<'_>, shop: Shop) -> Result<Layout> {
    let (campaign, columns) = (results.campaign, results.catalog.columns());
    let layout = match find(columns, &["renderonce_status"]).is_empty() {
        true => shop.layout(columns).map_err(|it| format!("has no {it}")),
        false => Err("is a results sheet, which can lack variants and pictures".to_owned()),
    };
    let layout = layout.map_err(|cause| {
        let (catalog, shop) = (campaign.catalog_path.display(), shop.name());
        refusal("not_from_shop", format!("{catalog} {cause}")).with_hint(format!(
            "the file for {shop} must repeat what each product has there now, or the import would \
             wipe it. Use the shop's own export as the catalog"
        ))
    })?;
    if campaign.public_url().is_none() && !campaign.is_sandbox {
        let message = "a shop fetches the files from the web, and [publish] has no `url`";
        return Err(refusal("no_public_url", message).with_hint(
            "add the address of the published files, as in `url = \"https://cdn.shop.example/spring\"`",
        ));
    }
    Ok(layout)
}

/// The products for which something is published, in the catalog's order, each with all of its
/// lines, whether or not `where` keeps them.
fn products(
    results: &Results<'_>,
    register: &Register,
    layout: &Layout,
    table: &mut Table,
) -> Result<Vec<Product>> {
    let (campaign, catalog) = (results.campaign, results.catalog);
    let read = |visit: &mut dyn FnMut(RawRecord<'_>)| {
        let reading = campaign.reader.raw_records(catalog, visit);
        reading.map_err(|error| campaign.catalog_error(error))
    };
    let (mut products, mut places) = (Vec::<Product>::new(), HashMap::new());
    read(&mut |record| {
        let key = layout.key(&record);
        for row in record.rows.map(RowIndex::new) {
            let (id, additions) = (
                results.standing.row(row).id(),
                additions(results, register, row),
            );
            for (extension, addition) in additions {
                let (Some(addition), Some(key)) = (addition, &key) else {
                    table.remark(if key.is_some() { UNPUBLISHED } else { NAMELESS }, id);
                    continue;
                };
                let at = *places.entry(key.clone()).or_insert_with(|| {
                    products.push(Product::default());
                    products.len() - 1
                });
                let list = match extension {
                    _ if PICTURES.contains(&extension) => &mut products[at].pictures,
                    _ if VIDEOS.contains(&extension) => &mut products[at].videos,
                    _ => {
                        table.remark("files left out, as shops do not import their kind", id);
                        continue;
                    }
                };
                if list.iter().all(|other| other.file != addition.file) {
                    list.push(addition);
                }
            }
        }
    })?;
    let (used, mut first_fault) = (layout.columns.concat(), None);
    read(&mut |record| {
        let fault = match layout.key(&record) {
            Some(key) => places.get(&key).and_then(|&at| {
                products[at].lines.push(layout.cells(&record));
                products[at].key = key.1;
                record.fault(&used)
            }),
            None => Some("the row has no handle: fill it in").filter(|_| layout.has_continuations),
        };
        first_fault = first_fault.or(fault.map(|fault| (record.line, fault)));
    })?;
    match first_fault {
        Some((line, fault)) => {
            let message = format!("{}, line {line}: {fault}", campaign.catalog_path.display());
            Err(refusal("invalid_catalog", message)
                .with_hint("as it is, the import could drop a variant or a picture"))
        }
        None => Ok(products),
    }
}

const UNPUBLISHED: &str = "files left out, as they are ready but not published yet";
const NAMELESS: &str = "files left out, as their rows lack what the shop knows a product by";

/// The extension of each file of a row that is ready, and the file if it is published. A poster
/// is a still of a video, and nobody asked for it as a picture of the product.
fn additions(
    results: &Results<'_>,
    register: &Register,
    row: RowIndex,
) -> Vec<(&'static str, Option<Addition>)> {
    let Some((take, ending)) = results.publishable(row).and_then(|_| results.shown(row)) else {
        return Vec::new();
    };
    let id = results.standing.row(row).id();
    let addition = |(at, file)| {
        let addition = register.name(id, take, at).map(|name| Addition {
            url: register.url(name),
            file: (results.standing.history.take_id(take), at),
        });
        (files::published_kind(file).1, addition)
    };
    ending.main_files().map(addition).collect()
}

impl Layout {
    /// Which column names the record's product, and its cell.
    fn key(&self, record: &RawRecord<'_>) -> Option<(usize, String)> {
        let cell = |(at, columns): (usize, &Vec<usize>)| {
            let text = record.cell(*columns.first()?);
            (!text.trim().is_empty()).then(|| (at, text.trim().to_owned()))
        };
        self.columns[..self.keys].iter().enumerate().find_map(cell)
    }

    /// Several columns of one name are one cell, with a line for each.
    fn cells(&self, record: &RawRecord<'_>) -> Vec<String> {
        let joined = |columns: &Vec<usize>| {
            let cells: Vec<_> = columns.iter().map(|&at| record.cell(at)).collect();
            cells.join("\n")
        };
        self.columns.iter().map(joined).collect()
    }
}

/// The columns with the first of `names` that any has, whatever their case and punctuation.
fn find(columns: &[String], names: &[&str]) -> Vec<usize> {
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
fn split_urls(cell: &str) -> Vec<String> {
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
    fn is_at(&self, url: &str) -> bool {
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
    fn remark(&mut self, reason: &'static str, product: &str) {
        let entry = self.remarks.entry(reason);
        entry.or_insert_with(|| (0, product.to_owned())).0 += 1;
    }

    /// The URLs of those `additions` that are not among `existing`, as far as the product has room.
    fn admit(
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
    fn without_videos(&mut self, mut products: Vec<Product>) -> Vec<Product> {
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
    fn drop_blank_columns(&mut self, is_optional: impl Fn(usize) -> bool) {
        for at in (0..self.header.len()).rev() {
            if is_optional(at) && self.lines.iter().all(|line| line[at].is_empty()) {
                self.header.remove(at);
                self.lines.iter_mut().for_each(|line| _ = line.remove(at));
            }
        }
    }

    /// With no byte-order mark and no guard against formulas: the reader is the shop, to which
    /// an apostrophe in front of an option's value would make another variant.
    fn write(&self, delimiter: u8, out: &mut Output) -> Result<()> {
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

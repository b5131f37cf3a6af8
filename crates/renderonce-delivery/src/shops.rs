//! The file that a shop imports: each product's pictures as the catalog has them, and then ours.
//!
//! An import overwrites what it names. So a file has only the columns that its shop needs, only
//! the products that have something published, and every cell as the shop exported it.

mod merchant;
mod shopify;
mod table;
mod woocommerce;

use std::path::Path;

use hashbrown::HashMap;
use renderonce_base::system::{Output, write_whole};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::RawRecord;
use renderonce_ledger::model::RowIndex;
use renderonce_run::results::{Results, files};

use self::table::{Addition, Layout, Product, Table, find};
use crate::export;
use crate::register::Register;
use crate::report::{Shop, ShopFile};

/// What all three shops take as a picture.
const PICTURES: [&str; 4] = ["png", "jpg", "gif", "webp"];
/// Google takes no WebM, and the other two no video at all.
const VIDEOS: [&str; 2] = ["mp4", "mov"];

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
            let id = results.standing.row(row).id();
            for (extension, addition) in additions(results, register, row) {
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

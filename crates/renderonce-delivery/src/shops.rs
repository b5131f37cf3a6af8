//! The file that a shop imports: each product's pictures as the catalog has them, with ours brought
//! up to date.
//!
//! An import overwrites what it names. So a file has only the columns that its shop needs, only
//! the products that we have something for, and every cell as the shop exported it.

mod gather;
mod layout;
mod merchant;
mod ours;
mod shopify;
mod table;
mod woocommerce;

use std::path::Path;

use renderonce_base::system::{Output, write_whole};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Channel;
use renderonce_ledger::Ledger;
use renderonce_run::results::Results;

use self::layout::{Layout, find};
use self::table::Table;
use crate::export;
use crate::register::Register;
use crate::report::{Shop, ShopFile};

impl Shop {
    fn name(self) -> &'static str {
        match self {
            Self::Shopify => "Shopify",
            Self::WooCommerce => "WooCommerce",
            Self::Merchant => "Google Merchant Center",
        }
    }

    /// The export whose file is safe to import.
    fn own_export(self) -> &'static str {
        match self {
            Self::Shopify => "the CSV file from Products, Export",
            Self::WooCommerce => "the CSV file from Products, Export, with all of its columns",
            Self::Merchant => "the feed that Google reads",
        }
    }
}

/// The shop whose export the catalog is, and the first of `channels` whose URLs it could fetch.
pub(crate) fn recognize<'a>(
    results: &Results<'_>,
    mut channels: impl Iterator<Item = &'a Channel>,
) -> Option<(Shop, &'a Channel)> {
    let (campaign, columns) = (results.campaign, results.catalog.columns());
    let channel = channels.find(|it| campaign.is_sandbox || campaign.public_url(it).is_some())?;
    let fits = |&shop: &Shop| match shop {
        Shop::Merchant => merchant::is_feed(columns),
        _ => checked_layout(results, shop).is_ok(),
    };
    let shops = [Shop::Shopify, Shop::WooCommerce, Shop::Merchant];
    Some((shops.into_iter().find(fits)?, channel))
}

pub fn write(
    results: &Results<'_>,
    channel: &Channel,
    ledger: &mut Ledger,
    shop: Shop,
    path: &Path,
) -> Result<ShopFile> {
    let campaign = results.campaign;
    let register = Register::of(campaign, [channel], ledger)?;
    let records = &register.0[0];
    let write = writer(shop, path)?;
    let layout = checked_layout(results, shop)?;
    if campaign.public_url(channel).is_none() && !campaign.is_sandbox {
        let table = channel.table();
        let message = format!("a shop fetches the files from the web, and [{table}] has no `url`");
        return Err(refusal("no_public_url", message).with_hint(
            "add the address of the published files, as in `url = \"https://cdn.shop.example/spring\"`",
        ));
    }
    let mut table = Table::default();
    let products = gather::products(results, records, shop, &layout, &mut table)?;
    if products.is_empty() && records.all().next().is_none() {
        let message = "no row is both ready and published, so there is nothing to add to the shop";
        return Err(refusal("nothing_published", message).offering([Action::Publish]));
    }
    let columns = results.catalog.columns();
    match shop {
        Shop::Shopify => shopify::fill(&mut table, columns, products),
        Shop::WooCommerce => woocommerce::fill(&mut table, products),
        Shop::Merchant => merchant::fill(&mut table, columns, products),
    }
    export::make_way(campaign, path)?;
    write_whole(path, |out| write(&table, out))?;

    let mut report = table.into_report();
    let is_large = path
        .metadata()
        .is_ok_and(|it| it.len() > shopify::BYTES_MAX);
    let warnings = [
        (
            shop == Shop::Shopify && is_large,
            "Shopify imports at most 15 MB: split the file between two products",
        ),
        (
            shop == Shop::Merchant && !report.left_out.is_empty(),
            "this file takes the place of the last one at Google, so what is left out loses any \
             render that it has there now",
        ),
        (
            campaign.is_sandbox,
            "its URLs are the sandbox's files on this disk: do not import it",
        ),
    ];
    let warnings = warnings.into_iter().filter(|it| it.0);
    report.warnings.extend(warnings.map(|it| it.1.to_owned()));
    Ok(report)
}

fn writer(shop: Shop, path: &Path) -> Result<fn(&Table, &mut Output) -> Result<()>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let kinds = match (shop, extension.to_str()) {
        (_, Some("csv")) => return Ok(|table, out| table.write(b',', out)),
        (Shop::Merchant, Some("tsv" | "txt")) => return Ok(|table, out| table.write(b'\t', out)),
        (Shop::Merchant, Some("xml")) => return Ok(merchant::write_xml),
        (Shop::Merchant, _) => ".tsv, .txt, .xml or .csv",
        _ => ".csv",
    };
    let message = format!("{} cannot import {}", shop.name(), path.display());
    Err(refusal("export_kind", message).with_hint(format!("end its name in {kinds}")))
}

fn refusal(code: &'static str, message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, code, message)
}

/// Fails unless the catalog is known to be the shop's own export.
fn checked_layout(results: &Results<'_>, shop: Shop) -> Result<Layout> {
    let (campaign, columns) = (results.campaign, results.catalog.columns());
    let refuse = |cause: &str| {
        let (catalog, name, export) = (
            campaign.catalog_path.display(),
            shop.name(),
            shop.own_export(),
        );
        refusal("not_from_shop", format!("{catalog} {cause}")).with_hint(format!(
            "the file for {name} must repeat what each product has there now, or the import would \
             wipe it. Use the shop's own export as the catalog: {export}"
        ))
    };
    if !find(columns, &["renderonce_status"]).is_empty() {
        return Err(refuse(
            "is a results sheet, which can lack variants and pictures",
        ));
    }
    let layout = match shop {
        Shop::Shopify => shopify::layout(columns),
        Shop::WooCommerce => woocommerce::layout(columns),
        Shop::Merchant => merchant::layout(columns),
    };
    let layout = layout.map_err(refuse)?;
    let fault = match shop {
        Shop::Shopify => shopify::fault(results, &layout)?,
        Shop::WooCommerce => woocommerce::fault(results, &layout)?,
        Shop::Merchant => None,
    };
    fault.map_or(Ok(layout), |cause| Err(refuse(cause)))
}

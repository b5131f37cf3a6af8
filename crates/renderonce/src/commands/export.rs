use std::path::PathBuf;

use renderonce_engine::{Engine, PictureToRemove, Shop, ShopFile};
use serde::Serialize;
use serde_json::json;

use crate::output::Output;
use crate::terminal::{Page, Tone};
use crate::views::count;
use crate::{Context, Result, meter, setup};

/// Write the results as a sheet, or the file that a shop imports
///
/// The kinds are .jsonl, .csv, .xlsx, .html and .zip, which is that page with all that it shows. There
/// is a line for each row, in the catalog's order. CSV and xlsx hold the catalog's own columns first.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce export results.xlsx
  renderonce export import.csv --for shopify")]
pub(crate) struct Args {
    /// The file to write; its extension gives the kind
    file: PathBuf,
    /// Write this shop's import file, which adds the published URLs to its products
    #[arg(long = "for", value_name = "SHOP")]
    shop: Option<ShopName>,
    /// Take the shop's files from this channel, and not from [publish]
    #[arg(long, value_name = "NAME", requires = "shop")]
    channel: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ShopName {
    Shopify,
    Woocommerce,
    Merchant,
}

#[derive(Serialize)]
struct ShopReport<'a> {
    path: &'a str,
    #[serde(flatten)]
    file: &'a ShopFile,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let engine = setup::offline(&context.common)?;
        context.output.warn_if_ledger_lost(&engine);
        if let Some(shop) = self.shop {
            return self.for_shop(shop, &engine, &context.output);
        }
        let rows = meter::during("Exporting", || engine.export(&self.file))?;
        let path = self.file.to_string_lossy();
        context
            .output
            .data(&json!({"path": path, "rows": rows}), |page| {
                page.line(format_args!("Wrote {} to {path}.", count(rows, "row")));
            })
    }

    fn for_shop(&self, shop: ShopName, engine: &Engine, output: &Output) -> Result {
        let (shop, how) = match shop {
            ShopName::Shopify => (
                Shop::Shopify,
                "Import it under Products, with \"Overwrite products with matching handles\".",
            ),
            ShopName::Woocommerce => (
                Shop::WooCommerce,
                "Import it under Products, with \"Update existing products\".",
            ),
            ShopName::Merchant => (
                Shop::Merchant,
                "Add it as a supplemental data source, never as a primary one.",
            ),
        };
        let file = &meter::during("Exporting", || {
            engine.export_for_channel(shop, self.channel.as_deref(), &self.file)
        })?;
        let path = &self.file.to_string_lossy();
        output.warn(&file.warnings);
        output.data(&ShopReport { path, file }, |page| {
            let (products, added) = (count(file.products, "product"), count(file.added, "file"));
            let removed = match file.removed {
                0 => String::new(),
                files => format!(
                    " and dropping {}",
                    count(files, "rejected or replaced file")
                ),
            };
            pictures_to_remove(page, &file.remove_by_hand);
            page.line(format_args!(
                "Wrote {products} to {path}, adding {added}{removed}."
            ));
            page.line(format_args!(
                "{how} It repeats each product's pictures as the catalog has them, so the catalog \
                 must be a fresh export."
            ));
        })
    }
}

/// All of them, since each is a task.
fn pictures_to_remove(page: &mut Page, pictures: &[PictureToRemove]) {
    if pictures.is_empty() {
        return;
    }
    page.heading("To remove by hand, if they are still in the shop after the import:");
    let mut pictures = Vec::from_iter(pictures);
    pictures.sort_by_key(|it| it.reason);
    for alike in pictures.chunk_by(|one, other| one.reason == other.reason) {
        for PictureToRemove { id, url, .. } in alike {
            page.verbatim(format_args!("  - {id:.60}: {url:.500}"));
        }
        page.labelled(Tone::Plain, "    ", format_args!("({})", alike[0].reason));
    }
    page.gap();
}

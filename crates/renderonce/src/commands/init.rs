use std::path::PathBuf;

use renderonce_engine::{Campaign, InitOptions};

use crate::terminal::Tone;
use crate::views::count;
use crate::{Context, Result, meter};

/// Write a campaign file that fits a catalog
///
/// It picks an id that is unique, knows the exports of Shopify, WooCommerce, Magento and Google
/// Merchant, and says what it chose. It never overwrites a campaign.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce init products.csv --format acme/product-promo
  renderonce init products.xlsx --id SKU --model gpt-image-2")]
pub(crate) struct Args {
    /// A CSV, TSV, xlsx, xls, ods, JSON or JSON Lines file
    catalog: PathBuf,
    /// The column that tells rows apart; repeat the flag for more
    #[arg(long, value_name = "COLUMN")]
    id: Vec<String>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The Format that renders the rows
    #[arg(long, value_name = "HANDLE/SLUG", conflicts_with = "model")]
    format: Option<String>,
    /// The model that renders the rows
    #[arg(long)]
    model: Option<String>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let mut options = InitOptions::default();
        options.id = self.id;
        options.sheet = self.sheet;
        options.encoding = self.encoding;
        options.format = self.format;
        options.model = self.model;
        let written = meter::during("Reading the catalog", || {
            Campaign::init(&self.catalog, context.common.campaign_path(), &options)
        })?;
        context.output.data(&written, |page| {
            let rows = count(written.rows, "row");
            page.line(format_args!(
                "Wrote {}, a campaign of {rows}.",
                written.path.display()
            ));
            for reason in &written.reasons {
                page.labelled(Tone::Plain, "  - ", reason);
            }
        })?;
        let trial = if context.common.sandbox {
            "run"
        } else {
            "run --sandbox"
        };
        context.output.suggest(&[
            (
                "Edit its [target] and [item], and then see what it would pay for",
                "plan".into(),
            ),
            ("To try it for free", trial.into()),
        ]);
        Ok(())
    }
}

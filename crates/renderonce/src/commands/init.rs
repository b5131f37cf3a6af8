use std::path::PathBuf;

use renderonce_engine::{Campaign, InitOptions};

use crate::terminal::Tone;
use crate::views::count;
use crate::{Context, Result, meter, setup};

/// Write a campaign file that fits a catalog
///
/// It finds the products, each with its id, title, price and picture, also where a shop gives a
/// product several rows. It says what it chose, and shows the first product as it would be sent. It
/// never overwrites a campaign.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce init products.csv --format acme/product-promo
  renderonce init products.xlsx --id SKU --model gpt-image-2
  renderonce init https://shop.example/feed.xml --variants")]
pub(crate) struct Args {
    /// A CSV, xlsx, xls, ods, JSON or XML file, also in gzip or zip; or a feed's URL
    catalog: PathBuf,
    /// The column that tells rows apart; repeat the flag for more
    #[arg(long, value_name = "COLUMN")]
    id: Vec<String>,
    /// Render each variant, and not each product
    #[arg(long)]
    variants: bool,
    /// The column of the title
    #[arg(long, value_name = "COLUMN")]
    title: Option<String>,
    /// The column of the price, or a nested value such as `variants[0].price`
    #[arg(long, value_name = "COLUMN")]
    price: Option<String>,
    /// The column of the picture's URL, or of its file
    #[arg(long, value_name = "COLUMN")]
    image: Option<String>,
    /// The JSON member or the XML element that holds the rows
    #[arg(long, value_name = "NAME")]
    rows: Option<String>,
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
        options.variants = self.variants;
        options.taken_names = taken_names(context);
        options.title = self.title;
        options.price = self.price;
        options.image = self.image;
        options.rows = self.rows;
        options.sheet = self.sheet;
        options.encoding = self.encoding;
        options.format = self.format;
        options.model = self.model;
        let written = meter::during("Reading the catalog", || {
            Campaign::init(&self.catalog, context.common.campaign_path(), &options)
        })?;
        context.output.data(&written, |page| {
            page.line(format_args!("Wrote {}.", written.path.display()));
            for reason in &written.reasons {
                page.labelled(Tone::Plain, "  - ", reason);
            }
            if let Some((id, item)) = written.first_id.as_ref().zip(written.first_item.as_ref()) {
                page.gap();
                page.line(format_args!("For {id}, the first row, this would be sent:"));
                for line in format!("{item:#}").lines() {
                    page.verbatim(format_args!("  {line}"));
                }
            }
            page.gap();
            let (rows, renders) = (count(written.rows, "row"), count(written.renders, "render"));
            page.line(format_args!("The campaign has {rows}, for {renders}."));
        })?;
        let first_step = if options.format.is_some() || options.model.is_some() {
            "Edit its [item], and then see what it would pay for"
        } else {
            "Edit its [target] and [item], and then see what it would pay for"
        };
        let trial = if context.common.sandbox {
            "run"
        } else {
            "run --sandbox"
        };
        context.output.suggest(&[
            (first_step, "plan".into()),
            ("To try it for free", trial.into()),
        ]);
        Ok(())
    }
}

/// The campaigns of a ledger that is named, and so may be shared with other folders.
fn taken_names(Context { common, output, .. }: &Context) -> Vec<String> {
    let names = setup::named_ledger(common)
        .and_then(|ledger| ledger.map_or(Ok(Vec::new()), |it| it.campaigns()));
    names.unwrap_or_else(|error| {
        output.warn(&[format!(
            "check that no other campaign in the ledger has this one's name, as {error}"
        )]);
        Vec::new()
    })
}

use renderonce_engine::{Event, Observer, Plan, Publication, PublishOptions, Shop};

use crate::meter::Meter;
use crate::output::Step;
use crate::setup::{self, Need};
use crate::{Context, Result, views};

/// Copy the renders to a folder or a bucket
///
/// The campaign's `[publish]` table and each `[channel.NAME]` say where, under which names and in
/// which form. It copies only what is not there yet, never deletes or overwrites an edited file, and
/// spends nothing. A bucket's credentials come from its usual variables, such as AWS_ACCESS_KEY_ID.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce publish --dry-run
  renderonce publish
  renderonce publish --channel market")]
pub(crate) struct Args {
    /// List what would be copied, and copy nothing
    #[arg(long)]
    dry_run: bool,
    /// Serve only this channel; `publish` is the name of that table's
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        let need = match self.dry_run {
            true => Need::Optional,
            false => Need::Files,
        };
        let setup = setup::engine(common, need)?;
        let mut options = PublishOptions::default();
        options.dry_run = self.dry_run;
        options.channel.clone_from(&self.channel);
        options.variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let mut watcher = Watcher(Meter::start("Publishing"));
        let outcome = setup.engine.publish(&options, &mut watcher);
        drop(watcher);
        let mut report = outcome?;
        let outcome = report.error.take().map_or(Ok(()), Err);
        output.data_or_error(&report, outcome, |page| views::publication(page, &report))?;
        if !(report.rows_left_out > 0 && output.warn_if_ledger_lost(&setup.engine)) {
            output.suggest(&[next_step(&report, self.channel.as_deref())]);
        }
        Ok(())
    }
}

fn next_step(report: &Publication, only: Option<&str>) -> Step {
    let (purpose, command) = match (report.rows, report.shop) {
        (0, _) if report.awaits_approval => ("To approve renders", "review"),
        (0, _) => ("To see where the rows stand", "status"),
        _ if !report.to_copy.is_empty() => ("To copy them", "publish"),
        (_, Some(Shop::Shopify)) => (
            "To write the file that Shopify imports",
            "export shopify-import.csv --for shopify",
        ),
        (_, Some(Shop::WooCommerce)) => (
            "To write the file that WooCommerce imports",
            "export woocommerce-import.csv --for woocommerce",
        ),
        (_, Some(Shop::Merchant)) => (
            "To write the file that Google Merchant Center imports",
            "export merchant-import.tsv --for merchant",
        ),
        _ => ("To get their URLs as a sheet", "export results.xlsx"),
    };
    let channel = match command {
        "publish" => only,
        _ => report
            .shop_channel
            .as_deref()
            .filter(|_| command.contains("--for")),
    };
    let flag = channel.map_or(String::new(), |name| format!(" --channel {name}"));
    (purpose, format!("{command}{flag}"))
}

struct Watcher(Meter);

impl Observer for Watcher {
    fn confirm(&mut self, _: &Plan) -> bool {
        false
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::WaitingForLock => self.0 = Meter::start("Waiting for another publish to end"),
            Event::Progress(progress) => self.0.update(progress),
            _ => {}
        }
    }
}

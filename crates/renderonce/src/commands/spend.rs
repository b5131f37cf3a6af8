use renderonce_engine::{Period, SharedUse, Spend};

use crate::views::{count, number};
use crate::{Context, Result, meter, setup};

/// Show what was paid, by date, target or any column
///
/// It counts every take once, those that a later take has replaced too. The groups add up to the
/// total.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce spend
  renderonce spend --by category --json")]
pub(crate) struct Args {
    /// day, week or month (in UTC), campaign, target, or a column of the catalog
    #[arg(long, value_name = "WHAT", default_value = "month")]
    by: String,
    /// Count every campaign of the ledger; with --ledger, no campaign file is needed
    #[arg(long)]
    all: bool,
    /// Count from this day on, in UTC, as in 2026-12-01
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Count up to this day, and that day too
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let period = Period::new(self.since.as_deref(), self.until.as_deref())?;
        let needs_no_campaign = self.all && Spend::GROUPINGS.contains(&self.by.as_str());
        let ledger = setup::named_ledger(&context.common)?.filter(|_| needs_no_campaign);
        let label = "Reading the ledger";
        let spend = match ledger {
            Some(ledger) => meter::during(label, || ledger.spend(&self.by, period, &meter::WAITS))?,
            None => {
                let engine = setup::offline(&context.common)?;
                let spend = meter::during(label, || engine.spend(&self.by, self.all, period))?;
                context.output.warn_if_ledger_lost(&engine);
                spend
            }
        };
        context.output.data(&spend, |page| {
            let total = format!("${}", spend.usd);
            let renders: u64 = spend.groups.iter().map(|group| group.renders).sum();
            let widths = (total.len() + 2, number(renders).len() + " renders".len());
            for group in &spend.groups {
                let (usd, renders) = (format!("${}", group.usd), count(group.renders, "render"));
                page.verbatim(format_args!(
                    "{usd:>0$}  {renders:>1$}  {2}",
                    widths.0, widths.1, group.key
                ));
            }
            page.line(format_args!(
                "Spent in all: {total}, on {}.",
                count(renders, "render")
            ));
            if spend.costs_unknown > 0 {
                let unknown = count(spend.costs_unknown, "more render");
                page.line(format_args!("The cost of {unknown} is not known yet."));
            }
            for SharedUse {
                name,
                campaigns,
                budget,
            } in &spend.budgets
            {
                let period = budget.per.map_or("", |_| " this month");
                let (left, usd, campaigns) = (budget.left_usd, budget.usd, campaigns.join(", "));
                page.line(format_args!(
                    "Budget {name}: ${left} of ${usd} is left{period}, for {campaigns}."
                ));
            }
        })
    }
}

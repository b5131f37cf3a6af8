use crate::args::RowArgs;
use crate::setup::{self, Need};
use crate::{Context, Result, meter, views};

/// Show what `run` would pay for, and why
///
/// It spends nothing and writes nothing. It needs no API key, and for a Format no network.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce plan
  renderonce plan --show A-100")]
pub(crate) struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// Print one row's item and history instead
    #[arg(long, value_name = "ID", allow_hyphen_values = true, conflicts_with_all = ["limit", "only"])]
    show: Option<String>,
}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        let setup = setup::engine(common, Need::Optional)?;
        if let Some(id) = &self.show {
            let history = meter::during("Reading the catalog", || setup.engine.show(id))?;
            return output.data(&history, |page| views::history(page, &history));
        }
        let plan = meter::during("Planning", || setup.engine.plan(&self.rows.selection()))?;
        // Freeing a million submissions takes longer than the exit that follows.
        let plan = std::mem::ManuallyDrop::new(plan);
        let outcome = plan.check(self.rows.skip_invalid);
        output.data_or_error(&*plan, outcome, |page| views::plan(page, &plan, output))?;
        if plan.spends() {
            output.suggest(&[("To carry this out", self.rows.run_command())]);
        } else {
            output.suggest(&views::next_steps(&plan.rows));
        }
        Ok(())
    }
}

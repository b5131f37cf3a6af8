use crate::setup::{self, Need};
use crate::views::{self, Failures, Then};
use crate::{Context, Result, meter};

/// Show where the rows stand, and what has been spent
///
/// It reads the ledger and does not ask the service. `run` brings the ledger up to date.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce status
  renderonce status --json | jq .rows.done")]
pub(crate) struct Args {}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        // The API key only tells whether a doubt went with another one.
        let need = if common.sandbox {
            Need::Nothing
        } else {
            Need::Optional
        };
        let setup = setup::engine(common, need)?;
        let status = meter::during("Reading the ledger", || setup.engine.status())?;
        output.data(&status, |page| views::status(page, &status, output))?;
        let has_unrendered = status.rows.new + status.rows.changed > 0;
        if !(has_unrendered && output.warn_if_ledger_lost(&setup.engine)) {
            let failures = Failures::of(&status);
            output.suggest(&views::next_steps(&status.rows, failures, Then::Review));
        }
        Ok(())
    }
}

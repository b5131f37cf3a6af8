use crate::setup::{self, Need};
use crate::terminal::Tone;
use crate::views::{self, count};
use crate::{Context, Result, meter};

/// Cancel the renders that Sume can still stop
///
/// It says which renders go on, and why. Canceled rows count as failed, so `retry` brings them back.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce cancel")]
pub(crate) struct Args {}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        let setup = setup::engine(common, Need::Account)?;
        let report = meter::during("Canceling", || setup.engine.cancel())?;
        output.data(&report, |page| {
            if report.runner_active {
                let warning = "a run of this campaign is under way, and will submit the rest of its plan. Stop it with Ctrl-C, and cancel again.";
                page.labelled(Tone::Caution, "warning: ", warning);
            }
            page.line(format_args!("{} canceled.", count(report.canceled, "render")));
            views::failures(page, "Not canceled:", &report.not_canceled, report.not_canceled.len());
        })?;
        if !output.warn_if_ledger_lost(&setup.engine) && report.canceled > 0 {
            output.suggest(&[("To have them rendered after all", "retry".into())]);
        }
        Ok(())
    }
}

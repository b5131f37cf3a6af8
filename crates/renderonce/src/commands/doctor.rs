use renderonce_engine::Verdict;

use crate::setup::{self, Need};
use crate::terminal::Tone;
use crate::{Context, Result, meter};

/// Check the campaign, ledger, API key, balance and routes
///
/// It compares the requests and replies that this campaign would use with Sume's own description
/// of its API, and lists candidates for a Format's route that is not there. It warns when
/// nothing outside this disk could rebuild the ledger. It spends nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce doctor")]
pub(crate) struct Args {}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        let setup = setup::engine(common, Need::Checkup)?;
        let mut diagnosis = meter::during("Checking", || setup.engine.doctor());
        for check in &mut diagnosis.checks {
            check.hint = output.hint_text(check.hint.as_deref(), &check.actions);
        }
        output.data_or_error(&diagnosis, diagnosis.check(), |page| {
            for check in &diagnosis.checks {
                let (tone, label) = match check.verdict {
                    Verdict::Ok => (Tone::Good, "ok       "),
                    Verdict::Warning => (Tone::Caution, "warning  "),
                    Verdict::Failed => (Tone::Bad, "failed   "),
                    _ => (Tone::Plain, "skipped  "),
                };
                page.labelled(
                    tone,
                    label,
                    format_args!("{}: {}", check.name, check.message),
                );
                for detail in &check.details {
                    page.labelled(Tone::Plain, "         - ", detail);
                }
                if let Some(hint) = &check.hint {
                    page.labelled(Tone::Strong, "         hint: ", hint);
                }
            }
            if let Some(line) = &diagnosis.routes_line {
                page.heading("The routes that have one candidate, as a line for [target]:");
                page.verbatim(line);
            }
        })?;
        output.suggest(&[("To see what a run would pay for", "plan".into())]);
        Ok(())
    }
}

use std::path::PathBuf;

use serde_json::json;

use crate::args::{RowArgs, shell_path};
use crate::setup::{self, Need};
use crate::views::{self, Failures, Then};
use crate::{Context, Result, meter, terminal};

/// Show what `run` would pay for, and why
///
/// It spends nothing, and needs no API key.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce plan
  renderonce plan --out plan.json
  renderonce plan --show A-100")]
pub(crate) struct Args {
    #[command(flatten)]
    rows: RowArgs,
    /// Print one row's item and history instead
    #[arg(long, value_name = "ID", allow_hyphen_values = true, conflicts_with_all = ["limit", "only", "sample", "out"])]
    show: Option<String>,
    /// Save the plan, for someone to approve and for `run --plan` to carry out
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self, Context { common, output, .. }: &Context) -> Result {
        let setup = setup::engine(common, Need::Optional)?;
        if let Some(id) = &self.show {
            let rows = meter::during("Reading the catalog", || setup.engine.show(id))?;
            let write = |page: &mut _| rows.iter().for_each(|row| views::history(page, row));
            return match &rows[..] {
                [row] => output.data(row, write),
                _ => output.data(&json!({"id": id, "rows": rows}), write),
            };
        }
        let (selection, skip_invalid) = (self.rows.selection(), self.rows.skip_invalid);
        let plan = meter::during("Planning", || match &self.out {
            Some(path) => setup.engine.save_plan(&selection, skip_invalid, path),
            None => setup.engine.plan(&selection),
        })?;
        if terminal::is_quiet() {
            output.warn(&plan.warnings);
            if skip_invalid {
                terminal::tell(|page| views::invalid_rows(page, &plan));
            }
        }
        let outcome = output.data_or_error(&plan, plan.check(skip_invalid), |page| {
            views::plan(page, &plan, output)
        });
        if let Some(fault) = &plan.ledger_fault {
            output.offer_cure(fault);
        }
        outcome?;
        let is_over_budget = (plan.budget)
            .is_some_and(|it| plan.estimate_usd.is_none_or(|price| price > it.left_usd));
        output.suggest(&match self.out {
            Some(path) => vec![(
                "It is saved. To carry it out, and no more",
                format!("run --plan {}", shell_path(&path.to_string_lossy())),
            )],
            // A warning has said that a run would refuse it.
            None if is_over_budget || plan.ledger_fault.is_some() => Vec::new(),
            None if plan.spends() => vec![("To carry this out", self.rows.run_command())],
            None => views::next_steps(&plan.rows, Failures::Unknown, Then::Review),
        });
        Ok(())
    }
}

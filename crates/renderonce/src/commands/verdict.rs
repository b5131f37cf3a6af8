//! `approve` and `reject`, which record a verdict and spend nothing.

use super::mark::{Reviewer, mark};
use crate::{Context, Result};

/// Approve the takes that rows show, or an older take
///
/// The row is then done, shows that take, and owes nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce approve A-100 A-101
  renderonce approve --all
  renderonce approve A-100 --take TAKE_ID")]
#[command(group = clap::ArgGroup::new("rows").args(["ids", "all"]).required(true))]
pub(crate) struct Approve {
    /// The rows' ids, after `--` if one starts with a dash
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every row that is done, and neither rejected nor flagged
    #[arg(long)]
    all: bool,
    /// Approve this take of the row, even of an earlier item; `plan --show ID` lists them
    #[arg(long, value_name = "TAKE_ID", conflicts_with = "all")]
    take: Option<String>,
    /// Use only this one of the take's pictures, from 1
    #[arg(long, value_name = "N", conflicts_with = "all", value_parser = clap::value_parser!(u32).range(1..))]
    file: Option<u32>,
    #[command(flatten)]
    reviewer: Reviewer,
}

/// Reject the takes that rows show, and ask for new ones
///
/// Rejecting twice is rejecting once. Only `run` spends.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce reject A-100 --reason \"The logo is cut off\"")]
pub(crate) struct Reject {
    /// The rows' ids, after `--` if one starts with a dash
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Why; it is kept with the verdict, and `[again]` can send it with the next take
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// Reject this take; if the row no longer shows it, nothing is marked
    #[arg(long, value_name = "TAKE_ID")]
    take: Option<String>,
    #[command(flatten)]
    reviewer: Reviewer,
}

impl Approve {
    pub(super) fn run(self, context: &Context) -> Result {
        mark(
            (context, &self.reviewer),
            |engine, rows| match self.file {
                Some(file) => engine.approve_file(&self.ids, self.take.as_deref(), file),
                None => engine.approve(rows, self.take.as_deref()),
            },
            self.all,
            &self.ids,
            "approved",
        )
    }
}

impl Reject {
    pub(super) fn run(self, context: &Context) -> Result {
        mark(
            (context, &self.reviewer),
            |engine, _| engine.reject(&self.ids, self.take.as_deref(), self.reason.as_deref()),
            false,
            &self.ids,
            "rejected",
        )
    }
}

use std::path::PathBuf;

use super::mark::mark;
use crate::{Context, Result};

/// Apply the decisions that the review page saved
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce review --import spring-decisions.jsonl")]
pub(crate) struct Args {
    /// Apply the decisions that the page saved when it was opened as a file
    #[arg(long, value_name = "FILE")]
    import: PathBuf,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let import = |engine: &renderonce_engine::Engine, _: renderonce_engine::Rows<'_>| {
            engine.import_decisions(&self.import)
        };
        mark(context, import, true, &[], "decided")
    }
}

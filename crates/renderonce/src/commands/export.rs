use std::path::PathBuf;

use serde_json::json;

use crate::views::count;
use crate::{Context, Result, meter, setup};

/// Write the results as .jsonl, .csv, .xlsx or .html
///
/// There is a line for each row, in the catalog's order. CSV and xlsx hold the catalog's own
/// columns first.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce export results.xlsx")]
pub(crate) struct Args {
    /// The file to write; its extension gives the kind
    file: PathBuf,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let engine = setup::offline(&context.common)?;
        let rows = meter::during("Exporting", || engine.export(&self.file))?;
        let path = self.file.to_string_lossy();
        context
            .output
            .data(&json!({"path": path, "rows": rows}), |page| {
                page.line(format_args!("Wrote {} to {path}.", count(rows, "row")));
            })
    }
}

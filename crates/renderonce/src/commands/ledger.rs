use std::path::PathBuf;

use clap::Subcommand;

use crate::views::count;
use crate::{Context, Result, meter, setup};

/// Back up, restore or move the ledger
#[derive(Subcommand)]
#[command(after_help = "\
Example:
  renderonce ledger export ledger.jsonl
  renderonce ledger import ledger.jsonl --ledger postgres://db.example/renders")]
pub(crate) enum Command {
    /// Write the whole ledger as JSON Lines
    #[command(after_help = "\
Example:
  renderonce ledger export ledger.jsonl")]
    Export {
        /// The backup to write
        file: PathBuf,
    },
    /// Add a backup to the ledger, overwriting no take
    #[command(after_help = "\
Example:
  renderonce ledger import ledger.jsonl")]
    Import {
        /// The backup to read
        file: PathBuf,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result {
        let engine = setup::offline(&context.common)?;
        let (backup, verb, way, file) = match &self {
            Self::Export { file } => (
                meter::during("Exporting", || engine.export_ledger(file))?,
                "Wrote",
                "to",
                file,
            ),
            Self::Import { file } => (
                meter::during("Importing", || engine.import_ledger(file))?,
                "Added",
                "from",
                file,
            ),
        };
        context.output.data(&backup, |page| {
            let (submissions, takes) = (
                count(backup.submissions, "submission"),
                count(backup.takes, "take"),
            );
            page.line(format_args!(
                "{verb} {submissions} and {takes} {way} {}.",
                file.display()
            ));
            if backup.skipped > 0 {
                page.line(format_args!(
                    "The ledger already had {}.",
                    count(backup.skipped, "submission")
                ));
            }
        })
    }
}

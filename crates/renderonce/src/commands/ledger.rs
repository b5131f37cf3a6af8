use std::path::{Path, PathBuf};

use clap::Subcommand;
use renderonce_engine::{Backup, Engine, LedgerAt};
use serde_json::json;

use super::run::Watcher;
use crate::setup::{self, Need};
use crate::views::{self, count};
use crate::{Context, Result, meter};

/// Recover, back up or rename the record of what was paid for
#[derive(Subcommand)]
#[command(after_help = "\
Example:
  renderonce ledger recover
  renderonce ledger export ledger.jsonl
  renderonce ledger import ledger.jsonl --ledger postgres://db.example/renders")]
pub(crate) enum Command {
    /// Rebuild a lost or old ledger from the receipts and the service
    ///
    /// It only reads from the service, and spends nothing. Repeating it is safe.
    #[command(after_help = "\
Example:
  renderonce ledger recover")]
    Recover,
    /// Write the whole ledger as JSON Lines
    ///
    /// With --ledger it needs no campaign.
    #[command(after_help = "\
Example:
  renderonce ledger export ledger.jsonl")]
    Export {
        /// The backup to write
        file: PathBuf,
    },
    /// Add a backup to the ledger, overwriting no take
    ///
    /// With --ledger it needs no campaign.
    #[command(after_help = "\
Example:
  renderonce ledger import ledger.jsonl")]
    Import {
        /// The backup to read
        file: PathBuf,
    },
    /// Move a campaign's history, receipts included, to a new name
    ///
    /// Change `name` in the campaign file too, before or after.
    #[command(after_help = "\
Example:
  renderonce ledger rename spring spring-2027")]
    Rename {
        /// The name that the ledger has
        old: String,
        /// The name that it is to have
        new: String,
    },
}

impl Command {
    pub(super) fn run(self, context: &Context) -> Result {
        match self {
            Self::Recover => recover(context),
            Self::Rename { old, new } => rename(context, &old, &new),
            Self::Export { file } => {
                let backup = on_ledger(
                    context,
                    "Exporting",
                    |it| it.export(&file, &meter::WAITS),
                    |it| it.export_ledger(&file),
                )?;
                tell(context, backup, ("Wrote", "to"), &file)
            }
            Self::Import { file } => {
                let backup = on_ledger(
                    context,
                    "Importing",
                    |it| it.import(&file, &meter::WAITS),
                    |it| it.import_ledger(&file),
                )?;
                tell(context, backup, ("Added", "from"), &file)?;
                // Recovery reads a campaign's receipts, and an import can do without a campaign.
                let purpose = match context.common.campaign_path().exists() {
                    true => "To add what was paid for after the backup",
                    false => "To add what was paid for after the backup, in each campaign's folder",
                };
                context
                    .output
                    .suggest(&[(purpose, "ledger recover".into())]);
                Ok(())
            }
        }
    }
}

/// Works on the ledger that is named, or else on the campaign's own.
fn on_ledger(
    context: &Context,
    label: &'static str,
    on_named: impl FnOnce(LedgerAt) -> Result<Backup>,
    on_own: impl FnOnce(Engine) -> Result<Backup>,
) -> Result<Backup> {
    meter::during(label, || match setup::named_ledger(&context.common)? {
        Some(ledger) => on_named(ledger),
        None => on_own(setup::offline(&context.common)?),
    })
}

fn tell(context: &Context, backup: Backup, (verb, way): (&str, &str), file: &Path) -> Result {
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

fn recover(context: &Context) -> Result {
    let setup = setup::engine(&context.common, Need::Account)?;
    let recovered = setup
        .engine
        .recover(&mut Watcher::new(context, "Recovering"))?;
    context.output.warn(&recovered.warnings);
    context.output.data(&recovered, |page| {
        let (submissions, takes) = (
            count(recovered.submissions, "submission"),
            count(recovered.takes, "take"),
        );
        page.line(format_args!("Recovered {submissions} and {takes}."));
        views::rows(page, &recovered.rows);
    })?;
    let is_all_new = recovered.rows.new == recovered.rows.total && recovered.takes == 0;
    context.output.suggest(&[match recovered.unused_receipts {
        0 if is_all_new => ("To see what a run would pay for", "plan".into()),
        0 => (
            "To fetch the files, and buy nothing new",
            "run --limit 0".into(),
        ),
        _ => (
            "To see which rows would be paid for without those receipts",
            "plan".into(),
        ),
    }]);
    Ok(())
}

fn rename(context: &Context, old: &str, new: &str) -> Result {
    let engine = setup::offline(&context.common)?;
    let submissions = meter::during("Renaming", || engine.rename(old, new))?;
    context.output.data(
        &json!({"old": old, "new": new, "submissions": submissions}),
        |page| {
            page.line(format_args!(
                "Moved {} from `{old}` to `{new}`.",
                count(submissions, "submission")
            ));
            page.line(format_args!(
                "The campaign file must have name = \"{new}\"."
            ));
        },
    )?;
    context
        .output
        .suggest(&[("To see that nothing is owed again", "plan".into())]);
    Ok(())
}

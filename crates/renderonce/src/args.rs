//! The arguments that commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use renderonce_engine::{Error, ErrorKind, Hints, Selection, SetupOptions};
pub(crate) use renderonce_engine::{shell_path, shell_word};

// The variables are read by the engine and not by clap: `--sandbox` must tell them from the flags,
// and help must not show their values.
#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// The campaign's file or folder [default: ./renderonce.toml]
    #[arg(short, long, global = true, value_name = "PATH")]
    pub(crate) campaign: Option<PathBuf>,
    /// Print one JSON document, errors too
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Print only warnings and errors
    #[arg(short, long, global = true)]
    pub(crate) quiet: bool,
    /// Log each call to the service, with no secret
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
    /// Use the built-in stand-in for Sume: free, with its own ledger and results
    #[arg(long, global = true)]
    pub(crate) sandbox: bool,
    /// The service's address [env: SUME_API_BASE_URL]
    #[arg(long, global = true, value_name = "URL")]
    pub(crate) base_url: Option<String>,
    /// A SQLite file or a postgres:// URL [env: RENDERONCE_LEDGER] [default:
    /// .renderonce/ledger.sqlite beside the campaign]
    #[arg(long, global = true, value_name = "PATH|URL")]
    pub(crate) ledger: Option<String>,
}

impl Common {
    pub(crate) fn setup(&self) -> SetupOptions {
        SetupOptions {
            campaign: self.campaign.clone(),
            sandbox: self.sandbox,
            base_url: self.base_url.clone(),
            api_key: None,
            ledger: self.ledger.clone(),
        }
    }

    pub(crate) fn campaign_path(&self) -> &Path {
        (self.campaign.as_deref()).unwrap_or(Path::new("renderonce.toml"))
    }

    pub(crate) fn hints(&self) -> Hints {
        Hints::new(&self.setup())
    }
}

// The rows that `plan` and `run` are about.
#[derive(Args)]
pub(crate) struct RowArgs {
    /// Pay for only the first N renders of the plan; 0 only finishes what was sent before
    #[arg(long, value_name = "N")]
    pub(crate) limit: Option<usize>,
    /// Send only this row, or this product's combinations; repeat the flag for more
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    only: Vec<String>,
    /// Send only N products, the same ones each time, with all their combinations
    #[arg(long, value_name = "N")]
    sample: Option<usize>,
    /// Spread the sample over this column's values
    #[arg(long, value_name = "COLUMN", requires = "sample")]
    by: Option<String>,
    /// Go on without the invalid rows
    #[arg(long)]
    pub(crate) skip_invalid: bool,
}

impl RowArgs {
    pub(crate) fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.limit = self.limit;
        selection.only.clone_from(&self.only);
        selection.sample = self.sample;
        selection.sample_by.clone_from(&self.by);
        selection
    }

    /// Whether these flags choose some rows to render, and leave the others for later.
    pub(crate) fn is_a_part(&self) -> bool {
        self.limit.is_some_and(|limit| limit > 0) || self.sample.is_some() || !self.only.is_empty()
    }

    /// `run`, for these same rows.
    pub(crate) fn run_command(&self) -> String {
        let limit = self.limit.map(|limit| format!(" --limit {limit}"));
        let only = self
            .only
            .iter()
            .map(|id| format!(" --only {}", shell_word(id)));
        let sample = self.sample.map(|count| format!(" --sample {count}"));
        let by = self
            .by
            .iter()
            .map(|column| format!(" --by {}", shell_word(column)));
        let skip = self.skip_invalid.then(|| " --skip-invalid".to_owned());
        limit
            .into_iter()
            .chain(only)
            .chain(sample)
            .chain(by)
            .chain(skip)
            .fold("run".to_owned(), |line, flag| line + &flag)
    }
}

pub(crate) fn usage(message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, "usage", message)
}

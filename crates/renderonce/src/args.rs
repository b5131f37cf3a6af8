//! The arguments that commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use renderonce_engine::{Error, ErrorKind, LedgerAt, Origin, Selection};

use crate::Result;

// The variables are read in `setup` and not by clap: `--sandbox` must tell them from the flags,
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
    /// clap sees no conflict between global flags on either side of the command's name.
    pub(crate) fn check(&self) -> Result {
        if self.sandbox && self.base_url.is_some() {
            return Err(usage("`--sandbox` and `--base-url` name two services")
                .with_hint("leave one of them out"));
        }
        Ok(())
    }

    pub(crate) fn campaign_path(&self) -> &Path {
        self.campaign
            .as_deref()
            .unwrap_or(Path::new("renderonce.toml"))
    }

    /// The flags that bring another command to the same service and ledger.
    pub(crate) fn service_flags(&self) -> String {
        let mut flags = String::new();
        if self.sandbox {
            flags += " --sandbox";
        }
        if let Some(Ok(origin)) = self.base_url.as_deref().map(str::parse::<Origin>) {
            flags += &format!(" --base-url {}", shell_word(&origin.to_string()));
        }
        match &self.ledger {
            // It may hold a password. Pasted as it is, the gap fails, and starts no new ledger.
            Some(url) if !LedgerAt::from(url).is_file() => flags += " --ledger <URL>",
            Some(path) => flags += &format!(" --ledger {}", shell_path(path)),
            None => {}
        }
        flags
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

/// `text` as one word of a shell's command.
pub(crate) fn shell_word(text: &str) -> String {
    if cfg!(windows) {
        return powershell_word(text);
    }
    // Only a NUL is refused, and no argument can hold one.
    shlex::try_quote(text).map_or_else(|_| "''".to_owned(), Into::into)
}

/// To PowerShell a backslash is a plain character, a comma makes a list, and curly quotes are quotes.
fn powershell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"._-/\:".contains(c);
    if text.starts_with(|c| c != '-') && text.chars().all(is_plain) {
        return text.to_owned();
    }
    let is_quote = |c| matches!(c, '\'' | '\u{2018}'..='\u{201B}');
    let doubled = |c| std::iter::repeat_n(c, 1 + usize::from(is_quote(c)));
    format!("'{}'", text.chars().flat_map(doubled).collect::<String>())
}

pub(crate) fn shell_path(path: &str) -> String {
    match path.starts_with('-') {
        true => shell_word(&format!("./{path}")),
        false => shell_word(path),
    }
}

pub(crate) fn usage(message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, "usage", message)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_is_quoted_for_powershell() {
        for (text, word) in [
            (r"C:\shop\a.toml", r"C:\shop\a.toml"),
            ("S1@a=1,b=2", "'S1@a=1,b=2'"),
            ("it's $x’", "'it''s $x’’'"),
            ("", "''"),
        ] {
            assert_eq!(super::powershell_word(text), word);
        }
    }
}

//! The engine's actions, worded as commands that reach the same campaign, service and ledger.

mod shell;

use std::path::Path;

use renderonce_base::Action;

pub use self::shell::{shell_path, shell_word};
use crate::{LedgerAt, Origin, SetupOptions};

/// Words an [`Action`] as the command that carries it out.
#[derive(Clone, Default)]
pub struct Hints {
    /// ` -c PATH`, or nothing.
    campaign: String,
    /// The other common flags that were given.
    flags: String,
    /// This run has a limit, so repeating it would buy that many more.
    pub is_limited: bool,
}

impl Hints {
    /// For commands that reach what `options` names.
    pub fn new(options: &SetupOptions) -> Self {
        let mut flags = String::new();
        if options.sandbox {
            flags += " --sandbox";
        }
        if let Some(Ok(origin)) = options.base_url.as_deref().map(str::parse::<Origin>) {
            flags += &format!(" --base-url {}", shell_word(&origin.to_string()));
        }
        match &options.ledger {
            // It may hold a password. Pasted as it is, the gap fails, and starts no new ledger.
            Some(url) if !LedgerAt::from(url).is_file() => flags += " --ledger <URL>",
            Some(path) => flags += &format!(" --ledger {}", shell_path(path)),
            None => {}
        }
        let campaign = options.campaign.as_deref().map(campaign_flag);
        Self {
            campaign: campaign.unwrap_or_default(),
            flags,
            is_limited: false,
        }
    }

    /// A whole command, from its words without `renderonce` and the common flags.
    pub fn command(&self, words: &str) -> String {
        let (before, ids) = words.split_at(words.find(" -- ").unwrap_or(words.len()));
        format!("renderonce {before}{}{}{ids}", self.campaign, self.flags)
    }

    /// A sentence that tells how to do it.
    pub fn word(&self, action: &Action) -> String {
        let command = |words: &str| format!("`{}`", self.command(words));
        match action {
            Action::Init => {
                "write one with `renderonce init CATALOG`, or name one with `-c PATH`".into()
            }
            Action::NameEncoding => "name it as in `--encoding windows-1252`".into(),
            Action::NameRows => "name it as in `--rows products`".into(),
            Action::Doctor => format!(
                "{} checks the key and the routes, for free",
                command("doctor")
            ),
            Action::Status => format!("{} says where things stand", command("status")),
            Action::Show(id) => format!(
                "{} lists them",
                command(&format!("plan --show {}", shell_word(id)))
            ),
            Action::Run => format!("{} renders it", command("run")),
            Action::Resume if !self.is_limited => {
                "the same command resumes, and pays for nothing twice".into()
            }
            Action::Resume | Action::Finish => {
                format!(
                    "{} finishes what was sent, and buys nothing new",
                    command("run --limit 0")
                )
            }
            Action::Download => format!("{} downloads it", command("run --limit 0")),
            Action::ProvePrice => {
                "a run with `--limit 1` would prove it for the price of one render".into()
            }
            Action::SendPart => {
                "`--limit N` sends a part, and `--limit 0` only finishes what was sent".into()
            }
            Action::CapRenders => "`--max-renders N` refuses a plan of more than N renders".into(),
            Action::SkipInvalid => "`--skip-invalid` goes on without them".into(),
            Action::Retry => format!(
                "{} marks the failed rows for another take",
                command("retry")
            ),
            Action::Redo(ids) => format!(
                "{} asks for another take, which is paid for",
                command(&format!("redo {}", operands(ids)))
            ),
            Action::Replace => format!(
                "`--replace` pays for them all, and so does carrying out a plan that {} has saved",
                command("plan --out FILE")
            ),
            Action::Keep => format!(
                "if the old renders will do, {} keeps them",
                command("keep --all")
            ),
            Action::KeepReworded => format!(
                "if the old renders will do, {} keeps those of the rows whose own cells are unchanged",
                command("keep --reworded")
            ),
            Action::Adopt(key) => format!(
                "if your Sume account has the work, {} takes it up and pays nothing. If it has \
                 not, `--release` in the place of `--id` makes its rows owed, to be paid for",
                command(&format!("resolve --id QUEUE_OR_JOB {}", operands([key])))
            ),
            Action::Replay(key) => format!(
                "if you cannot tell, {} has it sent again as stored. That pays twice if the \
                 service has forgotten the key, or the API key is another",
                command(&format!("resolve --replay {}", operands([key])))
            ),
            Action::Release(key) => format!(
                "if it never ends, stop this run, and {} gives it up. Its rows are then paid for again",
                command(&format!("resolve --release {}", operands([key])))
            ),
            Action::Recover => format!(
                "{} rebuilds the ledger from the receipts, for free",
                command("ledger recover")
            ),
            Action::Rename(old, new) => format!(
                "if this campaign was called `{old}`, {} moves its history",
                command(&format!("ledger rename {}", operands([old, new])))
            ),
            Action::Import => format!("{} restores a backup", command("ledger import FILE")),
            Action::Export => format!("{} shows the replies", command("ledger export FILE")),
            Action::NameLedger => "`--ledger` names a ledger that is elsewhere".into(),
            Action::StartOver => {
                "`--start-over` goes on without those receipts, and may pay again for their rows"
                    .into()
            }
            Action::SetApiKey => "set SUME_API_KEY".into(),
            Action::NameService => {
                "`--base-url` or SUME_API_BASE_URL gives the service's address".into()
            }
            Action::UseSandbox => "add `--sandbox` to use the sandbox".into(),
            Action::Publish => format!("{} copies what is missing", command("publish")),
            Action::SavePlan => format!("{} saves a new plan", command("plan --out FILE")),
            Action::Review => format!("{} opens the review", command("review")),
            Action::InCampaign(path, action) => Self {
                campaign: campaign_flag(path),
                ..self.clone()
            }
            .word(action),
        }
    }
}

fn campaign_flag(path: &Path) -> String {
    format!(" -c {}", shell_path(&path.to_string_lossy()))
}

/// Ids, keys or names as a command's last words, after `--` if one could be taken for a flag.
fn operands<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let words: Vec<&String> = words.into_iter().collect();
    let dashes = words
        .iter()
        .any(|word| word.starts_with('-'))
        .then(|| "--".to_owned());
    let quoted = words.into_iter().map(|word| shell_word(word));
    dashes
        .into_iter()
        .chain(quoted)
        .collect::<Vec<_>>()
        .join(" ")
}

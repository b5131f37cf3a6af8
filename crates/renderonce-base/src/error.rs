//! What went wrong, and what can be done about it.

/// The kinds of trouble that call for different reactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The network or the service failed, or something is left in doubt.
    Service,
    /// The ledger or a results file cannot be read or written.
    Storage,
    /// The campaign, the catalog or an argument is at fault.
    Input,
    /// The API key is missing or was refused.
    Credentials,
    /// The service refused the work, or a key is in conflict.
    Refused,
    /// Some rows failed.
    RowsFailed,
    /// The run took longer than it was allowed.
    TimedOut,
    /// The funds ran out, or a cap would be passed.
    Funds,
    /// The run was asked to stop.
    Interrupted,
}

impl ErrorKind {
    /// The command's exit code. They are those of Sume's own CLI.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Service | Self::Storage => 1,
            Self::Input => 2,
            Self::Credentials => 3,
            Self::Refused => 4,
            Self::RowsFailed => 5,
            Self::TimedOut => 6,
            Self::Funds => 7,
            Self::Interrupted => 130,
        }
    }
}

/// Something that the user can do next. The engine knows no command or flag, so the program
/// that uses it words each of these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Write a campaign file, or name one that is elsewhere.
    Init,
    /// Say which encoding a catalog has, while writing its campaign file.
    NameEncoding,
    /// Say where in a JSON or XML catalog the rows are, while writing its campaign file.
    NameRows,
    /// Check the campaign and the service for free.
    Doctor,
    /// See the rows and the doubts.
    Status,
    /// See one row's takes.
    Show(String),
    /// Run the campaign.
    Run,
    /// Repeat the run that stopped, in a way that buys nothing that it would not have bought.
    Resume,
    /// Collect what is paid for, and buy nothing.
    Finish,
    /// Fetch the files that are not on the disk.
    Download,
    /// Send one item, whose charge proves the price.
    ProvePrice,
    /// Send a part of the plan.
    SendPart,
    /// Bound a run by its count of renders.
    CapRenders,
    /// Go on without the invalid rows.
    SkipInvalid,
    /// Mark the failed rows for another take.
    Retry,
    /// Mark these rows for another take.
    Redo(Vec<String>),
    /// Consent to a large change.
    Replace,
    /// Keep the renders that changed rows have.
    Keep,
    /// Keep those of the rows that differ only because `[item]` or the target was edited.
    KeepReworded,
    /// Give the submission with this key the id that the account shows.
    Adopt(String),
    /// Have the submission with this key sent again, though the service may have forgotten the key.
    Replay(String),
    /// Give up the submission with this key.
    Release(String),
    /// Rebuild the ledger from the receipts and the service.
    Recover,
    /// Move the history of the campaign with the first name to the second.
    Rename(String, String),
    /// Restore the ledger from a backup.
    Import,
    /// Write the ledger, with the service's replies, to a file.
    Export,
    /// Use a ledger that is somewhere else.
    NameLedger,
    /// Go on without what the ledger has lost.
    StartOver,
    /// Give an API key.
    SetApiKey,
    /// Name another address for the service.
    NameService,
    /// Use the sandbox in place of the service.
    UseSandbox,
    /// Copy the renders that are not published yet.
    Publish,
    /// Save a plan anew.
    SavePlan,
    /// Do this with the campaign in another file.
    InCampaign(std::path::PathBuf, Box<Action>),
    /// Approve or reject renders.
    Review,
}

/// What went wrong, and what to do about it.
///
/// Its text may quote a catalog or a reply, so escape it before it goes to a terminal.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize)]
#[error("{message}")]
pub struct Error {
    #[serde(skip)]
    kind: ErrorKind,
    code: &'static str,
    message: String,
    hint: Option<String>,
    #[serde(skip)]
    actions: Vec<Action>,
}

impl Error {
    /// An error with no hint yet.
    pub fn new(kind: ErrorKind, code: &'static str, message: impl ToString) -> Self {
        Self {
            kind,
            code,
            message: message.to_string(),
            hint: None,
            actions: Vec::new(),
        }
    }

    /// Adds the cure, in words that name no command. It replaces an earlier one, actions included.
    #[must_use]
    pub fn with_hint(self, hint: impl ToString) -> Self {
        Self {
            hint: Some(hint.to_string()),
            actions: Vec::new(),
            ..self
        }
    }

    /// Adds ways to carry the cure out.
    #[must_use]
    pub fn offering(mut self, actions: impl IntoIterator<Item = Action>) -> Self {
        self.actions.extend(actions);
        self
    }

    /// Says where the trouble was met.
    #[must_use]
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Changes the text of its message and of its hint.
    #[must_use]
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.message = reword(&self.message);
        self.hint = self.hint.as_deref().map(reword);
        self
    }

    /// Which kind of trouble this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A name for scripts to match on, such as `invalid_rows`.
    pub fn code(&self) -> &'static str {
        self.code
    }

    /// The cure, where one is known.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The ways to carry the cure out, the best first.
    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// A results file could not be read or written. `fs_err` puts the path in `cause`.
    pub fn file(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Storage, "file", cause)
            .with_hint("check that the folder can be written and that the disk has room")
    }

    /// Adds the cure of a run that stopped with nothing wrong in the campaign.
    #[must_use]
    pub fn resumable(self, hint: impl ToString) -> Self {
        self.with_hint(hint).offering([Action::Resume])
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

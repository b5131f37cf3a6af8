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
}

impl Error {
    /// An error with no hint yet. This and `with_hint` are for the command, and not promised.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, code: &'static str, message: impl ToString) -> Self {
        Self {
            kind,
            code,
            message: message.to_string(),
            hint: None,
        }
    }

    /// Adds the cure.
    #[doc(hidden)]
    #[must_use]
    pub fn with_hint(self, hint: impl ToString) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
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

    /// A results file could not be read or written. `fs_err` puts the path in `cause`.
    pub(crate) fn file(cause: impl ToString) -> Self {
        Self::new(ErrorKind::Storage, "file", cause)
            .with_hint("check that the folder can be written and that the disk has room")
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

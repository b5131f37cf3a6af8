//! The errors that mean the same in every database.

use std::fmt::Display;

use renderonce_base::{Action, Error, ErrorKind};

const DAMAGED: &str = "ledger_damaged";

/// The database cannot do what was asked.
pub(super) fn storage(message: impl ToString, hint: &str) -> Error {
    Error::new(ErrorKind::Storage, "ledger", message).with_hint(hint)
}

/// What is wrong with the ledger's content. [`locate`] says which ledger.
#[cold]
pub(super) fn damaged(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Storage, DAMAGED, cause)
}

/// Completes a [`damaged`], and passes any other error on.
pub(super) fn locate(error: Error, ledger: impl Display) -> Error {
    if error.code() != DAMAGED {
        return error;
    }
    damaged(format!(
        "the ledger {ledger} is damaged, or is not a ledger: {error}"
    ))
    .with_hint(
        "check that this is the right ledger. If it is, move it aside and rebuild it: without \
         its ledger, a campaign may be paid for again",
    )
    .offering([Action::Import, Action::Recover, Action::NameLedger])
}

pub(super) fn other_origin(ours: &str, theirs: &str) -> Error {
    let message = format!("the ledger belongs to {ours}, and cannot hold work for {theirs}");
    Error::new(ErrorKind::Storage, "other_origin", message)
        .with_hint("each service needs a ledger of its own")
        .offering([Action::NameService, Action::NameLedger])
}

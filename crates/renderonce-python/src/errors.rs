//! The engine's errors as Python's, with their hints worded as calls.

use pyo3::prelude::*;
use renderonce_engine::{Action, Error, ErrorKind, Hints, escape};
use serde::{Deserialize, Serialize};

/// The arguments of `renderonce._errors.error`. A traceback goes to a terminal, so they are escaped.
#[derive(Serialize)]
pub(crate) struct Worded(u8, &'static str, String, Option<String>);

impl Worded {
    pub(crate) fn new(error: &Error, hints: &Hints) -> Self {
        let actions = error.actions().iter().map(|action| word(action, hints));
        let parts: Vec<_> = (error.hint().map(str::to_owned).into_iter().chain(actions)).collect();
        let hint = (!parts.is_empty()).then(|| escape(&parts.join("; ")).into_owned());
        let message = escape(&error.to_string()).into_owned();
        Self(error.kind().exit_code(), error.code(), message, hint)
    }
}

pub(crate) fn raise(error: Error) -> PyErr {
    let Worded(exit_code, code, message, hint) = Worded::new(&error, &Hints::default());
    Python::attach(|py| {
        let module = py.import("renderonce._errors");
        let made = module.and_then(|it| it.call_method1("error", (exit_code, code, message, hint)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub(crate) fn usage(message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, "usage", message)
}

/// Reads the arguments of a call. An error names the one at fault.
pub(crate) fn arguments<'a, T: Deserialize<'a>>(json: &'a str) -> PyResult<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            let cause = error.inner().to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |it| it.0);
            raise(usage(format!("`{}`: {cause}", error.path())))
        },
    )
}

/// What has no method is worded as the command.
pub(crate) fn word(action: &Action, hints: &Hints) -> String {
    match action {
        Action::Init => "write one with `renderonce init CATALOG`, or give its path".into(),
        Action::Status => "`status()` says where things stand".into(),
        Action::Run => "`run()` renders it".into(),
        Action::Resume if !hints.is_limited => {
            "the same call resumes, and pays for nothing twice".into()
        }
        Action::Resume | Action::Finish | Action::Download => {
            "`run(limit=0)` finishes what was sent, and buys nothing new".into()
        }
        Action::ProvePrice => "`run(limit=1)` would prove it for the price of one render".into(),
        Action::SendPart => {
            "`limit=N` sends a part, and `limit=0` only finishes what was sent".into()
        }
        Action::CapRenders => "`max_renders=N` refuses a plan of more than N renders".into(),
        Action::SkipInvalid => "`skip_invalid=True` goes on without them".into(),
        Action::Retry => "`retry()` marks the failed rows for another take".into(),
        Action::Redo(ids) => format!("`redo({ids:?})` asks for another take, which is paid for"),
        Action::Replace => {
            "`replace=True` pays for them all, and so does `run(plan=...)` after `plan(out=...)`"
                .into()
        }
        Action::Keep => "if the old renders will do, `keep(all=True)` keeps them".into(),
        Action::KeepReworded => {
            "if the old renders will do, `keep(reworded=True)` keeps them".into()
        }
        Action::NameLedger => "`ledger=` names a ledger that is elsewhere".into(),
        Action::StartOver => {
            "`start_over=True` goes on without those receipts, and may pay again for their rows"
                .into()
        }
        Action::SetApiKey => "set SUME_API_KEY, or pass `api_key=`".into(),
        Action::NameService => {
            "`base_url=` or SUME_API_BASE_URL gives the service's address".into()
        }
        Action::UseSandbox => "`sandbox=True` uses the sandbox".into(),
        Action::Publish => "`publish()` copies what is missing".into(),
        Action::SavePlan => "`plan(out=FILE)` saves a new plan".into(),
        other => hints.word(other),
    }
}

//! How a command ends: with its data as text or as one JSON document, or with an error and its
//! exit code.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::error::{ContextKind, ContextValue};
use renderonce_engine::{Action, Engine, Error, ErrorKind, Hints};
use serde::Serialize;
use serde_json::json;

use crate::args::Common;

use crate::terminal::{self, Page, Tone};
use crate::{Result, meter};

/// Shared with the thread that waits for Ctrl-C.
#[derive(Default)]
pub(crate) struct Output {
    is_json: bool,
    hints: Mutex<Hints>,
    has_document: AtomicBool,
    is_unsent: AtomicBool,
}

/// Something to do next: what for, and the command without `renderonce` and the common flags.
pub(crate) type Step = (&'static str, String);

/// A report with the error that the command ends in, so that the two are one document.
#[derive(Serialize)]
struct Document<'a, T> {
    #[serde(flatten)]
    report: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

impl Output {
    pub(crate) fn new(common: &Common) -> Self {
        Self {
            is_json: common.json,
            hints: Mutex::new(common.hints()),
            ..Self::default()
        }
    }

    /// Prints `report` with `--json`, and otherwise what `write` makes of it.
    pub(crate) fn data(&self, report: &impl Serialize, write: impl FnOnce(&mut Page)) -> Result {
        self.data_or_error(report, Ok(()), write)
    }

    /// As [`data`](Self::data), for what a command exists to print, which `--quiet` leaves alone.
    pub(crate) fn answer(&self, report: &impl Serialize, write: impl FnOnce(&mut Page)) -> Result {
        self.print(report, Ok(()), write)
    }

    /// As [`data`](Self::data), for a report that may end in an error, which is returned.
    pub(crate) fn data_or_error(
        &self,
        report: &impl Serialize,
        outcome: Result,
        write: impl FnOnce(&mut Page),
    ) -> Result {
        match terminal::is_quiet() {
            true => self.print(report, outcome, |_| ()),
            false => self.print(report, outcome, write),
        }
    }

    fn print(
        &self,
        report: &impl Serialize,
        outcome: Result,
        write: impl FnOnce(&mut Page),
    ) -> Result {
        let written = if !self.is_json {
            terminal::print(write)
        } else if self.has_document.swap(true, Ordering::SeqCst) {
            Ok(())
        } else {
            let error = outcome
                .as_ref()
                .err()
                .map(|error| self.with_worded_hint(error));
            terminal::print_json(&Document { report, error })
        };
        outcome.and(written.map_err(|cause| {
            Error::new(
                ErrorKind::Storage,
                "output",
                format!("cannot write to standard output: {cause}"),
            )
        }))
    }

    /// Tells what to do next. A script that asked for JSON has its own plans.
    pub(crate) fn suggest(&self, steps: &[Step]) {
        if self.is_json || steps.is_empty() {
            return;
        }
        terminal::mention(|page| {
            page.verbatim("");
            for (purpose, command) in steps {
                page.line(format_args!("{purpose}:"));
                page.verbatim(format_args!("  {}", self.hints().command(command)));
            }
        });
    }

    pub(crate) fn warn(&self, warnings: &[impl std::fmt::Display]) {
        terminal::tell(|page| {
            warnings
                .iter()
                .for_each(|it| page.labelled(Tone::Caution, "warning: ", it))
        });
    }

    /// Warns if the ledger is lost, since an answer from it reads as if nothing had been paid for.
    /// Gives whether it is.
    pub(crate) fn warn_if_ledger_lost(&self, engine: &Engine) -> bool {
        let Err(fault) = meter::during("Reading the receipts", || engine.check_receipts()) else {
            return false;
        };
        self.warn(&[&fault]);
        self.offer_cure(&fault);
        true
    }

    /// The first way out of `fault`, which costs nothing.
    pub(crate) fn offer_cure(&self, fault: &Error) {
        let cure = fault.actions().get(..1).unwrap_or_default();
        terminal::tell(|page| self.offer(page, "  hint: ", cure));
    }

    pub(crate) fn hints(&self) -> MutexGuard<'_, Hints> {
        self.hints.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A line for each of `actions`, after `label`.
    pub(crate) fn offer(&self, page: &mut Page, label: &'static str, actions: &[Action]) {
        for action in actions {
            page.labelled(Tone::Strong, label, self.hints().word(action));
        }
    }

    /// Whether an error from here on can say that nothing was sent.
    pub(crate) fn set_unsent(&self, is_unsent: bool) {
        self.is_unsent.store(is_unsent, Ordering::SeqCst);
    }

    /// Prints the error that the command ends in, and gives its exit code.
    pub(crate) fn report(&self, error: &Error) -> u8 {
        let _ = self.data_or_error(&json!({}), Err(error.clone()), |_| ());
        terminal::tell(|page| {
            page.labelled(Tone::Bad, "error: ", error);
            if self.is_unsent.load(Ordering::SeqCst) {
                page.line("  nothing was sent");
            }
            if let Some(hint) = error.hint() {
                page.labelled(Tone::Strong, "  hint: ", hint);
            }
            self.offer(page, "  hint: ", error.actions());
        });
        error.kind().exit_code()
    }

    /// JSON has one text for the hint and its actions.
    fn with_worded_hint(&self, error: &Error) -> Error {
        match self.hint_text(error.hint(), error.actions()) {
            Some(hint) => error.clone().with_hint(hint),
            None => error.clone(),
        }
    }

    pub(crate) fn hint_text(&self, hint: Option<&str>, actions: &[Action]) -> Option<String> {
        let actions = actions.iter().map(|action| self.hints().word(action));
        hint.map(str::to_owned)
            .into_iter()
            .chain(actions)
            .reduce(|all, next| format!("{all}; {next}"))
    }
}

/// Prints help, the version or a usage error, and gives the exit code.
pub(crate) fn report_usage(usage: &clap::Error, args: &[std::ffi::OsString]) -> u8 {
    // The arguments did not parse, so the flag is looked for by hand.
    let is_json = args
        .iter()
        .take_while(|arg| *arg != "--")
        .any(|arg| arg == "--json");
    let text = usage.render().to_string();
    if !usage.use_stderr() {
        let _ = match is_json {
            true => terminal::print_json(&json!({"text": text})),
            false => usage.print(),
        };
        return 0;
    }
    let is_a_path = matches!(
        usage.get(ContextKind::InvalidArg),
        Some(ContextValue::String(arg)) if Path::new(arg).exists()
    );
    terminal::tell(|page| {
        text.lines().for_each(|line| page.verbatim(line));
        if is_a_path {
            let hint =
                "name a campaign with `-c PATH`, or write one with `renderonce init CATALOG`";
            page.labelled(Tone::Strong, "  hint: ", hint);
        }
    });
    if is_json {
        let cause = text
            .strip_prefix("error: ")
            .unwrap_or("a command is missing");
        let cause = cause.split("\n\n").next().unwrap_or_default();
        let error = crate::args::usage(cause.split_whitespace().collect::<Vec<_>>().join(" "));
        let _ = terminal::print_json(
            &json!({"error": error.with_hint("`--help` lists the arguments")}),
        );
    }
    ErrorKind::Input.exit_code()
}

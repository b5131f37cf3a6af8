//! The file of decisions that the review page saves: JSON Lines, one decision each.

use std::path::Path;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::TakeVerdict;

use super::{Decision, Named};
use crate::standing::Standing;

const FAULTS_NAMED_MAX: usize = 10;

pub struct Saved<'a> {
    path: &'a Path,
    /// The line of each of `named`.
    lines: Vec<usize>,
    named: Vec<Named>,
}

impl<'a> Saved<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let bytes = fs_err::read(path).map_err(|cause| {
            Error::new(ErrorKind::Input, "decisions", cause)
                .with_hint("name the file that the page saved, which is likely in Downloads")
        })?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.replace("\r\n", "\n");
        let (mut lines, mut named, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            // Files that were joined each bring a byte-order mark.
            let line = line.trim().trim_start_matches('\u{feff}');
            match serde_json::from_str(line) {
                _ if line.is_empty() => {}
                _ if is_damaged && line.contains('\u{fffd}') => {
                    faults.push((number, "it is not UTF-8".to_owned()));
                }
                Ok(decision) => {
                    lines.push(number);
                    named.push(decision);
                }
                Err(cause) => {
                    let cause = cause.to_string();
                    let cause = cause.rsplit_once(" at line ").map_or(&*cause, |it| it.0);
                    faults.push((number, format!("it is not a decision ({cause:.200})")));
                }
            }
        }
        match faults.is_empty() {
            true => Ok(Self { path, lines, named }),
            false => Err(refusal(path, &faults).with_hint(
                "save the decisions from the page again, or write each on a line of its own, in \
                 UTF-8, like {\"id\": \"A-100\", \"take_id\": \"…\", \"verdict\": \"approved\"}",
            )),
        }
    }

    /// All of the file's decisions, or an error that names the lines at fault.
    pub fn decisions(&self, standing: &Standing<'_>) -> Result<Vec<Decision>> {
        let (mut decisions, mut faults) = (Vec::new(), Vec::new());
        for (&line, decision) in self.lines.iter().zip(super::resolve(standing, &self.named)) {
            match decision {
                Ok(decision) => decisions.push(decision),
                Err(error) => faults.push((line, error.to_string())),
            }
        }
        if faults.is_empty() {
            return Ok(without_repeats(standing, decisions));
        }
        let error = refusal(self.path, &faults);
        Err(match decisions.is_empty() {
            true => error
                .with_hint("the page may be of another campaign or ledger, or of the sandbox")
                .offering([Action::NameLedger]),
            false => error.with_hint("remove those lines, and import the file again"),
        })
    }
}

/// A rejection that the ledger has must not mark its row again after the mark was taken back, and
/// no line overrules what was decided after it.
fn without_repeats(standing: &Standing<'_>, mut decisions: Vec<Decision>) -> Vec<Decision> {
    let history = standing.history;
    let mut seen = hashbrown::HashSet::new();
    decisions.reverse();
    decisions.retain(|it| {
        let is_last = seen.insert((it.row, it.take));
        let is_repeat = history.decision(history.take(it.take)).is_some_and(|old| {
            let is_same_rejection = [old.verdict, it.verdict] == [Some(TakeVerdict::Rejected); 2]
                && (it.reason.is_none() || it.reason == old.reason);
            is_same_rejection || it.at_ms.is_some_and(|at_ms| at_ms <= old.at_ms)
        });
        is_last && !is_repeat
    });
    decisions.reverse();
    decisions
}

fn refusal(path: &Path, faults: &[(usize, String)]) -> Error {
    let named = faults.iter().take(FAULTS_NAMED_MAX);
    let mut named: Vec<_> = named
        .map(|(line, cause)| format!("line {line}: {cause}"))
        .collect();
    if faults.len() > named.len() {
        named.push(format!("and {} more", faults.len() - named.len()));
    }
    let (path, named) = (path.display(), named.join("; "));
    let message = format!("nothing was imported from {path}: {named}");
    Error::new(ErrorKind::Input, "decisions", message)
}

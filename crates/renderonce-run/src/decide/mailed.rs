//! The file of decisions that the review page saves: JSON Lines, one decision each.

use std::path::Path;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::Kind;

use super::named::{Named, resolve};
use super::request::Request;
use crate::report::Skipped;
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

    /// The file's requests, and the lines whose row or take is not there. It is an error if none is.
    pub fn requests(&self, standing: &Standing<'_>) -> Result<(Vec<Request>, Vec<Skipped>)> {
        let (mut requests, mut faults, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        let resolved = resolve(standing, &self.named, &|rows| {
            standing.takes_of(rows.iter().copied())
        });
        for ((&line, named), request) in self.lines.iter().zip(&self.named).zip(resolved) {
            match request {
                Ok(request) => requests.push(request),
                Err(error) => {
                    skipped.push(Skipped {
                        id: named.id.clone(),
                        reason: format!("line {line}: {error}"),
                    });
                    faults.push((line, error.to_string()));
                }
            }
        }
        if requests.is_empty() && !faults.is_empty() {
            return Err(refusal(self.path, &faults)
                .with_hint("the page may be of another campaign or ledger, or of the sandbox")
                .offering([Action::NameLedger]));
        }
        // Files that were joined need not be in order. Lines with no time are made now.
        requests.sort_by_key(|it| it.at_ms.unwrap_or(u64::MAX));
        Ok((without_repeats(standing, requests), skipped))
    }
}

/// A line with a time is known by that when it is imported again. Of those without, only the last
/// on each take counts, and none asks again for a take that was asked for and then given up.
fn without_repeats(standing: &Standing<'_>, mut requests: Vec<Request>) -> Vec<Request> {
    let (history, mut seen) = (standing.history, hashbrown::HashSet::new());
    let is_repeat = |it: &Request| {
        let take = history.take(it.take);
        match it.kind {
            Kind::Reject => history.decision(take).is_some_and(|old| {
                old.kind == it.kind && (it.reason.is_none() || it.reason == old.reason)
            }),
            Kind::Retry => history
                .decisions_on(&take.fingerprint)
                .any(|(_, old)| old.kind == it.kind && history.take_named(old) == Some(it.take)),
            _ => false,
        }
    };
    requests.reverse();
    requests.retain(|it| it.at_ms.is_some() || (seen.insert((it.row, it.take)) && !is_repeat(it)));
    requests.reverse();
    requests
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

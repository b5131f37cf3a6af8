//! A line among the results for each accepted key. They are the witness that
//! tells a lost ledger from an empty one.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::{Ledger, Scope, Submission};
use crate::{Error, ErrorKind};

pub(crate) const FILE: &str = "receipts.jsonl";

#[derive(Serialize, Deserialize)]
struct Receipt {
    campaign: String,
    target: String,
    key: String,
    submission_id: String,
}

/// The receipts file, held against the ledger.
pub(crate) struct Receipts {
    path: PathBuf,
    known: Vec<Receipt>,
    /// Those whose keys the ledger lacks.
    missing: Vec<Receipt>,
    /// The last line was cut by a crash, or has no line end.
    is_torn: bool,
}

impl Receipts {
    pub(crate) fn read(dir: &Path, ledger: &mut dyn Ledger) -> Result<Self> {
        let path = dir.join(FILE);
        let bytes = match fs_err::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(Error::file)?,
        };
        let mut by_scope: BTreeMap<Scope, Vec<Receipt>> = BTreeMap::new();
        // A line that a crash cut names a key that was in the ledger already.
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.trim_start_matches('\u{feff}').lines();
        for receipt in lines.filter_map(|line| serde_json::from_str::<Receipt>(line).ok()) {
            let scope = Scope {
                campaign: receipt.campaign.clone(),
                target: receipt.target.clone(),
            };
            by_scope.entry(scope).or_default().push(receipt);
        }

        let is_torn = bytes.last().is_some_and(|&byte| byte != b'\n');
        let mut receipts = Self {
            path,
            known: Vec::new(),
            missing: Vec::new(),
            is_torn,
        };
        for (scope, own) in by_scope {
            let submissions = ledger.submissions(&scope)?;
            let keys: HashSet<&str> = submissions
                .iter()
                .map(|submission| submission.key.as_str())
                .collect();
            for receipt in own {
                let is_known = keys.contains(receipt.key.as_str());
                (if is_known {
                    &mut receipts.known
                } else {
                    &mut receipts.missing
                })
                .push(receipt);
            }
        }
        Ok(receipts)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Some(first) = self.missing.first() else {
            return Ok(());
        };
        let message = format!(
            "the ledger is lost or out of date: it lacks {} of the keys in {}, such as {}",
            self.missing.len(),
            self.path.display(),
            first.key
        );
        Err(
            Error::new(ErrorKind::Storage, "ledger_lost", message).with_hint(
                "restore the ledger, or name it with --ledger. --start-over goes on without it, \
             and may pay again for what is already rendered",
            ),
        )
    }

    /// Opens the file for a run. Receipts that the ledger lacks are set aside,
    /// and those of `accepted` that the file lacks are added.
    pub(crate) fn open(self, scope: &Scope, accepted: &[Submission]) -> Result<ReceiptLog> {
        let open = || -> io::Result<ReceiptLog> {
            fs_err::create_dir_all(self.path.parent().unwrap_or(Path::new("")))?;
            if !self.missing.is_empty() {
                append_to(&self.path.with_extension("old.jsonl"))?
                    .write_all(&lines(&self.missing)?)?;
                let rest = self.path.with_added_extension("part");
                fs_err::write(&rest, lines(&self.known)?)?;
                fs_err::rename(rest, &self.path)?;
            }
            let mut log = ReceiptLog {
                file: append_to(&self.path)?,
                scope: scope.clone(),
            };
            if self.is_torn && self.missing.is_empty() {
                log.file.write_all(b"\n")?;
            }
            let is_own = |receipt: &&Receipt| {
                receipt.campaign == scope.campaign && receipt.target == scope.target
            };
            let written: HashSet<&str> = self
                .known
                .iter()
                .filter(is_own)
                .map(|receipt| receipt.key.as_str())
                .collect();
            for submission in accepted
                .iter()
                .filter(|submission| !written.contains(submission.key.as_str()))
            {
                if let Some(id) = &submission.service_id {
                    log.add(submission.key.as_str(), id)?;
                }
            }
            Ok(log)
        };
        open().map_err(Error::file)
    }
}

pub(crate) struct ReceiptLog {
    file: fs_err::File,
    scope: Scope,
}

impl ReceiptLog {
    pub(crate) fn add(&mut self, key: &str, submission_id: &str) -> io::Result<()> {
        let Scope { campaign, target } = self.scope.clone();
        let receipt = Receipt {
            campaign,
            target,
            key: key.into(),
            submission_id: submission_id.into(),
        };
        self.file.write_all(&lines(&[receipt])?)
    }
}

fn append_to(path: &Path) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
}

fn lines(receipts: &[Receipt]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for receipt in receipts {
        serde_json::to_writer(&mut bytes, receipt)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

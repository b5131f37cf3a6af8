//! A line outside the ledger for each accepted submission. Receipts tell a lost ledger from an
//! empty one, and hold enough to rebuild it.
//!
//! The file is only ever appended to, and the order of its lines means nothing, so it stays right
//! when git joins two people's lines.

pub mod lines;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use renderonce_base::system::write_whole;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::rows::Hex;
use crate::model::{NewTake, Snapshot, Submission};

const VERSION: u32 = 2;

/// Version 1 had only the first four members.
#[derive(Clone, Serialize, Deserialize)]
pub struct Receipt {
    campaign: String,
    pub target: String,
    pub key: String,
    pub submission_id: String,
    #[serde(default)]
    version: u32,
    pub origin: Option<String>,
    /// When it was claimed, since 1970.
    pub at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_route: Option<String>,
    /// By position: the fingerprint, the take's number and the row's id. Null for a take that was
    /// given up. It comes last, so that a reader can stop before it.
    #[serde(default)]
    takes: Vec<Option<(Hex, u32, String)>>,
}

impl Receipt {
    fn new(
        scope: &Scope,
        origin: &str,
        submission: &Submission,
        takes: &[NewTake],
    ) -> Option<Self> {
        // A job that was given up has lost its take, and an earlier line says more of it.
        if takes.is_empty() && submission.items == 1 {
            return None;
        }
        let mut by_position = vec![None; submission.items as usize];
        for take in takes {
            let place = by_position.get_mut(take.position as usize)?;
            *place = Some((take.fingerprint.into(), take.number, take.row_id.clone()));
        }
        Some(Self {
            campaign: scope.campaign.clone(),
            target: scope.target.clone(),
            key: submission.key.to_string(),
            submission_id: submission.service_id.clone()?,
            version: VERSION,
            origin: Some(origin.to_owned()),
            at_ms: submission.claimed_ms,
            // A query may hold a token, and this file is committed.
            status_route: submission
                .status_route
                .clone()
                .filter(|it| !it.contains('?')),
            takes: by_position,
        })
    }

    /// How many items its submission has, and their takes. `None` in version 1.
    pub fn takes(&self) -> Option<(u32, Vec<NewTake>)> {
        let takes = (0..).zip(&self.takes).filter_map(|(position, take)| {
            let (fingerprint, number, row_id) = take.clone()?;
            Some(NewTake {
                position,
                fingerprint: fingerprint.into(),
                number: number.max(1),
                row_id,
            })
        });
        (!self.takes.is_empty()).then(|| (self.takes.len() as u32, takes.collect()))
    }

    fn scope(&self) -> Scope {
        Scope {
            campaign: self.campaign.clone(),
            target: self.target.clone(),
        }
    }
}

/// The receipts of one campaign's name, on any target.
pub struct Receipts {
    campaign: String,
    /// The file that is written comes first.
    paths: Vec<PathBuf>,
}

impl Receipts {
    /// `paths` has the file that is written first.
    pub fn new(campaign: &str, paths: Vec<PathBuf>) -> Self {
        Self {
            campaign: campaign.to_owned(),
            paths,
        }
    }

    /// The same files, for another name.
    pub fn named(self, campaign: &str) -> Self {
        Self {
            campaign: campaign.to_owned(),
            ..self
        }
    }

    /// One for each submission, in the order of the files. Takes are most of a line, and are
    /// read only `with_takes`.
    pub fn read(&self, with_takes: bool) -> Result<Vec<Receipt>> {
        let mut receipts: Vec<Receipt> = Vec::new();
        for path in &self.paths {
            for_each_line(path, with_takes, |_, receipt| {
                receipts.extend(receipt.filter(|receipt| receipt.campaign == self.campaign));
                Ok(())
            })?;
        }
        let mut best = HashMap::new();
        for (index, receipt) in receipts.iter().enumerate() {
            let best = best
                .entry((&receipt.target, &receipt.submission_id))
                .or_insert(index);
            if receipts[*best].version < receipt.version {
                *best = index;
            }
        }
        let mut is_best = vec![false; receipts.len()];
        best.into_values().for_each(|index| is_best[index] = true);
        let pairs = receipts.into_iter().zip(is_best);
        Ok(pairs
            .filter_map(|(receipt, is_best)| is_best.then_some(receipt))
            .collect())
    }

    /// Another name under which some item that `is_wanted` was sent to `target`.
    pub fn other_name(
        &self,
        target: &str,
        is_wanted: impl Fn(&Fingerprint) -> bool,
    ) -> Result<Option<String>> {
        let mut name = None;
        for path in self.paths.iter().rev() {
            for_each_line(path, true, |_, receipt| {
                let fits = |it: &Receipt| {
                    let mut items = it.takes.iter().flatten().map(|take| take.0.into());
                    it.campaign != self.campaign
                        && it.target == target
                        && items.any(|item| is_wanted(&item))
                };
                name = receipt.filter(fits).map(|it| it.campaign).or(name.take());
                Ok(())
            })?;
        }
        Ok(name)
    }

    /// Adds a line under this name for each of another name's `receipts` that has none.
    pub fn take_over(&self, receipts: Vec<Receipt>) -> Result<()> {
        let own = self.read(false)?;
        let own: HashSet<&str> = own.iter().map(|it| it.submission_id.as_str()).collect();
        let new = receipts
            .into_iter()
            .filter(|it| !own.contains(&*it.submission_id));
        let renamed = |receipt| Receipt {
            campaign: self.campaign.clone(),
            ..receipt
        };
        lines::append_all(&self.paths[0], new.map(renamed))
    }

    /// Those of work that the ledger has not heard of.
    pub fn missing(&self, ledger: &mut Ledger) -> Result<Vec<Receipt>> {
        let mut by_scope: BTreeMap<Scope, Vec<Receipt>> = BTreeMap::new();
        for receipt in self.read(false)? {
            by_scope.entry(receipt.scope()).or_default().push(receipt);
        }
        let mut missing = Vec::new();
        for (scope, receipts) in by_scope {
            let submissions = ledger.submissions(&scope)?;
            let ids: HashSet<&str> = submissions
                .iter()
                .filter_map(|it| it.service_id.as_deref())
                .collect();
            let by_key: HashMap<&str, &Submission> =
                submissions.iter().map(|it| (it.key.as_str(), it)).collect();
            // A key that was sent again after the service had lost its work has a second id. A
            // colleague's use of the same key was claimed at another time.
            let is_known = |receipt: &Receipt| {
                ids.contains(receipt.submission_id.as_str())
                    || by_key.get(receipt.key.as_str()).is_some_and(|own| {
                        receipt.at_ms.is_none() || receipt.at_ms == own.claimed_ms
                    })
            };
            missing.extend(receipts.into_iter().filter(|receipt| !is_known(receipt)));
        }
        Ok(missing)
    }

    /// Fails if the receipts show that the ledger is lost, or is an old copy.
    pub fn check(&self, ledger: &mut Ledger) -> Result<()> {
        let missing = self.missing(ledger)?;
        let Some(first) = missing.first() else {
            return Ok(());
        };
        let lost = |message| Error::new(ErrorKind::Storage, "ledger_lost", message);
        for (scope, _) in ledger.scopes()? {
            let has_it = |it: &Submission| it.service_id.as_ref() == Some(&first.submission_id);
            if scope.target == first.target && ledger.submissions(&scope)?.iter().any(has_it) {
                // Either this campaign file or this ledger has missed a renaming.
                let (own, other) = (self.campaign.clone(), scope.campaign);
                let message =
                    format!("the ledger has the history of `{own}` under the name `{other}`");
                let cure =
                    format!("if that is its new name, set name = \"{other}\" in the campaign file");
                return Err(lost(message)
                    .with_hint(cure)
                    .offering([Action::Rename(other, own)]));
            }
        }
        let message = format!(
            "the ledger is lost or out of date: it lacks {} of the submissions in {}, such as {}",
            missing.len(),
            self.paths[0].display(),
            first.submission_id
        );
        Err(lost(message).offering([Action::Recover, Action::NameLedger, Action::StartOver]))
    }

    /// Moves the receipts that the ledger lacks to a file of their own.
    pub fn set_aside_missing(&self, ledger: &mut Ledger) -> Result<()> {
        let missing = self.missing(ledger)?;
        let ids: HashSet<&str> = missing.iter().map(|it| it.submission_id.as_str()).collect();
        for path in self
            .paths
            .iter()
            .filter(|path| !ids.is_empty() && path.exists())
        {
            let mut old = lines::open_to_append(&path.with_extension("old.jsonl"))?;
            write_whole(path, |rest| {
                for_each_line(path, false, |line, receipt| {
                    let is_missing = receipt.is_some_and(|receipt| {
                        receipt.campaign == self.campaign && ids.contains(&*receipt.submission_id)
                    });
                    let out: &mut dyn Write = if is_missing { &mut old } else { rest };
                    out.write_all(&[line, b"\n"].concat()).map_err(Error::file)
                })
            })?;
        }
        Ok(())
    }

    /// Opens the file to add to it, and first adds the accepted submissions of `snapshot` that it
    /// lacks, or has only in version 1.
    pub fn complete(&self, scope: &Scope, origin: &str, snapshot: &Snapshot) -> Result<ReceiptLog> {
        let mut written = HashSet::new();
        for_each_line(&self.paths[0], false, |_, receipt| {
            let is_whole = |it: &Receipt| it.version >= VERSION && it.scope() == *scope;
            written.extend(receipt.filter(is_whole).map(|it| it.submission_id));
            Ok(())
        })?;
        let mut log = ReceiptLog {
            file: lines::open_to_append(&self.paths[0])?,
            scope: scope.clone(),
            origin: origin.to_owned(),
        };
        for (index, submission) in snapshot.indexed_submissions() {
            if submission
                .service_id
                .as_ref()
                .is_some_and(|id| !written.contains(id))
            {
                log.add(submission, &snapshot.claimed_takes(index))?;
            }
        }
        Ok(log)
    }
}

/// The receipts file, open for one scope.
pub struct ReceiptLog {
    file: fs_err::File,
    scope: Scope,
    origin: String,
}

impl ReceiptLog {
    pub fn add(&mut self, submission: &Submission, takes: &[NewTake]) -> Result<()> {
        let Some(receipt) = Receipt::new(&self.scope, &self.origin, submission, takes) else {
            return Ok(());
        };
        lines::append(&mut self.file, &receipt)
    }
}

fn for_each_line(
    path: &Path,
    with_takes: bool,
    visit: impl FnMut(&[u8], Option<Receipt>) -> Result<()>,
) -> Result<()> {
    let parse = |line: &[u8]| {
        let takes_start = memchr::memmem::find(line, b",\"takes\":[");
        match takes_start.filter(|_| !with_takes && line.ends_with(b"]]}")) {
            Some(end) => serde_json::from_slice(&[&line[..end], b"}"].concat()),
            None => serde_json::from_slice(line),
        }
    };
    lines::for_each(path, parse, visit)
}

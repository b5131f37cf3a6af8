//! A line outside the ledger for each accepted submission. Receipts tell a lost ledger from an
//! empty one, and hold enough to rebuild it.
//!
//! The file is only ever appended to, and the order of its lines means nothing, so it stays right
//! when git joins two people's lines.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::rows::Hex;
use crate::campaign::Campaign;
use crate::error::{Action, Error, ErrorKind, Result};
use crate::model::{NewTake, Scope, Snapshot, Submission};
use crate::system::{folder_of, write_whole};

const VERSION: u32 = 2;

/// Version 1 had only the first four members.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    campaign: String,
    pub(crate) target: String,
    pub(crate) key: String,
    pub(crate) submission_id: String,
    #[serde(default)]
    version: u32,
    pub(crate) origin: Option<String>,
    /// When it was claimed, since 1970.
    pub(crate) at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) status_route: Option<String>,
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
    pub(crate) fn takes(&self) -> Option<(u32, Vec<NewTake>)> {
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
pub(crate) struct Receipts {
    campaign: String,
    /// The file that is written comes first.
    paths: Vec<PathBuf>,
}

impl Receipts {
    pub(crate) fn of(campaign: &Campaign) -> Self {
        Self {
            campaign: campaign.name.clone(),
            paths: campaign.receipts_paths(),
        }
    }

    /// The same files, for another name.
    pub(crate) fn named(self, campaign: &str) -> Self {
        Self {
            campaign: campaign.to_owned(),
            ..self
        }
    }

    /// One for each submission, in the order of the files. Takes are most of a line, and are
    /// read only `with_takes`.
    pub(crate) fn read(&self, with_takes: bool) -> Result<Vec<Receipt>> {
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

    /// Those of work that the ledger has not heard of.
    pub(crate) fn missing(&self, ledger: &mut Ledger) -> Result<Vec<Receipt>> {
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
    pub(crate) fn check(&self, ledger: &mut Ledger) -> Result<()> {
        let missing = self.missing(ledger)?;
        let Some(first) = missing.first() else {
            return Ok(());
        };
        let lost = |message| Error::new(ErrorKind::Storage, "ledger_lost", message);
        for (scope, _) in ledger.scopes()? {
            let has_it = |it: &Submission| it.service_id.as_ref() == Some(&first.submission_id);
            if scope.target == first.target && ledger.submissions(&scope)?.iter().any(has_it) {
                let (old, new) = (&self.campaign, scope.campaign);
                return Err(lost(format!(
                    "the ledger has the history of `{old}` under the name `{new}`"
                ))
                .with_hint(format!("set name = \"{new}\" in the campaign file")));
            }
        }
        let message = format!(
            "the ledger is lost or out of date: it lacks {} of the submissions in {}, such as {}",
            missing.len(),
            self.paths[0].display(),
            first.key
        );
        Err(lost(message)
            .with_hint("the receipts and the service can rebuild it, for free")
            .offering([Action::Recover, Action::NameLedger, Action::StartOver]))
    }

    /// Moves the receipts that the ledger lacks to a file of their own.
    pub(crate) fn set_aside_missing(&self, ledger: &mut Ledger) -> Result<()> {
        let missing = self.missing(ledger)?;
        let ids: HashSet<&str> = missing.iter().map(|it| it.submission_id.as_str()).collect();
        for path in self
            .paths
            .iter()
            .filter(|path| !ids.is_empty() && path.exists())
        {
            let mut old = append_to(&path.with_extension("old.jsonl")).map_err(Error::file)?;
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
    pub(crate) fn complete(
        &self,
        scope: &Scope,
        origin: &str,
        snapshot: &Snapshot,
    ) -> Result<ReceiptLog> {
        let mut written = HashSet::new();
        for_each_line(&self.paths[0], false, |_, receipt| {
            let is_whole = |it: &Receipt| it.version >= VERSION && it.scope() == *scope;
            written.extend(receipt.filter(is_whole).map(|it| it.submission_id));
            Ok(())
        })?;
        let mut log = ReceiptLog {
            file: append_to(&self.paths[0]).map_err(Error::file)?,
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
pub(crate) struct ReceiptLog {
    file: fs_err::File,
    scope: Scope,
    origin: String,
}

impl ReceiptLog {
    pub(crate) fn add(&mut self, submission: &Submission, takes: &[NewTake]) -> Result<()> {
        let Some(receipt) = Receipt::new(&self.scope, &self.origin, submission, takes) else {
            return Ok(());
        };
        // One write, so that a line is not mixed with that of another campaign's run.
        let line = serde_json::to_string(&receipt).map_err(Error::file)? + "\n";
        self.file.write_all(line.as_bytes()).map_err(Error::file)
    }
}

/// Visits each line without its end. A line that a crash cut, and a mark that git left between two
/// people's lines, come with no receipt.
fn for_each_line(
    path: &Path,
    with_takes: bool,
    mut visit: impl FnMut(&[u8], Option<Receipt>) -> Result<()>,
) -> Result<()> {
    let file = match fs_err::File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(Error::file)?,
    };
    for (index, line) in BufReader::with_capacity(1 << 16, file)
        .split(b'\n')
        .enumerate()
    {
        let line = line.map_err(Error::file)?;
        let line = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii();
        let receipt = parse(line, with_takes);
        let is_harmless = line.first().is_none_or(|first| b"{<=>|\0".contains(first));
        if receipt.is_none() && !is_harmless {
            let message = format!(
                "{}, line {}: this is not a receipt",
                path.display(),
                index + 1
            );
            return Err(Error::new(ErrorKind::Storage, "receipts", message)
                .with_hint("restore the file as renderonce wrote it, in UTF-8"));
        }
        visit(line, receipt)?;
    }
    Ok(())
}

fn parse(line: &[u8], with_takes: bool) -> Option<Receipt> {
    let takes_start = memchr::memmem::find(line, b",\"takes\":[");
    match takes_start.filter(|_| !with_takes && line.ends_with(b"]]}")) {
        Some(end) => serde_json::from_slice(&[&line[..end], b"}"].concat()).ok(),
        None => serde_json::from_slice(line).ok(),
    }
}

/// Opens a file of lines at its end, after ending a last line that a crash cut.
pub(crate) fn append_to(path: &Path) -> io::Result<fs_err::File> {
    fs_err::create_dir_all(folder_of(path))?;
    let mut file = fs_err::OpenOptions::new()
        .create(true)
        .read(true)
        .append(true)
        .open(path)?;
    let mut last = *b"\n";
    if file.seek(SeekFrom::End(-1)).is_ok() {
        file.read_exact(&mut last)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    Ok(file)
}

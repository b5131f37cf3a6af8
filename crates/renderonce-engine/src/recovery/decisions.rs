//! Verdicts and kept renders, in a file beside the receipts. Without them a recovered campaign would
//! show other takes than were chosen, and pay for rows that had kept a render.
//!
//! Like the receipts it is only ever appended to. Of the lines about one thing, the latest stands.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;

use hashbrown::{HashMap, HashSet};
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use crate::campaign::Campaign;
use crate::error::{Error, Result};
use crate::ledger::Hex;
use crate::ledger::receipts::append_to;
use crate::model::{Change, Keep, Verdict};
use crate::report::TakeVerdict;
use crate::standing::History;

#[derive(Serialize, Deserialize)]
struct Line {
    campaign: String,
    target: String,
    at_ms: u64,
    #[serde(flatten)]
    decision: Decision,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Decision {
    Verdict {
        take_id: String,
        verdict: Option<TakeVerdict>,
        reason: Option<String>,
    },
    Keep {
        id: String,
        item: Hex,
        keeps: Hex,
    },
}

impl Decision {
    /// What it is about.
    fn subject(&self) -> String {
        match self {
            Self::Verdict { take_id, .. } => take_id.clone(),
            Self::Keep { id, item, .. } => format!("{} {id}", Fingerprint::from(*item)),
        }
    }
}

/// The latest line of `history`'s scope about each thing.
fn read(path: &PathBuf, history: &History) -> io::Result<HashMap<String, Line>> {
    let file = match fs_err::File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(HashMap::new()),
        opened => opened?,
    };
    let mut latest: HashMap<String, Line> = HashMap::new();
    for text in BufReader::new(file).split(b'\n') {
        let text = text?;
        // A crash may have cut a line, and git may have left marks between two people's.
        let line = serde_json::from_slice::<Line>(
            text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text),
        );
        let is_own =
            |it: &Line| it.campaign == history.scope.campaign && it.target == history.scope.target;
        if let Some(line) = line.ok().filter(is_own) {
            let subject = line.decision.subject();
            if latest
                .get(&subject)
                .is_none_or(|other| other.at_ms <= line.at_ms)
            {
                latest.insert(subject, line);
            }
        }
    }
    Ok(latest)
}

/// Adds to the file what `history` has and it lacks.
pub(crate) fn complete(campaign: &Campaign, history: &History, calendar_ms: u64) -> Result<()> {
    let (path, snapshot) = (campaign.decisions_path(), &history.snapshot);
    if snapshot.verdicts.is_empty() && snapshot.keeps.is_empty() {
        return Ok(());
    }
    let written = read(&path, history).map_err(Error::file)?;
    let verdicts = snapshot.verdicts.iter().filter_map(|it| {
        let (_, take) = history
            .takes_of(&it.item)
            .find(|(_, take)| take.number == it.take)?;
        let take_id = history.take_id(take).to_string();
        Some((
            it.at_ms,
            Decision::Verdict {
                take_id,
                verdict: it.verdict,
                reason: it.reason.clone(),
            },
        ))
    });
    let keeps = snapshot.keeps.iter().map(|it| {
        (
            calendar_ms,
            Decision::Keep {
                id: it.row_id.clone(),
                item: it.item.into(),
                keeps: it.render.into(),
            },
        )
    });
    let mut text = String::new();
    for (at_ms, decision) in verdicts.chain(keeps) {
        if written
            .get(&decision.subject())
            .is_none_or(|it| it.decision != decision && it.at_ms <= at_ms)
        {
            let (campaign, target) = (history.scope.campaign.clone(), history.scope.target.clone());
            text += &serde_json::to_string(&Line {
                campaign,
                target,
                at_ms,
                decision,
            })
            .map_err(Error::file)?;
            text.push('\n');
        }
    }
    match text.is_empty() {
        true => Ok(()),
        false => append_to(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(Error::file),
    }
}

/// The changes that give `history` the file's decisions. Its own later ones stay.
pub(crate) fn restore(campaign: &Campaign, history: &History) -> Result<Vec<Change>> {
    let mut written = read(&campaign.decisions_path(), history).map_err(Error::file)?;
    let mut changes = Vec::new();
    for take in history
        .snapshot
        .takes
        .iter()
        .take_while(|_| !written.is_empty())
    {
        if let Some(Line {
            at_ms,
            decision: Decision::Verdict {
                verdict, reason, ..
            },
            ..
        }) = written.get(&history.take_id(take).to_string())
        {
            let (item, take) = (take.fingerprint, take.number);
            changes.push(Change::Verdict(Verdict {
                item,
                take,
                verdict: *verdict,
                reason: reason.clone(),
                at_ms: *at_ms,
            }));
        }
    }
    let own: HashSet<_> = history
        .snapshot
        .keeps
        .iter()
        .map(|it| (it.row_id.as_str(), it.item))
        .collect();
    for (_, line) in written.drain() {
        if let Decision::Keep { id, item, keeps } = line.decision
            && !own.contains(&(id.as_str(), item.into()))
            // A row that is bound to its own item, or to a render that is not there, would be owed.
            && history.shown(&keeps.into()).is_some()
        {
            changes.push(Change::Keep(Keep {
                row_id: id,
                item: item.into(),
                render: keeps.into(),
            }));
        }
    }
    Ok(changes)
}

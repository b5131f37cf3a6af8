//! The decisions file: every decision, and each wording of the item, as a line that git can merge.

use std::borrow::Cow;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::lines::{self, Appended};
use crate::model::{Change, Decision, DecisionId, Hex, Kind, TakeVerdict, Wording};
use crate::older::{self, Keep};
use crate::{Access, Files, Ledger, steps};

/// The members that every line has, and one of the others, which tells its kind.
#[derive(Default, Serialize, Deserialize)]
struct Line<'a> {
    campaign: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Cow<'a, Decision>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    wording: Option<Cow<'a, Wording>>,
    /// For a reader who looks for what a decision has `seen`. It is worked out anew, so a line
    /// that is cut short here has lost nothing.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    id: Option<DecisionId>,
}

/// A line of version 1.
#[derive(Deserialize)]
struct OlderLine {
    campaign: String,
    target: String,
    at_ms: u64,
    #[serde(flatten)]
    decision: OlderDecision,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is not a decision")]
enum OlderDecision {
    Verdict {
        submission_id: String,
        position: u32,
        verdict: Option<TakeVerdict>,
        reason: Option<String>,
    },
    Keep {
        id: String,
        item: Hex,
        keeps: Hex,
    },
}

enum Parsed {
    Current(Box<Line<'static>>),
    Older(OlderLine),
}

fn parse(text: &[u8]) -> serde_json::Result<Parsed> {
    let line: Line<'_> = serde_json::from_slice(text)?;
    match line.decision.is_some() || line.wording.is_some() {
        true => Ok(Parsed::Current(line.into())),
        false => serde_json::from_slice(text).map(Parsed::Older),
    }
}

/// What some files hold under one campaign's name.
#[derive(Default)]
struct Content {
    decisions: Vec<Decision>,
    wordings: Vec<Wording>,
    older: Vec<OlderLine>,
}

impl Content {
    /// Of the lines from the byte `start` on.
    fn read(path: &Path, start: u64, campaign: &str) -> Result<Self> {
        let mut content = Self::default();
        lines::for_each(path, start, parse, |text, parsed| {
            match parsed.or_else(|| lines::salvage(text, parse)) {
                Some(Parsed::Current(line)) if line.campaign == campaign => {
                    content.decisions.extend(line.decision.map(Cow::into_owned));
                    content.wordings.extend(line.wording.map(Cow::into_owned));
                }
                Some(Parsed::Older(line)) if line.campaign == campaign => content.older.push(line),
                _ => {}
            }
            Ok(())
        })?;
        Ok(content)
    }

    /// Adds the lines of version 1 to its decisions: the latest about each take, and about each row
    /// and item. One on a take that the ledger lacks waits in the file for a recovery.
    fn convert_older(&mut self, history: &History) {
        if self.older.is_empty() {
            return;
        }
        let snapshot = &history.snapshot;
        let submissions = snapshot
            .submissions
            .iter()
            .chain(&snapshot.earlier.submissions);
        let by_id: HashMap<_, _> = submissions
            .zip(0..)
            .filter_map(|(it, index)| Some((it.first_id()?, crate::model::SubmissionIndex(index))))
            .collect();
        let mut latest = HashMap::new();
        self.older.sort_by_key(|line| line.at_ms);
        for OlderLine {
            target,
            at_ms,
            decision,
            ..
        } in std::mem::take(&mut self.older)
        {
            match decision {
                OlderDecision::Verdict {
                    submission_id,
                    position,
                    verdict,
                    reason,
                } => {
                    let takes = by_id
                        .get(submission_id.as_str())
                        .map_or(&[][..], |&it| snapshot.takes_in(it));
                    if let Some(take) = takes.iter().find(|take| take.position == position) {
                        let decision =
                            older::on_take(snapshot, take, Kind::giving(verdict), &target, at_ms);
                        latest.insert(
                            format!("{position} {submission_id}"),
                            Decision { reason, ..decision },
                        );
                    }
                }
                OlderDecision::Keep { id, item, keeps } => {
                    let subject = format!("{target} {} {id}", Fingerprint::from(item));
                    let keep = Keep {
                        row_id: id,
                        item: item.into(),
                        render: keeps.into(),
                    };
                    latest.insert(subject, keep.decision(&target, at_ms));
                }
            }
        }
        let mut converted: Vec<_> = latest.into_values().collect();
        converted.sort_by_cached_key(|it| (it.at_ms, it.id()));
        self.decisions.append(&mut converted);
    }
}

impl Files {
    /// Adds the files' decisions and wordings to `history`, and notes what only one side has.
    pub(crate) fn read_decisions_into(&self, history: &mut History) -> Result<()> {
        let (mut written, mut written_wordings) = (HashSet::new(), Vec::new());
        for (place, path) in self.decisions.iter().enumerate() {
            let mut content = Content::read(path, 0, &history.scope.campaign)?;
            content.convert_older(history);
            for decision in content.decisions {
                let id = decision.id();
                written.extend((place == 0).then_some(id));
                if history.add_decision(id, decision) {
                    history.unshared.pulled.push(id);
                }
            }
            for wording in content.wordings {
                written_wordings.extend((place == 0).then(|| wording.clone()));
                if !history
                    .snapshot
                    .wordings
                    .iter()
                    .any(|it| it.is_same(&wording))
                {
                    history.snapshot.wordings.push(wording.clone());
                    history.unshared.pulled_wordings.push(wording);
                }
            }
        }
        let ids = history.decisions().map(|(id, _)| id);
        history.unshared.unwritten = ids.filter(|id| !written.contains(id)).collect();
        let mut unwritten = history.snapshot.wordings.clone();
        unwritten.retain(|own| !written_wordings.iter().any(|it| it.is_same(own)));
        history.unshared.unwritten_wordings = unwritten;
        Ok(())
    }

    /// The decisions that were added to the file after it had `length` bytes.
    pub fn decisions_after(&self, length: u64, campaign: &str) -> Result<Vec<Decision>> {
        Ok(Content::read(&self.decisions[0], length, campaign)?.decisions)
    }

    /// A digest of the last bytes before `length`. `None` if the file is shorter.
    pub fn decisions_end(&self, length: u64) -> Option<Fingerprint> {
        const BYTES: u64 = 1024;
        let mut end = vec![0; length.min(BYTES) as usize];
        if length > 0 {
            let mut file = fs_err::File::open(&self.decisions[0]).ok()?;
            file.seek(SeekFrom::Start(length.saturating_sub(BYTES)))
                .and_then(|_| file.read_exact(&mut end))
                .ok()?;
        }
        Some(Fingerprint::of(&String::from_utf8_lossy(&end)))
    }

    /// Adds a line for each decision and wording among `changes`.
    pub(crate) fn append_decisions(
        &self,
        campaign: &str,
        changes: &[Change],
    ) -> Result<Option<Appended>> {
        let line = || Line {
            campaign: campaign.into(),
            ..Line::default()
        };
        let lines = changes.iter().filter_map(|change| match change {
            Change::Decide(it) => Some(Line {
                decision: Some(Cow::Borrowed(it)),
                id: Some(it.id()),
                ..line()
            }),
            Change::Word(it) => Some(Line {
                wording: Some(Cow::Borrowed(it)),
                ..line()
            }),
            _ => None,
        });
        lines::append(&self.decisions[0], lines)
    }
}

impl Ledger {
    /// Gives the ledger and the decisions file what each lacked when `history` was read.
    pub fn share_decisions(&mut self, history: &History) -> Result<()> {
        let (scope, unshared) = (&history.scope, &history.unshared);
        let changes = |ids: &[DecisionId], wordings: &[Wording]| -> Vec<Change> {
            let decisions = ids.iter().filter_map(|&id| history.decision_with_id(id));
            let decisions = decisions.map(|it| Change::Decide(it.clone().into()));
            decisions
                .chain(wordings.iter().cloned().map(Change::Word))
                .collect()
        };
        let pulled = changes(&unshared.pulled, &unshared.pulled_wordings);
        if !pulled.is_empty() {
            self.transaction(Access::Write, |driver| {
                steps::apply(driver, scope, &pulled, false)
            })?;
        }
        let unwritten = changes(&unshared.unwritten, &unshared.unwritten_wordings);
        let files = self.files.iter();
        files
            .map(|it| it.append_decisions(&scope.campaign, &unwritten))
            .try_for_each(|it| it.map(drop))
    }

    /// Adds a line under the name `new` for each of the campaign `old` that has none. A line of
    /// version 1 is copied as it is, since the ledger may lack its take.
    pub fn take_over_decisions(&mut self, old: &str, new: &str) -> Result<()> {
        let Some(files) = &self.files else {
            return Ok(());
        };
        let (mut theirs, mut own) = (Vec::new(), HashSet::new());
        for path in &files.decisions {
            let parse = |text: &[u8]| serde_json::from_slice::<RenamedLine>(text);
            lines::for_each(path, 0, parse, |_, line| {
                match line {
                    Some(line) if line.campaign == old => theirs.push(line.rest),
                    Some(line) if line.campaign == new => _ = own.insert(line.rest),
                    _ => {}
                }
                Ok(())
            })?;
        }
        theirs.retain(|rest| own.insert(rest.clone()));
        let renamed = theirs.into_iter().map(|rest| RenamedLine {
            campaign: new.to_owned(),
            rest,
        });
        lines::append(&files.decisions[0], renamed).map(drop)
    }
}

#[derive(Serialize, Deserialize)]
struct RenamedLine {
    campaign: String,
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

/// Whether the file holds a decision, and not only wordings.
pub fn has_decisions(path: &Path) -> bool {
    let mut has_any = false;
    let read = lines::for_each(path, 0, parse, |_, line| {
        has_any |= !matches!(line, Some(Parsed::Current(line)) if line.decision.is_none());
        Ok(())
    });
    has_any || read.is_err()
}

//! Verdicts and kept renders, in a file beside the receipts. Without them a recovered campaign, or a
//! colleague's, would show other takes than were chosen, and pay for rows that had kept a render.
//!
//! Like the receipts it is only ever appended to. Of the lines about one thing, the latest stands.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Hex;
use renderonce_ledger::model::{Change, Keep, TakeVerdict, Verdict};
use renderonce_ledger::receipts::lines;
use serde::{Deserialize, Serialize};

use crate::standing::History;

#[derive(Serialize, Deserialize)]
struct Line {
    campaign: String,
    target: String,
    at_ms: u64,
    #[serde(flatten)]
    decision: Decision,
}

impl Line {
    fn new(scope: &Scope, at_ms: u64, decision: Decision) -> Self {
        Self {
            campaign: scope.campaign.clone(),
            target: scope.target.clone(),
            at_ms,
            decision,
        }
    }

    /// `None` for a take that the service never accepted.
    fn of_verdict(history: &History, verdict: &Verdict) -> Option<Self> {
        let mut takes = history.takes_of(&verdict.item);
        let (_, take) = takes.find(|(_, take)| take.number == verdict.take)?;
        let decision = Decision::Verdict {
            submission_id: history.snapshot.submission(take).service_id.clone()?,
            position: take.position,
            verdict: verdict.verdict,
            reason: verdict.reason.clone(),
        };
        Some(Self::new(&history.scope, verdict.at_ms, decision))
    }

    fn of_keep(history: &History, keep: &Keep, calendar_ms: u64) -> Self {
        let decision = Decision::Keep {
            id: keep.row_id.clone(),
            item: keep.item.into(),
            keeps: keep.render.into(),
        };
        Self::new(&history.scope, calendar_ms, decision)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "it is neither a verdict nor a kept render")]
enum Decision {
    /// The take is named as the service knows it. Two people with a ledger each may have used one
    /// key, and so one take's id, for two renders.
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

impl Decision {
    /// What it is about.
    fn subject(&self) -> String {
        match self {
            Self::Verdict {
                submission_id,
                position,
                ..
            } => format!("{position} {submission_id}"),
            Self::Keep { id, item, .. } => format!("{} {id}", Fingerprint::from(*item)),
        }
    }
}

fn read_all(campaign: &Campaign, is_wanted: impl Fn(&Line) -> bool) -> Result<Vec<Line>> {
    let mut all = Vec::new();
    let parse = |text: &[u8]| serde_json::from_slice(text);
    lines::for_each(&campaign.decisions_path(), parse, |_, line| {
        all.extend(line.filter(&is_wanted));
        Ok(())
    })?;
    Ok(all)
}

/// The latest line of `scope` about each thing.
fn read(campaign: &Campaign, scope: &Scope) -> Result<BTreeMap<String, Line>> {
    let is_own = |it: &Line| it.campaign == scope.campaign && it.target == scope.target;
    let mut own = read_all(campaign, is_own)?;
    own.sort_by_key(|line| line.at_ms);
    let mut latest = BTreeMap::new();
    latest.extend(own.into_iter().map(|it| (it.decision.subject(), it)));
    Ok(latest)
}

/// Adds to the file what `history` has and it lacks.
pub fn complete(campaign: &Campaign, history: &History, calendar_ms: u64) -> Result<()> {
    let snapshot = &history.snapshot;
    if snapshot.verdicts.is_empty() && snapshot.keeps.is_empty() {
        return Ok(());
    }
    let written = read(campaign, &history.scope)?;
    let verdicts = snapshot.verdicts.iter();
    let verdicts = verdicts.filter_map(|it| Line::of_verdict(history, it));
    let keeps = snapshot.keeps.iter();
    let keeps = keeps.map(|it| Line::of_keep(history, it, calendar_ms));
    let is_news = |line: &Line| {
        let last = written.get(&line.decision.subject());
        last.is_none_or(|it| it.decision != line.decision && it.at_ms <= line.at_ms)
    };
    let news = verdicts.chain(keeps).filter(is_news);
    lines::append_all(&campaign.decisions_path(), news)
}

/// Adds the decisions among `changes`, which `history` has just got, without reading the file.
pub fn append(
    campaign: &Campaign,
    history: &History,
    changes: &[Change],
    calendar_ms: u64,
) -> Result<()> {
    let news = changes.iter().filter_map(|change| match change {
        Change::Verdict(it) => Line::of_verdict(history, it),
        Change::Keep(it) => Some(Line::of_keep(history, it, calendar_ms)),
        _ => None,
    });
    lines::append_all(&campaign.decisions_path(), news)
}

/// Adds a line under the name `new` for each of the name `old` that has none.
pub fn rename(campaign: &Campaign, old: &str, new: &str) -> Result<()> {
    let identity = |it: &Line| (it.target.clone(), it.at_ms, it.decision.subject());
    let copied = read_all(campaign, |it| it.campaign == new)?;
    let copied: HashSet<_> = copied.iter().map(identity).collect();
    let rest = read_all(campaign, |it| {
        it.campaign == old && !copied.contains(&identity(it))
    })?;
    let renamed = |line| Line {
        campaign: new.to_owned(),
        ..line
    };
    lines::append_all(&campaign.decisions_path(), rest.into_iter().map(renamed))
}

/// The changes that give `history` the file's decisions. Its own later ones stay.
pub(crate) fn restore(campaign: &Campaign, history: &History) -> Result<Vec<Change>> {
    let (written, snapshot) = (read(campaign, &history.scope)?, &history.snapshot);
    if written.is_empty() {
        return Ok(Vec::new());
    }
    let by_id: HashMap<&str, _> = snapshot
        .indexed_submissions()
        .filter_map(|(index, it)| Some((it.service_id.as_deref()?, index)))
        .collect();
    let keeps = snapshot.keeps.iter();
    let keeps: HashSet<_> = keeps.map(|it| (it.row_id.as_str(), it.item)).collect();
    let change = |Line {
                      at_ms, decision, ..
                  }| match decision {
        Decision::Verdict {
            submission_id,
            position,
            verdict,
            reason,
        } => {
            let takes = snapshot.takes_in(*by_id.get(submission_id.as_str())?);
            let take = takes.iter().find(|take| take.position == position)?;
            let is_news = history.decision(take).is_none_or(|own| own.at_ms < at_ms);
            is_news.then_some(Change::Verdict(Verdict {
                item: take.fingerprint,
                take: take.number,
                verdict,
                reason,
                at_ms,
            }))
        }
        Decision::Keep {
            id,
            item,
            keeps: render,
        } => {
            let (item, render) = (item.into(), render.into());
            // A row that is bound to a render that is not there would be owed.
            let is_news = !keeps.contains(&(id.as_str(), item)) && history.shown(&render).is_some();
            is_news.then_some(Change::Keep(Keep {
                row_id: id,
                item,
                render,
            }))
        }
    };
    Ok(written.into_values().filter_map(change).collect())
}

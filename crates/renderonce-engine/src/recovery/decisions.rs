//! Verdicts and kept renders, in a file beside the receipts. Without them a recovered campaign, or a
//! colleague's, would show other takes than were chosen, and pay for rows that had kept a render.
//!
//! Like the receipts it is only ever appended to. Of the lines about one thing, the latest stands.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use crate::campaign::Campaign;
use crate::error::Result;
use crate::ledger::Hex;
use crate::ledger::receipts::lines;
use crate::model::{Change, Keep, Scope, Verdict};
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
pub(crate) fn complete(campaign: &Campaign, history: &History, calendar_ms: u64) -> Result<()> {
    let (scope, snapshot) = (&history.scope, &history.snapshot);
    if snapshot.verdicts.is_empty() && snapshot.keeps.is_empty() {
        return Ok(());
    }
    let written = read(campaign, scope)?;
    let verdicts = snapshot.verdicts.iter().filter_map(|it| {
        let mut takes = history.takes_of(&it.item);
        let (_, take) = takes.find(|(_, take)| take.number == it.take)?;
        let decision = Decision::Verdict {
            submission_id: snapshot.submission(take).service_id.clone()?,
            position: take.position,
            verdict: it.verdict,
            reason: it.reason.clone(),
        };
        Some((it.at_ms, decision))
    });
    let keeps = snapshot.keeps.iter().map(|it| {
        let decision = Decision::Keep {
            id: it.row_id.clone(),
            item: it.item.into(),
            keeps: it.render.into(),
        };
        (calendar_ms, decision)
    });
    let is_news = |(at_ms, decision): &(u64, Decision)| {
        let last = written.get(&decision.subject());
        last.is_none_or(|it| it.decision != *decision && it.at_ms <= *at_ms)
    };
    let line = |(at_ms, decision)| Line {
        campaign: scope.campaign.clone(),
        target: scope.target.clone(),
        at_ms,
        decision,
    };
    let news = verdicts.chain(keeps).filter(is_news);
    lines::append_all(&campaign.decisions_path(), news.map(line))
}

/// Adds a line under the name `new` for each of the name `old` that has none.
pub(crate) fn rename(campaign: &Campaign, old: &str, new: &str) -> Result<()> {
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

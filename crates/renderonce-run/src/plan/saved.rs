//! A plan in a file, which a person can read, compare and approve. A run that carries it out pays
//! only for what the file shows when it is read, so an edit to it can hide nothing.

use std::io::{self, Write};
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use renderonce_base::{Action, Error, ErrorKind, Result, Scope, steers};
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Hex, Snapshot, SubmissionIndex};
use renderonce_photos::{Digest, Photos, Record, rest};
use renderonce_sume::Usd;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Purchase;
use crate::report::{LeftOut, Plan, RowStatus};
use crate::standing::Standing;

const VERSION: u32 = 1;

/// What every version of the file has.
#[derive(Deserialize)]
struct Head {
    renderonce_plan: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(rename = "renderonce_plan")]
    _version: u32,
    campaign: String,
    target: String,
    #[serde(default)]
    sandbox: bool,
    renders: usize,
    /// It must be there, if only as `null`: a lost line must not lift the cap.
    #[serde(deserialize_with = "Option::deserialize")]
    estimate_usd: Option<String>,
    replays: Vec<Replay>,
    #[serde(borrow)]
    takes: Vec<SavedTake<'a>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replay {
    key: String,
    ids: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SavedTake<'a> {
    id: String,
    take: u32,
    #[serde(borrow)]
    item: &'a RawValue,
    /// The fingerprint that the take belongs to, where that is not the item's.
    of: Option<Hex>,
    photos: Option<Record>,
}

/// A take that may be paid for.
struct Allowed {
    id: String,
    /// The hash of the item that the file shows.
    shown: Fingerprint,
    /// The photos of that item, and the digest of all of it but their URLs.
    photos: Option<(Record, Digest)>,
}

pub struct SavedPlan {
    pub price: Option<Usd>,
    /// How many renders that price is for.
    pub renders: usize,
    /// By fingerprint and number.
    takes: HashMap<(Fingerprint, u32), Allowed>,
    /// The submissions in doubt that may go again: the ids of their rows, by their keys.
    replays: HashMap<String, Vec<String>>,
    /// It was saved in the sandbox, and so approves no real payment.
    pub is_sandbox: bool,
}

/// Whether `start` is that of a saved plan.
pub fn is_one(start: &[u8]) -> bool {
    memchr::memmem::find(start, b"\"renderonce_plan\"").is_some()
}

/// One take to a line, so that two plans can be compared line by line.
pub fn write(
    plan: &Plan,
    purchase: &Purchase,
    standing: &Standing<'_>,
    photos: &Photos,
    out: &mut impl Write,
) -> io::Result<()> {
    let (campaign, target, price) = (
        json!(plan.campaign),
        json!(plan.target),
        json!(plan.estimate_usd),
    );
    let sandbox = match plan.is_sandbox {
        true => "\"sandbox\": true,\n  ",
        false => "",
    };
    write!(
        out,
        "{{\n  \"renderonce_plan\": {VERSION},\n  \"campaign\": {campaign},\n  \"target\": {target},\n  \
         {sandbox}\"renders\": {},\n  \"estimate_usd\": {price},\n  \"replays\": [",
        plan.renders
    )?;
    let comma = |index| if index == 0 { "" } else { "," };
    for (index, resend) in purchase.resends.iter().enumerate() {
        let ids: Vec<_> = resend.takes.iter().map(|take| &take.row_id).collect();
        let replay = json!({"key": resend.submission.key.as_str(), "ids": ids});
        write!(
            out,
            "{}\n    {}",
            comma(index),
            legible(&replay.to_string())
        )?;
    }
    write!(out, "\n  ],\n  \"takes\": [")?;
    for (index, entry) in purchase
        .work
        .chunks
        .iter()
        .flat_map(|chunk| &chunk.entries)
        .enumerate()
    {
        let row = standing.row(entry.row);
        let (id, take, item) = (json!(row.id()), entry.take, row.item());
        let mut line = format!("{{\"id\": {id}, \"take\": {take}, \"item\": {item}");
        if standing.catalog.is_amended() && Fingerprint::of(item) != *row.fingerprint() {
            line += &format!(", \"of\": \"{}\"", row.fingerprint());
        }
        if let Some(record) = photos.for_saved_plan(entry.row.get()) {
            line += &format!(", \"photos\": {}", json!(record));
        }
        line.push('}');
        write!(out, "{}\n    {}", comma(index), legible(&line))?;
    }
    writeln!(out, "\n  ]\n}}")
}

/// The same JSON, with no character that could hide or reorder what a reviewer reads.
fn legible(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        match steers(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text
}

impl SavedPlan {
    /// Reads `text`, from the file at `path`, as a plan of `scope`.
    pub fn parse(text: &str, path: &Path, scope: &Scope) -> Result<Self> {
        let path = path.display();
        let broken = |cause: String| {
            Error::new(
                ErrorKind::Input,
                "invalid_plan",
                format!("{path} is not a whole saved plan: {cause}"),
            )
            .with_hint("use the file as it was saved")
            .offering([Action::SavePlan])
        };
        let head: Head = serde_json::from_str(text).map_err(|it| broken(it.to_string()))?;
        match head.renderonce_plan {
            Some(VERSION) => {}
            Some(version) => {
                let cause =
                    format!("it has version {version}, and this renderonce knows {VERSION}");
                return Err(broken(cause));
            }
            None => {
                let message = format!("{path} is not a saved plan");
                let error = Error::new(ErrorKind::Input, "invalid_plan", message);
                return Err(error.offering([Action::SavePlan]));
            }
        }
        let file: File<'_> = serde_json::from_str(text).map_err(|it| broken(it.to_string()))?;
        if (&file.campaign, &file.target) != (&scope.campaign, &scope.target) {
            let message = format!(
                "{path} is a plan of `{}` on {}, and this is `{}` on {}",
                file.campaign, file.target, scope.campaign, scope.target
            );
            let error = Error::new(ErrorKind::Refused, "other_plan", message);
            return Err(error
                .with_hint("each campaign and target needs its own")
                .offering([Action::SavePlan]));
        } else if file.takes.len() > file.renders {
            return Err(broken(format!(
                "it says {} renders, and lists {}",
                file.renders,
                file.takes.len()
            )));
        }
        let take = |saved: SavedTake<'_>| {
            let item = renderonce_keys::parse_json(saved.item.get())
                .and_then(|item| renderonce_keys::canonical(&item));
            let item =
                item.map_err(|cause| broken(format!("the item of `{:.60}`: {cause}", saved.id)))?;
            let (id, shown) = (saved.id, Fingerprint::of(&item));
            let photos = saved.photos.filter(|it| it.has_links_of(&item));
            let photos = photos.map(|record| (record, rest(&item)));
            let take = (saved.of.map_or(shown, Fingerprint::from), saved.take);
            Ok((take, Allowed { id, shown, photos }))
        };
        let price = file
            .estimate_usd
            .as_deref()
            .map(str::parse::<Usd>)
            .transpose();
        Ok(Self {
            price: price.map_err(|cause| broken(format!("`estimate_usd`: {cause}")))?,
            renders: file.renders + file.replays.iter().map(|it| it.ids.len()).sum::<usize>(),
            takes: file.takes.into_iter().map(take).collect::<Result<_>>()?,
            replays: file
                .replays
                .into_iter()
                .map(|it| (it.key, it.ids))
                .collect(),
            is_sandbox: file.sandbox,
        })
    }

    /// Has each of its rows filed as it was, if the photos are still the same under today's URLs.
    pub fn tell(&self, photos: &mut Photos) {
        for ((item, _), take) in &self.takes {
            if let Some((record, _)) = &take.photos {
                photos.expect(&take.id, *item, record.clone());
            }
        }
    }

    /// Whether the file shows this row with its item and this take's number. Only the URLs of its
    /// photos may differ, since a row with other pictures has another fingerprint.
    pub fn allows(&self, row: Row<'_>, take: u32) -> bool {
        self.takes
            .get(&(*row.fingerprint(), take))
            .is_some_and(|it| {
                let has_same_rest = || {
                    it.photos
                        .as_ref()
                        .is_some_and(|it| it.1 == rest(row.item()))
                };
                it.id == row.id() && (it.shown == Fingerprint::of(row.item()) || has_same_rest())
            })
    }

    /// The ids of the rows that it has takes for.
    pub fn ids(&self) -> HashSet<&str> {
        self.takes.values().map(|it| it.id.as_str()).collect()
    }

    /// Whether the file has a submission, as a replay with all of its rows or by each of its takes.
    pub fn holds(&self, snapshot: &Snapshot, submission: SubmissionIndex) -> bool {
        let takes = snapshot.takes_in(submission);
        let Some(first) = takes.first() else {
            return false;
        };
        let replay = self.replays.get(snapshot.submission(first).key.as_str());
        replay.is_some_and(|ids| ids.iter().eq(takes.iter().map(|it| snapshot.row_id(it))))
            || takes
                .iter()
                .all(|take| self.takes.contains_key(&(take.fingerprint, take.number)))
    }

    /// The file's rows that `purchase` does not buy and no earlier run has, and then the other rows
    /// that still need a render.
    pub fn left_out(&self, standing: &Standing<'_>, purchase: &Purchase) -> Vec<LeftOut> {
        let (catalog, history) = (standing.catalog, standing.history);
        let entries = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
        let resent = purchase.resends.iter().flat_map(|resend| &resend.takes);
        let bought: HashSet<_> = entries
            .map(|entry| standing.row(entry.row).fingerprint())
            .chain(resent.map(|take| &take.fingerprint))
            .collect();
        let saved = self.ids();

        let mut left: HashMap<&str, String> = HashMap::new();
        for row in catalog.invalid() {
            left.insert(&row.id, format!("it is invalid: {}", row.message));
        }
        for index in standing.indexes() {
            let (row, status) = (standing.row(index), standing.status(index));
            let reason = match status {
                _ if bought.contains(row.fingerprint()) => continue,
                RowStatus::InDoubt => "it is in doubt, and is not sent again",
                RowStatus::Waiting if saved.contains(row.id()) => row.waiting().unwrap_or_default(),
                _ if !status.is_owed() => continue,
                _ if self.allows(row, history.last_number(row.fingerprint()) + 1) => {
                    "it is in the plan, and is left for another run"
                }
                RowStatus::Again => "it is marked for a take that the plan does not have",
                _ if saved.contains(row.id()) => "it was edited after the plan was saved",
                _ => "it is not in the plan",
            };
            left.insert(row.id(), reason.to_owned());
        }
        for ((item, number), Allowed { id, .. }) in &self.takes {
            if !bought.contains(item) && history.last_number(item) < *number {
                left.entry(id)
                    .or_insert_with(|| match catalog.find_any(id) {
                        Some(_) => "it is no longer owed".to_owned(),
                        None => "it has left the catalog".to_owned(),
                    });
            }
        }
        let mut left: Vec<_> = left.into_iter().collect();
        left.sort_by_cached_key(|&(id, _)| (!saved.contains(id), id));
        let left_out = |(id, reason): (&str, _)| LeftOut {
            id: id.to_owned(),
            reason,
        };
        left.into_iter().map(left_out).collect()
    }
}

//! A plan in a file, which a person can read, compare and approve. A run that carries it out pays
//! only for what the file shows when it is read, so an edit to it can hide nothing.

use std::io::{self, Write};
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use renderonce_catalog::Row;
use renderonce_keys::Fingerprint;
use renderonce_sume::Usd;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::Purchase;
use crate::error::{Action, Error, ErrorKind, Result};
use crate::model::{Scope, Submission, Take};
use crate::report::{LeftOut, Plan, RowStatus};
use crate::standing::Standing;

const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<'a> {
    #[serde(rename = "renderonce_plan")]
    version: u32,
    campaign: String,
    target: String,
    renders: usize,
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
}

pub(crate) struct SavedPlan {
    pub(crate) price: Option<Usd>,
    /// How many renders that price is for.
    pub(crate) renders: usize,
    /// The id of the row of each take, by its fingerprint and number.
    takes: HashMap<(Fingerprint, u32), String>,
    /// The keys of the submissions in doubt that may go again.
    replays: HashSet<String>,
}

/// Whether `start` is that of a saved plan.
pub(crate) fn is_one(start: &[u8]) -> bool {
    memchr::memmem::find(start, b"\"renderonce_plan\"").is_some()
}

/// One take to a line, so that two plans can be compared line by line.
pub(crate) fn write(
    plan: &Plan,
    purchase: &Purchase,
    standing: &Standing<'_>,
    out: &mut impl Write,
) -> io::Result<()> {
    let (campaign, target, price) = (
        json!(plan.campaign),
        json!(plan.target),
        json!(plan.estimate_usd),
    );
    write!(
        out,
        "{{\n  \"renderonce_plan\": {VERSION},\n  \"campaign\": {campaign},\n  \"target\": {target},\n  \
         \"renders\": {},\n  \"estimate_usd\": {price},\n  \"replays\": [",
        plan.renders
    )?;
    let comma = |index| if index == 0 { "" } else { "," };
    for (index, resend) in purchase.resends.iter().enumerate() {
        let ids: Vec<_> = resend.takes.iter().map(|take| &take.row_id).collect();
        let replay = json!({"key": resend.submission.key.as_str(), "ids": ids});
        write!(out, "{}\n    {replay}", comma(index))?;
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
        write!(
            out,
            "{}\n    {{\"id\": {id}, \"take\": {take}, \"item\": {item}}}",
            comma(index)
        )?;
    }
    writeln!(out, "\n  ]\n}}")
}

impl SavedPlan {
    /// Reads `text`, from the file at `path`, as a plan of `scope`.
    pub(crate) fn parse(text: &str, path: &Path, scope: &Scope) -> Result<Self> {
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
        let file: File<'_> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|it| broken(it.to_string()))?;
        if file.version != VERSION {
            return Err(broken(format!(
                "it has version {}, and this renderonce knows {VERSION}",
                file.version
            )));
        } else if (&file.campaign, &file.target) != (&scope.campaign, &scope.target) {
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
            Ok(((Fingerprint::of(&item), saved.take), saved.id))
        };
        let price = file
            .estimate_usd
            .as_deref()
            .map(str::parse::<Usd>)
            .transpose();
        Ok(Self {
            price: price.map_err(|cause| broken(cause.to_string()))?,
            renders: file.renders + file.replays.iter().map(|it| it.ids.len()).sum::<usize>(),
            takes: file.takes.into_iter().map(take).collect::<Result<_>>()?,
            replays: file.replays.into_iter().map(|it| it.key).collect(),
        })
    }

    /// Whether the file shows this row with its item and this take's number.
    pub(crate) fn allows(&self, row: Row<'_>, take: u32) -> bool {
        self.takes
            .get(&(*row.fingerprint(), take))
            .is_some_and(|id| id == row.id())
    }

    /// Whether the file has a submission, as a replay or by each of its takes.
    pub(crate) fn holds(&self, submission: &Submission, takes: &[Take]) -> bool {
        self.replays.contains(submission.key.as_str())
            || (!takes.is_empty()
                && takes
                    .iter()
                    .all(|take| self.takes.contains_key(&(take.fingerprint, take.number))))
    }

    /// The rows that owe a render which `purchase` does not buy, and the file's that are not owed.
    pub(crate) fn left_out(&self, standing: &Standing<'_>, purchase: &Purchase) -> Vec<LeftOut> {
        let history = standing.history;
        let entries = purchase.work.chunks.iter().flat_map(|chunk| &chunk.entries);
        let bought: HashSet<_> = entries
            .map(|entry| standing.row(entry.row).fingerprint())
            .collect();
        let saved: HashSet<&str> = self.takes.values().map(String::as_str).collect();
        let mut left: HashMap<&str, &str> = HashMap::new();
        for (row, status) in standing
            .indexes()
            .map(|row| (standing.row(row), standing.status(row)))
        {
            if status.is_owed() && !bought.contains(row.fingerprint()) {
                let is_as_saved = |take| self.takes.contains_key(&(*row.fingerprint(), take));
                left.insert(
                    row.id(),
                    match (status, saved.contains(row.id())) {
                        (RowStatus::Again, _)
                            if !is_as_saved(history.last_number(row.fingerprint()) + 1) =>
                        {
                            "it is marked for a take that the plan does not have"
                        }
                        (_, true) => "it was edited after the plan was saved",
                        (_, false) => "it is not in the plan",
                    },
                );
            }
        }
        for ((item, number), id) in &self.takes {
            if !bought.contains(item) && history.last_number(item) < *number {
                left.entry(id).or_insert("it is no longer owed");
            }
        }
        let mut left: Vec<_> = left.into_iter().collect();
        left.sort_unstable();
        left.into_iter()
            .map(|(id, reason)| LeftOut {
                id: id.to_owned(),
                reason: reason.to_owned(),
            })
            .collect()
    }
}

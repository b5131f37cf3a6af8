//! Verdicts, as a command or the review page names them: by a row's id and a take's.

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::Catalog;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{DecisionId, Kind, RowIndex, TakeIndex, TakeState, TakeVerdict};
use serde::{Deserialize, Deserializer};

use super::request::{Request, Rows, Seen};
use crate::report::RowStatus;
use crate::standing::{History, RowTakes, Standing};

const REASON_CHARS_MAX: usize = 2_000;
const NAME_CHARS_MAX: usize = 200;

/// A decision as the review page sends or saves it. It names its take, so it can never fall on a
/// render that the reviewer has not seen.
#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub id: String,
    pub take_id: String,
    /// It may be null, but a line that leaves it out must not take a verdict back.
    #[serde(deserialize_with = "Option::deserialize")]
    pub verdict: Option<NamedVerdict>,
    pub reason: Option<String>,
    /// The start of the fingerprint of the item that the row had on the reviewer's page.
    pub fingerprint: Option<String>,
    /// When it was made, if that was before it was handed in.
    pub at_ms: Option<u64>,
    pub by: Option<String>,
    #[serde(default, deserialize_with = "up_to")]
    pub seen: Seen,
    pub file: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NamedVerdict {
    Approved,
    Rejected,
    /// Asks for another take after one that failed.
    Retry,
}

fn up_to<'de, D: Deserializer<'de>>(from: D) -> Result<Seen, D::Error> {
    Option::<DecisionId>::deserialize(from).map(Seen::UpTo)
}

/// Gives the takes of each of some rows, as [`Standing::takes_of`] does.
pub type Pasts<'a> = &'a dyn Fn(&[RowIndex]) -> Vec<RowTakes>;

/// `take` is what was found for `take_id`, or else the take that the row shows. Rejecting a take
/// that failed asks for another, and is no verdict.
fn request(
    standing: &Standing<'_>,
    (row, take_id): (RowIndex, Option<&str>),
    take: Option<TakeIndex>,
    kind: Kind,
    reason: Option<&str>,
) -> Result<Request> {
    let state = take.map(|take| standing.history.take(take).state);
    let has_render = state == Some(TakeState::Done);
    let cause = match (take, take_id) {
        (None, Some(id)) => format!("has no take `{id:.40}`"),
        (None, None) => "shows no render".to_owned(),
        _ if state == Some(TakeState::Pending) => "has not finished that take".to_owned(),
        _ if kind == Kind::Approve && !has_render => "has no render in that take".to_owned(),
        _ if kind == Kind::Approve
            && standing.status(row) == RowStatus::Waiting
            && !standing.row(row).is_valid() =>
        {
            "waits for another campaign, and so has no item to approve a take for".to_owned()
        }
        (Some(take), _) => {
            let kind = match kind {
                Kind::Reject if !has_render => Kind::Retry,
                Kind::Clear if !has_render && standing.of(row).shown.is_none() => Kind::Settle,
                kind => kind,
            };
            let reason = tidy(
                "reason",
                reason.filter(|_| kind != Kind::Clear),
                REASON_CHARS_MAX,
            )?;
            return Ok(Request {
                reason,
                ..Request::new(kind, row, take)
            });
        }
    };
    let id = standing.row(row).id();
    let message = format!("the row `{id}` {cause}");
    Err(Error::new(ErrorKind::Input, "unknown_take", message)
        .with_hint("name one of the row's good takes")
        .offering([Action::Show(id.to_owned())]))
}

fn tidy(what: &str, text: Option<&str>, chars_max: usize) -> Result<Option<String>> {
    let text = text.map(str::trim);
    if text.is_some_and(|text| text.chars().count() > chars_max) {
        let message = format!("the {what} has more than {chars_max} characters");
        return Err(Error::new(ErrorKind::Input, "long_reason", message).with_hint("shorten it"));
    }
    // PostgreSQL cannot store a NUL.
    Ok(text.map(|text| text.replace('\0', "\u{fffd}")))
}

/// A reviewer's name as it is stored. A blank one is nobody's.
pub fn reviewer(name: Option<&str>) -> Result<Option<String>> {
    Ok(tidy("reviewer's name", name, NAME_CHARS_MAX)?.filter(|it| !it.is_empty()))
}

/// One verdict on some rows: on the take with this id, or else on the takes that they show.
pub fn on_rows(
    standing: &Standing<'_>,
    rows: Rows<'_>,
    take_id: Option<&str>,
    verdict: TakeVerdict,
    reason: Option<&str>,
) -> Result<Vec<Request>> {
    let is_settled = |&row: &RowIndex| {
        let shown = standing.shown(row);
        standing.status(row) == RowStatus::Done
            && shown.and_then(|take| standing.history.verdict(take)) != Some(TakeVerdict::Rejected)
            && !shown.is_some_and(|take| standing.history.is_held(take))
    };
    let groups = match (rows, take_id) {
        (Rows::All, _) => vec![standing.indexes().filter(is_settled).collect()],
        (Rows::Ids(ids), None) => vec![standing.find_all(ids)?],
        (Rows::Ids(ids), Some(_)) => ids
            .iter()
            .map(|id| standing.find(id))
            .collect::<Result<_>>()?,
    };
    let mut requests = Vec::new();
    for rows in groups {
        let wanted: Vec<_> = rows.into_iter().map(|row| (row, take_id)).collect();
        let takes = find_takes(standing, &wanted, &|rows| {
            standing.takes_of(rows.iter().copied())
        });
        // A product's id stands for several rows, and a take is of one of them.
        let has_owner = take_id.is_some() && takes.iter().any(Option::is_some);
        for (wanted, take) in wanted.into_iter().zip(takes) {
            if take.is_some() || !has_owner {
                requests.push(request(
                    standing,
                    wanted,
                    take,
                    Kind::giving(Some(verdict)),
                    reason,
                )?);
            }
        }
    }
    for request in &mut requests {
        request.is_of_all = matches!(rows, Rows::All);
    }
    Ok(requests)
}

/// Fails if a request picks a picture that its take does not have.
pub fn check_picks(
    catalog: &Catalog,
    history: &History,
    ledger: &mut Ledger,
    requests: &[Request],
) -> Result<()> {
    for request in requests {
        let Some(number @ 1..) = request.file else {
            continue;
        };
        let ending = history.ending(ledger, history.take(request.take))?;
        let count = ending.map_or(0, |it| it.pictures().count());
        if number as usize > count {
            let id = catalog.row(request.row.get()).id();
            let message =
                format!("the take of `{id}` has {count} pictures, so there is no picture {number}");
            let error = Error::new(ErrorKind::Input, "unknown_file", message);
            return Err(error
                .with_hint("count the take's pictures from 1")
                .offering([Action::Show(id.to_owned())]));
        }
    }
    Ok(())
}

/// Finds the row and the take of each of `named`.
pub fn resolve(standing: &Standing<'_>, named: &[Named], pasts: Pasts<'_>) -> Vec<Result<Request>> {
    let rows: Vec<_> = named.iter().map(|it| standing.find(&it.id)).collect();
    let wanted = named.iter().zip(&rows).flat_map(|(it, rows)| {
        let rows = rows.iter().flatten();
        rows.map(|&row| (row, Some(it.take_id.as_str())))
    });
    let wanted: Vec<_> = wanted.collect();
    let mut found = wanted.iter().zip(find_takes(standing, &wanted, pasts));
    let resolve = |(it, rows): (&Named, Result<Vec<RowIndex>>)| {
        let own: Vec<_> = found.by_ref().take(rows?.len()).collect();
        let &(&wanted, take) = own.iter().find(|it| it.1.is_some()).unwrap_or(&own[0]);
        let kind = match it.verdict {
            Some(NamedVerdict::Approved) => Kind::Approve,
            Some(NamedVerdict::Rejected) => Kind::Reject,
            Some(NamedVerdict::Retry) => Kind::Retry,
            None => Kind::Clear,
        };
        let request = request(standing, wanted, take, kind, it.reason.as_deref())?;
        let item = standing.row(request.row).fingerprint();
        let is_other = |seen: &String| !item.to_string().starts_with(seen);
        Ok(Request {
            is_before_edit: !standing
                .history
                .is_of(standing.history.take(request.take), item)
                && it.fingerprint.as_ref().is_some_and(is_other),
            at_ms: it.at_ms,
            by: reviewer(it.by.as_deref())?,
            seen: it.seen,
            file: it.file.filter(|_| kind == Kind::Approve),
            ..request
        })
    };
    named.iter().zip(rows).map(resolve).collect()
}

/// For each row, its take with the id that is given, or else the take that it shows.
fn find_takes(
    standing: &Standing<'_>,
    wanted: &[(RowIndex, Option<&str>)],
    pasts: Pasts<'_>,
) -> Vec<Option<TakeIndex>> {
    let history = standing.history;
    let has_id = |take: &TakeIndex, id: Option<&str>| {
        id.is_none_or(|id| history.take_id(history.take(*take)).to_string() == id)
    };
    let shown =
        |&(row, id): &(RowIndex, Option<&str>)| standing.shown(row).filter(|take| has_id(take, id));
    let mut takes: Vec<_> = wanted.iter().map(shown).collect();

    // Nearly always it is the shown one, which saves a pass over the whole history.
    let others: Vec<usize> = (0..wanted.len())
        .filter(|&at| takes[at].is_none() && wanted[at].1.is_some())
        .collect();
    if !others.is_empty() {
        let rows: Vec<_> = others.iter().map(|&at| wanted[at].0).collect();
        for (at, past) in others.into_iter().zip(pasts(&rows)) {
            takes[at] = past.into_iter().find(|take| has_id(take, wanted[at].1));
        }
    }
    takes
}

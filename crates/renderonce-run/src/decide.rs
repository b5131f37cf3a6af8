//! Making decisions. A request is what somebody wants for a row; a decision is the record of it,
//! with the take that any new one is to follow. Nothing here spends.

pub mod mailed;
pub mod marks;
pub mod named;
mod request;
pub mod reworded;
pub mod undo;
pub mod unseen;

use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{
    Ask, Change, Decision, DecisionId, Kind, RowIndex, RowStatus, TakeIndex, TakeState, TakeVerdict,
};

pub use self::request::{Request, Rows, Seen};
use crate::report::Skipped;
use crate::standing::fold;

/// What came of some requests.
#[derive(Debug, Default)]
pub struct Decided {
    /// Each with its row. A request that changes nothing makes none.
    pub made: Vec<(RowIndex, Decision)>,
    pub skipped: Vec<Skipped>,
}

impl Decided {
    pub fn changes(&self) -> Vec<Change> {
        self.made
            .iter()
            .map(|(_, it)| Change::Decide(it.clone().into()))
            .collect()
    }

    /// How many rows were decided on.
    pub fn rows(&self) -> usize {
        self.made
            .iter()
            .map(|(row, _)| row)
            .collect::<hashbrown::HashSet<_>>()
            .len()
    }
}

/// The latest decision on any of `items`, undone or not.
pub fn latest_on<'a>(
    history: &'a History,
    items: impl IntoIterator<Item = &'a Fingerprint>,
) -> Option<(DecisionId, &'a Decision)> {
    let last = items
        .into_iter()
        .filter_map(|item| history.all_decisions_on(item).next_back());
    last.max_by_key(|(id, it)| (it.order(), *id))
}

/// Decides on each of `requests` in turn, and adds the decisions to `history`. The caller stores them.
///
/// A request is skipped if it would overrule a decision that its maker had not seen.
pub fn decide(
    catalog: &Catalog,
    history: &mut History,
    requests: &[Request],
    calendar_ms: u64,
) -> Decided {
    let mut decided = Decided::default();
    let mut own = unseen::Own::among(catalog, history, requests);
    for request in requests {
        let (row, items) = (
            catalog.row(request.row.get()),
            request.items(catalog, history),
        );
        let at_ms = request.at_ms.unwrap_or(calendar_ms);
        let decision = decision_for(catalog, history, request, at_ms);
        let Some(decision) = decision.filter(|_| !own.has_applied(history, request, &items)) else {
            continue;
        };
        if let Some(other) = own.unseen_by(history, request, &items) {
            let reason = format!("{} meanwhile", unseen::in_words(other));
            decided.skipped.push(Skipped {
                id: row.id().to_owned(),
                reason,
            });
            continue;
        }
        // Later than all that it has seen, whatever the clocks say.
        let latest = latest_on(history, &items);
        let order_ms = at_ms
            .min(calendar_ms)
            .max(latest.map_or(0, |(_, it)| it.order() + 1));
        let decision = Decision {
            seen: latest.map(|(id, _)| id),
            ..decision
        }
        .with_order(order_ms);
        let id = decision.id();
        own.add(id);
        history.add_decision(id, decision.clone());
        decided.made.push((request.row, decision));
    }
    decided
}

/// `None` if things are already as `request` wants them.
fn decision_for(
    catalog: &Catalog,
    history: &History,
    request: &Request,
    at_ms: u64,
) -> Option<Decision> {
    let (row, take) = (catalog.row(request.row.get()), history.take(request.take));
    let own = fold(catalog, history, row);
    let (is_shown, is_deciding) = (
        own.shown == Some(request.take),
        own.deciding == Some(request.take),
    );
    let (before, kind) = (history.decision(take), request.kind);
    let same_verdict = before.filter(|it| it.kind == kind);
    let reason = match &request.reason {
        Some(reason) => Some(reason.clone()).filter(|it| !it.is_empty()),
        None => same_verdict.and_then(|it| it.reason.clone()),
    };
    let file = request
        .file
        .or(same_verdict.and_then(|it| it.file))
        .filter(|&it| it > 0);
    let is_repeat = same_verdict.is_some_and(|it| (&it.reason, it.file) == (&reason, file));

    // The item that the decision is about, and whether it asks for another take of that.
    let (item, asks) = match (kind, own.status) {
        (Kind::Approve, _) if request.is_before_edit || !row.is_valid() => {
            (!is_repeat).then_some((&take.fingerprint, false))?
        }
        (Kind::Approve, status) => {
            let owes = status == RowStatus::Failed || status.is_owed();
            (!is_repeat || !is_shown || owes).then_some((row.fingerprint(), false))?
        }
        (Kind::Reject, status) => {
            // A take that the row has left behind may still be the one that its own item shows.
            let (item, status, is_in_use) = match is_shown {
                true => (row.fingerprint(), status, true),
                false => {
                    let of_item = history.standing_of(&take.fingerprint);
                    (
                        &take.fingerprint,
                        of_item.status,
                        of_item.shown == Some(request.take),
                    )
                }
            };
            // A rejection that has had its new take must not buy another, even if that failed.
            let asks = is_in_use
                && (same_verdict.is_none() || status == RowStatus::Done)
                && !has_successor(history, item, request.take);
            (asks || !is_repeat).then_some((item, asks))?
        }
        (Kind::Clear, _) => before
            .and_then(Decision::verdict)
            .map(|_| (&take.fingerprint, false))?,
        (Kind::Retry, RowStatus::Failed) if is_deciding => (row.fingerprint(), true),
        (Kind::Redo, RowStatus::Done | RowStatus::Failed | RowStatus::Waiting) => {
            (row.fingerprint(), true)
        }
        (Kind::Keep | Kind::Settle, status) if status != RowStatus::Done => {
            (row.fingerprint(), false)
        }
        _ => return None,
    };
    Some(Decision {
        asks: asks.then(|| ask(history, item)),
        reason,
        file,
        by: request.by.clone(),
        is_by_check: request.is_by_check,
        is_of_all: request.is_of_all,
        ..Decision::new(
            kind,
            &history.scope.target,
            (row.id(), *item),
            history.name_of(take),
            at_ms,
        )
    })
}

/// Whether `item` has a good take, made after `take` and not rejected, which the row can show instead.
fn has_successor(history: &History, item: &Fingerprint, take: TakeIndex) -> bool {
    let own = history.take(take);
    history.takes_of(item).any(|(index, other)| {
        let is_later = !history.is_of(own, item) || other.number > own.number;
        is_later
            && other.state == TakeState::Done
            && history.verdict(index) != Some(TakeVerdict::Rejected)
    })
}

/// A take that is under way answers the request, so that it buys none beyond that.
fn ask(history: &History, item: &Fingerprint) -> Ask {
    let pending = history
        .takes_of(item)
        .filter(|(_, take)| take.state == TakeState::Pending);
    let before_pending = pending.map(|(_, take)| take.number - 1).min();
    Ask {
        after: before_pending.unwrap_or_else(|| history.last_number(item)),
        after_good: history.last_good_number(item),
    }
}

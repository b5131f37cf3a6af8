//! Decisions that somebody has not seen. None of them is overruled in silence.

use hashbrown::HashSet;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{Decision, DecisionId, Kind};

use super::request::{Request, Seen};

const ROWS_NAMED_MAX: usize = 3;

/// The decisions that come from one batch of requests. Whoever made one has seen the others.
pub(super) struct Own {
    /// Those that an earlier import of the same lines made.
    earlier: HashSet<DecisionId>,
    now: HashSet<DecisionId>,
}

fn standing_on<'a>(
    history: &'a History,
    items: &'a [Fingerprint],
) -> impl Iterator<Item = (DecisionId, &'a Decision)> {
    items.iter().flat_map(|item| history.decisions_on(item))
}

impl Own {
    pub(super) fn among(catalog: &Catalog, history: &History, requests: &[Request]) -> Self {
        let mut earlier = HashSet::new();
        for request in requests.iter().filter(|it| it.at_ms.is_some()) {
            let is_its = |it: &Decision| {
                (Some(it.at_ms), it.kind) == (request.at_ms, request.kind)
                    && history.take_named(it) == Some(request.take)
            };
            for item in request.items(catalog, history) {
                earlier.extend(
                    history
                        .all_decisions_on(&item)
                        .filter(|it| is_its(it.1))
                        .map(|it| it.0),
                );
            }
        }
        Self {
            earlier,
            now: HashSet::new(),
        }
    }

    pub(super) fn add(&mut self, id: DecisionId) {
        self.now.insert(id);
    }

    /// Whether an earlier import has applied this request, or a later one on its row.
    pub(super) fn has_applied(
        &self,
        history: &History,
        request: &Request,
        items: &[Fingerprint],
    ) -> bool {
        let mut all = items.iter().flat_map(|item| history.all_decisions_on(item));
        all.any(|(id, it)| {
            self.earlier.contains(&id) && request.at_ms.is_some_and(|at_ms| at_ms <= it.at_ms)
        })
    }

    /// The latest decision on `items` that the maker of `request` had not seen.
    pub(super) fn unseen_by<'a>(
        &self,
        history: &'a History,
        request: &Request,
        items: &'a [Fingerprint],
    ) -> Option<&'a Decision> {
        let is_unseen = |id: DecisionId, other: &Decision| match request.seen {
            Seen::All => request.at_ms.is_some_and(|at_ms| at_ms <= other.at_ms),
            Seen::UpTo(seen) => !is_up_to(history, seen, (id, other)),
        };
        let others = standing_on(history, items)
            .filter(|(id, _)| !self.earlier.contains(id) && !self.now.contains(id));
        others
            .filter(|&(id, it)| is_unseen(id, it))
            .map(|(_, it)| it)
            .max_by_key(|it| it.order())
    }
}

/// Whether a decision is `seen` itself, or comes before that.
fn is_up_to(
    history: &History,
    seen: Option<DecisionId>,
    (id, decision): (DecisionId, &Decision),
) -> bool {
    let seen = seen.and_then(|seen| Some((history.decision_with_id(seen)?.order(), seen)));
    Some((decision.order(), id)) <= seen
}

/// Such as "Ada rejected it".
pub(super) fn in_words(decision: &Decision) -> String {
    let did = match decision.kind {
        Kind::Approve => "approved a take of it",
        Kind::Reject => "rejected a take of it",
        Kind::Keep | Kind::Settle => "kept its render",
        Kind::Redo | Kind::Retry => "asked for another take",
        Kind::Clear | Kind::Undo => "took a decision on it back",
    };
    format!("{} {did}", decision.by.as_deref().unwrap_or("someone"))
}

/// Tells of the rows on which two clones decided otherwise, each without having seen the other.
pub(crate) fn crossed(history: &History) -> Option<String> {
    let pulled: HashSet<DecisionId> = history.unshared.pulled.iter().copied().collect();
    let items = history
        .unshared
        .pulled
        .iter()
        .filter_map(|&id| Some(&history.decision_with_id(id)?.item));
    let mut seen = HashSet::new();
    let crossings = items.filter(|item| seen.insert(*item)).filter_map(|item| {
        let mut decisions = history.decisions_on(item).rev();
        let (last_id, last) = decisions.next()?;
        let (id, other) =
            decisions.find(|(id, _)| pulled.contains(id) != pulled.contains(&last_id))?;
        let differs = (last.kind, &last.take) != (other.kind, &other.take);
        (differs && !is_up_to(history, last.seen, (id, other))).then(|| {
            format!(
                "`{}` ({}, and later {})",
                last.row,
                in_words(other),
                in_words(last)
            )
        })
    });
    let crossings: Vec<String> = crossings.collect();
    let named = crossings[..crossings.len().min(ROWS_NAMED_MAX)].join(", ");
    (!crossings.is_empty()).then(|| {
        format!("on {} of the rows, a pulled decision and one of this ledger were made without knowing of each other, and the later stands: {named}", crossings.len())
    })
}

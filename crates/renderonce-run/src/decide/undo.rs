//! Taking decisions back whole, so that they count as never made.

use hashbrown::HashSet;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_ledger::history::History;
use renderonce_ledger::model::{Decision, DecisionId, Kind, RowIndex};

use super::unseen::in_words;

/// Adds to `history` a decision that undoes each of `made`, and gives those for the caller to store.
///
/// It refuses if somebody has decided on one of the rows since, or a take that was asked for is bought.
pub fn undo(
    history: &mut History,
    made: &[(RowIndex, Decision)],
    calendar_ms: u64,
) -> Result<Vec<(RowIndex, Decision)>> {
    let own: HashSet<DecisionId> = made.iter().map(|(_, it)| it.id()).collect();
    for (_, decision) in made {
        let refuse = |cause: String| {
            Err(Error::new(
                ErrorKind::Input,
                "undo",
                format!("`{}`: {cause}, so nothing was undone", decision.row),
            ))
        };
        let mut others = [&decision.item, &decision.take.item]
            .into_iter()
            .flat_map(|item| history.decisions_on(item));
        if let Some((_, later)) =
            others.find(|(id, it)| !own.contains(id) && it.order() > decision.order())
        {
            return refuse(format!("{} since", in_words(later)));
        }
        let mut takes = history.takes_of(&decision.item);
        if decision
            .asks
            .is_some_and(|ask| takes.any(|(_, take)| take.number > ask.after))
        {
            return refuse("its new take has been bought".to_owned());
        }
    }
    let mut undoings = Vec::new();
    for (row, decision) in made {
        let undoing = undoing(decision, calendar_ms);
        history.add_decision(undoing.id(), undoing.clone());
        undoings.push((*row, undoing));
    }
    Ok(undoings)
}

pub(crate) fn undoing(decision: &Decision, calendar_ms: u64) -> Decision {
    let row = (decision.row.as_str(), decision.item);
    let undoing = Decision::new(
        Kind::Undo,
        &decision.target,
        row,
        decision.take.clone(),
        calendar_ms,
    );
    Decision {
        seen: Some(decision.id()),
        by: decision.by.clone(),
        ..undoing
    }
    .with_order(calendar_ms.max(decision.order() + 1))
}

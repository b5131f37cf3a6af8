//! Giving a doubt that only a receipt tells of its body again, where today's catalog has the same.

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_catalog::Catalog;
use renderonce_ledger::model::{Change, Payload, State, Step, Submission};

use crate::Session;
use renderonce_run::service::target;
use renderonce_run::standing::History;

/// A body counts only if the receipt's digest says that it is, byte for byte, what was sent.
pub(crate) fn restore(
    session: &mut Session<'_>,
    catalog: &Catalog,
    history: &History,
) -> Result<Vec<Change>> {
    let (campaign, replay) = (session.campaign, session.replay());
    // One that cannot go now stays without, so that its sender's next receipt can still close it.
    let can_go = |it: &Submission| {
        it.lacks_body
            && it.state == State::Claimed
            && it.key.as_str() == it.sent_key()
            && replay
                .why_needs_resolve(&Submission {
                    lacks_body: false,
                    ..it.clone()
                })
                .is_none()
    };
    let doubts: Vec<_> = history
        .snapshot
        .indexed_submissions()
        .filter(|(_, it)| can_go(it))
        .collect();
    if doubts.is_empty() || !history.scope.is_format() {
        return Ok(Vec::new());
    }
    let (receipts, route) = (
        session.ledger.receipts(&campaign.name)?,
        target::route(&campaign.target, &mut session.api)?,
    );
    let rows = catalog.by_id().iter().map(|&row| catalog.row(row as usize));
    let items: HashMap<_, _> = rows.map(|row| (row.fingerprint(), row.item())).collect();
    let restored = doubts.into_iter().filter_map(|(index, doubt)| {
        let takes = history.snapshot.takes_in(index).iter();
        let items = takes
            .map(|take| items.get(&take.fingerprint).map(|item| (*item).to_owned()))
            .collect::<Option<_>>()?;
        let payload = Payload {
            body: target::body(&campaign.target, &route, items),
            route: route.clone(),
        };
        let was_sent = receipts
            .iter()
            .any(|it| it.key == doubt.key.as_str() && it.was_sent_as(&doubt.key, &payload));
        was_sent.then(|| Change::Step(doubt.key.clone(), Step::RestoreBody(payload)))
    });
    Ok(restored.collect())
}

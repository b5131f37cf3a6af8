//! Taking up what other callers have left, with no product in hand.

use std::collections::BTreeMap;

use renderonce_base::Result;
use renderonce_catalog::{Catalog, Matrix};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{STALE, TakeState};
use renderonce_ledger::{Focus, Unsettled};

use super::Single;

impl Single<'_> {
    /// Takes one look at the single renders that have been open for a while: it sends those that are
    /// queued or in doubt, and collects those that have ended. Their callers may well be alive.
    pub fn finish_leftovers(&mut self) -> Result<()> {
        let open = self
            .session
            .ledger
            .open_singles(&self.session.campaign.scope())?;
        let keys = open.into_iter().map(|it| it.key).collect();
        self.look_at(self.memory.due(keys, self.session.api.service.now()))
    }

    /// Takes one look at the campaign's submissions whose charge would prove a price, as their
    /// callers may be dead. Gives whether one of them is still to end.
    pub(super) fn collect_proof(&mut self) -> Result<bool> {
        let (scope, replay) = (self.session.campaign.scope(), self.session.replay());
        let proofs = self.session.ledger.proofs(&scope)?;
        let is_awaited = |it: &Unsettled| {
            let settings = it.submission.quote.unwrap_or_default().settings;
            it.is_open()
                && !it.submission.is_queued()
                && proofs.iter().all(|it| it.settings != settings)
        };
        let mut awaited = self.session.ledger.unsettled(&scope)?;
        awaited.retain(is_awaited);
        if self
            .memory
            .may_look_for_proof(self.session.api.service.now())
        {
            self.look_at(awaited.iter().map(|it| it.submission.key.clone()).collect())?;
        }
        Ok(awaited
            .iter()
            .any(|it| it.pending > 0 && replay.why_needs_resolve(&it.submission).is_none()))
    }

    fn look_at(&mut self, keys: Vec<IdempotencyKey>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let history = self.read(Focus {
            keys,
            ..Focus::default()
        })?;
        let takes = history.snapshot.takes.iter();
        let mut takes: Vec<_> = takes.filter(|it| it.state != TakeState::Refused).collect();
        let no_wait = std::mem::replace(&mut self.session.api.bounds.no_wait, true);
        let mut outcome = Ok(());
        // A row may have several items under way, and a catalog has each id once.
        while !takes.is_empty() && outcome.is_ok() {
            let mut rows = BTreeMap::new();
            takes.retain(|take| {
                *rows
                    .entry(history.snapshot.row_id(take))
                    .or_insert(take.fingerprint)
                    != take.fingerprint
            });
            let catalog = Catalog::of_known_rows(&Matrix::default(), rows.keys().copied(), |id| {
                rows.get(id).copied()
            });
            outcome = self
                .send_and_collect(&catalog)
                .and_then(|it| it.error.map_or(Ok(()), Err));
        }
        self.session.api.bounds.no_wait = no_wait;
        outcome.or_else(|error| (error.code() == STALE).then_some(()).ok_or(error))
    }
}

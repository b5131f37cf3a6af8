//! The user's marks and verdicts, and the renders that they ask for.

use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::model::{Change, RowIndex, TakeState, TakeVerdict};
use renderonce_run::recovery::decisions;
use renderonce_run::report::RowStatus;
use renderonce_run::service::Service;
use renderonce_run::standing::marks::{self, Mark, Rows};
use renderonce_run::standing::verdicts::{Decision, decide};
use renderonce_run::standing::{History, Standing};

use super::User;
use crate::weather::{LATE_MAX_MS, one_of};

impl User {
    /// By now every late file has come, so only a render that will never have one may be bought again.
    pub(super) fn retry(&mut self) {
        self.world.pass_time(LATE_MAX_MS);
        let (campaign, _) = self.shop.open();
        let history = self.history(&campaign);
        let is_late = self
            .world
            .sandbox
            .switches_mut()
            .fileless_matching
            .is_none();
        if is_late
            && history
                .snapshot
                .takes
                .iter()
                .any(|take| take.state == TakeState::Empty)
        {
            self.world.happen("late file after a retry");
        }
        self.mark(Mark::Retry, None);
    }

    /// Marks one row or all, twice, as marking twice is marking once.
    pub(super) fn mark(&mut self, mark: Mark, at: Option<usize>) {
        let (campaign, catalog) = self.shop.open();
        let ids: Vec<String> = at
            .map(|at| self.shop.rows[at].0.clone())
            .into_iter()
            .collect();
        let rows = if at.is_some() {
            Rows::Ids(&ids)
        } else {
            Rows::All
        };
        for time in 0..2 {
            let history = self.history(&campaign);
            let marks = marks::mark(mark, &Standing::new(&catalog, &history), rows);
            let Some(marks) = marks.ok().filter(|marks| marks.rows > 0) else {
                return;
            };
            assert_eq!(time, 0, "{mark:?} marked {ids:?} twice");
            self.world
                .tell(format!("{mark:?} {ids:?} of {:?}", self.shop.rows));
            self.world
                .happen(["retry", "redo", "keep", "undo"][mark as usize]);
            if let (Mark::Redo, Some(at)) = (mark, at) {
                self.judge.ask_again(catalog.row(at).item());
            }
            self.store(&campaign, &catalog, &history, &marks.changes);
        }
    }

    /// Approves or rejects any good take that a row has had.
    pub(super) fn review(&mut self, at: usize) {
        let (campaign, catalog) = self.shop.open();
        let history = self.history(&campaign);
        let (standing, row) = (Standing::new(&catalog, &history), RowIndex(at as u32));
        if standing.status(row) == RowStatus::Invalid {
            return;
        }
        let own = catalog.row(at);
        let mut takes = history
            .takes_of_rows(&[(own.id(), own.fingerprint())])
            .remove(0);
        takes.retain(|take| history.take(*take).state == TakeState::Done);
        let Some(take) = self.world.random.choice(takes) else {
            return;
        };
        let (verdict, happening) = one_of(
            &mut self.world.random,
            &[
                (TakeVerdict::Approved, "approve"),
                (TakeVerdict::Rejected, "reject"),
            ],
        );
        self.world.tell(format!(
            "{happening} take {} of {}",
            history.take(take).number,
            own.id()
        ));
        self.world.happen(happening);
        if verdict == TakeVerdict::Rejected
            && standing.shown(row) == Some(take)
            && standing.status(row) != RowStatus::Again
        {
            self.judge.ask_again(own.item());
        }
        let decision = Decision {
            row,
            take,
            verdict: Some(verdict),
            reason: None,
            at_ms: None,
            is_before_edit: false,
        };
        let marks = decide(&standing, &[decision], self.world.calendar_ms());
        self.store(&campaign, &catalog, &history, &marks.changes);
    }

    fn store(
        &mut self,
        campaign: &Campaign,
        catalog: &Catalog,
        before: &History,
        changes: &[Change],
    ) {
        let fileless = self.world.sandbox.switches_mut().fileless_matching.clone();
        self.ledger.apply(&before.scope, changes).unwrap();
        let after = self.history(campaign);
        decisions::complete(campaign, &after, self.world.calendar_ms()).unwrap();

        let mut rows: Vec<_> = catalog
            .by_id()
            .iter()
            .map(|&at| catalog.row(at as usize))
            .collect();
        rows.sort_by_key(|row| row.fingerprint());
        rows.dedup_by_key(|row| row.fingerprint());
        for row in rows {
            let last = |history: &History| {
                let last = history
                    .takes_of(row.fingerprint())
                    .max_by_key(|(_, take)| take.number);
                last.map(|(_, take)| (take.state, take.is_marked))
            };
            match Option::zip(last(before), last(&after)) {
                Some(((TakeState::Done, true), (_, false))) => self.judge.take_back(row.item()),
                Some(((TakeState::Empty, false), (_, true)))
                    if fileless
                        .as_ref()
                        .is_some_and(|text| row.item().contains(text)) =>
                {
                    self.judge.ask_again(row.item());
                }
                _ => {}
            }
        }
        self.kept
            .extend(after.snapshot.keeps.iter().map(|keep| keep.row_id.clone()));
    }
}

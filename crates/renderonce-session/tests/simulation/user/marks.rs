//! The user's marks and verdicts, and the renders that they ask for.

use renderonce_catalog::Catalog;
use renderonce_ledger::model::{Kind, RowIndex, TakeState};
use renderonce_run::decide::{Request, Rows, decide, marks};
use renderonce_run::report::RowStatus;
use renderonce_run::service::Service;
use renderonce_run::standing::{History, Standing};

use super::User;
use crate::shop::title_of;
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
        self.mark(Kind::Retry, None);
    }

    /// Marks one row or all, twice, as marking twice is marking once.
    pub(super) fn mark(&mut self, mark: Kind, at: Option<usize>) {
        let (campaign, catalog) = self.shop.open();
        // For a render whose file is late, `redo` is a retry.
        let takes = self.history(&campaign).snapshot.takes;
        if mark == Kind::Redo && takes.iter().any(|it| it.state == TakeState::Empty) {
            self.world.pass_time(LATE_MAX_MS);
        }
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
            let requests = marks::requests(mark, &Standing::new(&catalog, &history), rows);
            let Some(requests) = requests.ok().filter(|it| !it.is_empty()) else {
                return;
            };
            assert_eq!(time, 0, "{mark:?} marked {ids:?} twice");
            self.world
                .tell(format!("{mark:?} {ids:?} of {:?}", self.shop.rows));
            self.world.happen(match mark {
                Kind::Retry => "retry",
                Kind::Redo => "redo",
                Kind::Keep => "keep",
                _ => "undo",
            });
            self.decide(&catalog, history, &requests);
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
            &[(Kind::Approve, "approve"), (Kind::Reject, "reject")],
        );
        self.world.tell(format!(
            "{happening} take {} of {}",
            history.take(take).number,
            own.id()
        ));
        self.world.happen(happening);
        drop(standing);
        self.decide(&catalog, history, &[Request::new(verdict, row, take)]);
    }

    /// The judge allows one more render for each request after a good take, until that is taken back.
    fn decide(&mut self, catalog: &Catalog, mut history: History, requests: &[Request]) {
        let mut rows: Vec<_> = catalog
            .by_id()
            .iter()
            .map(|&at| catalog.row(at as usize))
            .collect();
        rows.sort_by_key(|row| row.fingerprint());
        rows.dedup_by_key(|row| row.fingerprint());
        let asked = |history: &History| -> Vec<bool> {
            let is_open = |item| {
                let mut asks = history
                    .open_requests(item)
                    .into_iter()
                    .filter_map(|it| it.asks);
                asks.any(|ask| ask.after >= history.last_number(item))
            };
            rows.iter().map(|row| is_open(row.fingerprint())).collect()
        };
        let before = asked(&history);
        let decided = decide(catalog, &mut history, requests, self.world.calendar_ms());
        self.ledger
            .apply(&history.scope, &decided.changes())
            .unwrap();

        let fileless = self.world.sandbox.switches_mut().fileless_matching.clone();
        for (row, change) in rows.iter().zip(before.into_iter().zip(asked(&history))) {
            let has = |state| {
                history
                    .takes_of(row.fingerprint())
                    .any(|(_, it)| it.state == state)
            };
            let stays_empty = has(TakeState::Empty)
                && fileless
                    .as_ref()
                    .is_some_and(|text| row.item().contains(text));
            let last = history
                .takes_of(row.fingerprint())
                .max_by_key(|(_, take)| take.number);
            match change {
                (false, true) if has(TakeState::Done) || stays_empty => {
                    self.judge.ask_again(row.item())
                }
                (true, false) if last.is_some_and(|(_, take)| take.state == TakeState::Done) => {
                    self.judge.take_back(row.item())
                }
                _ => {}
            }
        }
        let keeps = decided
            .made
            .iter()
            .filter(|(_, it)| it.item != it.take.item);
        self.kept.extend(keeps.map(|(_, it)| {
            (
                title_of(catalog.row(catalog.find(&it.row).unwrap()).item()),
                it.row.clone(),
            )
        }));
    }
}

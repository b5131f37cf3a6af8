//! Lost ledgers, forgotten work and doubts, and what the user does about each.

use std::fs;

use renderonce_ledger::model::{Change, Step, TakeState};
use renderonce_run::report::Doubt;
use renderonce_run::runner::RunOptions;
use renderonce_run::service::{Bounds, Service};
use renderonce_run::standing::doubt::Replay;
use renderonce_sandbox::Render;
use renderonce_session::recover::recover;
use renderonce_session::resolve::adopt;

use super::User;
use crate::shop::{title_of, titles_in};
use crate::weather::one_in;
use crate::world::FLIGHT_MAX_MS;

impl User {
    /// Only accepted work, once no copy of its request is on the way: to forget a key any sooner
    /// would break the promise's first condition.
    pub(super) fn have_work_forgotten(&mut self) {
        self.let_requests_land();
        let history = self.history(&self.shop.open().0);
        let mut submissions = history.snapshot.indexed_submissions();
        let last = submissions
            .by_ref()
            .filter(|(_, it)| it.service_id.is_some())
            .last();
        let Some((index, id)) = last.and_then(|(index, it)| Some((index, it.service_id.clone()?)))
        else {
            return;
        };
        // A file that was late will now never come.
        let renders: Vec<Render> = self
            .world
            .bill()
            .into_iter()
            .filter(|it| it.submission_id == id)
            .collect();
        for take in history
            .snapshot
            .takes_in(index)
            .iter()
            .filter(|it| it.state == TakeState::Empty)
        {
            self.judge.ask_again(&renders[take.position as usize].item);
        }
        self.world.sandbox.forget(&id);
        self.forgotten.insert(id);
        self.write_off();
        self.world.happen("forgotten work");
    }

    /// The disk is gone but for what was committed. A model's receipts may be gone too.
    pub(super) fn lose_ledger(&mut self) {
        self.let_requests_land();
        let (campaign, catalog) = self.shop.open();
        // A chunk in doubt is safe only while the service remembers its key.
        let needs_keys = !self.shop.is_model && !self.doubts().is_empty();
        self.ledger = self.world.wiring.new_ledger(&campaign);
        _ = fs::remove_dir_all(campaign.own_folder());
        _ = fs::remove_dir_all(campaign.results_path());
        self.world.happen("lost ledger");
        let path = campaign.receipts_paths().remove(0);
        if self.shop.is_model && one_in(&mut self.world.random, 3) && fs::remove_file(&path).is_ok()
        {
            self.world.happen("lost receipts");
        }
        if self.world.random.bool() && !needs_keys {
            self.world.sandbox.forget_keys();
        }

        // Without a receipt, only a job can be found again, and only by a row that still has its item.
        let receipts = fs::read_to_string(path).unwrap_or_default();
        for render in self.world.bill() {
            // A chunk has a line before it is sent.
            let has_receipt =
                !self.shop.is_model || receipts.contains(&format!("\"{}\"", render.submission_id));
            let is_listed = self.shop.is_model
                && self
                    .shop
                    .rows
                    .iter()
                    .any(|row| row.1 == title_of(&render.item));
            if !(has_receipt || is_listed) || self.forgotten.contains(&render.submission_id) {
                self.judge.ask_again(&render.item);
                self.write_off();
            }
        }

        // A run recovers it unasked.
        if self.world.random.bool() {
            let code = self.run(
                &RunOptions {
                    skip_invalid: true,
                    ..RunOptions::default()
                },
                true,
            );
            return assert_ne!(code, Some("ledger_lost"));
        }
        let steps = self.world.random.i64(..40);
        self.world.wiring.crash.set(steps);
        let recovered = (0..2).find_map(|_| {
            self.command(&campaign, Bounds::default(), |session| {
                recover(session, &mut crate::shop::items(&campaign, &catalog))
            })
            .ok()
        });
        if recovered
            .expect("a recovery that is not killed ends well")
            .takes
            > 0
        {
            self.world.happen("recovered work");
        }
    }

    fn let_requests_land(&mut self) {
        if !self.world.is_quiet() {
            self.world.pass_time(FLIGHT_MAX_MS);
        }
        self.judge_bill();
    }

    pub(crate) fn doubts(&mut self) -> Vec<Doubt> {
        let (campaign, sender) = (self.shop.open().0, self.sender());
        let replay = Replay {
            calendar_ms: self.world.calendar_ms(),
            window: campaign.replay_window,
            sender: Some(&sender),
        };
        replay.doubts(&self.history(&campaign))
    }

    /// A careful user looks in the account first, and so never asks to pay twice for work that is there.
    pub(super) fn resolve(&mut self, doubt: &Doubt, is_careful: bool) {
        self.world.pass_time(FLIGHT_MAX_MS);
        self.judge_bill();
        let (campaign, bill) = (self.shop.open().0, self.world.bill());
        let key = doubt.key.parse().unwrap();
        let submissions = self.ledger.submissions(&campaign.scope()).unwrap();
        let holder = |id: &String| {
            submissions
                .iter()
                .find(|it| it.service_id.as_ref() == Some(id))
        };
        // Recovery gives a key that was used twice a suffix.
        let is_own = |render: &&Render| match holder(&render.submission_id) {
            Some(holder) => holder.key == key,
            None => render.key.as_deref() == doubt.key.split('@').next(),
        };
        let payload = self.ledger.payload(&campaign.scope(), &key).unwrap();
        let has_body = payload.is_known();
        // A lost ledger may have used a named key for other items.
        let has_its_items = |work: &&[&Render]| {
            let titles = work.iter().map(|render| title_of(&render.item));
            !has_body || titles.eq(titles_in(&payload.body))
        };
        let work: Vec<&Render> = bill.iter().filter(is_own).collect();
        let mut work = work.chunk_by(|a, b| a.submission_id == b.submission_id);
        let work = work.rfind(has_its_items).unwrap_or_default();
        let never_ends = work.iter().any(|render| render.status == "paused");
        if never_ends {
            self.world.happen("work that never ends");
        }
        let id = work.last().map(|render| &render.submission_id);
        let id = id.filter(|id| {
            is_careful && !never_ends && !doubt.in_conflict && !self.forgotten.contains(*id)
        });
        let (happening, step) = match id {
            Some(id) => {
                let step = self.command(&campaign, Bounds::default(), |session| {
                    adopt(session, (&campaign.scope(), &key), doubt.items, id)
                });
                ("resolve --id", step.unwrap())
            }
            None if !has_body || self.world.random.bool() => ("resolve --release", Step::Release),
            None => ("resolve --replay", Step::Replay),
        };
        if id.is_none() && !work.is_empty() {
            work.iter()
                .for_each(|render| self.judge.ask_again(&render.item));
            self.write_off();
        }
        self.world.tell(format!("resolve {key}"));
        self.world.happen(happening);
        self.ledger
            .apply(&campaign.scope(), &[Change::Step(key, step)])
            .unwrap();
    }
}

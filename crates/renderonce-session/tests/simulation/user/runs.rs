//! The user's runs, and the plans that are saved for them.

use std::path::Path;
use std::time::Duration;

use hashbrown::HashSet;
use renderonce_run::plan::Selection;
use renderonce_run::plan::saved::{self, SavedPlan};
use renderonce_run::report::Plan;
use renderonce_run::runner as run;
use renderonce_run::runner::{Event, Observer, RunOptions};
use renderonce_run::service::{Bounds, Service};
use renderonce_run::standing::Standing;
use renderonce_run::standing::doubt::Replay;
use renderonce_sandbox::Costs;
use renderonce_session::carry_out::carry_out;
use renderonce_session::prepare::{PlanFilter, prepare};
use serde_json::Value;

use super::User;
use crate::judge::{Cap, CapKind};
use crate::shop::title_of;
use crate::weather::{self, one_in, one_of};

/// With `replay_window` this stays within the life of a key, so a wrong clock breaks no condition.
const CLOCK_ERROR_MAX_MS: i64 = 25 * 60_000;

/// A saved plan.
pub(super) struct Approval {
    text: String,
    /// The runs that have carried it out.
    runs: Vec<usize>,
}

struct Consent {
    agrees: bool,
    renders: usize,
    heard: Vec<String>,
}

impl Observer for Consent {
    fn confirm(&mut self, plan: &Plan) -> bool {
        self.renders = if self.agrees {
            plan.renders + plan.replays
        } else {
            0
        };
        self.agrees
    }

    fn event(&mut self, event: Event<'_>) {
        if let Event::Planned(plan) = event {
            self.heard.push(format!(
                "planned {} renders for {:?}",
                plan.renders, plan.estimate_usd
            ));
        }
    }
}

impl User {
    pub(super) fn run_with_faults(&mut self) {
        let (random, shop) = (&mut self.world.random, &self.shop);
        let mut options = RunOptions {
            no_wait: one_in(random, 6),
            skip_invalid: true,
            ..RunOptions::default()
        };
        options.selection.limit = one_in(random, 6).then(|| random.usize(1..5));
        let picked =
            one_in(random, 8).then(|| shop.rows[random.usize(..shop.rows.len())].0.clone());
        options.selection.only.extend(picked);
        options.timeout = one_in(random, 8).then(|| Duration::from_millis(random.u64(..3000)));
        options.max_usd = one_in(random, 3).then(|| shop.some_amount(random));
        if self.approval.is_some() && !one_in(random, 4) {
            options.plan = Some("plan.json".into());
        }

        let steps_max = one_of(random, &[40, 200]);
        let mut fuse = |n, steps| {
            if one_in(random, n) {
                random.i64(1..steps)
            } else {
                0
            }
        };
        self.world.wiring.crash.set(fuse(3, steps_max));
        self.world.wiring.failure.set(fuse(8, 24));
        self.world.fault_rates = (
            one_of(random, &[0.0, 0.0, 0.2, 0.5, 0.9]),
            one_of(random, &[0.0, 0.0, 0.05, 0.3]),
        );
        if one_in(random, 3) {
            weather::spoil(random, self.world.sandbox.switches_mut());
        }
        let agrees = !one_in(random, 12);
        if one_in(random, 6) {
            let (delay_ms, ahead_ms) = (
                random.u64(..2000),
                random.i64(-CLOCK_ERROR_MAX_MS..CLOCK_ERROR_MAX_MS),
            );
            self.world.set_clock_in(delay_ms, ahead_ms);
        }
        self.run(&options, agrees);
        weather::clear(self.world.sandbox.switches_mut());
    }

    /// Gives the code of the error that the run ended with.
    pub(crate) fn run(&mut self, options: &RunOptions, agrees: bool) -> Option<&'static str> {
        let (campaign, catalog) = self.shop.open();
        self.world.tell(format!(
            "run {}: {:?} with {options:?}, {}",
            self.world.runs, self.shop.rows, self.shop.on_edit
        ));
        self.past.extend(self.shop.rows.iter().cloned());
        let approval = self.approval.as_ref().filter(|_| options.plan.is_some());
        let saved = approval.map(|it| {
            SavedPlan::parse(&it.text, Path::new("plan.json"), &campaign.scope()).unwrap()
        });
        self.note_caps(options, saved.as_ref());
        let given = RunOptions {
            replace: true,
            max_usd: options.max_usd.filter(|_| !self.leaves_door_open),
            ..options.clone()
        };

        let mut observer = Consent {
            agrees,
            renders: 0,
            heard: Vec::new(),
        };
        let ended = self.command(
            &campaign,
            run::bounds(options, self.world.now()),
            |session| {
                let outcome = carry_out(
                    session,
                    &mut crate::shop::items(&campaign, &catalog),
                    &given,
                    saved.as_ref(),
                    &mut observer,
                )?
                .outcome;
                outcome.error.map_or(Ok(outcome.charged), Err)
            },
        );
        observer
            .heard
            .into_iter()
            .for_each(|line| self.world.tell(line));
        self.world.happen(match ended {
            Ok(_) => "done",
            Err("idempotency_conflict") => "conflict",
            Err(code) => code,
        });

        assert!(
            observer.renders > 0 || self.world.sent.is_empty(),
            "sent without consent"
        );
        let own = self
            .world
            .purchases
            .iter()
            .filter(|it| it.run == self.world.runs);
        let bought: usize = own.map(|purchase| purchase.renders.len()).sum();
        assert!(bought <= observer.renders, "paid for more than the plan");
        if let (Ok(charged), Some(cap), None, 1..) = (ended, given.max_usd, &saved, bought) {
            assert!(charged <= cap, "a cap was passed without a word");
        }
        if saved.is_some() {
            self.check_approval();
        }
        let is_selection = options.selection.limit.is_some() || !options.selection.only.is_empty();
        let claimed = std::mem::take(&mut self.world.wiring.writes.lock().unwrap().claimed);
        self.judge
            .note_run(claimed, self.shop.on_edit != "render-row" && !is_selection);
        self.judge_bill();
        self.world.sent.clear();
        self.world.runs += 1;
        ended.err()
    }

    fn note_caps(&mut self, options: &RunOptions, saved: Option<&SavedPlan>) {
        let (run, first_run) = (self.world.runs, self.written_off_before.unwrap_or(0));
        let has_costs = self.world.sandbox.switches_mut().costs != Costs::Missing;
        let own = match (saved, &mut self.approval) {
            (Some(saved), Some(approval)) => {
                approval.runs.push(run);
                // Where the service states no costs, the plan's list is the only bound.
                let usd = options.max_usd.or(saved.price.filter(|_| has_costs));
                (
                    CapKind::SavedPlan {
                        runs: approval.runs.clone(),
                    },
                    usd,
                )
            }
            _ => (
                CapKind::Run {
                    began_ms: self.world.now_ms,
                },
                options.max_usd,
            ),
        };
        for (kind, usd) in [own, (CapKind::Budget, self.shop.budget)] {
            self.caps.extend(usd.map(|usd| Cap {
                kind,
                usd_micros: usd.micros(),
                run,
                first_run,
            }));
        }
    }

    pub(super) fn save_plan(&mut self) {
        let (campaign, catalog) = self.shop.open();
        let saved = self.command(&campaign, Bounds::default(), |mut session| {
            let history = session.history()?;
            let standing = Standing::new(&catalog, &history);
            let replay = Replay {
                calendar_ms: session.api.service.calendar_ms(),
                window: campaign.replay_window,
                sender: Some(session.sender),
            };
            let filter = PlanFilter {
                selection: &Selection::default(),
                saved: None,
                held_back: &HashSet::new(),
            };
            let items = crate::shop::items(&campaign, &catalog);
            let prepared = prepare(
                &campaign,
                (&items, &standing),
                session.ledger,
                Some(&mut session.api),
                replay,
                &filter,
            )?;
            prepared.plan.check(true)?;
            let mut text = Vec::new();
            saved::write(
                &prepared.plan,
                &prepared.purchase,
                &standing,
                &items.photos,
                &mut text,
            )
            .unwrap();
            Ok(String::from_utf8(text).unwrap())
        });
        self.world.tell(format!("save a plan: {saved:?}"));
        self.approval = saved.ok().map(|text| Approval {
            text,
            runs: Vec::new(),
        });
    }

    /// The runs of a saved plan buy what it lists, and each of its takes once.
    fn check_approval(&mut self) {
        let (bill, approval) = (self.world.bill(), self.approval.as_ref().unwrap());
        let file: Value = serde_json::from_str(&approval.text).unwrap();
        let list = |name: &str| file[name].as_array().unwrap().iter();
        let mut titles: Vec<_> = list("takes")
            .map(|take| title_of(&take["item"].to_string()))
            .collect();
        let is_judged = |run| approval.runs.contains(run) && Some(*run) >= self.written_off_before;
        let purchases = self.world.purchases.iter().filter(|it| is_judged(&it.run));
        for render in purchases.flat_map(|it| &bill[it.renders.clone()]) {
            if list("replays").all(|replay| replay["key"].as_str() != render.key.as_deref()) {
                let at = titles
                    .iter()
                    .position(|title| *title == title_of(&render.item));
                titles.swap_remove(
                    at.unwrap_or_else(|| panic!("not in the saved plan: {render:#?}")),
                );
            }
        }
    }
}

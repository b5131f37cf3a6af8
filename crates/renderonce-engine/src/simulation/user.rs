//! A user who edits, runs and marks while things go wrong, and then sees the campaign through.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use fastrand::Rng;
use renderonce_catalog::Catalog;
use renderonce_sandbox::{Render, Switches};
use tempfile::TempDir;

use super::fuse::{Crash, Fuse, FusedLedger};
use super::judge::Judge;
use super::world::{FLIGHT_MAX_MS, Story, World};
use crate::doubt::Replay;
use crate::history::History;
use crate::ledger::{self, Change, Ledger, Step};
use crate::marks::{self, Mark};
use crate::results::Results;
use crate::run::{Parts, carry_out};
use crate::service::{Sender, Service};
use crate::standing::Standing;
use crate::{Campaign, Doubt, Engine, Observer, Plan, RowStatus, Rows, RunOptions, Usd, resolve};

const HOUR_MS: u64 = 3_600_000;

pub(super) struct User {
    world: World,
    ledger: FusedLedger,
    judge: Judge,
    folder: TempDir,
    is_model: bool,
    on_edit: &'static str,
    cut: &'static str,
    concurrency: u32,
    /// Ids and titles.
    rows: Vec<(String, String)>,
    /// Each row id with an item that it had when a run started.
    past: HashSet<(String, String)>,
    /// Rows that `keep` was called on.
    kept: HashSet<String>,
    forgotten: HashSet<String>,
    /// Work was given up, so the ledger cannot know all that was spent.
    has_written_off: bool,
}

struct Consent {
    agrees: bool,
    renders: usize,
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
}

impl User {
    pub(super) fn new(seed: u64, is_told: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut switches = Switches::default();
        (switches.seed, switches.latency_ms, switches.uneven) = (seed, 300, true);
        switches.settle_ms = random.u64(..2) * 500;
        switches.fail_rate = random.f64() * 0.3;
        switches.refuse_matching = Some("Forbidden".into());
        (switches.running_jobs, switches.queued_jobs) = (random.u32(1..4), random.u32(..4));
        switches.writes_per_window = random.bool().then(|| random.u32(2..20));
        // A little longer than the default `replay_window`: the promise's first condition.
        switches.key_lifetime_seconds = Some(25 * 3600);
        let (is_model, on_edit) = [
            (true, "render-row"),
            (false, "render-row"),
            (false, "render-chunk"),
            (false, "conflict"),
        ][seed as usize % 4];
        let cut = if random.bool() { "fixed" } else { "stable" };
        let rows = (0..random.usize(1..10))
            .map(|n| (format!("S{n}"), format!("Item {n}")))
            .collect();
        let world = World::new(random, switches, is_told);
        Self {
            ledger: FusedLedger {
                real: ledger::in_memory(),
                crash: world.crash.clone(),
                failure: Fuse::default(),
                claimed: Vec::new(),
            },
            world,
            judge: Judge::default(),
            folder: TempDir::new().unwrap(),
            is_model,
            on_edit,
            cut,
            concurrency: 2,
            rows,
            past: HashSet::new(),
            kept: HashSet::new(),
            forgotten: HashSet::new(),
            has_written_off: false,
        }
    }

    pub(super) fn live(mut self) -> Story {
        for _ in 0..self.world.random.usize(2..8) {
            self.run_with_faults();
            for _ in 0..self.world.random.usize(..4) {
                self.act();
            }
        }
        self.see_it_through();
        self.world.story
    }

    fn open(&self) -> (Engine, Catalog) {
        let Self {
            on_edit,
            cut,
            concurrency,
            ..
        } = self;
        let target = match self.is_model {
            true => {
                "model = 'gpt-image-2'\nrouter = 'image'\n[item]\nprompt = '{{ title }}'".to_owned()
            }
            false => format!(
                "format = 'acme/promo'\nconcurrency = {concurrency}\nprice_usd = '0.40'\n[item]\n\
                 input.title = '{{{{ title }}}}'\n[chunks]\nsize = 3\ncut = '{cut}'\non_edit = '{on_edit}'"
            ),
        };
        let text = format!(
            "name = 'sim'\n[catalog]\npath = 'c.csv'\nid = 'sku'\n[results]\ndownload = false\n[target]\n{target}"
        );
        let campaign = Campaign::parse(&text, &self.folder.path().join("renderonce.toml")).unwrap();
        let lines: String = self
            .rows
            .iter()
            .map(|(id, title)| format!("{id},{title}\n"))
            .collect();
        let catalog = campaign
            .reader
            .read_bytes(format!("sku,title\n{lines}").as_bytes())
            .unwrap();
        (Engine::new(campaign), catalog)
    }

    fn sender(&self) -> Sender {
        Sender {
            origin: "simulation".into(),
            tag: self.world.api_key.clone(),
        }
    }

    fn history(&mut self, engine: &Engine) -> History {
        History::read(&mut self.ledger, &engine.campaign.scope()).unwrap()
    }

    fn bill(&mut self) -> Vec<Render> {
        self.world.sandbox.renders(self.world.now_ms)
    }

    fn run_with_faults(&mut self) {
        let random = &mut self.world.random;
        let mut one_in = |n: u8| random.u8(..n) == 0;
        let draws: [bool; 8] = [3, 8, 6, 6, 8, 8, 8, 12].map(&mut one_in);
        let [
            crashes,
            write_fails,
            no_wait,
            limits,
            picks,
            times_out,
            caps,
            declines,
        ] = draws;
        let mut options = RunOptions {
            no_wait,
            skip_invalid: true,
            ..RunOptions::default()
        };
        options.selection.limit = limits.then(|| random.usize(1..5));
        options
            .selection
            .only
            .extend(picks.then(|| self.rows[random.usize(..self.rows.len())].0.clone()));
        options.timeout = times_out.then(|| Duration::from_millis(random.u64(..3000)));
        options.max_usd = caps.then(|| Usd::from_micros(random.u64(..6_000_000)));
        let steps_max = if random.bool() { 30 } else { 150 };
        self.ledger
            .crash
            .set(if crashes { random.i64(1..steps_max) } else { 0 });
        self.ledger
            .failure
            .set(if write_fails { random.i64(1..24) } else { 0 });
        self.world.fault_rates = (
            [0.0, 0.2, 0.5, 0.9][random.usize(..4)],
            [0.0, 0.0, 0.05, 0.3][random.usize(..4)],
        );
        self.run(&options, !declines);
    }

    /// Gives the code of the error that the run ended with.
    fn run(&mut self, options: &RunOptions, agrees: bool) -> Option<&'static str> {
        let ((engine, catalog), sender) = (self.open(), self.sender());
        self.world.tell(format!(
            "run {:?} with {:?}, {}",
            self.rows, options, self.on_edit
        ));
        self.past.extend(
            (0..catalog.len())
                .map(|row| (catalog.row(row).id().into(), catalog.row(row).item().into())),
        );
        // Otherwise an earlier run's request may land on the bill during this one.
        let is_quiet = self.world.is_quiet();
        let paid_before = self.bill().len();
        let mut observer = Consent { agrees, renders: 0 };
        let (ledger, service) = (&mut self.ledger, &mut self.world);
        let parts = Parts {
            engine: &engine,
            catalog: &catalog,
            ledger,
            service,
            sender: &sender,
            options,
            observer: &mut observer,
        };
        let code = match catch_unwind(AssertUnwindSafe(|| carry_out(parts))) {
            Ok(ran) => ran
                .map_or_else(Some, |ran| ran.error)
                .map(|error| error.code()),
            Err(panic) if panic.is::<Crash>() => Some("crash"),
            Err(panic) => resume_unwind(panic),
        };
        self.world.happen(code.map_or("done", |code| {
            if code == "idempotency_conflict" {
                "conflict"
            } else {
                code
            }
        }));
        self.ledger.crash.set(0);
        self.ledger.failure.set(0);
        self.world.fault_rates = (0.0, 0.0);
        self.world.hang_up();

        let sent = std::mem::take(&mut self.world.sent);
        assert!(observer.renders > 0 || sent == 0, "sent without consent");
        assert!(
            !is_quiet || self.bill().len() - paid_before <= observer.renders,
            "paid for more than the plan"
        );
        let is_selection = options.selection.limit.is_some() || !options.selection.only.is_empty();
        self.judge.note_run(
            std::mem::take(&mut self.ledger.claimed),
            self.on_edit != "render-row" && !is_selection,
        );
        self.judge_bill();
        code
    }

    fn judge_bill(&mut self) {
        let bill = self.bill();
        if self.judge.judge(&bill) {
            self.world.happen("chunk sent whole");
        }
    }

    fn act(&mut self) {
        let random = &mut self.world.random;
        let at = random.usize(..self.rows.len());
        // Few titles, so that edits are undone and rows come to share an item.
        let title = match random.u8(..12) {
            0 => "Forbidden".to_owned(),
            1 => String::new(),
            _ => format!("Item {}", random.u8(..16)),
        };
        let id = format!("S{}{}", random.u8(..10), random.lowercase());
        match random.u8(..24) {
            0..5 => self.rows[at].1 = title,
            5..7 => self.rows.insert(at, (id, title)),
            7 if self.rows.len() > 1 => drop(self.rows.remove(at)),
            8 => self.rows[at].0 = id,
            9 => random.shuffle(&mut self.rows),
            10 => self.concurrency = random.u32(1..5),
            11 => {
                self.world.api_key = format!("key-{}", random.u8(..2));
                self.world.happen("changed API key");
            }
            12 => {
                let hours = random.u64(20..50);
                self.world.pass_time(hours * HOUR_MS);
                self.world.happen(if hours >= 25 {
                    "expired key"
                } else {
                    "a night"
                });
            }
            13 => {
                self.world.sandbox.switches_mut().funds_usd =
                    random.bool().then(|| random.u8(..4).to_string())
            }
            14 => {
                // Only accepted work, once no copy of its request is on the way: to forget a key
                // any sooner would break the promise's first condition.
                if !self.world.is_quiet() {
                    self.world.pass_time(FLIGHT_MAX_MS);
                }
                let submissions = self.history(&self.open().0).snapshot.submissions;
                if let Some(id) = submissions
                    .into_iter()
                    .rev()
                    .find_map(|submission| submission.service_id)
                {
                    self.world.sandbox.forget(&id);
                    self.forgotten.insert(id);
                    self.has_written_off = true;
                    self.world.happen("forgotten work");
                }
            }
            15..17 => self.mark(Mark::Retry, None),
            17..19 => self.mark(Mark::Redo, Some(at)),
            19 => self.mark(Mark::Keep, None),
            20 => {
                self.rows[at].1 = title;
                self.mark(Mark::Keep, Some(at));
            }
            _ => {
                let is_careful = random.bool();
                if let Some(doubt) = self.doubts().pop() {
                    self.resolve(&doubt, is_careful);
                }
            }
        }
    }

    /// Marks one row or all, twice, as marking twice is marking once.
    fn mark(&mut self, mark: Mark, at: Option<usize>) {
        let (engine, catalog) = self.open();
        let ids: Vec<String> = at.map(|at| self.rows[at].0.clone()).into_iter().collect();
        let rows = if at.is_some() {
            Rows::Ids(&ids)
        } else {
            Rows::All
        };
        for time in 0..2 {
            let history = self.history(&engine);
            let Ok((1.., changes)) = marks::changes(mark, &Standing::new(&catalog, &history), rows)
            else {
                return;
            };
            assert_eq!(time, 0, "{mark:?} marked {ids:?} twice");
            self.ledger
                .apply(&engine.campaign.scope(), &changes)
                .unwrap();
            self.world
                .tell(format!("{mark:?} {ids:?} of {:?}", self.rows));
            self.world.happen(["retry", "redo", "keep"][mark as usize]);
            match (mark, at) {
                (Mark::Redo, Some(at)) => self.judge.ask_again(catalog.row(at).item()),
                (Mark::Keep, Some(_)) => self.kept.extend(ids.clone()),
                (Mark::Keep, None) => self.kept.extend(self.rows.iter().map(|row| row.0.clone())),
                _ => {}
            }
        }
    }

    fn doubts(&mut self) -> Vec<Doubt> {
        let (engine, sender) = (self.open().0, self.sender());
        let replay = Replay {
            now: self.world.now(),
            window: engine.campaign.replay_window,
            sender: Some(&sender),
        };
        replay.doubts(&self.history(&engine))
    }

    /// A careful user looks in the account first, and so never asks to pay twice for work that is there.
    fn resolve(&mut self, doubt: &Doubt, is_careful: bool) {
        self.world.pass_time(FLIGHT_MAX_MS);
        self.judge_bill();
        let (engine, sender) = (self.open().0, self.sender());
        let bill = self.bill();
        let work: Vec<&Render> = bill
            .iter()
            .filter(|render| render.key.as_ref() == Some(&doubt.key))
            .collect();
        let found = work
            .last()
            .map(|render| &render.submission_id)
            .filter(|id| is_careful && !self.forgotten.contains(*id));
        let (happening, step) = match found {
            Some(id) => {
                let step = resolve::adopt(
                    &engine.campaign,
                    &mut self.ledger,
                    &mut self.world,
                    &sender,
                    &doubt.key,
                    id,
                );
                ("resolve --id", step.unwrap())
            }
            None if self.world.random.bool() => ("resolve --release", Step::Release),
            None => ("resolve --replay", Step::Replay),
        };
        if found.is_none() && !work.is_empty() {
            work.iter()
                .rev()
                .take(doubt.items)
                .for_each(|render| self.judge.ask_again(&render.item));
            self.has_written_off = true;
        }
        self.world.tell(format!("resolve {}", doubt.key));
        self.world.happen(happening);
        self.ledger
            .apply(
                &engine.campaign.scope(),
                &[Change::Step(doubt.key.parse().unwrap(), step)],
            )
            .unwrap();
    }

    /// With the faults over, the user does what the product says until every row has ended.
    fn see_it_through(&mut self) {
        self.world.sandbox.switches_mut().funds_usd = None;
        // Long enough for the charges of earlier runs to become final.
        self.world.pass_time(1000);
        let options = RunOptions {
            skip_invalid: true,
            ..RunOptions::default()
        };
        // The user tosses a coin between `--replay` and `--release`, and may be unlucky for long.
        for _ in 0..60 {
            let code = self.run(&options, true);
            let doubts = self.doubts();
            match code {
                Some("idempotency_conflict") => self.on_edit = "render-row",
                // A doubt that is refused again and again stops each run, which names its `resolve`.
                Some("insufficient_funds" | "unreadable_answer" | "in_doubt") => {
                    assert!(!doubts.is_empty())
                }
                Some("refused") => {}
                Some(code) => panic!("a run with no faults ended with {code}"),
                None if doubts.is_empty() => return self.check_results(),
                None => {}
            }
            doubts.iter().for_each(|doubt| self.resolve(doubt, true));
        }
        panic!("the campaign never ends");
    }

    fn check_results(&mut self) {
        self.world.pass_time(FLIGHT_MAX_MS);
        self.judge_bill();
        let (engine, catalog) = self.open();
        let (history, bill) = (self.history(&engine), self.bill());
        let standing = Standing::new(&catalog, &history);
        let results = Results::read(&engine, &standing, &mut self.ledger).unwrap();
        for index in 0..catalog.len() {
            let (row, result) = (catalog.row(index), results.row(index));
            match result.status {
                RowStatus::Done => {
                    let url = Some(&result.media[0].artifact.url);
                    let item = &bill
                        .iter()
                        .find(|render| render.url.as_ref() == url)
                        .expect("a render")
                        .item;
                    let is_kept = self.kept.contains(row.id())
                        && self.past.contains(&(row.id().into(), item.clone()));
                    assert!(
                        item == row.item() || is_kept,
                        "{} shows the render of {item}",
                        row.id()
                    );
                }
                RowStatus::Failed => assert!(result.error.is_some()),
                RowStatus::Invalid => assert!(!row.is_valid()),
                status => panic!("{} is left {status:?}", row.id()),
            }
        }
        let billed = self.world.sandbox.bill(self.world.now_ms).usd_micros;
        assert!(
            self.has_written_off || results.spent.micros() == billed,
            "spent {}, billed {billed}",
            results.spent
        );
    }
}

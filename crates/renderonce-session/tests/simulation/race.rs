//! Single renders that race each other and a run, on one ledger, in two campaigns that may share a
//! budget. `SEEDS` works as it does for the lone user.

mod turns;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use renderonce_base::{ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Pool;
use renderonce_ledger::model::Change;
use renderonce_run::project::files_of;
use renderonce_run::report::{Plan, RowStatus};
use renderonce_run::runner::{self, Observer, RunOptions};
use renderonce_run::service::{Api, Sender, Service};
use renderonce_run::standing::History;
use renderonce_session::Session;
use renderonce_session::carry_out::carry_out;
use renderonce_session::single::{Memory, Single};
use renderonce_sume::Usd;
use tempfile::TempDir;

use self::turns::{Process, Turns};
use crate::fuse::Crash;
use crate::shop::title_of;
use crate::weather::{calm, one_in, one_of};
use crate::world::{FLIGHT_MAX_MS, World};

const SEEDS_IN_TESTS: std::ops::Range<u64> = 0..24;
const PRODUCTS: usize = 8;
const CHUNK_SIZE: u64 = 3;

/// What a process does.
#[derive(Clone, Copy, Debug)]
enum Job {
    /// A run of the first so many products.
    Run(usize),
    /// As a server does for a caller.
    Render(usize),
    /// As a server does by itself, for a while.
    FinishLeftovers,
}

struct Consent;

impl Observer for Consent {
    fn confirm(&mut self, _plan: &Plan) -> bool {
        true
    }
}

struct Race {
    turns: Arc<Turns>,
    ledger: Arc<Pool>,
    folder: TempDir,
    is_model: bool,
    budget: Option<Usd>,
    /// The campaign and the item of each product whose caller would have been told 202.
    promised: Mutex<Vec<(usize, Fingerprint)>>,
    /// Some claim or send was declined, as another process had come first.
    was_close: Mutex<bool>,
}

impl Race {
    fn campaign(&self, number: usize) -> Campaign {
        let mut text = format!(
            "name = 'sim{number}'\n[catalog]\nid = 'sku'\npath = 'c.csv'\n[results]\ndownload = false\n"
        );
        text.extend(
            self.budget
                .map(|usd| format!("[budget]\nusd = '{usd}'\nshared = 'all'\n")),
        );
        text += &match self.is_model {
            true => {
                "[target]\nmodel = 'gpt-image-2'\nrouter = 'image'\n[item]\nprompt = '{{ title }}'"
                    .to_owned()
            }
            false => format!(
                "[chunks]\nsize = {CHUNK_SIZE}\n[target]\nformat = 'acme/promo'\nprice_usd = '0.40'\n[item]\ninput.title = '{{{{ title }}}}'"
            ),
        };
        Campaign::parse(&text, &self.folder.path().join(format!("{number}.toml"))).unwrap()
    }

    /// Runs each job, for the campaign with its number, in a process of its own.
    fn together(&self, jobs: &[(usize, Job)], has_crashes: bool) {
        let processes = jobs.iter().map(|&(campaign, job)| {
            let mut state = self.turns.state();
            let random = &mut state.world.random;
            let delay =
                Duration::from_millis(one_of(random, &[0, 0, 100, 1500]) + random.u64(..300));
            let steps = if has_crashes && one_in(random, 3) {
                random.i64(1..50)
            } else {
                0
            };
            state.world.tell(format!(
                "{job:?} of sim{campaign} in {delay:?}, to crash at {steps}"
            ));
            drop(state);
            let process = self.turns.add(delay);
            process.crash.set(steps);
            (process, campaign, job)
        });
        thread::scope(|threads| {
            for (process, campaign, job) in processes {
                threads.spawn(move || self.live(process, campaign, job));
            }
            self.turns.begin();
        });
    }

    fn live(&self, process: Process, campaign: usize, job: Job) {
        process.wait_for_turn();
        let ended = catch_unwind(AssertUnwindSafe(|| {
            self.work(process.clone(), campaign, job)
        }));
        process.end(format!(
            "{:?}",
            ended
                .as_ref()
                .map(|it| it.as_ref().map_err(|it| it.to_string()))
                .ok()
        ));
        match ended {
            // Only a process that was held up for longer than its lease may find the ledger changed.
            Ok(Err(error)) if error.kind() == ErrorKind::Storage => {
                assert!(self.turns.state().has_stalls, "{job:?}: {error}")
            }
            Err(panic) if !panic.is::<Crash>() => resume_unwind(panic),
            _ => {}
        }
    }

    fn work(&self, mut process: Process, number: usize, job: Job) -> Result<()> {
        let (campaign, writer) = (self.campaign(number), process.clone());
        let mut ledger = self
            .ledger
            .ledger(Arc::default())
            .with_files(files_of(&campaign));
        ledger.around_writes = Some(Box::new(move |_: &[Change]| {
            writer.let_others_in();
            Ok(())
        }));
        let options = RunOptions {
            timeout: Some(Duration::from_secs(900)),
            ..RunOptions::default()
        };
        let (mut clock, bounds) = (process.clone(), runner::bounds(&options, process.now()));
        let session = Session {
            campaign: &campaign,
            ledger: &mut ledger,
            api: Api {
                service: &mut process,
                bounds,
            },
            sender: &Sender {
                origin: "simulation".into(),
                tag: "first".into(),
            },
        };
        let (memory, consent) = (Memory::default(), &mut Consent);
        match job {
            Job::Run(rows) => {
                let outcome = carry_out(
                    session,
                    &mut crate::shop::items(&campaign, &catalog(&campaign, 0..rows)),
                    &options,
                    None,
                    consent,
                )?
                .outcome;
                *self.was_close.lock().unwrap() |= outcome.overtaken > 0;
                outcome.error.map_or(Ok(()), Err)
            }
            Job::Render(row) => {
                let (mut single, product) = (
                    Single::new(session, &memory, consent),
                    catalog(&campaign, row..row + 1),
                );
                single.catch_up()?;
                let mut items = crate::shop::items(&campaign, &product);
                single.queue(&mut items)?;
                self.promised
                    .lock()
                    .unwrap()
                    .push((number, *product.row(0).fingerprint()));
                single.finish(&items)
            }
            Job::FinishLeftovers => {
                let mut single = Single::new(session, &memory, consent);
                single.catch_up()?;
                for _ in 0..20 {
                    _ = single.finish_leftovers();
                    let until = clock.now() + Duration::from_secs(3);
                    while clock.now() < until {
                        clock.wait(until);
                    }
                }
                Ok(())
            }
        }
    }
}

fn catalog(campaign: &Campaign, rows: std::ops::Range<usize>) -> Catalog {
    // The last two products share an item.
    let line = |n: usize| format!("S{n},{} {}\n", campaign.name, n.min(PRODUCTS - 2));
    let lines: String = rows.map(line).collect();
    campaign
        .reader
        .read_bytes(format!("sku,title\n{lines}").as_bytes())
        .unwrap()
}

/// Gives whether a run lost a race, and whether the budget was used up.
fn race(seed: u64, is_told: bool) -> [bool; 2] {
    let (mut random, mut switches) = (Rng::with_seed(seed), calm());
    (switches.seed, switches.fail_rate) = (seed, one_of(&mut random, &[0.0, 0.2]));
    (switches.running_jobs, switches.queued_jobs) = (random.u32(1..4), random.u32(..4));
    switches.settle_ms = one_of(&mut random, &[0, 0, 3000]);
    switches.charge_factor = one_of(&mut random, &[1.0, 1.0, 3.0]);
    (switches.busy_rate, switches.reserve_estimate) = (one_of(&mut random, &[0.0, 0.3]), true);
    let (is_model, is_price_right) = (seed.is_multiple_of(2), switches.charge_factor == 1.0);
    let render_micros =
        (if is_model { 60_000.0 } else { 400_000.0 } * switches.charge_factor) as u64;
    let budget =
        (!one_in(&mut random, 3)).then(|| Usd::from_micros(random.u64(2..16) * render_micros));
    let fault_rate = one_of(&mut random, &[0.0, 0.0, 0.3]);
    let race = Race {
        turns: Turns::new(World::new(random.fork(), switches, is_told)),
        ledger: Pool::in_memory(),
        folder: TempDir::new().unwrap(),
        is_model,
        budget,
        promised: Mutex::default(),
        was_close: Mutex::default(),
    };

    for _ in 0..2 {
        let mut state = race.turns.state();
        (state.has_stalls, state.world.fault_rates) =
            (one_in(&mut random, 3), (fault_rate, fault_rate / 6.0));
        drop(state);
        let mut jobs = vec![
            (0, Job::Run(random.usize(1..=PRODUCTS))),
            (0, Job::FinishLeftovers),
        ];
        jobs.extend(random.bool().then(|| (1, Job::Run(random.usize(1..4)))));
        jobs.extend((0..6).map(|_| {
            (
                usize::from(one_in(&mut random, 5)),
                Job::Render(random.usize(..PRODUCTS)),
            )
        }));
        race.together(&jobs, true);
    }
    let mut state = race.turns.state();
    state.has_stalls = false;
    state.world.hang_up();
    state.world.pass_time(FLIGHT_MAX_MS);
    drop(state);
    // A run of no rows collects what the others left, and a server what its own callers did.
    for _ in 0..3 {
        race.together(
            &[(0, Job::FinishLeftovers), (1, Job::FinishLeftovers)],
            false,
        );
        race.together(&[(0, Job::Run(1)), (1, Job::Run(1))], false);
    }

    let (bill, mut titles) = (race.turns.state().world.bill(), HashSet::new());
    let paid = || bill.iter().filter(|render| !render.refunded);
    for render in paid() {
        assert!(
            titles.insert(title_of(&render.item)),
            "paid for twice: {render:#?}"
        );
    }
    let billed: u64 = paid().map(|render| render.usd_micros).sum();
    // Each campaign proves its own price, with one submission.
    let unproven = if is_price_right {
        0
    } else {
        2 * render_micros * if is_model { 1 } else { CHUNK_SIZE }
    };
    assert!(
        budget.is_none_or(|it| billed <= it.micros() + unproven),
        "{billed} was billed under {budget:?}"
    );

    let mut ledger = race.ledger.ledger(Arc::default());
    let histories =
        [0, 1].map(|it| History::read(&mut ledger, &race.campaign(it).scope()).unwrap());
    if fault_rate == 0.0 && (is_price_right || budget.is_none()) {
        for (campaign, item) in &*race.promised.lock().unwrap() {
            let status = histories[*campaign].standing_of(item).status;
            assert!(
                [RowStatus::Done, RowStatus::Failed].contains(&status),
                "a promised product is {status:?}"
            );
        }
        let spent = histories
            .iter()
            .map(|it| ledger.spent(&it.scope, 0).unwrap().captured.micros());
        assert_eq!(spent.sum::<u64>(), billed);
    }
    [
        *race.was_close.lock().unwrap(),
        budget.is_some_and(|it| billed + render_micros > it.micros()),
    ]
}

#[test]
fn single_renders_that_race_each_other_and_a_run_are_paid_for_once() {
    let seeds = crate::seeds(SEEDS_IN_TESTS);
    let (count, mut met, mut failed) = (seeds.clone().count(), [0; 2], Vec::new());
    for seed in seeds {
        match catch_unwind(|| race(seed, count == 1)) {
            Ok(happenings) => (0..2).for_each(|at| met[at] += usize::from(happenings[at])),
            Err(_) => failed.push(seed),
        }
    }
    assert!(
        failed.is_empty(),
        "these seeds failed, which SEEDS=N replays: {failed:?}"
    );
    println!(
        "{count} seeds passed. A run lost a race in {}, and the budget was used up in {}",
        met[0], met[1]
    );
    assert!(count < SEEDS_IN_TESTS.count() || met.iter().all(|&it| it > 0));
}

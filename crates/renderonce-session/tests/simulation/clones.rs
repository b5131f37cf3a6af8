//! Two or three clones of one shop, each with its own ledger, API key and clock. They run, decide,
//! lose their ledgers and pull each other's files, in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Kind, RowIndex, TakeState};
use renderonce_run::decide::{Request, Rows, decide, marks};
use renderonce_run::report::Plan;
use renderonce_run::runner::{Observer, RunOptions};
use renderonce_run::service::{Api, Bounds, Sender, Service};
use renderonce_run::standing::{History, Standing};
use renderonce_session::Session;
use renderonce_session::carry_out::carry_out;

use super::fuse::Crash;
use super::shop::{Shop, title_of};
use super::weather::{self, one_in, one_of};
use super::world::{FLIGHT_MAX_MS, World};

const FILES: [&str; 2] = ["sim.receipts.jsonl", "sim.decisions.jsonl"];
const CLOCK_ERROR_MAX_MS: i64 = 3 * 24 * 3_600_000;

struct Laptop {
    shop: Shop,
    ledger: Ledger,
    clock_ahead_ms: i64,
}

struct Team {
    world: World,
    laptops: Vec<Laptop>,
    /// Whether a clone may run without the others' receipts. Two may then pay for one take.
    runs_unaware: bool,
    /// For each fingerprint, how many decisions have asked for another take.
    asked: BTreeMap<String, usize>,
}

struct Yes;

impl Observer for Yes {
    fn confirm(&mut self, _: &Plan) -> bool {
        true
    }
}

/// Panics if the judge finds a fault. Gives how many renders were bought beyond each item's first.
pub(super) fn live(seed: u64, is_told: bool) -> usize {
    let (mut random, mut switches) = (Rng::with_seed(seed), weather::calm());
    (switches.seed, switches.fail_rate) = (seed, one_of(&mut random, &[0.0, 0.2]));
    let (count, runs_unaware) = (random.usize(2..4), one_in(&mut random, 3));
    let mut world = World::new(random, switches, is_told);
    let laptop = |_| {
        let mut shop = Shop::new(seed % 2, &mut Rng::with_seed(seed));
        (shop.budget, shop.downloads, shop.has_photos) = (None, false, false);
        shop.rows.truncate(3);
        let clock_ahead_ms = world.random.i64(-CLOCK_ERROR_MAX_MS..CLOCK_ERROR_MAX_MS);
        Laptop {
            ledger: world.wiring.new_ledger(&shop.open().0),
            shop,
            clock_ahead_ms,
        }
    };
    let laptops = (0..count).map(laptop).collect();
    let mut team = Team {
        world,
        laptops,
        runs_unaware,
        asked: BTreeMap::new(),
    };
    for _ in 0..team.world.random.usize(8..40) {
        let at = team.world.random.usize(..count);
        team.act(at);
    }
    team.judge()
}

impl Team {
    fn act(&mut self, at: usize) {
        let random = &mut self.world.random;
        let (row, other) = (
            random.usize(..self.laptops[at].shop.rows.len()),
            random.usize(..self.laptops.len()),
        );
        match random.u8(..16) {
            0..4 => {
                let crashes_after = one_in(random, 4).then(|| random.i64(1..30));
                self.run(at, crashes_after);
            }
            4..7 => {
                let file = one_of(random, &FILES);
                self.pull(at, other, file);
            }
            7 => {
                let title = format!("Item {}", random.u8(..5));
                self.world.tell(format!("row {row} is now {title}"));
                self.laptops
                    .iter_mut()
                    .for_each(|it| it.shop.rows[row].1.clone_from(&title));
            }
            8 => {
                self.world.tell(format!("clone {at} loses its ledger"));
                let (campaign, _) = self.laptops[at].shop.open();
                _ = fs::remove_dir_all(campaign.own_folder());
                self.laptops[at].ledger = self.world.wiring.new_ledger(&campaign);
            }
            _ => {
                let kinds = [
                    Kind::Approve,
                    Kind::Reject,
                    Kind::Reject,
                    Kind::Clear,
                    Kind::Keep,
                    Kind::Redo,
                    Kind::Retry,
                    Kind::Settle,
                ];
                let kind = one_of(random, &kinds);
                self.decide(at, row, kind);
            }
        }
    }

    /// A union merge, which here also shuffles the lines and repeats one.
    fn pull(&mut self, at: usize, from: usize, file: &str) {
        self.world
            .tell(format!("clone {at} pulls {file} from {from}"));
        let path = |at: usize| self.laptops[at].shop.open().0.folder().join(file);
        let texts = [at, from].map(|at| fs::read_to_string(path(at)).unwrap_or_default());
        let lines: BTreeSet<&str> = texts
            .iter()
            .flat_map(|text| text.split_inclusive('\n'))
            .collect();
        let mut lines = Vec::from_iter(lines);
        self.world.random.shuffle(&mut lines);
        lines.extend(lines.first().copied());
        fs::write(path(at), lines.concat()).unwrap();
        // The memo goes by a file's length and time, and the paused clock is not the disk's.
        _ = fs::remove_dir_all(self.laptops[at].shop.open().0.own_folder());
    }

    fn sit_down_at(&mut self, at: usize) {
        self.world.api_key = format!("key-{at}");
        self.world.set_clock_in(0, self.laptops[at].clock_ahead_ms);
        self.world.pass_time(FLIGHT_MAX_MS);
    }

    fn run(&mut self, at: usize, crashes_after: Option<i64>) {
        for other in 0..self.laptops.len() {
            if !self.runs_unaware {
                self.pull(at, other, FILES[0]);
            }
        }
        self.sit_down_at(at);
        let Laptop { shop, ledger, .. } = &mut self.laptops[at];
        let ((campaign, catalog), tag) = (shop.open(), self.world.api_key.clone());
        self.world.tell(format!("clone {at} runs {:?}", shop.rows));
        self.world.wiring.crash.set(crashes_after.unwrap_or(0));
        let session = Session {
            campaign: &campaign,
            ledger,
            api: Api {
                service: &mut self.world,
                bounds: Bounds::default(),
            },
            sender: &Sender {
                origin: "simulation".into(),
                tag,
            },
        };
        let run = || {
            carry_out(
                session,
                &mut crate::shop::items(&campaign, &catalog),
                &RunOptions {
                    replace: true,
                    ..RunOptions::default()
                },
                None,
                &mut Yes,
            )
            .map(|it| it.outcome.error)
        };
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(ended) => assert!(matches!(ended, Ok(None)), "{ended:?}"),
            Err(panic) if panic.is::<Crash>() => self.world.happen("crash"),
            Err(panic) => resume_unwind(panic),
        }
        self.world.hang_up();
        self.world.sent.clear();
    }

    fn history(&mut self, at: usize) -> History {
        let Laptop { shop, ledger, .. } = &mut self.laptops[at];
        History::read(ledger, &shop.open().0.scope()).unwrap()
    }

    fn decide(&mut self, at: usize, row: usize, kind: Kind) {
        self.sit_down_at(at);
        let ((_, catalog), mut history) = (self.laptops[at].shop.open(), self.history(at));
        let (standing, ids) = (
            Standing::new(&catalog, &history),
            [catalog.row(row).id().to_owned()],
        );
        let requests = match kind {
            Kind::Approve | Kind::Reject | Kind::Clear => {
                let mut takes = standing
                    .takes_of([RowIndex::new(row)].into_iter())
                    .remove(0);
                takes.retain(|take| history.take(*take).state == TakeState::Done);
                Vec::from_iter(
                    self.world
                        .random
                        .choice(takes)
                        .map(|take| Request::new(kind, RowIndex::new(row), take)),
                )
            }
            _ => marks::requests(kind, &standing, Rows::Ids(&ids)).unwrap_or_default(),
        };
        drop(standing);
        let decided = decide(&catalog, &mut history, &requests, self.world.calendar_ms());
        for (_, decision) in &decided.made {
            self.world
                .tell(format!("clone {at} decides {}", decision.json()));
            if decision.asks.is_some() && kind != Kind::Retry {
                *self.asked.entry(decision.item.to_string()).or_default() += 1;
            }
        }
        let ledger = &mut self.laptops[at].ledger;
        ledger
            .share_decisions(&history)
            .and_then(|()| ledger.apply(&history.scope, &decided.changes()))
            .unwrap();
    }

    /// Each row's status, take and verdict.
    fn rows(&mut self, at: usize) -> Vec<String> {
        let ((_, catalog), history) = (self.laptops[at].shop.open(), self.history(at));
        let standing = Standing::new(&catalog, &history);
        let row = |row| {
            let shown = standing
                .shown(row)
                .map(|it| (history.take_id(history.take(it)), history.verdict(it)));
            format!("{:?} {shown:?}", standing.status(row))
        };
        standing.indexes().map(row).collect()
    }

    fn exchange_and_run(&mut self) -> Vec<Vec<String>> {
        let all = 0..self.laptops.len();
        for at in all.clone() {
            all.clone()
                .for_each(|from| FILES.iter().for_each(|file| self.pull(at, from, file)));
            self.run(at, None);
        }
        let lines = |it: &Laptop| {
            FILES
                .iter()
                .flat_map(|file| fs::read_to_string(it.shop.open().0.folder().join(file)))
                .collect::<String>()
        };
        let distinct =
            |it: &Laptop| Vec::from_iter(BTreeSet::from_iter(lines(it).lines().map(str::to_owned)));
        self.laptops.iter().map(distinct).collect()
    }

    fn judge(mut self) -> usize {
        for _ in 0..3 {
            self.exchange_and_run();
        }
        let (files, bill) = (self.exchange_and_run(), self.world.bill());
        assert!(
            self.exchange_and_run() == files && self.world.bill() == bill,
            "idle runs add lines or renders"
        );
        for at in 1..self.laptops.len() {
            assert_eq!(
                self.rows(at),
                self.rows(0),
                "clones {at} and 0 have the same records, and differ"
            );
        }

        let mut paid: BTreeMap<String, (String, usize)> = BTreeMap::new();
        for render in bill.iter().filter(|it| !it.refunded) {
            let item = renderonce_keys::Fingerprint::of(&render.item).to_string();
            paid.entry(item).or_insert((title_of(&render.item), 0)).1 += 1;
        }
        let buyers = if self.runs_unaware {
            self.laptops.len()
        } else {
            1
        };
        for (item, (title, count)) in &paid {
            let asked = self.asked.get(item).copied().unwrap_or(0);
            assert!(
                *count <= buyers * (1 + asked),
                "{title} was paid for {count} times, after {asked} requests"
            );
        }
        paid.values().map(|(_, count)| count - 1).sum()
    }
}

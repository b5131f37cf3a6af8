//! A user who edits, runs and marks while things go wrong, and then sees the campaign through.

mod ending;
mod marks;
mod mishaps;
mod runs;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;
use renderonce_base::{ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::Kind;
use renderonce_run::service::{Api, Bounds, Sender};
use renderonce_run::standing::History;
use renderonce_session::Session;

use renderonce_sandbox::Switches;

use self::runs::Approval;
use super::fuse::{Crash, FAILED_WRITE};
use super::judge::{Cap, Judge};
use super::shop::Shop;
use super::story::Story;
use super::weather;
use super::world::World;

pub(super) const HOUR_MS: u64 = 3_600_000;

pub(super) struct User {
    pub(super) world: World,
    pub(super) shop: Shop,
    /// The judge is told of each cap in dollars, and the run is not.
    pub(super) leaves_door_open: bool,
    ledger: Ledger,
    judge: Judge,
    caps: Vec<Cap>,
    approval: Option<Approval>,
    /// Each row id with a title that it had when a run started.
    past: HashSet<(String, String)>,
    /// The title and the id of each row that was told to keep an earlier render.
    kept: HashSet<(String, String)>,
    /// The ids of work that the service has forgotten.
    forgotten: HashSet<String>,
    /// The first run after work was last given up. The ledger cannot know all that was spent before.
    written_off_before: Option<usize>,
}

impl User {
    pub(super) fn new(seed: u64, is_told: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let switches = weather::climate(&mut random);
        Self::with(seed, random, switches, is_told)
    }

    pub(super) fn with(seed: u64, mut random: Rng, switches: Switches, is_told: bool) -> Self {
        let shop = Shop::new(seed, &mut random);
        let line = is_told.then(|| format!("{switches:?}\nbudget: {:?}", shop.budget));
        let mut world = World::new(random, switches, is_told);
        line.into_iter().for_each(|line| world.tell(line));
        Self {
            ledger: world.wiring.new_ledger(&shop.open().0),
            world,
            shop,
            leaves_door_open: false,
            judge: Judge::default(),
            caps: Vec::new(),
            approval: None,
            past: HashSet::new(),
            kept: HashSet::new(),
            forgotten: HashSet::new(),
            written_off_before: None,
        }
    }

    pub(super) fn live(mut self) -> Story {
        for _ in 0..self.world.random.usize(2..9) {
            self.run_with_faults();
            for _ in 0..self.world.random.usize(..4) {
                self.act();
            }
        }
        self.see_it_through();
        self.world.story
    }

    fn act(&mut self) {
        let (random, rows) = (&mut self.world.random, &mut self.shop.rows);
        let at = random.usize(..rows.len());
        // Few titles, so that edits are undone and rows come to share an item.
        let title = match random.u8(..12) {
            0 => "Forbidden".to_owned(),
            1 => String::new(),
            _ => format!("Item {}", random.u8(..16)),
        };
        let id = format!("S{}{}", random.u8(..10), random.lowercase());
        match random.u8(..34) {
            0..5 => rows[at].1 = title,
            5..7 => rows.insert(at, (id, title)),
            7 if rows.len() > 1 => drop(rows.remove(at)),
            8 => rows[at].0 = id,
            9 => random.shuffle(rows),
            10 => self.shop.concurrency = random.u32(1..5),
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
                let funds = random.bool().then(|| random.u8(..4).to_string());
                self.world.sandbox.switches_mut().funds_usd = funds;
            }
            14 => self.have_work_forgotten(),
            15..17 => self.retry(),
            17..19 => self.mark(Kind::Redo, Some(at)),
            19 => self.mark(Kind::Keep, None),
            20 => {
                rows[at].1 = title;
                self.mark(Kind::Keep, Some(at));
            }
            21 => self.mark(Kind::Settle, None),
            22..25 => self.review(at),
            25..27 => self.lose_ledger(),
            27 => {
                // The sandbox refuses prices that are far higher still.
                let factor = &mut self.world.sandbox.switches_mut().charge_factor;
                *factor = (*factor * 3.0).min(200.0);
                self.world.happen("price rise");
            }
            28..31 => self.save_plan(),
            _ => {
                let is_careful = random.bool();
                if let Some(doubt) = self.doubts().pop() {
                    self.resolve(&doubt, is_careful);
                }
            }
        }
    }

    fn sender(&self) -> Sender {
        Sender {
            origin: "simulation".into(),
            tag: self.world.api_key.clone(),
        }
    }

    fn history(&mut self, campaign: &Campaign) -> History {
        History::read(&mut self.ledger, &campaign.scope()).unwrap()
    }

    /// Does `work` as one command, which may crash. A failure is given by its code.
    fn command<T>(
        &mut self,
        campaign: &Campaign,
        bounds: Bounds,
        work: impl FnOnce(Session<'_>) -> Result<T>,
    ) -> Result<T, &'static str> {
        let sender = self.sender();
        let session = Session {
            campaign,
            ledger: &mut self.ledger,
            api: Api {
                service: &mut self.world,
                bounds,
            },
            sender: &sender,
        };
        let ended = catch_unwind(AssertUnwindSafe(|| work(session)));
        self.world.hang_up();
        match ended {
            Ok(result) => result.map_err(|error| {
                self.world.tell_aside(&error);
                let is_drawn = error.code() == FAILED_WRITE;
                assert!(
                    is_drawn || error.kind() != ErrorKind::Storage,
                    "a lone runner broke a guard: {error}"
                );
                error.code()
            }),
            Err(panic) if panic.is::<Crash>() => Err("crash"),
            Err(panic) => resume_unwind(panic),
        }
    }

    fn judge_bill(&mut self) {
        if self.judge.judge(&self.world.bill()) {
            self.world.happen("chunk sent whole");
        }
    }

    fn write_off(&mut self) {
        self.written_off_before = Some(self.world.runs);
    }
}

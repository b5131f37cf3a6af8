//! Several processes in one world. Each is a thread, and only one runs at a time: it hands over
//! whenever it waits or writes to the ledger, to one that the seed chooses.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use renderonce_base::system::{Waits, lock};
use renderonce_run::service::{Call, Done, Service, Ticket};

use crate::fuse::Fuse;
use crate::weather::one_in;
use crate::world::World;

/// Longer than a lease lasts.
const STALL_MAX_MS: u64 = 15_000;

pub(super) struct Turns {
    state: Mutex<State>,
    handed_over: Condvar,
}

pub(super) struct State {
    pub(super) world: World,
    /// Whether a process is sometimes held up for seconds, as by a slow disk.
    pub(super) has_stalls: bool,
    /// `None` for one that has ended.
    processes: Vec<Option<Waiting>>,
    callers: HashMap<Ticket, usize>,
    running: Option<usize>,
}

#[derive(Default)]
struct Waiting {
    until: Duration,
    wakes_for_answers: bool,
    answers: Vec<(Ticket, Done)>,
}

impl State {
    /// Lets time pass until some process can go on, and gives it the turn.
    fn choose(&mut self) {
        self.running = loop {
            let waiting = || {
                self.processes
                    .iter()
                    .enumerate()
                    .filter_map(|(at, it)| Some((at, it.as_ref()?)))
            };
            let Some(soonest) = waiting().map(|(_, it)| it.until).min() else {
                break None;
            };
            let is_ready = |it: &Waiting| {
                it.until <= self.world.now() || (it.wakes_for_answers && !it.answers.is_empty())
            };
            let ready: Vec<usize> = waiting()
                .filter(|(_, it)| is_ready(it))
                .map(|it| it.0)
                .collect();
            if !ready.is_empty() {
                break Some(ready[self.world.random.usize(..ready.len())]);
            }
            for (ticket, done) in self.world.wait(soonest) {
                if let Some(caller) = &mut self.processes[self.callers[&ticket]] {
                    caller.answers.push((ticket, done));
                }
            }
        };
    }
}

impl Turns {
    pub(super) fn new(world: World) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new(State {
                world,
                has_stalls: false,
                processes: Vec::new(),
                callers: HashMap::new(),
                running: None,
            }),
            handed_over: Condvar::new(),
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// A process that begins after `delay`, once [`begin`](Self::begin) has been called.
    pub(super) fn add(self: &Arc<Self>, delay: Duration) -> Process {
        let mut state = self.state();
        let until = state.world.now() + delay;
        state.processes.push(Some(Waiting {
            until,
            ..Waiting::default()
        }));
        Process {
            turns: self.clone(),
            number: state.processes.len() - 1,
            crash: Fuse::default(),
            waits: Waits::default(),
        }
    }

    pub(super) fn begin(&self) {
        self.state().choose();
        self.handed_over.notify_all();
    }
}

#[derive(Clone)]
pub(super) struct Process {
    turns: Arc<Turns>,
    number: usize,
    pub(super) crash: Fuse,
    waits: Waits,
}

impl Process {
    pub(super) fn wait_for_turn(&self) {
        let is_others = |state: &mut State| state.running != Some(self.number);
        drop(
            self.turns
                .handed_over
                .wait_while(self.turns.state(), is_others),
        );
    }

    fn hand_over(&self, until: Duration, wakes_for_answers: bool) {
        let mut state = self.turns.state();
        let own = state.processes[self.number].as_mut().unwrap();
        (own.until, own.wakes_for_answers) = (until, wakes_for_answers);
        state.choose();
        if state.running != Some(self.number) {
            drop(state);
            self.turns.handed_over.notify_all();
            self.wait_for_turn();
        }
    }

    /// For either side of a write to the ledger.
    pub(super) fn let_others_in(&self) {
        let mut state = self.turns.state();
        let is_stalled = state.has_stalls && one_in(&mut state.world.random, 40);
        let ms = state
            .world
            .random
            .u64(..if is_stalled { STALL_MAX_MS } else { 20 });
        drop(state);
        self.hand_over(self.now() + Duration::from_millis(ms), false);
        self.crash.crash_point();
    }

    pub(super) fn end(&self, how: String) {
        let mut state = self.turns.state();
        state
            .world
            .tell(format!("process {} ends: {how}", self.number));
        state.processes[self.number] = None;
        drop(state);
        self.turns.begin();
    }
}

impl Service for Process {
    fn now(&self) -> Duration {
        self.turns.state().world.now()
    }

    fn calendar_ms(&self) -> u64 {
        self.turns.state().world.calendar_ms()
    }

    fn jitter(&mut self) -> f64 {
        self.turns.state().world.jitter()
    }

    fn route_of(&self, url: &str) -> Option<String> {
        self.turns.state().world.route_of(url)
    }

    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn ticket(&mut self) -> Ticket {
        let mut state = self.turns.state();
        let ticket = state.world.ticket();
        state.callers.insert(ticket, self.number);
        ticket
    }

    fn start(&mut self, ticket: Ticket, call: Call) {
        self.crash.crash_point();
        self.turns.state().world.start(ticket, call);
        self.crash.crash_point();
    }

    fn wait(&mut self, until: Duration) -> Vec<(Ticket, Done)> {
        self.hand_over(until, true);
        self.crash.crash_point();
        let mut state = self.turns.state();
        std::mem::take(&mut state.processes[self.number].as_mut().unwrap().answers)
    }
}

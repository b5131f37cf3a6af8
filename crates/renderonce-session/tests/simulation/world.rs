//! The clocks and the network between a runner and the sandbox.

mod faults;
mod files;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use renderonce_base::system::Waits;
use renderonce_run::service::{Call, Done, Service, Ticket};
use renderonce_sandbox::{Render, Sandbox, Switches};
use renderonce_sume::{Failure, Outcome, Reply, Request};

use super::fuse::Wiring;
use super::judge::Purchase;
use super::story::Story;

/// A request arrives within this time or never.
pub(super) const FLIGHT_MAX_MS: u64 = 90_000;
const TIMEOUT_MS: u64 = 60_000;
const START_MS: u64 = 1_800_000_000_000;
/// No run of a dozen rows needs so many turns, so one that takes them is stuck.
const TURNS_MAX: u32 = 400_000;

enum Event {
    /// The sandbox gets the request. Without a ticket, nobody gets its answer.
    Arrival {
        request: Request,
        api_key: String,
        ticket: Option<Ticket>,
        /// What it buys, if it turns out to.
        purchase: Option<Purchase>,
    },
    Answer(Ticket, Done),
    /// Somebody sets the user's calendar so far ahead of the true time.
    ClockSet(i64),
}

pub(super) struct World {
    pub(super) sandbox: Sandbox,
    pub(super) random: Rng,
    /// The true time, since 1970.
    pub(super) now_ms: u64,
    pub(super) api_key: String,
    /// The share of submits, and of other requests, that meet a fault.
    pub(super) fault_rates: (f64, f64),
    pub(super) wiring: Wiring,
    /// How many runs have ended.
    pub(super) runs: usize,
    /// The keys that this run has sent, each with the charges that it knew of at the first send.
    pub(super) sent: HashMap<String, Vec<(String, u64)>>,
    pub(super) purchases: Vec<Purchase>,
    pub(super) story: Story,
    calendar_ahead_ms: i64,
    events: BTreeMap<(u64, u64), Event>,
    /// Numbers events and tickets.
    counter: u64,
    turns: u32,
    waits: Waits,
}

impl World {
    pub(super) fn new(random: Rng, switches: Switches, is_told: bool) -> Self {
        Self {
            sandbox: Sandbox::new(switches),
            random,
            now_ms: START_MS,
            api_key: "first".into(),
            fault_rates: (0.0, 0.0),
            wiring: Wiring::default(),
            runs: 0,
            sent: HashMap::new(),
            purchases: Vec::new(),
            story: Story::new(is_told),
            calendar_ahead_ms: 0,
            events: BTreeMap::new(),
            counter: 0,
            turns: 0,
            waits: Waits::default(),
        }
    }

    pub(super) fn tell(&mut self, line: String) {
        self.story.tell(self.now_ms - START_MS, line);
    }

    /// For what may hold a temporary path, and so differs between two tellings of one story.
    pub(super) fn tell_aside(&self, line: &dyn Display) {
        self.story.print(self.now_ms - START_MS, line);
    }

    pub(super) fn happen(&mut self, happening: &'static str) {
        self.story.happen(self.now_ms - START_MS, happening);
    }

    pub(super) fn bill(&mut self) -> Vec<Render> {
        self.sandbox.renders(self.now_ms)
    }

    /// The command has ended, and its faults with it. What it sent is still on its way, and nobody
    /// hears the answers.
    pub(super) fn hang_up(&mut self) {
        (self.turns, self.fault_rates) = (0, (0.0, 0.0));
        self.wiring.crash.set(0);
        self.wiring.failure.set(0);
        self.events.retain(|_, event| match event {
            Event::Arrival { ticket, .. } => {
                *ticket = None;
                true
            }
            Event::Answer(..) | Event::ClockSet(_) => false,
        });
    }

    /// Whether no request is on its way.
    pub(super) fn is_quiet(&self) -> bool {
        !self
            .events
            .values()
            .any(|event| matches!(event, Event::Arrival { .. }))
    }

    pub(super) fn pass_time(&mut self, ms: u64) {
        let until = self.now() + Duration::from_millis(ms);
        while self.now() < until {
            self.wait(until);
        }
    }

    pub(super) fn set_clock_in(&mut self, delay_ms: u64, ahead_ms: i64) {
        self.schedule(delay_ms, Event::ClockSet(ahead_ms));
    }

    fn schedule(&mut self, delay_ms: u64, event: Event) {
        self.counter += 1;
        self.events
            .insert((self.now_ms + delay_ms, self.counter), event);
    }

    fn reply(&self, status: u16, headers: &[(&str, String)], body: String) -> Outcome {
        let header = |name: &str| {
            let header = headers.iter().find(|header| header.0 == name);
            header.map(|header| header.1.as_str())
        };
        let calendar = SystemTime::UNIX_EPOCH + Duration::from_millis(self.calendar_ms());
        Ok(Reply::new(status, header, body, calendar))
    }

    fn send(&mut self, ticket: Ticket, request: Request) {
        let purchase = request.key().map(|key| {
            self.tell(format!("send {key} {}", request.body().unwrap_or_default()));
            let charges = || self.wiring.writes.lock().unwrap().charges.clone();
            Purchase {
                run: self.runs,
                known_charges: self
                    .sent
                    .entry(key.to_string())
                    .or_insert_with(charges)
                    .clone(),
                ..Purchase::default()
            }
        });
        let is_submit = purchase.is_some();
        let (api_key, delay_ms) = (self.api_key.clone(), self.random.u64(1..80));
        let arrival = |ticket| Event::Arrival {
            request,
            api_key,
            ticket,
            purchase,
        };
        let fault_rate = if is_submit {
            self.fault_rates.0
        } else {
            self.fault_rates.1
        };
        if self.random.f64() >= fault_rate {
            return self.schedule(delay_ms, arrival(Some(ticket)));
        }
        let (arrives, outcome) = self.draw_fault(is_submit);
        let (flight_ms, answer_ms) = match outcome {
            // One that times out may arrive after the send that repeats it.
            Err(Failure::Unanswered(_)) => (self.random.u64(..FLIGHT_MAX_MS), TIMEOUT_MS),
            _ => (delay_ms, 2 * delay_ms),
        };
        if arrives {
            self.schedule(flight_ms, arrival(None));
        }
        self.schedule(answer_ms, Event::Answer(ticket, Done::Api(outcome)));
    }

    fn arrive(&mut self, request: &Request, api_key: &str, purchase: Option<Purchase>) -> Outcome {
        let before = purchase.map(|purchase| (purchase, self.sandbox.bill(self.now_ms)));
        let response = self.sandbox.handle(
            self.now_ms,
            &renderonce_sandbox::Request {
                method: if request.body().is_some() {
                    "POST"
                } else {
                    "GET"
                },
                path: request.route(),
                api_key: Some(api_key),
                idempotency_key: request.key().map(|key| key.as_str().as_bytes()),
                body: request.body().unwrap_or_default().as_bytes(),
            },
        );
        if let Some((key, (purchase, before))) = request.key().zip(before) {
            self.tell(format!("the service answers {} to {key}", response.status));
            let after = self.sandbox.bill(self.now_ms);
            let [from, to] = [&before, &after].map(|bill| (bill.renders + bill.refunded) as usize);
            match response.status {
                402 => self.happen("out of funds"),
                400 => self.happen("refused item"),
                _ if before.replays < after.replays => self.happen("replay"),
                _ => {}
            }
            if from < to {
                let is_above_estimate = self.sandbox.switches_mut().charge_factor > 1.0;
                self.purchases.push(Purchase {
                    renders: from..to,
                    is_above_estimate,
                    ..purchase
                });
            }
        }
        let body = String::from_utf8(response.body).unwrap();
        self.reply(response.status, &response.headers, body)
    }
}

impl Service for World {
    fn now(&self) -> Duration {
        Duration::from_millis(self.now_ms - START_MS)
    }

    fn calendar_ms(&self) -> u64 {
        self.now_ms.saturating_add_signed(self.calendar_ahead_ms)
    }

    fn jitter(&mut self) -> f64 {
        self.random.f64()
    }

    fn route_of(&self, url: &str) -> Option<String> {
        url.strip_prefix("http://127.0.0.1:1").map(str::to_owned)
    }

    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn ticket(&mut self) -> Ticket {
        self.counter += 1;
        Ticket(self.counter)
    }

    fn start(&mut self, ticket: Ticket, call: Call) {
        self.wiring.crash.crash_point();
        let done = match call {
            Call::Api(request) => {
                self.send(ticket, request);
                None
            }
            Call::Put(place, file) => Some(Done::Checked(self.put(&place, &file))),
            Call::Probe(url) => Some(Done::Checked(self.get(&url).map(drop))),
            Call::Download(wanted) => Some(Done::Downloaded(self.download(wanted))),
        };
        if let Some(done) = done {
            let delay_ms = self.random.u64(1..200);
            self.schedule(delay_ms, Event::Answer(ticket, done));
        }
        self.wiring.crash.crash_point();
    }

    fn wait(&mut self, until: Duration) -> Vec<(Ticket, Done)> {
        self.turns += 1;
        assert!(self.turns < TURNS_MAX, "the runner is stuck");
        let until_ms = START_MS + until.as_nanos().div_ceil(1_000_000) as u64;
        while let Some(next) = self
            .events
            .first_entry()
            .filter(|next| next.key().0 <= until_ms)
        {
            self.now_ms = next.key().0;
            match next.remove() {
                Event::Arrival {
                    request,
                    api_key,
                    ticket,
                    purchase,
                } => {
                    let outcome = self.arrive(&request, &api_key, purchase);
                    if let Some(ticket) = ticket {
                        let delay_ms = self.random.u64(1..80);
                        self.schedule(delay_ms, Event::Answer(ticket, Done::Api(outcome)));
                    }
                }
                Event::Answer(ticket, done) => {
                    self.wiring.crash.crash_point();
                    return vec![(ticket, done)];
                }
                Event::ClockSet(ahead_ms) => {
                    self.calendar_ahead_ms = ahead_ms;
                    self.happen("clock set");
                }
            }
        }
        self.now_ms = self.now_ms.max(until_ms);
        Vec::new()
    }
}

//! The clock and the network between a runner and the sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use renderonce_sandbox::{Sandbox, Switches};
use renderonce_sume::{Failure, Outcome, Reply, Request};
use serde_json::json;

use super::fuse::Fuse;
use crate::service::{Call, Done, Service};

/// A request arrives within this time or never.
pub(super) const FLIGHT_MAX_MS: u64 = 90_000;
const TIMEOUT_MS: u64 = 60_000;
/// No run of a dozen rows needs so many turns, so one that takes them is stuck.
const TURNS_MAX: u32 = 200_000;

/// Answers that say that the request created nothing: status, code, retryable.
const HARMLESS: [(u16, &str, bool); 13] = [
    (429, "rate_limited", true),
    (429, "queue_full", true),
    (400, "concurrency_limit_reached", false),
    (503, "provider_capacity_exceeded", true),
    (401, "unauthorized", false),
    (404, "not_found", false),
    (413, "payload_too_large", false),
    (402, "insufficient_credits", false),
    (403, "api_key_spend_limit_exceeded", false),
    (422, "invalid_request", false),
    (503, "provider_not_configured", false),
    (502, "provider_submission_failed", false),
    (409, "idempotency_conflict", false),
];

/// Answers that may come before or after the request takes effect.
const DOUBTFUL: [(u16, &str, bool); 6] = [
    (500, "", false),
    (503, "overloaded", true),
    (502, "provider_submission_failed", true),
    (408, "", false),
    (307, "", false),
    (409, "request_in_progress", false),
];

/// What happened, in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Story {
    happenings: BTreeSet<&'static str>,
    lines: Vec<String>,
    is_told: bool,
}

impl Story {
    pub(super) fn contains(&self, happening: &str) -> bool {
        self.happenings.contains(happening)
    }
}

enum Event {
    /// The sandbox gets the request. Without a ticket, nobody gets its answer.
    Arrival {
        request: Request,
        api_key: String,
        ticket: Option<u64>,
    },
    Answer(u64, Outcome),
}

pub(super) struct World {
    pub(super) sandbox: Sandbox,
    pub(super) random: Rng,
    pub(super) now_ms: u64,
    pub(super) api_key: String,
    /// The share of submits, and of other requests, that meet a fault.
    pub(super) fault_rates: (f64, f64),
    pub(super) crash: Fuse,
    /// How many submits have left the runner.
    pub(super) sent: usize,
    pub(super) story: Story,
    events: BTreeMap<(u64, u64), Event>,
    scheduled: u64,
    turns: u32,
}

impl World {
    pub(super) fn new(random: Rng, switches: Switches, is_told: bool) -> Self {
        Self {
            sandbox: Sandbox::new(switches),
            random,
            now_ms: 1_800_000_000_000,
            api_key: "first".into(),
            fault_rates: (0.0, 0.0),
            crash: Fuse::default(),
            sent: 0,
            story: Story {
                is_told,
                ..Story::default()
            },
            events: BTreeMap::new(),
            scheduled: 0,
            turns: 0,
        }
    }

    pub(super) fn tell(&mut self, line: String) {
        if self.story.is_told {
            println!("{:>12} ms  {line}", self.now_ms - 1_800_000_000_000);
        }
        self.story.lines.push(line);
    }

    pub(super) fn happen(&mut self, happening: &'static str) {
        self.story.happenings.insert(happening);
        self.tell(happening.to_owned());
    }

    /// The runner is gone. What it sent is still on its way, and nobody hears the answers.
    pub(super) fn hang_up(&mut self) {
        self.turns = 0;
        self.events.retain(|_, event| match event {
            Event::Arrival { ticket, .. } => {
                *ticket = None;
                true
            }
            Event::Answer(..) => false,
        });
    }

    /// Whether no request is on its way.
    pub(super) fn is_quiet(&self) -> bool {
        self.events.is_empty()
    }

    pub(super) fn pass_time(&mut self, ms: u64) {
        let until = self.now() + Duration::from_millis(ms);
        while self.now() < until {
            self.wait(until);
        }
    }

    fn schedule(&mut self, delay_ms: u64, event: Event) {
        self.scheduled += 1;
        self.events
            .insert((self.now_ms + delay_ms, self.scheduled), event);
    }

    fn reply(&self, status: u16, headers: &[(&str, String)], body: String) -> Outcome {
        let header = |name: &str| {
            headers
                .iter()
                .find(|header| header.0 == name)
                .map(|header| header.1.as_str())
        };
        Ok(Reply::new(
            status,
            header,
            body,
            SystemTime::UNIX_EPOCH + self.now(),
        ))
    }

    fn error(&mut self, answers: &[(u16, &str, bool)]) -> Outcome {
        let (status, code, retryable) = answers[self.random.usize(..answers.len())];
        self.reply(
            status,
            &[],
            json!({"error": {"code": code, "retryable": retryable}}).to_string(),
        )
    }

    /// Whether the request arrives, and what the runner gets in the place of its answer.
    fn draw_fault(&mut self, is_submit: bool) -> (bool, Outcome) {
        let silence = || Err(Failure::Unanswered("timed out".into()));
        let (happening, arrives, outcome) = match self.random.u8(..20) {
            0..3 => ("lost request", false, silence()),
            3..8 => ("lost answer", true, silence()),
            8 => (
                "unreadable answer",
                true,
                self.reply(200, &[], "<html>".into()),
            ),
            9 => (
                "no connection",
                false,
                Err(Failure::NeverOpened("refused".into())),
            ),
            10..13 => ("doubtful answer", self.random.bool(), self.error(&DOUBTFUL)),
            _ => ("harmless answer", false, self.error(&HARMLESS)),
        };
        if is_submit {
            self.happen(happening);
            self.tell(format!(
                "  arrives: {arrives}; {:?}",
                outcome.as_ref().map(Reply::body)
            ));
        }
        (arrives, outcome)
    }

    fn arrive(&mut self, request: &Request, api_key: &str) -> Outcome {
        let replays = request
            .key()
            .map(|_| self.sandbox.bill(self.now_ms).replays);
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
        if let Some(key) = request.key() {
            self.tell(format!("the service answers {} to {key}", response.status));
            match response.status {
                402 => self.happen("out of funds"),
                400 => self.happen("refused item"),
                _ if replays < Some(self.sandbox.bill(self.now_ms).replays) => {
                    self.happen("replay")
                }
                _ => {}
            }
        }
        self.reply(
            response.status,
            &response.headers,
            String::from_utf8(response.body).unwrap(),
        )
    }
}

impl Service for World {
    fn now(&self) -> Duration {
        Duration::from_millis(self.now_ms)
    }

    fn jitter(&mut self) -> f64 {
        self.random.f64()
    }

    fn route_of(&self, url: &str) -> Option<String> {
        url.strip_prefix("http://127.0.0.1:1").map(str::to_owned)
    }

    fn start(&mut self, ticket: u64, call: Call) {
        self.crash.crash_point();
        let Call::Api(request) = call else {
            panic!("the simulation moves no files")
        };
        let is_submit = request.key().is_some();
        if let Some(key) = request.key() {
            self.tell(format!("send {key} {}", request.body().unwrap_or_default()));
            self.sent += 1;
        }
        let (api_key, delay_ms) = (self.api_key.clone(), self.random.u64(1..80));
        if self.random.f64()
            < if is_submit {
                self.fault_rates.0
            } else {
                self.fault_rates.1
            }
        {
            let (arrives, outcome) = self.draw_fault(is_submit);
            let is_silent = matches!(outcome, Err(Failure::Unanswered(_)));
            if arrives {
                // One that times out may arrive after the send that repeats it.
                let delay_ms = if is_silent {
                    self.random.u64(..FLIGHT_MAX_MS)
                } else {
                    delay_ms
                };
                self.schedule(
                    delay_ms,
                    Event::Arrival {
                        request,
                        api_key,
                        ticket: None,
                    },
                );
            }
            self.schedule(
                if is_silent { TIMEOUT_MS } else { 2 * delay_ms },
                Event::Answer(ticket, outcome),
            );
        } else {
            self.schedule(
                delay_ms,
                Event::Arrival {
                    request,
                    api_key,
                    ticket: Some(ticket),
                },
            );
        }
        self.crash.crash_point();
    }

    fn wait(&mut self, until: Duration) -> Vec<(u64, Done)> {
        self.turns += 1;
        assert!(self.turns < TURNS_MAX, "the runner is stuck");
        let until_ms = until.as_nanos().div_ceil(1_000_000) as u64;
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
                } => {
                    let outcome = self.arrive(&request, &api_key);
                    if let Some(ticket) = ticket {
                        let delay_ms = self.random.u64(1..80);
                        self.schedule(delay_ms, Event::Answer(ticket, outcome));
                    }
                }
                Event::Answer(ticket, outcome) => {
                    self.crash.crash_point();
                    return vec![(ticket, Done::Api(outcome))];
                }
            }
        }
        self.now_ms = self.now_ms.max(until_ms);
        Vec::new()
    }
}

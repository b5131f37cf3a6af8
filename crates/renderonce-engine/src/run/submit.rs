//! Claiming and sending: the only code that spends.

mod answers;

use std::collections::VecDeque;

use renderonce_sume::{Request, Routes, Usd};

use super::RESUME;
use super::runner::Runner;
use super::schedule::Task;
use super::spending::{TariffId, Verdict};
use crate::campaign::Target;
use crate::doubt::{Replay, resolve_hint};
use crate::error::Result;
use crate::ledger::{FirstSend, NewTake, Payload, Step, Submission};
use crate::plan::Drawn;
use crate::plan::changes::with_urls;
use crate::plan::chunks::Chunk;
use crate::plan::price::Prices;
use crate::results::receipts::ReceiptLog;
use crate::service::Call;
use crate::{Campaign, Error, ErrorKind};

/// The smallest account's room for jobs, used until the service tells its own.
const JOBS_AT_FIRST: usize = 12;
/// Nothing more is claimed while so many results wait to be read.
const READS_WAITING_MAX: usize = 2000;

pub(super) struct Submitter {
    chunks: VecDeque<Chunk>,
    /// Open submissions from earlier runs, to be sent before any chunk.
    doubts: VecDeque<usize>,
    route: String,
    prices: Prices,
    receipts: Option<ReceiptLog>,
    /// How many submissions may be with the service at once.
    window: usize,
    sending: usize,
    doubts_sending: usize,
    /// The service has accepted one, and none has gone unanswered since. Until
    /// then they go one at a time, so that a wrong guess about the wire costs one.
    is_proven: bool,
    /// Submissions whose success could not be read. Nothing new goes while there is one.
    unreadable: Vec<String>,
    doubts_in_a_row: u32,
    refusals_in_a_row: u32,
    busy_in_a_row: u32,
}

pub(super) struct Sending {
    payload: Payload,
    /// `None` for a doubt from an earlier run.
    chunk: Option<Chunk>,
    failures: u32,
}

impl Submitter {
    pub(super) fn new(campaign: &Campaign) -> Self {
        Self {
            chunks: VecDeque::new(),
            doubts: VecDeque::new(),
            route: String::new(),
            prices: Prices::Unknown,
            receipts: None,
            window: match campaign.target {
                Target::Format { open_queues, .. } => open_queues,
                Target::Model { .. } => JOBS_AT_FIRST,
            },
            sending: 0,
            doubts_sending: 0,
            is_proven: false,
            unreadable: Vec::new(),
            doubts_in_a_row: 0,
            refusals_in_a_row: 0,
            busy_in_a_row: 0,
        }
    }
}

impl Runner<'_> {
    pub(super) fn add_plan(
        &mut self,
        drawn: Drawn,
        route: String,
        receipts: ReceiptLog,
    ) -> Result<()> {
        self.add_uploads(&drawn.chunks)?;
        self.progress.total += drawn.plan.renders;
        let unreadable = self
            .history
            .snapshot
            .submissions
            .iter()
            .filter(|submission| submission.is_unreadable);
        self.submitter.unreadable = unreadable
            .map(|submission| submission.key.to_string())
            .collect();
        self.submitter.chunks = drawn.chunks.into();
        self.submitter.route = route;
        self.submitter.prices = drawn.prices;
        self.submitter.receipts = Some(receipts);
        for (index, payload) in drawn.replays {
            let id = self.reopen(index)?;
            self.get(id).sending = Some(Sending {
                payload,
                chunk: None,
                failures: 0,
            });
            self.submitter.doubts.push_back(id);
        }
        Ok(())
    }

    pub(super) fn has_plan_left(&self) -> bool {
        self.error.is_none()
            && !(self.submitter.chunks.is_empty() && self.submitter.doubts.is_empty())
    }

    /// Whether some of the plan is left, and the window has room for it.
    pub(super) fn has_room(&self) -> bool {
        self.has_plan_left() && self.slots_taken < self.submitter.window
    }

    /// Whether some of the plan waits for the rate limit alone.
    pub(super) fn waits_to_write(&self) -> bool {
        self.has_room() && self.schedule.writes_open(self.now).is_some()
    }

    /// Queues the next submission to be sent, if one may go now.
    pub(super) fn submit_next(&mut self) -> bool {
        let submitter = &self.submitter;
        if !self.has_plan_left()
            || !self.schedule.may_write(self.now)
            || (!submitter.is_proven && submitter.sending > 0)
        {
            return false;
        }
        // A doubt is most likely running already, so it waits for no slot.
        if let Some(id) = self.submitter.doubts.pop_front() {
            let body = self.open[&id]
                .sending
                .as_ref()
                .map_or("", |sending| &sending.payload.body);
            let tariff = self.spending.tariff(|| self.submitter.prices.of(body));
            self.submitter.doubts_sending += 1;
            self.begin(id, tariff);
            return true;
        }
        if self.submitter.doubts_sending > 0 {
            return false;
        }
        if let Some(key) = self.submitter.unreadable.first().cloned() {
            self.stop(unreadable(&key));
            return false;
        }

        let chunk = &self.submitter.chunks[0];
        let has_room = self.has_room() && self.schedule.reads_waiting() < READS_WAITING_MAX;
        if !has_room || !self.transfers.has_urls_for(chunk, self.parts.catalog) {
            return false;
        }
        let tariff = self.spending.tariff(|| {
            self.submitter
                .prices
                .of(chunk.first(self.parts.catalog).item())
        });
        match tariff.map_or(Verdict::Go, |tariff| {
            self.spending.verdict(tariff, chunk.entries.len())
        }) {
            Verdict::Wait => return false,
            Verdict::Stop => {
                let message = format!(
                    "the real charges, ${} so far, would pass --max-usd with the next submission",
                    self.spending.settled()
                );
                self.stop(
                    Error::new(ErrorKind::Funds, "over_cap", message)
                        .with_hint(format!("raise the cap: {RESUME}")),
                );
                return false;
            }
            Verdict::Go => {}
        }
        let Some(chunk) = self.submitter.chunks.pop_front() else {
            return false;
        };
        let id = self.claim(chunk);
        self.begin(id, tariff);
        true
    }

    fn claim(&mut self, chunk: Chunk) -> usize {
        let rows = || {
            chunk
                .entries
                .iter()
                .map(|entry| (entry.take, entry.row(self.parts.catalog)))
        };
        let mut items: Vec<String> = rows()
            .map(|(_, row)| with_urls(row, &self.transfers.urls))
            .collect();
        let count = items.len() as u32;
        let body = match self.parts.engine.campaign.target {
            Target::Format { concurrency, .. } => Routes::create_body(concurrency, &items),
            Target::Model { .. } => items.swap_remove(0),
        };
        let payload = Payload {
            route: self.submitter.route.clone(),
            body,
        };
        let by_position = rows()
            .map(|(number, row)| Some((*row.fingerprint(), number)))
            .collect();
        let takes = (0..).zip(rows()).map(|(position, (number, row))| NewTake {
            position,
            fingerprint: *row.fingerprint(),
            number,
            row_id: row.id().to_owned(),
        });
        let claim = Step::Claim {
            payload: payload.clone(),
            items: count,
            takes: takes.collect(),
        };

        let submission = Submission::claimed(chunk.key.clone(), count);
        let id = self.add_open(submission, by_position);
        self.get(id).sending = Some(Sending {
            payload,
            chunk: Some(chunk),
            failures: 0,
        });
        self.step(id, claim);
        id
    }

    fn begin(&mut self, id: usize, tariff: Option<TariffId>) {
        let items = self.open[&id].takes.len();
        if let Some(tariff) = tariff {
            self.spending.claim(tariff, items);
            self.get(id).unsettled = Some((tariff, items));
        }
        self.set_slot(id, true);
        self.submitter.sending += 1;
        self.schedule.add(Task::Send(id));
    }

    /// Counts a send and gives its call, unless the submission may not be sent.
    pub(super) fn send(&mut self, id: usize) -> Option<Call> {
        let sender = self.parts.sender;
        let replay = Replay {
            now: self.now,
            window: self.parts.engine.campaign.replay_window,
            sender: Some(sender),
        };
        if self.error.is_some() || replay.bar(&self.open[&id].submission).is_some() {
            self.leave(id);
            return None;
        }
        let send = FirstSend {
            at_ms: self.now.as_millis() as u64,
            sender: sender.tag.clone(),
        };
        self.step(
            id,
            Step::CountUp {
                send,
                origin: sender.origin.clone(),
            },
        );
        let open = &self.open[&id];
        let Payload { route, body } = &open.sending.as_ref()?.payload;
        Some(Call::Api(Request::submit(
            route,
            &open.submission.key,
            body,
        )))
    }

    fn end_sending(&mut self, id: usize) {
        if let Some(sending) = self.get(id).sending.take() {
            self.submitter.sending -= 1;
            self.submitter.doubts_sending -= usize::from(sending.chunk.is_none());
        }
    }

    /// Sends `id` no more in this run. With a count of 0 it will be withdrawn;
    /// otherwise it stays in doubt, and counts as paid for.
    pub(super) fn leave(&mut self, id: usize) {
        self.end_sending(id);
        let is_free = self.open[&id].submission.unanswered == 0;
        self.close(id, is_free.then_some(Usd::ZERO));
    }
}

fn unreadable(key: &str) -> Error {
    let message = format!(
        "the service took {key}, but its answer holds no id, so nothing new is sent to this target"
    );
    Error::new(ErrorKind::Service, "unreadable_answer", message).with_hint(format!(
        "`renderonce doctor` checks the routes, and the ledger keeps the reply. To go on, {}",
        resolve_hint(key)
    ))
}

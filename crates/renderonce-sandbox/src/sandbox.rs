//! The service's logic: a request and a time go in, and an answer comes out.

mod account;
mod artifacts;
mod costs;
mod faults;
mod formats;
mod job_list;
mod jobs;
mod media;
mod submit;
mod uploads;

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::bill::{Bill, Render};
use crate::books::{Books, Status, Submission, Work};
use crate::digest::digest;
use crate::event::{Counter, Event, Mishap};
use crate::models::{MODELS, Model};
use crate::openapi;
use crate::route::{FormatNames, Route};
use crate::shelf::Shelf;
use crate::switches::{Amounts, Switches};
use crate::wire::{Answer, Failure, Request, Response};
use crate::words::{FormatMembers, Words};
use account::RateWindow;
pub(crate) use media::{no_such_file, storage_error};

/// The stand-in's logic, with no clock, thread or I/O.
///
/// The same switches, requests and times give the same answers. Times are milliseconds from
/// any start; one that is earlier than the last counts as the last.
#[derive(Debug)]
pub struct Sandbox {
    switches: Switches,
    amounts: Amounts,
    books: Books,
    pub(crate) api_origin: String,
    pub(crate) media_origin: String,
    /// Lines for the journal that its keeper has yet to take, if there is a journal.
    pub(crate) unsaved: Option<Vec<u8>>,
    pub(crate) shelf: Shelf,
    requests: u64,
    writes: RateWindow,
    reads: RateWindow,
}

impl Sandbox {
    /// An empty sandbox. Its URLs name `http://127.0.0.1:1`, and `http://127.0.0.1:2` for media.
    pub fn new(switches: Switches) -> Self {
        Self {
            switches,
            amounts: Amounts::default(),
            books: Books::new(),
            api_origin: "http://127.0.0.1:1".to_owned(),
            media_origin: "http://127.0.0.1:2".to_owned(),
            unsaved: None,
            shelf: Shelf::default(),
            requests: 0,
            writes: RateWindow::default(),
            reads: RateWindow::default(),
        }
    }

    /// The switches. While one has a bad value, every request gets a 500 that names it.
    pub fn switches_mut(&mut self) -> &mut Switches {
        &mut self.switches
    }

    /// Answers a request to the API.
    pub fn handle(&mut self, now_ms: u64, request: &Request<'_>) -> Response {
        self.advance(now_ms);
        self.requests += 1;
        let request_id = format!("req_{:08x}", self.requests);
        let mut extras = Extras::default();
        let mut answer = self.answer(request, &mut extras);
        if self.switches.waits_in_details {
            answer = answer.map_err(Failure::wait_in_details);
        }
        let mut response = answer.unwrap_or_else(|failure| failure.response(&request_id));
        response.headers.append(&mut extras.headers);
        response.headers.push(("x-sume-request-id", request_id));
        response.lost = extras.lost;
        response.delay_ms = extras.delay_ms;
        response
    }

    /// The bill at that time.
    pub fn bill(&mut self, now_ms: u64) -> Bill {
        self.advance(now_ms);
        self.books.bill.clone()
    }

    /// Every item accepted by that time, oldest first, refunded and forgotten ones included.
    pub fn renders(&mut self, now_ms: u64) -> Vec<Render> {
        self.advance(now_ms);
        let line = |(place, work): (usize, &Work)| {
            let Submission {
                id,
                order,
                accepted_ms,
                work: places,
                ..
            } = self.submission_of(work);
            Render {
                id: work.id.clone(),
                submission_id: id.clone(),
                index: place - places.start,
                key: order.key.clone(),
                target: order.target.clone(),
                item: work.item.json.clone(),
                status: Words::USUAL.of(work.status, order.kind).to_owned(),
                refunded: work.status.is_refunded(),
                usd_micros: work.item.usd_micros,
                accepted_ms: *accepted_ms,
                ended_ms: work.ended_ms,
                settled_ms: work.settled_ms,
                duration_ms: work.item.duration_ms,
                url: (work.status == Status::Completed)
                    .then(|| self.lasting_url(work, work.item.look.first_file())),
            }
        };
        self.books.work.iter().enumerate().map(line).collect()
    }

    /// Makes a queue (with its runs) or a job answer 404, and frees its key. It stays on the bill.
    pub fn forget(&mut self, id: &str) {
        self.record(Event::Forgotten { id: id.to_owned() });
    }

    /// Forgets every idempotency key, so that a replay is billed again. Queues and jobs can still
    /// be read, and jobs are still listed with their keys.
    pub fn forget_keys(&mut self) {
        self.record(Event::KeysForgotten);
    }

    pub(crate) fn advance(&mut self, now_ms: u64) {
        self.books.advance(now_ms);
        if self.books.job_window() != u64::from(self.switches.running_jobs) {
            self.record(Event::JobWindow(self.switches.running_jobs));
        }
        if self.books.settle_ms != self.switches.settle_ms {
            self.record(Event::SettleMs(self.switches.settle_ms));
        }
    }

    pub(crate) fn now_ms(&self) -> u64 {
        self.books.now_ms
    }

    /// Applies one line of a journal.
    pub(crate) fn replay(&mut self, line: &[u8]) -> serde_json::Result<()> {
        let (at_ms, event) = serde_json::from_slice(line)?;
        self.books.advance(at_ms);
        self.books.apply(event);
        // Faults are drawn by request number: a restart must not meet the same ones again.
        self.requests += 1;
        Ok(())
    }

    pub(crate) fn count(&mut self, counter: Counter) {
        self.record(Event::Counted(counter));
    }

    fn record(&mut self, event: Event) {
        if let Some(lines) = &mut self.unsaved {
            serde_json::to_writer(&mut *lines, &(self.books.now_ms, &event))
                .expect("events have only text for member names");
            lines.push(b'\n');
        }
        self.books.apply(event);
    }

    fn answer(&mut self, request: &Request<'_>, extras: &mut Extras) -> Answer {
        let checked = self.switches.check();
        self.amounts = checked.map_err(|message| Failure::new(500, "bad_switch", message))?;
        let route = Route::find(request.method, request.path, &self.format_names())
            .ok_or_else(|| Failure::not_found("route"))?;
        if matches!(route, Route::Estimate) {
            extras.delay_ms = self.switches.estimate_delay_ms;
        }
        if route.needs_no_key() {
            return self.dispatch(&route, request);
        }
        if route.is_submit() {
            self.count(Counter::Submit);
            extras.delay_ms = self.switches.answer_delay_ms;
        }
        account::admit(&route, request.api_key)?;
        self.spend_budget(request.method, &mut extras.headers)?;
        let late_error = self.draw_faults(&route)?;
        let answer = self.dispatch(&route, request);
        extras.lost = route.is_submit() && self.chance("lose", self.switches.lose_answer_rate);
        late_error.map_or(answer, Err)
    }

    fn dispatch(&mut self, route: &Route<'_>, request: &Request<'_>) -> Answer {
        let data = match route {
            Route::OpenApi => {
                let document = openapi::document(&self.api_origin, &self.switches);
                return Ok(Response::json(200, &document));
            }
            Route::CreateQueue { format } => return self.create_queue(format, request),
            Route::Generate(route) => return self.generate(route, request),
            Route::Catalog => {
                let models: Value = MODELS.iter().map(|model| self.model_view(model)).collect();
                json!({ "currency": "USD", "models": models })
            }
            Route::Model(id) => self.model_view(Model::find(id)?),
            Route::Estimate => self.estimate(request.body)?,
            Route::OpenBalance => json!({ "balance_usd_micros": self.available_micros() }),
            Route::Balance => self.balance(),
            Route::Queue(id) => self.queue(id)?,
            Route::Run(id) => self.run(id)?,
            Route::CancelRun(id) => self.cancel_run(id)?,
            Route::Jobs { query } => self.list_jobs(query)?,
            Route::Job(id) => self.job(id)?,
            Route::JobStatus(id) => self.job_status(id)?,
            Route::JobResult(id) => self.job_result(id)?,
            Route::CancelJob(id) => self.cancel_job(id)?,
            Route::UploadUrl => self.offer_file(request.body)?,
            Route::AssetUploadUrl => self.offer_asset(request.body)?,
            Route::CompleteAsset(id) => self.complete_asset(id)?,
        };
        Ok(Response::data(200, data))
    }

    fn format_names(&self) -> FormatNames {
        FormatNames::new(self.switches.format_routes.as_deref())
    }

    fn format_members(&self) -> FormatMembers {
        FormatMembers::new(self.switches.format_replies)
    }

    /// What replies call the status of a job or a run.
    fn status_word(&self, work: &Work) -> &'static str {
        let kind = self.submission_of(work).order.kind;
        if work.status == Status::Canceled && work.item.mishap == Some(Mishap::Canceled) {
            return Words::OTHER.of(work.status, kind);
        }
        Words::new(&self.switches, kind).of(work.status, kind)
    }

    fn submission_of(&self, work: &Work) -> &Submission {
        &self.books.submissions[work.submission]
    }

    /// A job or a run that the service still knows.
    fn known_work(&self, id: &str, kind: &str) -> Result<&Work, Failure> {
        let work = self
            .books
            .find_work(id)
            .map(|place| &self.books.work[place]);
        work.filter(|work| id.starts_with(kind) && !self.submission_of(work).forgotten)
            .ok_or_else(|| Failure::not_found(kind))
    }

    /// A tenth of a render's time, up to the 2 seconds that Sume usually asks for.
    fn poll_hint_seconds(&self, finished: bool) -> Option<f64> {
        (!finished).then(|| (self.switches.latency_ms as f64 / 10_000.0).min(2.0))
    }

    /// Sets this request's ids apart from those of other sandboxes.
    fn tag(&self, about: &[u8]) -> u32 {
        let numbers = [self.switches.seed, self.requests, self.books.now_ms].map(u64::to_le_bytes);
        digest(&[numbers.as_flattened(), about]) as u32
    }
}

/// What an answer carries whether it is data or an error.
#[derive(Default)]
struct Extras {
    headers: Vec<(&'static str, String)>,
    lost: bool,
    delay_ms: u64,
}

/// Whether a switch that picks items by their text picks this one.
fn picks(switch: &Option<String>, item: &str) -> bool {
    switch.as_ref().is_some_and(|text| item.contains(text))
}

fn work_error(work: &Work) -> Value {
    if work.status != Status::Failed {
        return Value::Null;
    }
    let is_unreadable = work.item.mishap == Some(Mishap::UnreadableMedia);
    let (code, message) = if is_unreadable {
        ("media_unreadable", "A file cannot be read from its URL.")
    } else {
        (
            "generation_failed",
            "The sandbox was told to fail this render.",
        )
    };
    json!({ "code": code, "message": message, "public_reason": code, "retryable": !is_unreadable })
}

fn timestamp(ms: u64) -> String {
    const END_OF_YEAR_9999_MS: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(ms.min(END_OF_YEAR_9999_MS));
    humantime::format_rfc3339_millis(time).to_string()
}

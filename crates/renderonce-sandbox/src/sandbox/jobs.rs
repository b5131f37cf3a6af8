//! Model jobs, and the account's capacity for them.

use serde_json::{Value, json};

use super::submit::{Submitted, Valid};
use super::{Sandbox, timestamp, work_error};
use crate::books::{Status, Work};
use crate::event::{Counter, Event, Kind};
use crate::models::{Model, Router};
use crate::money::{MICROS_PER_CENT, usd};
use crate::schema;
use crate::wire::{Answer, Failure, Request, Response, field_error};

/// Both routers share their keys. No Format has this name, for it lacks a `/`.
const KEY_SCOPE: &str = "jobs";
const DEFAULT_PAGE: usize = 20;
const LARGEST_PAGE: usize = 100;

impl Sandbox {
    pub(super) fn generate(&mut self, router: Router, request: &Request<'_>) -> Answer {
        let Submitted { place, replayed } = self.submit(KEY_SCOPE, request, |sandbox, body| {
            sandbox.validate_job(router, body)
        })?;
        let job = &self.books.work[self.books.submissions[place].work.start];
        let mut data = self.job_actions(job);
        data["job"] = self.job_view(job);
        if !replayed {
            data["job"]["usage_summary"] = Value::Null;
        }
        data["idempotency_hit"] = replayed.into();
        data["usage"] = json!({ "usd": usd(job.item.usd_micros) });
        data["generation_limits"] = json!({
            "concurrency_limit": self.switches.running_jobs,
            "queued_jobs_limit": self.switches.queued_jobs,
            "active_generation_jobs": self.books.running_jobs(),
            "queued_generation_jobs": self.books.open_jobs - self.books.running_jobs(),
            "queue_capacity_remaining": self.capacity_remaining(),
        });
        Ok(Response::data(
            if job.status.is_terminal() { 200 } else { 202 },
            data,
        ))
    }

    fn validate_job(&mut self, router: Router, body: &Value) -> Result<Valid, Failure> {
        // The model comes first, so that a wrong router is not taken for wrong members.
        let model = body["model"].as_str().map(Model::find).transpose()?;
        if model.is_some_and(|model| model.router != router) {
            let message = format!("The {} router has no such model.", router.name());
            return Err(Failure::new(404, "model_not_found", message));
        }
        router.body().check(body)?;
        let model = Model::find(body["model"].as_str().unwrap_or_default())?;
        let json = body.to_string();
        if let Some(error) = self.refusal(&json, &[json!("prompt")]) {
            return Err(Failure::invalid(vec![error]));
        }
        if self.capacity_remaining() == 0 {
            self.count(Counter::QueueFull);
            let message = "The account has as many jobs as it may hold.";
            return Err(Failure::new(429, "queue_full", message).retry_after(1));
        }
        // A job reports its charge in cents, which must add up to the bill.
        let charge = self
            .charge(model.price_micros(body))
            .next_multiple_of(MICROS_PER_CENT);
        let kind = match router {
            Router::Image => Kind::ImageJob,
            Router::Video => Kind::VideoJob,
        };
        Ok(Valid {
            kind,
            target: model.id.to_owned(),
            items: vec![self.draw_item(0, json, charge)],
        })
    }

    fn capacity_remaining(&self) -> u64 {
        let capacity = u64::from(self.switches.running_jobs) + u64::from(self.switches.queued_jobs);
        capacity.saturating_sub(self.books.open_jobs)
    }

    pub(super) fn job(&self, id: &str) -> Result<Value, Failure> {
        let view = self.job_view(self.known_work(id, "job")?);
        Ok(Value::from_iter([("job", view)]))
    }

    pub(super) fn job_status(&self, id: &str) -> Result<Value, Failure> {
        let job = self.known_work(id, "job")?;
        let mut data = self.job_actions(job);
        data["job_id"] = id.into();
        data["sume_status"] = job.status.name(Kind::ImageJob).into();
        data["status"] = match job.status {
            Status::Queued => "IN_QUEUE",
            Status::Running => "IN_PROGRESS",
            Status::Completed => "COMPLETED",
            Status::Failed => "FAILED",
            Status::Canceled => "CANCELED",
        }
        .into();
        Ok(data)
    }

    pub(super) fn job_result(&self, id: &str) -> Result<Value, Failure> {
        let job = self.known_work(id, "job")?;
        let (code, message) = match job.status {
            Status::Completed => {
                let result = self.result_view(job);
                return Ok(json!({ "request_id": id, "job_id": id, "result": result }));
            }
            Status::Queued | Status::Running => ("job_not_completed", "The job has not finished."),
            Status::Failed => ("job_failed", "The job failed."),
            Status::Canceled => ("job_canceled", "The job was canceled."),
        };
        Err(Failure::new(409, code, message))
    }

    pub(super) fn cancel_job(&mut self, id: &str) -> Result<Value, Failure> {
        let status = self.known_work(id, "job")?.status;
        match status {
            Status::Queued => self.record(Event::Canceled { id: id.to_owned() }),
            Status::Canceled => {}
            Status::Running => {
                let message = "The job has started, and will finish.";
                return Err(Failure::new(409, "job_generation_already_started", message));
            }
            Status::Completed | Status::Failed => {
                return Err(Failure::new(
                    409,
                    "job_not_cancelable",
                    "The job has finished.",
                ));
            }
        }
        Ok(json!({
            "request_id": id,
            "job_id": id,
            "canceled": true,
            "idempotency_hit": status == Status::Canceled,
            "job": self.job_view(self.known_work(id, "job")?),
        }))
    }

    pub(super) fn list_jobs(&self, query: &str) -> Result<Value, Failure> {
        let (mut limit, mut older) = (DEFAULT_PAGE, self.books.jobs.as_slice());
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            let bad =
                |rule| Failure::invalid(vec![field_error(&[json!("query"), json!(name)], rule)]);
            if name == "limit" {
                let asked = value
                    .parse()
                    .ok()
                    .filter(|limit| (1..=LARGEST_PAGE).contains(limit));
                limit = asked.ok_or_else(|| bad("must be from 1 to 100"))?;
            } else if name == "starting_after" {
                let cursor = self.books.find_work(&value);
                let end = cursor.and_then(|place| older.binary_search(&place).ok());
                older = &older[..end.ok_or_else(|| bad("must be a `next_cursor`"))?];
            }
        }
        let newest_first = older.iter().rev().map(|&place| &self.books.work[place]);
        let mut known = newest_first.filter(|job| !self.submission_of(job).forgotten);
        let page: Vec<&Work> = known.by_ref().take(limit).collect();
        let mut data = json!({});
        data["jobs"] = page.iter().map(|job| self.job_view(job)).collect();
        if let (Some(last), Some(_)) = (page.last(), known.next()) {
            data["next_cursor"] = last.id.as_str().into();
        }
        Ok(data)
    }

    /// The members that a submit's answer and a status share.
    fn job_actions(&self, job: &Work) -> Value {
        let url = format!("{}/v1/jobs/{}", self.api_origin, job.id);
        let cancelable = job.status == Status::Queued;
        json!({
            "request_id": job.id,
            "status_url": format!("{url}/status"),
            "result_url": format!("{url}/result"),
            "cancel_url": cancelable.then(|| format!("{url}/cancel")),
            "cancelable": cancelable,
            "terminal": job.status.is_terminal(),
            "result_ready": job.status == Status::Completed,
            "next_poll_after_seconds": self.poll_hint_seconds(job.status.is_terminal()),
        })
    }

    fn job_view(&self, job: &Work) -> Value {
        let submission = self.submission_of(job);
        let order = &submission.order;
        let ended_as = |wanted: bool| job.ended_ms.filter(|_| wanted).map(timestamp);
        // As at Sume, `input` is not the body that was sent, so it cannot identify a job.
        let sent = schema::parse(job.item.json.as_bytes()).unwrap_or_default();
        let mut view = json!({
            "id": job.id,
            "type": if order.kind == Kind::VideoJob { "video_generation" } else { "image_generation" },
            "status": job.status.name(order.kind),
            "model": order.target,
            "idempotency_key": order.key,
            "created_at": timestamp(submission.accepted_ms),
            "started_at": job.started_ms.map(timestamp),
            "completed_at": ended_as(job.status != Status::Canceled),
            "canceled_at": ended_as(job.status == Status::Canceled),
            "input": { "prompt": sent["prompt"], "provider": "sandbox" },
            "error": work_error(job),
        });
        view["result"] = self.result_view(job);
        view["usage_summary"] = self.usage_summary(job);
        view
    }

    fn result_view(&self, job: &Work) -> Value {
        match job.status {
            Status::Completed => Value::from_iter([("artifacts", self.artifacts(job))]),
            _ => Value::Null,
        }
    }

    fn usage_summary(&self, job: &Work) -> Value {
        let cents = job.item.usd_micros / MICROS_PER_CENT;
        let settled = job
            .ended_ms
            .is_some_and(|ms| self.books.now_ms - ms >= self.switches.settle_ms);
        let (status, captured, refunded) = match (settled, job.status.is_refunded()) {
            (false, _) => ("reserved", 0, 0),
            (true, false) => ("captured", cents, 0),
            (true, true) => ("refunded", 0, cents),
        };
        json!({
            "status": status,
            "final": settled,
            "reserved_usd_cents": cents,
            "captured_usd_cents": captured,
            "refunded_usd_cents": refunded,
        })
    }
}

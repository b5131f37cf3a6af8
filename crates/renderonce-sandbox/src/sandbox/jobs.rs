//! Model jobs, and the account's capacity for them.

use serde_json::{Value, json};

use super::submit::{Submitted, Valid};
use super::{Sandbox, picks, timestamp, work_error};
use crate::books::{Status, Work};
use crate::event::{Counter, Event, Kind, Look};
use crate::models::JobRoute;
use crate::schema;
use crate::wire::{Answer, Failure, Request, Response};

/// All job routes share their keys. No Format has this name, for it lacks a `/`.
const KEY_SCOPE: &str = "jobs";

impl Sandbox {
    pub(super) fn generate(&mut self, route: &JobRoute, request: &Request<'_>) -> Answer {
        let Submitted { place, replayed } = self.submit(KEY_SCOPE, request, |sandbox, body| {
            sandbox.validate_job(route, body)
        })?;
        let job = &self.books.work[self.books.submissions[place].work.start];
        if picks(&self.switches.provider_fails_matching, &job.item.json) {
            let mut view = self.job_view(job);
            view["status"] = "failed".into();
            let failure = Failure::new(502, "provider_error", "The provider turned the job down.");
            return Err(failure.details(json!({ "job": view })));
        }
        let mut data = self.job_actions(job);
        data["job"] = self.job_view(job);
        if !replayed && let Some(summary) = data["job"].get_mut("usage_summary") {
            *summary = Value::Null;
        }
        data["idempotency_hit"] = replayed.into();
        self.add_job_usage(&mut data, job);
        if let Some(reserved) = self.reserved_usd(job) {
            data["usage"]["usd"] = reserved.into();
        }
        data["generation_limits"] = json!({
            "concurrency_limit": self.switches.running_jobs,
            "queued_jobs_limit": self.switches.queued_jobs,
            "active_generation_jobs": self.books.running_jobs(),
            "queued_generation_jobs": self.placed_jobs() - self.books.running_jobs(),
            "queue_capacity_remaining": self.capacity_remaining(),
        });
        Ok(Response::data(
            if job.status.is_terminal() { 200 } else { 202 },
            data,
        ))
    }

    fn validate_job(&mut self, route: &JobRoute, body: &Value) -> Result<Valid, Failure> {
        let model = route.model_for(body)?;
        let look = Look::of_job(route.kind, body, &self.switches);
        let mut item = self.draw_item(0, body.to_string(), self.job_price(model, body), look);
        if picks(&self.switches.provider_fails_matching, &item.json) {
            (item.fails, item.duration_ms) = (true, 0);
        }
        let items = vec![item];
        self.check_items(&items, |_| vec![json!("prompt")])?;
        if self.capacity_remaining() == 0 {
            self.count(Counter::QueueFull);
            let message = "The account has as many jobs as it may hold.";
            return Err(Failure::new(429, "queue_full", message).retry_after(1));
        }
        Ok(Valid {
            kind: route.kind,
            target: model.id.to_owned(),
            items,
        })
    }

    fn capacity_remaining(&self) -> u64 {
        let capacity = u64::from(self.switches.running_jobs) + u64::from(self.switches.queued_jobs);
        capacity.saturating_sub(self.placed_jobs())
    }

    /// The jobs that run or wait, and so take up the account's capacity.
    fn placed_jobs(&self) -> u64 {
        self.books.open_jobs - self.books.stalled_jobs
    }

    pub(super) fn job(&self, id: &str) -> Result<Value, Failure> {
        let job = self.known_work(id, "job")?;
        let mut data = Value::from_iter([("job", self.job_view(job))]);
        self.add_job_usage(&mut data, job);
        Ok(data)
    }

    pub(super) fn job_status(&self, id: &str) -> Result<Value, Failure> {
        let job = self.known_work(id, "job")?;
        let mut data = self.job_actions(job);
        data["job_id"] = id.into();
        data["sume_status"] = self.status_word(job).into();
        data["status"] = match job.status {
            Status::Queued => "IN_QUEUE",
            Status::Running => "IN_PROGRESS",
            Status::Completed => "COMPLETED",
            Status::Failed => "FAILED",
            Status::Canceled => "CANCELED",
            Status::Expired => "EXPIRED",
            Status::Stalled => "PAUSED",
        }
        .into();
        self.add_job_usage(&mut data, job);
        Ok(data)
    }

    pub(super) fn job_result(&self, id: &str) -> Result<Value, Failure> {
        let job = self.known_work(id, "job")?;
        let (code, message) = match job.status {
            Status::Completed if self.has_files(job) => {
                let result = self.result_view(job);
                return Ok(json!({ "request_id": id, "job_id": id, "result": result }));
            }
            Status::Queued | Status::Running | Status::Stalled | Status::Completed => {
                ("job_not_completed", "The job has not finished.")
            }
            Status::Failed | Status::Expired => ("job_failed", "The job failed."),
            Status::Canceled => ("job_canceled", "The job was canceled."),
        };
        Err(Failure::new(409, code, message))
    }

    pub(super) fn cancel_job(&mut self, id: &str) -> Result<Value, Failure> {
        let status = self.known_work(id, "job")?.status;
        match status {
            Status::Queued => self.record(Event::Canceled { id: id.to_owned() }),
            Status::Canceled => {}
            Status::Running | Status::Stalled => {
                let message = "The job has started, and will finish.";
                return Err(Failure::new(409, "job_generation_already_started", message));
            }
            Status::Completed | Status::Failed | Status::Expired => {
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
            "result_ready": self.has_files(job),
            "next_poll_after_seconds": self.poll_hint_seconds(job.status.is_terminal()),
        })
    }

    pub(super) fn job_view(&self, job: &Work) -> Value {
        let submission = self.submission_of(job);
        let order = &submission.order;
        let ended_as = |wanted: bool| job.ended_ms.filter(|_| wanted).map(timestamp);
        // As at Sume, `input` is not the body that was sent, so it cannot identify a job.
        let sent = schema::parse(job.item.json.as_bytes()).unwrap_or_default();
        let mut view = json!({
            "id": job.id,
            "type": job_type(order.kind),
            "status": self.status_word(job),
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
        if let Some(summary) = self.usage_summary(job) {
            view["usage_summary"] = summary;
        }
        view
    }

    fn result_view(&self, job: &Work) -> Value {
        if self.has_files(job) {
            Value::from_iter([("artifacts", self.artifacts(job))])
        } else {
            Value::Null
        }
    }
}

/// A job's `type`.
pub(super) fn job_type(kind: Kind) -> &'static str {
    match kind {
        Kind::VideoJob => "video_generation",
        Kind::AudioJob => "audio_generation",
        Kind::ImageJob | Kind::Queue { .. } => "image_generation",
    }
}

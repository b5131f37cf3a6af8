//! Format queues and their runs. There is no route that lists them.

use serde_json::{Value, json};

use super::submit::{Submitted, Valid};
use super::{Sandbox, timestamp, work_error};
use crate::books::{Status, Submission, Work};
use crate::event::{Event, Kind};
use crate::schema;
use crate::wire::{Answer, Failure, Request, Response};

impl Sandbox {
    pub(super) fn create_queue(&mut self, format: &str, request: &Request<'_>) -> Answer {
        let Submitted { place, replayed } = self.submit(format, request, |sandbox, body| {
            sandbox.validate_queue(format, body)
        })?;
        let mut queue = self.queue_view(&self.books.submissions[place]);
        queue["idempotency_hit"] = replayed.into();
        Ok(Response::data(202, queue))
    }

    fn validate_queue(&self, format: &str, body: &Value) -> Result<Valid, Failure> {
        schema::QUEUE.check(body)?;
        let charge = self.charge(self.amounts.price_micros);
        let (mut items, mut errors) = (Vec::new(), Vec::new());
        for (index, item) in body["items"].as_array().into_iter().flatten().enumerate() {
            let json = item.to_string();
            errors.extend(self.refusal(&json, &[json!("items"), json!(index), json!("input")]));
            items.push(self.draw_item(index, json, charge));
        }
        if !errors.is_empty() {
            return Err(Failure::invalid(errors));
        }
        let concurrency = body["concurrency"].as_u64().unwrap_or(1);
        Ok(Valid {
            kind: Kind::Queue { concurrency },
            target: format.to_owned(),
            items,
        })
    }

    pub(super) fn queue(&self, id: &str) -> Result<Value, Failure> {
        let found = self
            .books
            .find_submission(id)
            .map(|place| &self.books.submissions[place]);
        let queue = found.filter(|queue| !queue.order.kind.is_job() && !queue.forgotten);
        Ok(self.queue_view(queue.ok_or_else(|| Failure::not_found("queue"))?))
    }

    fn queue_view(&self, queue: &Submission) -> Value {
        let runs = &self.books.work[queue.work.clone()];
        let status = match queue.unfinished {
            0 => Status::Completed,
            _ if runs.iter().all(|run| run.status == Status::Queued) => Status::Queued,
            _ => Status::Running,
        };
        let item = |(index, run): (usize, &Work)| {
            json!({
                "index": index,
                "status": run.status.name(queue.order.kind),
                "run_id": run.started_ms.map(|_| &run.id),
                "error": work_error(run),
            })
        };
        let mut view = json!({
            "id": queue.id,
            "status": status.name(queue.order.kind),
            "status_url": format!("{}/v1/{}/{}", self.api_origin, self.format_names().queues, queue.id),
            "next_poll_after_seconds": self.poll_hint_seconds(status.is_terminal()),
            "created_at": timestamp(queue.accepted_ms),
        });
        view["items"] = runs.iter().enumerate().map(item).collect();
        view
    }

    pub(super) fn run(&self, id: &str) -> Result<Value, Failure> {
        let run = self.known_work(id, "run")?;
        let completed = run.status == Status::Completed;
        let billable = if completed { run.item.usd_micros } else { 0 };
        let mut view = json!({
            "id": run.id,
            "status": run.status.name(self.submission_of(run).order.kind),
            "output": completed.then(|| json!({ "image_url": self.picture_url(run) })),
            "usage": run.status.is_terminal().then(|| json!({ "billable_amount_usd_micros": billable })),
            "error": work_error(run),
        });
        view["artifacts"] = self.artifacts(run);
        Ok(view)
    }

    /// Unlike a job, a run can be canceled after it has started: only then is its id known.
    pub(super) fn cancel_run(&mut self, id: &str) -> Result<Value, Failure> {
        if !self.known_work(id, "run")?.status.is_terminal() {
            self.record(Event::Canceled { id: id.to_owned() });
        }
        self.run(id)
    }
}

//! Format queues and their runs. There is no route that lists them.

use serde_json::{Value, json};

use super::submit::{Submitted, Valid};
use super::{Sandbox, picks, timestamp, work_error};
use crate::bodies;
use crate::books::{Status, Submission, Work};
use crate::event::{Event, Item, Kind, Look, Mishap};
use crate::wire::{Answer, Failure, Request, Response};
use crate::words::Words;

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
        bodies::QUEUE.check(body)?;
        let price = self.run_price();
        let draw = |(index, item): (usize, &Value)| {
            let look = Look::of_run(item, &self.switches);
            self.draw_item(index, item.to_string(), price, look)
        };
        let sent = body["items"].as_array().into_iter().flatten();
        let mut items: Vec<Item> = sent.enumerate().map(draw).collect();
        self.check_items(&items, |index| {
            vec![json!("items"), json!(index), json!("input")]
        })?;
        let goes_on = |item: &&mut Item| !picks(&self.switches.cancel_queue_matching, &item.json);
        for item in items.iter_mut().skip_while(goes_on) {
            (item.mishap, item.duration_ms) = (Some(Mishap::QueueCanceled), 0);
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
        let (kind, members) = (queue.order.kind, self.format_members());
        let words = Words::new(&self.switches, kind);
        let is_left_out = |run: &Work| run.item.mishap == Some(Mishap::QueueCanceled);
        let status = match queue.unfinished {
            0 if runs.iter().any(is_left_out) => Words::OTHER.of(Status::Canceled, kind),
            0 => words.of(Status::Completed, kind),
            _ if runs.iter().all(|run| run.status == Status::Queued) => {
                words.of(Status::Queued, kind)
            }
            _ => words.of(Status::Running, kind),
        };
        let item = |(index, run): (usize, &Work)| {
            // Only the queue's own status tells that these will never start.
            if is_left_out(run) {
                let status = words.of(Status::Queued, kind);
                return json!({ "index": index, "status": status, members.run_id: null, "error": null });
            }
            let named = if self.switches.shared_run_id {
                &runs[0]
            } else {
                run
            };
            let mut view = self.run_standing(run);
            view["index"] = index.into();
            view[members.run_id] = json!(run.started_ms.map(|_| &named.id));
            view
        };
        let mut view = json!({
            "id": queue.id,
            "status": status,
            "status_url": format!("{}/v1/{}/{}", self.api_origin, self.format_names().queues, queue.id),
            "next_poll_after_seconds": self.poll_hint_seconds(queue.unfinished == 0),
            "created_at": timestamp(queue.accepted_ms),
        });
        view[members.items] = runs.iter().enumerate().map(item).collect();
        view
    }

    /// The members that a run shares with its entry in the queue.
    fn run_standing(&self, run: &Work) -> Value {
        let mut view = json!({ "status": self.status_word(run), "error": work_error(run) });
        if run.status == Status::Expired {
            view["terminal"] = true.into();
        }
        view
    }

    pub(super) fn run(&self, id: &str) -> Result<Value, Failure> {
        let run = self.known_work(id, "run")?;
        let members = self.format_members();
        let mut view = self.run_standing(run);
        view["id"] = id.into();
        view["output"] = self.output(run);
        view[members.artifacts] = self.artifacts(run);
        if let Some(usage) = self.usage(run, members.cost) {
            view["usage"] = usage;
        }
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

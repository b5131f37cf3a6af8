//! Format queues. Every route and shape in this file is assumed: no source
//! confirms it. A campaign can override the routes, and `doctor` checks them.

use serde_json::Value;

use super::{Cost, End, Item, Poll, Render, Status, id, next_poll, render};
use crate::Error;
use crate::reply::{describe, whole};
use crate::request::{is_plain_route, segment};

const QUEUE: &str = "/v1/format-run-queues/{id}";

/// The paths of the four Format calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Routes {
    create: String,
    queue: String,
    run: String,
    cancel: String,
}

impl Default for Routes {
    fn default() -> Self {
        Self {
            create: "/v1/formats/{format}/bulk-runs".into(),
            queue: QUEUE.into(),
            run: "/v1/format-runs/{id}".into(),
            cancel: "/v1/format-runs/{id}/cancel".into(),
        }
    }
}

impl Routes {
    /// The most items that a chunk may hold.
    pub const ITEMS_MAX: usize = 100;

    /// Each route's name and path.
    pub fn all(&self) -> [(&'static str, &str); 4] {
        [
            ("create", &self.create),
            ("queue", &self.queue),
            ("run", &self.run),
            ("cancel", &self.cancel),
        ]
    }

    /// Overrides the route called `name`. It takes a path, never a host.
    pub fn set(&mut self, name: &str, path: &str) -> Result<(), Error> {
        let (route, place) = match name {
            "create" => (&mut self.create, "{format}"),
            "queue" => (&mut self.queue, "{id}"),
            "run" => (&mut self.run, "{id}"),
            "cancel" => (&mut self.cancel, "{id}"),
            _ => return Err(Error(format!("there is no route called `{name}`"))),
        };
        if !is_plain_route(&path.replace(place, "x")) {
            return Err(Error(format!(
                "the `{name}` route must be a path such as {route}, with no host"
            )));
        }
        // Without it, a create would go to one Format while the ledger names another.
        if !path.contains(place) {
            return Err(Error(format!(
                "the `{name}` route must hold {place}, as {route} does"
            )));
        }
        *route = path.to_owned();
        Ok(())
    }

    /// Where chunks for `format`, a handle and a slug, are sent.
    pub fn create_route(&self, format: &str) -> String {
        let segments: Vec<String> = format.split('/').map(segment).collect();
        self.create.replace("{format}", &segments.join("/"))
    }

    /// The body of a create, in canonical JSON if the items are.
    pub fn create_body(concurrency: u32, items: &[impl std::borrow::Borrow<str>]) -> String {
        format!(
            "{{\"concurrency\":{concurrency},\"items\":[{}]}}",
            items.join(",")
        )
    }

    /// The service's word beats our guess, and the user's beats both.
    pub(super) fn queue_route(&self, id: &str, status_route: Option<&str>) -> String {
        match status_route {
            Some(route) if self.queue == QUEUE => route.to_owned(),
            _ => self.queue.replace("{id}", &segment(id)),
        }
    }

    pub(super) fn run_route(&self, id: &str) -> String {
        self.run.replace("{id}", &segment(id))
    }

    pub(super) fn cancel_route(&self, id: &str) -> String {
        self.cancel.replace("{id}", &segment(id))
    }
}

pub(super) fn queue(data: &Value) -> Option<Poll> {
    let queue = Status::of(data, "status");
    let mut unknown_word = queue.unknown_word;
    let mut items = Vec::new();
    for entry in data["items"].as_array()? {
        let own = Status::of(entry, "status");
        // A queue that was cut short takes its unfinished items with it.
        let end = own.end.or(queue.end.filter(|end| *end != End::Completed));
        let run_id = id(&entry["run_id"]);
        items.push(Item {
            index: whole(&entry["index"])?.try_into().ok()?,
            // In a queue that is over, the run itself tells what an unknown word means.
            end: end.or(queue.end.and(own.unknown_word.as_ref()).map(|_| End::Other)),
            run_id,
            error: describe(&entry["error"]),
        });
        unknown_word = unknown_word.or(own.unknown_word.filter(|_| end.is_none()));
    }
    Some(Poll {
        items,
        is_over: queue.end.is_some(),
        unknown_word,
        next_poll: next_poll(data),
    })
}

pub(super) fn run(data: &Value) -> Option<Render> {
    render(data, &data["artifacts"], |end| {
        Cost::of_usage(&data["usage"], end)
    })
}

//! Format queues. Every route and shape in this file is assumed: no source
//! confirms it. A campaign can override the routes, and `doctor` checks them.

use serde_json::Value;

use super::{End, Item, Render, artifacts, id};
use crate::reply::{describe, whole};
use crate::request::segment;
use crate::{Error, Usd};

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
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.:~".contains(c);
        let rest = path.replace(place, "x");
        if !rest.starts_with('/')
            || rest.contains("//")
            || rest.contains("..")
            || !rest.chars().all(is_plain)
        {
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

/// A queue's items, and whether it is over.
pub(super) fn queue(data: &Value) -> Option<(Vec<Item>, bool)> {
    let item = |entry: &Value| {
        Some(Item {
            index: whole(&entry["index"])?.try_into().ok()?,
            end: End::of(&entry["status"]),
            run_id: id(&entry["run_id"]),
            error: describe(&entry["error"]),
        })
    };
    let items = data["items"]
        .as_array()?
        .iter()
        .map(item)
        .collect::<Option<_>>()?;
    Some((items, End::of(&data["status"]).is_some()))
}

pub(super) fn run(data: &Value) -> Option<Render> {
    Some(Render {
        end: End::of(&data["status"])?,
        artifacts: artifacts(&data["artifacts"]),
        cost: whole(&data["usage"]["billable_amount_usd_micros"]).map(Usd::from_micros),
        is_cost_pending: false,
        error: describe(&data["error"]),
    })
}

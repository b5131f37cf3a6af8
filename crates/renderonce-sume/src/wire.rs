//! The two kinds of target behind one set of calls, so that one runner serves both.

pub(crate) mod format;
pub(crate) mod model;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::reply::{seconds, whole};
use crate::{Accepted, Request, Routes, Usd};

/// How a target is spoken to.
#[derive(Clone, Debug)]
pub enum Wire {
    /// Items travel in chunks, to a queue. Each becomes a run.
    Format(Routes),
    /// An item is a job, which stands for both the queue and its one run.
    Model,
}

/// How a render ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It was made.
    Completed,
    /// It could not be made.
    Failed,
    /// It was stopped on request.
    Canceled,
}

impl End {
    /// A state that is not known here means "still running".
    fn of(status: &Value) -> Option<Self> {
        match status.as_str()? {
            "completed" => Some(Self::Completed),
            "failed" | "nsfw" => Some(Self::Failed),
            "canceled" => Some(Self::Canceled),
            _ => None,
        }
    }
}

/// The account's room for jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    /// Running and queued jobs together.
    pub total: usize,
    /// How many more would be accepted now.
    pub remaining: Option<usize>,
}

/// Where a queue or job stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Poll {
    /// Its items, in no particular order.
    pub items: Vec<Item>,
    /// The service says that nothing more will happen.
    pub is_over: bool,
    /// How long the service asks to wait before the next poll.
    pub next_poll: Option<Duration>,
}

/// Where one item of a queue or job stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item {
    /// Its place in the body that was sent.
    pub index: usize,
    /// `None` while it waits or runs.
    pub end: Option<End>,
    /// The id of its run or job, once it has one.
    pub run_id: Option<String>,
    /// Why it failed.
    pub error: Option<String>,
}

/// A finished run or job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Render {
    /// How it ended.
    pub end: End,
    /// What it made.
    pub artifacts: Vec<Artifact>,
    /// What was captured, once that is final.
    pub cost: Option<Usd>,
    /// The service has yet to settle the cost, so it is worth asking again.
    pub is_cost_pending: bool,
    /// Why it failed.
    pub error: Option<String>,
}

/// A file that a render made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Artifact {
    /// Public, and on another host than the service.
    pub url: String,
    /// Such as `image` or `video`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Its media type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    /// Its length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<u64>,
    /// Its SHA-256, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum_sha256: Option<String>,
    /// `poster` marks a video's still.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
}

impl Wire {
    pub(crate) fn accepted(&self, data: &Value) -> Option<Accepted> {
        let (id, reserved, capacity) = match self {
            Self::Format(_) => (id(&data["id"])?, None, None),
            Self::Model => model::accepted(data)?,
        };
        Some(Accepted {
            id,
            status_url: text(&data["status_url"]),
            next_poll: seconds(&data["next_poll_after_seconds"]),
            reserved,
            capacity,
        })
    }

    /// Asks where a queue or job stands. `status_route` is the one that its reply named.
    pub fn poll(&self, id: &str, status_route: Option<&str>) -> Request {
        Request::get(match self {
            Self::Format(routes) => routes.queue_route(id, status_route),
            Self::Model => model::job_route(id, "/status"),
        })
    }

    /// Reads the `data` that [`poll`](Self::poll) got.
    pub fn read_poll(&self, id: &str, data: &Value) -> Option<Poll> {
        let (items, is_over) = match self {
            Self::Format(_) => format::queue(data)?,
            Self::Model => model::status(id, data)?,
        };
        Some(Poll {
            items,
            is_over,
            next_poll: seconds(&data["next_poll_after_seconds"]),
        })
    }

    /// Asks for a run or job in full.
    pub fn fetch(&self, run_id: &str) -> Request {
        Request::get(match self {
            Self::Format(routes) => routes.run_route(run_id),
            Self::Model => model::job_route(run_id, ""),
        })
    }

    /// Reads the `data` that [`fetch`](Self::fetch) got for a finished run or job.
    pub fn read_render(&self, data: &Value) -> Option<Render> {
        match self {
            Self::Format(_) => format::run(data),
            Self::Model => model::job(&data["job"]),
        }
    }

    /// Asks what a queue or job was made from.
    pub fn identify(&self, id: &str) -> Request {
        match self {
            Self::Format(_) => self.poll(id, None),
            Self::Model => self.fetch(id),
        }
    }

    /// Reads the `data` that [`identify`](Self::identify) got: the count of
    /// items, and the key where the service tells it.
    pub fn read_identity(&self, data: &Value) -> Option<(usize, Option<String>)> {
        match self {
            Self::Format(_) => Some((format::queue(data)?.0.len(), text(&data["idempotency_key"]))),
            Self::Model => {
                let job = data.get("job")?;
                Some((1, Some(text(&job["idempotency_key"]).unwrap_or_default())))
            }
        }
    }

    /// Asks to cancel a run or job.
    pub fn cancel(&self, run_id: &str) -> Request {
        let route = match self {
            Self::Format(routes) => routes.cancel_route(run_id),
            Self::Model => model::job_route(run_id, "/cancel"),
        };
        Request::free_post(route, "{}".into())
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

/// An id that can be stored, and stand as a segment of a path.
fn id(value: &Value) -> Option<String> {
    text(value).filter(|id| {
        id.len() <= 255 && !id.trim_matches(['.', ' ']).is_empty() && !id.contains(char::is_control)
    })
}

fn artifacts(list: &Value) -> Vec<Artifact> {
    let artifact = |entry: &Value| {
        Some(Artifact {
            url: text(&entry["url"])?,
            kind: text(&entry["type"]),
            content_type: text(&entry["content_type"]),
            size_bytes: whole(&entry["size_bytes"]),
            checksum_sha256: text(&entry["checksum_sha256"]),
            stage: text(&entry["stage"]),
        })
    };
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(artifact)
        .collect()
}

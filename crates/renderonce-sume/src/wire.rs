//! The two kinds of target behind one set of calls, so that one runner serves both.

pub(crate) mod format;
pub(crate) mod members;
pub mod model;

use std::time::Duration;

use serde_json::Value;

use crate::reply::{describe, id, seconds, whole};
use crate::{Request, Routes, Usd};

/// Sume's own clients poll at least this often, whatever the hint.
const NEXT_POLL_MAX: Duration = Duration::from_secs(15);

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
    /// It is over, under a word that is not known here.
    Other,
}

/// What a reply says of where some work stands.
struct Status {
    end: Option<End>,
    /// The state's name, if it is not one that is known here.
    unknown_word: Option<String>,
}

/// The states that are known here, each with how it ends the work.
pub const STATUS_WORDS: [(&str, Option<End>); 11] = [
    ("queued", None),
    ("pending", None),
    ("processing", None),
    ("running", None),
    ("completed", Some(End::Completed)),
    ("succeeded", Some(End::Completed)),
    ("failed", Some(End::Failed)),
    ("error", Some(End::Failed)),
    ("nsfw", Some(End::Failed)),
    ("canceled", Some(End::Canceled)),
    ("cancelled", Some(End::Canceled)),
];

impl Status {
    /// Reads the member `name` of `work`. It is over when `terminal` is true, whatever the word.
    fn of(work: &Value, name: &str) -> Self {
        let word = work[name].as_str().unwrap_or("(no status)");
        let known = STATUS_WORDS
            .iter()
            .find(|it| it.0.eq_ignore_ascii_case(word));
        let is_terminal = work["terminal"] == true;
        Self {
            end: known
                .and_then(|it| it.1)
                .or(is_terminal.then_some(End::Other)),
            unknown_word: known.is_none().then(|| word.chars().take(60).collect()),
        }
    }
}

/// What a reply says that a finished render cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// This was captured. It is zero for a refund.
    Stated(Usd),
    /// The service has yet to settle it.
    Pending,
    /// The reply holds no cost.
    Missing,
}

impl Cost {
    /// Reads a `usage`. Its billable amount is what was reserved, captured or refunded,
    /// according to its `status`.
    fn of_usage(usage: &Value, end: End) -> Self {
        let amount = |name: &str| whole(&usage[name]).map(Usd::from_micros);
        let (captured, billable) = (
            amount("captured_amount_usd_micros"),
            amount("billable_amount_usd_micros"),
        );
        let cost = match usage["status"].as_str() {
            Some("refunded") => Some(captured.unwrap_or(Usd::ZERO)),
            Some("captured") => captured.or(billable),
            Some(_) => return Self::Pending,
            // The service refunds work that it does not complete.
            None if matches!(end, End::Failed | End::Canceled) => {
                captured.or(billable.map(|_| Usd::ZERO))
            }
            None => captured.or(billable),
        };
        cost.map_or(Self::Missing, Self::Stated)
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
    /// A state of it or of an unfinished item that is not known here.
    pub unknown_word: Option<String>,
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
    /// What it cost.
    pub cost: Cost,
    /// Why it failed.
    pub error: Option<String>,
}

/// A file that a render made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Artifact {
    /// Public, and on another host than the service.
    pub url: String,
    /// Such as `image` or `video`.
    pub kind: Option<String>,
    /// Its media type.
    pub content_type: Option<String>,
    /// Its length.
    pub size_bytes: Option<u64>,
    /// Its SHA-256, in hex.
    pub checksum_sha256: Option<String>,
    /// `poster` marks a video's still.
    pub stage: Option<String>,
}

/// Work that the service has taken on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The id of the queue or job.
    pub id: String,
    /// Where the reply says to poll. It may be anywhere: see [`Origin::route_of`](crate::Origin::route_of).
    pub status_url: Option<String>,
    /// How long the reply says to wait before the first poll.
    pub next_poll: Option<Duration>,
    /// The price that was reserved, where the reply says.
    pub reserved: Option<Usd>,
    /// The account's room for jobs, where the reply says.
    pub capacity: Option<Capacity>,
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
            next_poll: next_poll(data),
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
        match self {
            Self::Format(_) => format::queue(data),
            Self::Model => model::status(id, data),
        }
    }

    /// Asks for a run or job in full.
    pub fn fetch(&self, run_id: &str) -> Request {
        Request::get(match self {
            Self::Format(routes) => routes.run_route(run_id),
            Self::Model => model::job_route(run_id, ""),
        })
    }

    /// Reads the `data` that [`fetch`](Self::fetch) got for a run or job that a poll has
    /// shown to be over. `None` also while this reply still calls it unfinished.
    pub fn read_render(&self, data: &Value) -> Option<Render> {
        match self {
            Self::Format(_) => format::run(data),
            Self::Model => model::job(data),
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
            Self::Format(_) => Some((
                format::queue(data)?.items.len(),
                text(&data["idempotency_key"]),
            )),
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

fn next_poll(data: &Value) -> Option<Duration> {
    seconds(&data["next_poll_after_seconds"]).map(|wait| wait.min(NEXT_POLL_MAX))
}

fn render(work: &Value, files: &Value, cost: impl FnOnce(End) -> Cost) -> Option<Render> {
    let Status { end, unknown_word } = Status::of(work, "status");
    let unknown_word = unknown_word.filter(|_| work["status"].is_string());
    let end = end.or(unknown_word.as_ref().map(|_| End::Other))?;
    Some(Render {
        end,
        artifacts: artifacts(files),
        cost: cost(end),
        error: describe(&work["error"])
            .or(unknown_word.map(|word| format!("it ended as `{word}`"))),
    })
}

/// A SHA-256 in hex, with or without its name in front. Anything else is no checksum.
fn checksum(value: &Value) -> Option<String> {
    let text = value.as_str()?.trim().to_ascii_lowercase();
    let digits = text.strip_prefix("sha256:").unwrap_or(&text);
    (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| digits.to_owned())
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn artifacts(list: &Value) -> Vec<Artifact> {
    let artifact = |entry: &Value| {
        Some(Artifact {
            url: text(&entry["url"]).filter(|url| !url.trim().is_empty())?,
            kind: text(&entry["type"]),
            content_type: text(&entry["content_type"]),
            size_bytes: whole(&entry["size_bytes"]).filter(|&size| size > 0),
            checksum_sha256: checksum(&entry["checksum_sha256"]),
            stage: text(&entry["stage"]),
        })
    };
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(artifact)
        .collect()
}

//! Model jobs, as Sume's own clients speak them.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{Capacity, Cost, Item, Poll, Render, Status, id, next_poll, render, text};
use crate::reply::{dollars, whole};
use crate::request::{is_plain_route, segment};
use crate::{Request, Usd};

const MICROS_A_CENT: f64 = 10_000.0;

/// The door that a model's jobs go through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Router {
    /// For image models.
    Image,
    /// For video, lipsync and caption models.
    Video,
}

impl Router {
    /// Where jobs are sent.
    pub fn route(self) -> &'static str {
        match self {
            Self::Image => "/v1/image-router/generate",
            Self::Video => "/v1/video-router/generate",
        }
    }
}

/// Asks Sume's catalog about a model.
pub fn look_up(model: &str) -> Request {
    Request::get(format!("/v1/open/catalog/{}", segment(model)))
}

/// Reads the `data` that [`look_up`] got: the routes that the model's jobs may go to. A router
/// stands alone, unless the catalog lists routes and it is not among them.
pub fn read_routes(data: &Value) -> Option<Vec<String>> {
    let router = match data["kind"].as_str() {
        Some("image") => Some(Router::Image.route()),
        Some("video" | "lipsync" | "captions") => Some(Router::Video.route()),
        _ => None,
    };
    let route = |entry: &Value| {
        let text = entry.as_str().or(entry["path"].as_str())?;
        let path = text.strip_prefix("POST ").unwrap_or(text);
        is_plain_route(path).then(|| path.to_owned())
    };
    let listed = data["capabilities"]["routes"]
        .as_array()
        .into_iter()
        .flatten();
    let listed: Vec<String> = listed.filter_map(route).collect();
    match router {
        Some(router) if listed.is_empty() || listed.iter().any(|route| route == router) => {
            Some(vec![router.to_owned()])
        }
        _ => (!listed.is_empty()).then_some(listed),
    }
}

/// Asks what `job`, a body with its `model`, would cost. It is free.
pub fn estimate(mut job: Value) -> Request {
    let model = job
        .as_object_mut()
        .and_then(|members| members.remove("model"));
    Request::free_post(
        "/v1/open/estimate".into(),
        json!({"model": model, "input": job}).to_string(),
    )
}

/// Reads the `data` that [`estimate`] got.
pub fn read_estimate(data: &Value) -> Option<Usd> {
    whole(&data["usd_micros"])
        .map(Usd::from_micros)
        .or_else(|| dollars(&data["usd"]))
}

/// Where the `data` that [`estimate`] got prices something other than `job`. The service does not
/// refuse a setting that is past a model's limits: it prices the nearest one.
pub fn read_clamped(job: &Value, data: &Value) -> Option<String> {
    let billing = &data["billing"];
    let seconds = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let asked = seconds(&job["duration"]).or_else(|| seconds(&job["duration_seconds"]));
    if let Some((asked, priced)) = asked.zip(seconds(&billing["duration_seconds"]))
        && asked != priced
    {
        return Some(format!(
            "{priced} s, and not the {asked} s that the item asks for"
        ));
    }
    let (asked, priced) = (job["resolution"].as_str()?, billing["resolution"].as_str()?);
    (!priced.is_empty() && !asked.eq_ignore_ascii_case(priced))
        .then(|| format!("{priced:.20}, and not the {asked:.20} that the item asks for"))
}

/// One job in the workspace's list.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// The job's id.
    pub id: String,
    /// The key that it was sent with.
    pub key: Option<String>,
    /// When it was accepted, in milliseconds since 1970.
    pub created_ms: Option<u64>,
}

impl Listed {
    /// A job that is known from elsewhere than the list.
    pub fn new(id: &str, key: &str) -> Self {
        Self {
            id: id.to_owned(),
            key: Some(key.to_owned()),
            created_ms: None,
        }
    }
}

/// Asks for a page of the workspace's jobs, newest first.
pub fn list(cursor: Option<&str>) -> Request {
    let after = cursor.map_or(String::new(), |it| {
        format!("&starting_after={}", segment(it))
    });
    Request::get(format!("/v1/jobs?limit=100{after}"))
}

/// Reads the `data` that [`list`] got: the jobs, and the cursor of the next page.
pub fn read_list(data: &Value) -> Option<(Vec<Listed>, Option<String>)> {
    let listed = |job: &Value| {
        Some(Listed {
            id: id(&job["id"])?,
            key: text(&job["idempotency_key"]),
            created_ms: job["created_at"].as_str().and_then(milliseconds),
        })
    };
    let jobs = data["jobs"].as_array()?.iter().filter_map(listed).collect();
    Some((jobs, text(&data["next_cursor"]).filter(|it| !it.is_empty())))
}

fn milliseconds(time: &str) -> Option<u64> {
    let time = humantime::parse_rfc3339_weak(time).ok()?;
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
    Some(elapsed.as_millis() as u64)
}

pub(super) fn job_route(id: &str, suffix: &str) -> String {
    format!("/v1/jobs/{}{suffix}", segment(id))
}

pub(super) fn accepted(data: &Value) -> Option<(String, Option<Usd>, Option<Capacity>)> {
    let limit =
        |name: &str| whole(&data["generation_limits"][name]).map(|n| n.min(1 << 20) as usize);
    let capacity = limit("concurrency_limit").map(|running| Capacity {
        total: running + limit("queued_jobs_limit").unwrap_or(0),
        remaining: limit("queue_capacity_remaining"),
    });
    let id = id(&data["request_id"]).or_else(|| id(&data["job"]["id"]))?;
    Some((id, dollars(&data["usage"]["usd"]), capacity))
}

pub(super) fn status(id: &str, data: &Value) -> Option<Poll> {
    let Status { end, unknown_word } = Status::of(data, "sume_status");
    if end.is_none() && !data["sume_status"].is_string() {
        return None;
    }
    Some(Poll {
        items: vec![Item {
            index: 0,
            end,
            run_id: Some(id.to_owned()),
            error: None,
        }],
        is_over: end.is_some(),
        unknown_word,
        next_poll: next_poll(data),
    })
}

pub(super) fn job(data: &Value) -> Option<Render> {
    let job = &data["job"];
    // A submit's reply has it beside the job. No recorded reply shows where a read has it.
    let usage = match job["usage"].is_object() {
        true => &job["usage"],
        false => &data["usage"],
    };
    let summary = &job["usage_summary"];
    let cents = summary["captured_usd_cents"].as_f64();
    let in_cents = cents.map(|cents| Usd::from_micros((cents * MICROS_A_CENT).round() as u64));
    render(job, &job["result"]["artifacts"], |end| {
        // Cents are rounded up, so the amount in millionths is the better one.
        match (
            Cost::of_usage(usage, end),
            summary["final"].as_bool(),
            in_cents,
        ) {
            (_, Some(false), _) => Cost::Pending,
            (Cost::Stated(exact), ..) if usage["status"].is_string() => Cost::Stated(exact),
            (_, Some(true), Some(rounded)) => Cost::Stated(rounded),
            (Cost::Pending, ..) => Cost::Pending,
            _ => Cost::Missing,
        }
    })
}

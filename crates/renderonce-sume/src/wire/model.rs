//! Model jobs, as Sume's own clients speak them.

use serde_json::{Value, json};

use super::{Capacity, End, Item, Render, artifacts, id};
use crate::reply::{describe, dollars, whole};
use crate::request::segment;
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

    /// Asks Sume's catalog what kind of model this is.
    pub fn look_up(model: &str) -> Request {
        Request::get(format!("/v1/open/catalog/{}", segment(model)))
    }

    /// Reads the `data` that [`look_up`](Self::look_up) got.
    pub fn read(data: &Value) -> Option<Self> {
        match data["kind"].as_str()? {
            "image" => Some(Self::Image),
            "video" | "lipsync" | "captions" => Some(Self::Video),
            _ => None,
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

    /// Reads the `data` that [`estimate`](Self::estimate) got.
    pub fn read_estimate(data: &Value) -> Option<Usd> {
        whole(&data["usd_micros"])
            .map(Usd::from_micros)
            .or_else(|| dollars(&data["usd"]))
    }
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

pub(super) fn status(id: &str, data: &Value) -> Option<(Vec<Item>, bool)> {
    let end = End::of(data.get("sume_status")?);
    Some((
        vec![Item {
            index: 0,
            end,
            run_id: Some(id.to_owned()),
            error: None,
        }],
        end.is_some(),
    ))
}

pub(super) fn job(job: &Value) -> Option<Render> {
    let usage = &job["usage_summary"];
    let is_final = usage["final"] == true;
    let cents = usage["captured_usd_cents"].as_f64().filter(|_| is_final);
    Some(Render {
        end: End::of(&job["status"])?,
        artifacts: artifacts(&job["result"]["artifacts"]),
        cost: cents.map(|cents| Usd::from_micros((cents * MICROS_A_CENT).round() as u64)),
        is_cost_pending: !is_final,
        error: describe(&job["error"]),
    })
}

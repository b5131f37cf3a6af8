//! What came back from a request, before it is given a meaning.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::Usd;

/// The longest that a reply can make us wait at one time.
const WAIT_MAX: Duration = Duration::from_secs(3600);

/// A count of seconds above this is a date: no wait is thirty years long.
const EPOCH_SECONDS_MIN: f64 = 1e9;

/// How a request ended.
pub type Outcome = Result<Reply, Failure>;

/// A request that got no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// No connection was made, so the request cannot have arrived.
    #[error("cannot connect: {0}")]
    NeverOpened(String),
    /// A time-out, a broken connection or an endless reply. The request may have arrived.
    #[error("no answer: {0}")]
    Unanswered(String),
}

/// The `ratelimit-*` headers of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RateLimit {
    pub(crate) remaining: u64,
    pub(crate) reset: Duration,
}

/// An HTTP reply.
#[derive(Clone, Debug)]
pub struct Reply {
    pub(crate) status: u16,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) rate_limit: Option<RateLimit>,
    body: String,
}

impl Reply {
    /// Whether its status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// `header` looks a header up by its lower-case name. `now` is needed for
    /// a wait that is given as a date.
    pub fn new<'a>(
        status: u16,
        header: impl Fn(&str) -> Option<&'a str>,
        body: String,
        now: SystemTime,
    ) -> Self {
        let since_1970 = now
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let seconds = |text: &str| {
            wait(match text.trim().parse::<f64>().ok()? {
                ms if ms > EPOCH_SECONDS_MIN * 1e3 => ms / 1e3 - since_1970.as_secs_f64(),
                date if date > EPOCH_SECONDS_MIN => date - since_1970.as_secs_f64(),
                seconds => seconds,
            })
        };
        let until = |text| {
            let date = httpdate::parse_http_date(text).ok()?;
            Some(date.duration_since(now).unwrap_or_default().min(WAIT_MAX))
        };
        let remaining = header("ratelimit-remaining").and_then(|text| text.trim().parse().ok());
        Self {
            status,
            retry_after: header("retry-after")
                .and_then(|text| seconds(text).or_else(|| until(text))),
            rate_limit: remaining
                .zip(header("ratelimit-reset").and_then(seconds))
                .map(|(remaining, reset)| RateLimit { remaining, reset }),
            body,
        }
    }

    /// The body as it came.
    pub fn body(&self) -> &str {
        &self.body
    }

    /// `null` where the body is not JSON or lacks the member.
    pub(crate) fn member(&self, name: &str) -> Value {
        let mut body = serde_json::from_str::<Value>(&self.body).unwrap_or_default();
        body.get_mut(name).map(Value::take).unwrap_or_default()
    }

    pub(crate) fn fault(&self) -> Fault {
        let error = self.member("error");
        let listed = error["details"]["errors"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let mut message = describe(&error).unwrap_or_default();
        let mut items = Vec::new();
        for entry in listed {
            let path = entry["path"]
                .as_str()
                .map_or(String::new(), |path| format!("{path}: "));
            let cause = format!("{path}{}", entry["message"].as_str().unwrap_or("not valid"));
            match item_index(&entry["loc"]) {
                Some(index) => items.push((index, cause)),
                None => message = format!("{message}; {cause}"),
            }
        }
        let amount = |name: &str| dollars(&error["details"][name]);
        if let (Some(required), Some(available)) = (amount("required_usd"), amount("available_usd"))
        {
            message = format!("{message}; it needs ${required}, and ${available} is available");
        }
        let job = &error["details"]["job"];
        let has_failed = matches!(
            job["status"].as_str(),
            Some("failed" | "canceled" | "cancelled")
        );
        // Sume's support asks for it.
        if let Some(id) = error["request_id"].as_str() {
            message = format!("{message} (request_id {id:.100})");
        }
        Fault {
            status: self.status,
            code: error["code"].as_str().unwrap_or_default().to_owned(),
            message,
            items,
            retryable: error["retryable"] == true,
            failed_job: id(&job["id"])
                .filter(|_| has_failed && self.status >= 500)
                .map(Into::into),
            retry_after: (self.retry_after)
                .or(seconds(&error["retry_after_seconds"]))
                .or(seconds(&error["details"]["retry_after_seconds"])),
        }
    }
}

/// The index that follows `"items"` in a validation error's `loc`.
fn item_index(loc: &Value) -> Option<usize> {
    let index = loc
        .as_array()?
        .iter()
        .skip_while(|part| *part != "items")
        .nth(1)?;
    whole(index)?.try_into().ok()
}

/// The service's account of an error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// The HTTP status.
    pub status: u16,
    /// Sume's error code, or empty where the reply had none.
    pub code: String,
    /// The items of a chunk that the error names, by index, each with its cause.
    pub items: Vec<(usize, String)>,
    message: String,
    pub(crate) retryable: bool,
    /// The id of a job that a 5xx has made all the same, and that has failed.
    pub(crate) failed_job: Option<Box<str>>,
    pub(crate) retry_after: Option<Duration>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        if !self.message.is_empty() {
            write!(f, " {}", self.message)?;
        }
        Ok(())
    }
}

/// An `error` member, which may be text or an object, as `code: message`.
pub(crate) fn describe(error: &Value) -> Option<String> {
    let message = error["message"]
        .as_str()
        .or(error["public_reason"].as_str());
    let parts: Vec<&str> = [error.as_str(), error["code"].as_str(), message]
        .into_iter()
        .flatten()
        .collect();
    (!parts.is_empty()).then(|| parts.join(": ").chars().take(1000).collect())
}

/// An id that can be stored, and stand as a segment of a path.
pub(crate) fn id(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).filter(|id| {
        id.len() <= 255 && !id.trim_matches(['.', ' ']).is_empty() && !id.contains(char::is_control)
    })
}

/// A whole number, which a service may send as text to keep it exact.
pub(crate) fn whole(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

pub(crate) fn seconds(value: &Value) -> Option<Duration> {
    wait(value.as_f64()?)
}

pub(crate) fn dollars(value: &Value) -> Option<Usd> {
    match value {
        Value::String(text) => text.parse().ok(),
        _ => format!("{:.6}", value.as_f64()?).parse().ok(),
    }
}

fn wait(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.0, WAIT_MAX.as_secs_f64())).ok()
}

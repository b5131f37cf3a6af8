//! Requests, responses, and Sume's two envelopes.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A request to the API.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The method, in capitals.
    pub method: &'a str,
    /// The path, with its query.
    pub path: &'a str,
    /// The API key, without `Bearer`. Any that is not blank is accepted.
    pub api_key: Option<&'a str>,
    /// The `Idempotency-Key` header as it was sent.
    pub idempotency_key: Option<&'a [u8]>,
    /// The body.
    pub body: &'a [u8],
}

/// Leaves out the API key, which may be a real one.
impl fmt::Debug for Request<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Request")
            .field("method", &self.method)
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

/// The sandbox's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// The headers, with names in lower case.
    pub headers: Vec<(&'static str, String)>,
    /// The body.
    pub body: Vec<u8>,
    /// The request took effect, but the client must see a broken connection and not this.
    /// A download breaks off half way through the body.
    pub lost: bool,
    /// The request took effect at once, but the client must get this only so much later.
    pub delay_ms: u64,
}

impl Response {
    pub(crate) fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        let headers = vec![("content-type", content_type.to_owned())];
        Self {
            status,
            headers,
            body,
            lost: false,
            delay_ms: 0,
        }
    }

    pub(crate) fn json(status: u16, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("replies have only text for member names");
        Self::new(status, "application/json", body)
    }

    pub(crate) fn data(status: u16, data: Value) -> Self {
        #[derive(Serialize)]
        struct Envelope {
            data: Value,
        }
        Self::json(status, &Envelope { data })
    }
}

pub(crate) type Answer = Result<Response, Failure>;

/// An error that the API answers with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) status: u16,
    code: String,
    message: String,
    retry_after_seconds: Option<u64>,
    details: Option<Box<Value>>,
}

impl Failure {
    pub(crate) fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.to_owned(),
            message: message.into(),
            retry_after_seconds: None,
            details: None,
        }
    }

    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format!("There is no such {what}."))
    }

    pub(crate) fn too_large() -> Self {
        Self::new(413, "payload_too_large", "The body is too large.")
    }

    /// `errors` come from [`field_error`].
    pub(crate) fn invalid(errors: Vec<Value>) -> Self {
        Self::new(400, "invalid_request", "The request is not valid.")
            .details(json!({ "errors": errors }))
    }

    pub(crate) fn unreadable_media(errors: Vec<Value>) -> Self {
        Self::new(
            400,
            "media_unreadable",
            "A file cannot be read from its URL.",
        )
        .details(json!({ "errors": errors }))
    }

    pub(crate) fn details(self, details: Value) -> Self {
        Self {
            details: Some(Box::new(details)),
            ..self
        }
    }

    pub(crate) fn retry_after(self, seconds: u64) -> Self {
        Self {
            retry_after_seconds: Some(seconds),
            ..self
        }
    }

    /// Tells its wait in `details` alone.
    pub(crate) fn wait_in_details(mut self) -> Self {
        if let Some(seconds) = self.retry_after_seconds.take() {
            self.details.get_or_insert_default()["retry_after_seconds"] = seconds.into();
        }
        self
    }

    pub(crate) fn response(&self, request_id: &str) -> Response {
        let retryable = matches!(self.status, 408 | 429 | 500..);
        let error = json!({
            "code": self.code,
            "message": self.message,
            "request_id": request_id,
            "retryable": retryable,
            "retry_after_seconds": self.retry_after_seconds,
            "public_reason": self.code,
            "next_action": if retryable { "retry_later" } else { "fix_request" },
            "details": self.details,
        });
        let mut response = Response::json(self.status, &json!({ "error": error }));
        let retry_after = self
            .retry_after_seconds
            .map(|wait| ("retry-after", wait.to_string()));
        response.headers.extend(retry_after);
        response
    }
}

/// One entry of `details.errors`. `loc` starts with the part of the request: `body`, `query`.
pub(crate) fn field_error(loc: &[Value], message: &str) -> Value {
    let step = |step: &Value| {
        step.as_str()
            .map_or_else(|| step.to_string(), str::to_owned)
    };
    let path: Vec<String> = loc.iter().skip(1).map(step).collect();
    json!({ "path": path.join("."), "loc": loc, "message": message })
}

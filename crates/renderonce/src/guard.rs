//! A proxy to the service that lets no submit through without a key that the service will honour.

mod rules;
#[cfg(test)]
mod tests;
mod upstream;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use renderonce_engine::Origin;
pub(crate) use rules::is_placeholder;
use serde_json::json;
use upstream::Upstream;

use crate::listening::{Awaited, Handler, Wait, accept_all, call_in_words};

const REQUEST_BYTES_MAX: usize = 16 << 20;
/// The caller is usually on this machine, so a body that takes longer has stalled.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Each may open another to the service, and the usual limit on descriptors is 1,024.
const CONNECTIONS_MAX: usize = 400;

struct Guard {
    upstream: Upstream,
    derive: Option<String>,
    log: Box<dyn Fn(&str) + Send + Sync>,
}

/// Serves until the process ends. `log` must not block.
pub(crate) fn serve(
    listener: TcpListener,
    origin: &Origin,
    derive: Option<String>,
    log: impl Fn(&str) + Send + Sync + 'static,
) -> io::Result<()> {
    let guard = Guard {
        upstream: Upstream::new(origin)?,
        derive,
        log: Box::new(log),
    };
    listener.set_nonblocking(true)?;
    renderonce_engine::runtime::block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        accept_all(listener, CONNECTIONS_MAX, Arc::new(guard)).await;
        Ok(())
    })
}

impl Handler for Guard {
    async fn answer(&self, request: Request, wait: &Wait) -> Response {
        let call = call_in_words(&request);
        self.relay(request, wait).await.unwrap_or_else(|problem| {
            let verb = if problem.status.is_client_error() {
                "refused"
            } else {
                "could not relay"
            };
            (self.log)(&printable(&format!("{verb} {call}: {}", problem.reason)));
            problem.into_response()
        })
    }
}

impl Guard {
    async fn relay(&self, request: Request, wait: &Wait) -> Result<Response, Problem> {
        let (head, body) = request.into_parts();
        // The rules judge the very path and headers that would be sent on.
        let path = self.upstream.normal_path(head.uri.path());
        let mut headers = upstream::end_to_end(head.headers);
        let is_submit = rules::is_submit(&head.method, &path)?;
        wait.start(Awaited::Body);
        let body = read(body).await?;
        if is_submit {
            rules::secure_key(&mut headers, &path, &body, self.derive.as_deref())?;
        }
        wait.start(Awaited::Service);
        self.upstream
            .send(head.method, &path, head.uri.query(), headers, body)
            .await
    }
}

async fn read(body: axum::body::Body) -> Result<Bytes, Problem> {
    match tokio::time::timeout(REQUEST_TIMEOUT, to_bytes(body, REQUEST_BYTES_MAX)).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(_)) => Err(Problem::refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "payload_too_large",
            "the body is larger than 16 MiB, or broke off",
            "Send less at once.",
        )),
        Err(_) => Err(Problem::refusal(
            StatusCode::REQUEST_TIMEOUT,
            "request_timeout",
            "the body did not arrive within a minute",
            "Send it again.",
        )),
    }
}

/// An answer of the guard's own.
struct Problem {
    status: StatusCode,
    code: &'static str,
    /// This is logged, so it never quotes a key or a body.
    reason: String,
    /// Only the caller sees this.
    advice: String,
}

impl Problem {
    fn refusal(status: StatusCode, code: &'static str, reason: &str, cure: &str) -> Self {
        let advice = format!("Nothing was sent to the service. {cure}");
        Self {
            status,
            code,
            reason: reason.to_owned(),
            advice,
        }
    }
}

/// Sume's error shape, so that its SDKs show the message and know whether to try again.
impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let retryable = self.status.is_server_error() || self.status == StatusCode::REQUEST_TIMEOUT;
        let error = json!({
            "code": self.code,
            "message": format!("renderonce guard: {}. {}", self.reason, self.advice),
            "request_id": null,
            "retryable": retryable,
            "retry_after_seconds": null,
            "public_reason": self.code,
            "next_action": null,
            "details": null,
        });
        let body = json!({ "error": error }).to_string();
        (
            self.status,
            [(header::CONTENT_TYPE, "application/json")],
            body,
        )
            .into_response()
    }
}

fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            ' '..='~' => shown.push(character),
            _ => shown.extend(character.escape_default()),
        }
    }
    shown
}

//! The API's port, with the sandbox's own routes under `/sandbox`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use serde_json::{Map, Value};

use super::Host;
use super::http::{self, Reply};
use crate::wire::Failure;
use crate::{Request, Response, Sandbox, Switches};

/// Well past what a submit may be, so that a client can finish sending and read its 413.
const MOST_READ_BYTES: usize = 128 << 20;

pub(super) async fn answer(
    State(host): State<Arc<Host>>,
    request: axum::extract::Request,
) -> Reply {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, MOST_READ_BYTES).await else {
        return http::whole(own_error(&Failure::too_large()));
    };
    // Repeated headers are one list, as HTTP has it.
    let keys = head
        .headers
        .get_all("idempotency-key")
        .iter()
        .map(|key| key.as_bytes());
    let idempotency_key = keys.collect::<Vec<_>>().join(&b", "[..]);
    let request = Request {
        method: head.method.as_str(),
        path: head
            .uri
            .path_and_query()
            .map_or("/", |target| target.as_str()),
        api_key: api_key(&head.headers),
        idempotency_key: Some(&idempotency_key),
        body: &body,
    };
    let response = host.with(|sandbox, store, now_ms| {
        let mut response = match (request.method, head.uri.path()) {
            ("GET", "/sandbox/bill") => Response::json(200, &sandbox.bill(now_ms)),
            ("GET", "/sandbox/renders") => Response::json(200, &sandbox.renders(now_ms)),
            ("POST", "/sandbox/switches") => switch(sandbox, &body, now_ms),
            ("POST", "/sandbox/forget-keys") => {
                sandbox.forget_keys();
                Response::json(200, &Map::new())
            }
            _ => sandbox.handle(now_ms, &request),
        };
        // An answer that the journal lacks must not leave.
        store.save(sandbox);
        if let Some(fault) = store.fault() {
            response = own_error(&Failure::new(500, "internal_error", fault));
        }
        response
    });
    if response.delay_ms > 0 {
        tokio::time::sleep(Duration::from_millis(response.delay_ms)).await;
    }
    if response.lost {
        http::nothing()
    } else {
        http::whole(response)
    }
}

/// Both headers at once count as none.
fn api_key(headers: &HeaderMap) -> Option<&str> {
    match (headers.get(header::AUTHORIZATION), headers.get("x-api-key")) {
        (Some(authorization), None) => {
            let (scheme, key) = authorization.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(key)
        }
        (None, Some(key)) => key.to_str().ok(),
        _ => None,
    }
}

fn switch(sandbox: &mut Sandbox, body: &[u8], now_ms: u64) -> Response {
    match merged(sandbox.switches_mut(), body) {
        Ok(switches) => {
            let response = Response::json(200, &switches);
            *sandbox.switches_mut() = switches;
            sandbox.advance(now_ms);
            response
        }
        Err(message) => own_error(&Failure::new(400, "bad_switch", message)),
    }
}

fn merged(switches: &Switches, body: &[u8]) -> Result<Switches, String> {
    let changes: Map<String, Value> = serde_json::from_slice(body)
        .map_err(|error| format!("the body must be a JSON object of switches: {error}"))?;
    let mut switches = switches.clone();
    // One at a time, because a type error does not say which member it is about.
    for (name, value) in changes {
        let changed = serde_json::to_value(&switches).and_then(|mut members| {
            members[&name] = value;
            serde_json::from_value(members)
        });
        switches = changed.map_err(|error| format!("the sandbox switch `{name}`: {error}"))?;
    }
    switches.check()?;
    Ok(switches)
}

fn own_error(failure: &Failure) -> Response {
    failure.response("req_sandbox")
}

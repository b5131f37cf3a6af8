//! The media port.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::State;
use axum::http::{Method, header};
use http_range::{HttpRange, HttpRangeParseError};

use super::Host;
use super::http::{self, Reply};
use crate::Response;
use crate::bodies::MOST_UPLOAD_BYTES;
use crate::event::Counter;
use crate::sandbox::{no_such_file, storage_error};

pub(super) async fn answer(
    State(host): State<Arc<Host>>,
    request: axum::extract::Request,
) -> Reply {
    let (head, body) = request.into_parts();
    if head.headers.contains_key(header::AUTHORIZATION) || head.headers.contains_key("x-api-key") {
        host.with(|sandbox, _, _| sandbox.count(Counter::KeyAtMediaHost));
    }
    let Ok(body) = to_bytes(body, MOST_UPLOAD_BYTES as usize).await else {
        let message = "The body broke off or is too large.";
        return http::whole(storage_error(400, "IncompleteBody", message));
    };
    let target = head
        .uri
        .path_and_query()
        .map_or("/", |target| target.as_str());
    let header = |name| {
        head.headers
            .get(name)
            .and_then(|value| str::from_utf8(value.as_bytes()).ok())
    };
    let response = host.with(|sandbox, _, now_ms| match head.method {
        Method::GET => within(sandbox.download(now_ms, target), header(header::RANGE)),
        Method::PUT => {
            let content_type = header(header::CONTENT_TYPE).unwrap_or_default();
            sandbox.upload(now_ms, target, content_type, &body)
        }
        _ => no_such_file(),
    });
    if response.lost {
        http::half(response)
    } else {
        http::whole(response)
    }
}

/// Cuts a file down to the range that was asked for. As HTTP allows, a request for several
/// ranges, or for one that cannot be read, gets the whole file.
fn within(mut response: Response, range: Option<&str>) -> Response {
    if response.status != 200 {
        return response;
    }
    response.headers.push(("accept-ranges", "bytes".to_owned()));
    let size = response.body.len() as u64;
    let content_range = match HttpRange::parse(range.unwrap_or_default(), size).as_deref() {
        Ok(&[HttpRange { start, length }]) if length > 0 => {
            let end = start + length;
            response.status = 206;
            response.body = response.body[start as usize..end as usize].to_vec();
            format!("bytes {start}-{}/{size}", end - 1)
        }
        Err(HttpRangeParseError::NoOverlap) => {
            response = storage_error(416, "InvalidRange", "The range is outside the file.");
            format!("bytes */{size}")
        }
        _ => return response,
    };
    response.headers.push(("content-range", content_range));
    response
}

//! The media port, which behaves like an object store on another host.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;

use super::Host;
use super::folder::Store;
use super::http::{self, Reply};
use crate::event::Counter;
use crate::schema::MOST_UPLOAD_BYTES;
use crate::{Response, Sandbox};

pub(super) async fn answer(
    State(host): State<Arc<Host>>,
    request: axum::extract::Request,
) -> Reply {
    let (head, body) = request.into_parts();
    if head.headers.contains_key(header::AUTHORIZATION) || head.headers.contains_key("x-api-key") {
        host.with(|sandbox, _, _| sandbox.count(Counter::KeyAtMediaHost));
    }
    let Ok(body) = to_bytes(body, MOST_UPLOAD_BYTES as usize).await else {
        return http::whole(storage_error(
            400,
            "IncompleteBody",
            "The body broke off or is too large.",
        ));
    };
    let segments: Vec<&str> = head.uri.path().split('/').skip(1).collect();
    let found = host.with(
        |sandbox, store, _| match (head.method.as_str(), segments.as_slice()) {
            ("GET", ["artifacts", id, name]) => sandbox.download(id, name),
            ("GET", ["files", id]) => uploaded(sandbox, store, id),
            ("PUT", ["uploads", id]) => upload(sandbox, store, id, &head, &body),
            _ => None,
        },
    );
    let response =
        found.unwrap_or_else(|| storage_error(404, "NoSuchKey", "There is no such file."));
    if response.lost {
        http::half(response)
    } else {
        http::whole(response)
    }
}

fn upload(
    sandbox: &mut Sandbox,
    store: &mut Store,
    id: &str,
    head: &Parts,
    body: &[u8],
) -> Option<Response> {
    let offer = sandbox.upload(id)?;
    let signature = head
        .uri
        .query()
        .and_then(|query| query.strip_prefix("signature="));
    let as_offered = signature == Some(&offer.signature)
        && head
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|sent| *sent == offer.content_type)
        && body.len() as u64 == offer.size_bytes;
    if !as_offered {
        let message = "The signature, content type or size is not the one that was offered.";
        return Some(storage_error(403, "SignatureDoesNotMatch", message));
    }
    if let Err(error) = store.put_upload(&offer.id, body) {
        return Some(storage_error(
            500,
            "InternalError",
            &error.kind().to_string(),
        ));
    }
    sandbox.count(Counter::Upload);
    Some(Response::new(200, "text/plain", Vec::new()))
}

fn uploaded(sandbox: &Sandbox, store: &Store, id: &str) -> Option<Response> {
    let offer = sandbox.upload(id)?;
    // A kill can leave a file short.
    let bytes = store
        .get_upload(&offer.id)
        .filter(|bytes| bytes.len() as u64 == offer.size_bytes)?;
    Some(Response::new(200, &offer.content_type, bytes))
}

/// An object store's errors are XML, not Sume's envelope.
fn storage_error(status: u16, code: &str, message: &str) -> Response {
    let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    Response::new(status, "application/xml", body.into_bytes())
}

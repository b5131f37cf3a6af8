//! From the sandbox's answers to the wire, broken connections included.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header};
use futures_util::{StreamExt, stream};

use crate::Response;

pub(super) type Reply = axum::response::Response;

pub(super) fn whole(response: Response) -> Reply {
    let mut reply = Reply::new(Body::from(response.body));
    *reply.status_mut() =
        StatusCode::from_u16(response.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    for (name, value) in response.headers {
        // An upload's content type is a client's text, and may not fit in a header.
        if let Ok(value) = HeaderValue::try_from(value) {
            reply.headers_mut().append(name, value);
        }
    }
    reply
}

/// A body that fails at once closes the connection before even the status line is flushed.
pub(super) fn nothing() -> Reply {
    Reply::new(Body::from_stream(stream::iter([cut()])))
}

/// Promises the whole body, and breaks off in the middle of it.
pub(super) fn half(response: Response) -> Reply {
    let length = response.body.len();
    let first = Bytes::copy_from_slice(&response.body[..length / 2]);
    let rest = stream::once(async {
        // Lets the first half leave.
        tokio::task::yield_now().await;
        cut()
    });
    let mut reply = whole(response);
    reply
        .headers_mut()
        .insert(header::CONTENT_LENGTH, length.into());
    *reply.body_mut() = Body::from_stream(stream::iter([Ok(first)]).chain(rest));
    reply
}

fn cut() -> io::Result<Bytes> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

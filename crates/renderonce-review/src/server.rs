//! The review's HTTP server. The engine has the page and answers its calls.

mod files;
mod gate;
mod thumbnails;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use renderonce_base::ErrorKind;
use renderonce_base::system::runtime;
use serde_json::json;
use tokio::task::spawn_blocking;

pub use self::gate::Gate;
use self::thumbnails::Thumbnails;
use crate::served::Review;

/// Enough for a decision on a million rows.
const CALL_BYTES_MAX: usize = 256 << 20;

struct Server {
    gate: Gate,
    review: Review,
    thumbnails: Thumbnails,
}

type Shared = State<Arc<Server>>;

/// Serves until the process ends.
pub fn serve(listener: TcpListener, gate: Gate, review: Review) -> io::Result<()> {
    let root = gate.root();
    let server = Arc::new(Server {
        gate,
        review,
        thumbnails: Thumbnails::new(),
    });
    let router = Router::new()
        // The page's links are relative, and need the slash.
        .route(root.trim_end_matches('/'), get(Redirect::to(&root)))
        .route(&root, get(Html(Review::page())))
        .route(&format!("{root}api"), post(call))
        .route(&format!("{root}files/{{name}}"), get(file))
        .route(&format!("{root}files/{{name}}/small"), get(thumbnail))
        .layer(DefaultBodyLimit::max(CALL_BYTES_MAX))
        .layer(middleware::from_fn_with_state(server.clone(), admit))
        .with_state(server);
    listener.set_nonblocking(true)?;
    runtime::block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        // Without it a connection is only slower.
        axum::serve(
            listener.tap_io(|stream| _ = stream.set_nodelay(true)),
            router,
        )
        .await
    })
}

async fn admit(State(server): Shared, request: Request, next: Next) -> Response {
    let mut response = match server.gate.check(request.uri().path(), request.headers()) {
        Ok(()) => next.run(request).await,
        Err(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
    };
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        // The URL holds the token.
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ] {
        let entry = response.headers_mut().entry(name);
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn call(State(server): Shared, body: Bytes) -> Response {
    let answer = spawn_blocking(move || match server.review.answer(&body) {
        Ok(answer) => (StatusCode::OK, answer.to_string()),
        Err(error) => {
            let status = match error.kind() {
                ErrorKind::Input => StatusCode::BAD_REQUEST,
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            (status, json!({"error": error}).to_string())
        }
    });
    match answer.await {
        Ok((status, body)) => {
            (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
        }
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn file(State(server): Shared, Path(name): Path<String>, headers: HeaderMap) -> Response {
    match server.review.file(&name) {
        Some(path) => files::send(path, headers.get(header::RANGE).cloned()).await,
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn thumbnail(State(server): Shared, Path(name): Path<String>) -> Response {
    let Some(path) = server.review.file(&name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    match server.thumbnails.of(name, path.clone()).await {
        Some((content_type, bytes)) => (files::headers(content_type), bytes).into_response(),
        None => files::send(path, None).await,
    }
}

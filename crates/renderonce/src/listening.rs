//! For the servers that programs call: accepts connections, and closes those whose caller has stalled.
//!
//! A stalled connection holds a file descriptor, and a process has only so many.

mod log;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;

pub(crate) use self::log::Log;

const LOGGED_PATH_CHARS_MAX: usize = 200;
/// Bounds a request's head, and with it what a connection holds.
const BUFFER_BYTES_MAX: usize = 64 << 10;
/// How long a caller may take to read a reply and send the next request's head. SDKs drop an
/// idle connection well before this.
const IDLE_MAX: Duration = Duration::from_secs(30);
/// How long a caller may take over anything while others wait for a connection.
const CROWDED_WAIT_MAX: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) trait Handler: Send + Sync + 'static {
    /// It tells `wait` when it goes on from the request's head.
    fn answer(&self, request: Request, wait: &Wait) -> impl Future<Output = Response> + Send;
}

/// For a log. The query is left out, because some tools put secrets there.
pub(crate) fn call_in_words(request: &Request) -> String {
    let path = request.uri().path();
    format!("{} {path:.LOGGED_PATH_CHARS_MAX$}", request.method())
}

/// What a connection is waiting for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    Request,
    /// Reading it has a time limit of its own, which the caller is told of.
    Body,
    /// Never cut short, as the caller would be left in doubt.
    Service,
}

/// What one connection is waiting for, and since when.
pub(crate) struct Wait(Mutex<(Awaited, Instant)>);

impl Wait {
    pub(crate) fn start(&self, awaited: Awaited) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (awaited, Instant::now());
    }

    fn has_stalled(&self, is_crowded: bool) -> bool {
        let (awaited, since) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        awaited
            .limit(is_crowded)
            .is_some_and(|limit| since.elapsed() > limit)
    }
}

impl Awaited {
    fn limit(self, is_crowded: bool) -> Option<Duration> {
        match self {
            Self::Request | Self::Body if is_crowded => Some(CROWDED_WAIT_MAX),
            Self::Request => Some(IDLE_MAX),
            Self::Body | Self::Service => None,
        }
    }
}

pub(crate) async fn accept_all(
    listener: TcpListener,
    connections_max: usize,
    handler: Arc<impl Handler>,
) {
    let places = Arc::new(Semaphore::new(connections_max));
    let is_crowded = Arc::new(AtomicBool::new(false));
    loop {
        is_crowded.store(places.available_permits() == 0, Ordering::Relaxed);
        let place = places.clone().acquire_owned().await;
        is_crowded.store(false, Ordering::Relaxed);
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of descriptors, under a lower limit than usual.
            is_crowded.store(true, Ordering::Relaxed);
            sleep(2 * CHECK_INTERVAL).await;
            continue;
        };
        let (handler, is_crowded) = (handler.clone(), is_crowded.clone());
        tokio::spawn(async move {
            serve(stream, &*handler, &is_crowded).await;
            drop(place);
        });
    }
}

async fn serve(stream: TcpStream, handler: &impl Handler, is_crowded: &AtomicBool) {
    // Without it the connection is only slower.
    let _ = stream.set_nodelay(true);
    let wait = &Wait(Mutex::new((Awaited::Request, Instant::now())));
    let service = service_fn(|request: hyper::Request<_>| async move {
        let response = handler.answer(request.map(Body::new), wait).await;
        wait.start(Awaited::Request);
        Ok::<_, Infallible>(response)
    });
    let stalled = async {
        while !wait.has_stalled(is_crowded.load(Ordering::Relaxed)) {
            sleep(CHECK_INTERVAL).await;
        }
    };
    tokio::select! {
        // An error is the caller's own: it hung up, or does not speak HTTP.
        _ = http1::Builder::new().max_buf_size(BUFFER_BYTES_MAX).serve_connection(TokioIo::new(stream), service) => {}
        () = stalled => {}
    }
}

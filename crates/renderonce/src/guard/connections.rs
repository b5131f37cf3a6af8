//! Accepts connections, and closes those whose caller has stalled.
//!
//! A stalled connection holds a file descriptor, and a process has only so many.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Body;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::Guard;

/// Each may open another to the service, and the usual limit on descriptors is 1,024.
const CONNECTIONS_MAX: usize = 400;
/// How long a caller may take to read a reply and send the next request's head. SDKs drop an
/// idle connection well before this.
const IDLE_MAX: Duration = Duration::from_secs(30);
/// How long a caller may take over anything while others wait for a connection.
const CROWDED_WAIT_MAX: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// What a connection is waiting for.
#[derive(Clone, Copy)]
pub(super) enum Awaited {
    Request,
    /// Reading it has a time limit of its own, which the caller is told of.
    Body,
    /// Never cut short, as the caller would be left in doubt.
    Service,
}

/// What one connection is waiting for, and since when.
pub(super) struct Wait(Mutex<(Awaited, Instant)>);

impl Wait {
    pub(super) fn start(&self, awaited: Awaited) {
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

pub(super) async fn accept_all(listener: TcpListener, guard: Arc<Guard>) -> ! {
    let places = Arc::new(Semaphore::new(CONNECTIONS_MAX));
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
        let (guard, is_crowded) = (guard.clone(), is_crowded.clone());
        tokio::spawn(async move {
            serve(stream, &guard, &is_crowded).await;
            drop(place);
        });
    }
}

async fn serve(stream: TcpStream, guard: &Guard, is_crowded: &AtomicBool) {
    // Without it the connection is only slower.
    let _ = stream.set_nodelay(true);
    let wait = &Wait(Mutex::new((Awaited::Request, Instant::now())));
    let service = service_fn(|request: hyper::Request<_>| async move {
        let response = guard.answer(request.map(Body::new), wait).await;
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
        _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service) => {}
        () = stalled => {}
    }
}

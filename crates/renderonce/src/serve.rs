//! The HTTP server for single renders. It keeps nothing that the ledger lacks, so any number of
//! them can share one, and any of them can be killed.

mod problem;
mod workers;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::Response;
use percent_encoding::percent_decode_str;
use renderonce_engine::{Engine, Error, ErrorKind, Product, RenderOptions, Rendered, runtime};
use renderonce_keys::Fingerprint;
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::problem::{Problem, json_response};
use self::workers::{Stage, Workers};
use crate::Result;
use crate::listening::{Awaited, Handler, Log, Wait, accept_all};

pub(crate) const TOKEN_CHARS_MIN: usize = 32;

const OPENAPI: &str = include_str!("serve/openapi.json");
const BODY_BYTES_MAX: usize = 1 << 20;
/// Of all the products that are being received or rendered.
const HELD_BYTES_MAX: usize = 128 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(20);
const WAIT_MAX: Duration = Duration::from_secs(120);
/// Even a caller who does not wait hears of a refusal that comes this soon, as for lack of funds.
const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(1);
/// How many products are being stored at once. Each has a thread, and may be reading a photo.
const QUEUEINGS_MAX: usize = 128;
/// How many are being looked up, which no slow photo must hold up.
const LOOK_UPS_MAX: usize = 16;
/// How long a request waits for its turn, and then how long its product may take to be stored.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECTIONS_MAX: u64 = 4096;
/// For the ledger, and the connections to the service and its files.
const OWN_DESCRIPTORS: u64 = 512;
const STOP_POLL: Duration = Duration::from_millis(20);
const WIND_UP: Duration = Duration::from_secs(5);

pub(crate) struct Server {
    engine: Arc<Engine>,
    /// Only its hash is compared, which tells nothing of a token's length or start.
    token: Fingerprint,
    workers: Arc<Workers>,
    queueings: Arc<Semaphore>,
    look_ups: Arc<Semaphore>,
    held_bytes: Arc<Semaphore>,
    stop: Arc<AtomicBool>,
    /// Each request holds a receiver, so the last of them can be waited for.
    is_stopping: watch::Sender<bool>,
    log: Log,
}

impl Server {
    /// Fails if the ledger cannot be used.
    pub(crate) fn new(
        engine: Arc<Engine>,
        token: &str,
        stop: Arc<AtomicBool>,
        log: Log,
    ) -> Result<Self> {
        Ok(Self {
            workers: Workers::new(engine.clone(), stop.clone(), log.clone())?,
            engine,
            token: Fingerprint::of(token),
            queueings: Semaphore::new(QUEUEINGS_MAX).into(),
            look_ups: Semaphore::new(LOOK_UPS_MAX).into(),
            held_bytes: Semaphore::new(HELD_BYTES_MAX).into(),
            stop,
            is_stopping: watch::Sender::new(false),
            log,
        })
    }

    /// Serves until it is asked to stop. Callers who are waiting then get what is known so far.
    pub(crate) fn serve(self, listener: TcpListener) -> io::Result<()> {
        let descriptors = rlimit::increase_nofile_limit(CONNECTIONS_MAX + OWN_DESCRIPTORS)?;
        let connections = descriptors
            .saturating_sub(OWN_DESCRIPTORS)
            .max(descriptors / 2);
        let connections = connections.min(CONNECTIONS_MAX) as usize;
        listener.set_nonblocking(true)?;
        let server = Arc::new(self);
        server.workers.finish_leftovers()?;
        runtime::block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let asked_to_stop = async {
                while !server.stop.load(Ordering::Relaxed) {
                    sleep(STOP_POLL).await;
                }
            };
            tokio::select! {
                () = accept_all(listener, connections, server.clone()) => {}
                () = asked_to_stop => {}
            }
            server.is_stopping.send_replace(true);
            let wound_up = async {
                server.is_stopping.closed().await;
                server.workers.idle().await;
            };
            _ = timeout(WIND_UP, wound_up).await;
            // The last answers are written after their handlers have returned.
            sleep(2 * STOP_POLL).await;
            Ok(())
        })
    }
}

impl Handler for Server {
    async fn answer(&self, request: Request, wait: &Wait) -> Response {
        let _in_progress = self.is_stopping.subscribe();
        let (head, body) = request.into_parts();
        let path = head.uri.path();
        let id = path
            .strip_prefix("/v1/renders/")
            .filter(|id| !id.is_empty());
        let is_read = matches!(head.method, Method::GET | Method::HEAD);
        // A path may hold anything, a secret too, so the log names only the route.
        let (route, answer) = match (path, id) {
            ("/healthz", _) if is_read => {
                return json_response(StatusCode::OK, &json!({"status": "ok"}));
            }
            ("/openapi.json", _) if is_read => return problem::response(StatusCode::OK, OPENAPI),
            _ if !self.knows(&head.headers) => ("a request", Err(Problem::unauthorized())),
            ("/v1/renders" | "/v1/renders/", _) => match head.method {
                Method::POST => (
                    "POST /v1/renders",
                    self.render(head.uri.query(), body, wait).await,
                ),
                _ => ("a request", Err(Problem::wrong_method("POST"))),
            },
            (_, Some(id)) if is_read => ("GET /v1/renders/{id}", self.latest(id, wait).await),
            (_, Some(_)) => ("a request", Err(Problem::wrong_method("GET"))),
            _ => ("a request", Err(Problem::no_route())),
        };
        match answer {
            Ok(Rendered {
                results, has_ended, ..
            }) => {
                let status = if has_ended {
                    StatusCode::OK
                } else {
                    StatusCode::ACCEPTED
                };
                json_response(status, &json!({"results": results}))
            }
            Err(problem) => {
                self.log.line(&format!("{route}: {problem}"));
                problem.into_response()
            }
        }
    }
}

impl Server {
    fn knows(&self, headers: &HeaderMap) -> bool {
        let header = headers
            .get(header::AUTHORIZATION)
            .and_then(|it| it.to_str().ok());
        let (scheme, token) = header.and_then(|it| it.split_once(' ')).unwrap_or_default();
        let given = Fingerprint::of(token.trim());
        let pairs = given.as_bytes().iter().zip(self.token.as_bytes());
        let difference = pairs.fold(0, |sum, (one, other)| sum | (one ^ other));
        scheme.eq_ignore_ascii_case("bearer") && difference == 0
    }

    async fn render(&self, query: Option<&str>, body: Body, wait: &Wait) -> Answer<Rendered> {
        let patience = patience(query)?;
        wait.start(Awaited::Body);
        let (json, room) = self.read(body).await?;
        wait.start(Awaited::Service);
        let until = Instant::now() + patience;

        let workers = self.workers.clone();
        // All on one thread, so that a product gets its worker though its caller hangs up.
        let queued = self.call(&self.queueings, move |engine, options| {
            let mut product = engine.product_of_stranger(&json)?;
            if workers.is_full() {
                let rendered = engine.look_up(&product, options)?;
                return Ok(rendered.has_ended.then_some((rendered, None)));
            }
            let rendered = engine.queue(&mut product, options)?;
            let work = (!rendered.is_collected).then(|| workers.finish(&json, product, room));
            Ok(Some((rendered, work)))
        });
        let (rendered, work) = queued.await?.ok_or_else(Problem::full)?;
        match work {
            Some((product, stage)) => self.outcome(product, stage, until).await,
            None => Ok(rendered),
        }
    }

    /// Waits for a product's worker, but no longer than the caller wants to.
    async fn outcome(
        &self,
        product: Arc<Product>,
        mut stage: watch::Receiver<Stage>,
        until: Instant,
    ) -> Answer<Rendered> {
        let mut is_stopping = self.is_stopping.subscribe();
        let waiting = async {
            let is_sent = |it: &Stage| !matches!(it, Stage::Queued);
            _ = timeout(FIRST_ANSWER_WAIT, stage.wait_for(is_sent)).await;
            _ = timeout_at(until, stage.wait_for(|it| matches!(it, Stage::Over(_)))).await;
        };
        tokio::select! {
            () = waiting => {}
            _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
        }
        let stage = stage.borrow().clone();
        let fault = match stage {
            Stage::Over(Ok(rendered)) => return Ok(rendered),
            Stage::Over(Err(error)) => Some(error),
            _ => None,
        };
        let rendered = self
            .call(&self.look_ups, move |engine, options| {
                engine.look_up(&product, options)
            })
            .await?;
        // What the ledger holds is taken up again, by this server or another.
        let goes_on = |error: &Error| {
            !matches!(error.kind(), ErrorKind::Credentials | ErrorKind::Refused)
                && !rendered.is_owed
        };
        match fault {
            Some(error) if !goes_on(&error) => Err(error.into()),
            None if rendered.is_owed && *self.is_stopping.borrow() => Err(Problem::stopping()),
            _ => Ok(rendered),
        }
    }

    async fn latest(&self, id: &str, wait: &Wait) -> Answer<Rendered> {
        wait.start(Awaited::Service);
        let id = percent_decode_str(id).decode_utf8_lossy().into_owned();
        let latest = self.call(&self.look_ups, move |engine, options| {
            engine.latest(&id, options)
        });
        latest.await?.ok_or_else(Problem::no_product)
    }

    /// The body, with the room that it takes up.
    async fn read(&self, body: Body) -> Answer<(String, OwnedSemaphorePermit)> {
        let stated = body.size_hint().exact().map(|it| it as usize);
        let room = self.held_bytes.clone();
        let size = stated.unwrap_or(BODY_BYTES_MAX).min(BODY_BYTES_MAX);
        let room = timeout(TURN_TIMEOUT, room.acquire_many_owned(size as u32)).await;
        let mut room = room.ok().and_then(|it| it.ok()).ok_or_else(Problem::full)?;
        let bytes = timeout(BODY_TIMEOUT, to_bytes(body, BODY_BYTES_MAX)).await;
        let bytes = bytes.map_err(|_| Problem::slow_body())?;
        let bytes = bytes.map_err(|_| Problem::too_large())?;
        drop(room.split(size.saturating_sub(bytes.len())));
        let json = String::from_utf8(bytes.into()).map_err(|_| Problem::not_utf8())?;
        Ok((json, room))
    }

    /// The engine's calls block, so each is made on a thread that may.
    async fn call<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        call: impl FnOnce(&Engine, &RenderOptions) -> Result<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = timeout(TURN_TIMEOUT, turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Problem::full())?;
        let engine = self.engine.clone();
        let called = tokio::task::spawn_blocking(move || {
            let options = RenderOptions {
                timeout: Some(QUEUE_TIMEOUT),
                ..RenderOptions::default()
            };
            let _turn = turn;
            call(&engine, &options)
        });
        Ok(called.await.map_err(|_| Problem::bug())??)
    }
}

type Answer<T> = std::result::Result<T, Problem>;

/// How long the caller wants to wait. Other parameters are ignored, as some tools add their own.
fn patience(query: Option<&str>) -> Answer<Duration> {
    let mut pairs = url::form_urlencoded::parse(query.unwrap_or_default().as_bytes());
    let Some((_, seconds)) = pairs.find(|(name, _)| name == "wait") else {
        return Ok(Duration::ZERO);
    };
    let wait = seconds
        .parse()
        .ok()
        .and_then(|it| Duration::try_from_secs_f64(it).ok());
    wait.map(|wait| wait.min(WAIT_MAX))
        .ok_or_else(Problem::bad_wait)
}

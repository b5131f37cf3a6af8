//! The sandbox over HTTP, with a clock and a folder.

mod api;
mod folder;
mod http;
mod media;

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Instant, UNIX_EPOCH};

use axum::Router;
use axum::serve::ListenerExt;
use tokio::sync::oneshot;

use crate::{Bill, Render, Sandbox, Switches};
use folder::Store;

/// A sandbox that serves the API on one port and media on another, until it is dropped.
///
/// It has a thread and a runtime of its own, so callers need not be async.
///
/// ```
/// use renderonce_sandbox::{Server, Switches};
///
/// let server = Server::start(([127, 0, 0, 1], 0).into(), None, Switches::default())?;
/// server.switch(|switches| switches.lose_answer_rate = 0.1);
/// // Point a client at `server.url()`, and then:
/// assert_eq!(server.bill().paid_twice, 0);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct Server {
    host: Arc<Host>,
    url: String,
    media_url: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Starts serving. With a `state` folder it goes on from where the last server there stopped
    /// or was killed, and first waits for any that is still running.
    ///
    /// # Errors
    ///
    /// [`io::ErrorKind::InvalidInput`] for a bad switch, [`io::ErrorKind::InvalidData`] for a
    /// damaged state folder, and whatever keeps the folder or the address from being used.
    pub fn start(listen: SocketAddr, state: Option<&Path>, switches: Switches) -> io::Result<Self> {
        switches
            .check()
            .map_err(|message| io::Error::new(io::ErrorKind::InvalidInput, message))?;
        let mut sandbox = Sandbox::new(switches);
        let store = match state {
            Some(path) => Store::open(path, &mut sandbox)?,
            None => Store::Memory,
        };
        let api = TcpListener::bind(listen).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot listen on {listen}: {error}"))
        })?;
        // URLs that were handed out before keep working if their port is still free.
        let media = TcpListener::bind((listen.ip(), store.media_port().unwrap_or(0)))
            .or_else(|_| TcpListener::bind((listen.ip(), 0)))?;
        store.keep_media_port(media.local_addr()?.port())?;
        let (url, media_url) = (origin(&api)?, origin(&media)?);
        sandbox.api_origin.clone_from(&url);
        sandbox.media_origin.clone_from(&media_url);

        let host = Arc::new(Host::new(sandbox, store));
        let apps = [
            (
                api,
                Router::new().fallback(api::answer).with_state(host.clone()),
            ),
            (
                media,
                Router::new()
                    .fallback(media::answer)
                    .with_state(host.clone()),
            ),
        ];
        Ok(Self {
            host,
            url,
            media_url,
            running: Some(spawn(apps)?),
        })
    }

    /// The API's origin, such as `http://127.0.0.1:4100`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// The origin of artifacts and uploads, which stands for another host.
    pub fn media_url(&self) -> String {
        self.media_url.clone()
    }

    /// The bill now.
    pub fn bill(&self) -> Bill {
        self.host.with(|sandbox, _, now_ms| sandbox.bill(now_ms))
    }

    /// See [`Sandbox::renders`].
    pub fn renders(&self) -> Vec<Render> {
        self.host.with(|sandbox, _, now_ms| sandbox.renders(now_ms))
    }

    /// Changes switches between two requests. See [`Sandbox::switches_mut`].
    pub fn switch(&self, change: impl FnOnce(&mut Switches)) {
        self.host.with(|sandbox, _, now_ms| {
            change(sandbox.switches_mut());
            sandbox.advance(now_ms);
        });
    }

    /// See [`Sandbox::forget`].
    pub fn forget(&self, id: &str) {
        self.host.with(|sandbox, _, _| sandbox.forget(id));
    }

    /// See [`Sandbox::forget_keys`].
    pub fn forget_keys(&self) {
        self.host.with(|sandbox, _, _| sandbox.forget_keys());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // Once the thread is gone, the ports and the folder are free for the next server.
            let _ = thread.join();
        }
    }
}

/// What the two ports and the caller share.
#[derive(Debug)]
struct Host {
    state: Mutex<(Sandbox, Store)>,
    started: Instant,
    started_ms: u64,
}

impl Host {
    fn new(sandbox: Sandbox, store: Store) -> Self {
        // Wall time lets work go on between runs; from here a steady clock takes over.
        let wall_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let started_ms = wall_ms.max(sandbox.now_ms());
        Self {
            state: Mutex::new((sandbox, store)),
            started: Instant::now(),
            started_ms,
        }
    }

    /// Whatever `act` changes is in the journal by the time that this returns.
    fn with<T>(&self, act: impl FnOnce(&mut Sandbox, &mut Store, u64) -> T) -> T {
        let (sandbox, store) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now_ms = self
            .started_ms
            .saturating_add(self.started.elapsed().as_millis() as u64);
        sandbox.advance(now_ms);
        let outcome = act(sandbox, store, now_ms);
        store.save(sandbox);
        outcome
    }
}

fn origin(listener: &TcpListener) -> io::Result<String> {
    let mut address = listener.local_addr()?;
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok(format!("http://{address}"))
}

/// Serves until the sender is dropped. The runtime lives and dies on the new thread, because
/// dropping one inside a caller's runtime would panic.
fn spawn(apps: [(TcpListener, Router); 2]) -> io::Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = oneshot::channel::<()>();
    let (report, started) = std::sync::mpsc::channel();
    let thread = thread::Builder::new()
        .name("sandbox".to_owned())
        .spawn(move || match runtime(apps) {
            Ok(runtime) => {
                let _ = report.send(Ok(()));
                let _ = runtime.block_on(stopped);
            }
            Err(error) => drop(report.send(Err(error))),
        })?;
    started.recv().map_err(io::Error::other)??;
    Ok((stop, thread))
}

fn runtime(apps: [(TcpListener, Router); 2]) -> io::Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for (listener, app) in apps {
        let _inside = runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| {
            // Without it the connection is only slower.
            let _ = stream.set_nodelay(true);
        });
        runtime.spawn(axum::serve(listener, app).into_future());
    }
    Ok(runtime)
}

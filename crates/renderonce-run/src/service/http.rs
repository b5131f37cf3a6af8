//! The real network and clocks. Calls to the service run on the async runtime, so that they go on
//! while the ledger waits for the disk. Each download has a thread, as its writes block.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use renderonce_base::Result;
use renderonce_base::system::{self, Waits, runtime};
use renderonce_sume::{Client, Media, MediaFault, Outcome, Request};
use tokio::sync::watch;
use url::{Position, Url};

use super::download::{Fetched, Receiver, Wanted, inspect, is_inspected};
use super::{Call, Done, RateLimits, Service, Ticket, upload};

/// How often a waiting command looks whether it was asked to stop.
const WAIT_MAX: Duration = Duration::from_millis(100);

pub struct Http {
    /// Tells the calls under way to stop. Each holds a receiver until it has.
    stop: watch::Sender<()>,
    hosts: Arc<Hosts>,
    ending: mpsc::Sender<(Ticket, Done)>,
    ended: mpsc::Receiver<(Ticket, Done)>,
    began: Instant,
    rate_limits: Arc<RateLimits>,
    tickets: u64,
    waits: Waits,
}

struct Hosts {
    client: Client,
    media: Media,
    /// Where a sandbox's files are now, wherever they were when they were made.
    media_url: Option<String>,
}

impl Http {
    pub fn new(client: Client, media_url: Option<&str>, waits: Waits) -> Result<Self> {
        let (ending, ended) = mpsc::channel();
        Ok(Self {
            stop: watch::Sender::new(()),
            hosts: Arc::new(Hosts {
                media: Media::new(client.origin()),
                client,
                media_url: media_url.map(str::to_owned),
            }),
            ending,
            ended,
            began: Instant::now(),
            rate_limits: Arc::default(),
            tickets: 0,
            waits,
        })
    }

    /// One for another thread. The two share their connections, their clock and the rate limits.
    #[must_use]
    pub fn sibling(&self) -> Self {
        let (ending, ended) = mpsc::channel();
        Self {
            stop: watch::Sender::new(()),
            hosts: self.hosts.clone(),
            ending,
            ended,
            began: self.began,
            rate_limits: self.rate_limits.clone(),
            tickets: 0,
            waits: self.waits.clone(),
        }
    }

    pub fn fetcher(&self) -> Option<Fetcher> {
        Some(Fetcher {
            hosts: Arc::clone(&self.hosts),
        })
    }

    /// Runs `work`, and reports its end even if that is a panic.
    fn spawn(
        &self,
        ticket: Ticket,
        blocks: bool,
        work: impl Future<Output = Done> + Send + 'static,
    ) {
        let (ending, mut stop) = (self.ending.clone(), self.stop.subscribe());
        let work = async move {
            tokio::select! {
                done = work => Some(done),
                _ = stop.changed() => None,
            }
        };
        let task = match blocks {
            true => runtime::handle().spawn_blocking(|| runtime::block_on(work)),
            false => runtime::handle().spawn(work),
        };
        runtime::handle().spawn(async move {
            let done = task.await;
            let done = done.unwrap_or_else(|panic| Some(Done::Panicked(panic.to_string())));
            // Nobody listens once the command has stopped.
            done.and_then(|done| ending.send((ticket, done)).ok())
        });
    }
}

impl Drop for Http {
    /// Downloads get a moment to remove their drafts, but a disk that hangs is not waited for.
    fn drop(&mut self) {
        self.stop.send_replace(());
        let _ =
            runtime::block_on(async { tokio::time::timeout(WAIT_MAX, self.stop.closed()).await });
    }
}

impl Service for Http {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn calendar_ms(&self) -> u64 {
        system::calendar_ms()
    }

    fn jitter(&mut self) -> f64 {
        fastrand::f64()
    }

    fn route_of(&self, url: &str) -> Option<String> {
        self.hosts.client.origin().route_of(url)
    }

    fn waits(&self) -> &Waits {
        &self.waits
    }

    fn rate_limits(&self) -> Arc<RateLimits> {
        self.rate_limits.clone()
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    fn start(&mut self, ticket: Ticket, call: Call) {
        let (hosts, blocks) = (Arc::clone(&self.hosts), matches!(call, Call::Download(_)));
        let wait = self.waits.begin(match &call {
            Call::Api(request) => format!("Sume to answer {}", request.route()),
            Call::Put(..) | Call::Probe(_) => "an upload".to_owned(),
            Call::Download(_) => "a download".to_owned(),
        });
        self.spawn(ticket, blocks, async move {
            let _wait = wait;
            match call {
                Call::Api(request) => Done::Api(hosts.client.send(&request).await),
                Call::Put(place, file) => Done::Checked(match upload::pieces(&file) {
                    Ok(pieces) => hosts.media.upload(&place, file.size_bytes, pieces).await,
                    Err(fault) => Err(fault),
                }),
                Call::Probe(url) => Done::Checked(hosts.media.probe(&hosts.locate(&url)).await),
                Call::Download(wanted) => Done::Downloaded(hosts.download(wanted).await),
            }
        });
    }

    fn wait(&mut self, until: Duration) -> Vec<(Ticket, Done)> {
        let first = self
            .ended
            .recv_timeout(until.saturating_sub(self.now()).min(WAIT_MAX));
        first.into_iter().chain(self.ended.try_iter()).collect()
    }
}

/// Reading calls that block, for threads that each move one file.
pub struct Fetcher {
    hosts: Arc<Hosts>,
}

impl Fetcher {
    pub fn download(&self, wanted: Wanted) -> Result<Fetched, MediaFault> {
        runtime::block_on(self.hosts.download(wanted))
    }

    /// `None` without an API key, and for a request that is not a read.
    pub fn ask(&self, request: &Request) -> Option<Outcome> {
        let client = &self.hosts.client;
        let is_possible = client.sender().is_some() && request.body().is_none();
        is_possible.then(|| runtime::block_on(client.send(request)))
    }
}

/// Where a file is now. A sandbox's are at `media_url`, whichever port it had when it made them.
pub fn locate(media_url: Option<&str>, url: &str) -> String {
    match (media_url, Url::parse(url)) {
        (Some(base), Ok(url)) => format!("{base}{}", &url[Position::BeforePath..]),
        _ => url.to_owned(),
    }
}

impl Hosts {
    fn locate(&self, url: &str) -> String {
        locate(self.media_url.as_deref(), url)
    }

    async fn download(&self, wanted: Wanted) -> Result<Fetched, MediaFault> {
        let url = self.locate(&wanted.file.url);
        let is_due = is_inspected(&wanted.file) && wanted.file.inspection.is_none();
        let (known, path) = (wanted.file.inspection, wanted.path.clone());
        let mut receiver = Receiver::new(wanted)?;
        self.media
            .download(&url, |piece| receiver.write(piece))
            .await?;
        let fetched = receiver.finish()?;
        let inspection = if is_due { inspect(&path) } else { known };
        Ok(Fetched {
            inspection,
            ..fetched
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_panics_is_reported() {
        let client = Client::new("http://127.0.0.1:9".parse().unwrap(), None).unwrap();
        let mut http = Http::new(client, None, Waits::default()).unwrap();
        let ticket = http.ticket();
        http.spawn(ticket, true, async { panic!("a bug") });
        let ended = http.ended.recv_timeout(Duration::from_secs(60)).unwrap();
        assert!(
            matches!(ended, (own, Done::Panicked(cause)) if own == ticket && cause.contains("a bug"))
        );
    }
}

//! Reading URLs: only those in reach, with no key or cookie, a few at a time and within bounds.

use std::io::{Read, Seek, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, stream};
use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_base::system::{lock, runtime};
use renderonce_media::{FileType, HEAD_BYTES, Kind};
use reqwest::header::{self, HeaderName};
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;
use tokio::time::{Instant, sleep_until, timeout};
use url::Url;

use crate::reach::Reach;

/// About what four browsers ask of one host.
const REQUESTS_MAX: usize = 24;
/// Each holds a whole picture in memory.
const DECODERS_MAX: usize = 4;
const BYTES_MAX: usize = 50 << 20;
/// A larger body waits on the disk until it is decoded.
const HELD_BYTES_MAX: usize = 256 << 10;
const REDIRECTS_MAX: usize = 5;
const SILENCE_MAX: Duration = Duration::from_secs(15);
const TIME_MAX: Duration = Duration::from_secs(120);
const TRIES: u32 = 3;
/// The first pause after trouble, where the host names none. It doubles.
const PAUSE: Duration = Duration::from_millis(250);
/// A host that asks for a longer one is left alone for this run.
const PAUSE_MAX: Duration = Duration::from_secs(30);
/// So is a host after this many failed tries in a row, or a dead one would hold a run for hours.
const FAILURES_MAX: u32 = 100;
/// How often a reading looks whether it is to stop.
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// The formats that have a look. Given the choice, many hosts would send AVIF.
const ACCEPT: &str = "image/jpeg,image/png,image/webp,*/*;q=0.1";

/// What a server gave for asking later whether a file is still the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validator {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    etag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    modified: Option<String>,
}

impl Validator {
    fn of(response: &Response) -> Self {
        let text = |name| header_of(response, name).filter(|it| it.len() <= 200);
        let time = |name| httpdate::parse_http_date(text(name)?).ok();
        // A file that was written in this very second could be replaced within it, unnoticed.
        let is_settled = time(header::LAST_MODIFIED)
            .is_some_and(|written| written < time(header::DATE).unwrap_or_else(SystemTime::now));
        Self {
            etag: text(header::ETAG).map(str::to_owned),
            modified: (text(header::LAST_MODIFIED).filter(|_| is_settled)).map(str::to_owned),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.etag.is_none() && self.modified.is_none()
    }

    /// What of it holds under another URL too: an `ETag` that is a hash of the file, as those of
    /// buckets are. Two files can well share a date, or a tag made of a date and a size.
    pub(crate) fn for_another_url(&self) -> Self {
        let is_hash = |etag: &String| {
            let mut runs = etag.split(|it: char| !it.is_ascii_hexdigit());
            // IIS makes its tags of a time in as many digits, a colon and a count.
            runs.any(|digits| digits.len() >= 16) && !etag.contains(':')
        };
        Self {
            etag: self.etag.clone().filter(is_hash),
            modified: None,
        }
    }

    /// A server that only compares dates says "not modified" of an older file that was put back.
    fn is_contradicted_by(&self, response: &Response) -> bool {
        let modified = header_of(response, header::LAST_MODIFIED);
        self.etag.is_none() && modified.is_some_and(|it| Some(it) != self.modified.as_deref())
    }
}

/// What a URL gave, with `T` for a picture.
#[derive(Debug)]
pub enum Fetched<T> {
    /// The validator that was sent still holds.
    Unchanged,
    Picture(T, Validator),
    /// Something else, which these words describe, such as "a web page".
    NoPicture(String),
    /// Why nothing is known. The service may be able to read it all the same.
    Unread(String),
    /// The same, for a cause that may pass.
    Failed(String),
    /// The host answers with this status, which says to come back later.
    Busy(u16),
}

/// Reads URLs, and remembers which hosts are in trouble.
#[derive(Clone)]
pub struct Fetcher {
    reach: Reach,
    /// For https, and for plain http, which needs no CA store.
    clients: Arc<Mutex<[Option<Client>; 2]>>,
    hosts: Arc<Mutex<HashMap<url::Origin, Host>>>,
}

#[derive(Default)]
struct Host {
    paused_until: Option<Instant>,
    failures: u32,
    last_trouble: Trouble,
}

/// A try that another might do better than.
#[derive(Clone, Default)]
struct Trouble {
    cause: String,
    /// That of the answer, if one came.
    status: Option<u16>,
    pause: Option<Duration>,
}

impl Trouble {
    fn outcome<T>(self) -> Fetched<T> {
        self.status
            .map_or(Fetched::Failed(self.cause), Fetched::Busy)
    }
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        Self {
            cause: renderonce_sume::cause(error),
            ..Self::default()
        }
    }
}

impl Fetcher {
    pub fn new(reach: Reach) -> Self {
        Self {
            reach,
            clients: Arc::default(),
            hosts: Arc::default(),
        }
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Reads each URL, unless its validator still holds. `digest` gets each picture's bytes on one
    /// of a few threads, and `visit` each outcome on this one, in any order. Both are given the
    /// URL's index. An error from `check`, which is called often, ends the reading.
    pub fn read<T: Send>(
        &self,
        urls: &[(&str, Validator)],
        digest: impl Fn(usize, &[u8]) -> T + Sync,
        mut visit: impl FnMut(usize, Fetched<T>),
        check: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        if urls.is_empty() {
            return Ok(());
        }
        let (to_decoders, bodies) = tokio::sync::mpsc::channel(DECODERS_MAX);
        let (to_caller, outcomes) = mpsc::channel();
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let bodies = Mutex::new(bodies);
        let decoders = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|threads| {
            threads.spawn(move || {
                let all = stream::iter(urls.iter().enumerate());
                let all = all.for_each_concurrent(REQUESTS_MAX, |(index, (url, validator))| {
                    let to_decoders = &to_decoders;
                    async move {
                        _ = to_decoders
                            .send((index, self.get(url, validator).await))
                            .await
                    }
                });
                runtime::block_on(futures_util::future::select(std::pin::pin!(all), stopped));
            });
            for _ in 0..decoders.min(DECODERS_MAX).min(urls.len()) {
                let (bodies, digest, to_caller) = (&bodies, &digest, to_caller.clone());
                let next = move || runtime::block_on(lock(bodies).recv());
                threads.spawn(move || {
                    while let Some((index, fetched)) = next() {
                        _ = to_caller.send((index, digested(fetched, |it| digest(index, it))));
                    }
                });
            }
            // The reading ends when this is dropped.
            let _stop = stop;
            drop(to_caller);
            loop {
                match outcomes.recv_timeout(CHECK_EVERY) {
                    Ok((index, fetched)) => visit(index, fetched),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                }
                check()?;
            }
        })
    }

    async fn get(&self, url: &str, validator: &Validator) -> Fetched<SpooledTempFile> {
        let url = match Url::parse(url) {
            Ok(url) => url,
            Err(cause) => return Fetched::NoPicture(format!("nothing, as it is no URL ({cause})")),
        };
        if let Err(rule) = self.reach.check(&url) {
            return Fetched::Unread(rule.into());
        }
        let mut last = Trouble::default();
        for tries in 0..TRIES {
            let paused_until = match self.with_host(&url, |host| host.turn()) {
                Ok(paused_until) => paused_until,
                Err(trouble) => return trouble.outcome(),
            };
            let own_pause = (tries > 0).then(|| Instant::now() + PAUSE * (1 << (tries - 1)));
            if let Some(time) = paused_until.max(own_pause) {
                sleep_until(time).await;
            }
            let outcome = timeout(TIME_MAX, self.try_once(&url, validator)).await;
            let outcome = outcome.unwrap_or_else(|_| Ok(Fetched::Failed("it is too slow".into())));
            match outcome {
                Ok(fetched) => {
                    self.with_host(&url, |host| host.failures = 0);
                    return fetched;
                }
                Err(trouble) => {
                    self.with_host(&url, |host| host.note(&trouble));
                    last = trouble;
                }
            }
        }
        last.outcome()
    }

    fn with_host<T>(&self, url: &Url, act: impl FnOnce(&mut Host) -> T) -> T {
        act(lock(&self.hosts).entry(url.origin()).or_default())
    }

    async fn try_once(
        &self,
        url: &Url,
        validator: &Validator,
    ) -> Result<Fetched<SpooledTempFile>, Trouble> {
        let mut response = self.send(url, validator).await?;
        if response.status() == 304 && validator.is_contradicted_by(&response) {
            response = self.send(url, &Validator::default()).await?;
        }
        let status = response.status().as_u16();
        log::debug!(
            "GET a photo at {}: HTTP {status}",
            url.host_str().unwrap_or_default()
        );
        Ok(match status {
            200 => return body(response, url).await,
            304 if !validator.is_empty() => Fetched::Unchanged,
            404 | 410 => Fetched::NoPicture(format!("nothing (HTTP {status})")),
            401 => Fetched::NoPicture("a request to sign in (HTTP 401)".into()),
            408 | 429 | 500.. => {
                let seconds =
                    header_of(&response, header::RETRY_AFTER).and_then(|it| it.parse().ok());
                return Err(Trouble {
                    cause: String::new(),
                    status: Some(status),
                    pause: (seconds.map(Duration::from_secs)).or((status == 429).then_some(PAUSE)),
                });
            }
            300..=399 => {
                Fetched::Unread("it redirects too often, or to an address that is not read".into())
            }
            // A 403 is also how a host turns away every program but those that it knows.
            _ => Fetched::Unread(format!("HTTP {status}")),
        })
    }

    async fn send(&self, url: &Url, validator: &Validator) -> reqwest::Result<Response> {
        let request = self.client(url.scheme() == "http")?.get(url.clone());
        let request = match (&validator.etag, &validator.modified) {
            (Some(etag), _) => request.header(header::IF_NONE_MATCH, etag),
            (None, Some(date)) => request.header(header::IF_MODIFIED_SINCE, date),
            (None, None) => request,
        };
        request.header(header::ACCEPT, ACCEPT).send().await
    }

    fn client(&self, is_plain: bool) -> reqwest::Result<Client> {
        let (reach, mut clients) = (self.reach, lock(&self.clients));
        let slot = &mut clients[usize::from(is_plain)];
        if let Some(client) = slot {
            return Ok(client.clone());
        }
        let redirects = Policy::custom(move |hop| match reach.check(hop.url()) {
            Ok(()) if hop.previous().len() <= REDIRECTS_MAX => hop.follow(),
            _ => hop.stop(),
        });
        // A proxy would look names up by itself, and so get round the check of their addresses.
        let client = renderonce_sume::builder(reach == Reach::Loopback, is_plain)
            .no_proxy()
            .dns_resolver(reach)
            .redirect(redirects)
            .referer(false)
            .read_timeout(SILENCE_MAX)
            .build()?;
        Ok(slot.insert(client).clone())
    }
}

impl Host {
    /// Until when a request must wait, or why none is made.
    fn turn(&self) -> Result<Option<Instant>, Trouble> {
        match self.failures < FAILURES_MAX {
            true => Ok(self.paused_until),
            false => Err(self.last_trouble.clone()),
        }
    }

    fn note(&mut self, trouble: &Trouble) {
        self.failures += 1;
        self.last_trouble.clone_from(trouble);
        match trouble.pause {
            Some(pause) if pause > PAUSE_MAX => self.failures = FAILURES_MAX,
            Some(pause) => self.paused_until = self.paused_until.max(Some(Instant::now() + pause)),
            None => {}
        }
    }
}

fn header_of(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Stops after the first bytes of anything but a picture.
async fn body(mut response: Response, asked: &Url) -> Result<Fetched<SpooledTempFile>, Trouble> {
    let mut head = Vec::new();
    while head.len() < HEAD_BYTES
        && let Some(piece) = response.chunk().await?
    {
        head.extend(piece);
    }
    let other = match FileType::of(&head).map(|it| it.kind) {
        Some(Kind::Picture) => None,
        Some(Kind::Video) => Some("a video"),
        Some(Kind::Sound) => Some("a sound"),
        None if head.is_empty() => Some("an empty file"),
        None if head.iter().take(8).any(|it| *it == b'<') => Some("a web page"),
        None if header_of(&response, header::CONTENT_TYPE)
            .is_some_and(|it| it.contains("html")) =>
        {
            Some("a web page")
        }
        None => Some("a file of another kind"),
    };
    if let Some(other) = other {
        return Ok(Fetched::NoPicture(other.into()));
    }
    let (mut file, mut length) = (SpooledTempFile::new(HELD_BYTES_MAX), head.len());
    let mut written = file.write_all(&head);
    while written.is_ok()
        && let Some(piece) = response.chunk().await?
    {
        length += piece.len();
        if length > BYTES_MAX {
            return Ok(Fetched::Unread("it is larger than 50 MiB".into()));
        }
        written = file.write_all(&piece);
    }
    let validator = match response.url() == asked {
        true => Validator::of(&response),
        // Tomorrow's redirect may lead to another file.
        false => Validator::of(&response).for_another_url(),
    };
    Ok(match written {
        Ok(()) => Fetched::Picture(file, validator),
        Err(cause) => Fetched::Unread(format!("a temporary file cannot be written: {cause}")),
    })
}

fn digested<T>(fetched: Fetched<SpooledTempFile>, digest: impl FnOnce(&[u8]) -> T) -> Fetched<T> {
    match fetched {
        Fetched::Picture(mut file, validator) => {
            let mut bytes = Vec::new();
            match file.rewind().and_then(|()| file.read_to_end(&mut bytes)) {
                Ok(_) => Fetched::Picture(digest(&bytes), validator),
                Err(cause) => Fetched::Unread(format!("a temporary file cannot be read: {cause}")),
            }
        }
        Fetched::Unchanged => Fetched::Unchanged,
        Fetched::NoPicture(what) => Fetched::NoPicture(what),
        Fetched::Unread(cause) => Fetched::Unread(cause),
        Fetched::Failed(cause) => Fetched::Failed(cause),
        Fetched::Busy(status) => Fetched::Busy(status),
    }
}

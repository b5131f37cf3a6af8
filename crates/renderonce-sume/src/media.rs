//! HTTP to the hosts that hold files. Nothing here knows an API key.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Body, Method, RequestBuilder, Response};
use url::Url;

use crate::Origin;
use crate::account::UploadPlace;
use crate::client::{builder, cause};
use crate::origin::is_loopback;

/// A video may take any time to arrive, so only silence is timed.
const SILENCE_MAX: Duration = Duration::from_secs(60);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);
const REDIRECTS_MAX: usize = 5;

/// Why a file was not moved. It never quotes a URL, which may be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MediaFault {
    /// The host answered with this status.
    #[error("HTTP {0}")]
    Status(u16),
    /// The host, the network or the content was at fault.
    #[error("{0}")]
    Other(String),
    /// This machine's disk was at fault, or a file on it.
    #[error("{0}")]
    Local(String),
}

use MediaFault::Other;

/// Downloads and uploads files.
#[derive(Debug)]
pub struct Media {
    allows_http: fn(&Url) -> bool,
    clients: Mutex<HashMap<Kind, reqwest::Client>>,
}

/// An answer whose body is still to be read.
#[derive(Debug)]
pub struct Download(Response);

impl Download {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.0.status().as_u16()
    }

    /// Every header of this name, joined with commas. Empty if there is none.
    pub fn header(&self, name: &str) -> String {
        let values = self.0.headers().get_all(name).iter();
        let values: Vec<&str> = values.flat_map(|value| value.to_str()).collect();
        values.join(", ")
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn piece(&mut self) -> Result<Option<Vec<u8>>, MediaFault> {
        Ok(within(SILENCE_MAX, self.0.chunk()).await?.map(Vec::from))
    }
}

/// What a client is set up for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Kind {
    is_loopback: bool,
    is_plain_http: bool,
    follows_redirects: bool,
}

impl Media {
    /// For the files of the service at `origin`. Their URLs must be https,
    /// unless the service itself is on loopback.
    pub fn new(origin: &Origin) -> Self {
        Self {
            allows_http: match origin.is_loopback() {
                true => |_| true,
                false => |_| false,
            },
            clients: Default::default(),
        }
    }

    /// For a shop's feed. Its URL, and each that it redirects to, must be https or on loopback.
    pub fn for_feeds() -> Self {
        Self {
            allows_http: is_loopback,
            clients: Default::default(),
        }
    }

    /// Reads `url`, if it is one that would be followed.
    pub fn check(&self, url: &str) -> Result<Url, MediaFault> {
        let url = Url::parse(url).map_err(|cause| Other(format!("not a URL: {cause}")))?;
        check_scheme(&url, self.allows_http).map(|()| url)
    }

    /// Hands the file at `url` to `write`, piece by piece.
    pub async fn download(
        &self,
        url: &str,
        mut write: impl FnMut(&[u8]) -> Result<(), MediaFault>,
    ) -> Result<(), MediaFault> {
        let mut response = send(self.request(Method::GET, url)?, SILENCE_MAX).await?;
        while let Some(piece) = within(SILENCE_MAX, response.chunk()).await? {
            write(&piece)?;
        }
        Ok(())
    }

    /// Asks for the file at `url`, and gives the answer whatever its status.
    pub async fn open(&self, url: &str) -> Result<Download, MediaFault> {
        let request = self.request(Method::GET, url)?;
        exchange(request, SILENCE_MAX).await.map(Download)
    }

    /// Checks that `url` still gives a file, without fetching it.
    pub async fn probe(&self, url: &str) -> Result<(), MediaFault> {
        let request = self.request(Method::GET, url)?.header(RANGE, "bytes=0-0");
        refuse_page(&send(request, SILENCE_MAX).await?)
    }

    /// Puts `size_bytes` of `pieces` at `place`.
    pub async fn upload(
        &self,
        place: &UploadPlace,
        size_bytes: u64,
        pieces: impl Iterator<Item = std::io::Result<Vec<u8>>> + Send + 'static,
    ) -> Result<(), MediaFault> {
        let mut request = self.request(Method::PUT, &place.upload_url)?;
        for (name, value) in &place.headers {
            if !name.eq_ignore_ascii_case(CONTENT_LENGTH.as_str()) {
                request = request.header(name, value);
            }
        }
        // Reading a piece blocks, which would stall the runtime's other calls.
        let body = Body::wrap_stream(futures_util::stream::unfold(pieces, async |mut pieces| {
            let read = tokio::task::spawn_blocking(move || Some((pieces.next()?, pieces)));
            read.await.ok()?
        }));
        let request = request.header(CONTENT_LENGTH, size_bytes).body(body);
        refuse_page(&send(request, UPLOAD_TIMEOUT).await?)
    }

    fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, MediaFault> {
        let url = self.check(url)?;
        let kind = Kind {
            is_loopback: is_loopback(&url),
            is_plain_http: url.scheme() == "http",
            // A PUT that is redirected turns into a GET, and a sign-in page would answer it with 200.
            follows_redirects: method == Method::GET,
        };
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        let client = match clients.get(&kind) {
            Some(client) => client.clone(),
            None => self.client(kind)?,
        };
        Ok(clients.entry(kind).or_insert(client).request(method, url))
    }

    fn client(&self, kind: Kind) -> Result<reqwest::Client, MediaFault> {
        let allows_http = self.allows_http;
        let redirects = Policy::custom(move |hop| match check_scheme(hop.url(), allows_http) {
            _ if !kind.follows_redirects => hop.stop(),
            Ok(()) if hop.previous().len() <= REDIRECTS_MAX => hop.follow(),
            Ok(()) => hop.error("too many redirects"),
            Err(error) => hop.error(error),
        });
        let client = builder(kind.is_loopback, kind.is_plain_http);
        let client = client.redirect(redirects).referer(false).build();
        client.map_err(|error| Other(cause(error)))
    }
}

/// A proxy or a sign-in page answers any request with success.
fn refuse_page(response: &Response) -> Result<(), MediaFault> {
    let kind = response.headers().get(CONTENT_TYPE);
    let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    match is_page && response.content_length() != Some(0) {
        true => Err(Other("a web page answered in the host's place".into())),
        false => Ok(()),
    }
}

fn check_scheme(url: &Url, allows_http: fn(&Url) -> bool) -> Result<(), MediaFault> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if allows_http(url) => Ok(()),
        scheme => Err(Other(format!(
            "the URL is {scheme}, and only https is followed"
        ))),
    }
}

async fn send(request: RequestBuilder, limit: Duration) -> Result<Response, MediaFault> {
    let response = exchange(request, limit).await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(MediaFault::Status(status.as_u16())),
    }
}

async fn exchange(request: RequestBuilder, limit: Duration) -> Result<Response, MediaFault> {
    let (client, request) = request.build_split();
    let request = request.map_err(|error| Other(cause(error)))?;
    // The rest of a URL may be a secret.
    let call = format!(
        "{} a file at {}",
        request.method(),
        request.url().host_str().unwrap_or_default()
    );
    let response = within(limit, client.execute(request)).await;
    match &response {
        Ok(response) => log::debug!("{call}: HTTP {}", response.status().as_u16()),
        Err(fault) => log::debug!("{call}: {fault}"),
    }
    response
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, MediaFault> {
    let result = tokio::time::timeout(limit, step).await;
    result
        .map_err(|_| Other(format!("no answer in {} s", limit.as_secs())))?
        .map_err(|error| Other(cause(error)))
}

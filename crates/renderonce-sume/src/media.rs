//! HTTP to the hosts that hold files. Nothing here knows an API key.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use crate::account::UploadPlace;
use crate::client::{builder, cause};
use crate::origin::is_loopback;
use crate::{Error, Origin};

/// A video may take any time to arrive, so only silence is timed.
const SILENCE_MAX: Duration = Duration::from_secs(60);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);
const REDIRECTS_MAX: usize = 5;

/// Downloads and uploads files.
#[derive(Debug)]
pub struct Media {
    allows_http: bool,
    /// By whether the host is on loopback, then by whether the URL is plain http.
    clients: [[OnceLock<Result<reqwest::Client, String>>; 2]; 2],
}

impl Media {
    /// For the files of the service at `origin`. Their URLs must be https,
    /// unless the service itself is on loopback.
    pub fn new(origin: &Origin) -> Self {
        Self {
            allows_http: origin.is_loopback(),
            clients: Default::default(),
        }
    }

    /// Hands the file at `url` to `write`, piece by piece.
    pub async fn download(
        &self,
        url: &str,
        mut write: impl FnMut(&[u8]) -> Result<(), String>,
    ) -> Result<(), Error> {
        let mut response = send(self.request(Method::GET, url)?, SILENCE_MAX).await?;
        while let Some(piece) = within(SILENCE_MAX, response.chunk()).await? {
            write(&piece).map_err(Error)?;
        }
        Ok(())
    }

    /// Puts `bytes` at `place`.
    pub async fn upload(&self, place: &UploadPlace, bytes: Vec<u8>) -> Result<(), Error> {
        let mut request = self.request(Method::PUT, &place.upload_url)?.body(bytes);
        for (name, value) in &place.headers {
            request = request.header(name, value);
        }
        send(request, UPLOAD_TIMEOUT).await.map(drop)
    }

    fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, Error> {
        let allows_http = self.allows_http;
        let url = Url::parse(url).map_err(|cause| Error(format!("not a URL: {cause}")))?;
        check_scheme(&url, allows_http)?;
        let (is_local, is_plain) = (is_loopback(&url), url.scheme() == "http");
        let client = self.clients[usize::from(is_local)][usize::from(is_plain)].get_or_init(|| {
            let redirects = Policy::custom(move |hop| match check_scheme(hop.url(), allows_http) {
                Ok(()) if hop.previous().len() <= REDIRECTS_MAX => hop.follow(),
                Ok(()) => hop.error("too many redirects"),
                Err(error) => hop.error(error),
            });
            builder(is_local, is_plain)
                .redirect(redirects)
                .referer(false)
                .build()
                .map_err(cause)
        });
        Ok(client.clone().map_err(Error)?.request(method, url))
    }
}

fn check_scheme(url: &Url, allows_http: bool) -> Result<(), Error> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if allows_http => Ok(()),
        scheme => Err(Error(format!(
            "the URL is {scheme}, and only https is followed"
        ))),
    }
}

async fn send(request: RequestBuilder, limit: Duration) -> Result<Response, Error> {
    let response = within(limit, request.send()).await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(Error(format!("HTTP {status}"))),
    }
}

async fn within<T>(
    limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Error> {
    let result = tokio::time::timeout(limit, step).await;
    result
        .map_err(|_| Error(format!("no answer in {} s", limit.as_secs())))?
        .map_err(|error| Error(cause(error)))
}

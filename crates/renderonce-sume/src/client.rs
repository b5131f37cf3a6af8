//! HTTP to the service.

use std::error::Error as _;
use std::time::{Duration, Instant, SystemTime};

use renderonce_keys::Fingerprint;
use reqwest::header::CONTENT_TYPE;
use reqwest::{ClientBuilder, redirect};
use secrecy::{ExposeSecret, SecretString};

use crate::{Error, Failure, Origin, Outcome, Reply, Request};

/// Long enough for a handshake over a poor line; a dead host shows well before.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The service answers before it renders, so a minute of silence is a lost answer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const REPLY_BYTES_MAX: usize = 16 << 20;

/// A Sume API key. It cannot be printed.
#[derive(Clone, Debug)]
pub struct ApiKey(SecretString);

impl ApiKey {
    /// Takes `key` without the white space around it.
    pub fn new(key: &str) -> Result<Self, Error> {
        let key = key.trim();
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error(
                "the API key is blank, or holds a space or a character that no key has".into(),
            ));
        }
        Ok(Self(key.into()))
    }

    /// Replies are stored and shown, and an error may quote the key that it got.
    /// A key too short to be real is left, as it could be any word of the reply.
    fn redact(&self, text: String) -> String {
        let key = self.0.expose_secret();
        if key.len() >= 8 && text.contains(key) {
            text.replace(key, "[API key]")
        } else {
            text
        }
    }
}

/// Sends requests to one origin. It follows no redirect and repeats nothing by itself.
#[derive(Clone, Debug)]
pub struct Client {
    http: reqwest::Client,
    origin: Origin,
    api_key: Option<ApiKey>,
}

impl Client {
    /// Without an API key, only the open routes will answer.
    pub fn new(origin: Origin, api_key: Option<ApiKey>) -> Result<Self, Error> {
        let http = Self::builder(&origin)
            .timeout(REQUEST_TIMEOUT)
            .build()
            .map_err(|error| Error(format!("cannot set up HTTPS: {}", cause(error))))?;
        Ok(Self {
            http,
            origin,
            api_key,
        })
    }

    /// HTTP that may carry an API key to `origin`. A redirect would take the key elsewhere.
    pub fn builder(origin: &Origin) -> ClientBuilder {
        builder(origin.is_loopback(), origin.url().scheme() == "http")
            .redirect(redirect::Policy::none())
    }

    /// Where requests go.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// A tag that tells one API key at one origin from another, and reveals
    /// neither. `None` without an API key.
    pub fn sender(&self) -> Option<String> {
        let key = self.api_key.as_ref()?.0.expose_secret();
        Some(format!(
            "{:.16}",
            Fingerprint::of(&format!("renderonce sender\n{}\n{key}", self.origin))
        ))
    }

    /// Sends `request` once.
    pub async fn send(&self, request: &Request) -> Outcome {
        let began = Instant::now();
        let outcome = self.exchange(request).await;
        if log::log_enabled!(log::Level::Debug) {
            let method = if request.body().is_some() {
                "POST"
            } else {
                "GET"
            };
            let key = request
                .key()
                .map_or(String::new(), |key| format!(" under {key}"));
            // A success may hold an upload's URL, which is a secret, so no body is logged.
            let answer = match &outcome {
                Ok(reply) if reply.is_success() => format!("HTTP {}", reply.status),
                Ok(reply) => reply.fault().to_string(),
                Err(failure) => failure.to_string(),
            };
            let (route, ms) = (request.route(), began.elapsed().as_millis());
            log::debug!("{method} {route}{key}: {answer}, in {ms} ms");
        }
        outcome
    }

    async fn exchange(&self, request: &Request) -> Outcome {
        let url = self.origin.join(request.route());
        let mut call = match request.body() {
            Some(body) => self
                .http
                .post(url)
                .header(CONTENT_TYPE, "application/json")
                .body(body.to_owned()),
            None => self.http.get(url),
        };
        if let Some(key) = request.key() {
            call = call.header("idempotency-key", key.as_str());
        }
        if let Some(api_key) = &self.api_key {
            call = call.bearer_auth(api_key.0.expose_secret());
        }
        let mut response = call
            .send()
            .await
            .map_err(|error| match error.is_connect() {
                true => Failure::NeverOpened(cause(error)),
                false => Failure::Unanswered(cause(error)),
            })?;

        let mut bytes = Vec::new();
        while let Some(piece) = response
            .chunk()
            .await
            .map_err(|error| Failure::Unanswered(cause(error)))?
        {
            if bytes.len() + piece.len() > REPLY_BYTES_MAX {
                return Err(Failure::Unanswered(
                    "the reply is past the limit of 16 MiB".into(),
                ));
            }
            bytes.extend_from_slice(&piece);
        }
        let mut body = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(api_key) = &self.api_key {
            body = api_key.redact(body);
        }
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        Ok(Reply::new(
            response.status().as_u16(),
            header,
            body,
            SystemTime::now(),
        ))
    }
}

/// HTTP as every client here has it. `is_plain` says that it is to speak no TLS.
pub fn builder(is_loopback: bool, is_plain: bool) -> ClientBuilder {
    // An error only means that the program has already chosen a provider.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("renderonce/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // Another dependency turns HTTP/2 on, where one broken connection leaves every submit
        // under way in doubt.
        .http1_only()
        .retry(reqwest::retry::never());
    if is_loopback {
        // Proxy variables catch loopback too, and would be handed the API key in the clear.
        builder = builder.no_proxy();
    }
    if is_loopback && is_plain {
        // The sandbox must work on a machine with no CA store.
        builder = builder.tls_certs_only([]);
    }
    builder
}

/// The innermost cause, which is the useful one. A URL may be a secret, and is left out.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}

//! The one place that the guard sends to.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::{self, HeaderMap, Method, StatusCode, header};
use axum::response::Response;
use renderonce_engine::{Client, Origin};
use url::Url;

use super::Problem;

/// A submit may ask the service to wait 30 seconds for its result, and Sume's SDK allows 90.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
const REPLY_BYTES_MAX: usize = 16 << 20;

/// Headers about one connection, which end at a proxy.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(super) struct Upstream {
    origin: Url,
    client: reqwest::Client,
}

impl Upstream {
    pub(super) fn new(origin: &Origin) -> io::Result<Self> {
        let builder = Client::builder(origin).timeout(REPLY_TIMEOUT);
        Ok(Self {
            origin: origin.url().clone(),
            client: builder.build().map_err(io::Error::other)?,
        })
    }

    /// The path as a URL holds it, with `.`, `..` and backslashes resolved.
    pub(super) fn normal_path(&self, path: &str) -> String {
        let mut url = self.origin.clone();
        url.set_path(path);
        url.path().to_owned()
    }

    /// Only the path and the query are the caller's. They are set, never joined, so that no
    /// spelling of them can name another host.
    pub(super) async fn send(
        &self,
        method: Method,
        normal_path: &str,
        query: Option<&str>,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response, Problem> {
        let mut url = self.origin.clone();
        url.set_path(&format!(
            "{}{normal_path}",
            self.origin.path().trim_end_matches('/')
        ));
        url.set_query(query);
        for name in [header::HOST, header::CONTENT_LENGTH, header::EXPECT] {
            headers.remove(name);
        }
        if method == Method::POST {
            // An empty body would go without a length, which some servers refuse.
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        let request = self.client.request(method, url).headers(headers).body(body);
        let reply = request.send().await.map_err(|error| no_reply(&error))?;
        // Read whole, so that a reply that breaks off is an error and not half a success.
        let (head, body) = http::Response::from(reply).into_parts();
        let body = to_bytes(Body::new(body), REPLY_BYTES_MAX)
            .await
            .map_err(|_| {
                in_doubt(
                    StatusCode::BAD_GATEWAY,
                    "the service's reply broke off, or is larger than 16 MiB",
                )
            })?;
        let mut response = Response::new(body.into());
        *response.status_mut() = head.status;
        *response.headers_mut() = end_to_end(head.headers);
        Ok(response)
    }
}

pub(super) fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let lists = headers
        .get_all(header::CONNECTION)
        .iter()
        .filter_map(|list| list.to_str().ok());
    let named: Vec<String> = lists
        .flat_map(|list| list.split(','))
        .map(|name| name.trim().to_owned())
        .collect();
    for name in named.iter().map(String::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    headers
}

/// The error's own text is not used: it holds the URL, query and all.
fn no_reply(error: &reqwest::Error) -> Problem {
    if error.is_connect() {
        Problem {
            status: StatusCode::BAD_GATEWAY,
            code: "service_unreachable",
            reason: "no connection to the service could be opened".to_owned(),
            advice: "Check the network and the base URL, and send the same request again."
                .to_owned(),
        }
    } else if error.is_timeout() {
        in_doubt(
            StatusCode::GATEWAY_TIMEOUT,
            "the service did not answer in time",
        )
    } else {
        in_doubt(
            StatusCode::BAD_GATEWAY,
            "the connection to the service broke",
        )
    }
}

/// Never a 4xx, which a caller would take as proof that nothing was charged.
fn in_doubt(status: StatusCode, reason: &str) -> Problem {
    Problem {
        status,
        code: "outcome_unknown",
        reason: reason.to_owned(),
        advice:
            "The request may have been carried out. Send it again unchanged, with the same key."
                .to_owned(),
    }
}

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use renderonce_keys::IdempotencyKey;

/// One call to the service.
///
/// The only POST that can be written outside this crate is [`submit`](Self::submit),
/// so a POST that spends always has a valid key.
#[derive(Clone, Debug)]
pub struct Request {
    route: String,
    key: Option<IdempotencyKey>,
    body: Option<String>,
}

impl Request {
    /// A POST that spends.
    pub fn submit(route: &str, key: &IdempotencyKey, body: &str) -> Self {
        Self {
            key: Some(key.clone()),
            ..Self::free_post(route.to_owned(), body.to_owned())
        }
    }

    pub(crate) fn free_post(route: String, body: String) -> Self {
        Self {
            route,
            key: None,
            body: Some(body),
        }
    }

    pub(crate) fn get(route: impl Into<String>) -> Self {
        Self {
            route: route.into(),
            key: None,
            body: None,
        }
    }

    /// The path and query, from `/v1`.
    pub fn route(&self) -> &str {
        &self.route
    }

    /// The `Idempotency-Key` of a submit.
    pub fn key(&self) -> Option<&IdempotencyKey> {
        self.key.as_ref()
    }

    /// The JSON of a POST. A GET has none.
    pub fn body(&self) -> Option<&str> {
        self.body.as_deref()
    }
}

/// `text` as one segment of a path.
pub(crate) fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Whether `route` is a path on the service, and nothing that could lead elsewhere.
pub fn is_plain_route(route: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/-_.:~".contains(c);
    route.starts_with('/')
        && !route.contains("//")
        && !route.contains("..")
        && route.chars().all(is_plain)
}

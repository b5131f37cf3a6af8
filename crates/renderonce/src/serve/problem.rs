//! The server's answers that are errors, in the command's shape.

use std::fmt;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use renderonce_engine::{Error, ErrorKind, write_inert_json};
use serde_json::{Value, json};

const RETRY_AFTER_SECONDS: &str = "5";
const REPEAT: &str = "send the same request again, which is always safe";

pub(super) struct Problem {
    status: StatusCode,
    error: Box<Error>,
    header: Option<(HeaderName, &'static str)>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Funds => StatusCode::PAYMENT_REQUIRED,
            ErrorKind::Input if error.code() == "invalid_product" => {
                StatusCode::UNPROCESSABLE_ENTITY
            }
            // The server's own campaign or API key is at fault, which is not the caller's to mend.
            ErrorKind::Input | ErrorKind::Credentials | ErrorKind::Refused => {
                StatusCode::BAD_GATEWAY
            }
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self {
            status,
            error: error.into(),
            header: None,
        }
    }
}

impl Problem {
    fn new(status: StatusCode, code: &'static str, message: &str, hint: &str) -> Self {
        Self {
            status,
            error: Error::new(ErrorKind::Input, code, message)
                .with_hint(hint)
                .into(),
            header: None,
        }
    }

    pub(super) fn unauthorized() -> Self {
        let hint = "send the server's RENDERONCE_TOKEN as `Authorization: Bearer TOKEN`";
        Self {
            header: Some((header::WWW_AUTHENTICATE, "Bearer")),
            ..Self::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "the token is missing or wrong",
                hint,
            )
        }
    }

    pub(super) fn wrong_method(allowed: &'static str) -> Self {
        let (message, hint) = (
            "this route does not take that method",
            format!("use {allowed}"),
        );
        Self {
            header: Some((header::ALLOW, allowed)),
            ..Self::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "wrong_method",
                message,
                &hint,
            )
        }
    }

    pub(super) fn no_route() -> Self {
        Self::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "there is no such route",
            "/openapi.json lists them",
        )
    }

    pub(super) fn no_product() -> Self {
        let hint = "ids are compared exactly, and percent-encoded. POST the product to render it";
        Self::new(
            StatusCode::NOT_FOUND,
            "unknown_row",
            "the ledger has no render under this id",
            hint,
        )
    }

    pub(super) fn bad_wait() -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "usage",
            "`wait` is not a number of seconds",
            "write it as in ?wait=30",
        )
    }

    pub(super) fn too_large() -> Self {
        let message = "the body is larger than 1 MiB, or broke off";
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            message,
            "send one product, with URLs in the place of files",
        )
    }

    pub(super) fn slow_body() -> Self {
        Self::new(
            StatusCode::REQUEST_TIMEOUT,
            "request_timeout",
            "the body did not arrive in time",
            REPEAT,
        )
    }

    pub(super) fn not_utf8() -> Self {
        Self::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "invalid_product",
            "the body is not UTF-8",
            "send JSON in UTF-8",
        )
    }

    pub(super) fn full() -> Self {
        Self::new(
            StatusCode::TOO_MANY_REQUESTS,
            "full",
            "the server has too many products in hand",
            REPEAT,
        )
    }

    pub(super) fn stopping() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "interrupted",
            "the server is stopping",
            REPEAT,
        )
    }

    pub(super) fn bug() -> Self {
        let hint = "this is a bug in renderonce: please report it";
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "bug",
            "the request broke off",
            hint,
        )
    }

    pub(super) fn into_response(self) -> Response {
        let may_pass = matches!(
            self.status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        );
        let retry = may_pass.then_some((header::RETRY_AFTER, RETRY_AFTER_SECONDS));
        let mut response = json_response(self.status, &json!({"error": self.error}));
        let headers = self.header.into_iter().chain(retry);
        response
            .headers_mut()
            .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// For the log. An invalid product's message quotes the caller's text, so that is left out.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (status, error) = (self.status.as_u16(), &self.error);
        match self.status {
            StatusCode::UNPROCESSABLE_ENTITY => write!(f, "{status}, the product is invalid"),
            _ => write!(f, "{status}, {error}"),
        }
    }
}

pub(super) fn json_response(status: StatusCode, value: &Value) -> Response {
    let mut body = Vec::new();
    write_inert_json(&mut body, value).expect("a vector takes every byte");
    body.push(b'\n');
    response(status, body)
}

pub(super) fn response(status: StatusCode, json: impl Into<Body>) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (status, headers, json.into()).into_response()
}

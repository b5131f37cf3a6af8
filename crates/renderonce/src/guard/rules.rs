//! Which requests are submits, and what key a submit goes with.

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use renderonce_keys::{IdempotencyKey, canonical_of_text, job_key_of_canonical};

use super::Problem;

const KEY_HEADER: &str = "idempotency-key";
/// How common languages print a value that is missing, in lower case and without quotes.
const MISSING_VALUES: [&str; 7] = [
    "",
    "undefined",
    "null",
    "none",
    "nil",
    "nan",
    "[object object]",
];

/// A POST spends unless it is known not to, so a route that is added later is guarded too.
pub(super) fn is_submit(method: &Method, path: &str) -> Result<bool, Problem> {
    match method.as_str() {
        "POST" => Ok(!is_free(path)),
        "GET" | "HEAD" | "OPTIONS" | "PUT" | "PATCH" | "DELETE" => Ok(false),
        _ => Err(Problem::refusal(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "the service has no use for this method",
            "Give the guard's address as the base URL, not as an HTTP proxy.",
        )),
    }
}

fn is_free(path: &str) -> bool {
    let segments: Vec<&str> = path.split('/').collect();
    match segments[..] {
        ["", "v1", "open", "estimate"]
        | ["", "v1", "files", "generate-upload-url"]
        | ["", "v1", "assets", "upload-url"] => true,
        // With `%` or `;` in the id, a server could read the path as another route.
        ["", "v1", "jobs" | "format-runs", id, "cancel"] | ["", "v1", "assets", id, "complete"] => {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
            !id.is_empty() && id.bytes().all(plain)
        }
        _ => false,
    }
}

/// Leaves `headers` with exactly one valid key, or refuses the submit.
pub(super) fn secure_key(
    headers: &mut HeaderMap,
    path: &str,
    body: &[u8],
    derive: Option<&str>,
) -> Result<(), Problem> {
    match derive {
        Some(namespace) => {
            let key = derived_key(&namespace_at(path, namespace), body).map_err(|detail| {
                let cure = format!("The key is made from the body, and {detail}.");
                invalid("the body is not a JSON object that a key can be made from", &cure)
            })?;
            headers.insert(KEY_HEADER, key);
            Ok(())
        }
        None => check_key(headers).map_err(|reason| {
            let cure = "Without a valid Idempotency-Key a retry is charged again. Send one key for each piece of work, or start the guard with --derive.";
            invalid(&reason, cure)
        }),
    }
}

fn check_key(headers: &HeaderMap) -> Result<(), String> {
    let keys: Vec<&HeaderValue> = headers.get_all(KEY_HEADER).iter().collect();
    match keys[..] {
        [] => Err("the Idempotency-Key header is missing".to_owned()),
        [key] => match IdempotencyKey::new(&String::from_utf8_lossy(key.as_bytes())) {
            Ok(key) if is_placeholder(key.as_str()) => Err(
                "the Idempotency-Key header holds a placeholder, which a broken mapping sends with every request".to_owned(),
            ),
            key => key.map(drop).map_err(|error| error.to_string()),
        },
        _ => Err("the Idempotency-Key header is repeated".to_owned()),
    }
}

/// Whether a valid key is what a tool writes for a missing value, or for a template that it did
/// not fill in. The service would take every request with that key for one piece of work.
pub(crate) fn is_placeholder(key: &str) -> bool {
    let word = key.trim_matches(['"', '\'', ' ']).to_ascii_lowercase();
    let holds = |open, close| {
        key.split_once(open)
            .is_some_and(|(_, rest)| rest.contains(close))
    };
    MISSING_VALUES.contains(&word.as_str()) || holds("{{", "}}") || holds("${", "}")
}

/// A router's body names its model, and the service keeps each Format's keys apart. Other routes
/// share their keys and can take equal bodies, so there the path is part of the work.
fn namespace_at(path: &str, namespace: &str) -> String {
    let path = path.trim_end_matches('/');
    match path.split('/').collect::<Vec<_>>()[..] {
        ["", "v1", "formats", ..] => namespace.to_owned(),
        ["", "v1", router, "generate"] if router.ends_with("-router") => namespace.to_owned(),
        _ => format!("{namespace} {path}"),
    }
}

fn derived_key(namespace: &str, body: &[u8]) -> Result<HeaderValue, String> {
    let text = str::from_utf8(body).map_err(|_| "this one is not UTF-8")?;
    let unreadable = |error| format!("this one cannot be read: {error}");
    let fields = canonical_of_text(text).map_err(unreadable)?;
    if !fields.starts_with('{') {
        return Err("this one is another kind of JSON".to_owned());
    }
    let key = job_key_of_canonical(namespace, &fields).map_err(unreadable)?;
    HeaderValue::from_str(key.as_str()).map_err(|error| error.to_string())
}

fn invalid(reason: &str, cure: &str) -> Problem {
    Problem::refusal(StatusCode::BAD_REQUEST, "invalid_request", reason, cure)
}

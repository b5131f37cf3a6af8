//! The ways from work to its key.

use std::fmt::Write;

use serde_json::Value;

use crate::canonical::ascii_form;
use crate::fingerprint::hex;
use crate::sha256::sha256;
use crate::{Error, IdempotencyKey, canonical};

/// The chunk key: `prefix`, a dash, and the first 32 hex digits of the SHA-256
/// of the canonical JSON of `{"c": concurrency, "i": items}`.
///
/// Hash what is sent, with its defaults filled in. The service compares the
/// whole body, so `concurrency` must not change between tries at one chunk.
///
/// ```
/// let items = [serde_json::json!({"input": {"title": "Mug"}})];
/// let key = renderonce_keys::batch_key("bf26", &items, 4)?;
/// assert_eq!(key.as_str(), "bf26-48ab86b7c07264cea4781bc1b724b5fa");
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn batch_key<'a>(
    prefix: &str,
    items: impl IntoIterator<Item = &'a Value>,
    concurrency: u32,
) -> Result<IdempotencyKey, Error> {
    let items: Vec<String> = items.into_iter().map(canonical).collect::<Result<_, _>>()?;
    batch_key_of_canonical(prefix, items.iter().map(String::as_str), concurrency)
}

/// [`batch_key`] for items that are already [`canonical`] JSON. That is not checked.
pub fn batch_key_of_canonical<'a>(
    prefix: &str,
    items: impl IntoIterator<Item = &'a str>,
    concurrency: u32,
) -> Result<IdempotencyKey, Error> {
    refuse_blank(prefix)?;
    // Gathered first: items lie far apart in memory, and copies can overlap
    // their cache misses, which rounds of the hash cannot.
    let items: Vec<&str> = items.into_iter().collect();
    let opening = format!("{{\"c\":{concurrency},\"i\":[");
    let hash = sha256(&[&opening, &items.join(","), "]}"]);
    IdempotencyKey::new(&format!("{prefix}-{}", hex(&hash[..16])))
}

/// The job key: the SHA-256, in hex, of `namespace`, a line feed, and the ASCII
/// form of the canonical JSON of the fields that define the job.
///
/// Empty fields still give a key. A blank namespace is refused.
///
/// ```
/// let fields = serde_json::json!({"sku": "A-100", "variant": ""});
/// let key = renderonce_keys::job_key("avatar-batch-2026-10", &fields)?;
/// assert!(key.as_str().starts_with("bed06eec"));
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn job_key(namespace: &str, fields: &Value) -> Result<IdempotencyKey, Error> {
    job_key_of_canonical(namespace, &canonical(fields)?)
}

/// [`job_key`] for fields that are already [`canonical`] JSON. That is not checked.
pub fn job_key_of_canonical(namespace: &str, fields: &str) -> Result<IdempotencyKey, Error> {
    refuse_blank(namespace)?;
    IdempotencyKey::new(&hex(&sha256(&[namespace, "\n", &ascii_form(fields)])))
}

/// A named key, which stays the same when its chunk is edited, so that the
/// service answers 409 instead of starting a new queue.
///
/// `number` counts from 0 inside the group. An empty `group` is no group.
///
/// ```
/// use renderonce_keys::named_key;
///
/// assert_eq!(named_key("bf26", "", 2)?.as_str(), "bf26-chunk-2");
/// assert_eq!(named_key("bf26", "Tea & Café", 0)?.as_str(), "bf26-Tea%20%26%20Caf%C3%A9-chunk-0");
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn named_key(prefix: &str, group: &str, number: usize) -> Result<IdempotencyKey, Error> {
    refuse_blank(prefix)?;
    let mut key = prefix.to_owned();
    if !group.is_empty() {
        key.push('-');
    }
    // What Python's `urllib.parse.quote(group, safe="")` gives.
    for byte in group.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            key.push(byte.into());
        } else {
            let _ = write!(key, "%{byte:02X}");
        }
    }
    IdempotencyKey::new(&format!("{key}-chunk-{number}"))
}

/// A blank one is nearly always an unset variable, and would be shared with
/// every other program that has the same fault.
fn refuse_blank(namespace: &str) -> Result<(), Error> {
    if namespace.trim().is_empty() {
        return Err(Error::BlankNamespace);
    }
    Ok(())
}

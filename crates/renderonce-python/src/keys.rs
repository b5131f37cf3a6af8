//! The key formulas.

use pyo3::prelude::*;
use renderonce_engine::{Error, ErrorKind};
use renderonce_keys::{IdempotencyKey, canonical_ascii, parse_json};
use serde_json::Value;

use crate::errors::raise;

#[pyfunction]
pub(crate) fn batch_key(prefix: &str, items: &str, concurrency: u32) -> PyResult<String> {
    let items = parse(items)?;
    let key =
        renderonce_keys::batch_key(prefix, items.as_array().into_iter().flatten(), concurrency);
    Ok(key.map_err(invalid_key)?.to_string())
}

#[pyfunction]
pub(crate) fn job_key(namespace: &str, fields: &str) -> PyResult<String> {
    let key = renderonce_keys::job_key(namespace, &parse(fields)?);
    Ok(key.map_err(invalid_key)?.to_string())
}

#[pyfunction]
pub(crate) fn check_key(key: &str) -> PyResult<()> {
    IdempotencyKey::new(key).map(drop).map_err(invalid_key)
}

/// `json` is what the recipe would hash. Python sorts names that are numbers as numbers, and our
/// key would then differ from the recipe's.
fn parse(json: &str) -> PyResult<Value> {
    let invalid = |cause: String| raise(Error::new(ErrorKind::Input, "invalid_json", cause));
    let value = parse_json(json).map_err(|cause| invalid(cause.to_string()))?;
    match canonical_ascii(&value).is_ok_and(|ours| ours == json) {
        true => Ok(value),
        false => Err(invalid("the names of members must be text".into())),
    }
}

fn invalid_key(cause: renderonce_keys::Error) -> PyErr {
    raise(Error::new(ErrorKind::Input, "invalid_key", cause))
}

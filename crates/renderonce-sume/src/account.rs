//! Free calls about the account and the service itself.

use serde_json::{Value, json};

use crate::reply::{dollars, whole};
use crate::{Request, Usd};

/// The two ways to ask for the balance. An API key gets 403 on one of them.
pub fn balance() -> [Request; 2] {
    [
        Request::get("/v1/open/balance"),
        Request::get("/v1/balance"),
    ]
}

/// Reads the `data` that either of [`balance`] got.
pub fn read_balance(data: &Value) -> Option<Usd> {
    let overdrawn = data["balance_usd_micros"]
        .as_i64()
        .is_some_and(i64::is_negative);
    whole(&data["balance_usd_micros"])
        .map(Usd::from_micros)
        .or(overdrawn.then_some(Usd::ZERO))
        .or_else(|| dollars(&data["balance"]["available_usd"]))
}

/// Asks for the service's OpenAPI document, which is the whole body of the reply.
pub fn openapi() -> Request {
    Request::get("/v1/openapi.json")
}

/// Asks for a place to put a file.
pub fn upload_place(content_type: &str, size_bytes: u64) -> Request {
    let body = json!({"content_type": content_type, "size_bytes": size_bytes});
    Request::free_post("/v1/files/generate-upload-url".into(), body.to_string())
}

/// A place to put a file. It has no `Debug`, because the URL to write to is a secret.
pub struct UploadPlace {
    /// Where the file can be read once it is there.
    pub public_url: String,
    /// Where its bytes are to be put.
    pub upload_url: String,
    pub(crate) headers: Vec<(String, String)>,
}

/// Reads the `data` that [`upload_place`] got.
pub fn read_upload_place(data: &Value) -> Option<UploadPlace> {
    let headers = data["upload_headers"].as_object().into_iter().flatten();
    Some(UploadPlace {
        public_url: data["public_url"].as_str()?.to_owned(),
        upload_url: data["upload_url"].as_str()?.to_owned(),
        headers: headers
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
            .collect(),
    })
}

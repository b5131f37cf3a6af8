//! Free calls about the account and the service itself.

use serde_json::{Value, json};

use crate::reply::{dollars, id, whole};
use crate::request::segment;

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

/// The two ways to upload a file. An API key may have only one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UploadRoute {
    /// That of Sume's CLI, which calls the default host.
    #[default]
    Assets,
    /// That of Sume's Python SDK, which calls the second service.
    Files,
}

/// Asks for a place to put a file.
pub fn upload_place(route: UploadRoute, content_type: &str, size_bytes: u64) -> Request {
    let route = match route {
        UploadRoute::Assets => "/v1/assets/upload-url",
        UploadRoute::Files => "/v1/files/generate-upload-url",
    };
    let body = json!({"content_type": content_type, "size_bytes": size_bytes});
    Request::free_post(route.into(), body.to_string())
}

/// A place to put a file. It has no `Debug`, because the URL to write to is a secret.
pub struct UploadPlace {
    /// Where the file can be read once it is there. An asset is given one when it is completed.
    pub public_url: Option<String>,
    /// The asset to [complete](complete_upload) once the file is there.
    pub asset_id: Option<String>,
    /// Where its bytes are to be put.
    pub upload_url: String,
    pub(crate) headers: Vec<(String, String)>,
}

/// Reads the `data` that [`upload_place`] got, by either route.
pub fn read_upload_place(data: &Value, content_type: &str) -> Option<UploadPlace> {
    let (upload, asset) = (&data["upload"], &data["asset"]);
    let headers = upload["headers"].as_object();
    let headers = headers.or(data["upload_headers"].as_object());
    let mut headers: Vec<_> = (headers.into_iter().flatten())
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
        .collect();
    if !headers
        .iter()
        .any(|it| it.0.eq_ignore_ascii_case("content-type"))
    {
        headers.push(("content-type".into(), content_type.into()));
    }
    let place = UploadPlace {
        public_url: url(&data["public_url"]).or_else(|| url(&asset["url"])),
        asset_id: id(&asset["id"]).or_else(|| id(&upload["asset_id"])),
        upload_url: url(&upload["url"]).or_else(|| url(&data["upload_url"]))?,
        headers,
    };
    (place.public_url.is_some() || place.asset_id.is_some()).then_some(place)
}

/// Tells the service that an asset's bytes are there.
pub fn complete_upload(asset_id: &str, size_bytes: u64) -> Request {
    let route = format!("/v1/assets/{}/complete", segment(asset_id));
    Request::free_post(route, json!({"size_bytes": size_bytes}).to_string())
}

/// Reads the `data` that [`complete_upload`] got: where the file can be read.
pub fn read_completed_upload(data: &Value) -> Option<String> {
    url(&data["asset"]["url"])
}

fn url(value: &Value) -> Option<String> {
    let url = value.as_str()?.trim();
    (!url.is_empty()).then(|| url.to_owned())
}

//! Files that clients upload, from the offer of a URL to that URL's death.

use serde_json::{Value, json};

use super::{Sandbox, storage_error};
use crate::event::{Counter, Event, Upload};
use crate::wire::{Failure, Response};
use crate::{bodies, digest, schema};

/// How the URLs start that Sume's CLI puts in an estimate for a file that it has yet to upload.
pub(super) const NOT_UPLOADED: &str = "https://upload.invalid/";
const PUBLIC_FOLDER: &str = "/files/";

impl Sandbox {
    pub(super) fn offer_asset(&mut self, body: &[u8]) -> Result<Value, Failure> {
        let offer = self.offer_file(body)?;
        let id = &self.books.uploads[self.books.uploads.len() - 1].id;
        Ok(json!({
            "asset": { "id": id, "status": "pending_upload", "url": null },
            "upload": {
                "asset_id": id,
                "method": "PUT",
                "url": offer["upload_url"],
                "headers": offer["upload_headers"],
            },
        }))
    }

    pub(super) fn complete_asset(&self, id: &str) -> Result<Value, Failure> {
        let place = self
            .books
            .find_upload(id)
            .ok_or_else(|| Failure::not_found("asset"))?;
        if self.books.uploads[place].is_awaited {
            return Err(Failure::new(
                409,
                "upload_incomplete",
                "Its bytes have not come.",
            ));
        }
        let url = format!("{}{PUBLIC_FOLDER}{id}", self.media_origin);
        Ok(json!({ "asset": { "id": id, "status": "ready", "url": url } }))
    }

    pub(super) fn offer_file(&mut self, body: &[u8]) -> Result<Value, Failure> {
        let asked = schema::parse(body)?;
        bodies::UPLOAD.check(&asked)?;
        let size_bytes = asked["size_bytes"].as_u64().unwrap_or_default();
        if exceeds(size_bytes, self.switches.upload_limit_bytes) {
            return Err(Failure::new(
                413,
                "payload_too_large",
                "The file is too large.",
            ));
        }
        let id = digest::id("file", self.tag(body), self.books.uploads.len());
        let signature = format!("{:08x}", self.tag(b"signature"));
        let content_type = asked["content_type"].as_str().unwrap_or_default();
        let offer = json!({
            "public_url": format!("{}{PUBLIC_FOLDER}{id}", self.media_origin),
            "upload_url": format!("{}/uploads/{id}?signature={signature}", self.media_origin),
            "upload_headers": { "Content-Type": content_type },
        });
        self.record(Event::UploadOffered(Upload {
            id,
            signature,
            content_type: content_type.to_owned(),
            size_bytes,
            is_awaited: true,
            offered_ms: self.books.now_ms,
        }));
        Ok(offer)
    }

    pub(super) fn store_upload(
        &mut self,
        id: &str,
        signature: &str,
        content_type: &str,
        body: &[u8],
    ) -> Option<Response> {
        let offer = &self.books.uploads[self.books.find_upload(id)?];
        let size_bytes = body.len() as u64;
        if exceeds(size_bytes, self.switches.put_limit_bytes) {
            return Some(storage_error(
                413,
                "EntityTooLarge",
                "The file is too large.",
            ));
        }
        if (signature, content_type, size_bytes)
            != (&offer.signature, &offer.content_type, offer.size_bytes)
        {
            let message = "The signature, content type or size is not the one that was offered.";
            return Some(storage_error(403, "SignatureDoesNotMatch", message));
        }
        if let Err(error) = self.shelf.put(&offer.id, body) {
            return Some(storage_error(
                500,
                "InternalError",
                &error.kind().to_string(),
            ));
        }
        self.record(Event::UploadStored { id: id.to_owned() });
        self.count(Counter::Upload);
        Some(Response::new(200, "text/plain", Vec::new()))
    }

    pub(super) fn uploaded_file(&self, id: &str) -> Option<Response> {
        let place = self
            .books
            .find_upload(id)
            .filter(|&place| !self.is_dead(place))?;
        let offer = &self.books.uploads[place];
        // A kill can leave a file short.
        let is_whole = |bytes: &Vec<u8>| bytes.len() as u64 == offer.size_bytes;
        let bytes = self.shelf.get(&offer.id).filter(is_whole)?;
        Some(Response::new(200, &offer.content_type, bytes))
    }

    /// Whether an item names an upload that has died or never arrived. The sandbox fetches
    /// nothing, so it takes every URL of another host to be good.
    pub(super) fn names_dead_upload(&self, item: &str) -> bool {
        let ids = item.split(PUBLIC_FOLDER).skip(1).filter_map(|rest| {
            rest.split(|letter: char| letter != '_' && !letter.is_ascii_alphanumeric())
                .next()
        });
        let mut places = ids.filter_map(|id| self.books.find_upload(id));
        item.contains(NOT_UPLOADED) || places.any(|place| self.is_dead(place))
    }

    fn is_dead(&self, place: usize) -> bool {
        let upload = &self.books.uploads[place];
        let age_ms = self.books.now_ms.saturating_sub(upload.offered_ms);
        upload.is_awaited
            || (place as u64) < self.switches.dead_uploads
            || (self.switches.upload_lifetime_ms).is_some_and(|lifetime_ms| age_ms >= lifetime_ms)
    }
}

fn exceeds(size_bytes: u64, limit_bytes: Option<u64>) -> bool {
    limit_bytes.is_some_and(|limit_bytes| size_bytes > limit_bytes)
}

//! What the media host serves: artifacts, and places to upload to.
//!
//! Paths hold only ids, so they stay valid when the host comes back on another port.

use serde_json::{Value, json};

use super::Sandbox;
use crate::books::{Status, Work};
use crate::digest::{self, checksum};
use crate::event::{Counter, Event, Kind, Upload};
use crate::wire::{Failure, Response};
use crate::{picture, schema};

const PICTURE: &str = "render.png";
const POSTER: &str = "poster.png";

impl Sandbox {
    pub(super) fn picture_url(&self, work: &Work) -> String {
        self.artifact_url(work, PICTURE)
    }

    fn artifact_url(&self, work: &Work, name: &str) -> String {
        format!("{}/artifacts/{}/{name}", self.media_origin, work.id)
    }

    fn has_poster(&self, work: &Work) -> bool {
        self.submission_of(work).order.kind == Kind::VideoJob
    }

    pub(super) fn artifacts(&self, work: &Work) -> Value {
        if work.status != Status::Completed {
            return json!([]);
        }
        let (size_bytes, checksum) = work.picture.get_or_init(|| {
            let file = draw(work);
            (file.len(), checksum(&file))
        });
        let artifact = |name: &str, stage: Option<&str>, checksum: Option<&str>| {
            json!({
                "id": format!("artf_{}_{}", work.id, stage.unwrap_or("final")),
                "type": "image",
                "url": self.artifact_url(work, name),
                "content_type": "image/png",
                "size_bytes": size_bytes,
                "checksum_sha256": checksum,
                "stage": stage,
            })
        };
        // Sume's recorded posters have no checksum.
        let poster = self
            .has_poster(work)
            .then(|| artifact(POSTER, Some("poster"), None));
        [artifact(PICTURE, None, Some(checksum))]
            .into_iter()
            .chain(poster)
            .collect()
    }

    /// The file at `/artifacts/{id}/{name}`. Here `lost` means that it breaks off half way.
    pub(crate) fn download(&mut self, id: &str, name: &str) -> Option<Response> {
        let work = &self.books.work[self.books.find_work(id)?];
        let named = name == PICTURE || (name == POSTER && self.has_poster(work));
        if work.status != Status::Completed || !named {
            return None;
        }
        let mut response = Response::new(200, "image/png", draw(work));
        self.requests += 1;
        self.count(Counter::Download);
        response.lost = self.chance("cut", self.switches.cut_download_rate);
        Some(response)
    }

    pub(super) fn offer_upload(&mut self, body: &[u8]) -> Result<Value, Failure> {
        let asked = schema::parse(body)?;
        schema::UPLOAD.check(&asked)?;
        let upload = Upload {
            id: digest::id("file", self.tag(body), self.books.uploads.len()),
            signature: format!("{:08x}", self.tag(b"signature")),
            content_type: asked["content_type"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            size_bytes: asked["size_bytes"].as_u64().unwrap_or_default(),
        };
        let Upload {
            id,
            signature,
            content_type,
            ..
        } = &upload;
        let offer = json!({
            "public_url": format!("{}/files/{id}", self.media_origin),
            "upload_url": format!("{}/uploads/{id}?signature={signature}", self.media_origin),
            "upload_headers": { "Content-Type": content_type },
        });
        self.record(Event::UploadOffered(upload));
        Ok(offer)
    }

    pub(crate) fn upload(&self, id: &str) -> Option<&Upload> {
        self.books
            .uploads
            .get(digest::place(id)?)
            .filter(|upload| upload.id == id)
    }
}

fn draw(work: &Work) -> Vec<u8> {
    picture::draw(&work.item.json, work.fingerprint, &work.id)
}

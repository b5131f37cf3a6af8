//! What replies tell of a render's files.
//!
//! Paths hold only ids, so they stay valid when the media host comes back on another port.

use serde_json::{Value, json};

use super::{Sandbox, picks};
use crate::books::{Status, Work};
use crate::digest::checksum;
use crate::event::Kind;
use crate::files::File;
use crate::switches::{Checksums, Sizes};

impl Sandbox {
    /// A poster is the last.
    pub(super) fn files_of(&self, work: &Work) -> Vec<File> {
        let is_video_job = self.submission_of(work).order.kind == Kind::VideoJob;
        work.item.look.files(is_video_job)
    }

    /// Whether replies name the files of this work.
    pub(super) fn has_files(&self, work: &Work) -> bool {
        let is_due = |ended_ms| self.books.now_ms - ended_ms >= self.switches.result_delay_ms;
        work.status == Status::Completed
            && work.ended_ms.is_some_and(is_due)
            && !picks(&self.switches.fileless_matching, &work.item.json)
    }

    /// A file's URL without a time limit.
    pub(super) fn lasting_url(&self, work: &Work, file: File) -> String {
        let url = format!(
            "{}/artifacts/{}/{}",
            self.media_origin,
            work.id,
            file.name()
        );
        match self.switches.url_version {
            0 => url,
            version => format!("{url}?version={version}"),
        }
    }

    fn fresh_url(&self, work: &Work, file: File) -> String {
        let url = self.lasting_url(work, file);
        let Some(lifetime_ms) = self.switches.url_lifetime_ms else {
            return url;
        };
        let joint = if url.contains('?') { '&' } else { '?' };
        let expires_ms = self.books.now_ms.saturating_add(lifetime_ms);
        format!("{url}{joint}expires={expires_ms}")
    }

    /// A run's `output`.
    pub(super) fn output(&self, run: &Work) -> Value {
        if !self.has_files(run) {
            return Value::Null;
        }
        let file = run.item.look.first_file();
        json!({ format!("{}_url", file.kind()): self.fresh_url(run, file) })
    }

    pub(super) fn artifacts(&self, work: &Work) -> Value {
        if !self.has_files(work) {
            return json!([]);
        }
        let files = self.files_of(work);
        let measures = work.measures.get_or_init(|| {
            let contents = files.iter().map(|file| file.content(work));
            contents
                .map(|bytes| (bytes.len(), checksum(&bytes)))
                .collect()
        });
        let mut artifacts: Vec<Value> = (files.iter().zip(measures))
            .map(|(&file, (size_bytes, digits))| self.artifact(work, file, *size_bytes, digits))
            .collect();
        if (self.switches.posters_first || self.switches.dead_posters)
            && files.iter().any(|file| file.is_poster)
        {
            artifacts.rotate_right(1);
        }
        artifacts.into()
    }

    fn artifact(&self, work: &Work, file: File, size_bytes: usize, digits: &str) -> Value {
        let size_bytes = match self.switches.sizes {
            Sizes::Right => Some(size_bytes),
            Sizes::Missing => None,
            Sizes::Wrong => Some(size_bytes + 1),
        };
        let stated_checksum = match self.switches.checksums {
            // Sume's recorded posters have no checksum.
            _ if file.is_poster => None,
            Checksums::Right => Some(digits.to_owned()),
            Checksums::Missing => None,
            Checksums::Wrong => Some(checksum(digits.as_bytes())),
            Checksums::Blank => Some(String::new()),
            Checksums::Prefixed => Some(format!("sha256:{digits}")),
        };
        let is_labelled = file.is_poster && !self.switches.unlabelled_posters;
        json!({
            "id": format!("artf_{}_{}", work.id, file.role()),
            "type": file.kind(),
            "url": self.fresh_url(work, file),
            "content_type": file.content_type(),
            "size_bytes": size_bytes,
            "checksum_sha256": stated_checksum,
            "stage": is_labelled.then_some("poster"),
        })
    }
}

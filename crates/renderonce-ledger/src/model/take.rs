//! A take, how it ended, and its files.

use std::ops::Range;

use renderonce_keys::Fingerprint;
use renderonce_media::Inspection;
use renderonce_sume::{Artifact, Usd};
use serde::{Deserialize, Serialize};

use super::{Submission, SubmissionIndex, TakeName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TakeState {
    /// No result yet: it stands where its submission does.
    Pending,
    Done,
    Failed,
    Canceled,
    /// The service refused the submission, and named this item or none.
    Refused,
    /// It ended and was not refunded, but its reply names no file. Every run reads it again.
    Empty,
}

/// One try at one fingerprint. Small, as a plan holds a million.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Take {
    pub fingerprint: Fingerprint,
    pub number: u32,
    pub submission: SubmissionIndex,
    /// The item's index in the body.
    pub position: u32,
    pub state: TakeState,
    /// Where in the snapshot's `row_ids` the id of its row is.
    pub row_id: Range<u32>,
}

impl Take {
    pub(crate) fn name(&self, submission: &Submission) -> TakeName {
        TakeName {
            item: self.fingerprint,
            number: self.number,
            at: submission
                .first_id()
                .map(|id| (id.to_owned(), self.position)),
        }
    }
}

/// How one item of a submission ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub position: u32,
    /// Never `Pending`.
    pub state: TakeState,
    pub run_id: Option<String>,
    pub files: Vec<File>,
    /// What the service said that it captured.
    pub cost: Option<Usd>,
    /// The cost is worth asking for again.
    pub is_cost_pending: bool,
    /// When `cost` was charged, in milliseconds since 1970. Format 1 kept no times.
    pub charged_ms: Option<u64>,
    pub error: Option<String>,
}

impl Ending {
    /// The ending of an item that never began to render.
    pub fn unstarted(position: u32, state: TakeState, error: String) -> Self {
        Self {
            position,
            state,
            run_id: None,
            files: Vec::new(),
            cost: None,
            is_cost_pending: false,
            charged_ms: None,
            error: Some(error),
        }
    }

    /// The service charges for these, and refunds the others.
    pub fn was_completed(&self) -> bool {
        matches!(self.state, TakeState::Done | TakeState::Empty)
    }

    /// The files that are the render itself, each with its index. As in Sume's own clients, one with
    /// a `stage`, such as a mask, counts only where there is no other. A poster never does.
    pub fn main_files(&self) -> impl Iterator<Item = (usize, &File)> {
        let files = self.files.iter().enumerate();
        let files = files.filter(|(_, file)| !file.is_poster_among(&self.files));
        let has_final = files.clone().any(|(_, file)| file.stage.is_none());
        files.filter(move |(_, file)| file.stage.is_none() || !has_final)
    }

    /// Those of them that are pictures, of which a reviewer can pick one.
    pub fn pictures(&self) -> impl Iterator<Item = (usize, &File)> {
        self.main_files().filter(|(_, file)| file.is("image"))
    }

    /// Takes the service's new word on one file. Files are matched by their place among those of
    /// their kind, since a file's name depends on its index.
    pub fn relist(&mut self, at: usize, fresh: &[File]) {
        let files = &mut self.files;
        let is_alike =
            |other: &&File| (&other.stage, &other.kind) == (&files[at].stage, &files[at].kind);
        let place = files[..at].iter().filter(is_alike).count();
        if let Some(new) = fresh.iter().filter(is_alike).nth(place) {
            files[at] = File {
                state: files[at].state,
                ..new.clone()
            };
        }
    }

    /// What it cost, once that is known.
    pub fn final_cost(&self) -> Option<Usd> {
        self.cost.or((!self.was_completed()).then_some(Usd::ZERO))
    }
}

/// A file that a render made. Ledgers and backups hold it as this JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub url: String,
    /// Such as `image` or `video`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_bytes: Option<u64>,
    /// In hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum_sha256: Option<String>,
    /// `poster` marks a video's still.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(default, skip_serializing_if = "FileState::is_listed")]
    pub state: FileState,
    /// It is an SVG that was found to only draw, and so is safe to open.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_plain_svg: bool,
    /// What the checks have measured in it, if it is a picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inspection: Option<Inspection>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileState {
    /// Only the service's word is known.
    #[default]
    Listed,
    /// It has been downloaded and checked, and the size and the checksum are of those bytes.
    Fetched,
    /// The service no longer gives it, and the user has been told.
    Gone,
}

impl FileState {
    fn is_listed(&self) -> bool {
        *self == Self::Listed
    }
}

impl File {
    /// Whether it is an image, a video or a sound, by its media type or else the service's word.
    pub fn is(&self, kind: &str) -> bool {
        let major_type = self.content_type.as_deref().and_then(|name| {
            name.split('/')
                .next()
                .filter(|major| *major != "application")
        });
        major_type.or(self.kind.as_deref()) == Some(kind)
    }

    pub fn is_svg(&self) -> bool {
        match &self.content_type {
            Some(name) => name.starts_with("image/svg"),
            None => self
                .url
                .split('?')
                .next()
                .is_some_and(|path| path.ends_with(".svg")),
        }
    }

    /// Some models label no poster, so a picture beside a video counts as one.
    pub fn is_poster_among(&self, files: &[Self]) -> bool {
        self.stage.as_deref() == Some("poster")
            || (self.is("image") && files.iter().any(|file| file.is("video")))
    }
}

impl From<Artifact> for File {
    fn from(artifact: Artifact) -> Self {
        Self {
            url: artifact.url,
            kind: artifact.kind,
            content_type: artifact.content_type,
            size_bytes: artifact.size_bytes,
            checksum_sha256: artifact.checksum_sha256,
            stage: artifact.stage,
            state: FileState::Listed,
            is_plain_svg: false,
            inspection: None,
        }
    }
}

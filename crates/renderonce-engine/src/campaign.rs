//! A campaign: a name, a catalog, a target and an item template.

mod check;
mod document;
mod file;
mod init;
mod shape;
#[cfg(test)]
mod tests;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) use renderonce_catalog::nearest;
use renderonce_catalog::{Catalog, Reader};
use renderonce_keys::Cut;
use renderonce_sume::{Router, Routes, Usd, Wire};
use schemars::JsonSchema;
use serde::Deserialize;

use self::document::Places;
pub use self::init::{InitOptions, Initialized};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::Scope;

const FILE_NAME: &str = "renderonce.toml";

/// One `renderonce.toml`, checked and with its templates compiled.
pub struct Campaign {
    pub(crate) name: String,
    /// The campaign file.
    pub(crate) path: PathBuf,
    /// The folder that holds it: empty for the current one.
    pub(crate) folder: PathBuf,
    /// The catalog's file, joined to `folder`.
    pub(crate) catalog_path: PathBuf,
    pub(crate) reader: Reader,
    pub(crate) target: Target,
    pub(crate) chunks: Chunks,
    /// `price_usd`. For a model it stands in for Sume's estimate.
    pub(crate) price: Option<Usd>,
    pub(crate) replay_window: Duration,
    /// `[results] dir`, relative to `folder`.
    pub(crate) results_dir: PathBuf,
    pub(crate) download: bool,
    /// What the plan should say about the file, such as a setting that has no effect.
    pub(crate) notes: Vec<String>,
    places: Places,
}

pub(crate) enum Target {
    Format {
        name: String,
        concurrency: u32,
        open_queues: usize,
        routes: Routes,
    },
    Model {
        name: String,
        router: Option<Router>,
    },
}

/// For a model: chunks of one, and `RenderRow`.
pub(crate) struct Chunks {
    pub(crate) size: NonZeroUsize,
    pub(crate) cut: Cut,
    pub(crate) on_edit: OnEdit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum OnEdit {
    #[default]
    RenderRow,
    RenderChunk,
    Conflict,
}

impl Campaign {
    /// Reads and checks a campaign file, or the `renderonce.toml` in a folder.
    ///
    /// The catalog is not read until it is needed.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = if path.is_dir() {
            path.join(FILE_NAME)
        } else {
            path.to_owned()
        };
        Self::parse(&document::read(&path)?, &path)
    }

    /// The JSON Schema of the campaign file, for editors.
    pub fn schema() -> serde_json::Value {
        file::schema()
    }

    /// The prefix of its keys.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The folder of the campaign file: empty for the current one.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The `price_usd` setting.
    pub fn price(&self) -> Option<Usd> {
        self.price
    }

    /// Checks `text` as the content of the file at `path`.
    pub(crate) fn parse(text: &str, path: &Path) -> Result<Self> {
        let (settings, places) = document::parse(text, path)?;
        shape::check(&settings, &file::schema(), &places)?;
        let file = serde_json::from_value(settings).map_err(|cause| places.error("", cause))?;
        check::campaign(file, path, places)
    }

    pub(crate) fn read_catalog(&self) -> Result<Catalog> {
        self.reader
            .read()
            .map_err(|error| self.catalog_error(error))
    }

    pub(crate) fn catalog_error(&self, error: renderonce_catalog::Error) -> Error {
        self.places.catalog_error(&error)
    }

    pub(crate) fn scope(&self) -> Scope {
        let target = match &self.target {
            Target::Format { name, .. } => format!("format {name}"),
            Target::Model { name, .. } => format!("model {name}"),
        };
        Scope {
            campaign: self.name.clone(),
            target,
        }
    }

    pub(crate) fn wire(&self) -> Wire {
        match &self.target {
            Target::Format { routes, .. } => Wire::Format(routes.clone()),
            Target::Model { .. } => Wire::Model,
        }
    }
}

impl fmt::Debug for Campaign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Campaign")
            .field("name", &self.name)
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

fn bad_campaign(message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, "invalid_campaign", message)
}

fn bad_catalog(message: impl ToString, cause: &renderonce_catalog::Error) -> Error {
    let error = Error::new(ErrorKind::Input, "invalid_catalog", message);
    match cause.hint() {
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}

//! A campaign: a name, a catalog, a target and an item template.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod check;
mod checks;
mod churn;
mod document;
mod feed;
mod file;
mod init;
mod publish;
mod shape;
#[cfg(test)]
mod tests;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use renderonce_base::{Error, ErrorKind, Result, Scope};
pub use renderonce_catalog::nearest;
use renderonce_catalog::{Catalog, MemoryRows, Reader};
use renderonce_keys::Cut;
use renderonce_sume::{Routes, Usd, Wire};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::check::check_name;
pub use self::checks::Checks;
pub use self::churn::{PhotoSettings, Replacements};
use self::document::Places;
pub use self::init::{InitOptions, Initialized, title_column};
pub use self::publish::{Channel, Cloud, Destination, plain_name};

pub const FILE_NAME: &str = "renderonce.toml";
/// How the name of a file of receipts ends, unless the campaign names another.
pub const RECEIPTS_NAME: &str = "receipts.jsonl";

/// One `renderonce.toml`, checked and with its templates compiled.
pub struct Campaign {
    pub name: String,
    /// The campaign file.
    pub path: PathBuf,
    /// The folder that holds it: empty for the current one.
    pub folder: PathBuf,
    /// The catalog's file, joined to `folder`.
    pub catalog_path: PathBuf,
    pub reader: Reader,
    /// The `[item]` table, with its templates as text.
    pub item: serde_json::Value,
    upstreams: Vec<Upstream>,
    pub target: Target,
    pub chunks: Chunks,
    /// `price_usd`. For a model it stands in for Sume's estimate.
    pub price: Option<Usd>,
    pub replay_window: Duration,
    /// `[results] dir`, relative to `folder`.
    results_dir: PathBuf,
    /// `[results] receipts`, relative to `folder`.
    receipts: Option<PathBuf>,
    pub download: bool,
    pub checks: Checks,
    pub photos: PhotoSettings,
    pub budget: Option<SpendingLimit>,
    pub replacements: Replacements,
    channels: Vec<Channel>,
    /// It is being tried on the sandbox, which has a ledger, results and receipts of its own.
    pub is_sandbox: bool,
    /// What the plan should say about the file, such as a setting that has no effect.
    pub notes: Vec<String>,
    feed: Option<feed::Feed>,
    places: Places,
}

/// Another campaign, whose render of the same row an item uses.
pub struct Upstream {
    pub name: String,
    /// Its file or folder, relative to this campaign's folder.
    pub campaign: PathBuf,
    pub needs_approval: bool,
}

pub enum Target {
    Format {
        name: String,
        concurrency: u32,
        open_queues: usize,
        routes: Routes,
    },
    /// A model, a route, or a model on a route. Each item is one job.
    Job {
        model: Option<String>,
        route: Option<String>,
    },
}

#[derive(Clone)]
pub struct SpendingLimit {
    pub usd: Usd,
    /// Otherwise it is for the campaign's whole life.
    pub is_monthly: bool,
    /// The name under which other campaigns of the ledger count against it too.
    pub shared: Option<String>,
}

/// For a model: chunks of one, and `RenderRow`.
pub struct Chunks {
    pub size: NonZeroUsize,
    pub cut: Cut,
    pub on_edit: OnEdit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnEdit {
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
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let (settings, places) = document::parse(text, path)?;
        let file = shape::read(&settings, &places)?;
        check::campaign(file, path, places)
    }

    /// From now on these rows take the place of the catalog's file, and of its feed.
    pub fn use_rows(&mut self, rows: impl Into<Arc<MemoryRows>>) {
        self.reader = self.reader.with_rows(rows.into());
        self.feed = None;
    }

    /// Those that the item mentions.
    pub fn used_upstreams(&self) -> impl Iterator<Item = &Upstream> {
        let upstreams = self.upstreams.iter();
        upstreams.filter(|upstream| self.reader.upstreams().contains(&upstream.name))
    }

    /// A warning for each upstream that the item does not mention, as its `require` holds nothing back.
    pub fn unused_upstreams(&self) -> impl Iterator<Item = String> {
        let names = self.upstreams.iter().map(|upstream| &upstream.name);
        let unused = names.filter(|name| !self.reader.upstreams().contains(name));
        unused.map(|name| {
            format!(
                "no row waits for [upstream.{name}], as the item does not use it. Put \
                 `{{{{ upstream.{name} | upload }}}}` under [item], or remove the table"
            )
        })
    }

    /// Each row's cell of a column, or its value for a name of the matrix.
    pub fn column(&self, catalog: &Catalog, name: &str) -> Result<Vec<String>> {
        let mut values = vec![String::new(); catalog.len()];
        if let Some(name) = matrix_name(catalog, name) {
            for (row, text) in values.iter_mut().enumerate() {
                let own = catalog
                    .row(row)
                    .combination()
                    .values()
                    .find(|it| it.0 == name);
                *text = own.map_or(String::new(), |(_, it)| {
                    it.as_str().map_or_else(|| it.to_string(), str::to_owned)
                });
            }
            return Ok(values);
        }
        let read = self.reader.records(catalog, &[name], |record| {
            values[record.rows].fill(record.cells[0].clone())
        });
        read.map(|()| values)
            .map_err(|error| self.catalog_error(error))
    }

    /// Where the hashes of its uploads are remembered.
    pub fn hashes_path(&self) -> PathBuf {
        self.folder
            .join(format!(".renderonce/hashes/{}.cache", self.name))
    }

    /// An error about a setting, which names the file and the setting's line.
    pub fn setting_error(&self, setting: &str, message: impl fmt::Display) -> Error {
        self.places.error(setting, message)
    }

    pub fn catalog_error(&self, error: renderonce_catalog::Error) -> Error {
        self.places.catalog_error(&error)
    }

    /// The folder of the ledger and of other files that only renderonce reads.
    pub fn own_folder(&self) -> PathBuf {
        self.apart(self.folder.join(".renderonce"))
    }

    /// Relative to the campaign's folder.
    pub fn results_dir(&self) -> PathBuf {
        self.apart(self.results_dir.clone())
    }

    /// The results folder, joined to the campaign's.
    pub fn results_path(&self) -> PathBuf {
        self.folder.join(self.results_dir())
    }

    /// The file that receipts are written to, and then the places that they may have had before.
    /// The sandbox's stay among its results, so that they are never committed.
    pub fn receipts_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        if !self.is_sandbox {
            paths.extend(self.receipts.iter().map(|named| self.folder.join(named)));
            paths.push(self.path.with_extension(RECEIPTS_NAME));
        }
        paths.push(self.results_path().join(RECEIPTS_NAME));
        paths.dedup();
        paths
    }

    /// The decisions file beside each of those.
    pub fn decisions_paths(&self) -> Vec<PathBuf> {
        let beside = |receipts: PathBuf| {
            let name = receipts.file_name().unwrap_or_default().to_string_lossy();
            match name.strip_suffix(RECEIPTS_NAME) {
                Some(start) => receipts.with_file_name(format!("{start}decisions.jsonl")),
                None => receipts.with_extension("decisions.jsonl"),
            }
        };
        self.receipts_paths().into_iter().map(beside).collect()
    }

    /// The review page that a run writes.
    pub fn gallery_path(&self) -> PathBuf {
        self.results_path().join("gallery.html")
    }

    /// A small cache, whose loss only costs time.
    pub fn memo_path(&self, subject: &str) -> PathBuf {
        self.own_folder()
            .join(format!("memos/{}.{subject}", self.name))
    }

    fn apart(&self, folder: PathBuf) -> PathBuf {
        if self.is_sandbox {
            folder.join("sandbox")
        } else {
            folder
        }
    }

    pub fn scope(&self) -> Scope {
        let target = match &self.target {
            Target::Format { name, .. } => format!("format {name}"),
            Target::Job {
                model: Some(model), ..
            } => format!("model {model}"),
            Target::Job { route, .. } => format!("route {}", route.as_deref().unwrap_or_default()),
        };
        Scope {
            campaign: self.name.clone(),
            target,
        }
    }

    pub fn wire(&self) -> Wire {
        self.wire_of(&self.scope())
    }

    /// How to read the work of one of the targets that the campaign has had.
    pub fn wire_of(&self, scope: &Scope) -> Wire {
        match &self.target {
            _ if !scope.is_format() => Wire::Model,
            Target::Format { routes, .. } => Wire::Format(routes.clone()),
            Target::Job { .. } => Wire::Format(Routes::default()),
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

/// The matrix's name that a user means by `ratio` or `matrix.ratio`.
pub fn matrix_name<'a>(catalog: &'a Catalog, typed: &str) -> Option<&'a str> {
    let typed = typed.strip_prefix("matrix.").unwrap_or(typed);
    let mut names = catalog.matrix().names().iter();
    names.find(|name| *name == typed).map(String::as_str)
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

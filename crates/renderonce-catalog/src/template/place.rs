//! The row that a template runs on, and what a run gives besides its value.

use std::sync::Arc;

use crate::binding::Binding;
use crate::rows::Rows;
use crate::{Combination, Error, Upload, UpstreamFile};

/// A binding behind a count of its own. Each run of a template takes a reference, and the cores would
/// contend for one count, so each batch of rows has a handle to itself.
pub(crate) type Handle = Arc<Arc<Binding>>;

pub(crate) fn handle(binding: &Arc<Binding>) -> Handle {
    Arc::new(Arc::clone(binding))
}

/// One row among its neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) binding: &'a Handle,
    pub(crate) rows: &'a Arc<Rows>,
    pub(crate) row: usize,
    pub(crate) combination: usize,
    pub(crate) given: Option<&'a Arc<Given>>,
}

/// What the caller has for one row, in the order in which [`Uses`](crate::uses::Uses) and [`Vocabulary`](crate::uses::Vocabulary) name it.
#[derive(Default)]
pub(crate) struct Given {
    pub(crate) upstream: Vec<UpstreamFile>,
    pub(crate) render: Vec<String>,
    pub(crate) reasons: Vec<String>,
    pub(crate) item: serde_json::Value,
}

/// The files that an item names, one for each content, and why it must wait for another.
#[derive(Clone, Default)]
pub(crate) struct Attached {
    pub(crate) uploads: Vec<Upload>,
    pub(crate) waiting: Option<String>,
}

impl Attached {
    pub(crate) fn add(&mut self, upload: Upload) {
        if self
            .uploads
            .iter()
            .all(|known| known.sha256 != upload.sha256)
        {
            self.uploads.push(upload);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other
            .uploads
            .into_iter()
            .for_each(|upload| self.add(upload));
        self.waiting = self.waiting.take().or(other.waiting);
    }
}

impl<'a> Place<'a> {
    pub(crate) fn new(binding: &'a Handle, rows: &'a Arc<Rows>, row: usize) -> Self {
        Self {
            binding,
            rows,
            row,
            combination: 0,
            given: None,
        }
    }

    pub(crate) fn matrix(self) -> Combination<'a> {
        self.binding.matrix.combination(self.combination)
    }

    pub(super) fn past_limit(self, setting: &str, message: &str, hint: &str) -> Fault {
        Fault::Catalog(
            Error::at(&self.binding.header.file, self.rows.line(self.row), message)
                .with_hint(hint)
                .with_setting(setting),
        )
    }

    pub(crate) fn item_too_large(self, setting: &str) -> Fault {
        self.past_limit(
            setting,
            "the item is larger than the limit of 1 MiB",
            "shorten long text with `truncate`",
        )
    }
}

#[derive(Clone)]
pub(crate) enum Fault {
    /// The row is invalid, for this reason.
    Row(String),
    /// The reading ends, since every row would fail alike, or take as long again.
    Catalog(Error),
}

//! The files that other campaigns have rendered, as `{{ upstream.NAME | upload }}` asks for them.

use crate::{Combination, Upload};

/// Finds the file of an upstream campaign for a row. It is called from several threads.
///
/// It is asked for each name that the item mentions, once for each row that `where` keeps. An
/// answer counts only if the row's template then comes to that name, so a branch that is not taken
/// neither waits nor fails. [`Catalog::matching`](crate::Catalog::matching) finds the upstream's row.
pub trait Upstream: Sync {
    /// The file of `upstream.NAME` for this product in this combination.
    fn file(&self, name: &str, product: &str, combination: Combination<'_>) -> UpstreamFile;
}

impl<F: Fn(&str, &str, Combination<'_>) -> UpstreamFile + Sync> Upstream for F {
    fn file(&self, name: &str, product: &str, combination: Combination<'_>) -> UpstreamFile {
        self(name, product, combination)
    }
}

/// What an [`Upstream`] has for one row. The texts are shown as they are.
#[derive(Clone, Debug)]
pub enum UpstreamFile {
    /// The item holds its SHA-256, and [`Row::uploads`](crate::Row::uploads) lists it.
    Ready(Upload),
    /// The row waits for this reason, unless it is invalid for another.
    Waiting(String),
    /// The row is invalid, with this cause and cure.
    Invalid(String),
}

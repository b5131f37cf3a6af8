//! What a campaign's templates need of a catalog.

use std::collections::BTreeSet;

use crate::header::Name;

/// Whose cells a reference reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Own,
    Parent,
    /// The row's own, in every column of the name.
    Namesakes,
}

/// A column that a template names outright, and that the catalog must therefore have.
pub(crate) struct Reference {
    pub(crate) name: Name,
    pub(crate) reach: Reach,
    pub(crate) setting: String,
}

/// What the templates need of a catalog.
#[derive(Default)]
pub(crate) struct Uses {
    pub(crate) references: Vec<Reference>,
    pub(crate) families: bool,
    /// Whether a whole row is a value somewhere, so that columns are asked for as the template runs.
    pub(crate) looks_up_names: bool,
    /// Every word that such a look-up could use, unless it `computes_names`.
    pub(crate) mentions: BTreeSet<String>,
    pub(crate) computes_names: bool,
    pub(crate) tells_decimal: bool,
    /// The references that `where` takes as true for being filled.
    pub(crate) conditions: Vec<usize>,
    pub(crate) notes: Vec<String>,
}

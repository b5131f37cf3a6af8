//! What a campaign's templates need of a catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::header::Name;
use crate::{Matrix, Source};

/// Whose cells a reference reads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Own,
    Parent,
    /// The row's own, in every column of the name.
    Namesakes,
}

/// Something that a template names outright.
#[derive(PartialEq)]
pub(crate) enum Reference {
    /// A column, which the catalog must therefore have.
    Column(Name, Reach),
    /// A column for each combination, as in `row['title_' ~ matrix.lang]`. It must be there only
    /// if a row comes to read it, since `if` or `where` may keep that combination away.
    Chosen(Vec<Name>, Reach),
    /// The value of the matrix name with this number.
    Matrix(usize),
    /// The member of `render` with this number.
    Render(usize),
    /// The reasons for which the row's takes were rejected.
    Reasons,
    /// The member of the row's own item with this name.
    Item(String),
}

/// What the templates need of a catalog.
#[derive(Default)]
pub(crate) struct Uses {
    /// Each with the setting that first names it.
    pub(crate) references: Vec<(Reference, String)>,
    /// The numbers of the matrix names that the item reads.
    pub(crate) matrix: BTreeSet<usize>,
    /// The upstreams that the item mentions.
    pub(crate) upstream: Vec<String>,
    /// The files that a template itself names for `upload`.
    pub(crate) files: BTreeSet<String>,
    pub(crate) families: bool,
    /// How many expressions have one value for a whole family.
    pub(crate) shared_expressions: usize,
    /// Whether a whole row is a value somewhere, so that columns are asked for as the template runs.
    pub(crate) looks_up_names: bool,
    /// Every word that such a look-up could use, unless it `computes_names`.
    pub(crate) mentions: BTreeSet<String>,
    pub(crate) computes_names: bool,
    pub(crate) tells_decimal: bool,
}

/// The words that are more than columns. Each is an ordinary column unless the campaign sets it:
/// WooCommerce has a `Parent`.
#[derive(Clone)]
pub(crate) struct Vocabulary {
    pub(crate) has_families: bool,
    pub(crate) matrix: Arc<Matrix>,
    pub(crate) upstream: Vec<String>,
    pub(crate) render: Vec<String>,
    /// The members of `[item]`. Only `[again]` sees them, and with them `reasons`.
    pub(crate) item: Option<Vec<String>>,
}

impl Vocabulary {
    pub(crate) fn new(source: &Source, matrix: &Arc<Matrix>) -> Self {
        Self {
            has_families: source.parent.is_some(),
            matrix: Arc::clone(matrix),
            upstream: Vec::new(),
            render: Vec::new(),
            item: None,
        }
    }

    pub(crate) fn has(&self, word: &str) -> bool {
        match word {
            "parent" | "children" => self.has_families,
            "matrix" => self.matrix.is_set(),
            "upstream" => !self.upstream.is_empty(),
            "render" => !self.render.is_empty(),
            _ => false,
        }
    }
}

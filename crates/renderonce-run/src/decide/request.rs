//! What somebody wants for a row, before it is held against the decisions that the row has.

use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{DecisionId, Kind, RowIndex, TakeIndex};

/// Which rows to decide on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Rows<'a> {
    /// Every row that the decision suits.
    All,
    /// The rows with these ids. If it does not suit one of them, nothing is decided.
    Ids(&'a [String]),
}

/// What somebody wants for one take of one row.
#[derive(Clone, Debug)]
pub struct Request {
    pub kind: Kind,
    pub row: RowIndex,
    pub take: TakeIndex,
    /// `None` leaves the reason that the same verdict has already, and a blank one removes it.
    pub reason: Option<String>,
    /// The one picture of the take that is approved, from 1. `None` leaves a pick, and 0 ends it.
    pub file: Option<u32>,
    pub by: Option<String>,
    pub is_by_check: bool,
    /// It is one of those for all rows at once.
    pub is_of_all: bool,
    /// `None` for one that is made now.
    pub at_ms: Option<u64>,
    pub seen: Seen,
    /// The row was edited after the reviewer saw it, so approving must not keep the take for it.
    pub is_before_edit: bool,
}

/// Which of the row's decisions the maker of a request knew of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seen {
    /// All that had been made by then.
    #[default]
    All,
    /// Those up to this one, or none.
    UpTo(Option<DecisionId>),
}

impl Request {
    /// One that is made now, by nobody in particular.
    pub fn new(kind: Kind, row: RowIndex, take: TakeIndex) -> Self {
        Self {
            kind,
            row,
            take,
            reason: None,
            file: None,
            by: None,
            is_by_check: false,
            is_of_all: false,
            at_ms: None,
            seen: Seen::All,
            is_before_edit: false,
        }
    }

    /// The items whose decisions bear on it: the row's and the take's.
    pub(super) fn items(&self, catalog: &Catalog, history: &History) -> [Fingerprint; 2] {
        [
            *catalog.row(self.row.get()).fingerprint(),
            history.take(self.take).fingerprint,
        ]
    }
}

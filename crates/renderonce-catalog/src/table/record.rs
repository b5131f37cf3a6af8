//! One record of a file, as spans of text that is only copied when a cell is used.

use std::borrow::Cow;
use std::ops::Range;

use crate::cell::{Cell, Kind, trim};

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) range: Range<usize>,
    pub(super) kind: Kind,
    /// Whether the text still has its quotes doubled, as a delimited file writes them.
    pub(super) doubled: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) line: u64,
    pub(super) text: &'a str,
    pub(super) spans: &'a [Span],
}

impl<'a> Record<'a> {
    pub(crate) fn len(self) -> usize {
        self.spans.len()
    }

    /// A record that ends early is blank in the columns that it lacks.
    pub(crate) fn cell(self, column: usize) -> Cell<'a> {
        let Some(span) = self.spans.get(column) else {
            return Cell::default();
        };
        let text = &self.text[span.range.clone()];
        let text = if span.doubled {
            Cow::Owned(text.replace("\"\"", "\""))
        } else {
            Cow::Borrowed(text)
        };
        Cell {
            text,
            kind: span.kind,
        }
    }

    pub(crate) fn kind(self, column: usize) -> Kind {
        self.spans.get(column).map_or(Kind::Text, |span| span.kind)
    }

    pub(crate) fn is_filled(self, column: usize) -> bool {
        self.spans
            .get(column)
            .is_some_and(|span| !trim(&self.text[span.range.clone()]).is_empty())
    }

    pub(crate) fn is_blank(self) -> bool {
        !(0..self.len()).any(|column| self.is_filled(column))
    }
}

/// Room for a record that is put together cell by cell.
#[derive(Default)]
pub(crate) struct RecordBuffer {
    text: String,
    spans: Vec<Span>,
}

impl RecordBuffer {
    pub(crate) fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }

    pub(crate) fn set(&mut self, column: usize, text: &str, kind: Kind) {
        if self.spans.len() <= column {
            self.spans.resize(
                column + 1,
                Span {
                    range: 0..0,
                    kind: Kind::Text,
                    doubled: false,
                },
            );
        }
        let start = self.text.len();
        self.text.push_str(text);
        self.spans[column] = Span {
            range: start..self.text.len(),
            kind,
            doubled: false,
        };
    }

    /// Blank cells count too, since each costs its share of time.
    pub(super) fn size_bytes(&self) -> usize {
        self.text.len() + 8 * self.spans.len()
    }

    pub(crate) fn record(&self, line: u64) -> Record<'_> {
        Record {
            line,
            text: &self.text,
            spans: &self.spans,
        }
    }
}

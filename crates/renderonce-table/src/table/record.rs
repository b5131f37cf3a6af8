//! One record of a file, as spans of text that is only copied when a cell is used.

use std::borrow::Cow;
use std::ops::Range;

use super::Shape;
use crate::cell::{Cell, Kind, trim};
use crate::header::{Header, Name};

#[derive(Clone, Debug)]
pub(super) struct Span {
    pub(super) range: Range<usize>,
    pub(super) kind: Kind,
    pub(super) quoting: Quoting,
}

/// How the quotes in a span's text are still written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    Plain,
    Doubled,
    Backslashed,
    /// With backslashes, as it seems, in a file that was not said to have them.
    Misread,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub line: u64,
    /// What the file's reader has found wrong with it. [`Shape::of`] has the last word.
    pub(super) shape: Shape,
    pub(super) text: &'a str,
    pub(super) spans: &'a [Span],
}

impl<'a> Record<'a> {
    #[expect(
        clippy::len_without_is_empty,
        reason = "`is_blank` is the question to ask"
    )]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    /// A record that ends early is blank in the columns that it lacks.
    pub fn cell(self, column: usize) -> Cell<'a> {
        let Some(span) = self.spans.get(column) else {
            return Cell::default();
        };
        let text = &self.text[span.range.clone()];
        let text = match span.quoting {
            Quoting::Plain | Quoting::Misread => Cow::Borrowed(text),
            Quoting::Doubled => Cow::Owned(text.replace("\"\"", "\"")),
            Quoting::Backslashed => Cow::Owned(without_backslashes(text)),
        };
        Cell {
            text,
            kind: span.kind,
        }
    }

    pub fn kind(self, column: usize) -> Kind {
        self.spans.get(column).map_or(Kind::Text, |span| span.kind)
    }

    pub fn is_filled(self, column: usize) -> bool {
        self.spans
            .get(column)
            .is_some_and(|span| !trim(&self.text[span.range.clone()]).is_empty())
    }

    pub fn is_blank(self) -> bool {
        !(0..self.len()).any(|column| self.is_filled(column))
    }

    /// Whether every misread cell is unused, and has not moved a used one either.
    fn escape_misses(self, used: &[usize], width: usize) -> bool {
        let mut misread = (0..self.len())
            .filter(|&column| self.spans[column].quoting == Quoting::Misread)
            .peekable();
        let reaches = |column| {
            used.iter()
                .any(|&used| used == column || (used > column && self.len() != width))
        };
        misread.peek().is_some() && !misread.any(reaches)
    }
}

impl Shape {
    /// `used` are the columns that are read. A fault that cannot reach them is none.
    pub fn of(record: Record<'_>, header: &Header, used: &[usize]) -> Self {
        let width = header.names.len();
        match record.shape {
            Self::Sound => {}
            Self::EscapedQuote if record.escape_misses(used, width) => {}
            found => return found,
        }
        if record.len() > width {
            // A separator at the end of every line makes a nameless column, which must not hide a shift.
            let named = header
                .names
                .iter()
                .rposition(|name| !name.is_blank())
                .map_or(0, |last| last + 1);
            if (named..record.len()).any(|column| record.is_filled(column)) {
                return Self::TooWide;
            }
        }
        let repeats = |(column, name): (usize, &Name)| {
            name.is_added() || trim(&record.cell(column).text) == name.written.trim()
        };
        let starts_alike = header
            .names
            .first()
            .is_some_and(|first| record.cell(0).text.ends_with(&first.written));
        if starts_alike && header.names.iter().enumerate().all(repeats) {
            Self::RepeatsHeader
        } else {
            Self::Sound
        }
    }
}

/// PHP mixes the two ways to write a quote, so both are read. Any other backslash stays.
fn without_backslashes(text: &str) -> String {
    let mut characters = text.chars().peekable();
    std::iter::from_fn(|| {
        let first = characters.next()?;
        let escaped =
            characters.next_if(|&next| matches!((first, next), ('\\' | '"', '"') | ('\\', '\\')));
        escaped.or(Some(first))
    })
    .collect()
}

/// Room for a record that is put together cell by cell.
#[derive(Default)]
pub struct RecordBuffer {
    text: String,
    spans: Vec<Span>,
}

impl RecordBuffer {
    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
    }

    pub fn set(&mut self, column: usize, text: &str, kind: Kind) {
        if self.spans.len() <= column {
            self.spans.resize(
                column + 1,
                Span {
                    range: 0..0,
                    kind: Kind::Text,
                    quoting: Quoting::Plain,
                },
            );
        }
        let start = self.text.len();
        self.text.push_str(text);
        self.spans[column] = Span {
            range: start..self.text.len(),
            kind,
            quoting: Quoting::Plain,
        };
    }

    /// Blank cells count too, since each costs its share of time.
    pub(super) fn size_bytes(&self) -> usize {
        self.text.len() + 8 * self.spans.len()
    }

    pub fn record(&self, line: u64) -> Record<'_> {
        Record {
            line,
            shape: Shape::Sound,
            text: &self.text,
            spans: &self.spans,
        }
    }
}

//! Rows that a cut, or a delimiter or a line break without quotes, has given another width.
//!
//! Some programs leave out the blank cells at a line's end, and some add one. So a row's width
//! proves something only while every row above it has had the header's.

use super::splitter::{Halt, Splitter};
use crate::table::Shape;
use crate::table::record::Span;

#[derive(Default)]
pub(super) struct Widths {
    header: usize,
    has_rows: bool,
    has_shorter_rows: bool,
    has_longer_rows: bool,
    /// Whether the last line was the first part of a row.
    is_inside_a_row: bool,
}

impl Widths {
    pub(super) fn new(header: usize) -> Self {
        Self {
            header,
            ..Self::default()
        }
    }

    /// `splitter` has just cut a row into `spans`. After an error, ask again with more text.
    pub(super) fn shape(&mut self, splitter: &Splitter<'_>, spans: &[Span]) -> Result<Shape, Halt> {
        let cells = spans.len();
        if std::mem::take(&mut self.is_inside_a_row) {
            return Ok(Shape::Broken);
        }
        let (is_shorter, is_longer) = (cells < self.header, cells > self.header);
        if self.has_rows && is_shorter && !self.has_shorter_rows {
            if splitter.is_unended() {
                return Ok(Shape::CutShort);
            }
            // Two lines of one width are more likely two rows that leave out the same cells.
            let rest = next_width(splitter)?;
            if cells > 1 && cells != rest && cells + rest == self.header + 1 {
                self.is_inside_a_row = true;
                return Ok(Shape::Broken);
            }
        }
        // In prose a comma has a space behind it, and between cells it has none.
        let is_spaced = |span: &&Span| splitter.text[span.range.clone()].starts_with(' ');
        if self.has_rows
            && is_longer
            && !self.has_longer_rows
            && spans.iter().filter(is_spaced).count() == cells - self.header
        {
            return Ok(Shape::TooWide);
        }
        // A line of one cell is blank, or a heading.
        if cells > 1 {
            self.has_rows = true;
            self.has_shorter_rows |= is_shorter;
            self.has_longer_rows |= is_longer;
        }
        Ok(Shape::Sound)
    }
}

/// How many cells the next record has. A fault in it is told when its turn comes.
fn next_width(splitter: &Splitter<'_>) -> Result<usize, Halt> {
    let mut spans = Vec::new();
    match splitter.clone().record(&mut spans) {
        Err(Halt::CutOff) => Err(Halt::CutOff),
        _ => Ok(spans.len()),
    }
}

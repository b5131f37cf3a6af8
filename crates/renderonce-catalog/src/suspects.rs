//! Rows that are valid by the rules, and most likely not what their author meant.

use crate::error::{LINES_SHOWN, lines};
use crate::table::Record;
use crate::template::Place;
use crate::template::filters;

/// The lines of a delimited file that have another number of cells than its header.
pub(crate) struct Ragged {
    width: usize,
    even: usize,
    uneven: usize,
    lines: Vec<u64>,
}

impl Ragged {
    pub(crate) fn new(width: usize) -> Self {
        Self {
            width,
            even: 0,
            uneven: 0,
            lines: Vec::new(),
        }
    }

    pub(crate) fn count(&mut self, record: Record<'_>) {
        if record.len() == self.width {
            self.even += 1;
            return;
        }
        self.uneven += 1;
        if self.lines.len() < LINES_SHOWN {
            self.lines.push(record.line);
        }
    }

    /// Some programs leave out blank cells at a line's end, so only a minority is suspect.
    pub(crate) fn note(&self, file: &str) -> Option<String> {
        (1..=self.even).contains(&self.uneven).then(|| {
            format!(
                "the rows of {file} have {} cells, but not on {}: look there for a delimiter or a line break without quotes, or a cut",
                self.width,
                lines(self.lines.iter().copied(), self.uneven)
            )
        })
    }
}

/// A note if `where` has kept this row for a cell such as `0`, which is true as it is not blank.
pub(crate) fn false_condition(conditions: &[usize], place: Place<'_>) -> Option<String> {
    conditions.iter().find_map(|&reference| {
        let slot = place.binding.references[reference].1[0];
        let text = place.rows.cell(place.row, slot).text;
        filters::is_false_word(&text).then(|| {
            format!(
                "`where` keeps line {}, in which {} is `{text}`: any filled cell is true. To leave such rows out, add `| bool` or `> 0`",
                place.rows.line(place.row),
                place.binding.name(slot)
            )
        })
    })
}

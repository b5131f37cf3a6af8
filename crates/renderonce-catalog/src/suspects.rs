//! Rows that are valid by the rules, and most likely not what their author meant.

use std::sync::Mutex;

use crate::error::{LINES_SHOWN, lines};
use crate::table::Record;
use crate::workers::lock;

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

/// A note on the first line that gives cause for it, whichever core meets that line first.
#[derive(Default)]
pub(crate) struct FirstNote(Mutex<Option<(u64, String)>>);

impl FirstNote {
    pub(crate) fn raise(&self, line: u64, note: impl FnOnce() -> String) {
        let mut first = lock(&self.0);
        if first.as_ref().is_none_or(|(first, _)| line < *first) {
            *first = Some((line, note()));
        }
    }

    pub(crate) fn take(&self) -> Option<String> {
        lock(&self.0).take().map(|(_, note)| note)
    }
}

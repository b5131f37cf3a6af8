//! Rows that are valid by the rules, and most likely not what their author meant.

use std::collections::BTreeMap;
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

/// What a row can be suspected of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspicion {
    FalseCondition,
    Escapes,
    SplitUrl,
}

/// For each suspicion, a note on the first line that raises it, whichever core meets it first.
#[derive(Default)]
pub(crate) struct Suspects(Mutex<BTreeMap<Suspicion, (u64, String)>>);

impl Suspects {
    pub(crate) fn raise(&self, suspicion: Suspicion, line: u64, note: impl FnOnce() -> String) {
        let mut notes = lock(&self.0);
        if notes.get(&suspicion).is_none_or(|(first, _)| line < *first) {
            notes.insert(suspicion, (line, note()));
        }
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        lock(&self.0)
            .values()
            .map(|(_, note)| note.clone())
            .collect()
    }
}

//! The used cells of many rows, stored compactly, and the families among them.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::cell::{self, Cell, Kind};
use crate::header::{Header, Name};
use crate::table::Record;

/// What is wrong with a record as a whole.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Sound,
    /// It has a filled cell past the header's last column.
    TooWide,
    RepeatsHeader,
}

impl Shape {
    pub(crate) fn fault(self) -> Option<&'static str> {
        match self {
            Self::Sound => None,
            Self::TooWide => Some(
                "the row has more filled cells than the header has columns: put quotes around a cell that holds the delimiter, or name the extra column",
            ),
            Self::RepeatsHeader => Some("the row repeats the header: delete it"),
        }
    }

    pub(crate) fn of(record: Record<'_>, header: &Header) -> Self {
        let width = header.names.len();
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
            name.is_added() || cell::trim(&record.cell(column).text) == name.written.trim()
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

/// Carries values down into the blanks of the `fill_down` columns.
pub(crate) struct FillDown(Vec<(usize, Cell<'static>)>);

impl FillDown {
    pub(crate) fn new(columns: &[usize]) -> Self {
        Self(
            columns
                .iter()
                .map(|&column| (column, Cell::default()))
                .collect(),
        )
    }

    /// Must be called for every record, in order.
    pub(crate) fn advance(&mut self, record: Record<'_>) {
        for (column, above) in self
            .0
            .iter_mut()
            .filter(|(column, _)| record.is_filled(*column))
        {
            let Cell { text, kind } = record.cell(*column);
            *above = Cell {
                text: Cow::Owned(text.into_owned()),
                kind,
            };
        }
    }

    pub(crate) fn cell<'a>(&'a self, record: Record<'a>, column: usize) -> Cell<'a> {
        match self.0.iter().find(|(filled, _)| *filled == column) {
            Some((_, above)) => Cell {
                text: Cow::Borrowed(&above.text),
                kind: above.kind,
            },
            None => record.cell(column),
        }
    }
}

/// A cell is addressed by its row and its slot, which is its place among the used columns.
#[derive(Default)]
pub(crate) struct Rows {
    /// How many records of the file come before these.
    before: usize,
    slots: usize,
    tidy: bool,
    text: String,
    ends: Vec<usize>,
    kinds: Vec<Kind>,
    records: Vec<(u64, Shape)>,
    family_of: Vec<u32>,
    families: Vec<Vec<u32>>,
}

impl Rows {
    pub(crate) fn new(slots: usize, tidy: bool) -> Self {
        Self {
            slots,
            tidy,
            ..Self::default()
        }
    }

    /// Moves the rows out, and leaves room for as many again.
    pub(crate) fn take(&mut self) -> Self {
        let next = Self {
            before: self.before + self.len(),
            text: String::with_capacity(self.text.len() + self.text.len() / 8),
            ends: Vec::with_capacity(self.ends.len()),
            kinds: Vec::with_capacity(self.kinds.len()),
            records: Vec::with_capacity(self.records.len()),
            ..Self::new(self.slots, self.tidy)
        };
        std::mem::replace(self, next)
    }

    pub(crate) fn push<'a>(
        &mut self,
        line: u64,
        shape: Shape,
        cells: impl Iterator<Item = Cell<'a>>,
    ) {
        for cell in cells {
            self.text.push_str(&cell.text);
            self.ends.push(self.text.len());
            self.kinds.push(cell.kind);
        }
        self.records.push((line, shape));
    }

    pub(crate) fn len(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn size_bytes(&self) -> usize {
        self.text.len() + self.ends.len() * size_of::<usize>()
    }

    /// Its place among all the records of the file, from 0.
    pub(crate) fn number(&self, row: usize) -> usize {
        self.before + row
    }

    pub(crate) fn line(&self, row: usize) -> u64 {
        self.records[row].0
    }

    pub(crate) fn shape(&self, row: usize) -> Shape {
        self.records[row].1
    }

    pub(crate) fn tidies(&self) -> bool {
        self.tidy
    }

    /// Tidied here and not when stored, so that the work falls to whichever core builds the item.
    pub(crate) fn cell(&self, row: usize, slot: usize) -> Cell<'_> {
        let index = row * self.slots + slot;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let (text, kind) = (&self.text[start..self.ends[index]], self.kinds[index]);
        let text = if self.tidy && kind == Kind::Text {
            cell::tidy(text)
        } else {
            Cow::Borrowed(text)
        };
        Cell { text, kind }
    }

    /// Groups the rows by one slot. A row that is blank or damaged there is a family by itself.
    pub(crate) fn find_families(&mut self, slot: usize) {
        let mut families: Vec<Vec<u32>> = Vec::new();
        let mut family_of = Vec::with_capacity(self.len());
        let mut by_value = HashMap::new();
        for row in 0..self.len() {
            let value = self.cell(row, slot).text;
            let is_alone = cell::trim(&value).is_empty() || cell::damage(&value).is_some();
            let family = if is_alone {
                families.len()
            } else {
                *by_value.entry(value).or_insert(families.len())
            };
            if family == families.len() {
                families.push(Vec::new());
            }
            families[family].push(row as u32);
            family_of.push(family as u32);
        }
        (self.families, self.family_of) = (families, family_of);
    }

    /// The rows of this row's family, in file order. Only after `find_families`.
    pub(crate) fn family(&self, row: usize) -> &[u32] {
        &self.families[self.family_of[row] as usize]
    }
}

//! The used cells of many rows, stored compactly, and the families among them.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::cell::{Cell, Kind};
use crate::cleaning::Cleaning;
use crate::table::{Record, Shape};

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
    cleaning: Cleaning,
    text: String,
    ends: Vec<usize>,
    kinds: Vec<Kind>,
    records: Vec<(u64, Shape)>,
    family_of: Vec<u32>,
    families: Vec<Vec<u32>>,
}

impl Rows {
    pub(crate) fn new(slots: usize, cleaning: Cleaning) -> Self {
        Self {
            slots,
            cleaning,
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
            ..Self::new(self.slots, self.cleaning)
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

    pub(crate) fn cleaning(&self) -> Cleaning {
        self.cleaning
    }

    /// The text of the cells at these indexes.
    fn between(&self, first: usize, last: usize) -> &str {
        let start = first.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[last]]
    }

    /// The text as the file has it.
    pub(crate) fn raw(&self, row: usize, slot: usize) -> &str {
        self.between(row * self.slots + slot, row * self.slots + slot)
    }

    pub(crate) fn kind(&self, row: usize, slot: usize) -> Kind {
        self.kinds[row * self.slots + slot]
    }

    /// A quick look at the whole row, which spares most rows a look at each cell.
    pub(crate) fn may_have_escapes(&self, row: usize) -> bool {
        let text = self.between(row * self.slots, (row + 1) * self.slots - 1);
        memchr::memchr2(b'\\', b'\'', text.as_bytes()).is_some()
    }

    /// Cleaned here and not when stored, so that the work falls to whichever core builds the item.
    pub(crate) fn cell(&self, row: usize, slot: usize) -> Cell<'_> {
        self.cleaned(row, slot, self.cleaning)
    }

    #[inline]
    pub(crate) fn cleaned(&self, row: usize, slot: usize, cleaning: Cleaning) -> Cell<'_> {
        let (text, kind) = (self.raw(row, slot), self.kind(row, slot));
        let text = match kind {
            Kind::Text => cleaning.apply(text),
            Kind::Decimal | Kind::Json => Cow::Borrowed(text),
        };
        Cell { text, kind }
    }

    /// Groups the rows, given the row that leads each one's family.
    pub(crate) fn set_families(&mut self, parents: &[usize]) {
        let mut numbers = HashMap::new();
        for (row, &parent) in parents.iter().enumerate() {
            let number = *numbers.entry(parent).or_insert(self.families.len());
            if number == self.families.len() {
                self.families.push(Vec::new());
            }
            let family = &mut self.families[number];
            family.insert(if row == parent { 0 } else { family.len() }, row as u32);
            self.family_of.push(number as u32);
        }
    }

    /// The rows of this row's family: its parent, and then the others in file order. Only after `set_families`.
    pub(crate) fn family(&self, row: usize) -> &[u32] {
        &self.families[self.family_of[row] as usize]
    }
}

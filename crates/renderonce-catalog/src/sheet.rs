//! Results sheets: a catalog's own columns, written so that they read back as the same items.

use crate::binding::Binding;
use crate::cell::{Cell, Kind};
use crate::rows::{FillDown, Shape};
use crate::table::marks::{MARKS, labels};
use crate::table::{GO_ON, Record, STOP, Table};
use crate::{Error, number};

/// A line of a results sheet, without the columns that the results themselves add.
#[derive(Clone, Copy, Debug)]
pub enum SheetLine<'a> {
    /// The names of the columns. It comes first, and once.
    Header(&'a [String]),
    /// A row of the file.
    Row {
        /// Its index in the [`Catalog`](crate::Catalog), or `None` for a row that `where` leaves
        /// out but its family needs.
        row: Option<usize>,
        /// As many cells as the header has. They must be written as text.
        cells: &'a [String],
    },
}

/// What becomes of each row of the file in a results sheet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Kept,
    /// Left out by `where`, in a family with a row that is kept.
    Relative,
    LeftOut,
}

/// Writes a table's rows as text.
pub(crate) struct Export<'a> {
    pub(crate) binding: &'a Binding,
    /// Whether a template names a decimal mark, which a stored number must overrule.
    pub(crate) tells_decimal: bool,
}

impl Export<'_> {
    fn mark(&self, column: usize, cell: &Cell<'_>) -> Option<&'static str> {
        match cell.kind {
            Kind::Text => None,
            Kind::Json => Some("json"),
            Kind::Decimal => {
                let could_mislead = self.tells_decimal || number::parse(&cell.text, None).is_err();
                (could_mislead && self.binding.columns.contains(&column)).then_some("decimal")
            }
        }
    }

    /// Most sheets need no marks, and are spared the column.
    pub(crate) fn needs_marks(&self, record: Record<'_>) -> bool {
        Shape::of(record, &self.binding.header) == Shape::TooWide
            || (0..record.len()).any(|column| {
                record.kind(column) != Kind::Text
                    && self.mark(column, &record.cell(column)).is_some()
            })
    }

    pub(crate) fn write<E: From<Error>>(
        &self,
        table: &mut Table<'_>,
        roles: &[Role],
        has_marks: bool,
        mut visit: impl FnMut(SheetLine<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let header = &self.binding.header;
        let own = labels(header);
        let mut cells: Vec<String> = own
            .iter()
            .map(|&(column, _)| header.names[column].written.clone())
            .collect();
        cells.extend(has_marks.then(|| MARKS.to_owned()));
        visit(SheetLine::Header(&cells))?;

        let mut fill_down = FillDown::new(&self.binding.fill_down);
        let (mut roles, mut kept) = (roles.iter(), 0..);
        let mut outcome = Ok(());
        table.scan(|record| {
            fill_down.advance(record);
            let row = match roles.next() {
                Some(Role::Kept) => kept.next(),
                Some(Role::Relative) => None,
                Some(Role::LeftOut) | None => return GO_ON,
            };
            let mut marks = Vec::new();
            for (place, &(column, ref label)) in own.iter().enumerate() {
                // Filled in, since the row above may be left out, or the sheet sorted.
                let cell = fill_down.cell(record, column);
                marks.extend(
                    self.mark(column, &cell)
                        .map(|word| format!("{word}:{label}")),
                );
                (*cell.text).clone_into(&mut cells[place]);
            }
            if has_marks {
                marks.extend(
                    (Shape::of(record, header) == Shape::TooWide).then(|| "extra".to_owned()),
                );
                cells[own.len()] = marks.join(" ");
            }
            outcome = visit(SheetLine::Row { row, cells: &cells });
            if outcome.is_ok() { GO_ON } else { STOP }
        })?;
        outcome
    }
}

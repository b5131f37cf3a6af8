//! Results sheets: a catalog's own columns, written so that they read back as the same items.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::binding::Binding;
use crate::cell::{Cell, Kind, is_digits};
use crate::error::quoted;
use crate::header::{Header, Name};
use crate::rows::{FillDown, Shape};
use crate::table::{GO_ON, Record, RecordBuffer, STOP, Table};
use crate::{Error, filters};

const PREFIX: &str = "renderonce_";
const STATUS: &str = "renderonce_status";
/// Says what plain text cannot, as in `json:tags decimal:weight extra`: `tags` holds JSON, `weight`
/// a number with a decimal point, and the row had more cells than its header.
const MARKS: &str = "renderonce_cells";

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

/// Makes a CSV cell safe to open in a spreadsheet, by putting an apostrophe before whatever would
/// be taken for a formula. Reading a file with a `renderonce_status` column undoes it.
///
/// ```
/// use renderonce_catalog::defuse;
///
/// assert_eq!(defuse("=1+1"), "'=1+1");
/// assert_eq!(defuse("'=1+1"), "''=1+1");
/// assert_eq!(defuse("-12.50"), "-12.50");
/// ```
pub fn defuse(cell: &str) -> Cow<'_, str> {
    if is_live(cell) {
        Cow::Owned(format!("'{cell}"))
    } else {
        Cow::Borrowed(cell)
    }
}

/// Apostrophes are looked through, so that a cell which came with one keeps it.
fn is_live(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    let is_negative_number = cell
        .strip_prefix('-')
        .is_some_and(|number| number.splitn(2, ['.', ',']).all(is_digits));
    cell.starts_with(['\t', '\r'])
        || (cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative_number)
}

fn undo_defuse(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| is_live(rest))
        .unwrap_or(cell)
}

pub(crate) fn is_results_header(header: &Header) -> bool {
    header
        .names
        .iter()
        .any(|name| name.in_expressions() == STATUS)
}

/// Whether an export added this column.
pub(crate) fn is_added(name: &Name) -> bool {
    name.in_expressions().starts_with(PREFIX)
}

/// The catalog's own columns, each with what a mark calls it: its name, so that columns may be
/// moved, and a count where names repeat.
fn labels(header: &Header) -> Vec<(usize, String)> {
    let mut counts = HashMap::new();
    let own = header
        .names
        .iter()
        .enumerate()
        .filter(|(_, name)| !is_added(name));
    own.map(|(column, name)| {
        let name = name.in_expressions();
        let count = *counts
            .entry(name)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        (
            column,
            if count == 1 {
                name.to_owned()
            } else {
                format!("{name}#{count}")
            },
        )
    })
    .collect()
}

/// How to read a results sheet back.
pub(crate) struct Marks {
    column: Option<usize>,
    labels: HashMap<String, usize>,
    is_defused: bool,
}

impl Marks {
    /// `None` for any other file. Restores the header's own names.
    pub(crate) fn find(header: &mut Header, is_delimited: bool) -> Option<Self> {
        if !is_results_header(header) {
            return None;
        }
        for name in header.names.iter_mut().filter(|_| is_delimited) {
            *name = Name::new(undo_defuse(&name.written));
        }
        let column = header
            .names
            .iter()
            .position(|name| name.in_expressions() == MARKS);
        let labels = labels(header)
            .into_iter()
            .map(|(column, label)| (label, column))
            .collect();
        Some(Self {
            column,
            labels,
            is_defused: is_delimited,
        })
    }

    pub(crate) fn restore<'a>(
        &self,
        record: Record<'_>,
        header: &Header,
        restored: &'a mut RecordBuffer,
    ) -> Result<Record<'a>, Error> {
        restored.clear();
        let mut set = |column: usize, kind: Option<Kind>| {
            let cell = record.cell(column);
            let text = if self.is_defused {
                undo_defuse(&cell.text)
            } else {
                &cell.text
            };
            match kind.unwrap_or(cell.kind) {
                // A spreadsheet saves `true` as `TRUE`.
                Kind::Json if text.len() <= 5 && !text.contains('"') => {
                    restored.set(column, &text.to_lowercase(), Kind::Json)
                }
                kind => restored.set(column, text, kind),
            }
        };
        (0..record.len()).for_each(|column| set(column, None));
        let marks = self
            .column
            .map(|column| record.cell(column).text)
            .unwrap_or_default();
        let mut had_extra = false;
        for mark in marks.split_whitespace() {
            let (word, name) = mark.split_once(':').unwrap_or((mark, ""));
            match (word, self.labels.get(name).copied()) {
                ("json", Some(column)) => set(column, Some(Kind::Json)),
                ("decimal", Some(column)) => set(column, Some(Kind::Decimal)),
                ("extra", _) => had_extra = true,
                // The column has been deleted since.
                ("json" | "decimal", None) => {}
                _ => {
                    return Err(Error::at(
                        &header.file,
                        record.line,
                        format!("{} in `{MARKS}` means nothing here", quoted(mark)),
                    )
                    .with_hint("export the results again, and leave that column as it is"));
                }
            }
        }
        if had_extra {
            restored.set(header.names.len(), "extra", Kind::Text);
        }
        Ok(restored.record(record.line))
    }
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
                let could_mislead =
                    self.tells_decimal || filters::number::parse(&cell.text, None).is_err();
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

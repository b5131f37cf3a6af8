//! Results sheets: a catalog's own columns, written so that they read back as the same items.

use std::collections::HashSet;
use std::sync::Arc;

use crate::binding::Binding;
use crate::cell::{Cell, Kind};
use crate::pass::Pass;
use crate::reread::Join;
use crate::rows::FillDown;
use crate::table::Shape;
use crate::table::marks::{MARKS, MATRIX_PREFIX, kept_name, labels};
use crate::table::{GO_ON, Record, STOP};
use crate::template::{Place, handle};
use crate::{Catalog, Error, Reader, matrix, number};

/// A line of a results sheet, without the columns that the results themselves add.
#[derive(Clone, Copy, Debug)]
pub enum SheetLine<'a> {
    /// The names of the columns. It comes first, and once.
    Header(&'a [String]),
    /// A row of the file.
    Row {
        /// Its index in the [`Catalog`], or `None` for a row that `where` leaves
        /// out but its family needs.
        row: Option<usize>,
        /// As many cells as the header has. They must be written as text.
        cells: &'a [String],
    },
}

impl Reader {
    /// Reads the file of `catalog` again, and visits the header and then each line of its results sheet.
    ///
    /// Written out with a `renderonce_status` column after these, and through [`defuse`](crate::defuse)
    /// if as CSV, they make a catalog that gives the same items. Any other `renderonce_*` columns
    /// may be added too. The cells are:
    ///
    /// - the catalog's own columns;
    /// - those `renderonce_*` columns of an earlier export that this campaign reads, named as in
    ///   `renderonce_urls_read_by_CAMPAIGN`;
    /// - `renderonce_matrix_NAME` for each name of the matrix;
    /// - `renderonce_cells` where text alone would lose something, such as the types of a JSON catalog.
    ///
    /// If the file's rows are no longer those of `catalog`, the error [says so](Error::is_changed).
    pub fn sheet<E: From<Error>>(
        &self,
        catalog: &Catalog,
        visit: impl FnMut(SheetLine<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut pass = self.open(None)?;
        let binding = Arc::clone(&pass.binding);
        let export = Export {
            binding: &binding,
            catalog,
            campaign: &self.campaign,
            join: Join::new(catalog, &self.name),
            tells_decimal: self.recipe.uses.tells_decimal,
        };
        let survey = export.survey(&mut pass)?;
        export.write(&mut pass, &survey, visit)
    }
}

/// Writes a table's rows as text.
struct Export<'a> {
    binding: &'a Arc<Binding>,
    catalog: &'a Catalog,
    campaign: &'a str,
    join: Join<'a>,
    /// Whether a template names a decimal mark, which a stored number must overrule.
    tells_decimal: bool,
}

/// What must be known of the whole file before the first line is written.
#[derive(Default)]
struct Survey {
    has_marks: bool,
    /// The records that `where` leaves out, in a family with a row that it keeps.
    relatives: HashSet<usize>,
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

    fn shape_mark(&self, record: Record<'_>) -> Option<&'static str> {
        Shape::of(record, &self.binding.header, &self.binding.columns).mark()
    }

    /// Most sheets need no marks, and are spared the column.
    fn needs_marks(&self, record: Record<'_>) -> bool {
        self.shape_mark(record).is_some()
            || (0..record.len()).any(|column| {
                record.kind(column) != Kind::Text
                    && self.mark(column, &record.cell(column)).is_some()
            })
    }

    fn survey(&self, pass: &mut Pass<'_>) -> Result<Survey, Error> {
        let (mut survey, mut count) = (Survey::default(), 0);
        pass.for_each_batch(
            self.binding,
            |record| {
                count += 1;
                survey.has_marks = survey.has_marks || self.needs_marks(record);
            },
            |rows, records| {
                let (binding, mut relatives) = (handle(self.binding), Vec::new());
                for record in records {
                    self.join.checked_rows(Place::new(&binding, rows, record))?;
                    // With families there is one batch of all the records, so their numbers are its own.
                    if self.binding.family.is_some() && rows.family(record)[0] as usize == record {
                        let family = rows.family(record).iter().map(|&member| member as usize);
                        let is_left_out = |&member: &usize| {
                            self.join.rows(member).is_ok_and(|rows| rows.is_empty())
                        };
                        if !family.clone().all(|member| is_left_out(&member)) {
                            relatives.extend(family.filter(is_left_out));
                        }
                    }
                }
                Ok(relatives)
            },
            |relatives| {
                survey.relatives.extend(relatives);
                Ok(())
            },
        )?;
        self.join.check_count(count).map(|()| survey)
    }

    fn write<E: From<Error>>(
        &self,
        pass: &mut Pass<'_>,
        survey: &Survey,
        mut visit: impl FnMut(SheetLine<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (header, names) = (&self.binding.header, self.binding.matrix.names());
        let own = labels(header);
        let kept: Vec<usize> = self
            .binding
            .inputs()
            .filter(|&column| header.names[column].is_added())
            .collect();
        let written = |column: usize| &header.names[column].written;
        let mut cells: Vec<String> = own
            .iter()
            .map(|&(column, _)| written(column).clone())
            .collect();
        cells.extend(
            kept.iter()
                .map(|&column| kept_name(written(column), self.campaign)),
        );
        let values_start = cells.len();
        cells.extend(names.iter().map(|name| format!("{MATRIX_PREFIX}{name}")));
        let values = values_start..cells.len();
        cells.extend(survey.has_marks.then(|| MARKS.to_owned()));
        visit(SheetLine::Header(&cells))?;

        let mut fill_down = FillDown::new(&self.binding.fill_down);
        let (mut count, mut outcome) = (0, Ok(()));
        pass.scan(|record| {
            fill_down.advance(record);
            let (mut rows, is_relative) =
                (self.join.rows(count)?, survey.relatives.contains(&count));
            count += 1;
            if rows.is_empty() && !is_relative {
                return GO_ON;
            }
            let mut marks = Vec::new();
            for (place, (column, label)) in own.iter().enumerate() {
                // Filled in, since the row above may be left out, or the sheet sorted.
                let cell = fill_down.cell(record, *column);
                marks.extend(
                    self.mark(*column, &cell)
                        .map(|word| format!("{word}:{label}")),
                );
                (*cell.text).clone_into(&mut cells[place]);
            }
            for (cell, &column) in cells[own.len()..].iter_mut().zip(&kept) {
                (*fill_down.cell(record, column).text).clone_into(cell);
            }
            if survey.has_marks {
                marks.extend(self.shape_mark(record).map(str::to_owned));
                cells[values.end] = marks.join(" ");
            }
            outcome = if is_relative {
                cells[values.clone()].iter_mut().for_each(String::clear);
                visit(SheetLine::Row {
                    row: None,
                    cells: &cells,
                })
            } else {
                rows.try_for_each(|row| {
                    let combination = self.catalog.row(row).combination().values();
                    for (cell, (_, value)) in cells[values.clone()].iter_mut().zip(combination) {
                        (*matrix::text(value)).clone_into(cell);
                    }
                    visit(SheetLine::Row {
                        row: Some(row),
                        cells: &cells,
                    })
                })
            };
            if outcome.is_ok() { GO_ON } else { STOP }
        })?;
        outcome?;
        Ok(self.join.check_count(count)?)
    }
}

//! Reading the file again, for cells and texts that the items do not hold.
//!
//! A [`Catalog`] keeps only ids and items, so these cost nothing until they are asked for, and
//! then stream. Each record's id is held against the catalog, so nothing lands on another row.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::build::write_id;
use crate::header::{Header, Name};
use crate::rows::Rows;
use crate::table::{self, Shape};
use crate::template::{Compiler, Fault, Given, Place, Template, handle};
use crate::uses::{Reach, Reference, Uses, Vocabulary};
use crate::{Catalog, Error, Reader};

/// One record of the file, as [`Reader::records`] visits it.
#[derive(Clone, Debug)]
pub struct Record<'a> {
    /// The line of the file, or the row of the sheet, on which it starts.
    pub line: u64,
    /// Its rows in the [`Catalog`], one for each combination. Empty if `where` leaves it out.
    pub rows: Range<usize>,
    /// The text of each column that was asked for: filled down and tidied as for a template, and
    /// empty for a blank. A list, an object or a number of a JSON or XML catalog is canonical JSON.
    pub cells: &'a [String],
}

/// One record of the file, as [`Reader::raw_records`] visits it.
pub struct RawRecord<'a> {
    /// The line of the file, or the row of the sheet, on which it starts.
    pub line: u64,
    /// Its rows in the [`Catalog`], one for each combination. Empty if `where` leaves it out.
    pub rows: Range<usize>,
    cells: table::Record<'a>,
    header: &'a Header,
}

impl<'a> RawRecord<'a> {
    /// The cell under one of [`Catalog::columns`], neither filled down nor tidied. A list or an
    /// object of a JSON or XML catalog is JSON.
    pub fn cell(&self, column: usize) -> Cow<'a, str> {
        self.cells.cell(column).text
    }

    /// Why the cells of these columns may be misread, with the cure.
    pub fn fault(&self, columns: &[usize]) -> Option<&'static str> {
        Shape::of(self.cells, self.header, columns).fault()
    }
}

/// A template that gives one text for each row, from [`Reader::text_template`].
pub struct TextTemplate {
    uses: Uses,
    template: Template,
}

/// Joins the records of a second reading to the rows of the first.
pub(crate) struct Join<'a> {
    catalog: &'a Catalog,
    starts: Vec<u32>,
    file: &'a str,
}

impl<'a> Join<'a> {
    pub(crate) fn new(catalog: &'a Catalog, file: &'a str) -> Self {
        Self {
            catalog,
            starts: catalog.record_starts(),
            file,
        }
    }

    /// The rows of the record with this number.
    pub(crate) fn rows(&self, record: usize) -> Result<Range<usize>, Error> {
        match self.starts.get(record..record + 2) {
            Some(&[start, end]) => Ok(start as usize..end as usize),
            _ => Err(Error::changed(self.file)),
        }
    }

    /// The same, once the record has shown to be that product's.
    pub(crate) fn checked_rows(&self, place: Place<'_>) -> Result<Range<usize>, Error> {
        let (rows, mut product) = (self.rows(place.rows.number(place.row))?, String::new());
        _ = write_id(place, &mut product);
        match rows.is_empty() || self.catalog.row(rows.start).product() == product {
            true => Ok(rows),
            false => Err(Error::changed(self.file)),
        }
    }

    pub(crate) fn check_count(&self, records: usize) -> Result<(), Error> {
        match records + 1 == self.starts.len() {
            true => Ok(()),
            false => Err(Error::changed(self.file)),
        }
    }
}

impl Reader {
    /// Reads the file of `catalog` again, and visits every record in file order, those that
    /// `where` leaves out too, with the cells of these columns.
    ///
    /// A name is matched as in `row["…"]`, and the error for a missing one offers the nearest. If
    /// the file's rows are no longer those of `catalog`, the error [says so](Error::is_changed).
    pub fn records(
        &self,
        catalog: &Catalog,
        columns: &[&str],
        mut visit: impl FnMut(Record<'_>),
    ) -> Result<(), Error> {
        let mut pass = self.open(None)?;
        let header = &pass.binding.header;
        let names: Vec<Name> = columns.iter().map(|name| Name::new(name)).collect();
        let found: Vec<usize> = names
            .iter()
            .map(|name| header.one(name))
            .collect::<Result<_, _>>()?;
        let references = names
            .into_iter()
            .map(|name| (Reference::Column(name, Reach::Own), String::new()));
        let uses = Uses {
            references: references.collect(),
            ..Uses::default()
        };
        let binding = self.bind(header, &uses, None)?;
        let slot = |column| binding.columns.iter().position(|kept| kept == column);
        let slots: Vec<usize> = found.iter().filter_map(slot).collect();

        let (join, mut count) = (Join::new(catalog, &self.name), 0);
        let mut cells = vec![String::new(); slots.len()];
        pass.for_each_batch(
            &binding,
            |_| count += 1,
            |batch, records| {
                let binding = handle(&binding);
                let joined = records
                    .map(|row| Ok((row, join.checked_rows(Place::new(&binding, batch, row))?)));
                Ok((
                    Arc::clone(batch),
                    joined.collect::<Result<Vec<_>, Error>>()?,
                ))
            },
            |(batch, joined)| {
                for (row, rows) in joined {
                    for (cell, &slot) in cells.iter_mut().zip(&slots) {
                        (*batch.cell(row, slot).text).clone_into(cell);
                    }
                    visit(Record {
                        line: batch.line(row),
                        rows,
                        cells: &cells,
                    });
                }
                Ok(())
            },
        )?;
        join.check_count(count)
    }

    /// As [`records`](Self::records), with every cell as the file has it. That the file has changed
    /// may show only after its records were visited.
    pub fn raw_records(
        &self,
        catalog: &Catalog,
        mut visit: impl FnMut(RawRecord<'_>),
    ) -> Result<(), Error> {
        let mut pass = self.open(None)?;
        let binding = Arc::clone(&pass.binding);
        let names = binding.header.names.iter().map(|name| &name.written);
        if !names.eq(catalog.columns()) {
            return Err(Error::changed(&self.name));
        }
        let (join, mut count) = (Join::new(catalog, &self.name), 0);
        pass.for_each_batch(
            &binding,
            |cells| {
                let (line, rows) = (cells.line, join.rows(count).unwrap_or_default());
                visit(RawRecord {
                    line,
                    rows,
                    cells,
                    header: &binding.header,
                });
                count += 1;
            },
            |batch, mut records| {
                let binding = handle(&binding);
                records.try_for_each(|row| {
                    join.checked_rows(Place::new(&binding, batch, row))
                        .map(drop)
                })
            },
            Ok,
        )?;
        join.check_count(count)
    }

    /// Compiles a template over the row, its family, `matrix`, and the members of `render` that are
    /// named here. `setting` is its name in messages, such as `publish.name`.
    ///
    /// The text of each `{{ value }}` goes through `filter`, and the template's own text does not.
    pub fn text_template(
        &self,
        setting: &str,
        text: &str,
        render: &[&str],
        filter: impl Fn(&str) -> String + Send + Sync + 'static,
    ) -> Result<TextTemplate, Error> {
        let vocabulary = Vocabulary {
            render: render.iter().map(|&name| name.to_owned()).collect(),
            ..Vocabulary::new(&self.source, &self.matrix)
        };
        let mut compiler = Compiler::new(&self.source, vocabulary);
        let template = compiler.filtered_text(setting, text, filter)?;
        Ok(TextTemplate {
            uses: compiler.finish(),
            template,
        })
    }

    /// Reads the file of `catalog` again, and renders `template` for its rows, in file order.
    ///
    /// `render` gives a row's values for the members of `render`, in the order of their names, or
    /// `None` to pass the row over. It is called from several threads. `visit` gets the row's
    /// index with its text, or with the reason why this row has none, such as a blank cell.
    /// A changed file is an error, as for [`records`](Self::records).
    pub fn texts(
        &self,
        catalog: &Catalog,
        template: &TextTemplate,
        render: impl Fn(usize) -> Option<Vec<String>> + Sync,
        mut visit: impl FnMut(usize, Result<String, String>),
    ) -> Result<(), Error> {
        let TextTemplate { uses, template } = template;
        let mut pass = self.open(None)?;
        let binding = self.bind(&pass.binding.header, uses, None)?;
        let (join, mut count) = (Join::new(catalog, &self.name), 0);
        let work = |batch: &Arc<Rows>, records: Range<usize>| {
            let binding = handle(&binding);
            let mut texts = Vec::new();
            for record in records {
                let place = Place::new(&binding, batch, record);
                for row in join.checked_rows(place)? {
                    let Some(render) = render(row) else { continue };
                    let given = Arc::new(Given {
                        render,
                        ..Given::default()
                    });
                    let combination = catalog.row(row).combination().index();
                    let place = Place {
                        combination,
                        given: Some(&given),
                        ..place
                    };
                    let mut text = String::new();
                    match template.write_text(place, &mut text) {
                        Ok(()) => texts.push((row, Ok(text))),
                        Err(Fault::Row(reason)) => texts.push((row, Err(reason))),
                        Err(Fault::Catalog(error)) => return Err(error),
                    }
                }
            }
            Ok(texts)
        };
        pass.for_each_batch(
            &binding,
            |_| count += 1,
            work,
            |texts| {
                texts.into_iter().for_each(|(row, text)| visit(row, text));
                Ok(())
            },
        )?;
        join.check_count(count)
    }
}

//! Putting a sheet's cells together into records.

use super::Workbook;
use super::links::Links;
use crate::cell::{Cell, Kind};
use crate::header::Header;
use crate::table::{Flow, GO_ON, Grid, Record, RecordBuffer, Remark, STOP};
use crate::{Error, limits};

pub(super) struct SheetGrid<'a> {
    workbook: Box<dyn Workbook + 'a>,
    sheet: usize,
    file: String,
    pub(super) links: Option<Links>,
    /// A sheet that stands for more than this is made of repeats, as zip alone packs less tightly.
    plausible_bytes: u64,
    is_known_to_fit: bool,
}

impl<'a> SheetGrid<'a> {
    pub(super) fn new(workbook: Box<dyn Workbook + 'a>, size_bytes: u64) -> Self {
        Self {
            workbook,
            sheet: 0,
            file: String::new(),
            links: None,
            plausible_bytes: (16 << 20) + 50 * size_bytes,
            is_known_to_fit: false,
        }
    }

    pub(super) fn choose(&mut self, sheet: usize, file: String) {
        (self.sheet, self.file, self.is_known_to_fit) = (sheet, file, false);
    }

    /// If it pauses because `most_bytes` are passed, it gives the first line that it has not visited.
    fn scan_up_to(
        &mut self,
        most_bytes: u64,
        visit: &mut dyn FnMut(Record<'_>) -> Flow,
    ) -> Result<Option<u64>, Error> {
        let mut rows = Assembler {
            file: &self.file,
            visit,
            links: self.links.as_mut(),
            buffer: RecordBuffer::default(),
            line: 0,
            unpacked_bytes: 0,
            most_bytes,
        };
        if self.workbook.cells(self.sheet, &mut rows)?.is_continue() {
            _ = rows.end_row(1)?;
        }
        Ok((rows.unpacked_bytes > most_bytes).then_some(rows.line))
    }
}

impl Grid for SheetGrid<'_> {
    /// A sheet that grows past what is plausible is measured to its end before more of it is
    /// visited, since building its items only to refuse them would take gigabytes.
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let most_bytes = if self.is_known_to_fit {
            u64::MAX
        } else {
            self.plausible_bytes
        };
        if let Some(line) = self.scan_up_to(most_bytes, visit)? {
            self.scan_up_to(u64::MAX, &mut |_| GO_ON)?;
            self.is_known_to_fit = true;
            self.scan_up_to(u64::MAX, &mut |record| {
                if record.line < line {
                    GO_ON
                } else {
                    visit(record)
                }
            })?;
        }
        Ok(())
    }

    fn remarks(&self, header: &Header) -> Vec<Remark> {
        self.links
            .iter()
            .flat_map(|links| links.remarks(header))
            .collect()
    }
}

/// Makes records of cells. Shared strings and repeats let a small workbook stand for a huge
/// sheet, so the limits are held here against what it stands for.
pub(super) struct Assembler<'a> {
    file: &'a str,
    visit: &'a mut dyn FnMut(Record<'_>) -> Flow,
    links: Option<&'a mut Links>,
    buffer: RecordBuffer,
    line: u64,
    unpacked_bytes: u64,
    most_bytes: u64,
}

impl Assembler<'_> {
    /// Whether cells are to be given with their links, which may take a pass to find.
    pub(super) fn wants_links(&self) -> bool {
        self.links.is_some()
    }

    /// `row` and `column` count from 0.
    pub(super) fn cell(
        &mut self,
        row: u64,
        column: usize,
        cell: &Cell<'_>,
        link: Option<&str>,
    ) -> Flow {
        let line = row.saturating_add(1);
        let followed = link.filter(|link| {
            self.links
                .as_mut()
                .is_some_and(|links| links.follows(line, column, &cell.text, link))
        });
        let (text, kind) = followed.map_or((&*cell.text, cell.kind), |link| (link, Kind::Text));
        if text.is_empty() {
            return GO_ON;
        }
        if line < self.line {
            return Err(
                Error::at(self.file, line, "the sheet's rows are stored out of order")
                    .with_hint("open it in a spreadsheet and save it again"),
            );
        }
        if line > self.line && self.end_row(1)?.is_break() {
            return STOP;
        }
        self.line = line;
        if column >= limits::COLUMNS {
            return Err(limits::too_many_columns(self.file, line));
        }
        if text.len() > limits::CELL_BYTES {
            return Err(limits::cell_too_large(self.file, line));
        }
        self.buffer.set(column, text, kind);
        if self.buffer.size_bytes() > limits::ROW_BYTES {
            return Err(limits::row_too_large(self.file, line));
        }
        GO_ON
    }

    /// Visits the row in hand, if it has a cell, as this many rows.
    pub(super) fn end_row(&mut self, repeats: u64) -> Flow {
        let size_bytes = self.buffer.size_bytes() as u64;
        if size_bytes == 0 {
            return GO_ON;
        }
        if self.line.saturating_add(repeats) > limits::ROWS + 2 {
            return Err(limits::too_many_rows(self.file));
        }
        self.unpacked_bytes += size_bytes * repeats;
        if self.unpacked_bytes > limits::FILE_BYTES {
            return Err(limits::unpacks_too_large(self.file));
        }
        if self.unpacked_bytes > self.most_bytes {
            return STOP;
        }
        for line in self.line..self.line + repeats {
            if (self.visit)(self.buffer.record(line))?.is_break() {
                return STOP;
            }
        }
        self.buffer.clear();
        GO_ON
    }
}

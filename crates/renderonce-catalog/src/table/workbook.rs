//! Workbooks of any kind: choosing the sheet, and putting its cells together into records.

mod archive;
mod ods;
mod values;
mod xls;
mod xlsx;

use std::fmt::Display;

use super::search::{self, Search};
use super::{Flow, GO_ON, Grid, Input, Record, RecordBuffer, Table, Wanted};
use crate::cell::Kind;
use crate::error::{listed, nearest, quoted};
use crate::header::Name;
use crate::{Error, Source, limits};

pub(super) const ZIP: &[u8] = b"PK\x03\x04";
pub(super) const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

struct Sheet {
    name: String,
    is_visible: bool,
}

trait Workbook {
    fn sheets(&self) -> &[Sheet];

    /// Gives the filled cells of one sheet to `rows`, in order, until it says stop.
    fn cells(&mut self, sheet: usize, rows: &mut Assembler<'_>) -> Flow;
}

fn damaged(input: Input<'_>, cause: impl Display) -> Error {
    let cause: String = cause
        .to_string()
        .chars()
        .filter(|c| !c.is_control())
        .take(200)
        .collect();
    Error::new(format!(
        "{} cannot be read as a workbook: {cause}",
        input.name
    ))
    .with_hint("open it in a spreadsheet, and save it as xlsx or CSV with no password")
}

pub(super) fn open<'a>(
    input: Input<'a>,
    signature: &[u8],
    source: &Source,
    wanted: &Wanted,
) -> Result<Table<'a>, Error> {
    let workbook: Box<dyn Workbook + 'a> = match signature {
        ZIP => match archive::inspect(input)? {
            contents if contents.is_open_document => Box::new(ods::Ods::open(input)?),
            contents => Box::new(xlsx::Xlsx::open(input, &contents)?),
        },
        _ => Box::new(xls::Xls::open(input)?),
    };
    let names: Vec<String> = workbook
        .sheets()
        .iter()
        .map(|sheet| sheet.name.clone())
        .collect();
    let visible: Vec<usize> = (0..names.len())
        .filter(|&sheet| workbook.sheets()[sheet].is_visible)
        .collect();
    let told = source.sheet.as_deref().and_then(|told| {
        let alike = || {
            Name::new(told)
                .among(&names.iter().map(|name| Name::new(name)).collect::<Vec<_>>())
                .first()
                .copied()
        };
        names.iter().position(|name| name == told).or_else(alike)
    });
    let file = |sheet: usize| format!("{} (sheet {})", input.name, quoted(&names[sheet]));
    let mut grid = SheetGrid {
        workbook,
        sheet: 0,
        file: String::new(),
    };
    let mut best: Option<(Search, usize)> = None;
    for &sheet in told.as_ref().map_or(&visible[..], std::slice::from_ref) {
        (grid.sheet, grid.file) = (sheet, file(sheet));
        let search = Search::run(&mut grid, &file(sheet), wanted, source.header_row, u64::MAX);
        let has_id = search.has_id();
        if let Some(fault) = search.fault {
            return Err(fault);
        }
        if best.as_ref().is_none_or(|(best, _)| search.beats(best)) {
            best = Some((search, sheet));
        }
        if has_id {
            break;
        }
    }
    // `sheet` describes the original file, not a results sheet made from it.
    let is_results_sheet = best
        .as_ref()
        .and_then(|(search, _)| search.best.as_ref())
        .is_some_and(|it| it.is_results_sheet());
    if let Some(missing) = source
        .sheet
        .as_deref()
        .filter(|_| told.is_none() && !is_results_sheet)
    {
        let names = names.iter().map(String::as_str);
        let hint = nearest(missing, names.clone()).map_or_else(
            || format!("its sheets are {}", listed(names)),
            |near| format!("did you mean {}?", quoted(near)),
        );
        return Err(
            Error::new(format!("{} has no sheet {}", input.name, quoted(missing)))
                .with_hint(hint)
                .with_setting("catalog.sheet"),
        );
    }
    let (search, sheet) = best.ok_or_else(|| search::empty(input.name))?;
    (grid.sheet, grid.file) = (sheet, file(sheet));
    let header = search.header(&grid.file, source.header_row)?;
    let mut table = Table::new(grid, header, source, false)?;
    table.sheet = Some(names[sheet].clone());
    let others: Vec<&str> = visible
        .iter()
        .filter(|&&other| other != sheet)
        .map(|&other| &*names[other])
        .collect();
    if told.is_none() && !others.is_empty() {
        table.notes.push(format!(
            "only the sheet {} is read, not {}: `sheet` chooses another",
            quoted(&names[sheet]),
            listed(others)
        ));
    }
    Ok(table)
}

struct SheetGrid<'a> {
    workbook: Box<dyn Workbook + 'a>,
    sheet: usize,
    file: String,
}

impl Grid for SheetGrid<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut rows = Assembler {
            file: &self.file,
            visit,
            buffer: RecordBuffer::default(),
            line: 0,
            unpacked_bytes: 0,
        };
        if self.workbook.cells(self.sheet, &mut rows)?.is_continue() {
            _ = rows.end_row(1)?;
        }
        Ok(())
    }
}

/// Makes records of cells. Shared strings and repeats let a small workbook stand for a huge
/// sheet, so the limits are held here against what it stands for.
struct Assembler<'a> {
    file: &'a str,
    visit: &'a mut dyn FnMut(Record<'_>) -> Flow,
    buffer: RecordBuffer,
    line: u64,
    unpacked_bytes: u64,
}

impl Assembler<'_> {
    /// `row` and `column` count from 0.
    fn cell(&mut self, row: u64, column: usize, text: &str, kind: Kind) -> Flow {
        let line = row.saturating_add(1);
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
            return super::STOP;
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
    fn end_row(&mut self, repeats: u64) -> Flow {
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
        for line in self.line..self.line + repeats {
            if (self.visit)(self.buffer.record(line))?.is_break() {
                return super::STOP;
            }
        }
        self.buffer.clear();
        GO_ON
    }
}

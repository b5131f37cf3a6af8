//! Rows that a program gives from memory, in the place of a file.

use std::fmt::{self, Write};

use serde_json::{Map, Value};

use super::members::Columns;
use super::{Flow, Grid, Record, RecordBuffer, Table};
use crate::cell::Kind;
use crate::{Error, Source, limits};

/// What messages call rows from memory.
pub const NAME: &str = "the table";
/// Past this, a float no longer holds every integer.
const EXACT: f64 = (1_u64 << 53) as f64;

/// The value of one cell of [`MemoryRows`].
#[derive(Clone, Copy, Debug)]
pub enum Datum<'a> {
    Text(&'a str),
    Integer(i128),
    /// NaN is a blank.
    Float(f64),
    Bool(bool),
    /// Any value, as a member of a JSON catalog. `null` is a blank.
    Json(&'a Value),
}

/// A table that is filled row by row. A cell that is not set is a blank.
///
/// A number or a boolean is read as the campaign's file would have it: as it is if that is JSON, and
/// otherwise as the text that a sheet has, in which 5 and 5.0 are both `5`.
#[derive(Default)]
pub struct MemoryRows {
    columns: Columns,
    text: String,
    cells: Vec<Stored>,
    /// Where each row's cells end.
    row_ends: Vec<usize>,
}

/// The limits keep a column within 16 bits, and the text within 32.
struct Stored {
    text_end: u32,
    column: u16,
    kind: Kind,
}

impl MemoryRows {
    /// The number of the column with this name, which is added if it is new.
    pub fn column(&mut self, name: &str) -> Result<usize, Error> {
        let column = self.columns.add(name);
        self.columns.check_count(NAME, self.line())?;
        Ok(column)
    }

    /// Sets a cell of the row in hand. `column` comes from [`column`](Self::column).
    pub fn set(&mut self, column: usize, datum: Datum<'_>) -> Result<(), Error> {
        let start = self.text.len();
        let outcome = self.write(datum).and_then(|kind| {
            if self.text.len() - start > limits::CELL_BYTES {
                return Err(limits::cell_too_large(NAME, self.line()));
            }
            if self.text.len() as u64 > limits::FILE_BYTES {
                return Err(limits::file_too_large(NAME));
            }
            Ok(kind)
        });
        let kind = outcome.inspect_err(|_| self.text.truncate(start))?;
        self.cells.push(Stored {
            text_end: self.text.len() as u32,
            column: column as u16,
            kind,
        });
        Ok(())
    }

    /// Ends the row in hand, and begins the next.
    pub fn end_row(&mut self) -> Result<(), Error> {
        if self.line() > limits::ROWS {
            return Err(limits::too_many_rows(NAME));
        }
        self.row_ends.push(self.cells.len());
        Ok(())
    }

    /// Adds a whole row, whose members are its columns.
    pub fn push_object(&mut self, row: &Map<String, Value>) -> Result<(), Error> {
        for (name, value) in row {
            let column = self.column(name)?;
            self.set(column, Datum::Json(value))?;
        }
        self.end_row()
    }

    /// The number of the row in hand, from 1, which messages give as its line.
    fn line(&self) -> u64 {
        self.row_ends.len() as u64 + 1
    }

    fn write(&mut self, datum: Datum<'_>) -> Result<Kind, Error> {
        let line = self.line();
        let mut json = |value: &Value| {
            renderonce_keys::write_canonical(&mut self.text, value)
                .map(|()| Kind::Json)
                .map_err(|cause| Error::at(NAME, line, cause))
        };
        match datum {
            Datum::Json(Value::Null) => Ok(Kind::Text),
            Datum::Json(Value::String(text)) => self.write(Datum::Text(text)),
            Datum::Json(value) => json(value),
            Datum::Bool(value) => json(&value.into()),
            Datum::Float(float) if float.is_nan() => Ok(Kind::Text),
            // As a workbook has it, which makes a row invalid only if it uses the cell.
            Datum::Float(float) if float.is_infinite() => self.write(Datum::Text("#NUM!")),
            Datum::Float(float) => json(&float.into()),
            Datum::Integer(integer) => match serde_json::Number::from_i128(integer) {
                Some(number) => json(&number.into()),
                None => self.write(Datum::Text(&integer.to_string())),
            },
            Datum::Text(text) => {
                self.text.push_str(text);
                Ok(Kind::Text)
            }
        }
    }
}

impl fmt::Debug for MemoryRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryRows")
            .field("rows", &self.row_ends.len())
            .finish_non_exhaustive()
    }
}

impl<'a> Table<'a> {
    /// Of `source`, only the name of its file counts. Messages call the rows `name`.
    pub fn of_memory(rows: &'a MemoryRows, name: &str, source: &Source) -> Result<Self, Error> {
        if rows.row_ends.is_empty() {
            return Err(Error::new(format!("{name} has no rows")).with_hint("give at least one"));
        }
        // By the name alone, as a server that has no copy of the file must give the same items.
        let file = source.path.file_name().unwrap_or_default();
        let file = file.to_string_lossy().to_lowercase();
        let mut endings = file.split('.').skip(1);
        let grid = Memory {
            rows,
            is_json: endings.any(|it| matches!(it, "json" | "jsonl" | "ndjson")),
        };
        let header = rows.columns.header(name, 1);
        Ok(Self::of_members(grid, header, rows.row_ends.len() as u64))
    }
}

struct Memory<'a> {
    rows: &'a MemoryRows,
    is_json: bool,
}

impl Grid for Memory<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let (mut buffer, mut number) = (RecordBuffer::default(), String::new());
        let (mut first_cell, mut text_start) = (0, 0);
        for (line, &row_end) in (1..).zip(&self.rows.row_ends) {
            buffer.clear();
            for cell in &self.rows.cells[first_cell..row_end] {
                let (mut text, mut kind) = (
                    &self.rows.text[text_start..cell.text_end as usize],
                    cell.kind,
                );
                text_start = cell.text_end as usize;
                let is_number = kind == Kind::Json
                    && text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
                if is_number && !self.is_json {
                    (text, kind) = as_in_a_sheet(text, &mut number);
                } else if !self.is_json && matches!(text, "true" | "false") {
                    kind = Kind::Text;
                }
                buffer.set(cell.column.into(), text, kind);
            }
            first_cell = row_end;
            if visit(buffer.record(line))?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// The cell for a number's canonical JSON. A frame makes floats of all the integers in a column
/// that has a blank, so a whole float is an integer.
fn as_in_a_sheet<'a>(json: &'a str, room: &'a mut String) -> (&'a str, Kind) {
    let float = json
        .parse::<f64>()
        .ok()
        .filter(|_| json.contains(['.', 'e']));
    let Some(float) = float else {
        return (json, Kind::Text);
    };
    room.clear();
    _ = match float.abs() < EXACT {
        // Adding zero drops the sign of a negative zero.
        true => write!(room, "{}", float + 0.0),
        // In the form that makes a row invalid, since the last digits are gone.
        false => room.write_str(&format!("{float:E}").replace('E', "E+")),
    };
    match float.fract() == 0.0 {
        true => (room, Kind::Text),
        false => (room, Kind::Decimal),
    }
}

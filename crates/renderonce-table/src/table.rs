//! A file of any kind as a header and the records below it.

mod delimited;
mod input;
mod json;
pub mod marks;
mod members;
pub mod memory;
mod packed;
mod record;
mod search;
mod shape;
mod workbook;
mod xml;

use std::ops::ControlFlow;

pub use input::Input;
pub use record::{Record, RecordBuffer};
pub use search::{Layout, Wanted};
pub use shape::Shape;

use self::marks::Marks;
use crate::error::quoted;
use crate::header::Header;
use crate::{Error, Source, limits};

pub type Flow = Result<ControlFlow<()>, Error>;
pub const GO_ON: Flow = Ok(ControlFlow::Continue(()));
pub const STOP: Flow = Ok(ControlFlow::Break(()));

/// Records in file order, titles and header included. A grid can be scanned any number of times.
trait Grid {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error>;

    fn remarks(&self, _header: &Header) -> Vec<Remark> {
        Vec::new()
    }
}

/// Something that a scan has read by the rules, and most likely not as its author meant.
pub struct Remark {
    /// With a column, it matters only to a campaign that uses that column.
    pub column: Option<usize>,
    pub note: String,
}

pub struct Table<'a> {
    pub header: Header,
    pub sheet: Option<String>,
    /// The JSON member or the XML element that holds the rows, where the file needs one named.
    pub rows: Option<String>,
    /// The lines that the file itself gives for its header and its first product.
    pub layout: Option<Layout>,
    pub notes: Vec<String>,
    /// Only then does a record's length say how many cells were written.
    pub is_delimited: bool,
    /// About how many records there are, where that is known without a pass.
    pub estimated_rows: Option<u64>,
    grid: Box<dyn Grid + 'a>,
    first_line: u64,
    /// Present when the file is a results sheet.
    marks: Option<Marks>,
}

impl<'a> Table<'a> {
    /// Tells the kind of file by its content, since names mislead, and finds the header.
    pub fn open(input: Input<'a>, source: &Source, wanted: &Wanted) -> Result<Self, Error> {
        let input = packed::unpack(input)?;
        let signature = input.signature()?;
        if let packed::ZIP | workbook::COMPOUND_FILE = &signature[..] {
            return workbook::open(input, &signature, source, wanted);
        }
        let mut text = input.text(input::encoding(source)?)?;
        text.slide(0, 1)?;
        if json::is_json(&text.window) {
            json::open(input, source, wanted)
        } else if xml::is_xml(&text.window) {
            xml::open(input, &text.window, source)
        } else {
            delimited::open(input, &text.window, source, wanted)
        }
    }

    /// A table whose records name their own members, so that the header is no line of the file.
    fn of_members(grid: impl Grid + 'a, header: Header, count: u64) -> Self {
        Self {
            header,
            sheet: None,
            rows: None,
            layout: None,
            notes: Vec::new(),
            is_delimited: false,
            estimated_rows: Some(count),
            grid: Box::new(grid),
            first_line: 0,
            marks: None,
        }
    }

    /// Says where the rows were found, unless the campaign has said so itself.
    fn found_under(mut self, rows: Option<String>, source: &Source) -> Self {
        if let Some(rows) = rows.as_ref().filter(|_| source.rows.is_none()) {
            self.notes.push(format!(
                "the rows are read from {}: `rows` under [catalog] can say so, or choose others",
                quoted(rows)
            ));
        }
        Self { rows, ..self }
    }

    /// What the last whole scan has found.
    pub fn remarks(&self) -> Vec<Remark> {
        self.grid.remarks(&self.header)
    }

    fn new(
        grid: impl Grid + 'a,
        header: Header,
        source: &Source,
        layout: Option<Layout>,
        is_delimited: bool,
    ) -> Result<Self, Error> {
        let mut header = header;
        let marks = Marks::find(&mut header, is_delimited);
        // A results sheet has its own layout, whatever the original file's was.
        let first_row = source.first_row.filter(|_| marks.is_none());
        if let Some(line) = first_row.filter(|&line| line <= header.line) {
            let message = format!(
                "`first_row` is {line}, but the header of {} is on line {}",
                header.file, header.line
            );
            return Err(Error::new(message)
                .with_hint(
                    "`first_row` counts the file's lines from 1, and must be below the header",
                )
                .with_setting("catalog.first_row"));
        }
        let first_line = first_row.unwrap_or(header.line + 1);
        Ok(Self {
            header,
            sheet: None,
            rows: None,
            layout: layout.filter(|_| source.first_row.is_none()),
            notes: Vec::new(),
            is_delimited,
            estimated_rows: None,
            grid: Box::new(grid),
            first_line,
            marks,
        })
    }

    /// Visits each row that holds anything.
    pub fn scan(&mut self, mut visit: impl FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut count = 0;
        let mut restored = RecordBuffer::default();
        self.grid.scan(&mut |record| {
            if record.line < self.first_line || record.is_blank() {
                return GO_ON;
            }
            count += 1;
            if count > limits::ROWS {
                return Err(limits::too_many_rows(&self.header.file));
            }
            match &self.marks {
                Some(marks) => visit(marks.restore(record, &self.header, &mut restored)?),
                None if self
                    .layout
                    .is_some_and(|layout| record.line < layout.first_row) =>
                {
                    visit(Record {
                        shape: Shape::Guide,
                        ..record
                    })
                }
                None => visit(record),
            }
        })
    }
}

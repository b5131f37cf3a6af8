//! A results sheet as an Excel workbook, within Excel's limits.

use std::io::{self, Seek, SeekFrom, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use renderonce_base::system::Output;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_run::results::Results;
use rust_xlsxwriter::{Format, Note, Url, Workbook, Worksheet, XlsxError};

use super::sheet::{self, COLUMNS, Cell};
use super::text::{shortened, web_link};
use crate::register::Register;

const MOST_ROWS: usize = 1_048_576;
const MOST_COLUMNS: usize = 16_384;
const LONGEST_CELL: usize = 32_767;
/// With one more, Excel calls the file damaged.
const MOST_LINKS: usize = 65_530;
const LONGEST_LINK: usize = 2_079;
/// From here a part needs ZIP64, which not every program reads, so it is off until then.
const MOST_PLAIN_ZIP_BYTES: u64 = 4 << 30;

pub(super) fn write(
    results: &Results<'_>,
    register: &Register,
    folder: &Path,
    out: &mut Output,
) -> Result<()> {
    if results.catalog.len() >= MOST_ROWS {
        return Err(too_many_rows());
    }
    // The library panics when a write to its own temporary file fails, as on a full disk. That is
    // an error like any other, so the program's panic hook is not told of it.
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let tell = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !(panic.location()).is_some_and(|it| it.file().contains("rust_xlsxwriter")) {
                tell(panic);
            }
        }));
    });
    let write = AssertUnwindSafe(|| write_workbook(results, register, folder, out));
    panic::catch_unwind(write).unwrap_or_else(|_| {
        let path = out.get_ref().path().display();
        Err(Error::file(format!("cannot write {path}")))
    })
}

/// Keeps its first error for later, and then only counts bytes. The library's ZIP writer would
/// print an error of its own.
struct Muffled<'a> {
    out: io::Result<&'a mut Output>,
    position: u64,
}

impl Muffled<'_> {
    fn attempt<T>(&mut self, step: impl FnOnce(&mut Output) -> io::Result<T>) -> Option<T> {
        let outcome = step(self.out.as_mut().ok()?);
        outcome.map_err(|cause| self.out = Err(cause)).ok()
    }
}

impl Write for Muffled<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|out| out.write_all(bytes));
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Output::flush);
        Ok(())
    }
}

impl Seek for Muffled<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let pretended = match to {
            SeekFrom::Start(position) => position,
            _ => self.position,
        };
        self.position = self.attempt(|out| out.seek(to)).unwrap_or(pretended);
        Ok(self.position)
    }
}

fn write_workbook(
    results: &Results<'_>,
    register: &Register,
    folder: &Path,
    out: &mut Output,
) -> Result<()> {
    let mut workbook = Workbook::new();
    // Rows wait in a file, and the system's temporary folder may be held in memory.
    workbook.set_tempdir(folder).map_err(Error::file)?;
    let worksheet = workbook
        .add_worksheet_with_constant_memory()
        .map_err(Error::file)?;
    // The catalog's own name keeps the campaign's `sheet` setting true of this workbook.
    let own_name = results.catalog.sheet();
    if own_name.is_none_or(|name| worksheet.set_name(name).is_err()) {
        worksheet.set_name("Results").map_err(Error::file)?;
    }

    let mut writer = Writer::new(worksheet);
    sheet::for_each_line(results, register, |own, added| writer.line(own, added))?;
    let most_bytes = writer.finish().map_err(Error::file)?;
    let mut muffled = Muffled {
        out: Ok(out),
        position: 0,
    };
    let saved = workbook
        .use_zip_large_file(most_bytes >= MOST_PLAIN_ZIP_BYTES)
        .save_to_writer(&mut muffled);
    muffled.out.map_err(Error::file)?;
    saved.map_err(Error::file)
}

struct Writer<'a> {
    worksheet: &'a mut Worksheet,
    /// Cells of this format stay text when they are edited, so an id keeps its leading zeros.
    text: Format,
    link: Format,
    money: Format,
    names: Vec<String>,
    row: u32,
    links: usize,
    /// A bound on the XML so far: markup for each cell, and `_x001B_` for each byte.
    most_bytes: u64,
}

impl<'a> Writer<'a> {
    fn new(worksheet: &'a mut Worksheet) -> Self {
        Self {
            worksheet,
            text: Format::new().set_num_format("@"),
            link: Format::new().set_hyperlink(),
            money: Format::new().set_num_format("0.00####"),
            names: Vec::new(),
            row: 0,
            links: 0,
            most_bytes: 0,
        }
    }

    fn line(&mut self, own: &[String], added: &[Cell<'_>]) -> Result<()> {
        if self.row as usize == MOST_ROWS {
            return Err(too_many_rows());
        }
        if own.len() + added.len() > MOST_COLUMNS {
            return Err(too_large(format!(
                "with the results the catalog has more than Excel's {MOST_COLUMNS} columns"
            )));
        }
        // Cut short, it would give another item when the sheet is used as the catalog.
        let is_too_long = |text: &String| shortened(text, LONGEST_CELL) != **text;
        if let Some(column) = own.iter().position(is_too_long) {
            let place = match self.names.get(column) {
                Some(name) => format!("`{name}` of row `{}`", shortened(&added[0].text(), 60)),
                None => "a column's name".to_owned(),
            };
            return Err(too_large(format!(
                "{place} is longer than the {LONGEST_CELL} characters that Excel keeps in a cell"
            )));
        }
        let written = match self.row {
            0 => self.header(own, added),
            _ => self.cells(own, added),
        };
        self.row += 1;
        written.map_err(Error::file)
    }

    fn header(&mut self, own: &[String], added: &[Cell<'_>]) -> Result<(), XlsxError> {
        let format = self.text.clone().set_bold().set_background_color(0xEEEEEE);
        let channels = Vec::from_iter(added.iter().skip(COLUMNS.len()).map(Cell::text));
        let columns = own
            .iter()
            .map(|name| (name.as_str(), 18))
            .chain(COLUMNS)
            .chain(channels.iter().map(|name| (&**name, 48)));
        for (column, (name, width)) in (0..).zip(columns) {
            self.worksheet
                .set_column_width(column, width)?
                .write_string_with_format(0, column, name, &format)?;
            self.names.push(shortened(name, 60).into_owned());
        }
        self.worksheet.set_freeze_panes(1, 0)?;
        Ok(())
    }

    fn cells(&mut self, own: &[String], added: &[Cell<'_>]) -> Result<(), XlsxError> {
        for (column, text) in (0..).zip(own) {
            self.text(column, text)?;
        }
        for (column, cell) in (own.len() as u16..).zip(added) {
            match cell {
                Cell::Cost(Some(cost)) => {
                    let dollars = cost.micros() as f64 / 1e6;
                    self.worksheet.write_number_with_format(
                        self.row,
                        column,
                        dollars,
                        &self.money,
                    )?;
                }
                Cell::Flag(flag) => {
                    self.worksheet.write_boolean(self.row, column, *flag)?;
                }
                Cell::Urls(urls) if !urls.is_empty() => self.link(column, urls[0], &cell.text())?,
                _ => self.text(column, &cell.text())?,
            }
        }
        Ok(())
    }

    fn text(&mut self, column: u16, text: &str) -> Result<(), XlsxError> {
        self.most_bytes += 80 + 7 * text.len() as u64;
        if !text.is_empty() {
            let text = shortened(text, LONGEST_CELL);
            self.worksheet
                .write_string_with_format(self.row, column, text, &self.text)?;
        }
        Ok(())
    }

    /// A cell has one link, however many URLs it shows.
    fn link(&mut self, column: u16, url: &str, text: &str) -> Result<(), XlsxError> {
        let Some(url) = web_link(url).filter(|url| url.as_str().len() <= LONGEST_LINK) else {
            return self.text(column, text);
        };
        self.links += 1;
        if self.links > MOST_LINKS {
            return self.text(column, text);
        }
        self.most_bytes += 200 + 7 * (text.len() + url.as_str().len()) as u64;
        let link = Url::new(url).set_text(shortened(text, LONGEST_CELL));
        self.worksheet
            .write_url_with_format(self.row, column, link, &self.link)?;
        Ok(())
    }

    /// Gives a bound on the size of the worksheet's XML.
    fn finish(self) -> Result<u64, XlsxError> {
        let last_column = self.names.len().saturating_sub(1) as u16;
        self.worksheet
            .autofilter(0, 0, self.row.saturating_sub(1), last_column)?;
        let urls = self.names.iter().position(|name| name == "renderonce_urls");
        if let Some(column) = urls.filter(|_| self.links > MOST_LINKS) {
            let note = Note::new(format!(
                "Excel allows {MOST_LINKS} links in a sheet, so the last {} are plain text.",
                self.links - MOST_LINKS
            ));
            let note = note.set_author("renderonce").set_visible(true);
            self.worksheet.insert_note(0, column as u16, &note)?;
        }
        Ok(self.most_bytes)
    }
}

fn too_many_rows() -> Error {
    too_large(format!(
        "with the header the results have more than Excel's {MOST_ROWS} rows"
    ))
}

fn too_large(message: String) -> Error {
    Error::new(ErrorKind::Input, "too_large_for_xlsx", message)
        .with_hint("export as .csv or .jsonl, which have no such limit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_excel_cannot_hold_is_text_or_refused() {
        let mut worksheet = Worksheet::new();
        let mut writer = Writer::new(&mut worksheet);
        writer.line(&["sku".to_owned()], &[]).unwrap();

        let long = format!("https://media.example/{}", "a".repeat(LONGEST_LINK));
        for url in [&long, "file:///a.png", "https://media.example/a.png"] {
            writer.line(&[], &[Cell::Urls(vec![url])]).unwrap();
        }
        assert_eq!(writer.links, 1);

        writer.row = MOST_ROWS as u32 - 1;
        writer.line(&[], &[Cell::Text("last")]).unwrap();
        let error = writer.line(&[], &[Cell::Text("more")]).unwrap_err();
        assert_eq!(error.code(), "too_large_for_xlsx");
    }
}

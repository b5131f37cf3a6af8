//! CSV, TSV and their kin.
//!
//! The splitting is our own because the `csv` crate lets an unclosed quote swallow later rows in
//! silence, and has no limit on a cell.

mod splitter;
mod strays;
mod widths;

use encoding_rs::Encoding;
use memchr::memchr;

use self::splitter::{Halt, Splitter};
use self::strays::{Swallowing, swallowing};
use self::widths::Widths;
use super::input::{self, line_ends};
use super::record::{Quoting, Span};
use super::search::{Candidate, Fit, Search};
use super::{Flow, Grid, Input, Record, Remark, Shape, Table, Wanted};
use crate::error::quoted;
use crate::header::Header;
use crate::{Error, Quotes, Source, limits};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// `start` is the first block of the file's text.
pub(super) fn open<'a>(
    input: Input<'a>,
    start: &str,
    source: &Source,
    wanted: &Wanted,
) -> Result<Table<'a>, Error> {
    let encoding = input::encoding(source)?;
    let told = source
        .delimiter
        .as_deref()
        .map(parse_delimiter)
        .transpose()?;
    let declared = declared_delimiter(start);
    // `quotes` describes the original file, not a results sheet made from it.
    let is_of_results = start
        .lines()
        .next()
        .is_some_and(|line| line.contains("renderonce_status"));
    let quotes = if is_of_results {
        Some(Quotes::Double)
    } else {
        source.quotes
    };
    let mut best: Option<(Search, Delimited<'a>)> = None;
    let first = told.or(declared);
    for delimiter in first
        .into_iter()
        .chain(DELIMITERS.into_iter().filter(|&other| Some(other) != first))
    {
        if best.is_some() && memchr(delimiter, start.as_bytes()).is_none() {
            continue;
        }
        let mut grid = Delimited {
            input,
            encoding,
            delimiter,
            has_sep_line: declared.is_some(),
            quotes: quotes.unwrap_or(Quotes::Double),
            width: None,
            header: None,
            possibly_swallowing: None,
        };
        let settled = best
            .as_ref()
            .and_then(|(search, _)| search.best.as_ref())
            .filter(|it| it.fit == Fit::Everything);
        let last_line = settled.map_or(u64::MAX, |it| it.header.line);
        let search = Search::run(&mut grid, input.name, wanted, source.header_row, last_line);
        // `delimiter` describes the original file, not a results sheet made from it.
        let is_allowed =
            told.is_none() || search.best.as_ref().is_some_and(|it| it.is_results_sheet());
        if best
            .as_ref()
            .is_none_or(|(best, _)| is_allowed && search.beats(best))
        {
            best = Some((search, grid));
        }
    }
    let (search, mut grid) = best.expect("the first delimiter is always tried");
    let has_nul = |best: &Candidate| {
        best.header
            .names
            .iter()
            .any(|name| name.written.contains('\0'))
    };
    if search.best.as_ref().is_some_and(has_nul) || (!search.has_id() && start.contains('\0')) {
        return Err(Error::new(format!(
            "{} is not text or a workbook, or is UTF-16 with no byte-order mark",
            input.name
        ))
        .with_hint("export it as CSV in UTF-8, or set `encoding = \"utf-16le\"` under [catalog]")
        .with_setting("catalog.encoding"));
    }
    if (wanted.id.is_empty() || !search.has_id())
        && (input.name.ends_with(".json") || input.name.ends_with(".jsonl"))
    {
        // It is not delimited after all, so what is wrong with it as JSON is the better message.
        return super::json::open(input, source, wanted);
    }
    if !search.has_id() && start.trim_start().starts_with('<') {
        return super::xml::open(input, start, source);
    }
    let layout = search.layout;
    let header = search.header(input.name, source.header_row)?;
    grid.header = Some((header.line, header.names.len()));
    grid.width = quotes.is_none().then_some(header.names.len());
    let mut table = Table::new(grid, header, source, layout, true)?;
    table.estimated_rows =
        Some((line_ends(start) + 1) * input.size_bytes / start.len().max(1) as u64);
    Ok(table)
}

fn parse_delimiter(setting: &str) -> Result<u8, Error> {
    match setting.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err(
            Error::new(format!("{} cannot be a delimiter", quoted(setting)))
                .with_hint("give one ASCII character, such as \";\", or \"tab\"")
                .with_setting("catalog.delimiter"),
        ),
    }
}

/// Excel's `sep=;` on the first line.
fn declared_delimiter(start: &str) -> Option<u8> {
    let line = start
        .split(['\r', '\n'])
        .next()?
        .trim_matches('"')
        .as_bytes();
    let (word, rest) = line.split_at_checked(4)?;
    let delimiter = *rest.first()?;
    let is_alone = rest.iter().all(|&byte| byte == delimiter || byte == b' ');
    (word.eq_ignore_ascii_case(b"sep=") && is_alone && delimiter.is_ascii() && delimiter != b'"')
        .then_some(delimiter)
}

struct Delimited<'a> {
    input: Input<'a>,
    encoding: &'static Encoding,
    delimiter: u8,
    has_sep_line: bool,
    quotes: Quotes,
    /// The header's, once it is found and if quotes are to be doubted.
    width: Option<usize>,
    /// Its line and its width, once it is found.
    header: Option<(u64, usize)>,
    possibly_swallowing: Option<u64>,
}

impl Delimited<'_> {
    /// Looks for quotes that were not meant as they have been read. `splitter` has just cut the record.
    fn shape(&mut self, splitter: &Splitter<'_>, line: u64, spans: &mut [Span]) -> Shape {
        let Some(width) = self.width else {
            return Shape::Sound;
        };
        if splitter.met_backslash {
            // A cell may well end in a backslash, but not if what follows is one cell too many.
            let has_more_cells = spans.len() > width;
            for span in spans.iter_mut().filter(|_| has_more_cells) {
                if splitter.text[span.range.clone()].ends_with('\\') {
                    span.quoting = Quoting::Misread;
                }
            }
            if spans.iter().any(|span| span.quoting == Quoting::Misread) {
                return Shape::EscapedQuote;
            }
        }
        if splitter.line > line + 1 {
            let record = Record {
                line,
                shape: Shape::Sound,
                text: splitter.text,
                spans,
            };
            match swallowing(record, self.delimiter, width) {
                Some(Swallowing::Evident) => return Shape::SwallowsRows,
                Some(Swallowing::Possible) => _ = self.possibly_swallowing.get_or_insert(line),
                None => {}
            }
        }
        Shape::Sound
    }

    /// `rest` is the text from the start of the record.
    fn quote_error(&self, line: u64, cause: &str, rest: &str) -> Error {
        let own_line = rest.split(['\n', '\r']).next().unwrap_or_default();
        let error = if self.quotes == Quotes::Double && own_line.contains("\\\"") {
            Error::at(
                self.input.name,
                line,
                "a quoted cell has a backslash before a quote, so its quotes do not pair up",
            )
            .with_hint(
                "set `quotes = \"backslash\"` under [catalog], or write that quote twice instead",
            )
        } else {
            Error::at(self.input.name, line, cause)
                .with_hint("close the quote; a quote inside a quoted cell is written twice, as in \"a 12\"\" pan\". If the file quotes no cell, set `quotes = \"none\"` under [catalog]")
        };
        error.with_setting("catalog.quotes")
    }
}

impl Grid for Delimited<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut text = self.input.text(self.encoding)?;
        let mut spans = Vec::new();
        let (mut at, mut line, mut count) = (0, 1, 0);
        let (header_line, width) = self.header.unwrap_or((u64::MAX, 0));
        let mut widths = Widths::new(width);
        while at < text.window.len() || !text.has_ended() {
            let mut splitter = Splitter {
                text: &text.window,
                is_last: text.has_ended(),
                delimiter: self.delimiter,
                quotes: self.quotes,
                at,
                line,
                met_backslash: false,
            };
            let by_width = splitter
                .record(&mut spans)
                .and_then(|()| match line > header_line {
                    true => widths.shape(&splitter, &spans),
                    false => Ok(Shape::Sound),
                });
            match by_width {
                Ok(by_width) => {
                    // Empty rows are not counted as rows, but must not go on for ever either.
                    count += 1;
                    if count > 3 * limits::ROWS {
                        return Err(limits::too_many_rows(self.input.name));
                    }
                    let shape = match self.shape(&splitter, line, &mut spans) {
                        Shape::Sound => by_width,
                        by_quotes => by_quotes,
                    };
                    let is_sep_line = self.has_sep_line && line == 1;
                    if !is_sep_line
                        && visit(Record {
                            line,
                            shape,
                            text: &text.window,
                            spans: &spans,
                        })?
                        .is_break()
                    {
                        break;
                    }
                    (at, line) = (splitter.at, splitter.line);
                }
                Err(Halt::CutOff) if text.window.len() - at > limits::ROW_BYTES => {
                    return Err(limits::row_too_large(self.input.name, line));
                }
                Err(Halt::CutOff) => {
                    text.slide(at, line)?;
                    at = 0;
                }
                Err(Halt::Columns) => return Err(limits::too_many_columns(self.input.name, line)),
                Err(Halt::Cell) => {
                    return Err(limits::cell_too_large(self.input.name, splitter.line));
                }
                Err(Halt::Quote(cause)) => {
                    return Err(self.quote_error(splitter.line, cause, &text.window[at..]));
                }
            }
        }
        Ok(())
    }

    fn remarks(&self, header: &Header) -> Vec<Remark> {
        let remark = |line| Remark {
            column: None,
            note: format!(
                "a cell on line {line} of {} runs over lines that look like rows. If a stray quote opens it, remove that, or set `quotes = \"none\"` under [catalog]; if it is right, set `quotes = \"double\"`",
                header.file
            ),
        };
        self.possibly_swallowing.map(remark).into_iter().collect()
    }
}

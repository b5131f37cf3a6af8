//! CSV, TSV and their kin.
//!
//! The splitting is our own because the `csv` crate lets an unclosed quote swallow later rows in
//! silence, and has no limit on a cell.

use encoding_rs::Encoding;
use memchr::{memchr, memchr2, memchr3};

use super::input::{self, line_ends};
use super::record::Span;
use super::search::{Candidate, Fit, Search};
use super::{Flow, Grid, Input, Record, Table, Wanted};
use crate::cell::Kind;
use crate::error::quoted;
use crate::{Error, Source, limits};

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
    let (search, grid) = best.expect("the first delimiter is always tried");
    let has_nul = |best: &Candidate| {
        best.header
            .names
            .iter()
            .any(|name| name.written.contains('\0'))
    };
    if search.best.as_ref().is_some_and(has_nul) || (!search.has_id() && start.contains('\0')) {
        return Err(Error::new(format!(
            "{} is not text, a workbook or JSON, or is UTF-16 with no byte-order mark",
            input.name
        ))
        .with_hint("export it as CSV in UTF-8, or set `encoding = \"utf-16le\"` under [catalog]")
        .with_setting("catalog.encoding"));
    }
    if !search.has_id()
        && !wanted.id.is_empty()
        && (input.name.ends_with(".json") || input.name.ends_with(".jsonl"))
    {
        // It is not delimited after all, so what is wrong with it as JSON is the better message.
        return super::json::open(input, source, wanted);
    }
    if !search.has_id() && start.trim_start().starts_with('<') {
        return Err(Error::new(format!(
            "{} is HTML or XML, whatever its name says",
            input.name
        ))
        .with_hint("open it in a spreadsheet, and save it as xlsx or CSV"));
    }
    let header = search.header(input.name, source.header_row)?;
    let mut table = Table::new(grid, header, source, true)?;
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
}

impl Grid for Delimited<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut text = self.input.text(self.encoding)?;
        let mut spans = Vec::new();
        let (mut at, mut line, mut count) = (0, 1, 0);
        while at < text.window.len() || !text.has_ended() {
            let mut splitter = Splitter {
                text: &text.window,
                is_last: text.has_ended(),
                delimiter: self.delimiter,
                at,
                line,
            };
            match splitter.record(&mut spans) {
                Ok(()) => {
                    // Empty rows are not counted as rows, but must not go on for ever either.
                    count += 1;
                    if count > 3 * limits::ROWS {
                        return Err(limits::too_many_rows(self.input.name));
                    }
                    let is_sep_line = self.has_sep_line && line == 1;
                    if !is_sep_line
                        && visit(Record {
                            line,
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
                    return Err(Error::at(self.input.name, splitter.line, cause)
                        .with_hint("close the quote; a quote inside a quoted cell is written twice, as in \"a 12\"\" pan\""));
                }
            }
        }
        Ok(())
    }
}

enum Halt {
    /// The window ends inside the record.
    CutOff,
    Columns,
    Cell,
    Quote(&'static str),
}

const UNCLOSED: Halt = Halt::Quote("a cell opens with a quote that is never closed");

struct Splitter<'a> {
    text: &'a str,
    is_last: bool,
    delimiter: u8,
    at: usize,
    line: u64,
}

impl Splitter<'_> {
    fn record(&mut self, spans: &mut Vec<Span>) -> Result<(), Halt> {
        spans.clear();
        loop {
            if spans.len() == limits::COLUMNS {
                return Err(Halt::Columns);
            }
            let opening = self.past_padding(self.at);
            spans.push(match self.text.as_bytes().get(opening) {
                Some(b'"') => self.quoted_cell(opening + 1)?,
                _ => self.bare_cell()?,
            });
            let end = self.byte(self.at)?;
            self.at += usize::from(end.is_some());
            if end != Some(self.delimiter) {
                if end == Some(b'\r') && self.byte(self.at)? == Some(b'\n') {
                    self.at += 1;
                }
                self.line += 1;
                return Ok(());
            }
        }
    }

    /// `None` is the end of the file.
    fn byte(&self, at: usize) -> Result<Option<u8>, Halt> {
        match self.text.as_bytes().get(at) {
            None if !self.is_last => Err(Halt::CutOff),
            byte => Ok(byte.copied()),
        }
    }

    fn past_padding(&self, at: usize) -> usize {
        let is_padding = |&&byte: &&u8| (byte == b' ' || byte == b'\t') && byte != self.delimiter;
        at + self.text.as_bytes()[at..]
            .iter()
            .take_while(is_padding)
            .count()
    }

    fn bare_cell(&mut self) -> Result<Span, Halt> {
        let rest = &self.text.as_bytes()[self.at..];
        let length = memchr3(self.delimiter, b'\n', b'\r', rest).unwrap_or(rest.len());
        if length > limits::CELL_BYTES {
            return Err(Halt::Cell);
        }
        self.at += length;
        Ok(Span {
            range: self.at - length..self.at,
            kind: Kind::Text,
            doubled: false,
        })
    }

    fn quoted_cell(&mut self, start: usize) -> Result<Span, Halt> {
        let bytes = self.text.as_bytes();
        let (mut end, mut doubles) = (start, 0);
        loop {
            end = memchr(b'"', &bytes[end..]).map_or(bytes.len(), |offset| end + offset);
            if end - start - doubles > limits::CELL_BYTES {
                return Err(Halt::Quote(
                    "a cell is larger than the limit of 1 MiB, or opens with a quote that is never closed",
                ));
            }
            self.byte(end)?.ok_or(UNCLOSED)?;
            if self.byte(end + 1)? != Some(b'"') {
                break;
            }
            (end, doubles) = (end + 2, doubles + 1);
        }
        let after = self.past_padding(end + 1);
        if after - end > limits::CELL_BYTES {
            return Err(Halt::Cell);
        }
        if self
            .byte(after)?
            .is_some_and(|byte| byte != self.delimiter && byte != b'\n' && byte != b'\r')
        {
            return self.cell_that_starts_with_a_quotation(start, end);
        }
        self.line += line_ends(&self.text[start..end]);
        self.at = after;
        Ok(Span {
            range: start..end,
            kind: Kind::Text,
            doubled: doubles > 0,
        })
    }

    /// `"Ace" kettle`, from a program that never quotes, is plain text. Anything less clear is a
    /// quote that was left open and has run into a later one.
    fn cell_that_starts_with_a_quotation(
        &mut self,
        start: usize,
        end: usize,
    ) -> Result<Span, Halt> {
        let bytes = self.text.as_bytes();
        let span = self.bare_cell()?;
        let line_end =
            memchr2(b'\n', b'\r', &bytes[end..]).map_or(bytes.len(), |offset| end + offset);
        if span.range.end > end {
            self.byte(line_end)?;
            if memchr::memchr_iter(b'"', &bytes[start - 1..line_end])
                .count()
                .is_multiple_of(2)
            {
                return Ok(span);
            }
        }
        Err(UNCLOSED)
    }
}

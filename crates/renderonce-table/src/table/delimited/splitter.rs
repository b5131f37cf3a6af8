//! Cutting one record's text into cells.

use memchr::{memchr, memchr2, memchr3};

use crate::cell::Kind;
use crate::table::input::line_ends;
use crate::table::record::{Quoting, Span};
use crate::{Quotes, limits};

pub(super) enum Halt {
    /// The window ends inside the record.
    CutOff,
    Columns,
    Cell,
    Quote(&'static str),
}

const UNCLOSED: Halt = Halt::Quote("a cell opens with a quote that is never closed");

#[derive(Clone)]
pub(super) struct Splitter<'a> {
    pub(super) text: &'a str,
    pub(super) is_last: bool,
    pub(super) delimiter: u8,
    pub(super) quotes: Quotes,
    pub(super) at: usize,
    pub(super) line: u64,
    /// Whether a cell was closed by a quote that has a backslash before it.
    pub(super) met_backslash: bool,
}

impl Splitter<'_> {
    pub(super) fn record(&mut self, spans: &mut Vec<Span>) -> Result<(), Halt> {
        spans.clear();
        loop {
            if spans.len() == limits::COLUMNS {
                return Err(Halt::Columns);
            }
            let opening = self.past_padding(self.at);
            spans.push(match self.text.as_bytes().get(opening) {
                Some(b'"') if self.quotes != Quotes::None => self.quoted_cell(opening + 1)?,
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

    /// Whether the record that has just been cut is the file's last, and has no line end.
    pub(super) fn is_unended(&self) -> bool {
        self.is_last && self.at == self.text.len() && !self.text.ends_with(['\n', '\r'])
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
            quoting: Quoting::Plain,
        })
    }

    fn quoted_cell(&mut self, start: usize) -> Result<Span, Halt> {
        let bytes = self.text.as_bytes();
        let (mut end, mut doubles) = (start, 0);
        loop {
            let found = match self.quotes {
                Quotes::Backslash => memchr2(b'"', b'\\', &bytes[end..]),
                _ => memchr(b'"', &bytes[end..]),
            };
            end = found.map_or(bytes.len(), |offset| end + offset);
            if end - start - doubles > limits::CELL_BYTES {
                return Err(Halt::Quote(
                    "a cell is larger than the limit of 1 MiB, or opens with a quote that is never closed",
                ));
            }
            match (self.byte(end)?.ok_or(UNCLOSED)?, self.byte(end + 1)?) {
                (_, Some(b'"')) | (b'\\', Some(b'\\')) => (end, doubles) = (end + 2, doubles + 1),
                (b'\\', _) => end += 1,
                _ => break,
            }
        }
        let ends_at_backslash = self.quotes == Quotes::Double && bytes[end - 1] == b'\\';
        self.met_backslash |= ends_at_backslash;
        let after = self.past_padding(end + 1);
        if after - end > limits::CELL_BYTES {
            return Err(Halt::Cell);
        }
        if self
            .byte(after)?
            .is_some_and(|byte| byte != self.delimiter && byte != b'\n' && byte != b'\r')
        {
            let span = self.cell_that_starts_with_a_quotation(start, end)?;
            let quoting = if ends_at_backslash {
                Quoting::Misread
            } else {
                span.quoting
            };
            return Ok(Span { quoting, ..span });
        }
        self.line += line_ends(&self.text[start..end]);
        self.at = after;
        Ok(Span {
            range: start..end,
            kind: Kind::Text,
            quoting: match self.quotes {
                _ if doubles == 0 => Quoting::Plain,
                Quotes::Backslash => Quoting::Backslashed,
                _ => Quoting::Doubled,
            },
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

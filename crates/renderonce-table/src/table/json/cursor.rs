//! Moving through JSON of any size without parsing it, so that only one row is in memory at a time.

use std::fmt::Display;

use memchr::{memchr2, memchr3};

use super::SHAPE;
use crate::error::quoted;
use crate::table::input::{Text, line_ends};
use crate::{Error, limits};

/// A longer name is nothing that `rows` would say.
const LONGEST_NAME: usize = 1000;

pub(super) struct Cursor<'a> {
    file: &'a str,
    text: Text<'a>,
    at: usize,
    pub(super) line: u64,
    /// How far the cursor has come.
    pub(super) passed_bytes: u64,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(file: &'a str, text: Text<'a>) -> Self {
        Self {
            file,
            text,
            at: 0,
            line: 1,
            passed_bytes: 0,
        }
    }

    pub(super) fn fault(&self, cause: impl Display) -> Error {
        Error::at(self.file, self.line, cause).with_hint(SHAPE)
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Error {
        match self.rest().lines().next() {
            Some(found) => self.fault(format!("{wanted}, but here is {}", quoted(found))),
            None => self.cut_short(),
        }
    }

    fn cut_short(&self) -> Error {
        self.fault("the file ends inside its array or object, so rows may be missing")
    }

    pub(super) fn rest(&self) -> &str {
        &self.text.window[self.at..]
    }

    pub(super) fn advance(&mut self, length: usize) {
        self.line += line_ends(&self.rest()[..length]);
        self.at += length;
        self.passed_bytes += length as u64;
    }

    /// False at the end of the file.
    fn read_on(&mut self) -> Result<bool, Error> {
        if self.text.has_ended() {
            return Ok(false);
        }
        self.text.slide(std::mem::take(&mut self.at), self.line)?;
        Ok(true)
    }

    /// Passes the bytes for which `is_passed` holds, and gives the first for which it does not.
    fn pass(&mut self, is_passed: impl Fn(u8) -> bool) -> Result<Option<u8>, Error> {
        loop {
            let rest = self.rest().as_bytes();
            if let Some(length) = rest.iter().position(|&byte| !is_passed(byte)) {
                let next = rest[length];
                self.advance(length);
                return Ok(Some(next));
            }
            // A CR is kept until its LF is there, so that the two count as one line end.
            self.advance(rest.len() - usize::from(rest.ends_with(b"\r")));
            if !self.read_on()? {
                self.advance(self.rest().len());
                return Ok(None);
            }
        }
    }

    /// The first byte of the next value or bracket.
    pub(super) fn peek(&mut self) -> Result<Option<u8>, Error> {
        self.pass(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b','))
    }

    /// Whether the open array or object has more. If not, its closing bracket is passed.
    pub(super) fn has_more(&mut self, closing: u8) -> Result<bool, Error> {
        let is_closed = self.peek()?.ok_or_else(|| self.cut_short())? == closing;
        self.advance(usize::from(is_closed));
        Ok(!is_closed)
    }

    /// The name of the member that starts here. The cursor goes on to its value.
    pub(super) fn name(&mut self) -> Result<String, Error> {
        if self.peek()? != Some(b'"') {
            return Err(self.unexpected("a member starts with its name in quotes"));
        }
        while self.rest().len() < LONGEST_NAME && self.read_on()? {}
        let start = &self.rest()[..self.rest().floor_char_boundary(LONGEST_NAME)];
        let name = serde_json::Deserializer::from_str(start).into_iter().next();
        let name = name.and_then(Result::ok).unwrap_or_default();
        self.skip_string()?;
        if self.peek()? != Some(b':') {
            return Err(self.unexpected("a colon follows a member's name"));
        }
        self.advance(1);
        Ok(name)
    }

    fn skip_string(&mut self) -> Result<(), Error> {
        self.advance(1);
        loop {
            let sign = self
                .pass(|byte| byte != b'"' && byte != b'\\')?
                .ok_or_else(|| self.cut_short())?;
            self.advance(1);
            if sign == b'"' {
                return Ok(());
            }
            if let Some(b'"' | b'\\') = self.pass(|_| false)? {
                self.advance(1);
            }
        }
    }

    /// Passes one value. With a `depth` of 1, it passes the rest of an open array instead.
    pub(super) fn skip(&mut self, mut depth: u64) -> Result<(), Error> {
        loop {
            match self.peek()?.ok_or_else(|| self.cut_short())? {
                b'"' => self.skip_string()?,
                b'[' | b'{' => {
                    depth += 1;
                    self.advance(1);
                }
                b']' | b'}' => {
                    depth = depth
                        .checked_sub(1)
                        .ok_or_else(|| self.unexpected("a value is due"))?;
                    self.advance(1);
                }
                _ => {
                    _ =
                        self.pass(|byte| !matches!(byte, b'"' | b'[' | b'{' | b']' | b'}' | b','))?
                }
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// The length of the object that starts here, or `None` if it is never closed.
    pub(super) fn object(&mut self) -> Result<Option<usize>, Error> {
        loop {
            let length = object_length(self.rest().as_bytes());
            let seen = &self.rest()[..length.unwrap_or(self.rest().len())];
            if seen.len() > limits::ROW_BYTES {
                return Err(limits::row_too_large(self.file, self.line).with_hint(SHAPE));
            }
            if seen.len() > limits::CELL_BYTES {
                self.check_large(seen.as_bytes())?;
            }
            if length.is_some() || !self.read_on()? {
                return Ok(length);
            }
        }
    }

    /// Holds an object, or its start, to the limits. Parsing it first would take twenty times its size.
    fn check_large(&self, object: &[u8]) -> Result<(), Error> {
        // The least that the member's canonical JSON can take, in sixths: `\u0041` is one byte of it.
        let (mut sixths, mut values, mut depth) = (0, 0, 0_usize);
        let (mut is_in_string, mut is_escaped) = (false, false);
        for &byte in object {
            values += usize::from(!is_in_string && matches!(byte, b',' | b':' | b'[' | b'{'));
            match byte {
                _ if is_in_string => {
                    is_in_string = is_escaped || byte != b'"';
                    is_escaped = !is_escaped && byte == b'\\';
                    sixths += usize::from(is_in_string);
                }
                b'"' => is_in_string = true,
                b',' | b':' if depth == 1 => sixths = 0,
                // With the value that follows, which takes a byte at least.
                b',' | b':' => sixths += 12,
                b'[' | b'{' => (depth, sixths) = (depth + 1, sixths + 6),
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if sixths > 6 * limits::CELL_BYTES {
                return Err(limits::cell_too_large(self.file, self.line));
            }
            if values > limits::ROW_VALUES {
                return Err(limits::too_many_values(self.file, self.line).with_hint(SHAPE));
            }
        }
        Ok(())
    }
}

/// Up to the brace that closes the first, if it is there.
fn object_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += memchr3(b'{', b'}', b'"', &bytes[at..])? + 1;
        match bytes[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                at += memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}

//! A JSON array of objects, or JSON Lines. The header is every member that any row has.

use std::collections::HashMap;
use std::fmt;

use encoding_rs::Encoding;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::input::{self, line_ends};
use super::{Flow, GO_ON, Grid, Input, Record, RecordBuffer, Table, Wanted, search};
use crate::cell::Kind;
use crate::error::quoted;
use crate::header::{Header, Name};
use crate::{Error, Source, limits};

const SHAPE: &str = "a JSON catalog is an array of objects, or one object on each line";

/// Looks past the bracket, since a header may be written `[SKU],[Name]`.
pub(super) fn is_json(start: &str) -> bool {
    let mut signs = start.chars().filter(|c| !c.is_whitespace());
    matches!(
        (signs.next(), signs.next()),
        (
            Some('[' | '{'),
            None | Some('{' | '[' | ']' | '}' | '"' | '\'' | '0'..='9')
        )
    )
}

pub(super) fn open<'a>(
    input: Input<'a>,
    source: &Source,
    wanted: &Wanted,
) -> Result<Table<'a>, Error> {
    let mut json = Json {
        input,
        encoding: input::encoding(source)?,
        columns: HashMap::new(),
    };
    let (mut columns, mut count, mut first_line) = (HashMap::new(), 0, None);
    json.for_each_object(|text, line| {
        count += 1;
        first_line.get_or_insert(line);
        if count > limits::ROWS {
            return Err(limits::too_many_rows(input.name));
        }
        // The strict parser, which reads each row later, is the one to report a fault.
        if serde_json::Deserializer::from_str(text)
            .deserialize_map(Members(&mut columns))
            .is_err()
        {
            json.parse(text, line)?;
        }
        if columns.len() > limits::COLUMNS {
            Err(limits::too_many_columns(input.name, line))
        } else {
            GO_ON
        }
    })?;
    let line = first_line.ok_or_else(|| search::empty(input.name))?;
    let mut names: Vec<_> = columns.iter().collect();
    names.sort_by_key(|(_, column)| **column);
    let header = Header {
        file: input.name.to_owned(),
        line,
        names: names.into_iter().map(|(name, _)| Name::new(name)).collect(),
    };
    if let Some(id) = wanted.id.iter().find(|id| count == 1 && !header.has(id)) {
        return Err(header
            .lacks(id)
            .with_hint(format!("{SHAPE}, with nothing wrapped around it"))
            .with_setting("catalog.id"));
    }
    json.columns = columns;
    Ok(Table {
        header,
        sheet: None,
        notes: Vec::new(),
        is_delimited: false,
        estimated_rows: Some(count),
        grid: Box::new(json),
        first_line: 0,
        marks: None,
    })
}

/// Numbers each new member's name, in the order of the file.
struct Members<'a>(&'a mut HashMap<String, usize>);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, IgnoredAny)) = members.next_entry::<String, _>()? {
            let next = self.0.len();
            if next <= limits::COLUMNS {
                self.0.entry(name).or_insert(next);
            }
        }
        Ok(())
    }
}

struct Json<'a> {
    input: Input<'a>,
    encoding: &'static Encoding,
    columns: HashMap<String, usize>,
}

impl Json<'_> {
    fn fault(&self, line: u64, cause: impl fmt::Display) -> Error {
        Error::at(self.input.name, line, cause).with_hint(SHAPE)
    }

    fn parse(&self, text: &str, line: u64) -> Result<Value, Error> {
        renderonce_keys::parse_json(text).map_err(|error| {
            let line = line
                + error
                    .line()
                    .map_or(0, |within| within.saturating_sub(1) as u64);
            // The parser's own position counts from the row's start, and would mislead.
            let message = error.to_string();
            let cause = message
                .rsplit_once(" at line ")
                .map_or(&*message, |(cause, _)| cause);
            Error::at(self.input.name, line, cause)
                .with_hint("mend the JSON there, or export the catalog again")
        })
    }

    /// Cuts the file into its rows without parsing them, so that only one is in memory at a time.
    fn for_each_object(&self, mut visit: impl FnMut(&str, u64) -> Flow) -> Result<(), Error> {
        let mut text = self.input.text(self.encoding)?;
        let (mut at, mut line, mut is_in_array) = (0, 1, false);
        loop {
            let rest = &text.window[at..];
            let length = match rest.as_bytes() {
                [] | [b'\r'] if !text.has_ended() => None,
                [] if is_in_array => {
                    return Err(self.fault(
                        line,
                        "the file ends inside its array, so rows may be missing",
                    ));
                }
                [] => return Ok(()),
                [b'{', ..] => {
                    let length = object_length(rest.as_bytes());
                    if length.unwrap_or(rest.len()) > limits::ROW_BYTES {
                        return Err(limits::row_too_large(self.input.name, line).with_hint(SHAPE));
                    }
                    if length.is_none() && text.has_ended() {
                        self.parse(rest, line)?;
                        return Err(self.fault(line, "the row that starts here is never closed"));
                    }
                    if let Some(length) = length
                        && visit(&rest[..length], line)?.is_break()
                    {
                        return Ok(());
                    }
                    length
                }
                [b'\r', b'\n', ..] => Some(2),
                [b' ' | b'\t' | b'\r' | b'\n' | b',', ..] => Some(1),
                [bracket @ (b'[' | b']'), ..] if is_in_array == (*bracket == b']') => {
                    is_in_array = !is_in_array;
                    Some(1)
                }
                _ => {
                    return Err(self.fault(
                        line,
                        format!(
                            "a row must be an object, but here is {}",
                            quoted(rest.lines().next().unwrap_or(rest))
                        ),
                    ));
                }
            };
            if let Some(length) = length {
                line += line_ends(&rest[..length]);
                at += length;
            } else {
                text.slide(at, line)?;
                at = 0;
            }
        }
    }
}

/// Up to the brace that closes the first, if it is there.
fn object_length(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += memchr::memchr3(b'{', b'}', b'"', &bytes[at..])? + 1;
        match bytes[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}

impl Grid for Json<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut buffer = RecordBuffer::default();
        let mut canonical = String::new();
        self.for_each_object(|text, line| {
            buffer.clear();
            for (name, value) in self.parse(text, line)?.as_object().into_iter().flatten() {
                let column = self
                    .columns
                    .get(name)
                    .ok_or_else(|| self.fault(line, "the file changed while it was read"))?;
                let (cell, kind) = match value {
                    Value::Null => continue,
                    Value::String(text) => (text, Kind::Text),
                    other => {
                        canonical.clear();
                        renderonce_keys::write_canonical(&mut canonical, other)
                            .map_err(|error| self.fault(line, error))?;
                        (&canonical, Kind::Json)
                    }
                };
                if cell.len() > limits::CELL_BYTES {
                    return Err(limits::cell_too_large(self.input.name, line));
                }
                buffer.set(*column, cell, kind);
            }
            visit(buffer.record(line))
        })
    }
}

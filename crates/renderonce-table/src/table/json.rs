//! A JSON array of objects, JSON Lines, an object whose members are the rows, or an object around
//! one of these. The header is every member that any row has.

mod cursor;
mod wrapper;

use std::fmt;

use encoding_rs::Encoding;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use self::cursor::Cursor;
use super::input;
use super::members::Columns;
use super::{Flow, GO_ON, Grid, Input, Record, RecordBuffer, STOP, Table, Wanted, search};
use crate::error::{listed, quoted};
use crate::header::Name;
use crate::{Error, Source, limits};

const SHAPE: &str = "a JSON catalog is an array of objects, one object on each line, or an object whose member `rows` names";

/// In `rows`, it stands for every member of an object, as in `products.*`.
const EACH_MEMBER: &str = "*";
/// The name under which a row stands is a column: the first of these that the rows lack.
const KEY_COLUMNS: [&str; 2] = ["id", "key"];

/// Takes a row's text, its line, and the name under which it stands, if it does.
type Visit<'a> = &'a mut dyn FnMut(&str, u64, Option<&str>) -> Flow;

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
    if source
        .rows
        .as_ref()
        .is_some_and(|rows| rows.split('.').count() > limits::NESTING)
    {
        return Err(
            Error::new("`rows` is nested deeper than the limit of 64").with_setting("catalog.rows")
        );
    }
    let mut json = Json {
        input,
        encoding: input::encoding(source)?,
        rows: source.rows.clone(),
        columns: Columns::default(),
        key_column: None,
    };
    if json.rows.is_none() {
        let places = wrapper::places(json.cursor()?, wanted);
        // Only `init` may guess among several, since it writes its choice down.
        if places.len() > 1 && wanted.roles.is_empty() {
            let message = format!(
                "{} is one object, with rows under {}",
                input.name,
                listed(places.iter().map(String::as_str))
            );
            return Err(Error::new(message)
                .with_hint(format!(
                    "name the one that holds the rows, as in `rows = {:?}` under [catalog]",
                    places[0]
                ))
                .with_setting("catalog.rows"));
        }
        json.rows = places.into_iter().next();
    }
    let (mut columns, mut count, mut first_line) = (Columns::default(), 0, None);
    let mut has_keys = false;
    json.for_each_object(&mut |text, line, key| {
        count += 1;
        has_keys |= key.is_some();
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
        columns.check_count(input.name, line)?;
        GO_ON
    })?;
    let line = first_line.ok_or_else(|| match &json.rows {
        Some(rows) => Error::new(format!("{} has no rows under {}", input.name, quoted(rows)))
            .with_hint("export the catalog again, or name the member that holds them in `rows`")
            .with_setting("catalog.rows"),
        None => search::empty(input.name),
    })?;
    if has_keys {
        let own = columns.header(input.name, line);
        let free = KEY_COLUMNS.into_iter().find(|it| !own.has(&Name::new(it)));
        json.key_column = free.map(str::to_owned);
        if let Some(name) = free {
            columns.add(name);
        }
    }
    let (header, rows) = (columns.header(input.name, line), json.rows.clone());
    json.columns = columns;
    Ok(Table::of_members(json, header, count).found_under(rows, source))
}

/// Numbers each new member's name, in the order of the file.
struct Members<'a>(&'a mut Columns);

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, IgnoredAny)) = members.next_entry::<String, _>()? {
            self.0.add(&name);
        }
        Ok(())
    }
}

struct Json<'a> {
    input: Input<'a>,
    encoding: &'static Encoding,
    rows: Option<String>,
    columns: Columns,
    key_column: Option<String>,
}

impl<'a> Json<'a> {
    fn cursor(&self) -> Result<Cursor<'a>, Error> {
        Ok(Cursor::new(
            self.input.name,
            self.input.text(self.encoding)?,
        ))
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

    fn for_each_object(&self, visit: Visit<'_>) -> Result<(), Error> {
        let mut cursor = self.cursor()?;
        while cursor.peek()?.is_some() {
            if self
                .objects(&mut cursor, self.rows.as_deref(), visit)?
                .is_break()
            {
                break;
            }
        }
        Ok(())
    }

    /// Visits the rows at `path` within the object that starts here, or within each of an array's.
    fn objects(&self, cursor: &mut Cursor<'_>, path: Option<&str>, visit: Visit<'_>) -> Flow {
        if cursor.peek()? != Some(b'[') {
            return self.object(cursor, path, visit);
        }
        cursor.advance(1);
        while cursor.has_more(b']')? {
            if self.object(cursor, path, visit)?.is_break() {
                return STOP;
            }
        }
        GO_ON
    }

    fn object(&self, cursor: &mut Cursor<'_>, path: Option<&str>, visit: Visit<'_>) -> Flow {
        if cursor.peek()? != Some(b'{') {
            return Err(cursor.unexpected("a row must be an object"));
        }
        let Some(path) = path else {
            let Some(length) = cursor.object()? else {
                self.parse(cursor.rest(), cursor.line)?;
                return Err(cursor.fault("the row that starts here is never closed"));
            };
            let flow = visit(&cursor.rest()[..length], cursor.line, None);
            cursor.advance(length);
            return flow;
        };
        cursor.advance(1);
        while cursor.has_more(b'}')? {
            let name = cursor.name()?;
            let flow = match path.strip_prefix(&name) {
                _ if path == EACH_MEMBER => self.object(cursor, None, &mut |text, line, _| {
                    visit(text, line, Some(&name))
                })?,
                Some("") => self.objects(cursor, None, visit)?,
                Some(rest) if let Some(rest) = rest.strip_prefix('.') => {
                    self.objects(cursor, Some(rest), visit)?
                }
                _ => cursor.skip(0).and(GO_ON)?,
            };
            if flow.is_break() {
                return STOP;
            }
        }
        GO_ON
    }
}

impl Grid for Json<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut buffer = RecordBuffer::default();
        self.for_each_object(&mut |text, line, key| {
            let (row, key) = (self.parse(text, line)?, key.map(Value::from));
            let members = row.as_object().into_iter().flatten();
            let members = members.chain(self.key_column.iter().zip(&key));
            visit(
                self.columns
                    .record(members, self.input.name, line, &mut buffer)?,
            )
        })
    }
}

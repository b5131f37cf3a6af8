//! XML feeds: Google Merchant's RSS and Atom, and any other whose rows are one repeated element.

mod element;
mod events;

use std::collections::{BTreeMap, HashMap};

use encoding_rs::Encoding;
use serde_json::Value;

use self::element::{Members, Parser};
use self::events::{Events, Step};
use super::members::Columns;
use super::{Flow, GO_ON, Grid, Input, Record, RecordBuffer, Remark, Table, input};
use crate::error::quoted;
use crate::header::Header;
use crate::{Error, Source, limits};

/// Looks past the bracket, since a header may be written `<SKU>,<Name>`.
pub(super) fn is_xml(start: &str) -> bool {
    ["<?xml", "<rss ", "<rss>", "<feed "]
        .iter()
        .any(|opening| start.trim_start().starts_with(opening))
}

/// `start` is the first block of the file's text.
pub(super) fn open<'a>(input: Input<'a>, start: &str, source: &Source) -> Result<Table<'a>, Error> {
    let encoding = match declared_encoding(start) {
        Some(declared) if source.encoding.is_none() => declared,
        _ => input::encoding(source)?,
    };
    let usual = usual_row(input, encoding)?;
    let told = source
        .rows
        .as_deref()
        .map(|rows| rows.rsplit(['.', '/', ':']).next().unwrap_or(rows));
    let row = match told.or(usual) {
        Some(row) => row.to_owned(),
        None => likeliest_row(input, encoding)?,
    };
    let mut xml = Xml {
        input,
        encoding,
        row,
        columns: Columns::default(),
        mixed: BTreeMap::new(),
    };

    let (mut columns, mut count, mut first_line) = (Columns::default(), 0, None);
    // For each column, the first line on which it is single, and the first on which it is a list.
    let mut forms: BTreeMap<usize, [Option<u64>; 2]> = BTreeMap::new();
    xml.for_each_row(|members, line| {
        count += 1;
        first_line.get_or_insert(line);
        if count > limits::ROWS {
            return Err(limits::too_many_rows(input.name));
        }
        for (name, value) in members {
            let column = columns.add(name);
            if !value.is_null() {
                forms.entry(column).or_default()[usize::from(value.is_array())].get_or_insert(line);
            }
        }
        columns.check_count(input.name, line)?;
        GO_ON
    })?;
    let line = first_line.ok_or_else(|| {
        Error::new(format!(
            "{} has no {} element, and so no rows",
            input.name,
            quoted(&xml.row)
        ))
        .with_hint("export the feed again, or name the element that is a product in `rows`")
        .with_setting("catalog.rows")
    })?;
    let header = columns.header(input.name, line);
    xml.columns = columns;
    xml.mixed = forms
        .into_iter()
        .filter_map(|(column, [single, list])| Some((column, single.and(list)?)))
        .collect();
    let rows = usual.is_none().then(|| xml.row.clone());
    Ok(Table::of_members(xml, header, count).found_under(rows, source))
}

/// XML says its own encoding. Bytes that could be read this far are no UTF-16, whatever it says.
fn declared_encoding(start: &str) -> Option<&'static Encoding> {
    let declaration = start
        .trim_start()
        .strip_prefix("<?xml")?
        .split_once("?>")?
        .0;
    let label = declaration
        .split_once("encoding")?
        .1
        .split(['"', '\''])
        .nth(1)?;
    Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding)
}

/// The element that is a row in RSS or Atom, by the document's root.
fn usual_row(input: Input<'_>, encoding: &'static Encoding) -> Result<Option<&'static str>, Error> {
    let root = match Events::new(input, encoding)?.next_tag()? {
        Step::Open(root) => root.local_name().to_lowercase(),
        _ => String::new(),
    };
    match root.as_str() {
        "rss" | "rdf" => Ok(Some("item")),
        "feed" => Ok(Some("entry")),
        "html" | "head" | "body" | "meta" | "title" | "script" | "style" | "table" | "div" | "form" | "h1" | "p" | "workbook" => {
            Err(Error::new(format!("{} is an HTML page or a spreadsheet's own XML, whatever its name says", input.name))
                .with_hint("if it shows a table, open it in a spreadsheet and save it as xlsx or CSV; if it asks to sign in, export the catalog again"))
        }
        _ => Ok(None),
    }
}

/// Of the elements that stand several times in a row and have members, the one that holds most.
fn likeliest_row(input: Input<'_>, encoding: &'static Encoding) -> Result<String, Error> {
    struct Open {
        name: String,
        start: u64,
        has_members: bool,
    }
    let mut events = Events::new(input, encoding)?;
    let (mut open, mut last_closed) = (Vec::<Open>::new(), None);
    // For each name, the bytes that it holds and whether it repeats.
    let mut seen: HashMap<String, (u64, bool)> = HashMap::new();
    loop {
        match events.next_tag()? {
            Step::Open(tag) => {
                let name = tag.local_name().to_owned();
                if last_closed.take().as_ref() == Some(&name) {
                    seen.entry(name.clone())
                        .and_modify(|(_, repeats)| *repeats = true);
                }
                open.last_mut()
                    .into_iter()
                    .for_each(|parent| parent.has_members = true);
                open.push(Open {
                    name,
                    start: events.position(),
                    has_members: !tag.attributes.is_empty(),
                });
            }
            Step::Close => {
                let Some(Open {
                    name,
                    start,
                    has_members,
                }) = open.pop()
                else {
                    continue;
                };
                if has_members && seen.len() < limits::COLUMNS {
                    // With its tag, so that an element with nothing but attributes counts.
                    seen.entry(name.clone()).or_default().0 += 1 + events.position() - start;
                }
                last_closed = Some(name);
            }
            _ => break,
        }
    }
    let repeated = seen.into_iter().filter(|(_, (_, repeats))| *repeats);
    repeated
        .map(|(name, (bytes, _))| (bytes, name))
        .max()
        .map(|(_, name)| name)
        .ok_or_else(|| {
            Error::new(format!(
                "{} is XML, but not RSS or Atom, and no element of it repeats as rows do",
                input.name
            ))
            .with_hint(
                "name the element that is a product, as in `rows = \"product\"` under [catalog]",
            )
            .with_setting("catalog.rows")
        })
}

struct Xml<'a> {
    input: Input<'a>,
    encoding: &'static Encoding,
    row: String,
    columns: Columns,
    /// The columns that are a list in some rows only, each with the first such line.
    mixed: BTreeMap<usize, u64>,
}

impl Xml<'_> {
    fn for_each_row(&self, mut visit: impl FnMut(&Members, u64) -> Flow) -> Result<(), Error> {
        let mut parser = Parser::new(Events::new(self.input, self.encoding)?);
        while let Some((members, line)) = parser.next_row(&self.row)? {
            if visit(&members, line)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Grid for Xml<'_> {
    fn scan(&mut self, visit: &mut dyn FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let mut buffer = RecordBuffer::default();
        self.for_each_row(|members, line| {
            let members = members
                .iter()
                .map(|(name, value): &(String, Value)| (name, value));
            visit(
                self.columns
                    .record(members, self.input.name, line, &mut buffer)?,
            )
        })
    }

    fn remarks(&self, header: &Header) -> Vec<Remark> {
        let remark = |(&column, line)| Remark {
            column: Some(column),
            note: format!(
                "{} is repeated in some rows, as on line {line}, so it is a list there and text elsewhere: `| split('|')` makes a list of both",
                quoted(&header.name(column))
            ),
        };
        self.mixed.iter().map(remark).collect()
    }
}

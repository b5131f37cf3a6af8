//! The header and the first rows of a catalog, and what they say about its columns.

use std::collections::HashSet;

use serde_json::Value;

use super::layouts::{IDS, PRICES, TITLES};
use crate::cell::{self, Kind};
use crate::header::{Header, Name};
use crate::rows::{Rows, Shape};
use crate::table::{GO_ON, Input, Table, Wanted};
use crate::{Error, Source};

const SAMPLE_ROWS: usize = 5000;
const SAMPLE_BYTES: usize = 16 << 20;
const LONGEST_ID: usize = 120;
/// Words that mean something else in an expression.
const RESERVED: &str = "and or not in is if else true false none loop self parent children";

pub(super) struct Sample {
    pub(super) header: Header,
    pub(super) sheet: Option<String>,
    /// JSON has none.
    pub(super) has_header_row: bool,
    /// Of the whole file.
    pub(super) row_count: usize,
    /// Every column has a slot, so the two are the same.
    rows: Rows,
}

impl Sample {
    pub(super) fn take(source: &Source) -> Result<Self, Error> {
        let name = source.path.display().to_string();
        let wanted = Wanted {
            id: source.id.iter().map(|name| Name::new(name)).collect(),
            others: [IDS, TITLES, PRICES]
                .iter()
                .flat_map(|names| names.split(' '))
                .map(Name::variable)
                .collect(),
        };
        let mut table = Table::open(Input::file(&name, &source.path)?, source, &wanted)?;
        let header = table.header.clone();
        let (mut rows, mut row_count) = (Rows::new(header.names.len(), true), 0);
        table.scan(|record| {
            row_count += 1;
            if rows.len() < SAMPLE_ROWS
                && rows.size_bytes() < SAMPLE_BYTES
                && Shape::of(record, &header) == Shape::Sound
            {
                rows.push(
                    record.line,
                    Shape::Sound,
                    (0..header.names.len()).map(|column| record.cell(column)),
                );
            }
            GO_ON
        })?;
        Ok(Self {
            header,
            has_header_row: table.is_delimited || table.sheet.is_some(),
            sheet: table.sheet,
            row_count,
            rows,
        })
    }

    /// The member that holds the rows, if the file is one JSON object around them.
    pub(super) fn wrapper(&self) -> Option<&str> {
        let holds_rows = |&column: &usize| {
            self.first_value(column)
                .is_some_and(|cell| cell.kind == Kind::Json && cell.text.starts_with("[{"))
        };
        let is_lone = self.row_count == 1 && self.named(TITLES).next().is_none();
        self.usable()
            .find(holds_rows)
            .filter(|_| is_lone)
            .map(|column| self.name(column))
    }

    pub(super) fn name(&self, column: usize) -> &str {
        cell::trim(&self.header.names[column].written)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.usable().map(|column| self.name(column))
    }

    pub(super) fn is_own(&self, column: usize) -> bool {
        let name = &self.header.names[column];
        !name.is_blank() && !name.is_added()
    }

    /// The columns that a setting can name.
    fn usable(&self) -> impl Iterator<Item = usize> {
        let names = &self.header.names;
        (0..names.len())
            .filter(move |&column| self.is_own(column) && names[column].among(names).len() == 1)
    }

    /// The columns that have one of these names, in the order of the names.
    pub(super) fn named(&self, names: &'static str) -> impl Iterator<Item = usize> {
        let all = &self.header.names;
        let columns = names
            .split_whitespace()
            .flat_map(|name| Name::variable(name).among(all));
        columns.filter(|&column| all[column].among(all).len() == 1)
    }

    pub(super) fn expression(&self, column: usize) -> String {
        self.expression_of("row", column)
    }

    /// The shortest way to name the column of `row` or `parent`.
    pub(super) fn expression_of(&self, owner: &str, column: usize) -> String {
        let names = &self.header.names;
        let word = names[column].in_expressions();
        let is_plain = word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_')
            && !RESERVED.split(' ').any(|reserved| reserved == word);
        if is_plain && Name::variable(word).among(names).len() == 1 {
            return if owner == "row" {
                word.to_owned()
            } else {
                format!("{owner}.{word}")
            };
        }
        let literal = Value::from(self.name(column));
        match &names[column].among(names)[..] {
            [_] => format!("{owner}[{literal}]"),
            namesakes => format!(
                "columns[{literal}][{}]",
                namesakes
                    .iter()
                    .take_while(|&&other| other < column)
                    .count()
            ),
        }
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = cell::Cell<'_>> {
        (0..self.rows.len())
            .map(move |row| self.rows.cell(row, column))
            .filter(|cell| !cell.text.is_empty())
    }

    pub(super) fn first_value(&self, column: usize) -> Option<cell::Cell<'_>> {
        self.cells(column).next()
    }

    pub(super) fn is_mostly_filled(&self, column: usize) -> bool {
        self.cells(column).count() * 2 > self.rows.len()
    }

    pub(super) fn could_be_ids(&self) -> impl Iterator<Item = usize> {
        let is_short_text = |cell: cell::Cell<'_>| {
            cell.text.len() <= LONGEST_ID && !cell.text.contains('\n') && cell.kind != Kind::Decimal
        };
        self.usable().filter(move |&column| {
            self.first_value(column).is_some() && self.cells(column).all(is_short_text)
        })
    }

    pub(super) fn first_wordy_column(&self) -> Option<usize> {
        let is_wordy = |cell: &cell::Cell<'_>| {
            cell.kind == Kind::Text
                && cell.text.contains(' ')
                && cell.text.contains(char::is_alphabetic)
        };
        self.usable()
            .find(|&column| self.cells(column).filter(is_wordy).count() * 2 > self.rows.len())
    }

    /// Whether these columns tell the sampled rows apart.
    pub(super) fn is_unique(&self, id: &[usize], only_where: Option<(usize, bool)>) -> bool {
        let text = |row, column| self.rows.cell(row, column).text;
        let mut seen = HashSet::new();
        let mut kept = (0..self.rows.len()).filter(|&row| {
            only_where.is_none_or(|(column, is_filled)| text(row, column).is_empty() != is_filled)
        });
        kept.all(|row| {
            !text(row, id[0]).is_empty()
                && seen.insert(
                    id.iter()
                        .map(|&column| text(row, column))
                        .collect::<Vec<_>>(),
                )
        })
    }

    /// An expression for the column's first URL, if it holds any. The service cannot fetch a relative path.
    pub(super) fn first_url(&self, column: usize) -> Option<String> {
        let (first, expression) = (self.first_value(column)?, self.expression(column));
        if first.kind == Kind::Json {
            return Some(
                expression + &path_to_url(&renderonce_keys::parse_json(&first.text).ok()?)?,
            );
        }
        let has_several = self
            .cells(column)
            .any(|cell| cell.text.split(',').skip(1).any(|part| is_url(part.trim())));
        is_url(&first.text).then(|| {
            if has_several {
                format!("{expression} | split | first")
            } else {
                expression
            }
        })
    }
}

fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

fn path_to_url(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => is_url(text).then(String::new),
        Value::Array(elements) => Some(format!("[0]{}", path_to_url(elements.first()?)?)),
        Value::Object(members) => members.iter().find_map(|(name, member)| {
            Some(format!(
                "[{}]{}",
                Value::from(name.as_str()),
                path_to_url(member)?
            ))
        }),
        _ => None,
    }
}

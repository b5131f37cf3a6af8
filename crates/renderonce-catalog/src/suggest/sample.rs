//! The header and the first rows of a catalog, and what they say about its columns.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use serde_json::Value;

use super::roles::{IDS, PRICE, TITLE};
use crate::cell::{self, Kind};
use crate::error::LINES_SHOWN;
use crate::header::{Header, Name};
use crate::rows::{Cleaning, Rows};
use crate::table::{GO_ON, Input, Layout, Record, Shape, Table, Wanted};
use crate::{Error, Source};

const SAMPLE_ROWS: usize = 5000;
const SAMPLE_BYTES: usize = 16 << 20;
const LONGEST_ID: usize = 120;
/// Words that mean something else in an expression.
const RESERVED: &str = "and or not in is if else true false none loop self parent children";

pub(super) struct Sample {
    pub(super) header: Header,
    pub(super) sheet: Option<String>,
    /// The JSON member or XML element that holds the rows.
    pub(super) rows_under: Option<String>,
    pub(super) layout: Option<Layout>,
    /// JSON and XML have none.
    pub(super) has_header_row: bool,
    /// The columns in which a link hides its address.
    pub(super) links: Vec<usize>,
    pub(super) whole: Whole,
    /// Every column has a slot, so the two are the same.
    pub(super) rows: Rows,
}

/// What is counted over the whole file.
#[derive(Default)]
pub(super) struct Whole {
    pub(super) rows: usize,
    pub(super) swallowing_rows: usize,
    pub(super) escaped_rows: usize,
    pub(super) too_wide_rows: usize,
    /// Whether a cell still stands between quotes.
    pub(super) has_quotes_left: bool,
    /// The first few lines that are the same as an earlier one, each with that one.
    pub(super) repeats: Vec<(u64, u64)>,
    first_lines: HashMap<u64, u64>,
}

impl Whole {
    fn count(&mut self, record: Record<'_>, shape: Shape) {
        self.rows += 1;
        self.swallowing_rows += usize::from(shape == Shape::SwallowsRows);
        self.escaped_rows += usize::from(shape == Shape::EscapedQuote);
        self.too_wide_rows += usize::from(shape == Shape::TooWide);
        let mut hasher = DefaultHasher::new();
        for column in (0..record.len()).filter(|&column| record.is_filled(column)) {
            let text = record.cell(column).text;
            self.has_quotes_left |= text.len() > 1 && text.starts_with('"') && text.ends_with('"');
            (column, cell::trim(&text)).hash(&mut hasher);
        }
        match self.first_lines.insert(hasher.finish(), record.line) {
            Some(earlier) if self.repeats.len() < LINES_SHOWN => {
                self.repeats.push((record.line, earlier))
            }
            _ => {}
        }
    }
}

impl Sample {
    pub(super) fn take(folder: &Path, source: &Source) -> Result<Self, Error> {
        let (name, path) = (source.path.display().to_string(), folder.join(&source.path));
        let usual = |lists: &[&str]| {
            lists
                .iter()
                .flat_map(|list| list.split_whitespace())
                .map(Name::variable)
                .collect()
        };
        let wanted = Wanted {
            id: source.id.iter().map(|name| Name::new(name)).collect(),
            others: Vec::new(),
            roles: vec![
                usual(&[IDS]),
                usual(&[TITLE.names, TITLE.words, "description"]),
                usual(&[PRICE.names, PRICE.words]),
            ],
        };
        let mut table = Table::open(Input::file(&name, &path)?, source, &wanted)?;
        let header = table.header.clone();
        let columns: Vec<usize> = (0..header.names.len()).collect();
        let (mut rows, mut whole) = (
            Rows::new(columns.len(), Cleaning::of(source)),
            Whole::default(),
        );
        table.scan(|record| {
            let shape = Shape::of(record, &header, &columns);
            whole.count(record, shape);
            if rows.len() < SAMPLE_ROWS && rows.size_bytes() < SAMPLE_BYTES && shape == Shape::Sound
            {
                rows.push(
                    record.line,
                    shape,
                    columns.iter().map(|&column| record.cell(column)),
                );
            }
            GO_ON
        })?;
        whole.first_lines = HashMap::new();
        let remarks = table
            .remarks()
            .into_iter()
            .filter(|_| table.sheet.is_some());
        Ok(Self {
            header,
            links: remarks.filter_map(|remark| remark.column).collect(),
            has_header_row: table.is_delimited || table.sheet.is_some(),
            sheet: table.sheet,
            rows_under: table.rows,
            layout: table.layout,
            whole,
            rows,
        })
    }

    pub(super) fn name(&self, column: usize) -> String {
        self.header.name(column)
    }

    /// The catalog's own columns that hold anything.
    pub(super) fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.header.names.len())
            .filter(|&column| self.is_own(column) && self.first_value(column).is_some())
    }

    fn is_own(&self, column: usize) -> bool {
        let name = &self.header.names[column];
        !name.is_blank() && !name.is_added()
    }

    /// The columns that a setting can name.
    pub(super) fn usable(&self) -> impl Iterator<Item = usize> {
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
            [] | [_] => format!("{owner}[{literal}]"),
            namesakes => format!(
                "columns[{literal}][{}]",
                namesakes
                    .iter()
                    .take_while(|&&other| other < column)
                    .count()
            ),
        }
    }

    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = cell::Cell<'_>> {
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

    /// Whether some row has `column` filled and `other` blank.
    pub(super) fn is_filled_without(&self, column: usize, other: usize) -> bool {
        let is_blank = |row, column| self.rows.cell(row, column).text.is_empty();
        (0..self.rows.len()).any(|row| !is_blank(row, column) && is_blank(row, other))
    }

    pub(super) fn could_be_id(&self, column: usize) -> bool {
        let is_short_text = |cell: cell::Cell<'_>| {
            cell.text.len() <= LONGEST_ID && !cell.text.contains('\n') && cell.kind != Kind::Decimal
        };
        self.first_value(column).is_some() && self.cells(column).all(is_short_text)
    }

    /// The first two lines that share a value in `key`, and have different ones in `column`.
    pub(super) fn disagreement(&self, key: usize, column: usize) -> Option<(u64, u64)> {
        let mut first = HashMap::new();
        (0..self.rows.len()).find_map(|row| {
            let value = Some(self.rows.cell(row, column).text).filter(|text| !text.is_empty())?;
            let (line, known) = first
                .entry(self.rows.cell(row, key).text)
                .or_insert((self.rows.line(row), value.clone()));
            (*known != value).then_some((*line, self.rows.line(row)))
        })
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
}

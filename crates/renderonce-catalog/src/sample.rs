//! The header and the first rows of a catalog, and what they say about its columns.

#![allow(missing_docs)]

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use serde_json::Value;

use crate::cell::{self, Kind};
use crate::cleaning::Cleaning;
use crate::error::LINES_SHOWN;
use crate::header::{Header, Name};
pub use crate::number::is_amount;
pub use crate::number::looks_like_number;
use crate::rows::Rows;
use crate::table::{GO_ON, Input, Record, Shape, Table, Wanted};
pub use crate::template::filters::looks_like_date;
pub use crate::url::{is_url, names_a_picture};
use crate::{Catalog, Error, Invalid, Source, number, url};

const SAMPLE_ROWS: usize = 5000;
const SAMPLE_BYTES: usize = 16 << 20;
const LONGEST_ID: usize = 120;
/// Words that mean something else in an expression.
const RESERVED: &str = "and or not in is if else true false none loop self parent children";

pub struct Sample {
    header: Header,
    pub sheet: Option<String>,
    /// The JSON member or XML element that holds the rows.
    pub rows_under: Option<String>,
    /// The lines that the file itself gives for its header and its first row.
    pub layout: Option<(u64, u64)>,
    /// JSON and XML have none.
    pub has_header_row: bool,
    /// The columns in which a link hides its address.
    pub links: Vec<usize>,
    pub whole: Whole,
    /// Every column has a slot, so the two are the same.
    rows: Rows,
    /// Each row's place among all the records of the file.
    numbers: Vec<usize>,
}

/// How many rows an id does not serve.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub blank: usize,
    /// Damaged or repeated.
    pub odd: usize,
}

impl Faults {
    pub fn total(self) -> usize {
        self.blank + self.odd
    }
}

/// What is counted over the whole file.
#[derive(Clone, Default)]
pub struct Whole {
    pub rows: usize,
    pub swallowing_rows: usize,
    pub escaped_rows: usize,
    pub too_wide_rows: usize,
    /// Whether a cell still stands between quotes.
    pub has_quotes_left: bool,
    /// The first few lines that are the same as an earlier one, each with that one.
    pub repeats: Vec<(u64, u64)>,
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
    /// The header is the line that has a name from most of the lists in `roles`. Past the first
    /// rows, those are sampled whose first filled cell `is_notable`.
    pub fn take(
        folder: &Path,
        source: &Source,
        roles: &[&[&str]],
        is_notable: fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let (name, path) = (source.path.display().to_string(), folder.join(&source.path));
        let usual = |lists: &&[&str]| {
            lists
                .iter()
                .flat_map(|list| list.split_whitespace())
                .map(Name::variable)
                .collect()
        };
        let wanted = Wanted {
            id: source.id.iter().map(|name| Name::new(name)).collect(),
            others: Vec::new(),
            roles: roles.iter().map(usual).collect(),
        };
        let mut table = Table::open(Input::file(&name, &path)?, source, &wanted)?;
        let header = table.header.clone();
        let columns: Vec<usize> = (0..header.names.len()).collect();
        let (mut rows, mut whole) = (
            Rows::new(columns.len(), Cleaning::of_file(source, &header)),
            Whole::default(),
        );
        let mut numbers = Vec::new();
        table.scan(|record| {
            let shape = Shape::of(record, &header, &columns);
            whole.count(record, shape);
            let has_room = |times| {
                rows.len() < SAMPLE_ROWS * times && rows.size_bytes() < SAMPLE_BYTES * times
            };
            let first = (0..record.len()).find(|&column| record.is_filled(column));
            let is_notable =
                || first.is_some_and(|it| is_notable(cell::trim(&record.cell(it).text)));
            if shape == Shape::Sound && (has_room(1) || (has_room(2) && is_notable())) {
                numbers.push(whole.rows - 1);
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
            layout: table.layout.map(|it| (it.header_row, it.first_row)),
            whole,
            rows,
            numbers,
        })
    }

    /// The sampled rows that `catalog`, a reading of the same file, has kept. All without one.
    pub fn kept_in(&self, catalog: Option<&Catalog>) -> Self {
        let starts = catalog.map(Catalog::record_starts);
        let is_kept = |number: usize| {
            starts
                .as_ref()
                .is_none_or(|it| it.get(number) < it.get(number + 1))
        };
        let (mut rows, mut numbers) = (Rows::new(self.width(), Cleaning::default()), Vec::new());
        for row in (0..self.height()).filter(|&row| is_kept(self.numbers[row])) {
            let cells = (0..self.width()).map(|column| self.rows.cell(row, column));
            rows.push(self.line(row), Shape::Sound, cells);
            numbers.push(self.numbers[row]);
        }
        Self {
            header: self.header.clone(),
            sheet: self.sheet.clone(),
            rows_under: self.rows_under.clone(),
            links: self.links.clone(),
            whole: self.whole.clone(),
            rows,
            numbers,
            ..*self
        }
    }

    /// The catalog as messages name it, and the line of its header.
    pub fn header(&self) -> (&str, u64) {
        (&self.header.file, self.header.line)
    }

    pub fn width(&self) -> usize {
        self.header.names.len()
    }

    /// How many rows were sampled.
    pub fn height(&self) -> usize {
        self.rows.len()
    }

    pub fn line(&self, row: usize) -> u64 {
        self.rows.line(row)
    }

    pub fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        self.rows.cell(row, column).text
    }

    pub fn value(&self, row: usize, column: usize) -> Value {
        let cell = self.rows.cell(row, column);
        let json = (cell.kind != Kind::Text).then(|| renderonce_keys::parse_json(&cell.text));
        json.and_then(Result::ok)
            .unwrap_or_else(|| cell.text.into())
    }

    /// The one column of this name.
    pub fn column(&self, name: &str) -> Result<usize, Error> {
        self.header.one(&Name::new(name))
    }

    pub fn is_unnamed(&self, column: usize) -> bool {
        self.header.names[column].is_blank()
    }

    /// Not if a cell has a `\n` that is no escape, as a Windows path may.
    pub fn has_escapes(&self) -> bool {
        let cells = || self.filled().flat_map(|column| self.cells(column));
        cells().any(|cell| cell::looks_escaped(&cell.text))
            && cells()
                .all(|cell| cell::looks_escaped(&cell.text) || cell::unescape(&cell.text).is_none())
    }

    pub fn name(&self, column: usize) -> String {
        self.header.name(column)
    }

    /// The catalog's own columns that hold anything.
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.header.names.len()).filter(|&column| self.is_own(column) && self.has_any(column))
    }

    fn is_own(&self, column: usize) -> bool {
        let name = &self.header.names[column];
        !name.is_blank() && !name.is_added()
    }

    /// The columns that a setting can name.
    pub fn usable(&self) -> impl Iterator<Item = usize> {
        let names = &self.header.names;
        (0..names.len())
            .filter(move |&column| self.is_own(column) && names[column].among(names).len() == 1)
    }

    /// The columns that have one of these names, in the order of the names.
    pub fn named(&self, names: &'static str) -> impl Iterator<Item = usize> {
        let all = &self.header.names;
        let columns = names
            .split_whitespace()
            .flat_map(|name| Name::variable(name).among(all));
        columns.filter(|&column| all[column].among(all).len() == 1)
    }

    pub fn expression(&self, column: usize) -> String {
        self.expression_of("row", column)
    }

    /// The shortest way to name the column of `row` or `parent`.
    pub fn expression_of(&self, owner: &str, column: usize) -> String {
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

    fn cells(&self, column: usize) -> impl Iterator<Item = cell::Cell<'_>> {
        (0..self.rows.len())
            .map(move |row| self.rows.cell(row, column))
            .filter(|cell| !cell.text.is_empty())
    }

    pub fn has_any(&self, column: usize) -> bool {
        self.cells(column).next().is_some()
    }

    pub fn could_be_id(&self, column: usize) -> bool {
        let is_short_text = |cell: cell::Cell<'_>| {
            (cell.text.len() <= LONGEST_ID || is_url(&cell.text))
                && !cell.text.contains('\n')
                && cell.kind != Kind::Decimal
        };
        self.has_any(column) && self.cells(column).all(is_short_text)
    }

    /// The rows that share a value in `key`, for each value that several have.
    pub fn groups(&self, key: usize) -> Vec<Vec<usize>> {
        let mut groups: HashMap<_, Vec<usize>> = HashMap::new();
        for row in 0..self.height() {
            groups.entry(self.text(row, key)).or_default().push(row);
        }
        groups.retain(|value, rows| {
            rows.len() > 1 && !matches!(&**value, "" | "0") && cell::damage(value).is_none()
        });
        groups.into_values().collect()
    }

    /// The sampled rows that these columns do not tell from the others.
    pub fn faults(&self, id: &[usize]) -> Faults {
        let mut counts: HashMap<Vec<_>, usize> = HashMap::new();
        for row in 0..self.height() {
            *counts
                .entry(id.iter().map(|&column| self.text(row, column)).collect())
                .or_default() += 1;
        }
        let mut faults = Faults::default();
        for (cells, count) in counts {
            if cells.iter().all(|text| text.is_empty()) {
                faults.blank += count;
            } else if count > 1 || cells.iter().any(|text| cell::damage(text).is_some()) {
                faults.odd += count;
            }
        }
        faults
    }
}

/// What `number` makes of the text with this decimal mark.
pub fn amount(text: &str, mark: char) -> Option<f64> {
    number::parse(text, Some(mark))
        .ok()?
        .to_json()
        .ok()?
        .as_f64()
}

/// What the filter of this name makes of the text.
pub fn first_url(text: &str) -> Option<String> {
    url::unwrapped(text).next()
}

/// Whether the row is damaged as a whole, whatever its cells hold.
pub fn is_misshapen(invalid: &Invalid) -> bool {
    let shapes = Shape::MARKS.into_iter().map(|(shape, _)| shape);
    shapes
        .chain([Shape::RepeatsHeader])
        .any(|shape| shape.fault() == Some(&invalid.message))
}

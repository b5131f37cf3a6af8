//! Finding the header below whatever titles stand above it.

use super::{GO_ON, Grid, Record, STOP};
use crate::header::{Header, Name};
use crate::{Error, limits};

/// The columns that the campaign is going to ask for.
#[derive(Default)]
pub struct Wanted {
    /// Empty when there is no campaign yet.
    pub id: Vec<Name>,
    pub others: Vec<Name>,
    /// When there is no campaign yet: the usual names of an id, of a title and of a price.
    pub roles: Vec<Vec<Name>>,
}

impl Wanted {
    fn roles_in(&self, header: &Header) -> usize {
        self.roles
            .iter()
            .filter(|names| names.iter().any(|name| header.has(name)))
            .count()
    }

    /// Whether these are the names of a product's members.
    pub(super) fn is_met_by(&self, header: &Header) -> bool {
        self.id
            .iter()
            .chain(&self.others)
            .all(|name| header.has(name))
            && (self.roles.is_empty() || self.roles_in(header) >= 2)
    }
}

/// Where Amazon's listing templates have their header and their first product. Between the two
/// stand the columns' names for machines, and an example.
#[derive(Clone, Copy)]
pub struct Layout {
    pub header_row: u64,
    pub first_row: u64,
}

impl Layout {
    /// The first line of a template holds its settings, in the form of a URL's query.
    fn of(record: Record<'_>) -> Option<Self> {
        let (header_key, header_row, first_row) = match record.cell(0).text.split_once('=')?.0 {
            "settings" => ("labelRow=", 4, 7),
            "TemplateType" => ("attributeRow=", 3, 4),
            _ => return None,
        };
        let told = |key: &str| {
            (0..record.len()).find_map(|column| {
                record
                    .cell(column)
                    .text
                    .split_once(key)?
                    .1
                    .split('&')
                    .next()?
                    .parse()
                    .ok()
            })
        };
        Some(Self {
            header_row: told(header_key).unwrap_or(header_row),
            first_row: told("dataRow=").unwrap_or(first_row),
        })
    }
}

/// How well a record serves as the header, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// It lacks an id column. It is kept to tell the user which columns there are.
    Guess,
    Id,
    /// Beats `Id`, so that a title such as `SKU,all` is not taken for the header.
    Everything,
}

pub(super) struct Candidate {
    pub(super) header: Header,
    pub(super) fit: Fit,
    /// Among guesses, how much the record looks like a header.
    likeness: usize,
}

impl Candidate {
    fn new(record: Record<'_>, file: &str, wanted: &Wanted) -> Self {
        let names = (0..record.len())
            .map(|column| Name::new(&record.cell(column).text))
            .collect();
        let header = Header {
            file: file.to_owned(),
            line: record.line,
            names,
        };
        let count = |names: &[Name]| names.iter().filter(|name| header.has(name)).count();
        let (ids, others) = (
            count(&wanted.id),
            count(&wanted.others) + wanted.roles_in(&header),
        );
        let fit = match (
            ids == wanted.id.len() && ids > 0,
            wanted.roles.is_empty() && others == wanted.others.len(),
        ) {
            (false, _) => Fit::Guess,
            (true, false) => Fit::Id,
            (true, true) => Fit::Everything,
        };
        let words = header
            .names
            .iter()
            .filter(|name| name.in_expressions().starts_with(char::is_alphabetic))
            .count();
        // Under the wrong delimiter, a description full of commas would look like a wide header.
        let is_missplit = header
            .names
            .iter()
            .any(|name| name.written.contains([';', '\t']));
        let words = if is_missplit { 0 } else { words };
        // One known word among codes and numbers is more likely a cell, such as `product`.
        let has_digit = |name: &Name| name.written.contains(|c: char| c.is_ascii_digit());
        let is_chance = ids + others == 1 && header.names.iter().any(has_digit);
        let likeness = if fit == Fit::Guess {
            usize::from(!is_chance) * (ids + others) * limits::COLUMNS + words
        } else {
            others
        };
        Self {
            header,
            fit,
            likeness,
        }
    }

    /// The better fit, then the earlier line, then the wider split.
    pub(super) fn beats(&self, other: &Self) -> bool {
        let rank = |it: &Self| {
            (
                it.fit,
                it.likeness,
                std::cmp::Reverse(it.header.line),
                it.header.names.len(),
            )
        };
        rank(self) > rank(other)
    }

    pub(super) fn is_results_sheet(&self) -> bool {
        self.header.is_of_results()
    }
}

/// The best header of a grid, and the fault that ended the search early, if one did.
#[derive(Default)]
pub(super) struct Search {
    pub(super) best: Option<Candidate>,
    pub(super) fault: Option<Error>,
    pub(super) layout: Option<Layout>,
}

impl Search {
    pub(super) fn run(
        grid: &mut dyn Grid,
        file: &str,
        wanted: &Wanted,
        header_row: Option<u64>,
        last_line: u64,
    ) -> Self {
        let mut best: Option<Candidate> = None;
        let (mut seen, mut layout) = (0, None);
        let scanned = grid.scan(&mut |record| {
            if record.line > last_line {
                return STOP;
            }
            if record.is_blank() {
                return GO_ON;
            }
            seen += 1;
            if record.line == 1 {
                layout = Layout::of(record);
            }
            if seen > 1 && header_row.is_some_and(|line| record.line < line) {
                return GO_ON;
            }
            let candidate = Candidate::new(record, file, wanted);
            let is_settled = header_row == Some(record.line) || candidate.is_results_sheet();
            if let Some(line) = header_row.filter(|_| !is_settled) {
                return if record.line < line { GO_ON } else { STOP };
            }
            let is_over =
                is_settled || candidate.fit == Fit::Everything || seen >= limits::HEADER_ROWS;
            if is_settled || best.as_ref().is_none_or(|best| candidate.beats(best)) {
                best = Some(candidate);
            }
            if is_over { STOP } else { GO_ON }
        });
        Self {
            best,
            fault: scanned.err(),
            layout,
        }
    }

    pub(super) fn has_id(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.fit > Fit::Guess)
    }

    pub(super) fn beats(&self, other: &Self) -> bool {
        match (&self.best, &other.best) {
            (Some(mine), Some(theirs)) => mine.beats(theirs),
            (mine, _) => mine.is_some(),
        }
    }

    /// A guess is returned as well: asking it for the id column gives the right error.
    pub(super) fn header(self, file: &str, header_row: Option<u64>) -> Result<Header, Error> {
        let has_id = self.has_id();
        match (self.best, self.fault, header_row) {
            (_, Some(fault), _) if !has_id => Err(fault),
            (Some(best), ..) => Ok(best.header),
            (None, _, Some(line)) => Err(Error::at(
                file,
                line,
                "`header_row` points here, but no filled row starts on this line",
            )
            .with_hint("count the file's lines from 1, or leave `header_row` out")
            .with_setting("catalog.header_row")),
            (None, _, None) => Err(empty(file)),
        }
    }
}

pub(super) fn empty(file: &str) -> Error {
    Error::new(format!("{file} is empty"))
        .with_hint("export the catalog again: it needs a header and at least one row")
}

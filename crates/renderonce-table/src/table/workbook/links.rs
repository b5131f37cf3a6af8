//! Cells that show one text, such as "View photo", and link to another.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::error::quoted;
use crate::header::{Header, Name};
use crate::table::Remark;
use crate::{Error, Source};

/// The address of a formula that computes it. As an error value, it makes its row invalid.
const COMPUTED: &str = "#UNKNOWN!";

/// What the `links` setting makes of a sheet's links.
pub(super) struct Links {
    header_line: u64,
    /// `None` if the campaign has not said.
    followed: Option<Vec<usize>>,
    /// For each column, the first line on which a link hides its address.
    hidden: BTreeMap<usize, u64>,
}

impl Links {
    /// `None` where links make no difference. A results sheet has the addresses as text already.
    pub(super) fn new(header: &Header, source: &Source) -> Result<Option<Self>, Error> {
        if header.is_of_results() || source.links.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let column = |name: &String| {
            header
                .one(&Name::new(name))
                .map_err(|error| error.with_setting("catalog.links"))
        };
        let followed = source
            .links
            .as_ref()
            .map(|names| names.iter().map(column).collect());
        Ok(Some(Self {
            header_line: header.line,
            followed: followed.transpose()?,
            hidden: BTreeMap::new(),
        }))
    }

    /// Whether this cell is to give its link's address.
    pub(super) fn follows(&mut self, line: u64, column: usize, shown: &str, address: &str) -> bool {
        match &self.followed {
            _ if line <= self.header_line => false,
            Some(columns) => columns.contains(&column),
            None => {
                let is_web = address.starts_with("http") || address == COMPUTED;
                if is_web && !shown.trim_start().starts_with("http") {
                    self.hidden.entry(column).or_insert(line);
                }
                false
            }
        }
    }

    pub(super) fn remarks(&self, header: &Header) -> impl Iterator<Item = Remark> {
        self.hidden.range(..header.names.len()).map(|(&column, line)| Remark {
            column: Some(column),
            note: format!(
                "{} on line {line} is a link, and gives the text that it shows: name the column in `links` under [catalog] for its address, or set `links = []` to keep the text",
                quoted(&header.name(column))
            ),
        })
    }
}

/// The addresses of a sheet's links, by row and column from 0.
#[derive(Default)]
pub(super) struct Addresses {
    cells: HashMap<(u32, u32), Rc<str>>,
    /// How many cells the links over a range have covered.
    spread: usize,
}

impl Addresses {
    /// One link may cover a whole sheet, so only so many cells get theirs from a range.
    pub(super) fn add(
        &mut self,
        rows: RangeInclusive<u32>,
        columns: RangeInclusive<u32>,
        address: &str,
    ) {
        const MOST_SPREAD: usize = 1 << 20;
        if columns.is_empty() {
            return;
        }
        let address = Rc::from(address);
        let cells = rows.flat_map(|row| columns.clone().map(move |column| (row, column)));
        for (count, cell) in cells.enumerate().take(1 + MOST_SPREAD - self.spread) {
            self.spread += usize::from(count > 0);
            self.cells.insert(cell, Rc::clone(&address));
        }
    }

    pub(super) fn get(&self, row: u32, column: u32) -> Option<&str> {
        self.cells.get(&(row, column)).map(|address| &**address)
    }
}

/// The address in `HYPERLINK("…", "View")` or `IMAGE("…")`, however a workbook prefixes it.
pub(super) fn in_formula(formula: &str) -> Option<String> {
    let (function, arguments) = formula.split_once('(')?;
    if !matches!(
        function.rsplit(['.', '=']).next()?.trim(),
        "HYPERLINK" | "IMAGE"
    ) {
        return None;
    }
    let literal = arguments
        .trim_start()
        .strip_prefix('"')
        .and_then(|rest| rest.split_once('"'));
    let whole = literal.filter(|(_, rest)| rest.trim_start().starts_with([',', ';', ')']));
    Some(whole.map_or(COMPUTED, |(address, _)| address).to_owned())
}

//! Which rows make up a family.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::cell;
use crate::rows::Rows;

/// Parents may have parents, but no shop nests deeper. It also ends a circle.
const GENERATIONS_MAX: usize = 8;

/// What the `parent` column says of a row.
pub(crate) enum Kinship {
    /// The rows that have one value there belong together.
    SameValue,
    /// A row that has this value there, or any for `*`, is the parent of the rows below it.
    Below(String),
    /// It names the row's parent, or lists its children, by their value in one of these slots.
    Names(Vec<usize>),
}

impl Kinship {
    /// For each row, the row that leads its family. `slot` is that of the `parent` column.
    pub(crate) fn parents(&self, rows: &Rows, slot: usize) -> Vec<usize> {
        match self {
            Self::SameValue => by_value(rows, slot, HashMap::new()),
            Self::Below(mark) => {
                let (mark, mut parent) = (mark.to_lowercase(), None);
                let lead = |row| {
                    let value = rows.cell(row, slot).text;
                    let value = cell::trim(&value);
                    if !value.is_empty() && (mark == "*" || value.to_lowercase() == mark) {
                        parent = Some(row);
                    }
                    parent.unwrap_or(row)
                };
                (0..rows.len()).map(lead).collect()
            }
            Self::Names(keys) => {
                let names = names(rows, keys);
                let mut parents = by_value(rows, slot, names.clone());
                for row in 0..rows.len() {
                    let cell = rows.cell(row, slot).text;
                    for child in listed(&cell).filter_map(|name| names.get(name)) {
                        (parents[row], parents[*child]) = (row, row);
                    }
                }
                let eldest = |row| (0..GENERATIONS_MAX).fold(row, |row, _| parents[row]);
                (0..rows.len()).map(eldest).collect()
            }
        }
    }
}

/// `None` for a blank or damaged cell, which ties a row to no other. Nor does 0, a database's blank.
fn value(rows: &Rows, row: usize, slot: usize) -> Option<Cow<'_, str>> {
    let text = rows.cell(row, slot).text;
    (!matches!(cell::trim(&text), "" | "0") && cell::damage(&text).is_none()).then_some(text)
}

/// A value that is not among the `known` belongs to the first row that has it.
fn by_value<'a>(
    rows: &'a Rows,
    slot: usize,
    mut known: HashMap<Cow<'a, str>, usize>,
) -> Vec<usize> {
    let lead = |row| value(rows, row, slot).map_or(row, |text| *known.entry(text).or_insert(row));
    (0..rows.len()).map(lead).collect()
}

/// Magento writes it the other way round: a parent lists `sku=A,size=S|sku=B,size=L`.
fn listed(cell: &str) -> impl Iterator<Item = &str> {
    cell.split(['|', ','])
        .filter_map(|part| part.strip_prefix("sku="))
}

/// The rows by all that they may be called. WooCommerce writes `id:12` for a parent with no SKU.
fn names<'a>(rows: &'a Rows, keys: &[usize]) -> HashMap<Cow<'a, str>, usize> {
    let mut names = HashMap::new();
    for &slot in keys {
        for (row, text) in (0..rows.len()).filter_map(|row| Some((row, value(rows, row, slot)?))) {
            if keys.last() == Some(&slot) {
                names.entry(format!("id:{text}").into()).or_insert(row);
            }
            names.entry(text).or_insert(row);
        }
    }
    names
}

//! Reading a results sheet back: what its writer did to the cells, and how that is undone.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Record, RecordBuffer, Shape};
use crate::Error;
use crate::cell::{Kind, is_digits};
use crate::error::quoted;
use crate::header::{Header, Name};

/// Says what plain text cannot, as in `json:tags decimal:weight extra`: `tags` holds JSON, `weight`
/// a number with a decimal point, and the row had more cells than its header.
pub const MARKS: &str = "renderonce_cells";

/// Goes before a name of the matrix, for the column of its values.
pub const MATRIX_PREFIX: &str = "renderonce_matrix_";

/// The name under which an export keeps a column of an earlier export, such as `renderonce_urls`,
/// that this campaign's items are made from. The plain name goes to the new results.
pub fn kept_name(name: &str, campaign: &str) -> String {
    format!("{name}_read_by_{campaign}")
}

/// Gives the columns with this campaign's [`kept_name`] their plain names back, and tells so.
pub fn restore_inputs(header: &mut Header, campaign: &str) -> Option<String> {
    let (suffix, mut restored) = (kept_name("", campaign), Vec::new());
    for (column, kept) in header.names.clone().into_iter().enumerate() {
        let Some(plain) = kept
            .written
            .strip_suffix(&suffix)
            .filter(|_| kept.is_added())
        else {
            continue;
        };
        let plain = Name::new(plain);
        // A swap, so that the header still has every name that makes it a results sheet's.
        if let [results] = plain.among(&header.names)[..] {
            header.names[results] = kept.clone();
        }
        restored.push(format!(
            "{} is read from {}",
            quoted(&plain.written),
            quoted(&kept.written)
        ));
        header.names[column] = plain;
    }
    (!restored.is_empty()).then(|| {
        format!(
            "{}, since a campaign of this name exported {}",
            restored.join(", "),
            header.file
        )
    })
}

/// Makes a CSV cell safe to open in a spreadsheet, by putting an apostrophe before whatever would
/// be taken for a formula. Reading a file with a `renderonce_status` column undoes it.
///
/// ```
/// use renderonce_table::table::marks::defuse;
///
/// assert_eq!(defuse("=1+1"), "'=1+1");
/// assert_eq!(defuse("'=1+1"), "''=1+1");
/// assert_eq!(defuse("-12.50"), "-12.50");
/// ```
pub fn defuse(cell: &str) -> Cow<'_, str> {
    if is_live(cell) {
        Cow::Owned(format!("'{cell}"))
    } else {
        Cow::Borrowed(cell)
    }
}

/// Apostrophes are looked through, so that a cell which came with one keeps it.
fn is_live(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'');
    let is_negative_number = cell
        .strip_prefix('-')
        .is_some_and(|number| number.splitn(2, ['.', ',']).all(is_digits));
    cell.starts_with(['\t', '\r'])
        || (cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative_number)
}

fn undo_defuse(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| is_live(rest))
        .unwrap_or(cell)
}

/// The catalog's own columns, each with what a mark calls it: its name, so that columns may be
/// moved, and a count where names repeat.
pub fn labels(header: &Header) -> Vec<(usize, String)> {
    let mut counts = HashMap::new();
    let own = header
        .names
        .iter()
        .enumerate()
        .filter(|(_, name)| !name.is_added());
    own.map(|(column, name)| {
        let name = name.in_expressions();
        let count = *counts
            .entry(name)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        (
            column,
            if count == 1 {
                name.to_owned()
            } else {
                format!("{name}#{count}")
            },
        )
    })
    .collect()
}

/// How to read a results sheet back.
pub struct Marks {
    column: Option<usize>,
    labels: HashMap<String, usize>,
    is_defused: bool,
}

impl Marks {
    /// `None` for any other file. Restores the header's own names.
    pub fn find(header: &mut Header, is_delimited: bool) -> Option<Self> {
        if !header.is_of_results() {
            return None;
        }
        for name in header.names.iter_mut().filter(|_| is_delimited) {
            *name = Name::new(undo_defuse(&name.written));
        }
        let column = header
            .names
            .iter()
            .position(|name| name.in_expressions() == MARKS);
        let labels = labels(header)
            .into_iter()
            .map(|(column, label)| (label, column))
            .collect();
        Some(Self {
            column,
            labels,
            is_defused: is_delimited,
        })
    }

    pub fn restore<'a>(
        &self,
        record: Record<'_>,
        header: &Header,
        restored: &'a mut RecordBuffer,
    ) -> Result<Record<'a>, Error> {
        restored.clear();
        let mut set = |column: usize, kind: Option<Kind>| {
            let cell = record.cell(column);
            let text = if self.is_defused {
                undo_defuse(&cell.text)
            } else {
                &cell.text
            };
            match kind.unwrap_or(cell.kind) {
                // A spreadsheet saves `true` as `TRUE`.
                Kind::Json if text.len() <= 5 && !text.contains('"') => {
                    restored.set(column, &text.to_lowercase(), Kind::Json)
                }
                kind => restored.set(column, text, kind),
            }
        };
        (0..record.len()).for_each(|column| set(column, None));
        let marks = self
            .column
            .map(|column| record.cell(column).text)
            .unwrap_or_default();
        let mut shape = Shape::Sound;
        for mark in marks.split_whitespace() {
            let (word, name) = mark.split_once(':').unwrap_or((mark, ""));
            match (word, self.labels.get(name).copied()) {
                ("json", Some(column)) => set(column, Some(Kind::Json)),
                ("decimal", Some(column)) => set(column, Some(Kind::Decimal)),
                _ if let Some((marked, _)) =
                    Shape::MARKS.iter().find(|(_, known)| *known == word) =>
                {
                    shape = *marked
                }
                // The column has been deleted since.
                ("json" | "decimal", None) => {}
                _ => {
                    return Err(Error::at(
                        &header.file,
                        record.line,
                        format!("{} in `{MARKS}` means nothing here", quoted(mark)),
                    )
                    .with_hint("export the results again, and leave that column as it is"));
                }
            }
        }
        Ok(Record {
            shape,
            ..restored.record(record.line)
        })
    }
}

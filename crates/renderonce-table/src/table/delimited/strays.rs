//! Telling a cell of several lines from rows that a stray quote has run together.
//!
//! A file that quotes nothing may start a title with `"`, and end a later one with an inch mark.
//! That is valid CSV, so only the lines inside the cell can tell: each of them is a whole row.

use crate::table::Record;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Swallowing {
    /// Worth a note, but a valid row must not be made invalid on a guess.
    Possible,
    Evident,
}

/// `width` is the header's.
pub(super) fn swallowing(record: Record<'_>, delimiter: u8, width: usize) -> Option<Swallowing> {
    (0..record.len())
        .filter_map(|column| judge(record, column, delimiter.into(), width))
        .max()
}

fn judge(record: Record<'_>, column: usize, delimiter: char, width: usize) -> Option<Swallowing> {
    let raw = |column: usize| &record.text[record.spans[column].range.clone()];
    let cell = raw(column);
    memchr::memchr2(b'\n', b'\r', cell.as_bytes())?;
    let delimiters = memchr::memchr_iter(delimiter as u8, cell.as_bytes());
    let count = delimiters.clone().count();
    // In prose a comma has a space behind it, and between cells it has none.
    let is_spaced = delimiter == '\t'
        || (record.len() > 1
            && (1..record.len()).all(|column| {
                let start = record.spans[column].range.start;
                raw(column).starts_with(' ') || record.text[..start].ends_with(" \"")
            }));
    let spaced = delimiters
        .filter(|&at| cell.as_bytes().get(at + 1) == Some(&b' '))
        .count();
    if count == 0 || count < width / 2 || (!is_spaced && spaced * 2 > count) {
        return None;
    }

    let lines = cell.split(['\n', '\r']).filter(|line| !line.is_empty());
    let mut rows: Vec<Vec<&str>> = lines.map(|line| line.split(delimiter).collect()).collect();
    rows.first_mut()?.splice(..0, (0..column).map(raw));
    rows.last_mut()?.extend((column + 1..record.len()).map(raw));
    if rows.len() < 2 || rows.iter().any(|row| !(2..=width).contains(&row.len())) {
        return None;
    }
    let cells: usize = rows.iter().map(Vec::len).sum();
    // Some programs leave out the blank cells at a line's end, but not most of a row.
    if cells * 4 <= rows.len() * width * 3 {
        return None;
    }
    let are_plainly_rows = cells == rows.len() * width && columns_agree(&rows, width);
    let is_chance = delimiter != '\t' && (rows.len() == 2 || width == 2) && !are_plainly_rows;
    Some(if is_chance {
        Swallowing::Possible
    } else {
        Swallowing::Evident
    })
}

/// Whether no column mixes numbers with words, and one has a code or a number in every row.
fn columns_agree(rows: &[Vec<&str>], width: usize) -> bool {
    let cells = |column: usize| rows.iter().map(move |row| row[column].trim());
    let is_number = |cell: &str| {
        cell.bytes()
            .all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
    };
    let is_uniform = |column| {
        let filled = || cells(column).filter(|cell| !cell.is_empty());
        filled().all(is_number) || !filled().any(is_number)
    };
    let has_digits = |column| cells(column).all(|cell| cell.contains(|c: char| c.is_ascii_digit()));
    (0..width).all(is_uniform) && (0..width).any(has_digits)
}

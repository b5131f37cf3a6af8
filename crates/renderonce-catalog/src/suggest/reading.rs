//! The settings under which the file reads as its author meant it.

use std::path::Path;

use super::Suggestion;
use super::roles::{self, GUIDANCE};
use super::sample::Sample;
use super::shops::{Shop, WOOCOMMERCE};
use crate::error::quoted;
use crate::number::looks_like_number;
use crate::{Error, Quotes, cell};

/// How many rows below the header may be guidance for whoever fills the sheet in.
const MOST_GUIDE_ROWS: usize = 6;

/// Sets `quotes`, `sheet`, `rows`, `header_row`, `first_row` and `unescape`, and samples the file so.
pub(super) fn settle(folder: &Path, suggestion: &mut Suggestion) -> Result<Sample, Error> {
    let mut sample = settle_quotes(folder, suggestion)?;
    let Suggestion {
        source, reasons, ..
    } = suggestion;
    source.sheet.clone_from(&sample.sheet);
    source.rows = sample.rows_under.clone().or(source.rows.take());
    reasons.extend(
        source
            .sheet
            .iter()
            .map(|sheet| format!("The rows are on the sheet {}.", quoted(sheet))),
    );
    reasons.extend(
        sample
            .rows_under
            .iter()
            .map(|rows| format!("The rows are read from {}.", quoted(rows))),
    );

    if let Some(layout) = sample.layout {
        (source.header_row, source.first_row) = (Some(layout.header_row), Some(layout.first_row));
        reasons.push(format!(
            "It is one of Amazon's templates, whose products start on line {}.",
            layout.first_row
        ));
    } else if let Some(line) = last_guide_line(&sample) {
        source.first_row = Some(line + 1);
        reasons.push(format!(
            "`first_row` passes over the lines up to {line}, which describe the columns."
        ));
    }
    if source.first_row.is_some() {
        sample = Sample::take(folder, source)?;
    }
    if sample.header.line > 1 && sample.has_header_row {
        reasons.push(format!("The header is on line {}.", sample.header.line));
    }

    let shop = Shop::of(&sample).map(|shop| shop.name);
    reasons.splice(
        ..0,
        shop.map(|shop| format!("The columns are those of a {shop} export.")),
    );
    if sample.has_header_row && (shop == Some(WOOCOMMERCE) || has_escapes(&sample)) {
        source.unescape = Some(true);
        reasons.push(
            "The shop writes `\\n` for a line break, or `'` before a leading + or -. `unescape` undoes that."
                .into(),
        );
        sample = Sample::take(folder, source)?;
    }
    Ok(sample)
}

/// Takes another way to read quotes only if the usual one fails, and that one leaves no doubt.
fn settle_quotes(folder: &Path, suggestion: &mut Suggestion) -> Result<Sample, Error> {
    let usual = Sample::take(folder, &suggestion.source);
    let has_failed = match &usual {
        Ok(sample) => sample.whole.swallowing_rows + sample.whole.escaped_rows > 0,
        Err(error) => error.setting() == Some("catalog.quotes"),
    };
    let others = [
        (
            Quotes::Backslash,
            "The file writes a quote inside a cell with a backslash, so `quotes` says so.",
        ),
        (
            Quotes::None,
            "The file quotes no cell, though some start with a quote, so `quotes` says so.",
        ),
    ];
    for (quotes, reason) in others.into_iter().filter(|_| has_failed) {
        let source = crate::Source {
            quotes: Some(quotes),
            ..suggestion.source.clone()
        };
        let Ok(sample) = Sample::take(folder, &source) else {
            continue;
        };
        let is_better = match quotes {
            Quotes::None => !sample.whole.has_quotes_left,
            _ => usual
                .as_ref()
                .map_or(true, |usual| usual.whole.swallowing_rows == 0),
        };
        if is_better && sample.whole.too_wide_rows == 0 {
            suggestion.source = source;
            suggestion.reasons.push(reason.into());
            return Ok(sample);
        }
    }
    usual
}

/// Marketplaces' templates put rows such as "Required" or a second header above the products.
fn last_guide_line(sample: &Sample) -> Option<u64> {
    let rows = &sample.rows;
    let leading = MOST_GUIDE_ROWS.min(rows.len().saturating_sub(1));
    let texts = |row| {
        let texts = sample
            .filled()
            .map(move |column| (column, rows.cell(row, column).text));
        texts.filter(|(_, text)| !text.is_empty())
    };
    let is_guidance = |row| {
        let says_so = |text: &str| {
            roles::words(text)
                .first()
                .is_some_and(|word| GUIDANCE.split_whitespace().any(|known| known == word))
        };
        let count = texts(row).filter(|(_, text)| says_so(text)).count();
        count >= 2 && count * 2 > texts(row).count()
    };
    // Words in every column that holds numbers from then on.
    let is_another_header = |row: usize| {
        let has_numbers = |column| {
            let below = (row + 1..rows.len()).map(|row| rows.cell(row, column).text);
            let mut below = below.filter(|text| !text.is_empty()).peekable();
            below.peek().is_some() && below.all(|text| looks_like_number(&text))
        };
        let numeric: Vec<usize> = sample
            .filled()
            .filter(|&column| has_numbers(column))
            .collect();
        let is_words = |&column: &usize| {
            let text = rows.cell(row, column).text;
            text.starts_with(char::is_alphabetic) && !text.contains(|c: char| c.is_ascii_digit())
        };
        let has_no_digit =
            texts(row).all(|(_, text)| !text.starts_with(|c: char| c.is_ascii_digit()));
        numeric.len() >= 2 && numeric.iter().all(is_words) && has_no_digit
            // A product whose numbers are all unknown repeats one word, such as `n/a`.
            && rows.cell(row, numeric[0]).text != rows.cell(row, numeric[1]).text
    };
    let has_guidance = (0..leading).any(is_guidance);
    let is_guide =
        |&row: &usize| is_guidance(row) || ((row == 0 || has_guidance) && is_another_header(row));
    (0..leading)
        .rfind(is_guide)
        .map(|row| rows.line(row))
        .filter(|_| sample.has_header_row)
}

/// Not if a cell has a `\n` that is no escape, as a Windows path may.
fn has_escapes(sample: &Sample) -> bool {
    let cells = || sample.filled().flat_map(|column| sample.cells(column));
    cells().any(|cell| cell::looks_escaped(&cell.text))
        && cells()
            .all(|cell| cell::looks_escaped(&cell.text) || cell::unescape(&cell.text).is_none())
}

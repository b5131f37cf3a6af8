//! The settings under which the file reads as its author meant it.

use std::path::Path;

use renderonce_catalog::sample::{Sample, looks_like_number};
use renderonce_catalog::{Error, Quotes, Source, quoted};

use super::Suggestion;
use super::roles::{self, GUIDANCE, IDS, PRICE, TITLE};
use super::shops::{Shop, WOOCOMMERCE};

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

    if let Some((header_row, first_row)) = sample.layout {
        (source.header_row, source.first_row) = (Some(header_row), Some(first_row));
        reasons.push(format!(
            "It is one of Amazon's templates, whose products start on line {}.",
            first_row
        ));
    } else if let Some(line) = last_guide_line(&sample) {
        source.first_row = Some(line + 1);
        reasons.push(format!(
            "`first_row` passes over the lines up to {line}, which describe the columns."
        ));
    }
    if source.first_row.is_some() {
        sample = take_sample(folder, source)?;
    }
    if sample.header().1 > 1 && sample.has_header_row {
        reasons.push(format!("The header is on line {}.", sample.header().1));
    }

    let shop = Shop::of(&sample).map(|shop| shop.name);
    reasons.splice(
        ..0,
        shop.map(|shop| format!("The columns are those of a {shop} export.")),
    );
    if sample.has_header_row && (shop == Some(WOOCOMMERCE) || sample.has_escapes()) {
        source.unescape = Some(true);
        reasons.push(
            "The shop writes `\\n` for a line break, or `'` before a leading + or -. `unescape` undoes that."
                .into(),
        );
        sample = take_sample(folder, source)?;
    }
    Ok(sample)
}

/// Takes another way to read quotes only if the usual one fails, and that one leaves no doubt.
fn settle_quotes(folder: &Path, suggestion: &mut Suggestion) -> Result<Sample, Error> {
    let usual = take_sample(folder, &suggestion.source);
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
        let mut source = suggestion.source.clone();
        source.quotes = Some(quotes);
        let Ok(sample) = take_sample(folder, &source) else {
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
    let leading = MOST_GUIDE_ROWS.min(sample.height().saturating_sub(1));
    let texts = |row| {
        let texts = sample
            .filled()
            .map(move |column| (column, sample.text(row, column)));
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
            let below = (row + 1..sample.height()).map(|row| sample.text(row, column));
            let mut below = below.filter(|text| !text.is_empty()).peekable();
            below.peek().is_some() && below.all(|text| looks_like_number(&text))
        };
        let numeric: Vec<usize> = sample
            .filled()
            .filter(|&column| has_numbers(column))
            .collect();
        let is_words = |&column: &usize| {
            let text = sample.text(row, column);
            text.starts_with(char::is_alphabetic) && !text.contains(|c: char| c.is_ascii_digit())
        };
        let has_no_digit =
            texts(row).all(|(_, text)| !text.starts_with(|c: char| c.is_ascii_digit()));
        numeric.len() >= 2 && numeric.iter().all(is_words) && has_no_digit
            // A product whose numbers are all unknown repeats one word, such as `n/a`.
            && sample.text(row, numeric[0]) != sample.text(row, numeric[1])
    };
    let has_guidance = (0..leading).any(is_guidance);
    let is_guide =
        |&row: &usize| is_guidance(row) || ((row == 0 || has_guidance) && is_another_header(row));
    (0..leading)
        .rfind(is_guide)
        .map(|row| sample.line(row))
        .filter(|_| sample.has_header_row)
}

pub(super) fn take_sample(folder: &Path, source: &Source) -> Result<Sample, Error> {
    let title = [TITLE.names, TITLE.words, "description"];
    Sample::take(
        folder,
        source,
        &[&[IDS], &title, &[PRICE.names, PRICE.words]],
        roles::is_total,
    )
}

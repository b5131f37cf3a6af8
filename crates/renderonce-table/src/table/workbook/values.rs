//! A workbook's typed values as text, the same from every kind of workbook.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime};

use crate::cell::{Cell, Kind};

/// Past this, a float no longer holds every integer.
const EXACT: f64 = (1_u64 << 53) as f64;

pub(super) fn text<'a>(text: impl Into<Cow<'a, str>>) -> Cell<'a> {
    Cell {
        text: text.into(),
        kind: Kind::Text,
    }
}

pub(super) fn cell<'a>(value: &'a DataRef<'_>, mask: Option<&Mask>) -> Cell<'a> {
    match value {
        DataRef::Empty => Cell::default(),
        DataRef::String(string) | DataRef::DurationIso(string) => text(string),
        DataRef::SharedString(string) => text(*string),
        DataRef::Int(whole) => number(*whole as f64, mask),
        DataRef::Float(float) => number(*float, mask),
        DataRef::Bool(value) => boolean(*value),
        DataRef::DateTime(moment) => text(date_time(moment)),
        DataRef::DateTimeIso(iso) => text(iso_date_time(iso)),
        DataRef::Error(error) => error_value(error.to_string()),
    }
}

/// As a spreadsheet saves it to CSV.
pub(super) fn boolean(value: bool) -> Cell<'static> {
    text(if value { "TRUE" } else { "FALSE" })
}

/// An error that we have no name for must still be taken for one.
pub(super) fn error_value(shown: String) -> Cell<'static> {
    if crate::cell::damage(&shown).is_some() {
        text(shown)
    } else {
        text("#ERROR!")
    }
}

pub(super) fn number(value: f64, mask: Option<&Mask>) -> Cell<'static> {
    if !value.is_finite() {
        return text("#NUM!");
    }
    if value.abs() >= EXACT {
        // In the form that makes a row invalid, since the last digits are gone.
        return text(format!("{value:E}").replace('E', "E+"));
    }
    // A spreadsheet shows fifteen digits, which hides the noise in 0.1 + 0.2.
    let value = if value.fract() == 0.0 {
        value
    } else {
        format!("{value:.14e}").parse().unwrap_or(value)
    };
    if value.fract() != 0.0 {
        return Cell {
            text: value.to_string().into(),
            kind: Kind::Decimal,
        };
    }
    let digits = (value as i64).to_string();
    text(
        mask.filter(|_| value >= 0.0)
            .map_or(digits.clone(), |mask| mask.apply(&digits)),
    )
}

fn date_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        let seconds = (days.abs() * 86_400.0).round() as u64;
        return format!(
            "{}{:02}:{:02}:{:02}",
            if days < 0.0 { "-" } else { "" },
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    // Past the year 9999, or before the epoch, a spreadsheet shows this too.
    if !(1.0..2_958_466.0).contains(&days) {
        return "########".into();
    }
    let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
    iso_date_time(&format!(
        "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"
    ))
    .to_owned()
}

/// To the second, and without the time at midnight.
pub(super) fn iso_date_time(iso: &str) -> &str {
    let iso = iso.split(['.', 'Z']).next().unwrap_or(iso);
    iso.strip_suffix("T00:00:00").unwrap_or(iso)
}

/// A number format that makes a code of a whole number: `00000`, `000-0000` or `"SKU-"0000`.
///
/// Any other format is only a way to show an amount, and restyling a sheet must change no key.
#[derive(Clone)]
pub(super) struct Mask(Vec<Option<char>>);

impl Mask {
    pub(super) fn parse(format: &str) -> Option<Self> {
        let mut places = Vec::new();
        let mut chars = format.chars();
        while let Some(c) = chars.next() {
            match c {
                ';' => break,
                '0' => places.push(None),
                '#' if places.is_empty() => {}
                '-' | ' ' => places.push(Some(c)),
                '\\' => places.push(Some(chars.next()?)),
                '"' => places.extend(chars.by_ref().take_while(|&c| c != '"').map(Some)),
                // Padding as wide as the next character, and a colour or locale.
                '_' => _ = chars.next(),
                '[' => _ = chars.find(|&c| c == ']'),
                _ => return None,
            }
        }
        (places.iter().filter(|place| place.is_none()).count() > 1).then_some(Self(places))
    }

    fn apply(&self, digits: &str) -> String {
        let count = self.0.iter().filter(|place| place.is_none()).count();
        let digits = format!("{digits:0>count$}");
        // The first place takes whatever the others have no room for.
        let (mut rest, mut width) = (digits.as_str(), digits.len() - count + 1);
        let mut shown = String::new();
        for place in &self.0 {
            match place {
                Some(literal) => shown.push(*literal),
                None => {
                    shown.push_str(&rest[..width]);
                    (rest, width) = (&rest[width..], 1);
                }
            }
        }
        shown
    }
}

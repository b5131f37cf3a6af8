//! Dates as people write them, to ISO 8601.

use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use crate::cell::{is_digits, trim};
use crate::error::quoted;
use crate::template::value::{self, refusal};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, PartialEq)]
struct Date {
    year: u32,
    month: u32,
    day: u32,
}

pub(super) fn filter(input: &Value, options: Kwargs) -> Result<String, Error> {
    let order = match value::named::<&str>(&options, "order")?
        .map(str::to_lowercase)
        .as_deref()
    {
        None => None,
        Some("dmy") => Some(Order::Dmy),
        Some("mdy") => Some(Order::Mdy),
        Some("ymd") => Some(Order::Ymd),
        Some(_) => return Err(refusal("`order` is \"dmy\", \"mdy\" or \"ymd\"")),
    };
    let format = value::named::<&str>(&options, "format")?;
    options.assert_all_used()?;
    parse(&value::text(input)?, order)
        .and_then(|date| date.format(format.unwrap_or("%Y-%m-%d")))
        .map_err(refusal)
}

/// Whether `date` may be able to read the text.
pub fn looks_like_date(text: &str) -> bool {
    [Order::Dmy, Order::Mdy]
        .into_iter()
        .any(|order| parse(text, Some(order)).is_ok())
}

fn parse(text: &str, order: Option<Order>) -> Result<Date, String> {
    let refuse = || format!("{} is not a date: write it like 2026-11-27", quoted(text));
    let ambiguous = || {
        format!(
            "{} is ambiguous: say which part comes first with `date(order=\"dmy\")`, \"mdy\" or \"ymd\"",
            quoted(text)
        )
    };
    if text.len() == 5 && is_digits(text) {
        return Err(format!(
            "{} is a spreadsheet's count of days, not a date: format the column as dates and save again",
            quoted(text)
        ));
    }
    let parts = parts(without_time(trim(text)).ok_or_else(refuse)?).ok_or_else(refuse)?;
    let read = |order: Order| Date::read(parts, order);
    let [first, _, last] = parts;
    let named = parts.iter().position(|part| !is_digits(part));
    if first.len() == 4 && is_digits(first) {
        return read(Order::Ymd).ok_or_else(refuse);
    }
    match (named, order) {
        (Some(0), _) => read(Order::Mdy),
        (Some(_), _) if last.len() == 4 => read(Order::Dmy),
        (Some(_), Some(Order::Mdy)) => read(Order::Dmy),
        (_, Some(order)) => read(order),
        (_, None) => {
            let mut readings = [Order::Dmy, Order::Mdy, Order::Ymd]
                .into_iter()
                .filter_map(read);
            let date = readings.next();
            if readings.any(|other| Some(other) != date) {
                return Err(ambiguous());
            }
            date
        }
    }
    .ok_or_else(refuse)
}

/// The date is taken as it is written: a time of day and its zone never move it.
fn without_time(text: &str) -> Option<&str> {
    let Some((before, after)) = text.split_once(':') else {
        return Some(text);
    };
    let date = before.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_time = (1..=2).contains(&(before.len() - date.len()))
        && after.get(..2).is_some_and(is_digits)
        // A second time would make it a range, such as a sale's start and end.
        && after.len() <= 30
        && !after.contains('/');
    date.strip_suffix(['T', ' ']).filter(|_| is_time)
}

/// The day, month and year in their written order, without a weekday or an ordinal's ending.
fn parts(text: &str) -> Option<[&str; 3]> {
    if text.len() == 8 && is_digits(text) {
        return (text.starts_with("19") || text.starts_with('2'))
            .then(|| [&text[..4], &text[4..6], &text[6..]]);
    }
    let words = text.split([' ', '\u{A0}', '-', '/', '.', ',', '年', '月', '日']);
    let mut words = words
        .filter(|&word| !matches!(word, "" | "of" | "at") && name_among(word, &WEEKDAYS).is_none())
        .map(|word| {
            let number = ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|ending| word.strip_suffix(ending));
            number.filter(|number| is_digits(number)).unwrap_or(word)
        });
    let parts = [words.next()?, words.next()?, words.next()?];
    words.next().is_none().then_some(parts)
}

/// From 1, for a name or three or more of its first letters.
fn name_among(word: &str, names: &[&str]) -> Option<u32> {
    let fits = |name: &&str| {
        word.len() >= 3
            && name
                .get(..word.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.iter().position(fits).map(|place| place as u32 + 1)
}

impl Date {
    fn read([a, b, c]: [&str; 3], order: Order) -> Option<Self> {
        let (year, month, day) = match order {
            Order::Dmy => (c, b, a),
            Order::Mdy => (c, a, b),
            Order::Ymd => (a, b, c),
        };
        let number = |part: &str, longest| {
            (is_digits(part) && part.len() <= longest).then(|| part.parse::<u32>().ok())?
        };
        // Two digits are read as POSIX reads them, which does not depend on today.
        let year = match (year.len(), number(year, 4)?) {
            (4, year @ 1000..) => year,
            (2, year @ ..69) => 2000 + year,
            (2, year) => 1900 + year,
            _ => return None,
        };
        let month = number(month, 2).or_else(|| name_among(month, &MONTHS))?;
        let is_leap =
            year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = match month {
            2 => 28 + u32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => return None,
        };
        let day = number(day, 2).filter(|day| (1..=days).contains(day))?;
        Some(Self { year, month, day })
    }

    fn format(self, mut pattern: &str) -> Result<String, String> {
        let name = MONTHS[self.month as usize - 1];
        let mut out = String::new();
        while let Some((before, rest)) = pattern.split_once('%') {
            let (code, after) = rest
                .split_at_checked(if rest.starts_with('-') { 2 } else { 1 })
                .unwrap_or_default();
            out += before;
            out += &match code {
                "Y" => self.year.to_string(),
                "y" => format!("{:02}", self.year % 100),
                "m" => format!("{:02}", self.month),
                "-m" => self.month.to_string(),
                "d" => format!("{:02}", self.day),
                "-d" => self.day.to_string(),
                "B" => name.to_owned(),
                "b" => name[..3].to_owned(),
                "%" => "%".to_owned(),
                _ => {
                    return Err(
                        "a date's `format` may hold %Y, %y, %m, %-m, %d, %-d, %B, %b and %%".into(),
                    );
                }
            };
            pattern = after;
        }
        Ok(out + pattern)
    }
}

//! Numbers as people write them. Digits are kept as digits, so nothing is rounded on the way.

mod currency;

use self::currency::Currencies;
use crate::cell::{is_digits, trim};
use crate::error::quoted;

/// Longer than any real number, and short enough that no work on it matters.
const LONGEST: usize = 400;

#[derive(Debug, PartialEq)]
pub(crate) struct Decimal {
    is_negative: bool,
    /// No zeros in front, so it is empty below one.
    whole: String,
    /// No zeros behind.
    fraction: String,
}

/// Reads a number. Without a decimal `mark`, one that could be read two ways is refused.
pub(crate) fn parse(text: &str, mark: Option<char>) -> Result<Decimal, String> {
    parse_with(text, mark, Currencies::Any)
}

/// Whether a text that nobody has called a number is to be treated as one.
pub fn looks_like_number(text: &str) -> bool {
    text.contains(char::is_numeric)
        && ['.', ',']
            .into_iter()
            .any(|mark| parse_with(text, Some(mark), Currencies::Common).is_ok())
}

/// Whether `number` reads the text, with one decimal mark or the other.
pub fn is_amount(text: &str) -> bool {
    ['.', ',']
        .into_iter()
        .any(|mark| parse(text, Some(mark)).is_ok())
}

fn parse_with(text: &str, mark: Option<char>, currencies: Currencies) -> Result<Decimal, String> {
    // East Asian keyboards type the full-width forms of ASCII.
    let narrowed = |c: char| {
        u32::from(c)
            .checked_sub(0xFEE0)
            .filter(|code| (0x21..0x7F).contains(code))
            .and_then(char::from_u32)
    };
    if !text.is_ascii() && text.chars().any(|c| narrowed(c).is_some()) {
        return parse_with(
            &text
                .chars()
                .map(|c| narrowed(c).unwrap_or(c))
                .collect::<String>(),
            mark,
            currencies,
        );
    }
    let refuse = || {
        let told = mark
            .map(|mark| format!(" with `{mark}` for its decimal mark"))
            .unwrap_or_default();
        format!(
            "{} is not a number{told}: correct the cell, or take the rest away with `replace`",
            quoted(text)
        )
    };
    let (is_negative, body) = undress(text, currencies)
        .filter(|_| text.len() <= LONGEST)
        .ok_or_else(refuse)?;
    let (body, exponent) = match body.split_once(['e', 'E']) {
        Some((body, exponent)) => (
            body,
            exponent
                .parse::<i16>()
                .ok()
                .filter(|it| it.unsigned_abs() <= 330)
                .ok_or_else(refuse)?,
        ),
        None => (body, 0),
    };
    let mark = match mark {
        Some(mark) => mark,
        None if exponent == 0 && is_ambiguous(body) => {
            return Err(format!(
                "{} is ambiguous, since its mark may set off decimals or thousands: write `number(decimal=\".\")` or `number(decimal=\",\")`",
                quoted(text)
            ));
        }
        None => evident_mark(body),
    };
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    if !(fraction.is_empty() || is_digits(fraction)) || (whole.is_empty() && fraction.is_empty()) {
        return Err(refuse());
    }
    let mut digits = ungroup(whole).ok_or_else(refuse)?;
    let point = digits.len() as isize + isize::from(exponent);
    digits.push_str(fraction);
    Ok(Decimal::new(is_negative, digits, point))
}

/// Takes off the sign and the currency, in any order: `-$5`, `$-5`, `($5)`, `5- EUR`.
fn undress(text: &str, currencies: Currencies) -> Option<(bool, &str)> {
    let text = trim(text);
    let first = text.find(|c: char| c.is_ascii_digit())?;
    let last = text.rfind(|c: char| c.is_ascii_digit())?;
    let (mut before, mut after) = (&text[..first], &text[last + 1..]);
    // The point of `.5` is the number's, and that of `kr.5` or `S/.5` is not.
    if let Some(rest) = before
        .strip_suffix(['.', ','])
        .filter(|rest| !rest.ends_with(|c: char| c.is_alphabetic() || c == '/'))
    {
        before = rest;
    }
    let body = &text[before.len()..=last];
    if before.is_empty() && after.is_empty() {
        return Some((false, body));
    }
    // `49,-` is how much of Europe writes a whole price.
    after = [",-", ".-", ",–", ".–"]
        .iter()
        .find_map(|dash| after.strip_prefix(dash))
        .unwrap_or(after);
    let is_sign = |c: char| matches!(c, '+' | '-' | '−' | '–' | '(' | ')');
    let signs = |side: &str| {
        side.chars()
            .filter(|&c| is_sign(c))
            .collect::<String>()
            .replace(['−', '–'], "-")
    };
    let is_negative = match (signs(before).as_str(), signs(after).as_str()) {
        ("" | "+", "") => false,
        ("-", "") | ("", "-") | ("(", ")") => true,
        _ => return None,
    };
    let [before, after] =
        [before, after].map(|side| side.trim_matches(|c: char| is_sign(c) || c.is_whitespace()));
    (currencies.has(before, true) && currencies.has(after, false)).then_some((is_negative, body))
}

/// `1,234` and `12.500`, but not `0.125` or `1234.567`.
fn is_ambiguous(body: &str) -> bool {
    body.split_once(['.', ',']).is_some_and(|(left, right)| {
        is_digits(left)
            && left.len() <= 3
            && !left.starts_with('0')
            && is_digits(right)
            && right.len() == 3
    })
}

/// The last mark is the decimal one, unless it is there twice.
fn evident_mark(body: &str) -> char {
    match body.chars().rfind(|c| matches!(c, '.' | ',')) {
        Some('.') if body.matches('.').count() > 1 => ',',
        Some(',') if body.matches(',').count() == 1 => ',',
        _ => '.',
    }
}

/// The digits of `1,234,567`, `1 234 567`, `1'234'567` or India's `12,34,567`.
fn ungroup(whole: &str) -> Option<String> {
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        return Some(whole.to_owned());
    };
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = &groups[..] else {
        return None;
    };
    let is_grouped = (matches!(
        separator,
        '.' | ',' | ' ' | '\'' | '’' | '\u{A0}' | '\u{2009}' | '\u{202F}'
    )) && groups.iter().all(|group| is_digits(group))
        && first.len() <= 3
        && !first.starts_with('0')
        && last.len() == 3
        && (middle.iter().all(|group| group.len() == 3)
            || (separator == ',' && middle.iter().all(|group| group.len() == 2)));
    is_grouped.then(|| groups.concat())
}

impl Decimal {
    /// `point` is how many of the digits stand before the decimal point.
    fn new(is_negative: bool, mut digits: String, point: isize) -> Self {
        if point < 0 {
            digits.insert_str(0, &"0".repeat(point.unsigned_abs()));
        }
        let point = point.max(0).unsigned_abs();
        digits.extend(std::iter::repeat_n('0', point.saturating_sub(digits.len())));
        let fraction = digits[point..].trim_end_matches('0').to_owned();
        digits.truncate(point);
        digits.drain(..digits.len() - digits.trim_start_matches('0').len());
        Self {
            is_negative: is_negative && !(digits.is_empty() && fraction.is_empty()),
            whole: digits,
            fraction,
        }
    }

    pub(crate) fn whole_part(self) -> Self {
        let point = self.whole.len() as isize;
        Self::new(self.is_negative, self.whole, point)
    }

    /// An integer for a whole value, kept exact or refused.
    pub(crate) fn to_json(&self) -> Result<serde_json::Number, String> {
        let sign = if self.is_negative { "-" } else { "" };
        let number = if self.fraction.is_empty() {
            [sign, "0", &self.whole]
                .concat()
                .parse()
                .ok()
                .and_then(serde_json::Number::from_i128)
        } else {
            [sign, "0", &self.whole, ".", &self.fraction]
                .concat()
                .parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
        };
        number.ok_or_else(|| {
            format!(
                "{} has too many digits for a number: send it as text",
                quoted(&self.whole)
            )
        })
    }

    /// Two decimals, with halves rounded away from zero as a spreadsheet does.
    pub(crate) fn to_money(&self) -> String {
        let mut cents = format!("0{}{:0<2.2}", self.whole, self.fraction).into_bytes();
        if self
            .fraction
            .as_bytes()
            .get(2)
            .is_some_and(|&digit| digit >= b'5')
        {
            for digit in cents.iter_mut().rev() {
                *digit = if *digit == b'9' { b'0' } else { *digit + 1 };
                if *digit != b'0' {
                    break;
                }
            }
        }
        let point = cents.len() as isize - 2;
        let rounded = Self::new(
            self.is_negative,
            cents.into_iter().map(char::from).collect(),
            point,
        );
        format!(
            "{}{:0>1}.{:0<2}",
            if rounded.is_negative { "-" } else { "" },
            rounded.whole,
            rounded.fraction
        )
    }
}

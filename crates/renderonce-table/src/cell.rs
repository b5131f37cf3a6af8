//! One cell: how it is tidied, and how to tell that a spreadsheet has damaged it.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::error::quoted;

/// Stands for a formula that has no stored result. As text, it survives a results sheet.
pub const UNCALCULATED: &str = "#UNCALCULATED!";

/// What spreadsheets write for a failed formula, in English and the commonest translations.
const ERROR_VALUES: &str = "#N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! \
    #ERROR! #FIELD! #BLOCKED! #CONNECT! #BUSY! #UNKNOWN! #DATA! #GETTING_DATA \
    #NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #NUL! #N/D #¡VALOR! #¡REF! #¡DIV/0! \
    #¿NOMBRE? #¡NUM! #VALOR! #NOME? #NÚM! #VALORE! #RIF! #N/B #WAARDE! #VERW! #NAAM? #DEEL/0! \
    #Н/Д #ЗНАЧ! #ССЫЛКА! #ИМЯ? #ДЕЛ/0!";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Text,
    /// Text to templates, but a workbook stored it as a number, so its point is a decimal point.
    Decimal,
    /// The canonical JSON of a number, a boolean, an array or an object.
    Json,
}

#[derive(Clone, Debug, Default)]
pub struct Cell<'a> {
    pub text: Cow<'a, str>,
    pub kind: Kind,
}

pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200B}' | '\u{FEFF}'))
}

/// Trimmed, NFC, no-break spaces as spaces, line ends as LF.
pub fn tidy(text: &str) -> Cow<'_, str> {
    let text = trim(text);
    // Everything below U+0300, whose first byte is 0xCC, is NFC already. U+00A0 starts with 0xC2.
    // A fold, unlike `any`, is compiled to vector instructions.
    let suspect = |byte: u8| (byte >= 0xCC) | (byte == 0xC2) | (byte == b'\r');
    if !text
        .bytes()
        .fold(false, |found, byte| found | suspect(byte))
    {
        return Cow::Borrowed(text);
    }
    let plain = |c| match c {
        '\r' => '\n',
        '\u{A0}' | '\u{2007}' | '\u{202F}' => ' ',
        other => other,
    };
    Cow::Owned(
        text.replace("\r\n", "\n")
            .chars()
            .map(plain)
            .nfc()
            .collect(),
    )
}

/// What follows the apostrophe that shops put before a cell which a spreadsheet would calculate.
fn defused(text: &str) -> Option<&str> {
    text.strip_prefix('\'')
        .filter(|rest| rest.starts_with(['=', '+', '-', '@', '\t', '\r']))
}

/// Undoes WooCommerce's escapes, in which `\n` is a line break and `\\n` stands for `\n`.
/// `None` if there are none.
pub fn unescape(text: &str) -> Option<String> {
    let rest = defused(text).or(text.contains("\\n").then_some(text))?;
    let parts: Vec<String> = rest
        .split("\\\\n")
        .map(|part| part.replace("\\n", "\n"))
        .collect();
    Some(parts.join("\\n"))
}

/// Whether [`unescape`] would change it, and it is no Windows path such as `photos\navy.png`.
pub fn looks_escaped(text: &str) -> bool {
    let is_extension = |end: &str| {
        (3..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let is_path = || {
        text.rsplit_once('.')
            .is_some_and(|(_, end)| is_extension(end))
    };
    defused(text).is_some() || (text.contains("\\n") && !is_path())
}

/// Why this text is not what its author wrote, with the cure. It reads on from a column's name.
pub fn damage(text: &str) -> Option<String> {
    let text = text.trim_ascii();
    let cause = if text == UNCALCULATED {
        return Some("holds a formula that was never calculated: open the workbook in a spreadsheet, recalculate it and save it".into());
    } else if is_error_value(text) {
        "a spreadsheet's error value: mend the formula, or clear the cell"
    } else if has_lost_digits(text) {
        "a number whose digits a spreadsheet has dropped: export the catalog again with that column as text"
    } else if !text.is_ascii() && text.contains('\u{FFFD}') {
        "where a character was lost to a wrong encoding: type it again, or export the catalog again as UTF-8"
    } else {
        return None;
    };
    Some(format!("holds {}, {cause}", quoted(text)))
}

fn is_error_value(text: &str) -> bool {
    if text.starts_with('#') {
        let too_narrow = text.len() >= 5 && text.bytes().all(|byte| byte == b'#');
        return too_narrow || ERROR_VALUES.split(' ').any(|value| value == text);
    }
    text.strip_prefix("Err:5")
        .is_some_and(|code| code.len() == 2 && is_digits(code))
}

/// `4.00638E+12`, `4,00638E+12`, `4.00638E12` or `4E+12`. No spreadsheet shortens fewer than
/// eight digits so, and `4E12` may well be a product's code.
fn has_lost_digits(text: &str) -> bool {
    let [
        b'1'..=b'9',
        rest @ ..,
        tens @ b'0'..=b'9',
        ones @ b'0'..=b'9',
    ] = text.as_bytes()
    else {
        return false;
    };
    let is_shortened = match rest {
        [b'E' | b'e', b'+'] => true,
        [b'.' | b',', digits @ .., b'E' | b'e', b'+'] | [b'.' | b',', digits @ .., b'E' | b'e'] => {
            digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    };
    is_shortened && [*tens, *ones] >= *b"07"
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

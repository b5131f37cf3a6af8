//! JSON as Python's `json.dumps(value, sort_keys=True, separators=(",", ":"))`
//! writes it. This is not RFC 8785: the order of members and the floats differ.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::{Number, Value};

use crate::{Error, NESTING_MAX};

/// The UTF-8 form of canonical JSON: Python's `ensure_ascii=False`.
///
/// ```
/// let value = serde_json::json!({"b": 1e16, "a": "é"});
/// assert_eq!(renderonce_keys::canonical(&value)?, r#"{"a":"é","b":1e+16}"#);
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn canonical(value: &Value) -> Result<String, Error> {
    let mut text = String::new();
    write_canonical(&mut text, value)?;
    Ok(text)
}

/// The ASCII form of canonical JSON: Python's default.
///
/// ```
/// assert_eq!(renderonce_keys::canonical_ascii(&"é".into())?, r#""\u00e9""#);
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn canonical_ascii(value: &Value) -> Result<String, Error> {
    Ok(ascii_form(&canonical(value)?).into_owned())
}

/// Appends [`canonical`] JSON to `text`.
pub fn write_canonical(text: &mut String, value: &Value) -> Result<(), Error> {
    write_value(text, value, 0)
}

/// Appends `string` as [`canonical`] JSON, quotes included.
pub fn write_string(text: &mut String, string: &str) {
    let needs_escape = |byte: u8| byte < 0x20 || byte == b'"' || byte == b'\\';
    text.push('"');
    // A fold has no early exit, so the compiler checks many bytes at a time.
    if !string.bytes().fold(false, |any, b| any | needs_escape(b)) {
        text.push_str(string);
    } else {
        for character in string.chars() {
            match character {
                '"' => text.push_str("\\\""),
                '\\' => text.push_str("\\\\"),
                '\n' => text.push_str("\\n"),
                '\r' => text.push_str("\\r"),
                '\t' => text.push_str("\\t"),
                '\u{8}' => text.push_str("\\b"),
                '\u{c}' => text.push_str("\\f"),
                ..' ' => write_escape(text, character),
                _ => text.push(character),
            }
        }
    }
    text.push('"');
}

/// The two forms differ only inside strings, and only there can a character
/// from U+007F up occur, so one form becomes the other without parsing.
pub(crate) fn ascii_form(utf8_form: &str) -> Cow<'_, str> {
    if utf8_form.is_ascii() && !utf8_form.contains('\u{7f}') {
        return Cow::Borrowed(utf8_form);
    }
    let mut text = String::with_capacity(utf8_form.len() * 2);
    for character in utf8_form.chars() {
        match character {
            ..'\u{7f}' => text.push(character),
            _ => write_escape(&mut text, character),
        }
    }
    Cow::Owned(text)
}

fn write_escape(text: &mut String, character: char) {
    for unit in character.encode_utf16(&mut [0; 2]) {
        let _ = write!(text, "\\u{unit:04x}");
    }
}

fn write_value(text: &mut String, value: &Value, depth: usize) -> Result<(), Error> {
    match value {
        Value::Null => text.push_str("null"),
        Value::Bool(true) => text.push_str("true"),
        Value::Bool(false) => text.push_str("false"),
        Value::Number(number) => write_number(text, number)?,
        Value::String(string) => write_string(text, string),
        _ if depth == NESTING_MAX => return Err(Error::TooDeep),
        Value::Array(elements) => {
            text.push('[');
            for (index, element) in elements.iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                write_value(text, element, depth + 1)?;
            }
            text.push(']');
        }
        Value::Object(members) => {
            // Sorted here, because serde_json's `preserve_order` changes the
            // map's own order. The order of UTF-8 bytes is that of code points.
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(name, _)| *name);
            text.push('{');
            for (index, (name, member)) in members.into_iter().enumerate() {
                if index > 0 {
                    text.push(',');
                }
                write_string(text, name);
                text.push(':');
                write_value(text, member, depth + 1)?;
            }
            text.push('}');
        }
    }
    Ok(())
}

fn write_number(text: &mut String, number: &Number) -> Result<(), Error> {
    if let Some(integer) = number.as_i64() {
        let _ = write!(text, "{integer}");
    } else if let Some(integer) = number.as_u64() {
        let _ = write!(text, "{integer}");
    } else if let Some(float) = number.as_f64().filter(|_| number.is_f64()) {
        write_float(text, float);
    } else {
        // Only serde_json's `arbitrary_precision` can hold such a number.
        return Err(Error::InexactNumber(number.to_string()));
    }
    Ok(())
}

/// Python's `repr`. The digits are serde_json's: where two shortest spellings
/// exist it picks the one that Python does, and the standard library does not.
fn write_float(text: &mut String, float: f64) {
    if float.is_sign_negative() {
        text.push('-');
    }
    if float == 0.0 {
        return text.push_str("0.0");
    }
    let shortest = Value::from(float.abs()).to_string();
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = format!("{whole}{fraction}");
    let significant = padded.trim_start_matches('0');
    let digits = significant.trim_end_matches('0');
    // The float is 0.<digits> times ten to the power of `point`.
    let point = exponent.parse::<isize>().unwrap_or_default() + whole.len() as isize
        - (padded.len() - significant.len()) as isize;
    let width = point.unsigned_abs();

    let _ = match point {
        -3..=0 => write!(text, "0.{:0<width$}{digits}", ""),
        1..=16 if width >= digits.len() => write!(text, "{digits:0<width$}.0"),
        1..=16 => write!(text, "{}.{}", &digits[..width], &digits[width..]),
        _ if digits.len() == 1 => write!(text, "{digits}e{:+03}", point - 1),
        _ => write!(text, "{}.{}e{:+03}", &digits[..1], &digits[1..], point - 1),
    };
}

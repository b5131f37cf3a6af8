//! Reading JSON without the silent changes that would give another key.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Error, NESTING_MAX};

/// Reads JSON as Python does, or refuses it.
///
/// `serde_json::from_str` rounds an integer past 64 bits, reads `-0` as a float
/// and drops the first of two equal members, all without a word. This refuses
/// the first and the last, reads `-0` as `0`, and refuses nesting past 64.
///
/// ```
/// use renderonce_keys::parse_json;
///
/// assert_eq!(parse_json("[-0]")?, serde_json::json!([0]));
/// assert!(parse_json("18446744073709551616").is_err());
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn parse_json(text: &str) -> Result<Value, Error> {
    let value = serde_json::from_str(text).map_err(syntax_error)?;
    match checked(text)? {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(unsigned) => serde_json::from_str(&unsigned).map_err(syntax_error),
    }
}

/// Refuses valid JSON that would not be read exactly, and takes the sign from each integer `-0`.
pub(crate) fn checked(text: &str) -> Result<Cow<'_, str>, Error> {
    let mut unsigned = Cow::Borrowed(text);
    for at in check_tokens(text)? {
        unsigned.to_mut().replace_range(at..=at, " ");
    }
    Ok(unsigned)
}

pub(crate) fn syntax_error(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    Error::Json {
        line: error.line(),
        message: match message.trim_end_matches(&place) {
            "recursion limit exceeded" => Error::TooDeep.to_string(),
            cause => format!("not JSON: {cause} at column {}", error.column()),
        },
    }
}

/// Walks `text`, which is valid JSON, and gives the offset of each integer `-0`.
fn check_tokens(text: &str) -> Result<Vec<usize>, Error> {
    let bytes = text.as_bytes();
    let fault = |at: usize, message: String| Error::Json {
        line: 1 + bytes[..at].iter().filter(|&&byte| byte == b'\n').count(),
        message,
    };
    let mut minus_zeros = Vec::new();
    // The member names of all open objects, and where each open value's begin.
    let mut names: Vec<(&str, usize)> = Vec::new();
    let mut open = Vec::new();
    let mut last_string = ("", 0);
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                while bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                last_string = (&text[start..at], start);
            }
            b':' => names.push(last_string),
            b'[' | b'{' if open.len() == NESTING_MAX => {
                return Err(fault(start, Error::TooDeep.to_string()));
            }
            b'[' | b'{' => open.push(names.len()),
            b']' | b'}' => {
                let first = open.pop().unwrap_or_default();
                let own = &mut names[first..];
                own.sort_unstable();
                if let Some(pair) = own.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                    let (name, at) = pair[1];
                    let message = format!("an object has the member {name} twice: remove one");
                    return Err(fault(at, message));
                }
                names.truncate(first);
            }
            b'-' | b'0'..=b'9' => {
                while matches!(
                    bytes.get(at),
                    Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')
                ) {
                    at += 1;
                }
                let number = &text[start..at];
                if number == "-0" {
                    minus_zeros.push(start);
                } else if !number.contains(['.', 'e', 'E'])
                    && number.parse::<i64>().is_err()
                    && number.parse::<u64>().is_err()
                {
                    return Err(fault(
                        start,
                        Error::InexactNumber(number.into()).to_string(),
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(minus_zeros)
}

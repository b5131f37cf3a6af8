//! Filters that cut, join and clean text.

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, State, Value};

use crate::cell::{tidy, trim};
use crate::error::quoted;

use crate::template::value::{self, built, named, refusal};
use crate::{limits, url};

pub(in crate::template) const ELLIPSIS: &str = "…";

/// Whether the tag stands inside a word or a sentence. Any other parts the words on its two sides.
#[rustfmt::skip]
fn is_inline(tag: &str) -> bool {
    matches!(
        tag,
        "a" | "abbr" | "b" | "bdi" | "bdo" | "big" | "cite" | "code" | "del" | "em" | "font" | "i"
            | "ins" | "kbd" | "mark" | "q" | "s" | "small" | "span" | "strike" | "strong" | "sub"
            | "sup" | "time" | "tt" | "u" | "var" | "wbr"
    )
}

/// At commas unless told otherwise. Parts are trimmed, and blank ones dropped.
pub(super) fn split(state: &State, input: &Value, separator: Option<&str>) -> Result<Value, Error> {
    if input.kind() == ValueKind::Seq {
        return Ok(input.clone());
    }
    if separator == Some("") {
        return Err(refusal("`split` needs a separator, as in `split(\"|\")`"));
    }
    let text = value::text(input)?;
    let parts: Vec<Value> = parts(&text, separator.unwrap_or(","))
        .map(Value::from)
        .collect();
    state.consume_fuel(parts.len() as u64)?;
    Ok(if parts.is_empty() {
        Value::UNDEFINED
    } else {
        Value::from(parts)
    })
}

pub(in crate::template) fn parts<'a>(
    text: &'a str,
    separator: &str,
) -> impl Iterator<Item = &'a str> {
    let find = move |text: &str| match separator.as_bytes() {
        // One byte is found much sooner than a text is.
        [byte] => memchr(*byte, text.as_bytes()),
        _ => text.find(separator),
    };
    let mut rest = Some(text);
    let parts = std::iter::from_fn(move || {
        let (text, mut from) = (rest.take()?, 0);
        while let Some(at) = find(&text[from..]).map(|offset| from + offset) {
            from = at + separator.len();
            if separator != "," || !url::goes_on(text[..at].trim_start(), &text[from..]) {
                rest = Some(&text[from..]);
                return Some(&text[..at]);
            }
        }
        Some(text)
    });
    parts.map(trim).filter(|part| !part.is_empty())
}

/// The URLs in a text or in a list of texts.
pub(super) fn urls(state: &State, input: &Value) -> Result<Value, Error> {
    let texts: Vec<Value> = match input.kind() {
        ValueKind::Seq => input.try_iter()?.collect(),
        _ => vec![input.clone()],
    };
    let mut found = Vec::new();
    for text in texts.iter().filter(|text| !value::is_blank(text)) {
        let (text, before) = (value::text(text)?, found.len());
        found.extend(plain_urls(&text).map(Value::from));
        if found.len() == before {
            found.extend(url::unwrapped(&text).map(Value::from));
        }
        if found.len() == before && text.contains(char::is_alphanumeric) {
            return Err(refusal(format!(
                "{} holds no URL: write one that starts with https://, or clear the cell",
                quoted(&text)
            )));
        }
    }
    state.consume_fuel((texts.len() + found.len()) as u64)?;
    Ok(if found.is_empty() {
        Value::UNDEFINED
    } else {
        Value::from(found)
    })
}

pub(in crate::template) fn plain_urls(text: &str) -> impl Iterator<Item = String> {
    // WooCommerce writes a comma inside a URL with a backslash.
    url::all(text).map(|url| url.replace("\\,", ","))
}

pub(super) fn join(state: &State, input: &Value, separator: Option<&str>) -> Result<Value, Error> {
    let mut joined = String::new();
    for element in value::list(input)?.try_iter()?.checked() {
        let element = element?;
        let text = value::text(&element)?;
        value::charge(state, text.len() + separator.map_or(0, str::len))?;
        if !joined.is_empty() && !text.is_empty() {
            joined.push_str(separator.unwrap_or_default());
        }
        joined.push_str(&text);
        if joined.len() > limits::ITEM_BYTES {
            break;
        }
    }
    built(&joined)
}

/// To at most `length` characters, the ending included, and between words where there are any.
pub(super) fn truncate(
    input: &Value,
    length: Option<usize>,
    options: Kwargs,
) -> Result<Value, Error> {
    let length = length.or(named(&options, "length")?).unwrap_or(255);
    let end = named(&options, "end")?.unwrap_or(ELLIPSIS);
    let cuts_words = named(&options, "killwords")?.unwrap_or(false);
    options.assert_all_used()?;
    let room = length
        .checked_sub(end.chars().count())
        .filter(|&room| room > 0);
    let room =
        room.ok_or_else(|| refusal("`truncate` needs a length that is more than its ending's"))?;
    let text = value::text(input)?;
    match kept(&text, length, room, cuts_words) {
        Some(kept) => built(&[kept, end].concat()),
        None => value::as_text(input),
    }
}

/// What stands before the ending, in at most `room` characters. `None` if the text fits in `length`.
pub(in crate::template) fn kept(
    text: &str,
    length: usize,
    room: usize,
    cuts_words: bool,
) -> Option<&str> {
    let mut rest = text.chars();
    rest.nth(room - 1);
    let (mut kept, dropped) = text.split_at(text.len() - rest.as_str().len());
    rest.nth(length - room)?;
    if !cuts_words && !dropped.starts_with(char::is_whitespace) {
        kept = kept
            .rsplit_once(char::is_whitespace)
            .map_or(kept, |(words, _)| words);
    }
    Some(kept.trim_end())
}

pub(super) fn striptags(input: &Value) -> Result<Value, Error> {
    built(&without_tags(&value::text(input)?))
}

/// The words of some HTML on one line, without comments, scripts and styles, and with entities read.
pub(in crate::template) fn without_tags(html: &str) -> String {
    // The same offsets as the HTML, for finding tags whatever their case.
    let lower = html.to_ascii_lowercase();
    let (mut words, mut at) = (String::with_capacity(html.len()), 0);
    while let Some(start) = memchr(b'<', &lower.as_bytes()[at..]).map(|offset| at + offset) {
        let Some((length, replacement)) = markup(&lower[start..]) else {
            break;
        };
        words.push_str(&html[at..start]);
        // Two spaces would only give `on_one_line` work.
        if !(replacement == " " && words.ends_with(' ')) {
            words.push_str(replacement);
        }
        at = start + length;
    }
    words.push_str(&html[at..]);
    on_one_line(&tidy(&htmlize::unescape(words))).into_owned()
}

/// The words, with one space between each two.
fn on_one_line(text: &str) -> Cow<'_, str> {
    let text = text.trim();
    // Every white space but U+0020 begins with one of these bytes.
    let is_suspect = |byte: u8| (byte < b' ') | (byte == 0xC2) | (0xE1..=0xE3).contains(&byte);
    let bytes = text.as_bytes();
    let pairs = bytes.iter().zip(bytes.get(1..).unwrap_or_default());
    let has_work = pairs.fold(false, |found, (&byte, &next)| {
        found | is_suspect(byte) | ((byte == b' ') & (next == b' '))
    });
    match has_work {
        true => text.split_whitespace().collect::<Vec<_>>().join(" ").into(),
        false => text.into(),
    }
}

/// The length of the markup that starts at a `<`, and what stands in its place.
/// `None` if all the rest is text.
fn markup(html: &str) -> Option<(usize, &'static str)> {
    let through = |from: usize, end: &str| {
        html[from..]
            .find(end)
            .map_or(html.len(), |offset| from + offset + end.len())
    };
    if html.starts_with("<!--") {
        return Some((through(2, "-->"), ""));
    }
    let name = html[1..].strip_prefix('/').unwrap_or(&html[1..]);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '!' || c == '?') {
        return Some((1, "<"));
    }
    let name = &name[..name.bytes().take_while(u8::is_ascii_alphanumeric).count()];
    if matches!(name, "script" | "style") && !html.starts_with("</") {
        return Some((through(through(0, &format!("</{name}")), ">"), " "));
    }
    let mut at = 0;
    // A `>` inside an attribute's quotes does not end the tag.
    while let Some(offset) = memchr2(b'>', b'=', &html.as_bytes()[at..]) {
        at += offset + 1;
        if html[..at].ends_with('>') {
            return Some((at, if is_inline(name) { "" } else { " " }));
        }
        if let Some(quote @ ("\"" | "'")) = html.get(at..=at) {
            at = through(at + 1, quote);
        }
    }
    // With an attribute it is a tag that was cut off. Without, it is text such as `S<M`.
    (at > 0).then_some((html.len(), ""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_kind_of_white_space_parts_words() {
        for space in (char::MIN..=char::MAX).filter(|c| c.is_whitespace()) {
            let text = format!("{space}a{space}é {space} b{space}");
            assert_eq!(super::on_one_line(&text), "a é b", "{space:?}");
        }
    }
}

//! Making users' text safe for a terminal or a page.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

/// Whether a character can steer a terminal, break a line or reorder the text around it.
pub fn steers(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
        )
}

/// `text` with an escape, such as `\u{1b}`, in the place of each character that [`steers`].
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        match steers(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown.into()
}

/// Writes JSON that cannot end a `<script>`, steer a terminal or be split into two lines.
pub fn write_inert_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Inert))?)
}

struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W>(&mut self, out: &mut W, text: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        // A fold, unlike `any`, is compiled to vector instructions.
        let is_suspect = |byte: u8| (byte == b'<') | !(b' '..=b'~').contains(&byte);
        if !text.bytes().fold(false, |found, it| found | is_suspect(it)) {
            return out.write_all(text.as_bytes());
        }
        let mut written = 0;
        for (place, c) in text.char_indices() {
            if c == '<' || steers(c) {
                out.write_all(&text.as_bytes()[written..place])?;
                write!(out, "\\u{:04x}", u32::from(c))?;
                written = place + c.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[written..])
    }

    /// Raw JSON must have no line break or tab outside its strings, as canonical JSON has none.
    fn write_raw_fragment<W>(&mut self, out: &mut W, json: &str) -> io::Result<()>
    where
        W: ?Sized + Write,
    {
        self.write_string_fragment(out, json)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_keep_the_text() {
        let text = "é</script><!--\u{1b}[2J\u{9b}\u{2028}\"";
        let mut json = Vec::new();
        super::write_inert_json(&mut json, &text).unwrap();
        assert_eq!(
            str::from_utf8(&json).unwrap(),
            r#""é\u003c/script>\u003c!--\u001b[2J\u009b\u2028\"""#
        );
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);

        let (raw, mut again) = (serde_json::value::to_raw_value(text).unwrap(), Vec::new());
        super::write_inert_json(&mut again, &raw).unwrap();
        assert_eq!(again, json);
    }
}

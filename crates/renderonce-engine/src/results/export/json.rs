//! JSON Lines, and JSON that is safe to put in a page.

use std::collections::BTreeMap;
use std::io::{self, Write};

use renderonce_sume::Usd;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::model::TakeId;
use crate::report::steers;
use crate::report::{RowStatus, TakeVerdict};
use crate::results::Results;

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    status: RowStatus,
    key: Option<&'a str>,
    submission_id: Option<&'a str>,
    urls: Vec<&'a str>,
    files: Vec<String>,
    cost_usd: Option<Usd>,
    refunded: bool,
    error: Option<&'a str>,
    take_id: Option<TakeId>,
    verdict: Option<TakeVerdict>,
    reason: Option<&'a str>,
    published: &'a [String],
    matrix: BTreeMap<&'a str, &'a serde_json::Value>,
}

pub(super) fn write_lines(results: &Results<'_>, out: &mut impl Write) -> io::Result<()> {
    for row in results.rows() {
        let line = Line {
            id: row.id,
            status: row.status,
            key: row.key,
            submission_id: row.submission_id,
            urls: super::urls(&row),
            files: super::files(&row),
            cost_usd: row.cost,
            refunded: row.is_refunded,
            error: row.error,
            take_id: row.take_id,
            verdict: row.verdict,
            reason: row.reason,
            published: &row.published,
            matrix: row.combination.values().collect(),
        };
        write(out, &line)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

/// Writes JSON that cannot end a `<script>`, steer a terminal or be split into two lines.
/// It is for the command, and not promised.
#[doc(hidden)]
pub fn write(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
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
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_keep_the_text() {
        let text = "é</script><!--\u{1b}[2J\u{9b}\u{2028}\"";
        let mut json = Vec::new();
        super::write(&mut json, &text).unwrap();
        assert_eq!(
            str::from_utf8(&json).unwrap(),
            r#""é\u003c/script>\u003c!--\u001b[2J\u009b\u2028\"""#
        );
        assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
    }
}

//! From JSON text to canonical JSON, with no tree of values between them. A tree can take a
//! hundred times the memory of its text.

use std::ops::Range;

use serde_json::{Deserializer, Value};

use crate::parse::{checked, syntax_error};
use crate::{Error, write_canonical};

/// What [`canonical`](crate::canonical) gives for what [`parse_json`](crate::parse_json) reads,
/// in a few times the memory of `text`.
///
/// ```
/// assert_eq!(renderonce_keys::canonical_of_text(r#"{"b": 1E2, "a": -0}"#)?, r#"{"a":0,"b":100.0}"#);
/// # Ok::<(), renderonce_keys::Error>(())
/// ```
pub fn canonical_of_text(text: &str) -> Result<String, Error> {
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(syntax_error)?;
    let text = checked(text)?;
    let mut rewriter = Rewriter {
        rest: &text,
        out: String::new(),
    };
    rewriter.value()?;
    Ok(rewriter.out)
}

/// Its text is known to be JSON, and to nest within the limit.
struct Rewriter<'a> {
    rest: &'a str,
    out: String,
}

impl Rewriter<'_> {
    fn value(&mut self) -> Result<(), Error> {
        if self.copy('[') {
            while !self.copy(']') {
                self.value()?;
                self.copy(',');
            }
        } else if self.copy('{') {
            let (start, mut members) = (self.out.len(), Vec::new());
            while !self.skip('}') {
                let at = self.out.len() - start;
                let name = self.scalar()?.as_str().unwrap_or_default().into();
                self.copy(':');
                self.value()?;
                members.push((name, at..self.out.len() - start));
                self.skip(',');
            }
            self.end_object(start, members);
        } else {
            self.scalar()?;
        }
        Ok(())
    }

    /// Sorts the members that were written from `start` on. Of two that spell one name in two
    /// ways, the later stays.
    fn end_object(&mut self, start: usize, mut members: Vec<(Box<str>, Range<usize>)>) {
        members.sort_unstable_by(|a, b| (&a.0, b.1.start).cmp(&(&b.0, a.1.start)));
        members.dedup_by(|a, b| a.0 == b.0);
        let unsorted = self.out.split_off(start);
        for (index, (_, place)) in members.into_iter().enumerate() {
            self.out += if index == 0 { "" } else { "," };
            self.out += &unsorted[place];
        }
        self.out.push('}');
    }

    fn scalar(&mut self) -> Result<Value, Error> {
        let mut values = Deserializer::from_str(self.rest).into_iter::<Value>();
        let value = values.next().transpose().map_err(syntax_error)?;
        let value = value.unwrap_or_default();
        self.rest = &self.rest[values.byte_offset()..];
        write_canonical(&mut self.out, &value).map(|()| value)
    }

    /// Passes over `mark`, if that comes next.
    fn skip(&mut self, mark: char) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(mark);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn copy(&mut self, mark: char) -> bool {
        let is_next = self.skip(mark);
        self.out.extend(is_next.then_some(mark));
        is_next
    }
}

//! The tags and texts of an XML file, with their lines and within the limits.
//!
//! Only XML's own entities and numeric ones are read. One that a DTD defines could name a file or
//! grow without end, so it is an error like any other unknown one.

use std::fmt::Display;
use std::io::{self, BufRead, Read};

use encoding_rs::Encoding;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::error::quoted;
use crate::table::input::{Input, Text};
use crate::{Error, limits};

/// The parser holds a whole tag or run of text in memory. Neither can be this long within the limits.
const LONGEST_EVENT: usize = 2 * limits::CELL_BYTES;
/// Every name is kept, once for each column.
const LONGEST_NAME: usize = 1000;

pub(super) enum Step {
    Open(Tag),
    Close,
    /// Its text has been appended.
    Text,
    End,
}

pub(super) struct Tag {
    pub(super) name: String,
    pub(super) attributes: Vec<(String, String)>,
}

impl Tag {
    pub(super) fn local_name(&self) -> &str {
        self.name.rsplit(':').next().unwrap_or_default()
    }
}

pub(super) struct Events<'a> {
    pub(super) file: &'a str,
    reader: quick_xml::Reader<Decoded<'a>>,
    buffer: Vec<u8>,
    depth: usize,
    /// On which the last event began.
    pub(super) line: u64,
}

impl<'a> Events<'a> {
    pub(super) fn new(input: Input<'a>, encoding: &'static Encoding) -> Result<Self, Error> {
        let text = input.text(encoding)?;
        let decoded = Decoded {
            file: input.name,
            text,
            at: 0,
            line: 1,
            follows_return: false,
            event_bytes: 0,
            fault: None,
        };
        let mut reader = quick_xml::Reader::from_reader(decoded);
        reader.config_mut().expand_empty_elements = true;
        Ok(Self {
            file: input.name,
            reader,
            buffer: Vec::new(),
            depth: 0,
            line: 1,
        })
    }

    pub(super) fn position(&self) -> u64 {
        self.reader.buffer_position()
    }

    /// The next step that is not text.
    pub(super) fn next_tag(&mut self) -> Result<Step, Error> {
        self.next(None)
    }

    /// Text is appended to `text`. Without one it is passed over, and its entities are not judged.
    pub(super) fn next(&mut self, mut text: Option<&mut String>) -> Result<Step, Error> {
        loop {
            self.buffer.clear();
            self.reader.get_mut().event_bytes = 0;
            self.line = self.reader.get_ref().line;
            let (file, line) = (self.file, self.line);
            let event = self
                .reader
                .read_event_into(&mut self.buffer)
                .map_err(|cause| {
                    let Decoded { fault, line, .. } = self.reader.get_mut();
                    fault
                        .take()
                        .unwrap_or_else(|| malformed(file, *line, cause))
                })?;
            match (event, text.as_deref_mut()) {
                (Event::Start(_), _) if self.depth == limits::NESTING => {
                    return Err(malformed(
                        file,
                        line,
                        "it is nested deeper than the limit of 64",
                    ));
                }
                (Event::Start(start), _) => {
                    self.depth += 1;
                    return tag(&start)
                        .map(Step::Open)
                        .map_err(|cause| malformed(file, line, cause));
                }
                (Event::End(_), _) => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(Step::Close);
                }
                (Event::Eof, _) if self.depth > 0 => {
                    return Err(Error::at(
                        file,
                        line,
                        "the file ends inside an element, so rows may be missing",
                    )
                    .with_hint("export the feed again"));
                }
                (Event::Eof, _) => return Ok(Step::End),
                (Event::Text(part), Some(text)) => text.push_str(&part.xml10_content()),
                (Event::CData(part), Some(text)) => text.push_str(&part.xml10_content()),
                (Event::GeneralRef(name), Some(text)) => {
                    let reference = format!("&{};", name.xml10_content());
                    let unknown = |_| {
                        malformed(
                            file,
                            line,
                            format!("{} is no entity of XML's own", quoted(&reference)),
                        )
                    };
                    text.push_str(&unescape(&reference).map_err(unknown)?);
                }
                _ => continue,
            }
            return Ok(Step::Text);
        }
    }
}

fn tag(start: &BytesStart<'_>) -> Result<Tag, quick_xml::Error> {
    let short = |name: &str| name[..name.floor_char_boundary(LONGEST_NAME)].to_owned();
    let mut attributes = Vec::new();
    // The library's own search for a repeated name takes the square of their number.
    for attribute in start.attributes().with_checks(false) {
        let attribute = attribute?;
        attributes.push((
            short(attribute.key.as_ref()),
            unescape(&attribute.value)?.into_owned(),
        ));
    }
    Ok(Tag {
        name: short(start.name().as_ref()),
        attributes,
    })
}

fn malformed(file: &str, line: u64, cause: impl Display) -> Error {
    let cause = crate::error::printable(cause);
    Error::at(file, line, format!("this is not well-formed XML: {cause}"))
        .with_hint("export the feed again, or mend it there: in text, `&` is written `&amp;` and `<` is `&lt;`")
}

/// The file's text as UTF-8, for the parser.
struct Decoded<'a> {
    file: &'a str,
    text: Text<'a>,
    at: usize,
    line: u64,
    follows_return: bool,
    event_bytes: usize,
    /// Why the last read failed.
    fault: Option<Error>,
}

impl Decoded<'_> {
    fn refill(&mut self) -> Result<(), Error> {
        if self.event_bytes > LONGEST_EVENT {
            return Err(limits::cell_too_large(self.file, self.line));
        }
        while self.at == self.text.window.len() && !self.text.has_ended() {
            self.text.slide(std::mem::take(&mut self.at), self.line)?;
        }
        Ok(())
    }
}

impl BufRead for Decoded<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if let Err(fault) = self.refill() {
            self.fault = Some(fault);
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(&self.text.window.as_bytes()[self.at..])
    }

    fn consume(&mut self, count: usize) {
        for &byte in &self.text.window.as_bytes()[self.at..self.at + count] {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.follows_return));
            self.follows_return = byte == b'\r';
        }
        self.at += count;
        self.event_bytes += count;
    }
}

impl Read for Decoded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

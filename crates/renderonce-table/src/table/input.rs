//! A catalog's bytes, and those bytes as text.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::{DeflateDecoder, MultiGzDecoder};

use crate::error::quoted;
use crate::{Error, Source, limits};

const BLOCK_BYTES: u64 = 128 << 10;

pub(super) trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

/// A file or a slice, which can be read again from its start.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(super) name: &'a str,
    /// Of the content, if it is packed.
    pub(super) size_bytes: u64,
    place: Place<'a>,
    pub(super) packing: Option<Packing>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    File(&'a Path),
    Memory(&'a [u8]),
}

#[derive(Clone, Copy)]
pub(super) enum Packing {
    Gzip,
    /// Where the file's bytes lie in the archive.
    Zip {
        start: u64,
        length: u64,
        is_deflated: bool,
    },
}

impl Packing {
    fn open<'a>(self, mut stored: Box<dyn Bytes + 'a>) -> io::Result<Box<dyn Read + 'a>> {
        let Self::Zip {
            start,
            length,
            is_deflated,
        } = self
        else {
            return Ok(Box::new(MultiGzDecoder::new(stored)));
        };
        stored.seek(SeekFrom::Start(start))?;
        Ok(match is_deflated {
            true => Box::new(DeflateDecoder::new(stored.take(length))),
            false => Box::new(stored.take(length)),
        })
    }
}

impl<'a> Input<'a> {
    pub fn file(name: &'a str, path: &'a Path) -> Result<Self, Error> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::new(format!(
                "cannot read the catalog {}: {cause}",
                path.display()
            ))
            .with_hint("`path` names a file, relative to the campaign file")
            .with_setting("catalog.path")
        };
        let metadata = path.metadata().map_err(|error| refuse(&error))?;
        if !metadata.is_file() {
            return Err(refuse(&"it is not a file"));
        }
        Self::new(name, metadata.len(), Place::File(path))
    }

    pub fn memory(name: &'a str, bytes: &'a [u8]) -> Result<Self, Error> {
        Self::new(name, bytes.len() as u64, Place::Memory(bytes))
    }

    fn new(name: &'a str, size_bytes: u64, place: Place<'a>) -> Result<Self, Error> {
        if size_bytes > limits::FILE_BYTES {
            return Err(limits::file_too_large(name));
        }
        Ok(Self {
            name,
            size_bytes,
            place,
            packing: None,
        })
    }

    /// The content, from its start to its end.
    pub(super) fn stream(self) -> Result<Box<dyn Read + 'a>, Error> {
        let stored = self.stored()?;
        match self.packing {
            Some(packing) => packing
                .open(stored)
                .map_err(|error| self.unreadable(&error)),
            None => Ok(stored),
        }
    }

    pub(super) fn signature(self) -> Result<Vec<u8>, Error> {
        let mut signature = Vec::new();
        let read = self.stream()?.take(4).read_to_end(&mut signature);
        read.map(|_| signature)
            .map_err(|error| self.unreadable(&error))
    }

    /// The content for a reader that jumps about in it, as a workbook's does.
    pub(super) fn bytes(self) -> Result<Box<dyn Bytes + 'a>, Error> {
        if self.packing.is_none() {
            return self.stored();
        }
        if self.size_bytes > limits::PACKED_WORKBOOK_BYTES {
            return Err(limits::packed_workbook_too_large(self.name));
        }
        let mut content = Vec::with_capacity(self.size_bytes as usize);
        let read = self
            .stream()?
            .take(self.size_bytes)
            .read_to_end(&mut content);
        read.map_err(|error| self.unreadable(&error))?;
        Ok(Box::new(Cursor::new(content)))
    }

    fn stored(self) -> Result<Box<dyn Bytes + 'a>, Error> {
        Ok(match self.place {
            Place::File(path) => {
                Box::new(File::open(path).map_err(|error| self.unreadable(&error))?)
            }
            Place::Memory(bytes) => Box::new(Cursor::new(bytes)),
        })
    }

    /// A byte-order mark overrules `encoding`, which is how a results sheet is still read.
    pub(super) fn text(self, encoding: &'static Encoding) -> Result<Text<'a>, Error> {
        Ok(Text {
            input: self,
            bytes: self.stream()?,
            decoder: encoding.new_decoder(),
            block: Vec::with_capacity(self.size_bytes.min(BLOCK_BYTES) as usize),
            window: String::new(),
            state: State::More,
        })
    }

    pub(super) fn unreadable(self, error: &io::Error) -> Error {
        Error::new(format!("cannot read {}: {error}", self.name)).with_setting("catalog.path")
    }
}

pub(super) fn encoding(source: &Source) -> Result<&'static Encoding, Error> {
    let Some(label) = &source.encoding else {
        return Ok(UTF_8);
    };
    // Python's names are the ones that people know: latin-1, utf_8, utf-8-sig, utf-16-le.
    let bare = label
        .to_lowercase()
        .replace("-sig", "")
        .replace(['-', '_'], "");
    [label.clone(), bare.replace("utf16", "utf-16")]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .ok_or_else(|| {
            Error::new(format!("{} is not a known encoding", quoted(label)))
                .with_hint("use a name such as \"windows-1252\", \"shift_jis\" or \"utf-16le\"")
                .with_setting("catalog.encoding")
        })
}

#[derive(PartialEq)]
enum State {
    More,
    Ended,
    /// The window ends where bytes could not be decoded.
    Malformed,
}

/// A window that slides over the text of a file.
pub(super) struct Text<'a> {
    input: Input<'a>,
    bytes: Box<dyn Read + 'a>,
    decoder: Decoder,
    block: Vec<u8>,
    pub(super) window: String,
    state: State,
}

impl Text<'_> {
    pub(super) fn has_ended(&self) -> bool {
        self.state == State::Ended
    }

    /// Drops the first `used` bytes of the window, after which `line` starts, and reads on.
    pub(super) fn slide(&mut self, used: usize, line: u64) -> Result<(), Error> {
        self.window.drain(..used);
        if self.state == State::Malformed {
            let line = line + line_ends(&self.window);
            let message = format!("the bytes here are not {}", self.decoder.encoding().name());
            return Err(Error::at(self.input.name, line, message)
                .with_hint("save the file as UTF-8, or say what it is under [catalog], as in `encoding = \"windows-1252\"`")
                .with_setting("catalog.encoding"));
        }
        // A record that is cut off is parsed again, so the window doubles to keep that linear.
        let wanted = BLOCK_BYTES.max(self.window.len() as u64);
        self.block.clear();
        let read = self
            .bytes
            .by_ref()
            .take(wanted)
            .read_to_end(&mut self.block);
        let count = read.map_err(|error| self.input.unreadable(&error))?;
        let is_last = (count as u64) < wanted;
        self.window.reserve(
            self.decoder
                .max_utf8_buffer_length_without_replacement(count)
                .unwrap_or(count),
        );
        self.state = match self
            .decoder
            .decode_to_string_without_replacement(&self.block, &mut self.window, is_last)
            .0
        {
            DecoderResult::InputEmpty if is_last => State::Ended,
            DecoderResult::InputEmpty => State::More,
            DecoderResult::Malformed(..) | DecoderResult::OutputFull => State::Malformed,
        };
        Ok(())
    }
}

/// Counts LF, CRLF and CR alike.
pub(super) fn line_ends(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let ends_a_line = |&at: &usize| bytes[at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(ends_a_line)
        .count() as u64
}

//! Whether a CSV has arrived whole.
//!
//! JSON, XML and archives close what they open, so their readers notice a cut. A CSV that is cut
//! inside its last cell reads well, with 12 for 129.90. Only another copy can show that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

/// How much of a file's end is searched for its last line.
const TAIL_BYTES: u64 = 4 << 20;
/// How JSON, XML, zip, gzip and an old workbook begin.
const OTHER_KINDS: [&[u8]; 6] = [b"{", b"[", b"<", b"PK\x03", b"\x1f\x8b", b"\xd0\xcf"];
/// What a server writes last when the program behind a feed dies.
const LAST_WORDS: [&str; 5] = [
    "fatal error: ",
    "</b> on line <b>",
    ".php on line ",
    "</html>",
    "{main}",
];

#[derive(Debug, PartialEq)]
pub(super) enum Ending {
    Whole,
    /// The last line has no line end, and nothing speaks for it or against it.
    Unconfirmed,
    /// With the evidence.
    Cut(&'static str),
}

/// Judges `new` by its own end, and by the `old` copy if there is one. `has_length` says whether
/// the server announced the size, which shows that it sent all that it meant to.
pub(super) fn judge(new: &Path, old: Option<&Path>, has_length: bool) -> io::Result<Ending> {
    let Some(last) = LastLine::of(new)? else {
        return Ok(Ending::Whole);
    };
    let text = String::from_utf8_lossy(&last.bytes).to_lowercase();
    let old_last = old.map(LastLine::of).transpose()?.flatten();
    let is_message = match last.could_be_row() {
        // A description may hold a whole web page, but only between quotes.
        true => !text.contains("\",") && !text.ends_with('"') && has_last_words(&text),
        false => has_last_words(&text) || old_last.as_ref().is_some_and(LastLine::could_be_row),
    };
    if is_message {
        return Ok(Ending::Cut(
            "its last line is no row, but a part of one or a server's error",
        ));
    }
    if last.is_ended {
        return Ok(Ending::Whole);
    }
    let Some((old, old_last)) = old.zip(old_last) else {
        return Ok(Ending::Unconfirmed);
    };
    Ok(match last.look_up(old)? {
        Some(0) => Ending::Whole,
        Some(_) => Ending::Cut("it ends inside a row that was longer in the last copy"),
        None if old_last.is_ended && !has_length => {
            Ending::Cut("it ends in a new row with no line end, though the last copy had one")
        }
        None => Ending::Unconfirmed,
    })
}

/// Whether two downloads stop at the same place, as two that broke off would not.
/// Their last lines may still differ, by a token in a URL.
pub(super) fn agree(first: &Path, second: &Path) -> io::Result<bool> {
    let count = |path| lines(path)?.try_fold(0, |count, line| line.map(|_| count + 1));
    let (Some(a), Some(b)) = (LastLine::of(first)?, LastLine::of(second)?) else {
        return Ok(false);
    };
    let is_part =
        a.bytes != b.bytes && (a.bytes.starts_with(&b.bytes) || b.bytes.starts_with(&a.bytes));
    Ok(!is_part && count(first)? == count(second)?)
}

fn is_delimiter(byte: &u8) -> bool {
    b",;\t|".contains(byte)
}

fn has_last_words(line: &str) -> bool {
    LAST_WORDS.iter().any(|words| line.contains(words))
}

fn lines(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
    Ok(BufReader::new(File::open(path)?).split(b'\n'))
}

/// The last line that holds anything, without its zero bytes, so that UTF-16 needs no decoding.
struct LastLine {
    bytes: Vec<u8>,
    is_ended: bool,
}

impl LastLine {
    /// `None` for another kind of file, or one of a single line, which its reader will refuse.
    fn of(path: &Path) -> io::Result<Option<Self>> {
        let (mut file, mut start, mut tail) = (File::open(path)?, Vec::new(), Vec::new());
        (&file).take(1024).read_to_end(&mut start)?;
        let is_lead = |byte: &&u8| b"\xef\xbb\xbf\xff\xfe\0 \t\r\n".contains(byte);
        let start = &start[start.iter().take_while(is_lead).count()..];
        if OTHER_KINDS.iter().any(|kind| start.starts_with(kind)) {
            return Ok(None);
        }
        let size_bytes = file.metadata()?.len();
        file.seek(SeekFrom::Start(size_bytes.saturating_sub(TAIL_BYTES)))?;
        file.read_to_end(&mut tail)?;
        // DOS ends a file with 0x1A.
        tail.retain(|byte| !matches!(byte, 0 | 0x1a));
        let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let end = tail.trim_ascii_end().len();
        let Some(before) = tail[..end].iter().rposition(is_line_end) else {
            return Ok(None);
        };
        let rest = &tail[before + 1..];
        let length = rest.iter().position(is_line_end);
        Ok(Some(Self {
            bytes: rest[..length.unwrap_or(rest.len())].to_vec(),
            is_ended: length.is_some(),
        }))
    }

    /// Whether it has a delimiter, or closes a quoted cell.
    fn could_be_row(&self) -> bool {
        self.bytes.ends_with(b"\"") || self.bytes.iter().any(is_delimiter)
    }

    /// By how many bytes `line` goes on past this one, if it is the same row. The cells between the
    /// first and the last may differ, as they do when a photo's URL has a new token.
    fn excess_of(&self, line: &[u8]) -> Option<usize> {
        if let Some(rest) = line.strip_prefix(&self.bytes[..]) {
            return Some(rest.len());
        }
        let ours: Vec<&[u8]> = self.bytes.split(is_delimiter).collect();
        let theirs: Vec<&[u8]> = line.splitn(ours.len(), is_delimiter).collect();
        match (&ours[..], &theirs[..]) {
            ([id, .., last], [their_id, .., rest])
                if id == their_id && ours.len() == theirs.len() && !last.is_empty() =>
            {
                Some(rest.strip_prefix(*last)?.len())
            }
            _ => None,
        }
    }

    /// The least [`Self::excess_of`] among the lines of `path`.
    fn look_up(&self, path: &Path) -> io::Result<Option<usize>> {
        let mut excesses = Vec::new();
        for line in lines(path)? {
            let mut line = line?;
            line.retain(|&byte| byte != 0);
            let parts = line.split(|&byte| byte == b'\r');
            excesses.extend(parts.filter_map(|it| self.excess_of(it)));
        }
        Ok(excesses.into_iter().min())
    }
}

//! Files of JSON lines that are only ever appended to, and that git may merge.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use memchr::memmem::Finder;
use renderonce_base::system::folder_of;
use renderonce_base::{Error, ErrorKind, Result};
use serde::Serialize;

/// How every record begins. Its quotes would be escaped inside a string.
const RECORD_START: &[u8] = b"{\"campaign\":";
const CONFLICT_MARKS: [&[u8]; 4] = [b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>"];

/// Visits each record from the byte `start` on, with its text. A file that is not there has none.
///
/// What a crash cut short, and git's marks between two people's lines, come with no record.
/// Anything else that `parse` refuses is an error, since what it told of may be paid for again.
pub(crate) fn for_each<T>(
    path: &Path,
    start: u64,
    parse: impl Fn(&[u8]) -> serde_json::Result<T>,
    mut visit: impl FnMut(&[u8], Option<T>) -> Result<()>,
) -> Result<()> {
    let mut file = match fs_err::File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(Error::file)?,
    };
    // Not further, since a device has no end.
    let length = file.metadata().map_err(Error::file)?.len();
    file.seek(SeekFrom::Start(start)).map_err(Error::file)?;
    let file = file.take(length.saturating_sub(start));
    let starts = Finder::new(RECORD_START);
    for (number, line) in (1..).zip(BufReader::with_capacity(1 << 16, file).split(b'\n')) {
        let line = line.map_err(Error::file)?;
        // Where a line's end was lost, two records share the line.
        let mut start = 0;
        for end in starts.find_iter(&line).chain([line.len()]) {
            let text = trim(&line[std::mem::replace(&mut start, end)..end]);
            match parse(text) {
                Ok(record) => visit(text, Some(record))?,
                Err(_) if text.is_empty() => {}
                Err(cause) if is_harmless(text, &cause) => visit(text, None)?,
                Err(cause) => return Err(unreadable(path, number, text, &cause)),
            }
        }
    }
    Ok(())
}

/// The record that the longest start of a cut line makes, once its brackets are closed.
pub(crate) fn salvage<T>(text: &[u8], parse: impl Fn(&[u8]) -> serde_json::Result<T>) -> Option<T> {
    // A member or an element is whole where a quote or a bracket ends it, or a comma follows it.
    let is_end =
        |&end: &usize| matches!(text[end - 1], b'"' | b']' | b'}') || text.get(end) == Some(&b',');
    let mut ends = (1..=text.len()).rev().filter(is_end);
    ends.find_map(|end| {
        ["}", "]}", "]]}"]
            .iter()
            .find_map(|closing| parse(&[&text[..end], closing.as_bytes()].concat()).ok())
    })
}

/// Whether one of the file's first lines is a record. Git's marks may come before it.
pub fn has_records(path: &Path) -> bool {
    const START_BYTES: u64 = 4096;
    fs_err::File::open(path).is_ok_and(|file| {
        let lines = BufReader::new(file.take(START_BYTES)).split(b'\n');
        let mut lines = lines.map_while(Result::ok);
        lines.any(|line| trim(&line).starts_with(RECORD_START))
    })
}

/// A power cut can leave zeros where the end of a file was to be.
fn trim(text: &[u8]) -> &[u8] {
    let is_content = |byte: &u8| *byte != 0 && !byte.is_ascii_whitespace();
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let text = text.strip_suffix("\u{feff}".as_bytes()).unwrap_or(text);
    match (
        text.iter().position(is_content),
        text.iter().rposition(is_content),
    ) {
        (Some(first), Some(last)) => &text[first..=last],
        _ => &[],
    }
}

fn is_harmless(text: &[u8], cause: &serde_json::Error) -> bool {
    (cause.is_eof() && text.starts_with(b"{"))
        || CONFLICT_MARKS.iter().any(|it| text.starts_with(it))
}

fn unreadable(path: &Path, line: u64, text: &[u8], cause: &serde_json::Error) -> Error {
    let cause = cause.to_string();
    let (cause, cure) = match str::from_utf8(text).is_ok_and(|text| !text.contains('\0')) {
        // The parser counts its lines and columns from the start of the record.
        true => (
            format!(
                "this is not as renderonce wrote it ({})",
                cause.split(" at line ").next().unwrap_or_default()
            ),
            "restore the file from git or a backup: each line must be one JSON object",
        ),
        false => (
            "the file is not UTF-8".to_owned(),
            "save it as UTF-8, or restore it from git or a backup",
        ),
    };
    let message = format!("{}, line {line}: {cause}", path.display());
    Error::new(ErrorKind::Storage, "receipts", message).with_hint(cure)
}

/// Opens and locks a file at its end, after ending a last line that a crash cut.
pub(crate) fn open_to_append(path: &Path) -> Result<fs_err::File> {
    let open = || -> io::Result<fs_err::File> {
        fs_err::create_dir_all(folder_of(path))?;
        let mut options = fs_err::OpenOptions::new();
        let mut file = options.create(true).read(true).append(true).open(path)?;
        // Other campaigns may share the file. Where it cannot be locked, each write is still whole.
        _ = file.file().lock();
        let mut last = *b"\n";
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        Ok(file)
    };
    open().map_err(Error::file)
}

/// Lines that have just been added. Until this is dropped, no others can follow them.
pub(crate) struct Appended {
    file: fs_err::File,
    length_before: u64,
}

impl Appended {
    /// Removes them again. Whoever asks has a worse error to tell of.
    pub(crate) fn take_back(self) {
        _ = self.file.set_len(self.length_before);
    }

    pub(crate) fn sync(self) -> Result<()> {
        self.file.sync_data().map_err(Error::file)
    }
}

/// Adds a line for each record: all of them, or none. With no record it makes no file.
pub(crate) fn append(
    path: &Path,
    records: impl IntoIterator<Item: Serialize>,
) -> Result<Option<Appended>> {
    let mut text = Vec::new();
    for record in records {
        serde_json::to_writer(&mut text, &record).map_err(Error::file)?;
        text.push(b'\n');
    }
    if text.is_empty() {
        return Ok(None);
    }
    let file = open_to_append(path)?;
    let length_before = file.metadata().map_err(Error::file)?.len();
    let mut appended = Appended {
        file,
        length_before,
    };
    if let Err(cause) = appended.file.write_all(&text) {
        appended.take_back();
        return Err(Error::file(cause));
    }
    Ok(Some(appended))
}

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

/// Visits each record with its text. A file that is not there has none.
///
/// What a crash cut short, and git's marks between two people's lines, come with no record.
/// Anything else that `parse` refuses is an error, since what it told of may be paid for again.
pub fn for_each<T>(
    path: &Path,
    parse: impl Fn(&[u8]) -> serde_json::Result<T>,
    mut visit: impl FnMut(&[u8], Option<T>) -> Result<()>,
) -> Result<()> {
    let file = match fs_err::File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened.map_err(Error::file)?,
    };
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

/// Opens a file at its end, after ending a last line that a crash cut.
pub(crate) fn open_to_append(path: &Path) -> Result<fs_err::File> {
    let open = || -> io::Result<fs_err::File> {
        fs_err::create_dir_all(folder_of(path))?;
        let mut options = fs_err::OpenOptions::new();
        let mut file = options.create(true).read(true).append(true).open(path)?;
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

/// Adds a line in one write, so that it is not mixed with one of another campaign's run.
pub fn append(file: &mut fs_err::File, record: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(record).map_err(Error::file)? + "\n";
    file.write_all(line.as_bytes()).map_err(Error::file)
}

/// Adds a line for each record. With none, it makes no file.
pub fn append_all(path: &Path, records: impl IntoIterator<Item: Serialize>) -> Result<()> {
    let mut records = records.into_iter().peekable();
    if records.peek().is_none() {
        return Ok(());
    }
    let mut file = open_to_append(path)?;
    records.try_for_each(|record| append(&mut file, &record))
}

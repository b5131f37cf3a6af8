//! A catalog inside gzip or zip. It is unpacked anew for each pass, so it takes no room.

use std::fmt::Display;
use std::io::{self, Read};

use zip::{CompressionMethod, ZipArchive};

use super::input::{Bytes, Input, Packing};
use crate::error::{listed, quoted};
use crate::{Error, limits};

pub(super) const ZIP: &[u8] = b"PK\x03\x04";
const GZIP: &[u8] = b"\x1F\x8B";
/// An archive with one of these is itself a workbook.
const WORKBOOK_PARTS: [&str; 4] = [
    "[Content_Types].xml",
    "_rels/.rels",
    "xl/workbook.xml",
    "content.xml",
];
const EXTENSIONS: [&str; 11] = [
    "csv", "tsv", "tab", "json", "jsonl", "ndjson", "xml", "xlsx", "xlsm", "xls", "ods",
];

/// The catalog that `input` holds, or `input` itself if it is not packed.
pub(super) fn unpack(mut input: Input<'_>) -> Result<Input<'_>, Error> {
    let signature = input.signature()?;
    if signature.starts_with(GZIP) {
        input.packing = Some(Packing::Gzip);
        input.size_bytes = measure(input, input.stream()?)?;
    } else if signature == ZIP
        && let Ok(archive) = ZipArchive::new(input.bytes()?)
        && WORKBOOK_PARTS
            .iter()
            .all(|part| archive.index_for_name(part).is_none())
        && !archive
            .file_names()
            .flatten()
            .any(|name| name.to_ascii_lowercase().ends_with("workbook.xml"))
    {
        input = unzip(input, archive)?;
    }
    if input.packing.is_some() && input.signature()?.starts_with(GZIP) {
        return Err(damaged(input, "it is packed twice"));
    }
    Ok(input)
}

fn unzip<'a>(
    mut input: Input<'a>,
    mut archive: ZipArchive<Box<dyn Bytes + 'a>>,
) -> Result<Input<'a>, Error> {
    // Folders, and what macOS adds to an archive, are not the user's files.
    let is_file = |name: &String| {
        !name.starts_with("__MACOSX")
            && name
                .rsplit('/')
                .next()
                .is_some_and(|last| !last.is_empty() && !last.starts_with('.'))
    };
    let files: Vec<String> = archive
        .file_names()
        .flatten()
        .map(String::from)
        .filter(is_file)
        .collect();
    let ending_in = |extensions: &[&str]| -> Vec<&String> {
        let has = |name: &&String| {
            name.rsplit_once('.')
                .is_some_and(|(_, end)| extensions.contains(&&*end.to_lowercase()))
        };
        files.iter().filter(has).collect()
    };
    // Beside a catalog, a text file is most likely a read-me.
    let likeliest = [
        ending_in(&EXTENSIONS),
        ending_in(&["txt"]),
        files.iter().collect(),
    ];
    let candidates = likeliest
        .into_iter()
        .find(|names| !names.is_empty())
        .unwrap_or_default();
    let [name] = candidates[..] else {
        let names = listed(candidates.iter().map(|name| name.as_str()));
        let message = format!(
            "{} is a zip archive, but not of one catalog: it holds {}",
            input.name,
            if names.is_empty() { "no file" } else { &names }
        );
        return Err(Error::new(message).with_hint("unpack it, and name the catalog's own file"));
    };
    let file = archive
        .by_name(name)
        .map_err(|cause| damaged(input, cause))?;
    let start = file
        .data_start()
        .ok_or_else(|| damaged(input, format!("{} is not in it", quoted(name))))?;
    input.packing = Some(Packing::Zip {
        start,
        length: file.compressed_size(),
        is_deflated: file.compression() != CompressionMethod::Stored,
    });
    input.size_bytes = measure(input, file)?;
    Ok(input)
}

/// Unpacks it all once, which tests its checksum, since no declared size can be trusted.
fn measure(input: Input<'_>, content: impl Read) -> Result<u64, Error> {
    let mut content = io::BufReader::with_capacity(256 << 10, content.take(limits::FILE_BYTES + 1));
    match io::copy(&mut content, &mut io::sink()).map_err(|cause| damaged(input, cause))? {
        size_bytes @ ..=limits::FILE_BYTES => Ok(size_bytes),
        _ => Err(limits::unpacks_too_large(input.name)),
    }
}

fn damaged(input: Input<'_>, cause: impl Display) -> Error {
    Error::new(format!("{} cannot be unpacked: {cause}", input.name))
        .with_hint("fetch it again, or unpack it yourself and name the catalog's own file")
}

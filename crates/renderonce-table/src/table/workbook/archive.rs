//! The zip archive around an xlsx or ods workbook, checked before any XML parser sees it.

use std::io::Read;

use memchr::memmem;
use zip::ZipArchive;

use super::damaged;
use crate::table::Input;
use crate::{Error, limits};

/// A parser holds a whole run of text in memory. This much is past the limit of a cell even if
/// every character is escaped.
const LONGEST_TEXT: usize = 8 * limits::CELL_BYTES;
const BLOCK_BYTES: u64 = 64 << 10;
/// Kept from each block, so that a word which straddles two is still found.
const OVERLAP: usize = 32;

#[derive(Default)]
pub(super) struct Contents {
    pub(super) is_open_document: bool,
    pub(super) has_formulas: bool,
    pub(super) has_links: bool,
    /// Libraries that cannot calculate set this, and store 0 for each formula.
    pub(super) asks_to_be_calculated: bool,
}

pub(super) fn inspect(input: Input<'_>) -> Result<Contents, Error> {
    let mut archive = ZipArchive::new(input.bytes()?).map_err(|error| damaged(input, error))?;
    let mut declared_bytes = 0_u64;
    for index in 0..archive.len() {
        declared_bytes = declared_bytes.saturating_add(
            archive
                .by_index_raw(index)
                .map_err(|error| damaged(input, error))?
                .size(),
        );
    }
    if declared_bytes > limits::FILE_BYTES {
        return Err(limits::unpacks_too_large(input.name));
    }

    let mut contents = Contents {
        is_open_document: archive.index_for_name("content.xml").is_some(),
        ..Contents::default()
    };
    let mut block = Vec::new();
    for index in 0..archive.len() {
        let mut part = archive
            .by_index(index)
            .map_err(|error| damaged(input, error))?;
        let (mut left_bytes, mut run, mut is_xml) = (part.size(), 0, None);
        block.clear();
        loop {
            block.drain(..block.len().saturating_sub(OVERLAP));
            let count = part
                .by_ref()
                .take(BLOCK_BYTES)
                .read_to_end(&mut block)
                .map_err(|error| damaged(input, error))?;
            if count == 0 {
                break;
            }
            left_bytes = left_bytes.checked_sub(count as u64).ok_or_else(|| {
                damaged(
                    input,
                    "it unpacks to more than it declares, and perhaps past the limit of 2 GiB",
                )
            })?;
            if !*is_xml
                .get_or_insert_with(|| memchr::memchr(b'<', &block[..count.min(8)]).is_some())
            {
                continue;
            }
            run = memchr::memrchr(b'<', &block).map_or(run + count, |last| block.len() - last);
            if run > LONGEST_TEXT {
                return Err(Error::new(format!(
                    "{} has a cell that is larger than the limit of 1 MiB",
                    input.name
                ))
                .with_hint("shorten the cell, or remove its column"));
            }
            let has = |words: &[&str]| {
                words
                    .iter()
                    .any(|word| memmem::find(&block, word.as_bytes()).is_some())
            };
            contents.has_formulas |= has(&["</f>", ":f>"]);
            contents.has_links |= has(&["hyperlinks>"]);
            contents.asks_to_be_calculated |= has(&["fullCalcOnLoad=\"1", "fullCalcOnLoad=\"t"]);
        }
    }
    Ok(contents)
}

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
    let (mut block, mut memory_bytes) = (Vec::new(), 0);
    for index in 0..archive.len() {
        let mut part = archive
            .by_index(index)
            .map_err(|error| damaged(input, error))?;
        let (mut left_bytes, mut run, mut is_xml) = (part.size(), 0, None);
        let mut weight = Weight::new(&part.name().unwrap_or_default());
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
            let looks_like_xml = || memchr::memchr(b'<', &block[..count.min(8)]).is_some();
            if !*is_xml.get_or_insert_with(looks_like_xml) && !weight.is_held_whole() {
                continue;
            }
            weight.add(&block, run);
            if memory_bytes + weight.bytes() > limits::workbook_memory_bytes(input.size_bytes) {
                return Err(limits::workbook_too_heavy(input.name));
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
        memory_bytes += weight.bytes();
    }
    Ok(contents)
}

/// The most memory that reading one part may take. A few megabytes can unpack to millions of empty
/// texts or formats, and calamine keeps each.
struct Weight {
    part: Part,
    plain_bytes: u64,
    formats: u64,
    /// Each format gets a copy of its number format and of its font's name.
    longest_tag: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    SharedTexts,
    Styles,
    /// The list of sheets and names, or of the parts and addresses that another part refers to.
    Index,
    /// Only its formulas' places and its links are kept.
    Streamed,
}

impl Weight {
    fn new(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let part = match name.rsplit(['/', '\\']).next().unwrap_or_default() {
            "sharedstrings.xml" => Part::SharedTexts,
            "styles.xml" => Part::Styles,
            name if name == "workbook.xml" || name.ends_with(".rels") => Part::Index,
            _ => Part::Streamed,
        };
        Self {
            part,
            plain_bytes: 0,
            formats: 0,
            longest_tag: 0,
        }
    }

    fn is_held_whole(&self) -> bool {
        self.part != Part::Streamed
    }

    /// `open_tag` is how many bytes before this block have gone by since the last `<`.
    fn add(&mut self, block: &[u8], open_tag: usize) {
        let count = |words: [&str; 2]| {
            let counts = words.map(|word| memmem::find_iter(block, word).count() as u64);
            counts[0] + counts[1]
        };
        let held = |bytes_a_tag: u64| {
            block.len() as u64 + bytes_a_tag * memchr::memchr_iter(b'<', block).count() as u64
        };
        self.plain_bytes += match self.part {
            Part::SharedTexts => held(24),
            Part::Styles | Part::Index => held(128),
            Part::Streamed => 24 * count(["<f", ":f>"]) + 256 * count(["<hyperlink", ":hyperlink"]),
        };
        if self.part == Part::Styles {
            self.formats += count(["<xf", ":xf"]);
            // The root's declarations are long in every workbook, and are not copied.
            let tags = block.split(|&byte| byte == b'<');
            let copied = tags.filter(|tag| !tag.starts_with(b"styleSheet"));
            let longest = copied.map(<[u8]>::len).max().unwrap_or_default();
            self.longest_tag = self.longest_tag.max(longest).max(open_tag);
        }
    }

    fn bytes(&self) -> u64 {
        self.plain_bytes + self.formats * (512 + 2 * self.longest_tag as u64)
    }
}

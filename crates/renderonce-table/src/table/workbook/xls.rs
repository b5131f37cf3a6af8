//! Excel's format until 2003.
//!
//! calamine reads the values. It keeps number formats to itself, so the few records that tell
//! `00123` from `123` are read here, as [MS-XLS] lays them out.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{Data, DataRef, Reader, XlsError, XlsOptions};

use super::links::Addresses;
use super::values::{self, Mask};
use super::xlsx::worksheets;
use super::{Assembler, Sheet, Workbook, damaged};
use crate::Error;
use crate::cell::UNCALCULATED;
use crate::table::input::Bytes;
use crate::table::{Flow, GO_ON, Input, STOP};

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000A;
const SHEET: u16 = 0x0085;
const NUMBER_RUN: u16 = 0x00BD;
const STYLE: u16 = 0x00E0;
const LINK: u16 = 0x01B8;
const CALCULATED_BY: u16 = 0x01C1;
const NUMBER: u16 = 0x0203;
const SHORT_NUMBER: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BEGIN: u16 = 0x0809;

pub(super) struct Xls<'a> {
    input: Input<'a>,
    workbook: calamine::Xls<Box<dyn Bytes + 'a>>,
    sheets: Vec<Sheet>,
    stream: Vec<u8>,
}

impl<'a> Xls<'a> {
    pub(super) fn open(input: Input<'a>) -> Result<Self, Error> {
        // calamine lays each sheet out whole, so two cells far apart must not cost gigabytes.
        let mut options = XlsOptions::default();
        options.max_cells = (1 << 20).max(input.size_bytes as usize * 2);
        let stream = read_stream(input.bytes()?).map_err(|error| damaged(input, error))?;
        let bytes = input.bytes()?;
        // calamine's arithmetic trusts some of a damaged file's lengths. It parses everything here, and nothing of it outlives a panic.
        let parsed = catch_unwind(AssertUnwindSafe(|| {
            calamine::Xls::new_with_options(bytes, options)
        }));
        let workbook = parsed.map_err(|_| damaged(input, "a record is damaged"))?.map_err(|error| match error {
            XlsError::CellLimitExceeded { max, .. } => {
                Error::new(format!("{} spreads its cells over more than the limit of {max} places for an xls file of its size", input.name))
                    .with_hint("delete stray cells far from the table, or save it as xlsx")
            }
            other => damaged(input, other),
        })?;
        Ok(Self {
            input,
            sheets: worksheets(workbook.sheets_metadata()),
            workbook,
            stream,
        })
    }
}

/// Empty for the versions before Excel 97, whose formats are not read.
fn read_stream(bytes: impl Bytes) -> io::Result<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(bytes)?;
    if file.is_stream("EncryptedPackage") {
        return Err(io::Error::other("it has a password"));
    }
    let mut stream = Vec::new();
    if file.is_stream("Workbook") {
        file.open_stream("Workbook")?.read_to_end(&mut stream)?;
    }
    Ok(stream)
}

impl Workbook for Xls<'_> {
    fn sheets(&self) -> &[Sheet] {
        &self.sheets
    }

    fn cells(&mut self, sheet: usize, rows: &mut Assembler<'_>) -> Flow {
        let name = &self.sheets[sheet].name;
        let place = self
            .workbook
            .sheets_metadata()
            .iter()
            .position(|sheet| sheet.name == *name);
        let extras = place
            .and_then(|place| Extras::read(&self.stream, place))
            .unwrap_or_default();
        let range = self
            .workbook
            .worksheet_range(name)
            .map_err(|error| damaged(self.input, error))?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, data) in range.cells() {
            let position = (top as usize + row, left as usize + column);
            let data = match data {
                _ if extras.uncalculated.contains(&position) => DataRef::SharedString(UNCALCULATED),
                Data::Empty => continue,
                Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                    DataRef::SharedString(text)
                }
                Data::Int(number) => DataRef::Int(*number),
                Data::Float(number) => DataRef::Float(*number),
                Data::Bool(value) => DataRef::Bool(*value),
                Data::DateTime(moment) => DataRef::DateTime(*moment),
                Data::Error(error) => DataRef::Error(error.clone()),
            };
            let value = values::cell(
                &data,
                extras
                    .formats
                    .get(&position)
                    .and_then(|format| extras.masks.get(format)),
            );
            if rows
                .cell(
                    position.0 as u64,
                    position.1,
                    &value,
                    extras.addresses.get(position.0 as u32, position.1 as u32),
                )?
                .is_break()
            {
                return STOP;
            }
        }
        GO_ON
    }
}

#[derive(Default)]
struct Extras {
    masks: HashMap<u16, Mask>,
    /// The format of each cell that has a mask.
    formats: HashMap<(usize, usize), u16>,
    uncalculated: HashSet<(usize, usize)>,
    addresses: Addresses,
}

impl Extras {
    fn read(stream: &[u8], sheet: usize) -> Option<Self> {
        let mut extras = Self::default();
        let (mut styles, mut sheet_starts, mut was_calculated) = (Vec::new(), Vec::new(), false);
        for (kind, data) in records(stream) {
            match kind {
                FORMAT => extras
                    .masks
                    .extend(word(data, 0).zip(format_code(data).as_deref().and_then(Mask::parse))),
                STYLE => styles.push(word(data, 2)?),
                SHEET => sheet_starts.push(u32::from_le_bytes(*data.first_chunk()?) as usize),
                CALCULATED_BY => was_calculated = true,
                _ => {}
            }
        }
        for (kind, data) in records(stream.get(*sheet_starts.get(sheet)?..)?) {
            let cell_count = match kind {
                NUMBER | SHORT_NUMBER | FORMULA => 1,
                NUMBER_RUN => data.len().saturating_sub(6) / 6,
                LINK if let Some(address) = web_address(data) => {
                    let [top, bottom, left, right] =
                        [0, 2, 4, 6].map(|at| word(data, at).map_or(0, u32::from));
                    extras.addresses.add(top..=bottom, left..=right, &address);
                    continue;
                }
                _ => continue,
            };
            let (row, first_column) = (usize::from(word(data, 0)?), usize::from(word(data, 2)?));
            for cell in 0..cell_count {
                let format = styles.get(usize::from(word(data, 4 + 6 * cell)?));
                if let Some(&format) = format.filter(|format| extras.masks.contains_key(format)) {
                    extras.formats.insert((row, first_column + cell), format);
                }
            }
            // Libraries store empty text for a formula. That is only believed where some formula has a result.
            match kind {
                FORMULA if data.get(6) == Some(&3) && word(data, 12) == Some(0xFFFF) => {
                    _ = extras.uncalculated.insert((row, first_column))
                }
                FORMULA => was_calculated = true,
                _ => {}
            }
        }
        if was_calculated {
            extras.uncalculated.clear();
        }
        Some(extras)
    }
}

/// The records up to the end of the part that starts here, through any chart within it.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut depth = 0;
    std::iter::from_fn(move || {
        let kind = word(stream, 0)?;
        let (data, rest) = stream.get(4..)?.split_at_checked(word(stream, 2)?.into())?;
        stream = rest;
        depth += i32::from(kind == BEGIN) - i32::from(kind == END);
        (depth > 0).then_some((if depth == 1 { kind } else { 0 }, data))
    })
}

fn word(data: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*data.get(at..)?.first_chunk()?))
}

/// A link to the web has the class id of a URL, a length, and then the address up to a zero.
fn web_address(data: &[u8]) -> Option<String> {
    const URL_CLASS: &[u8] = b"\xE0\xC9\xEA\x79\xF9\xBA\xCE\x11\x8C\x82\x00\xAA\x00\x4B\xA9\x0B";
    let start = memchr::memmem::find(data, URL_CLASS)? + URL_CLASS.len() + 4;
    let (text, _) = encoding_rs::UTF_16LE.decode_without_bom_handling(data.get(start..)?);
    text.split('\0').next().map(str::to_owned)
}

/// After its number and length, a format has a flag for wide characters, and then the characters.
fn format_code(data: &[u8]) -> Option<String> {
    let (flags, characters) = data.get(4..)?.split_first()?;
    Some(match flags & 1 {
        0 => encoding_rs::mem::decode_latin1(characters).into_owned(),
        _ => encoding_rs::UTF_16LE
            .decode_without_bom_handling(characters)
            .0
            .into_owned(),
    })
}

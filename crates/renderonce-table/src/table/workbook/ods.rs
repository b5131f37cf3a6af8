//! OpenDocument spreadsheets.
//!
//! Streamed here, because calamine lays out every repeated row and column in memory, and drops the
//! text that a cell shows, which is what tells `00123` from `123`.

use std::collections::HashSet;
use std::io::BufReader;

use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::{Assembler, Sheet, Workbook, damaged, links, values};
use crate::cell::{Cell, UNCALCULATED};
use crate::table::{Flow, GO_ON, Input, STOP};
use crate::{Error, limits};

/// LibreOffice's own limit.
const MOST_SHEETS: usize = 10_000;

pub(super) struct Ods<'a> {
    input: Input<'a>,
    sheets: Vec<Sheet>,
}

/// Visits the events of the document's content.
fn parse(input: Input<'_>, mut visit: impl FnMut(Event<'_>) -> Flow) -> Flow {
    let mut archive = ZipArchive::new(input.bytes()?).map_err(|error| damaged(input, error))?;
    let content = archive
        .by_name("content.xml")
        .map_err(|error| damaged(input, error))?;
    let mut xml = quick_xml::Reader::from_reader(BufReader::new(content));
    xml.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth) = (Vec::new(), 0_usize);
    loop {
        buffer.clear();
        let event = xml
            .read_event_into(&mut buffer)
            .map_err(|error| damaged(input, error))?;
        match event {
            Event::Eof if depth == 0 => return GO_ON,
            Event::Eof => return Err(damaged(input, "it is cut short")),
            Event::Start(_) if depth == limits::NESTING => {
                return Err(damaged(input, "it is nested deeper than the limit of 64"));
            }
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
        if visit(event)?.is_break() {
            return STOP;
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    let raw = element.try_get_attribute(name).ok()??.value;
    Some(quick_xml::escape::unescape(&raw).ok()?.into_owned())
}

fn repeats(element: &BytesStart<'_>, name: &str) -> u64 {
    attribute(element, name).map_or(1, |count| count.trim().parse().unwrap_or(u64::MAX))
}

impl<'a> Ods<'a> {
    pub(super) fn open(input: Input<'a>) -> Result<Self, Error> {
        let (mut sheets, mut style, mut hiding_styles) = (Vec::new(), None, HashSet::new());
        _ = parse(input, |event| {
            let Event::Start(element) = event else {
                return GO_ON;
            };
            match element.name().as_ref() {
                "style:style" => style = attribute(&element, "style:name"),
                "style:table-properties"
                    if attribute(&element, "table:display").as_deref() == Some("false") =>
                {
                    hiding_styles.extend(style.take())
                }
                "table:table" if sheets.len() == MOST_SHEETS => {
                    return Err(damaged(
                        input,
                        "it has more than the limit of 10,000 sheets",
                    ));
                }
                "table:table" => sheets.push(Sheet {
                    name: attribute(&element, "table:name").unwrap_or_default(),
                    is_visible: attribute(&element, "table:style-name")
                        .is_none_or(|style| !hiding_styles.contains(&style)),
                }),
                _ => {}
            }
            GO_ON
        })?;
        Ok(Self { input, sheets })
    }
}

impl Workbook for Ods<'_> {
    fn sheets(&self) -> &[Sheet] {
        &self.sheets
    }

    fn cells(&mut self, sheet: usize, rows: &mut Assembler<'_>) -> Flow {
        let (mut sheets_begun, mut row, mut row_repeats, mut column) = (0, 0_u64, 1, 0_u64);
        let mut open: Option<OpenCell> = None;
        // Every row is ended here, so stopping at the sheet's end leaves none in hand.
        parse(self.input, |event| {
            if let Some(cell) = &mut open {
                if cell.take(&event) {
                    return GO_ON;
                }
                let value = cell.value();
                let next = column.saturating_add(cell.repeats);
                for column in (column..next).take_while(|_| !value.text.is_empty()) {
                    _ = rows.cell(
                        row,
                        usize::try_from(column).unwrap_or(usize::MAX),
                        &value,
                        cell.link.as_deref(),
                    )?;
                }
                (column, open) = (next, None);
                return GO_ON;
            }
            match event {
                Event::Start(element) => match element.name().as_ref() {
                    "table:table" => sheets_begun += 1,
                    _ if sheets_begun != sheet + 1 => {}
                    "table:table-row" => {
                        (row_repeats, column) = (repeats(&element, "table:number-rows-repeated"), 0)
                    }
                    "table:table-cell" | "table:covered-table-cell" => {
                        open = Some(OpenCell::new(&element))
                    }
                    _ => {}
                },
                Event::End(element) if sheets_begun == sheet + 1 => match element.name().as_ref() {
                    "table:table" => return STOP,
                    "table:table-row" => {
                        row = row.saturating_add(row_repeats);
                        return rows.end_row(row_repeats);
                    }
                    _ => {}
                },
                _ => {}
            }
            GO_ON
        })
    }
}

/// A cell whose element has begun.
struct OpenCell {
    element: BytesStart<'static>,
    repeats: u64,
    shown: String,
    link: Option<String>,
    paragraphs: usize,
    /// How far inside the cell's element the parser is.
    depth: usize,
    /// Only the cell's own paragraphs count, not those of a comment or a drawing.
    is_in_paragraph: bool,
}

impl OpenCell {
    fn new(element: &BytesStart<'_>) -> Self {
        let repeats = repeats(element, "table:number-columns-repeated");
        Self {
            element: element.to_owned(),
            repeats,
            shown: String::new(),
            link: attribute(element, "table:formula")
                .as_deref()
                .and_then(links::in_formula),
            paragraphs: 0,
            depth: 0,
            is_in_paragraph: false,
        }
    }

    /// False for the event that ends the cell.
    fn take(&mut self, event: &Event<'_>) -> bool {
        match event {
            Event::End(_) if self.depth == 0 => return false,
            Event::End(_) => {
                self.depth -= 1;
                self.is_in_paragraph &= self.depth > 0;
            }
            Event::Start(element) => {
                self.depth += 1;
                match element.name().as_ref() {
                    "text:p" if self.depth == 1 => {
                        (self.is_in_paragraph, self.paragraphs) = (true, self.paragraphs + 1);
                        self.show(if self.paragraphs > 1 { "\n" } else { "" });
                    }
                    "text:s" if self.shown.len() <= limits::CELL_BYTES => {
                        self.show(&" ".repeat(
                            repeats(element, "text:c").min(limits::CELL_BYTES as u64 + 1) as usize,
                        ));
                    }
                    "text:a" if self.is_in_paragraph && self.link.is_none() => {
                        self.link = attribute(element, "xlink:href")
                    }
                    "text:tab" => self.show("\t"),
                    "text:line-break" => self.show("\n"),
                    _ => {}
                }
            }
            Event::Text(text) => self.show(&text.xml10_content()),
            Event::CData(text) => self.show(&text.xml10_content()),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", name.xml10_content());
                self.show(&quick_xml::escape::unescape(&reference).unwrap_or("\u{FFFD}".into()));
            }
            _ => {}
        }
        true
    }

    /// Stops just past the limit of a cell, which is then refused.
    fn show(&mut self, text: &str) {
        if self.is_in_paragraph && self.shown.len() <= limits::CELL_BYTES {
            self.shown.push_str(text);
        }
    }

    fn value(&self) -> Cell<'_> {
        let attribute = |name| attribute(&self.element, name);
        let kind = attribute("calcext:value-type").or_else(|| attribute("office:value-type"));
        let stored = match kind.as_deref() {
            Some("error") => Some(values::error_value(self.shown.clone())),
            Some("float" | "currency" | "percentage") => attribute("office:value")
                .and_then(|value| value.parse().ok())
                .map(|value| {
                    let plain = values::number(value, None);
                    if kind.as_deref() == Some("float") && is_code(&self.shown, &plain.text) {
                        values::text(&self.shown)
                    } else {
                        plain
                    }
                }),
            Some("date") => attribute("office:date-value")
                .map(|iso| values::text(values::iso_date_time(&iso).to_owned())),
            Some("time") => attribute("office:time-value")
                .as_deref()
                .and_then(time)
                .map(values::text),
            Some("boolean") => attribute("office:boolean-value")
                .map(|value| values::boolean(value.eq_ignore_ascii_case("true"))),
            _ => attribute("office:string-value")
                .filter(|text| !text.is_empty())
                .map(values::text),
        };
        let has_no_result = self.paragraphs == 0
            && kind.as_deref() != Some("string")
            && attribute("table:formula").is_some();
        stored.unwrap_or_else(|| {
            values::text(if has_no_result {
                UNCALCULATED
            } else {
                &self.shown
            })
        })
    }
}

/// Whether a whole number is shown through what an Excel workbook would call a [`values::Mask`].
fn is_code(shown: &str, plain: &str) -> bool {
    let digits: String = shown.chars().filter(char::is_ascii_digit).collect();
    let is_padded = digits.starts_with('0') && digits.len() > 1;
    let is_dressed = shown.ends_with(|c: char| c.is_ascii_digit())
        && shown.contains(|c: char| c == '-' || c.is_alphabetic());
    (is_padded || is_dressed)
        && !shown.contains(['.', ','])
        && digits.trim_start_matches('0') == plain.trim_start_matches('0')
}

/// `PT13H05M00S` as `13:05:00`.
fn time(duration: &str) -> Option<String> {
    let mut parts = duration
        .strip_prefix("PT")?
        .split(['H', 'M', 'S', '.'])
        .map(|part| part.parse::<u32>().ok());
    Some(format!(
        "{:02}:{:02}:{:02}",
        parts.next()??,
        parts.next()??,
        parts.next()??
    ))
}

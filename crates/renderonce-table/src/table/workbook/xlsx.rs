//! Excel's present format, streamed cell by cell, so that a sheet's declared size means nothing.

use std::collections::{HashMap, HashSet};

use calamine::{DataRef, Reader, SheetType, SheetVisible, XlsxError, XlsxFormulaMetadata};

use super::archive::Contents;
use super::links::{self, Addresses};
use super::values::{self, Mask};
use super::{Assembler, Sheet, Workbook, damaged};
use crate::Error;
use crate::cell::UNCALCULATED;
use crate::table::input::Bytes;
use crate::table::{Flow, GO_ON, Input, STOP};

type Positions = HashSet<(u32, u32)>;

pub(super) struct Xlsx<'a> {
    input: Input<'a>,
    workbook: calamine::Xlsx<Box<dyn Bytes + 'a>>,
    sheets: Vec<Sheet>,
    has_formulas: bool,
    zero_is_a_placeholder: bool,
    uncalculated: HashMap<usize, Positions>,
    has_links: bool,
    addresses: HashMap<usize, Addresses>,
}

pub(super) fn worksheets(sheets: &[calamine::Sheet]) -> Vec<Sheet> {
    let worksheets = sheets
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet);
    worksheets
        .map(|sheet| Sheet {
            name: sheet.name.clone(),
            is_visible: sheet.visible == SheetVisible::Visible,
        })
        .collect()
}

impl<'a> Xlsx<'a> {
    pub(super) fn open(input: Input<'a>, contents: &Contents) -> Result<Self, Error> {
        let workbook =
            calamine::Xlsx::new(input.bytes()?).map_err(|error| damaged(input, error))?;
        let sheets = worksheets(workbook.sheets_metadata());
        if sheets.is_empty() {
            return Err(damaged(input, "it is a zip archive with no sheet in it"));
        }
        Ok(Self {
            input,
            workbook,
            sheets,
            has_formulas: contents.has_formulas,
            zero_is_a_placeholder: contents.asks_to_be_calculated,
            uncalculated: HashMap::new(),
            has_links: contents.has_links,
            addresses: HashMap::new(),
        })
    }

    /// A pass of its own, since calamine gives a cell's formula or its style but not both.
    /// It also finds the formulas that are links.
    fn find_uncalculated(&mut self, sheet: usize) -> Result<Positions, XlsxError> {
        let (mut found, mut shared) = (Positions::new(), HashMap::new());
        let addresses = self.addresses.entry(sheet).or_default();
        let mut cells = self
            .workbook
            .worksheet_cells_reader(&self.sheets[sheet].name)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            let has_no_result = match cell.value {
                DataRef::Empty => true,
                DataRef::Float(number) => self.zero_is_a_placeholder && number == 0.0,
                DataRef::DateTime(moment) => self.zero_is_a_placeholder && moment.as_f64() == 0.0,
                _ => false,
            };
            if has_no_result && cell.formula.is_some() {
                found.insert(cell.pos);
            }
            let formula = match &cell.formula {
                Some(XlsxFormulaMetadata::Normal { formula }) => links::in_formula(formula),
                Some(XlsxFormulaMetadata::Shared {
                    formula,
                    shared_index,
                    ..
                }) => {
                    let address = links::in_formula(formula);
                    shared.extend(address.clone().map(|address| (*shared_index, address)));
                    address
                }
                other => other
                    .as_ref()
                    .and_then(|it| shared.get(&it.shared_index()?).cloned()),
            };
            if let Some(address) = formula {
                addresses.add(cell.pos.0..=cell.pos.0, cell.pos.1..=cell.pos.1, &address);
            }
        }
        Ok(found)
    }

    /// Another pass, since a sheet lists its links after its cells.
    fn find_links(&mut self, sheet: usize) {
        // Links that cannot be read must not cost a campaign its cells.
        let links = self
            .workbook
            .hyperlinks_by_sheet_name(&self.sheets[sheet].name)
            .unwrap_or_default();
        for link in links {
            if let Some(address) = link.target {
                let (start, end) = (link.range.start, link.range.end);
                self.addresses.entry(sheet).or_default().add(
                    start.0..=end.0,
                    start.1..=end.1,
                    &address,
                );
            }
        }
    }
}

impl Workbook for Xlsx<'_> {
    fn sheets(&self) -> &[Sheet] {
        &self.sheets
    }

    fn cells(&mut self, sheet: usize, rows: &mut Assembler<'_>) -> Flow {
        let input = self.input;
        let damaged = |error| damaged(input, error);
        if self.has_formulas && !self.uncalculated.contains_key(&sheet) {
            let found = self.find_uncalculated(sheet).map_err(damaged)?;
            self.uncalculated.insert(sheet, found);
        }
        // Links are only wanted of the one sheet that has been chosen.
        if rows.wants_links() && std::mem::take(&mut self.has_links) {
            self.find_links(sheet);
        }
        let (uncalculated, addresses) = (self.uncalculated.get(&sheet), self.addresses.get(&sheet));
        let mut cells = self
            .workbook
            .worksheet_cells_reader(&self.sheets[sheet].name)
            .map_err(damaged)?;
        let masks: Vec<Option<Mask>> = cells
            .styles()
            .iter()
            .map(|style| Mask::parse(&style.number_format.as_ref()?.format_code))
            .collect();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (row, column) = cell.get_position();
            let value = match uncalculated
                .is_some_and(|positions| positions.contains(&(row, column)))
            {
                true => values::text(UNCALCULATED),
                false => values::cell(cell.get_value(), masks.get(style).and_then(Option::as_ref)),
            };
            if rows
                .cell(
                    row.into(),
                    column as usize,
                    &value,
                    addresses.and_then(|it| it.get(row, column)),
                )?
                .is_break()
            {
                return STOP;
            }
        }
        GO_ON
    }
}

//! Excel's present format, streamed cell by cell, so that a sheet's declared size means nothing.

use std::collections::{HashMap, HashSet};

use calamine::{DataRef, Reader, SheetType, SheetVisible, XlsxError};

use super::archive::Contents;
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
        })
    }

    /// A pass of its own, since calamine gives a cell's formula or its style but not both.
    fn find_uncalculated(&mut self, sheet: usize) -> Result<Positions, XlsxError> {
        let mut found = Positions::new();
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
        }
        Ok(found)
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
        let uncalculated = self.uncalculated.get(&sheet);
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
                .cell(row.into(), column as usize, &value.text, value.kind)?
                .is_break()
            {
                return STOP;
            }
        }
        GO_ON
    }
}

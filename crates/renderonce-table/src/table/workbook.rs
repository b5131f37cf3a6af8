//! Workbooks of any kind: choosing the sheet, and putting its cells together into records.

mod archive;
mod assembler;
mod links;
mod ods;
mod values;
mod xls;
mod xlsx;

use std::fmt::Display;

use self::assembler::{Assembler, SheetGrid};
use self::links::Links;
use super::packed::ZIP;
use super::search::{self, Search};
use super::{Flow, Input, Table, Wanted};
use crate::error::{listed, nearest, quoted};
use crate::header::Name;
use crate::{Error, Source};

pub(super) const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

struct Sheet {
    name: String,
    is_visible: bool,
}

trait Workbook {
    fn sheets(&self) -> &[Sheet];

    /// Gives the filled cells of one sheet to `rows`, in order, until it says stop.
    fn cells(&mut self, sheet: usize, rows: &mut Assembler<'_>) -> Flow;
}

fn damaged(input: Input<'_>, cause: impl Display) -> Error {
    let cause = crate::error::printable(cause);
    Error::new(format!(
        "{} cannot be read as a workbook: {cause}",
        input.name
    ))
    .with_hint("open it in a spreadsheet, and save it as xlsx or CSV with no password")
}

pub(super) fn open<'a>(
    input: Input<'a>,
    signature: &[u8],
    source: &Source,
    wanted: &Wanted,
) -> Result<Table<'a>, Error> {
    let workbook: Box<dyn Workbook + 'a> = match signature {
        ZIP => match archive::inspect(input)? {
            contents if contents.is_open_document => Box::new(ods::Ods::open(input)?),
            contents => Box::new(xlsx::Xlsx::open(input, &contents)?),
        },
        _ => Box::new(xls::Xls::open(input)?),
    };
    let names: Vec<String> = workbook
        .sheets()
        .iter()
        .map(|sheet| sheet.name.clone())
        .collect();
    let visible: Vec<usize> = (0..names.len())
        .filter(|&sheet| workbook.sheets()[sheet].is_visible)
        .collect();
    let told = source.sheet.as_deref().and_then(|told| {
        let alike = || {
            Name::new(told)
                .among(&names.iter().map(|name| Name::new(name)).collect::<Vec<_>>())
                .first()
                .copied()
        };
        names.iter().position(|name| name == told).or_else(alike)
    });
    let file = |sheet: usize| format!("{} (sheet {})", input.name, quoted(&names[sheet]));
    let mut grid = SheetGrid::new(workbook, input.size_bytes);
    let mut best: Option<(Search, usize)> = None;
    for &sheet in told.as_ref().map_or(&visible[..], std::slice::from_ref) {
        grid.choose(sheet, file(sheet));
        let search = Search::run(&mut grid, &file(sheet), wanted, source.header_row, u64::MAX);
        let is_settled = search.has_id() || (search.layout.is_some() && !wanted.roles.is_empty());
        if let Some(fault) = search.fault {
            return Err(fault);
        }
        if is_settled || best.as_ref().is_none_or(|(best, _)| search.beats(best)) {
            best = Some((search, sheet));
        }
        if is_settled {
            break;
        }
    }
    // `sheet` describes the original file, not a results sheet made from it.
    let is_results_sheet = best
        .as_ref()
        .and_then(|(search, _)| search.best.as_ref())
        .is_some_and(|it| it.is_results_sheet());
    if let Some(missing) = source
        .sheet
        .as_deref()
        .filter(|_| told.is_none() && !is_results_sheet)
    {
        let names = names.iter().map(String::as_str);
        let hint = nearest(missing, names.clone()).map_or_else(
            || format!("its sheets are {}", listed(names)),
            |near| format!("did you mean {}?", quoted(near)),
        );
        return Err(
            Error::new(format!("{} has no sheet {}", input.name, quoted(missing)))
                .with_hint(hint)
                .with_setting("catalog.sheet"),
        );
    }
    let (search, sheet) = best.ok_or_else(|| search::empty(input.name))?;
    grid.choose(sheet, file(sheet));
    let layout = search.layout;
    let header = search.header(&file(sheet), source.header_row)?;
    grid.links = Links::new(&header, source)?;
    let mut table = Table::new(grid, header, source, layout, false)?;
    table.sheet = Some(names[sheet].clone());
    let others: Vec<&str> = visible
        .iter()
        .filter(|&&other| other != sheet)
        .map(|&other| &*names[other])
        .collect();
    if told.is_none() && !others.is_empty() {
        table.notes.push(format!(
            "only the sheet {} is read, not {}: `sheet` chooses another",
            quoted(&names[sheet]),
            listed(others)
        ));
    }
    Ok(table)
}

//! A results sheet: the catalog's own columns, and then the results. Here also as CSV.

use std::borrow::Cow;
use std::io::Write;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::{SheetLine, defuse};
use renderonce_ledger::model::{RowIndex, TakeId, TakeVerdict};
use renderonce_run::results::{Results, RowResult};
use renderonce_sume::Usd;

use super::text::{ROWS_A_TASK, files, urls};
use crate::register::Register;

/// The columns that the results add, each with a width that suits it.
pub(super) const COLUMNS: [(&str, u16); 15] = [
    ("renderonce_id", 18),
    ("renderonce_status", 21),
    ("renderonce_key", 20),
    ("renderonce_submission_id", 28),
    ("renderonce_urls", 48),
    ("renderonce_files", 40),
    ("renderonce_cost_usd", 23),
    ("renderonce_refunded", 23),
    ("renderonce_error", 60),
    ("renderonce_take_id", 22),
    ("renderonce_verdict", 22),
    ("renderonce_reason", 40),
    ("renderonce_published", 48),
    ("renderonce_decided_by", 22),
    ("renderonce_flags", 20),
];

/// A cell of one of the [`COLUMNS`].
pub(super) enum Cell<'a> {
    Text(&'a str),
    TakeId(Option<TakeId>),
    Urls(Vec<&'a str>),
    Files(Vec<String>),
    Cost(Option<Usd>),
    Flag(bool),
}

impl Cell<'_> {
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => (*text).into(),
            Self::TakeId(id) => id.map_or("".into(), |id| id.to_string().into()),
            Self::Urls(urls) => urls.join("\n").into(),
            Self::Files(files) => files.join("\n").into(),
            Self::Cost(cost) => cost.map_or("".into(), |cost| cost.to_string().into()),
            Self::Flag(flag) => if *flag { "true" } else { "false" }.into(),
        }
    }
}

fn cells<'a>(row: &'a RowResult<'_>, published: &'a [String]) -> [Cell<'a>; COLUMNS.len()] {
    [
        Cell::Text(row.id),
        Cell::Text(row.status.as_str()),
        Cell::Text(row.key.unwrap_or_default()),
        Cell::Text(row.submission_id.unwrap_or_default()),
        Cell::Urls(urls(row)),
        Cell::Files(files(row)),
        Cell::Cost(row.cost),
        Cell::Flag(row.is_refunded),
        Cell::Text(row.error.unwrap_or_default()),
        Cell::TakeId(row.take_id),
        Cell::Text(row.verdict.map_or("", TakeVerdict::as_str)),
        Cell::Text(row.reason.unwrap_or_default()),
        Cell::Urls(published.iter().map(String::as_str).collect()),
        Cell::Text(row.decided_by.unwrap_or_default()),
        Cell::Files(row.flags.iter().map(|it| it.as_str().to_owned()).collect()),
    ]
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Stop {
    Reading(#[from] renderonce_catalog::Error),
    Writing(Error),
}

/// Visits the header and then each row: the catalog's cells, and one for each of the [`COLUMNS`]
/// and for each `[channel.NAME]`.
pub(super) fn for_each_line(
    results: &Results<'_>,
    register: &Register,
    mut visit: impl FnMut(&[String], &[Cell<'_>]) -> Result<()>,
) -> Result<()> {
    let names = results
        .campaign
        .channels()
        .iter()
        .filter_map(|it| it.name.as_ref());
    let names = Vec::from_iter(names.map(|name| format!("renderonce_channels_{name}")));
    let mut visit =
        |own: &[String], cells: [Cell<'_>; COLUMNS.len()], channels: Vec<Cell<'_>>| match channels
            .is_empty()
        {
            true => visit(own, &cells),
            false => visit(own, &Vec::from_iter(cells.into_iter().chain(channels))),
        };
    let mut visit_line = |line: SheetLine<'_>| match line {
        SheetLine::Header(own) => {
            let names = names.iter().map(|it| Cell::Text(it));
            visit(
                own,
                COLUMNS.map(|(name, _)| Cell::Text(name)),
                names.collect(),
            )
        }
        SheetLine::Row { row, cells: own } => match row {
            Some(index) => {
                if index % ROWS_A_TASK == 0 {
                    let next = index..results.catalog.len().min(index + ROWS_A_TASK);
                    results.prefetch(next.map(RowIndex::new));
                }
                let row = RowIndex::new(index);
                let channels = register.channels(results, row);
                let channels = channels
                    .values()
                    .map(|it| Cell::Urls(it.iter().map(String::as_str).collect()));
                visit(
                    own,
                    cells(&results.row(row), &register.urls(results, row)),
                    channels.collect(),
                )
            }
            None => visit(
                own,
                COLUMNS.map(|_| Cell::Text("")),
                names.iter().map(|_| Cell::Text("")).collect(),
            ),
        },
    };
    let campaign = results.campaign;
    let visit_line = |line: SheetLine<'_>| visit_line(line).map_err(Stop::Writing);
    let outcome = campaign.reader.sheet(results.catalog, visit_line);
    outcome.map_err(|stop| match stop {
        Stop::Reading(error) if error.is_changed() => {
            Error::new(ErrorKind::Input, "catalog_changed", error).with_hint("export again")
        }
        Stop::Reading(error) => campaign.catalog_error(error),
        Stop::Writing(error) => error,
    })
}

pub(super) fn write_csv(
    results: &Results<'_>,
    register: &Register,
    out: &mut impl Write,
) -> Result<()> {
    // Without the mark, Excel reads the file in the system's old code page.
    out.write_all("\u{FEFF}".as_bytes()).map_err(Error::file)?;
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    for_each_line(results, register, |own, added| {
        let own = own.iter().map(Cow::from);
        for text in own.chain(added.iter().map(Cell::text)) {
            csv.write_field(&*defuse(&text)).map_err(Error::file)?;
        }
        csv.write_record(None::<&[u8]>).map_err(Error::file)
    })?;
    csv.flush().map_err(Error::file)
}

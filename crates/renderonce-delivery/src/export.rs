//! The results as one file: JSON Lines or a sheet.

mod json;
mod sheet;
mod text;
mod workbook;

use std::path::Path;

use renderonce_base::system::{NewFolders, folder_of, write_whole};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, RECEIPTS_NAME};

use renderonce_ledger::{Ledger, is_backup};
use renderonce_run::results::Results;
use renderonce_run::standing::Standing;

pub use self::text::{ROWS_A_BLOCK, in_parts, shortened, web_link};
use crate::register::Register;

/// What an export is written as.
#[derive(Clone, Copy)]
pub enum Kind {
    Table(Table),
    /// The page on which the rows are reviewed.
    Page,
    /// That page with all that it shows.
    Zip,
}

/// The kinds that have a line for each row.
#[derive(Clone, Copy)]
pub enum Table {
    Lines,
    Csv,
    Workbook,
}

impl Kind {
    /// By the extension.
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("jsonl") => Ok(Self::Table(Table::Lines)),
            Some("csv") => Ok(Self::Table(Table::Csv)),
            Some("xlsx") => Ok(Self::Table(Table::Workbook)),
            Some("html") => Ok(Self::Page),
            Some("zip") => Ok(Self::Zip),
            _ => Err(Error::new(
                ErrorKind::Input,
                "export_kind",
                format!("cannot tell what kind of export {} is", path.display()),
            )
            .with_hint("end its name in .jsonl, .csv, .xlsx, .html or .zip")),
        }
    }
}

/// The lines that a `.jsonl` export would have.
pub fn values(results: &Results<'_>, ledger: &mut Ledger) -> Result<Vec<serde_json::Value>> {
    let (register, mut text) = (Register::read(results.campaign, ledger)?, Vec::new());
    let rows: Vec<_> = results.standing.indexes().collect();
    json::lines(results, &register, &rows, &mut text).map_err(Error::file)?;
    let lines = serde_json::Deserializer::from_slice(&text).into_iter();
    lines.collect::<Result<_, _>>().map_err(Error::file)
}

/// A reader sees the earlier file or the new one, never a part of either.
pub fn write(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut Ledger,
    table: Table,
    path: &Path,
) -> Result<()> {
    make_way(campaign, path)?;
    let results = &Results::read_to_show(campaign, standing, ledger)?;
    let register = &Register::read(campaign, ledger)?;
    write_whole(path, |out| match table {
        Table::Lines => json::write_lines(results, register, out).map_err(Error::file),
        Table::Csv => sheet::write_csv(results, register, out),
        Table::Workbook => workbook::write(results, register, folder_of(path), out),
    })
}

/// Fails if `path` is a file which no export may replace.
pub fn make_way(campaign: &Campaign, path: &Path) -> Result<()> {
    let _folders = NewFolders::make(folder_of(path))?;
    // Only now does a path such as `new/../catalog.csv` lead anywhere.
    let real = path.canonicalize().ok();
    let is = |input: &Path| real.is_some() && input.canonicalize().ok() == real;
    // By name too: the receipts may be yet to come, or those of the campaign outside the sandbox.
    let file_name = path.file_name().unwrap_or_default();
    let is_named_receipts = file_name
        .to_string_lossy()
        .to_ascii_lowercase()
        .ends_with(RECEIPTS_NAME);
    // Other campaigns' files, and receipts that were set aside, are told by their lines.

    let has_records = path.is_file() && renderonce_ledger::has_records(path);
    let records = [campaign.receipts_paths(), campaign.decisions_paths()];
    let is_receipts = records.into_iter().flatten().any(|receipts| {
        is(&receipts) || std::path::absolute(receipts).ok() == std::path::absolute(path).ok()
    });
    let what = if is(&campaign.catalog_path) {
        "is the campaign's catalog"
    } else if is(&campaign.path) {
        "is the campaign file"
    } else if is_named_receipts || is_receipts || has_records {
        "is the name of the receipts, which show what was paid for"
    } else if path.is_file() && is_backup(path).unwrap_or(false) {
        "is a backup of a ledger"
    } else {
        return Ok(());
    };
    let message = format!("{} {what}, so nothing was written", path.display());
    Err(Error::new(ErrorKind::Input, "export_over_input", message)
        .with_hint("export under another name"))
}

//! The limits of a catalog, each with the refusal that names it.

use crate::Error;

/// The limit on the size of a catalog.
pub const FILE_BYTES: u64 = 2 << 30;
/// A workbook inside gzip or zip is unpacked into memory.
pub const PACKED_WORKBOOK_BYTES: u64 = 128 << 20;
pub const ROWS: u64 = 10_000_000;
pub const COLUMNS: usize = 16_384;
pub const CELL_BYTES: usize = 1 << 20;
/// A row is held whole while it is read, unused cells included.
pub const ROW_BYTES: usize = 64 << 20;
/// In a row of JSON, with the names of its members. Each takes far more memory than text.
pub const ROW_VALUES: usize = 1_000_000;
pub const ITEM_BYTES: usize = 1 << 20;
/// Every item is held in memory, with its id and its group.
pub const ALL_ITEMS_BYTES: u64 = 4 << 30;
pub const COMBINATIONS: usize = 10_000;
pub const NESTING: usize = 64;
pub const TEMPLATE_TOKENS: usize = 2000;
/// MiniJinja's fuel for one template on one row. It pays for bytes as well as for steps.
pub const TEMPLATE_STEPS: u64 = 1_000_000;
/// How many filled rows are searched for the header.
pub const HEADER_ROWS: usize = 100;

const SPLIT: &str = "split the catalog into several campaigns";

pub fn file_too_large(file: &str) -> Error {
    Error::new(format!(
        "{file} is larger than the limit of 2 GiB for a catalog"
    ))
    .with_hint(SPLIT)
}

pub fn unpacks_too_large(file: &str) -> Error {
    Error::new(format!(
        "{file} unpacks to more than the limit of 2 GiB for a catalog"
    ))
    .with_hint(SPLIT)
}

pub fn packed_workbook_too_large(file: &str) -> Error {
    Error::new(format!(
        "{file} holds a workbook that is larger than the limit of 128 MiB for a packed one"
    ))
    .with_hint("unpack it, and name the workbook in `path`")
}

pub fn row_too_large(file: &str, line: u64) -> Error {
    Error::at(
        file,
        line,
        "the row is larger than the limit of 64 MiB, at most 1 MiB of it in one cell",
    )
    .with_hint("shorten its cells")
}

pub fn too_many_values(file: &str, line: u64) -> Error {
    Error::at(
        file,
        line,
        "the row has more than the limit of a million values",
    )
}

/// How much memory a workbook of this size may take for what is not streamed. The shared texts of
/// a real catalog pack far less tightly.
pub fn workbook_memory_bytes(size_bytes: u64) -> u64 {
    (256 << 20) + 50 * size_bytes
}

pub fn workbook_too_heavy(file: &str) -> Error {
    Error::new(format!(
        "{file} has more shared texts, formats, formulas or links than the limit for a workbook of its size"
    ))
    .with_hint("save the sheet as CSV, or copy its values into a new workbook")
}

pub fn too_many_rows(file: &str) -> Error {
    Error::new(format!("{file} has more than the limit of 10 million rows")).with_hint(SPLIT)
}

pub fn too_many_columns(file: &str, line: u64) -> Error {
    Error::at(
        file,
        line,
        "the row has more than the limit of 16,384 columns",
    )
    .with_hint("remove the columns that the campaign does not use")
}

pub fn cell_too_large(file: &str, line: u64) -> Error {
    Error::at(file, line, "a cell is larger than the limit of 1 MiB")
        .with_hint("shorten the cell, or remove its column")
}

pub fn too_many_combinations() -> Error {
    Error::new("[matrix] has more than the limit of 10,000 combinations")
        .with_hint("each is a render of every product: remove names or values")
        .with_setting("matrix")
}

pub fn too_many_combined_rows(file: &str, combinations: usize) -> Error {
    Error::new(format!(
        "the rows of {file}, in {combinations} combinations each, are more than the limit of 10 million rows"
    ))
    .with_hint(format!("remove values from [matrix], or {SPLIT}"))
    .with_setting("matrix")
}

pub fn items_too_large(file: &str) -> Error {
    Error::new(format!(
        "the items of {file} are together larger than the limit of 4 GiB"
    ))
    .with_hint(format!("shorten the item, or {SPLIT}"))
    .with_setting("item")
}

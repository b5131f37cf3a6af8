//! What the fuzz targets share.

use renderonce_catalog::{Reader, Source};
use serde_json::Value;

/// A reader of files with the columns `sku` and `name`, whose whole item is this template.
pub fn reader(template: &str) -> Reader {
    reader_with(template, |_| {})
}

/// The same, with further settings under `[catalog]`.
pub fn reader_with(template: &str, set: impl FnOnce(&mut Source)) -> Reader {
    let mut source = Source::new("fuzz.csv", ["sku"]);
    set(&mut source);
    Reader::new(".".as_ref(), &source, &template.into(), Default::default())
        .expect("the template is sound")
}

/// Each valid row's id and item, sorted by id, or `None` if the file is refused.
pub fn items(reader: &Reader, bytes: &[u8]) -> Option<Vec<(String, String)>> {
    let catalog = reader.read_bytes(bytes).ok()?;
    assert_eq!(
        catalog.by_id().len() + catalog.invalid().len(),
        catalog.len()
    );
    let rows = catalog
        .by_id()
        .iter()
        .map(|&index| catalog.row(index as usize));
    let items: Vec<_> = rows
        .map(|row| (row.id().to_owned(), row.item().to_owned()))
        .collect();
    assert!(items.is_sorted_by(|a, b| a.0 < b.0));
    Some(items)
}

/// What the reader makes of one cell, or `None` if its row is invalid.
pub fn item(reader: &Reader, cell: &str) -> Option<Value> {
    let file = format!("sku,name\nA,\"{}\"\n", cell.replace('"', "\"\""));
    let catalog = reader
        .read_bytes(file.as_bytes())
        .expect("the file is sound");
    let row = catalog.row(0);
    row.is_valid()
        .then(|| renderonce_keys::parse_json(row.item()).expect("an item is JSON"))
}

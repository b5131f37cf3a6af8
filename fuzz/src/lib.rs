//! What the fuzz targets share.

use renderonce_catalog::{Reader, Source};
use serde_json::Value;

/// A reader of files with the columns `sku` and `name`, whose whole item is this template.
pub fn reader(template: &str) -> Reader {
    let source = Source::new("fuzz.csv", ["sku"]);
    Reader::new(".".as_ref(), &source, &template.into(), Default::default()).expect("the template is sound")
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

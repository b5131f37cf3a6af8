//! The recipe against answers computed with Python, and its properties.

mod properties;
mod vectors;

use renderonce_keys::{Cut, batch_key, chunks};
use serde_json::Value;

type Row = (String, Value);

/// Each chunk's size and key.
fn keys(rows: &[Row], cut: Cut, size: usize) -> Vec<(usize, String)> {
    chunks(&mut rows.to_vec(), cut, size.try_into().unwrap(), |row| {
        ("", &row.0)
    })
    .into_iter()
    .map(|chunk| {
        let key = batch_key("bf26", chunk.iter().map(|row| &row.1), 4).unwrap();
        (chunk.len(), key.to_string())
    })
    .collect()
}

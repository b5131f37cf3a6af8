//! The recipe on 230 rows: `cargo run -p renderonce-keys --example recipe`.

use std::error::Error;

use renderonce_keys::{Cut, IdempotencyKey, batch_key, chunks, job_key};
use serde_json::{Value, json};

type Row = (String, Value);

fn sizes_and_keys(mut rows: Vec<Row>) -> Result<(Vec<usize>, Vec<IdempotencyKey>), Box<dyn Error>> {
    chunks(&mut rows, Cut::Fixed, 100.try_into()?, |row| ("", &row.0))
        .into_iter()
        .map(|chunk| {
            Ok((
                chunk.len(),
                batch_key("bf26", chunk.iter().map(|row| &row.1), 4)?,
            ))
        })
        .collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut rows: Vec<Row> = (0..230)
        .map(|n| {
            (
                format!("S{n:03}"),
                json!({"input": {"title": format!("Item {n}")}}),
            )
        })
        .collect();

    let (sizes, keys) = sizes_and_keys(rows.clone())?;
    for (size, key) in sizes.iter().zip(&keys) {
        println!(
            "{size:>3} items  {key}  ({} characters)",
            key.as_str().len()
        );
    }

    let (_, reversed) = sizes_and_keys(rows.iter().rev().cloned().collect())?;
    println!("reversed rows give the same keys: {}", reversed == keys);

    rows[0].1["input"]["title"] = "Changed".into();
    let (_, edited) = sizes_and_keys(rows)?;
    let changed: Vec<bool> = keys.iter().zip(&edited).map(|(a, b)| a != b).collect();
    println!("keys changed by editing the first title: {changed:?}");

    let job = |variant| job_key("avatars", &json!({"sku": "A-100", "variant": variant}));
    let (key, again, emptied) = (job("red")?, job("red")?, job("")?);
    println!("job key {key} ({} characters)", key.as_str().len());
    println!("it repeats: {}", key == again);
    println!("it differs when a field is emptied: {}", key != emptied);
    Ok(())
}

#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::reader;

static READER: LazyLock<Reader> = LazyLock::new(|| reader("{{ name | default('none') }}"));

fn items(bytes: &[u8]) -> Option<Vec<(String, String)>> {
    let catalog = READER.read_bytes(bytes).ok()?;
    assert_eq!(
        catalog.by_id().len() + catalog.invalid().len(),
        catalog.len()
    );
    let rows: Vec<_> = catalog
        .by_id()
        .iter()
        .map(|&index| catalog.row(index as usize))
        .collect();
    assert!(rows.is_sorted_by(|a, b| a.id() < b.id()));
    Some(
        rows.iter()
            .map(|row| (row.id().to_owned(), row.item().to_owned()))
            .collect(),
    )
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let plain = items(bytes);
    // A byte-order mark and a `sep=` line only count at the very start.
    if bytes.first().is_some_and(u8::is_ascii)
        && !bytes
            .windows(4)
            .any(|word| word.eq_ignore_ascii_case(b"sep="))
    {
        assert_eq!(items(&[b"\n\n", bytes].concat()), plain);
    }
});

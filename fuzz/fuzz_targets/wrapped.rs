#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::{items, reader, reader_with};

const ITEM: &str = "{{ name | default('none') }}";
static UNTOLD: LazyLock<Reader> = LazyLock::new(|| reader(ITEM));
static TOLD: LazyLock<Reader> =
    LazyLock::new(|| reader_with(ITEM, |source| source.rows = Some("rows".into())));

libfuzzer_sys::fuzz_target!(|text: &str| {
    items(&UNTOLD, text.as_bytes());
    let found = items(&TOLD, text.as_bytes());
    if let Ok(whole) = renderonce_keys::parse_json(text)
        && let Some(rows) = whole["rows"].as_array()
        && rows.iter().all(serde_json::Value::is_object)
    {
        assert_eq!(found, items(&UNTOLD, whole["rows"].to_string().as_bytes()));
    }
});

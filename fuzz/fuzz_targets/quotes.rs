#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::{Quotes, Reader};
use renderonce_fuzz::{items, reader_with};

const ITEM: &str =
    "{{ [name | default(''), name | urls | optional if 'http' in name | default('')] }}";
static READERS: LazyLock<[Reader; 3]> = LazyLock::new(|| {
    [Quotes::Double, Quotes::Backslash, Quotes::None].map(|quotes| {
        reader_with(ITEM, |source| {
            (source.quotes, source.unescape) = (Some(quotes), Some(true))
        })
    })
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let file = format!("sku,name,price\n{text}");
    let [double, backslash, none] = READERS
        .each_ref()
        .map(|reader| items(reader, file.as_bytes()));
    if !text.contains('\\') {
        assert_eq!(backslash, double);
    }
    if !text.contains('"') {
        assert_eq!(none, double);
    }
});

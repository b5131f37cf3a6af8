#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::{items, reader};

static READER: LazyLock<Reader> = LazyLock::new(|| reader("{{ name | default('none') }}"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let read = |body: &str| items(&READER, format!("<?xml version='1.0'?>{body}").as_bytes());
    let plain = read(text);
    if !text.contains('\r') {
        assert_eq!(read(&text.replace('\n', "\r\n")), plain);
    }
});

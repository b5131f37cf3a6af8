#![no_main]

use renderonce_keys::{canonical, parse_json};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(value) = parse_json(text) else { return };
    let written = canonical(&value).unwrap();
    let reread = parse_json(&written).unwrap();
    assert_eq!(reread, value);
    assert_eq!(canonical(&reread).unwrap(), written);
});

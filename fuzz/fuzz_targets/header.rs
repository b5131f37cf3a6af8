#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::{items, reader};

static READER: LazyLock<Reader> = LazyLock::new(|| reader("{{ name | default('none') }}"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let plain = items(&READER, bytes);
    // A byte-order mark and a `sep=` line only count at the very start.
    if bytes.first().is_some_and(u8::is_ascii)
        && !bytes
            .windows(4)
            .any(|word| word.eq_ignore_ascii_case(b"sep="))
    {
        assert_eq!(items(&READER, &[b"\n\n", bytes].concat()), plain);
    }
});

#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::{item, reader};

static READERS: LazyLock<[Reader; 4]> = LazyLock::new(|| {
    ["", "order='dmy'", "order='mdy'", "order='ymd'"]
        .map(|order| reader(&format!("{{{{ name | date({order}) }}}}")))
});

libfuzzer_sys::fuzz_target!(|cell: &str| {
    let [untold, told @ ..] = READERS.each_ref().map(|reader| item(reader, cell));
    assert!(untold.is_none() || told.contains(&untold));
    for date in told.into_iter().flatten() {
        assert_eq!(item(&READERS[0], date.as_str().unwrap()), Some(date));
    }
});

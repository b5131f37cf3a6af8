#![no_main]

use std::sync::LazyLock;

use renderonce_catalog::Reader;
use renderonce_fuzz::{item, reader};

static READERS: LazyLock<[Reader; 4]> = LazyLock::new(|| {
    [
        "number",
        "number(decimal='.')",
        "number(decimal=',')",
        "money",
    ]
    .map(|filter| reader(&format!("{{{{ name | {filter} }}}}")))
});

libfuzzer_sys::fuzz_target!(|cell: &str| {
    let [untold, point, comma, money] = READERS.each_ref().map(|reader| item(reader, cell));
    let Some(number) = untold else { return };
    assert!([point, comma].contains(&Some(number.clone())));
    let value = number.as_f64().unwrap();
    let money: f64 = money.unwrap().as_str().unwrap().parse().unwrap();
    assert!((money - value).abs() <= 0.005_000_1 + value.abs() * 1e-15);
});

//! A results sheet that serves as the catalog pays for nothing again.

use crate::shop::{MODEL, Shop};

#[test]
fn a_matrix_pays_for_new_items_alone_and_its_sheet_for_none() {
    let shop = Shop::with(3, MODEL, "");
    shop.edit(
        "renderonce.toml",
        "[item]",
        "[item]\naspect_ratio = \"1:1\"",
    );
    assert_eq!(shop.pay(), 3);
    shop.edit("renderonce.toml", "\"1:1\"", "\"{{ matrix.ratio }}\"");
    let matrix = "[matrix]\nratio = [\"1:1\", \"9:16\"]\nlang = [\"en\", \"de\"]\n[item]";
    shop.edit("renderonce.toml", "[item]", matrix);
    shop.call(&["plan"])
        .exits(0)
        .says("`matrix.lang` is unused");
    assert_eq!(shop.pay(), 3);

    for (old, sheet) in [
        ("catalog.csv", "results.xlsx"),
        ("results.xlsx", "results.csv"),
    ] {
        shop.call(&["export", sheet]).exits(0);
        shop.edit("renderonce.toml", old, sheet);
        assert_eq!(shop.json(&["plan"])["rows"]["done"], 12);
    }
    assert_eq!(shop.read("results.csv").lines().count(), 13);
    assert_eq!(shop.pay(), 0);
    shop.edit("renderonce.toml", "\"1:1\", \"9:16\"", "\"9:16\", \"16:9\"");
    assert_eq!(shop.pay(), 3);
}

#[test]
fn a_sheet_that_is_exported_over_itself_keeps_the_urls_that_the_item_reads() {
    let shop = Shop::with(3, MODEL, "");
    assert_eq!(shop.pay(), 3);
    shop.call(&["export", "photos.csv"]).exits(0);
    shop.edit("renderonce.toml", "bf26", "second-step");
    shop.edit("renderonce.toml", "catalog.csv", "photos.csv");
    shop.edit(
        "renderonce.toml",
        "{{ title }}",
        "Like {{ renderonce_urls }}",
    );
    assert_eq!(shop.pay(), 3);
    for _ in 0..2 {
        shop.call(&["export", "again.csv"]).exits(0);
        shop.write("photos.csv", shop.read("again.csv"));
        assert_eq!(shop.pay(), 0);
    }
}

use std::io::{Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::support::{assert_refused, assert_rows, raw_xlsx, read};

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn deflated(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive
            .start_file(*name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn every_kind_of_catalog_reads_the_same_when_packed() {
    let workbook = raw_xlsx(
        "",
        r#"<row r="2"><c><v>7</v></c><c t="str"><v>Mug</v></c></row>"#,
    );
    for (name, file) in [
        ("a.CSV", &b"sku;value\n7;Mug\n"[..]),
        (
            "export/a.json",
            br#"{"rows": [{"sku": 7, "value": "Mug"}]}"#,
        ),
        (
            "a.xml",
            b"<rss><item><sku>7</sku><value>Mug</value></item></rss>",
        ),
        ("a.xlsx", &workbook),
    ] {
        let mailed = deflated(&[
            ("README.txt", b"Hello"),
            (name, file),
            ("__MACOSX/._a.csv", b"\0"),
        ]);
        let in_two_parts = [gzip(&file[..9]), gzip(&file[9..])].concat();
        for packed in [gzip(file), in_two_parts, mailed] {
            assert_rows(read(json!({}), "{{ value }}", packed), &[r#"7 "Mug""#]);
        }
    }
    assert_rows(
        read(
            json!({}),
            1,
            crate::support::zip(&[("products", "sku\nA\n")]),
        ),
        &["A 1"],
    );
}

#[test]
fn what_is_cut_damaged_or_ambiguous_is_refused() {
    let csv = b"sku\nA\nB\n";
    let whole = gzip(csv);
    let mut flipped = crate::support::zip(&[("a.csv", "sku\nA\n")]);
    let place = flipped
        .windows(4)
        .position(|bytes| bytes == b"u\nA\n")
        .unwrap();
    flipped[place + 2] = b'Z';
    for (file, cause) in [
        (whole[..whole.len() - 3].to_vec(), "cannot be unpacked"),
        (flipped, "cannot be unpacked"),
        (gzip(&whole), "packed twice"),
        (
            deflated(&[("a.csv", csv), ("b.csv", csv)]),
            "`a.csv`, `b.csv`",
        ),
    ] {
        assert_refused(read(json!({}), 1, file), &[cause]);
    }
}

#[test]
#[ignore = "unpacks 2 GiB"]
fn the_limit_counts_unpacked_bytes() {
    let bomb = gzip(&[b'\n'; 1 << 20]).repeat(2049);
    assert_refused(read(json!({}), 1, bomb), &["unpacks to more than", "2 GiB"]);
}

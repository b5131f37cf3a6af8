use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{assert_refused, assert_rows, ods, raw_xlsx, read, source, xlsx_sharing};

const MIB: usize = 1 << 20;

#[test]
fn a_catalog_past_2_gib_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let reader = Reader::new(
        folder.path(),
        &source(json!({})),
        &json!(1),
        Default::default(),
    )
    .unwrap();
    assert_refused(reader.read(), &["cannot read", "catalog.path"]);
    std::fs::File::create(folder.path().join("catalog.csv"))
        .unwrap()
        .set_len((2 << 30) + 1)
        .unwrap();
    assert_refused(reader.read(), &["2 GiB"]);
}

/// Sets the unpacked size that the archive's directory gives for its last part.
fn declaring(size_bytes: u32) -> Vec<u8> {
    let mut file = raw_xlsx("", "");
    let entry = file
        .windows(4)
        .rposition(|bytes| bytes == b"PK\x01\x02")
        .unwrap();
    file[entry + 24..entry + 28].copy_from_slice(&size_bytes.to_le_bytes());
    file
}

#[test]
fn a_workbook_that_unpacks_to_gigabytes_is_refused() {
    assert_refused(
        read(json!({}), 1, declaring(3 << 30)),
        &["unpacks", "2 GiB"],
    );
    assert_refused(
        read(json!({}), 1, declaring(10)),
        &["cannot be read as a workbook"],
    );
}

#[test]
fn a_sparse_workbook_costs_only_its_cells() {
    let far =
        r#"<row r="1048576"><c r="A1048576"><v>7</v></c><c r="XFD1048576"><v>1</v></c></row>"#;
    assert_rows(read(json!({}), 1, raw_xlsx("", far)), &["7 ! more cells"]);
    assert_refused(
        read(json!({}), 1, include_bytes!("../fixtures/sparse.xls")),
        &["limit", "stray cells"],
    );
}

#[test]
fn repeats_in_an_ods_count_against_the_limits() {
    let repeated = |rows: u64, columns: u64, text: &str| {
        let cell = format!(
            r#"<table:table-cell table:number-columns-repeated="{columns}"><text:p>{text}</text:p></table:table-cell>"#
        );
        read(
            json!({}),
            1,
            ods(&format!(
                r#"<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>"#
            )),
        )
    };
    assert_refused(repeated(u64::MAX, 1, "x"), &["10 million rows"]);
    assert_refused(repeated(1, u64::MAX, "x"), &["16,384 columns"]);
    assert_refused(repeated(1_000_000, 16_000, "x"), &["2 GiB"]);
    assert_refused(
        repeated(1, 16_000, r#"x<text:s text:c="900000"/>"#),
        &["64 MiB"],
    );
    assert_refused(
        repeated(1, 1, r#"x<text:s text:c="9000000000"/>"#),
        &["1 MiB"],
    );
    assert_refused(repeated(u64::MAX, u64::MAX, ""), &["no rows"]);
}

#[test]
fn columns_and_cells_have_limits() {
    assert_rows(
        read(json!({}), 1, format!("sku{}\nA", ",".repeat(16_383))),
        &["A 1"],
    );
    assert_refused(
        read(json!({}), 1, format!("sku{}\nA", ",".repeat(16_384))),
        &["16,384 columns"],
    );
    let (full, over) = ("x".repeat(MIB), "x".repeat(MIB + 1));
    assert_rows(
        read(json!({}), 1, format!("sku,x\nA,{full}\nB,\"{full}\"")),
        &["A 1", "B 1"],
    );
    for file in [
        format!("sku,x\nA,{over}"),
        format!("sku,x\nA,\"{over}\""),
        format!("\n{{\"sku\": 1, \"x\": \"{over}\"}}"),
    ] {
        assert_refused(read(json!({}), 1, file), &["line 2", "1 MiB"]);
    }
    assert_refused(
        read(
            json!({}),
            1,
            raw_xlsx(
                "",
                &format!(r#"<row r="2"><c t="str"><v>{over}</v></c></row>"#),
            ),
        ),
        &["line 2", "1 MiB"],
    );
}

#[test]
fn an_item_has_a_limit() {
    let file = format!("sku,x\nA,{}", "x".repeat(MIB / 2));
    for item in [
        json!(["{{ x }}", "{{ x }}"]),
        json!("{{ x }}{{ x }}{{ x }}"),
        json!("{{ [x] * 100000 }}"),
        json!("{{ 'x' * 2000000 }}"),
    ] {
        assert_refused(read(json!({}), item, &file), &["line 2", "1 MiB"]);
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    assert!(read(json!({}), nested(64), "sku\nA").is_ok());
    assert_refused(read(json!({}), nested(65), "sku\nA"), &["64"]);
    assert_refused(
        read(
            json!({}),
            1,
            format!(
                "{{\"sku\": {}1{}}}",
                "[".repeat(100_000),
                "]".repeat(100_000)
            ),
        ),
        &["64"],
    );
    assert_refused(
        read(
            json!({}),
            json!([["{{ x }}"]]),
            json!({"sku": 1, "x": nested(63)}).to_string(),
        ),
        &["64"],
    );
    for template in [
        format!("{{{{ 1{} }}}}", "+1".repeat(1990)),
        format!("{{{{ sku{} }}}}", "|d".repeat(990)),
        format!("{{{{ {}", "(".repeat(1990)),
    ] {
        assert_refused(read(json!({}), template, "sku\nA"), &["item"]);
    }
    assert_refused(
        read(json!({}), "{{ sku }}".repeat(9000), "sku\nA"),
        &["2,000 names"],
    );
}

#[test]
fn a_template_that_runs_on_and_on_ends_the_reading() {
    let templates = [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".into(),
        "{{ range(9999999999) | list }}".into(),
        "{{ 'x' * 99999999999 }}".into(),
        "{{ '%999999999d' | format(1) }}".into(),
        "{{ range(99999) | join('x' * 99999) }}".into(),
        "{{ ('x' * 99999) | replace('x', 'y' * 99999) }}".into(),
        format!("{{% set s = 'xx' %}}{}", "{% set s = s ~ s %}".repeat(50)),
    ];
    for template in templates {
        assert_refused(
            read(json!({}), json!({"a": template}), "sku\nA\nB"),
            &["line 2", "limit", "item.a"],
        );
    }
}

#[test]
fn a_repeated_shared_string_is_measured_before_its_rows_are_built() {
    let repeated = |rows: u32| {
        let row = |sku| format!(r#"<row><c><v>{sku}</v></c><c t="s"><v>0</v></c></row>"#);
        xlsx_sharing(
            &"x".repeat(MIB),
            "",
            &(1..=rows).map(row).collect::<String>(),
        )
    };
    // Building row 1000 would end in another error.
    let item = "{{ 'x' * 9999999 if sku == '1000' }}";
    assert_refused(read(json!({}), item, repeated(2200)), &["unpacks", "2 GiB"]);
    let fitting = read(json!({}), 1, repeated(100)).unwrap();
    assert_eq!((fitting.len(), fitting.by_id().len()), (100, 100));
}

#[test]
fn a_json_row_of_many_small_values_is_refused_before_it_is_parsed() {
    let list = "0,".repeat(400_000);
    let file = format!(r#"[{{"sku": 1, "a": [{list}0], "b": [{list}0], "c": [{list}0]}}]"#);
    assert_refused(read(json!({}), 1, file), &["line 1", "a million values"]);
}

/// The archive has no sheet, so a reader that went on to parse it would say so instead.
#[test]
fn a_small_workbook_that_would_fill_the_memory_is_refused() {
    let long_format = format!(r#"<numFmt formatCode="{}"/>"#, "0".repeat(100_000));
    for (part, content) in [
        ("xl/styles.xml", "<xf/>".repeat(1_000_000)),
        ("xl/styles.xml", long_format + &"<xf/>".repeat(5000)),
        ("xl/worksheets/a.xml", "<hyperlink/>".repeat(1_300_000)),
    ] {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default();
        archive.start_file("_rels/.rels", options).unwrap();
        archive.start_file(part, options).unwrap();
        std::io::Write::write_all(&mut archive, content.as_bytes()).unwrap();
        let file = archive.finish().unwrap().into_inner();
        assert_refused(
            read(json!({}), 1, file),
            &["limit for a workbook of its size"],
        );
    }
}

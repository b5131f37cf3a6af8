use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook};
use serde_json::json;

use crate::support::{assert_refused, assert_rows, ods, raw_xlsx, read};

const VALUE: &str = "{{ value }}";

/// A sheet with a row for each number, in its format.
fn numbers(cells: &[(f64, &str)]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["sku", "value"]).unwrap();
    for (row, (number, format)) in (1..).zip(cells) {
        sheet.write(row, 0, row).unwrap();
        sheet
            .write_with_format(row, 1, *number, &Format::new().set_num_format(*format))
            .unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

#[test]
fn numbers_read_in_full_and_codes_as_they_are_shown() {
    let file = numbers(&[
        (123.0, "00000"),
        (4_006_381_333_931.0, "General"),
        (1_234_567.0, "00\\-000"),
        (7.0, "\"SKU-\"000"),
        (0.1 + 0.2, "General"),
        (1234.0, "#,##0.00 \"€\""),
        (46353.0, "dd/mm/yyyy"),
        (46353.5, "m/d/yy h:mm"),
        (0.75, "h:mm"),
        (1.234_567_890_123_456_7e18, "0"),
    ]);
    let expected = [
        r#"1 "00123""#,
        r#"2 "4006381333931""#,
        r#"3 "1234-567""#,
        r#"4 "SKU-007""#,
        r#"5 "0.3""#,
        r#"6 "1234""#,
        r#"7 "2026-11-27""#,
        r#"8 "2026-11-27T12:00:00""#,
        r#"9 "18:00:00""#,
        "10 ! digits",
    ];
    assert_rows(read(json!({}), VALUE, file), &expected);
}

#[test]
fn a_stored_number_is_text_but_never_ambiguous() {
    let item = json!([
        VALUE,
        "{{ value | number }}",
        "{{ value | replace('x', '') | number(decimal=',') }}",
        "{{ value < 2 }}",
        "{{ value ~ '<' }}"
    ]);
    assert_rows(
        read(json!({}), item, numbers(&[(1.234, "General")])),
        &[r#"1 ["1.234",1.234,1.234,true,"1.234<"]"#],
    );
}

#[test]
fn dates_are_iso_in_either_epoch_and_from_formulas() {
    let row = |days| {
        format!(
            r#"<row r="2"><c r="A2"><v>1</v></c><c r="B2" s="1"><f>TODAY()</f><v>{days}</v></c></row>"#
        )
    };
    assert_rows(
        read(json!({}), VALUE, raw_xlsx("", &row(46353))),
        &[r#"1 "2026-11-27""#],
    );
    assert_rows(
        read(
            json!({}),
            VALUE,
            raw_xlsx(r#"<workbookPr date1904="1"/>"#, &row(44891)),
        ),
        &[r#"1 "2026-11-27""#],
    );
}

#[test]
fn a_formula_that_was_never_calculated_is_not_a_blank() {
    let cells = [
        "><f>1+1</f><v/>",
        "><f>1+1</f>",
        r#" t="str"><f>""</f><v></v>"#,
        "><f>1-1</f><v>0</v>",
        r#" t="e"><f>1/0</f><v>#DIV/0!</v>"#,
    ];
    let rows: String = (2..)
        .zip(cells)
        .map(|(row, cell)| format!(r#"<row r="{row}"><c><v>{row}</v></c><c{cell}</c></row>"#))
        .collect();
    let expected = [
        "2 ! never calculated",
        "3 ! never calculated",
        r#"4 "-""#,
        r#"5 "0""#,
        "6 ! error value",
    ];
    assert_rows(
        read(json!({}), "{{ value | default('-') }}", raw_xlsx("", &rows)),
        &expected,
    );
    assert!(
        read(json!({}), 1, raw_xlsx("", &rows))
            .unwrap()
            .invalid()
            .is_empty()
    );

    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row(0, 0, ["sku", "value"])
        .unwrap()
        .write_column(1, 0, ["A", "B"])
        .unwrap();
    sheet
        .write_column(
            1,
            1,
            [Formula::new("=1+1"), Formula::new("=1+1").set_result("2")],
        )
        .unwrap();
    assert_rows(
        read(json!({}), VALUE, workbook.save_to_buffer().unwrap()),
        &["A ! never calculated", r#"B "2""#],
    );
}

#[test]
fn the_first_visible_sheet_with_the_id_is_read() {
    let mut workbook = Workbook::new();
    for (name, id) in [
        ("Old", "sku"),
        ("Notes", "text"),
        ("Products", "SKU"),
        ("More", "sku"),
    ] {
        let sheet = workbook.add_worksheet().set_name(name).unwrap();
        sheet
            .write(0, 0, "A title")
            .unwrap()
            .write_row(2, 1, [id, "value"])
            .unwrap()
            .write(3, 1, name)
            .unwrap();
        sheet
            .write_with_format(
                3,
                2,
                ExcelDateTime::from_ymd(2026, 1, 2).unwrap(),
                &Format::new().set_num_format("d-mmm"),
            )
            .unwrap();
        sheet.set_active(name == "Notes").set_hidden(name == "Old");
    }
    let file = workbook.save_to_buffer().unwrap();
    let catalog = read(json!({}), VALUE, &file).unwrap();
    assert_eq!(
        (catalog.sheet(), catalog.row(0).line()),
        (Some("Products"), 4)
    );
    assert!(catalog.notes()[0].contains("`More`"));
    assert_rows(Ok(catalog), &[r#"Products "2026-01-02""#]);
    assert_rows(read(json!({"sheet": "old"}), 1, &file), &["Old 1"]);
    assert_refused(
        read(json!({"sheet": "Prodcts"}), 1, &file),
        &["did you mean `Products`", "catalog.sheet"],
    );
    assert_refused(
        read(json!({"id": "code"}), 1, &file),
        &["no column `code`", "catalog.id"],
    );
    assert_refused(
        read(json!({}), "{{ title }}", &file),
        &["no column `title`", "`More`"],
    );
}

#[test]
fn xls_reads_as_xlsx_does() {
    let catalog = read(json!({}), VALUE, include_bytes!("../fixtures/products.xls")).unwrap();
    assert_eq!(
        (catalog.sheet(), catalog.row(0).line()),
        (Some("Products"), 3)
    );
    assert_rows(
        Ok(catalog),
        &[
            r#"00123 "00045""#,
            r#"4006381333931 "2026-11-27""#,
            r#"C "19.9""#,
            "D ! never calculated",
        ],
    );
}

#[test]
fn ods_reads_as_xlsx_does() {
    let cells = [
        r#"office:value-type="float" office:value="123"><text:p>00123</text:p>"#,
        r#"office:value-type="float" office:value="4006381333931"><text:p>4.01E+12</text:p>"#,
        r#"office:value-type="currency" office:value="19.9"><text:p>19,90 €</text:p>"#,
        r#"office:value-type="date" office:date-value="2026-11-27"><text:p>27.11.26</text:p>"#,
        r#"office:value-type="string"><office:annotation><text:p>note</text:p></office:annotation><text:p>a<text:s text:c="2"/>&amp;<text:span>b</text:span></text:p><text:p>c</text:p>"#,
        r#"table:formula="of:=1+1">"#,
        r#"office:value-type="string" calcext:value-type="error"><text:p>Err:502</text:p>"#,
    ];
    let padding = r#"<table:table-cell table:number-columns-repeated="16382"/></table:table-row><table:table-row table:number-rows-repeated="100000"><table:table-cell/></table:table-row>"#;
    let row = |(id, cell)| {
        format!(
            "<table:table-row><table:table-cell><text:p>{id}</text:p></table:table-cell><table:table-cell {cell}</table:table-cell>{padding}"
        )
    };
    let catalog = read(
        json!({}),
        VALUE,
        ods(&(1..).zip(cells).map(row).collect::<String>()),
    )
    .unwrap();
    assert_eq!(
        (catalog.sheet(), catalog.row(1).line()),
        (Some("Products"), 100_003)
    );
    let expected = [
        r#"1 "00123""#,
        r#"2 "4006381333931""#,
        r#"3 "19.9""#,
        r#"4 "2026-11-27""#,
        r#"5 "a  &b\nc""#,
        "6 ! never calculated",
        "7 ! error value",
    ];
    assert_rows(Ok(catalog), &expected);
}

#[test]
fn a_workbook_that_is_cut_short_is_refused() {
    for file in [
        numbers(&[(1.0, "0")]),
        include_bytes!("../fixtures/products.xls").to_vec(),
        ods(""),
    ] {
        assert_refused(
            read(json!({}), VALUE, &file[..file.len() / 2]),
            &["cannot be read as a workbook"],
        );
    }
}

#[test]
fn a_damaged_xls_is_refused_or_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let file = include_bytes!("../fixtures/products.xls");
    let refusals = (0..1500).filter(|_| {
        let mut file = file.to_vec();
        for _ in 0..4 {
            let at = random.usize(8..file.len());
            file[at] = random.u8(..);
        }
        read(json!({}), VALUE, file).is_err()
    });
    assert!(refusals.count() > 0);
}

#[test]
fn impossible_positions_and_values_are_refused() {
    for row in [
        r#"<row r="0"><c><v>1</v></c></row>"#,
        r#"<row r="4294967295"><c><v>1</v></c></row>"#,
        r#"<row r="2"><c r="ZZZZZZZZ2"><v>1</v></c></row>"#,
        r#"<row r="2"><c t="s"><v>9</v></c></row>"#,
        r#"<row r="3"><c><v>1</v></c></row><row r="2"><c><v>2</v></c></row>"#,
    ] {
        assert_refused(read(json!({}), VALUE, raw_xlsx("", row)), &["catalog.csv"]);
    }
    let rows = r#"<row r="2"><c><v>1</v></c><c s="1"><v>-5</v></c></row><row r="3"><c><v>2</v></c><c><v>NaN</v></c></row>"#;
    assert_rows(
        read(json!({}), VALUE, raw_xlsx("", rows)),
        &["1 ! error value", "2 ! error value"],
    );
}

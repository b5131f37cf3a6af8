use std::io::{Cursor, Write};

use renderonce_catalog::{Catalog, Error, Matrix, Reader, Settings, Source};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

/// A source with these settings, whose id is `sku` unless they say otherwise.
pub(crate) fn source(settings: Value) -> Source {
    let mut all = json!({"path": "catalog.csv", "id": "sku"});
    all.as_object_mut()
        .unwrap()
        .extend(settings.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

pub(crate) fn read(
    settings: Value,
    item: impl Into<Value>,
    file: impl AsRef<[u8]>,
) -> Result<Catalog, Error> {
    Reader::new(
        ".".as_ref(),
        &source(settings),
        &item.into(),
        Default::default(),
    )?
    .read_bytes(file.as_ref())
}

pub(crate) fn grouped_by(expression: &str) -> Settings {
    Settings {
        group_by: Some(expression.into()),
        ..Settings::default()
    }
}

pub(crate) fn with_matrix(table: Value) -> Settings {
    let matrix = Matrix::new(serde_json::from_value(table).unwrap()).unwrap();
    Settings {
        matrix,
        ..Settings::default()
    }
}

/// A reader whose catalog is `file`, in a folder that lasts as long as the second value.
pub(crate) fn on_disk(
    source_settings: Value,
    item: impl Into<Value>,
    settings: Settings,
    file: impl AsRef<[u8]>,
) -> (Reader, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("catalog.csv"), file).unwrap();
    let reader = Reader::new(
        folder.path(),
        &source(source_settings),
        &item.into(),
        settings,
    );
    (reader.unwrap(), folder)
}

/// A line for each row, in file order: its id, then its item, why it waits, or `!` and why it is invalid.
pub(crate) fn lines(catalog: &Catalog) -> Vec<String> {
    let line = |index| {
        let row = catalog.row(index);
        match catalog
            .invalid()
            .iter()
            .find(|invalid| invalid.row == index)
        {
            Some(invalid) => format!("{} ! {}", row.id(), invalid.message),
            None => format!("{} {}", row.id(), row.waiting().unwrap_or(row.item())),
        }
    };
    (0..catalog.len()).map(line).collect()
}

/// After a `!`, the expected text need only be somewhere in the message.
#[track_caller]
pub(crate) fn assert_rows(catalog: Result<Catalog, Error>, expected: &[&str]) {
    let found = lines(&catalog.unwrap());
    let is_same = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(found, expected)| agrees(found, expected));
    assert!(is_same, "found {found:#?}\nexpected {expected:#?}");
}

fn agrees(found: &str, expected: &str) -> bool {
    match expected.split_once(" ! ") {
        Some((id, cause)) => found.starts_with(&format!("{id} ! ")) && found.contains(cause),
        None => found == expected,
    }
}

/// Runs each template on a row whose column `x` holds the cell, and whose `blank` is blank.
#[track_caller]
pub(crate) fn assert_cells(cases: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (template, cell, expected) in cases {
        let file = format!("sku,x,blank\nA,\"{}\",\n", cell.replace('"', "\"\""));
        let found = read(json!({}), *template, file).map_or_else(
            |error| error.to_string(),
            |catalog| lines(&catalog).remove(0),
        );
        if !agrees(&found, &format!("A {expected}")) {
            wrong.push(format!(
                "{template} on {cell:?}: found {found}, expected {expected}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Each part must be in the error's message, hint or setting.
#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, Error>, parts: &[&str]) {
    let error = outcome.unwrap_err();
    let all = format!(
        "{error} [{}] [{}]",
        error.hint().unwrap_or_default(),
        error.setting().unwrap_or_default()
    );
    assert!(
        parts.iter().all(|part| all.contains(part)),
        "{all}\nshould have {parts:?}"
    );
}

pub(crate) fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(*name, options).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook written by hand, for what rust_xlsxwriter will not write. Style 1 is a date.
pub(crate) fn raw_xlsx(properties: &str, rows: &str) -> Vec<u8> {
    xlsx_sharing("", properties, rows)
}

/// The same, with `text` as its one shared string.
pub(crate) fn xlsx_sharing(text: &str, properties: &str, rows: &str) -> Vec<u8> {
    const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{KINDS}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let header =
        r#"<row r="1"><c r="A1" t="str"><v>sku</v></c><c r="B1" t="str"><v>value</v></c></row>"#;
    zip(&[
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        (
            "xl/_rels/workbook.xml.rels",
            &link("worksheet", "worksheets/sheet1.xml"),
        ),
        (
            "xl/workbook.xml",
            &format!(
                r#"<workbook xmlns:r="{KINDS}">{properties}<sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets></workbook>"#
            ),
        ),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#,
        ),
        (
            "xl/sharedStrings.xml",
            &format!("<sst><si><t>{text}</t></si></sst>"),
        ),
        (
            "xl/worksheets/sheet1.xml",
            &format!(
                r#"<worksheet><dimension ref="A1:XFD1048576"/><sheetData>{header}{rows}</sheetData></worksheet>"#
            ),
        ),
    ])
}

/// An ods workbook with a hidden sheet, and then these rows under the header `sku`, `value`.
pub(crate) fn ods(rows: &str) -> Vec<u8> {
    let text = |text| {
        format!(
            r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
        )
    };
    let header = format!(
        "<table:table-row>{}{}</table:table-row>",
        text("sku"),
        text("value")
    );
    let content = format!(
        r#"<office:document-content><style:style style:name="ta2"><style:table-properties table:display="false"/></style:style>
        <table:table table:name="Old" table:style-name="ta2">{header}<table:table-row>{}</table:table-row></table:table>
        <table:table table:name="Products">{header}{rows}</table:table></office:document-content>"#,
        text("stale")
    );
    zip(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("content.xml", &content),
    ])
}

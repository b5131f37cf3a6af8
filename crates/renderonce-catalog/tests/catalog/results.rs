use renderonce_catalog::{Error, Reader, Settings, SheetLine, defuse};
use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};

use crate::support::{assert_rows, lines, ods, on_disk, raw_xlsx, source, with_matrix};

type Sheet = Vec<Vec<String>>;

fn as_csv(sheet: &Sheet) -> Vec<u8> {
    let line = |cells: &Vec<String>| {
        cells
            .iter()
            .map(|cell| format!("\"{}\"", defuse(cell).replace('"', "\"\"")))
            .collect::<Vec<_>>()
            .join(",")
    };
    format!(
        "\u{FEFF}{}",
        sheet.iter().map(line).collect::<Vec<_>>().join("\r\n")
    )
    .into_bytes()
}

fn as_xlsx(sheet: &Sheet) -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook
        .add_worksheet()
        .write_row_matrix(0, 0, sheet)
        .unwrap();
    workbook.save_to_buffer().unwrap()
}

/// Exports the file, and checks that both forms of its sheet give the same rows, and the same sheet again.
pub(crate) fn round_trip(settings: Value, item: Value, file: impl AsRef<[u8]>) -> Sheet {
    round_trip_with(Settings::default(), settings, item, file)
}

fn round_trip_with(
    campaign: Settings,
    settings: Value,
    item: Value,
    file: impl AsRef<[u8]>,
) -> Sheet {
    let folder = tempfile::tempdir().unwrap();
    let reader = Reader::new(folder.path(), &source(settings), &item, campaign).unwrap();
    let export = |file: &[u8]| {
        std::fs::write(folder.path().join("catalog.csv"), file).unwrap();
        let catalog = reader.read().unwrap();
        assert!(!catalog.by_id().is_empty());
        let mut sheet = Sheet::new();
        let visit = |line: SheetLine<'_>| {
            let (cells, id) = match line {
                SheetLine::Header(names) => (names, "renderonce_status"),
                SheetLine::Row { row, cells } => {
                    (cells, row.map_or("", |row| catalog.row(row).id()))
                }
            };
            sheet.push([cells, &[id.to_owned()]].concat());
            Ok::<(), Error>(())
        };
        reader.sheet(&catalog, visit).unwrap();
        (lines(&catalog), sheet)
    };
    let first = export(file.as_ref());
    assert_eq!(export(&as_csv(&first.1)), first);
    assert_eq!(export(&as_xlsx(&first.1)), first);
    first.1
}

#[test]
fn no_cell_is_a_formula_and_each_comes_back() {
    let live = [
        "=1+1", "+1", "-a", "@x", "\tx", "\rx", " =1", "'=1", "''-x", "-1+1",
    ];
    let plain = ["-5", "-5.25", "'-5", "'a", "a=b", " a\r\nb ", "_x000D_"];
    assert!(live.iter().all(|cell| defuse(cell) == format!("'{cell}")));
    assert!(plain.iter().all(|cell| defuse(cell) == *cell));
    let rows: String = live
        .iter()
        .chain(&plain)
        .enumerate()
        .map(|(id, cell)| format!("={id},\"{cell}\"\n"))
        .collect();
    for tidy in [true, false] {
        round_trip(
            json!({"tidy": tidy}),
            json!("{{ row['+/-'] }}"),
            format!("sku,+/-\n{rows}"),
        );
    }
}

#[test]
fn an_apostrophe_in_any_other_file_stays() {
    crate::support::assert_cells(&[("{{ x }}", "'=1", r#""'=1""#)]);
}

#[test]
fn rows_that_where_leaves_out_come_only_for_their_family() {
    let file = "handle,sku,title,brand,tag,tag\nmug,,Mug,Acme,,\nold,,Old,Zed,,\nmug,M,,,a,b\n";
    let settings = json!({"parent": "handle", "where": "sku", "fill_down": ["brand"]});
    let sheet = round_trip(
        settings.clone(),
        json!("{{ [parent.title, brand, columns['tag']] }}"),
        file,
    );
    assert_eq!(
        sheet[1..],
        [
            ["mug", "", "Mug", "Acme", "", "", ""],
            ["mug", "M", "", "Zed", "a", "b", "M"]
        ]
    );
    assert_eq!(round_trip(settings, json!("{{ brand }}"), file).len(), 2);
}

#[test]
fn json_keeps_its_types_and_nesting() {
    let file = r#"[{"sku": 1, "x": -1.0, "y": {"a": [null, "é"]}}, {"sku": "2", "x": "-1.0", "y": true}, {"sku": 3, "x": "[1]", "y": -1e-7}]"#;
    let sheet = round_trip(json!({}), json!("{{ [x, y] }}"), file);
    assert_eq!(
        sheet[0],
        ["sku", "x", "y", "renderonce_cells", "renderonce_status"]
    );
    assert_eq!(sheet[2], ["2", "-1.0", "true", "json:y", "2"]);
}

#[test]
fn invalid_rows_stay_invalid_and_stored_numbers_stay_numbers() {
    round_trip(
        json!({}),
        json!("{{ name }}"),
        "sku,name\nA,Mug\nB,Pan, large\nsku,name\n",
    );
    let rows = r#"<row r="2"><c><v>1</v></c><c><v>1.234</v></c></row><row r="3"><c><v>2</v></c><c><f>1+1</f></c></row>"#;
    round_trip(
        json!({}),
        json!("{{ value | number | optional }}"),
        raw_xlsx("", rows),
    );
    round_trip(
        json!({}),
        json!("{{ value | number(decimal=',') }}"),
        raw_xlsx("", &rows.replace("1.234", "19.9")),
    );
}

#[test]
fn the_original_files_settings_do_not_hinder_a_results_sheet() {
    let settings =
        json!({"header_row": 2, "first_row": 4, "delimiter": "~", "encoding": "windows-1252"});
    round_trip(
        settings,
        json!("{{ name }}"),
        b"Title\nsku~name\nunits~\nA~Caf\xE9\nB~Mug\nC~Pan\nD~Pot",
    );
    let row = "<table:table-row><table:table-cell><text:p>A</text:p></table:table-cell></table:table-row>";
    round_trip(json!({"sheet": "Products"}), json!(1), ods(row));
}

#[test]
fn the_sheet_of_a_matrix_has_a_line_for_each_combination_and_reads_back_as_products() {
    let matrix = || with_matrix(json!({"lang": ["en", "de"], "n": [1]}));
    let file = "sku,family,size\nA,f,S\n,f,M\n,f,M\nB,f,L\n";
    let settings =
        json!({"parent": "family", "where": "sku and (sku != 'B' or matrix.lang == 'en')"});
    let item = json!("{{ matrix.lang }} {{ children | map(attribute='size') | join }}");
    let folder = tempfile::tempdir().unwrap();
    let reader = Reader::new(folder.path(), &source(settings.clone()), &item, matrix()).unwrap();
    let mut sheet = round_trip_with(matrix(), settings, item, file);
    assert_eq!(
        sheet[0][3..5],
        ["renderonce_matrix_lang", "renderonce_matrix_n"]
    );
    assert_eq!(sheet[1], ["A", "f", "S", "de", "1", "A@lang=de,n=1"]);
    assert_eq!(sheet[3], ["", "f", "M", "", "", ""]);
    assert_eq!(sheet.len(), 6);

    // Neither another order nor a remark on one line makes two products of one.
    sheet.swap(1, 2);
    sheet
        .iter_mut()
        .enumerate()
        .for_each(|(line, cells)| cells.push(format!("remark {line}")));
    let rows = [
        r#"A@lang=de,n=1 "de SMML""#,
        r#"A@lang=en,n=1 "en SMML""#,
        r#"B@lang=en,n=1 "en SMML""#,
    ];
    assert_rows(reader.read_bytes(&as_csv(&sheet)), &rows);
    sheet[1][2] = "XL".into();
    let edited = reader.read_bytes(&as_csv(&sheet)).unwrap();
    assert!(
        edited.invalid()[0]
            .message
            .contains("`A` is repeated on line 3")
    );
}

#[test]
fn a_sheet_that_is_exported_again_keeps_the_results_that_its_items_are_made_from() {
    let named = |name: &str| Settings {
        campaign: name.into(),
        ..Settings::default()
    };
    let settings = json!({"where": "renderonce_status == 'done'"});
    let item = json!("{{ renderonce_urls }}");
    let first =
        "sku,renderonce_status,renderonce_urls,renderonce_verdict\nA,done,photo.png,approved\n";
    let mut sheet = round_trip_with(named("videos"), settings.clone(), item.clone(), first);
    let kept = [
        "renderonce_status_read_by_videos",
        "renderonce_urls_read_by_videos",
    ];
    assert_eq!(sheet[0], ["sku", kept[0], kept[1], "renderonce_status"]);

    sheet[0].push("renderonce_urls".into());
    sheet[1].splice(3.., ["done".into(), "video.mp4".into()]);
    let read = |name| {
        on_disk(settings.clone(), item.clone(), named(name), as_csv(&sheet))
            .0
            .read_bytes(&as_csv(&sheet))
    };
    assert!(read("videos").unwrap().notes()[0].contains(kept[1]));
    assert_rows(read("videos"), &[r#"A "photo.png""#]);
    assert_rows(read("a-third-step"), &[r#"A "video.mp4""#]);
}

use serde_json::json;

use crate::support::{assert_refused, assert_rows, lines, read};

const CLEAN: &str = "sku,Product Name\nA,Café\nB,Mug\n";
const ITEMS: [&str; 2] = [r#"A "Café""#, r#"B "Mug""#];
const NAME: &str = "{{ product_name }}";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_file_saved_another_way_gives_the_same_items() {
    let texts = [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " ,\u{A0} "),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,\n  \n"),
        CLEAN.replace('é', "e\u{301}"),
        CLEAN.trim_end().to_owned(),
        format!("sep=^\n{}", CLEAN.replace(',', "^")),
        format!("Autumn range, final\nSKU,all\n\n{CLEAN}"),
        "PRODUCT_NAME;Size, cm;SKU\nCafé;1,5;A\nMug;;B\n".into(),
        "\"sku\", \"productName\"\n\"A\", \"Café\" \n\"B\",\"Mug\"".into(),
        "[SKU],[Product Name]\nA,Café\nB,Mug\n".into(),
    ];
    let marked = format!("\u{FEFF}{}", CLEAN.replace(',', "\t"));
    let files = texts.map(String::into_bytes).into_iter().chain([
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ]);
    for file in files {
        assert_eq!(
            lines(&read(json!({}), NAME, &file).unwrap()),
            ITEMS,
            "{:?}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn settings_say_what_the_file_cannot() {
    assert_rows(
        read(
            json!({"encoding": "latin-1"}),
            NAME,
            b"sku,product name\nA,Caf\xE9\nB,Mug",
        ),
        &ITEMS,
    );
    assert_rows(
        read(
            json!({"encoding": "utf-16-le"}),
            NAME,
            utf16(CLEAN, u16::to_le_bytes),
        ),
        &ITEMS,
    );
    assert_rows(
        read(json!({"delimiter": "~"}), NAME, CLEAN.replace(',', "~")),
        &ITEMS,
    );
    assert_rows(
        read(
            json!({"header_row": 3}),
            NAME,
            format!("sku,product name\nX,Old\n{CLEAN}"),
        ),
        &ITEMS,
    );
    assert_rows(
        read(
            json!({"first_row": 3}),
            NAME,
            CLEAN.replace("Name\n", "Name\nrequired,text\n"),
        ),
        &ITEMS,
    );
}

#[test]
fn wrong_settings_are_named() {
    assert_refused(
        read(json!({"encoding": "klingon"}), NAME, CLEAN),
        &["catalog.encoding"],
    );
    assert_refused(
        read(json!({"delimiter": "::"}), NAME, CLEAN),
        &["catalog.delimiter"],
    );
    assert_refused(
        read(json!({"header_row": 9}), NAME, CLEAN),
        &["catalog.header_row"],
    );
    assert_refused(
        read(json!({"first_row": 1}), NAME, CLEAN),
        &["catalog.first_row"],
    );
    assert_refused(
        read(json!({"id": "skus"}), NAME, CLEAN),
        &["catalog.id", "did you mean `sku`"],
    );
    assert_refused(read(json!({"id": []}), NAME, CLEAN), &["catalog.id"]);
}

#[test]
fn bytes_that_are_not_utf8_are_never_paid_for() {
    assert_refused(
        read(
            json!({}),
            NAME,
            b"sku,product name\r\nA,\"x\ry\"\r\nB,Caf\xE9\r\n",
        ),
        &["line 4", "catalog.encoding"],
    );
    assert_refused(
        read(json!({}), NAME, b"sku,product name\nA,Caf\xC3"),
        &["line 2", "catalog.encoding"],
    );
    assert_refused(
        read(
            json!({}),
            NAME,
            utf16("sku,product name\nA,Mug\n", u16::to_le_bytes),
        ),
        &["UTF-16", "catalog.encoding"],
    );
    assert_rows(
        read(json!({}), NAME, "sku,product name\nA,Caf\u{FFFD}\n"),
        &["A ! wrong encoding"],
    );
}

#[test]
fn a_file_with_no_rows_is_an_error() {
    for file in ["", "\u{FEFF}", "\n ,\n", "[]", " [\n]\n"] {
        assert_refused(read(json!({}), NAME, file), &["catalog.csv is empty"]);
    }
    assert_refused(read(json!({}), NAME, "sku,product name\n"), &["no rows"]);
    assert_refused(read(json!({}), NAME, "<html><table><tr><td>sku"), &["HTML"]);
}

#[test]
fn an_unclosed_quote_is_an_error_for_the_file() {
    for rest in [
        "B,\"Mug\nC,Pan\n",
        "B,\"Mug\nC,\"Pan\"\nD,Pot\n",
        "B,\"Mug,\"Pan\"\n",
    ] {
        assert_refused(
            read(json!({}), NAME, format!("sku,product name\nA,Cup\n{rest}")),
            &["line 3", "never closed"],
        );
    }
}

#[test]
fn quotes_that_are_only_text_stay() {
    let file = "sku,product name\nA,12\" pan\nB,\"Ace\" mug\nC,\"a \"\"b\"\", c\"\n";
    assert_rows(
        read(json!({}), NAME, file),
        &[r#"A "12\" pan""#, r#"B "\"Ace\" mug""#, r#"C "a \"b\", c""#],
    );
}

/// The rows are of every length, so that each kind of byte comes to lie on the edge of a block.
#[test]
fn a_long_file_keeps_its_cells_lines_and_order() {
    let count = 60_000;
    let id = |row: usize| {
        format!(
            "a-shared-start-{}-and-a-long-middle-{}",
            row % 3,
            row * 7919 % count
        )
    };
    let mut file = String::from("sku,product name\r\n");
    for row in 0..count {
        file += &format!("{},\"é\"\"\r\n{}\"\r\n", id(row), row + 1);
    }
    let catalog = read(json!({}), NAME, file).unwrap();
    assert_eq!((catalog.len(), catalog.by_id().len()), (count, count));
    for index in 0..count {
        let row = catalog.row(index);
        assert_eq!(
            (row.id(), row.line(), row.item()),
            (
                &*id(index),
                2 + 2 * index as u64,
                &*format!(r#""é\"\n{}""#, index + 1)
            )
        );
    }
    assert!(
        catalog
            .by_id()
            .is_sorted_by_key(|&index| catalog.row(index as usize).id())
    );
    assert_eq!(catalog.find(&id(41_234)), Some(41_234));
}

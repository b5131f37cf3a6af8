use std::sync::Arc;

use renderonce_catalog::{Catalog, Datum, Error, MemoryRows, Reader, Settings};
use serde_json::{Value, json};

use crate::support::{assert_refused, assert_rows, lines, on_disk, source, with_matrix};

fn reader(settings: Value, item: Value) -> Reader {
    Reader::new(".".as_ref(), &source(settings), &item, Settings::default()).unwrap()
}

fn product(reader: &Reader, product: Value) -> Result<Catalog, Error> {
    reader.for_product(product.as_object().unwrap())?.read()
}

#[test]
fn a_frame_gives_the_items_of_its_csv() {
    let item = json!({
        "text": "{{ title }}", "qty": "{{ qty | optional }}", "weight": "{{ weight }}",
        "grams": "{{ (weight | number(decimal='.')) * 1000 }}", "sale": "{{ 'SALE' if sale | bool }}",
    });
    let reader = reader(json!({}), item);
    let mut rows = MemoryRows::default();
    let columns = ["SKU", "Title", "Qty", "Weight", "Sale"].map(|name| rows.column(name).unwrap());
    for (sku, title, qty, weight, sale) in [
        (1, " Cre\u{300}me jug", 5.0, 1.234, true),
        (2, "Mug", f64::NAN, 0.00001, false),
        (3, "", -0.0, 2.0, false),
    ] {
        let cells = [
            Datum::Integer(sku),
            Datum::Text(title),
            Datum::Float(qty),
            Datum::Float(weight),
            Datum::Bool(sale),
        ];
        for (column, cell) in columns.into_iter().zip(cells).rev() {
            rows.set(column, cell).unwrap();
        }
        rows.end_row().unwrap();
    }
    let file =
        "SKU,Title,Qty,Weight,Sale\n1,Crème jug,5,1.234,True\n2,Mug,,0.00001,False\n3,,0,2,False";
    let expected = lines(&reader.read_bytes(file.as_bytes()).unwrap());
    let reader = reader.with_rows(Arc::new(rows));
    let catalog = reader.read().unwrap();
    assert_eq!((lines(&catalog), catalog.by_id().len()), (expected, 2));

    let mut again = Vec::new();
    let visit = |record: renderonce_catalog::Record<'_>| again.push(record.cells[0].clone());
    reader.records(&catalog, &["qty"], visit).unwrap();
    assert_eq!(again, ["5", "", "0"]);
}

#[test]
fn a_product_gives_the_item_that_it_has_in_the_campaigns_kind_of_file() {
    let row = json!({"sku": 7, "price": 12.0, "sizes": [1, {"a": null}], "note": null});
    let item = json!(["{{ price }}", "{{ sizes }}", "{{ note | optional }}"]);
    let json = reader(json!({"path": "feed.JSON.gz"}), item.clone());
    let expected = lines(&json.read_bytes(row.to_string().as_bytes()).unwrap());
    assert_eq!(expected, [r#"7 [12.0,[1,{"a":null}]]"#]);
    assert_eq!(lines(&product(&json, row.clone()).unwrap()), expected);
    assert_rows(
        product(&reader(json!({}), item), row),
        &[r#"7 ["12",[1,{"a":null}]]"#],
    );
}

#[test]
fn a_product_needs_the_columns_that_are_used_and_no_others() {
    let settings = json!({"path": "", "parent": "handle", "fill_down": "brand", "sheet": "A", "where": "sku != 'X'"});
    let item = json!("{{ title | default('?') }} {{ matrix.lang }}");
    let matrix = with_matrix(json!({"lang": ["de", "en"]}));
    let reader = Reader::new(".".as_ref(), &source(settings), &item, matrix).unwrap();
    assert_rows(
        product(&reader, json!({"sku": "A", "title": null})),
        &[r#"A@lang=de "? de""#, r#"A@lang=en "? en""#],
    );
    assert_rows(product(&reader, json!({"sku": "X", "title": "Mug"})), &[]);
    assert_refused(
        product(&reader, json!({"sku": "A", "titel": "Mug"})),
        &["the product has no column `title`", "`titel`", "null"],
    );
    assert_refused(reader.read(), &["no `path`"]);
    assert_refused(reader.with_rows(Arc::default()).read(), &["no rows"]);
}

#[test]
fn a_product_is_refused_if_its_item_needs_the_rest_of_its_family() {
    let reader = reader(
        json!({"parent": "handle"}),
        json!("{{ children | length }}"),
    );
    assert_refused(
        product(&reader, json!({"sku": "A", "handle": "mug"})),
        &["family", "`handle`"],
    );
    assert!(product(&reader, json!({"sku": "A", "handle": null})).is_ok());
}

#[test]
fn a_boolean_is_text_as_in_a_sheet() {
    let reader = reader(json!({}), json!("{{ sale }}"));
    assert_rows(
        product(&reader, json!({"sku": "A", "sale": true})),
        &[r#"A "true""#],
    );
}

#[test]
fn a_float_that_has_lost_digits_is_no_id() {
    assert_rows(
        product(&reader(json!({}), json!(1)), json!({"sku": 1.2345e18})),
        &["1.2345E+18 ! digits"],
    );
}

#[test]
fn a_caller_can_be_kept_from_naming_files() {
    let item = "{{ photo | default('logo.gif') | upload }}";
    let (reader, folder) = on_disk(json!({}), item, Settings::default(), "");
    for name in ["logo.gif", "draft.gif"] {
        std::fs::write(folder.path().join(name), b"GIF89a\x01\0\x01\0").unwrap();
    }
    let guarded = reader.clone().without_uploads();
    let uploads = |reader, photo: Value| {
        let catalog = product(reader, json!({"sku": "A", "photo": photo})).unwrap();
        catalog.row(0).uploads().len()
    };
    assert_eq!(uploads(&reader, "draft.gif".into()), 1);
    assert_eq!(uploads(&guarded, Value::Null), 1);
    // The same words for both, so that a caller cannot learn which files there are.
    for photo in ["draft.gif", "absent.gif"] {
        assert_rows(
            product(&guarded, json!({"sku": "A", "photo": photo})),
            &["A ! a caller cannot name a file"],
        );
    }
}

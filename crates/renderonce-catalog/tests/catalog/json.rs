use serde_json::json;

use crate::support::{assert_refused, assert_rows, read};

#[test]
fn an_array_and_lines_give_the_same_items_with_their_types() {
    let rows = [
        r#"{"SKU": 1, "price": 1.0, "tags": [" a ", null], "size": {"cm": 2, "note": ""}, "name": "}\"\\"}"#,
        r#"{"SKU": "B", "price": "1.0", "tags": null, "live": false}"#,
    ];
    let item = json!([
        "{{ price }}",
        "{{ tags | optional }}",
        "{{ size.cm | default(0) }}",
        "{{ size.note | default('-') }}",
        "{{ live | optional }}",
        "{{ name | optional }}"
    ]);
    for file in [
        format!("\u{FEFF}[\r\n{}\r\n]", rows.join(",\r\n")),
        format!("\n{}\n\n", rows.join("\n")),
    ] {
        let catalog = read(json!({}), item.clone(), file).unwrap();
        assert_eq!(catalog.row(1).line(), 3);
        assert_rows(
            Ok(catalog),
            &[
                r#"1 [1.0,["a",null],2,"-","}\"\\"]"#,
                r#"B ["1.0",0,"-",false]"#,
            ],
        );
    }
}

#[test]
fn a_stored_number_is_never_ambiguous() {
    assert_rows(
        read(
            json!({}),
            "{{ [x | number, x | number(decimal=',')] }}",
            r#"{"sku": 7.0, "x": 1.234}"#,
        ),
        &["7 [1.234,1.234]"],
    );
}

#[test]
fn nested_faults_make_the_row_invalid() {
    let file =
        r##"[{"sku": "A", "x": {"y": "#N/A"}}, {"sku": ["B"]}, {"sku": "C", "x": {"y": null}}]"##;
    assert_rows(
        read(json!({}), "{{ x.y }}", file),
        &[
            "A ! error value",
            r#"["B"] ! cannot be an id"#,
            "C ! is blank",
        ],
    );
}

#[test]
fn faults_in_the_file_name_their_line() {
    let refused =
        |file: &str, parts| assert_refused(read(json!({"path": "a.json"}), 1, file), parts);
    refused(
        "{\"sku\": 1}\n{\"sku\": 2,\n \"x\": NaN}",
        &["a.json, line 3:"],
    );
    refused("{\"sku\": 1}\n{\"sku\": 2, \"sku\": 3}", &["line 2", "sku"]);
    refused(
        "{\"sku\": 123456789012345678901234567890}",
        &["line 1", "64 bits"],
    );
    refused(
        "[{\"sku\": 1},\n{\"sku\": 2}",
        &["line 2", "rows may be missing"],
    );
    refused("[{\"sku\": 1},\n{\"sku\": \"2", &["line 2"]);
    refused("[{\"sku\": 1},\n7]", &["line 2", "must be an object"]);
    refused("// export\n[{\"sku\": 1}]", &["line 1", "`// export`"]);
    refused(
        "{\"a\": [{\"sku\": 1}], \"b\": [{}]}",
        &["`a`, `b`", "rows = \"a\""],
    );
}

#[test]
fn rows_may_straddle_blocks() {
    let file: String = (0..9000)
        .map(|row| format!("{{\"sku\": {row}, \"x\": \"\\\\é\\\"}}\"}}\r\n"))
        .collect();
    let catalog = read(json!({}), "{{ x }}", file).unwrap();
    assert_eq!(
        (
            catalog.by_id().len(),
            catalog.row(8999).line(),
            catalog.row(8999).item()
        ),
        (9000, 9000, r#""\\é\"}""#)
    );
}

#[test]
fn the_rows_of_a_wrapper_are_found_or_named() {
    let plain = r#"{"id": "x\"]", "n": -1.5e3, "meta": {"pages": [1]}, "products": [{"sku": "A"}, {"sku": "B"}], "ok": true}"#;
    let graph = r#"{"data": {"products": {"edges": [{"node": {"sku": "A"}, "cursor": "}"}, {"node": {"sku": "B"}}]}}}"#;
    let pages = "{\"a.b\": [{\"sku\": \"A\"}], \"c\": [{}]}\n{\"a.b\": [{\"sku\": \"B\"}]}";
    for (file, rows) in [
        (plain, json!(null)),
        (plain, json!("products")),
        (graph, json!(null)),
        (pages, json!("a.b")),
    ] {
        assert_rows(read(json!({"rows": rows}), 1, file), &["A 1", "B 1"]);
    }
    assert_refused(
        read(json!({"rows": "items"}), 1, plain),
        &["no rows under `items`"],
    );
    let cut = plain.split(", \"ok").next().unwrap();
    assert_refused(
        read(json!({"rows": "products"}), 1, cut),
        &["rows may be missing"],
    );
    // An object that has the campaign's columns is one row, as it always was.
    assert_rows(
        read(json!({}), 1, r#"{"sku": "P", "variants": [{"sku": "A"}]}"#),
        &["P 1"],
    );
}

#[test]
fn a_wrapper_is_held_to_the_limits_of_its_rows_alone() {
    let row = |n| format!("{{\"sku\": {n}, \"x\": \"{}\"}}", "é\\\"".repeat(100));
    let rows: Vec<String> = (0..5000).map(row).collect();
    let file = format!(
        "{{\"note\": \"{}\",\r\n\"products\": [{}]}}",
        "\\\\".repeat(1 << 20),
        rows.join(",\r\n")
    );
    let catalog = read(json!({}), "{{ x | length }}", file).unwrap();
    assert_eq!(
        (
            catalog.len(),
            catalog.row(4999).line(),
            catalog.row(4999).item()
        ),
        (5000, 5001, "200")
    );
}

/// The file is never closed, so a reader that went on to its end would say so instead.
#[test]
fn an_oversized_cell_is_refused_before_it_is_parsed_and_a_spacious_one_is_not() {
    let list = |element: &str, count| format!("[{{\"sku\": 1, \"x\": [{}", element.repeat(count));
    assert_refused(
        read(json!({}), 1, list("0,", 3 << 20)),
        &["cell is larger than the limit"],
    );
    assert_rows(
        read(
            json!({}),
            1,
            list("\"\\u0041\\u0041\"  ,  ", 200_000) + "0]}]",
        ),
        &["1 1"],
    );
}

#[test]
fn the_members_of_an_object_can_be_the_rows() {
    let by_id = r#"{"A1": {"title": "Mug", "variants": [{"id": 1}]}, "A2": {"title": "Jug", "tags": {"a": {"b": 1}}}}"#;
    let expected = [r#"A1 "Mug""#, r#"A2 "Jug""#];
    let titles = |settings, file: &str| read(settings, "{{ title }}", file);
    for (file, rows) in [
        (by_id.to_owned(), json!(null)),
        (by_id.to_owned(), json!("*")),
        (format!(r#"{{"products": {by_id}}}"#), json!(null)),
        (
            format!(r#"{{"links": {{"a": {{"href": 1}}}}, "data": {{"products": {by_id}}}}}"#),
            json!(null),
        ),
        (format!(r#"{{"p": {by_id}, "q": [{{}}]}}"#), json!("p.*")),
    ] {
        assert_rows(titles(json!({"id": "id", "rows": rows}), &file), &expected);
    }
    let numbered = r#"{"A1": {"ID": 7, "title": "Mug"}}"#;
    assert_rows(titles(json!({"id": "key"}), numbered), &expected[..1]);
    assert_rows(titles(json!({"id": "id"}), numbered), &[r#"7 "Mug""#]);
    assert_refused(
        read(
            json!({"id": "id"}),
            "{{ titel }}",
            r#"{"A1": {"title": 1}, "A2": {"title": 2}}"#,
        ),
        &["did you mean `title`"],
    );
    // A wrapper that has a title of its own is still a wrapper.
    let feed = r#"{"data": {"title": "Feed", "items": [{"id": "A1", "title": "Mug"}]}, "meta": {"page": 1}}"#;
    assert_rows(titles(json!({"id": "id"}), feed), &expected[..1]);
}

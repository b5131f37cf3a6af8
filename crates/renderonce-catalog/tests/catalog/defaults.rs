//! What a shop's file means, with no setting to say so.

use serde_json::json;

use crate::support::{assert_cells, assert_rows, read};

#[test]
fn what_bool_reads_as_false_is_false_in_every_condition() {
    let templates = [
        "{% if x %}yes{% else %}no{% endif %}",
        "{% if blank %}{% elif x and sku %}yes{% else %}no{% endif %}",
        "{{ 'no' if not x else 'yes' }}",
        "{{ 'yes' if blank or x | lower else 'no' }}",
        "{{ (x and 'yes') or 'no' }}",
        "{% set y = x or blank %}{{ 'yes' if y else 'no' }}",
        "{% for y in [x] if y %}yes{% else %}no{% endfor %}",
        "{{ 'yes' if [{'a': x}] | selectattr('a') | list else 'no' }}",
        "{{ 'no' if [{'a': x}] | rejectattr('a') | list else 'yes' }}",
        "{{ 'no' if x | default('?', true) == '?' else 'yes' }}",
    ];
    let false_cells = ["FALSE", "0", "0.0", "no", " N ", "Falsch", ""];
    let true_cells = ["TRUE", "1", "0.00", "00", "Nordic", "-1"];
    for (cells, holds) in [(&false_cells[..], false), (&true_cells[..], true)] {
        for cell in cells {
            let expected = if holds { r#""yes""# } else { r#""no""# };
            assert_cells(&templates.map(|template| (template, *cell, expected)));
            for (filter, tidy) in [("x", true), ("x and sku", false), ("x if true", true)] {
                let file = format!("sku,x\nA,\"{cell}\"\n");
                let catalog = read(json!({"where": filter, "tidy": tidy}), 1, file).unwrap();
                assert_eq!(catalog.len(), usize::from(holds), "{filter} on {cell}");
            }
        }
    }
}

#[test]
fn a_false_word_is_still_a_value() {
    assert_cells(&[
        ("{{ x | default('?') }}", "0", r#""0""#),
        ("{{ blank or x }}", "F", r#""F""#),
        ("{{ x if x is not none }}", "NO", r#""NO""#),
        ("{{ [x, blank, 2] | select | join('/') }}", "0", r#""0/2""#),
    ]);
}

#[test]
fn whole_entities_are_read_in_text_that_has_no_tags() {
    let cases = [
        ("Salt &amp; Pepper", "Salt & Pepper"),
        ("Salt &amp;amp; Pepper&nbsp;", "Salt & Pepper"),
        ("Cook&#8217;s 8&quot; caf&#xE9;", "Cook’s 8\" café"),
        ("2 < 3 &gt; 1", "2 < 3 > 1"),
        ("R&D; &notice; &é &", "R&D; &notice; &é &"),
        (
            "https://a.test/?a=1&copy=2&amp;b",
            "https://a.test/?a=1&copy=2&b",
        ),
        ("<p>1 &lt; 2</p>", "<p>1 &lt; 2</p>"),
    ];
    for (cell, text) in cases {
        assert_cells(&[("{{ x }}", cell, &json!(text).to_string())]);
    }
    let file = r#"{"sku": "A&amp;B", "x": ["1 &amp; 2"]}"#;
    assert_rows(read(json!({}), "{{ x }}", file), &[r#"A&B ["1 & 2"]"#]);
    assert_rows(
        read(json!({"tidy": false}), "{{ x }}", file),
        &[r#"A&amp;B ["1 &amp; 2"]"#],
    );
}

#[test]
fn a_template_that_expects_entities_gives_the_same_as_one_that_does_not() {
    let cell = "Home &amp; Garden &gt; Size &lt;M&gt;";
    let (words, last) = (r#""Home & Garden > Size <M>""#, r#""Size <M""#);
    assert_cells(&[
        ("{{ x | striptags }}", cell, words),
        ("{{ blank | default(x) | striptags if true }}", cell, words),
        ("{{ x | split('&gt;') | last }}", cell, last),
        ("{{ x | split('>') | last }}", cell, last),
        ("{{ 'Home &amp; Garden' in x }}", cell, "true"),
        ("{{ x is startingwith('Home &amp;') }}", cell, "true"),
        ("{{ x == 'A &amp; B' }}", "A & B", "true"),
        ("{{ x in ['C', 'A &amp; B'] }}", "A &amp; B", "true"),
    ]);
}

#[test]
fn a_woocommerce_export_is_unescaped_unless_the_campaign_says_otherwise() {
    let (plain, raw) = (r#"A "+Mug\nJug""#, r#"A "'+Mug\\nJug""#);
    for (columns, unescape, expected) in [
        ("Type,Regular price", None, plain),
        ("Typ,Sichtbarkeit im Katalog", None, plain),
        ("Type,Regular price", Some(false), raw),
        ("type,regular_price", None, raw),
    ] {
        let file = format!("SKU,Name,{columns}\nA,'+Mug\\nJug,simple,9\n");
        let catalog = read(json!({"unescape": unescape}), "{{ name }}", file).unwrap();
        let is_in_doubt = unescape.is_none() && expected == raw;
        assert_eq!(catalog.notes().len(), usize::from(is_in_doubt));
        assert_rows(Ok(catalog), &[expected]);
    }
    let line_break = read(json!({}), "{{ x }}", r#"{"sku": "A", "x": ["a\nb"]}"#);
    assert!(line_break.unwrap().notes().is_empty());
}

#[test]
fn split_keeps_a_url_whole() {
    let cases: [&[&str]; 4] = [
        &["https://a.test/w_3,h_3,fill/1.jpg", "https://a.test/2.jpg"],
        &["https://a.test/1.jpg?crop=1,2,3", "http://a.test/2"],
        &["https://a.test/1.jpg", "2.jpg"],
        &["https://a.test/1", "red", "https://a.test/2"],
    ];
    for parts in cases {
        let (list, first) = (json!(parts).to_string(), json!(parts[0]).to_string());
        assert_cells(&[
            ("{{ x | split }}", &parts.join(","), &list),
            ("{{ x | split | first }}", &parts.join(", "), &first),
        ]);
    }
}

#[test]
fn a_file_that_ends_inside_a_row_does_not_give_it_a_part_of_a_price() {
    let prices = |rows| read(json!({}), "{{ price }}", format!("sku,price,note\n{rows}"));
    assert_rows(prices("A,5,\nB,12"), &[r#"A "5""#, "B ! ends inside"]);
    for whole in ["A,5,\nB,12\n", "A,5,\nB,12,", "A,5\nB,12"] {
        assert_rows(prices(whole), &[r#"A "5""#, r#"B "12""#]);
    }
}

#[test]
fn a_blank_equals_the_empty_text_and_none() {
    for filter in [
        "x != ''",
        "none != x",
        "x not in ['', 'b']",
        "x != '' if true",
    ] {
        let catalog = read(json!({"where": filter}), 1, "sku,x\nA,0\nB,\n");
        assert_rows(catalog, &["A 1"]);
    }
}

#[test]
fn one_url_or_object_is_the_first_of_its_list() {
    let file = r#"[{"sku": "A", "x": "https://s.test/1", "y": {"z": 1}},
        {"sku": "B", "x": ["https://s.test/1", "https://s.test/2"], "y": [{"z": 1}]}]"#;
    let item = "{{ x[0] }} {{ x | first }} {{ y[0].z }} {{ (y | last).z }} {{ sku[0] }}";
    let start = "https://s.test/1 https://s.test/1 1 1";
    assert_rows(
        read(json!({}), item, file),
        &[&format!(r#"A "{start} A""#), &format!(r#"B "{start} B""#)],
    );
}

#[test]
fn a_row_that_a_missing_quote_has_broken_or_shifted_is_invalid() {
    let titles = |rows| {
        read(
            json!({}),
            "{{ title }}",
            format!("sku,title,price,note\nA,Cup,1,\n{rows}"),
        )
    };
    let cup = r#"A "Cup""#;
    assert_rows(
        titles("B,Blue\nmug,5,\nC,Pan, big,5,\nD,Pot,5,\n"),
        &[
            cup,
            "B ! in two",
            "mug ! in two",
            "C ! more cells",
            r#"D "Pot""#,
        ],
    );
    for rows in ["B,Mug\nC,Pan\n", "B,Mug,5,,\nC,Pan,5,,\n"] {
        assert_rows(titles(rows), &[cup, r#"B "Mug""#, r#"C "Pan""#]);
    }
}

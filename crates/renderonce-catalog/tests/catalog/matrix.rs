use std::collections::BTreeMap;

use fastrand::Rng;
use renderonce_catalog::{Catalog, Error, Matrix, Reader};
use serde_json::{Value, json};

use crate::support::{assert_cells, assert_refused, assert_rows, read, source, with_matrix};

fn combined(
    matrix: Value,
    settings: Value,
    item: impl Into<Value>,
    file: &str,
) -> Result<Catalog, Error> {
    Reader::new(
        ".".as_ref(),
        &source(settings),
        &item.into(),
        with_matrix(matrix),
    )?
    .read_bytes(file.as_bytes())
}

const TITLES: &str = "sku,title,title_de\nS1,Mug,Becher\nS10,Pan,Pfanne\n";

#[test]
fn a_combination_is_a_row_whatever_the_order_of_the_values() {
    let item = json!({"t": "{{ title }}", "r": "{{ matrix.ratio }}", "s": "{{ matrix['secs'] }}", "p": "{{ matrix.secs }} s"});
    for ratios in [["9:16", "1:1"], ["1:1", "9:16"]] {
        let catalog = combined(
            json!({"secs": [5], "ratio": ratios}),
            json!({}),
            item.clone(),
            TITLES,
        );
        let row = catalog.as_ref().unwrap().row(1);
        assert_eq!((row.product(), row.line()), ("S1", 2));
        let values: Vec<_> = row.combination().values().collect();
        assert_eq!(values, [("ratio", &json!("9:16")), ("secs", &json!(5))]);
        assert_eq!(
            catalog
                .as_ref()
                .map(|it| (it.products(), it.notes().len()))
                .unwrap(),
            (2, 0)
        );
        assert_rows(
            catalog,
            &[
                r#"S1@ratio=1:1,secs=5 {"p":"5 s","r":"1:1","s":5,"t":"Mug"}"#,
                r#"S1@ratio=9:16,secs=5 {"p":"5 s","r":"9:16","s":5,"t":"Mug"}"#,
                r#"S10@ratio=1:1,secs=5 {"p":"5 s","r":"1:1","s":5,"t":"Pan"}"#,
                r#"S10@ratio=9:16,secs=5 {"p":"5 s","r":"9:16","s":5,"t":"Pan"}"#,
            ],
        );
    }
}

#[test]
fn without_their_tables_matrix_and_upstream_are_columns() {
    let item = "{{ matrix }} {{ upstream }} {{ render }}";
    assert_rows(
        read(json!({}), item, "sku,Matrix,Upstream,Render\nA,x,y,z\n"),
        &[r#"A "x y z""#],
    );
    assert_cells(&[("{{ row[x ~ ''] }}", "sku", r#""A""#)]);
    let both = combined(
        json!({"a": [true]}),
        json!({}),
        "{{ [row.matrix, matrix] }}",
        "sku,matrix\nA,x\n",
    );
    assert_rows(both, &[r#"A@a=true ["x",{"a":true}]"#]);
}

#[test]
fn a_column_that_the_matrix_chooses_must_be_there_if_it_is_read() {
    let read = |filter: &str, item: &str| {
        combined(
            json!({"lang": ["en", "de"]}),
            json!({"where": filter}),
            json!({"t": item}),
            TITLES,
        )
    };
    let chosen = "{{ row['title_' ~ matrix.lang] | default('?') }}";
    assert_refused(
        read("true", chosen),
        &["no column `title_en`", "did you mean", "item.t"],
    );
    let german = [
        r#"S1@lang=de {"t":"Becher"}"#,
        r#"S10@lang=de {"t":"Pfanne"}"#,
    ];
    assert_rows(read("matrix.lang != 'en'", chosen), &german);
    assert_rows(
        read(
            "sku == 'S1'",
            "{{ title if matrix.lang == 'en' else row['title_' ~ matrix.lang] }}",
        ),
        &[german[0], r#"S1@lang=en {"t":"Mug"}"#],
    );
    assert_rows(
        read("sku == 'S1'", "{{ row['title_' ~ matrix.lang | upper] }}"),
        &[german[0], "S1@lang=en ! no column `title_EN`"],
    );
    assert_refused(
        read("true", "{{ matrix.lng }}"),
        &["unknown matrix name", "`lang`?"],
    );
}

#[test]
fn a_name_that_the_item_does_not_use_changes_no_item_and_is_noted() {
    let settings = json!({"where": "matrix.lang != 'fr'"});
    let catalog = combined(
        json!({"lang": ["en", "de", "fr"]}),
        settings,
        "{{ title }}",
        TITLES,
    )
    .unwrap();
    let plain = read(json!({}), "{{ title }}", TITLES).unwrap();
    assert_eq!(catalog.len(), 4);
    assert_eq!(catalog.row(1).fingerprint(), plain.row(0).fingerprint());
    assert!(catalog.notes()[0].contains("`matrix.lang` is unused"));
}

#[test]
fn an_id_is_found_as_a_user_types_it() {
    let matrix = json!({"lang": ["en", "de"], "style": ["soft, warm", "x"]});
    let catalog = combined(
        matrix,
        json!({}),
        "{{ t }}",
        "sku,t\nS1,a\nS10,b\nicon@2x,c\nS2,\n",
    )
    .unwrap();
    for (typed, rows) in [
        ("S1", &[0, 1, 2, 3][..]),
        ("S1@lang=en,style=soft, warm", &[2]),
        ("S1@style=soft, warm,lang=en", &[2]),
        ("S10@style=x", &[5, 7]),
        ("icon@2x", &[8, 9, 10, 11]),
        ("icon@2x@lang=de, style=x", &[9]),
        ("S2@lang=de", &[12, 13]),
        ("S", &[]),
        ("icon", &[]),
        ("S1@lang=fr", &[]),
        ("S1@size=x", &[]),
    ] {
        assert_eq!(catalog.select(typed), rows, "{typed}");
    }
    let invalid = "S2@lang=de,style=x";
    assert_eq!(
        (catalog.find(invalid), catalog.find_any(invalid)),
        (None, Some(13))
    );

    let downstream = with_matrix(json!({"lang": ["de"], "secs": [5]})).matrix;
    assert_eq!(
        catalog.matching("S1", downstream.combinations().next().unwrap()),
        [0, 1]
    );
    assert_eq!(
        read(json!({}), 1, "sku\nA@b=c\n").unwrap().select("A@b=c"),
        [0]
    );
}

/// The expanded catalog, as a script would write it, has the same ids in the same order.
#[test]
fn rows_are_sorted_and_repeats_found_as_in_an_expanded_catalog() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let (mut file, mut expanded) = (String::from("sku,only\n"), String::from("sku,only\n"));
        for _ in 0..random.usize(1..30) {
            let parts = ["a", "0", "@", "@l", "=", "~", "a-long-shared-start"];
            let id: String = (0..random.usize(1..4))
                .map(|_| parts[random.usize(..parts.len())])
                .collect();
            let only = ["", "e", "en"][random.usize(..3)];
            file += &format!("{id},{only}\n");
            for value in ["e", "en"]
                .into_iter()
                .filter(|value| only.is_empty() || only == *value)
            {
                // An id that reads as a combination's is invalid.
                expanded += &format!(
                    "{id}@l={value},{}\n",
                    if id.contains("@l=") { "#N/A" } else { "" }
                );
            }
        }
        let settings = json!({"where": "not only or only == matrix.l"});
        let found = combined(json!({"l": ["en", "e"]}), settings, "x", &file).unwrap();
        let expected = read(json!({}), "{{ only | default('x') }}", expanded).unwrap();
        assert_eq!(found.by_id(), expected.by_id(), "seed {seed}");
        assert_eq!(
            found.invalid().len(),
            expected.invalid().len(),
            "seed {seed}"
        );
        for &row in found.by_id() {
            assert!(
                found
                    .select(found.row(row as usize).product())
                    .contains(&(row as usize)),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_table_that_would_make_bad_ids_is_refused() {
    let many: Vec<usize> = (0..101).collect();
    for (table, cause) in [
        (json!({"a": []}), "no value"),
        (json!({"a": ["x", "x"]}), "twice"),
        (json!({"a": [1, "1"]}), "twice"),
        (json!({"a": ["x,b=y"]}), "cannot have"),
        (json!({"a": ["2@x"]}), "cannot have"),
        (json!({"a": ["x\ny"]}), "cannot have"),
        (json!({"a": [""]}), "blank"),
        (json!({"a": ["x "]}), "space"),
        (json!({"a": [["x"]]}), "no text"),
        (json!({"a-b": [1]}), "cannot be a name"),
        (json!({"a": [1], "A": [1]}), "both"),
        (json!({"a": many, "b": many}), "10,000 combinations"),
    ] {
        let table: BTreeMap<_, _> = serde_json::from_value(table).unwrap();
        assert_refused(Matrix::new(table), &[cause, "[matrix"]);
    }
}

#[test]
fn rows_times_combinations_are_counted_before_any_is_built() {
    let values: Vec<usize> = (0..100).collect();
    let file: String = (0..1001).map(|row| format!("{row}\n")).collect();
    // Building the first row would end in another error.
    let item = "{{ row['missing' ~ matrix.a] }}";
    let outcome = combined(
        json!({"a": values, "b": values}),
        json!({}),
        item,
        &format!("sku\n{file}"),
    );
    assert_refused(outcome, &["10000 combinations", "10 million rows"]);
}

#[test]
fn the_items_together_have_a_limit_and_heavy_ones_below_it_are_read() {
    let file = |rows| {
        (0..rows).fold(String::from("sku\n"), |file, row| {
            file + &format!("{row}\n")
        })
    };
    let item = "x".repeat(500_000);
    assert_refused(
        read(json!({}), item.as_str(), file(20_000)),
        &["4 GiB", "shorten the item"],
    );
    let heavy = read(json!({}), item.as_str(), file(600)).unwrap();
    assert_eq!(
        (heavy.by_id().len(), heavy.row(599).item().len()),
        (600, 500_002)
    );
}

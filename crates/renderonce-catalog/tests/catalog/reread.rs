use renderonce_catalog::{Catalog, Error, Reader};
use serde_json::json;

use crate::support::{assert_refused, on_disk, with_matrix};

const FILE: &str = "id,Title,Brand\nA, Mug ,Acme\nB,Old,\nC/1,,\n";

fn shop() -> (Reader, tempfile::TempDir) {
    let settings = json!({"id": "id", "where": "id != 'B'", "fill_down": "brand"});
    on_disk(
        settings,
        "x",
        with_matrix(json!({"ratio": ["1:1", "9:16"]})),
        FILE,
    )
}

fn records(reader: &Reader, catalog: &Catalog, columns: &[&str]) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    reader.records(catalog, columns, |it| {
        found.push(format!("{} {:?} {}", it.line, it.rows, it.cells.join("|")))
    })?;
    Ok(found)
}

#[test]
fn every_record_comes_with_its_rows_and_the_named_cells() {
    let (reader, _folder) = shop();
    let catalog = reader.read().unwrap();
    assert_eq!(catalog.columns(), ["id", "Title", "Brand"]);
    assert_eq!(
        records(&reader, &catalog, &["brand", "title", "ID"]).unwrap(),
        ["2 0..2 Acme|Mug|A", "3 2..2 Acme|Old|B", "4 2..4 Acme||C/1"]
    );
    assert_refused(
        records(&reader, &catalog, &["brnd"]),
        &["no column `brnd`", "`Brand`?"],
    );
}

#[test]
fn records_join_their_rows_across_batches_and_on_one_line_of_json() {
    let file: Vec<_> = (0..5000)
        .map(|row| json!({"sku": row / 2, "n": row}))
        .collect();
    let (reader, _folder) = on_disk(
        json!({"where": "n is odd"}),
        "{{ n }}",
        Default::default(),
        json!(file).to_string(),
    );
    let catalog = reader.read().unwrap();
    let mut joined = 0;
    let check = |record: renderonce_catalog::Record<'_>| {
        for row in record.rows {
            assert_eq!(catalog.row(row).item(), record.cells[0]);
            joined += 1;
        }
    };
    reader.records(&catalog, &["n"], check).unwrap();
    assert_eq!(joined, 2500);
}

#[test]
fn a_file_whose_rows_have_changed_is_not_joined() {
    let (reader, folder) = shop();
    let catalog = reader.read().unwrap();
    for changed in [
        FILE.replace("A,", "Z,"),
        FILE.replace("C/1,,\n", ""),
        format!("{FILE}D,,\n"),
    ] {
        std::fs::write(folder.path().join("catalog.csv"), changed).unwrap();
        assert!(records(&reader, &catalog, &[]).unwrap_err().is_changed());
        assert!(
            reader
                .sheet(&catalog, |_| Ok::<(), Error>(()))
                .unwrap_err()
                .is_changed()
        );
    }
}

#[test]
fn a_text_template_filters_its_values_and_not_its_own_text() {
    let (reader, _folder) = shop();
    let catalog = reader.read().unwrap();
    let texts = |text: &str| {
        let safe = |value: &str| value.replace(['/', ':'], "_");
        let template = reader.text_template("publish.name", text, &["id", "take"], safe)?;
        let render =
            |row| (row != 1).then(|| vec![catalog.row(row).id().to_owned(), format!("t{row}")]);
        let mut found = Vec::new();
        reader.texts(&catalog, &template, render, |row, text| {
            found.push((row, text.unwrap_or_else(|why| why)))
        })?;
        Ok::<_, Error>(found)
    };
    assert_eq!(
        texts("{{ id }}/{{ matrix.ratio }}-{{ render.take }}").unwrap(),
        [
            (0, "A/1_1-t0".into()),
            (2, "C_1/1_1-t2".into()),
            (3, "C_1/9_16-t3".into())
        ]
    );
    assert_eq!(texts("{{ render.id }}").unwrap()[1].1, "C_1@ratio=1_1");
    assert!(
        texts("{{ title }}").unwrap()[1]
            .1
            .contains("`Title` is blank, and `publish.name` needs it")
    );
    assert_refused(texts("{{ titel }}"), &["no column `titel`", "publish.name"]);
    assert_refused(texts("{{ render.tkae }}"), &["`take`?"]);
}

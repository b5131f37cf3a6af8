use renderonce_catalog::{
    Catalog, Combination, Error, ReadOptions, Reader, Settings, Upload, UpstreamFile,
};
use serde_json::{Value, json};

use crate::support::{assert_refused, assert_rows, on_disk, source, with_matrix};

fn settings() -> Settings {
    Settings {
        upstream: vec!["photo".into(), "voice".into()],
        ..with_matrix(json!({"n": [1, 2]}))
    }
}

/// A's photos are ready, B's are not, C has a fault, and no voice is ready.
fn read(item: Value, file: &str) -> Result<Catalog, Error> {
    let upstream = |name: &str, product: &str, combination: Combination<'_>| match (name, product) {
        ("photo", "A") => {
            let n = combination.values().next().unwrap().1.as_u64().unwrap();
            UpstreamFile::Ready(Upload::new([n as u8; 32], "/elsewhere/a.png".into(), 9))
        }
        ("photo", "C") => UpstreamFile::Invalid("several rows match".into()),
        _ => UpstreamFile::Waiting(format!("waits for {name}")),
    };
    let (reader, _folder) = on_disk(json!({}), item, settings(), file);
    reader.read_with(ReadOptions {
        upstream: Some(&upstream),
        hashes: None,
    })
}

#[test]
fn a_row_is_ready_waiting_or_invalid_as_its_upstream_is() {
    let item = json!(["{{ upstream.photo | upload }}", "{{ title }}"]);
    let catalog = read(item, "sku,title\nA,Mug\nB,Pan\nC,Pot\nD,\n").unwrap();
    assert_eq!(
        (catalog.by_id(), catalog.waiting(), catalog.invalid().len()),
        (&[0, 1][..], 2, 4)
    );
    let upload = &catalog.row(1).uploads()[0];
    assert_eq!(
        (upload.path.to_str(), upload.content_type),
        (Some("/elsewhere/a.png"), "image/png")
    );
    let waiting = catalog.row(catalog.find_any("B@n=2").unwrap());
    assert_eq!(
        (waiting.is_valid(), waiting.item(), waiting.uploads()),
        (false, "", &[][..])
    );
    assert_eq!(
        (catalog.find("B@n=2"), catalog.select("B")),
        (None, vec![2, 3])
    );
    assert_rows(
        Ok(catalog),
        &[
            &format!(r#"A@n=1 ["{}","Mug"]"#, "01".repeat(32)),
            &format!(r#"A@n=2 ["{}","Mug"]"#, "02".repeat(32)),
            "B@n=1 waits for photo",
            "B@n=2 waits for photo",
            "C@n=1 ! several rows match",
            "C@n=2 ! several rows match",
            "D@n=1 ! `title` is blank",
            "D@n=2 ! `title` is blank",
        ],
    );
}

#[test]
fn a_row_waits_only_for_what_its_item_comes_to() {
    let item = json!("{{ upstream['voice'] | upload | optional if matrix.n == 2 else 'silent' }}");
    assert_rows(
        read(item, "sku\nC\n"),
        &[r#"C@n=1 "silent""#, "C@n=2 waits for voice"],
    );
    let twice = read(json!("{{ upstream.voice | upload }}"), "sku\nB\nB\n").unwrap();
    assert_eq!((twice.waiting(), twice.row(0).waiting()), (0, None));
}

#[test]
fn any_other_use_of_an_upstream_is_refused_with_the_cure() {
    let compile = |filter: &str, item: &str| {
        Reader::new(
            ".".as_ref(),
            &source(json!({"where": filter})),
            &item.into(),
            settings(),
        )
    };
    for (filter, item) in [
        ("true", "{{ upstream.photo }}"),
        ("true", "{{ upstream | upload }}"),
        ("true", "{{ upstream.photo | default('a.png') | upload }}"),
        ("upstream.photo", "x"),
        ("upstream.photo | upload", "x"),
    ] {
        assert_refused(
            compile(filter, item),
            &["`{{ upstream.photo | upload }}` under [item]"],
        );
    }
    assert_refused(
        compile("true", "{{ upstream.foto | upload }}"),
        &["unknown upstream name", "`photo`"],
    );
    let cut = read(json!("{{ (upstream.voice | upload)[:9] }}"), "sku\nA\n").unwrap();
    assert!(cut.invalid()[0].message.contains("last filter"));
}

use std::fs;

use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{assert_rows, source};

/// Of the bytes `abc`, from FIPS 180.
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

#[test]
fn a_file_inside_the_folder_stands_in_the_item_as_its_hash() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("campaign");
    fs::create_dir_all(folder.join("photos")).unwrap();
    for file in [
        "campaign/photos/a.JPG",
        "campaign/copy.jpg",
        "campaign/.env",
        "outside.jpg",
    ] {
        fs::write(outer.path().join(file), "abc").unwrap();
    }
    let read = |item, rows: &str| {
        Reader::new(&folder, &source(json!({})), &item, None)?
            .read_bytes(format!("sku,photo\n{rows}").as_bytes())
    };

    assert_rows(
        read(json!(["{{ photo | upload }}", SHA256]), "A,copy.jpg"),
        &["A ! another member"],
    );
    let catalog = read(
        json!([
            "{{ photo | upload | optional }}",
            "{{ 'copy.jpg' | upload if photo }}"
        ]),
        "A,photos\\a.JPG\nB,",
    )
    .unwrap();
    let [upload] = catalog.row(0).uploads() else {
        panic!("one content is one upload")
    };
    assert_eq!(
        (&*upload.sha256, upload.size_bytes, upload.content_type),
        (SHA256, 3, "image/jpeg")
    );
    assert_eq!(
        upload.path,
        folder.join("photos/a.JPG").canonicalize().unwrap()
    );
    assert!(catalog.row(1).uploads().is_empty());
    assert_rows(
        Ok(catalog),
        &[&format!(r#"A ["{SHA256}","{SHA256}"]"#), "B []"],
    );

    let rows = format!(
        "A,../outside.jpg\nB,{}\nC,gone.jpg\nD,photos\nE,https://example.com/a.jpg",
        outer.path().join("outside.jpg").display()
    );
    assert_rows(
        read(json!("{{ photo | upload }}"), &rows),
        &[
            "A ! outside",
            "B ! outside",
            "C ! cannot upload `gone.jpg`",
            "D ! not a file",
            "E ! a URL already",
        ],
    );
    assert_rows(
        read(json!("{{ photo | upload | upper }}"), "A,copy.jpg"),
        &["A ! the last filter"],
    );

    assert_rows(
        read(json!("{{ photo | upload }}"), "A,.env"),
        &["A ! hidden"],
    );

    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(outer.path().join("outside.jpg"), folder.join("link.jpg"))
            .unwrap();
        assert_rows(
            read(json!("{{ photo | upload }}"), "A,link.jpg"),
            &["A ! outside"],
        );
    }
}

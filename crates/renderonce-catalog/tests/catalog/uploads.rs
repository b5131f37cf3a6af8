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
        Reader::new(&folder, &source(json!({})), &item, Default::default())?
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

#[test]
fn a_hash_is_remembered_until_its_file_changes_and_a_bad_memory_only_costs_time() {
    use std::fs;

    let (reader, folder) = crate::support::on_disk(
        json!({}),
        "{{ photo | upload }}",
        Default::default(),
        "sku,photo\nA,a.png\n",
    );
    let (photo, memory) = (
        folder.path().join("a.png"),
        folder.path().join(".own/hashes"),
    );
    let hash = |memory: &std::path::Path| {
        let options = renderonce_catalog::ReadOptions {
            hashes: Some(memory),
            upstream: None,
        };
        reader.read_with(options).unwrap().row(0).uploads()[0]
            .sha256
            .clone()
    };
    let of = |content| renderonce_keys::Fingerprint::of(content).to_string();
    fs::write(&photo, "one").unwrap();
    // A file that was just written is not remembered.
    while !memory.exists() {
        assert_eq!(hash(&memory), of("one"));
    }

    // A planted hash shows that the photo is not read, and a wrong digest that the memory is checked.
    let mut planted = fs::read(&memory).unwrap();
    planted[32..64].fill(0x11);
    fs::write(&memory, &planted).unwrap();
    assert_eq!(hash(&memory), of("one"));
    let digest = <sha2::Sha256 as sha2::Digest>::digest(&planted[..64]);
    planted[64..].copy_from_slice(&digest);
    fs::write(&memory, &planted).unwrap();
    assert_eq!(hash(&memory), "11".repeat(32));
    assert_eq!(hash(&photo.join("cannot be made")), of("one"));

    // The same size and time of change, as `cp -p` leaves them.
    let modified = photo.metadata().unwrap().modified().unwrap();
    fs::write(&photo, "two").unwrap();
    if cfg!(unix) {
        fs::File::options()
            .write(true)
            .open(&photo)
            .unwrap()
            .set_modified(modified)
            .unwrap();
    }
    assert_eq!(hash(&memory), of("two"));
}

#[test]
fn each_row_of_a_large_family_sends_the_files_that_the_family_names() {
    let file: String = (0..20).map(|row| format!("{row},mug,a.png\n")).collect();
    let (reader, folder) = crate::support::on_disk(
        json!({"parent": "family"}),
        "{{ children | map(attribute='photo') | map('upload') | first }}",
        Default::default(),
        format!("sku,family,photo\n{file}"),
    );
    std::fs::write(folder.path().join("a.png"), "a picture").unwrap();
    let catalog = reader.read().unwrap();
    assert!((0..20).all(|row| catalog.row(row).uploads().len() == 1));
}

use std::fs;

use renderonce_catalog::Reader;
use serde_json::json;

use crate::support::{assert_rows, on_disk, source};

const JPEG: &[u8] = b"\xff\xd8\xff\xe0";
/// Of those bytes, by `sha256sum`.
const SHA256: &str = "ba4f25bf16ba4be6bc7d3276fafeb67f9eb3c5df042bc3a405e1af15b921eed7";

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
        fs::write(outer.path().join(file), JPEG).unwrap();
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
        (SHA256, 4, "image/jpeg")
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

    let (reader, folder) = on_disk(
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
    fs::write(&photo, "GIF8\0one").unwrap();
    // A file that was just written is not remembered.
    while !memory.exists() {
        assert_eq!(hash(&memory), of("GIF8\0one"));
    }

    // A planted hash shows that the photo is not read, and a wrong digest that the memory is checked.
    let mut planted = fs::read(&memory).unwrap();
    planted[32..64].fill(0x11);
    fs::write(&memory, &planted).unwrap();
    assert_eq!(hash(&memory), of("GIF8\0one"));
    let digest = <sha2::Sha256 as sha2::Digest>::digest(&planted[..64]);
    planted[64..].copy_from_slice(&digest);
    fs::write(&memory, &planted).unwrap();
    assert_eq!(hash(&memory), "11".repeat(32));
    assert_eq!(hash(&photo.join("cannot be made")), of("GIF8\0one"));

    // The same size and time of change, as `cp -p` leaves them.
    let modified = photo.metadata().unwrap().modified().unwrap();
    fs::write(&photo, "GIF8\0two").unwrap();
    if cfg!(unix) {
        fs::File::options()
            .write(true)
            .open(&photo)
            .unwrap()
            .set_modified(modified)
            .unwrap();
    }
    assert_eq!(hash(&memory), of("GIF8\0two"));
}

#[test]
fn each_row_of_a_large_family_sends_the_files_that_the_family_names() {
    let file: String = (0..20).map(|row| format!("{row},mug,a.png\n")).collect();
    let (reader, folder) = on_disk(
        json!({"parent": "family"}),
        "{{ children | map(attribute='photo') | map('upload') | first }}",
        Default::default(),
        format!("sku,family,photo\n{file}"),
    );
    std::fs::write(folder.path().join("a.png"), JPEG).unwrap();
    let catalog = reader.read().unwrap();
    assert!((0..20).all(|row| catalog.row(row).uploads().len() == 1));
}

/// For each file, the type that it is sent with, or why its row is invalid.
fn outcomes(item: &str, files: &[(&str, &[u8])], cells: &[&str]) -> Vec<String> {
    let rows = cells.iter().enumerate();
    let rows: String = rows.map(|(sku, cell)| format!("{sku},{cell}\n")).collect();
    let file = format!("sku,photo\n{rows}");
    let (reader, folder) = on_disk(json!({}), item, Default::default(), file);
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let catalog = reader.read().unwrap();
    let mut invalid = catalog.invalid().iter();
    let outcome = |row| match catalog.row(row).uploads() {
        [upload] => upload.content_type.to_owned(),
        _ => invalid.next().unwrap().message.clone(),
    };
    (0..catalog.len()).map(outcome).collect()
}

#[test]
fn a_file_is_what_its_bytes_say_and_a_cell_can_name_only_media() {
    let cases: [(&str, &[u8], &str); 9] = [
        ("webp.jpg", b"RIFF\x24\0\0\0WEBPVP8 ", "image/webp"),
        ("win.jfif", JPEG, "image/jpeg"),
        ("bare", b"\x89PNG\r\n\x1a\n", "image/png"),
        ("clip.bin", b"\0\0\0\x18ftypisom\0\0\0\0isom", "video/mp4"),
        ("lfs.jpg", b"version https://git-lfs.github.com/", "Git LFS"),
        ("page.jpg", b"<!DOCTYPE html><p>Link expired", "web page"),
        ("account.json", b"{}", "not a picture"),
        ("invoice.pdf", b"%PDF-1.7\n\xe2\0", "not a picture"),
        ("empty.jpg", b"", "the file is empty"),
    ];
    let (files, cells) = (cases.map(|it| (it.0, it.1)), cases.map(|it| it.0));
    let found = outcomes("{{ photo | upload }}", &files, &cells);
    for (found, (.., expected)) in found.iter().zip(cases) {
        assert!(found.contains(expected), "{found}");
    }

    let own = |name| outcomes(&format!("{{{{ '{name}' | upload }}}}"), &files, &[""]).remove(0);
    assert_eq!(own("invoice.pdf"), "application/pdf");
    assert!(own("lfs.jpg").contains("Git LFS"));
}

#[test]
fn a_file_is_found_however_it_and_its_cell_spell_the_name() {
    let files = [
        "e\u{301}te\u{301}/crème.jpg",
        "cre\u{300}me.jpg",
        "9.41\u{202F}AM.jpg",
    ];
    let cells = ["été/cre\u{300}me.jpg", "crème.jpg", files[1], files[2]];
    let found = outcomes("{{ photo | upload }}", &files.map(|it| (it, JPEG)), &cells);
    assert_eq!(found, ["image/jpeg"; 4]);
}

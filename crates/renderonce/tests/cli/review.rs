//! The review loop, and the files that it looks at.

use std::fs;

use serde_json::{Value, json};

use crate::shop::Shop;

fn file(result: &Value) -> &str {
    result["files"][0].as_str().unwrap()
}

#[test]
fn a_few_first_and_then_the_rest() {
    let shop = Shop::new(10);
    assert_eq!(shop.pay_with(&["--limit", "3"], 0), 3);
    assert_eq!(shop.pay_with(&["--only", "S009", "--only", "S000"], 0), 1);
    shop.call(&["run", "--yes", "--only", "S404"])
        .exits(2)
        .says("S404");
    assert_eq!(shop.pay_with(&["--max-renders", "5"], 7), 0);
    assert_eq!(shop.pay_with(&["--max-renders", "6"], 0), 6);
}

#[test]
fn every_retry_is_a_new_take() {
    let shop = Shop::new(3);
    shop.sandbox
        .switch(|switches| switches.fail_matching = Some("Item 1".into()));
    assert_eq!(shop.pay_with(&[], 5), 2);
    assert_eq!(
        (
            &shop.results()[1]["cost_usd"],
            &shop.results()[1]["refunded"]
        ),
        (&json!("0.00"), &json!(true))
    );
    shop.call(&["retry", "S000"]).exits(2).says("redo");
    for refunded in 2..=3 {
        assert_eq!(shop.json(&["retry"])["marked"], 1);
        assert_eq!(shop.json(&["retry", "S001"])["marked"], 0);
        assert_eq!(shop.pay_with(&[], 5), 0);
        assert_eq!(shop.sandbox.bill().refunded, refunded);
    }
    shop.sandbox
        .switch(|switches| switches.fail_matching = None);
    shop.json(&["retry"]);
    assert_eq!(shop.pay(), 1);
    let takes = shop.json(&["plan", "--show", "S001"])["takes"].take();
    assert_eq!(
        (&takes[3]["take"], &takes[3]["status"]),
        (&json!(4), &json!("done"))
    );
    assert!(takes[3]["key"].as_str().unwrap().starts_with("bf26~3-"));
}

#[test]
fn redo_pays_once_and_keeps_the_earlier_file() {
    let shop = Shop::new(3);
    shop.edit("renderonce.toml", "download = false", "");
    assert_eq!(shop.pay(), 3);
    let first = shop.results().remove(1);
    shop.json(&["redo", "S001"]);
    assert_eq!(shop.json(&["redo", "S001"])["rows"]["again"], 1);
    assert_eq!(shop.sandbox.bill().renders, 3, "only a run spends");
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.pay(), 0);
    let second = shop.results().remove(1);
    assert_ne!(file(&first), file(&second));
    assert!(shop.path(file(&first)).exists() && shop.path(file(&second)).exists());
    shop.json(&["redo", "--all"]);
    assert_eq!(shop.pay(), 3);
}

#[test]
fn keep_binds_its_row_alone() {
    let shop = Shop::new(3);
    assert_eq!(shop.pay(), 3);
    let before = shop.results();
    shop.edit("catalog.csv", "Item 0,", "Same,");
    shop.edit("catalog.csv", "Item 1,", "Same,");
    shop.json(&["keep", "S000"]);
    let after = shop.results();
    assert_eq!(
        (&after[0]["status"], &after[0]["urls"]),
        (&json!("done"), &before[0]["urls"])
    );
    assert_eq!(after[1]["status"], "changed");
    shop.json(&["keep", "S001"]);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.json(&["redo", "S001"])["rows"]["again"], 1);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_changed_template_is_named_first_and_can_be_kept_for_shared_and_renamed_rows_too() {
    let shop = Shop::new(6);
    shop.edit("catalog.csv", "Item 5,", "Item 0,");
    assert_eq!(shop.pay(), 5);
    shop.edit("catalog.csv", "S003", "renamed");
    assert_eq!(shop.pay(), 0);
    shop.edit(
        "renderonce.toml",
        "[item]",
        "[item]\ninput.style = \"bold\"",
    );
    let plan = shop
        .call(&["plan"])
        .exits(0)
        .says("6 of 6 rows changed, chiefly in `input.style`");
    assert!(
        plan.stdout.trim_start().starts_with("warning"),
        "{}",
        plan.stdout
    );
    assert_eq!(shop.json(&["keep", "--all"])["marked"], 6);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_cut_or_deleted_file_is_fetched_again_and_never_rendered_again() {
    let shop = Shop::new(4);
    shop.edit("renderonce.toml", "download = false", "");
    shop.edit("catalog.csv", "S003", "../x");
    shop.sandbox
        .switch(|switches| switches.cut_download_rate = 1.0);
    shop.call(&["run", "--yes"])
        .exits(1)
        .says("downloads keep failing");
    assert_eq!(shop.path("out/media").read_dir().unwrap().count(), 0);
    shop.sandbox
        .switch(|switches| switches.cut_download_rate = 0.0);
    assert_eq!(shop.json(&["run"])["downloaded"], 4);

    let results = shop.results();
    assert!(
        file(&results[0]).starts_with("out/media/S000.")
            && file(&results[3]).starts_with("out/media/___x.")
    );
    let whole = fs::read(shop.path(file(&results[0]))).unwrap();
    assert!(whole.starts_with(b"\x89PNG"));
    shop.write(file(&results[0]), &whole[..10]);
    fs::remove_file(shop.path(file(&results[1]))).unwrap();
    assert_eq!(shop.json(&["run"])["downloaded"], 2);
    assert_eq!(fs::read(shop.path(file(&results[0]))).unwrap(), whole);
    assert_eq!(shop.sandbox.bill().submits, 1);
}

#[test]
fn the_built_in_sandbox_keeps_apart_and_remembers() {
    let shop = Shop::new(3);
    shop.edit("renderonce.toml", "download = false", "");
    assert_eq!(
        shop.json(&["run", "--sandbox"])["sandbox_bill"]["renders"],
        3
    );
    shop.remove("out/sandbox/media");
    let again = shop.json(&["run", "--sandbox"]);
    assert_eq!(
        (&again["sandbox_bill"]["renders"], &again["downloaded"]),
        (&json!(3), &json!(3))
    );
    assert_eq!(shop.sandbox.bill().submits, 0);
    shop.call(&["status"]).says("only the sandbox has rendered");
    assert_eq!(shop.pay(), 3);
    assert!(!shop.call(&["status"]).stderr.contains("sandbox"));
}

#[test]
fn a_zip_holds_the_page_with_its_renders_and_source_photos() {
    use crate::photo_host::{PhotoHost, product, saved};
    use std::io::Read;

    for download in ["download = true", "download = false"] {
        let (shop, host) = (Shop::with(2, crate::shop::MODEL, ""), PhotoHost::start());
        let photo = saved(&product(0, [200, 30, 30]), image::ImageFormat::Png);
        host.put("/photo.png", photo.clone());
        shop.edit(
            "renderonce.toml",
            "[item]",
            &format!("[item]\nimage_urls = [\"{}/photo.png\"]", host.url),
        );
        shop.edit("renderonce.toml", "download = false", download);
        assert_eq!(shop.pay(), 2);
        shop.json(&["export", "review.zip"]);

        let mut zip =
            zip::ZipArchive::new(std::fs::File::open(shop.path("review.zip")).unwrap()).unwrap();
        let mut read = |at: usize| {
            let (mut file, mut bytes) = (zip.by_index(at).unwrap(), Vec::new());
            file.read_to_end(&mut bytes).unwrap();
            (file.enclosed_name().unwrap().display().to_string(), bytes)
        };
        let [(name, page), files @ ..] = [0, 1, 2, 3].map(&mut read);
        let page = String::from_utf8(page).unwrap();
        assert_eq!((name.as_str(), zip.len()), ("review.html", 4));
        assert!(
            files
                .iter()
                .all(|(name, bytes)| page.contains(name) && bytes.starts_with(b"\x89PNG"))
        );
        assert!(
            files.iter().any(|(_, bytes)| *bytes == photo) && !page.contains("\"is_remote\":true")
        );
    }
}

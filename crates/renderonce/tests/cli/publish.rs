//! Publishing to a folder. A file is right if it has the pixels, or else the bytes, that the service
//! made for its row.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use renderonce_sandbox::{Checksums, Downloads, Sizes};
use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop, wait_until};

const URL: &str = "https://cdn.shop.example/spring/";

/// Rendered, with `download = false`, and to be published to `public` with these `settings` too.
fn rendered(rows: usize, settings: &str) -> Shop {
    let table = format!("[publish]\nto = 'public'\nurl = '{URL}'\n{settings}");
    let shop = Shop::with(rows, FORMAT, &table);
    assert_eq!(shop.pay(), rows as u64);
    shop
}

/// Every file below `folder`, by its path there.
pub(crate) fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap().to_owned();
        if path.is_dir() {
            let inner = files(&path).into_iter();
            found.extend(inner.map(|(rest, bytes)| (format!("{name}/{rest}"), bytes)));
        } else if let Ok(bytes) = fs::read(&path) {
            found.insert(name, bytes);
        }
    }
    found
}

fn public(shop: &Shop) -> BTreeMap<String, Vec<u8>> {
    files(&shop.path("public"))
}

pub(crate) fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_str().unwrap())
}

/// The pixels of a picture, or the bytes of anything else.
pub(crate) fn shown(file: &[u8]) -> Vec<u8> {
    image::load_from_memory(file).map_or(file.to_vec(), |it| it.into_rgba8().into_raw())
}

pub(crate) fn is_labelled(file: &[u8]) -> bool {
    String::from_utf8_lossy(file).contains("digitalsourcetype/trainedAlgorithmicMedia")
}

/// As on a machine that has only what was committed, and the destination.
pub(crate) fn check_out_afresh(shop: &Shop) {
    shop.remove(".renderonce");
    _ = fs::remove_dir_all(shop.path("out/media"));
    shop.call(&["ledger", "recover"]).exits(0);
}

/// The counts of copied files and of those that were there already.
#[track_caller]
pub(crate) fn publish(shop: &Shop) -> [u64; 2] {
    let report = shop.json(&["publish"]);
    ["copied", "already_there"].map(|name| report[name].as_u64().unwrap())
}

/// Each row's published URLs give the files that a run downloads for it.
#[track_caller]
fn assert_right(shop: &Shop) {
    let settings = shop.read("renderonce.toml");
    shop.write("renderonce.toml", settings.replace("download = false", ""));
    assert_eq!(shop.pay_with(&["--limit", "0"], 0), 0);
    let public = public(shop);
    for row in shop.results() {
        let published = texts(&row["published"]).map(|url| &public[&url[URL.len()..]]);
        let own = texts(&row["files"]).map(|path| fs::read(shop.path(path)).unwrap());
        let own: Vec<_> = own.collect();
        assert!(
            !own.is_empty()
                && published
                    .map(|it| shown(it))
                    .eq(own.iter().map(|it| shown(it))),
            "{row}"
        );
    }
    shop.write("renderonce.toml", settings);
}

#[test]
fn only_what_is_missing_is_copied() {
    let shop = rendered(5, "");
    let dry = shop.json(&["publish", "--dry-run"]);
    let name = format!(
        "S000-{}.png",
        shop.results()[0]["take_id"].as_str().unwrap()
    );
    assert_eq!(
        dry["to_copy"][0],
        json!({"id": "S000", "name": name, "url": format!("{URL}{name}")})
    );
    assert!(!shop.path("public").exists());
    assert_eq!(shop.results()[0]["published"], json!([]));

    assert_eq!(publish(&shop), [5, 0]);
    assert!(!shop.path("out/media").exists());
    assert_eq!(shop.results()[0]["published"][0], dry["to_copy"][0]["url"]);
    let downloads = shop.sandbox.bill().downloads;
    assert_eq!(publish(&shop), [0, 5]);
    assert_eq!(shop.sandbox.bill().downloads, downloads);

    fs::remove_file(shop.path("public").join(&name)).unwrap();
    assert_eq!(publish(&shop), [1, 4]);

    // Take numbers start again with each item, and a name must not.
    shop.edit("catalog.csv", "Item 0", "Item zero");
    assert_eq!(shop.pay(), 1);
    assert_eq!(publish(&shop), [1, 4]);
    assert_eq!(public(&shop).len(), 6);
    assert_right(&shop);
    assert_eq!(shop.sandbox.bill().renders, 6);
}

#[test]
fn a_file_on_the_disk_is_used_unless_it_was_altered() {
    let shop = rendered(3, "");
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let path = shop.path(shop.results()[1]["files"][0].as_str().unwrap());
    let right = fs::read(&path).unwrap();
    fs::write(&path, vec![0; right.len()]).unwrap();
    let before = shop.sandbox.bill().downloads;
    let ran = shop.call(&["publish"]).exits(0);
    ran.says("Edited since they were downloaded")
        .says("out/media/S001.");
    assert_eq!(shop.sandbox.bill().downloads - before, 1);
    assert_eq!(shown(public(&shop).values().nth(1).unwrap()), shown(&right));
    assert_eq!(fs::read(&path).unwrap(), vec![0; right.len()]);
}

#[test]
fn an_edited_download_is_never_downloaded_over() {
    let shop = rendered(2, "");
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let path = shop.path(shop.results()[1]["files"][0].as_str().unwrap());
    let right = fs::read(&path).unwrap();
    let retouched = [&right[..99], b"retouched"].concat();
    fs::write(&path, &retouched).unwrap();
    shop.call(&["run"]).exits(0).says("has been edited");
    let downloads = shop.sandbox.bill().downloads;
    assert_eq!(shop.pay(), 0);
    assert_eq!(
        shop.json(&["publish"])["edited_downloads"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(shop.sandbox.bill().downloads, downloads);
    assert_eq!(fs::read(&path).unwrap(), retouched);
    assert_eq!(
        fs::read(path.with_extension("original.png")).unwrap(),
        right
    );
    assert_right(&shop);
}

#[test]
fn an_edited_file_is_left_alone_with_or_without_the_ledger() {
    for settings in ["", "label = false", "format = 'jpeg'"] {
        let shop = rendered(3, settings);
        assert_eq!(publish(&shop), [3, 0]);
        let mut files = public(&shop);
        for (number, (name, bytes)) in files.iter_mut().enumerate().take(2) {
            // One keeps its length and its stamp, and the other neither.
            match number {
                0 => *bytes.iter_mut().rev().nth(30).unwrap() ^= 1,
                _ => *bytes = b"retouched".into(),
            }
            shop.write(&format!("public/{name}"), bytes);
        }
        for is_afresh in [false, false, true] {
            if is_afresh {
                check_out_afresh(&shop);
            }
            let report = shop.json(&["publish"]);
            let edited = report["edited"].as_array().unwrap().iter();
            assert!(
                edited.map(|it| &it["id"]).eq(["S000", "S001"]),
                "{settings}: {report}"
            );
            assert_eq!(
                (&report["copied"], public(&shop)),
                (&json!(0), files.clone())
            );
        }
        shop.edit("renderonce.toml", "[publish]", "[publish]\nsize = '99x99'");
        let ran = shop.call(&["publish"]).exits(0);
        ran.says("left alone: ~ S000-").says("Copied 1 file");
        assert!(public(&shop).values().take(2).eq(files.values().take(2)));
    }
}

#[test]
fn a_new_take_replaces_our_own_file_and_no_edited_one() {
    for (settings, is_afresh, has_checksums) in [
        ("", false, true),
        ("", true, true),
        ("label = false", true, true),
        ("label = false", true, false),
    ] {
        let shop = Shop::with(
            2,
            FORMAT,
            &format!("[publish]\nto = 'public'\nname = '{{{{ sku }}}}'\n{settings}"),
        );
        if !has_checksums {
            shop.sandbox
                .switch(|it| (it.sizes, it.checksums) = (Sizes::Missing, Checksums::Missing));
        }
        shop.pay();
        assert_eq!(publish(&shop), [2, 0]);
        shop.write("public/S001.png", "retouched");
        shop.call(&["redo", "S000", "S001"]).exits(0);
        assert_eq!(shop.pay(), 2);
        if is_afresh {
            check_out_afresh(&shop);
        }
        let report = shop.call(&["publish", "--json"]).exits(1).json();
        assert_eq!(
            (&report["replaced"], &report["failed"][0]["id"]),
            (&json!(1), &json!("S001"))
        );
        assert_eq!(shop.read("public/S001.png"), "retouched");
    }
}

#[test]
fn the_unlabelled_files_of_an_earlier_release_are_replaced_once() {
    for is_afresh in [false, true] {
        let shop = rendered(3, "label = false");
        assert_eq!(publish(&shop), [3, 0]);
        let before = public(&shop);
        assert!(!before.values().any(|it| is_labelled(it)));
        shop.edit("renderonce.toml", "label = false", "");
        shop.edit_ledger(|line| _ = line.as_object_mut().unwrap().remove("note"));
        if is_afresh {
            check_out_afresh(&shop);
        }
        let downloads = shop.sandbox.bill().downloads;
        assert_eq!(shop.json(&["publish"])["replaced"], 3);
        assert_eq!(publish(&shop), [0, 3]);
        // They are made of what is there. Only the checks of a new ledger fetch the renders.
        assert_eq!(
            shop.sandbox.bill().downloads - downloads,
            3 * u64::from(is_afresh)
        );
        let after = public(&shop);
        assert!(after.keys().eq(before.keys()) && after.values().all(|it| is_labelled(it)));
        assert_right(&shop);
    }
}

#[test]
fn default_names_never_clash_and_never_move() {
    let shop = Shop::with(0, FORMAT, "[publish]\nto = 'public'");
    let long = "x".repeat(300);
    shop.write(
        "catalog.csv",
        format!("sku,title\nシャツ-青,Shirt\nTEE-10/5,Tee\n{long},Long\n"),
    );
    shop.pay();
    assert_eq!(publish(&shop), [3, 0]);
    let urls = || Vec::from_iter(shop.results().iter().map(|it| it["published"][0].clone()));
    let before = urls();
    let more = "シャツ-赤,Shirt\nTEE-10.5,Tee\ntee-10/5,Tee\n";
    shop.write("catalog.csv", shop.read("catalog.csv") + more);
    assert_eq!(shop.pay(), 0);
    assert_eq!(publish(&shop), [3, 3]);
    let all = urls();
    assert_eq!((&all[..3], public(&shop).len()), (&before[..], 6));
    check_out_afresh(&shop);
    assert_eq!((publish(&shop), urls()), ([0, 6], all));
}

#[test]
fn values_make_no_folders_and_further_files_get_suffixes() {
    let table = format!(
        "[matrix]\nratio = ['1:1']\n[publish]\nto = 'public'\nurl = '{URL}'\n\
         name = '{{{{ category }}}}/{{{{ sku }}}}.{{{{ matrix.ratio }}}}'"
    );
    let shop = Shop::with(0, FORMAT, &table);
    shop.write("catalog.csv", "sku,title,category\n../é x,Mug,/etc\n");
    shop.sandbox
        .switch(|it| (it.format_clips, it.posters_first) = (true, true));
    shop.pay();
    assert_eq!(publish(&shop), [2, 0]);
    let names: Vec<String> = public(&shop).into_keys().collect();
    assert_eq!(names, ["_etc/_____x.1_1-poster.png", "_etc/_____x.1_1.mp4"]);
    assert_right(&shop);

    let shop = Shop::with(1, MODEL, "[publish]\nto = 'public'\nname = 'a b,{{ sku }}'");
    shop.edit("renderonce.toml", "[item]", "[item]\nnum_images = 2");
    shop.pay();
    assert_eq!(publish(&shop), [2, 0]);
    let row = &shop.results()[0];
    let second = row["published"][1].as_str().unwrap();
    assert!(second.ends_with("/public/a%20b%2CS000-2.png"), "{second}");
    assert!(
        url::Url::parse(second)
            .unwrap()
            .to_file_path()
            .unwrap()
            .is_file()
    );
}

#[test]
fn a_bad_name_stops_it_before_anything_is_written() {
    let shop = rendered(3, "name = '{{ category }}'");
    shop.write(
        "catalog.csv",
        "sku,title,category\nS000,Item 0,jugs\nS001,Item 1,Mugs\nS002,Item 2,mugs\n",
    );
    let clash = shop.call(&["publish"]).exits(2);
    clash.says("the rows `S001` and `S002` (lines 3 and 4) would both be published as `mugs`");
    shop.edit("catalog.csv", "Mugs", "");
    shop.call(&["publish"]).exits(2).says("`S001` on line 3");
    shop.edit("renderonce.toml", "{{ category }}", "../{{ sku }}");
    shop.call(&["publish"]).exits(2).says("only dots");
    shop.edit("renderonce.toml", "../{{ sku }}", "{{ skew }}");
    shop.call(&["publish"]).exits(2).says("no column `skew`");
    assert!(!shop.path("public").exists());
}

#[test]
fn a_fixed_name_follows_its_row_and_spares_other_files() {
    let shop = rendered(3, "name = '{{ sku }}'");
    shop.write("public/S002.png", "the photographer's");
    let refusal = shop.call(&["publish"]).exits(1);
    refusal.says("S002: another file is there as `S002.png`");
    assert_eq!(shop.read("public/S002.png"), "the photographer's");
    fs::remove_file(shop.path("public/S002.png")).unwrap();
    assert_eq!(publish(&shop), [1, 2]);

    for (old, new, price) in [("Item 0", "Item zero", 1), ("Item zero", "Item 0", 0)] {
        shop.edit("catalog.csv", old, new);
        assert_eq!(shop.pay(), price);
        // The name gives the other take until it is published again.
        assert_eq!(shop.results()[0]["published"], json!([]));
        assert_eq!(shop.json(&["publish"])["replaced"], 1);
        assert_right(&shop);
    }
}

#[test]
fn only_rows_that_are_ready_are_published() {
    let shop = rendered(4, "name = '{{ sku }}'\nonly = 'approved'");
    let idle = shop.call(&["publish"]).exits(0);
    idle.says("`S000`, `S001`, `S002`, `S003`: the render awaits approval")
        .says("renderonce review");
    shop.call(&["approve", "S001"]).exits(0);
    assert_eq!(publish(&shop), [1, 0]);

    shop.edit("renderonce.toml", "only = 'approved'", "");
    shop.call(&["reject", "S002"]).exits(0);
    shop.edit("catalog.csv", "Item 3", "Item three");
    assert_eq!(publish(&shop), [1, 1]);
    let ran = shop
        .call(&["publish"])
        .says("`S002`: the render was rejected");
    ran.says("`S003`: changed since the render");
    let names: Vec<String> = public(&shop).into_keys().collect();
    assert_eq!(names, ["S000.png", "S001.png"]);
}

#[test]
fn a_killed_publish_shows_no_half_file_and_resumes() {
    const ROWS: usize = 120;
    let shop = rendered(ROWS, "");
    let is_named = |name: &String| name.ends_with(".png");
    let mut seen = BTreeMap::new();
    for count in [1, 30] {
        let mut publishing = shop.spawn(&["publish"]);
        let entries = || fs::read_dir(shop.path("public")).map_or(0, Iterator::count);
        wait_until("some files", || entries() >= count);
        publishing.kill().unwrap();
        publishing.wait().unwrap();
        seen.extend(public(&shop).into_iter().filter(|it| is_named(&it.0)));
    }
    assert_eq!(
        publish(&shop),
        [ROWS - seen.len(), seen.len()].map(|it| it as u64)
    );
    let all = public(&shop);
    assert!(all.len() == ROWS && seen.iter().all(|(name, bytes)| all[name] == *bytes));
    assert!(!shop.path(".renderonce/publishing-bf26").exists());
    assert_right(&shop);
}

#[test]
fn two_at_once_copy_each_file_once() {
    let shop = rendered(30, "");
    let both = [(); 2].map(|()| shop.spawn(&["publish", "--json"]));
    let copied = both.map(|child| {
        let ran = crate::shop::Ran::from(child.wait_with_output().unwrap());
        ran.exits(0).json()["copied"].as_u64().unwrap()
    });
    assert_eq!(copied.iter().sum::<u64>(), 30);
}

#[test]
fn a_rebuilt_ledger_finds_its_files_there() {
    let shop = rendered(3, "name = '{{ sku }}'");
    assert_eq!(publish(&shop), [3, 0]);
    shop.remove(".renderonce");
    shop.call(&["ledger", "recover"]).exits(0);
    assert_eq!(publish(&shop), [0, 3]);
    assert_right(&shop);
}

#[test]
fn the_service_is_asked_again_and_a_lost_file_holds_up_no_other() {
    let shop = Shop::with(
        3,
        FORMAT,
        &format!("[publish]\nto = 'public'\nurl = '{URL}'"),
    );
    shop.sandbox
        .switch(|it| (it.sizes, it.checksums) = (Sizes::Missing, Checksums::Missing));
    shop.pay();
    shop.sandbox.switch(|it| it.downloads = Downloads::Html);
    shop.call(&["publish"]).exits(1).says("a page of text");
    assert_eq!(public(&shop).len(), 0);

    shop.sandbox.switch(|it| {
        (it.downloads, it.url_version) = (Downloads::File, 1);
        it.gone_matching = Some("Item 1".into());
    });
    let report = shop.call(&["publish", "--json"]).exits(1).json();
    assert_eq!(report["error"]["code"], "publish_failed");
    assert_eq!(
        (&report["copied"], &report["failed"][0]["id"]),
        (&json!(2), &json!("S001"))
    );

    shop.sandbox.switch(|it| it.gone_matching = None);
    assert_eq!(publish(&shop), [1, 2]);
    assert_right(&shop);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.keys_at_media_host), (3, 0));
}

#[test]
fn an_svg_with_a_script_is_not_published() {
    for (has_script, code, names) in [(false, 0, &["S000.svg"][..]), (true, 1, &[])] {
        let shop = Shop::with(1, MODEL, "[publish]\nto = 'public'\nname = '{{ sku }}'");
        shop.edit("renderonce.toml", "[item]", "[item]\noutput_format = 'svg'");
        shop.sandbox.switch(|it| it.svg_scripts = has_script);
        shop.pay();
        shop.call(&["publish"]).exits(code);
        assert!(public(&shop).keys().eq(names));
    }
}

#[test]
fn the_sandbox_publishes_among_its_own_results() {
    let shop = Shop::with(
        2,
        FORMAT,
        &format!("[publish]\nto = 'public'\nurl = '{URL}'"),
    );
    shop.call(&["run", "--sandbox"]).exits(0);
    assert_eq!(shop.json(&["publish", "--sandbox"])["copied"], 2);
    assert_eq!(files(&shop.path("out/sandbox/published")).len(), 2);
    shop.call(&["export", "--sandbox", "results.csv"]).exits(0);
    assert!(!shop.path("public").exists() && !shop.read("results.csv").contains(URL));
}

#[test]
fn a_campaign_that_names_no_place_publishes_to_a_folder() {
    let shop = Shop::new(2);
    shop.pay();
    shop.call(&["publish"])
        .exits(0)
        .says("Copied 2 files to out/published.");
    let url = shop.results()[0]["published"][0]
        .as_str()
        .unwrap()
        .to_owned();
    let path: PathBuf = url::Url::parse(&url).unwrap().to_file_path().unwrap();
    assert!(fs::read(path).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_bucket_is_no_results_folder_and_holds_no_secret() {
    for (table, cause) in [
        ("dir = 's3://media/out'", "add a [publish] table"),
        ("receipts = 'gs://media/a.jsonl'", "must be on this machine"),
        ("[publish]\nto = 's3://key:hush@media'", "no credentials"),
        ("[publish]\nto = 'https://cdn.example'", "goes in `url`"),
        (
            "[publish]\nurl = 'https://a:hush@cdn.example'",
            "no password",
        ),
        ("[publish]\nname = '{{ sku'", "renderonce.toml, line"),
    ] {
        let shop = Shop::with(1, FORMAT, table);
        let refusal = shop.call(&["run", "--yes"]).exits(2).says(cause);
        assert!(!refusal.stderr.contains("hush"));
        assert_eq!(fs::read_dir(shop.path("")).unwrap().count(), 2, "{table}");
    }
}

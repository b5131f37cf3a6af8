//! Files that come late, wrong or not at all. The render is read again, and never bought again.

use std::fs;
use std::path::PathBuf;

use renderonce_sandbox::{Checksums, Downloads, Sizes, Switches};
use serde_json::Value;

use crate::shop::{FORMAT, MODEL, Shop};

const VIDEO: &str = "model = \"seedance-2\"";

/// A campaign that downloads.
fn shop(rows: usize, target: &str, more: &str, switch: impl FnOnce(&mut Switches)) -> Shop {
    let shop = Shop::with(rows, target, more);
    shop.edit("renderonce.toml", "download = false", "");
    mend(&shop);
    shop.sandbox.switch(switch);
    shop
}

/// A tiny file holds its render's id as text.
fn mend(shop: &Shop) {
    shop.sandbox.switch(|switches| {
        *switches = Switches::default();
        switches.tiny_files = true;
    });
}

/// The files in the results folder, by name.
fn media(shop: &Shop) -> Vec<PathBuf> {
    let files = fs::read_dir(shop.path("out/media")).unwrap();
    let mut files: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}

/// Every row has a file on the disk that holds the id of its own render, which was paid for once.
#[track_caller]
fn assert_collected(shop: &Shop) {
    let (results, renders) = (shop.results(), shop.sandbox.renders());
    assert_eq!(renders.len(), results.len());
    for (number, row) in results.iter().enumerate() {
        let item = format!("\"Item {number}\"");
        let id = &renders
            .iter()
            .find(|it| it.item.contains(&item))
            .unwrap()
            .id;
        let holds_id = |file: &Value| {
            let bytes = fs::read(shop.path(file.as_str().unwrap())).unwrap();
            String::from_utf8_lossy(&bytes).contains(id)
        };
        assert!(
            row["files"].as_array().unwrap().iter().any(holds_id),
            "{row}"
        );
    }
}

/// Side by side, since each case mostly waits.
fn for_each<T: Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|threads| {
        for case in cases {
            threads.spawn(|| test(case));
        }
    });
}

#[test]
fn files_that_come_a_second_late_are_waited_for() {
    for_each([FORMAT, MODEL], |target| {
        let shop = shop(20, target, "", |switches| switches.result_delay_ms = 1000);
        assert_eq!(shop.pay(), 20);
        assert_collected(&shop);
    });
}

#[test]
fn files_that_come_after_the_run_are_found_by_the_next_even_after_a_retry() {
    let cases = [
        (FORMAT, false),
        (FORMAT, true),
        (MODEL, false),
        (MODEL, true),
    ];
    for_each(cases, |(target, retries)| {
        let shop = shop(2, target, "", |switches| {
            switches.fileless_matching = Some(String::new())
        });
        let ran = shop
            .call(&["run", "--yes"])
            .exits(5)
            .says("`renderonce run --limit 0`");
        let status = shop.call(&["status"]).exits(0).says("run --limit 0");
        assert!(!(ran.stderr + &status.stderr).contains("retry"));
        if retries {
            shop.json(&["retry"]);
        }
        mend(&shop);
        shop.call(&["run"]).exits(0).says("2 done");
        assert_collected(&shop);
    });
}

#[test]
fn a_retry_of_a_render_with_no_file_is_paid_for_only_after_it_was_read_again() {
    let shop = shop(1, MODEL, "", |switches| {
        switches.fileless_matching = Some(String::new())
    });
    shop.pay_with(&[], 5);
    shop.json(&["retry"]);
    shop.sandbox
        .switch(|switches| switches.poll_status = Some(500));
    shop.call(&["run", "--yes"]).says("cannot be read again");
    assert_eq!(shop.sandbox.bill().renders, 1);
    shop.sandbox.switch(|switches| switches.poll_status = None);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 1);
}

#[test]
fn renders_with_no_file_hold_back_no_row_that_was_edited_since() {
    let shop = shop(3, MODEL, "", |switches| {
        switches.fileless_matching = Some("Item".into())
    });
    shop.call(&["run", "--yes"]).says("gave no file");
    shop.write("catalog.csv", "sku,title\nS000,Mug\nS001,Vase\nS002,Lamp\n");
    assert_eq!(shop.pay(), 3);
}

#[test]
fn a_url_that_has_expired_is_asked_for_again() {
    for_each([FORMAT, MODEL], |target| {
        let shop = shop(4, target, "", |_| {});
        shop.pay();
        shop.remove("out/media");
        shop.sandbox.switch(|switches| switches.url_version = 1);
        assert_eq!(shop.pay(), 0);
        assert_collected(&shop);
        assert!(
            shop.results()[0]["urls"][0]
                .as_str()
                .unwrap()
                .ends_with("version=1")
        );
    });
}

#[test]
fn a_size_or_checksum_that_was_wrong_is_asked_for_again() {
    let cases = [
        (Sizes::Wrong, Checksums::Right),
        (Sizes::Right, Checksums::Wrong),
    ];
    for_each(cases, |case| {
        let shop = shop(2, MODEL, "", |switches| {
            (switches.sizes, switches.checksums) = case
        });
        shop.call(&["run", "--yes"])
            .exits(1)
            .says("`renderonce run --limit 0`");
        assert!(media(&shop).is_empty());
        mend(&shop);
        shop.call(&["run", "--limit", "0"]).exits(0);
        assert_collected(&shop);
    });
    for checksums in [Checksums::Blank, Checksums::Prefixed] {
        let shop = shop(2, MODEL, "", |switches| switches.checksums = checksums);
        shop.pay();
        assert_collected(&shop);
    }
}

#[test]
fn a_file_that_is_gone_is_told_of_once_and_fetched_if_it_comes_back() {
    let shop = shop(3, MODEL, "", |switches| {
        switches.gone_matching = Some("Item 1".into())
    });
    shop.call(&["run", "--yes"])
        .exits(0)
        .says("no longer has")
        .says("`renderonce redo S001`");
    assert!(!shop.call(&["run"]).exits(0).stderr.contains("redo"));
    assert_eq!(media(&shop).len(), 2);
    mend(&shop);
    shop.pay();
    assert_collected(&shop);
}

#[test]
fn old_files_that_are_all_gone_do_not_stop_new_rows() {
    let shop = shop(6, MODEL, "", |_| {});
    shop.pay();
    shop.remove("out/media");
    shop.sandbox
        .switch(|switches| switches.gone_matching = Some("Item".into()));
    shop.write(
        "catalog.csv",
        shop.read("catalog.csv") + "S900,New,1,mugs\n",
    );
    shop.call(&["run", "--yes"])
        .exits(0)
        .says("6 of the rows")
        .says("7 done");
    shop.json(&["redo", "S000"]);
    mend(&shop);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_proxy_that_forbids_every_file_is_no_reason_to_redo() {
    let shop = shop(4, MODEL, "", |_| {});
    shop.pay();
    shop.remove("out/media");
    shop.sandbox
        .switch(|switches| switches.downloads = Downloads::Forbidden);
    assert!(
        !shop
            .call(&["run"])
            .exits(1)
            .says("HTTP 403")
            .stderr
            .contains("redo")
    );
    mend(&shop);
    shop.pay();
    assert_collected(&shop);
}

#[test]
fn an_empty_body_or_a_web_page_is_not_kept_as_the_video() {
    for_each([Downloads::Empty, Downloads::Html], |downloads| {
        let shop = shop(1, VIDEO, "", |switches| {
            (switches.sizes, switches.checksums) = (Sizes::Missing, Checksums::Missing);
            switches.downloads = downloads;
        });
        shop.call(&["run", "--yes"])
            .exits(1)
            .says("could not be downloaded");
        assert!(media(&shop).is_empty());
        shop.sandbox
            .switch(|switches| switches.downloads = Downloads::File);
        shop.pay();
        assert_collected(&shop);
    });
}

#[test]
fn a_web_page_that_an_earlier_release_kept_as_the_file_is_replaced() {
    for kept in ["", "<!DOCTYPE html><title>Sign in</title>"] {
        let shop = shop(1, MODEL, "", |switches| {
            (switches.sizes, switches.checksums) = (Sizes::Missing, Checksums::Missing);
        });
        shop.pay();
        // That release stored the length of whatever came, and no checksum.
        shop.json(&["ledger", "export", "backup.jsonl"]);
        let backup = shop.read("backup.jsonl");
        let start = backup.find("\"size_bytes\"").unwrap();
        let end = start + backup[start..].find('}').unwrap();
        let size = format!("\"size_bytes\":{}", kept.len());
        shop.write(
            "backup.jsonl",
            [&backup[..start], &size, &backup[end..]].concat(),
        );
        shop.remove(".renderonce");
        shop.json(&["ledger", "import", "backup.jsonl"]);
        fs::write(&media(&shop)[0], kept).unwrap();

        assert_eq!(shop.pay(), 0);
        assert_collected(&shop);
    }
}

#[test]
fn a_dead_poster_does_not_hold_up_its_video() {
    let shop = shop(5, VIDEO, "", |switches| switches.dead_posters = true);
    shop.call(&["run", "--yes"]).exits(0).says("poster");
    let ran = shop.call(&["run"]).exits(0);
    assert!(!ran.stderr.contains("poster"));
    assert!(
        media(&shop)
            .iter()
            .all(|path| path.extension().unwrap() == "mp4")
    );
    assert_collected(&shop);
}

#[test]
fn while_every_download_fails_nothing_more_is_sent_in_this_run_or_the_next() {
    let cases = [(FORMAT, "[chunks]\nsize = 5", 10), (MODEL, "", 12)];
    for_each(cases, |(target, chunks, window)| {
        let shop = shop(300, target, chunks, |switches| {
            (switches.running_jobs, switches.queued_jobs) = (2, 10);
            switches.downloads = Downloads::Forbidden;
        });
        shop.call(&["run", "--yes"])
            .exits(1)
            .says("downloads keep failing");
        assert!(
            shop.sandbox.bill().renders <= window,
            "{}",
            shop.sandbox.bill()
        );
        assert_eq!(shop.pay_with(&[], 1), 0);
        shop.sandbox
            .switch(|switches| switches.downloads = Downloads::File);
        shop.pay();
        assert_collected(&shop);
    });
}

#[test]
fn downloads_that_break_off_or_are_cut_on_the_disk_are_fetched_again() {
    let shop = shop(10, MODEL, "", |switches| switches.cut_download_rate = 0.3);
    assert!((0..5).any(|_| shop.call(&["run", "--yes"]).code == Some(0)));
    mend(&shop);
    fs::write(&media(&shop)[0], b"\x89PNG").unwrap();
    assert_eq!(shop.json(&["run"])["downloaded"], 1);
    assert_eq!(media(&shop).len(), 10);
    assert_collected(&shop);
}

#[test]
fn an_svg_keeps_its_extension_only_if_it_holds_no_script() {
    for (has_script, extension) in [(false, "svg"), (true, "bin")] {
        let shop = shop(1, MODEL, "", |switches| {
            (switches.svg_scripts, switches.tiny_files) = (has_script, false)
        });
        shop.edit(
            "renderonce.toml",
            "[item]",
            "[item]\noutput_format = \"svg\"",
        );
        shop.pay();
        assert_eq!(shop.json(&["run"])["downloaded"], 0);
        let [path] = &media(&shop)[..] else {
            panic!("not one file")
        };
        assert_eq!(path.extension().unwrap(), extension);
        assert_collected(&shop);
    }
}

#[test]
fn a_file_that_is_gone_from_the_service_but_is_on_the_disk_is_no_reason_to_redo() {
    let shop = shop(2, MODEL, "", |switches| switches.sizes = Sizes::Missing);
    shop.pay();
    shop.sandbox
        .switch(|switches| switches.gone_matching = Some("Item".into()));
    shop.edit("catalog.csv", "S000,", "Renamed,");
    for loses_ledger in [false, true] {
        if loses_ledger {
            shop.remove(".renderonce");
            shop.json(&["ledger", "recover"]);
        }
        assert!(!shop.call(&["run"]).exits(0).stderr.contains("redo"));
        assert_collected(&shop);
    }
}

//! Photos by URL: a row has changed when its picture has, whatever happens to the address.

use image::ImageFormat::{Jpeg, Png};
use serde_json::Value;

use crate::database::Database;
use crate::photo_host::{PhotoHost, product, saved};
use crate::shop::{FORMAT, MODEL, Shop};

const ROWS: usize = 3;
const RED: [u8; 3] = [200, 30, 30];
const BLUE: [u8; 3] = [30, 30, 200];
const EVERY_RUN: &str = "[photos]\nrecheck = \"0s\"";

/// Rows `S0` and up, each with a red product at `/N.png?v=1`.
fn shop_with(target: &str, more: &str) -> (Shop, PhotoHost) {
    let (shop, host) = (Shop::empty(), PhotoHost::start());
    let mut catalog = "sku,title,image\n".to_owned();
    for row in 0..ROWS {
        host.put(&format!("/{row}.png"), saved(&product(row, RED), Png));
        catalog += &format!("S{row},Item {row},{}/{row}.png?v=1\n", host.url);
    }
    let item = match target {
        MODEL => "prompt = \"{{ title }}\"\nimage_urls = \"{{ image | urls }}\"",
        _ => "input.title = \"{{ title }}\"\ninput.image_url = \"{{ image }}\"",
    };
    let campaign = format!(
        "name = \"bf26\"\n[catalog]\npath = \"catalog.csv\"\nid = \"sku\"\n\
         [target]\n{target}\n[item]\n{item}\n{more}\n"
    );
    shop.write("catalog.csv", catalog);
    shop.write("renderonce.toml", campaign);
    (shop, host)
}

fn rendered(target: &str, more: &str) -> (Shop, PhotoHost) {
    let (shop, host) = shop_with(target, more);
    assert_eq!(shop.pay(), ROWS as u64);
    (shop, host)
}

fn replace_all(shop: &Shop, old: &str, new: &str) {
    shop.write("catalog.csv", shop.read("catalog.csv").replace(old, new));
}

/// The URLs that were in the catalog stop working.
fn rotate(shop: &Shop, host: &PhotoHost, version: u32) {
    replace_all(
        shop,
        &format!("?v={}", version - 1),
        &format!("?v={version}"),
    );
    host.state().token = Some(format!("v={version}"));
}

fn check_out_afresh(shop: &Shop) {
    shop.remove(".renderonce");
    shop.remove("out");
}

fn column(shop: &Shop, name: &str) -> Vec<Value> {
    let results = shop.results().into_iter();
    results.map(|line| line[name].clone()).collect()
}

/// All that the ledger holds, the bodies that were sent included.
fn ledger_text(shop: &Shop) -> String {
    _ = std::fs::remove_file(shop.path("backup.jsonl"));
    shop.call(&["ledger", "export", "backup.jsonl"]).exits(0);
    shop.read("backup.jsonl")
}

#[test]
fn the_same_picture_costs_nothing_under_any_url_and_keeps_its_verdict() {
    for target in [FORMAT, MODEL] {
        let (shop, host) = rendered(target, "");
        shop.call(&["approve", "S0"]).exits(0);
        let (takes, verdicts) = (column(&shop, "take_id"), column(&shop, "verdict"));
        let receipts = shop.read("renderonce.receipts.jsonl");
        assert!(!receipts.contains(".png"));

        rotate(&shop, &host, 2);
        assert_eq!(shop.json(&["status"])["rows"]["done"], ROWS);
        assert_eq!(shop.json(&["plan"])["same_photo"], ROWS);
        assert_eq!(shop.pay(), 0);
        assert_eq!(host.state().bodies, ROWS);
        assert_eq!(shop.read("renderonce.receipts.jsonl"), receipts);

        let other = PhotoHost::start();
        for row in 0..ROWS {
            let small = product(row, RED).thumbnail(48, 48);
            other.put(&format!("/small/{row}.png"), saved(&small, Jpeg));
        }
        replace_all(&shop, &host.url, &format!("{}/small", other.url));
        shop.call(&["plan"])
            .exits(0)
            .says("look the same (S0, S1, S2)");
        assert_eq!(shop.pay(), 0);
        assert_eq!(column(&shop, "take_id"), takes);
        assert_eq!(column(&shop, "verdict"), verdicts);

        shop.call(&["redo", "S1"]).exits(0);
        assert_eq!(shop.pay(), 1);
        assert!(ledger_text(&shop).contains(&format!("{}/small/1.png?v=2", other.url)));
        assert_eq!(shop.json(&["plan"])["same_photo"], ROWS - 1);
        assert_eq!(shop.pay(), 0);
        let heads = host.state().requests.concat().to_lowercase();
        assert!(!heads.contains("authorization") && !heads.contains("cookie"));
    }
}

#[test]
fn another_picture_renders_that_row_alone_and_going_back_is_free() {
    for target in [FORMAT, MODEL] {
        let (shop, host) = rendered(target, EVERY_RUN);
        shop.call(&["approve", "--all"]).exits(0);
        let first = column(&shop, "take_id");
        assert_eq!((shop.pay(), host.state().bodies), (0, ROWS));

        host.put("/0.png", saved(&product(0, BLUE), Png));
        host.put("/new.png", saved(&product(30, RED), Png));
        shop.edit("catalog.csv", "/1.png", "/new.png");
        let plan = shop.call(&["plan"]).exits(0);
        plan.says("2 changed, 1 done").says("another picture");
        assert_eq!(shop.pay(), 2);
        assert_eq!(shop.pay(), 0);
        let verdicts = [Value::Null, Value::Null, "approved".into()];
        assert_eq!(column(&shop, "verdict"), verdicts);

        host.put("/0.png", saved(&product(0, RED), Jpeg));
        assert_eq!(shop.pay(), 0);
        assert_eq!(column(&shop, "take_id")[0], first[0]);
    }
}

#[test]
fn an_answer_is_trusted_for_as_long_as_the_campaign_says() {
    for (more, requests) in [("", ROWS), ("[photos]\nread = false", 0)] {
        let (shop, host) = rendered(MODEL, more);
        host.put("/0.png", saved(&product(0, BLUE), Png));
        assert_eq!((shop.pay(), host.state().requests.len()), (0, requests));
        rotate(&shop, &host, 2);
        assert_eq!(shop.pay(), if requests == 0 { 3 } else { 1 });
    }
}

fn holds_on_fresh_checkouts(ledger: &[&str]) {
    let (shop, host) = shop_with(FORMAT, EVERY_RUN);
    assert_eq!(shop.pay_with(ledger, 0), ROWS as u64);
    shop.call(&[&["approve", "S2"], ledger].concat()).exits(0);
    let night = || {
        check_out_afresh(&shop);
        shop.pay_with(ledger, 0)
    };
    rotate(&shop, &host, 2);
    host.put("/1.png", saved(&product(1, RED), Jpeg));
    assert_eq!(night(), 0);
    host.put("/0.png", saved(&product(0, BLUE), Png));
    assert_eq!(night(), 1);
    let bodies = host.state().bodies;
    rotate(&shop, &host, 3);
    assert_eq!((night(), host.state().bodies), (0, bodies));
    let row = shop.json(&[&["plan", "--show", "S2"], ledger].concat());
    assert_eq!(row["takes"][0]["verdict"], "approved");
}

#[test]
fn the_committed_files_are_enough() {
    holds_on_fresh_checkouts(&[]);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_ledger_in_postgresql_is_enough() {
    holds_on_fresh_checkouts(&["--ledger", Database::new().url.as_str()]);
}

#[test]
fn a_saved_plan_covers_the_same_pictures_and_no_others() {
    let (shop, host) = shop_with(MODEL, "");
    let carry_out = || {
        _ = std::fs::remove_dir_all(shop.path(".renderonce/photos"));
        shop.pay_with(&["--plan", "plan.json"], 0)
    };
    shop.call(&["plan", "--out", "plan.json"]).exits(0);
    rotate(&shop, &host, 2);
    host.put("/2.png", saved(&product(2, BLUE), Png));
    assert_eq!(carry_out(), 2);
    assert!(ledger_text(&shop).contains("/0.png?v=2"));

    // One row is new, one has another picture behind its URL, and one is asked for again.
    host.put("/0.png", saved(&product(0, BLUE), Png));
    rotate(&shop, &host, 3);
    shop.call(&["redo", "S1"]).exits(0);
    shop.call(&["plan", "--out", "plan.json"]).exits(0);
    let plan = shop.read("plan.json");
    shop.write("plan.json", plan.replace("Item 1", "Something else"));
    rotate(&shop, &host, 4);
    assert_eq!(carry_out(), 2);
    shop.write("plan.json", plan);
    assert_eq!(carry_out(), 1);
    rotate(&shop, &host, 5);
    assert_eq!((carry_out(), shop.pay()), (0, 0));
}

#[test]
fn a_kept_render_outlasts_the_token() {
    let (shop, host) = rendered(MODEL, "");
    shop.edit("catalog.csv", "Item 0", "Item zero");
    rotate(&shop, &host, 2);
    shop.call(&["keep", "S0"]).exits(0);
    rotate(&shop, &host, 3);
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}.");
    shop.edit("catalog.csv", "Item 2", "Item two");
    shop.call(&["keep", "--reworded"]).exits(0);
    rotate(&shop, &host, 4);
    check_out_afresh(&shop);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn nothing_is_rendered_from_a_render() {
    for is_on_disk in [true, false] {
        let (shop, host) = rendered(MODEL, EVERY_RUN);
        let results = shop.results();
        let render = |row: usize| {
            let path = results[row]["files"][0].as_str().unwrap();
            image::open(shop.path(path)).unwrap()
        };
        // In the photo's place, behind its URL, and in front of it under the published name.
        host.put("/copy.jpg", saved(&render(0).thumbnail(300, 300), Jpeg));
        shop.edit("catalog.csv", "/0.png", "/copy.jpg");
        host.put("/1.png", saved(&render(1), Png));
        let name = format!("/S2-{}.jpg", results[2]["take_id"].as_str().unwrap());
        host.put(&name, saved(&render(2).crop_imm(0, 0, 99, 99), Jpeg));
        shop.edit(
            "catalog.csv",
            "Item 2,",
            &format!("Item 2,{}{name} ", host.url),
        );
        if !is_on_disk {
            check_out_afresh(&shop);
        }
        assert_eq!(shop.pay(), 0);
        assert_eq!(shop.json(&["status"])["rows"]["done"], ROWS);

        shop.edit("catalog.csv", "Item 0", "Item zero");
        let run = shop.call(&["run", "--yes", "--quiet"]).exits(0);
        run.says("S0").says("own renders");
        assert_eq!(shop.sandbox.bill().renders, ROWS as u64);
        shop.edit("catalog.csv", "/copy.jpg", "/0.png");
        assert_eq!(shop.pay(), 1);
    }
}

#[test]
fn takes_with_no_record_learn_their_photos_for_free() {
    for (target, rotates_at_once) in [(FORMAT, false), (FORMAT, true), (MODEL, true)] {
        let (shop, host) = rendered(target, "[photos]\nread = false");
        shop.edit("renderonce.toml", "read = false", "recheck = \"0s\"");
        if rotates_at_once {
            rotate(&shop, &host, 2);
        }
        assert_eq!(shop.pay(), 0);
        check_out_afresh(&shop);
        rotate(&shop, &host, 2 + u32::from(rotates_at_once));
        host.put("/0.png", saved(&product(0, BLUE), Png));
        assert_eq!(shop.pay(), 1);
    }
}

#[test]
fn what_is_plainly_no_photo_is_not_paid_for() {
    let (shop, host) = shop_with(FORMAT, "");
    host.put("/page.jpg", "<!doctype html><title>Sign in</title>");
    host.reply("/private.jpg", 302, "/page.jpg");
    let faults = [
        (format!("{}/dead.jpg?token=s3cret", host.url), "HTTP 404"),
        (format!("{}/private.jpg", host.url), "a web page"),
        ("See photo".into(), "links = "),
        (
            "https://drive.google.com/file/d/1a/view".into(),
            "export=download",
        ),
        ("https://www.dropbox.com/s/1a/a.jpg?dl=0".into(), "raw=1"),
    ];
    let rows = faults.iter().enumerate();
    let rows: String = rows.map(|(n, it)| format!("B{n},Bad,{}\n", it.0)).collect();
    shop.write("catalog.csv", shop.read("catalog.csv") + &rows);
    let plan = shop.call(&["plan", "--json"]).exits(2);
    assert!(!plan.stdout.contains("s3cret"));
    for (n, (_, cure)) in faults.iter().enumerate() {
        let message = plan.json()["invalid"][n]["message"].to_string();
        assert!(message.contains(cure), "{message}");
    }
    assert_eq!(shop.pay_with(&["--skip-invalid", "--limit", "2"], 0), 2);
    assert_eq!(shop.pay_with(&[], 2), 0);

    host.put("/dead.jpg", saved(&product(9, RED), Png));
    assert_eq!(shop.pay_with(&["--skip-invalid"], 0), 2);
}

#[test]
fn a_limit_reads_only_the_photos_that_it_pays_for() {
    let (shop, host) = shop_with(MODEL, "");
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    shop.call(&["status"]).exits(0);
    assert_eq!(host.state().requests.len(), 1);
}

#[test]
fn in_doubt_nothing_is_paid() {
    let (shop, host) = rendered(FORMAT, EVERY_RUN);
    shop.call(&["approve", "--all"]).exits(0);
    host.reply("/0.png", 404, "");
    host.reply("/busy.png", 503, "");
    shop.edit("catalog.csv", "/1.png", "/busy.png");
    let run = shop.call(&["run", "--yes", "--quiet"]).exits(0);
    run.says("S1").says("HTTP 503");
    assert_eq!(column(&shop, "status"), ["done", "waiting", "done"]);
    assert_eq!(column(&shop, "verdict"), ["approved"; ROWS]);

    shop.call(&["redo", "S0"]).exits(0);
    assert_eq!(shop.pay(), 0);
    shop.call(&["redo", "S1"]).exits(0);
    assert_eq!(shop.pay(), 1);
    assert_eq!(shop.sandbox.bill().renders, ROWS as u64 + 1);
}

#[test]
fn a_photo_that_was_never_read_goes_by_its_url() {
    let (shop, host) = shop_with(MODEL, "");
    host.reply("/0.png", 403, "");
    shop.call(&["plan"]).exits(0).says("HTTP 403");
    assert_eq!(shop.pay(), ROWS as u64);
    rotate(&shop, &host, 2);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn two_products_that_look_alike_each_get_a_render() {
    let (shop, host) = rendered(MODEL, "");
    host.put("/twin.jpg", saved(&product(0, RED), Jpeg));
    let twin = format!("T0,Item 0,{}/twin.jpg\n", host.url);
    shop.write("catalog.csv", shop.read("catalog.csv") + &twin);
    assert_eq!(shop.pay(), 1);

    shop.edit("catalog.csv", "S1,", "Renamed,");
    rotate(&shop, &host, 2);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn clones_that_paid_under_other_tokens_come_to_show_one_render() {
    let (shop, host) = rendered(FORMAT, "");
    let files = ["renderonce.receipts.jsonl", "renderonce.decisions.jsonl"];
    let own = files.map(|name| shop.read(name));
    std::fs::rename(shop.path(".renderonce"), shop.path("first")).unwrap();
    files.iter().for_each(|name| shop.write(name, ""));
    rotate(&shop, &host, 2);
    assert_eq!(shop.pay(), ROWS as u64);
    for (name, lines) in files.iter().zip(own) {
        shop.write(name, shop.read(name) + &lines);
    }
    rotate(&shop, &host, 3);
    assert_eq!(shop.pay(), 0);
    let takes = column(&shop, "take_id");

    shop.remove(".renderonce");
    std::fs::rename(shop.path("first"), shop.path(".renderonce")).unwrap();
    assert_eq!(shop.pay(), 0);
    assert_eq!(column(&shop, "take_id"), takes);
}

#[test]
fn a_renamed_row_keeps_its_render_whatever_became_of_its_photo() {
    let (shop, host) = rendered(MODEL, EVERY_RUN);
    host.put("/0.png", saved(&product(0, RED), Jpeg));
    assert_eq!(shop.pay(), 0);
    replace_all(&shop, "\nS", "\nN");
    rotate(&shop, &host, 2);
    assert_eq!(shop.pay(), 0);
    check_out_afresh(&shop);
    host.put("/1.png", saved(&product(1, RED), Jpeg));
    rotate(&shop, &host, 3);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_later_steps_render_is_no_new_photo() {
    let (shop, host) = rendered(MODEL, "");
    host.put("/S0-t0123456789abc.png", saved(&product(20, BLUE), Png));
    shop.edit("catalog.csv", "/0.png", "/S0-t0123456789abc.png");
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_busy_host_or_a_cut_file_buys_nothing_again() {
    let (shop, host) = shop_with(MODEL, EVERY_RUN);
    host.reply("/0.png", 503, "");
    assert_eq!(shop.pay(), ROWS as u64);
    let whole = saved(&product(1, RED), Jpeg);
    host.put("/1.png", &whole[..whole.len() * 3 / 4]);
    rotate(&shop, &host, 2);
    assert_eq!(shop.pay(), 0);
    assert_eq!(column(&shop, "status"), ["waiting", "waiting", "done"]);
}

#[test]
fn a_placeholder_replaces_no_render() {
    let (shop, host) = shop_with(MODEL, EVERY_RUN);
    for row in ROWS..6 {
        host.put(&format!("/{row}.png"), saved(&product(row, RED), Png));
        let line = format!("S{row},Item {row},{}/{row}.png\n", host.url);
        shop.write("catalog.csv", shop.read("catalog.csv") + &line);
    }
    assert_eq!(shop.pay(), 6);
    host.put("/none.png", saved(&product(30, BLUE), Png));
    (0..6).for_each(|row| host.reply(&format!("/{row}.png"), 302, "/none.png"));
    shop.call(&["run", "--yes", "--quiet"])
        .exits(0)
        .says("placeholder");
    assert_eq!(shop.sandbox.bill().renders, 6);
}

#[test]
fn a_row_whose_photo_has_died_can_be_kept() {
    let (shop, host) = rendered(MODEL, EVERY_RUN);
    host.reply("/0.png", 404, "");
    assert_eq!(shop.pay(), 0);
    shop.edit("renderonce.toml", "{{ title }}", "{{ title }}.");
    assert_eq!(shop.json(&["keep", "--reworded"])["marked"], ROWS);
    assert_eq!(shop.pay(), 0);
}

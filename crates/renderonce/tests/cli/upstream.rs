//! One campaign's renders as another's input.

use std::fs;

use serde_json::{Value, json};

use crate::database::Database;
use crate::shop::{Shop, catalog};

const PHOTOS: &str = "photos/renderonce.toml";
const VIDEOS: &str = "videos/renderonce.toml";
const SEEDANCE: &str = "model = \"seedance-2\"";

/// Writes the campaign `name`, in a folder of that name.
fn step(shop: &Shop, name: &str, target: &str, item: &str, more: &str) {
    let campaign = format!(
        "name = \"{name}\"\n[catalog]\npath = \"../catalog.csv\"\nid = \"sku\"\n\
         [target]\n{target}\n[item]\n{item}\n{more}\n"
    );
    shop.write(&format!("{name}/renderonce.toml"), campaign);
}

fn on(name: &str, folder: &str) -> String {
    format!("[upstream.{name}]\ncampaign = \"../{folder}\"")
}

/// Photos of three products, and videos from them.
fn shop() -> Shop {
    let shop = Shop::empty();
    shop.write("catalog.csv", catalog(3));
    let prompt = "prompt = \"{{ title }}\"";
    step(&shop, "photos", "model = \"gpt-image-2\"", prompt, "");
    let item = "image_url = \"{{ upstream.photo | upload }}\"";
    step(&shop, "videos", SEEDANCE, item, &on("photo", "photos"));
    shop
}

/// A third step, on a Format.
fn add_ads(shop: &Shop) {
    let item = "input.clip = \"{{ upstream.clip | upload }}\"";
    step(
        shop,
        "ads",
        "format = \"acme/ad\"",
        item,
        &on("clip", "videos"),
    );
}

#[track_caller]
fn pay(shop: &Shop, campaign: &str) -> u64 {
    shop.pay_with(&["-c", campaign], 0)
}

#[track_caller]
fn assert_rows(shop: &Shop, counts: Value) {
    let rows = &shop.json(&["plan", "-c", "videos"])["rows"];
    for (status, count) in counts.as_object().unwrap() {
        assert_eq!(&rows[status], count, "{status} of {rows}");
    }
}

fn results(shop: &Shop, campaign: &str) -> Vec<Value> {
    shop.json(&["export", "-c", campaign, "rows.jsonl"]);
    let rows = shop.read("rows.jsonl");
    rows.lines().map(|row| row.parse().unwrap()).collect()
}

/// The path of the first file of a campaign's first row.
fn first_file(shop: &Shop, campaign: &str) -> String {
    let file = &results(shop, campaign)[0]["files"][0];
    format!("{campaign}/{}", file.as_str().unwrap())
}

#[test]
fn a_row_waits_for_its_picture_and_stops_no_other() {
    let shop = shop();
    shop.call(&["run", "--yes", "-c", "videos"])
        .exits(0)
        .says("3 rows: 3 waiting")
        .says("its photo is not rendered yet; `renderonce run -c photos` renders it");
    assert_eq!(shop.sandbox.bill().submits, 0);

    shop.sandbox
        .switch(|it| it.fail_matching = Some("Item 1".into()));
    assert_eq!(shop.pay_with(&["-c", "photos", "--limit", "2"], 5), 1);
    assert_eq!(pay(&shop, "videos"), 1);
    assert_rows(&shop, json!({"total": 3, "done": 1, "waiting": 2}));
    let row = &results(&shop, "videos")[1];
    assert_eq!(row["status"], "waiting");
    assert!(row["reason"].as_str().unwrap().contains("photo has failed"));
    shop.call(&["plan", "-c", "videos", "--show", "S002"])
        .exits(0)
        .says("waiting its photo is not rendered yet");
}

#[test]
fn another_take_upstream_changes_exactly_that_row() {
    let shop = shop();
    assert_eq!((pay(&shop, "photos"), pay(&shop, "videos")), (3, 3));
    shop.json(&["redo", "S001", "-c", "photos"]);
    assert_rows(&shop, json!({"done": 2, "waiting": 1}));
    assert_eq!(pay(&shop, "videos"), 0);
    shop.call(&["plan", "-c", "videos", "--show", "S001"])
        .exits(0)
        .says("its photo is marked for another take")
        .says("take 1 of an earlier item: done");

    assert_eq!(pay(&shop, "photos"), 1);
    assert_rows(&shop, json!({"done": 2, "changed": 1}));
    shop.call(&["plan", "-c", "videos"])
        .exits(0)
        .says("~ S001 image_url: another file, photos/out/media/S001.");
    assert_eq!(pay(&shop, "videos"), 1);
    assert_eq!(shop.sandbox.bill().uploads, 4);
}

#[test]
fn a_row_waits_for_approval_and_another_pick_changes_exactly_that_row() {
    let shop = shop();
    shop.edit(VIDEOS, "../photos\"", "../photos\"\nrequire = \"approved\"");
    let photos = |words: &[&str]| shop.json(&[words, &["-c", "photos"]].concat());
    pay(&shop, "photos");
    shop.call(&["plan", "-c", "videos"])
        .exits(0)
        .says("its photo is not approved yet; `renderonce review -c photos`");
    photos(&["approve", "S000"]);
    photos(&["reject", "S001"]);
    assert_eq!(pay(&shop, "videos"), 1);

    assert_eq!((pay(&shop, "photos"), pay(&shop, "videos")), (1, 0));
    photos(&["approve", "--all"]);
    assert_eq!(pay(&shop, "videos"), 2);

    let takes = photos(&["plan", "--show", "S001"])["takes"].clone();
    let pick = |take: usize| {
        photos(&[
            "approve",
            "S001",
            "--take",
            takes[take]["take_id"].as_str().unwrap(),
        ]);
        shop.pay_with(&["-c", "photos", "--limit", "0"], 0);
    };
    pick(0);
    assert_rows(&shop, json!({"done": 2, "changed": 1}));
    assert_eq!(pay(&shop, "videos"), 1);
    pick(1);
    assert_rows(&shop, json!({"done": 3}));

    shop.remove("photos/.renderonce");
    photos(&["ledger", "recover"]);
    assert_rows(&shop, json!({"done": 3}));
}

#[test]
fn a_download_a_new_url_or_a_recovered_ledger_changes_no_row() {
    let shop = shop();
    let receipts = "[results]\nreceipts = \"receipts.jsonl\"\n[item]";
    shop.edit(PHOTOS, "[item]", receipts);
    assert_eq!((pay(&shop, "photos"), pay(&shop, "videos")), (3, 3));
    let download = ["-c", "photos", "--limit", "0"];

    shop.remove("photos/out");
    shop.sandbox.switch(|it| it.url_version += 1);
    shop.call(&["run", "--yes", "-c", "videos"])
        .exits(0)
        .says("its photo is not on this disk; `renderonce run --limit 0 -c photos` downloads it");
    assert_eq!(shop.pay_with(&download, 0), 0);
    assert_rows(&shop, json!({"done": 3}));

    for checksums in ["right", "wrong", "missing"] {
        let checksums = serde_json::from_value(json!(checksums)).unwrap();
        shop.sandbox.switch(|it| it.checksums = checksums);
        shop.remove("photos/.renderonce");
        assert_eq!(pay(&shop, "videos"), 0);
        shop.json(&["ledger", "recover", "-c", "photos"]);
        assert_rows(&shop, json!({"done": 3}));
    }

    shop.remove("videos/.renderonce");
    shop.json(&["ledger", "recover", "-c", "videos"]);
    assert_eq!(pay(&shop, "videos"), 0);
    assert_eq!(shop.sandbox.bill().renders, 6);
}

#[test]
fn a_picture_that_was_altered_on_the_disk_is_never_sent() {
    let shop = shop();
    pay(&shop, "photos");
    let path = first_file(&shop, "photos");
    let picture = fs::read(shop.path(&path)).unwrap();

    shop.write(&path, &picture[..picture.len() / 2]);
    assert_rows(&shop, json!({"new": 2, "waiting": 1}));
    shop.write(&path, picture.iter().rev().copied().collect::<Vec<_>>());
    let run = shop.call(&["run", "--yes", "-c", "videos"]);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.uploads), (5, 2), "{run:?}");
    run.says(&path);

    fs::remove_file(shop.path(&path)).unwrap();
    assert_eq!((pay(&shop, "photos"), pay(&shop, "videos")), (0, 1));
}

#[test]
fn an_upstream_that_downloads_nothing_is_named() {
    let shop = shop();
    shop.edit(PHOTOS, "[item]", "[results]\ndownload = false\n[item]");
    pay(&shop, "photos");
    shop.call(&["plan", "-c", "videos"])
        .exits(0)
        .says("`download = false`");
}

#[test]
fn an_upstream_that_the_item_does_not_use_is_warned_of() {
    let shop = shop();
    let item = "prompt = \"{{ title }}\"";
    step(&shop, "videos", SEEDANCE, item, &on("photo", "photos"));
    shop.call(&["plan", "-c", "videos", "--quiet"])
        .exits(0)
        .says("warning: no row waits for [upstream.photo]")
        .says("`{{ upstream.photo | upload }}`");

    shop.edit(VIDEOS, "[upstream.photo]", "[upstream]");
    shop.call(&["plan", "-c", "videos"])
        .exits(2)
        .says("as in [upstream.photo]");
}

#[test]
fn a_row_takes_the_picture_with_its_own_matrix_values() {
    let shop = shop();
    let ratios = "[matrix]\nratio = [\"1:1\", \"9:16\"]\n[item]";
    let item = format!("{ratios}\naspect_ratio = \"{{{{ matrix.ratio }}}}\"");
    shop.edit(PHOTOS, "[item]", &item);
    assert_eq!(pay(&shop, "photos"), 6);
    shop.call(&["run", "--yes", "-c", "videos"])
        .exits(2)
        .says("it matches several rows of photos")
        .says("[matrix]");

    let matrix = "[matrix]\nratio = [\"9:16\", \"4:3\"]\nlang = [\"en\", \"de\"]";
    let item = format!("{matrix}\n[item]\nprompt = \"{{{{ matrix.lang }}}}\"");
    shop.edit(VIDEOS, "[item]", &item);
    shop.call(&["plan", "-c", "videos"])
        .exits(0)
        .says("photos has no row for it");
    assert_eq!(pay(&shop, "videos"), 6);
    assert_eq!(shop.sandbox.bill().uploads, 3);

    shop.json(&["redo", "-c", "photos", "S000@ratio=1:1", "S002@ratio=9:16"]);
    assert_eq!(pay(&shop, "photos"), 2);
    let plan = shop.json(&["plan", "-c", "videos"]);
    assert_eq!(plan["changes"][0]["id"], "S002@lang=de,ratio=9:16");
    assert_eq!(pay(&shop, "videos"), 2);
}

#[test]
fn a_cycle_or_a_missing_campaign_is_an_error_with_its_cure() {
    let shop = shop();
    let item = "image_urls = [\"{{ upstream.clip | upload }}\"]\nprompt = \"x\"";
    step(&shop, "photos", SEEDANCE, item, &on("clip", "videos"));
    shop.call(&["run", "--yes", "-c", "videos"])
        .exits(2)
        .says("the campaigns wait for each other")
        .says("remove one of the [upstream] tables");

    shop.edit(VIDEOS, "../photos", ".");
    shop.call(&["plan", "-c", "videos"])
        .exits(2)
        .says("wait for each other");
    shop.edit(VIDEOS, "\".\"", "\"../fotos\"");
    shop.call(&["plan", "-c", "videos"])
        .exits(2)
        .says("videos/renderonce.toml, line 10")
        .says("relative to this file");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn three_steps_end_in_a_format_that_gets_the_video_and_not_its_poster() {
    let shop = shop();
    shop.sandbox.switch(|it| it.posters_first = true);
    add_ads(&shop);
    shop.call(&["plan", "-c", "ads"])
        .exits(0)
        .says("`renderonce status -c videos`");
    let all = |steps: [&str; 3]| steps.map(|step| pay(&shop, step));
    assert_eq!(all(["ads", "videos", "photos"]), [0, 0, 3]);
    assert_eq!(all(["photos", "videos", "ads"]), [0, 3, 3]);

    // With the posters gone, a row that had taken one would wait.
    for file in fs::read_dir(shop.path("videos/out/media")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().unwrap() == "png" {
            fs::remove_file(path).unwrap();
        }
    }
    assert_eq!(shop.json(&["plan", "-c", "ads"])["rows"]["done"], 3);

    shop.edit("catalog.csv", "Item 2", "Item two");
    assert_eq!(all(["ads", "videos", "photos"]), [0, 0, 1]);
    assert_eq!(all(["ads", "videos", "ads"]), [0, 1, 1]);
    assert_eq!(shop.sandbox.bill().paid_twice, 0);
}

#[test]
fn the_sandbox_builds_on_its_own_pictures_and_a_real_run_never_does() {
    let shop = shop();
    shop.call(&["plan", "-c", "videos", "--sandbox"])
        .exits(0)
        .says("`renderonce run -c photos --sandbox`");
    for step in ["photos", "videos"] {
        let run = shop.json(&["run", "-c", step, "--sandbox"]);
        assert_eq!(run["sandbox_bill"]["renders"], 3);
    }
    assert_rows(&shop, json!({"waiting": 3}));
    assert_eq!(pay(&shop, "videos"), 0);
}

/// Two machines have the campaigns and share `ledger`.
fn steps_share(ledger: &str) {
    let shop = shop();
    let pay = |step: &str| shop.pay_with(&["-c", step, "--ledger", ledger], 0);
    for file in ["catalog.csv", PHOTOS, VIDEOS] {
        shop.write(&format!("other/{file}"), shop.read(file));
    }
    assert_eq!(["videos", "photos"].map(pay), [0, 3]);
    let waits = shop.call(&["plan", "-c", "other/videos", "--ledger", ledger]);
    assert!(!waits.stdout.contains("://"), "{}", waits.stdout);
    waits.says("`renderonce run --limit 0 -c other/photos --ledger");
    let steps = ["other/videos", "other/photos", "other/videos", "videos"];
    assert_eq!(steps.map(pay), [0, 0, 3, 0]);

    shop.json(&["redo", "S000", "-c", "photos", "--ledger", ledger]);
    assert_eq!(
        ["other/photos", "videos", "other/videos"].map(pay),
        [1, 0, 1]
    );
    assert_eq!(["photos", "videos"].map(pay), [0, 0]);

    // The earlier steps are not taken for this campaign under an old name.
    add_ads(&shop);
    let plan = shop.json(&["plan", "-c", "ads", "--ledger", ledger]);
    assert_eq!(
        (&plan["renders"], &plan["warnings"]),
        (&json!(3), &json!([]))
    );
    assert_eq!(["ads", "ads"].map(pay), [3, 0]);
    assert!(!shop.path("photos/.renderonce/ledger.sqlite").exists());
    let spend = shop.json(&["spend", "--all", "--by", "campaign", "--ledger", ledger]);
    assert_eq!(spend["usd"], shop.billed_usd());
}

#[test]
fn steps_share_a_ledger_file() {
    steps_share("team.sqlite");
}

#[test]
#[ignore = "needs PostgreSQL: see checks/postgres.sh"]
fn steps_share_a_postgresql_ledger() {
    steps_share(Database::new().url.as_str());
}

//! The guides to steps and to approval, and the example of two steps, from top to bottom.

use std::fs;

use serde_json::{Value, json};

use crate::manual::{assert_prints, blocks, root, shell};
use crate::shop::Shop;

const PHOTOS: &str = "photos/renderonce.toml";
const VIDEOS: &str = "videos/renderonce.toml";

fn example() -> Shop {
    let (shop, folder) = (Shop::empty(), root().join("examples/photos-then-videos"));
    for file in ["catalog.csv", PHOTOS, VIDEOS] {
        shop.write(file, fs::read(folder.join(file)).unwrap());
    }
    shop
}

/// How many renders the built-in sandbox has billed a step for. The run buys nothing.
#[track_caller]
fn billed(shop: &Shop, step: &str) -> Value {
    shop.json(&["run", "--limit", "0", "--sandbox", "-c", step])["sandbox_bill"]["renders"].clone()
}

/// The campaign in `file`, with the settings of a block that shows only some.
fn with_settings(shop: &Shop, file: &str, block: &str) -> toml::Table {
    let mut campaign: toml::Table = shop.read(file).parse().unwrap();
    for (name, settings) in block.parse::<toml::Table>().unwrap() {
        let table = campaign[&name].as_table_mut().unwrap();
        table.extend(settings.as_table().unwrap().clone());
    }
    campaign
}

#[test]
fn the_example_runs_as_its_first_lines_say() {
    let shop = example();
    let campaign = shop.read(PHOTOS);
    let commands = campaign.lines().filter_map(|it| it.strip_prefix("#   "));
    shell(&shop, &commands.collect::<Vec<_>>().join("\n"))
        .says("8 renders for $0.48, 0 paid twice")
        .says("8 renders for $4.80, 0 paid twice");
    shop.json(&["export", "-c", "videos", "--sandbox", "videos.jsonl"]);
    let videos = shop.read("videos.jsonl");
    for row in videos.lines().map(|line| line.parse::<Value>().unwrap()) {
        let video = row["files"][0].as_str().unwrap();
        assert!(video.ends_with(".mp4") && shop.path("videos").join(video).exists());
    }
    assert_eq!(videos.lines().count(), 8);
}

#[test]
fn sizes_and_steps() {
    let (shop, page) = (example(), "docs/guides/sizes-and-steps.md");
    let [ratios, lights, videos, cutouts] = &blocks(page, "toml")[..] else {
        panic!("a campaign of the page is not tried")
    };
    let [sample, rest, approve, reject, cut_out] = &blocks(page, "sh")[..] else {
        panic!("a block of the page is not run")
    };
    for (file, block) in [(PHOTOS, ratios), (VIDEOS, videos)] {
        let example: toml::Table = shop.read(file).parse().unwrap();
        assert_eq!(with_settings(&shop, file, block), example);
    }
    assert_prints(&shop, &blocks(page, "console").concat());
    shell(&shop, sample);
    assert_eq!(billed(&shop, "photos"), 4);
    shop.write(PHOTOS, with_settings(&shop, PHOTOS, lights).to_string());
    shell(&shop, sample);
    assert_eq!(billed(&shop, "photos"), 8);
    assert!(shop.path("photos/out/sandbox/gallery.html").exists());
    shop.edit(PHOTOS, "\"soft daylight\", ", "");
    shell(&shop, rest);
    assert_eq!(billed(&shop, "photos"), 12);

    shell(&shop, approve).says("8 rows: 6 waiting, 2 done");
    assert_eq!(billed(&shop, "videos"), 8);
    shell(&shop, reject);
    assert_eq!(["photos", "videos"].map(|it| billed(&shop, it)), [13, 9]);

    shop.write("cutouts/renderonce.toml", cutouts);
    shell(&shop, cut_out).says("8 renders for $0.08, 0 paid twice");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn approval_and_budgets() {
    let (shop, page) = (Shop::empty(), "docs/guides/approval-and-budgets.md");
    let catalog = "sku,name,type\nLAMP,lamp,light\nMUG,mug,table\nVASE,vase,table\n";
    shop.write("catalog.csv", catalog);
    let campaign = "name = \"spring\"\n[catalog]\npath = \"catalog.csv\"\nid = \"sku\"\n\
        [target]\nmodel = \"seedance-2\"\n[item]\nprompt = \"A {{ name }}, turning slowly\"\n";
    shop.write("renderonce.toml", campaign);
    let [save, run] = &blocks(page, "sh")[..] else {
        panic!("a block of the page is not run")
    };
    shell(&shop, save);
    assert_eq!(shop.read("plan.json"), blocks(page, "json").concat());
    // Not through `shell`, which would add `--yes`.
    let words: Vec<_> = run.split_whitespace().skip(1).collect();
    shop.call(&words).exits(0);
    assert_eq!(shop.billed_usd(), "1.00");

    let budget = blocks(page, "toml").concat();
    shop.write("renderonce.toml", campaign.to_owned() + &budget);
    assert_prints(&shop, &blocks(page, "console").concat());
    let night = shop.json(&["run", "--yes", "--quiet"]);
    assert_eq!(
        (&night["run_usd"], &night["spent_usd"]),
        (&json!("0.50"), &json!("1.50"))
    );
}

//! Checks on renders: what is flagged, what a flag holds back, and what it may cost.

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop};

/// Six rows, whose renders are downloaded. Only S000 gets a good picture.
fn faulty(target: &str, more: &str) -> Shop {
    let shop = Shop::with(0, target, more);
    let titles = ["Mug", "Cut", "Empty", "Wide", "Banned one", "Banned two"];
    let rows = titles
        .iter()
        .enumerate()
        .map(|(number, title)| format!("S00{number},{title}\n"));
    shop.write(
        "catalog.csv",
        format!("sku,title\n{}", rows.collect::<String>()),
    );
    let member = if target == MODEL {
        "aspect_ratio"
    } else {
        "input.aspect_ratio"
    };
    shop.edit(
        "renderonce.toml",
        "[item]",
        &format!("[item]\n{member} = \"1:1\""),
    );
    shop.edit("renderonce.toml", "download = false", "download = true");
    shop.sandbox.switch(|switches| {
        switches.broken_matching = Some("Cut".into());
        switches.blank_matching = Some("Empty".into());
        switches.misshapen_matching = Some("Wide".into());
        switches.blocked_matching = Some("Banned".into());
    });
    shop
}

fn all_flags() -> Value {
    json!([
        [],
        ["broken"],
        ["blank"],
        ["ratio"],
        ["duplicate"],
        ["duplicate"]
    ])
}

fn column(shop: &Shop, member: &str) -> Value {
    shop.results()
        .iter()
        .map(|row| row[member].clone())
        .collect()
}

/// The ids of the rows that have a file in the published folder, once for each file.
fn published(shop: &Shop) -> Vec<String> {
    shop.call(&["publish"]).exits(0);
    let files = std::fs::read_dir(shop.path("out/published"))
        .into_iter()
        .flatten();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut ids: Vec<_> = names
        .filter(|it| it.ends_with(".png"))
        .map(|it| it[..4].to_owned())
        .collect();
    ids.sort();
    ids
}

#[test]
fn a_flagged_take_is_published_only_once_it_is_approved_by_name() {
    for target in [FORMAT, MODEL] {
        let shop = faulty(target, "");
        shop.call(&["run", "--yes"])
            .exits(0)
            .says("5 rows are flagged");
        assert_eq!(column(&shop, "flags"), all_flags());
        assert_eq!(shop.json(&["status"])["flagged"], 5);
        assert_eq!(shop.json(&["approve", "--all"])["marked"], 1);
        assert_eq!(published(&shop), ["S000"]);

        shop.json(&["approve", "S003"]);
        assert_eq!(published(&shop), ["S000", "S003"]);
        assert_eq!(shop.json(&["status"])["flagged"], 4);
        assert_eq!(shop.pay(), 0);
    }
}

#[test]
fn without_downloads_publishing_checks_first() {
    let shop = faulty(FORMAT, "[checks]\nretakes = 1");
    shop.edit("renderonce.toml", "download = true", "download = false");
    assert_eq!(shop.pay(), 6);
    assert_eq!(shop.json(&["status"])["flagged"], 0);
    assert_eq!(published(&shop), ["S000"]);
    assert_eq!(column(&shop, "flags"), all_flags());
    assert_eq!(shop.json(&["plan"])["renders"], 5);
}

#[test]
fn approving_all_covers_no_flag_that_comes_later() {
    let shop = faulty(FORMAT, "");
    shop.edit("renderonce.toml", "download = true", "download = false");
    assert_eq!(shop.pay(), 6);
    shop.json(&["approve", "S002"]);
    shop.json(&["approve", "--all"]);
    for _ in 0..2 {
        assert_eq!(published(&shop), ["S000", "S002"]);
    }
    assert_eq!(shop.json(&["status"])["flagged"], 4);
}

#[test]
fn flags_survive_a_lost_ledger_and_a_backup() {
    let shop = faulty(FORMAT, "");
    assert_eq!(shop.pay(), 6);
    shop.json(&["ledger", "export", "backup.jsonl"]);
    shop.remove("out");
    for restore in [
        &["ledger", "recover"][..],
        &["ledger", "import", "backup.jsonl"],
    ] {
        shop.remove(".renderonce");
        shop.json(restore);
        assert_eq!(column(&shop, "flags"), all_flags(), "{restore:?}");
    }
    assert_eq!(shop.pay(), 0);
    assert_eq!(column(&shop, "flags"), all_flags());
}

#[test]
fn a_checks_rejections_are_planned_capped_and_ended_by_retakes() {
    let shop = faulty(MODEL, "[checks]\nretakes = 2");
    assert_eq!(shop.pay(), 6);
    let row = &shop.results()[2];
    assert_eq!(
        [&row["verdict"], &row["reason"]],
        ["rejected", "the picture is blank"]
    );
    assert_eq!(shop.json(&["plan"])["renders"], 5);
    assert_eq!(shop.pay_with(&["--max-renders", "4"], 7), 0);

    // A person has the last word, and a good second take ends it.
    shop.json(&["approve", "S003"]);
    shop.sandbox
        .switch(|switches| switches.broken_matching = None);
    assert_eq!(shop.pay(), 4);
    shop.remove(".renderonce");
    assert_eq!(shop.pay(), 3);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.json(&["status"])["flagged"], 3);
    assert_eq!(published(&shop), ["S000", "S001", "S003"]);
}

#[test]
fn new_settings_hold_for_the_renders_that_there_are() {
    let shop = faulty(FORMAT, "[checks]\nskip = []");
    assert_eq!(shop.pay(), 6);
    shop.edit(
        "renderonce.toml",
        "skip = []",
        "skip = [\"ratio\", \"duplicate\"]",
    );
    assert_eq!(shop.json(&["status"])["flagged"], 2);

    let demands = "[checks]\nmin_size = \"4000x4000\"\nbackground = \"#fff\"";
    shop.edit("renderonce.toml", "[checks]", demands);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.results()[0]["flags"], json!(["size", "background"]));
    shop.edit("renderonce.toml", demands, "[checks]");
    assert_eq!(published(&shop), ["S000", "S003", "S004", "S005"]);

    for (setting, cure) in [
        ("min_size = \"1000\"", "1000x1000"),
        ("background = \"white\"", "#ffffff"),
        ("retakes = -1", "retakes"),
    ] {
        let shop = Shop::with(1, FORMAT, &format!("[checks]\n{setting}"));
        shop.call(&["plan"]).exits(2).says("line").says(cure);
    }
}

#[test]
fn a_row_that_gets_the_same_picture_after_an_edit_is_no_duplicate() {
    let shop = faulty(FORMAT, "");
    shop.write("catalog.csv", "sku,title\nA,Banned\nB,Banned\n");
    assert_eq!(shop.pay(), 1);
    shop.write("catalog.csv", "sku,title\nA,Banned mug\n");
    assert_eq!(shop.pay(), 1);
    assert_eq!(column(&shop, "flags"), json!([[]]));
}

#[test]
fn a_later_step_waits_for_a_flagged_take_and_uses_the_picked_picture() {
    let shop = faulty(MODEL, "");
    shop.edit("renderonce.toml", "[item]", "[item]\nn = 3");
    assert_eq!(shop.pay(), 6);
    shop.write(
        "videos/renderonce.toml",
        format!(
            "name = \"videos\"\ncatalog = {{ path = \"../catalog.csv\", id = \"sku\" }}\nupstream.photo.campaign = \"..\"\n\
             item.input.image_url = \"{{{{ upstream.photo | upload }}}}\"\n[target]\n{FORMAT}"
        ),
    );
    assert_eq!(shop.json(&["plan", "-c", "videos"])["renders"], 1);
    shop.call(&["plan", "-c", "videos"]).says("is flagged");

    let item = || shop.json(&["plan", "-c", "videos", "--show", "S000"])["item"].take();
    let first = item();
    shop.call(&["approve", "S000", "--file", "4"])
        .exits(2)
        .says("has 3 pictures");
    shop.json(&["approve", "S000", "--file", "2"]);
    assert_ne!(item(), first);
    // Approving again does not undo the pick.
    shop.json(&["approve", "--all"]);
    assert_eq!(published(&shop), ["S000"]);
}

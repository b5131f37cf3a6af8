//! What a command says to do next, on a newcomer's way from pictures to videos and a fresh clone.

use crate::shop::{MODEL, Shop, catalog};

const RATIOS: &str = "[matrix]\nratio = [\"1:1\", \"9:16\"]";

/// Pictures in two ratios, and in a folder below them, videos from the approved ones.
fn pictures_and_videos(products: usize) -> Shop {
    let shop = Shop::with(products, MODEL, RATIOS);
    shop.edit("renderonce.toml", "download = false", "");
    shop.edit("renderonce.toml", "}}", "}} {{ matrix.ratio }}");
    let videos = format!(
        "name = \"videos\"\n[catalog]\npath = \"../catalog.csv\"\nid = \"sku\"\n{RATIOS}\n\
         [upstream.photo]\ncampaign = \"..\"\nrequire = \"approved\"\n\
         [target]\nmodel = \"seedance-2\"\n[item]\nimage_url = \"{{{{ upstream.photo | upload }}}}\"\n"
    );
    shop.write("videos/renderonce.toml", videos);
    shop
}

#[test]
fn a_template_that_needs_a_table_is_told_which() {
    for (value, table) in [
        ("matrix.ratio", "add a [matrix] table"),
        ("upstream.photo | upload", "add an [upstream.NAME] table"),
    ] {
        let shop = Shop::new(1);
        shop.edit("renderonce.toml", "{{ title", &format!("{{{{ {value}"));
        shop.call(&["plan"]).exits(2).says(table);
    }
}

#[test]
fn a_fault_of_a_product_is_listed_once_for_its_combinations() {
    let shop = pictures_and_videos(1);
    shop.write("catalog.csv", catalog(3).replace("Item 1", ""));
    let plan = shop.call(&["plan"]).exits(2);
    assert_eq!(plan.stdout.matches("is blank").count(), 1, "{plan:?}");
    plan.says("line 3 (S001@ratio=1:1, and 1 more row)");
}

#[test]
fn a_trial_of_some_rows_leads_to_their_review_before_the_rest() {
    let shop = Shop::new(9);
    for part in [["--limit", "1"], ["--sample", "3"], ["--only", "S008"]] {
        shop.call(&["run", "--yes", part[0], part[1]])
            .exits(0)
            .says("renderonce review To render the remaining rows: renderonce run");
    }
    let last = shop.call(&["run", "--yes", "--limit", "9"]).exits(0);
    assert_eq!(last.stderr.matches("renderonce review").count(), 1);
}

#[test]
fn pictures_that_wait_for_approval_are_not_hidden_by_many_that_are_not_rendered() {
    let shop = pictures_and_videos(15);
    assert_eq!(shop.pay_with(&["--only", "S014"], 0), 2);
    let plan = shop.call(&["plan", "-c", "videos"]).exits(0);
    assert!(!plan.stdout.contains("is unused"), "{plan:?}");
    plan.says("S000@ratio=9:16 and others: its photo is not rendered yet")
        .says("S014@ratio=1:1, S014@ratio=9:16: its photo is not approved yet")
        .says("`renderonce review -c renderonce.toml` opens the review");
}

#[test]
fn with_a_lost_ledger_every_command_leads_to_its_recovery() {
    let shop = Shop::new(3);
    assert_eq!(shop.pay(), 3);
    shop.remove(".renderonce");
    let commands: [&[&str]; 6] = [
        &["plan"],
        &["status"],
        &["spend"],
        &["export", "results.csv"],
        &["publish", "--dry-run"],
        &["approve", "--all"],
    ];
    let advice = |command| {
        let ran = shop.call(command).exits(0);
        (ran.stdout + &ran.stderr)
            .matches("renderonce ledger recover")
            .count()
    };
    assert_eq!(commands.map(advice), [1; 6]);
    let plan = shop.call(&["plan"]);
    assert!(!plan.stderr.contains("renderonce run"), "{plan:?}");

    shop.json(&["ledger", "recover"]);
    assert_eq!(commands.map(advice), [0; 6]);
    assert_eq!(shop.pay(), 0);
}

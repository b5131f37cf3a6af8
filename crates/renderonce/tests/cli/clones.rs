//! Decisions that travel through git. Clones with the same files agree, and a decision buys one take.

use serde_json::{Value, json};

use crate::laptop::Laptop;
use crate::shop::{FORMAT, MODEL, OWN_DECISIONS, OWN_RECEIPTS, Shop, campaign, catalog};

/// Two clones that both know every row to be done.
fn pair(shop: &Shop) -> (Laptop<'_>, Laptop<'_>) {
    let ada = Laptop::first(shop, "ada");
    ada.pay("");
    ada.push();
    let bo = Laptop::clone(shop, "bo");
    assert_eq!(bo.pay(""), 0);
    (ada, bo)
}

fn exchange(one: &Laptop<'_>, other: &Laptop<'_>) {
    one.pull();
    one.push();
    other.pull();
    other.push();
    one.pull();
}

fn shown(laptop: &Laptop<'_>) -> Value {
    let row = laptop.results().remove(0);
    json!([row["status"], row["take_id"], row["urls"], row["verdict"]])
}

#[test]
fn a_pulled_rejection_holds_at_once_and_buys_one_take_in_all() {
    let shop = Shop::with(1, MODEL, "");
    shop.edit("renderonce.toml", "download = false", "");
    let (ada, bo) = pair(&shop);
    let videos = campaign(FORMAT, "[upstream.photo]\ncampaign = \"..\"").replace("bf26", "videos");
    ada.write(
        "videos/renderonce.toml",
        videos.replace("title }}", "upstream.photo | upload }}"),
    );
    ada.write("videos/catalog.csv", catalog(1));
    ada.json("approve --all");
    exchange(&ada, &bo);
    bo.json("reject S000");
    exchange(&bo, &ada);

    assert_eq!(ada.results()[0]["verdict"], "rejected");
    ada.json("publish");
    assert_eq!(ada.results()[0]["published"], json!([]));
    assert_eq!(ada.pay("-c videos"), 0);
    assert_eq!(ada.pay(""), 1);
    exchange(&ada, &bo);
    assert_eq!((bo.pay(""), ada.pay("")), (0, 0));
    assert_eq!(shown(&ada), shown(&bo));
}

#[test]
fn a_later_approval_ends_a_rejection_and_its_maker_is_told() {
    let shop = Shop::new(1);
    let (ada, bo) = pair(&shop);
    ada.json("reject S000 --as Ada");
    bo.json("approve S000 --as Bo");
    exchange(&bo, &ada);
    for laptop in [&ada, &bo] {
        laptop
            .call("plan")
            .exits(0)
            .says("`S000` (Ada rejected a take of it, and later Bo approved");
        assert_eq!(laptop.pay(""), 0);
    }
    assert_eq!(shown(&ada), shown(&bo));
}

#[test]
fn an_old_keep_does_not_outrank_a_later_approval() {
    let shop = Shop::new(1);
    let (ada, bo) = pair(&shop);
    ada.edit("catalog.csv", "Item 0,", "Reworded,");
    ada.json("keep S000");
    ada.json("approve S000");
    exchange(&ada, &bo);
    bo.json("redo S000");
    assert_eq!(bo.pay(""), 1);
    bo.json("approve S000");
    let chosen = shown(&bo);
    assert_ne!(shown(&ada), chosen);
    exchange(&bo, &ada);
    ada.json("ledger recover");
    assert_eq!(ada.pay(""), 0);
    exchange(&ada, &bo);
    assert_eq!([shown(&ada), shown(&bo)], [chosen.clone(), chosen]);
}

#[test]
fn idle_runs_add_no_line_after_a_keep_is_taken_back() {
    let shop = Shop::new(1);
    let (ada, bo) = pair(&shop);
    ada.edit("catalog.csv", "Item 0,", "Reworded,");
    ada.json("keep S000");
    exchange(&ada, &bo);
    assert_eq!(bo.pay(""), 0);
    bo.json("redo S000");
    assert_eq!(bo.pay(""), 1);
    exchange(&bo, &ada);
    let files = |laptop: &Laptop<'_>| [OWN_RECEIPTS, OWN_DECISIONS].map(|name| laptop.read(name));
    let before = files(&ada);
    for _ in 0..2 {
        assert_eq!((ada.pay(""), bo.pay("")), (0, 0));
        exchange(&ada, &bo);
    }
    assert_eq!([files(&ada), files(&bo)], [before.clone(), before]);
}

#[test]
fn clones_that_both_paid_for_a_row_show_the_same_render_and_each_take_keeps_its_id() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(1, target, "");
        shop.sandbox
            .switch(|switches| switches.list_status = Some(403));
        let ada = Laptop::first(&shop, "ada");
        let bo = Laptop::clone(&shop, "bo");
        assert_eq!((ada.pay(""), bo.pay("")), (1, 1));
        let own = [shown(&ada), shown(&bo)];
        assert_ne!(own[0][1], own[1][1]);
        exchange(&ada, &bo);
        assert_eq!((ada.pay(""), bo.pay("")), (0, 0));
        assert_eq!(shown(&ada), shown(&bo));
        assert!(own.contains(&shown(&ada)));
    }
}

//! `--max-usd`, with an estimate far below the real price.

use renderonce_sandbox::{Costs, Switches};

use crate::shop::{MODEL, Shop};

/// The sandbox charges $0.40.
const CHEAP_GUESS: &str = "format = \"acme/product-promo\"\nprice_usd = \"0.004\"\nopen_queues = 9";
const CAP: [&str; 2] = ["--max-usd", "5"];

/// Its chunks of ten really cost $4 each, so one fits under the cap.
fn shop(rows: usize) -> Shop {
    Shop::with(rows, CHEAP_GUESS, "[chunks]\nsize = 10")
}

fn capped<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&CAP, more].concat()
}

#[track_caller]
fn sends_one_chunk_and_stops(switch: fn(&mut Switches), cause: &str) {
    let shop = shop(60);
    shop.sandbox.switch(switch);
    shop.call(&[&["run", "--yes"], &CAP[..]].concat())
        .exits(7)
        .says(cause);
    assert_eq!(shop.sandbox.bill().usd_micros, 4_000_000);
    assert_eq!(shop.pay_with(&CAP, 7), 0);
}

#[test]
fn replies_with_no_cost_prove_no_price() {
    sends_one_chunk_and_stops(|it| it.costs = Costs::Missing, "the price is unproven");
}

#[test]
fn a_cost_of_zero_proves_no_price() {
    sends_one_chunk_and_stops(
        |it| (it.costs, it.settle_ms) = (Costs::Zero, 1500),
        "$4.00 is committed",
    );
}

#[test]
fn a_cost_that_settles_late_is_waited_for() {
    sends_one_chunk_and_stops(|it| it.settle_ms = 12_000, "$4.00 is committed");
}

#[test]
fn doubts_that_created_nothing_are_held_like_new_work() {
    let shop = shop(90);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 90);
    for render in shop.sandbox.renders() {
        shop.sandbox.forget(&render.submission_id);
    }
    shop.sandbox.forget_keys();
    shop.sandbox.switch(|it| it.latency_ms = 0);
    shop.call(&["run", "--yes"]).says("in doubt");
    shop.call(&["resolve", "--all", "--replay"]).exits(0);
    assert_eq!(shop.json(&["plan"])["replays"], 90);

    assert_eq!(shop.pay_with(&CAP, 7), 10);
}

#[test]
fn jobs_that_each_have_their_own_settings_go_one_at_a_time() {
    let shop = Shop::with(0, &format!("{MODEL}\nprice_usd = \"0.01\""), "");
    shop.edit(
        "renderonce.toml",
        "[item]",
        "[item]\naspect_ratio = \"{{ ratio }}\"",
    );
    let rows = (0..100).map(|n| format!("S{n:03},Item {n},{}:100\n", 100 + n));
    shop.write(
        "catalog.csv",
        format!("sku,title,ratio\n{}", rows.collect::<String>()),
    );
    shop.sandbox
        .switch(|it| (it.charge_factor, it.reserve_estimate) = (10.0, true));

    shop.pay_with(&CAP, 7);
    let (bill, price) = (shop.sandbox.bill(), shop.sandbox.renders()[0].usd_micros);
    assert_eq!(bill.most_jobs_at_once, 1);
    assert!(
        (5_000_000 - price..5_000_000 + price).contains(&bill.usd_micros),
        "{bill:?}"
    );
}

#[test]
fn the_same_command_again_buys_no_further_chunk() {
    let shop = shop(60);
    assert_eq!([(); 4].map(|()| shop.pay_with(&CAP, 7)), [10, 0, 0, 0]);
}

#[test]
fn no_wait_from_cron_buys_the_first_chunk_only() {
    let shop = shop(60);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    assert_eq!(
        [(); 4].map(|()| shop.pay_with(&capped(&["--no-wait"]), 0)),
        [10, 0, 0, 0]
    );
}

#[test]
fn a_run_that_timed_out_leaves_its_chunk_in_the_way_of_the_next() {
    let shop = shop(60);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    let run = || shop.call(&[&["--json", "run", "--yes", "--timeout", "1s"], &CAP[..]].concat());
    // On a busy machine the first second may be up before anything is sent.
    while shop.sandbox.bill().renders == 0 {
        assert_eq!(run().json()["error"]["code"], "timed_out");
    }
    for _ in 0..2 {
        assert_eq!(run().json()["error"]["code"], "timed_out");
    }
    assert_eq!(shop.sandbox.bill().renders, 10);
}

#[test]
fn no_wait_fills_the_window_as_far_as_the_cap_allows() {
    let shop = shop(61);
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    let args = ["--no-wait", "--limit", "20", "--max-usd", "13"];
    assert_eq!(shop.pay_with(&args, 0), 20);
    // The $8 under way leave room for one chunk more.
    shop.call(&[
        "run",
        "--yes",
        "--no-wait",
        "--limit",
        "40",
        "--max-usd",
        "13",
    ])
    .exits(7)
    .says("$12.00 is committed");
    assert_eq!(shop.sandbox.bill().renders, 31);
}

#[test]
fn a_run_whose_only_chunk_passes_the_cap_says_by_how_much() {
    let shop = Shop::with(100, CHEAP_GUESS, "");
    shop.call(&[&["run", "--yes"], &CAP[..]].concat())
        .exits(7)
        .says("no real charge has proven this price")
        .says("`--limit 1`")
        .says("the cap of $5.00 is passed by $35.00");
    assert_eq!(shop.sandbox.bill().usd_micros, 40_000_000);
}

#[test]
fn a_plan_counts_the_price_that_was_really_charged() {
    let shop = Shop::with(1000, CHEAP_GUESS, "");
    assert_eq!(shop.pay_with(&["--limit", "400"], 0), 400);
    shop.call(&["plan"])
        .exits(0)
        .says("$240.00")
        .says("the last real charge was $0.40 a render");
    assert_eq!(shop.pay_with(&["--max-usd", "239"], 7), 0);
    assert_eq!(shop.pay_with(&["--max-usd", "240"], 0), 600);
}

#[test]
fn an_estimate_counts_each_job_rounded_up_to_a_cent() {
    let shop = Shop::with(20, MODEL, "");
    shop.sandbox.switch(|it| it.sub_cent_prices = true);
    assert_eq!(shop.json(&["plan"])["estimate_usd"], "0.20");
    assert_eq!(shop.pay_with(&["--max-usd", "0.20"], 0), 20);
    assert_eq!(shop.sandbox.bill().usd_micros, 200_000);
}

#[test]
fn a_refunded_run_is_not_spending() {
    let shop = shop(3);
    shop.sandbox
        .switch(|it| (it.billable_refunds, it.fail_matching) = (true, Some("Item 1".into())));
    shop.call(&["run", "--yes"]).says("1 of 3 rows failed");
    assert_eq!(shop.sandbox.bill().usd_micros, 800_000);
    assert_eq!(shop.json(&["status"])["spent_usd"], "0.80");
}

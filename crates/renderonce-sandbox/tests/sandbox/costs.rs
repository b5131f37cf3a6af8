use serde_json::{Value, json};

use crate::support::{IMAGE, Logic, image, text};

/// A run's or a job's `usage`: its status, what is billable and what is captured.
fn usage(api: &mut Logic, path: &str) -> Value {
    let usage = api.get(path).data()["usage"].take();
    json!([
        usage["status"],
        usage["billable_amount_usd_micros"],
        usage["captured_amount_usd_micros"]
    ])
}

/// A job's `usage_summary`: whether it is final, and the cents reserved and captured.
fn summary(api: &mut Logic, path: &str) -> Value {
    let summary = api.get(path).data()["job"]["usage_summary"].take();
    json!([
        summary["final"],
        summary["reserved_usd_cents"],
        summary["captured_usd_cents"]
    ])
}

#[test]
fn a_run_is_reserved_until_it_settles_and_the_bill_says_when() {
    let mut api = Logic::new(json!({"latency_ms": 100, "settle_ms": 12_000}));
    let run = api.at(5).run("a");
    assert_eq!(usage(&mut api, &run), json!(["reserved", 400_000, 0]));
    assert_eq!(usage(api.at(12_104), &run), json!(["reserved", 400_000, 0]));
    assert_eq!(api.last_render().settled_ms, None);
    assert_eq!(
        usage(api.at(20_000), &run),
        json!(["captured", 400_000, 400_000])
    );
    let line = api.last_render();
    assert_eq!(
        (
            line.usd_micros,
            line.accepted_ms,
            line.ended_ms,
            line.settled_ms
        ),
        (400_000, 5, Some(105), Some(12_105))
    );
}

#[test]
fn a_charge_becomes_final_when_the_switch_lets_it_and_stays_so() {
    let mut api = Logic::new(json!({"settle_ms": u64::MAX}));
    let job = api.job("a");
    api.switches().settle_ms = 10;
    assert_eq!(api.at(500).last_render().settled_ms, Some(500));
    api.switches().settle_ms = u64::MAX;
    assert_eq!(summary(api.at(600), &job), json!([true, 6, 6]));
}

#[test]
fn replies_may_hold_no_cost_though_all_is_billed() {
    let mut api = Logic::new(json!({"costs": "missing", "billable_refunds": true}));
    let accepted = api.post(IMAGE, &image("a")).data();
    let job = format!("/v1/jobs/{}", text(&accepted["request_id"]));
    let paths = [
        api.run("a"),
        format!("{job}/status"),
        job,
        "/v1/jobs".to_owned(),
    ];
    for data in paths
        .map(|path| api.get(&path).data())
        .iter()
        .chain([&accepted])
    {
        assert!(!data.to_string().contains("usage"), "{data}");
    }
    assert_eq!(api.bill().usd_micros, 460_000);
}

#[test]
fn a_cost_of_0_may_look_final_until_it_settles() {
    let mut api = Logic::new(json!({"costs": "zero", "settle_ms": 100}));
    assert_eq!(api.post(IMAGE, &image("a")).data()["usage"]["usd"], "0.00");
    let (run, job) = (api.run("a"), api.job("b"));
    assert_eq!(usage(api.at(99), &run), json!(["captured", 0, 0]));
    assert_eq!(summary(&mut api, &job), json!([true, 0, 0]));
    assert_eq!(
        usage(api.at(100), &run),
        json!(["captured", 400_000, 400_000])
    );
    assert_eq!(summary(&mut api, &job), json!([true, 6, 6]));
}

#[test]
fn a_refund_may_be_told_as_billable() {
    let mut api = Logic::new(json!({"fail_rate": 1}));
    let (run, job) = (api.run("a"), api.job("a"));
    assert_eq!(usage(&mut api, &run), json!(["refunded", 0, 0]));
    api.switches().billable_refunds = true;
    assert_eq!(usage(&mut api, &run), json!(["refunded", 400_000, 0]));
    for path in [format!("{job}/status"), job] {
        assert_eq!(usage(&mut api, &path), json!(["refunded", 60_000, 0]));
    }
    assert_eq!(api.bill().usd_micros, 0);
}

#[test]
fn a_reservation_may_tell_only_the_estimate() {
    let mut api =
        Logic::new(json!({"reserve_estimate": true, "charge_factor": 10, "settle_ms": 1}));
    assert_eq!(api.post(IMAGE, &image("a")).data()["usage"]["usd"], "0.06");
    let (run, job) = (api.run("a"), api.job("b"));
    assert_eq!(usage(&mut api, &run), json!(["reserved", 400_000, 0]));
    assert_eq!(summary(&mut api, &job), json!([false, 6, 0]));
    assert_eq!(
        usage(api.at(1), &run),
        json!(["captured", 4_000_000, 4_000_000])
    );
    assert_eq!(summary(&mut api, &job), json!([true, 6, 60]));
    assert_eq!(api.bill().usd_micros, 5_200_000);
}

#[test]
fn cents_are_rounded_up_and_the_charge_too_unless_it_is_exact() {
    let mut api = Logic::new(json!({"sub_cent_prices": true}));
    assert_eq!(
        api.post("/v1/open/estimate", &image("a")).data()["usd"],
        "0.006"
    );
    let rounded = api.job("a");
    assert_eq!(api.last_render().usd_micros, 10_000);
    api.switches().exact_charges = true;
    let exact = api.job("b");
    assert_eq!(api.last_render().usd_micros, 6000);
    assert_eq!(usage(&mut api, &exact), json!(["captured", 6000, 6000]));
    for job in [rounded, exact] {
        assert_eq!(summary(&mut api, &job), json!([true, 1, 1]));
    }
}

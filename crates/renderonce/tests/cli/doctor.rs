//! `doctor` finds what would stop a run, and spends nothing.

use serde_json::Value;

use crate::shop::{MODEL, Ran, Shop};

/// The checks that did not come out `ok`, each with its verdict.
#[track_caller]
fn findings(ran: Ran, code: i32) -> Vec<String> {
    let report = ran.exits(code).json();
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 6);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let found = checks.iter().filter(|check| check["verdict"] != "ok");
    found
        .map(|check| format!("{} {}", text(&check["name"]), text(&check["verdict"])))
        .collect()
}

fn doctor(shop: &Shop) -> Ran {
    shop.call(&["doctor", "--json"])
}

#[test]
fn a_sound_campaign_passes_and_nothing_is_spent_or_written() {
    for shop in [Shop::new(3), Shop::with(3, MODEL, "")] {
        assert_eq!(findings(doctor(&shop), 0), [""; 0]);
        assert_eq!(shop.sandbox.bill().submits, 0);
        assert!(!shop.path(".renderonce").exists() && !shop.path("out").exists());
    }
}

#[test]
fn the_line_that_it_prints_mends_wrongly_assumed_routes() {
    let shop = Shop::new(3);
    shop.sandbox
        .switch(|switches| switches.format_routes = Some("batch".into()));
    assert_eq!(findings(doctor(&shop), 4), ["routes failed"]);
    let printed = shop.call(&["doctor"]).stdout;
    let line = printed
        .lines()
        .find(|line| line.starts_with("routes = "))
        .unwrap();
    assert_eq!(shop.sandbox.bill().submits, 0);

    shop.edit("renderonce.toml", "[target]", &format!("[target]\n{line}"));
    assert_eq!(findings(doctor(&shop), 0), [""; 0]);
    assert_eq!(shop.pay(), 3);
}

#[test]
fn members_that_the_service_would_refuse_are_named() {
    let shop = Shop::with(3, MODEL, "");
    shop.edit(
        "renderonce.toml",
        "prompt =",
        "n = \"2\"\nbackground = \"red\"\npromt =",
    );
    assert_eq!(findings(doctor(&shop), 4), ["body failed"]);
    shop.call(&["doctor"])
        .says("row `S000`: `prompt` is required")
        .says("did you mean `prompt`?")
        .says("`n` must be of type integer")
        .says("`background` must be one of");
}

#[test]
fn an_unknown_model_or_the_wrong_router_fails() {
    let shop = Shop::with(3, "model = \"gpt-image-9\"", "");
    shop.call(&["doctor"])
        .exits(4)
        .says("no model `gpt-image-9`");
    let shop = Shop::with(3, &format!("{MODEL}\nrouter = \"video\""), "");
    shop.call(&["doctor"]).exits(4).says("remove `router`");
}

#[test]
fn a_key_is_judged_for_this_target() {
    let with_key = |shop: &Shop, key| {
        shop.command(&["doctor", "--json"])
            .env("SUME_API_KEY", key)
            .output()
            .unwrap()
            .into()
    };
    let (format, model) = (Shop::new(3), Shop::with(3, MODEL, ""));
    assert_eq!(
        findings(with_key(&format, ""), 3),
        ["api_key failed", "balance skipped"]
    );
    assert_eq!(
        findings(with_key(&format, "open-0123456789"), 3),
        ["api_key failed"]
    );
    assert_eq!(findings(with_key(&model, "open-0123456789"), 0), [""; 0]);
}

#[test]
fn a_short_balance_is_a_warning() {
    let shop = Shop::new(3);
    shop.sandbox
        .switch(|switches| switches.funds_usd = Some("1".into()));
    assert_eq!(findings(doctor(&shop), 0), ["balance warning"]);
    shop.call(&["doctor"])
        .says("$1.00 will not cover the plan's estimate of $1.20");
}

#[test]
fn a_ledger_that_a_run_would_refuse_fails() {
    let (shop, other) = (Shop::new(3), Shop::empty());
    shop.pay();
    let elsewhere = shop.call(&["doctor", "--json", "--base-url", &other.sandbox.url()]);
    assert_eq!(
        findings(elsewhere, 1),
        ["campaign warning", "ledger failed"]
    );
    shop.remove(".renderonce");
    assert_eq!(
        findings(doctor(&shop), 1),
        ["campaign warning", "ledger failed"]
    );
    shop.write(".renderonce/ledger.sqlite", "");
    assert_eq!(
        findings(doctor(&shop), 1),
        ["campaign skipped", "ledger failed"]
    );
}

#[test]
fn a_bad_catalog_or_a_failing_service_hides_no_other_check() {
    let shop = Shop::new(3);
    shop.edit("catalog.csv", "title", "name");
    assert_eq!(
        findings(doctor(&shop), 2),
        ["campaign failed", "body skipped"]
    );

    let shop = Shop::new(3);
    let wrong = format!("{}/elsewhere", shop.sandbox.url());
    assert_eq!(
        findings(shop.call(&["doctor", "--json", "--base-url", &wrong]), 1),
        [
            "api_key warning",
            "balance skipped",
            "routes failed",
            "body skipped"
        ]
    );
    shop.sandbox.switch(|switches| switches.error_rate = 1.0);
    assert_eq!(
        findings(doctor(&shop), 1),
        ["api_key failed", "balance skipped"]
    );
}

//! `doctor` finds what would stop a run, and spends nothing.

use std::process::Command;

use renderonce_sandbox::{Costs, FormatReplies};
use serde_json::Value;

use crate::shop::{MODEL, Ran, Shop};

/// The checks that did not come out `ok`, each with its verdict.
#[track_caller]
fn findings(ran: Ran, code: i32) -> Vec<String> {
    let report = ran.exits(code).json();
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 8);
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
    let printed = (shop.call(&["doctor"]))
        .says("Candidates: /v1/format-batch-queues/{id} - run:")
        .stdout;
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
        .says("`gpt-image-9` in Sume's catalog: HTTP 404")
        .says("hint: check `model`");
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
        ["campaign warning", "ledger failed", "receipts skipped"]
    );
    shop.remove(".renderonce");
    assert_eq!(
        findings(doctor(&shop), 1),
        ["campaign warning", "ledger failed", "receipts skipped"]
    );
    shop.write(".renderonce/ledger.sqlite", "");
    assert_eq!(
        findings(doctor(&shop), 1),
        ["campaign skipped", "ledger failed", "receipts skipped"]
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
            "body skipped",
            "replies skipped"
        ]
    );
    shop.sandbox.switch(|switches| switches.error_rate = 1.0);
    assert_eq!(
        findings(doctor(&shop), 1),
        ["api_key failed", "balance skipped"]
    );
}

#[test]
fn replies_that_a_run_could_not_read_are_named() {
    for (replies, finding, code, words) in [
        (
            FormatReplies::Members,
            "replies failed",
            4,
            "no `data.items[].index`, only `created_at`, `entries`",
        ),
        (
            FormatReplies::Members,
            "replies failed",
            4,
            "no `data.artifacts[].url`",
        ),
        (
            FormatReplies::Words,
            "replies failed",
            4,
            "`data.status` may be `delivered`",
        ),
        (
            FormatReplies::Cost,
            "replies warning",
            0,
            "so costs stay unknown",
        ),
    ] {
        let shop = Shop::new(3);
        shop.sandbox.switch(|it| it.format_replies = replies);
        assert_eq!(findings(doctor(&shop), code), [finding]);
        shop.call(&["doctor"]).says(words);
        assert_eq!(shop.sandbox.bill().submits, 0);
    }
    for shop in [Shop::new(3), Shop::with(3, MODEL, "")] {
        shop.sandbox.switch(|it| it.other_words = true);
        assert_eq!(findings(doctor(&shop), 0), [""; 0]);
        shop.sandbox.switch(|it| it.costs = Costs::Missing);
        assert_eq!(findings(doctor(&shop), 0), ["replies warning"]);
    }
}

#[test]
fn a_run_warns_before_it_asks_until_the_format_has_accepted_work() {
    let shop = Shop::new(3);
    let asked = || {
        let said = shop.call(&["run"]).exits(2).stderr;
        let (before, _) = said.split_once("no terminal to ask on").unwrap();
        before.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert!(!asked().contains("warning"));
    shop.sandbox
        .switch(|it| it.format_routes = Some("batch".into()));
    assert!(asked().contains("warning: routes: the OpenAPI document lacks 4"));
    shop.sandbox.switch(|it| {
        (it.format_routes, it.format_replies) = (None, FormatReplies::Cost);
    });
    let said = asked();
    assert!(
        said.contains("warning: replies: ") && said.contains("renderonce doctor"),
        "{said}"
    );
    assert_eq!(shop.sandbox.bill().submits, 0);

    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    assert!(!asked().contains("replies: "));
}

#[test]
fn a_route_and_its_body_are_held_against_the_document() {
    let shop = Shop::with(3, "route = \"/v1/rmbg-1.0/remove\"", "");
    shop.call(&["doctor"])
        .exits(4)
        .says("`image_url` is required");
    let url = "image_url = \"https://shop.invalid/";
    shop.edit("renderonce.toml", "input.title = \"", url);
    assert_eq!(findings(doctor(&shop), 0), [""; 0]);
    shop.edit("renderonce.toml", "remove", "remov");
    shop.call(&["doctor"])
        .exits(4)
        .says("did you mean /v1/rmbg-1.0/remove?")
        .says("hint: check `route` under [target], or else look for a newer renderonce");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn it_warns_until_a_formats_receipts_have_left_this_disk() {
    let (shop, remote) = (Shop::new(3), tempfile::TempDir::new().unwrap());
    let path = std::env::var_os("PATH").unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", &path).current_dir(&shop.folder);
        git.args(["-c", "user.name=Ann", "-c", "user.email=ann@shop.invalid"]);
        Ran::from(git.args(arguments).output().unwrap()).exits(0);
    };
    let doctor = || {
        let mut doctor = shop.command(&["doctor", "--json"]);
        Ran::from(doctor.env("PATH", &path).output().unwrap())
    };
    let warns = |words| assert_eq!(findings(doctor().says(words), 0), ["receipts warning"]);
    shop.pay_with(&["--limit", "1"], 0);
    warns("commit and push renderonce.receipts.jsonl");

    let named = "[results]\nreceipts = \"bf26.receipts.jsonl\"";
    shop.edit("renderonce.toml", "[results]", named);
    warns("is missing");
    shop.pay_with(&["--limit", "1"], 0);
    warns("is not tracked by git");
    git(&["init"]);
    warns("is not tracked by git");
    git(&["add", "bf26.receipts.jsonl"]);
    git(&["commit", "-m", "Add receipts"]);
    warns("not pushed");
    let remote = remote.path().to_str().unwrap();
    git(&["init", "--bare", remote]);
    git(&["remote", "add", "origin", remote]);
    git(&["push", "origin", "HEAD"]);
    assert_eq!(findings(doctor(), 0), [""; 0]);
    shop.json(&["approve", "--all"]);
    warns("commit and push bf26.decisions.jsonl");
    shop.pay();
    warns("not committed");

    let model = Shop::with(3, MODEL, "");
    model.pay();
    assert_eq!(findings(model.call(&["doctor", "--json"]), 0), [""; 0]);
}

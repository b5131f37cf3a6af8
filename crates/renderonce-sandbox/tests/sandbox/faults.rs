use std::collections::BTreeSet;
use std::io::ErrorKind;

use serde_json::json;

use crate::support::{IMAGE, Logic, image, start};

#[test]
fn some_errors_come_before_the_bill_and_some_after() {
    let mut api = Logic::new(json!({"error_rate": 1}));
    let mut seen = BTreeSet::new();
    for n in 0..100 {
        let before = api.bill().renders;
        let reply = api.submit(IMAGE, &n.to_string(), &image(&n.to_string()));
        seen.insert((reply.outcome().1.to_owned(), api.bill().renders > before));
    }
    let expected = [
        ("gateway_timeout", true),
        ("internal_error", false),
        ("internal_error", true),
        ("overloaded", false),
        ("provider_capacity_exceeded", false),
        ("provider_submission_failed", false),
    ];
    assert_eq!(
        seen,
        expected
            .map(|(code, billed)| (code.to_owned(), billed))
            .into()
    );
    api.sandbox.switches_mut().error_rate = 0.0;
    for n in 0..100 {
        api.submit(IMAGE, &n.to_string(), &image(&n.to_string()))
            .data();
    }
    assert_eq!((api.bill().renders, api.bill().paid_twice), (100, 0));
}

#[test]
fn a_busy_answer_says_when_to_come_back_and_costs_nothing() {
    let mut api = Logic::new(json!({"busy_rate": 1}));
    let reply = api.submit(IMAGE, "k", &image("a"));
    assert_eq!(
        (reply.outcome(), reply.header("retry-after")),
        ((429, "rate_limited"), Some("1"))
    );
    assert_eq!(reply.body["error"]["retryable"], true);
    assert_eq!(
        (
            api.bill().renders,
            api.bill().submits,
            api.bill().rate_limited
        ),
        (0, 1, 1)
    );
}

#[test]
fn poll_status_reaches_every_poll_and_no_submit() {
    for status in [401, 500] {
        let mut api = Logic::new(json!({"poll_status": status}));
        let (queue, job) = (api.queue(1, &["a"]), api.job("a"));
        let run = format!("/v1/format-runs/{}", api.sandbox.renders(0)[0].id);
        for path in [
            queue,
            run,
            format!("{job}/status"),
            format!("{job}/result"),
            job,
        ] {
            assert_eq!(api.get(&path).raw.status, status, "{path}");
        }
    }
}

#[test]
fn a_seed_gives_one_history_at_about_the_rates_asked_for() {
    let history = |seed: u64| {
        let mut api = Logic::new(json!({"seed": seed, "fail_rate": 0.2, "lose_answer_rate": 0.5}));
        let answers: Vec<_> = (0..400)
            .map(|n| api.at(n).post(IMAGE, &image("a")).raw)
            .collect();
        (answers, api.bill())
    };
    let (answers, bill) = history(1);
    assert!((160..240).contains(&answers.iter().filter(|answer| answer.lost).count()));
    assert!((50..110).contains(&bill.refunded));
    assert_eq!(
        (bill.renders + bill.refunded, bill.paid_twice),
        (400, bill.renders - 1)
    );
    assert_eq!(history(1).0, answers);
    assert_ne!(history(2).0, answers);
}

#[test]
fn the_largest_values_do_not_overflow() {
    let most = u64::MAX;
    let mut api = Logic::new(json!({
        "latency_ms": most, "uneven": true, "settle_ms": most, "key_lifetime_seconds": most,
        "price_usd": "999999999.999999", "charge_factor": 1000, "running_jobs": u32::MAX,
        "queued_jobs": u32::MAX, "writes_per_window": u32::MAX, "rate_window_seconds": u32::MAX,
    }));
    let (queue, job) = (api.at(7).queue(u32::MAX, &["a"; 100]), api.job("a"));
    assert_eq!(api.at(most).get(&queue).data()["status"], "completed");
    assert_eq!(api.at(0).get(&job).data()["job"]["status"], "completed");
}

#[test]
fn a_bad_switch_is_refused_by_name() {
    for (name, value) in [
        ("fail_rate", json!(20)),
        ("busy_rate", json!(-0.1)),
        ("charge_factor", json!(-1)),
        ("poll_status", json!(99)),
        ("funds_usd", json!("$5")),
        ("funds_usd", json!("1.0000001")),
        ("price_usd", json!("0,40")),
        ("price_usd", json!("+1")),
        ("price_usd", json!("")),
        ("running_jobs", json!(0)),
        ("writes_per_window", json!(0)),
        ("rate_window_seconds", json!(0)),
        ("format_routes", json!("a/b")),
    ] {
        let error = start(None, json!({name: value})).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(
            error.to_string().contains(&format!("`{name}` must be")),
            "{error}"
        );
        let reply = Logic::new(json!({name: value})).post(IMAGE, &image("a"));
        assert_eq!(reply.outcome(), (500, "bad_switch"));
        assert_eq!(reply.body["error"]["message"], error.to_string());
    }
}

#[cfg(feature = "clap")]
#[test]
fn the_flags_default_as_the_type_does() {
    use clap::Parser;
    use renderonce_sandbox::Switches;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        switches: Switches,
    }
    assert_eq!(
        json!(Command::parse_from(["sandbox"]).switches),
        json!(Switches::default())
    );
    let given = Command::parse_from(["sandbox", "--uneven", "--funds-usd", "5"]).switches;
    assert_eq!(
        (given.uneven, given.funds_usd.as_deref()),
        (true, Some("5"))
    );
}

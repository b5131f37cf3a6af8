//! A service that refuses, stumbles or forgets.

use crate::shop::{API_KEY, FORMAT, Ran, Shop, wait_until};

#[test]
fn out_of_funds_and_topped_up_it_finishes() {
    for on_edit in ["render-row", "render-chunk", "conflict"] {
        let shop = Shop::with(230, FORMAT, &format!("[chunks]\non_edit = \"{on_edit}\""));
        shop.sandbox
            .switch(|switches| switches.funds_usd = Some("45".into()));
        shop.call(&["run", "--yes"])
            .exits(7)
            .says("will not cover")
            .says("top up");
        assert_eq!(shop.sandbox.bill().renders, 100);
        assert_eq!(shop.pay_with(&[], 7), 0);
        shop.sandbox
            .switch(|switches| switches.funds_usd = Some("92".into()));
        assert_eq!(shop.pay(), 130);
        assert_eq!(shop.json(&["status"])["spent_usd"], "92.00");
        assert_eq!(shop.sandbox.bill().paid_twice, 0);
    }
}

#[test]
fn lost_answers_and_errors_cost_nothing_more() {
    let shop = Shop::with(40, FORMAT, "[chunks]\nsize = 4");
    shop.sandbox.switch(|switches| {
        (
            switches.lose_answer_rate,
            switches.error_rate,
            switches.busy_rate,
        ) = (0.3, 0.1, 0.02)
    });
    assert!((0..5).any(|_| shop.call(&["run", "--yes"]).code == Some(0)));
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.paid_twice), (40, 0));
    assert!(bill.replays > 0);
    assert!(bill.most_queues_at_once <= 2);
}

#[test]
fn a_refused_item_fails_alone_and_the_rest_go_on() {
    for on_edit in ["render-row", "render-chunk", "conflict"] {
        let shop = Shop::with(5, FORMAT, &format!("[chunks]\non_edit = \"{on_edit}\""));
        shop.sandbox
            .switch(|switches| switches.refuse_matching = Some("Item 3".into()));
        assert_eq!(shop.pay_with(&[], 5), 4);
        let results = shop.results();
        assert_eq!(results[3]["status"], "failed");
        assert!(
            results[3]["error"]
                .as_str()
                .unwrap()
                .contains("invalid_request")
        );
        assert_eq!(shop.pay_with(&[], 5), 0);
        assert_eq!(shop.sandbox.bill().submits, 2);
    }
}

#[test]
fn five_refusals_in_a_row_stop_the_run() {
    let shop = Shop::with(20, FORMAT, "[chunks]\nsize = 2");
    shop.sandbox
        .switch(|switches| switches.refuse_matching = Some("Item".into()));
    shop.call(&["run", "--yes"])
        .exits(4)
        .says("5 submissions in a row");
    assert_eq!(shop.sandbox.bill().submits, 5);
}

#[test]
fn a_service_out_of_reach_leaves_no_doubt() {
    let shop = Shop::new(3);
    let closed = std::net::TcpListener::bind("127.0.0.9:0")
        .unwrap()
        .local_addr()
        .unwrap();
    shop.call(&["run", "--yes", "--base-url", &format!("http://{closed}")])
        .exits(1)
        .says("out of reach");
    assert_eq!(shop.json(&["status"])["rows"]["new"], 3);
    assert_eq!(shop.pay(), 3);
}

#[test]
fn a_wrong_route_uses_up_no_key() {
    let shop = Shop::new(3);
    shop.sandbox
        .switch(|switches| switches.format_routes = Some("batch".into()));
    let key = shop.json(&["plan"])["submissions"][0]["key"].take();
    shop.call(&["run", "--yes"]).exits(4).says("doctor");
    assert_eq!(shop.json(&["plan"])["submissions"][0]["key"], key);
}

#[test]
fn work_that_the_service_forgot_waits_for_resolve() {
    let shop = Shop::with(6, FORMAT, "[chunks]\nsize = 2");
    shop.sandbox
        .switch(|switches| switches.latency_ms = 600_000);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 4);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 0, "the window is full");
    let renders = shop.sandbox.renders();
    renders
        .iter()
        .for_each(|render| shop.sandbox.forget(&render.submission_id));
    shop.sandbox.switch(|switches| switches.latency_ms = 0);

    assert_eq!(shop.pay_with(&[], 1), 2, "the other rows go on");
    shop.call(&["run", "--yes"])
        .exits(1)
        .says("no longer knows")
        .says("resolve");
    shop.json(&["resolve", renders[0].key.as_deref().unwrap(), "--release"]);
    shop.json(&["resolve", renders[2].key.as_deref().unwrap(), "--replay"]);
    assert_eq!(shop.pay(), 4);
}

#[test]
fn an_old_doubt_or_one_of_another_api_key_is_not_replayed_blindly() {
    let shop = Shop::with(4, FORMAT, "[chunks]\nsize = 2");
    shop.kill_before_the_answer();
    let first = shop.sandbox.renders().remove(0);
    let key = first.key.as_deref().unwrap();

    let with_other_key = shop
        .command(&["run", "--yes"])
        .env("SUME_API_KEY", "sume_test_other")
        .output()
        .unwrap();
    Ran::from(with_other_key)
        .exits(1)
        .says("another API key")
        .says(key);
    shop.edit(
        "renderonce.toml",
        "concurrency",
        "replay_window = \"1ms\"\nconcurrency",
    );
    shop.call(&["run", "--yes"]).exits(1).says("replay_window");
    assert_eq!(
        shop.sandbox.bill().submits,
        2,
        "only the other chunk was sent"
    );

    let other = shop.sandbox.renders().remove(3);
    shop.call(&["resolve", key, "--id", &other.submission_id])
        .exits(4)
        .says("stored already");
    shop.json(&["resolve", key, "--id", &first.submission_id]);
    shop.call(&["resolve", key, "--replay"]).exits(2);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.results()[0]["urls"][0], first.url.unwrap());
}

#[test]
fn a_time_out_exits_6_and_resumes() {
    let shop = Shop::new(2);
    shop.sandbox
        .switch(|switches| switches.latency_ms = 600_000);
    shop.call(&["run", "--yes", "--no-wait"]).exits(0);
    shop.call(&["run", "--timeout", "1s"])
        .exits(6)
        .says("resumes");
    assert_eq!(shop.json(&["status"])["rows"]["running"], 2);
}

#[test]
fn the_api_key_is_in_no_file_and_no_output() {
    let shop = Shop::new(3);
    shop.edit("renderonce.toml", "download = false", "");
    shop.kill_before_the_answer();
    let ran = shop.call(&["run", "--yes", "--json"]).exits(0);
    assert!(!ran.stdout.contains(API_KEY) && !ran.stderr.contains(API_KEY));
    for file in [".renderonce", "out"]
        .iter()
        .flat_map(|folder| shop.path(folder).read_dir().unwrap())
    {
        let bytes = std::fs::read(file.unwrap().path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains(API_KEY));
    }
    let bill = shop.sandbox.bill();
    assert_eq!((bill.downloads, bill.keys_at_media_host), (3, 0));
}

#[test]
fn a_402_whose_answer_was_lost_holds_up_no_other_chunk() {
    let shop = Shop::with(4, FORMAT, "[chunks]\nsize = 2");
    shop.sandbox.switch(|switches| {
        (switches.funds_usd, switches.answer_delay_ms) = (Some("0".into()), 50_000)
    });
    let mut run = shop.spawn(&["run", "--yes"]);
    wait_until("a submit", || shop.sandbox.bill().submits > 0);
    run.kill().unwrap();
    run.wait().unwrap();
    shop.sandbox
        .switch(|switches| (switches.funds_usd, switches.answer_delay_ms) = (None, 0));

    shop.call(&["run", "--yes"]).exits(1).says("resolve");
    assert_eq!(shop.sandbox.bill().renders, 2);
    let key = shop.json(&["status"])["doubts"][0]["key"].take();
    shop.json(&["resolve", key.as_str().unwrap(), "--release"]);
    assert_eq!(shop.pay(), 2);
}

#[test]
fn no_wait_fills_the_window_and_leaves_a_service_that_stays_busy() {
    let shop = Shop::with(6, FORMAT, "[chunks]\nsize = 2");
    shop.sandbox
        .switch(|switches| switches.latency_ms = 600_000);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 4);
    shop.sandbox
        .switch(|switches| switches.poll_status = Some(429));
    shop.call(&["run", "--yes", "--no-wait", "--timeout", "2m"])
        .exits(0)
        .says("stays busy");
}

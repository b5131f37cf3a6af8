use serde_json::{Value, json};

use crate::support::{IMAGE, Logic, VIDEO, image, text};

fn summary(status: &str, settled: bool, captured: u64, refunded: u64) -> Value {
    json!({"status": status, "final": settled, "reserved_usd_cents": 6,
           "captured_usd_cents": captured, "refunded_usd_cents": refunded})
}

#[test]
fn a_job_is_reserved_and_then_captured() {
    let mut api = Logic::new(json!({"latency_ms": 60_000, "settle_ms": 500}));
    let submitted = api.at(1000).submit(IMAGE, "k", &image("a")).data();
    assert_eq!(submitted["request_id"], submitted["job"]["id"]);
    assert_eq!(submitted["usage"]["usd"], "0.06");
    assert_eq!(submitted["next_poll_after_seconds"], 2.0);
    let job = &submitted["job"];
    assert_eq!(
        (&job["status"], &job["usage_summary"]),
        (&json!("queued"), &Value::Null)
    );
    assert_eq!(
        (text(&job["idempotency_key"]), text(&job["created_at"])),
        ("k", "1970-01-01T00:00:01.000Z")
    );
    assert_ne!(job["input"], image("a"));

    let path = format!("/v1/jobs/{}", text(&job["id"]));
    let status = api.get(&format!("{path}/status")).data();
    assert_eq!(
        (text(&status["sume_status"]), &status["terminal"]),
        ("processing", &json!(false))
    );
    assert_eq!(
        api.get(&format!("{path}/result")).outcome(),
        (409, "job_not_completed")
    );

    assert_eq!(
        api.at(61_000).get(&format!("{path}/status")).data()["terminal"],
        true
    );
    assert_eq!(
        api.get(&path).data()["job"]["usage_summary"],
        summary("reserved", false, 0, 0)
    );
    let job = api.at(61_500).get(&path).data()["job"].take();
    assert_eq!(job["usage_summary"], summary("captured", true, 6, 0));
    assert_eq!(job["result"]["artifacts"][0]["type"], "image");
    assert_eq!(
        api.get(&format!("{path}/result")).data()["result"],
        job["result"]
    );
}

#[test]
fn without_latency_the_poll_hint_is_0_and_the_first_poll_finds_it_done() {
    let mut api = Logic::new(json!({}));
    let job = api.post(IMAGE, &image("a")).data();
    assert_eq!(job["next_poll_after_seconds"], 0.0);
    let path = format!("/v1/jobs/{}/status", text(&job["request_id"]));
    assert_eq!(api.get(&path).data()["sume_status"], "completed");
}

#[test]
fn a_failed_job_is_refunded() {
    let mut api = Logic::new(json!({"fail_matching": "bad"}));
    let path = api.job("bad");
    let job = api.get(&path).data()["job"].take();
    assert_eq!(
        (text(&job["status"]), &job["result"]),
        ("failed", &Value::Null)
    );
    assert_eq!(job["usage_summary"], summary("refunded", true, 0, 6));
    assert_eq!(
        api.get(&format!("{path}/result")).outcome(),
        (409, "job_failed")
    );
    assert_eq!(api.bill().usd_micros, 0);
}

#[test]
fn only_a_waiting_job_can_be_canceled() {
    let mut api = Logic::new(json!({"latency_ms": 100, "running_jobs": 1}));
    let (running, waiting) = (api.job("a"), api.job("b"));
    let cancel = |api: &mut Logic, job: &str| api.send("POST", &format!("{job}/cancel"), None, b"");
    assert_eq!(
        api.get(&format!("{waiting}/status")).data()["cancelable"],
        true
    );
    for _ in 0..2 {
        assert_eq!(cancel(&mut api, &waiting).data()["canceled"], true);
    }
    assert_eq!(
        cancel(&mut api, &running).outcome(),
        (409, "job_generation_already_started")
    );
    assert_eq!(
        cancel(api.at(500), &running).outcome(),
        (409, "job_not_cancelable")
    );
    assert_eq!(
        api.get(&format!("{waiting}/result")).outcome(),
        (409, "job_canceled")
    );
    assert_eq!((api.bill().renders, api.bill().refunded), (1, 1));
}

#[test]
fn a_full_account_answers_queue_full_and_leaves_the_key_free() {
    let mut api = Logic::new(json!({"latency_ms": 100, "running_jobs": 2, "queued_jobs": 10}));
    for n in 0..12 {
        let limits = api.post(IMAGE, &image(&n.to_string())).data()["generation_limits"].take();
        assert_eq!(limits["queue_capacity_remaining"], 11 - n);
        assert_eq!(
            (&limits["concurrency_limit"], &limits["queued_jobs_limit"]),
            (&json!(2), &json!(10))
        );
    }
    assert_eq!(
        api.at(99).submit(IMAGE, "k", &image("a")).outcome(),
        (429, "queue_full")
    );
    let accepted = api.at(100).submit(IMAGE, "k", &image("b")).data();
    assert_eq!(accepted["generation_limits"]["queue_capacity_remaining"], 1);
    let bill = api.bill();
    assert_eq!(
        (bill.queue_full, bill.rate_limited, bill.most_jobs_at_once),
        (1, 0, 12)
    );

    let running = |api: &mut Logic| {
        api.sandbox
            .renders(100)
            .iter()
            .filter(|job| job.status == "processing")
            .count()
    };
    assert_eq!(running(&mut api), 2);
    api.sandbox.switches_mut().running_jobs = 5;
    assert_eq!(running(&mut api), 5);
}

#[test]
fn jobs_are_listed_newest_first_in_pages() {
    let mut api = Logic::new(json!({}));
    for key in ["a", "b", "c", "d", "e"] {
        api.submit(IMAGE, key, &image(key)).data();
    }
    let forgotten = api.sandbox.renders(0).remove(2).id;
    api.sandbox.forget(&forgotten);
    let keys = |page: &Value| -> Value {
        page["jobs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|job| job["idempotency_key"].clone())
            .collect()
    };
    let first = api.get("/v1/jobs?limit=2").data();
    let last = api
        .get(&format!(
            "/v1/jobs?limit=2&starting_after={}",
            text(&first["next_cursor"])
        ))
        .data();
    assert_eq!(
        (keys(&first), keys(&last)),
        (json!(["e", "d"]), json!(["b", "a"]))
    );
    assert_eq!(last.get("next_cursor"), None);
    assert_eq!(
        api.get("/v1/jobs?limit=101").locs(),
        json!([["query", "limit"]])
    );
    assert_eq!(
        api.get("/v1/jobs?starting_after=x").locs(),
        json!([["query", "starting_after"]])
    );
}

#[test]
fn each_router_refuses_members_that_are_not_its_own() {
    let mut api = Logic::new(json!({}));
    let url = "https://example.com/a.png";
    for (path, body, member) in [
        (
            IMAGE,
            json!({"model": "gpt-image-2", "prompt": "a", "image_url": url}),
            "image_url",
        ),
        (
            IMAGE,
            json!({"model": "gpt-image-2", "prompt": ""}),
            "prompt",
        ),
        (IMAGE, json!({"prompt": "a"}), "model"),
        (
            VIDEO,
            json!({"model": "seedance-2", "image_urls": [url]}),
            "image_urls",
        ),
        (
            VIDEO,
            json!({"model": "seedance-2", "image_url": "a.png"}),
            "image_url",
        ),
        (
            VIDEO,
            json!({"model": "seedance-2", "duration": "5"}),
            "duration",
        ),
        (
            VIDEO,
            json!({"model": "seedance-2", "resolution": "8K"}),
            "resolution",
        ),
    ] {
        assert_eq!(api.post(path, &body).locs(), json!([["body", member]]));
    }
    assert_eq!(api.bill().renders, 0);
}

#[test]
fn a_video_job_has_a_poster_without_a_checksum() {
    let mut api = Logic::new(json!({}));
    let job = api
        .post(VIDEO, &json!({"model": "seedance-2", "prompt": "a"}))
        .data();
    let result = api
        .get(&format!("/v1/jobs/{}/result", text(&job["request_id"])))
        .data();
    let artifacts = &result["result"]["artifacts"];
    assert_eq!(
        (&artifacts[0]["stage"], &artifacts[1]["stage"]),
        (&Value::Null, &json!("poster"))
    );
    assert_eq!(artifacts[1]["checksum_sha256"], Value::Null);
}

#[test]
fn the_list_spans_api_keys_and_takes_only_its_own_parameters() {
    let mut api = Logic::new(json!({"fail_matching": "bad"}));
    let first = api.job("bad");
    api.queue(1, &["a"]);
    api.api_key = Some("another");
    api.post(VIDEO, &json!({"model": "seedance-2"})).data();
    assert_eq!(api.get(&first).outcome(), (200, ""));
    for (query, models) in [
        ("", json!(["seedance-2", "gpt-image-2"])),
        ("status=failed", json!(["gpt-image-2"])),
        ("type=video_generation", json!(["seedance-2"])),
    ] {
        let page = api.get(&format!("/v1/jobs?{query}")).data();
        let jobs = page["jobs"].as_array().unwrap().iter();
        assert_eq!(
            jobs.map(|job| job["model"].clone()).collect::<Value>(),
            models
        );
    }
    let by_key = api.get("/v1/jobs?idempotency_key=k");
    assert_eq!(by_key.locs(), json!([["query", "idempotency_key"]]));
    api.switches().list_status = Some(500);
    assert_eq!(api.get("/v1/jobs").outcome(), (500, "internal_error"));
    assert_eq!(api.get(&first).outcome(), (200, ""));
}

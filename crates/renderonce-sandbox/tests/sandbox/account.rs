use serde_json::json;

use crate::support::{CREATE, IMAGE, Logic, Reply, chunk, image, text};

#[test]
fn the_catalog_and_the_estimate_need_no_key_and_the_rest_do() {
    let mut api = Logic::new(json!({}));
    for api_key in [None, Some(" ")] {
        api.api_key = api_key;
        assert_eq!(
            api.get("/v1/open/catalog/gpt-image-2").data()["kind"],
            "image"
        );
        assert_eq!(
            api.get("/v1/open/catalog/sume%2Fauto").data()["kind"],
            "video"
        );
        assert_eq!(
            api.get("/v1/open/catalog/none").outcome(),
            (404, "model_not_found")
        );
        assert_eq!(
            api.post("/v1/open/estimate", &json!({"model": "gpt-image-2"}))
                .data()["usd"],
            "0.06"
        );
        assert_eq!(
            api.post(IMAGE, &image("a")).outcome(),
            (401, "unauthorized")
        );
        assert_eq!(api.get("/v1/jobs").outcome(), (401, "unauthorized"));
    }
    assert_eq!((api.bill().renders, api.bill().estimates), (0, 2));
}

#[test]
fn the_estimate_follows_the_settings_and_does_not_validate() {
    let mut api = Logic::new(json!({}));
    for (model, input, usd, micros) in [
        (
            "gpt-image-2",
            json!({"quality": "low", "unknown": 1}),
            "0.02",
            20_000,
        ),
        (
            "gpt-image-2",
            json!({"quality": "high", "resolution": "2K", "num_images": 3}),
            "1.20",
            1_200_000,
        ),
        ("seedance-2", json!("nonsense"), "0.50", 500_000),
        (
            "seedance-2",
            json!({"resolution": "1080p", "duration": 10}),
            "2.00",
            2_000_000,
        ),
    ] {
        let estimate = api
            .post(
                "/v1/open/estimate",
                &json!({"model": model, "input": input}),
            )
            .data();
        assert_eq!(
            (text(&estimate["usd"]), &estimate["usd_micros"]),
            (usd, &json!(micros))
        );
    }
    api.sandbox.switches_mut().charge_factor = 1.6;
    assert_eq!(
        api.post("/v1/open/estimate", &json!({"model": "gpt-image-2"}))
            .data()["usd"],
        "0.06"
    );
    assert_eq!(api.post(IMAGE, &image("a")).data()["usage"]["usd"], "0.10");
    assert_eq!(api.bill().usd_micros, 100_000);
}

#[test]
fn a_key_reads_one_of_the_two_balances() {
    let mut api = Logic::new(json!({"funds_usd": "1", "latency_ms": 10, "fail_matching": "bad"}));
    api.queue(2, &["good", "bad"]);
    assert_eq!(
        api.get("/v1/balance").data()["balance"]["available_usd"],
        "0.20"
    );
    assert_eq!(api.get("/v1/open/balance").outcome().0, 403);
    api.api_key = Some("open-secret");
    assert_eq!(
        api.at(10).get("/v1/open/balance").data()["balance_usd_micros"],
        600_000
    );
    assert_eq!(
        api.get("/v1/balance").outcome(),
        (403, "open_key_route_not_allowed")
    );
    assert_eq!(
        api.post(CREATE, &chunk(1, &["a"])).outcome(),
        (403, "open_key_route_not_allowed")
    );
    assert_eq!(api.post(IMAGE, &image("a")).outcome(), (202, ""));
}

#[test]
fn writes_and_reads_have_their_own_budgets() {
    let limits = |reply: &Reply| {
        ["limit", "remaining", "reset"]
            .map(|name| reply.header(&format!("ratelimit-{name}")).unwrap())
            .join(" ")
    };
    let mut api = Logic::new(json!({"writes_per_window": 2, "rate_window_seconds": 10}));
    assert_eq!(limits(&api.at(500).post(IMAGE, &image("a"))), "2 1 10");
    assert_eq!(limits(&api.at(2000).post(IMAGE, &image("b"))), "2 0 9");
    let limited = api.at(10_499).submit(IMAGE, "k", &image("c"));
    assert_eq!(
        (limited.outcome(), limited.header("retry-after")),
        ((429, "rate_limited"), Some("1"))
    );
    assert_eq!(limits(&limited), "2 0 1");
    assert_eq!(limits(&api.get("/v1/balance")), "80 79 10");
    assert_eq!(
        api.at(10_500).submit(IMAGE, "k", &image("d")).outcome(),
        (202, "")
    );
    let refused = (0..80)
        .filter(|_| api.get("/v1/balance").raw.status == 429)
        .count();
    assert_eq!(
        (refused, api.bill().rate_limited, api.bill().renders),
        (1, 2, 3)
    );
}

#[test]
fn the_openapi_document_tells_the_truth_and_leaves_out_the_open_routes() {
    let mut api = Logic::new(json!({}));
    let document = api.get("/v1/openapi.json").body;
    assert!(text(&document["openapi"]).starts_with("3.0."));
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 20);
    for (path, calls) in paths {
        assert!(!path.starts_with("/v1/open/"));
        let method = calls
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap()
            .to_uppercase();
        let reply = api.send(&method, path, None, b"{}");
        assert_ne!(
            reply.body["error"]["message"], "There is no such route.",
            "{path}"
        );
    }
    assert_eq!(
        api.get("/v1/none").body["error"]["message"],
        "There is no such route."
    );
    let reference =
        &paths[IMAGE]["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"];
    let schema = document.pointer(&text(reference)[1..]).unwrap();
    assert_eq!(schema["required"], json!(["model", "prompt"]));
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["properties"]["image_urls"]["maxItems"], 16);
    assert_eq!(schema["properties"]["model"]["enum"][0], "gpt-image-2");
}

#[test]
fn the_reset_can_be_a_unix_time() {
    let mut api = Logic::new(json!({"writes_per_window": 1, "epoch_reset": true}));
    api.at(1_800_000_000_000).job("a");
    let limited = api.at(1_800_000_010_000).post(IMAGE, &image("b"));
    assert_eq!(
        (
            limited.header("ratelimit-reset"),
            limited.header("retry-after")
        ),
        (Some("1800000060"), Some("50"))
    );
}

#[test]
fn a_long_wait_or_a_delay_can_be_for_estimates_or_for_submits_alone() {
    for (switches, of_estimate, of_submit) in [
        (
            json!({"estimate_retry_after_seconds": 900}),
            (429, Some("900"), 0),
            (202, None, 0),
        ),
        (
            json!({"submit_retry_after_seconds": 900}),
            (200, None, 0),
            (429, Some("900"), 0),
        ),
        (
            json!({"estimate_delay_ms": 7}),
            (200, None, 7),
            (202, None, 0),
        ),
        (
            json!({"answer_delay_ms": 7}),
            (200, None, 0),
            (202, None, 7),
        ),
    ] {
        let mut api = Logic::new(switches);
        for (path, expected) in [("/v1/open/estimate", of_estimate), (IMAGE, of_submit)] {
            let reply = api.post(path, &image("a"));
            assert_eq!(
                (
                    reply.raw.status,
                    reply.header("retry-after"),
                    reply.raw.delay_ms
                ),
                expected
            );
        }
        assert_eq!(api.get("/v1/jobs").outcome(), (200, ""));
        assert_eq!(api.bill().renders, u64::from(of_submit.0 == 202));
    }
}

#[test]
fn a_402_has_its_amounts_and_a_request_id() {
    let mut api = Logic::new(json!({"funds_usd": "0.05"}));
    let reply = api.post(IMAGE, &image("a"));
    let error = &reply.body["error"];
    assert_eq!(
        error["details"],
        json!({"required_usd": "0.06", "available_usd": "0.05"})
    );
    assert_eq!(
        Some(text(&error["request_id"])),
        reply.header("x-sume-request-id")
    );
}

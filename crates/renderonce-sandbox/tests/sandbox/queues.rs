use serde_json::{Value, json};

use crate::support::{CREATE, Logic, chunk, text};

fn statuses(queue: &Value) -> String {
    let items = queue["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item["status"]));
    format!(
        "{}: {}",
        text(&queue["status"]),
        items.collect::<Vec<_>>().join(" ")
    )
}

fn run_path(queue: &Value, index: usize) -> String {
    format!("/v1/format-runs/{}", text(&queue["items"][index]["run_id"]))
}

#[test]
fn a_queue_keeps_to_its_window() {
    let mut api = Logic::new(json!({"latency_ms": 1000}));
    let created = api.post(CREATE, &chunk(2, &["a", "b", "c"])).data();
    assert_eq!(statuses(&created), "queued: queued queued queued");
    let path = text(&created["status_url"])
        .strip_prefix("http://127.0.0.1:1")
        .unwrap();
    let queue = api.at(999).get(path).data();
    assert_eq!(statuses(&queue), "running: running running queued");
    assert_eq!(
        queue["items"][2],
        json!({"index": 2, "status": "queued", "run_id": null, "error": null})
    );
    assert_eq!(queue["next_poll_after_seconds"], 0.1);
    assert_eq!(
        statuses(&api.at(1999).get(path).data()),
        "running: completed completed running"
    );
    assert_eq!(
        statuses(&api.at(2000).get(path).data()),
        "completed: completed completed completed"
    );
}

#[test]
fn uneven_work_ends_when_the_window_says_however_seldom_it_is_polled() {
    let titles: Vec<String> = (0..100).map(|n| n.to_string()).collect();
    let titles: Vec<&str> = titles.iter().map(String::as_str).collect();
    let mut api = Logic::new(json!({"latency_ms": 1000, "uneven": true}));
    let path = api.queue(4, &titles);
    let times: Vec<u64> = api
        .sandbox
        .renders(0)
        .iter()
        .map(|render| render.duration_ms)
        .collect();
    assert!(times.iter().any(|&ms| ms < 200) && times.iter().any(|&ms| ms > 3000));
    assert!((70_000..130_000).contains(&times.iter().sum::<u64>()));
    let mut free_at = [0; 4];
    for ms in times {
        *free_at.iter_mut().min().unwrap() += ms;
    }
    let end_ms = free_at.into_iter().max().unwrap();
    assert_eq!(api.at(end_ms - 1).get(&path).data()["status"], "running");
    assert_eq!(api.at(end_ms).get(&path).data()["status"], "completed");
}

#[test]
fn a_completed_queue_may_hold_failed_items_which_are_refunded() {
    let mut api =
        Logic::new(json!({"fail_matching": "bad", "price_usd": "0.125", "charge_factor": 2}));
    let path = api.queue(2, &["good", "bad"]);
    let queue = api.get(&path).data();
    assert_eq!(statuses(&queue), "completed: completed failed");
    assert_eq!(queue["items"][1]["error"]["code"], "generation_failed");
    let (good, bad) = (
        api.get(&run_path(&queue, 0)).data(),
        api.get(&run_path(&queue, 1)).data(),
    );
    assert_eq!(good["usage"]["billable_amount_usd_micros"], 250_000);
    assert!(text(&good["artifacts"][0]["url"]).contains(text(&good["id"])));
    assert_eq!(
        (
            &bad["usage"]["billable_amount_usd_micros"],
            &bad["artifacts"]
        ),
        (&json!(0), &json!([]))
    );
    let bill = api.bill();
    assert_eq!(
        (bill.renders, bill.refunded, bill.usd_micros),
        (1, 1, 250_000)
    );
    let renders = api.sandbox.renders(0);
    assert_eq!(
        (renders[1].index, renders[1].refunded, &renders[1].url),
        (1, true, &None)
    );
}

#[test]
fn canceling_a_run_refunds_it_and_frees_its_place() {
    let mut api = Logic::new(json!({"latency_ms": 1000}));
    let path = api.queue(1, &["a", "a"]);
    assert_eq!(api.bill().paid_twice, 1);
    let first = run_path(&api.get(&path).data(), 0);
    assert_eq!(
        api.at(300)
            .post(&format!("{first}/cancel"), &json!({}))
            .data()["status"],
        "canceled"
    );
    assert_eq!(
        statuses(&api.at(1299).get(&path).data()),
        "running: canceled running"
    );
    let queue = api.at(1300).get(&path).data();
    assert_eq!(statuses(&queue), "completed: canceled completed");
    let late = api.post(&format!("{}/cancel", run_path(&queue, 1)), &json!({}));
    assert_eq!(late.data()["status"], "completed");
    assert_eq!(
        (
            api.bill().renders,
            api.bill().paid_twice,
            api.bill().refunded
        ),
        (1, 0, 1)
    );
}

#[test]
fn the_bill_knows_the_most_queues_at_once() {
    let mut api = Logic::new(json!({"latency_ms": 10}));
    for now_ms in [0, 5, 10, 30] {
        api.at(now_ms).queue(1, &["a"]);
    }
    assert_eq!(api.bill().most_queues_at_once, 2);
}

#[test]
fn queues_cannot_be_listed_or_found_under_another_id() {
    let mut api = Logic::new(json!({}));
    let path = api.queue(1, &["a"]);
    let run = api.sandbox.renders(0).remove(0).id;
    let foreign = Logic::new(json!({})).queue(1, &["b"]);
    let (as_job, as_queue) = (
        format!("/v1/jobs/{run}"),
        format!("/v1/format-run-queues/{run}"),
    );
    for path in [
        "/v1/format-run-queues",
        "/v1/format-runs",
        CREATE,
        &foreign,
        &as_job,
        &as_queue,
        "/v1/jobs/job_1234567é9",
    ] {
        assert_eq!(api.get(path).outcome(), (404, "not_found"), "{path}");
    }
    assert_eq!(api.get("/v1/jobs").data()["jobs"], json!([]));
    assert_eq!(api.get(&path).outcome(), (200, ""));
}

#[test]
fn a_bad_body_gets_400_with_the_place() {
    let mut api = Logic::new(json!({}));
    for (body, locs) in [
        (chunk(0, &["a"]), json!([["body", "concurrency"]])),
        (chunk(1, &[]), json!([["body", "items"]])),
        (chunk(1, &["a"; 101]), json!([["body", "items"]])),
        (
            json!({"concurrency": 1, "items": [{}, 7]}),
            json!([["body", "items", 1]]),
        ),
        (
            json!({"items": [{}], "x": 1}),
            json!([["body", "concurrency"], ["body", "x"]]),
        ),
        (json!([]), json!([["body"]])),
    ] {
        assert_eq!(api.post(CREATE, &body).locs(), locs);
    }
    assert_eq!(
        api.send("POST", CREATE, None, b"{").outcome(),
        (400, "bad_request")
    );
    assert_eq!(api.bill().renders, 0);
}

#[test]
fn renamed_routes_are_served_and_documented() {
    let mut api = Logic::new(json!({"format_routes": "batch"}));
    assert_eq!(
        api.post(CREATE, &chunk(1, &["a"])).outcome(),
        (404, "not_found")
    );
    let queue = api
        .post("/v1/formats/acme/promo/batch-runs", &chunk(1, &["a"]))
        .data();
    let path = format!("/v1/format-batch-queues/{}", text(&queue["id"]));
    assert!(text(&queue["status_url"]).ends_with(&path));
    let run = api.get(&path).data()["items"][0]["run_id"].take();
    assert_eq!(
        api.get(&format!("/v1/format-batch-runs/{}", text(&run)))
            .data()["status"],
        "completed"
    );
    let document = api.get("/v1/openapi.json").body;
    let mut paths: Vec<_> = document["paths"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|path| path.contains("format"))
        .collect();
    paths.sort();
    let expected = [
        "/v1/format-batch-queues/{id}",
        "/v1/format-batch-runs/{id}",
        "/v1/format-batch-runs/{id}/cancel",
        "/v1/formats/{handle}/{slug}/batch-runs",
    ];
    assert_eq!(paths, expected);
}

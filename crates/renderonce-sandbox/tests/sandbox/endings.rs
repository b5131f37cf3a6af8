use serde_json::{Value, json};

use crate::support::{Logic, text};

fn of_items(queue: &Value, member: &str) -> Vec<Value> {
    let items = queue["items"].as_array().unwrap().iter();
    items.map(|item| item[member].clone()).collect()
}

fn standing(api: &mut Logic, job: &str) -> Value {
    let status = api.get(&format!("{job}/status")).data();
    assert_eq!(api.get(job).data()["job"]["status"], status["sume_status"]);
    json!([status["sume_status"], status["terminal"]])
}

#[test]
fn matching_items_are_cancelled_or_expire_and_are_refunded() {
    let mut api = Logic::new(json!({"cancel_matching": "stop", "expire_matching": "old"}));
    let path = api.queue(1, &["stop", "old", "good"]);
    let queue = api.get(&path).data();
    assert_eq!(queue["status"], "completed");
    assert_eq!(
        of_items(&queue, "status"),
        ["cancelled", "expired", "completed"]
    );
    assert_eq!(queue["items"][1]["terminal"], true);
    let (stopped, old) = (api.job("stop"), api.job("old"));
    assert_eq!(standing(&mut api, &stopped), json!(["cancelled", true]));
    assert_eq!(standing(&mut api, &old), json!(["expired", true]));
    assert_eq!((api.bill().renders, api.bill().refunded), (1, 4));
}

#[test]
fn a_cancelled_queue_leaves_its_last_items_queued() {
    let mut api = Logic::new(json!({"cancel_queue_matching": "stop", "latency_ms": 10}));
    let path = api.queue(1, &["a", "stop", "b"]);
    assert_eq!(api.at(9).get(&path).data()["status"], "running");
    let queue = api.at(10).get(&path).data();
    assert_eq!(queue["status"], "cancelled");
    assert_eq!(
        of_items(&queue, "status"),
        ["completed", "queued", "queued"]
    );
    assert_eq!(of_items(&queue, "run_id")[1..], [Value::Null, Value::Null]);
    assert_eq!((api.bill().renders, api.bill().refunded), (1, 2));
}

#[test]
fn a_stalled_item_never_ends_and_holds_up_no_other() {
    let mut api =
        Logic::new(json!({"stall_matching": "slow", "running_jobs": 1, "queued_jobs": 0}));
    let (path, slow, good) = (api.queue(1, &["slow", "a"]), api.job("slow"), api.job("a"));
    let queue = api.at(1 << 40).get(&path).data();
    assert_eq!(queue["status"], "running");
    assert_eq!(of_items(&queue, "status"), ["paused", "completed"]);
    assert_eq!(standing(&mut api, &slow), json!(["paused", false]));
    assert_eq!(standing(&mut api, &good), json!(["completed", true]));
    assert_eq!(api.bill().renders, 4);

    let run = text(&queue["items"][0]["run_id"]);
    api.post(&format!("/v1/format-runs/{run}/cancel"), &json!({}))
        .data();
    assert_eq!(api.get(&path).data()["status"], "completed");
    assert_eq!(api.bill().refunded, 1);
}

#[test]
fn ends_may_have_other_words_but_not_on_the_bill() {
    let mut api = Logic::new(json!({"other_words": true, "fail_matching": "bad"}));
    let path = api.queue(1, &["good", "bad"]);
    let queue = api.get(&path).data();
    assert_eq!(queue["status"], "succeeded");
    assert_eq!(of_items(&queue, "status"), ["succeeded", "error"]);
    let job = api.job("good");
    assert_eq!(standing(&mut api, &job), json!(["succeeded", true]));
    assert_eq!(api.last_render().status, "completed");
}

#[test]
fn the_poll_status_can_be_for_matching_items_alone() {
    let mut api = Logic::new(json!({"poll_status": 403, "poll_matching": "locked"}));
    let (job, run) = (api.job("locked"), api.run("locked"));
    for path in [format!("{job}/status"), format!("{job}/result"), job, run] {
        assert_eq!(api.get(&path).raw.status, 403, "{path}");
    }
    for path in [api.job("a"), api.run("a"), api.queue(1, &["locked"])] {
        assert_eq!(api.get(&path).raw.status, 200, "{path}");
    }
}

#[test]
fn all_items_may_name_one_run() {
    let mut api = Logic::new(json!({"shared_run_id": true}));
    let path = api.queue(1, &["a", "b", "c"]);
    let first = api.sandbox.renders(0).remove(0).id;
    assert_eq!(
        of_items(&api.get(&path).data(), "run_id"),
        [first.as_str(); 3]
    );
    assert_eq!(api.bill().renders, 3);
}

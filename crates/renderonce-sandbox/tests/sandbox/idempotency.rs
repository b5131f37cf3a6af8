use serde_json::json;

use crate::support::{CREATE, IMAGE, Logic, VIDEO, chunk, image, text};

#[test]
fn a_replay_gets_the_first_queue_with_202() {
    let mut api = Logic::new(json!({}));
    let first = api.submit(CREATE, "k", &chunk(4, &["a", "b"])).data();
    let again = api.submit(CREATE, "k", &chunk(4, &["a", "b"]));
    assert_eq!(again.outcome(), (202, ""));
    assert_eq!(again.data()["id"], first["id"]);
    assert_eq!(
        (&first["idempotency_hit"], &again.data()["idempotency_hit"]),
        (&json!(false), &json!(true))
    );
    let bill = api.bill();
    assert_eq!(
        (bill.renders, bill.submits, bill.replays, bill.paid_twice),
        (2, 2, 1, 0)
    );
    assert_eq!(
        bill.to_string(),
        "2 renders for $0.80, 0 paid twice, 0 refunded"
    );
}

#[test]
fn a_replayed_job_has_202_while_it_runs_and_200_after() {
    let mut api = Logic::new(json!({"latency_ms": 100}));
    let first = api.submit(IMAGE, "k", &image("a")).data();
    for (now_ms, status) in [(50, 202), (100, 200)] {
        let again = api.at(now_ms).submit(IMAGE, "k", &image("a"));
        assert_eq!(again.outcome(), (status, ""));
        assert_eq!(again.data()["idempotency_hit"], true);
        assert_eq!(again.data()["request_id"], first["request_id"]);
    }
    assert_eq!(api.bill().renders, 1);
}

#[test]
fn a_blank_key_is_ignored_and_billed_again() {
    for (path, body) in [(CREATE, chunk(1, &["a"])), (IMAGE, image("a"))] {
        let mut api = Logic::new(json!({}));
        for key in ["", "", " \t ", " \t "] {
            assert_eq!(api.submit(path, key, &body).outcome(), (202, ""));
        }
        assert_eq!((api.bill().renders, api.bill().paid_twice), (4, 3));
        assert!(
            api.sandbox
                .renders(0)
                .iter()
                .all(|render| render.key.is_none())
        );
    }
}

#[test]
fn a_key_is_trimmed() {
    let mut api = Logic::new(json!({}));
    api.submit(IMAGE, "  a key\t", &image("a")).data();
    assert_eq!(
        api.submit(IMAGE, "a key", &image("a")).data()["idempotency_hit"],
        true
    );
    assert_eq!(api.sandbox.renders(0)[0].key.as_deref(), Some("a key"));
}

#[test]
fn a_long_or_unprintable_key_gets_400() {
    let mut api = Logic::new(json!({}));
    for key in ["k".repeat(256).as_str(), "a\tb", "a\u{7f}", "\0", "é"] {
        assert_eq!(
            api.submit(IMAGE, key, &image("a")).outcome(),
            (400, "invalid_request"),
            "{key:?}"
        );
    }
    assert_eq!(api.bill().renders, 0);
    assert_eq!(
        api.submit(IMAGE, &"k".repeat(255), &image("a")).outcome(),
        (202, "")
    );
}

#[test]
fn another_body_gets_409() {
    let mut api = Logic::new(json!({}));
    api.submit(CREATE, "k", &chunk(4, &["a"])).data();
    api.submit(IMAGE, "k", &image("a")).data();
    let video = json!({"model": "seedance-2"});
    for (path, body) in [
        (CREATE, chunk(4, &["b"])),
        (CREATE, chunk(8, &["a"])),
        (IMAGE, image("b")),
        (VIDEO, video),
    ] {
        assert_eq!(
            api.submit(path, "k", &body).outcome(),
            (409, "idempotency_conflict")
        );
    }
    assert_eq!(api.bill().renders, 2);
}

#[test]
fn spacing_and_the_order_of_members_do_not_make_another_body() {
    let mut api = Logic::new(json!({}));
    let spaced = br#"{ "prompt": "\u00e9", "model": "gpt-image-2" }"#;
    api.send("POST", IMAGE, Some(b"k"), spaced).data();
    assert_eq!(
        api.submit(IMAGE, "k", &image("é")).data()["idempotency_hit"],
        true
    );
    assert_eq!(
        api.sandbox.renders(0)[0].item,
        r#"{"model":"gpt-image-2","prompt":"é"}"#
    );
}

#[test]
fn a_key_is_scoped_to_a_format_and_an_api_key() {
    let mut api = Logic::new(json!({}));
    let body = chunk(1, &["a"]);
    api.submit(CREATE, "k", &body).data();
    api.submit("/v1/formats/acme/other/bulk-runs", "k", &body)
        .data();
    assert_eq!((api.bill().renders, api.bill().paid_twice), (2, 0));
    api.api_key = Some("rotated");
    api.submit(CREATE, "k", &body).data();
    assert_eq!((api.bill().renders, api.bill().paid_twice), (3, 1));
}

#[test]
fn a_402_sticks_to_its_key_through_a_top_up() {
    let mut api = Logic::new(json!({"funds_usd": "0.50"}));
    let body = chunk(1, &["a", "b"]);
    let refused = api.submit(CREATE, "k", &body);
    assert_eq!(refused.outcome(), (402, "insufficient_funds"));
    assert_eq!(
        refused.body["error"]["details"],
        json!({"required_usd": "0.80", "available_usd": "0.50"})
    );
    api.sandbox.switches_mut().funds_usd = Some("0.80".into());
    assert_eq!(
        api.submit(CREATE, "k", &body).outcome(),
        (402, "insufficient_funds")
    );
    assert_eq!(api.submit(CREATE, "k2", &body).outcome(), (202, ""));
    assert_eq!(api.bill().renders, 2);
}

#[test]
fn a_refusal_names_its_items_and_is_replayed() {
    let mut api = Logic::new(json!({"refuse_matching": "bad"}));
    let body = chunk(1, &["a", "bad", "c", "too bad"]);
    let locs = json!([["body", "items", 1, "input"], ["body", "items", 3, "input"]]);
    assert_eq!(api.submit(CREATE, "k", &body).locs(), locs);
    assert_eq!(
        api.submit(IMAGE, "k", &image("bad")).outcome(),
        (400, "invalid_request")
    );
    api.sandbox.switches_mut().refuse_matching = None;
    assert_eq!(api.submit(CREATE, "k", &body).locs(), locs);
    assert_eq!(api.submit(CREATE, "k", &chunk(1, &["a"])).outcome().0, 409);
    assert_eq!(api.bill().renders, 0);
}

#[test]
fn failed_work_is_replayed_and_another_take_is_not_paid_twice() {
    let mut api = Logic::new(json!({"fail_rate": 1}));
    api.submit(IMAGE, "k", &image("a")).data();
    api.sandbox.switches_mut().fail_rate = 0.0;
    assert_eq!(
        api.submit(IMAGE, "k", &image("a")).data()["job"]["status"],
        "failed"
    );
    api.submit(IMAGE, "k2", &image("a")).data();
    let bill = api.bill();
    assert_eq!((bill.renders, bill.refunded, bill.paid_twice), (1, 1, 0));
}

#[test]
fn too_large_a_body_and_an_unknown_model_leave_the_key_free() {
    let mut api = Logic::new(json!({}));
    assert_eq!(
        api.submit(IMAGE, "k", &image(&"x".repeat(10 << 20)))
            .outcome(),
        (413, "payload_too_large")
    );
    let unknown = json!({"model": "none", "prompt": "a"});
    assert_eq!(
        api.submit(IMAGE, "k", &unknown).outcome(),
        (404, "model_not_found")
    );
    assert_eq!(
        api.submit(VIDEO, "k", &image("a")).outcome(),
        (404, "model_not_found")
    );
    assert_eq!(api.submit(IMAGE, "k", &image("a")).outcome(), (202, ""));
}

#[test]
fn a_key_expires_from_its_first_use() {
    let mut api = Logic::new(json!({"key_lifetime_seconds": 60}));
    for (now_ms, renders) in [(0, 1), (59_999, 1), (60_000, 2), (60_001, 2)] {
        api.at(now_ms).submit(IMAGE, "k", &image("a")).data();
        assert_eq!(api.bill().renders, renders, "at {now_ms}");
    }
    let first = api.sandbox.renders(0).remove(0);
    api.sandbox.forget(&first.id);
    assert_eq!(
        api.submit(IMAGE, "k", &image("a")).data()["idempotency_hit"],
        true
    );
}

#[test]
fn a_forgotten_queue_gets_404_and_its_key_is_billed_again() {
    let mut api = Logic::new(json!({}));
    let queue = api.submit(CREATE, "k", &chunk(1, &["a"])).data();
    let run = api.sandbox.renders(0).remove(0);
    api.sandbox.forget(text(&queue["id"]));
    assert_eq!(
        api.get(&format!("/v1/format-run-queues/{}", run.submission_id))
            .outcome(),
        (404, "not_found")
    );
    assert_eq!(
        api.get(&format!("/v1/format-runs/{}", run.id)).outcome(),
        (404, "not_found")
    );
    assert_ne!(
        api.submit(CREATE, "k", &chunk(1, &["a"])).data()["id"],
        queue["id"]
    );
    assert_eq!(api.bill().paid_twice, 1);
}

#[test]
fn forgotten_keys_are_billed_again_while_their_work_can_still_be_read() {
    let mut api = Logic::new(json!({}));
    let id = api.submit(IMAGE, "k", &image("a")).data()["request_id"].take();
    let conflict = api.submit(IMAGE, "k", &image("b"));
    assert_eq!(conflict.body["error"]["details"]["job_id"], id);
    api.sandbox.forget_keys();
    assert_ne!(api.submit(IMAGE, "k", &image("a")).data()["request_id"], id);
    assert_eq!(
        api.get("/v1/jobs").data()["jobs"][1]["idempotency_key"],
        "k"
    );
    assert_eq!(
        api.bill().to_string(),
        "2 renders for $0.12, 1 repeat of an earlier item (a redo counts as one), 0 refunded"
    );
}

use renderonce_sandbox::Response;
use serde_json::json;

use crate::support::{CREATE, Logic, Reply, chunk, text};

const REMOVE: &str = "/v1/rmbg-1.0/remove";

fn offer(api: &mut Logic, content: &str) -> Reply {
    let asked = json!({"content_type": "text/plain", "size_bytes": content.len()});
    api.post("/v1/files/generate-upload-url", &asked)
}

/// Gives the public URL, and the answer to the PUT.
fn upload(api: &mut Logic, content: &str) -> (String, Response) {
    let offer = offer(api, content).data();
    let put = api.sandbox.upload(
        api.now_ms,
        text(&offer["upload_url"]),
        "text/plain",
        content.as_bytes(),
    );
    (text(&offer["public_url"]).to_owned(), put)
}

#[test]
fn a_large_file_gets_413_at_the_offer_or_at_the_put() {
    let mut api = Logic::new(json!({"upload_limit_bytes": 5, "put_limit_bytes": 4}));
    assert_eq!(
        offer(&mut api, "123456").outcome(),
        (413, "payload_too_large")
    );
    assert_eq!(upload(&mut api, "12345").1.status, 413);
    let (url, put) = upload(&mut api, "1234");
    assert_eq!((put.status, api.bill().uploads), (200, 1));
    assert_eq!(api.sandbox.download(0, &url).body, b"1234");
}

#[test]
fn a_redirected_put_leads_to_a_sign_in_page_and_stores_nothing() {
    let mut api = Logic::new(json!({"redirect_uploads": true}));
    let (url, put) = upload(&mut api, "photo");
    let (_, location) = put
        .headers
        .iter()
        .find(|header| header.0 == "location")
        .unwrap();
    assert_eq!(
        (put.status, api.sandbox.download(0, location).status),
        (303, 200)
    );
    let submit = api.post(REMOVE, &json!({"image_url": url}));
    assert_eq!(submit.outcome(), (400, "media_unreadable"));
}

#[test]
fn a_dead_upload_gets_a_new_submit_refused_but_not_a_replay() {
    let mut api = Logic::new(json!({"upload_lifetime_ms": 100}));
    let (old, _) = upload(&mut api, "photo");
    let body = json!({"image_url": old});
    api.at(99).submit(REMOVE, "k", &body).data();
    let (new, _) = upload(api.at(100), "photo");
    assert_eq!(api.sandbox.download(100, &old).status, 404);
    assert_eq!(
        api.submit(REMOVE, "k", &body).data()["idempotency_hit"],
        true
    );
    let refused = api.post(CREATE, &chunk(1, &[&new, &old]));
    assert_eq!(refused.outcome(), (400, "media_unreadable"));
    assert_eq!(refused.locs(), json!([["body", "items", 1, "input"]]));
    assert_eq!(api.bill().renders, 1);
}

#[test]
fn a_dead_upload_may_fail_its_render_instead() {
    let mut api = Logic::new(json!({"dead_uploads": 1, "media_fails_late": true}));
    let [dead, good] = ["a", "b"].map(|content| upload(&mut api, content).0);
    let path = api.queue(1, &[&dead, &good]);
    let items = api.get(&path).data()["items"].take();
    assert_eq!(
        [
            &items[0]["status"],
            &items[0]["error"]["code"],
            &items[1]["status"]
        ],
        ["failed", "media_unreadable", "completed"]
    );
    assert_eq!((api.bill().renders, api.bill().refunded), (1, 1));
}

//! What a user needs to report a first live run: Sume's own words, and a log with no secret.

use crate::shop::{API_KEY, FORMAT, MODEL, Ran, Shop};

#[test]
fn a_lack_of_funds_is_told_with_its_amounts_and_request_id() {
    let shop = Shop::new(3);
    shop.sandbox.switch(|it| it.funds_usd = Some("1".into()));
    let ran = shop.call(&["run", "--yes", "--json"]).exits(7);
    let error = &ran.json()["error"]["message"];
    let words = "it needs $1.20, and $1.00 is available (request_id req_";
    assert!(error.as_str().unwrap().contains(words), "{error}");
    shop.call(&["run", "--yes"]).exits(7).says(words);
}

#[test]
fn refusals_and_failed_reads_show_their_request_id() {
    for target in [FORMAT, MODEL] {
        let shop = Shop::with(1, target, "");
        shop.sandbox
            .switch(|it| it.refuse_matching = Some(String::new()));
        shop.call(&["run", "--yes"]).says("(request_id req_");
        shop.call(&["status"]).says("(request_id req_");

        let shop = Shop::with(1, target, "");
        shop.sandbox
            .switch(|it| (it.latency_ms, it.poll_status) = (1, Some(401)));
        shop.call(&["run", "--yes"])
            .exits(3)
            .says("(request_id req_")
            .says("second stack");
    }
}

#[test]
fn verbose_logs_each_call_and_no_secret() {
    let shop = Shop::with(2, MODEL, "");
    shop.write_photo("photo.png", "a photo");
    let item = "[item]\nimage_urls = [\"{{ 'photo.png' | upload }}\"]";
    shop.edit("renderonce.toml", "[item]", item);
    shop.edit("renderonce.toml", "download = false", "");
    let Ran { stdout, stderr, .. } = shop.call(&["run", "--yes", "--json", "--verbose"]).exits(0);
    assert!(stdout.starts_with('{') && !stdout.contains("call: "));

    let log = stderr.split_whitespace().collect::<Vec<_>>().join(" ");
    let count = |call: &str| log.matches(&format!("call: {call}")).count() as u64;
    let bill = shop.sandbox.bill();
    assert_eq!((bill.submits, bill.uploads, bill.downloads), (2, 1, 2));
    assert_eq!(count("POST /v1/image-router/generate under "), bill.submits);
    assert_eq!(count("POST /v1/open/estimate: HTTP 200"), bill.estimates);
    assert_eq!(count("PUT a file at 127.0.0.1: HTTP 200"), bill.uploads);
    assert_eq!(count("GET a file at 127.0.0.1: HTTP 200"), bill.downloads);
    // An upload's URL lets anyone write there, and no URL of that host is needed.
    let media_host = shop.sandbox.media_url().replace("http://", "");
    assert!(
        !log.contains(API_KEY) && !log.contains(&media_host),
        "{log}"
    );
    assert!(!shop.call(&["plan"]).stderr.contains("call: "));
}

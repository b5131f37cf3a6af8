use std::io::{Cursor, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use renderonce_sandbox::{Bill, Render};
use serde_json::json;

use crate::support::{
    CREATE, IMAGE, chunk, client, download, get, image, post, read, sha256, start, text, upload,
};

#[test]
fn a_blank_header_is_billed_again_and_an_unprintable_one_gets_400() {
    let server = start(None, json!({})).unwrap();
    for (key, status) in [("", 202), (" ", 202), ("a\tb", 400), ("é", 400)] {
        assert_eq!(
            read(post(&server.url(), IMAGE, key, &image("a"))).0,
            status,
            "{key:?}"
        );
    }
    assert_eq!((server.bill().renders, server.bill().paid_twice), (2, 1));
}

#[test]
fn either_header_carries_the_api_key_but_not_both() {
    let server = start(None, json!({})).unwrap();
    let bare = || client().get(format!("{}/v1/balance", server.url()));
    assert_eq!(read(bare().bearer_auth("k")).0, 200);
    assert_eq!(read(bare().header("x-api-key", "k")).0, 200);
    assert_eq!(
        read(bare().header("x-api-key", "k").bearer_auth("k")).0,
        401
    );
    assert_eq!(read(bare().bearer_auth("")).0, 401);
    assert_eq!(read(bare().basic_auth("k", Some("k"))).0, 401);
}

#[test]
fn a_lost_answer_is_billed_and_not_one_byte_of_it_arrives() {
    let server = start(None, json!({"lose_answer_rate": 1})).unwrap();
    let body = image("a").to_string();
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let head = format!(
        "POST {IMAGE} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer secret\r\nidempotency-key: k"
    );
    write!(
        stream,
        "{head}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap(), 0);
    assert_eq!(server.bill().renders, 1);
    server.switch(|switches| switches.lose_answer_rate = 0.0);
    assert_eq!(
        read(post(&server.url(), IMAGE, "k", &image("a"))).1["data"]["idempotency_hit"],
        true
    );
}

#[test]
fn a_delayed_submit_is_billed_before_it_is_answered_and_holds_up_nothing_else() {
    let server = start(None, json!({"answer_delay_ms": 600_000})).unwrap();
    let request = post(&server.url(), IMAGE, "k", &image("a"));
    let waiting = std::thread::spawn(move || request.send());
    while read(get(&server.url(), "/v1/jobs")).1["data"]["jobs"] == json!([]) {
        assert!(!waiting.is_finished());
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(server.bill().renders, 1);
    drop(server);
    assert!(waiting.join().unwrap().is_err());
}

#[test]
fn a_picture_is_a_png_of_the_stated_size_and_checksum_that_shows_its_item() {
    let server = start(None, json!({})).unwrap();
    let long = "Überlänge 日本 ".repeat(40) + &"x".repeat(500);
    read(post(
        &server.url(),
        CREATE,
        "k",
        &chunk(1, &["Red mug", "Blue mug", "Red mug", &long, ""]),
    ));
    let mut tops = Vec::new();
    for render in server.renders() {
        let run = read(get(
            &server.url(),
            &format!("/v1/format-runs/{}", render.id),
        ))
        .1;
        let artifact = &run["data"]["artifacts"][0];
        assert_eq!(artifact["url"], json!(render.url));
        assert!(text(&artifact["url"]).starts_with(&server.media_url()));
        let file = download(text(&artifact["url"]));
        let checksum = sha256(&file);
        assert_eq!(
            (&artifact["size_bytes"], &artifact["checksum_sha256"]),
            (&json!(file.len()), &json!(checksum))
        );
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).unwrap();
        // Without the foot, where the id is.
        pixels.truncate(pixels.len() * 3 / 4);
        tops.push(pixels);
    }
    assert!(tops[0] == tops[2] && tops[0] != tops[1] && tops[0] != tops[4]);
    assert_eq!(
        (server.bill().downloads, server.bill().keys_at_media_host),
        (5, 0)
    );
}

#[test]
fn a_cut_download_breaks_off_after_its_first_half() {
    let server = start(None, json!({"cut_download_rate": 1})).unwrap();
    read(post(&server.url(), IMAGE, "k", &image("a")));
    let url = server.renders().remove(0).url.unwrap();
    let mut response = client().get(&url).send().unwrap();
    let (promised, mut got) = (response.content_length(), Vec::new());
    assert!(response.read_to_end(&mut got).is_err());
    server.switch(|switches| switches.cut_download_rate = 0.0);
    let whole = download(&url);
    assert_eq!(
        (promised, got.as_slice()),
        (Some(whole.len() as u64), &whole[..whole.len() / 2])
    );
}

#[test]
fn the_media_host_counts_api_keys_and_serves_no_api() {
    let server = start(None, json!({})).unwrap();
    assert_ne!(server.url(), server.media_url());
    assert_eq!(
        get(&server.media_url(), "/v1/balance")
            .send()
            .unwrap()
            .status(),
        404
    );
    client()
        .get(server.media_url())
        .header("x-api-key", "k")
        .send()
        .unwrap();
    client().get(server.media_url()).send().unwrap();
    assert_eq!(server.bill().keys_at_media_host, 2);
}

#[test]
fn an_upload_must_match_its_offer_and_gets_a_url_of_its_own() {
    let server = start(None, json!({})).unwrap();
    let (first, second) = (
        upload(&server.url(), "hello"),
        upload(&server.url(), "hello"),
    );
    assert_ne!(first["public_url"], second["public_url"]);
    let signed = text(&first["upload_url"]);
    let unsigned = signed.split_once('?').unwrap().0;
    for (url, content_type, body) in [
        (signed, "image/png", "other"),
        (signed, "text/plain", "longer"),
        (unsigned, "text/plain", "other"),
    ] {
        let put = client()
            .put(url)
            .header("content-type", content_type)
            .body(body);
        assert_eq!(put.send().unwrap().status(), 403);
    }
    assert_eq!(download(text(&first["public_url"])), b"hello");
    assert_eq!(server.bill().uploads, 2);
    let empty = json!({"content_type": "text/plain", "size_bytes": 0});
    assert_eq!(
        read(post(
            &server.url(),
            "/v1/files/generate-upload-url",
            "",
            &empty
        ))
        .0,
        400
    );
}

#[test]
fn the_sandbox_has_routes_of_its_own_that_need_no_key() {
    let server = start(None, json!({"seed": 7})).unwrap();
    let url = |name: &str| format!("{}/sandbox/{name}", server.url());
    let switch = |body: &'static str| read(client().post(url("switches")).body(body));
    let (status, now) = switch(r#"{"price_usd": "1.50"}"#);
    assert_eq!(
        (status, &now["seed"], &now["price_usd"]),
        (200, &json!(7), &json!("1.50"))
    );
    for (body, named) in [
        (r#"{"price_usd": "9", "fail_rate": 2}"#, "`fail_rate`"),
        (r#"{"price_usd": "9", "seed": "x"}"#, "`seed`"),
        (r#"{"latency": 5}"#, "`latency`"),
        ("[]", "JSON object"),
    ] {
        let (status, reply) = switch(body);
        assert!(
            status == 400 && text(&reply["error"]["message"]).contains(named),
            "{reply}"
        );
    }
    read(post(&server.url(), CREATE, "k", &chunk(1, &["a"])));
    let bill: Bill = serde_json::from_value(read(client().get(url("bill"))).1).unwrap();
    let renders: Vec<Render> =
        serde_json::from_value(read(client().get(url("renders"))).1).unwrap();
    assert_eq!((bill.usd_micros, renders.len()), (1_500_000, 1));
    assert_eq!((bill, renders), (server.bill(), server.renders()));
}

#[test]
fn a_file_is_served_in_ranges() {
    let server = start(None, json!({})).unwrap();
    let offer = upload(&server.url(), "0123456789");
    for (range, status, content_range, body) in [
        ("bytes=2-4", 206, Some("bytes 2-4/10"), Some("234")),
        ("bytes=8-", 206, Some("bytes 8-9/10"), Some("89")),
        ("bytes=-3", 206, Some("bytes 7-9/10"), Some("789")),
        ("bytes=9-99", 206, Some("bytes 9-9/10"), Some("9")),
        ("bytes=10-", 416, Some("bytes */10"), None),
        ("bytes=0-1,4-5", 200, None, Some("0123456789")),
        ("lines=1-2", 200, None, Some("0123456789")),
    ] {
        let request = client()
            .get(text(&offer["public_url"]))
            .header("range", range);
        let response = request.send().unwrap();
        let header = response.headers().get("content-range");
        let header = header.map(|value| value.to_str().unwrap());
        assert_eq!(
            (response.status().as_u16(), header),
            (status, content_range),
            "{range}"
        );
        if let Some(body) = body {
            assert_eq!(response.text().unwrap(), body);
        }
    }
}

#[test]
fn a_client_that_follows_redirects_takes_the_sign_in_page_for_success() {
    let server = start(None, json!({"redirect_uploads": true})).unwrap();
    let offer = upload(&server.url(), "hello");
    let public = client().get(text(&offer["public_url"])).send().unwrap();
    assert_eq!((public.status().as_u16(), server.bill().uploads), (404, 0));
}

#[test]
fn a_slow_estimate_is_counted_before_it_is_answered() {
    let server = start(None, json!({"estimate_delay_ms": 600_000})).unwrap();
    let request = post(&server.url(), "/v1/open/estimate", "", &image("a"));
    let waiting = std::thread::spawn(move || request.send());
    while server.bill().estimates == 0 {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(read(post(&server.url(), IMAGE, "k", &image("a"))).0, 202);
    drop(server);
    assert!(waiting.join().unwrap().is_err());
}

#[tokio::test]
async fn a_server_starts_and_stops_inside_a_runtime() {
    let server = start(None, json!({})).unwrap();
    assert_eq!(server.bill(), Bill::default());
}

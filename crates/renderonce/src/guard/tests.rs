//! Requests are written by hand, because an HTTP client would tidy what these tests get wrong.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use renderonce_sandbox::{Server, Switches};
use serde_json::{Value, json};

const SUBMIT: &str = "POST /v1/image-router/generate";
const BODY: &str = r#"{"model":"gpt-image-2","prompt":"a mug"}"#;
const KEY: &str = "idempotency-key: k\r\n";

fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn sandbox() -> Server {
    Server::start(([127, 0, 0, 1], 0).into(), None, Switches::default()).unwrap()
}

/// A service that gives one reply, and hands back the head of the request that it got.
fn canned(reply: String) -> (String, JoinHandle<String>) {
    let listener = listener();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let mut head = String::new();
        while stream.read_line(&mut head).unwrap() > 2 {}
        stream.read_exact(&mut [0; BODY.len()]).unwrap();
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
        head
    });
    (url, service)
}

struct Guard {
    address: SocketAddr,
    log: Receiver<String>,
}

struct Reply {
    status: u16,
    head: String,
    body: Value,
}

impl Guard {
    fn start(origin: &str, derive: Option<&str>) -> Self {
        let (listener, origin) = (listener(), origin.parse().unwrap());
        let address = listener.local_addr().unwrap();
        let derive = derive.map(str::to_owned);
        let (sender, log) = mpsc::channel();
        thread::spawn(move || {
            super::serve(listener, &origin, derive, move |line| {
                drop(sender.send(line.to_owned()))
            })
        });
        Self { address, log }
    }

    fn send(&self, call: &str, headers: &str, body: &str) -> Reply {
        let mut stream = TcpStream::connect(self.address).unwrap();
        let common = format!(
            "authorization: Bearer secret\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        write!(stream, "{call} HTTP/1.1\r\n{headers}{common}\r\n\r\n{body}").unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            body: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    fn logged(&self) -> String {
        self.log.try_iter().collect::<Vec<_>>().join("\n")
    }
}

#[test]
fn a_submit_with_a_valid_key_passes_and_is_paid_once() {
    let service = sandbox();
    service.switch(|switches| switches.writes_per_window = Some(120));
    let guard = Guard::start(&service.url(), None);
    let first = guard.send(SUBMIT, KEY, BODY);
    assert_eq!(first.status, 202);
    assert!(first.head.contains("ratelimit-remaining: 119"));
    assert_eq!(
        guard.send(SUBMIT, KEY, BODY).body["data"]["idempotency_hit"],
        true
    );
    assert_eq!(
        guard.send(SUBMIT, KEY, "{}").body["error"]["code"],
        "idempotency_conflict"
    );
    assert_eq!((service.bill().renders, guard.logged()), (1, String::new()));
    assert_eq!(service.renders()[0].key.as_deref(), Some("k"));
}

#[test]
fn a_submit_without_one_valid_key_is_refused_and_logged() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), None);
    for (headers, reason) in [
        ("", "missing"),
        ("idempotency-key:\r\n", "blank"),
        ("Idempotency-Key:  \t \r\n", "blank"),
        ("idempotency-key: k\r\nidempotency-key: k\r\n", "repeated"),
        ("idempotency-key: a\tb\r\n", "printable"),
        ("idempotency-key: é\r\n", "printable"),
        (&format!("idempotency-key: {}\r\n", "k".repeat(256)), "255"),
        // It would be dropped on the way.
        (
            "connection: idempotency-key\r\nidempotency-key: k\r\n",
            "missing",
        ),
    ] {
        let reply = guard.send(SUBMIT, headers, BODY);
        let error = &reply.body["error"];
        assert_eq!(
            (reply.status, &error["code"], &error["retryable"]),
            (400, &json!("invalid_request"), &json!(false))
        );
        assert!(
            error["message"].as_str().unwrap().contains(reason),
            "{error}"
        );
        let line = guard.logged();
        assert!(
            line.starts_with(&format!("refused {SUBMIT}: ")) && line.contains(reason),
            "{line}"
        );
    }
    assert_eq!(service.bill().submits, 0);
}

#[test]
fn the_log_holds_no_secret_and_no_terminal_escape() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), Some("shop"));
    let call = "POST /v1/\u{9b}31m?token=secret";
    assert_eq!(
        guard.send(call, "", r#"{"secret": 1, "secret": 2}"#).status,
        400
    );
    let line = guard.logged();
    assert!(
        line.starts_with(r"refused POST /v1/\u{9b}31m: ") && !line.contains("secret"),
        "{line}"
    );
}

#[test]
fn reads_and_free_posts_need_no_key() {
    for derive in [None, Some("shop")] {
        let service = sandbox();
        let guard = Guard::start(&service.url(), derive);
        let upload = r#"{"content_type":"image/png","size_bytes":1}"#;
        for (call, body, status) in [
            ("GET /v1/jobs?limit=1", "", 200),
            ("GET /v1/jobs?limit=0", "", 400),
            ("GET /v1/open/catalog/sume%2Fauto", "", 200),
            ("POST /v1/open/estimate?a=1", BODY, 200),
            ("POST /v1/x/../files/generate-upload-url", upload, 200),
            ("POST /v1/jobs/job_1/cancel", "", 404),
            ("POST /v1/format-runs/run_1/cancel", "", 404),
        ] {
            assert_eq!(guard.send(call, "", body).status, status, "{call}");
        }
        assert_eq!(guard.logged(), "");
    }
}

#[test]
fn any_other_post_is_a_submit() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), None);
    for path in [
        "/v1/formats/acme/cancel/bulk-runs",
        "/v1/not-yet-invented",
        "/v1/open/estimate/",
        "/v1/open/estimate/../../image-router/generate",
        "/v1/open/estimate/%2e%2e/%2E%2E/image-router/generate",
        "/v1/image-router/generate?/v1/open/estimate",
        "/v1/jobs/../cancel",
        "/v1/jobs/a%2Fb/cancel",
    ] {
        assert_eq!(
            guard.send(&format!("POST {path}"), "", BODY).status,
            400,
            "{path}"
        );
        assert!(guard.logged().contains("missing"), "{path}");
    }
    assert_eq!(
        guard
            .send("post /v1/image-router/generate", "", BODY)
            .status,
        405
    );
    assert_eq!(service.bill().submits, 0);
}

#[test]
fn derive_replaces_any_key_by_the_job_key_of_the_body() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), Some("shop"));
    let respelt = r#"{ "prompt": "a mug", "model": "gpt-image-2" }"#;
    for (headers, body) in [
        ("", BODY),
        (KEY, respelt),
        ("idempotency-key:\r\nidempotency-key: é\r\n", BODY),
    ] {
        assert!(guard.send(SUBMIT, headers, body).status < 300);
    }
    assert_eq!(
        guard.send(SUBMIT, KEY, &BODY.replace("mug", "cup")).status,
        202
    );
    for body in ["", "[]", "\"text\"", "{", "prompt=a"] {
        assert_eq!(guard.send(SUBMIT, KEY, body).status, 400, "{body}");
    }
    let key = renderonce_keys::job_key("shop", &serde_json::from_str(BODY).unwrap()).unwrap();
    assert_eq!(service.renders()[0].key.as_deref(), Some(key.as_str()));
    assert_eq!((service.bill().renders, service.bill().submits), (2, 4));
}

#[test]
fn nothing_goes_anywhere_but_to_the_origin() {
    let (service, other) = (sandbox(), sandbox());
    let (url, guard) = (other.url(), Guard::start(&service.url(), None));
    let authority = url.trim_start_matches("http://");
    let headers = format!("host: {authority}\r\n{KEY}");
    let path = "/v1/image-router/generate";
    assert_eq!(
        guard
            .send(&format!("POST {url}{path}"), &headers, BODY)
            .status,
        202
    );
    assert_eq!(
        guard
            .send(&format!("POST //{authority}{path}"), &headers, BODY)
            .status,
        404
    );
    assert_eq!(
        guard
            .send(&format!("CONNECT {authority}"), &headers, "")
            .status,
        405
    );

    let (origin, redirector) = canned(format!(
        "HTTP/1.1 307 x\r\nlocation: {url}{path}\r\ncontent-length: 0\r\n\r\n"
    ));
    let guard = Guard::start(&format!("{origin}/base/"), None);
    assert_eq!(guard.send("POST /../v1/a?b=c", &headers, BODY).status, 307);
    let head = redirector.join().unwrap();
    assert!(
        head.starts_with("POST /base/v1/a?b=c HTTP/1.1\r\n"),
        "{head}"
    );
    assert!(
        head.contains("authorization: Bearer secret") && !head.contains(authority),
        "{head}"
    );
    assert_eq!((service.bill().submits, other.bill().submits), (1, 0));
}

#[test]
fn a_failure_after_sending_does_not_look_like_a_refusal() {
    let service = sandbox();
    service.switch(|switches| switches.lose_answer_rate = 1.0);
    let (broken_off, _) = canned("HTTP/1.1 202 x\r\ncontent-length: 100\r\n\r\n{".to_owned());
    for origin in [service.url(), broken_off] {
        let guard = Guard::start(&origin, None);
        let Reply { status, body, .. } = guard.send(SUBMIT, KEY, BODY);
        assert_eq!(
            (status, &body["error"]["code"], &body["error"]["retryable"]),
            (502, &json!("outcome_unknown"), &json!(true))
        );
        assert!(guard.logged().starts_with("could not relay"));
    }
    assert_eq!(service.bill().renders, 1);
}

#[test]
fn a_service_out_of_reach_is_a_502() {
    // Bound and not listening, so the port stays ours and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let guard = Guard::start(&format!("http://{}", closed.local_addr().unwrap()), None);
    let reply = guard.send(SUBMIT, KEY, BODY);
    assert_eq!(
        (reply.status, &reply.body["error"]["code"]),
        (502, &json!("service_unreachable"))
    );
}

#[test]
fn too_large_a_body_is_refused() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), None);
    assert_eq!(
        guard
            .send(SUBMIT, KEY, &" ".repeat(super::REQUEST_BYTES_MAX + 1))
            .status,
        413
    );
    assert_eq!(service.bill().submits, 0);
}

#[test]
fn a_placeholder_is_no_key() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), None);
    let status = |key| {
        guard
            .send(SUBMIT, &format!("idempotency-key: {key}\r\n"), BODY)
            .status
    };
    for key in [
        "undefined",
        "null",
        "NULL",
        "None",
        "\"null\"",
        "\"\"",
        "''",
        "[object Object]",
        "{{key}}",
        "bf26-{{ $json.sku }}",
        "${KEY}",
    ] {
        assert_eq!(status(key), 400, "{key}");
        assert!(guard.logged().contains("placeholder"), "{key}");
    }
    assert_eq!(service.bill().submits, 0);
    for key in ["nullify", "A100-undefined", "0", r#"{"a":{"b":1}}"#] {
        assert_eq!(status(key), 202, "{key}");
    }
}

#[test]
fn derive_keeps_routes_apart_and_the_keys_of_routers_and_formats_as_they_were() {
    let service = sandbox();
    let guard = Guard::start(&service.url(), Some("shop"));
    let video = r#"{"video_url":"https://shop.example/a.mp4"}"#;
    let calls = [
        ("/v1/video-captions", video, "shop /v1/video-captions"),
        (
            "/v1/video-upscale-1.0/upscale",
            video,
            "shop /v1/video-upscale-1.0/upscale",
        ),
        (
            "/v1/video-router/generate",
            r#"{"model":"kling-3"}"#,
            "shop",
        ),
        (
            "/v1/music-router/generate",
            r#"{"model":"sandbox-music","prompt":"a"}"#,
            "shop",
        ),
        (
            "/v1/formats/acme/promo/bulk-runs",
            r#"{"concurrency":1,"items":[{}]}"#,
            "shop",
        ),
    ];
    for (path, body, _) in calls.repeat(2) {
        assert!(
            guard.send(&format!("POST {path}"), "", body).status < 300,
            "{path}"
        );
    }
    let keys = calls.map(|(_, body, namespace)| {
        let key = renderonce_keys::job_key(namespace, &serde_json::from_str(body).unwrap());
        key.unwrap().to_string()
    });
    let billed: Vec<_> = service
        .renders()
        .into_iter()
        .filter_map(|render| render.key)
        .collect();
    assert_eq!(billed, keys);
}

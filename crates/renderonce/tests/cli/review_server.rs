//! Whom the review's server answers, and what it serves. `checks/review.py` tries its page.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};
use url::Url;

use crate::database::Database;
use crate::shop::{FORMAT, Ran, Shop};

struct Served {
    process: Child,
    port: u16,
    /// The token between two slashes.
    root: String,
}

struct Reply {
    status: u16,
    head: String,
    body: Vec<u8>,
}

impl Reply {
    #[track_caller]
    fn has(&self, header: &str) {
        assert!(self.head.contains(header), "no {header} in {}", self.head);
    }
}

impl Served {
    /// With no API key.
    fn start(shop: &Shop, more: &[&str]) -> Self {
        let mut command = shop.command(&[&["review"], more].concat());
        let mut process = command.env_remove("SUME_API_KEY").spawn().unwrap();
        let url = Url::parse(&first_line(process.stdout.as_mut())).unwrap();
        assert_eq!(url.host_str(), Some("127.0.0.1"));
        Self {
            process,
            port: url.port().unwrap(),
            root: url.path().to_owned(),
        }
    }

    /// Whatever `headers` say, the request goes to this server. In HTTP/1.0 no reply is chunked.
    fn send(&self, start: &str, headers: &str, body: &str) -> Reply {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let length = body.len();
        let request =
            format!("{start} HTTP/1.0\r\n{headers}content-length: {length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let end = reply.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        let body = reply.split_off(end + 4);
        let head = String::from_utf8(reply).unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, head, body }
    }

    fn host(&self) -> String {
        format!("host: 127.0.0.1:{}\r\n", self.port)
    }

    fn get(&self, path: &str, more: &str) -> Reply {
        let start = format!("GET {}{path}", self.root);
        self.send(&start, &(self.host() + more), "")
    }

    fn post(&self, headers: &str, call: &Value) -> Reply {
        let start = format!("POST {}api", self.root);
        self.send(&start, headers, &call.to_string())
    }

    fn first_card(&self) -> Value {
        let reply = self.post(&self.host(), &json!({"cards": {"edition": 0, "rows": [0]}}));
        serde_json::from_slice::<Value>(&reply.body).unwrap()["cards"][0].take()
    }

    fn rejection(&self) -> Value {
        let take_id = &self.first_card()["takes"][0]["id"];
        let decision = json!({"id": "S000", "take_id": take_id, "verdict": "rejected"});
        json!({"decide": {"decisions": [decision]}})
    }

    fn first_render(&self) -> String {
        href(&self.first_card()["takes"][0]["files"][0])
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn first_line(stream: Option<impl Read>) -> String {
    let mut lines = BufReader::new(stream.unwrap()).lines();
    lines.next().unwrap().unwrap()
}

fn href(media: &Value) -> String {
    media["href"].as_str().unwrap().to_owned()
}

/// Two rows, whose renders are downloaded.
fn rendered() -> Shop {
    let shop = Shop::new(2);
    shop.edit("renderonce.toml", "download = false", "");
    assert_eq!(shop.pay(), 2);
    shop
}

#[test]
fn every_request_needs_the_token_of_this_start() {
    let shop = rendered();
    let (served, other) = (Served::start(&shop, &[]), Served::start(&shop, &[]));
    let (file, rejection) = (served.first_render(), served.rejection().to_string());
    let small = format!("{file}/small");
    let cut = format!("{}/", &served.root[..32]);
    for root in ["/", "//", &cut, &other.root] {
        for (method, path) in [
            ("GET", ""),
            ("GET", &file),
            ("GET", &small),
            ("POST", "api"),
        ] {
            let start = format!("{method} {root}{path}");
            let reply = served.send(&start, &served.host(), &rejection);
            assert_eq!(reply.status, 403, "{start}");
            assert!(!String::from_utf8_lossy(&reply.body).contains(&served.root));
        }
    }
    assert_eq!(shop.results()[0]["status"], "done");

    let page = served.get("", "");
    assert_eq!(page.status, 200);
    page.has("referrer-policy: no-referrer");
    page.has("x-frame-options: DENY");
    let start = format!("GET {}", served.root.trim_end_matches('/'));
    let reply = served.send(&start, &served.host(), "");
    reply.has(&format!("location: {}", served.root));
}

#[test]
fn only_its_own_page_may_decide_and_that_spends_nothing() {
    let shop = rendered();
    let served = Served::start(&shop, &["--allow-host", "review.example"]);
    let (own, rejection) = (served.host(), served.rejection());
    for headers in [
        String::new(),
        "host: other.example\r\n".to_owned(),
        "host: localhost.other.example\r\n".to_owned(),
        "host: 192.0.2.1\r\n".to_owned(),
        "host: other.example\r\norigin: http://other.example\r\n".to_owned(),
        format!("{own}origin: https://other.example\r\n"),
        format!("{own}origin: http://127.0.0.1:1\r\n"),
        format!("{own}origin: null\r\n"),
    ] {
        assert_eq!(served.post(&headers, &rejection).status, 403, "{headers}");
    }
    assert_eq!(shop.results()[0]["status"], "done");

    for headers in [
        format!("{own}origin: http://127.0.0.1:{}\r\n", served.port),
        "host: localhost:8000\r\norigin: http://localhost:8000\r\n".to_owned(),
        "host: review.example\r\norigin: https://review.example\r\n".to_owned(),
        format!("{own}origin: https://review.example\r\n"),
    ] {
        assert_eq!(served.post(&headers, &rejection).status, 200, "{headers}");
    }
    assert_eq!(shop.results()[0]["status"], "again");
    assert_eq!(shop.sandbox.bill().submits, 1);
    assert_eq!(shop.pay(), 1);
}

#[test]
fn its_decisions_and_their_undoing_survive_a_lost_ledger() {
    let shop = rendered();
    shop.edit("catalog.csv", "Item 0,", "Edited,");
    for (undoes, status, verdict) in [
        (true, "changed", json!(null)),
        (false, "done", json!("approved")),
    ] {
        let served = Served::start(&shop, &[]);
        let mut keep = served.rejection();
        keep["decide"]["decisions"][0]["verdict"] = json!("approved");
        let undo = undoes.then(|| json!({"undo": {"number": 1}}));
        for call in [keep].iter().chain(&undo) {
            assert_eq!(served.post(&served.host(), call).status, 200);
        }
        drop(served);
        shop.remove(".renderonce");
        shop.json(&["ledger", "recover"]);
        let row = &shop.results()[0];
        assert_eq!(
            (&row["status"], &row["verdict"]),
            (&json!(status), &verdict)
        );
    }
}

#[test]
fn a_call_with_one_bad_decision_stores_none() {
    let shop = rendered();
    let served = Served::start(&shop, &[]);
    let good = served.rejection()["decide"]["decisions"][0].take();
    for (member, value) in [
        ("id", json!("S404")),
        ("id", json!("S001")),
        ("verdict", json!("maybe")),
        ("reason", json!("x".repeat(2_001))),
    ] {
        let mut bad = good.clone();
        bad[member] = value;
        let call = json!({"decide": {"decisions": [good, bad]}});
        assert_eq!(served.post(&served.host(), &call).status, 400, "{member}");
    }
    assert_eq!(shop.pay(), 0);
}

#[test]
fn it_serves_renders_by_range_and_no_other_file() {
    let shop = rendered();
    let served = Served::start(&shop, &[]);
    let (name, path) = (served.first_render(), shop.results()[0]["files"][0].take());
    let path = path.as_str().unwrap();
    let bytes = fs::read(shop.path(path)).unwrap();
    let size = bytes.len();
    for (range, status, part) in [
        ("2-5".to_owned(), 206, 2..6),
        ("10-".to_owned(), 206, 10..size),
        ("-4".to_owned(), 206, size - 4..size),
        (format!("0-{}", size * 2), 206, 0..size),
        ("0-1,4-5".to_owned(), 200, 0..size),
        ("x".to_owned(), 200, 0..size),
        (format!("{size}-"), 416, 0..0),
    ] {
        let reply = served.get(&name, &format!("range: bytes={range}\r\n"));
        assert_eq!(reply.status, status, "{range}");
        assert!(reply.body == bytes[part.clone()], "{range}");
        match status {
            206 => reply.has(&format!("bytes {}-{}/{size}", part.start, part.end - 1)),
            416 => reply.has(&format!("bytes */{size}")),
            _ => reply.has("content-type: image/png"),
        }
    }
    for other in [
        path,
        "renderonce.toml",
        "../renderonce.toml",
        "files/renderonce.toml",
        "files/..%2Frenderonce.toml",
        "files/.renderonce%2Fledger.sqlite/small",
        &format!("{name}/../../catalog.csv"),
    ] {
        assert_eq!(served.get(other, "").status, 404, "{other}");
    }
}

#[test]
fn a_large_photo_has_a_small_copy_and_no_source_can_run_a_script() {
    let shop = Shop::with(1, FORMAT, "");
    let mut random = fastrand::Rng::with_seed(1);
    let photo = image::GrayImage::from_fn(960, 720, |_, _| image::Luma([random.u8(..)]));
    photo.save(shop.path("photo.png")).unwrap();
    shop.write("logo.svg", "<svg><script>1</script></svg>");
    shop.write("notes.html", "<script>1</script>");
    let files =
        ["photo.png", "logo.svg", "notes.html"].map(|it| format!("{{{{ '{it}' | upload }}}}"));
    let item = format!("[item]\ninput.files = {files:?}");
    shop.edit("renderonce.toml", "[item]", &item);

    let served = Served::start(&shop, &[]);
    let uploads = served.first_card()["uploads"].take();
    let upload = |name: &str| {
        let mut all = uploads.as_array().unwrap().iter();
        all.find(|it| it["name"] == name).unwrap()
    };
    let small = served.get(&(href(upload("photo.png")) + "/small"), "");
    let small = image::load_from_memory(&small.body).unwrap();
    assert_eq!((small.width(), small.height()), (480, 360));
    for end in ["", "/small"] {
        let logo = served.get(&(href(upload("logo.svg")) + end), "");
        logo.has("content-type: image/svg+xml");
        logo.has("content-security-policy: default-src 'none'");
    }
    assert_eq!(upload("notes.html")["href"], Value::Null);
}

#[test]
fn off_loopback_it_asks_for_tls_and_a_taken_port_is_named() {
    let shop = Shop::new(1);
    let mut served = Served::start(&shop, &["--listen", "0.0.0.0:0"]);
    // It has said all that it says at the start by the time that it answers.
    assert_eq!(served.get("", "").status, 200);
    let taken = format!("127.0.0.1:{}", served.port);
    shop.call(&["review", "--listen", &taken])
        .exits(1)
        .says(&format!("cannot listen on {taken}"));

    served.process.kill().unwrap();
    let stderr = std::io::read_to_string(served.process.stderr.take().unwrap()).unwrap();
    let (code, stdout) = (None, String::new());
    Ran {
        code,
        stdout,
        stderr,
    }
    .says("It needs a proxy with TLS in front");
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_teams_ledger_gets_the_decisions_and_the_page_never_has_its_address() {
    let (shop, database) = (Shop::new(2), Database::new());
    let url = database.pooled("postgres");
    let ledger = ["--ledger", url.as_str()];
    assert_eq!(shop.pay_with(&ledger, 0), 2);
    let served = Served::start(&shop, &ledger);
    assert_eq!(served.post(&served.host(), &served.rejection()).status, 200);
    assert_eq!(shop.pay_with(&ledger, 0), 1);

    let query = json!({"words": [], "ids": [], "filter": "all"});
    let list = served.post(&served.host(), &json!({"list": {"query": query}}));
    for text in [
        String::from_utf8(list.body).unwrap(),
        shop.read("out/gallery.html"),
    ] {
        assert!(text.contains(r#""ledger_is_remote":true"#));
        assert!(!text.contains(&url.path()[1..]));
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_the_media_folder_is_not_followed() {
    let shop = Shop::with(1, FORMAT, "");
    shop.edit("renderonce.toml", "download = false", "");
    assert_eq!(shop.pay(), 1);
    let served = Served::start(&shop, &[]);
    let (name, file) = (
        served.first_render(),
        shop.path(shop.results()[0]["files"][0].as_str().unwrap()),
    );
    assert_eq!(served.get(&name, "").status, 200);

    shop.write(
        "secret",
        vec![b'x'; file.metadata().unwrap().len() as usize],
    );
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(shop.path("secret"), &file).unwrap();
    assert_eq!(served.get(&name, "").status, 404);
    assert_eq!(
        served.first_card()["takes"][0]["files"][0]["is_remote"],
        true
    );
}

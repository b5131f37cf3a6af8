//! The guard as a process, with callers and a reader of its log that do not keep up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::Duration;

use crate::shop::{Shop, wait_until};

const BODY: &str = r#"{"model":"gpt-image-2","prompt":"a mug"}"#;

struct Guard {
    process: Child,
    address: String,
}

impl Guard {
    fn start(shop: &Shop, more: &[&str]) -> Self {
        let mut process = shop.spawn(&[&["guard", "--listen", "127.0.0.1:0"], more].concat());
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        let address = url.trim().trim_start_matches("http://").to_owned();
        Self { process, address }
    }

    fn open(&self, start: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // Only so that a guard that hangs fails the test.
        stream
            .set_read_timeout(Some(Duration::from_secs(100)))
            .unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        stream
    }

    fn submit(&self, key: &str) -> TcpStream {
        self.open(&format!(
            "POST /v1/image-router/generate HTTP/1.1\r\nauthorization: Bearer secret\r\n\
             idempotency-key: {key}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{BODY}",
            BODY.len()
        ))
    }

    /// More refusals than a pipe and the guard's own queue hold between them.
    fn flood_the_log(&self) {
        for _ in 0..2500 {
            assert_eq!(status(self.submit("undefined")), "400");
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The reply's status, once the connection has closed. It is empty if there was no reply.
fn status(mut stream: TcpStream) -> String {
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply.split(' ').nth(1).unwrap_or_default().to_owned()
}

#[test]
fn stalled_callers_make_way_but_not_one_that_waits_for_the_service() {
    let shop = Shop::empty();
    let guard = Guard::start(&shop, &[]);
    shop.sandbox
        .switch(|switches| switches.answer_delay_ms = 4000);
    let patient = guard.submit("slow");
    wait_until("a submit", || shop.sandbox.bill().renders == 1);
    shop.sandbox.switch(|switches| switches.answer_delay_ms = 0);

    // More than the guard serves at once, and fewer than this process may have open.
    let half_a_request = "POST /v1/a HTTP/1.1\r\ncontent-length: 9\r\n\r\n{";
    let stalled: Vec<_> = (0..450).map(|_| guard.open(half_a_request)).collect();
    assert_eq!(status(guard.submit("quick")), "202");
    assert_eq!(status(patient), "202");
    // One that had merely run out of time for its body would have got a 408 first.
    let is_closed_in_silence = |stream: &&TcpStream| {
        stream.set_nonblocking(true).unwrap();
        matches!(stream.peek(&mut [0]), Ok(0))
    };
    assert!(stalled.iter().filter(is_closed_in_silence).count() >= 50);
}

#[test]
#[ignore = "takes half a minute"]
fn an_idle_connection_is_closed() {
    let shop = Shop::empty();
    let guard = Guard::start(&shop, &[]);
    let (silent, kept_alive) = (
        guard.open(""),
        guard.open("GET /v1/open/catalog HTTP/1.1\r\n\r\n"),
    );
    assert_eq!(
        (status(silent), status(kept_alive)),
        ("".into(), "200".into())
    );
}

#[test]
fn a_log_that_is_not_read_holds_up_no_request_and_tells_what_it_left_out() {
    let shop = Shop::empty();
    let mut guard = Guard::start(&shop, &[]);
    guard.flood_the_log();
    assert_eq!(status(guard.submit("k")), "202");
    let log = BufReader::new(guard.process.stderr.take().unwrap());
    assert!(
        log.lines()
            .take(2500)
            .any(|line| line.unwrap().contains("left out"))
    );
}

#[cfg(unix)]
#[test]
fn it_stops_on_a_signal_whether_its_log_is_read_or_not() {
    for is_read in [true, false] {
        let shop = Shop::empty();
        let mut guard = Guard::start(&shop, &["--sandbox"]);
        assert_eq!(status(guard.submit("k")), "202");
        if !is_read {
            guard.flood_the_log();
        }
        let kill = format!("kill -TERM {}", guard.process.id());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        wait_until("its end", || guard.process.try_wait().unwrap().is_some());
        assert!(guard.process.wait().unwrap().success());
        let log = std::io::read_to_string(guard.process.stderr.take().unwrap()).unwrap();
        assert_eq!(log.contains("1 render for $0.06"), is_read);
    }
}

#[test]
fn key_check_passes_a_placeholder_with_a_warning() {
    let shop = Shop::empty();
    for (key, is_placeholder) in [
        ("undefined", true),
        ("null", true),
        ("\"\"", true),
        ("{{key}}", true),
        ("bf26-1", false),
    ] {
        let ran = shop.call(&["key", "check", "--json", key]).exits(0);
        assert_eq!(ran.json()["valid"], true);
        assert_eq!(ran.json()["warning"].is_string(), is_placeholder, "{key}");
        assert_eq!(ran.stderr.contains("warning: "), is_placeholder, "{key}");
    }
}

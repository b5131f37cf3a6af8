use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::support::{CREATE, IMAGE, chunk, download, get, image, post, read, start, text, upload};

const STATE_VARIABLE: &str = "SANDBOX_TEST_STATE";

#[test]
fn everything_outlives_a_restart_under_other_switches() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(
        Some(folder.path()),
        json!({"funds_usd": "1.50", "fail_matching": "bad", "running_jobs": 1}),
    )
    .unwrap();
    let url = server.url();
    let queue = read(post(&url, CREATE, "queue", &chunk(1, &["a", "bad"]))).1;
    let forgotten =
        read(post(&url, IMAGE, "forgotten", &image("a"))).1["data"]["request_id"].take();
    server.forget(text(&forgotten));
    assert_eq!(
        read(post(&url, CREATE, "poor", &chunk(1, &["b"; 9]))).0,
        402
    );
    server.switch(|switches| switches.latency_ms = 600_000);
    let jobs = ["b", "c", "d"]
        .map(|key| read(post(&url, IMAGE, key, &image(key))).1["data"]["request_id"].take());
    assert_eq!(
        read(post(
            &url,
            &format!("/v1/jobs/{}/cancel", text(&jobs[1])),
            "",
            &json!({})
        ))
        .0,
        200
    );
    let file = upload(&url, "hello");
    let picture = server.renders()[0].url.clone().unwrap();
    let (bytes, old_media) = (download(&picture), server.media_url());
    let (bill, renders) = (server.bill(), json!(server.renders()).to_string());
    drop(server);

    // With its earlier port taken, by this or by another test, the media host has to move.
    let _taken = TcpListener::bind(old_media.trim_start_matches("http://"));
    let server = start(
        Some(folder.path()),
        json!({"running_jobs": 1, "price_usd": "9"}),
    )
    .unwrap();
    let url = server.url();
    let moved = |text: &str| text.replace(&old_media, &server.media_url());
    assert_eq!(
        (server.bill(), json!(server.renders()).to_string()),
        (bill, moved(&renders))
    );
    assert_eq!(download(&moved(&picture)), bytes);
    assert_eq!(download(&moved(text(&file["public_url"]))), b"hello");
    assert_eq!(
        read(post(&url, CREATE, "queue", &chunk(1, &["a", "bad"]))).1["data"]["id"],
        queue["data"]["id"]
    );
    assert_eq!(
        read(post(&url, CREATE, "poor", &chunk(1, &["b"; 9]))).0,
        402
    );
    assert_eq!(
        read(get(&url, &format!("/v1/jobs/{}", text(&forgotten)))).0,
        404
    );
    assert!(
        !fs::read_to_string(folder.path().join("journal.jsonl"))
            .unwrap()
            .contains("secret")
    );
}

#[test]
fn the_media_host_comes_back_on_its_port() {
    let folder = tempfile::tempdir().unwrap();
    let media_url = || start(Some(folder.path()), json!({})).unwrap().media_url();
    let first = media_url();
    // Another test may hold the port for a moment.
    assert!((0..100).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        media_url() == first
    }));
}

#[test]
fn a_restart_does_not_meet_the_same_faults_again() {
    let folder = tempfile::tempdir().unwrap();
    let first_answer = |_| {
        let server = start(Some(folder.path()), json!({"busy_rate": 0.5})).unwrap();
        read(post(&server.url(), IMAGE, "", &image("a"))).0
    };
    let statuses: Vec<u16> = (0..12).map(first_answer).collect();
    assert!(
        statuses.contains(&202) && statuses.contains(&429),
        "{statuses:?}"
    );
}

#[test]
fn a_torn_last_line_is_dropped_and_a_damaged_one_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("journal.jsonl");
    let append = |bytes: &[u8]| {
        fs::File::options()
            .append(true)
            .open(&journal)
            .unwrap()
            .write_all(bytes)
            .unwrap()
    };
    for renders in 1..=3 {
        let server = start(Some(folder.path()), json!({})).unwrap();
        read(post(&server.url(), IMAGE, "", &image("a")));
        assert_eq!(server.bill().renders, renders);
        drop(server);
        append(br#"[17,{"accepted":{"ord"#);
    }
    append(b"\n");
    let error = start(Some(folder.path()), json!({})).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert!(
        error
            .to_string()
            .contains("line 8 of journal.jsonl is damaged"),
        "{error}"
    );
}

#[test]
#[ignore = "the process that the next test starts and kills"]
fn host() {
    let Some(state) = std::env::var_os(STATE_VARIABLE) else {
        return;
    };
    let server = start(Some(Path::new(&state)), json!({})).unwrap();
    println!("\n{}", server.url());
    // Ends with its parent, should that fail before the kill.
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_second_process_waits_and_takes_over_from_a_killed_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["state::host", "--exact", "--ignored", "--nocapture"])
        .env(STATE_VARIABLE, folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let url = lines.find(|line| line.starts_with("http://")).unwrap();

    let (sender, second) = mpsc::channel();
    let path = folder.path().to_owned();
    std::thread::spawn(move || sender.send(start(Some(&path), json!({})).unwrap()));
    assert!(second.recv_timeout(Duration::from_millis(200)).is_err());
    let queue = read(post(&url, CREATE, "k", &chunk(4, &["a", "b"]))).1;
    child.kill().unwrap();
    child.wait().unwrap();

    let server = second.recv().unwrap();
    assert_eq!(
        read(post(&server.url(), CREATE, "k", &chunk(4, &["a", "b"]))).1["data"]["id"],
        queue["data"]["id"]
    );
    assert_eq!((server.bill().renders, server.bill().replays), (2, 1));
}

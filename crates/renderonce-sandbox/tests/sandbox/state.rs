use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::support::{
    CREATE, IMAGE, chunk, client, download, get, image, post, read, sha256, start, text, upload,
};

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
fn a_folder_of_the_first_release_keeps_its_bill_keys_and_files() {
    let folder = tempfile::tempdir().unwrap();
    let journal = include_str!("../released/journal-1.jsonl");
    fs::write(folder.path().join("journal.jsonl"), journal).unwrap();
    fs::create_dir(folder.path().join("uploads")).unwrap();
    fs::write(folder.path().join("uploads/file_0b3b58e600000000"), "hello").unwrap();
    let server = start(Some(folder.path()), json!({})).unwrap();
    let (url, media) = (server.url(), server.media_url());
    assert_eq!(
        read(get(&url, "/sandbox/bill")).1,
        json!({"renders": 2, "paid_twice": 0, "refunded": 1, "usd_micros": 900_000, "submits": 3,
               "replays": 0, "rate_limited": 0, "queue_full": 0, "estimates": 0, "uploads": 1,
               "downloads": 2, "keys_at_media_host": 0, "most_jobs_at_once": 1, "most_queues_at_once": 1})
    );
    let picture = "3aae37a12d1f72375ee46311b4adee0f068ebc8792603b5db8cd98298a663f56";
    let video = "1571dbd98674fd169307bfc875af9a7303a8027058ea6e11bbd9e0406fa91963";
    for (path, checksum) in [
        ("run_489fc41b00000000/render.png", picture),
        ("job_8d541e7e00000002/render.png", video),
        ("job_8d541e7e00000002/poster.png", video),
    ] {
        assert_eq!(
            sha256(&download(&format!("{media}/artifacts/{path}"))),
            checksum
        );
    }
    let replay = read(post(&url, CREATE, "queue", &chunk(1, &["Red mug", "bad"])));
    assert_eq!(replay.1["data"]["idempotency_hit"], true);
    assert_eq!(
        read(post(&url, CREATE, "poor", &chunk(1, &["b"; 9]))).0,
        402
    );
    let photo = format!("{media}/files/file_0b3b58e600000000");
    assert_eq!(download(&photo), b"hello");
    assert_eq!(read(post(&url, CREATE, "new", &chunk(1, &[&photo]))).0, 202);
}

#[test]
fn forgotten_keys_mishaps_and_looks_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let switches = json!({"stall_matching": "slow", "format_clips": true, "settle_ms": 600_000});
    let server = start(Some(folder.path()), switches).unwrap();
    let body = chunk(1, &["slow", "a"]);
    read(post(&server.url(), CREATE, "k", &body));
    let forget = client().post(format!("{}/sandbox/forget-keys", server.url()));
    assert_eq!(read(forget).0, 200);
    let clip = download(server.renders()[1].url.as_ref().unwrap());
    drop(server);

    let server = start(Some(folder.path()), json!({"settle_ms": 600_000})).unwrap();
    let renders = server.renders();
    assert_eq!(
        (renders[0].status.as_str(), renders[1].settled_ms),
        ("paused", None)
    );
    assert_eq!(download(renders[1].url.as_ref().unwrap()), clip);
    read(post(&server.url(), CREATE, "k", &body));
    assert_eq!(server.bill().paid_twice, 2);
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

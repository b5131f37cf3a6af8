use renderonce_sandbox::Downloads;
use serde_json::{Value, json};

use crate::support::{IMAGE, Logic, VIDEO, image, sha256, text, video};

fn first_artifact(api: &mut Logic, run: &str) -> Value {
    api.get(run).data()["artifacts"][0].take()
}

#[test]
fn files_may_be_named_some_time_after_the_end() {
    let mut api = Logic::new(json!({"result_delay_ms": 1000}));
    let (job, run) = (api.job("a"), api.run("a"));
    for (now_ms, is_ready, outcome) in [
        (999, false, (409, "job_not_completed")),
        (1000, true, (200, "")),
    ] {
        let status = api.at(now_ms).get(&format!("{job}/status")).data();
        assert_eq!(
            (text(&status["sume_status"]), &status["result_ready"]),
            ("completed", &json!(is_ready))
        );
        assert_eq!(api.get(&format!("{job}/result")).outcome(), outcome);
        assert_eq!(api.get(&job).data()["job"]["result"].is_object(), is_ready);
        let run = api.get(&run).data();
        assert_eq!(run["status"], "completed");
        assert_eq!(run.to_string().contains("render.png"), is_ready);
    }
}

#[test]
fn files_may_be_unnamed_or_gone_though_they_are_charged() {
    let mut api = Logic::new(json!({"fileless_matching": "none", "gone_matching": "gone"}));
    let [none, gone, good] = ["none", "gone", "good"].map(|title| api.run(title));
    assert_eq!(api.get(&none).data()["artifacts"], json!([]));
    for (run, status) in [(gone, 404), (good, 200)] {
        let artifact = first_artifact(&mut api, &run);
        assert_eq!(api.fetch(&artifact).status, status);
    }
    assert_eq!(api.bill().renders, 3);
}

#[test]
fn a_url_dies_by_age_or_by_version_and_a_fresh_read_gives_a_good_one() {
    let mut api = Logic::new(json!({"url_lifetime_ms": 100}));
    let run = api.run("a");
    let first = first_artifact(&mut api, &run);
    assert_eq!(api.at(99).fetch(&first).status, 200);
    assert_eq!(api.at(100).fetch(&first).status, 403);
    let second = first_artifact(&mut api, &run);
    assert_eq!(api.fetch(&second).status, 200);
    api.switches().url_version = 1;
    assert_eq!(api.fetch(&second).status, 403);
    let third = first_artifact(&mut api, &run);
    assert_eq!(sha256(&api.fetch(&third).body), first["checksum_sha256"]);
    assert_eq!(api.at(200).fetch(&third).status, 403);
    let on_the_bill = api.last_render().url.unwrap();
    assert_eq!(api.sandbox.download(200, &on_the_bill).status, 200);
}

#[test]
fn sizes_and_checksums_are_told_as_the_switches_say() {
    let told = |switches: Value, member: &str| {
        let mut api = Logic::new(switches);
        let artifact = api.artifacts(IMAGE, &image("a")).remove(0);
        (artifact[member].clone(), api.fetch(&artifact).body)
    };
    let size = |how: &str| told(json!({"sizes": how}), "size_bytes").0;
    let checksum = |how: &str| told(json!({"checksums": how}), "checksum_sha256").0;
    let file = told(json!({}), "url").1;
    assert_eq!(
        ["right", "wrong", "missing"].map(size),
        [json!(file.len()), json!(file.len() + 1), json!(null)]
    );
    let digits = sha256(&file);
    assert_eq!(
        ["right", "prefixed", "blank", "missing"].map(checksum),
        [
            json!(digits),
            json!(format!("sha256:{digits}")),
            json!(""),
            json!(null)
        ]
    );
    let wrong = checksum("wrong");
    assert!(text(&wrong).len() == 64 && wrong != digits);
}

#[test]
fn a_download_may_give_something_else_than_the_file() {
    let mut api = Logic::new(json!({}));
    let artifact = api.artifacts(IMAGE, &image("a")).remove(0);
    for (downloads, status, start) in [
        (Downloads::Empty, 200, &b""[..]),
        (Downloads::Html, 200, b"<!DO"),
        (Downloads::Forbidden, 403, b"<Err"),
        (Downloads::File, 200, b"\x89PNG"),
    ] {
        api.switches().downloads = downloads;
        let mut response = api.fetch(&artifact);
        response.body.truncate(4);
        assert_eq!((response.status, &response.body[..]), (status, start));
    }
}

#[test]
fn a_poster_may_be_first_dead_or_unlabelled() {
    for (switches, expected) in [
        (
            json!({}),
            json!([["video", null, 200], ["image", "poster", 200]]),
        ),
        (
            json!({"posters_first": true}),
            json!([["image", "poster", 200], ["video", null, 200]]),
        ),
        (
            json!({"dead_posters": true}),
            json!([["image", "poster", 404], ["video", null, 200]]),
        ),
        (
            json!({"unlabelled_posters": true}),
            json!([["video", null, 200], ["image", null, 200]]),
        ),
    ] {
        let mut api = Logic::new(switches);
        let artifacts = api.artifacts(VIDEO, &video());
        let fetched = |file: &Value| json!([file["type"], file["stage"], api.fetch(file).status]);
        assert_eq!(artifacts.iter().map(fetched).collect::<Value>(), expected);
    }
}

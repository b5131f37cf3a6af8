use serde_json::{Value, json};

use crate::support::{Logic, VIDEO, text};

const ESTIMATE: &str = "/v1/open/estimate";
const URL: &str = "https://shop.example/a";

#[test]
fn each_model_is_rendered_at_the_route_that_the_catalog_names() {
    let mut api = Logic::new(json!({}));
    for (model, body, types) in [
        ("sandbox-rmbg", json!({"image_url": URL}), json!(["image"])),
        (
            "sandbox-speech",
            json!({"model": "sandbox-speech", "transcript": "Hi"}),
            json!(["audio"]),
        ),
        (
            "sandbox-music",
            json!({"model": "sandbox-music", "prompt": "a"}),
            json!(["audio"]),
        ),
        (
            "sandbox-avatar",
            json!({"avatar_handle": "a", "input": {}}),
            json!(["image"]),
        ),
        (
            "sandbox-upscale",
            json!({"video_url": URL}),
            json!(["video", "image"]),
        ),
        (
            "sandbox-captions",
            json!({"video_url": URL}),
            json!(["video", "image"]),
        ),
        (
            "sume-remix-restyle",
            json!({"video_url": URL, "preset_id": "a"}),
            json!(["video", "image"]),
        ),
        (
            "kling-3",
            json!({"model": "kling-3"}),
            json!(["video", "image"]),
        ),
    ] {
        let entry = api.get(&format!("/v1/open/catalog/{model}")).data();
        let route = text(&entry["capabilities"]["routes"][0])
            .strip_prefix("POST ")
            .unwrap();
        let artifacts = api.artifacts(route, &body);
        assert_eq!(
            artifacts
                .iter()
                .map(|file| file["type"].clone())
                .collect::<Value>(),
            types
        );
        let estimate = api
            .post(ESTIMATE, &json!({"model": model, "input": body}))
            .data();
        let line = api.last_render();
        assert_eq!(
            (line.target.as_str(), &json!(line.usd_micros)),
            (model, &estimate["usd_micros"])
        );
    }
    assert_eq!(
        api.get("/v1/open/catalog/sume%2Fauto").data()["capabilities"],
        json!({})
    );
}

#[test]
fn a_remix_model_is_not_for_a_router_and_its_route_takes_no_model() {
    let mut api = Logic::new(json!({}));
    let body = json!({"model": "sume-remix-restyle", "video_url": URL, "preset_id": "a"});
    assert_eq!(api.post(VIDEO, &body).outcome(), (404, "model_not_found"));
    assert_eq!(
        api.post("/v1/sume/remix/restyle/v1.0", &body).locs(),
        json!([["body", "model"]])
    );
    assert_eq!(api.bill().renders, 0);
}

#[test]
fn one_key_and_body_at_a_second_route_gets_the_first_route_s_job() {
    let mut api = Logic::new(json!({}));
    let body = json!({"video_url": URL});
    api.submit("/v1/video-captions", "k", &body).data();
    let second = api
        .submit("/v1/video-upscale-1.0/upscale", "k", &body)
        .data();
    assert_eq!(second["job"]["model"], "sandbox-captions");
}

#[test]
fn an_estimate_takes_a_stand_in_url_unless_it_must_read_the_file() {
    let mut api = Logic::new(json!({"strict_estimates": true}));
    let (stand_in, hash) = ("https://upload.invalid/a.mp4", "ab".repeat(32));
    for (model, input, outcome) in [
        (
            "seedance-2",
            json!({"video_url": stand_in, "unknown": 1}),
            (200, ""),
        ),
        ("veed-dubbing", json!({"video_url": URL}), (200, "")),
        (
            "veed-dubbing",
            json!({"video_url": stand_in}),
            (400, "media_unreadable"),
        ),
        (
            "seedance-2",
            json!({"image_url": hash}),
            (400, "invalid_request"),
        ),
        (
            "gpt-image-2",
            json!({"image_urls": [URL, hash]}),
            (400, "invalid_request"),
        ),
    ] {
        let reply = api.post(ESTIMATE, &json!({"model": model, "input": input}));
        assert_eq!(reply.outcome(), outcome, "{input}");
    }
    let submit = api.post(
        VIDEO,
        &json!({"model": "seedance-2", "image_url": stand_in}),
    );
    assert_eq!(submit.outcome(), (400, "media_unreadable"));
}

use std::collections::HashSet;
use std::io::Cursor;

use serde_json::{Value, json};

use crate::support::{CREATE, IMAGE, Logic, VIDEO, sha256, video};

fn png_size(file: Vec<u8>) -> (u32, u32) {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    reader.info().size()
}

/// The two numbers that stand `offset` bytes after the name of an MP4's box.
fn numbers_in_box(file: &[u8], name: &[u8], offset: usize) -> [u32; 2] {
    let at = file.windows(4).position(|bytes| bytes == name).unwrap() + 4 + offset;
    [at, at + 4].map(|at| u32::from_be_bytes(file[at..at + 4].try_into().unwrap()))
}

fn run_artifacts(api: &mut Logic, input: Value) -> Vec<Value> {
    api.post(
        CREATE,
        &json!({"concurrency": 1, "items": [{"input": input}]}),
    )
    .data();
    let run = format!("/v1/format-runs/{}", api.last_render().id);
    api.get(&run).data()["artifacts"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn a_picture_has_the_ratio_that_was_asked_for() {
    let mut api = Logic::new(json!({}));
    let long = "word ".repeat(100);
    for (ratio, size) in [
        ("1:1", (256, 256)),
        ("16:9", (512, 288)),
        ("9:16", (288, 512)),
        ("4:5", (288, 360)),
        ("1.91:1", (550, 288)),
        ("1:1e99", (288, 2304)),
        ("auto", (256, 256)),
        ("0:1", (256, 256)),
        ("inf:nan", (256, 256)),
    ] {
        let body = json!({"model": "gpt-image-2", "prompt": long, "aspect_ratio": ratio});
        let mut artifacts = api.artifacts(IMAGE, &body);
        artifacts.extend(run_artifacts(&mut api, json!({"ratio": ratio})));
        let sizes: Vec<_> = artifacts
            .iter()
            .map(|file| png_size(api.fetch(file).body))
            .collect();
        assert_eq!(sizes, [size; 2], "{ratio}");
    }
}

#[test]
fn every_file_is_as_stated_and_like_no_other() {
    for is_tiny in [false, true] {
        let mut api = Logic::new(json!({"tiny_files": is_tiny, "format_clips": true}));
        let mut artifacts = Vec::new();
        for _ in 0..2 {
            for (route, body) in [
                (
                    IMAGE,
                    json!({"model": "gpt-image-2", "prompt": "a", "num_images": 3}),
                ),
                (
                    IMAGE,
                    json!({"model": "gpt-image-2", "prompt": "a", "output_format": "svg"}),
                ),
                (VIDEO, video()),
                (
                    "/v1/music-router/generate",
                    json!({"model": "sandbox-music", "prompt": "a"}),
                ),
            ] {
                artifacts.extend(api.artifacts(route, &body));
            }
            artifacts.extend(run_artifacts(&mut api, json!({})));
        }
        let mut files = HashSet::new();
        for artifact in &artifacts {
            let file = api.fetch(artifact).body;
            let (at, mark): (usize, &[u8]) = match artifact["content_type"].as_str().unwrap() {
                "image/png" => (1, b"PNG"),
                "image/svg+xml" => (0, b"<svg"),
                "video/mp4" => (4, b"ftyp"),
                "audio/wav" => (8, b"WAVE"),
                other => panic!("{other}"),
            };
            assert!(file[at..].starts_with(mark), "{artifact}");
            assert_eq!(artifact["size_bytes"], file.len());
            assert!(artifact["stage"] == "poster" || artifact["checksum_sha256"] == sha256(&file));
            assert_eq!(file.len() < 64, is_tiny);
            files.insert(file);
        }
        assert_eq!(files.len(), 2 * (3 + 1 + 2 + 1 + 2));
    }
}

#[test]
fn a_clip_and_its_poster_have_the_ratio_that_was_asked_for() {
    let mut api = Logic::new(json!({}));
    let artifacts = api.artifacts(VIDEO, &json!({"model": "kling-3", "aspect_ratio": "21:9"}));
    let clip = api.fetch(&artifacts[0]).body;
    assert_eq!(numbers_in_box(&clip, b"pasp", 0), [672, 288]);
    assert_eq!(numbers_in_box(&clip, b"tkhd", 76), [672 << 16, 288 << 16]);
    assert_eq!(png_size(api.fetch(&artifacts[1]).body), (672, 288));

    let body = json!({"model": "kling-3", "aspect_ratio": "16:9", "duration": 8});
    let artifacts = api.artifacts(VIDEO, &body);
    let clip = api.fetch(&artifacts[0]).body;
    assert_eq!(numbers_in_box(&clip, b"mvhd", 12), [1000, 8000]);
    assert_eq!(numbers_in_box(&clip, b"tkhd", 76), [1280 << 16, 720 << 16]);
}

#[test]
fn an_svg_holds_a_script_only_if_the_switch_was_on_when_it_was_accepted() {
    let mut api = Logic::new(json!({}));
    let body = json!({"model": "gpt-image-2", "prompt": "<script>&\u{1}", "output_format": "svg"});
    let plain = api.artifacts(IMAGE, &body).remove(0);
    api.switches().svg_scripts = true;
    let scripted = api.artifacts(IMAGE, &body).remove(0);
    let [plain, scripted] =
        [plain, scripted].map(|file| String::from_utf8(api.fetch(&file).body).unwrap());
    assert!(plain.contains(">&lt;script&gt;&amp;<") && !plain.contains("<script"));
    assert!(scripted.contains("<script>document"));
}

//! Channels: several destinations, each with its rows and its form.

use std::fs;
use std::process::Command;

use image::ImageFormat::{Jpeg, Png, WebP};
use image::{GenericImageView, ImageFormat};
use serde_json::{Value, json};

use crate::publish::{check_out_afresh, files, is_labelled, publish, texts};
use crate::shop::{MODEL, Shop};

const CHANNELS: &str = r#"
[matrix]
ratio = ["1:1", "16:9"]

[publish]
to = "public"

[channel.market]
url = "https://cdn.test/market"
where = "matrix.ratio == '16:9' and stock > 0"
name = "{{ sku }}.MAIN"
format = "jpeg"
size = "600x600"
fit = "pad"
background = '#ff0000'

[channel.web]
to = "public"
format = "webp"
size = "100x100"
"#;

/// Three products in two shapes.
fn rendered() -> Shop {
    let shop = Shop::with(3, MODEL, CHANNELS);
    let ratio = "[item]\naspect_ratio = '{{ matrix.ratio }}'";
    shop.edit("renderonce.toml", "[item]", ratio);
    assert_eq!(shop.pay(), 6);
    shop
}

fn format_and_size(file: &[u8]) -> (ImageFormat, (u32, u32)) {
    let size = image::load_from_memory(file).unwrap().dimensions();
    (image::guess_format(file).unwrap(), size)
}

#[test]
fn each_channel_gets_its_rows_in_its_form_once() {
    let shop = rendered();
    let report = shop.json(&["publish", "--channel", "market"]);
    assert_eq!(report["channels"]["market"]["copied"], 2);
    assert_eq!(report["rows_left_out"], 0);
    assert!(!shop.path("public").exists());
    let market = files(&shop.path("out/published-market"));
    assert!(market.keys().eq(["S001.MAIN.jpg", "S002.MAIN.jpg"]));
    for file in market.values() {
        assert_eq!(format_and_size(file), (Jpeg, (600, 600)));
        let [red, green, ..] = image::load_from_memory(file).unwrap().get_pixel(9, 9).0;
        assert!(red > 240 && green < 15 && is_labelled(file));
    }

    assert_eq!(publish(&shop), [12, 2]);
    let public = files(&shop.path("public"));
    let shapes = Vec::from_iter(public.values().map(|it| format_and_size(it)));
    for shape in [
        (Png, (256, 256)),
        (Png, (512, 288)),
        (WebP, (100, 100)),
        (WebP, (100, 56)),
    ] {
        assert_eq!(
            shapes.iter().filter(|it| **it == shape).count(),
            3,
            "{shapes:?}"
        );
    }
    assert!(public.values().all(|it| is_labelled(it)));

    let rows = shop.results();
    let url = "https://cdn.test/market/S001.MAIN.jpg";
    let markets = rows.iter().flat_map(|it| texts(&it["channels"]["market"]));
    assert!(markets.eq([url, &url.replace("S001", "S002")]));
    let ends = |list: &Value, end| texts(list).map(|it| it.ends_with(end)).eq([true]);
    assert!(
        rows.iter()
            .all(|it| ends(&it["published"], ".png") && ends(&it["channels"]["web"], ".webp"))
    );
    for sheet in ["results.csv", "results.xlsx"] {
        shop.call(&["export", sheet]).exits(0);
    }
    let sheet = shop.read("results.csv");
    assert!(
        sheet.contains(",renderonce_channels_market,renderonce_channels_web\r\n")
            && sheet.contains(url)
    );

    let downloads = shop.sandbox.bill().downloads;
    assert_eq!(publish(&shop), [0, 14]);
    check_out_afresh(&shop);
    assert_eq!(publish(&shop), [0, 14]);
    assert_eq!(shop.sandbox.bill().downloads, downloads);

    shop.edit("renderonce.toml", "600x600", "500x500");
    assert_eq!(shop.json(&["publish"])["replaced"], 2);
    assert_eq!(publish(&shop), [0, 14]);
    assert_eq!(files(&shop.path("public")), public);
}

#[test]
#[ignore = "needs exiftool"]
fn exiftool_reads_the_label_from_every_published_picture() {
    let shop = rendered();
    publish(&shop);
    let mut exiftool = Command::new("exiftool");
    exiftool.args([
        "-json",
        "-XMP-iptcExt:DigitalSourceType",
        "public",
        "out/published-market",
    ]);
    let answer = exiftool.current_dir(shop.path("")).output().unwrap();
    let answer: Vec<Value> = serde_json::from_slice(&answer.stdout).unwrap();
    let label = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia";
    assert!(
        answer
            .iter()
            .map(|it| &it["DigitalSourceType"])
            .eq([label; 14])
    );
}

#[test]
fn a_channel_has_none_of_the_values_of_publish() {
    let shop = Shop::with(
        2,
        MODEL,
        "[publish]\nonly = 'approved'\nformat = 'jpeg'\n[channel.all]",
    );
    shop.pay();
    let report = shop.json(&["publish"]);
    let copied = ["publish", "all"].map(|it| &report["channels"][it]["copied"]);
    assert_eq!(copied, [0, 2]);
    assert!(
        files(&shop.path("out/published-all"))
            .keys()
            .all(|it| it.ends_with(".png"))
    );
    let unknown = shop.call(&["publish", "--channel", "al"]).exits(2);
    unknown.says("name one of `publish`, `all`");
}

#[test]
fn a_channel_that_cannot_be_reached_holds_up_no_other() {
    let shop = Shop::with(2, MODEL, "[channel.a]\nto = 'catalog.csv/x'\n[channel.b]");
    shop.pay();
    shop.call(&["publish"]).exits(1).says("catalog.csv/x");
    assert_eq!(files(&shop.path("out/published-b")).len(), 2);
    assert!(!shop.path("out/published").exists());
}

#[test]
fn two_channels_cannot_take_one_name() {
    let shop = Shop::with(
        1,
        MODEL,
        "[publish]\nto = 'public'\n[channel.small]\nto = 'public'\nsize = '9x9'",
    );
    shop.pay();
    for command in [&["publish"][..], &["publish", "--channel", "small"]] {
        let clash = shop.call(command).exits(2);
        clash.says("[publish] and [channel.small] would both publish `S000-");
    }
    assert!(!shop.path("public").exists());
}

#[test]
fn a_picture_fits_its_bytes_or_is_reported_and_a_video_is_copied_as_it_is() {
    let shop = Shop::with(
        1,
        "model = 'seedance-2'",
        "[publish]\nformat = 'jpeg'\nquality = 100",
    );
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    let downloads = files(&shop.path("out/media"));
    let published = |end: &str| {
        let mut all = files(&shop.path("out/published")).into_iter();
        all.find(|it| it.0.ends_with(end)).unwrap().1
    };
    assert_eq!(publish(&shop), [2, 0]);
    let most = published(".jpg").len() * 2 / 3;
    shop.edit(
        "renderonce.toml",
        "[publish]",
        &format!("[publish]\nmax_bytes = {most}"),
    );
    assert_eq!(publish(&shop), [1, 1]);
    assert!((most * 2 / 3..=most).contains(&published(".jpg").len()));
    shop.edit("renderonce.toml", &most.to_string(), "500");
    let ran = shop.call(&["publish"]).exits(1);
    ran.says("S000: the picture has")
        .says("at most 500 are allowed");
    assert!(downloads.values().any(|it| *it == published(".mp4")));
    assert_eq!(files(&shop.path("out/media")), downloads);
}

#[test]
fn a_picture_of_too_many_pixels_is_refused_by_its_header() {
    let shop = Shop::with(2, MODEL, "[publish]\nformat = 'webp'");
    shop.edit("renderonce.toml", "download = false", "");
    shop.pay();
    // A JPEG whose header claims 20,000 by 20,000.
    let mut huge = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8)
        .write_to(&mut huge, Jpeg)
        .unwrap();
    let mut huge = huge.into_inner();
    let frame = huge.windows(2).position(|it| it == b"\xff\xc0").unwrap();
    huge[frame + 5..frame + 9].copy_from_slice(&[0x4e, 0x20, 0x4e, 0x20]);
    let row = &shop.results()[0];
    fs::write(shop.path(row["files"][0].as_str().unwrap()), &huge).unwrap();
    shop.edit_files(|file| {
        if file["url"] == row["urls"][0] {
            *file =
                json!({"url": file["url"], "content_type": "image/png", "size_bytes": huge.len()});
        }
    });
    let ran = shop.call(&["publish"]).exits(1);
    ran.says("S000: the picture has 20000 by 20000 pixels")
        .says("Copied 1 file");
}

#[test]
fn a_bad_setting_is_refused_with_its_line() {
    for (settings, cause) in [
        ("size = 'large'", "is not a size"),
        ("size = '9000x9000'", "more than 64000000 pixels"),
        ("fit = 'pad'", "needs a `size`"),
        ("format = 'gif'", "\"jpeg\" or \"png\" or \"webp\""),
        ("background = 'white'", "is not a colour"),
        ("quality = 101", "from 1 to 100"),
        ("where = '{{ stock }}'", "is an expression already"),
        ("where = 'stock >'", "channel.market.where"),
        ("alt = '{{ title'", "channel.market.alt"),
        ("[channel.'../x']", "a channel's name must be"),
        ("[channel.publish]", "neither `publish`"),
    ] {
        let shop = Shop::with(1, MODEL, &format!("[channel.market]\n{settings}"));
        shop.call(&["plan"])
            .exits(2)
            .says("renderonce.toml, line 17")
            .says(cause);
    }
}

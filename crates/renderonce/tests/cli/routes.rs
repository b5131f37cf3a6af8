//! Jobs on routes of their own, and the files that each kind of job gives.

use std::fs;

use serde_json::Value;

use crate::shop::{MODEL, Shop, catalog};

const CAMPAIGN: &str = "renderonce.toml";
const REMOVE: &str = "route = \"/v1/rmbg-1.0/remove\"";
const PHOTO: &str = "image_url = \"https://shop.example/{{ sku }}.png\"";

fn shop(target: &str, item: &str) -> Shop {
    let shop = Shop::empty();
    shop.write("catalog.csv", catalog(2));
    let head = "name = \"cut\"\n[catalog]\npath = \"catalog.csv\"\nid = \"sku\"";
    shop.write(
        CAMPAIGN,
        format!("{head}\n[target]\n{target}\n[item]\n{item}\n"),
    );
    shop
}

/// The bytes of each file of the first row, by its extension.
fn files(shop: &Shop) -> Vec<(String, Vec<u8>)> {
    let file = |path: &Value| {
        let path = path.as_str().unwrap();
        let extension = path.rsplit('.').next().unwrap();
        (extension.into(), fs::read(shop.path(path)).unwrap())
    };
    let row = &shop.results()[0];
    row["files"].as_array().unwrap().iter().map(file).collect()
}

#[test]
fn a_route_gets_the_item_as_it_is_under_a_key_that_names_the_route() {
    let shop = shop(REMOVE, PHOTO);
    let plan = shop.json(&["plan"]);
    assert_eq!(plan["target"], "route /v1/rmbg-1.0/remove");
    // printf 'cut /v1/rmbg-1.0/remove\n{"image_url":"https://shop.example/S000.png"}' | sha256sum
    let key = "88945437c1650d2e004a2e86c0efabb90cb61d6215855e0dc251a937a954dae6";
    assert_eq!(plan["submissions"][0]["key"], key);
    shop.call(&["doctor"]).exits(0);
    assert_eq!((shop.pay(), shop.pay()), (2, 0));
    assert_eq!(shop.sandbox.renders()[0].key.as_deref(), Some(key));

    shop.remove(".renderonce");
    shop.remove("out");
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_route_has_no_estimate_until_it_is_given_or_charged_a_price() {
    let shop = shop(REMOVE, PHOTO);
    shop.call(&["run", "--yes", "--max-usd", "1"])
        .exits(7)
        .says("`price_usd`");
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    assert_eq!(shop.json(&["plan"])["estimate_usd"], "0.01");
    assert_eq!(shop.pay_with(&["--max-usd", "0.01"], 0), 1);
}

#[test]
fn a_model_goes_to_the_route_that_the_catalog_gives_whether_or_not_it_is_named() {
    let video = "video_url = \"https://shop.example/{{ sku }}.mp4\"";
    let remix = format!("{video}\npreset_id = \"clay\"");
    for (model, route, item, extension) in [
        ("sandbox-rmbg", "rmbg-1.0/remove", PHOTO, "png"),
        (
            "sandbox-speech",
            "tts-router/generate",
            "transcript = \"{{ title }}\"",
            "wav",
        ),
        ("sandbox-upscale", "video-upscale-1.0/upscale", video, "mp4"),
        (
            "sume-remix-restyle",
            "sume/remix/restyle/v1.0",
            &remix,
            "mp4",
        ),
    ] {
        let shop = shop(&format!("model = \"{model}\""), item);
        shop.call(&["doctor"]).exits(0);
        assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
        assert_eq!(files(&shop)[0].0, extension);

        shop.edit(
            CAMPAIGN,
            "[item]",
            &format!("route = \"/v1/{route}\"\n[item]"),
        );
        shop.call(&["doctor"]).exits(0);
        assert_eq!(shop.pay(), 1, "{model}");
    }
}

#[test]
fn a_router_with_no_model_of_its_own_compares_models() {
    let item = "model = \"{{ matrix.model }}\"\nprompt = \"{{ title }}\"\n\
        [matrix]\nmodel = [\"gpt-image-2\", \"nano-banana-pro\"]";
    let shop = shop("route = \"/v1/image-router/generate\"", item);
    assert_eq!(shop.pay(), 4);
    let renders = shop.sandbox.renders();
    assert_eq!(
        renders
            .iter()
            .filter(|it| it.target == "gpt-image-2")
            .count(),
        2
    );

    shop.edit(CAMPAIGN, "{{ matrix.model }}", "gpt-image-2");
    shop.edit(CAMPAIGN, "{{ title }}", "A {{ title }}");
    shop.call(&["plan"])
        .exits(0)
        .says("model: \"nano-banana-pro\" → \"gpt-image-2\"");
}

#[test]
fn a_route_is_a_path_and_never_a_host() {
    let shop = shop(REMOVE, PHOTO);
    let (good, own) = (shop.read(CAMPAIGN), shop.sandbox.url());
    let host = own.trim_start_matches("http:");
    for route in [
        &own,
        host,
        "v1/remove",
        "/v1/../x",
        "/v1/x?y=1",
        "/v1/x#y",
        "/v1/a b",
        "",
    ] {
        shop.write(CAMPAIGN, good.replace("/v1/rmbg-1.0/remove", route));
        shop.call(&["plan"])
            .exits(2)
            .says("renderonce.toml, line 6")
            .says("must be a path");
    }
}

#[test]
fn a_wrong_route_or_member_is_found_for_free() {
    let shop = shop("route = \"/v1/rmbg-1.0/remov\"", PHOTO);
    shop.call(&["doctor"])
        .exits(4)
        .says("no POST /v1/rmbg-1.0/remov")
        .says("check `route`");
    shop.call(&["run", "--yes"]).exits(4).says("doctor");

    shop.edit(CAMPAIGN, "remov", "remove");
    shop.edit(CAMPAIGN, "[item]", "[item]\nprompt = \"cut it out\"");
    shop.call(&["doctor"]).exits(4).says("`prompt`");
    shop.edit(CAMPAIGN, "prompt = \"cut it out\"", "");
    assert_eq!(shop.pay(), 2);
}

#[test]
fn pictures_have_the_ratio_and_the_count_that_were_asked_for() {
    let item = "prompt = \"{{ title }}\"\naspect_ratio = \"9:16\"\nnum_images = 3";
    let shop = shop(MODEL, item);
    assert_eq!(shop.pay(), 2);
    let pictures = files(&shop);
    assert_eq!(pictures.len(), 3);
    for (_, png) in pictures {
        let side = |at: usize| u32::from_be_bytes(png[at..at + 4].try_into().unwrap());
        assert_eq!(side(16) * 16, side(20) * 9);
    }
}

#[test]
fn a_video_comes_with_its_poster() {
    let shop = shop("model = \"seedance-2\"", "prompt = \"{{ title }}\"");
    assert_eq!(shop.pay(), 2);
    let [(_, video), (_, poster)] = &files(&shop)[..] else {
        panic!("{:?}", shop.results())
    };
    assert_eq!((&video[4..8], &poster[1..4]), (&b"ftyp"[..], &b"PNG"[..]));
}

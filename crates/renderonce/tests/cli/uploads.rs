//! Photos that are refused, redirected or dead by the time that they are needed.

use renderonce_sandbox::Switches;

use crate::shop::{FORMAT, MODEL, Shop};

/// Three rows with a photo each. That of `B` is the largest.
fn shop(target: &str, switch: impl FnOnce(&mut Switches)) -> Shop {
    let shop = Shop::with(0, target, "");
    let member = match target {
        MODEL => "[item]\nimage_urls = [\"{{ photo | upload }}\"]",
        _ => "[item]\ninput.image_url = \"{{ photo | upload }}\"",
    };
    shop.edit("renderonce.toml", "[item]", member);
    shop.write(
        "catalog.csv",
        "sku,title,photo\nA,Mug,a.png\nB,Jug,b.png\nC,Pot,c.png\n",
    );
    shop.write_photo("a.png", "one");
    shop.write_photo("b.png", &"two".repeat(1000));
    shop.write_photo("c.png", "three");
    shop.sandbox.switch(switch);
    shop
}

#[test]
fn a_photo_that_is_too_large_fails_its_row_alone() {
    let limits = [(Some(100), None), (None, Some(100))];
    for (target, limits) in [MODEL, FORMAT]
        .into_iter()
        .flat_map(|it| limits.map(|limits| (it, limits)))
    {
        let shop = shop(target, |switches| {
            (switches.upload_limit_bytes, switches.put_limit_bytes) = limits;
        });
        shop.call(&["run", "--yes"])
            .exits(5)
            .says("b.png")
            .says("2 done");
        assert_eq!(shop.pay_with(&[], 5), 0);
        shop.write_photo("b.png", "smaller");
        assert_eq!((shop.pay(), shop.sandbox.bill().renders), (1, 3));
    }
}

#[test]
fn an_upload_that_is_redirected_to_a_sign_in_page_is_not_done() {
    let shop = shop(MODEL, |switches| switches.redirect_uploads = true);
    shop.call(&["run", "--yes"])
        .exits(1)
        .says("cannot upload")
        .says("still owed");
    assert_eq!(shop.sandbox.bill().submits, 0);
    shop.sandbox
        .switch(|switches| switches.redirect_uploads = false);
    assert_eq!((shop.pay(), shop.sandbox.bill().uploads), (3, 3));
}

#[test]
fn a_photo_whose_url_has_died_is_uploaded_again() {
    for target in [MODEL, FORMAT] {
        let shop = shop(target, |_| {});
        shop.pay();
        shop.edit("renderonce.toml", "{{ title }}", "{{ title }} on white");
        shop.sandbox.switch(|switches| switches.dead_uploads = 3);
        assert_eq!((shop.pay(), shop.sandbox.bill().uploads), (3, 6));
        shop.json(&["redo", "--all"]);
        assert_eq!((shop.pay(), shop.sandbox.bill().uploads), (3, 6));
    }
}

#[test]
fn a_retry_does_not_send_the_dead_url_that_failed() {
    for fails_late in [false, true] {
        let shop = shop(MODEL, |switches| {
            (switches.dead_uploads, switches.media_fails_late) = (1, fails_late);
        });
        shop.call(&["run", "--yes"])
            .exits(5)
            .says("media_unreadable");
        shop.json(&["retry"]);
        assert_eq!((shop.pay(), shop.sandbox.bill().renders), (1, 3));
    }
}

#[test]
fn a_stored_body_is_replayed_as_it_is_though_its_urls_have_died() {
    let shop = shop(FORMAT, |_| {});
    shop.kill_before_the_answer();
    shop.sandbox.switch(|switches| switches.dead_uploads = 3);
    assert_eq!(shop.pay(), 0);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.replays, bill.uploads), (1, 3));
}

#[test]
fn renders_of_photos_are_recovered_without_another_upload() {
    for target in [MODEL, FORMAT] {
        let shop = shop(target, |_| {});
        shop.pay();
        shop.remove(".renderonce");
        shop.json(&["ledger", "recover"]);
        assert_eq!((shop.pay(), shop.sandbox.bill().uploads), (0, 3));
    }
}

#[test]
fn an_estimate_gets_a_url_in_the_place_of_a_photo() {
    let shop = shop(MODEL, |switches| switches.strict_estimates = true);
    let estimate = shop.json(&["plan"])["estimate_usd"].take();
    assert_eq!(shop.sandbox.bill().uploads, 0);
    shop.pay();
    assert_eq!(shop.json(&["status"])["spent_usd"], estimate);
}

#[cfg(target_os = "linux")]
#[test]
fn an_upload_is_not_held_in_memory() {
    const MEBIBYTES: u64 = 128;
    let shop = shop(MODEL, |switches| switches.latency_ms = 600_000);
    let photo = std::fs::File::options()
        .append(true)
        .open(shop.path("b.png"));
    photo.unwrap().set_len(MEBIBYTES << 20).unwrap();
    let mut run = shop.spawn(&["run", "--yes"]);
    crate::shop::wait_until("the submits", || shop.sandbox.bill().renders == 3);
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id()));
    run.kill().unwrap();
    run.wait().unwrap();
    let status = status.unwrap();
    let peak = status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next();
    let peak_mebibytes = peak.unwrap().parse::<u64>().unwrap() >> 10;
    assert!(peak_mebibytes < MEBIBYTES, "{peak_mebibytes} MiB");
}

#[test]
fn a_file_that_is_no_photo_is_neither_uploaded_nor_paid_for() {
    let shop = shop(MODEL, |_| {});
    shop.edit("catalog.csv", "a.png", "renderonce.toml");
    shop.write("b.png", "version https://git-lfs.github.com/spec/v1\n");
    shop.call(&["plan"]).says("not a picture").says("Git LFS");
    shop.call(&["run", "--yes", "--skip-invalid"]);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.uploads, bill.renders), (1, 1));
}

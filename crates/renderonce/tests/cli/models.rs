//! Model targets, and money.

use serde_json::json;

use crate::shop::{FORMAT, MODEL, Ran, Shop};

#[test]
fn the_smallest_account_is_never_overfilled_or_rate_limited() {
    let shop = Shop::with(500, MODEL, "");
    shop.sandbox.switch(|switches| {
        (
            switches.running_jobs,
            switches.queued_jobs,
            switches.latency_ms,
        ) = (2, 10, 10);
        (switches.writes_per_window, switches.rate_window_seconds) = (Some(120), 2);
    });
    assert_eq!(shop.pay(), 500);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.rate_limited, bill.queue_full), (0, 0));

    shop.remove(".renderonce");
    shop.remove("out");
    shop.edit("catalog.csv", "S000,", "A000,First,1,mugs\nS000,");
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_jobs_key_is_the_recipes() {
    let shop = Shop::with(1, MODEL, "");
    shop.edit("catalog.csv", "Item 0", "Studio photo of a mug");
    assert_eq!(shop.pay(), 1);
    let key = "eebd80c6260ded9e4d1c721d8e293b4e4db58b01672b4430243af406d52288f7";
    assert_eq!(shop.sandbox.renders()[0].key.as_deref(), Some(key));
}

#[test]
fn a_failing_poll_never_leads_to_a_submit() {
    std::thread::scope(|threads| {
        for (target, window) in [(MODEL, 12), (FORMAT, 2)] {
            for (status, code) in [(401, 3), (500, 1)] {
                threads.spawn(move || {
                    let shop = Shop::with(
                        20,
                        target,
                        if target == FORMAT {
                            "[chunks]\nsize = 1"
                        } else {
                            ""
                        },
                    );
                    shop.sandbox
                        .switch(|switches| (switches.running_jobs, switches.queued_jobs) = (2, 10));
                    assert_eq!(shop.pay_with(&["--no-wait"], 0), window);
                    shop.sandbox
                        .switch(|switches| switches.poll_status = Some(status));
                    assert_eq!(shop.pay_with(&[], code), 0);
                    assert_eq!(shop.sandbox.bill().submits, window);
                    shop.sandbox.switch(|switches| switches.poll_status = None);
                    assert_eq!(shop.pay(), 20 - window);
                });
            }
        }
    });
}

#[test]
fn the_price_is_asked_once_for_each_set_of_settings() {
    let shop = Shop::with(30, MODEL, "");
    shop.edit(
        "renderonce.toml",
        "[item]",
        "[item]\nquality = \"{{ 'high' if stock == '0' else 'low' }}\"",
    );
    let plan = Ran::from(
        shop.command(&["plan", "--json"])
            .env_remove("SUME_API_KEY")
            .output()
            .unwrap(),
    )
    .exits(0)
    .json();
    assert_eq!(shop.sandbox.bill().estimates, 2);
    shop.sandbox.switch(|switches| switches.settle_ms = 300);
    assert_eq!(shop.pay(), 30);
    let billed = renderonce_engine::Usd::from_micros(shop.sandbox.bill().usd_micros).to_string();
    assert_eq!(plan["estimate_usd"], billed);
    assert_eq!(shop.json(&["status"])["spent_usd"], billed);
}

#[test]
fn without_an_estimate_the_plan_works_and_a_cap_refuses() {
    let shop = Shop::with(2, MODEL, "");
    let closed = format!(
        "http://{}",
        std::net::TcpListener::bind("127.0.0.9:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    shop.call(&["plan", "--base-url", &closed])
        .exits(0)
        .says("price is unknown");
    shop.call(&["run", "--yes", "--max-usd", "100", "--base-url", &closed])
        .exits(7)
        .says("unknown");
}

#[test]
fn max_usd_refuses_a_dearer_plan_and_stops_at_real_charges() {
    let shop = Shop::with(20, FORMAT, "[chunks]\nsize = 4");
    assert_eq!(shop.pay_with(&["--max-usd", "7.99"], 7), 0);
    shop.sandbox.switch(|switches| switches.charge_factor = 3.0);
    assert_eq!(shop.pay_with(&["--max-usd", "8"], 7), 4);

    let shop = Shop::with(20, MODEL, "");
    let cap = shop.json(&["plan"])["estimate_usd"].take();
    shop.sandbox.switch(|switches| switches.charge_factor = 2.0);
    assert_eq!(shop.pay_with(&["--max-usd", cap.as_str().unwrap()], 7), 10);
}

#[test]
fn a_photo_is_uploaded_once_for_each_content() {
    let shop = Shop::with(0, MODEL, "");
    shop.edit(
        "renderonce.toml",
        "[item]",
        "[item]\nimage_urls = [\"{{ photo | upload }}\"]",
    );
    shop.write(
        "catalog.csv",
        "sku,title,photo\nA,Mug,a.png\nB,Jug,copy.png\nC,Pot,c.png\n",
    );
    [("a.png", "one"), ("copy.png", "one"), ("c.png", "two")]
        .iter()
        .for_each(|(name, bytes)| shop.write_photo(name, bytes));
    let planned = shop.json(&["plan"])["submissions"][0]["key"].take();
    shop.kill_before_the_answer();
    shop.pay();
    let (bill, renders) = (shop.sandbox.bill(), shop.sandbox.renders());
    assert_eq!((bill.renders, bill.keys_at_media_host), (3, 0));
    assert!(
        renders
            .iter()
            .all(|render| render.item.contains(&shop.sandbox.media_url()))
    );
    assert_eq!(shop.results()[0]["key"], planned);

    shop.edit("catalog.csv", "Mug", "Cup");
    assert_eq!(
        shop.json(&["plan"])["changes"][0]["members"],
        json!([{"member": "prompt", "old": "Mug", "new": "Cup"}])
    );
    shop.write_photo("c.png", "retouched");
    assert_eq!(shop.pay(), 2);
    assert_eq!(shop.sandbox.bill().uploads, bill.uploads + 1);
}

#[test]
fn cancel_lets_go_what_has_not_started() {
    let shop = Shop::with(5, MODEL, "");
    shop.sandbox
        .switch(|switches| (switches.running_jobs, switches.latency_ms) = (2, 600_000));
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 5);
    let canceled = shop.json(&["cancel"]);
    assert_eq!(
        (
            &canceled["canceled"],
            canceled["not_canceled"].as_array().unwrap().len()
        ),
        (&json!(3), 2)
    );
    let rows = shop.json(&["status"])["rows"].take();
    assert_eq!((&rows["failed"], &rows["running"]), (&json!(3), &json!(2)));
    assert_eq!(
        (shop.sandbox.bill().renders, shop.sandbox.bill().refunded),
        (2, 3)
    );
}

#[test]
fn an_unknown_model_sends_nothing() {
    let shop = Shop::with(1, "model = \"no-such-model\"", "");
    shop.call(&["run", "--yes"]).exits(4).says("no-such-model");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn a_job_that_fails_at_its_submit_is_failed_and_not_in_doubt() {
    let shop = Shop::with(3, MODEL, "");
    shop.sandbox
        .switch(|it| it.provider_fails_matching = Some("Item 1".into()));
    shop.call(&["run", "--yes"])
        .exits(5)
        .says("generation_failed");
    let rows = &shop.json(&["status"])["rows"];
    assert_eq!(
        [&rows["done"], &rows["failed"], &rows["in_doubt"]],
        [2, 1, 0]
    );
    assert_eq!(shop.sandbox.bill().submits, 3);

    shop.sandbox.switch(|it| it.provider_fails_matching = None);
    shop.call(&["retry"]).exits(0);
    shop.pay();
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.refunded, bill.paid_twice), (3, 1, 0));
}

#[test]
fn a_wait_that_only_the_details_tell_is_kept() {
    let shop = Shop::with(1, MODEL, "");
    shop.sandbox.switch(|it| {
        (it.waits_in_details, it.submit_retry_after_seconds) = (true, Some(600));
    });
    shop.call(&["run", "--yes", "--no-wait"]);
    assert_eq!(shop.sandbox.bill().submits, 1);
}

#[test]
fn a_file_is_uploaded_by_the_route_that_the_api_key_has() {
    for (api_key, route) in [
        ("key-for-all-routes", "/complete: HTTP 200"),
        ("open-key-for-models", "generate-upload-url: HTTP 200"),
    ] {
        let shop = Shop::with(1, MODEL, "");
        let item = "[item]\nimage_urls = [\"{{ 'a.png' | upload }}\"]";
        shop.edit("renderonce.toml", "[item]", item);
        shop.write("a.png", b"\x89PNG\r\n\x1a\n and so on");
        let mut run = shop.command(&["run", "--yes", "--verbose"]);
        Ran::from(run.env("SUME_API_KEY", api_key).output().unwrap())
            .exits(0)
            .says(route);
        let bill = shop.sandbox.bill();
        assert_eq!(
            (bill.uploads, bill.renders, bill.keys_at_media_host),
            (1, 1, 0)
        );
    }
}

#[test]
fn a_plan_warns_of_a_duration_that_the_service_would_clamp() {
    let shop = Shop::with(2, "model = \"seedance-2\"", "");
    shop.edit("renderonce.toml", "[item]", "[item]\nduration = 6");
    assert_eq!(shop.json(&["plan"])["warnings"], serde_json::json!([]));
    shop.edit("renderonce.toml", "duration = 6", "duration = 900");
    shop.call(&["plan"])
        .exits(0)
        .says("Sume prices 600 s, and not the 900 s");
}

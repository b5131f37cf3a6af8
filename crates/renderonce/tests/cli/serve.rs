//! `renderonce serve` as its callers see it. What is paid for is judged by the sandbox's bill.

mod racing;
mod server;

use std::thread;

use serde_json::{Value, json};

use self::server::{Answer, Server, TOKEN, call, product};
use crate::shop::{API_KEY, FORMAT, MODEL, Shop, wait_until};

const CAMPAIGN: &str = "renderonce.toml";

/// A model's render is $0.06, and a Format's $0.40.
fn shop(rows: usize, target: &str, usd: &str) -> Shop {
    Shop::with(rows, target, &format!("[budget]\nusd = \"{usd}\""))
}

fn at_once(server: &Server, products: impl Iterator<Item = Value>, wait: u32) -> Vec<Answer> {
    thread::scope(|threads| {
        let post = |product| threads.spawn(move || server.post(&product, wait));
        let callers: Vec<_> = products.map(post).collect();
        callers.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

fn wait_for_end(server: &Server, n: usize) -> Value {
    let latest = || server.get(&format!("/v1/renders/S{n:03}"));
    wait_until("the product's end", || latest().status == 200);
    latest().line(200).clone()
}

#[test]
fn a_product_that_it_rendered_is_done_in_a_run_and_the_reverse() {
    for target in [MODEL, FORMAT] {
        let shop = shop(3, target, "10");
        shop.edit(CAMPAIGN, "download = false", "");
        let server = Server::start(&shop, &[]);
        let line = server.post(&product(1), 60).line(200).clone();
        assert_eq!(line["status"], "done");
        assert!(shop.path(line["files"][0].as_str().unwrap()).is_file());
        assert_eq!(shop.results()[1], line);

        assert_eq!(shop.pay(), 2);
        for (n, line) in shop.results().iter().enumerate() {
            assert_eq!(server.post(&product(n), 0).line(200), line);
            assert_eq!(server.get(&format!("/v1/renders/S00{n}")).line(200), line);
        }
        assert_eq!(
            shop.sandbox.bill().submits,
            if target == MODEL { 3 } else { 2 }
        );
    }
}

#[test]
fn its_receipts_rebuild_a_lost_ledger() {
    let shop = shop(2, FORMAT, "10");
    let first = Server::start(&shop, &[])
        .post(&product(0), 60)
        .line(200)
        .clone();
    shop.remove(".renderonce");
    shop.sandbox.forget_keys();
    assert_eq!(
        Server::start(&shop, &[]).post(&product(0), 60).line(200),
        &first
    );
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_ledger_that_is_deleted_under_it_is_not_taken_for_an_empty_one() {
    let shop = shop(1, FORMAT, "10");
    let server = Server::start(&shop, &[]);
    server.post(&product(0), 60).line(200);
    server.post(&product(0), 60).line(200);
    shop.remove(".renderonce");
    shop.sandbox.forget_keys();
    wait_until("an answer", || server.post(&product(0), 60).status == 200);
    assert_eq!(shop.sandbox.bill().renders, 1);
}

#[test]
fn callers_with_one_item_wait_for_one_take_and_others_for_nobody() {
    let shop = shop(1, MODEL, "10");
    let servers = [(); 2].map(|()| Server::start(&shop, &[]));
    shop.sandbox.switch(|it| it.answer_delay_ms = 300);
    let answers = thread::scope(|threads| {
        let callers = servers
            .each_ref()
            .map(|server| threads.spawn(|| at_once(server, (0..6).map(|_| product(0)), 60)));
        callers.map(|it| it.join().unwrap())
    });
    let takes = answers
        .iter()
        .flatten()
        .map(|it| it.line(200)["take_id"].to_string());
    assert_eq!(takes.collect::<std::collections::HashSet<_>>().len(), 1);
    assert_eq!(shop.sandbox.bill().submits, 1);

    // A run holds the campaign's lock, and its render never ends.
    shop.sandbox
        .switch(|it| (it.answer_delay_ms, it.latency_ms) = (0, 600_000));
    shop.write("catalog.csv", crate::shop::catalog(2));
    let mut run = shop.spawn(&["run", "--yes"]);
    wait_until("the run's submit", || shop.sandbox.bill().renders == 2);
    assert_eq!(
        servers[0].post(&product(1), 0).line(202)["status"],
        "running"
    );
    shop.sandbox.switch(|it| it.latency_ms = 0);
    assert_eq!(servers[0].post(&product(2), 60).line(200)["status"], "done");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
fn get_gives_the_latest_item_and_never_spends() {
    let shop = shop(1, MODEL, "10");
    shop.edit(CAMPAIGN, "{{ title }}", "{{ title }} in {{ matrix.lang }}");
    shop.edit(
        CAMPAIGN,
        "[budget]",
        "[matrix]\nlang = [\"de\", \"en\"]\n[budget]",
    );
    let server = Server::start(&shop, &[]);
    server
        .get("/v1/renders/A%2F1%20%C3%A9")
        .fails(404, "unknown_row");
    for title in ["Mug", "Jug", "Mug"] {
        let posted = server.post(&json!({"sku": "A/1 é", "title": title}), 60);
        assert_eq!(
            posted.json["results"][1]["id"], "A/1 é@lang=en",
            "{posted:?}"
        );
        assert_eq!(server.get("/v1/renders/A%2F1%20%C3%A9").json, posted.json);
    }
    assert_eq!(shop.sandbox.bill().renders, 4);
}

#[test]
fn decisions_hold_for_it_at_once() {
    let shop = shop(2, MODEL, "10");
    shop.sandbox
        .switch(|it| it.fail_matching = Some("Item 1".into()));
    let server = Server::start(&shop, &[]);
    let first = server.post(&product(0), 60).line(200)["take_id"].clone();
    for _ in 0..2 {
        assert_eq!(server.post(&product(1), 60).line(200)["status"], "failed");
    }
    assert_eq!(shop.sandbox.bill().submits, 2);

    shop.json(&["reject", "S000"]);
    assert_eq!(server.get("/v1/renders/S000").line(202)["status"], "again");
    let second = server.post(&product(0), 60).line(200)["take_id"].clone();
    assert_ne!(first, second);
    shop.edit("catalog.csv", "Item 0", "Edited");
    shop.json(&["keep", "S000"]);
    let kept = server.post(&json!({"sku": "S000", "title": "Edited"}), 60);
    assert_eq!(kept.line(200)["take_id"], second);
    assert_eq!(shop.sandbox.bill().submits, 3);
}

#[test]
fn the_budget_is_reserved_before_a_caller_is_told_202() {
    let shop = shop(0, MODEL, "0.30");
    shop.sandbox.switch(|it| it.latency_ms = 300);
    let server = Server::start(&shop, &[]);
    let answers = at_once(&server, (0..12).map(product), 0);
    let (refused, taken): (Vec<_>, Vec<_>) = answers
        .iter()
        .enumerate()
        .partition(|it| it.1.status == 402);
    assert_eq!(taken.len(), 5, "{answers:?}");
    assert!(
        refused[0]
            .1
            .fails(402, "over_cap")
            .contains("the budget of $0.30")
    );
    for (n, _) in taken {
        assert_eq!(wait_for_end(&server, n)["status"], "done");
    }
    assert_eq!(shop.billed_usd(), "0.30");
}

#[test]
fn one_submission_goes_alone_until_its_charge_proves_the_price() {
    let shop = shop(0, FORMAT, "4");
    shop.sandbox
        .switch(|it| (it.latency_ms, it.charge_factor) = (300, 4.0));
    let server = Server::start(&shop, &[]);
    let answers = at_once(&server, (0..8).map(product), 60);
    let done = answers.iter().filter(|it| it.status == 200).count();
    assert!(
        answers.iter().all(|it| [200, 402].contains(&it.status)),
        "{answers:?}"
    );
    assert_eq!((done, shop.billed_usd()), (2, "3.20".into()));
}

#[test]
fn it_goes_on_after_a_top_up_under_a_new_key() {
    for target in [MODEL, FORMAT] {
        let shop = shop(0, target, "10");
        shop.sandbox.switch(|it| it.funds_usd = Some("0".into()));
        let server = Server::start(&shop, &[]);
        for _ in 0..3 {
            server
                .post(&product(0), 60)
                .fails(402, "insufficient_funds");
        }
        shop.sandbox.switch(|it| it.funds_usd = None);
        assert_eq!(server.post(&product(0), 60).line(200)["status"], "done");
        assert_eq!(shop.sandbox.bill().renders, 1);
    }
}

#[test]
fn what_a_killed_server_left_is_finished_by_the_next_one_or_by_a_run() {
    for (target, has_next_server) in [(FORMAT, true), (MODEL, false)] {
        let shop = shop(3, target, "10");
        shop.sandbox.switch(|it| it.answer_delay_ms = 50_000);
        let server = Server::start(&shop, &[]);
        // One is in doubt, and two are queued behind it.
        for answer in at_once(&server, (0..3).map(product), 0) {
            assert_eq!(answer.line(202)["status"], "running");
        }
        wait_until("a submit", || shop.sandbox.bill().renders == 1);
        drop(server);
        shop.sandbox.switch(|it| it.answer_delay_ms = 0);
        if has_next_server {
            let server = Server::start(&shop, &[]);
            (0..3).for_each(|n| assert_eq!(wait_for_end(&server, n)["status"], "done"));
        } else {
            assert_eq!(shop.pay(), 2);
        }
        assert_eq!(shop.json(&["status"])["rows"]["done"], 3);
        assert_eq!(shop.sandbox.bill().renders, 3);
    }
}

#[test]
fn it_finishes_the_chunk_that_a_killed_run_left_in_doubt() {
    let shop = shop(3, FORMAT, "10");
    shop.kill_before_the_answer();
    let server = Server::start(&shop, &[]);
    assert_eq!(server.post(&product(1), 60).line(200)["status"], "done");
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
fn its_callers_keep_to_the_rate_limit_together() {
    let shop = shop(0, &format!("{MODEL}\nprice_usd = \"0.06\""), "10");
    shop.sandbox
        .switch(|it| (it.writes_per_window, it.rate_window_seconds) = (Some(8), 1));
    let server = Server::start(&shop, &[]);
    for answer in at_once(&server, (0..24).map(product), 100) {
        assert_eq!(answer.line(200)["status"], "done");
    }
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.rate_limited), (24, 0));
}

#[test]
fn it_stops_paying_while_renders_cannot_be_collected() {
    let shop = shop(0, MODEL, "10");
    shop.edit(CAMPAIGN, "download = false", "");
    shop.sandbox
        .switch(|it| it.gone_matching = Some("Item".into()));
    let server = Server::start(&shop, &[]);
    for answer in at_once(&server, (0..3).map(product), 100) {
        assert_eq!(answer.line(200)["files"], json!([]));
    }
    let answer = server.post(&product(3), 100);
    assert!(
        answer
            .fails(503, "service")
            .contains("could not be collected")
    );
    assert!(answer.head.contains("retry-after: "));
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
fn bad_requests_get_errors_and_cost_nothing() {
    let shop = shop(0, MODEL, "10");
    shop.edit(
        CAMPAIGN,
        "id = \"sku\"",
        "id = \"sku\"\nwhere = \"title != 'Draft'\"",
    );
    let server = Server::start(&shop, &[]);
    let send =
        |route: &str, token: &str, body: &[u8]| call(&server.address, route, token, body).unwrap();
    let mug = product(0).to_string().into_bytes();
    for token in ["", &TOKEN[1..], &format!("{TOKEN}0")] {
        send("POST /v1/renders", token, &mug).fails(401, "unauthorized");
        send("GET /v1/renders/S000", token, b"").fails(401, "unauthorized");
    }
    for body in [
        &b""[..],
        b"[]",
        b"{\"sku\":",
        b"\xff",
        br#"{"sku":"A"}"#,
        br#"{"sku":"","title":"Mug"}"#,
    ] {
        send("POST /v1/renders", TOKEN, body).fails(422, "invalid_product");
    }
    send("POST /v1/renders", TOKEN, &vec![b' '; (1 << 20) + 1]).fails(413, "too_large");
    for wait in ["soon", "-1", "", "NaN"] {
        send(&format!("POST /v1/renders?wait={wait}"), TOKEN, &mug).fails(400, "usage");
    }
    send("DELETE /v1/renders/S000", TOKEN, b"").fails(405, "wrong_method");
    send(&format!("GET /{TOKEN}?key={TOKEN}"), TOKEN, b"").fails(404, "not_found");
    let left_out = server.post(&json!({"sku": "A", "title": "Draft"}), 0);
    assert_eq!(
        (left_out.status, left_out.json),
        (200, json!({"results": []}))
    );
    assert_eq!(shop.sandbox.bill().submits, 0);

    assert_eq!(send("GET /healthz", "", b"").status, 200);
    let described = &send("GET /openapi.json", "", b"").json["components"]["schemas"]["Line"];
    let names = |it: &Value| {
        it.as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        names(server.post(&product(0), 60).line(200)),
        names(&described["properties"])
    );
    wait_until("the log", || {
        shop.read("serve.log").contains("\"S000\": done")
    });
    let log = shop.read("serve.log");
    assert!(
        !log.contains(&TOKEN[1..]) && !log.contains(API_KEY),
        "{log}"
    );
}

#[test]
fn a_caller_cannot_have_a_file_of_the_servers_uploaded() {
    let shop = shop(0, MODEL, "10");
    shop.edit(
        CAMPAIGN,
        "[results]",
        "image_urls = [\"{{ photo | upload }}\"]\n[results]",
    );
    image::RgbImage::new(8, 8)
        .save(shop.path("private.png"))
        .unwrap();
    let server = Server::start(&shop, &[]);
    let post = |photo| server.post(&json!({"sku": "A", "title": "Mug", "photo": photo}), 60);
    let [there, absent] = ["private.png", "missing.png"]
        .map(|it| post(it).fails(422, "invalid_product").replace(it, ""));
    assert_eq!(there, absent);
    assert_eq!(shop.sandbox.bill().uploads, 0);
}

#[test]
fn it_needs_a_token_and_outside_the_sandbox_a_budget() {
    let shop = Shop::with(1, MODEL, "");
    let start = |token: &str| -> crate::shop::Ran {
        let mut command = shop.command(&["serve", "--listen", "0"]);
        command
            .env("RENDERONCE_TOKEN", token)
            .output()
            .unwrap()
            .into()
    };
    start("").exits(2).says("RENDERONCE_TOKEN is not set");
    start(&TOKEN[1..]).exits(2).says("fewer than 32");
    start(TOKEN).exits(2).says("[budget]");
    let server = Server::start(&shop, &["--sandbox"]);
    assert_eq!(server.post(&product(0), 60).line(200)["status"], "done");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[cfg(unix)]
#[test]
fn sigterm_answers_those_who_wait_and_ends_it() {
    let shop = shop(1, MODEL, "10");
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    let mut server = Server::start(&shop, &[]);
    thread::scope(|threads| {
        let caller = threads.spawn(|| server.post(&product(0), 120));
        wait_until("its id", || {
            server.get("/v1/renders/S000").json["results"][0]["submission_id"].is_string()
        });
        let kill = format!("kill -TERM {}", server.process.id());
        assert!(
            std::process::Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(caller.join().unwrap().line(202)["status"], "running");
    });
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
    assert_eq!(shop.json(&["status"])["rows"]["running"], 1);
}

#[test]
fn photos_are_known_by_their_look_though_callers_race_with_their_own_tokens() {
    use crate::photo_host::{self, PhotoHost, saved};

    let (shop, host) = (shop(0, MODEL, "10"), PhotoHost::start());
    let put = |colour| {
        host.put(
            "/a.png",
            saved(&photo_host::product(0, colour), image::ImageFormat::Png),
        )
    };
    let url = |token: usize| format!("{}/a.png?token={token}", host.url);
    let mug = |token| json!({"sku": "A", "title": "Mug", "image": url(token)});
    shop.edit(CAMPAIGN, "[item]", "[item]\nimage_urls = [\"{{ image }}\"]");
    put([200, 30, 30]);
    let server = Server::start(&shop, &[]);
    let answers = at_once(&server, (10..34).map(mug), 60);
    let take = answers[0].line(200)["take_id"].clone();
    assert!(answers.iter().all(|it| it.line(200)["take_id"] == take));
    shop.write(
        "catalog.csv",
        format!("sku,title,image\nA,Mug,{}\n", url(8)),
    );
    assert_eq!((shop.pay(), shop.sandbox.bill().renders), (0, 1));

    put([30, 30, 200]);
    assert_ne!(server.post(&mug(9), 60).line(200)["take_id"], take);
    let dead = json!({"sku": "B", "title": "Jug", "image": format!("{}/dead.png", host.url)});
    assert!(
        server
            .post(&dead, 60)
            .fails(422, "invalid_product")
            .contains("404")
    );
    assert_eq!(shop.sandbox.bill().renders, 2);
}

#[test]
fn a_flagged_take_is_made_again_with_its_reason_as_often_as_retakes_allows() {
    let more = "[budget]\nusd = 10\n[checks]\nretakes = 1\n[again]\nprompt = \"Not so: {{ reasons | join }}\"";
    let shop = Shop::with(0, MODEL, more);
    shop.edit(CAMPAIGN, "download = false", "");
    shop.sandbox
        .switch(|it| it.blank_matching = Some("Item".into()));
    let server = Server::start(&shop, &[]);
    for _ in 0..2 {
        assert_eq!(server.post(&product(0), 60).line(200)["flags"], json!([]));
    }
    let renders = shop.sandbox.renders();
    assert_eq!(renders.len(), 2);
    assert!(renders[1].item.contains("Not so: the picture is blank"));
}

#[test]
fn without_a_catalog_file_the_ledgers_rows_can_be_decided_on() {
    let shop = shop(0, FORMAT, "10");
    shop.edit(CAMPAIGN, "path = \"catalog.csv\"", "");
    let server = Server::start(&shop, &[]);
    shop.sandbox
        .switch(|it| it.fail_matching = Some("Item 1".into()));
    assert_eq!(server.post(&product(1), 60).line(200)["status"], "failed");
    shop.sandbox.switch(|it| it.fail_matching = None);
    assert_eq!(shop.json(&["status"])["rows"]["failed"], 1);
    shop.call(&["retry", "S001"]).exits(0);
    shop.call(&["run", "--yes"]).exits(2).says("no `path`");
    assert_eq!(server.post(&product(1), 60).line(200)["status"], "done");
    shop.call(&["reject", "S001"]).exits(0);
    assert_eq!(server.post(&product(1), 60).line(200)["status"], "done");
    assert_eq!(shop.sandbox.bill().submits, 3);
}

#[test]
fn cancel_takes_back_what_is_queued() {
    let shop = shop(0, FORMAT, "10");
    shop.sandbox
        .switch(|it| it.stall_matching = Some("Item 0".into()));
    let server = Server::start(&shop, &[]);
    for n in 0..2 {
        assert_eq!(server.post(&product(n), 0).status, 202);
    }
    drop(server);
    assert_eq!(shop.json(&["cancel"])["canceled"], 2);
    shop.write("catalog.csv", "sku,title\nS001,Item 1\n");
    assert_eq!(shop.json(&["status"])["rows"]["new"], 1);
    assert_eq!(shop.sandbox.bill().submits, 1);
}

fn a_run_leaves_out_what_is_posted_with_another_token_meanwhile(ledger: &[&str]) {
    use crate::photo_host::{self, PhotoHost, saved};

    let (shop, host) = (shop(0, FORMAT, "10"), PhotoHost::start());
    let photo = photo_host::product(0, [200, 30, 30]);
    host.put("/a.png", saved(&photo, image::ImageFormat::Png));
    let url = |token: usize| format!("{}/a.png?token={token}", host.url);
    shop.edit(
        CAMPAIGN,
        "[item]",
        "[chunks]\nsize = 2\n[item]\ninput.image_url = \"{{ image }}\"",
    );
    let rows = (0..8).map(|n| format!("S{n},Item {n},{}\n", url(0)));
    shop.write(
        "catalog.csv",
        format!("sku,title,image\n{}", String::from_iter(rows)),
    );
    let server = Server::start(&shop, ledger);
    shop.sandbox.switch(|it| it.answer_delay_ms = 2000);
    let mut run = shop.spawn(&[&["run", "--yes", "--quiet"], ledger].concat());
    wait_until("the first chunk", || shop.sandbox.bill().submits == 1);
    shop.sandbox.switch(|it| it.answer_delay_ms = 0);
    let last = json!({"sku": "S7", "title": "Item 7", "image": url(1)});
    assert_eq!(server.post(&last, 60).line(200)["status"], "done");
    assert!(run.wait().unwrap().success());
    assert_eq!(
        (shop.sandbox.bill().renders, shop.pay_with(ledger, 0)),
        (8, 0)
    );
}

#[test]
fn a_run_gives_way_to_a_post_on_sqlite() {
    a_run_leaves_out_what_is_posted_with_another_token_meanwhile(&[]);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_run_gives_way_to_a_post_on_postgresql() {
    let database = crate::database::Database::new();
    a_run_leaves_out_what_is_posted_with_another_token_meanwhile(&[
        "--ledger",
        database.url.as_str(),
    ]);
}

#[test]
#[ignore = "waits half a minute"]
fn a_product_whose_price_cannot_be_proven_is_refused() {
    let shop = shop(0, FORMAT, "10");
    shop.sandbox
        .switch(|it| it.costs = renderonce_sandbox::Costs::Missing);
    let server = Server::start(&shop, &[]);
    assert_eq!(server.post(&product(0), 60).line(200)["status"], "done");
    for (n, wait) in [(1, 100), (2, 0)] {
        assert_eq!(server.post(&product(n), wait).status, 402);
    }
    assert_eq!(shop.sandbox.bill().submits, 1);
}

//! A catalog that comes from a shop's URL.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::shop::{API_KEY, Shop, wait_until};

const TOKEN: &str = "t0ken-Of-The-Feed";

/// After a reply that ends so, the connection stays open.
const STALL: &str = "…";

/// A shop's server, which gives `reply` to every request. An empty one is never answered.
#[derive(Default)]
struct Feed {
    reply: Mutex<Vec<u8>>,
    /// These are given first, once each.
    first: Mutex<VecDeque<String>>,
    requests: Mutex<String>,
}

impl Feed {
    fn start(body: &str) -> (Arc<Self>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "http://{}/feeds/products.xml?token={TOKEN}",
            listener.local_addr().unwrap()
        );
        let feed = Arc::new(Self::default());
        feed.gives(ok(body));
        let served = Arc::clone(&feed);
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok);
                served
                    .requests
                    .lock()
                    .unwrap()
                    .extend(head.take_while(|line| !line.is_empty()));
                let first = served.first.lock().unwrap().pop_front();
                let reply =
                    first.map_or_else(|| served.reply.lock().unwrap().clone(), String::into_bytes);
                _ = stream.write_all(&reply);
                if reply.is_empty() || reply.ends_with(STALL.as_bytes()) {
                    unanswered.push(stream);
                }
            }
        });
        (feed, url)
    }

    fn gives(&self, reply: impl Into<Vec<u8>>) {
        *self.reply.lock().unwrap() = reply.into();
    }
}

fn ok(body: &str) -> String {
    format!(
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}

/// A reply that ends where the connection does.
fn unmeasured(head: &str, body: &str) -> String {
    format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}")
}

fn rss(rows: usize) -> String {
    let item = |n| {
        format!("<item><g:id>A{n}</g:id><title>Mug {n}</title><g:price>9.00 USD</g:price></item>\n")
    };
    format!(
        "<rss version=\"2.0\"><channel>\n{}</channel></rss>",
        (0..rows).map(item).collect::<String>()
    )
}

#[test]
fn init_plan_and_run_read_what_the_feed_gives_now() {
    let (shop, (feed, url)) = (Shop::empty(), Feed::start(&rss(2)));
    shop.write("feed.xml", "the user's own");
    let ran = shop
        .call(&["init", &url, "--model", "gpt-image-2"])
        .exits(0)
        .says("2 rows");
    assert!(!(ran.stdout + &ran.stderr).contains(TOKEN));
    assert_eq!(
        (shop.read("feed.xml"), shop.read("feed-2.xml")),
        ("the user's own".into(), rss(2))
    );

    feed.gives(ok(&rss(3)));
    assert_eq!(shop.json(&["plan"])["renders"], 3);
    feed.gives(ok(&rss(4)));
    assert_eq!(shop.pay(), 4);
    assert_eq!(shop.pay(), 0);
    let requests = feed.requests.lock().unwrap().clone();
    assert!(requests.contains(TOKEN) && !requests.contains(API_KEY));
}

#[test]
fn doctor_checks_a_feed_that_has_no_copy_here_yet() {
    let (shop, (_feed, url)) = (Shop::empty(), Feed::start(&rss(2)));
    shop.json(&["init", &url, "--model", "gpt-image-2"]);
    std::fs::remove_file(shop.path("feed.xml")).unwrap();
    shop.call(&["doctor"]).exits(0).says("Rows tried: 2");
}

#[test]
fn a_bad_fetch_stops_the_command_and_leaves_the_last_good_copy() {
    let (shop, (feed, url)) = (Shop::empty(), Feed::start(&rss(2)));
    shop.json(&["init", &url]);
    let whole = ok(&rss(9));
    let redirect =
        |to: &str| format!("HTTP/1.1 302 Found\r\nlocation: {to}\r\nconnection: close\r\n\r\n");
    for (reply, code, says) in [
        (
            "HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n".to_owned(),
            1,
            "503",
        ),
        (
            whole[..whole.len() - 30].to_owned(),
            1,
            "cannot fetch the feed at 127.0.0.1",
        ),
        (redirect(&url), 1, "too many redirects"),
        (redirect(&url.replace("http:", "ftp:")), 1, "only https"),
        (
            ok("<!DOCTYPE html>\n<html><body>Sign in<br></body></html>"),
            2,
            "no signing in",
        ),
        (ok(&format!("Unknown token {TOKEN}")), 2, "no column `id`"),
        (ok(&rss(9)[..200]), 2, "line 4"),
        (ok(&rss(0)), 2, "no rows"),
        (ok("id,title,price\n"), 2, "no rows"),
        (ok(""), 2, "is empty"),
    ] {
        feed.gives(reply);
        for command in [&["plan"][..], &["run", "--yes", "--json"]] {
            let ran = shop.call(command).exits(code).says(says);
            assert!(!(ran.stdout + &ran.stderr).contains(TOKEN), "{says}");
        }
        assert_eq!(shop.read("feed.xml"), rss(2));
    }
    feed.gives(String::new());
    let ran = shop
        .call(&["run", "--yes", "--timeout", "1s"])
        .says("is up");
    assert_ne!(ran.code, Some(0));
    assert_eq!(shop.sandbox.bill().renders, 0);

    feed.gives(ok("<html><body>Sign in</body></html>"));
    shop.call(&["init", &url, "-c", "other.toml"])
        .exits(2)
        .says("the feed at 127.0.0.1 is an HTML page");
    let files = std::fs::read_dir(shop.path("")).unwrap().flatten();
    assert_eq!(
        files.filter(|file| file.path().is_file()).count(),
        2,
        "the campaign and its copy"
    );
}

#[test]
fn the_plan_counts_removed_rows_and_warns_when_most_have_vanished() {
    let (shop, (feed, url)) = (Shop::empty(), Feed::start(&rss(6)));
    shop.json(&["init", &url, "--model", "gpt-image-2"]);
    assert_eq!(shop.pay(), 6);
    let renamed = rss(6).replace("<g:id>A", "<g:id>B");
    for (body, removed, warns) in [
        (rss(7), 0, false),
        (rss(5), 1, false),
        (rss(3), 3, false),
        (rss(2), 4, true),
        // The same items under other ids keep their renders.
        (renamed.clone(), 6, false),
        (renamed.replace("Mug", "Cup"), 6, true),
    ] {
        feed.gives(ok(&body));
        let plan = shop.json(&["plan"]);
        assert_eq!(plan["removed"], removed, "{body}");
        let warnings = plan["warnings"].to_string();
        assert_eq!(warnings.contains("has vanished"), warns, "{body}");
    }
    feed.gives(ok(&rss(2)));
    shop.call(&["plan"]).exits(0).says("4 rows that have");
    feed.gives(ok(&rss(6)));
    assert_eq!(shop.pay(), 0, "rows that come back are not paid for again");
}

#[test]
fn what_init_says_to_commit_outlives_the_ledger_and_the_results() {
    let shop = Shop::empty();
    shop.write("spring.csv", "sku,title\nA,Mug\nB,Cup\n");
    shop.json(&["init", "spring.csv", "--format", "acme/promo"]);
    assert!(
        shop.read("renderonce.toml")
            .contains("commit *.receipts.jsonl")
    );
    assert_eq!(shop.pay(), 2);
    shop.remove(".renderonce");
    shop.remove("out");
    assert_eq!(shop.pay(), 0);
    assert!(shop.path("renderonce.receipts.jsonl").exists());
}

const CSV: &str = "sku,title,price\nA1,Mug,9\nA2,Pan,129.90\n";

/// A shop that has paid for the two rows of `CSV`.
fn paid_for_csv() -> (Shop, Arc<Feed>) {
    let (shop, (feed, url)) = (Shop::empty(), Feed::start(CSV));
    shop.json(&["init", &url, "--format", "acme/promo"]);
    assert_eq!(shop.pay(), 2);
    (shop, feed)
}

#[test]
fn a_feed_that_is_cut_short_replaces_nothing_and_buys_nothing() {
    let cut = CSV.replace("9.90\n", "");
    let php = "<br />\n<b>Fatal error</b>:  Out of memory (a, b) in <b>/feed.php</b> on line <b>7</b><br />\n";
    let replies = [
        ok(&cut),
        ok(&cut.replace("Pan", "Iron pan")),
        unmeasured("200 OK", &cut),
        unmeasured("200 OK", &format!("{CSV}A3,Pot,4")),
        unmeasured("206 Partial Content", "sku,title,price\nA1,Mug,8\n"),
        ok(&format!("{cut}{php}")),
        ok(&format!(
            "{cut}\nFatal error: Time is up in /feed.php on line 7\n"
        )),
        ok(&format!("{CSV}Internal Server Error\n")),
    ];
    std::thread::scope(|threads| {
        for reply in replies {
            threads.spawn(move || {
                let (shop, feed) = paid_for_csv();
                feed.gives(reply.as_str());
                assert_eq!(shop.pay_with(&["--skip-invalid"], 1), 0, "{reply}");
                assert_eq!(shop.read("feed.xml"), CSV);
            });
        }
    });
}

#[test]
fn a_whole_feed_needs_no_final_line_end() {
    let (shop, feed) = paid_for_csv();
    for (reply, renders) in [
        (unmeasured("200 OK", CSV.trim_end()), 0),
        (unmeasured("200 OK", &format!("{CSV}A3,Pot,4")), 1),
        (ok(CSV), 0),
        (ok(CSV.replace("Pan", "Iron pan").trim_end()), 1),
        (ok(CSV), 0),
        (ok(&format!("{CSV}A4,Lid,2")), 1),
    ] {
        feed.gives(reply.as_str());
        assert_eq!(shop.pay(), renders, "{reply}");
    }
}

#[test]
fn a_busy_server_or_a_cut_is_tried_again_even_with_no_copy_to_compare() {
    let (shop, feed) = paid_for_csv();
    std::fs::remove_file(shop.path("feed.xml")).unwrap();
    feed.first.lock().unwrap().extend([
        unmeasured("429 Slow Down\r\nretry-after: 1", ""),
        unmeasured("502 Bad Gateway", ""),
        ok(&CSV.replace("9.90\n", "")),
    ]);
    assert_eq!(shop.pay(), 0);
    assert_eq!(shop.read("feed.xml"), CSV);
}

#[test]
fn a_first_page_is_not_taken_for_the_catalog() {
    let (shop, (feed, url)) = (Shop::empty(), Feed::start(""));
    let rows = r#"[{"id": 1, "name": "Mug"}]"#;
    for reply in [
        unmeasured(
            "200 OK\r\nlink: </1>; rel=\"first\"\r\nlink: </2>; rel=\"next\"",
            rows,
        ),
        ok(&format!(r#"{{"products": {rows}, "has_more": true}}"#)),
    ] {
        feed.gives(reply);
        shop.call(&["init", &url]).exits(2).says("only one page");
    }
}

#[test]
fn the_declared_encoding_is_taken_unless_the_feed_is_utf_8() {
    let head = unmeasured(
        "200 OK\r\ncontent-type: text/csv; charset=ISO-8859-1",
        "sku,title\n",
    );
    for row in [&b"A1,Cr\xe8me Jug\n"[..], "A1,Crème Jug\n".as_bytes()] {
        let (shop, (feed, url)) = (Shop::empty(), Feed::start(""));
        feed.gives([head.as_bytes(), row].concat());
        shop.json(&["init", &url]);
        let item = &shop.json(&["plan", "--show", "A1"])["item"];
        assert_eq!(item["input"]["title"], "Crème Jug");
    }
}

#[test]
fn a_feed_whose_every_row_is_invalid_fails_even_if_invalid_rows_are_skipped() {
    let (shop, feed) = paid_for_csv();
    feed.gives(ok("sku,title,price\nA1,#N/A,9\nA2,#N/A,4\n"));
    let run = shop.call(&["run", "--yes", "--skip-invalid"]);
    run.exits(2).says("all 2 rows are invalid");
    feed.gives(ok("sku,title,price\nA1,#N/A,9\nA2,Pan,4\n"));
    assert_eq!(shop.pay_with(&["--skip-invalid"], 0), 1);
}

#[cfg(unix)]
#[test]
fn ctrl_c_during_a_fetch_leaves_no_scratch_file() {
    let (shop, feed) = paid_for_csv();
    feed.gives(unmeasured("200 OK", STALL));
    let has_scratch = || {
        let mut files = std::fs::read_dir(shop.path("")).unwrap().flatten();
        files.any(|file| file.file_name().to_string_lossy().starts_with(".feed-"))
    };
    let mut plan = shop.spawn(&["plan"]);
    wait_until("the fetch has begun", has_scratch);
    let id = plan.id().to_string();
    std::process::Command::new("kill")
        .args(["-INT", &id])
        .status()
        .unwrap();
    assert!(!plan.wait().unwrap().success());
    assert!(!has_scratch());
}

//! A service whose replies are not as we assume. The sandbox is, so these have a scripted one.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Ran, Shop};

struct Scripted {
    shop: Shop,
    url: String,
    /// The key of each submit.
    keys: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Scripted {
    /// It accepts every submit. `data` answers the rest, given the path and the service's URL.
    fn new(shop: Shop, data: impl Fn(&str, &str) -> Value + Clone + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let keys = Arc::new(Mutex::new(Vec::new()));
        let (own_url, seen) = (url.clone(), Arc::clone(&keys));
        let answer = move |method: Method, uri: Uri, headers: HeaderMap, _body: String| async move {
            let data = match headers.get("idempotency-key") {
                Some(key) if method == Method::POST => {
                    let mut seen = seen.lock().unwrap();
                    seen.push(key.to_str().unwrap().to_owned());
                    let id = format!("id{}", seen.len());
                    json!({"id": id, "request_id": id})
                }
                _ => data(uri.path(), &own_url),
            };
            (StatusCode::OK, json!({"data": data}).to_string())
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Self {
            shop,
            url,
            keys,
            _runtime: runtime,
        }
    }

    fn call(&self, args: &[&str]) -> Ran {
        self.shop.call(&[args, &["--base-url", &self.url]].concat())
    }

    fn keys(&self) -> Vec<String> {
        self.keys.lock().unwrap().clone()
    }
}

fn queue(status: &str, indexes: &[u32]) -> Value {
    let item = |index| json!({"index": index, "status": status, "run_id": format!("run{index}")});
    json!({"status": "completed", "items": indexes.iter().map(item).collect::<Vec<_>>()})
}

fn one_at_a_time(rows: usize, size: usize) -> Shop {
    Shop::with(
        rows,
        &format!("{FORMAT}\nopen_queues = 1"),
        &format!("[chunks]\nsize = {size}"),
    )
}

#[test]
fn a_queue_that_cannot_be_joined_to_its_rows_stops_the_run_and_can_be_resolved() {
    for reply in [
        queue("completed", &[1, 2]),
        queue("completed", &[0, 0]),
        queue("queued", &[0, 1]),
    ] {
        let service = Scripted::new(one_at_a_time(4, 2), move |path, url| {
            match path.contains("queues") {
                true => reply.clone(),
                false => json!({"status": "completed", "artifacts": [{"url": url}]}),
            }
        });
        service.call(&["run", "--yes"]).exits(1).says("2 in doubt");
        let [key] = &service.keys()[..] else {
            panic!("it went on")
        };
        assert!(
            service
                .shop
                .results()
                .iter()
                .all(|row| row["urls"] == json!([]))
        );
        service.call(&["resolve", key, "--release"]).exits(0);
    }
}

#[test]
fn renders_without_a_file_are_not_done_and_stop_the_run() {
    let service = Scripted::new(one_at_a_time(40, 4), |path, url| {
        match path.contains("queues") {
            true => queue("completed", &[0, 1, 2, 3]),
            false => {
                json!({"status": "completed", "output": {"video": url}, "usage": {"billable_amount_usd_micros": 400_000}})
            }
        }
    });
    service.call(&["run", "--yes"]).exits(1).says("no file");
    assert!(service.keys().len() <= 2);
    let row = &service.shop.results()[0];
    assert_eq!(
        (&row["status"], &row["cost_usd"], &row["refunded"]),
        (&json!("failed"), &json!("0.40"), &json!(false))
    );
}

#[test]
fn a_late_cost_changes_nothing_but_the_cost() {
    let (is_downloaded, downloads) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicUsize::new(0)),
    );
    let counter = Arc::clone(&downloads);
    let shop = Shop::with(
        1,
        &format!("{MODEL}\nrouter = \"image\"\nprice_usd = \"0.04\""),
        "",
    );
    shop.edit("renderonce.toml", "download = false", "");
    let service = Scripted::new(shop, move |path, url| match path {
        "/file.png" => {
            is_downloaded.store(true, SeqCst);
            counter.fetch_add(1, SeqCst).into()
        }
        "/v1/jobs/id1/status" => json!({"sume_status": "completed"}),
        _ if is_downloaded.load(SeqCst) => {
            json!({"job": {"status": "completed", "usage_summary": {"final": true, "captured_usd_cents": 4}}})
        }
        _ => {
            json!({"job": {"status": "completed", "result": {"artifacts": [{"url": format!("{url}/file.png")}]}}})
        }
    });
    service.call(&["run", "--yes"]).exits(0);
    service.call(&["run", "--yes"]).exits(0);
    let row = &service.shop.results()[0];
    assert_eq!(
        (&row["cost_usd"], row["files"].as_array().unwrap().len()),
        (&json!("0.04"), 1)
    );
    assert_eq!(downloads.load(SeqCst), 1);
}

#[test]
fn cancel_needs_no_catalog_and_believes_a_no() {
    let shop = Shop::with(1, &format!("{MODEL}\nrouter = \"image\""), "");
    let service = Scripted::new(
        shop,
        |_, _| json!({"sume_status": "queued", "canceled": false}),
    );
    service.call(&["run", "--yes", "--no-wait"]).exits(0);
    std::fs::remove_file(service.shop.path("catalog.csv")).unwrap();
    let report = service.call(&["cancel", "--json"]).json();
    assert_eq!(
        (&report["canceled"], &report["not_canceled"][0]["id"]),
        (&json!(0), &json!("S000"))
    );
}

#[test]
fn of_an_item_that_a_chunk_holds_twice_the_good_render_counts() {
    let shop = Shop::with(2, FORMAT, "[chunks]\non_edit = \"render-chunk\"");
    shop.edit("catalog.csv", "Item 1", "Item 0");
    let service = Scripted::new(shop, |path, url| match path {
        "/v1/format-runs/run0" => json!({"status": "failed"}),
        "/v1/format-runs/run1" => json!({"status": "completed", "artifacts": [{"url": url}]}),
        _ => queue("completed", &[0, 1]),
    });
    service.call(&["run", "--yes"]).exits(0).says("2 done");
}

#[test]
fn a_render_with_neither_file_nor_cost_is_not_called_refunded() {
    let service = Scripted::new(Shop::new(1), |_, _| queue("completed", &[0]));
    service.call(&["run", "--yes"]).exits(5).says("no file");
    let row = &service.shop.results()[0];
    assert_eq!(
        (&row["cost_usd"], &row["refunded"]),
        (&Value::Null, &json!(false))
    );
}

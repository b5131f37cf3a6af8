//! Servers and a nightly run on one ledger, while the servers are killed.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;

use super::server::{Server, post, product};
use super::wait_for_end;
use crate::database::Database;
use crate::shop::{FORMAT, MODEL, Shop, wait_until};

const PRODUCTS: usize = 48;
/// The first so many are in the catalog too.
const ROWS: usize = 24;
/// The budget has room for so many.
const RENDERS: u64 = 40;
const CALLERS: usize = 4;
const KILLS: u64 = 4;

fn race(target: &str, servers: usize, ledger: &str) {
    let render_micros = if target == MODEL { 60_000 } else { 400_000 };
    let budget = renderonce_engine::Usd::from_micros(RENDERS * render_micros);
    let chunks = if target == MODEL {
        ""
    } else {
        "[chunks]\nsize = 4"
    };
    let shop = Shop::with(
        ROWS,
        target,
        &format!("[budget]\nusd = \"{budget}\"\n{chunks}"),
    );
    shop.sandbox
        .switch(|it| (it.latency_ms, it.answer_delay_ms, it.busy_rate) = (100, 30, 0.05));
    let start = || Server::start(&shop, &["--ledger", ledger]);
    let servers: Vec<_> = (0..servers).map(|_| Mutex::new(start())).collect();
    // This proves the price, after which callers race.
    servers[0].lock().unwrap().post(&product(0), 60).line(200);

    let promised = Mutex::new(BTreeSet::new());
    let call = |caller: usize| {
        let mut random = fastrand::Rng::with_seed(caller as u64);
        let mut products: Vec<_> = (0..PRODUCTS).collect();
        random.shuffle(&mut products);
        for n in products {
            wait_until("an answer", || {
                let address = servers[random.usize(..servers.len())]
                    .lock()
                    .unwrap()
                    .address
                    .clone();
                match post(&address, &product(n), 0).map(|it| (it.status, it)) {
                    Ok((200 | 202, _)) => _ = promised.lock().unwrap().insert(n),
                    Ok((402, _)) => {}
                    Ok((_, answer)) => panic!("{answer:?}"),
                    Err(_) => return false,
                }
                true
            });
        }
    };
    let night = shop.spawn(&["run", "--yes", "--ledger", ledger]);
    thread::scope(|threads| {
        for caller in 0..CALLERS {
            threads.spawn(move || call(caller));
        }
        for kill in 1..=KILLS {
            wait_until("more renders", || shop.sandbox.bill().renders >= 7 * kill);
            let next = start();
            *servers[kill as usize % servers.len()].lock().unwrap() = next;
        }
    });
    // The run may find that the servers have used up the budget.
    let night = crate::shop::Ran::from(night.wait_with_output().unwrap());
    assert!([Some(0), Some(7)].contains(&night.code), "{night:?}");

    let server = servers[0].lock().unwrap();
    for &n in &*promised.lock().unwrap() {
        // A product that a stopped run left is finished when it is asked for again.
        let ended = if n < ROWS {
            server.post(&product(n), 100).line(200).clone()
        } else {
            wait_for_end(&server, n)
        };
        assert_eq!(ended["status"], "done");
    }
    let bill = shop.sandbox.bill();
    assert_eq!(bill.paid_twice, 0);
    assert!((RENDERS - 4..=RENDERS).contains(&bill.renders), "{bill:?}");
    assert!(bill.usd_micros <= budget.micros());
}

#[test]
fn two_servers_and_a_run_on_sqlite() {
    thread::scope(|threads| {
        for target in [MODEL, FORMAT] {
            threads.spawn(move || race(target, 2, "team.sqlite"));
        }
    });
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn three_servers_and_a_run_on_postgres() {
    race(MODEL, 3, Database::new().url.as_str());
    race(FORMAT, 3, Database::new().url.as_str());
}

//! Real processes, really killed.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::shop::{FORMAT, MODEL, Ran, Shop, catalog, wait_until};

#[test]
fn killed_between_the_202_and_the_write_and_then_edited_it_replays_the_stored_bytes() {
    let shop = Shop::new(230);
    shop.kill_before_the_answer();
    shop.edit("catalog.csv", "Item 0,", "Changed,");
    shop.edit("renderonce.toml", "concurrency = 4", "concurrency = 8");
    let plan = shop.json(&["plan"]);
    assert_eq!(
        (
            &plan["rows"]["in_doubt"],
            &plan["renders"],
            &plan["replays"]
        ),
        (&99.into(), &131.into(), &100.into())
    );
    assert_eq!(shop.pay(), 131);
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.replays, bill.paid_twice), (231, 1, 0));
}

#[test]
fn a_doubt_needs_the_same_consent_as_new_work() {
    let shop = Shop::new(3);
    shop.kill_before_the_answer();
    shop.call(&["run"]).exits(2).says("--yes");
    shop.call(&["run", "--yes", "--max-renders", "2"]).exits(7);
    assert_eq!(shop.sandbox.bill().submits, 1);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_and_says_that_the_same_command_resumes() {
    let shop = Shop::new(230);
    shop.sandbox
        .switch(|switches| switches.latency_ms = 600_000);
    let run = shop.spawn(&["run", "--yes"]);
    wait_until("a full window", || shop.sandbox.bill().renders == 200);
    assert!(
        Command::new("kill")
            .args(["-INT", &run.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    Ran::from(run.wait_with_output().unwrap())
        .exits(130)
        .says("same command resumes");
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 0);
}

/// The catalog after so many edits and inserts.
fn revised(rows: usize, revision: usize) -> String {
    let inserted: String = (0..revision / 3)
        .map(|n| format!("S{:03}b,Inserted {n},1,mugs\n", n * 7 % rows))
        .collect();
    let edited = format!("Item {},", revision * 13 % rows);
    catalog(rows).replacen(&edited, &format!("Edit {revision},"), 1) + &inserted
}

fn quiet(shop: &Shop, args: &[&str]) -> Child {
    shop.command(args)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// Every row is done, by the render of its own item, and nothing was paid for twice.
fn assert_settled(shop: &Shop, ledger: &str) {
    shop.call(&["run", "--yes", "--ledger", ledger]).exits(0);
    shop.call(&["export", "results.jsonl", "--ledger", ledger])
        .exits(0);
    let renders = shop.sandbox.renders();
    let (results, catalog) = (shop.read("results.jsonl"), shop.read("catalog.csv"));
    assert_eq!(results.lines().count(), catalog.lines().count() - 1);
    for (result, row) in results.lines().zip(catalog.lines().skip(1)) {
        let result: serde_json::Value = serde_json::from_str(result).unwrap();
        let render = renders
            .iter()
            .find(|render| render.url.as_deref() == result["urls"][0].as_str())
            .unwrap();
        assert!(
            render
                .item
                .contains(&format!("\"{}\"", row.split(',').nth(1).unwrap())),
            "{row}: {}",
            render.item
        );
    }
    assert_eq!(shop.sandbox.bill().paid_twice, 0);
}

/// Kills a busy run at `kills` random moments for each target, and gives how many submits were replayed.
fn kill_at_random(kills: usize) -> u64 {
    let mut random = fastrand::Rng::with_seed(26);
    let mut replays = 0;
    for (target, chunks, rows) in [
        (FORMAT, "[chunks]\nsize = 3", 20 * kills),
        (MODEL, "", 40 * kills),
    ] {
        let shop = Shop::with(rows, target, chunks);
        shop.sandbox.switch(|switches| {
            (
                switches.latency_ms,
                switches.answer_delay_ms,
                switches.running_jobs,
                switches.queued_jobs,
            ) = (10, 15, 2, 4);
        });
        for revision in 0..kills {
            shop.write("catalog.csv", revised(rows, revision));
            let submits = shop.sandbox.bill().submits;
            let mut run = quiet(&shop, &["run", "--yes"]);
            // A quarter of the kills fall while it starts, reads and plans.
            if revision % 4 != 0 {
                wait_until("a submit", || shop.sandbox.bill().submits > submits);
            }
            std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
            run.kill().unwrap();
            assert_eq!(run.wait().unwrap().code(), None, "it ended before the kill");
        }
        replays += shop.sandbox.bill().replays;
        shop.sandbox
            .switch(|switches| (switches.latency_ms, switches.answer_delay_ms) = (0, 0));
        assert_settled(&shop, ".renderonce/ledger.sqlite");
    }
    replays
}

#[cfg(unix)]
#[test]
fn killed_at_20_random_moments_it_pays_for_nothing_twice() {
    assert!(kill_at_random(10) > 0, "no kill fell on a send");
}

#[cfg(unix)]
#[test]
#[ignore = "takes a minute"]
fn killed_at_200_random_moments_it_pays_for_nothing_twice() {
    let replays = kill_at_random(100);
    println!("200 kills, {replays} submits replayed, nothing paid for twice");
    assert!(replays > 0, "no kill fell on a send");
}

fn four_runners_share(ledger: &str) {
    let shop = Shop::with(60, FORMAT, "[chunks]\nsize = 4");
    shop.sandbox
        .switch(|switches| (switches.latency_ms, switches.answer_delay_ms) = (40, 40));
    let mut runners: Vec<Child> = (1..=4)
        .map(|runner| {
            let folder = format!("machine-{runner}");
            shop.write(
                &format!("{folder}/renderonce.toml"),
                shop.read("renderonce.toml"),
            );
            shop.write(&format!("{folder}/catalog.csv"), revised(60, 3 * runner));
            let submits = shop.sandbox.bill().submits;
            let child = quiet(&shop, &["run", "--yes", "-c", &folder, "--ledger", ledger]);
            // So that the first runner is the one that holds the lock.
            wait_until("a submit", || {
                runner > 1 || shop.sandbox.bill().submits > submits
            });
            child
        })
        .collect();
    for mut doomed in runners.drain(..2) {
        let submits = shop.sandbox.bill().submits;
        wait_until("a submit", || shop.sandbox.bill().submits > submits);
        doomed.kill().unwrap();
        doomed.wait().unwrap();
    }
    for mut survivor in runners {
        assert!(survivor.wait().unwrap().success());
    }
    for folder in ["machine-3", "machine-4"] {
        assert_eq!(
            shop.json(&["plan", "-c", folder, "--ledger", ledger])["renders"],
            0
        );
    }
    assert_settled(&shop, ledger);
}

#[test]
fn four_runners_on_one_sqlite_ledger_pay_for_nothing_twice() {
    four_runners_share("team.sqlite");
}

/// A database of its own on the server that `checks/postgres.sh` starts.
fn postgres(name: &str) -> (String, impl Fn(&str) -> String) {
    let admin =
        std::env::var("RENDERONCE_TEST_POSTGRES").expect("run this under checks/postgres.sh");
    let database = format!("{name}_{}", std::process::id());
    let mut url = url::Url::parse(&admin).unwrap();
    url.set_path(&database);
    let sql = move |statement: &str| {
        Ran::from(
            Command::new("psql")
                .args(["-XAtc", statement, &admin])
                .output()
                .unwrap(),
        )
        .exits(0)
        .stdout
    };
    sql(&format!("CREATE DATABASE {database}"));
    (url.into(), sql)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn four_runners_on_one_postgres_ledger_pay_for_nothing_twice() {
    let (ledger, _) = postgres("four_runners");
    four_runners_share(&ledger);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_runner_that_loses_its_postgres_connection_sends_nothing_more() {
    let (ledger, sql) = postgres("cut_off");
    let shop = Shop::with(
        20,
        &format!("{FORMAT}\nopen_queues = 1"),
        "[chunks]\nsize = 2",
    );
    shop.sandbox
        .switch(|switches| switches.answer_delay_ms = 3000);
    let run = shop.spawn(&["run", "--yes", "--ledger", &ledger]);
    wait_until("a submit", || shop.sandbox.bill().submits == 1);
    sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname LIKE 'cut_off%'",
    );
    let submits = shop.sandbox.bill().submits;
    let ran = Ran::from(run.wait_with_output().unwrap()).exits(1);
    assert!(
        !ran.stderr
            .contains(url::Url::parse(&ledger).unwrap().password().unwrap())
    );
    assert_eq!(shop.sandbox.bill().submits, submits);
    shop.sandbox.switch(|switches| switches.answer_delay_ms = 0);
    assert_settled(&shop, &ledger);
}

//! A team's ledger: poolers, passwords, and a database that stops answering.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use postgres::Client;
use url::Url;

use crate::database::{Database, connect, select};
use crate::manual::{blocks, shell};
use crate::shop::{MODEL, Ran, Shop, wait_until};

/// As `checks/postgres.sh` sets it.
const POOL_SIZE: usize = 3;

/// Another application's clients, each of which occupies a session of the pool.
fn occupy(pooled: &Url, sessions: usize) -> Vec<Client> {
    let mut clients = Vec::from_iter((0..sessions).map(|_| connect(pooled)));
    for client in &mut clients {
        select(client, "BEGIN");
    }
    clients
}

#[track_caller]
fn assert_nothing_is_left(database: &Database, pooled: &Url) {
    wait_until("no lock", || database.locks("locktype = 'advisory'") == 0);
    for mut client in occupy(pooled, POOL_SIZE) {
        assert_eq!(select(&mut client, "SELECT count(*) FROM orders"), "0");
        // PgBouncer itself sets these two for each client.
        let left = "SELECT name FROM pg_settings WHERE source = 'session'
                AND name NOT IN ('application_name', 'client_encoding')
            UNION SELECT statement FROM pg_prepared_statements";
        assert_eq!(select(&mut client, left), "");
        select(&mut client, "COMMIT");
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_pooler_serves_a_campaign_and_keeps_nothing_of_it() {
    for user in ["postgres", "by_session"] {
        let (shop, database) = (Shop::with(5, MODEL, ""), Database::new());
        database.select("CREATE TABLE orders ()");
        let pooled = database.pooled(user);
        let ledger = ["--ledger", pooled.as_str()];
        let run = [&["run", "--yes"], &ledger[..]].concat();

        shop.sandbox.switch(|it| it.answer_delay_ms = 50_000);
        let mut killed = shop.spawn(&run);
        wait_until("a submit", || shop.sandbox.bill().renders > 0);
        assert!(database.locks("locktype = 'advisory'") > 0);
        killed.kill().unwrap();
        killed.wait().unwrap();
        assert_nothing_is_left(&database, &pooled);

        shop.sandbox.switch(|it| it.answer_delay_ms = 0);
        for command in [
            &["plan"][..],
            &["run", "--yes"],
            &["ledger", "export", "backup.jsonl"],
            &["ledger", "import", "backup.jsonl"],
        ] {
            shop.call(&[command, &ledger].concat()).exits(0);
            assert_nothing_is_left(&database, &pooled);
        }
        let bill = shop.sandbox.bill();
        assert_eq!((bill.renders, bill.paid_twice), (5, 0));
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn runs_that_share_a_pool_take_turns() {
    let (shop, database) = (Shop::new(5), Database::new());
    let pooled = database.pooled("postgres");
    let run = ["run", "--yes", "--ledger", pooled.as_str()];
    shop.sandbox.switch(|it| it.answer_delay_ms = 50_000);
    let mut first = shop.spawn(&run);
    wait_until("a submit", || shop.sandbox.bill().renders > 0);
    // They outnumber the pool's sessions, so none may hold one while it waits.
    let mut others = Vec::from_iter((0..POOL_SIZE).map(|_| shop.spawn(&run)));
    for other in &mut others {
        let mut said = BufReader::new(other.stderr.as_mut().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("Another run")));
    }
    shop.json(&["status", "--ledger", pooled.as_str()]);
    assert_eq!(shop.sandbox.bill().submits, 1);

    shop.sandbox.switch(|it| it.answer_delay_ms = 0);
    first.kill().unwrap();
    first.wait().unwrap();
    for other in others {
        Ran::from(other.wait_with_output().unwrap()).exits(0);
    }
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.submits), (5, 2));
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_pooler_that_cannot_hold_a_lock_is_refused_before_anything_is_sent() {
    let (shop, database) = (Shop::new(3), Database::new());
    let run = |url: &Url| shop.call(&["run", "--yes", "--ledger", url.as_str()]);
    run(&database.pooled("by_statement"))
        .exits(1)
        .says("session or transaction mode");

    let mut pooled = database.pooled("postgres");
    let _others = occupy(&pooled, POOL_SIZE - 1);
    pooled.set_query(Some("connect_timeout=3"));
    run(&pooled).exits(1).says("each run needs two at once");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn pgpassword_serves_a_url_that_has_no_password() {
    let (shop, database) = (Shop::new(3), Database::new());
    let call = |command: &[&str], url: &Url, password: &str| {
        let mut command = shop.command(command);
        command.env("RENDERONCE_LEDGER", url.as_str());
        let ran = Ran::from(command.env("PGPASSWORD", password).output().unwrap());
        assert!(password.is_empty() || !format!("{ran:?}").contains(password));
        ran
    };
    for full in [database.url.clone(), database.pooled("postgres")] {
        let (mut bare, password) = (full.clone(), full.password().unwrap());
        bare.set_password(None).unwrap();
        for wrong in ["", "hunter2"] {
            call(&["status"], &bare, wrong).exits(1).says("PGPASSWORD");
        }
        call(&["run", "--yes", "--verbose"], &bare, password).exits(0);
        call(&["ledger", "export", "backup.jsonl"], &bare, password).exits(0);
        call(&["status"], &full, "hunter2").exits(0);
    }
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn the_guide_moves_a_ledger_to_the_team_and_pays_only_for_the_rest() {
    let (shop, database) = (Shop::new(3), Database::new());
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    let steps = blocks("docs/guides/teams.md", "sh").concat();
    shell(&shop, &format!("URL={}\n{steps}", database.url));
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.paid_twice), (3, 0));
    assert_eq!(
        database.select("SELECT count(*) FROM renderonce.takes"),
        "3"
    );
}

#[test]
fn a_database_that_never_answers_does_not_outlast_the_timeout() {
    let (shop, silent) = (Shop::new(3), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = silent.local_addr().unwrap();
    let url = format!("postgres://ann@{address}/shop?connect_timeout=600");
    shop.call(&["run", "--yes", "--timeout", "3s", "--ledger", &url])
        .exits(6)
        .says("Planning, waiting for the ledger postgres://ann@")
        .says("is up, while waiting for the ledger");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_database_that_stalls_during_a_run_does_not_outlast_the_timeout() {
    let (shop, database) = (Shop::new(3), Database::new());
    let ledger = ["--ledger", database.url.as_str()];
    assert_eq!(
        shop.pay_with(&[&ledger[..], &["--limit", "1"]].concat(), 0),
        1
    );
    let mut obstacle = connect(&database.url);
    select(
        &mut obstacle,
        "BEGIN; LOCK renderonce.replies IN SHARE MODE",
    );
    shop.call(&[&["run", "--yes", "--timeout", "8s"], &ledger[..]].concat())
        .exits(6)
        .says("is up, while waiting for the ledger");
    drop(obstacle);
    assert_eq!(shop.sandbox.bill().renders, 3);
    assert_eq!(shop.pay_with(&ledger, 0), 0);
}

#[cfg(unix)]
#[test]
#[ignore = "needs checks/postgres.sh"]
fn sigterm_ends_a_run_whose_database_has_stalled() {
    let (shop, database) = (Shop::new(3), Database::new());
    let ledger = ["--ledger", database.url.as_str()];
    shop.pay_with(&[&ledger[..], &["--limit", "1"]].concat(), 0);
    let mut obstacle = connect(&database.url);
    select(
        &mut obstacle,
        "BEGIN; LOCK renderonce.replies IN SHARE MODE",
    );
    let run = shop.spawn(&[&["run", "--yes"], &ledger[..]].concat());
    wait_until("a stall", || database.locks("NOT granted") > 0);
    let kill = std::process::Command::new("kill")
        .arg(run.id().to_string())
        .status();
    assert!(kill.unwrap().success());
    Ran::from(run.wait_with_output().unwrap())
        .exits(130)
        .says("interrupted, while waiting for the ledger");
    drop(obstacle);
    shop.pay_with(&ledger, 0);
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_command_that_finds_the_pool_full_leaves_it_to_the_other_clients() {
    let (shop, database) = (Shop::new(3), Database::new());
    let mut pooled = database.pooled("postgres");
    shop.pay_with(&["--ledger", pooled.as_str(), "--limit", "1"], 0);
    let (others, mut client) = (occupy(&pooled, POOL_SIZE - 1), connect(&pooled));
    pooled.set_query(Some("connect_timeout=600"));
    let run = shop.spawn(&["run", "--yes", "--ledger", pooled.as_str()]);
    for _ in 0..2 {
        wait_until("a try", || database.locks("locktype = 'advisory'") > 0);
        assert_eq!(select(&mut client, "SELECT 1"), "1");
    }
    assert_eq!(shop.sandbox.bill().renders, 1);
    drop(others);
    Ran::from(run.wait_with_output().unwrap()).exits(0);
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[cfg(unix)]
#[test]
#[ignore = "needs checks/postgres.sh"]
fn the_password_file_serves_unless_others_can_read_it() {
    use std::os::unix::fs::PermissionsExt;

    let (shop, database) = (Shop::new(3), Database::new());
    let (mut bare, password) = (database.url.clone(), database.url.password().unwrap());
    bare.set_password(None).unwrap();
    let lines = format!("other:*:*:*:hunter2\n127.0.0.1:*:*:postgres:{password}\n");
    shop.write(".pgpass", lines);
    let status = |mode| {
        std::fs::set_permissions(shop.path(".pgpass"), PermissionsExt::from_mode(mode)).unwrap();
        let mut command = shop.command(&["status", "--ledger", bare.as_str()]);
        Ran::from(command.env("HOME", shop.path("")).output().unwrap())
    };
    status(0o644).exits(1).says("chmod 600");
    status(0o600).exits(0);
}

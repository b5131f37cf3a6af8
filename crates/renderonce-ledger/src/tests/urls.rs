//! Locations as users give them. Nothing here connects to a database.

use std::net::TcpListener;

use super::support::assert_fails;
use crate::{Access, Location};

#[test]
fn a_location_shows_no_password() {
    for (given, shown) in [
        (
            "postgres://ann:hunter2@db.example/shop",
            "postgres://ann@db.example:5432/shop",
        ),
        (
            " PostgreSQL://ann:hun@ter:2#@db:6/shop\n",
            "postgres://ann@db:6/shop",
        ),
        (
            "postgres://db/shop?user=ann&password=hunter2",
            "postgres://ann@db:5432/shop",
        ),
        (
            "postgres://ann:hun%2Fter@[::1]:1,b:2/shop",
            "postgres://ann@[::1]:1,b:2/shop",
        ),
        (
            "postgres://ann:hunter2@/shop?host=db",
            "postgres://ann@db/shop",
        ),
        (
            "postgres://ann:hunter2@db/shop?sslmode=require&channel_binding=require&pgbouncer=true\
             &options=endpoint%3Dep-1&supa=base-pooler.x&sslsni=1&connection_limit=1&pwd=hunter2",
            "postgres://ann@db:5432/shop",
        ),
        (
            "postgres://ann@/shop?hostaddr=10.0.0.7&target_session_attrs=primary",
            "postgres://ann@10.0.0.7/shop",
        ),
        ("team/ann@shop.sqlite", "team/ann@shop.sqlite"),
        (r"C:\ann@shop\ledger.sqlite", r"C:\ann@shop\ledger.sqlite"),
    ] {
        let location = Location::parse(given);
        assert_eq!(location.to_string(), shown);
        assert_eq!(format!("{location:?}"), format!("Location({shown})"));
    }
}

#[test]
fn a_malformed_url_is_refused_without_being_quoted() {
    for (given, words) in [
        (" ", "blank"),
        ("postgres://ann:12/hunter2@127.0.0.1:1/shop", "out of place"),
        ("postgres://ann:12?hunter2@127.0.0.1:1/shop", "out of place"),
        (
            "postgres://127.0.0.1:1/shop&password=hunter2",
            "out of place",
        ),
        ("postgres://ann:hunter2", "`port`"),
        ("postgres://ann:hunter2@/shop", "no host"),
        ("postgres://127.0.0.1:1?sslmode=hunter2", "`sslmode` is not"),
        (
            "postgres://127.0.0.1:1?sslmod=verify-full",
            "a parameter for TLS",
        ),
        ("postgres://127.0.0.1:1?sslmode=verify-ca", "`sslrootcert`"),
        (
            "postgres://127.0.0.1:1?sslmode=require&sslrootcert=system",
            "verify-full",
        ),
        (
            "postgres://127.0.0.1:1?answer_timeout=0",
            "`answer_timeout`",
        ),
        (
            "postgres://127.0.0.1:1?target_session_attrs=hunter2",
            "prefer-standby",
        ),
        ("postgres://127.0.0.1:1?sslkey=a.key", "need each other"),
        ("postgres:/ann:hunter2@127.0.0.1:1", "does not start with"),
        ("postgress://ann:hunter2@127.0.0.1:1", "does not start with"),
        (
            "'postgres://ann:hunter2@127.0.0.1:1'",
            "does not start with",
        ),
        ("ann:hunter2@127.0.0.1:1/shop", "does not start with"),
        ("host=127.0.0.1 password=hunter2", "does not start with"),
    ] {
        let location = Location::parse(given);
        let outcome = location.open(Access::Read, &Default::default()).map(drop);
        assert!(
            !format!("{location} {outcome:?}").contains("hunter2"),
            "{given}"
        );
        assert_fails(outcome, "ledger_location", words);
    }
}

#[test]
fn a_server_that_says_nothing_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!(
        "postgres://ann:hunter2@{}/shop?connect_timeout=1",
        silent.local_addr().unwrap()
    );
    let outcome = Location::parse(&url)
        .open(Access::Read, &Default::default())
        .map(drop);
    assert!(!format!("{outcome:?}").contains("hunter2"));
    assert_fails(outcome, "ledger", "no answer in 1 s");
}

//! What is particular to PostgreSQL. `checks/postgres.sh` says how its server is set up.

use std::path::Path;
use std::time::Duration;

use postgres::error::SqlState;
use renderonce_base::Result;
use renderonce_base::system::Waits;

use super::support::*;
use crate::driver::Driver;
use crate::{Access, Location};

fn number(driver: &mut dyn Driver, sql: &'static str) -> i64 {
    driver.find(sql, &[], |row| row.next()).unwrap().unwrap()
}

/// The place as `user` reaches it. `{certs}` in `query` is the folder of the certificates.
fn location(place: &Place, user: &str, host: &str, query: &str) -> Location {
    let mut url = place.url.clone().unwrap();
    let password = url.password().unwrap();
    let created = format!("CREATE ROLE {user} SUPERUSER LOGIN PASSWORD '{password}'");
    if let Err(error) = connect(&url).batch_execute(&created) {
        let exists = [SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
        assert!(exists.contains(error.code().unwrap()), "{error:?}");
    }
    let authority = std::env::var("RENDERONCE_TEST_POSTGRES_CA").unwrap();
    let certs = Path::new(&authority).parent().unwrap().to_str().unwrap();
    url.set_username(user).unwrap();
    url.set_host(Some(host)).unwrap();
    url.set_query(Some(&query.replace("{certs}", certs)));
    Location::parse(url.as_str())
}

fn is_encrypted(location: &Location) -> Result<bool> {
    let sql = "SELECT ssl::int::bigint FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
    Ok(number(
        &mut *location.open(Access::Write, &Default::default())?.driver,
        sql,
    ) == 1)
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn each_sslmode_means_what_it_does_in_libpq() {
    let place = Place::postgres();
    // Whether TLS is used where the server takes either, only TLS, and only plain text.
    for (query, expected) in [
        ("sslmode=disable", [Some(false), None, Some(false)]),
        ("sslmode=allow", [Some(false), Some(true), Some(false)]),
        ("sslmode=prefer", [Some(true), Some(true), Some(false)]),
        ("", [Some(true), Some(true), Some(false)]),
        (
            "sslmode=prefer&sslrootcert={certs}/other-ca.crt",
            [Some(false), None, Some(false)],
        ),
        (
            "sslmode=require&channel_binding=require&pgbouncer=true",
            [Some(true), Some(true), None],
        ),
        ("ssl=true", [Some(true), Some(true), None]),
        ("requiressl=1", [Some(true), Some(true), None]),
        (
            "sslmode=verify-ca&sslrootcert={certs}/ca.crt",
            [Some(true), Some(true), None],
        ),
        (
            "sslmode=verify-full&sslrootcert={certs}/ca.crt",
            [Some(true), Some(true), None],
        ),
    ] {
        let found = ["either", "tls_only", "plain_only"]
            .map(|user| is_encrypted(&location(&place, user, "127.0.0.1", query)).ok());
        assert_eq!(found, expected, "{query}");
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_wrong_authority_or_host_name_is_refused() {
    let place = Place::postgres();
    let open = |host, query: &str| is_encrypted(&location(&place, "either", host, query));
    for mode in ["require", "verify-ca", "verify-full"] {
        let query = format!("sslmode={mode}&sslrootcert={{certs}}/other-ca.crt");
        assert_fails(open("127.0.0.1", &query), "ledger", "UnknownIssuer");
    }
    for query in ["sslmode=verify-full", "sslrootcert=system"] {
        let error = open("127.0.0.1", query).unwrap_err();
        assert!(error.hint().unwrap().contains("`sslrootcert`"), "{error:?}");
    }
    let trusted = "hostaddr=127.0.0.1&sslrootcert={certs}/ca.crt&sslmode";
    assert!(open("localhost", &format!("{trusted}=verify-ca")).unwrap());
    let outcome = open("localhost", &format!("{trusted}=verify-full"));
    assert_fails(outcome, "ledger", "not valid for name \"localhost\"");
    for file in ["none.crt", "client.key"] {
        assert_fails(
            open("127.0.0.1", &format!("sslrootcert={{certs}}/{file}")),
            "ledger",
            file,
        );
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_client_proves_itself_by_password_or_certificate() {
    let place = Place::postgres();
    let open = |user, query| is_encrypted(&location(&place, user, "127.0.0.1", query));
    let outcome = open("either", "password=hunter2");
    assert!(!format!("{outcome:?}").contains("hunter2"));
    assert_fails(outcome, "ledger", "password authentication failed");
    assert_fails(
        open("certified", "sslmode=require"),
        "ledger",
        "client certificate",
    );
    let query = "sslmode=require&sslcert={certs}/client.crt&sslkey={certs}/client.key";
    assert!(open("certified", query).unwrap());
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_runner_that_loses_its_connection_can_count_no_more_sends() {
    let place = Place::postgres();
    let mut runner = place.write();
    assert!(runner.try_lock("bf26").unwrap());
    runner.go("k", [claim(&["a"]), send()]);
    place.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'renderonce'",
    );
    let mut next = place.write();
    assert!(next.try_lock("bf26").unwrap());
    for _ in 0..2 {
        assert_fails(
            runner.attempt("k", [send()]),
            "ledger",
            "cannot use the ledger postgres://",
        );
        assert_fails(runner.try_lock("bf26"), "ledger", "cannot use the ledger");
    }
    assert_eq!(next.submissions(&scope()).unwrap()[0].unanswered, 1);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_runner_that_loses_only_its_lock_can_count_no_more_sends() {
    let place = Place::postgres();
    let mut runner = place.write();
    assert!(runner.try_lock("bf26").unwrap());
    runner.go("k", [claim(&["a"]), send()]);
    place.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'",
    );
    assert_fails(runner.attempt("k", [send()]), "ledger", "campaign's lock");
    assert_eq!(runner.submissions(&scope()).unwrap()[0].unanswered, 1);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_lock_holds_back_no_vacuum() {
    let place = Place::postgres();
    let mut other = connect(place.url.as_ref().unwrap());
    let mut ask = |sql: &str| other.query_one(sql, &[]).unwrap().get::<_, bool>(0);
    let mut runner = place.write();
    assert!(runner.try_lock("bf26").unwrap());
    assert!(ask(
        "SELECT backend_xmin IS NULL AND backend_xid IS NULL FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle in transaction'"
    ));
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_runner_outlives_the_limits_on_idle_connections() {
    let place = Place::postgres();
    drop(place.write());
    let name = &place.url.as_ref().unwrap().path()[1..];
    place.sql(&format!(
        "ALTER DATABASE {name} SET idle_session_timeout = '4s';
        ALTER DATABASE {name} SET idle_in_transaction_session_timeout = '4s'"
    ));
    let [mut lively, mut quiet] = ["keepalives_idle=1", "keepalives_idle=60"].map(|query| {
        let location = location(&place, "either", "127.0.0.1", query);
        let mut ledger = location.open(Access::Write, &Default::default()).unwrap();
        assert!(ledger.try_lock(query).unwrap());
        ledger
    });
    std::thread::sleep(Duration::from_secs(5));
    assert_fails(quiet.attempt("k", [claim(&["a"])]), "ledger", "cannot use");
    lively.go("k", [claim(&["a"]), send()]);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn the_database_cannot_make_commits_less_durable() {
    let place = Place::postgres();
    let name = &place.url.as_ref().unwrap().path()[1..];
    place.sql(&format!(
        "ALTER DATABASE {name} SET synchronous_commit = off"
    ));
    let sql = "SELECT COUNT(*) FROM pg_settings WHERE (name, setting)
        IN (('synchronous_commit', 'on'), ('tcp_keepalives_idle', '30'))";
    let found = (place.write()).transaction(Access::Write, |driver| Ok(number(driver, sql)));
    assert_eq!(found.unwrap(), 2);
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_schema_of_another_program_is_left_alone() {
    let place = Place::postgres();
    place.sql("CREATE SCHEMA renderonce; CREATE TABLE renderonce.photos (name text)");
    for access in [Access::Write, Access::Read] {
        assert_fails(place.open(access), "ledger_damaged", "no table `version`");
    }
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn variables_fill_in_what_a_url_leaves_out() {
    let place = Place::postgres();
    let authority = std::env::var("RENDERONCE_TEST_POSTGRES_CA").unwrap();
    let other = authority.replace("ca.crt", "other-ca.crt");
    let home = tempfile::tempdir().unwrap();
    let open = |query: &str, variables: &[(&str, &str)]| {
        let url = format!("{}?{query}", place.url.as_ref().unwrap());
        is_encrypted(&Location::parse_with(&url, &|name| match name {
            "HOME" => Some(home.path().into()),
            _ => Some(variables.iter().find(|it| it.0 == name)?.1.into()),
        }))
    };
    let (strict, plain) = (("PGSSLMODE", "verify-full"), ("PGSSLMODE", "disable"));
    assert_fails(open("", &[strict]), "ledger", "UnknownIssuer");
    assert_fails(
        open("", &[strict, ("PGSSLROOTCERT", &other)]),
        "ledger",
        "UnknownIssuer",
    );
    assert!(open("", &[strict, ("PGSSLROOTCERT", &authority)]).unwrap());
    assert!(
        open(
            &format!("sslrootcert={authority}"),
            &[strict, ("PGSSLROOTCERT", "system")]
        )
        .unwrap()
    );
    assert!(!open("sslmode=disable", &[strict]).unwrap());
    assert!(!open("", &[plain]).unwrap());
    assert!(open("ssl=true", &[plain]).unwrap());
    assert_fails(
        open("", &[("PGSSLMODE", "yes")]),
        "ledger_location",
        "adds PGSSLMODE",
    );
    std::fs::create_dir(home.path().join(".postgresql")).unwrap();
    std::fs::copy(&authority, home.path().join(".postgresql/root.crt")).unwrap();
    assert!(open("", &[strict]).unwrap());
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_lone_address_and_a_wish_for_the_primary_are_understood() {
    let place = Place::postgres();
    let url = place.url.as_ref().unwrap();
    let (password, port, path) = (url.password().unwrap(), url.port().unwrap(), url.path());
    let open = |session: &str| {
        is_encrypted(&Location::parse(&format!(
            "postgres://postgres:{password}@{path}?hostaddr=127.0.0.1&port={port}&target_session_attrs={session}"
        )))
    };
    assert!(open("primary").unwrap() && open("prefer-standby").unwrap());
    assert_fails(open("standby"), "ledger", "not read only");
}

#[test]
#[ignore = "needs checks/postgres.sh"]
fn a_statement_that_gets_no_answer_is_given_up() {
    let place = Place::postgres();
    drop(place.write());
    let waits = Waits::default();
    let hang = |query| {
        let location = location(&place, "either", "127.0.0.1", query);
        let mut ledger = location.open(Access::Read, &waits).unwrap();
        let sleep = |driver: &mut dyn Driver| driver.execute("SELECT pg_sleep(100)", &[]);
        let code = ledger.transaction(Access::Read, sleep).unwrap_err().code();
        // A late answer must not be taken for that of a later statement.
        assert_eq!(ledger.origin().unwrap_err().code(), code);
        code
    };
    assert_eq!(hang("answer_timeout=3"), "ledger");
    let deadline = waits.limit(Default::default(), Some(Duration::from_secs(3)));
    assert_eq!(hang(""), "timed_out");
    drop(deadline);
}

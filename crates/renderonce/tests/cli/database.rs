//! A database of a test's own, on the servers of `checks/postgres.sh`.

use postgres::{Client, NoTls, SimpleQueryMessage};
use url::Url;

pub(crate) struct Database {
    pub(crate) url: Url,
}

fn variable(name: &str) -> String {
    std::env::var(name).expect("checks/postgres.sh sets it")
}

pub(crate) fn connect(url: &Url) -> Client {
    Client::connect(url.as_str(), NoTls).unwrap()
}

/// The first value that `sql` selects, or empty text.
pub(crate) fn select(client: &mut Client, sql: &str) -> String {
    let messages = client.simple_query(sql).unwrap();
    let value = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    value.unwrap_or_default().to_owned()
}

impl Database {
    pub(crate) fn new() -> Self {
        let mut url = variable("RENDERONCE_TEST_POSTGRES").parse().unwrap();
        let name = format!("shop_{:016x}", fastrand::u64(..));
        select(&mut connect(&url), &format!("CREATE DATABASE {name}"));
        url.set_path(&name);
        Self { url }
    }

    /// Through PgBouncer, where the user decides the mode.
    pub(crate) fn pooled(&self, user: &str) -> Url {
        let mut url = self.url.clone();
        let port = variable("RENDERONCE_TEST_PGBOUNCER").parse().unwrap();
        url.set_port(Some(port)).unwrap();
        url.set_username(user).unwrap();
        url
    }

    pub(crate) fn select(&self, sql: &str) -> String {
        select(&mut connect(&self.url), sql)
    }

    /// How many locks meet `condition`, which may use the columns of `pg_locks`.
    pub(crate) fn locks(&self, condition: &str) -> u32 {
        let own = "database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        let sql = format!("SELECT count(*) FROM pg_locks WHERE {own} AND {condition}");
        self.select(&sql).parse().unwrap()
    }
}

impl Drop for Database {
    /// This also ends the sessions that PgBouncer keeps, as the server has room for few.
    fn drop(&mut self) {
        let sql = format!("DROP DATABASE {} WITH (FORCE)", &self.url.path()[1..]);
        self.url.set_path("postgres");
        let _ = Client::connect(self.url.as_str(), NoTls).map(|mut it| it.batch_execute(&sql));
    }
}

//! The tables, and the way from each format version to the next.

use std::fmt::Display;

use renderonce_base::system::calendar_ms;
use renderonce_base::{Error, ErrorKind, Result};

use super::fault;

/// The script at index n takes a ledger from version n to n + 1. One that has
/// been released never changes.
const MIGRATIONS: [&str; 3] = [
    include_str!("schema/1.sql"),
    include_str!("schema/2.sql"),
    include_str!("schema/3.sql"),
];

pub(super) const VERSION: i64 = MIGRATIONS.len() as i64;

/// What a database calls each `{placeholder}` of the scripts.
pub(super) type Dialect = [(&'static str, &'static str); 5];

/// The SQL that brings a ledger of `version` up to date. An empty database has version 0.
pub(super) fn upgrade(version: i64, dialect: &Dialect) -> String {
    let scripts = MIGRATIONS.iter().skip(version as usize);
    let sql = scripts.copied().collect::<String>();
    let sql = sql.replace("{now}", &calendar_ms().to_string());
    dialect
        .iter()
        .fold(sql, |sql, (name, word)| sql.replace(name, word))
}

/// Refuses a version that this program cannot read.
pub(super) fn check(version: i64, ledger: impl Display) -> Result<()> {
    match version {
        1..=VERSION => Ok(()),
        ..1 => Err(fault::damaged(format!("no format has version {version}"))),
        _ => Err(newer(ledger, version)),
    }
}

fn newer(ledger: impl Display, version: i64) -> Error {
    let message = format!(
        "the ledger {ledger} was written by a newer renderonce: it has format version {version}, \
         and this one knows up to {VERSION}"
    );
    Error::new(ErrorKind::Storage, "ledger_too_new", message)
        .with_hint("upgrade renderonce; the ledger was not changed")
}

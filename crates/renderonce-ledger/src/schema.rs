//! The tables, and the way from each format version to the next.

use std::fmt::Display;

use renderonce_base::Result;
use renderonce_base::system::calendar_ms;

use super::fault;

/// The script at index n takes a ledger from version n to n + 1. One that has
/// been released never changes.
const MIGRATIONS: [&str; 2] = [include_str!("schema/1.sql"), include_str!("schema/2.sql")];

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
        _ => Err(fault::newer(ledger, version)),
    }
}

//! The SQLite driver.

mod files;
mod open;

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use renderonce_base::{Error, Result};
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, ErrorCode};

use self::files::Stamp;
pub(super) use self::files::{is_part_of_ledger, resolve};
pub(super) use self::open::{in_memory, open};
use super::driver::{COLUMNS_MAX, Cell, Driver, Row, Value, Visit};
use super::{Access, fault};

/// While a transaction writes, the cache may hold the index of a million takes' fingerprints.
const CACHE_PAGES_MAX: i64 = 16_384;
/// Each commit cuts it to about the size of this ledger's index, a sixteenth of the whole. The
/// other pages are seldom read again, and SQLite walks all that it holds at most commits.
const CACHE_SHARE: i64 = 16;
const CACHE_PAGES_MIN: i64 = 1024;

pub(super) struct Sqlite {
    connection: Connection,
    version: i64,
    /// Of the transaction that was begun last.
    access: Access,
    /// `None` in memory.
    file: Option<Stamp>,
    /// After the connection, so that the next runner starts on a closed ledger.
    locks: HashMap<String, File>,
}

impl Sqlite {
    fn new(connection: Connection, file: Option<Stamp>) -> Self {
        connection.set_prepared_statement_cache_capacity(64);
        Self {
            connection,
            version: 0,
            access: Access::Read,
            file,
            locks: HashMap::new(),
        }
    }

    /// A pragma whose value is a number.
    fn pragma(&mut self, sql: &'static str) -> Result<i64> {
        let value = (self as &mut dyn Driver).find(sql, &[], |row| row.next())?;
        Ok(value.unwrap_or(0))
    }

    fn limit_cache(&self, pages: i64) -> Result<()> {
        let limited = self.connection.pragma_update(None, "cache_size", pages);
        limited.map_err(|error| self.explain(&error))
    }

    fn prepare(&self, sql: &str) -> Result<CachedStatement<'_>> {
        self.connection
            .prepare_cached(sql)
            .map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &rusqlite::Error) -> Error {
        explain(
            error,
            self.file
                .as_ref()
                .map_or(Path::new(open::MEMORY), |file| &file.path),
        )
    }
}

impl Driver for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        // A deferred transaction that turns to writing fails at once if it has to wait.
        let sql = if access == Access::Write {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        };
        self.execute(sql, &[])?;
        self.version = self.pragma("PRAGMA user_version")?;
        self.access = access;
        if access == Access::Write {
            self.limit_cache(CACHE_PAGES_MAX)?;
        }
        Ok(())
    }

    fn version(&self) -> i64 {
        self.version
    }

    fn commit(&mut self) -> Result<()> {
        if self.access == Access::Write {
            let share = self.pragma("PRAGMA page_count")? / CACHE_SHARE;
            self.limit_cache(share.clamp(CACHE_PAGES_MIN, CACHE_PAGES_MAX))?;
        }
        self.file.as_ref().map_or(Ok(()), Stamp::check)?;
        self.execute("COMMIT", &[]).map(drop)
    }

    fn rollback(&mut self) {
        let _ = self.execute("ROLLBACK", &[]);
    }

    fn take_turn(&mut self, _name: &[&str]) -> Result<()> {
        // SQLite has one writer at a time.
        Ok(())
    }

    fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        let Some(file) = self
            .file
            .as_ref()
            .filter(|_| !self.locks.contains_key(campaign))
        else {
            return Ok(true);
        };
        let Some(lock) = files::try_lock(&file.path, campaign)? else {
            return Ok(false);
        };
        self.locks.insert(campaign.to_owned(), lock);
        Ok(true)
    }

    fn check_whole(&mut self) -> Result<()> {
        let verdict: Option<String> =
            (self as &mut dyn Driver).find("PRAGMA quick_check(1)", &[], |row| row.next())?;
        match verdict.filter(|verdict| verdict != "ok") {
            Some(verdict) => Err(fault::damaged(verdict.lines().last().unwrap_or_default())),
            None => Ok(()),
        }
    }

    fn query(&mut self, sql: &'static str, values: &[Value], visit: Visit) -> Result<()> {
        let explain = |error| self.explain(&error);
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, values).map_err(explain)?;
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(explain)? {
            let mut cells = [Cell::Null; COLUMNS_MAX];
            for (index, cell) in cells[..width].iter_mut().enumerate() {
                *cell = match row.get_ref(index).map_err(explain)? {
                    ValueRef::Null => Cell::Null,
                    ValueRef::Integer(number) => Cell::Integer(number),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes),
                    ValueRef::Real(_) => return Err(fault::damaged("it holds a fraction")),
                };
            }
            visit(&mut Row(&cells[..width]))?;
        }
        Ok(())
    }

    fn execute(&mut self, sql: &'static str, values: &[Value]) -> Result<u64> {
        run(&mut self.prepare(sql)?, values).map_err(|error| self.explain(&error))
    }

    fn execute_rows(&mut self, sql: &'static str, width: usize, values: &[Value]) -> Result<u64> {
        let mut statement = self.prepare(sql)?;
        let changed = values.chunks(width).map(|row| run(&mut statement, row));
        changed
            .sum::<rusqlite::Result<u64>>()
            .map_err(|error| self.explain(&error))
    }
}

fn run(statement: &mut CachedStatement, values: &[Value]) -> rusqlite::Result<u64> {
    bind(statement, values)?;
    Ok(statement.raw_execute()? as u64)
}

fn bind(statement: &mut CachedStatement, values: &[Value]) -> rusqlite::Result<()> {
    (1usize..)
        .zip(values)
        .try_for_each(|(index, value)| match *value {
            Value::Integer(number) => statement.raw_bind_parameter(index, number),
            Value::Text(text) => statement.raw_bind_parameter(index, text),
            Value::Bytes(bytes) => statement.raw_bind_parameter(index, bytes),
        })
}

fn explain(error: &rusqlite::Error, path: &Path) -> Error {
    let hint = match error.sqlite_error_code() {
        // Our statements are right, so one that cannot be prepared has lost its table.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => {
            return fault::damaged(error);
        }
        Some(ErrorCode::DiskFull) => "make room on its disk, then run the command again",
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another program is writing to it: close that or let it finish, then run the command \
             again"
        }
        _ => files::CURE,
    };
    fault::storage(
        format!("cannot use the ledger {}: {error}", path.display()),
        hint,
    )
}

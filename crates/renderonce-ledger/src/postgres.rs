//! The PostgreSQL driver.
//!
//! A pooler may give the server's session to another application between any two transactions.
//! So nothing here outlives its transaction: every setting is local, no statement has a name, and
//! campaign locks belong to a transaction that stays open on a second connection.

mod address;
mod connection;
mod defaults;
mod locks;
mod tls;

use renderonce_base::Result;
use renderonce_base::system::Waits;
use tokio_postgres::types::{FromSql, ToSql, Type};

pub(super) use self::address::Address;
use self::connection::{Connection, Parameter};
pub(super) use self::defaults::Variables;
use self::locks::Locks;
use super::driver::{COLUMNS_MAX, Cell, Driver, Row, Value, Visit, lock_number};
use super::older;
use super::schema::{self, Dialect, VERSION};
use super::{Access, fault};

/// Text is kept as bytes, since PostgreSQL's cannot hold NUL and is bound to an encoding.
const DIALECT: Dialect = [
    ("{id}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    ("{integer}", "BIGINT"),
    ("{text}", "BYTEA"),
    ("{bytes}", "BYTEA"),
    ("{clustered}", ""),
];

/// Bounds the size of a message, and of what the server holds for it.
const ROWS_A_STATEMENT: usize = 1000;

pub(super) struct Postgres {
    connection: Connection,
    /// From the first try at a campaign's lock.
    locks: Option<Locks>,
    version: i64,
}

/// `None` if there is no ledger to read.
pub(super) fn open(address: &Address, access: Access, waits: &Waits) -> Result<Option<Postgres>> {
    let mut driver = Postgres {
        connection: Connection::open(address, waits)?,
        locks: None,
        version: 0,
    };
    let mut version = driver.stored_version()?;
    if access == Access::Write && version.is_none_or(|version| (1..VERSION).contains(&version)) {
        version = Some(driver.upgrade()?);
    }
    let Some(version) = version else {
        return Ok(None);
    };
    schema::check(version, address)?;
    Ok(Some(driver))
}

const SELECT_VERSION: &str = "SELECT number FROM renderonce.version";

/// An empty table has version 0, which no format has.
fn parse_version(selected: Option<String>) -> i64 {
    selected.and_then(|it| it.parse().ok()).unwrap_or(0)
}

impl Postgres {
    /// `None` if the schema is missing or empty.
    fn stored_version(&self) -> Result<Option<i64>> {
        // Not `to_regclass`, whose cache may not have heard of another session's tables.
        let tables = "SELECT bool_or(tablename = 'version') FROM pg_tables
            WHERE schemaname = 'renderonce'";
        match self.connection.script(tables)?.as_deref() {
            None => Ok(None),
            Some("t") => Ok(Some(parse_version(self.connection.script(SELECT_VERSION)?))),
            Some(_) => Err(fault::damaged(
                "its schema `renderonce` has no table `version`",
            )),
        }
    }

    /// Creates the tables or brings them up to date, in one transaction, unless another client
    /// just has. Gives the version that they then have.
    fn upgrade(&mut self) -> Result<i64> {
        self.connection.begin(Access::Write, "")?;
        self.take_turn(&["schema"])?;
        let version = self.stored_version()?;
        let preparation = match version {
            Some(version @ VERSION..) => return self.commit().map(|()| version),
            // Every transaction of any release starts with one of these, in this order. Holding
            // them first lets those under way end, where altering table by table could deadlock.
            Some(_) => "LOCK TABLE version, ledger, scopes",
            None => "CREATE TABLE renderonce.version AS SELECT 0::bigint AS number",
        };
        // `IF NOT EXISTS` would need the right to create one even where it has been made for us.
        let schema = "SELECT 1 FROM pg_namespace WHERE nspname = 'renderonce'";
        if self.connection.script(schema)?.is_none() {
            self.connection.script("CREATE SCHEMA renderonce")?;
        }
        self.connection.script(preparation)?;
        self.version = version.unwrap_or(0);
        older::carry_over(self, |it| {
            let script = schema::upgrade(std::mem::replace(&mut it.version, VERSION), &DIALECT);
            it.connection
                .script(&format!("{script} UPDATE version SET number = {VERSION}"))
                .map(drop)
        })?;
        // In a message of its own: the server would finish the script after this process has died.
        self.commit().map(|()| VERSION)
    }
}

impl Driver for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.version = parse_version(self.connection.begin(access, SELECT_VERSION)?);
        Ok(())
    }

    fn version(&self) -> i64 {
        self.version
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.script("COMMIT").map(drop)
    }

    fn rollback(&mut self) {
        let _ = self.connection.script("ROLLBACK");
    }

    fn take_turn(&mut self, name: &[&str]) -> Result<()> {
        let sql = format!("SELECT pg_advisory_xact_lock({})", lock_number(name));
        self.connection.script(&sql).map(drop)
    }

    fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        let locks = match &mut self.locks {
            Some(locks) => locks,
            none => none.insert(Locks::open(&self.connection)?),
        };
        locks.try_take(lock_number(&["campaign", campaign]), &self.connection)
    }

    fn check_locks(&mut self) -> Result<()> {
        let locks = self.locks.as_ref();
        locks.map_or(Ok(()), |locks| locks.check(&self.connection))
    }

    fn query(&mut self, sql: &'static str, values: &[Value], visit: Visit) -> Result<()> {
        let (sql, parameters) = translate(sql, values);
        self.connection.query(&sql, &parameters, |row| {
            let mut cells = [Cell::Null; COLUMNS_MAX];
            for (index, cell) in cells[..row.len()].iter_mut().enumerate() {
                *cell = row.try_get(index).map_err(fault::damaged)?;
            }
            visit(&mut Row(&cells[..row.len()]))
        })
    }

    fn execute(&mut self, sql: &'static str, values: &[Value]) -> Result<u64> {
        let (sql, parameters) = translate(sql, values);
        self.connection.execute(&sql, &parameters)
    }

    /// Sends an array for each column, in the place of the row of `VALUES`.
    fn execute_rows(&mut self, sql: &'static str, width: usize, values: &[Value]) -> Result<u64> {
        let list = |prefix| Vec::from_iter((1..=width).map(|n| format!("{prefix}{n}"))).join(", ");
        let (arrays, columns) = (list("$"), list("column"));
        let sql = sql.replace(
            &format!("VALUES ({})", list("?")),
            &format!("SELECT * FROM unnest({arrays}) AS _ ({columns})"),
        );
        let mut changed = 0;
        for rows in values.chunks(width * ROWS_A_STATEMENT) {
            let column = |index: usize| {
                let cells = rows[index..].iter().step_by(width);
                match rows[index] {
                    Value::Integer(_) => {
                        typed(Vec::from_iter(cells.map(integer)), Type::INT8_ARRAY)
                    }
                    _ => typed(Vec::from_iter(cells.map(bytes)), Type::BYTEA_ARRAY),
                }
            };
            let columns = Vec::from_iter((0..width).map(column));
            changed += self.connection.execute(&sql, &columns)?;
        }
        Ok(changed)
    }
}

/// A statement and its values, as PostgreSQL takes them.
fn translate<'a>(sql: &str, values: &[Value<'a>]) -> (String, Vec<Parameter<'a>>) {
    let parameters = values.iter().map(|value| match value {
        Value::Integer(number) => typed(*number, Type::INT8),
        _ => typed(bytes(value), Type::BYTEA),
    });
    (sql.replace('?', "$"), parameters.collect())
}

fn typed<'a>(value: impl ToSql + Sync + 'a, kind: Type) -> Parameter<'a> {
    (Box::new(value), kind)
}

fn integer(value: &Value) -> Option<i64> {
    match *value {
        Value::Integer(number) => number,
        _ => None,
    }
}

fn bytes<'a>(value: &Value<'a>) -> Option<&'a [u8]> {
    match *value {
        Value::Integer(_) => None,
        Value::Text(text) => text.map(str::as_bytes),
        Value::Bytes(bytes) => Some(bytes),
    }
}

type Decoded<T> = Result<T, Box<dyn std::error::Error + Sync + Send>>;

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Decoded<Self> {
        match *kind {
            Type::INT8 => i64::from_sql(kind, raw).map(Self::Integer),
            _ => Ok(Self::Bytes(raw)),
        }
    }

    fn from_sql_null(_: &Type) -> Decoded<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BYTEA)
    }
}

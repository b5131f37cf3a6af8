//! The PostgreSQL driver.
//!
//! One connection holds the campaign's lock and makes every write, and is never
//! opened again. So a runner that has lost its lock cannot count a send, and
//! sends nothing more.

mod address;
mod tls;

use std::collections::HashMap;
use std::error::Error as _;

use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{FromSql, ToSql, Type};
use postgres::{Client, SimpleQueryMessage, Statement};

pub(super) use self::address::Address;
use super::driver::{COLUMNS_MAX, Cell, Driver, Row, Value, Visit, lock_number, values};
use super::schema::{self, Dialect, VERSION};
use super::{Access, fault};
use crate::error::{Error, Result};

/// Text is kept as bytes, since PostgreSQL's cannot hold NUL and is bound to an encoding.
const DIALECT: Dialect = [
    ("{id}", "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"),
    ("{integer}", "BIGINT"),
    ("{text}", "BYTEA"),
    ("{bytes}", "BYTEA"),
    ("{clustered}", ""),
];

/// Set after connecting, as poolers refuse settings in the startup message.
/// The join skips those that an older server lacks.
const SETTINGS: &str = "SELECT set_config(name, value, false) FROM (VALUES
        ('search_path', 'renderonce'),
        ('synchronous_commit', 'on'),
        -- The lock of a machine that has vanished is freed within a minute.
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '60000'),
        -- A runner is idle for as long as a render takes, and an import is one transaction.
        ('idle_session_timeout', '0'), ('statement_timeout', '0'), ('transaction_timeout', '0'),
        ('lock_timeout', '120s'),
        -- Every statement has its index, and a plan made for an empty table outlives it.
        ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'),
        ('enable_mergejoin', 'off'), ('jit', 'off')
    ) AS wanted (name, value) JOIN pg_settings USING (name);
    SELECT set_config('renderonce.session', pg_backend_pid() || ' ' || clock_timestamp(), false)";

/// Bounds the size of a message, and of what the server holds for it.
const ROWS_A_STATEMENT: usize = 1000;

pub(super) struct Postgres {
    client: Client,
    name: String,
    /// The mark that we left in our session.
    session: Option<String>,
    statements: HashMap<&'static str, Statement>,
    has_lock: bool,
    version: i64,
}

/// `None` if there is no ledger to read.
pub(super) fn open(address: &Address, access: Access) -> Result<Option<Postgres>> {
    let mut driver = Postgres {
        client: address.connect()?,
        name: address.to_string(),
        session: None,
        statements: HashMap::new(),
        has_lock: false,
        version: 0,
    };
    driver.session = driver.script(SETTINGS)?;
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

impl Postgres {
    /// `None` if the schema is missing or empty.
    fn stored_version(&mut self) -> Result<Option<i64>> {
        // Not `to_regclass`, whose cache may not have heard of another session's tables.
        let tables = "SELECT bool_or(tablename = 'version') FROM pg_tables
            WHERE schemaname = 'renderonce'";
        match self.script(tables)?.as_deref() {
            None => Ok(None),
            Some("t") => {
                let version = self.script("SELECT number FROM renderonce.version")?;
                Ok(Some(
                    version
                        .and_then(|version| version.parse().ok())
                        .unwrap_or(0),
                ))
            }
            Some(_) => Err(fault::damaged(
                "its schema `renderonce` has no table `version`",
            )),
        }
    }

    /// Creates the tables or brings them up to date, in one transaction, unless another client
    /// just has. Gives the version that they then have.
    fn upgrade(&mut self) -> Result<i64> {
        self.script("BEGIN ISOLATION LEVEL READ COMMITTED")?;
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
        if self
            .script("SELECT 1 FROM pg_namespace WHERE nspname = 'renderonce'")?
            .is_none()
        {
            self.script("CREATE SCHEMA renderonce")?;
        }
        self.script(&format!(
            "{preparation}; {} UPDATE version SET number = {VERSION}; COMMIT",
            schema::upgrade(version.unwrap_or(0), &DIALECT)
        ))?;
        Ok(VERSION)
    }

    /// Runs statements in one round trip, and gives the last value that they select.
    fn script(&mut self, sql: &str) -> Result<Option<String>> {
        let messages = self
            .client
            .simple_query(sql)
            .map_err(|it| explain(&it, &self.name))?;
        let last = messages.iter().rev().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row),
            _ => None,
        });
        Ok(last.and_then(|row| row.try_get(0).ok()?).map(str::to_owned))
    }

    /// Prepares what `translate` makes of `sql`, the first time.
    fn prepare(
        &mut self,
        sql: &'static str,
        translate: impl FnOnce() -> (String, Vec<Type>),
    ) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let (translated, types) = translate();
        let statement = self.client.prepare_typed(&translated, &types);
        let statement = statement.map_err(|error| explain(&error, &self.name))?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }

    fn prepare_plain(&mut self, sql: &'static str, values: &[Value]) -> Result<Statement> {
        let kind = |value: &Value| {
            if is_integer(value) {
                Type::INT8
            } else {
                Type::BYTEA
            }
        };
        self.prepare(sql, || {
            (sql.replace('?', "$"), values.iter().map(kind).collect())
        })
    }

    fn run(&mut self, statement: &Statement, parameters: &[Parameter]) -> Result<u64> {
        let parameters: Vec<_> = parameters.iter().map(AsRef::as_ref).collect();
        self.client
            .execute(statement, &parameters)
            .map_err(|error| explain(&error, &self.name))
    }
}

impl Driver for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        // A writer takes turns instead, and must see what was written while it waited.
        let mode = match access {
            Access::Read => "REPEATABLE READ READ ONLY",
            Access::Write => "READ COMMITTED",
        };
        let found = self.script(&format!(
            "BEGIN ISOLATION LEVEL {mode};
            SELECT number || ' ' || current_setting('renderonce.session', true) FROM renderonce.version"
        ))?;
        let (version, session) = found.as_deref().and_then(|it| it.split_once(' ')).unzip();
        self.version = version.and_then(|it| it.parse().ok()).unwrap_or(0);
        if session != self.session.as_deref() {
            let message = format!("the connection to the ledger {} is not its own", self.name);
            return Err(fault::storage(message, POOLER_CURE));
        }
        Ok(())
    }

    fn version(&self) -> i64 {
        self.version
    }

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").map(drop)
    }

    fn rollback(&mut self) {
        let _ = self.script("ROLLBACK");
    }

    fn take_turn(&mut self, name: &[&str]) -> Result<()> {
        self.execute(
            "SELECT pg_advisory_xact_lock(?1)",
            &values![lock_number(name)],
        )
        .map(drop)
    }

    fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        let number = lock_number(&["campaign", campaign]);
        let answer = self.script(&format!("SELECT pg_try_advisory_lock({number})"))?;
        let is_locked = answer.as_deref() == Some("t");
        self.has_lock |= is_locked;
        Ok(is_locked)
    }

    fn query(&mut self, sql: &'static str, values: &[Value], visit: Visit) -> Result<()> {
        let statement = self.prepare_plain(sql, values)?;
        let explain = |error| explain(&error, &self.name);
        let parameters: Vec<_> = values.iter().map(parameter).collect();
        let parameters = parameters.iter().map(|it| it.as_ref() as &dyn ToSql);
        let mut rows = self
            .client
            .query_raw(&statement, parameters)
            .map_err(explain)?;
        while let Some(row) = rows.next().map_err(explain)? {
            let mut cells = [Cell::Null; COLUMNS_MAX];
            for (index, cell) in cells[..row.len()].iter_mut().enumerate() {
                *cell = row.try_get(index).map_err(fault::damaged)?;
            }
            visit(&mut Row(&cells[..row.len()]))?;
        }
        Ok(())
    }

    fn execute(&mut self, sql: &'static str, values: &[Value]) -> Result<u64> {
        let statement = self.prepare_plain(sql, values)?;
        self.run(
            &statement,
            &values.iter().map(parameter).collect::<Vec<_>>(),
        )
    }

    /// Sends an array for each column, in the place of the row of `VALUES`.
    fn execute_rows(&mut self, sql: &'static str, width: usize, values: &[Value]) -> Result<u64> {
        let statement = self.prepare(sql, || {
            let list = |prefix| {
                (1..=width)
                    .map(|index| format!("{prefix}{index}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let arrays = format!(
                "SELECT * FROM unnest({}) AS _ ({})",
                list("$"),
                list("column")
            );
            let kind = |it| {
                if is_integer(it) {
                    Type::INT8_ARRAY
                } else {
                    Type::BYTEA_ARRAY
                }
            };
            let types = values[..width].iter().map(kind).collect();
            (
                sql.replace(&format!("VALUES ({})", list("?")), &arrays),
                types,
            )
        })?;
        let mut changed = 0;
        for rows in values.chunks(width * ROWS_A_STATEMENT) {
            let column = |index: usize| -> Parameter {
                let cells = rows[index..].iter().step_by(width);
                if is_integer(&rows[index]) {
                    Box::new(cells.map(integer).collect::<Vec<_>>())
                } else {
                    Box::new(cells.map(bytes).collect::<Vec<_>>())
                }
            };
            changed += self.run(&statement, &(0..width).map(column).collect::<Vec<_>>())?;
        }
        Ok(changed)
    }
}

impl Drop for Postgres {
    /// The server takes a moment to see a connection close, and the next command may be quicker.
    fn drop(&mut self) {
        if self.has_lock {
            let _ = self.script("SELECT pg_advisory_unlock_all()");
        }
    }
}

type Parameter<'a> = Box<dyn ToSql + Sync + 'a>;

fn parameter<'a>(value: &Value<'a>) -> Parameter<'a> {
    if is_integer(value) {
        Box::new(integer(value))
    } else {
        Box::new(bytes(value))
    }
}

fn is_integer(value: &Value) -> bool {
    matches!(value, Value::Integer(_))
}

fn integer(value: &Value) -> Option<i64> {
    if let Value::Integer(number) = value {
        *number
    } else {
        None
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

const POOLER_CURE: &str = "a pooler in transaction mode cannot hold a campaign's lock: connect \
    to the database directly, or through a pooler in session mode";

fn explain(error: &postgres::Error, ledger: &str) -> Error {
    let cause = cause(error);
    let hint = match error.code().cloned() {
        Some(SqlState::UNDEFINED_COLUMN | SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED) => {
            return fault::damaged(cause);
        }
        // Without the right to use a schema, its tables are not seen.
        Some(SqlState::INSUFFICIENT_PRIVILEGE | SqlState::UNDEFINED_TABLE) => {
            "the user must be able to create the schema `renderonce`, or to use all of its tables"
        }
        Some(SqlState::DUPLICATE_PSTATEMENT | SqlState::INVALID_SQL_STATEMENT_NAME) => POOLER_CURE,
        Some(SqlState::READ_ONLY_SQL_TRANSACTION) => "connect to the primary, not to a replica",
        Some(SqlState::DISK_FULL) => "make room on the server, then run the command again",
        Some(SqlState::LOCK_NOT_AVAILABLE) => {
            "another command is writing to it: let that finish, then run this one again"
        }
        _ => "check the server and the network, then run the command again: it resumes",
    };
    fault::storage(format!("cannot use the ledger {ledger}: {cause}"), hint)
}

/// The server's own sentence, or else ours with its reason. Neither quotes the URL.
fn cause(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(reason)) => format!("{error}: {reason}"),
        (None, None) => error.to_string(),
    }
}

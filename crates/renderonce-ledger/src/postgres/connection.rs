//! One connection, with blocking calls. It keeps itself alive, and is never opened again.

use std::error::Error as _;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::TryStreamExt;
use renderonce_base::system::runtime;
use renderonce_base::{Error, Result};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage};

use super::Address;
use crate::{Access, fault};

/// They last until the transaction ends. The condition skips those that an older server lacks.
const SETTINGS: &str = "SELECT count(set_config(name, value, true)) FROM (VALUES
        ('search_path', 'renderonce'),
        ('synchronous_commit', 'on'),
        -- The locks of a machine that has vanished are freed within a minute.
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '60000'),
        -- A campaign's lock lasts as long as its run, and an import is one transaction.
        ('idle_in_transaction_session_timeout', '0'), ('transaction_timeout', '0'),
        ('statement_timeout', '0'), ('lock_timeout', '120s'),
        -- Every statement has its index, and the statistics may be of tables that were empty.
        ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'),
        ('enable_mergejoin', 'off'), ('jit', 'off')
    ) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL";

/// A server that is silent at the end must not keep the command from ending.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

pub(super) struct Connection {
    /// Dropped first, which tells the socket's task to say goodbye to the server.
    client: Arc<Client>,
    _socket: Socket,
    address: Address,
}

/// The task that reads and writes the socket.
struct Socket(JoinHandle<Result<(), tokio_postgres::Error>>);

impl Connection {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let (client, socket) = runtime::block_on(address.connect())?;
        let client = Arc::new(client);
        runtime::handle().spawn(keep_alive(Arc::downgrade(&client), address.idle_max()));
        Ok(Self {
            client,
            _socket: Socket(runtime::handle().spawn(socket)),
            address: address.clone(),
        })
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    /// Starts a transaction, and runs `first` in the same round trip, as [`script`](Self::script) does.
    pub(super) fn begin(&self, access: Access, first: &str) -> Result<Option<String>> {
        // A writer takes turns instead, and must see what was written while it waited.
        let mode = match access {
            Access::Read => "REPEATABLE READ READ ONLY",
            Access::Write => "READ COMMITTED",
        };
        self.script(&format!(
            "BEGIN ISOLATION LEVEL {mode}; {SETTINGS}; {first}"
        ))
    }

    /// Runs statements in one round trip, and gives the value that the last query selects.
    pub(super) fn script(&self, sql: &str) -> Result<Option<String>> {
        let mut selected = None;
        for message in self.wait(self.client.simple_query(sql))? {
            match message {
                SimpleQueryMessage::RowDescription(_) => selected = None,
                SimpleQueryMessage::Row(row) => selected = row.get(0).map(str::to_owned),
                _ => {}
            }
        }
        Ok(selected)
    }

    pub(super) fn query(
        &self,
        sql: &str,
        parameters: &[Parameter],
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let rows = self.client.query_typed_raw(sql, borrowed(parameters));
        let mut rows = pin!(self.wait(rows)?);
        while let Some(row) = self.wait(rows.try_next())? {
            visit(&row)?;
        }
        Ok(())
    }

    /// Gives the number of rows changed.
    pub(super) fn execute(&self, sql: &str, parameters: &[Parameter]) -> Result<u64> {
        self.wait(self.client.execute_typed(sql, &borrowed(parameters)))
    }

    /// Fails if a pooler has no server's session to give it.
    pub(super) fn check_served(&self) -> Result<()> {
        let patience = self.address.connect_timeout();
        self.run_within(patience, "SELECT 1").unwrap_or_else(|| {
            let (ledger, seconds) = (&self.address, patience.as_secs());
            Err(fault::storage(
                format!("the ledger {ledger} did not serve two connections in {seconds} s"),
                "each run needs two at once: enlarge the pooler's pool, or connect directly",
            ))
        })
    }

    pub(super) fn try_rollback(&self) {
        self.run_within(CLOSE_TIMEOUT, "ROLLBACK");
    }

    /// `None` if no answer comes in time.
    fn run_within(&self, patience: Duration, sql: &str) -> Option<Result<()>> {
        let answer = async { timeout(patience, self.client.batch_execute(sql)).await };
        let answer = runtime::block_on(answer).ok()?;
        Some(answer.map_err(|error| explain(&error, &self.address)))
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let outcome = runtime::block_on(call);
        outcome.map_err(|error| explain(&error, &self.address))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = runtime::block_on(async { timeout(CLOSE_TIMEOUT, &mut self.0).await });
        self.0.abort();
    }
}

/// Hosted databases and poolers close a connection that sends no statement for some minutes, and
/// one video can take longer. An empty statement is harmless at any point of a transaction.
async fn keep_alive(client: Weak<Client>, interval: Duration) -> Option<()> {
    loop {
        sleep(interval).await;
        client.upgrade()?.batch_execute(";").await.ok()?;
    }
}

fn borrowed<'a>(parameters: &'a [Parameter]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    let borrow = |(value, kind): &'a Parameter| (&**value as _, kind.clone());
    parameters.iter().map(borrow).collect()
}

fn explain(error: &tokio_postgres::Error, ledger: &Address) -> Error {
    let cause = cause(error);
    let hint = match error.code().cloned() {
        Some(SqlState::UNDEFINED_COLUMN | SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED) => {
            return fault::damaged(cause);
        }
        // Without the right to use a schema, its tables are not seen.
        Some(SqlState::INSUFFICIENT_PRIVILEGE | SqlState::UNDEFINED_TABLE) => {
            "the user must be able to create the schema `renderonce`, or to use all of its tables. \
             Only their owner can upgrade them from an older format"
        }
        // PgBouncer's code for all that it refuses.
        Some(SqlState::PROTOCOL_VIOLATION) => {
            "check the pooler, which must be in session or transaction mode, or connect directly"
        }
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
pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(reason)) => format!("{error}: {reason}"),
        (None, None) => error.to_string(),
    }
}

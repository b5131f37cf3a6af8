//! One connection, with blocking calls. It keeps itself alive, and is never opened again.
//! No call waits for ever: one that is given up closes the connection.

use std::cell::OnceCell;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt};
use renderonce_base::system::{Waits, runtime};
use renderonce_base::{Error, Result};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage};

use super::address::{Address, cause};
use crate::{Access, fault};

/// They last until the transaction ends. The condition skips those that an older server lacks.
const SETTINGS: &str = "SELECT count(set_config(name, value, true)) FROM (VALUES
        ('search_path', 'renderonce'),
        ('synchronous_commit', 'on'),
        -- The locks of a machine that has vanished are freed within a minute.
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'),
        ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '60000'),
        -- A campaign's lock lasts as long as its run, and an import is one transaction.
        ('transaction_timeout', '0'),
        ('statement_timeout', '0'), ('lock_timeout', '120s'),
        -- Every statement has its index, and the statistics may be of tables that were empty.
        ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('enable_hashjoin', 'off'),
        ('enable_mergejoin', 'off'), ('jit', 'off')
    ) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL";

pub(super) const IDLE_MAX: &str = "idle_in_transaction_session_timeout";

/// A server that is silent at the end must not keep the command from ending.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// A command that is asked to stop still gives each answer so long, so that it can wind up.
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub(super) type Parameter<'a> = (Box<dyn ToSql + Sync + 'a>, Type);

pub(super) struct Connection {
    /// Dropped first, which tells the socket's task to say goodbye to the server.
    client: Arc<Client>,
    socket: Socket,
    address: Address,
    waits: Waits,
    /// Why a wait was given up. Every later call fails for the same reason.
    given_up: OnceCell<Error>,
}

/// The task that reads and writes the socket.
struct Socket(JoinHandle<Result<(), tokio_postgres::Error>>);

impl Connection {
    pub(super) fn open(address: &Address, waits: &Waits) -> Result<Self> {
        let (client, socket) = until_stopped(waits, address.connect())??;
        let client = Arc::new(client);
        runtime::handle().spawn(keep_alive(Arc::downgrade(&client), address.idle_max()));
        Ok(Self {
            client,
            socket: Socket(runtime::handle().spawn(socket)),
            address: address.clone(),
            waits: waits.clone(),
            given_up: OnceCell::new(),
        })
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    pub(super) fn waits(&self) -> &Waits {
        &self.waits
    }

    /// Starts a transaction, and runs `first` in the same round trip, as [`script`](Self::script) does.
    pub(super) fn begin(&self, access: Access, first: &str) -> Result<Option<String>> {
        // A writer takes turns instead, and must see what was written while it waited.
        // One that freezes in its turn, as a paused machine does, is cut off.
        let (mode, idle_max) = match access {
            Access::Read => ("REPEATABLE READ READ ONLY", "0"),
            Access::Write => ("READ COMMITTED", "15s"),
        };
        self.script(&format!(
            "BEGIN ISOLATION LEVEL {mode}; SET LOCAL {IDLE_MAX} = '{idle_max}'; {SETTINGS}; {first}"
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

    /// Whether it answers within `patience`. Behind a pooler that has no session to spare, it does not.
    pub(super) fn is_served(&self, patience: Duration) -> Result<bool> {
        let answer = self.wait_within(patience, self.client.batch_execute("SELECT 1"))?;
        Ok(answer.is_some())
    }

    pub(super) fn try_rollback(&self) {
        let _ = self.wait_within(CLOSE_TIMEOUT, self.client.batch_execute("ROLLBACK"));
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let (ledger, patience) = (&self.address, self.address.answer_timeout);
        self.wait_within(patience, call)?.ok_or_else(|| {
            self.give_up(fault::storage(
                format!(
                    "cannot use the ledger {ledger}: no answer in {} s",
                    patience.as_secs()
                ),
                "check the server and the network, then run the command again: it resumes. A \
                 server that is only slow needs a longer `answer_timeout` in the URL",
            ))
        })
    }

    /// `None` if no answer comes in time.
    fn wait_within<T>(
        &self,
        patience: Duration,
        call: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<Option<T>> {
        if let Some(error) = self.given_up.get() {
            return Err(error.clone());
        }
        let mut call = pin!(call);
        // Most of a query's rows have arrived already, and need no timer.
        let answer = match call.as_mut().now_or_never() {
            Some(answer) => Some(answer),
            None => until_stopped(&self.waits, async { timeout(patience, call).await.ok() })
                .map_err(|error| self.give_up(error))?,
        };
        answer
            .transpose()
            .map_err(|error| explain(&error, &self.address))
    }

    /// The server then rolls back whatever was not committed.
    fn give_up(&self, error: Error) -> Error {
        self.socket.0.abort();
        self.given_up.get_or_init(|| error).clone()
    }
}

/// Waits for `work`, unless the command is asked to stop or runs out of time.
fn until_stopped<T>(waits: &Waits, work: impl Future<Output = T>) -> Result<T> {
    runtime::block_on(async {
        let mut work = pin!(work);
        loop {
            match timeout(CHECK_EVERY, &mut work).await {
                Ok(value) => return Ok(value),
                Err(_) => waits.check()?,
            }
        }
    })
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

//! Campaign locks. They belong to one open transaction on a connection of their own, because that
//! is the only thing that a pooler keeps for one client and ends when the client dies.

use std::time::{Duration, Instant};

use renderonce_base::{Error, Result};

use super::connection::{Connection, IDLE_MAX};
use crate::{Access, fault};

/// The least time that the main connection gets to answer, while a new lock holds a session.
const PATIENCE_MIN: Duration = Duration::from_millis(250);
/// Between two tries at a pool that is full, so that its other clients are hardly held up.
const PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Locks {
    connection: Connection,
    /// While the transaction is open: the number of one more lock in it. Nobody else has that
    /// number, so it is held exactly as long as our campaign locks are.
    witness: Option<i64>,
}

impl Locks {
    /// Opens another connection to the ledger of `main`.
    pub(super) fn open(main: &Connection) -> Result<Self> {
        let connection = Connection::open(main.address(), main.waits())?;
        if !connection.is_served(main.address().connect_timeout())? {
            return Err(pool_is_full(main));
        }
        Ok(Self {
            connection,
            witness: None,
        })
    }

    /// `main` is the connection that reads and writes.
    pub(super) fn try_take(&mut self, number: i64, main: &Connection) -> Result<bool> {
        let try_lock = format!("SELECT pg_try_advisory_xact_lock({number})");
        if self.witness.is_some() {
            return self.connection.script(&try_lock).map(is_true);
        }
        let first_try = Instant::now();
        loop {
            let (witness, began) = (fastrand::i64(..), Instant::now());
            let take_both = format!(
                "SET LOCAL {IDLE_MAX} = 0; SELECT pg_advisory_xact_lock({witness}); {try_lock}"
            );
            let is_taken = is_true(self.connection.begin(Access::Write, &take_both)?);
            // If that took the pool's last session, `main` and every other client now wait for it.
            if is_taken && main.is_served(PATIENCE_MIN.max(4 * began.elapsed()))? {
                self.witness = Some(witness);
                return Ok(true);
            }
            // Whoever waits for a campaign must leave the pool's sessions to its runner.
            self.connection.script("ROLLBACK")?;
            if !is_taken {
                return Ok(false);
            } else if first_try.elapsed() >= main.address().connect_timeout() {
                return Err(pool_is_full(main));
            }
            main.waits().check()?;
            std::thread::sleep(PAUSE);
        }
    }

    /// Fails if the locks are lost. It asks through `main`, in the transaction that is about to
    /// be committed.
    pub(super) fn check(&self, main: &Connection) -> Result<()> {
        let Some(witness) = self.witness else {
            return Ok(());
        };
        let is_free = format!("SELECT pg_try_advisory_xact_lock_shared({witness})");
        if !is_true(main.script(&is_free)?) {
            return Ok(());
        }
        let cause = "the connection that held the campaign's lock was closed";
        Err(fault::storage(
            format!("cannot use the ledger {}: {cause}", main.address()),
            "check that nothing ends long transactions, then run the command again: it resumes",
        ))
    }
}

impl Drop for Locks {
    /// The server takes a moment to see a connection close, and the next command may be quicker.
    fn drop(&mut self) {
        if self.witness.is_some() {
            self.connection.try_rollback();
        }
    }
}

fn pool_is_full(main: &Connection) -> Error {
    let (ledger, seconds) = (main.address(), main.address().connect_timeout().as_secs());
    fault::storage(
        format!("the ledger {ledger} did not serve two connections in {seconds} s"),
        "each run needs two at once, and so does publishing: enlarge the pooler's pool, or \
         connect directly",
    )
}

fn is_true(selected: Option<String>) -> bool {
    selected.as_deref() == Some("t")
}

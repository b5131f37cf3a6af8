//! Campaign locks. They belong to one open transaction on a connection of their own, because that
//! is the only thing that a pooler keeps for one client and ends when the client dies.

use renderonce_base::Result;

use super::Address;
use super::connection::Connection;
use crate::{Access, fault};

pub(super) struct Locks {
    connection: Connection,
    /// While the transaction is open: the number of one more lock in it. Nobody else has that
    /// number, so it is held exactly as long as our campaign locks are.
    witness: Option<i64>,
}

impl Locks {
    pub(super) fn open(address: &Address) -> Result<Self> {
        let connection = Connection::open(address)?;
        connection.check_served()?;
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
        let witness = fastrand::i64(..);
        let take_both = format!("SELECT pg_advisory_xact_lock({witness}); {try_lock}");
        if !is_true(self.connection.begin(Access::Write, &take_both)?) {
            // Whoever waits for a campaign must leave the pool's sessions to its runner.
            return self.connection.script("ROLLBACK").map(|_| false);
        }
        self.witness = Some(witness);
        // If that took the pool's last session, `main` would wait for it for ever.
        main.check_served().map(|()| true)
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

fn is_true(selected: Option<String>) -> bool {
    selected.as_deref() == Some("t")
}

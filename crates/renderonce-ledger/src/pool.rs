//! A few connections that many threads share, one transaction at a time.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use renderonce_base::Result;
use renderonce_base::system::{Wait, Waits, lock};

use crate::driver::{Driver, Value, Visit};
use crate::{Access, Ledger, Location, fault};

/// Transactions are short, and a database's connections are few.
const CONNECTIONS_MAX: usize = 4;
/// Longer than any healthy queue for a connection.
const WAIT_MAX: Duration = Duration::from_secs(20);
/// How often a waiting thread looks whether it was asked to stop.
const STOP_POLL: Duration = Duration::from_millis(200);

/// Connections are opened when they are needed, and replaced when they break.
pub struct Pool {
    location: Location,
    state: Mutex<State>,
    /// For readers, and for writers.
    turns: [Condvar; 2],
}

#[derive(Default)]
struct State {
    idle: Vec<Connection>,
    readers: usize,
    /// Writers take turns in the database anyway. Here they hold no connection while they wait.
    has_writer: bool,
}

struct Connection {
    driver: Box<dyn Driver>,
    /// Its own, so that one borrower's stop ends no other's wait.
    waits: Waits,
}

impl Pool {
    pub fn new(location: Location) -> Arc<Self> {
        Arc::new(Self {
            location,
            state: Mutex::default(),
            turns: Default::default(),
        })
    }

    /// One connection to an empty ledger, for threads that take turns by themselves.
    pub fn in_memory() -> Arc<Self> {
        let (pool, Ledger { driver, waits, .. }) =
            (Self::new(Location::parse("")), crate::in_memory());
        lock(&pool.state).idle.push(Connection { driver, waits });
        pool
    }

    /// A ledger to write, which holds a connection only during a transaction. It cannot take a
    /// campaign's lock. `stop` ends its waits for the database.
    pub fn ledger(self: &Arc<Self>, stop: Arc<AtomicBool>) -> Ledger {
        let borrower = Borrower {
            pool: self.clone(),
            stop,
            turn: None,
            connection: None,
        };
        let name = self.location.to_string();
        crate::location::ledger(Box::new(borrower), name, Access::Write, Waits::default())
    }

    fn wait_for_turn(&self, access: Access, stop: &Arc<AtomicBool>) -> Result<()> {
        let (began, waits) = (Instant::now(), Waits::default());
        let _limit = waits.limit(stop.clone(), None);
        let mut state = lock(&self.state);
        while match access {
            Access::Read => state.readers + 1 >= CONNECTIONS_MAX,
            Access::Write => state.has_writer,
        } {
            // Not at once, so that a caller who is stopping can still store an id.
            if began.elapsed() > 5 * STOP_POLL {
                waits.check()?;
            }
            if began.elapsed() > WAIT_MAX {
                let (ledger, seconds) = (&self.location, WAIT_MAX.as_secs());
                let message = format!("the ledger {ledger} had no connection free in {seconds} s");
                return Err(fault::storage(message, "check the database, and try again"));
            }
            let woken = self.turns[access as usize].wait_timeout(state, STOP_POLL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        match access {
            Access::Read => state.readers += 1,
            Access::Write => state.has_writer = true,
        }
        Ok(())
    }
}

struct Borrower {
    pool: Arc<Pool>,
    stop: Arc<AtomicBool>,
    turn: Option<Access>,
    /// With the limit that `stop` puts on its waits.
    connection: Option<(Connection, Wait)>,
}

impl Borrower {
    fn driver(&mut self) -> &mut dyn Driver {
        let borrowed = self.connection.as_mut();
        let (connection, _) = borrowed.expect("statements run inside a transaction");
        &mut *connection.driver
    }

    fn give_back(&mut self) {
        let mut state = lock(&self.pool.state);
        state.idle.extend(self.connection.take().map(|it| it.0));
        let Some(access) = self.turn.take() else {
            return;
        };
        match access {
            Access::Read => state.readers -= 1,
            Access::Write => state.has_writer = false,
        }
        self.pool.turns[access as usize].notify_one();
    }
}

impl Driver for Borrower {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.pool.wait_for_turn(access, &self.stop)?;
        self.turn = Some(access);
        loop {
            let idle = lock(&self.pool.state).idle.pop();
            let waits = idle
                .as_ref()
                .map_or_else(Waits::default, |it| it.waits.clone());
            let (limit, is_new) = (waits.limit(self.stop.clone(), None), idle.is_none());
            let mut driver = match idle {
                Some(connection) => connection.driver,
                None => self.pool.location.open(Access::Write, &waits)?.driver,
            };
            match driver.begin(access) {
                Ok(()) => {
                    self.connection = Some((Connection { driver, waits }, limit));
                    return Ok(());
                }
                Err(error) if is_new => return Err(error),
                // The server may have closed it while it was idle.
                Err(_) => {}
            }
        }
    }

    fn version(&self) -> i64 {
        self.connection
            .as_ref()
            .map_or(0, |it| it.0.driver.version())
    }

    fn commit(&mut self) -> Result<()> {
        let committed = self.driver().commit();
        if committed.is_err() {
            self.connection = None;
        }
        self.give_back();
        committed
    }

    fn rollback(&mut self) {
        if self.connection.is_some() {
            self.driver().rollback();
        }
        self.give_back();
    }

    fn take_turn(&mut self, name: &[&str]) -> Result<()> {
        self.driver().take_turn(name)
    }

    fn try_lock(&mut self, _campaign: &str) -> Result<bool> {
        Ok(false)
    }

    fn check_whole(&mut self) -> Result<()> {
        self.driver().check_whole()
    }

    fn query(&mut self, sql: &'static str, values: &[Value], visit: Visit) -> Result<()> {
        self.driver().query(sql, values, visit)
    }

    fn execute(&mut self, sql: &'static str, values: &[Value]) -> Result<u64> {
        self.driver().execute(sql, values)
    }

    fn execute_rows(&mut self, sql: &'static str, width: usize, values: &[Value]) -> Result<u64> {
        self.driver().execute_rows(sql, width, values)
    }
}

impl Drop for Borrower {
    /// A panic inside a transaction must not keep the turn from the other threads.
    fn drop(&mut self) {
        self.rollback();
    }
}

//! What an engine's single renders share, for as long as they are in one process.

use std::process;
use std::sync::{Arc, Mutex, Weak};

use renderonce_base::Result;
use renderonce_base::system::lock;
use renderonce_ledger::{Ledger, Pool};
use renderonce_run::project::files_of;
use renderonce_run::service::{Http, Sender};
use renderonce_session::single::Memory;

use super::RenderOptions;
use crate::Engine;

#[derive(Default)]
pub(crate) struct Singles(Mutex<Option<Arc<Shared>>>);

struct Shared {
    process: u32,
    /// Each call has a sibling of this one.
    http: Mutex<Http>,
    sender: Sender,
    memory: Memory,
    /// It closes when the last call ends, because no connection may be carried over a fork.
    pool: Mutex<Weak<Pool>>,
}

/// Keeps the ledger's connections open between single renders, until it is dropped.
pub struct OpenLedger {
    shared: Arc<Shared>,
    pool: Arc<Pool>,
}

impl Singles {
    pub(super) fn open(&self, engine: &Engine) -> Result<OpenLedger> {
        let mut own = lock(&self.0);
        // The parent's sockets and threads are not a forked child's to use, or to close.
        std::mem::forget(own.take_if(|it| it.process != process::id()));
        let shared = match &*own {
            Some(shared) => shared.clone(),
            None => {
                let (http, sender) = engine.connect()?;
                let shared = Shared {
                    process: process::id(),
                    http: Mutex::new(http),
                    sender,
                    memory: Memory::default(),
                    pool: Mutex::default(),
                };
                own.insert(shared.into()).clone()
            }
        };
        let mut last = lock(&shared.pool);
        let pool = last
            .upgrade()
            .unwrap_or_else(|| Pool::new(engine.project.location()));
        *last = Arc::downgrade(&pool);
        drop(last);
        Ok(OpenLedger { shared, pool })
    }
}

impl OpenLedger {
    pub(super) fn ledger(&self, engine: &Engine, options: &RenderOptions) -> Ledger {
        let ledger = self.pool.ledger(options.stop.clone());
        ledger.with_files(files_of(&engine.project.campaign))
    }

    pub(super) fn http(&self) -> Http {
        lock(&self.shared.http).sibling()
    }

    pub(super) fn sender(&self) -> &Sender {
        &self.shared.sender
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.shared.memory
    }
}

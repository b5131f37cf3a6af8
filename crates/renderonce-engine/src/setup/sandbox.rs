//! Starting the built-in sandbox.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use renderonce_base::system::{Waits, lock};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_sandbox::{Server, Switches};
use renderonce_sume::Usd;

/// Slow enough for progress to be seen, and quick enough for 2,000 rows to take seconds.
const LATENCY_MS: u64 = 15;

/// One that writes nothing.
pub(super) fn fresh(price: Option<Usd>) -> Result<Arc<Server>> {
    start(None, price)
}

/// The one whose state is in `folder`. Only one server can have a folder, so threads share it.
pub(super) fn with_state(folder: &Path, price: Option<Usd>, waits: &Waits) -> Result<Arc<Server>> {
    static RUNNING: Mutex<BTreeMap<PathBuf, Arc<Mutex<Weak<Server>>>>> =
        Mutex::new(BTreeMap::new());

    let _wait = waits.begin("the sandbox, which another command may be using");
    let slot = lock(&RUNNING).entry(folder.to_owned()).or_default().clone();
    let mut running = lock(&slot);
    let server = running
        .upgrade()
        .map_or_else(|| start(Some(folder), price), Ok)?;
    *running = Arc::downgrade(&server);
    Ok(server)
}

fn start(state: Option<&Path>, price: Option<Usd>) -> Result<Arc<Server>> {
    let mut switches = Switches::default();
    switches.latency_ms = LATENCY_MS;
    if let Some(price) = price {
        switches.price_usd = price.to_string();
    }
    let server = Server::start((Ipv4Addr::LOCALHOST, 0).into(), state, switches);
    server.map(Arc::new).map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidInput => super::usage(cause),
        _ => Error::new(ErrorKind::Storage, "sandbox", cause),
    })
}

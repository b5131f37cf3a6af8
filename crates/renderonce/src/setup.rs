//! From the common flags to an engine, and the sockets of the commands that serve.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use renderonce_engine::{Campaign, Engine, Error, ErrorKind, LedgerAt};
pub(crate) use renderonce_engine::{Need, Setup};
use renderonce_sandbox::{Server, Switches};

use crate::args::{Common, usage};
use crate::terminal::{self, Tone};
use crate::{Result, meter};

/// The engine of a command that needs no service.
pub(crate) fn offline(common: &Common) -> Result<Engine> {
    Ok(engine(common, Need::Nothing)?.engine)
}

/// The ledger that the flag or the variable names.
pub(crate) fn named_ledger(common: &Common) -> Result<Option<LedgerAt>> {
    common.setup().named_ledger()
}

pub(crate) fn engine(common: &Common, need: Need) -> Result<Setup> {
    let options = common.setup();
    let campaign = Campaign::load(options.campaign_path())?;
    let setup = meter::during("Starting", || options.open(campaign, need, &meter::WAITS))?;
    if let Some(note) = setup.note {
        terminal::mention(|page| page.labelled(Tone::Strong, "note: ", note));
    }
    if let Some(warning) = &setup.warning {
        terminal::tell(|page| page.labelled(Tone::Caution, "warning: ", warning));
    }
    Ok(setup)
}

pub(crate) fn serve_sandbox(
    listen: SocketAddr,
    state: Option<&Path>,
    switches: Switches,
) -> Result<Server> {
    meter::during(
        "Waiting for the sandbox, which another command may be using",
        || Server::start(listen, state, switches),
    )
    .map_err(|cause| server_error("sandbox", &cause))
}

/// The address that was taken, which has a port where `address` asked for any, and its listener.
pub(crate) fn listen(code: &'static str, address: SocketAddr) -> Result<(SocketAddr, TcpListener)> {
    TcpListener::bind(address)
        .and_then(|listener| Ok((listener.local_addr()?, listener)))
        .map_err(|cause| {
            let message = format!("cannot listen on {address}: {cause}");
            server_error(code, &io::Error::new(cause.kind(), message))
        })
}

/// Why the sandbox, the guard or the review could not serve.
pub(crate) fn server_error(code: &'static str, cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidInput => usage(cause),
        io::ErrorKind::AddrInUse | io::ErrorKind::AddrNotAvailable => {
            Error::new(ErrorKind::Service, code, cause)
                .with_hint("name another address with `--listen`; port 0 takes any free one")
        }
        _ => Error::new(ErrorKind::Storage, code, cause),
    }
}

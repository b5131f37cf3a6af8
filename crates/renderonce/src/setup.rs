//! From the common flags and the environment to an engine.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::{env, io};

use renderonce_engine::{
    ApiKey, Campaign, Client, Engine, Error, ErrorKind, LedgerAt, Origin, Usd,
};
use renderonce_sandbox::{Server, Switches};

use crate::args::{Common, usage};
use crate::hints::Hints;
use crate::terminal::{self, Tone};
use crate::{Result, credentials, meter};

/// Slow enough for progress to be seen, and quick enough for 2,000 rows to take seconds.
const SANDBOX_LATENCY_MS: u64 = 15;

/// What a command wants of the service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// Nothing: it works from the catalog and the ledger.
    Nothing,
    /// It can tell more with the service and the API key, but must work without.
    Optional,
    /// It examines them, and reports a missing key itself.
    Checkup,
    /// It acts on the account.
    Account,
}

/// An engine, and the sandbox that must outlive its work.
pub(crate) struct Setup {
    pub(crate) engine: Engine,
    pub(crate) sandbox: Option<Server>,
}

/// The engine of a command that needs no service.
pub(crate) fn offline(common: &Common) -> Result<Engine> {
    Ok(engine(common, Need::Nothing)?.engine)
}

/// The ledger that the flag or the variable names.
pub(crate) fn named_ledger(common: &Common) -> Result<Option<LedgerAt>> {
    let flag = common.ledger.as_deref();
    let place = setting(common, flag, "--ledger", "RENDERONCE_LEDGER")?;
    Ok(place.map(|place| LedgerAt::new(&place, |name| env::var_os(name))))
}

pub(crate) fn engine(common: &Common, need: Need) -> Result<Setup> {
    let campaign = Campaign::load(common.campaign_path())?;
    let ledger = named_ledger(common)?;
    let sandbox = (common.sandbox && need != Need::Nothing).then(|| {
        let state = campaign.folder().join(".renderonce/sandbox/service");
        start_sandbox((need == Need::Account).then_some(&state), campaign.price())
    });
    let sandbox = sandbox.transpose()?;

    let own = campaign.folder().join(".renderonce");
    let has_sandbox_only = !common.sandbox
        && ledger.is_none()
        && own.join("sandbox").exists()
        && !own.join("ledger.sqlite").exists();
    // Otherwise a forgotten `--sandbox` looks like lost work.
    if has_sandbox_only {
        let note = "only the sandbox has rendered here, and this command is without --sandbox";
        terminal::mention(|page| page.labelled(Tone::Strong, "note: ", note));
    }

    let hints = Hints::new(common);
    let mut engine = Engine::new(campaign)
        .with_waits(meter::WAITS.clone())
        .with_wording(move |action| hints.word(action));
    if let Some(ledger) = ledger {
        engine = engine.with_ledger(ledger);
    }
    if common.sandbox {
        engine = engine.in_sandbox(sandbox.as_ref().map(Server::media_url).as_deref());
    }
    if need != Need::Nothing {
        let asked = asked_origin(common, sandbox.as_ref())?;
        let found = match need {
            _ if common.sandbox => None,
            Need::Account => Some(credentials::require(asked.as_ref())?),
            Need::Checkup => credentials::find(asked.as_ref())?,
            _ => credentials::find(asked.as_ref()).unwrap_or_default(),
        };
        let (origin, api_key) = match found {
            Some(found) => (found.origin, Some(found.api_key)),
            // The user's own key has no business there.
            None if common.sandbox => (asked, ApiKey::new("sandbox").ok()),
            None => (asked, None),
        };
        let origin = origin.unwrap_or_else(default_origin);
        match Client::new(origin, api_key) {
            Ok(client) => engine = engine.with_client(client),
            Err(_) if need == Need::Optional => {}
            Err(cause) => {
                return Err(Error::new(ErrorKind::Service, "https", cause)
                    .with_hint("install the system's CA certificates"));
            }
        }
    }
    Ok(Setup { engine, sandbox })
}

/// The address of `sandbox` if there is one, and else of the service.
pub(crate) fn origin(common: &Common, sandbox: Option<&Server>) -> Result<Origin> {
    Ok(asked_origin(common, sandbox)?.unwrap_or_else(default_origin))
}

fn default_origin() -> Origin {
    Origin::SUME.parse().expect("the default address is valid")
}

/// The address that the flags or the environment ask for, if they do.
fn asked_origin(common: &Common, sandbox: Option<&Server>) -> Result<Option<Origin>> {
    let address = match sandbox {
        Some(sandbox) => Some(sandbox.url()),
        None => setting(
            common,
            common.base_url.as_deref(),
            "--base-url",
            "SUME_API_BASE_URL",
        )?,
    };
    address
        .as_deref()
        .map(str::parse::<Origin>)
        .transpose()
        .map_err(|cause| {
            usage(cause).with_hint(format!(
                "give --base-url or SUME_API_BASE_URL a URL like {}",
                Origin::SUME
            ))
        })
}

/// Starts the built-in sandbox. Without `state` it writes nothing.
pub(crate) fn start_sandbox(state: Option<&Path>, price: Option<Usd>) -> Result<Server> {
    let mut switches = Switches::default();
    switches.latency_ms = SANDBOX_LATENCY_MS;
    if let Some(price) = price {
        switches.price_usd = price.to_string();
    }
    serve_sandbox((Ipv4Addr::LOCALHOST, 0).into(), state, switches)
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

/// A flag, or else its variable, which `--sandbox` ignores.
///
/// A blank one is most likely a script's unset variable. Falling back would reach the live
/// service, or start an empty ledger, behind the user's back.
fn setting(
    common: &Common,
    flag: Option<&str>,
    flag_name: &str,
    variable: &str,
) -> Result<Option<String>> {
    let (value, source) = match (flag, env::var(variable)) {
        (Some(value), _) => (value.to_owned(), flag_name),
        _ if common.sandbox => return Ok(None),
        (None, Ok(value)) => (value, variable),
        (None, Err(env::VarError::NotPresent)) => return Ok(None),
        (None, Err(_)) => return Err(usage(format!("{variable} is not UTF-8"))),
    };
    if value.trim().is_empty() {
        return Err(usage(format!("{source} is set, but blank"))
            .with_hint("give it a value, or remove it to use the default"));
    }
    Ok(Some(value))
}

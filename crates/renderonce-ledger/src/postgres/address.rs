//! A PostgreSQL URL, and connecting to it.

use std::error::Error as _;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use renderonce_base::{Error, Result};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::defaults::{Defaults, Variables};
use super::tls::{Mode, Tls};
use crate::fault;

/// Long enough for a hosted database to wake up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Longer than the two minutes for which the server lets a statement wait for a lock.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(150);

/// The default of `keepalives_idle`. A server that has vanished then shows within a minute.
const IDLE_MAX: &str = "keepalives_idle=30";

/// A client, and the future that drives its socket.
type Connected = (
    Client,
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>,
);

/// The parameters that `tokio_postgres` reads as libpq does.
const PASSED_ON: [&str; 12] = [
    "application_name",
    "channel_binding",
    "connect_timeout",
    "dbname",
    "host",
    "hostaddr",
    "keepalives_idle",
    "options",
    "password",
    "port",
    "sslnegotiation",
    "user",
];

#[derive(Clone)]
pub(crate) struct Address {
    config: Config,
    tls: Tls,
    /// How long the server may say nothing in answer to a statement.
    pub(super) answer_timeout: Duration,
    /// Why the user's password file was not used.
    passed_over: Option<String>,
}

/// What a URL's query says.
struct Parameters<'a> {
    tls: Tls,
    answer_timeout: Duration,
    session: TargetSessionAttrs,
    /// These go to `tokio_postgres` as they are written.
    passed_on: Vec<&'a str>,
}

impl Address {
    /// Reads what follows `postgres://`. An error quotes none of it, as any
    /// part of a malformed URL may be part of the password.
    pub(crate) fn parse(url: &str, variables: Variables<'_>) -> Result<Self, String> {
        let (authority, rest) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (user, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        if rest.contains('@') || hosts.contains('=') || path.contains('=') {
            return Err("it has an `@` or an `=` out of place".into());
        }
        let defaults = Defaults(variables);
        let (query, used) = with_defaults(query, &defaults);
        let parameters = parameters(&query, &defaults).map_err(|cause| match &used[..] {
            [] => cause,
            _ => format!(
                "{cause} (the environment adds {} to it)",
                used.join(" and ")
            ),
        })?;
        let user = if user.is_empty() {
            String::new()
        } else {
            user.replace('@', "%40") + "@"
        };
        let query = [&[IDLE_MAX], &parameters.passed_on[..]].concat().join("&");
        let url = format!("postgres://{user}{hosts}{path}?{query}");
        let mut config: Config = url.parse().map_err(|error| cause(&error))?;
        if config.get_hosts().is_empty() {
            // TLS needs a name, and an address will do for one.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if config.get_hosts().is_empty() {
            return Err("it names no host".into());
        }
        if config.get_application_name().is_none() {
            config.application_name("renderonce");
        }
        config
            .target_session_attrs(parameters.session)
            .keepalives_interval(Duration::from_secs(10))
            .keepalives_retries(3)
            .tcp_user_timeout(Duration::from_secs(60));
        let mut passed_over = None;
        if config.get_password().is_none_or(<[u8]>::is_empty) {
            match defaults.password(&config) {
                Ok(Some(password)) => _ = config.password(password),
                Ok(None) => {}
                Err(cause) => passed_over = Some(cause),
            }
        }
        let mut address = Self {
            config,
            tls: parameters.tls,
            answer_timeout: parameters.answer_timeout,
            passed_over,
        };
        let timeout = address.connect_timeout();
        address.config.connect_timeout(timeout);
        Ok(address)
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        let given = self.config.get_connect_timeout();
        given.copied().unwrap_or(CONNECT_TIMEOUT)
    }

    /// How long a connection may send nothing.
    pub(super) fn idle_max(&self) -> Duration {
        self.config.get_keepalives_idle()
    }

    pub(super) async fn connect(&self) -> Result<Connected> {
        let is_socket = !self
            .config
            .get_hosts()
            .iter()
            .any(|host| matches!(host, Host::Tcp(_)));
        let (first, second) = match self.tls.mode {
            _ if is_socket => (SslMode::Disable, None),
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        };
        let error = match self.attempt(first).await? {
            Ok(connected) => return Ok(connected),
            Err(error) => error,
        };
        let is_turned_away = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        let Some(second) = second.filter(|_| is_turned_away || is_tls(&error)) else {
            return Err(self.failure(&cause(&error), hint(&error)));
        };
        self.attempt(second).await?.map_err(|next| {
            self.failure(
                &format!("{}; then {}", cause(&error), cause(&next)),
                hint(&next),
            )
        })
    }

    async fn attempt(&self, mode: SslMode) -> Result<Result<Connected, tokio_postgres::Error>> {
        let mut config = self.config.clone();
        config.ssl_mode(mode);
        let tls = if mode == SslMode::Disable {
            &Tls::default()
        } else {
            &self.tls
        };
        let connector = tls.connector().map_err(|cause| {
            self.failure(
                &cause,
                "`sslrootcert`, `sslcert` and `sslkey` each name a PEM file",
            )
        })?;
        // The crate's time-out ends when the socket opens, and a server may then say nothing.
        let hosts = config.get_hosts().len().try_into().unwrap_or(u32::MAX);
        let timeout = self.connect_timeout().saturating_mul(hosts);
        tokio::time::timeout(timeout, config.connect(connector))
            .await
            .map_err(|_| self.failure(&format!("no answer in {} s", timeout.as_secs()), REACH_CURE))
    }

    fn failure(&self, cause: &str, hint: &str) -> Error {
        let passed_over = self
            .passed_over
            .as_deref()
            .filter(|_| hint == PASSWORD_CURE);
        let hint = passed_over.unwrap_or(hint);
        fault::storage(
            format!("cannot connect to the ledger {self}: {cause}"),
            hint,
        )
    }
}

/// `query` with what the variables add to it, and the names of those variables.
fn with_defaults(query: &str, defaults: &Defaults<'_>) -> (String, Vec<&'static str>) {
    let (mut whole, mut used) = (query.to_owned(), Vec::new());
    for (variable, name, value) in defaults.parameters() {
        if !query
            .split('&')
            .any(|it| it.split('=').next() == Some(name))
        {
            whole += &format!("&{name}={}", utf8_percent_encode(&value, NON_ALPHANUMERIC));
            used.push(variable);
        }
    }
    (whole, used)
}

fn parameters<'a>(query: &'a str, defaults: &Defaults<'_>) -> Result<Parameters<'a>, String> {
    let mut tls = Tls::default();
    let (mut answer_timeout, mut session) = (ANSWER_TIMEOUT, TargetSessionAttrs::Any);
    let (mut mode, mut is_ssl) = (None, false);
    let mut passed_on = Vec::new();
    for parameter in query.split('&') {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        let path = || Some(PathBuf::from(&*value)).filter(|_| !value.is_empty());
        match name {
            "sslmode" => mode = Some(value.parse()?),
            "sslrootcert" if value == "system" => tls.trusts_system = true,
            "sslrootcert" => tls.roots = path(),
            "sslcert" => tls.certificate = path(),
            "sslkey" => tls.key = path(),
            // JDBC's word, and libpq's older one, for `sslmode=require`.
            "ssl" | "requiressl" => is_ssl = !matches!(&*value, "false" | "0"),
            "answer_timeout" => match value.parse() {
                Ok(seconds @ 1..) => answer_timeout = Duration::from_secs(seconds),
                _ => return Err("`answer_timeout` is not a number of seconds above 0".into()),
            },
            "target_session_attrs" => session = session_named(&value)?,
            _ if PASSED_ON.contains(&name) => passed_on.push(parameter),
            "sslsni" | "sslcompression" | "ssl_min_protocol_version" => {}
            // To pass over one of these could leave the connection less safe than was asked.
            _ if name.to_ascii_lowercase().starts_with("ssl") => {
                return Err(
                    "it has a parameter for TLS other than `sslmode`, `sslrootcert`, \
                    `sslcert`, `sslkey` and `sslnegotiation`"
                        .into(),
                );
            }
            // Hosted databases add parameters for other clients.
            _ => {}
        }
    }
    tls.mode = mode.unwrap_or(match tls.trusts_system {
        true => Mode::VerifyFull,
        false => Mode::Prefer,
    });
    if is_ssl {
        tls.mode = tls.mode.max(Mode::Require);
    }
    if tls.mode >= Mode::VerifyCa && tls.roots.is_none() && !tls.trusts_system {
        tls.roots = defaults.roots();
    }
    // Anyone can get a certificate from a public authority, so only its name proves anything.
    if tls.trusts_system && tls.mode != Mode::VerifyFull {
        Err("`sslrootcert=system` needs `sslmode=verify-full`".into())
    } else if tls.mode == Mode::VerifyCa && tls.roots.is_none() {
        Err("`sslmode=verify-ca` needs the authority's certificate in `sslrootcert`".into())
    } else if tls.certificate.is_some() != tls.key.is_some() {
        Err("`sslcert` and `sslkey` need each other".into())
    } else {
        Ok(Parameters {
            tls,
            answer_timeout,
            session,
            passed_on,
        })
    }
}

/// A server is told from its standby by whether it takes writes.
fn session_named(name: &str) -> Result<TargetSessionAttrs, &'static str> {
    match name {
        "any" | "prefer-standby" => Ok(TargetSessionAttrs::Any),
        "read-write" | "primary" => Ok(TargetSessionAttrs::ReadWrite),
        "read-only" | "standby" => Ok(TargetSessionAttrs::ReadOnly),
        _ => Err(
            "`target_session_attrs` is not any, read-write, read-only, primary, standby or prefer-standby",
        ),
    }
}

const REACH_CURE: &str =
    "check the host, the port and `sslmode`, and that the server lets this machine in";

const PASSWORD_CURE: &str = "check the user, and the password in the URL, PGPASSWORD or ~/.pgpass";

fn hint(error: &tokio_postgres::Error) -> &'static str {
    match error.code().cloned() {
        Some(SqlState::INVALID_PASSWORD) => PASSWORD_CURE,
        // A missing password has no code, and PgBouncer has one code for all that it refuses.
        _ if ["password", "SASL"]
            .iter()
            .any(|word| cause(error).contains(word)) =>
        {
            PASSWORD_CURE
        }
        Some(SqlState::INVALID_CATALOG_NAME) => "check the database's name, or create it",
        _ if is_tls(error) => {
            "name the authority that signed the server's certificate with `sslrootcert`, and use \
             the host name that the certificate has"
        }
        _ => REACH_CURE,
    }
}

fn is_tls(error: &tokio_postgres::Error) -> bool {
    let reason = error
        .source()
        .and_then(|reason| reason.downcast_ref::<io::Error>()?.get_ref());
    reason.is_some_and(|reason| reason.is::<rustls::Error>())
}

/// Built from the parts that are no secret, rather than by hiding the one that is.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(f, "{user}@")?;
        }
        for (index, host) in self.config.get_hosts().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match host {
                Host::Tcp(name) if name.contains(':') => write!(f, "[{name}]")?,
                Host::Tcp(name) => f.write_str(name)?,
                #[cfg(unix)]
                Host::Unix(folder) => write!(f, "[{}]", folder.display())?,
            }
            if let Some(port) = self.config.get_ports().get(index) {
                write!(f, ":{port}")?;
            }
        }
        write!(f, "/{}", self.config.get_dbname().unwrap_or_default())
    }
}

/// The server's own sentence, or else ours with its reason. Neither quotes the URL.
pub(super) fn cause(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(said), _) => said.message().to_owned(),
        (None, Some(reason)) => format!("{error}: {reason}"),
        (None, None) => error.to_string(),
    }
}

//! From a user's few settings and the environment to an engine, as the command makes one.

mod credentials;
mod sandbox;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use renderonce_base::system::Waits;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, FILE_NAME};
use renderonce_sandbox::Server;
use renderonce_sume::{ApiKey, Client, Origin};

use crate::{Engine, Hints, LedgerAt};

/// The command's common flags. What is left out comes from the environment.
#[derive(Clone, Default)]
pub struct SetupOptions {
    /// The campaign's file or folder. Left out, `renderonce.toml`.
    pub campaign: Option<PathBuf>,
    /// Uses the built-in sandbox, and ignores the three variables below.
    pub sandbox: bool,
    /// Left out, `SUME_API_BASE_URL`, or else the address that goes with the API key.
    pub base_url: Option<String>,
    /// Left out, `SUME_API_KEY`, or else the key that Sume's own CLI has saved.
    pub api_key: Option<String>,
    /// A file or a URL. Left out, `RENDERONCE_LEDGER`, or else a file beside the campaign.
    pub ledger: Option<String>,
}

/// What an operation wants of the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Nothing: it works from the catalog and the ledger.
    Nothing,
    /// It can tell more with the service and the API key, but must work without.
    Optional,
    /// It examines them, and reports a missing key itself.
    Checkup,
    /// It fetches renders. They need no API key, but only a sandbox with its state has them.
    Files,
    /// It acts on the account.
    Account,
}

/// An engine, with the sandbox that must outlive its work.
#[non_exhaustive]
pub struct Setup {
    /// It has the ledger and the client that the options and the environment name.
    pub engine: Engine,
    /// Other processes wait for it until it is dropped. Setups of one process share it.
    pub sandbox: Option<Arc<Server>>,
    /// What the user may have overlooked.
    pub note: Option<&'static str>,
    /// What needs the user's attention.
    pub warning: Option<String>,
}

impl SetupOptions {
    /// Fails if they contradict each other.
    pub fn check(&self) -> Result<()> {
        if self.sandbox && self.base_url.is_some() {
            return Err(usage("`--sandbox` and `--base-url` name two services")
                .with_hint("leave one of them out"));
        }
        Ok(())
    }

    /// The campaign's file or folder.
    pub fn campaign_path(&self) -> &Path {
        self.campaign.as_deref().unwrap_or(Path::new(FILE_NAME))
    }

    /// The ledger that the option or the variable names.
    pub fn named_ledger(&self) -> Result<Option<LedgerAt>> {
        let place = self.setting(&self.ledger, "--ledger", "RENDERONCE_LEDGER")?;
        Ok(place.map(|place| LedgerAt::new(&place, |name| env::var_os(name))))
    }

    /// The address that the option or the variable names, or else Sume's. With `sandbox`, a new
    /// sandbox that keeps no state, and its address.
    pub fn service(&self) -> Result<(Origin, Option<Arc<Server>>)> {
        let sandbox = self.sandbox.then(|| sandbox::fresh(None)).transpose()?;
        let asked = self.asked_origin(sandbox.as_deref())?;
        Ok((asked.unwrap_or_else(default_origin), sandbox))
    }

    /// An engine for `campaign`, which notes in `waits` what it is waiting for.
    pub fn open(&self, campaign: Campaign, need: Need, waits: &Waits) -> Result<Setup> {
        self.check()?;
        let (ledger, own) = (self.named_ledger()?, campaign.folder().join(".renderonce"));
        let sandbox = match need {
            _ if !self.sandbox => None,
            Need::Nothing => None,
            Need::Optional | Need::Checkup => Some(sandbox::fresh(campaign.price())?),
            Need::Files | Need::Account => {
                let state = own.join("sandbox/service");
                Some(sandbox::with_state(&state, campaign.price(), waits)?)
            }
        };
        // Otherwise a forgotten `--sandbox` looks like lost work.
        let has_sandbox_only = !self.sandbox
            && ledger.is_none()
            && own.join("sandbox").exists()
            && !own.join("ledger.sqlite").exists();
        let note = has_sandbox_only
            .then_some("only the sandbox has rendered here, and this command is without --sandbox");

        let hints = Hints::new(self);
        let mut engine = Engine::new(campaign)
            .with_waits(waits.clone())
            .with_wording(move |action| hints.word(action));
        if let Some(ledger) = ledger {
            engine = engine.with_ledger(ledger);
        }
        if self.sandbox {
            engine = engine.in_sandbox(sandbox.as_deref().map(Server::media_url).as_deref());
        }
        let (client, warning) = match need {
            Need::Nothing => (None, None),
            _ => self.client(need, sandbox.as_deref())?,
        };
        if let Some(client) = client {
            engine = engine.with_client(client);
        }
        Ok(Setup {
            engine,
            sandbox,
            note,
            warning,
        })
    }

    /// The client, and a warning about its API key.
    fn client(
        &self,
        need: Need,
        sandbox: Option<&Server>,
    ) -> Result<(Option<Client>, Option<String>)> {
        let asked = self.asked_origin(sandbox)?;
        let find = || credentials::find(self.api_key.as_deref(), asked.as_ref());
        let found = match need {
            _ if self.sandbox => None,
            Need::Account => Some(find()?.ok_or_else(credentials::missing)?),
            Need::Checkup => find()?,
            _ => find().unwrap_or_default(),
        };
        let (origin, api_key, warning) = match found {
            Some(found) => (found.origin, Some(found.api_key), found.warning),
            // The user's own key has no business there.
            None if self.sandbox => (asked, ApiKey::new("sandbox").ok(), None),
            None => (asked, None, None),
        };
        match Client::new(origin.unwrap_or_else(default_origin), api_key) {
            Ok(client) => Ok((Some(client), warning)),
            Err(_) if matches!(need, Need::Optional | Need::Files) => Ok((None, warning)),
            Err(cause) => Err(Error::new(ErrorKind::Service, "https", cause)
                .with_hint("install the system's CA certificates")),
        }
    }

    /// The address of `sandbox`, or the one that the option or the variable asks for.
    fn asked_origin(&self, sandbox: Option<&Server>) -> Result<Option<Origin>> {
        let address = match sandbox {
            Some(sandbox) => Some(sandbox.url()),
            None => self.setting(&self.base_url, "--base-url", "SUME_API_BASE_URL")?,
        };
        let origin = address.as_deref().map(str::parse::<Origin>).transpose();
        origin.map_err(|cause| {
            usage(cause).with_hint(format!(
                "give --base-url or SUME_API_BASE_URL a URL like {}",
                Origin::SUME
            ))
        })
    }

    /// An option, or else its variable, which the sandbox ignores.
    ///
    /// A blank one is most likely a script's unset variable. Falling back would reach the live
    /// service, or start an empty ledger, behind the user's back.
    fn setting(
        &self,
        given: &Option<String>,
        flag: &str,
        variable: &str,
    ) -> Result<Option<String>> {
        let (value, source) = match (given, env::var(variable)) {
            (Some(value), _) => (value.clone(), flag),
            _ if self.sandbox => return Ok(None),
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
}

fn default_origin() -> Origin {
    Origin::SUME.parse().expect("the default address is valid")
}

fn usage(message: impl ToString) -> Error {
    Error::new(ErrorKind::Input, "usage", message)
}

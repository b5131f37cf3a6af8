//! The engine, and what its operations share: the lock and the way to the service.

use std::ffi::OsString;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use renderonce_base::system::{self, Waits};
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Campaign;
use renderonce_ledger::model::SANDBOX;
use renderonce_ledger::{Access, Ledger, Location};
use renderonce_run::project::Project;
use renderonce_run::runner::{Event, Observer};
use renderonce_run::service::{Api, Bounds, Http, Sender};
use renderonce_run::standing::doubt::Replay;
use renderonce_session::Session;
use renderonce_sume::Client;

use crate::render::Singles;

/// How often a second runner looks whether the first has gone.
const LOCK_POLL: Duration = Duration::from_millis(100);

/// Everything that can be done with a campaign.
pub struct Engine {
    pub(crate) project: Project,
    pub(crate) client: Option<Client>,
    pub(crate) singles: Singles,
}

/// The ledger in a file or at a URL.
pub struct LedgerAt(pub(super) Location);

impl LedgerAt {
    /// `variable` looks up one of the environment's. As in libpq, what a database's URL leaves out
    /// comes from `PGPASSWORD`, `PGSSLMODE` and their like, and from `.pgpass` in `HOME`.
    pub fn new(path_or_url: &str, variable: impl Fn(&str) -> Option<OsString>) -> Self {
        Self(Location::parse_with(path_or_url, &variable))
    }

    /// The names of the campaigns that it has. One that does not exist has none, and is not made.
    pub fn campaigns(&self) -> Result<Vec<String>> {
        let scopes = self.0.open(Access::Read, &Waits::default())?.scopes()?;
        let mut names: Vec<String> = scopes
            .into_iter()
            .map(|(scope, _)| scope.campaign)
            .collect();
        names.dedup();
        Ok(names)
    }

    /// Whether it is a file's path. Anything else may hold a password.
    pub fn is_file(&self) -> bool {
        self.0.path().is_some()
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for LedgerAt {
    fn from(path_or_url: &T) -> Self {
        Self(Location::parse(path_or_url.as_ref()))
    }
}

impl Engine {
    /// An engine with no service, whose ledger is `.renderonce/ledger.sqlite`
    /// beside the campaign. Nothing is opened yet.
    pub fn new(campaign: Campaign) -> Self {
        Self {
            project: Project::new(campaign),
            client: None,
            singles: Singles::default(),
        }
    }

    /// Keeps the ledger in this SQLite file, or at this `postgres://` URL.
    #[must_use]
    pub fn with_ledger(mut self, ledger: impl Into<LedgerAt>) -> Self {
        self.project.named_ledger = Some(ledger.into().0);
        self
    }

    /// Speaks to the service through `client`.
    #[must_use]
    pub fn with_client(mut self, client: Client) -> Self {
        self.project.origin = Some(client.origin().clone());
        self.client = Some(client);
        self
    }

    /// Takes the service to be a sandbox, whose ports change from run to run.
    /// It has a ledger, receipts and a results folder of its own, and its files are
    /// fetched from `media_url`.
    #[must_use]
    pub fn in_sandbox(mut self, media_url: Option<&str>) -> Self {
        self.project.campaign.is_sandbox = true;
        self.project.media_url = media_url.map(str::to_owned);
        self
    }

    /// Notes in `waits` what it is waiting for.
    #[must_use]
    pub fn with_waits(mut self, waits: Waits) -> Self {
        self.project.waits = waits;
        self
    }

    /// Has `word` put an action into words, where one is part of a row's reason to wait.
    #[must_use]
    pub fn with_wording(
        mut self,
        word: impl Fn(&Action) -> String + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.project.wording = Some(Arc::new(word));
        self
    }

    /// Opens the ledger to write, once no other runner has the campaign. `check` can end the wait.
    pub(crate) fn lock(
        &self,
        observer: &mut dyn Observer,
        check: impl Fn() -> Result<()>,
    ) -> Result<Ledger> {
        self.lock_named(&self.project.campaign.name, observer, check)
    }

    pub(crate) fn lock_named(
        &self,
        name: &str,
        observer: &mut dyn Observer,
        check: impl Fn() -> Result<()>,
    ) -> Result<Ledger> {
        let mut ledger = self.project.ledger(Access::Write)?;
        if !ledger.try_lock(name)? {
            observer.event(Event::WaitingForLock);
            while !ledger.try_lock(name)? {
                check()?;
                self.project.waits.check()?;
                std::thread::sleep(LOCK_POLL);
            }
        }
        Ok(ledger)
    }

    /// The service's origin, as the ledger records it.
    pub(crate) fn origin(&self) -> Option<String> {
        match self.project.campaign.is_sandbox {
            true => Some(SANDBOX.into()),
            false => Some(self.client.as_ref()?.origin().to_string()),
        }
    }

    /// `None` without an API key.
    pub(crate) fn sender(&self) -> Option<Sender> {
        let tag = match self.project.campaign.is_sandbox {
            true => SANDBOX.into(),
            false => self.client.as_ref()?.sender()?,
        };
        Some(Sender {
            origin: self.origin()?,
            tag,
        })
    }

    pub(crate) fn replay<'a>(&self, sender: Option<&'a Sender>) -> Replay<'a> {
        Replay {
            calendar_ms: system::calendar_ms(),
            window: self.project.campaign.replay_window,
            sender,
        }
    }

    pub(crate) fn http(&self) -> Result<Http> {
        let client = self.client.clone().ok_or_else(no_api_key)?;
        Http::new(
            client,
            self.project.media_url.as_deref(),
            self.project.waits.clone(),
        )
    }

    /// The service, for calls that need an API key.
    pub(crate) fn connect(&self) -> Result<(Http, Sender)> {
        let sender = self.sender().ok_or_else(no_api_key)?;
        Ok((self.http()?, sender))
    }

    pub(crate) fn session<'a>(
        &'a self,
        ledger: &'a mut Ledger,
        http: &'a mut Http,
        sender: &'a Sender,
        bounds: Bounds,
    ) -> Session<'a> {
        Session {
            campaign: &self.project.campaign,
            ledger,
            api: Api {
                service: http,
                bounds,
            },
            sender,
        }
    }
}

pub(crate) fn no_api_key() -> Error {
    Error::new(ErrorKind::Credentials, "no_api_key", "there is no API key")
        .with_hint("Sume needs one, and the sandbox does not")
        .offering([Action::SetApiKey, Action::UseSandbox])
}

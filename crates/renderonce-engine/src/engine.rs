//! A campaign with the places where its ledger, results and service are.

use std::path::PathBuf;
use std::thread;

use renderonce_catalog::Catalog;
use renderonce_sume::Client;

use crate::error::Result;
use crate::history::History;
use crate::ledger::{Access, Ledger, Location};
use crate::service::{Http, Sender};
use crate::{Campaign, Error, ErrorKind};

/// What the ledger records as the built-in sandbox's origin, since its port changes.
pub(crate) const SANDBOX: &str = "sandbox";

/// Everything that can be done with a campaign.
pub struct Engine {
    pub(crate) campaign: Campaign,
    pub(crate) client: Option<Client>,
    pub(crate) is_sandbox: bool,
    ledger: Option<Location>,
    media_url: Option<String>,
}

impl Engine {
    /// An engine with no service, whose ledger is `.renderonce/ledger.sqlite`
    /// beside the campaign. Nothing is opened yet.
    pub fn new(campaign: Campaign) -> Self {
        Self {
            campaign,
            client: None,
            is_sandbox: false,
            ledger: None,
            media_url: None,
        }
    }

    /// Keeps the ledger in this SQLite file, or at this `postgres://` URL.
    #[must_use]
    pub fn with_ledger(self, path_or_url: &str) -> Self {
        Self {
            ledger: Some(Location::parse(path_or_url)),
            ..self
        }
    }

    /// Speaks to the service through `client`.
    #[must_use]
    pub fn with_client(self, client: Client) -> Self {
        Self {
            client: Some(client),
            ..self
        }
    }

    /// Takes the service to be a sandbox, whose ports change from run to run.
    /// It has a ledger and a results folder of its own, and its files are
    /// fetched from `media_url`.
    #[must_use]
    pub fn in_sandbox(self, media_url: Option<&str>) -> Self {
        Self {
            is_sandbox: true,
            media_url: media_url.map(str::to_owned),
            ..self
        }
    }

    pub(crate) fn location(&self) -> Location {
        let folder = self.own_folder(self.campaign.folder.join(".renderonce"));
        self.ledger
            .clone()
            .unwrap_or_else(|| Location::file(folder.join("ledger.sqlite")))
    }

    pub(crate) fn ledger(&self, access: Access) -> Result<Box<dyn Ledger>> {
        self.location().open(access)
    }

    /// Relative to the campaign's folder.
    pub(crate) fn results_dir(&self) -> PathBuf {
        self.own_folder(self.campaign.results_dir.clone())
    }

    fn own_folder(&self, folder: PathBuf) -> PathBuf {
        if self.is_sandbox {
            folder.join("sandbox")
        } else {
            folder
        }
    }

    /// `None` without an API key.
    pub(crate) fn sender(&self) -> Option<Sender> {
        let tag = match self.is_sandbox {
            true => SANDBOX.into(),
            false => self.client.as_ref()?.sender()?,
        };
        Some(Sender {
            origin: self.origin()?,
            tag,
        })
    }

    /// The service's origin, as the ledger records it.
    pub(crate) fn origin(&self) -> Option<String> {
        match self.is_sandbox {
            true => Some(SANDBOX.into()),
            false => Some(self.client.as_ref()?.origin().to_string()),
        }
    }

    pub(crate) fn http(&self) -> Result<Http> {
        Http::new(
            self.client.clone().ok_or_else(no_api_key)?,
            self.media_url.as_deref(),
        )
    }

    /// The service, for calls that need an API key.
    pub(crate) fn connect(&self) -> Result<(Http, Sender)> {
        let sender = self.sender().ok_or_else(no_api_key)?;
        Ok((self.http()?, sender))
    }

    /// Reads the catalog and the ledger side by side, as each can be large. Writes nothing.
    pub(crate) fn read(&self) -> Result<(Catalog, History, Box<dyn Ledger>)> {
        let (location, scope) = (self.location(), self.campaign.scope());
        thread::scope(|threads| {
            let reading = threads.spawn(move || {
                let mut ledger = location.open(Access::Read)?;
                Ok((History::read(&mut *ledger, &scope)?, ledger))
            });
            let catalog = self.campaign.read_catalog();
            let read: Result<_> = reading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let catalog = catalog?;
            read.map(|(history, ledger)| (catalog, history, ledger))
        })
    }
}

fn no_api_key() -> Error {
    Error::new(ErrorKind::Credentials, "no_api_key", "there is no API key")
        .with_hint("set SUME_API_KEY, or try the campaign for free with --sandbox")
}

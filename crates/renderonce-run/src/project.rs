//! A campaign with the place of its ledger: all that is needed to read where its rows stand.

pub(crate) mod upstream;

use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use renderonce_base::system::Waits;
use renderonce_base::{Action, Result};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::{Access, Files, Ledger, Location};

use crate::standing::History;

/// A campaign with the place of its ledger. It has no way to the service.
pub struct Project {
    pub campaign: Campaign,
    /// `None` for the campaign's own file.
    pub named_ledger: Option<Location>,
    pub waits: Waits,
    pub wording: Option<Wording>,
    /// The name that its decisions are made under.
    pub reviewer: Option<String>,
    /// The files of the campaigns for which this one is being read as an upstream.
    downstream: Vec<PathBuf>,
}

/// Puts an action into the words of the program that the user is running.
pub type Wording = Arc<dyn Fn(&Action) -> String + Send + Sync + RefUnwindSafe>;

/// A campaign's catalog and its ledger, as of one moment.
pub struct Opened {
    pub catalog: Catalog,
    pub history: History,
    /// Open only to be read.
    pub ledger: Ledger,
}

/// The receipts and the decisions file of a campaign.
pub fn files_of(campaign: &Campaign) -> Files {
    Files {
        receipts: campaign.receipts_paths(),
        decisions: campaign.decisions_paths(),
        memo: campaign.memo_path("receipts"),
    }
}

impl Project {
    pub fn new(campaign: Campaign) -> Self {
        Self {
            campaign,
            named_ledger: None,
            waits: Waits::default(),
            wording: None,
            reviewer: None,
            downstream: Vec::new(),
        }
    }

    /// Another campaign, on the ledger that was named for this one.
    pub fn for_campaign(&self, campaign: Campaign) -> Self {
        Self {
            named_ledger: self.named_ledger.clone(),
            waits: self.waits.clone(),
            wording: self.wording.clone(),
            reviewer: self.reviewer.clone(),
            ..Self::new(campaign)
        }
    }

    pub fn location(&self) -> Location {
        let own = || Location::file(self.campaign.own_folder().join("ledger.sqlite"));
        self.named_ledger.clone().unwrap_or_else(own)
    }

    pub fn ledger(&self, access: Access) -> Result<Ledger> {
        Ok(self
            .location()
            .open(access, &self.waits)?
            .with_files(files_of(&self.campaign)))
    }

    /// Reads the catalog and the ledger side by side, as each can be large. Writes nothing.
    pub fn open(&self) -> Result<Opened> {
        std::thread::scope(|threads| {
            let reading = threads.spawn(|| {
                let mut ledger = self.ledger(Access::Read)?;
                Ok((History::read(&mut ledger, &self.campaign.scope())?, ledger))
            });
            let catalog = self.catalog();
            let read: Result<_> = reading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let catalog = catalog?;
            read.map(|(history, ledger)| Opened {
                catalog,
                history,
                ledger,
            })
        })
    }
}

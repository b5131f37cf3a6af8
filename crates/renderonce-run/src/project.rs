//! A campaign with the place of its ledger: all that is needed to read where its rows stand.

mod photos;
pub mod upstream;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::RefUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;

use renderonce_base::system::Waits;
use renderonce_base::{Action, Result};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::{Access, Files, Ledger, Location};
use renderonce_photos::{Photos, Purpose};
use renderonce_sume::Origin;

use crate::items::Items;
use crate::standing::History;

/// A campaign with the place of its ledger. It has no way to the service.
pub struct Project {
    pub campaign: Campaign,
    /// `None` for the campaign's own file.
    pub named_ledger: Option<Location>,
    /// The service, if one is named. It decides which photos may be read.
    pub origin: Option<Origin>,
    /// Where a sandbox's files are now, wherever they were when they were made.
    pub media_url: Option<String>,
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
    pub photos: Photos,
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

/// The history of a campaign's target, with the flags of the checks that it makes.
pub fn history_of(campaign: &Campaign, ledger: &mut Ledger) -> Result<History> {
    let history = History::read(ledger, &campaign.scope())?.with_shared_aliases(ledger)?;
    history.with_flags(ledger, campaign.checks.off())
}

impl Project {
    pub fn new(campaign: Campaign) -> Self {
        Self {
            campaign,
            named_ledger: None,
            origin: None,
            media_url: None,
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
            origin: self.origin.clone(),
            media_url: self.media_url.clone(),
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

    /// Reads the catalog and the ledger, and files each row by its photos. It writes only caches.
    pub fn open(&self) -> Result<Opened> {
        if !self.campaign.reader.has_rows() {
            return self.open_known_rows();
        }
        let (mut items, history, mut ledger) = self.read_unfiled()?;
        items.recognise_photos(&history, &mut ledger, Purpose::Standing, &mut || Ok(()))?;
        Ok(Opened {
            catalog: items.catalog,
            photos: items.photos,
            history,
            ledger,
        })
    }

    /// A campaign that only renders single products has the rows that its ledger knows, each with
    /// its latest item.
    fn open_known_rows(&self) -> Result<Opened> {
        let mut ledger = self.ledger(Access::Read)?;
        let history = history_of(&self.campaign, &mut ledger)?;
        let (matrix, items) = (
            self.campaign.reader.matrix(),
            BTreeMap::from_iter(history.past()),
        );
        let products = items.keys().filter_map(|id| {
            matrix
                .combinations()
                .find_map(|it| id.strip_suffix(it.suffix()))
        });
        let products = BTreeSet::from_iter(products);
        Ok(Opened {
            catalog: Catalog::of_known_rows(matrix, products, |id| items.get(id).map(|it| **it)),
            photos: Photos::default(),
            history,
            ledger,
        })
    }

    /// Reads the catalog and the ledger side by side, as each can be large.
    pub fn read_unfiled(&self) -> Result<(Items, History, Ledger)> {
        std::thread::scope(|threads| {
            let reading = threads.spawn(|| {
                let mut ledger = self.ledger(Access::Read)?;
                Ok((history_of(&self.campaign, &mut ledger)?, ledger))
            });
            let catalog = self.catalog();
            let read: Result<_> = reading
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let (catalog, (history, mut ledger)) = (catalog?, read?);
            Ok((self.items(catalog, &mut ledger)?, history, ledger))
        })
    }
}

//! A campaign in memory, kept in step with its files and its ledger while others change them.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use renderonce_base::Result;
use renderonce_base::system::calendar_ms;
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_ledger::{Access, Ledger};
use renderonce_run::project::{Opened, Project};
use renderonce_run::recovery::decisions;
use renderonce_run::standing::marks::Marks;
use renderonce_run::standing::{History, RowStanding, Standing};

use crate::index::Index;
use crate::search::Texts;
use crate::titles;

pub(super) struct Live {
    pub(super) project: Project,
    pub(super) catalog: Catalog,
    /// Changes whenever rows change their places in the catalog.
    pub(super) edition: u64,
    pub(super) titles: Vec<String>,
    pub(super) texts: Texts,
    pub(super) history: History,
    pub(super) index: Index,
    rows: Vec<RowStanding>,
    stamps: [Option<Stamp>; 2],
    /// When items that hold other files' hashes are due to be built again.
    catalog_due: Option<Instant>,
    history_due: Instant,
}

type Stamp = (u64, Option<SystemTime>);

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()))
}

fn stamps(campaign: &Campaign) -> [Option<Stamp>; 2] {
    [stamp(&campaign.path), stamp(&campaign.catalog_path)]
}

/// When to repeat a reading that began at `began`, so that at most a tenth of the time goes on it.
fn due(began: Instant) -> Instant {
    began + (began.elapsed() * 10).max(Duration::from_secs(1))
}

impl Live {
    pub(super) fn read(project: Project) -> Result<Self> {
        let (began, stamps) = (Instant::now(), stamps(&project.campaign));
        let Opened {
            catalog, history, ..
        } = project.open()?;
        let titles = titles::read(&project.campaign, &catalog);
        let mut rows = (0..catalog.len()).map(|row| catalog.row(row));
        let has_uploads = rows.any(|row| !row.uploads().is_empty() || row.waiting().is_some());
        let standing = Standing::new(&catalog, &history);
        let (index, rows) = (Index::new(&standing), standing.into_rows());
        Ok(Self {
            edition: 0,
            texts: Texts::new(&catalog, &titles),
            index,
            rows,
            catalog_due: has_uploads.then(|| due(began) + Duration::from_secs(5)),
            history_due: Instant::now() + Duration::from_secs(1),
            project,
            catalog,
            titles,
            history,
            stamps,
        })
    }

    pub(super) fn standing(&self) -> Standing<'_> {
        Standing::from_rows(&self.catalog, &self.history, &self.rows)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        self.project.ledger(Access::Read)
    }

    /// Reads again what may have changed. A decision must rest on the ledger as it is now.
    pub(super) fn refresh(&mut self, is_deciding: bool) -> Result<()> {
        let began = Instant::now();
        let is_catalog_due = !is_deciding && self.catalog_due.is_some_and(|due| due <= began);
        if is_catalog_due || stamps(&self.project.campaign) != self.stamps {
            self.read_anew()?;
        } else if is_deciding || self.history_due <= began {
            let history = History::read(&mut self.ledger()?, &self.history.scope)?;
            self.adopt(history);
            self.history_due = due(began);
        }
        Ok(())
    }

    fn read_anew(&mut self) -> Result<()> {
        let mut campaign = Campaign::load(&self.project.campaign.path)?;
        campaign.is_sandbox = self.project.campaign.is_sandbox;
        let new = Self::read(self.project.for_campaign(campaign))?;
        let has_same_id = |row| self.catalog.row(row).id() == new.catalog.row(row).id();
        let has_same_rows =
            self.catalog.len() == new.catalog.len() && (0..new.catalog.len()).all(has_same_id);
        let edition = self.edition + u64::from(!has_same_rows);
        *self = Self { edition, ..new };
        Ok(())
    }

    fn adopt(&mut self, history: History) {
        if history.snapshot != self.history.snapshot {
            self.history = history;
            let standing = Standing::new(&self.catalog, &self.history);
            (self.index, self.rows) = (Index::new(&standing), standing.into_rows());
        }
    }

    /// The file beside the receipts is only added to, as reading it would hold up each key press.
    /// What a crash leaves out of it, the next run adds.
    pub(super) fn store(&mut self, marks: &Marks) -> Result<()> {
        if marks.changes.is_empty() {
            return Ok(());
        }
        let mut ledger = self.project.ledger(Access::Write)?;
        ledger.apply(&self.history.scope, &marks.changes)?;
        self.adopt(History::read(&mut ledger, &self.history.scope)?);
        let campaign = &self.project.campaign;
        decisions::append(campaign, &self.history, &marks.changes, calendar_ms())
    }
}

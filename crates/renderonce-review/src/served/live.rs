//! A campaign in memory, kept in step with its files and its ledger while others change them.

use std::time::{Duration, Instant};

use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Change, Decision, RowIndex};
use renderonce_ledger::{Access, Ledger, Stamp, stamp};
use renderonce_photos::Photos;
use renderonce_run::project::{Opened, Project, files_of, history_of};
use renderonce_run::report::RowStatus;
use renderonce_run::standing::{History, RowStanding, Standing, fold, hash};

use crate::index::Index;
use crate::search::Texts;
use crate::titles;
use crate::totals::{Pricing, Totals};

pub(super) struct Live {
    pub(super) project: Project,
    pub(super) catalog: Catalog,
    pub(super) photos: Photos,
    /// Changes whenever rows change their places in the catalog.
    pub(super) edition: u64,
    pub(super) titles: Vec<String>,
    pub(super) texts: Texts,
    pub(super) joined: Joined,
    stamps: [Stamp; 2],
    /// When items that depend on other files or on photos are due to be built again.
    catalog_due: Option<Instant>,
}

/// The catalog joined to the history. A new decision changes only the rows that it bears on.
pub(super) struct Joined {
    pub(super) history: History,
    pub(super) index: Index,
    pub(super) totals: Totals,
    pub(super) pricing: Pricing,
    rows: Vec<RowStanding>,
    /// Each row after the hash of each item that bears on it, sorted.
    rows_by_item: Vec<(u64, RowIndex)>,
    /// `None` once the history holds a decision that could not be stored.
    version: Option<Version>,
    /// New takes are not read again before this.
    due: Instant,
}

/// How far the ledger and the decisions file had come, just before they were read.
#[derive(Clone, Copy)]
struct Version {
    work: Option<Fingerprint>,
    last_decision: i64,
    file: Stamp,
    /// A digest of the file's last bytes. While they stay in their place, it has only been added to.
    file_end: Option<Fingerprint>,
}

impl Version {
    fn read(campaign: &Campaign, ledger: &mut Ledger) -> Result<Self> {
        let files = files_of(campaign);
        let file = stamp(&files.decisions[0]);
        Ok(Self {
            work: ledger.state_of_work(&campaign.name)?,
            last_decision: ledger.last_decision_number(&campaign.scope())?,
            file_end: files.decisions_end(length(file)),
            file,
        })
    }
}

fn length(file: Stamp) -> u64 {
    file.map_or(0, |(length, _)| length)
}

fn stamps(campaign: &Campaign) -> [Stamp; 2] {
    [stamp(&campaign.path), stamp(&campaign.catalog_path)]
}

/// When to repeat a reading that began at `began`, so that at most a tenth of the time goes on it.
fn due(began: Instant) -> Instant {
    began + began.elapsed() * 10
}

impl Joined {
    fn new(
        campaign: &Campaign,
        catalog: &Catalog,
        history: History,
        ledger: &mut Ledger,
        (version, began): (Version, Instant),
    ) -> Result<Self> {
        let standing = Standing::new(catalog, &history);
        let (index, pricing) = (
            Index::new(&standing),
            Pricing::read(campaign, &history.scope, ledger)?,
        );
        let items_of = |row: RowIndex| {
            index
                .of(row)
                .items(&history, standing.row(row))
                .map(move |item| (hash(item), row))
        };
        let mut rows_by_item: Vec<_> = standing.indexes().flat_map(items_of).collect();
        rows_by_item.sort_unstable();
        Ok(Self {
            totals: Totals::read(campaign, catalog, &index, &pricing, ledger)?,
            rows: standing.into_rows(),
            rows_by_item,
            history,
            index,
            pricing,
            version: Some(version),
            due: due(began),
        })
    }
}

impl Live {
    pub(super) fn read(project: Project) -> Result<Self> {
        let (campaign, began, stamps) =
            (&project.campaign, Instant::now(), stamps(&project.campaign));
        let version = Version::read(campaign, &mut project.ledger(Access::Read)?)?;
        let Opened {
            catalog,
            photos,
            history,
            mut ledger,
        } = project.open()?;
        let titles = titles::read(campaign, &catalog);
        let mut rows = (0..catalog.len()).map(|row| catalog.row(row));
        let has_uploads = !photos.is_empty()
            || rows.any(|row| !row.uploads().is_empty() || row.waiting().is_some());
        Ok(Self {
            edition: 0,
            joined: Joined::new(
                campaign,
                &catalog,
                history,
                &mut ledger,
                (version, Instant::now()),
            )?,
            texts: Texts::new(&catalog, &titles),
            catalog_due: has_uploads.then(|| due(began) + Duration::from_secs(5)),
            project,
            catalog,
            photos,
            titles,
            stamps,
        })
    }

    pub(super) fn standing(&self) -> Standing<'_> {
        Standing::from_rows(&self.catalog, &self.joined.history, &self.joined.rows)
    }

    pub(super) fn ledger(&self) -> Result<Ledger> {
        self.project.ledger(Access::Read)
    }

    /// Takes in the decisions that others have made. New takes may wait, unless `needs_every_take`:
    /// a decision names the take that it is to follow, so one that it does not know of answers it.
    pub(super) fn refresh(&mut self, is_deciding: bool, needs_every_take: bool) -> Result<()> {
        let (campaign, began) = (&self.project.campaign, Instant::now());
        let is_catalog_due = !is_deciding && self.catalog_due.is_some_and(|due| due <= began);
        if is_catalog_due || stamps(campaign) != self.stamps {
            return self.read_anew();
        }
        let (mut ledger, files) = (self.ledger()?, files_of(campaign));
        let now = Version::read(campaign, &mut ledger)?;
        let is_due = needs_every_take || self.joined.due <= began;
        let has_only_grown = |old: &Version| {
            let has_new_work = now.work.is_none() || now.work != old.work;
            !(has_new_work && is_due)
                && (now.file == old.file || files.decisions_end(length(old.file)) == old.file_end)
        };
        let Some(old) = self.joined.version.filter(has_only_grown) else {
            let history = history_of(campaign, &mut ledger)?;
            self.joined = Joined::new(campaign, &self.catalog, history, &mut ledger, (now, began))?;
            return Ok(());
        };
        let mut news = Vec::new();
        if now.last_decision != old.last_decision {
            news.extend(
                ledger
                    .decisions_after(&campaign.scope(), old.last_decision)?
                    .into_iter()
                    .map(|(.., it)| it),
            );
        }
        if now.file != old.file {
            news.extend(files.decisions_after(length(old.file), &campaign.name)?);
        }
        self.joined.version = Some(Version {
            work: old.work,
            ..now
        });
        news.retain(|it| self.joined.history.add_decision(it.id(), it.clone()));
        self.update_rows(news.iter());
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

    /// Stores decisions that have just been added to the history.
    pub(super) fn store(&mut self, made: &[(RowIndex, Decision)]) -> Result<()> {
        if !made.is_empty() {
            let version = self.joined.version.take();
            let mut changes: Vec<_> = made
                .iter()
                .map(|(_, it)| Change::Decide(it.clone().into()))
                .collect();
            changes.extend(self.photos.changes_for(&self.joined.history, &changes));
            self.project
                .ledger(Access::Write)?
                .apply(&self.joined.history.scope, &changes)?;
            self.joined.version = version;
            self.update_rows(made.iter().map(|(_, it)| it));
        }
        Ok(())
    }

    fn update_rows<'a>(&mut self, decisions: impl Iterator<Item = &'a Decision>) {
        let (campaign, catalog) = (&self.project.campaign, &self.catalog);
        let Joined {
            history,
            index,
            totals,
            pricing,
            rows,
            rows_by_item,
            ..
        } = &mut self.joined;
        for item in decisions.flat_map(|it| [hash(&it.item), hash(&it.take.item)]) {
            let first = rows_by_item.partition_point(|it| it.0 < item);
            for &(_, at) in rows_by_item[first..].iter().take_while(|it| it.0 == item) {
                let row = catalog.row(at.get());
                let mut own = fold(catalog, history, row);
                if own.status == RowStatus::New && !index.of(at).takes.is_empty() {
                    own.status = RowStatus::Changed;
                }
                rows[at.get()] = own;
                totals.count(-1, row, index.of(at), || pricing.micros(campaign, row));
                index.update(&Standing::from_rows(catalog, history, rows), at);
                totals.count(1, row, index.of(at), || pricing.micros(campaign, row));
            }
        }
    }
}

//! Each row with its render: what the exports show and the downloads fetch.

pub(crate) mod download;
pub(crate) mod files;
pub(crate) mod receipts;

use std::hint::black_box;
use std::ops::Range;
use std::path::{Path, PathBuf};

use renderonce_catalog::Catalog;
use renderonce_sume::{Artifact, Usd};

use crate::error::Result;
use crate::ledger::{Ending, Ledger, Take, TakeState};
use crate::standing::{Standing, blocks};
use crate::{Campaign, Engine, RowCounts, RowStatus, export};

pub(crate) struct Results<'a> {
    pub(crate) campaign: &'a Campaign,
    pub(crate) catalog: &'a Catalog,
    /// The results folder, joined to the campaign's.
    pub(crate) dir: PathBuf,
    pub(crate) is_sandbox: bool,
    pub(crate) counts: RowCounts,
    pub(crate) spent: Usd,
    standing: &'a Standing<'a>,
    /// The same folder, relative to the campaign's.
    relative_dir: PathBuf,
    /// Whether any file can be there, which saves a look at the disk for each row.
    has_media: bool,
    /// By take.
    endings: Vec<Option<Box<Ending>>>,
}

pub(crate) struct RowResult<'a> {
    pub(crate) id: &'a str,
    pub(crate) status: RowStatus,
    pub(crate) key: Option<&'a str>,
    pub(crate) submission_id: Option<&'a str>,
    pub(crate) media: Vec<MediaFile<'a>>,
    pub(crate) cost: Option<Usd>,
    pub(crate) is_refunded: bool,
    pub(crate) error: Option<&'a str>,
}

pub(crate) struct MediaFile<'a> {
    pub(crate) artifact: &'a Artifact,
    /// Relative to the campaign's folder. `None` unless it is on the disk.
    pub(crate) file: Option<PathBuf>,
}

impl Engine {
    /// Writes the results as `.jsonl`, `.csv`, `.xlsx` or `.html`, by the name
    /// of `path`, and gives the count of rows.
    pub fn export(&self, path: &Path) -> Result<usize> {
        export::check(path)?;
        let (catalog, history, mut ledger) = self.read()?;
        let standing = Standing::new(&catalog, &history);
        export::write(&Results::read(self, &standing, &mut *ledger)?, path)?;
        Ok(catalog.len())
    }
}

impl<'a> Results<'a> {
    pub(crate) fn read(
        engine: &'a Engine,
        standing: &'a Standing<'a>,
        ledger: &mut dyn Ledger,
    ) -> Result<Self> {
        let (campaign, history) = (&engine.campaign, standing.history);
        let scope = campaign.scope();
        let mut endings = vec![None; history.snapshot.takes.len()];
        let mut spent = Usd::ZERO;
        let (mut current_key, mut takes) = (String::new(), 0..0);
        ledger.endings(&scope, None, &mut |key, ending| {
            spent += ending.cost.unwrap_or_default();
            if key != current_key {
                key.clone_into(&mut current_key);
                takes = history
                    .find(key)
                    .map_or(0..0, |(submission, _)| history.takes_in(submission));
            }
            let own = &history.snapshot.takes[takes.clone()];
            if let Ok(at) = own.binary_search_by_key(&ending.position, |take| take.position) {
                endings[takes.start + at] = Some(Box::new(ending));
            }
        })?;
        let relative_dir = engine.results_dir();
        let dir = campaign.folder.join(&relative_dir);
        Ok(Self {
            campaign,
            catalog: standing.catalog,
            has_media: dir.join(files::FOLDER).is_dir(),
            dir,
            is_sandbox: engine.is_sandbox,
            counts: standing.counts(),
            spent,
            standing,
            relative_dir,
            endings,
        })
    }

    /// The take that a row shows, with its ending if it has one.
    pub(crate) fn shown(&self, row: usize) -> Option<(&'a Take, Option<&Ending>)> {
        let index = self.standing.take(row)?;
        let take = self.standing.history.take(index);
        // A live runner may have stored the ending after the snapshot was taken.
        Some((
            take,
            self.endings[index]
                .as_deref()
                .filter(|_| take.state != TakeState::Pending),
        ))
    }

    /// Every row, in the catalog's order.
    pub(crate) fn rows(&self) -> impl Iterator<Item = RowResult<'_>> {
        // See `History::warm`.
        let warm = |block: &Range<usize>| {
            let shown: Vec<_> = block.clone().filter_map(|row| self.shown(row)?.1).collect();
            for ending in shown {
                black_box(
                    ending
                        .artifacts
                        .first()
                        .and_then(|first| first.url.bytes().last()),
                );
            }
        };
        blocks(self.catalog.len())
            .inspect(warm)
            .flatten()
            .map(|index| self.row(index))
    }

    pub(crate) fn row(&self, index: usize) -> RowResult<'_> {
        let (id, status) = (self.catalog.row(index).id(), self.standing.statuses[index]);
        let mut result = RowResult {
            id,
            status,
            key: None,
            submission_id: None,
            media: Vec::new(),
            cost: None,
            is_refunded: false,
            error: None,
        };
        if status == RowStatus::Invalid {
            let invalid = self.catalog.invalid();
            let at = invalid.binary_search_by_key(&index, |row| row.row);
            result.error = at.ok().map(|at| invalid[at].message.as_str());
        }
        let Some((take, ending)) = self.shown(index) else {
            return result;
        };
        let submission = self.standing.history.snapshot.submission(take);
        result.key = Some(submission.key.as_str());
        result.submission_id = submission.service_id.as_deref();
        let Some(ending) = ending else {
            result.error = submission
                .error
                .as_deref()
                .filter(|_| status == RowStatus::InDoubt);
            return result;
        };

        result.error = ending.error.as_deref();
        result.cost = cost(ending);
        result.is_refunded = matches!(ending.state, TakeState::Failed | TakeState::Canceled)
            && result.cost == Some(Usd::ZERO);
        for (number, artifact) in ending.artifacts.iter().enumerate() {
            let name = self
                .has_media
                .then(|| files::name(id, &take.fingerprint, take.number, ending, number));
            let file = name.filter(|name| files::is_whole(&self.dir.join(name), artifact));
            result.media.push(MediaFile {
                artifact,
                file: file.map(|name| self.relative_dir.join(name)),
            });
        }
        result
    }
}

/// The error of a render that was completed, and so charged, but is of no use. Ledgers hold this
/// text and [`cost`] knows the case by it, so it never changes.
pub(crate) const NO_FILE: &str =
    "the service completed it, but its reply names no file; the ledger keeps the reply";

/// What was captured, once that is final. The service refunds work that it did not complete.
pub(crate) fn cost(ending: &Ending) -> Option<Usd> {
    let was_completed = ending.state == TakeState::Done || ending.error.as_deref() == Some(NO_FILE);
    ending.cost.or((!was_completed).then_some(Usd::ZERO))
}

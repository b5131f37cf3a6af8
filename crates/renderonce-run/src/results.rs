//! Each row with its render, and what is made of them: files and exports.

pub mod files;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::ops::Range;
use std::path::PathBuf;

use renderonce_base::{Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_catalog::{Catalog, Combination};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{
    Decision, Ending, File, RowIndex, Snapshot, SubmissionIndex, Take, TakeId, TakeIndex,
    TakeState, TakeVerdict,
};
use renderonce_media::Flag;
use renderonce_sume::Usd;

use crate::report::RowStatus;
use crate::standing::Standing;

/// A standing, with how each take ended.
pub struct Results<'a> {
    pub campaign: &'a Campaign,
    pub catalog: &'a Catalog,
    pub standing: &'a Standing<'a>,
    /// The results folder, relative to the campaign's and joined to it.
    dir: PathBuf,
    path: PathBuf,
    /// Whether any file can be there, which saves a look at the disk for each row.
    has_media: bool,
    endings: Endings,
}

/// The id, the verdict and the media are of the take that the row shows. The rest is of the take
/// that decides its status, which is another if that one is running or has failed.
pub struct RowResult<'a> {
    pub id: &'a str,
    pub combination: Combination<'a>,
    pub status: RowStatus,
    pub take_id: Option<TakeId>,
    pub verdict: Option<TakeVerdict>,
    pub reason: Option<&'a str>,
    pub decided_by: Option<&'a str>,
    pub flags: Vec<Flag>,
    pub media: Vec<MediaFile<'a>>,

    pub key: Option<&'a str>,
    pub submission_id: Option<&'a str>,
    pub cost: Option<Usd>,
    pub is_refunded: bool,
    pub error: Option<&'a str>,
}

pub struct MediaFile<'a> {
    pub file: &'a File,
    /// Relative to the campaign's folder. `None` unless it is on the disk.
    pub path: Option<PathBuf>,
}

/// By take.
type Endings = Vec<Option<Box<Ending>>>;

/// Puts an ending in its place. `takes` are those of its submission.
fn put(
    endings: &mut Endings,
    snapshot: &Snapshot,
    (submission, takes): (SubmissionIndex, Range<usize>),
    ending: Ending,
) {
    let own = match snapshot.takes.get(takes.clone()) {
        Some(own) => own,
        None => snapshot.takes_in(submission),
    };
    let at = own.binary_search_by_key(&ending.position, |take| take.position);
    // A live runner may have stored the ending after the snapshot was taken.
    if let Some(at) = at.ok().filter(|&at| own[at].state != TakeState::Pending) {
        endings[takes.start + at] = Some(Box::new(ending));
    }
}

impl<'a> Results<'a> {
    pub fn read(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        Self::read_with(campaign, standing, ledger, |_| {})
    }

    /// For an export, which neither fetches a file nor checks one. It leaves out the checksums,
    /// which take much memory.
    pub fn read_to_show(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        Self::read_with(campaign, standing, ledger, |ending| {
            ending
                .files
                .iter_mut()
                .for_each(|file| file.checksum_sha256 = None);
        })
    }

    fn read_with(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        ledger: &mut Ledger,
        trim: impl Fn(&mut Ending),
    ) -> Result<Self> {
        let snapshot = &standing.history.snapshot;
        let mut endings = vec![None; snapshot.take_count()];
        let earlier = snapshot
            .earlier
            .targets
            .iter()
            .map(|(target, own)| (target, own.clone()));
        for (target, own) in earlier.chain([(
            &standing.history.scope.target,
            0..snapshot.submissions.len(),
        )]) {
            let scope = Scope {
                target: target.clone(),
                ..standing.history.scope.clone()
            };
            // Endings come in the order of their submissions.
            let (mut rest, mut current) = (
                own.map(SubmissionIndex::new),
                None::<(SubmissionIndex, Range<usize>)>,
            );
            ledger.endings(&scope, |key, mut ending| {
                let is_its = |it: &SubmissionIndex| snapshot.submission_at(*it).key.as_str() == key;
                if !current.as_ref().is_some_and(|(it, _)| is_its(it)) {
                    let mut later = rest.clone();
                    current = later.find(is_its).map(|it| (it, snapshot.range_of(it)));
                    if current.is_some() {
                        rest = later;
                    }
                }
                if let Some(current) = current.clone() {
                    trim(&mut ending);
                    put(&mut endings, snapshot, current, ending);
                }
            })?;
        }
        Ok(Self::new(campaign, standing, endings))
    }

    /// Reads how these takes ended, and leaves the others unread.
    pub fn of_takes(
        campaign: &'a Campaign,
        standing: &'a Standing<'a>,
        ledger: &mut Ledger,
        takes: impl Iterator<Item = TakeIndex>,
    ) -> Result<Self> {
        let (history, snapshot) = (standing.history, &standing.history.snapshot);
        let mut endings = vec![None; snapshot.take_count()];
        let mut by_target: BTreeMap<_, Vec<TakeIndex>> = BTreeMap::new();
        for take in takes {
            let target = snapshot.earlier_target(history.take(take).submission);
            by_target.entry(target).or_default().push(take);
        }
        for takes in by_target.into_values() {
            let places = takes.iter().map(|&it| history.take(it));
            let places =
                Vec::from_iter(places.map(|it| (&snapshot.submission(it).key, it.position)));
            let found = ledger.endings_at(&history.scope_of(history.take(takes[0])), &places)?;
            for (take, ending) in takes.iter().zip(found) {
                let has_ended = history.take(*take).state != TakeState::Pending;
                endings[take.get()] = ending.filter(|_| has_ended).map(Box::new);
            }
        }
        Ok(Self::new(campaign, standing, endings))
    }

    fn new(campaign: &'a Campaign, standing: &'a Standing<'a>, endings: Endings) -> Self {
        let path = campaign.results_path();
        Self {
            campaign,
            catalog: standing.catalog,
            standing,
            dir: campaign.results_dir(),
            has_media: path.join(files::FOLDER).is_dir(),
            path,
            endings,
        }
    }

    pub fn ending(&self, take: TakeIndex) -> Option<&Ending> {
        self.endings[take.get()].as_deref()
    }

    /// The take that a row shows, and its ending.
    pub fn shown(&self, row: RowIndex) -> Option<(&'a Take, &Ending)> {
        let take = self.standing.shown(row)?;
        Some((self.standing.history.take(take), self.ending(take)?))
    }

    /// The files of a take, and which of them are on the disk for the row with this id.
    pub fn media(&self, id: &str, take: TakeIndex) -> Vec<MediaFile<'_>> {
        let Some(ending) = self.ending(take) else {
            return Vec::new();
        };
        let take = self.standing.history.take(take);
        let media = ending.files.iter().enumerate().map(|(number, file)| {
            let name = || files::name(id, &take.fingerprint, take.number, ending, number);
            let name = self.has_media.then(name);
            let found = name.and_then(|name| files::find(&self.path.join(name), file));
            let path =
                found.and_then(|it| Some(self.dir.join(files::FOLDER).join(it.file_name()?)));
            MediaFile { file, path }
        });
        media.collect()
    }

    /// `rows` should be few enough to stay in a core's cache.
    pub fn rows(&self, rows: &[RowIndex]) -> impl Iterator<Item = RowResult<'_>> {
        self.prefetch(rows.iter().copied());
        rows.iter().map(|&row| self.row(row))
    }

    /// Brings what these rows show into the cache. In loops this short the misses overlap, whereas
    /// building one row after another waits for each in turn.
    pub fn prefetch(&self, rows: impl Iterator<Item = RowIndex>) {
        let shown = rows.filter_map(|row| self.shown(row));
        for (take, ending) in shown.collect::<Vec<_>>() {
            let url = ending.files.first().and_then(|it| it.url.bytes().last());
            black_box((take.submission, take.position, url));
        }
    }

    /// The take that may go to the public for this row, if any. A channel may ask for approval too.
    pub fn publishable(&self, row: RowIndex) -> Option<TakeIndex> {
        let own = self.standing.of(row);
        own.shown
            .filter(|&take| match self.standing.history.verdict(take) {
                Some(verdict) => verdict == TakeVerdict::Approved,
                None => own.status == RowStatus::Done && !self.standing.history.is_held(take),
            })
    }

    /// The index of the only file of a take that is to be used, if a reviewer has picked one.
    pub fn picked(&self, take: TakeIndex) -> Option<usize> {
        let history = self.standing.history;
        let number = history.decision(history.take(take))?.file? as usize;
        Some(self.ending(take)?.pictures().nth(number.checked_sub(1)?)?.0)
    }

    /// Why a row has failed, is in doubt, waits or is invalid.
    pub fn error(&self, row: RowIndex) -> Option<&str> {
        let (history, own) = (self.standing.history, self.standing.of(row));
        match own.status {
            RowStatus::Invalid => {
                let invalid = self.catalog.invalid();
                let at = invalid.binary_search_by_key(&row.get(), |row| row.row);
                at.ok().map(|at| invalid[at].message.as_str())
            }
            RowStatus::Waiting => self.standing.row(row).waiting(),
            RowStatus::InDoubt => {
                let take = history.take(own.deciding?);
                history.snapshot.submission(take).error.as_deref()
            }
            _ => self.ending(own.deciding?)?.error.as_deref(),
        }
    }

    pub fn row(&self, index: RowIndex) -> RowResult<'_> {
        let (history, own) = (self.standing.history, self.standing.of(index));
        let id = self.standing.row(index).id();
        let named = own.shown.or(own.deciding).map(|take| history.take(take));
        let decision = named.and_then(|take| history.decision(take));
        let submission = own
            .deciding
            .map(|take| history.snapshot.submission(history.take(take)));
        let ending = own.deciding.and_then(|take| self.ending(take));
        let cost = ending.and_then(Ending::final_cost);
        RowResult {
            id,
            combination: self.standing.row(index).combination(),
            status: own.status,
            take_id: named.map(|take| history.take_id(take)),
            verdict: decision.and_then(Decision::verdict),
            decided_by: decision.and_then(Decision::judge),
            reason: decision
                .and_then(|it| it.reason.as_deref())
                .or(self.standing.row(index).waiting()),
            flags: own.shown.map_or(Vec::new(), |take| history.flags(take)),
            media: own.shown.map_or(Vec::new(), |take| self.media(id, take)),

            key: submission.map(|it| it.key.as_str()),
            submission_id: submission.and_then(|it| it.service_id.as_deref()),
            cost,
            is_refunded: cost == Some(Usd::ZERO)
                && ending
                    .is_some_and(|it| matches!(it.state, TakeState::Failed | TakeState::Canceled)),
            error: self.error(index),
        }
    }
}

//! From the measures of takes, one after another, to the changes in their flags.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};
use renderonce_campaign::Campaign;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Change, Ending, Fact, Take, TakeId, TakeIndex};
use renderonce_media::{Demands, Flag, Inspection};

use crate::results::Results;
use crate::service::target::json;
use crate::standing::History;

const RATIO_MEMBER: &str = "aspect_ratio";

pub(crate) struct Checker<'a> {
    campaign: &'a Campaign,
    catalog: &'a Catalog,
    flags: HashMap<TakeId, BTreeSet<Flag>>,
    /// By the hash of a picture's pixels: the takes that have it, each with its item and the hash
    /// of its row's id. Emptied once they are known to be duplicates.
    holders: HashMap<[u32; 2], Vec<(TakeId, Fingerprint, u64)>>,
    hasher: DefaultHashBuilder,
}

/// The take that is checked.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) id: TakeId,
    pub(crate) item: Fingerprint,
    pub(crate) row_id: &'a str,
}

impl<'a> Subject<'a> {
    pub(crate) fn of(history: &'a History, take: &Take) -> Self {
        Self {
            id: history.take_id(take),
            item: take.fingerprint,
            row_id: history.snapshot.row_id(take),
        }
    }
}

impl<'a> Checker<'a> {
    /// One that knows of every take that has been measured, and what today's settings change in
    /// the flags of those.
    pub(crate) fn new(results: &Results<'a>, calendar_ms: u64) -> (Self, Vec<Change>) {
        let history = results.standing.history;
        let stored = history
            .stored_flags()
            .map(|(take, flags)| (take, flags.iter().copied().collect()));
        let mut checker = Self {
            campaign: results.campaign,
            catalog: results.catalog,
            flags: stored.collect(),
            holders: HashMap::new(),
            hasher: DefaultHashBuilder::default(),
        };
        let mut changes = Vec::new();
        for index in (0..history.snapshot.take_count()).map(TakeIndex::new) {
            let ending = results
                .ending(index)
                .filter(|it| it.files.iter().any(|file| file.inspection.is_some()));
            if let Some(ending) = ending {
                let take = Subject::of(history, history.take(index));
                changes.extend(checker.judge(take, ending, None, calendar_ms));
            }
        }
        (checker, changes)
    }

    pub(super) fn is_flagged(&self, take: TakeId) -> bool {
        let mut flags = self.flags.get(&take).into_iter().flatten();
        flags.any(|flag| !self.campaign.checks.off().contains(flag))
    }

    /// Checks a take whose pictures have just been measured.
    pub(crate) fn check(
        &mut self,
        take: Subject<'_>,
        ending: &Ending,
        calendar_ms: u64,
    ) -> Vec<Change> {
        self.judge(take, ending, self.ratio_asked_of(take), calendar_ms)
    }

    /// `None` also where the row has another item by now.
    fn ratio_asked_of(&self, take: Subject<'_>) -> Option<f64> {
        let row = self.catalog.row(self.catalog.find(take.row_id)?);
        if *row.fingerprint() != take.item || !row.item().contains(RATIO_MEMBER) {
            return None;
        }
        let item = json(row.item());
        let text = item[RATIO_MEMBER]
            .as_str()
            .or(item["input"][RATIO_MEMBER].as_str())?;
        let (width, height) = text.split_once(':')?;
        let ratio = width.trim().parse::<f64>().ok()? / height.trim().parse::<f64>().ok()?;
        (ratio.is_normal() && ratio > 0.0).then_some(ratio)
    }

    fn judge(
        &mut self,
        take: Subject<'_>,
        ending: &Ending,
        ratio: Option<f64>,
        calendar_ms: u64,
    ) -> Vec<Change> {
        let checks = &self.campaign.checks;
        let demands = Demands {
            ratio,
            min_size: checks.min_size,
            background: checks.background,
        };
        let mut flags = self.flags.get(&take.id).cloned().unwrap_or_default();
        // The cause of another flag may be out of sight by now.
        if super::unmeasured(ending).next().is_none() {
            flags.retain(|flag| !flag.goes_by_settings());
        }
        let mut duplicates = Vec::new();
        for inspection in ending.pictures().filter_map(|(_, file)| file.inspection) {
            flags.extend(inspection.flags(demands));
            if let Inspection::Decoded(measures) = inspection {
                duplicates.extend(self.duplicates_with(take, measures.pixels));
            }
        }
        flags.extend((!duplicates.is_empty()).then_some(Flag::Duplicate));
        let mut changes = Vec::from_iter(self.set(take.id, take.item, flags, calendar_ms));
        for (id, item, _) in duplicates {
            let mut flags = self.flags.get(&id).cloned().unwrap_or_default();
            flags.insert(Flag::Duplicate);
            changes.extend(self.set(id, item, flags, calendar_ms));
        }
        changes
    }

    /// The takes that turn out to be duplicates, now that `take` has these pixels. A row may well
    /// get the same picture again after an edit that does not show.
    fn duplicates_with(
        &mut self,
        take: Subject<'_>,
        pixels: [u32; 2],
    ) -> Vec<(TakeId, Fingerprint, u64)> {
        let own = (take.id, take.item, self.hasher.hash_one(take.row_id));
        let Some(holders) = self.holders.get_mut(&pixels) else {
            self.holders.insert(pixels, vec![own]);
            return Vec::new();
        };
        let is_shared = holders.is_empty()
            || holders
                .iter()
                .any(|other| other.1 != own.1 && other.2 != own.2);
        holders.push(own);
        match is_shared {
            true => std::mem::take(holders),
            false => Vec::new(),
        }
    }

    fn set(
        &mut self,
        take: TakeId,
        item: Fingerprint,
        flags: BTreeSet<Flag>,
        calendar_ms: u64,
    ) -> Option<Change> {
        if self
            .flags
            .get(&take)
            .map_or(flags.is_empty(), |old| *old == flags)
        {
            return None;
        }
        let listed = Vec::from_iter(flags.iter().copied());
        // Of two facts of one moment, the one with more flags must stand: only a later run removes any.
        let at_ms = calendar_ms + listed.len() as u64;
        self.flags.insert(take, flags);
        Some(Change::Fact(Fact::of_flags(item, take, &listed, at_ms)))
    }
}

//! A catalog's items as they are to be sent. Two things set them apart from what the file gives: a
//! row is filed under the item that was first rendered from its photos, and after a rejection with
//! a reason it sends what `[again]` says. Either way its work is known by its fingerprint.

use std::collections::HashMap;

use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_catalog::{Catalog, NextItem, Reader};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Decision, Kind};
use renderonce_photos::{Photos, Purpose, Scene};

use crate::report::{ChangedRow, RowStatus};
use crate::service::target::json;
use crate::standing::changes::differences;
use crate::standing::{History, fold};

/// Called often while photos are read. Its error ends the reading.
pub type Check<'a> = &'a mut dyn FnMut() -> Result<()>;

pub struct Items {
    pub catalog: Catalog,
    pub photos: Photos,
    reader: Reader,
    /// The rows that send reasons, in order, each with its fingerprint and its own item.
    with_reasons: Vec<(usize, Fingerprint, NextItem)>,
}

impl Items {
    pub fn new(reader: &Reader, catalog: Catalog, photos: Photos) -> Self {
        Self {
            catalog,
            photos,
            reader: reader.clone(),
            with_reasons: Vec::new(),
        }
    }

    /// A copy of the rows as they are filed, which knows nothing of their photos.
    pub fn copy_of_rows(&self) -> Self {
        Self::new(&self.reader, self.catalog.clone(), Photos::default())
    }

    /// Files each row by its photos. Call it once.
    pub fn recognise_photos(
        &mut self,
        history: &History,
        ledger: &mut Ledger,
        purpose: Purpose,
        check: Check<'_>,
    ) -> Result<()> {
        self.with_photos(history, ledger, check, |photos, scene| {
            photos.recognise(scene, purpose)
        })
    }

    /// Has `work` read photos, which may file rows anew.
    pub fn with_photos<T>(
        &mut self,
        history: &History,
        ledger: &mut Ledger,
        check: Check<'_>,
        work: impl FnOnce(&mut Photos, &mut Scene<'_>) -> Result<T>,
    ) -> Result<T> {
        let catalog = &mut self.catalog;
        let outcome = work(
            &mut self.photos,
            &mut Scene {
                catalog,
                history,
                ledger,
                check,
            },
        );
        // The reasons are about the item that a row had.
        let is_refiled =
            |it: &mut (usize, Fingerprint, _)| *self.catalog.row(it.0).fingerprint() != it.1;
        let refiled = self.with_reasons.extract_if(.., is_refiled).collect();
        self.give_back(refiled);
        outcome
    }

    /// Has each row that is not done, and has been rejected with a reason, send what `[again]` says.
    /// One for which that gives nothing becomes invalid.
    pub fn add_reasons(&mut self, campaign: &Campaign, history: &History) -> Result<()> {
        if !self.reader.has_again() || history.decisions().all(|(_, it)| it.reason.is_none()) {
            return Ok(());
        }
        let catalog = &self.catalog;
        let of_row = |&index: &u32| {
            let row = catalog.row(index as usize);
            let all = reasons(history, row.fingerprint()).into_iter();
            let all: Vec<String> = all.map(|(_, reason)| reason.to_owned()).collect();
            let may_be_sent = || {
                matches!(
                    fold(catalog, history, row).status,
                    RowStatus::Again | RowStatus::InDoubt
                )
            };
            (!all.is_empty() && may_be_sent()).then_some((index as usize, all))
        };
        let reasons: HashMap<_, _> = catalog.by_id().iter().filter_map(of_row).collect();
        let next = self.reader.next_items(catalog, &reasons);
        let mut faults = Vec::new();
        for (row, item) in next.map_err(|error| campaign.catalog_error(error))? {
            let fingerprint = *self.catalog.row(row).fingerprint();
            match item {
                Ok(item) => {
                    self.with_reasons
                        .push((row, fingerprint, self.catalog.send_instead(row, item)))
                }
                Err(cause) => faults.push((row, cause)),
            }
        }
        self.catalog.refuse(faults);
        Ok(())
    }

    /// Gives each row its own item again.
    pub fn remove_reasons(&mut self) {
        let all = std::mem::take(&mut self.with_reasons);
        self.give_back(all);
    }

    fn give_back(&mut self, own: Vec<(usize, Fingerprint, NextItem)>) {
        for (row, _, item) in own {
            self.catalog.send_instead(row, item);
        }
    }

    /// How the items that hold reasons differ from their rows' own.
    pub fn changes_by_reasons(&self) -> impl Iterator<Item = ChangedRow> {
        self.with_reasons.iter().map(|(row, _, own)| {
            let (row, mut members) = (self.catalog.row(*row), Vec::new());
            differences(
                "",
                Some(&json(&own.json)),
                Some(&json(row.item())),
                &mut members,
            );
            ChangedRow {
                id: row.id().to_owned(),
                product: row.product().to_owned(),
                members,
            }
        })
    }
}

/// The reasons for which an item's takes are rejected, oldest first, each after the number of the
/// first take that could heed it. They come from the decisions alone, which every clone has.
pub fn reasons<'a>(history: &'a History, item: &Fingerprint) -> Vec<(u32, &'a str)> {
    let mut verdicts: Vec<(u32, &Decision)> = Vec::new();
    for (_, decision) in history.decisions_on(item) {
        let own_number = (decision.take.item == *item).then_some(decision.take.number);
        let follows = decision
            .asks
            .map(|ask| ask.after)
            .or(own_number)
            .unwrap_or(0);
        match verdicts.iter_mut().find(|(_, it)| it.take == decision.take) {
            _ if !matches!(decision.kind, Kind::Approve | Kind::Reject | Kind::Clear) => {}
            Some((_, earlier)) => *earlier = decision,
            None => verdicts.push((follows + 1, decision)),
        }
    }
    verdicts.sort_by_key(|(number, _)| *number);
    let rejections = verdicts
        .into_iter()
        .filter(|(_, it)| it.kind == Kind::Reject);
    rejections
        .filter_map(|(number, it)| Some((number, it.reason.as_deref()?)))
        .collect()
}

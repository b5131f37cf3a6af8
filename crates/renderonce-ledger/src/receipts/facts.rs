//! Facts, as the ledger and the receipts together have them.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use crate::Ledger;
use crate::model::{Fact, TakeId};

/// A line of the receipts that holds a fact.
#[derive(Serialize, Deserialize)]
pub(super) struct FactLine {
    pub(super) campaign: String,
    pub(super) fact: Fact,
}

/// The latest fact of each name about each subject.
#[derive(Default)]
pub struct Facts(HashMap<(Fingerprint, Option<TakeId>, String), Fact>);

impl Facts {
    pub fn get(&self, item: &Fingerprint, take: Option<TakeId>, name: &str) -> Option<&Fact> {
        self.0.get(&(*item, take, name.to_owned()))
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.0.values()
    }

    pub(super) fn add(&mut self, fact: Fact) {
        match self.0.entry((fact.item, fact.take, fact.name.clone())) {
            Entry::Occupied(mut known) if fact.replaces(known.get()) => _ = known.insert(fact),
            Entry::Occupied(_) => {}
            Entry::Vacant(place) => _ = place.insert(fact),
        }
    }

    /// Those that `other` lacks, or has an earlier one in the place of.
    pub(super) fn news_to(&self, other: &Self) -> Vec<Fact> {
        let news = self
            .0
            .iter()
            .filter(|(subject, fact)| other.0.get(*subject).is_none_or(|it| fact.replaces(it)));
        let mut news: Vec<Fact> = news.map(|(_, fact)| fact.clone()).collect();
        news.sort_by_key(|it| (it.at_ms, it.item, it.take));
        news
    }
}

impl Ledger {
    /// A campaign's facts with this name, from the ledger and the receipts, so that pulled ones hold at once.
    pub fn facts(&mut self, campaign: &str, name: &str) -> Result<Facts> {
        if let Some(found) = self.found() {
            let mut facts = Facts::default();
            for (scope, _) in self.scopes()?.iter().filter(|it| it.0.campaign == campaign) {
                let stored = self.read(scope, |reader| reader.facts_about(name, &found))?;
                stored.into_iter().for_each(|it| facts.add(it));
            }
            return Ok(facts);
        }
        let state = self.state_of_work(campaign)?;
        let mut facts = self.stored_facts(campaign, Some(name))?;
        if let Some(files) = self
            .files
            .as_ref()
            .filter(|_| !self.is_known_to_agree(state))
        {
            let pulled = files.read(campaign)?.facts.0.into_values();
            pulled
                .filter(|it| it.name == name)
                .for_each(|it| facts.add(it));
        }
        Ok(facts)
    }

    pub(super) fn stored_facts(&mut self, campaign: &str, name: Option<&str>) -> Result<Facts> {
        let mut facts = Facts::default();
        for (scope, _) in self
            .scopes()?
            .into_iter()
            .filter(|it| it.0.campaign == campaign)
        {
            self.read(&scope, |reader| reader.facts(name))?
                .into_iter()
                .for_each(|it| facts.add(it));
        }
        Ok(facts)
    }
}

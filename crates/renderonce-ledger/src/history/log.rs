//! The decisions of a campaign, as a set: neither the order in which they are added nor a repeat
//! changes what it gives.

use hashbrown::{HashMap, HashSet};
use renderonce_keys::Fingerprint;
use smallvec::SmallVec;

use crate::model::{Decision, DecisionId, Kind};

#[derive(Default)]
pub(super) struct Log {
    decisions: Vec<(DecisionId, Decision)>,
    /// These two hold places in `decisions`.
    by_id: HashMap<DecisionId, u32>,
    /// In the order of decisions. Of two at one time, the one with the greater id is the later.
    by_item: HashMap<Fingerprint, SmallVec<[u32; 4]>>,
    undone: HashSet<DecisionId>,
}

impl Log {
    /// Gives whether it is new.
    pub(super) fn add(&mut self, id: DecisionId, decision: Decision) -> bool {
        let place = self.decisions.len() as u32;
        if self.by_id.try_insert(id, place).is_err() {
            return false;
        }
        self.undone
            .extend(decision.seen.filter(|_| decision.kind == Kind::Undo));
        self.decisions.push((id, decision));
        self.index(place);
        true
    }

    fn index(&mut self, place: u32) {
        let order = |place: &u32| {
            let (id, decision) = &self.decisions[*place as usize];
            (decision.order(), *id)
        };
        let (_, decision) = &self.decisions[place as usize];
        for item in [&decision.item, &decision.take.item] {
            let places = self.by_item.entry(*item).or_default();
            if let Err(at) = places.binary_search_by_key(&order(&place), order) {
                places.insert(at, place);
            }
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (DecisionId, &Decision)> {
        self.decisions.iter().map(|(id, decision)| (*id, decision))
    }

    pub(super) fn get(&self, id: DecisionId) -> Option<&Decision> {
        Some(&self.decisions[*self.by_id.get(&id)? as usize].1)
    }

    #[inline]
    pub(super) fn has_any_on(&self, item: &Fingerprint) -> bool {
        self.by_item.contains_key(item)
    }

    pub(super) fn on(
        &self,
        item: &Fingerprint,
    ) -> impl DoubleEndedIterator<Item = (DecisionId, &Decision)> + use<'_> {
        let places = self.by_item.get(item).into_iter().flatten();
        places
            .map(|&place| &self.decisions[place as usize])
            .map(|(id, decision)| (*id, decision))
    }

    /// An undoing only takes another decision out, and so is none itself.
    pub(super) fn stands(&self, id: DecisionId, decision: &Decision) -> bool {
        decision.kind != Kind::Undo && !self.undone.contains(&id)
    }
}

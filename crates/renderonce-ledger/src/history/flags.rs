//! The faults that checks have found in takes. Few takes have any, and only those have a fact.

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_media::Flag;

use super::History;
use crate::Ledger;
use crate::model::{Fact, TakeId, TakeIndex};

const FACT_NAME: &str = "flags";

#[derive(Default)]
pub(super) struct Flags {
    by_item: HashMap<Fingerprint, Vec<(TakeId, Vec<Flag>)>>,
    /// The checks that the campaign does without.
    off: Vec<Flag>,
}

impl Fact {
    /// Says that a take has these flags and no others.
    pub fn of_flags(item: Fingerprint, take: TakeId, flags: &[Flag], at_ms: u64) -> Self {
        let value = flags.iter().map(|it| it.as_str()).collect();
        Self {
            item,
            take: Some(take),
            name: FACT_NAME.to_owned(),
            at_ms,
            value,
        }
    }
}

impl History {
    /// Reads the flags too. Those that are `off` count for nothing, though they stay stored.
    pub fn with_flags(mut self, ledger: &mut Ledger, off: Vec<Flag>) -> Result<Self> {
        self.flags.off = off;
        for fact in ledger.facts(&self.scope.campaign, FACT_NAME)?.iter() {
            if let (Some(take), Ok(own)) = (fact.take, serde::Deserialize::deserialize(&fact.value))
            {
                self.flags
                    .by_item
                    .entry(fact.item)
                    .or_default()
                    .push((take, own));
            }
        }
        Ok(self)
    }

    /// Each take that has ever been flagged, with its flags as they are stored.
    pub fn stored_flags(&self) -> impl Iterator<Item = (TakeId, &[Flag])> {
        self.flags
            .by_item
            .values()
            .flatten()
            .map(|(take, flags)| (*take, &flags[..]))
    }

    /// A take's flags, whatever its verdict.
    pub fn flags(&self, take: TakeIndex) -> Vec<Flag> {
        if self.flags.by_item.is_empty() {
            return Vec::new();
        }
        let take = self.take(take);
        let mut takes = self
            .flags
            .by_item
            .get(&take.fingerprint)
            .into_iter()
            .flatten();
        let own = takes.find(|(id, _)| *id == self.take_id(take));
        let own = own.into_iter().flat_map(|(_, flags)| flags).copied();
        own.filter(|flag| !self.flags.off.contains(flag)).collect()
    }

    /// Whether a take has a flag and no verdict. It is not used until it is approved.
    pub fn is_held(&self, take: TakeIndex) -> bool {
        !self.flags(take).is_empty() && self.verdict(take).is_none()
    }
}

//! Reading the receipts: from lines in any order, whole or cut short, to one receipt for each
//! submission.

use std::io::Write;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use renderonce_base::system::write_whole;
use renderonce_base::{Error, Result};

use super::{FactLine, Facts, Receipt};
use crate::model::Fact;
use crate::{Files, lines};

enum Line {
    Receipt(Box<Receipt>),
    Fact(FactLine),
}

fn parse(text: &[u8]) -> serde_json::Result<Line> {
    let receipt = serde_json::from_slice(text).map(Line::Receipt);
    receipt.or_else(|cause| {
        serde_json::from_slice(text)
            .map(Line::Fact)
            .map_err(|_| cause)
    })
}

/// What the receipts hold under one campaign's name, on any target.
#[derive(Default)]
pub(super) struct Content {
    /// One for each submission, oldest first.
    pub(super) receipts: Vec<Receipt>,
    pub(super) facts: Facts,
    /// Those of the file that is written.
    pub(super) written_facts: Facts,
}

/// What can be made of a line that is cut short.
fn salvage(text: &[u8]) -> Option<Receipt> {
    let mut receipt: Receipt = lines::salvage(text, |text| serde_json::from_slice(text))?;
    // Only its count tells whether the takes are all there. Version 2 has none, but a job has one take.
    let is_job = !receipt.target.starts_with("format ");
    if receipt.items.or(is_job.then_some(1)) != Some(receipt.takes.len() as u32) {
        receipt.takes.clear();
    }
    Some(receipt)
}

/// The target, the key and the time of a claim.
type Claim = (String, String, Option<u64>);

impl Receipt {
    fn claim(&self) -> Claim {
        (self.target.clone(), self.key.clone(), self.at_ms)
    }

    /// Adds what another line tells of the same submission.
    fn absorb(&mut self, mut other: Self) {
        // The choice must not depend on the order of the lines.
        let worth = |it: &Self| {
            (
                it.submission_id.is_some(),
                it.names_items(),
                it.takes.iter().flatten().count(),
                std::cmp::Reverse((it.version, it.at_ms)),
            )
        };
        if worth(&other) > worth(self) {
            std::mem::swap(self, &mut other);
        }
        self.is_written |= other.is_written && other.submission_id == self.submission_id;
        self.is_closed |= other.is_closed;
        if !self.names_items() && other.names_items() {
            (self.takes, self.items, self.version) = (other.takes, other.items, other.version);
            (self.origin, self.at_ms, self.quote) = (other.origin, other.at_ms, other.quote);
        }
    }
}

/// One receipt for each submission, oldest first.
fn join(lines: Vec<Receipt>) -> Vec<Receipt> {
    let (mut receipts, mut by_id, mut by_claim) =
        (Vec::<Receipt>::new(), HashMap::new(), HashMap::new());
    let (with_id, without_id): (Vec<_>, Vec<_>) =
        lines.into_iter().partition(|it| it.submission_id.is_some());
    for line in with_id {
        let place = *by_id
            .entry((line.target.clone(), line.submission_id.clone()))
            .or_insert(receipts.len());
        by_claim.insert(line.claim(), place);
        match receipts.get_mut(place) {
            Some(receipt) => receipt.absorb(line),
            None => receipts.push(line),
        }
    }
    for line in without_id {
        match by_claim.entry(line.claim()) {
            Entry::Occupied(place) => receipts[*place.get()].absorb(line),
            Entry::Vacant(place) => {
                place.insert(receipts.len());
                receipts.push(line);
            }
        }
    }
    // A line that was cut before its time may be the start of one that was written again.
    if receipts.iter().any(|it| !it.names_items()) {
        let mut timed: HashMap<(String, String), usize> = HashMap::new();
        for (place, it) in receipts
            .iter()
            .enumerate()
            .filter(|(_, it)| it.names_items())
        {
            timed.insert((it.target.clone(), it.key.clone()), place);
        }
        for place in (0..receipts.len()).rev() {
            let line = &receipts[place];
            let whole = timed.get(&(line.target.clone(), line.key.clone())).copied();
            let is_its_start = |&whole: &usize| {
                line.submission_id.is_none() || receipts[whole].submission_id.is_none()
            };
            if let Some(whole) =
                whole.filter(|it| !line.names_items() && line.at_ms.is_none() && is_its_start(it))
            {
                let line = std::mem::take(&mut receipts[place]);
                receipts[whole].absorb(line);
            }
        }
        receipts.retain(|it| !it.key.is_empty());
    }
    receipts.sort_by_key(|it| it.at_ms);
    receipts
}

impl Files {
    /// Visits every line, with whether it is of the file that is written.
    fn for_each_line(&self, mut visit: impl FnMut(Line, bool)) -> Result<()> {
        for (place, path) in self.receipts.iter().enumerate() {
            lines::for_each(path, 0, parse, |text, line| {
                match line {
                    Some(line) => visit(line, place == 0),
                    None => salvage(text)
                        .into_iter()
                        .for_each(|it| visit(Line::Receipt(it.into()), false)),
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn read(&self, campaign: &str) -> Result<Content> {
        let (mut content, mut lines) = (Content::default(), Vec::new());
        self.for_each_line(|line, is_written| match line {
            Line::Receipt(line) if line.campaign == campaign => {
                lines.push(Receipt {
                    is_written: is_written && line.names_items(),
                    ..*line
                });
            }
            Line::Fact(line) if line.campaign == campaign => {
                if is_written {
                    content.written_facts.add(line.fact.clone());
                }
                content.facts.add(line.fact);
            }
            _ => {}
        })?;
        Ok(Content {
            receipts: join(lines),
            ..content
        })
    }

    /// The items that other campaigns have sent to the target of `own`, by their names.
    pub fn items_of_others(
        &self,
        own: &renderonce_base::Scope,
    ) -> Result<std::collections::BTreeMap<String, hashbrown::HashSet<renderonce_keys::Fingerprint>>>
    {
        let mut items = std::collections::BTreeMap::<_, hashbrown::HashSet<_>>::new();
        self.for_each_line(|line, _| {
            if let Line::Receipt(it) = line
                && it.campaign != own.campaign
                && it.target == own.target
            {
                items
                    .entry(it.campaign.clone())
                    .or_default()
                    .extend(it.items());
            }
        })?;
        Ok(items)
    }

    /// Adds a line under the name `new` for each submission of the campaign `old` that has none.
    pub fn take_over_receipts(&self, old: &str, new: &str) -> Result<()> {
        let identity = |it: &Receipt| (it.submission_id.clone(), it.claim());
        let (theirs, ours) = (self.read(old)?, self.read(new)?);
        let own: hashbrown::HashSet<_> = ours.receipts.iter().map(identity).collect();
        let rest = theirs
            .receipts
            .into_iter()
            .filter(|it| !own.contains(&identity(it)));
        lines::append(
            &self.receipts[0],
            rest.map(|it| Receipt {
                campaign: new.to_owned(),
                ..it
            }),
        )?;
        self.append_facts(new, theirs.facts.news_to(&ours.facts))
            .map(drop)
    }

    /// Gives whether there were any.
    pub(crate) fn append_facts(
        &self,
        campaign: &str,
        facts: impl IntoIterator<Item = Fact>,
    ) -> Result<bool> {
        let lines = facts.into_iter().map(|fact| FactLine {
            campaign: campaign.to_owned(),
            fact,
        });
        Ok(lines::append(&self.receipts[0], lines)?.is_some())
    }

    /// Moves the lines of `unusable` to a file of their own.
    pub fn set_aside(&self, unusable: &[Receipt]) -> Result<()> {
        let keys: hashbrown::HashSet<_> = unusable
            .iter()
            .map(|it| (&it.campaign, &it.target, &it.key, &it.origin))
            .collect();
        for path in self
            .receipts
            .iter()
            .filter(|path| !keys.is_empty() && path.exists())
        {
            let mut old = lines::open_to_append(&path.with_extension("old.jsonl"))?;
            write_whole(path, |rest| {
                lines::for_each(path, 0, parse, |text, line| {
                    let line = match line {
                        Some(Line::Receipt(line)) => Some(*line),
                        Some(Line::Fact(_)) => None,
                        None => salvage(text),
                    };
                    let is_unusable = line.is_some_and(|it| {
                        keys.contains(&(&it.campaign, &it.target, &it.key, &it.origin))
                    });
                    let out: &mut dyn Write = if is_unusable { &mut old } else { rest };
                    out.write_all(&[text, b"\n"].concat()).map_err(Error::file)
                })
            })?;
        }
        Ok(())
    }
}

//! What was seen at a URL, and what an item was made from. Both are committed with the receipts,
//! so they hold hashes of URLs, which may carry a token.

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Fact};
use renderonce_media::Look;
use serde::{Deserialize, Serialize};

use crate::fetch::Validator;
use crate::link::{Digest, Link, links};

/// The name of the facts that hold a [`Record`].
const FACT: &str = "photos";

/// The SHA-256 of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FileHash(#[serde(with = "hex")] pub(crate) [u8; 32]);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Photo {
    pub(crate) sha256: FileHash,
    /// `None` for a picture that cannot be decoded here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) look: Option<Look>,
    /// Whether it is a copy of one of the campaign's renders, once it has been compared with them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) is_render: Option<bool>,
}

/// Why the last request for a URL gave no picture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fault {
    /// What it gave instead, such as "a web page".
    NoPicture(String),
    /// Why nothing is known.
    Unread(String),
    /// The same, where the host has said that it is in trouble.
    Busy(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub(crate) url: Digest,
    /// Of the URL without its host and its query.
    pub(crate) path: Digest,
    /// The name of its file holds a word like a take's id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) names_a_take: bool,
    /// When it was last asked for, since 1970, or 0.
    #[serde(default)]
    pub(crate) at_ms: u64,
    /// The last picture that came, even if none has since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) photo: Option<Photo>,
    #[serde(default, skip_serializing_if = "Validator::is_empty")]
    pub(crate) validator: Validator,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fault: Option<Fault>,
}

impl Sighting {
    /// Of a URL that has not been asked for.
    pub(crate) fn none(link: &Link) -> Self {
        Self {
            url: link.digest,
            path: link.path_digest(),
            names_a_take: link.take_ids().next().is_some(),
            at_ms: 0,
            photo: None,
            validator: Validator::default(),
            fault: None,
        }
    }

    pub(crate) fn sha256(&self) -> Option<FileHash> {
        self.photo.as_ref().map(|photo| photo.sha256)
    }

    /// What it gave in the place of a picture.
    pub(crate) fn other_thing(&self) -> Option<&str> {
        match &self.fault {
            Some(Fault::NoPicture(what)) => Some(what),
            _ => None,
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.fault, Some(Fault::Busy(_)))
    }

    /// Whether the URL has ever given an answer that says what is there.
    pub(crate) fn is_answered(&self) -> bool {
        self.photo.is_some() || self.other_thing().is_some()
    }
}

/// The photos of one item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Of all that the item holds besides its links.
    pub rest: Digest,
    /// The number of the first take that was made from these very files, or 0 for all of them.
    #[serde(default)]
    pub(crate) since: u32,
    /// One for each of its links.
    pub(crate) made_from: Vec<Sighting>,
    /// Other files that have since been taken for the same photos. With these a fresh checkout
    /// need not download them again, nor compare them with renders that may be gone by then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) copies: Vec<Sighting>,
}

impl Record {
    /// Whether it was made for the very URLs that `item` has.
    pub fn has_links_of(&self, item: &str) -> bool {
        let urls = links(item).into_iter().map(|link| link.digest);
        urls.eq(self.made_from.iter().map(|it| it.url))
    }

    pub(crate) fn sightings(&self) -> impl Iterator<Item = &Sighting> {
        self.made_from.iter().chain(&self.copies)
    }

    pub(crate) fn change(&self, item: Fingerprint, at_ms: u64) -> Change {
        Change::Fact(Fact {
            item,
            take: None,
            name: FACT.to_owned(),
            at_ms,
            value: serde_json::to_value(self).expect("a record has only text and numbers"),
        })
    }
}

/// A campaign's records by their items, each with the time when it was stored.
pub fn records(ledger: &mut Ledger, campaign: &str) -> Result<HashMap<Fingerprint, (Record, u64)>> {
    let facts = ledger.facts(campaign, FACT)?;
    let record = |it: &Fact| Some((it.item, (Record::deserialize(&it.value).ok()?, it.at_ms)));
    Ok(facts.iter().filter_map(record).collect())
}

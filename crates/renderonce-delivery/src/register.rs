//! What the ledger knows to be published.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use renderonce_base::{Error, Result};
use renderonce_campaign::{Campaign, Channel, Destination};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{Published, RowIndex, TakeId, TakeIndex};
use renderonce_media::Size;
use renderonce_run::results::Results;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::choice;

/// Commas too are encoded, since shops put them between URLs.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~')
    .remove(b'/');

/// The records of some channels, in the campaign's order.
pub struct Register<'a>(pub(crate) Vec<Records<'a>>);

/// What is published to one channel.
pub(crate) struct Records<'a> {
    pub channel: &'a Channel,
    /// What the ledger calls the channel.
    pub known_as: String,
    /// The start of every URL, with no slash at its end.
    base: String,
    by_item: HashMap<Fingerprint, Vec<Published>>,
}

/// What a published file was when `publish` last wrote or read it. A record holds this as JSON,
/// unless it is from a release that added no label.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Note {
    /// Takes of two targets can have one fingerprint and one number.
    pub take: TakeId,
    /// The channel's form, as text.
    pub form: String,
    pub sha256: String,
    pub bytes: u64,
    /// The store's mark for this content, which any write changes.
    pub version: Option<String>,
    /// Someone has changed it since it was published.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_edited: bool,
    pub is_labelled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
}

impl Note {
    pub(crate) fn of(record: &Published) -> Option<Self> {
        serde_json::from_str(record.note.as_deref()?).ok()
    }
}

impl<'a> Register<'a> {
    /// For every channel.
    pub fn read(campaign: &'a Campaign, ledger: &mut Ledger) -> Result<Self> {
        Self::of(campaign, campaign.channels(), ledger)
    }

    pub fn of(
        campaign: &Campaign,
        channels: impl IntoIterator<Item = &'a Channel>,
        ledger: &mut Ledger,
    ) -> Result<Self> {
        let all = channels.into_iter().map(|it| Records::new(campaign, it));
        let mut all = all.collect::<Result<Vec<_>>>()?;
        for record in ledger.published(&campaign.scope())? {
            let own = all.iter_mut().find(|it| it.known_as == record.destination);
            if let Some(own) = own.filter(|_| !record.name.is_empty()) {
                own.by_item.entry(record.item).or_default().push(record);
            }
        }
        Ok(Self(all))
    }

    /// The URLs that a row has under `[publish]`.
    pub(crate) fn urls(&self, results: &Results<'_>, row: RowIndex) -> Vec<String> {
        let own = self.0.iter().find(|it| it.channel.name.is_none());
        own.map_or(Vec::new(), |it| it.urls(results, row))
    }

    /// Those that it has in each `[channel.NAME]`.
    pub(crate) fn channels(
        &self,
        results: &Results<'_>,
        row: RowIndex,
    ) -> BTreeMap<&'a str, Vec<String>> {
        let named = |it: &Records<'a>| Some((it.channel.name.as_deref()?, it.urls(results, row)));
        self.0.iter().filter_map(named).collect()
    }
}

impl<'a> Records<'a> {
    fn new(campaign: &Campaign, channel: &'a Channel) -> Result<Self> {
        let destination = campaign.destination(channel);
        let place = destination.to_string();
        // Two channels can share a destination.
        let known_as = match &channel.name {
            Some(name) => format!("{place}#{name}"),
            None => place.clone(),
        };
        let base = match (campaign.public_url(channel), destination) {
            (Some(url), _) => url.to_string(),
            (None, Destination::Bucket { .. }) => place,
            (None, Destination::Folder(path)) => {
                let path = std::path::absolute(campaign.folder.join(path)).map_err(Error::file)?;
                Url::from_file_path(path).map_or(place, String::from)
            }
        };
        Ok(Self {
            channel,
            known_as,
            base: base.trim_end_matches('/').replace(',', "%2C"),
            by_item: HashMap::new(),
        })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Published> {
        self.by_item.values().flatten()
    }

    /// The record of one file of a take, for the row with this id.
    pub(crate) fn find(
        &self,
        history: &History,
        id: &str,
        take: TakeIndex,
        file: usize,
    ) -> Option<(&Published, Option<Note>)> {
        let take = history.take(take);
        let is_it =
            |it: &&Published| (it.take, it.file as usize, &*it.row_id) == (take.number, file, id);
        let record = self.by_item.get(&take.fingerprint)?.iter().find(is_it)?;
        let note = Note::of(record);
        let is_its = note.iter().all(|it| it.take == history.take_id(take));
        is_its.then_some((record, note))
    }

    /// The URLs of those files of a row's shown take that are published.
    fn urls(&self, results: &Results<'_>, row: RowIndex) -> Vec<String> {
        let standing = results.standing;
        let Some(take) = standing.shown(row).filter(|_| !self.by_item.is_empty()) else {
            return Vec::new();
        };
        let id = standing.row(row).id();
        let files = choice::files(results, take).into_iter();
        let records = files.filter_map(|(file, _)| self.find(standing.history, id, take, file));
        records.map(|(record, _)| self.url(&record.name)).collect()
    }

    pub(crate) fn url(&self, name: &str) -> String {
        format!("{}/{}", self.base, utf8_percent_encode(name, ENCODED))
    }
}

//! What a plan and the review are told of the photos.

use std::path::PathBuf;

use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::Take;

use super::{LinkedRow, Photos};
use crate::likeness::{Likeness, is_identical};
use crate::sighting::Fault;

/// Rows are given by their indexes in the catalog, in its order.
#[derive(Default)]
pub struct Findings {
    /// The rows whose photos have another URL or other bytes, and count as the same.
    pub same_photo: Vec<usize>,
    /// Those of them whose bytes differ, which may hide a small retouch.
    pub other_bytes: Vec<usize>,
    /// The rows that are owed and are not to be paid for, each with the reason.
    pub held_back: Vec<(usize, String)>,
    /// The rendered rows that wait, as nobody can tell whether their photos are still the same.
    pub waiting: Vec<(usize, String)>,
    /// The rows with a photo that has never been read, and so goes by its URL, each with the cause.
    pub unread: Vec<(usize, String)>,
}

/// One photo of an item.
pub struct Shown {
    /// Such as `input.image_url`. Empty if today's item has no link in its place.
    pub member: String,
    /// A small JPEG of it, if this machine has ever downloaded it.
    pub preview: Option<PathBuf>,
    /// Today's item has other bytes in its place.
    pub is_other_file: bool,
}

impl Photos {
    pub fn findings(&self, catalog: &Catalog) -> Findings {
        let mut findings = Findings::default();
        for row in self
            .rows
            .iter()
            .filter(|it| catalog.row(it.index).is_valid())
        {
            let (index, today) = (row.index, self.today(row));
            let obstacle = row.obstacle.clone();
            findings.held_back.extend(obstacle.map(|it| (index, it)));
            if let Some(doubt) = catalog.row(index).waiting() {
                findings.waiting.push((index, doubt.to_owned()));
                continue;
            }
            let unread = today.iter().find_map(|it| match &it.sighting?.fault {
                Some(Fault::Unread(cause) | Fault::Busy(cause))
                    if it.photo().is_none() && it.link.must_be_picture =>
                {
                    Some((
                        index,
                        format!("{}, which cannot be read from here ({cause})", it.link),
                    ))
                }
                _ => None,
            });
            findings.unread.extend(unread);
            let Some(record) = self.record(&row.filed).filter(|_| !row.past.is_empty()) else {
                continue;
            };
            let urls = today.iter().map(|it| it.link.digest);
            let is_same_file = is_identical(&today, &record.made_from);
            if !is_same_file || urls.ne(record.made_from.iter().map(|it| it.url)) {
                findings.same_photo.push(index);
            }
            let had_photo = record.made_from.iter().any(|it| it.photo.is_some());
            if !is_same_file && had_photo && !today.iter().any(|it| it.is_render) {
                findings.other_bytes.push(index);
            }
        }
        findings
    }

    /// The members of the row at `index` that hold photos, each with whether those are other
    /// pictures than `earlier` was made from. A member of which that is not known is left out.
    pub fn compare(&self, index: usize, earlier: &Fingerprint) -> Vec<(&str, bool)> {
        let Some((row, record)) = self.row(index).zip(self.record(earlier)) else {
            return Vec::new();
        };
        let today = self.today(row);
        let pairs: Vec<_> = today.iter().zip(&record.made_from).collect();
        let members = pairs.chunk_by(|one, other| one.0.link.member == other.0.link.member);
        let members = members.filter(|_| today.len() == record.made_from.len());
        let compared = members.filter_map(|pairs| {
            let is_known =
                (pairs.iter()).all(|(now, then)| now.photo().is_some() && then.photo.is_some());
            let is_other = (pairs.iter()).any(|(now, then)| now.likeness(then) != Likeness::Same);
            is_known.then_some((pairs[0].0.link.member.as_str(), is_other))
        });
        compared.collect()
    }

    /// The URL of each photo that the row at `index` has today, with a small JPEG of it if this
    /// machine has ever downloaded it.
    pub fn of_row(&self, index: usize) -> impl Iterator<Item = (&str, Option<PathBuf>)> {
        let links = self.row(index).into_iter().flat_map(|row| &row.links);
        links.filter_map(|link| {
            let photo = self.knowledge.photo(link);
            let preview = photo.and_then(|photo| self.knowledge.preview(photo));
            (photo.is_some() || link.must_be_picture).then_some((link.url.as_str(), preview))
        })
    }

    /// The photos that a take of the row at `index` was made from, as far as they are known.
    pub fn made_from(&self, index: usize, take: &Take) -> Vec<Shown> {
        let record = self.record(&take.fingerprint);
        let record = record.filter(|it| it.since <= take.number);
        let links = self.row(index).map_or(&[][..], |row| &row.links);
        let sightings = record.into_iter().flat_map(|it| &it.made_from);
        let shown = sightings.enumerate().filter_map(|(at, then)| {
            let (photo, link) = (then.photo.as_ref()?, links.get(at));
            let today = link.and_then(|link| self.knowledge.photo(link));
            Some(Shown {
                member: link.map(|it| it.member.clone()).unwrap_or_default(),
                preview: self.knowledge.preview(photo),
                is_other_file: today.is_none_or(|it| it.sha256 != photo.sha256),
            })
        });
        shown.collect()
    }

    fn row(&self, index: usize) -> Option<&LinkedRow> {
        Some(&self.rows[self.place_of(index)?])
    }
}

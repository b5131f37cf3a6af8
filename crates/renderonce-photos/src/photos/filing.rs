//! Under which item each row is filed, and what stands in the way of paying for it.

use std::cell::LazyCell;

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::RowStatus;

use super::{LinkedRow, Photos, Scene, is_known};
use crate::likeness::{Likeness, Today, is_identical, likeness};
use crate::link::Digest;
use crate::sighting::FileHash;

#[derive(Clone)]
struct Filing {
    item: Fingerprint,
    /// Why nobody can tell whether the row's photos are still those of that item.
    doubt: Option<String>,
}

/// An item as the rest of it and the files behind its links.
type Content = (Digest, Vec<Option<FileHash>>);

impl Photos {
    /// Files the rows at these places. With `judges_owed`, one that is owed and has no photo where
    /// it needs one becomes invalid.
    pub(super) fn file(
        &mut self,
        scene: &mut Scene<'_>,
        places: &[usize],
        judges_owed: bool,
    ) -> Result<()> {
        self.find_renders(scene, places)?;
        let mut filings: Vec<_> = (places.iter())
            .map(|&at| self.by_own_past(scene, &self.rows[at]))
            .collect();
        // Rows with one item share a render, and only one of them may have a past.
        let mut by_item = HashMap::new();
        for (&at, filing) in places.iter().zip(&filings) {
            if let Some(filing) = filing {
                by_item.entry(self.rows[at].own).or_insert(filing.clone());
            }
        }
        let by_content = LazyCell::new(|| self.by_content(scene));
        for (&at, filing) in places.iter().zip(&mut filings).filter(|it| it.1.is_none()) {
            let row = &self.rows[at];
            let shared = by_item.get(&row.own).cloned();
            *filing = shared.or_else(|| self.by_others(scene, row, || &by_content));
        }
        drop(by_content);

        let (mut waiting, mut invalid) = (Vec::new(), Vec::new());
        for (&at, filing) in places.iter().zip(filings) {
            let row = &self.rows[at];
            let Filing { item, doubt } = filing.unwrap_or_else(|| self.as_new(scene, row));
            let (index, status) = (row.index, status(scene, row.index, &item));
            let mut obstacle = None;
            match (status, self.fault(row, judges_owed)) {
                // Its render is not hidden for that.
                (RowStatus::Again, Some(fault)) => obstacle = Some(fault),
                (RowStatus::New, Some(fault)) => invalid.push((index, fault)),
                (RowStatus::New | RowStatus::Again, None) => obstacle = self.obstacle(row),
                _ => waiting.extend(doubt.map(|doubt| (index, doubt))),
            }
            scene.catalog.file_under(index, item);
            (self.rows[at].filed, self.rows[at].obstacle) = (item, obstacle);
        }
        scene.catalog.hold(waiting);
        scene.catalog.refuse(invalid);
        Ok(())
    }

    /// The row's own item, or one that it has had, if its photos are or may be those of today.
    fn by_own_past(&self, scene: &Scene<'_>, row: &LinkedRow) -> Option<Filing> {
        let own = is_known(scene.history, &row.own).then(|| self.record(&row.own));
        if let Some(None) = own {
            return Some(Filing::sure(row.own));
        }
        let own = own.flatten().map(|record| (row.own, record));
        let (today, mut doubted) = (self.today(row), None);
        for (item, record) in own.into_iter().chain(self.kin(row)) {
            if is_identical(&today, &record.made_from) {
                return Some(Filing::sure(item));
            }
            match (
                likeness(&today, &record.made_from),
                status(scene, row.index, &item),
            ) {
                // A smaller copy, or one in another format, may be the cure for the failure.
                (_, RowStatus::Failed) if scene.history.shown(&item).is_none() => {}
                (Likeness::Same, _) => return Some(Filing::sure(item)),
                (Likeness::Other, _) | (_, RowStatus::New) => {}
                (Likeness::Unknown(cause), _) => {
                    let doubt = Some(cause);
                    doubted.get_or_insert(Filing { item, doubt });
                }
            }
        }
        doubted
    }

    /// The item of a saved plan, or that of another row. Two products can look alike, so another
    /// row's render serves only for the very same files.
    fn by_others<'a>(
        &self,
        scene: &Scene<'_>,
        row: &LinkedRow,
        by_content: impl FnOnce() -> &'a HashMap<Content, Fingerprint>,
    ) -> Option<Filing> {
        let today = self.today(row);
        let files: Vec<_> = today.iter().map(|it| Some(it.photo()?.sha256)).collect();
        let has_files = files.iter().any(Option::is_some);
        let other = has_files.then(|| by_content().get(&(row.rest, files)));
        let other = other.flatten().filter(|item| {
            self.record(item)
                .is_some_and(|it| is_identical(&today, &it.made_from))
        });
        let saved = self.saved.get(scene.catalog.row(row.index).id());
        let saved = saved.filter(|(_, record)| {
            record.rest == row.rest && likeness(&today, &record.made_from) == Likeness::Same
        });
        let item = other.or(saved.map(|(item, _)| item))?;
        Some(Filing::sure(*item))
    }

    fn by_content(&self, scene: &Scene<'_>) -> HashMap<Content, Fingerprint> {
        let mut items = HashMap::new();
        let records = self.records.iter();
        for (item, (record, _)) in records.filter(|it| is_known(scene.history, it.0)) {
            let files = record.made_from.iter().map(|it| it.sha256()).collect();
            let least = items.entry((record.rest, files)).or_insert(*item);
            *least = *item.min(least);
        }
        items
    }

    /// Another picture behind the same URL leaves the item as it was. It gets a fingerprint of its
    /// own, so that the row has changed as after any edit, and the old verdicts stay with the old render.
    fn as_new(&self, scene: &Scene<'_>, row: &LinkedRow) -> Filing {
        if !is_known(scene.history, &row.own) {
            return Filing::sure(row.own);
        }
        let mut text = row.own.to_string();
        for photo in row.links.iter().filter_map(|it| self.knowledge.photo(it)) {
            text.extend(["\n", &hex::encode(photo.sha256.0)]);
        }
        Filing::sure(Fingerprint::of(&text))
    }

    /// Why something in the row is plainly no photo, with the cure.
    fn fault(&self, row: &LinkedRow, trusts_sightings: bool) -> Option<String> {
        let of_link = |today: Today<'_>| {
            let what = today.sighting?.other_thing()?;
            (trusts_sightings && today.link.must_be_picture).then(|| {
                format!(
                    "{}, which gives {what}, and no picture: give the address of the picture \
                     itself, which anyone can open without signing in",
                    today.link
                )
            })
        };
        let fault = row.fault.clone();
        fault.or_else(|| self.today(row).into_iter().find_map(of_link))
    }

    fn obstacle(&self, row: &LinkedRow) -> Option<String> {
        self.today(row).into_iter().find_map(|today| {
            let link = today.link;
            match today.photo().and_then(|it| self.uncompared.get(&it.sha256)) {
                _ if today.is_render => Some(format!(
                    "{link}, which is one of this campaign's own renders: have the item name the \
                     original photo"
                )),
                cause => Some(format!(
                    "{link}, which may be the row's own render. That cannot be read now ({})",
                    cause?
                )),
            }
        })
    }
}

impl Filing {
    fn sure(item: Fingerprint) -> Self {
        Self { item, doubt: None }
    }
}

/// Where the row at `index` would stand with this item, with `New` for `Changed` too.
pub(super) fn status(scene: &Scene<'_>, index: usize, item: &Fingerprint) -> RowStatus {
    let (catalog, history) = (&*scene.catalog, scene.history);
    let newest = history.takes_of(item).next().map(|(take, _)| take);
    let is_gone = |id: &str| catalog.find_any(id).is_none();
    let row = (catalog.row(index).id(), item);
    history.fold_row(row, newest, is_gone).status
}

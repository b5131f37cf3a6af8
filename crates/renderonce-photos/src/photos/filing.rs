//! Under which item each row is filed, and what stands in the way of paying for it.

use std::cell::LazyCell;

use hashbrown::{HashMap, HashSet};
use renderonce_base::Result;
use renderonce_keys::Fingerprint;
use renderonce_ledger::history::History;
use renderonce_ledger::model::RowStatus;

use super::{LinkedRow, Photos, Scene, is_known};
use crate::likeness::{Likeness, Today, is_identical, likeness};
use crate::link::Digest;
use crate::sighting::{FileHash, Record, Sighting};

/// Fewer rows may well be given one photo on purpose, as the sizes of a product are.
const PLACEHOLDER_ROWS_MIN: usize = 5;

#[derive(Clone)]
struct Filing {
    item: Fingerprint,
    /// Why nobody can tell whether the row's photos are still those of that item.
    doubt: Option<String>,
}

/// An item as the rest of it and the files behind its links.
type Content = (Digest, Vec<Option<FileHash>>);

impl Photos {
    /// Files the rows at these places. One that is owed and has no photo where it needs one becomes
    /// invalid, if `judges` says so of it.
    pub(super) fn file(
        &mut self,
        scene: &mut Scene<'_>,
        places: &[usize],
        judges: fn(&LinkedRow) -> bool,
    ) -> Result<()> {
        self.find_renders(scene, places)?;
        let placeholders = LazyCell::new(|| self.placeholders());
        let mut filings: Vec<_> = (places.iter())
            .map(|&at| self.by_own_past(scene, &self.rows[at], |it| placeholders.contains(it)))
            .collect();
        drop(placeholders);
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
            match (status, self.fault(row, judges(row))) {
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
    fn by_own_past(
        &self,
        scene: &Scene<'_>,
        row: &LinkedRow,
        is_placeholder: impl Fn(&FileHash) -> bool,
    ) -> Option<Filing> {
        let history = scene.history;
        let own = is_known(history, &row.own).then(|| self.record(&row.own));
        if let Some(None) = own {
            return Some(Filing::sure(row.own));
        }
        let own = own.flatten().map(|record| (row.own, record));
        let (today, mut same, mut doubted) = (self.today(row), Vec::new(), None);
        for (item, record) in own.into_iter().chain(self.kin(row)) {
            if is_identical(&today, &record.made_from) {
                same.push((item, record));
                continue;
            }
            let doubt = match (
                likeness(&today, &record.made_from),
                status(scene, row.index, &item),
            ) {
                // A smaller copy, or one in another format, may be the cure for the failure.
                (_, RowStatus::Failed) if history.shown(&item).is_none() => continue,
                (Likeness::Same, _) => {
                    same.push((item, record));
                    continue;
                }
                (_, RowStatus::New) => continue,
                (Likeness::Unknown(cause), _) => Some(cause),
                (Likeness::Other, _) => today.iter().find_map(|it| {
                    is_placeholder(&it.photo()?.sha256).then(|| {
                        format!(
                            "{}, which gives the same file as many rows that had other photos, as a \
                             placeholder would: mend the photos, or redo the rows",
                            it.link
                        )
                    })
                }),
            };
            doubted = doubted.or(doubt.is_some().then_some(Filing { item, doubt }));
        }
        one_for_all_clones(history, &same)
            .map(Filing::sure)
            .or(doubted)
    }

    /// The files that have taken the place of several different photos, as "no image" does.
    fn placeholders(&self) -> HashSet<FileHash> {
        let mut replaced: HashMap<FileHash, HashSet<FileHash>> = HashMap::new();
        for row in &self.rows {
            let earlier = self.kin(row).take(1).flat_map(|(_, it)| &it.made_from);
            for (link, then) in row.links.iter().zip(earlier) {
                if let Some((now, then)) = self.knowledge.photo(link).zip(then.sha256())
                    && now.sha256 != then
                {
                    replaced.entry(now.sha256).or_default().insert(then);
                }
            }
        }
        replaced.retain(|_, photos| photos.len() >= PLACEHOLDER_ROWS_MIN);
        replaced.into_keys().collect()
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
            self.record(item).is_some_and(|it| {
                is_identical(&today, &it.made_from) || is_identical(&today, &it.copies)
            })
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
            for sightings in [&record.made_from, &record.copies] {
                let files = sightings.iter().map(Sighting::sha256).collect();
                let least = items.entry((record.rest, files)).or_insert(*item);
                *least = *item.min(least);
            }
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
                    "{link}, which is one of your own renders: have the item name the \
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

/// The first of `items`, which all suit today's photos. Two clones may each have paid for those
/// photos, under other URLs, and then the choice goes by nothing that only one ledger knows.
fn one_for_all_clones(history: &History, items: &[(Fingerprint, &Record)]) -> Option<Fingerprint> {
    let (_, first) = items.first()?;
    let are_alike = |(one, other): (&Sighting, &Sighting)| {
        let photos = one.photo.as_ref().zip(other.photo.as_ref());
        photos.is_none_or(|(one, other)| one.is_like(other) != Some(false))
    };
    let rivals = items
        .iter()
        .filter(|(_, it)| it.made_from.iter().zip(&first.made_from).all(are_alike));
    let rank = |item: &Fingerprint| {
        let standing = history.standing_of(item);
        let is_paid = standing.shown.is_some()
            || matches!(standing.status, RowStatus::Running | RowStatus::InDoubt);
        let decided = history.decisions_on(item).map(|(_, it)| it.order()).max();
        (is_paid, decided, standing.shown.is_some(), *item)
    };
    rivals.map(|(item, _)| *item).max_by_key(rank)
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

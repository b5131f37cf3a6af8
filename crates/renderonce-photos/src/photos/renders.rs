//! Telling a copy of a row's own render from a new photo. An import into the shop makes the render
//! the product's picture, and to render from that would never end.

use std::cell::LazyCell;

use hashbrown::HashSet;
use rayon::prelude::*;
use renderonce_base::Result;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{TakeIndex, TakeState};
use renderonce_media::Picture;

use super::{LinkedRow, Locate, Photos, RenderPlace, Scene, is_known};
use crate::fetch::{Fetched, Validator};
use crate::knowledge::hash_of;
use crate::link::Link;
use crate::sighting::{Photo, Sighting};

/// A row with photos that none of its takes was made from.
struct Suspect {
    photos: Vec<(Link, Photo)>,
    /// Every one of its renders could be read.
    is_compared: bool,
}

impl Photos {
    /// A shop keeps the name of a file that it imports, whatever it does to the pixels. Another
    /// campaign's take may be a later step's, so it is a photo only for a row that began with one.
    pub(super) fn find_named_renders(&mut self, history: &History) {
        let ids = LazyCell::new(|| {
            let takes =
                (0..history.snapshot.take_count()).map(|it| history.take(TakeIndex::new(it)));
            takes
                .map(|take| history.take_id(take).to_string())
                .collect::<HashSet<_>>()
        });
        for row in &mut self.rows {
            let records = row.past.iter().filter_map(|item| self.records.get(item));
            let mut earlier = records.flat_map(|(it, _)| &it.made_from).peekable();
            let began_with_photos = earlier.peek().is_some() && earlier.all(|it| !it.names_a_take);
            for link in &mut row.links {
                let is_render = link
                    .take_ids()
                    .any(|id| began_with_photos || ids.contains(id));
                link.names_a_take = is_render;
            }
        }
    }

    pub(super) fn find_renders(&mut self, scene: &mut Scene<'_>, places: &[usize]) -> Result<()> {
        let (mut suspects, mut renders) = (Vec::new(), Vec::new());
        for row in places.iter().map(|&at| &self.rows[at]) {
            let photos = self.strange_photos(scene, row);
            if !photos.is_empty() {
                let own = renders_of(scene, row, &self.setup.locate)?.into_iter();
                renders.extend(own.map(|render| (suspects.len(), render)));
                let is_compared = true;
                suspects.push(Suspect {
                    photos,
                    is_compared,
                });
            }
        }
        if suspects.is_empty() {
            return Ok(());
        }
        let _wait = self
            .setup
            .waits
            .begin("new photos to be compared with the renders");
        let copies_in = |suspect: usize, render: &[u8]| {
            let (sha256, picture) = (hash_of(render), Picture::decode(render).ok());
            let photos = suspects[suspect].photos.iter().map(|(_, photo)| photo);
            let copies = photos.filter(|photo| {
                let looks = photo.look.as_ref().zip(picture.as_ref());
                photo.sha256 == sha256 || looks.is_some_and(|(look, it)| look.is_cut_from(it))
            });
            copies.map(|photo| photo.sha256).collect::<Vec<_>>()
        };
        let on_disk: Vec<_> = (renders.par_iter())
            .map(|(suspect, it)| Some(copies_in(*suspect, &std::fs::read(&it.path).ok()?)))
            .collect();
        let absent = renders.iter().zip(&on_disk).filter(|it| it.1.is_none());
        let (owners, urls): (Vec<usize>, Vec<_>) = absent
            .map(|((suspect, it), _)| (*suspect, (it.url.as_str(), Validator::default())))
            .unzip();
        let mut copies: HashSet<_> = on_disk.iter().flatten().flatten().copied().collect();
        let mut unread = Vec::new();
        let visit = |at: usize, fetched| match fetched {
            Fetched::Picture(found, _) => copies.extend(found),
            Fetched::Failed(cause) => unread.push((owners[at], Some(cause))),
            Fetched::Busy(status) => unread.push((owners[at], Some(format!("HTTP {status}")))),
            _ => unread.push((owners[at], None)),
        };
        let digest = |at: usize, bytes: &[u8]| copies_in(owners[at], bytes);
        self.fetcher().read(&urls, digest, visit, scene.check)?;

        for (suspect, cause) in unread {
            suspects[suspect].is_compared = false;
            for ((_, photo), cause) in suspects[suspect].photos.iter().zip(cause.iter().cycle()) {
                self.uncompared.insert(photo.sha256, cause.clone());
            }
        }
        // Rows share photos, and a photo is cleared only if it is cleared for all of them.
        let open = suspects.iter().filter(|it| !it.is_compared);
        let open: HashSet<_> = open
            .flat_map(|it| &it.photos)
            .map(|it| it.1.sha256)
            .collect();
        for (link, photo) in suspects.iter().flat_map(|it| &it.photos) {
            let is_render = copies.contains(&photo.sha256);
            if is_render || !open.contains(&photo.sha256) {
                self.knowledge.set_is_render(link, is_render);
            }
        }
        Ok(())
    }

    /// A render may well look like the photo that it was made from, and that stays a photo.
    fn strange_photos(&self, scene: &Scene<'_>, row: &LinkedRow) -> Vec<(Link, Photo)> {
        let is_unrecorded = is_known(scene.history, &row.own) && self.record(&row.own).is_none();
        if row.past.is_empty() || is_unrecorded {
            return Vec::new();
        }
        let records = row.past.iter().filter_map(|item| self.record(item));
        let earlier = records.flat_map(|record| &record.made_from);
        let strange = row.links.iter().filter_map(|link| {
            let photo = self.knowledge.photo(link)?;
            let is_old = |then: &Sighting| match &then.photo {
                Some(then) => photo.is_like(then) == Some(true),
                None => then.path == link.path_digest(),
            };
            let is_settled = link.names_a_take
                || photo.is_render.is_some()
                || self.uncompared.contains_key(&photo.sha256)
                || earlier.clone().any(is_old)
                || row.sent_paths.contains(&link.path_digest());
            (!is_settled).then(|| (link.clone(), photo.clone()))
        });
        strange.collect()
    }
}

/// The pictures of every good take that the row has had.
fn renders_of(scene: &mut Scene<'_>, row: &LinkedRow, locate: &Locate) -> Result<Vec<RenderPlace>> {
    let (history, id) = (scene.history, scene.catalog.row(row.index).id());
    let takes = row.past.iter().flat_map(|item| history.all_takes_of(item));
    let mut places = Vec::new();
    for (_, take) in takes.filter(|(_, take)| take.state == TakeState::Done) {
        let Some(ending) = history.ending(scene.ledger, take)? else {
            continue;
        };
        let files = ending.files.iter().enumerate();
        let pictures = files.filter(|(_, file)| !file.is("video") && !file.is("audio"));
        places.extend(pictures.map(|(at, _)| locate(id, take, &ending, at)));
    }
    Ok(places)
}

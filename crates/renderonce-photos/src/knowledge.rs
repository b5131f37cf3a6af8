//! What is known of each URL: from the ledger's records, from this machine's cache, and from
//! asking now.
//!
//! The cache only saves requests. It is never an error that it cannot be read or written.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use renderonce_base::system::{Waits, calendar_ms, folder_of, write_whole};
use renderonce_base::{Error, Result};
use renderonce_media::{Look, is_cut_jpeg};
use sha2::{Digest as _, Sha256};

use crate::fetch::{Fetched, Fetcher};
use crate::link::{Digest, Link};
use crate::sighting::{Fault, FileHash, Photo, Sighting};

/// The longer side of a preview, in pixels.
const PREVIEW_SIDE: u32 = 640;

pub(crate) struct Knowledge {
    pub(crate) fetcher: Fetcher,
    sightings: HashMap<Digest, Sighting>,
    /// The files that are copies of the campaign's renders.
    renders: HashSet<FileHash>,
    /// The URLs that this command has asked for. None is asked for twice.
    asked: HashSet<Digest>,
    /// The folder of the previews.
    folder: PathBuf,
    /// A sighting on each line, of which the latest for a URL counts.
    cache: Option<PathBuf>,
    cached_lines: usize,
}

/// A URL to read, and what the row had in its place before.
pub(crate) struct Question<'a> {
    pub(crate) link: &'a Link,
    pub(crate) before: Option<&'a Sighting>,
}

impl Knowledge {
    pub(crate) fn new(fetcher: Fetcher, folder: PathBuf, cache: Option<PathBuf>) -> Self {
        Self {
            fetcher,
            sightings: HashMap::new(),
            renders: HashSet::new(),
            asked: HashSet::new(),
            folder,
            cache,
            cached_lines: 0,
        }
    }

    pub(crate) fn read_cache(&mut self) {
        let file = self.cache.as_ref().and_then(|path| File::open(path).ok());
        let lines = file.into_iter().flat_map(|it| BufReader::new(it).lines());
        for line in lines.map_while(Result::ok) {
            self.cached_lines += 1;
            if let Ok(sighting) = serde_json::from_str(&line) {
                self.add(sighting);
            }
        }
    }

    pub(crate) fn has_cache(&self) -> bool {
        self.cached_lines > 0
    }

    /// Keeps it, unless a later one is known. A time to come is of a wrong clock, and so is no time.
    pub(crate) fn add(&mut self, mut sighting: Sighting) {
        if sighting.at_ms > calendar_ms() {
            sighting.at_ms = 1;
        }
        let photo = sighting.photo.as_ref();
        let render = photo.filter(|it| it.is_render == Some(true));
        self.renders.extend(render.map(|it| it.sha256));
        let known = self.sightings.get(&sighting.url);
        if sighting.at_ms > 0 && known.is_none_or(|it| it.at_ms <= sighting.at_ms) {
            self.sightings.insert(sighting.url, sighting);
        }
    }

    pub(crate) fn of(&self, link: &Link) -> Option<&Sighting> {
        self.sightings.get(&link.digest)
    }

    pub(crate) fn photo(&self, link: &Link) -> Option<&Photo> {
        self.of(link)?.photo.as_ref()
    }

    pub(crate) fn is_render(&self, link: &Link) -> bool {
        link.names_a_take || (self.photo(link)).is_some_and(|it| self.renders.contains(&it.sha256))
    }

    pub(crate) fn set_is_render(&mut self, link: &Link, is_render: bool) {
        let Some(mut sighting) = self.of(link).cloned() else {
            return;
        };
        if let Some(photo) = &mut sighting.photo {
            photo.is_render = Some(is_render);
        }
        self.keep(sighting, &mut self.open_cache());
    }

    /// Where a small copy of a photo is, if this machine has ever downloaded it.
    pub(crate) fn preview(&self, photo: &Photo) -> Option<PathBuf> {
        Some(preview_path(&self.folder, photo.sha256)).filter(|path| path.is_file())
    }

    /// Reads the URLs that are in reach. A file that is known already is not downloaded again, if
    /// its host can tell that it is the same.
    pub(crate) fn ask(
        &mut self,
        mut questions: Vec<Question<'_>>,
        waits: &Waits,
        check: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let reach = self.fetcher.reach();
        questions.retain(|it| reach.may_include(&it.link.url) && self.asked.insert(it.link.digest));
        if questions.is_empty() {
            return Ok(());
        }
        // Each is what a "not modified" would mean.
        let expected: Vec<Sighting> = questions.iter().map(|it| self.expected(it)).collect();
        let urls: Vec<_> = (questions.iter().zip(&expected))
            .map(|(it, expected)| (it.link.url.as_str(), expected.validator.clone()))
            .collect();
        let (folder, fetcher) = (self.folder.clone(), self.fetcher.clone());
        let digest = |at: usize, bytes: &[u8]| photo_of(bytes, &expected[at], &folder);
        let (wait, mut count, mut cache) = (waits.begin("the photos"), 0, self.open_cache());
        let visit = |at: usize, fetched| {
            let link = questions[at].link;
            let last = self.of(link).cloned();
            let mut sighting = last.unwrap_or_else(|| Sighting::none(link));
            sighting.fault = None;
            match fetched {
                Fetched::Unchanged => sighting = expected[at].clone(),
                Fetched::Picture(None, _) => {
                    sighting.fault = Some(Fault::NoPicture("a file that is cut short".into()));
                }
                Fetched::Picture(Some(photo), validator) => {
                    (sighting.photo, sighting.validator) = (Some(photo), validator);
                }
                Fetched::NoPicture(what) => sighting.fault = Some(Fault::NoPicture(what)),
                Fetched::Busy(status) => {
                    sighting.fault = Some(Fault::Busy(format!("HTTP {status}")))
                }
                Fetched::Unread(cause) | Fetched::Failed(cause) => {
                    sighting.fault = Some(Fault::Unread(cause));
                }
            }
            sighting.at_ms = calendar_ms();
            self.keep(sighting, &mut cache);
            count += 1;
            wait.describe(format!("the photos: {count} of {} are read", urls.len()));
        };
        fetcher.read(&urls, digest, visit, check)
    }

    fn expected(&self, &Question { link, before }: &Question<'_>) -> Sighting {
        let has_photo = |it: &&Sighting| it.photo.is_some();
        let (known, validator) = match (self.of(link).filter(has_photo), before.filter(has_photo)) {
            (Some(own), _) => (own, own.validator.clone()),
            (None, Some(before)) => (before, before.validator.for_another_url()),
            (None, None) => return Sighting::none(link),
        };
        Sighting {
            photo: known.photo.clone(),
            validator,
            ..Sighting::none(link)
        }
    }

    fn open_cache(&self) -> Option<File> {
        let path = self.cache.as_ref()?;
        std::fs::create_dir_all(folder_of(path)).ok()?;
        File::options().create(true).append(true).open(path).ok()
    }

    /// It goes to the cache at once, so that a command that is stopped loses nothing.
    fn keep(&mut self, sighting: Sighting, cache: &mut Option<File>) {
        if let Some(file) = cache {
            _ = file.write_all(line(&sighting).as_bytes());
            self.cached_lines += 1;
        }
        self.add(sighting);
    }

    /// Writes the cache anew with only these links, once most of its lines are of no more use.
    pub(crate) fn tidy_cache<'a>(&mut self, links: impl Iterator<Item = &'a Link>) {
        let urls: HashSet<Digest> = links.map(|link| link.digest).collect();
        let is_due = self.cached_lines > 2 * urls.len();
        if let Some(path) = self.cache.as_ref().filter(|_| is_due) {
            let mut sightings = urls.iter().filter_map(|url| self.sightings.get(url));
            _ = write_whole(path, |out| {
                let written = sightings.try_for_each(|it| out.write_all(line(it).as_bytes()));
                written.map_err(Error::file)
            });
            self.cached_lines = urls.len();
        }
    }
}

fn line(sighting: &Sighting) -> String {
    serde_json::to_string(sighting).expect("a sighting has only text and numbers") + "\n"
}

pub(crate) fn hash_of(bytes: &[u8]) -> FileHash {
    FileHash(Sha256::digest(bytes).into())
}

fn preview_path(folder: &Path, sha256: FileHash) -> PathBuf {
    folder.join(format!("{}.jpg", hex::encode(&sha256.0[..12])))
}

/// Leaves a preview in `folder`. The expected file is not decoded again, if it has one. `None` for
/// a file that is cut short.
fn photo_of(bytes: &[u8], expected: &Sighting, folder: &Path) -> Option<Photo> {
    let sha256 = hash_of(bytes);
    let path = preview_path(folder, sha256);
    let known = expected.photo.as_ref().filter(|it| it.sha256 == sha256);
    if let Some(known) = known.filter(|it| it.look.is_none() || path.is_file()) {
        return Some(known.clone());
    }
    if is_cut_jpeg(bytes) {
        return None;
    }
    let look = Look::with_preview(bytes, PREVIEW_SIDE)
        .ok()
        .map(|(look, preview)| {
            _ = std::fs::create_dir_all(folder);
            _ = std::fs::write(path, preview);
            look
        });
    Some(Photo {
        sha256,
        look,
        is_render: known.and_then(|it| it.is_render),
    })
}

//! A catalog's photos, and the order in which they are read.

mod filing;
mod findings;
mod recording;
mod renders;
mod unrecorded;

use std::path::PathBuf;
use std::time::Duration;

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;
use renderonce_base::Result;
use renderonce_base::system::{Waits, calendar_ms};

use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::history::History;
use renderonce_ledger::model::{Ending, Take};

pub use self::findings::{Findings, Shown};
use crate::fetch::Fetcher;
use crate::knowledge::{Knowledge, Question};
use crate::likeness::Today;
use crate::link::{self, Digest, Link};
use crate::reach::Reach;
use crate::sighting::{self, FileHash, Record, Sighting};

/// How many photos of rendered rows one command asks about again.
const RECHECKS_MAX: usize = 10_000;
/// A photo with no validator is not downloaded again for a run that follows its plan so closely.
const FRESH: Duration = Duration::from_secs(600);
/// Fewer rows than this are looked through sooner than another thread wakes.
const ROWS_A_THREAD_MIN: usize = 4096;

/// What the photos are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To tell where rows stand. Only a new URL that may hide a rendered photo is read.
    Standing,
    /// To pay, or to tell what would be paid for. Known URLs are asked about again too.
    Paying,
}

/// What a reading works on.
pub struct Scene<'a> {
    pub catalog: &'a mut Catalog,
    pub history: &'a History,
    pub ledger: &'a mut Ledger,
    /// It is called often, and its error ends the reading.
    pub check: &'a mut dyn FnMut() -> Result<()>,
}

/// Where a file of a take is, by the id of a row, the take, its ending and the file's index.
pub type Locate = Box<dyn Fn(&str, &Take, &Ending, usize) -> RenderPlace + Send + Sync>;

#[derive(Default)]
pub struct RenderPlace {
    /// The file need not be there.
    pub path: PathBuf,
    pub url: String,
}

pub struct Setup {
    /// Otherwise each photo is known by its URL alone.
    pub reads: bool,
    /// How long an answer is trusted. `None` for ever.
    pub recheck: Option<Duration>,
    pub reach: Reach,
    /// The folder for a small copy of each photo.
    pub previews: PathBuf,
    /// The file in which what was seen is remembered.
    pub cache: Option<PathBuf>,
    pub locate: Locate,
    pub waits: Waits,
}

pub struct Photos {
    /// In the catalog's order.
    rows: Vec<LinkedRow>,
    /// By item, each with the time when it was stored.
    records: HashMap<Fingerprint, (Record, u64)>,
    /// Those of `records` that the ledger does not have yet.
    learned: HashSet<Fingerprint>,
    /// By row id: what a saved plan was made with.
    saved: HashMap<String, (Fingerprint, Record)>,
    knowledge: Knowledge,
    /// The new photos that could not be compared with a render, each with the cause.
    uncompared: HashMap<FileHash, String>,
    setup: Setup,
}

/// A row with a link, or with something else in the place of one.
struct LinkedRow {
    index: usize,
    /// The hash of its item.
    own: Fingerprint,
    rest: Digest,
    links: Vec<Link>,
    /// Why it is plainly not to be rendered, before anything is read.
    fault: Option<String>,
    /// The items that it has been rendered or kept with, the latest first.
    past: Vec<Fingerprint>,
    /// The paths that its last item was sent with, if that has no record.
    sent_paths: Vec<Digest>,
    /// The fingerprint that its takes and decisions go by.
    filed: Fingerprint,
    /// Why it is not paid for, though it is owed.
    obstacle: Option<String>,
}

/// Photos that are never read.
impl Default for Photos {
    fn default() -> Self {
        Self::new(Setup {
            reads: false,
            recheck: None,
            reach: Reach::Loopback,
            previews: PathBuf::new(),
            cache: None,
            locate: Box::new(|_, _, _, _| RenderPlace::default()),
            waits: Waits::default(),
        })
    }
}

impl Photos {
    pub fn new(setup: Setup) -> Self {
        Self {
            rows: Vec::new(),
            records: HashMap::new(),
            learned: HashSet::new(),
            saved: HashMap::new(),
            knowledge: Knowledge::new(
                Fetcher::new(setup.reach),
                setup.previews.clone(),
                setup.cache.clone(),
            ),
            uncompared: HashMap::new(),
            setup,
        }
    }

    pub fn fetcher(&self) -> &Fetcher {
        &self.knowledge.fetcher
    }

    /// Has the row with this id filed as a saved plan has it, if its photos are still the same.
    pub fn expect(&mut self, id: &str, item: Fingerprint, record: Record) {
        self.saved.insert(id.to_owned(), (item, record));
    }

    /// Files each row of the catalog, which may make it invalid or have it wait. Call it once.
    pub fn recognise(&mut self, scene: &mut Scene<'_>, purpose: Purpose) -> Result<()> {
        if self.setup.reads {
            self.find_rows(scene)?;
        }
        if self.rows.is_empty() {
            return Ok(());
        }
        self.learn_from_bodies(scene)?;
        let (mut unknown, mut due) = (Vec::new(), Vec::new());
        for (at, row) in self.rows.iter().enumerate() {
            let is_saved = self.saved.contains_key(scene.catalog.row(row.index).id());
            let may_be_rendered = self.may_be_rendered(row);
            let has_work = !row.past.is_empty() || is_known(scene.history, &row.own);
            for (place, link) in row.links.iter().enumerate() {
                let sighting = self.knowledge.of(link);
                match (sighting, purpose) {
                    _ if is_saved => unknown.push((at, place)),
                    (None, _) if may_be_rendered => unknown.push((at, place)),
                    (_, Purpose::Standing) => {}
                    (None, _) if has_work => unknown.push((at, place)),
                    // The row waits for it.
                    (Some(it), _)
                        if may_be_rendered && it.photo.is_none() && self.had_photo(row, place) =>
                    {
                        unknown.push((at, place));
                    }
                    (Some(it), _) if has_work && self.is_due(link, it) => {
                        due.push((it.at_ms, (at, place)));
                    }
                    _ => {}
                }
            }
        }
        // Without a cache, as in CI, the same ones would be the oldest on every run.
        match self.knowledge.has_cache() {
            true => due.sort_unstable(),
            false => fastrand::shuffle(&mut due),
        }
        unknown.extend(due.into_iter().take(RECHECKS_MAX).map(|(_, link)| link));
        self.ask(scene, &unknown)?;
        // What is owed is read again before it is paid for, and is judged only then. Until then a
        // row that has had a render can keep it, though its photo has died.
        let judges: fn(&LinkedRow) -> bool = match purpose {
            Purpose::Standing => |row| row.past.is_empty(),
            Purpose::Paying => |_| false,
        };
        self.file(scene, &Vec::from_iter(0..self.rows.len()), judges)?;
        if purpose == Purpose::Paying {
            let links = self.rows.iter().flat_map(|row| &row.links);
            self.knowledge.tidy_cache(links);
        }
        Ok(())
    }

    /// Files the rows again, by a history that has been read since. Few photos are read for that.
    pub fn refile(&mut self, scene: &mut Scene<'_>) -> Result<()> {
        self.records = sighting::records(scene.ledger, &scene.history.scope.campaign)?;
        self.rows.iter_mut().for_each(|row| row.past.clear());
        self.find_pasts(scene.catalog, scene.history);
        self.file(scene, &Vec::from_iter(0..self.rows.len()), |_| true)
    }

    /// The items that the rows are filed under or were known to have had. `None` without photos.
    pub fn known_items(&self) -> Option<Vec<Fingerprint>> {
        let items = self
            .rows
            .iter()
            .flat_map(|row| row.past.iter().chain([&row.filed]));
        (!self.is_empty()).then(|| items.copied().collect())
    }

    /// Reads the photos of rows that are owed, in the order given, until `limit` items are fit to
    /// be paid for. The others become invalid, are held back, or turn out to be rendered already.
    pub fn read_owed(&mut self, scene: &mut Scene<'_>, owed: &[usize], limit: usize) -> Result<()> {
        let (mut fit, mut owed) = (HashSet::new(), owed);
        while fit.len() < limit && !owed.is_empty() {
            let (batch, later) = owed.split_at(owed.len().min(limit - fit.len()));
            let rows: Vec<usize> = batch.iter().filter_map(|&row| self.place_of(row)).collect();
            let mut links = Vec::new();
            for &at in &rows {
                let stale = self.rows[at].links.iter().enumerate();
                let stale = stale.filter(|(_, link)| !self.is_fresh(link));
                links.extend(stale.map(|(place, _)| (at, place)));
            }
            self.ask(scene, &links)?;
            self.file(scene, &rows, |_| true)?;
            for &index in batch {
                let row = scene.catalog.row(index);
                let is_free = |at: usize| {
                    let status = filing::status(scene, index, row.fingerprint());
                    self.rows[at].obstacle.is_none() && status.is_owed()
                };
                if row.is_valid() && self.place_of(index).is_none_or(is_free) {
                    fit.insert(*row.fingerprint());
                }
            }
            owed = later;
        }
        Ok(())
    }

    /// Whether no row has a photo to be read.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn find_rows(&mut self, scene: &mut Scene<'_>) -> Result<()> {
        let (catalog, reach) = (&*scene.catalog, self.knowledge.fetcher.reach());
        let indexes = (0..catalog.len()).into_par_iter();
        let glances: Vec<_> = (indexes.with_min_len(ROWS_A_THREAD_MIN))
            .map_init(Vec::new, |path, index| {
                link::glance(catalog.row(index), path, reach)
            })
            .collect();
        if glances.iter().any(|it| it.has_link) {
            self.records = sighting::records(scene.ledger, &scene.history.scope.campaign)?;
        }
        // A photo that was read may have moved out of reach.
        let counts = |it: &link::Glance| {
            it.fault.is_some() || it.has_link_in_reach || (it.has_link && !self.records.is_empty())
        };
        let glances = glances.into_par_iter().enumerate();
        let rows = glances.filter(|(_, it)| counts(it)).map(|(index, glance)| {
            let row = catalog.row(index);
            LinkedRow {
                index,
                own: *row.fingerprint(),
                rest: link::rest(row.item()),
                links: link::links(row.item()),
                fault: glance.fault.map(String::from),
                past: Vec::new(),
                sent_paths: Vec::new(),
                filed: *row.fingerprint(),
                obstacle: None,
            }
        });
        self.rows = rows.collect();
        if !self.rows.is_empty() {
            self.find_pasts(catalog, scene.history);
            self.find_named_renders(scene.history);
            let stored = self.records.values().flat_map(|(it, _)| it.sightings());
            stored.for_each(|it| self.knowledge.add(it.clone()));
            self.knowledge.read_cache();
        }
        Ok(())
    }

    fn find_pasts(&mut self, catalog: &Catalog, history: &History) {
        let places: HashMap<&str, usize> = (self.rows.iter().enumerate())
            .map(|(at, row)| (catalog.row(row.index).id(), at))
            .collect();
        // An item for which an earlier render was kept has no take.
        let mut decisions: Vec<_> = history.decisions().map(|(_, it)| it).collect();
        decisions.sort_by_key(|it| it.order());
        let decided = decisions.into_iter().map(|it| (it.row.as_str(), &it.item));
        for (id, item) in decided.chain(history.past()) {
            if let Some(past) = places.get(id).map(|&at| &mut self.rows[at].past) {
                past.retain(|other| other != item);
                past.insert(0, *item);
            }
        }
    }

    fn place_of(&self, index: usize) -> Option<usize> {
        self.rows.binary_search_by_key(&index, |row| row.index).ok()
    }

    fn record(&self, item: &Fingerprint) -> Option<&Record> {
        self.records.get(item).map(|(record, _)| record)
    }

    /// The records of the row's past that differ from its item in nothing but links.
    fn kin<'a>(&'a self, row: &'a LinkedRow) -> impl Iterator<Item = (Fingerprint, &'a Record)> {
        let past = row.past.iter();
        let records = past.filter_map(|item| Some((*item, self.record(item)?)));
        records.filter(|(_, record)| record.rest == row.rest)
    }

    fn may_be_rendered(&self, row: &LinkedRow) -> bool {
        !row.past.contains(&row.own) && self.kin(row).next().is_some()
    }

    fn had_photo(&self, row: &LinkedRow, place: usize) -> bool {
        let mut earlier = self.kin(row).filter_map(|(_, it)| it.made_from.get(place));
        earlier.any(|it| it.photo.is_some())
    }

    fn today<'a>(&'a self, row: &'a LinkedRow) -> Vec<Today<'a>> {
        let today = |link| Today {
            link,
            sighting: self.knowledge.of(link),
            is_render: self.knowledge.is_render(link),
        };
        row.links.iter().map(today).collect()
    }

    /// A link that has only ever given something else, such as a product's page, is left alone.
    fn is_due(&self, link: &Link, sighting: &Sighting) -> bool {
        let is_no_photo =
            sighting.photo.is_none() && sighting.is_answered() && !link.must_be_picture;
        !is_no_photo
            && self
                .setup
                .recheck
                .is_some_and(|recheck| age(sighting) >= recheck)
    }

    fn is_fresh(&self, link: &Link) -> bool {
        self.knowledge.of(link).is_some_and(|it| {
            let is_dear = it.fault.is_none() && it.validator.is_empty();
            is_dear && age(it) < self.setup.recheck.unwrap_or(FRESH).min(FRESH)
        })
    }

    /// Each of `links` is a place in `rows`, and one among that row's links.
    fn ask(&mut self, scene: &mut Scene<'_>, links: &[(usize, usize)]) -> Result<()> {
        let question = |&(at, place): &(usize, usize)| {
            let row = &self.rows[at];
            let last = row.past.first().and_then(|item| self.records.get(item));
            Question {
                link: &row.links[place],
                before: last.and_then(|(it, _)| it.copies.get(place).or(it.made_from.get(place))),
            }
        };
        let questions = links.iter().map(question).collect();
        self.knowledge
            .ask(questions, &self.setup.waits, scene.check)
    }
}

/// Whether anything has been tried or decided for an item.
fn is_known(history: &History, item: &Fingerprint) -> bool {
    history.all_takes_of(item).next().is_some() || history.decisions_on(item).next().is_some()
}

fn age(sighting: &Sighting) -> Duration {
    Duration::from_millis(calendar_ms().saturating_sub(sighting.at_ms))
}

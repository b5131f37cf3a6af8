//! A review that is being served: the answers to its page's calls. It never speaks to the service.

mod live;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hashbrown::HashMap;
use renderonce_base::system::{calendar_ms, lock};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Decision, RowIndex, TakeVerdict};
use renderonce_ledger::stamp;
use renderonce_run::decide::named::{self, Named};
use renderonce_run::decide::{decide, undo};
use renderonce_run::project::Project;
use renderonce_run::report::RowStatus;
use renderonce_run::results::Results;
use serde::Deserialize;
use serde_json::{Value, json};

use self::live::Live;
use crate::card::Cards;
use crate::search::{Query, fold};
use crate::{About, page, short_fingerprint};

const CARDS_A_CALL_MAX: usize = 2_000;
const UNDOS_MAX: usize = 200;

/// A campaign, held in memory for its review page.
pub struct Review {
    live: Mutex<Live>,
    /// The files that cards have named, by the names that they gave them. No other is served.
    files: Mutex<HashMap<String, PathBuf>>,
    /// The latest decisions, by number.
    undos: Mutex<VecDeque<(u64, Made)>>,
    /// Who decides, where the page names nobody.
    reviewer: Option<String>,
}

/// The decisions that one call made, each with its row.
type Made = Vec<(RowIndex, Decision)>;

/// What the page asks.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Call {
    /// The rows that match, and which of them has the id `find`.
    List {
        query: Query,
        find: Option<String>,
    },
    /// Rows are known by their places in one edition of the catalog.
    Cards {
        edition: u64,
        rows: Vec<u32>,
    },
    /// The take that a decision on each matching row would name.
    Subjects {
        query: Query,
    },
    Decide {
        decisions: Vec<Named>,
    },
    Undo {
        number: u64,
    },
}

impl Review {
    pub fn new(project: Project) -> Result<Self> {
        Ok(Self {
            reviewer: named::reviewer(project.reviewer.as_deref())?,
            live: Live::read(project)?.into(),
            files: Mutex::default(),
            undos: Mutex::default(),
        })
    }

    /// The page, as HTML. It posts its calls to `api`, and loads media from `files/NAME`.
    pub fn page() -> String {
        page::served()
    }

    /// The render or the source photo that the page was told of under this name.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        // Something else may have been put in its place since.
        let path = lock(&self.files).get(name).cloned()?;
        (name_of(&path)? == name).then_some(path)
    }

    /// The media type to serve a file as. It is from a fixed list, and never a page's or a script's.
    pub fn media_type(path: &Path) -> &'static str {
        renderonce_catalog::content_type(path)
    }

    /// Answers a call of the page. A decision is in the ledger when this returns.
    pub fn answer(&self, call: &[u8]) -> Result<Value> {
        let call = serde_json::from_slice(call)
            .map_err(|cause| Error::new(ErrorKind::Input, "review_call", cause))?;
        let live = &mut *lock(&self.live);
        let is_undo = matches!(call, Call::Undo { .. });
        live.refresh(is_undo || matches!(call, Call::Decide { .. }), is_undo)?;
        match call {
            Call::List { query, find } => list(live, &query, find.as_deref()),
            Call::Cards { edition, .. } if edition != live.edition => Ok(Value::Null),
            Call::Cards { rows, .. } => self.cards(live, &rows),
            Call::Subjects { query } => subjects(live, &query),
            Call::Decide { decisions } => self.decide(live, &decisions),
            Call::Undo { number } => self.undo(live, number),
        }
    }

    fn cards(&self, live: &Live, rows: &[u32]) -> Result<Value> {
        let rows = rows.iter().take(CARDS_A_CALL_MAX).map(|&row| RowIndex(row));
        let rows: Vec<_> = rows.filter(|row| row.get() < live.catalog.len()).collect();
        let (campaign, standing) = (&live.project.campaign, live.standing());
        let ledger = &mut live.ledger()?;
        let takes = rows
            .iter()
            .flat_map(|&row| &live.joined.index.of(row).takes);
        let results = Results::of_takes(campaign, &standing, ledger, takes.copied())?;

        let cards = Cards {
            results: &results,
            index: &live.joined.index,
            titles: &live.titles,
            pricing: &live.joined.pricing,
            photos: &live.photos,
            copies: &HashMap::new(),
        };
        let changes = cards.changes(&rows, ledger)?;
        let mut link = |path: &Path| self.link(path);
        let cards = rows.iter().map(|&row| cards.of(row, &changes, &mut link));
        Ok(json!({
            "cards": cards.collect::<Vec<_>>(),
            "summary": live.joined.totals,
        }))
    }

    fn link(&self, path: &Path) -> Option<String> {
        let name = name_of(path)?;
        lock(&self.files).insert(name.clone(), path.to_owned());
        Some(format!("files/{name}"))
    }

    fn decide(&self, live: &mut Live, named: &[Named]) -> Result<Value> {
        let standing = live.standing();
        let pasts = |rows: &[RowIndex]| {
            rows.iter()
                .map(|&row| live.joined.index.of(row).takes.clone())
                .collect()
        };
        let mut requests = named::resolve(&standing, named, &pasts)
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        drop(standing);
        for request in requests.iter_mut().filter(|it| it.by.is_none()) {
            request.by.clone_from(&self.reviewer);
        }
        if requests.iter().any(|it| it.file > Some(0)) {
            named::check_picks(
                &live.catalog,
                &live.joined.history,
                &mut live.ledger()?,
                &requests,
            )?;
        }
        let decided = decide(
            &live.catalog,
            &mut live.joined.history,
            &requests,
            calendar_ms(),
        );
        live.store(&decided.made)?;
        let seen = requests.iter().map(|it| {
            let row = live.catalog.row(it.row.get());
            (
                row.id(),
                live.joined
                    .index
                    .of(it.row)
                    .latest_decision(&live.joined.history, row),
            )
        });
        let seen: BTreeMap<_, _> = seen.collect();

        let mut undos = lock(&self.undos);
        let number = undos.back().map_or(1, |(last, _)| last + 1);
        undos.push_back((number, decided.made));
        if undos.len() > UNDOS_MAX {
            undos.pop_front();
        }
        Ok(json!({"number": number, "skipped": decided.skipped, "seen": seen}))
    }

    fn undo(&self, live: &mut Live, number: u64) -> Result<Value> {
        let undos = lock(&self.undos);
        let Some((_, made)) = undos.iter().find(|it| it.0 == number) else {
            let message = "that decision is too old to be undone";
            return Err(Error::new(ErrorKind::Input, "undo", message));
        };
        let undoings = undo::undo(&mut live.joined.history, made, calendar_ms())?;
        live.store(&undoings)?;
        Ok(Value::Null)
    }
}

/// A file that is replaced gets another name, so a browser may keep what it has loaded.
fn name_of(path: &Path) -> Option<String> {
    let name = Fingerprint::of(&format!("{path:?} {:?}", stamp(path)?));
    Some(format!("{name:.32}"))
}

fn list(live: &Live, query: &Query, id: Option<&str>) -> Result<Value> {
    let rows = find(live, query)?;
    let has_id = |row: &&RowIndex| Some(live.catalog.row(row.get()).id()) == id;
    Ok(json!({
        "edition": live.edition,
        "about": About::new(&live.project.campaign, &live.catalog, live.project.named_ledger.as_ref()),
        "found": rows.iter().find(has_id).map(|row| row.0),
        "rows": rows.iter().map(|row| row.0).collect::<Vec<_>>(),
    }))
}

fn subjects(live: &Live, query: &Query) -> Result<Value> {
    let (history, standing) = (&live.joined.history, live.standing());
    let subject = |at: RowIndex| {
        let (row, entry) = (standing.row(at), live.joined.index.of(at));
        let take = match entry.status {
            RowStatus::Failed => standing.of(at).deciding?,
            // Keeping a render never ends its rejection.
            RowStatus::Changed => entry.subject.filter(|&it| {
                history.verdict(it) != Some(TakeVerdict::Rejected) && !history.is_held(it)
            })?,
            _ => entry.subject?,
        };
        Some(json!({
            "id": row.id(),
            "take_id": history.take_id(history.take(take)),
            "fingerprint": short_fingerprint(row),
            "seen": entry.latest_decision(history, row),
            "price": live.joined.pricing.micros(&live.project.campaign, row),
        }))
    };
    Ok(find(live, query)?.into_iter().filter_map(subject).collect())
}

fn find(live: &Live, query: &Query) -> Result<Vec<RowIndex>> {
    let mut notes = HashMap::new();
    if !query.words.is_empty() {
        let standing = live.standing();
        let failed = standing.rows_that_are(RowStatus::Failed);
        let failed = failed.filter_map(|row| standing.of(row).deciding);
        let ledger = &mut live.ledger()?;
        let results = Results::of_takes(&live.project.campaign, &standing, ledger, failed)?;
        for row in standing.indexes() {
            let takes = live.joined.index.of(row).takes.iter();
            let decisions = takes
                .filter_map(|&take| live.joined.history.decision(live.joined.history.take(take)));
            let reasons = decisions.filter_map(|it| it.reason.as_deref());
            let texts: Vec<&str> = reasons.chain(results.error(row)).collect();
            if !texts.is_empty() {
                notes.insert(row, fold(&texts.join("\n")));
            }
        }
    }
    Ok(live
        .texts
        .find(query, &live.catalog, &live.joined.index, &notes))
}

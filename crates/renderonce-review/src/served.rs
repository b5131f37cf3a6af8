//! A review that is being served: the answers to its page's calls. It never speaks to the service.

mod live;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use hashbrown::HashMap;
use renderonce_base::system::{calendar_ms, lock};
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::RowIndex;
use renderonce_run::project::Project;
use renderonce_run::report::RowStatus;
use renderonce_run::results::Results;
use renderonce_run::standing::verdicts::undo::Undo;
use renderonce_run::standing::verdicts::{self, Named};
use serde::Deserialize;
use serde_json::{Value, json};

use self::live::Live;
use crate::card::Cards;
use crate::search::{Query, fold};
use crate::{About, Pricing, Totals, page, short_fingerprint};

const CARDS_A_CALL_MAX: usize = 2_000;
const UNDOS_MAX: usize = 200;

/// A campaign, held in memory for its review page.
pub struct Review {
    live: Mutex<Live>,
    /// The files that cards have named, by the names that they gave them. No other is served.
    files: Mutex<HashMap<String, PathBuf>>,
    /// The latest decisions, by number.
    undos: Mutex<VecDeque<(u64, Undo)>>,
}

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
        lock(&self.files).get(name).cloned()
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
        live.refresh(matches!(call, Call::Decide { .. } | Call::Undo { .. }))?;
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
        let takes = rows.iter().flat_map(|&row| &live.index.of(row).takes);
        let results = Results::of_takes(campaign, &standing, ledger, takes.copied())?;
        let pricing = Pricing::read(campaign, &live.history.scope, ledger)?;
        let cards = Cards {
            results: &results,
            index: &live.index,
            titles: &live.titles,
            pricing: &pricing,
        };
        let changes = cards.changes(&rows, ledger)?;
        let mut link = |path: &Path| self.link(path);
        let cards = rows.iter().map(|&row| cards.of(row, &changes, &mut link));
        Ok(json!({
            "cards": cards.collect::<Vec<_>>(),
            "summary": Totals::read(&standing, &live.index, &pricing, ledger)?,
        }))
    }

    /// A file that is replaced gets another name, so a browser may keep what it has loaded.
    fn link(&self, path: &Path) -> Option<String> {
        let name = Fingerprint::of(&format!("{path:?} {:?}", live::stamp(path)?));
        let name = format!("{name:.32}");
        lock(&self.files).insert(name.clone(), path.to_owned());
        Some(format!("files/{name}"))
    }

    fn decide(&self, live: &mut Live, named: &[Named]) -> Result<Value> {
        let standing = live.standing();
        let decisions = verdicts::resolve(&standing, named).into_iter();
        let decisions = decisions.collect::<Result<Vec<_>>>()?;
        let marks = verdicts::decide(&standing, &decisions, calendar_ms());
        let undo = Undo::of(&standing, &marks.changes);
        drop(standing);
        live.store(&marks)?;

        let mut undos = lock(&self.undos);
        let number = undos.back().map_or(1, |(last, _)| last + 1);
        undos.push_back((number, undo));
        if undos.len() > UNDOS_MAX {
            undos.pop_front();
        }
        Ok(json!({"number": number}))
    }

    fn undo(&self, live: &mut Live, number: u64) -> Result<Value> {
        let undos = lock(&self.undos);
        let Some((_, undo)) = undos.iter().find(|it| it.0 == number) else {
            let message = "that decision is too old to be undone";
            return Err(Error::new(ErrorKind::Input, "undo", message));
        };
        live.store(&undo.marks(&live.history, calendar_ms())?)?;
        Ok(Value::Null)
    }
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
    let history = &live.history;
    let pricing = Pricing::read(&live.project.campaign, &history.scope, &mut live.ledger()?)?;
    let subject = |at: RowIndex| {
        let row = live.catalog.row(at.get());
        let take_id = history.take_id(history.take(live.index.of(at).subject?));
        Some(json!({
            "id": row.id(),
            "take_id": take_id,
            "fingerprint": short_fingerprint(row),
            "price": pricing.micros(row),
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
            let takes = live.index.of(row).takes.iter();
            let decisions =
                takes.filter_map(|&take| live.history.decision(live.history.take(take)));
            let reasons = decisions.filter_map(|it| it.reason.as_deref());
            let texts: Vec<&str> = reasons.chain(results.error(row)).collect();
            if !texts.is_empty() {
                notes.insert(row, fold(&texts.join("\n")));
            }
        }
    }
    Ok(live.texts.find(query, &live.catalog, &live.index, &notes))
}

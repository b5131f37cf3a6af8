//! The marks, keeps and verdicts of formats 1 and 2, as decisions.
//!
//! Marks and keeps had no time. Each gets the earliest that it can have had, so that it follows
//! the takes and verdicts that it rests on, and never overrules what was decided since.

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_keys::Fingerprint;

use crate::driver::{Driver, values};
use crate::model::{Ask, Decision, Kind, Snapshot, Take, TakeName, TakeState, TakeVerdict};
use crate::reader::{self, Reader};
use crate::records;
use crate::rows::Mark;

/// What a ledger or a backup of those formats holds for one scope.
#[derive(Default)]
pub(crate) struct OlderRecords {
    /// By item and number.
    pub(crate) marks: HashMap<(Fingerprint, u32), Mark>,
    /// Where a backup is read into a ledger that may know more: how the backup's takes stood.
    pub(crate) states: Option<HashMap<(Fingerprint, u32), TakeState>>,
    pub(crate) keeps: Vec<Keep>,
    pub(crate) verdicts: Vec<Verdict>,
}

/// While this row's item is `item`, the render of `render` serves it. If the two are the same, the
/// row has stopped keeping a render, and wants one of its own.
pub(crate) struct Keep {
    pub(crate) row_id: String,
    pub(crate) item: Fingerprint,
    pub(crate) render: Fingerprint,
}

pub(crate) struct Verdict {
    pub(crate) item: Fingerprint,
    pub(crate) take: u32,
    pub(crate) verdict: Option<TakeVerdict>,
    pub(crate) reason: Option<String>,
    pub(crate) at_ms: u64,
}

impl Keep {
    pub(crate) fn decision(&self, target: &str, at_ms: u64) -> Decision {
        let asks = (self.item == self.render).then(Ask::default);
        let kind = if asks.is_some() {
            Kind::Redo
        } else {
            Kind::Keep
        };
        let take = TakeName::shown_by(self.render);
        Decision {
            asks,
            ..Decision::new(kind, target, (&self.row_id, self.item), take, at_ms)
        }
    }
}

/// A decision on a take, made on the row that the take was made for.
pub(crate) fn on_take(
    snapshot: &Snapshot,
    take: &Take,
    kind: Kind,
    target: &str,
    at_ms: u64,
) -> Decision {
    let (row, name) = (
        (snapshot.row_id(take), take.fingerprint),
        take.name(snapshot.submission(take)),
    );
    Decision::new(kind, target, row, name, at_ms)
}

/// One item's takes, each with how it stood, and its verdicts.
#[derive(Default)]
struct Item<'a> {
    takes: Vec<(&'a Take, TakeState, Option<Mark>)>,
    verdicts: Vec<Decision>,
    /// The time of the last of its claims and verdicts.
    last_ms: u64,
}

impl OlderRecords {
    pub(crate) fn into_decisions(self, snapshot: &Snapshot, target: &str) -> Vec<Decision> {
        let named = (self.marks.keys().map(|(item, _)| item))
            .chain(self.verdicts.iter().map(|it| &it.item))
            .chain(self.keeps.iter().flat_map(|it| [&it.item, &it.render]));
        let mut items: HashMap<&Fingerprint, Item<'_>> =
            named.map(|it| (it, Item::default())).collect();
        for take in &snapshot.takes {
            let place = (take.fingerprint, take.number);
            let state = self
                .states
                .as_ref()
                .map_or(Some(&take.state), |it| it.get(&place));
            if let Some((item, &state)) = items.get_mut(&take.fingerprint).zip(state) {
                item.takes
                    .push((take, state, self.marks.get(&place).copied()));
                item.last_ms = item
                    .last_ms
                    .max(snapshot.submission(take).claimed_ms.unwrap_or(0));
            }
        }
        for old in &self.verdicts {
            let item = items.entry(&old.item).or_default();
            item.last_ms = item.last_ms.max(old.at_ms);
            if let Some((take, ..)) = item.takes.iter().find(|it| it.0.number == old.take) {
                let verdict = on_take(snapshot, take, Kind::giving(old.verdict), target, old.at_ms);
                item.verdicts.push(Decision {
                    reason: old.reason.clone(),
                    ..verdict
                });
            }
        }
        let at_ms = |keep: &Keep| items[&keep.item].last_ms.max(items[&keep.render].last_ms) + 1;
        let mut decisions: Vec<_> = self
            .keeps
            .iter()
            .map(|keep| keep.decision(target, at_ms(keep)))
            .collect();
        for item in items.into_values() {
            decisions.extend(item.mark(snapshot, target));
            decisions.extend(item.verdicts);
        }
        decisions.sort_by_cached_key(|it| (it.order(), it.id()));
        decisions
    }
}

impl Item<'_> {
    /// The one decision that has the effect of its marks.
    fn mark(&self, snapshot: &Snapshot, target: &str) -> Option<Decision> {
        let highest = |is_wanted: &dyn Fn(TakeState, Option<Mark>) -> bool| {
            let takes = self
                .takes
                .iter()
                .filter(|(_, state, mark)| is_wanted(*state, *mark));
            takes.map(|it| it.0).max_by_key(|take| take.number)
        };
        let is_marked = |mark| mark == Some(Mark::Marked);
        let last = highest(&|_, _| true)?;
        // Several marks may have been made with no verdict or dated claim between them.
        let at_ms = self.last_ms + 2 * u64::from(last.number);
        let free_good = highest(&|state, mark| state == TakeState::Done && !is_marked(mark));
        let Some(marked) = highest(&|_, mark| is_marked(mark)).filter(|_| free_good.is_none())
        else {
            // It asks for nothing. This keeps an older backup from marking it again.
            let take = highest(&|_, mark| mark == Some(Mark::TakenBack))?;
            let settle = on_take(snapshot, take, Kind::Settle, target, at_ms + 1);
            // On no row, so that it ends no row's keep.
            return Some(Decision {
                row: String::new(),
                ..settle
            });
        };
        let has_unmarked = highest(&|_, mark| !is_marked(mark)).is_some();
        let good = highest(&|state, _| state == TakeState::Done);
        let asks = Some(Ask {
            after: marked.number.min(last.number - u32::from(has_unmarked)),
            after_good: good.map_or(0, |take| take.number),
        });
        // Clearing a rejection also takes back the mark that came with it.
        let is_on_good = |it: &&Decision| good.is_some_and(|good| it.take.number == good.number);
        let rejection = self
            .verdicts
            .iter()
            .filter(is_on_good)
            .find(|it| it.kind == Kind::Reject);
        let mark = match (rejection, good) {
            (Some(rejection), _) => rejection.clone().with_order(at_ms),
            (None, Some(good)) => on_take(snapshot, good, Kind::Redo, target, at_ms),
            (None, None) => on_take(snapshot, marked, Kind::Retry, target, at_ms),
        };
        Some(Decision {
            asks,
            row: String::new(),
            ..mark
        })
    }
}

impl Reader<'_> {
    /// The decisions of a ledger of format 1 or 2, which is read without being changed.
    pub(crate) fn older_decisions(&mut self, target: &str) -> Result<Vec<Decision>> {
        let scope = values![self.scope];
        let sql =
            "SELECT fingerprint, number, is_marked FROM takes WHERE scope = ?1 AND is_marked > 0";
        let marks = self.driver.all(sql, &scope, |row| {
            Ok(((row.next()?, row.next()?), row.next()?))
        })?;
        let sql = "SELECT row_id, item, render FROM keeps WHERE scope = ?1";
        let keeps = self.driver.all(sql, &scope, |row| {
            Ok(Keep {
                row_id: row.next()?,
                item: row.next()?,
                render: row.next()?,
            })
        })?;
        let sql = "SELECT fingerprint, take, verdict, reason, at_ms FROM verdicts WHERE scope = ?1";
        let verdicts = self.since_format(2, sql, |row| {
            Ok(Verdict {
                item: row.next()?,
                take: row.next()?,
                verdict: row.next()?,
                reason: row.next()?,
                at_ms: row.next()?,
            })
        })?;
        if marks.is_empty() && keeps.is_empty() && verdicts.is_empty() {
            return Ok(Vec::new());
        }
        let records = OlderRecords {
            marks: marks.into_iter().collect(),
            states: None,
            keeps,
            verdicts,
        };
        Ok(records.into_decisions(&self.own_work(None)?, target))
    }
}

/// Upgrades a ledger's tables by `upgrade`, and keeps its decisions, which SQL alone cannot make.
pub(crate) fn carry_over<D: Driver>(
    driver: &mut D,
    upgrade: impl FnOnce(&mut D) -> Result<()>,
) -> Result<()> {
    let mut carried = Vec::new();
    if (1..3).contains(&driver.version()) {
        for (scope, _) in reader::scopes(driver)? {
            let mut reader = Reader::new(driver, &scope)?;
            carried.push((reader.scope, reader.older_decisions(&scope.target)?));
        }
    }
    upgrade(driver)?;
    for (scope, decisions) in carried {
        records::add_decisions(&mut Reader { driver, scope }, &decisions)?;
    }
    Ok(())
}

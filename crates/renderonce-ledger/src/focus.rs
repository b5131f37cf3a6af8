//! Reading only what the ledger has on a few rows, in a time that does not depend on its size.
//!
//! The queries here name no scope, so that each can use only the index that was made for it.

use std::sync::Arc;

use renderonce_base::{Result, Scope};
use renderonce_keys::{Fingerprint, IdempotencyKey};

use crate::driver::{Driver, values};
use crate::found::Found;
use crate::model::{
    Alias, Change, Decision, DecisionId, NewTake, Snapshot, Step, Submission, stale,
};
use crate::reader::{self, Reader};
use crate::{Access, Ledger, fault};

/// What a focused ledger reads about.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// With each come the items that it has had.
    pub row_ids: Vec<String>,
    pub items: Vec<Fingerprint>,
    /// Submissions that may have no take, such as refused ones.
    pub keys: Vec<IdempotencyKey>,
    /// With this, a claim is stale if one of the rows has a take of an item that is not among these.
    pub known_items: Option<Vec<Fingerprint>>,
}

/// An id can be longer than PostgreSQL will index, so only its start is.
macro_rules! of_row {
    ($select:literal) => {
        concat!(
            $select,
            " WHERE substr(row_id, 1, 200) = substr(?1, 1, 200) AND row_id = ?1"
        )
    };
}

impl Focus {
    /// Holds `changes`, which have just been written, against `known_items`.
    pub(crate) fn check(
        &self,
        driver: &mut dyn Driver,
        scope: &Scope,
        changes: &[Change],
    ) -> Result<()> {
        let claims = changes
            .iter()
            .any(|it| matches!(it, Change::Step(_, Step::Claim(_))));
        let Some(known) = self.known_items.as_ref().filter(|_| claims) else {
            return Ok(());
        };
        let Reader { driver, scope } = Reader::new(driver, scope)?;
        for id in &self.row_ids {
            let sql = of_row!("SELECT scope, fingerprint FROM takes");
            let items = driver.all(sql, &values![id], |row| Ok((row.next()?, row.next()?)))?;
            if items
                .iter()
                .any(|it: &(i64, Fingerprint)| it.0 == scope && !known.contains(&it.1))
            {
                return Err(stale(format!(
                    "the row `{id:.60}` has just got another item"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn find(&self, driver: &mut dyn Driver, own: &Scope) -> Result<Found> {
        let sql = "SELECT id FROM scopes WHERE campaign = ?1";
        let scopes: Vec<i64> = driver.all(sql, &values![&own.campaign], |row| row.next())?;
        let mut found = Found::default();
        found.items.extend(&self.items);
        for id in &self.row_ids {
            for sql in [
                of_row!("SELECT scope, fingerprint FROM takes"),
                of_row!("SELECT scope, item FROM decisions"),
            ] {
                let items = driver.all(sql, &values![id], |row| Ok((row.next()?, row.next()?)))?;
                let own = items
                    .into_iter()
                    .filter(|it: &(i64, Fingerprint)| scopes.contains(&it.0));
                found.items.extend(own.map(|(_, item)| item));
            }
            let sql = of_row!("SELECT scope, number, item FROM aliases");
            driver.query(sql, &values![id], &mut |row| {
                let (place, item): ((i64, i64), _) = ((row.next()?, row.next()?), row.next()?);
                if scopes.contains(&place.0) {
                    found.items.insert(item);
                    let row_id = id.clone();
                    found.aliases.insert(place, Alias { row_id, item });
                }
                Ok(())
            })?;
        }

        let mut unvisited = Vec::from_iter(found.items.iter().copied());
        while let Some(item) = unvisited.pop() {
            let sql = "SELECT scope, submission FROM takes WHERE fingerprint = ?1";
            let places = driver.all(sql, &values![&item], |row| Ok((row.next()?, row.next()?)))?;
            let own = places
                .into_iter()
                .filter(|it: &(i64, i64)| scopes.contains(&it.0));
            found.submissions.extend(own);

            let sql = "SELECT scope, number, id, decision FROM decisions WHERE item = ?1
                UNION ALL SELECT scope, number, id, decision FROM decisions
                WHERE take_item = ?1 AND take_item <> item";
            driver.query(sql, &values![&item], &mut |row| {
                let place: (i64, i64) = (row.next()?, row.next()?);
                if scopes.contains(&place.0) {
                    let id = DecisionId(row.next::<i64>()?.to_be_bytes());
                    let decision: Decision =
                        serde_json::from_slice(row.next()?).map_err(fault::damaged)?;
                    // A row may keep the render of another item.
                    let kept = decision.take.item;
                    unvisited.extend(found.items.insert(kept).then_some(kept));
                    found.decisions.insert(place, (id, decision));
                }
                Ok(())
            })?;
        }

        for key in &self.keys {
            let mut reader = Reader::new(driver, own)?;
            let number = reader.submission(key)?.map(|(number, _)| number);
            found
                .submissions
                .extend(number.map(|number| (reader.scope, number)));
        }
        Ok(found)
    }
}

impl Ledger {
    /// From now on a snapshot holds only the submissions, aliases and decisions that bear on
    /// `focus`. Endings, facts and published files are then read for the last snapshot alone, and
    /// the decisions file and the receipts are not read at all. `None` reads everything again.
    pub fn focus_on(&mut self, focus: Option<Focus>) {
        self.focus = focus.map(|focus| (focus, Arc::default()));
    }

    /// What the focus led to in the last snapshot. `None` without a focus.
    pub(crate) fn found(&self) -> Option<Arc<Found>> {
        self.focus.as_ref().map(|(_, found)| found.clone())
    }

    pub fn snapshot(&mut self, scope: &Scope) -> Result<Snapshot> {
        let focus = self.focus.as_ref().map(|(focus, _)| focus.clone());
        let (snapshot, found) = self.transaction(Access::Read, |driver| {
            let found = focus
                .as_ref()
                .map(|it| it.find(driver, scope))
                .transpose()?;
            Ok((reader::snapshot(driver, scope, found.as_ref())?, found))
        })?;
        self.focus = focus.zip(found.map(Arc::new));
        Ok(snapshot)
    }

    /// Whether a submission has this key, be it sent or not.
    pub fn has_key(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<bool> {
        self.read(scope, |reader| Ok(reader.submission(key)?.is_some()))
    }

    /// The positions of those of `takes` whose item and number another submission has claimed, or
    /// that a [rival](Self::watch_for_rivals) has overtaken.
    pub fn taken(&mut self, scope: &Scope, takes: &[NewTake]) -> Result<Vec<u32>> {
        let is_overtaken = |take| self.rivals.as_ref().is_some_and(|it| it.overtake(take));
        let overtaken: Vec<bool> = takes.iter().map(is_overtaken).collect();
        self.read(scope, |reader| {
            let sql = "SELECT scope FROM takes WHERE fingerprint = ?1 AND number = ?2";
            let mut positions = Vec::new();
            for (take, &is_overtaken) in takes.iter().zip(&overtaken) {
                let place = values![&take.fingerprint, take.number];
                let scopes: Vec<i64> = reader.driver.all(sql, &place, |row| row.next())?;
                let is_taken = is_overtaken || scopes.contains(&reader.scope);
                positions.extend(is_taken.then_some(take.position));
            }
            Ok(positions)
        })
    }

    /// The submissions with a send that has no answer.
    pub fn unanswered(&mut self, scope: &Scope) -> Result<Vec<Submission>> {
        self.read(scope, |reader| reader.unanswered())
    }

    /// The submissions of single renders that are queued, in doubt or running, oldest first.
    pub fn open_singles(&mut self, scope: &Scope) -> Result<Vec<Submission>> {
        self.read(scope, |reader| reader.open_singles())
    }

    /// How many items the service has accepted under a campaign's name. It falls only if work has
    /// been lost, moved or sent again by hand.
    pub fn accepted(&mut self, campaign: &str) -> Result<u64> {
        let scopes = self.transaction(Access::Read, reader::scopes)?.into_iter();
        Ok(scopes
            .filter(|it| it.0.campaign == campaign)
            .map(|it| it.1)
            .sum())
    }
}

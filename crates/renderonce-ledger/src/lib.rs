//! The ledger: the database of submissions and takes, as a set of operations. Their logic and
//! SQL are written once, over a small driver for SQLite or PostgreSQL.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod backup;
mod budget;
mod decisions_file;
mod driver;
mod fault;
mod files;
mod focus;
mod found;
pub mod history;
mod import;
mod lines;
mod location;
pub mod model;
mod money;
mod older;
mod pool;
mod postgres;
mod reader;
pub mod receipts;
mod records;
mod rivals;
mod rows;
mod schema;
mod sqlite;
mod steps;
#[cfg(test)]
mod tests;
mod writer;

use renderonce_base::system::Waits;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_keys::IdempotencyKey;

pub use self::backup::{Backup, export, import, is_backup};
pub use self::decisions_file::has_decisions;
pub use self::driver::Access;
use self::driver::{Driver, values};
pub use self::files::{Files, Stamp, stamp};
pub use self::focus::Focus;
pub use self::lines::has_records;
pub use self::location::{Location, in_memory};
pub use self::money::{Spent, Unsettled};
pub use self::pool::Pool;
use self::reader::{ALL, InOrder, Reader};
use crate::model::{
    Change, Decision, DecisionId, Ending, Payload, Proof, Published, SANDBOX, Submission, stale,
};

/// One connection to a ledger.
pub struct Ledger {
    driver: Box<dyn Driver>,
    /// What messages call it.
    name: String,
    access: Access,
    waits: Waits,
    files: Option<Files>,
    rivals: Option<rivals::Rivals>,
    focus: Option<(Focus, std::sync::Arc<found::Found>)>,
    /// Called before each write with no changes, and after it with those that were made.
    pub around_writes: Option<WriteHook>,
}

type WriteHook = Box<dyn FnMut(&[Change]) -> Result<()> + Send>;

impl Ledger {
    /// Tries to become the one runner of `campaign`, until this is dropped or the process dies.
    pub fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        self.allow(Access::Write)?;
        let _wait = self.waits.begin("the ledger");
        self.driver.try_lock(campaign)
    }

    /// The service that first accepted work from this ledger.
    pub fn origin(&mut self) -> Result<Option<String>> {
        self.transaction(Access::Read, reader::origin)
    }

    /// Ids and keys mean nothing at another service, and its renders are not these.
    pub fn check_origin(&mut self, origin: &str) -> Result<()> {
        let Some(own) = self.origin()?.filter(|own| own != origin) else {
            return Ok(());
        };
        let (hint, action) = match own == SANDBOX {
            true => ("its renders are the sandbox's", Action::UseSandbox),
            false => (
                "each service needs a ledger of its own",
                Action::NameService,
            ),
        };
        let message = format!("the ledger belongs to the service at {own}, not to {origin}");
        Err(Error::new(ErrorKind::Storage, "other_origin", message)
            .with_hint(hint)
            .offering([action, Action::NameLedger]))
    }

    /// Every scope, with how many items the service has accepted for it.
    pub fn scopes(&mut self) -> Result<Vec<(Scope, u64)>> {
        self.transaction(Access::Read, reader::scopes)
    }

    /// The scope of each target that a campaign has had.
    pub fn scopes_of(&mut self, campaign: &str) -> Result<Vec<Scope>> {
        let scopes = self.scopes()?.into_iter().map(|(scope, _)| scope);
        Ok(scopes.filter(|scope| scope.campaign == campaign).collect())
    }

    /// As in a [`Snapshot`](model::Snapshot).
    pub fn submissions(&mut self, scope: &Scope) -> Result<Vec<Submission>> {
        let all = self.read(scope, |reader| reader.submissions(&ALL))?;
        let all = all.into_iter().map(|(_, submission)| submission);
        Ok(all.filter(|submission| !submission.is_unsent()).collect())
    }

    /// The decisions that were stored under `scope` after the one with this number, each with its own.
    pub fn decisions_after(
        &mut self,
        scope: &Scope,
        number: i64,
    ) -> Result<Vec<(i64, DecisionId, Decision)>> {
        self.read(scope, |reader| {
            reader.decisions_after(number, &scope.target)
        })
    }

    /// The number of the last decision that was stored under `scope`, or 0.
    pub fn last_decision_number(&mut self, scope: &Scope) -> Result<i64> {
        self.read(scope, |reader| reader.last_decision_number())
    }

    /// What [`Change::ListJobs`] last stored.
    pub fn listed_jobs(&mut self, scope: &Scope) -> Result<Option<String>> {
        let sql = "SELECT listed_jobs FROM scopes WHERE id = ?1";
        self.read(scope, |reader| {
            Ok(reader
                .since_format(3, sql, |row| row.next())?
                .pop()
                .flatten())
        })
    }

    /// Reads the whole database, so that damage shows before money is spent, and not when the result
    /// is to be stored.
    pub fn check_whole(&mut self) -> Result<()> {
        self.transaction(Access::Read, |driver| driver.check_whole())
    }

    /// Fails if the bytes are not those that were claimed under this key.
    pub fn payload(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<Payload> {
        self.read(scope, |reader| {
            let Some((number, _)) = reader.submission(key)? else {
                return Err(stale(format!("it has no submission `{key}`")));
            };
            reader.payload(number, key)
        })
    }

    /// Visits every ending in the order of a snapshot's takes, each with its submission's key.
    pub fn endings(&mut self, scope: &Scope, mut visit: impl FnMut(&str, Ending)) -> Result<()> {
        let found = self.found();
        self.read(scope, |reader| {
            for numbers in reader.ranges(found.as_deref()) {
                let sql = "SELECT number, key FROM submissions
                WHERE scope = ?1 AND number BETWEEN ?2 AND ?3 ORDER BY number";
                let range = values![reader.scope, *numbers.start(), *numbers.end()];
                let mut keys: Vec<(i64, IdempotencyKey)> =
                    reader
                        .driver
                        .all(sql, &range, |row| Ok((row.next()?, row.next()?)))?;
                let mut keys = InOrder(&mut keys);
                reader.endings(&numbers, |number, ending| {
                    visit(keys.get(number)?.as_str(), ending);
                    Ok(())
                })?;
            }
            Ok(())
        })
    }

    /// The endings at these positions of the submissions with these keys, where there are any.
    pub fn endings_at(
        &mut self,
        scope: &Scope,
        places: &[(&IdempotencyKey, u32)],
    ) -> Result<Vec<Option<Ending>>> {
        self.read(scope, |reader| {
            let mut endings = vec![None; places.len()];
            for (&(key, position), found) in places.iter().zip(&mut endings) {
                if let Some((number, _)) = reader.submission(key)? {
                    reader.endings_at(&(number..=number), position..=position, |_, ending| {
                        *found = Some(ending);
                        Ok(())
                    })?;
                }
            }
            Ok(endings)
        })
    }

    /// The endings of one submission, by position.
    pub fn endings_of(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<Vec<Ending>> {
        self.read(scope, |reader| {
            let mut endings = Vec::new();
            if let Some((number, _)) = reader.submission(key)? {
                reader.endings(&(number..=number), |_, ending| {
                    endings.push(ending);
                    Ok(())
                })?;
            }
            Ok(endings)
        })
    }

    /// What has been charged since a time, in milliseconds since 1970. 0 is for all of it.
    pub fn spent(&mut self, scope: &Scope, since_ms: u64) -> Result<Spent> {
        self.read(scope, |reader| reader.spent(since_ms))
    }

    /// The submissions that may yet be charged, or whose charge is not known.
    pub fn unsettled(&mut self, scope: &Scope) -> Result<Vec<Unsettled>> {
        self.read(scope, |reader| reader.unsettled())
    }

    pub fn proofs(&mut self, scope: &Scope) -> Result<Vec<Proof>> {
        self.read(scope, |reader| reader.proofs())
    }

    /// The newest submission with a charge above zero, and that charge.
    pub fn last_charge(
        &mut self,
        scope: &Scope,
    ) -> Result<Option<(IdempotencyKey, renderonce_sume::Usd)>> {
        self.read(scope, |reader| reader.last_charge())
    }

    pub fn published(&mut self, scope: &Scope) -> Result<Vec<Published>> {
        let found = self.found();
        self.read(scope, |reader| reader.published(found.as_deref()))
    }

    pub fn upload_url(&mut self, sha256: &str) -> Result<Option<String>> {
        self.transaction(Access::Read, |driver| {
            let sql = "SELECT url FROM uploads WHERE sha256 = ?1";
            driver.find(sql, &values![sha256], |row| row.next())
        })
    }

    /// Makes all of `changes`, in order and durably, or none.
    ///
    /// Their lines go to the files just before the commit. A decision is stored in both places or in
    /// neither. The ledger must get an id even if its receipt cannot be written, so that error comes
    /// after the commit, and before anything more is sent.
    pub fn apply(&mut self, scope: &Scope, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.hook(&[])?;
        let (files, mut decisions, mut receipts) = (self.files.clone(), None, Ok(()));
        let focus = self.focus.as_ref().map(|(focus, _)| focus.clone());
        let mut rivals = self.rivals.take();
        let stored = self.transaction(Access::Write, |driver| {
            let lines = steps::apply(driver, scope, changes, files.is_some())?;
            if let Some(rivals) = &mut rivals {
                rivals.check(driver, scope, changes)?;
            }
            if let Some(focus) = &focus {
                focus.check(driver, scope, changes)?;
            }
            if let Some(files) = &files {
                decisions = files.append_decisions(&scope.campaign, changes)?;
                // Only a chunk's line before its send cannot be had again from the service or the ledger.
                let is_irreplaceable = lines
                    .iter()
                    .any(|it| it.submission_id.is_none() && it.names_items());
                receipts = lines::append(&files.receipts[0], &lines).and_then(|it| {
                    it.filter(|_| is_irreplaceable)
                        .map_or(Ok(()), lines::Appended::sync)
                });
                let facts = changes.iter().filter_map(|it| match it {
                    Change::Fact(fact) => Some(fact.clone()),
                    _ => None,
                });
                receipts = receipts
                    .clone()
                    .and_then(|()| files.append_facts(&scope.campaign, facts).map(drop));
            }
            Ok(())
        });
        self.rivals = rivals;
        if let Some(decisions) = decisions.filter(|_| stored.is_err()) {
            decisions.take_back();
        }
        stored?;
        self.hook(changes)?;
        receipts
    }

    fn hook(&mut self, changes: &[Change]) -> Result<()> {
        self.around_writes
            .as_mut()
            .map_or(Ok(()), |hook| hook(changes))
    }

    /// Gives every scope of the campaign `old` the name `new`.
    pub fn rename(&mut self, old: &str, new: &str) -> Result<()> {
        self.transaction(Access::Write, |driver| writer::rename(driver, old, new))
    }

    /// Does all of `work` or none.
    fn transaction<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut dyn Driver) -> Result<T>,
    ) -> Result<T> {
        self.allow(access)?;
        let _wait = self.waits.begin("the ledger");
        let driver = &mut *self.driver;
        let outcome = driver.begin(access).and_then(|()| {
            // A later release may have upgraded it since it was opened.
            schema::check(driver.version(), &self.name)?;
            let value = work(driver)?;
            if access == Access::Write {
                // So a runner that has lost its lock cannot count a send, and sends nothing more.
                driver.check_locks()?;
            }
            driver.commit()?;
            Ok(value)
        });
        outcome.map_err(|error| {
            driver.rollback();
            fault::locate(error, &self.name)
        })
    }

    fn read<T>(&mut self, scope: &Scope, work: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        self.transaction(Access::Read, |driver| {
            work(&mut Reader::new(driver, scope)?)
        })
    }

    fn allow(&self, access: Access) -> Result<()> {
        if (self.access, access) == (Access::Read, Access::Write) {
            let message = format!("the ledger {} was opened only to be read", self.name);
            return Err(fault::storage(
                message,
                "this is a bug in renderonce: please report it",
            ));
        }
        Ok(())
    }
}

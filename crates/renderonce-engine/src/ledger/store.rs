//! The ledger's operations, over any driver.

use renderonce_keys::IdempotencyKey;

use super::driver::{Driver, values};
use super::reader::{self, ALL, InOrder, Reader};
use super::{
    Access, Change, Ending, Ledger, Payload, Scope, Snapshot, Spent, Submission, fault, rows, steps,
};
use crate::error::Result;

pub(super) struct Store {
    pub(super) driver: Box<dyn Driver>,
    /// What messages call it.
    pub(super) name: String,
    pub(super) access: Access,
}

impl Store {
    /// Does all of `work` or none.
    pub(super) fn transaction<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut dyn Driver) -> Result<T>,
    ) -> Result<T> {
        self.allow(access)?;
        let driver = &mut *self.driver;
        let outcome = driver.begin(access).and_then(|()| {
            let value = work(driver)?;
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

impl Ledger for Store {
    fn try_lock(&mut self, campaign: &str) -> Result<bool> {
        self.allow(Access::Write)?;
        self.driver.try_lock(campaign)
    }

    fn origin(&mut self) -> Result<Option<String>> {
        self.transaction(Access::Read, reader::origin)
    }

    fn scopes(&mut self) -> Result<Vec<(Scope, u64)>> {
        self.transaction(Access::Read, reader::scopes)
    }

    fn submissions(&mut self, scope: &Scope) -> Result<Vec<Submission>> {
        let all = self
            .read(scope, |reader| reader.submissions(&ALL))?
            .into_iter();
        Ok(all
            .map(|(_, submission)| submission)
            .filter(|it| !rows::is_unsent(it))
            .collect())
    }

    fn snapshot(&mut self, scope: &Scope) -> Result<Snapshot> {
        self.read(scope, |reader| reader.snapshot())
    }

    fn payload(&mut self, scope: &Scope, key: &IdempotencyKey) -> Result<Payload> {
        self.read(scope, |reader| {
            let Some((number, _)) = reader.submission(key)? else {
                return Err(fault::stale(format!("it has no submission `{key}`")));
            };
            let payload = reader.driver.find(
                "SELECT digest, route, body FROM payloads WHERE scope = ?1 AND submission = ?2",
                &values![reader.scope, number],
                |row| rows::payload(row, key),
            )?;
            payload.ok_or_else(|| fault::damaged(format!("the body of `{key}` is missing")))
        })
    }

    fn endings(
        &mut self,
        scope: &Scope,
        key: Option<&IdempotencyKey>,
        visit: &mut dyn FnMut(&str, Ending),
    ) -> Result<()> {
        self.read(scope, |reader| {
            let sql = "SELECT number, key FROM submissions WHERE scope = ?1 ORDER BY number";
            let mut keys: Vec<(i64, IdempotencyKey)> = match key {
                Some(key) => Vec::from_iter(reader.submission(key)?.map(|(at, it)| (at, it.key))),
                None => {
                    let scope = values![reader.scope];
                    reader
                        .driver
                        .all(sql, &scope, |row| Ok((row.next()?, row.next()?)))?
                }
            };
            let (Some(first), Some(last)) = (keys.first(), keys.last()) else {
                return Ok(());
            };
            let numbers = first.0..=last.0;
            let mut keys = InOrder(&mut keys);
            reader.endings(&numbers, |number, ending| {
                visit(keys.get(number)?.as_str(), ending);
                Ok(())
            })
        })
    }

    fn spent(&mut self, scope: &Scope) -> Result<Spent> {
        self.read(scope, |reader| reader.spent())
    }

    fn upload_url(&mut self, sha256: &str) -> Result<Option<String>> {
        self.transaction(Access::Read, |driver| {
            let sql = "SELECT url FROM uploads WHERE sha256 = ?1";
            driver.find(sql, &values![sha256], |row| row.next())
        })
    }

    fn apply(&mut self, scope: &Scope, changes: &[Change]) -> Result<()> {
        self.transaction(Access::Write, |driver| steps::apply(driver, scope, changes))
    }
}

//! Single renders that overtake a run. One may bring a row's photo under another token than the
//! run's catalog has, and then their items differ, and their claims would not clash.

use hashbrown::HashMap;
use renderonce_base::{Result, Scope};
use renderonce_keys::Fingerprint;

use crate::driver::{Driver, Row, values};
use crate::model::{Change, NewTake, Step, stale};
use crate::reader::Reader;
use crate::{Access, Ledger};

#[derive(Default)]
pub(crate) struct Rivals {
    /// The submissions up to this number have been looked at.
    after: i64,
    /// By row id, the item that a single render has claimed.
    items: HashMap<String, Fingerprint>,
}

impl Rivals {
    pub(crate) fn overtake(&self, take: &NewTake) -> bool {
        let rival = self.items.get(&take.row_id);
        rival.is_some_and(|item| *item != take.fingerprint)
    }

    /// Fails if `changes`, which have just been written, claim a row that is overtaken.
    pub(crate) fn check(
        &mut self,
        driver: &mut dyn Driver,
        scope: &Scope,
        changes: &[Change],
    ) -> Result<()> {
        let claims = changes.iter().filter_map(|change| match change {
            Change::Step(_, Step::Claim(claim)) => Some(&claim.takes),
            _ => None,
        });
        let mut takes = claims.flatten().peekable();
        if takes.peek().is_none() {
            return Ok(());
        }
        let reader = &mut Reader::new(driver, scope)?;
        let sql = "SELECT takes.row_id, takes.fingerprint FROM submissions CROSS JOIN takes
            WHERE submissions.scope = ?1 AND submissions.number > ?2 AND submissions.is_single = 1
            AND takes.scope = ?1 AND takes.submission = submissions.number";
        let since = values![reader.scope, self.after];
        let read = |row: &mut Row| Ok((row.next()?, row.next()?));
        let rivals: Vec<(String, Fingerprint)> = reader.driver.all(sql, &since, read)?;
        self.items.extend(rivals);
        self.after = last_lasting_number(reader)?;
        match takes.find(|take| self.overtake(take)) {
            Some(take) => Err(stale(format!(
                "the row `{:.60}` has just got another item",
                take.row_id
            ))),
            None => Ok(()),
        }
    }
}

/// A submission that is only claimed may be withdrawn, and its number given out again.
fn last_lasting_number(reader: &mut Reader<'_>) -> Result<i64> {
    let sql = "SELECT number FROM submissions WHERE scope = ?1 AND state <> 0
        ORDER BY number DESC LIMIT 1";
    let numbers = reader
        .driver
        .all(sql, &values![reader.scope], |row| row.next())?;
    Ok(numbers.first().copied().unwrap_or(-1))
}

impl Ledger {
    /// From now on a claim is stale, and its take [`taken`](Self::taken), if a single render has
    /// since claimed another item for its row.
    pub fn watch_for_rivals(&mut self, scope: &Scope) -> Result<()> {
        let after = self.transaction(Access::Read, |driver| {
            last_lasting_number(&mut Reader::new(driver, scope)?)
        })?;
        self.rivals = Some(Rivals {
            after,
            ..Rivals::default()
        });
        Ok(())
    }

    pub fn ignore_rivals(&mut self) {
        self.rivals = None;
    }
}

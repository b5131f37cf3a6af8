//! The queries.

use std::ops::RangeInclusive;

use renderonce_base::{Result, Scope};
use renderonce_keys::IdempotencyKey;

use super::driver::{Driver, Row, values};
use super::fault;
use super::rows::{self, Mark, TakeRow};
use crate::model::{Ending, Snapshot, Submission, SubmissionIndex, Take};

/// A query whose last columns came with format 2. A ledger of format 1, which is read without
/// being changed, gives the nulls in their place.
macro_rules! select {
    ($reader:expr, $old:literal, $new:literal or $nulls:literal, $rest:expr) => {
        match $reader.is_format_1() {
            true => concat!("SELECT ", $old, ", ", $nulls, " ", $rest),
            false => concat!("SELECT ", $old, ", ", $new, " ", $rest),
        }
    };
}

/// Selects what [`rows::submission`] reads.
macro_rules! select_submissions {
    ($reader:expr, $rest:literal) => {
        select!(
            $reader,
            "number, key, state, items, unanswered, first_send_ms, first_sender, is_unreadable,
                service_id, status_route, error",
            "claimed_ms, settings, quote_micros"
                or "CAST(NULL AS BIGINT), CAST(NULL AS BIGINT), CAST(NULL AS BIGINT)",
            concat!("FROM submissions ", $rest)
        )
    };
}

/// The numbers of all submissions.
pub(super) const ALL: RangeInclusive<i64> = 0..=i64::MAX;

pub(super) fn origin(driver: &mut dyn Driver) -> Result<Option<String>> {
    let sql = match driver.version() {
        1 => "SELECT origin FROM ledger",
        _ => "SELECT service FROM ledger",
    };
    let origin = driver.find(sql, &[], |row| row.next())?;
    origin.ok_or_else(|| fault::damaged("its table `ledger` is empty"))
}

pub(super) fn scopes(driver: &mut dyn Driver) -> Result<Vec<(Scope, u64)>> {
    let sql = "SELECT campaign, target, accepted FROM scopes ORDER BY campaign, target";
    driver.all(sql, &[], |row| {
        Ok((
            Scope {
                campaign: row.next()?,
                target: row.next()?,
            },
            row.next()?,
        ))
    })
}

/// One scope, inside a transaction.
pub(super) struct Reader<'a> {
    pub(super) driver: &'a mut dyn Driver,
    pub(super) scope: i64,
}

impl<'a> Reader<'a> {
    /// The id of a scope that the ledger lacks. It matches no row.
    pub(super) const ABSENT: i64 = 0;

    pub(super) fn new(driver: &'a mut dyn Driver, scope: &Scope) -> Result<Self> {
        let sql = "SELECT id FROM scopes WHERE campaign = ?1 AND target = ?2";
        let id = driver.find(sql, &values![&scope.campaign, &scope.target], |row| {
            row.next()
        })?;
        Ok(Self {
            driver,
            scope: id.unwrap_or(Self::ABSENT),
        })
    }

    pub(super) fn is_format_1(&self) -> bool {
        self.driver.version() == 1
    }

    /// The scope's rows of a table that format 1 lacks.
    pub(super) fn new_in_format_2<T>(
        &mut self,
        sql: &'static str,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        match self.is_format_1() {
            true => Ok(Vec::new()),
            false => self.driver.all(sql, &values![self.scope], read),
        }
    }

    pub(super) fn submission(&mut self, key: &IdempotencyKey) -> Result<Option<(i64, Submission)>> {
        let sql = select_submissions!(self, "WHERE key = ?1 AND scope = ?2");
        self.driver
            .find(sql, &values![key, self.scope], rows::submission)
    }

    /// With their numbers, and the unsent ones too.
    pub(super) fn submissions(
        &mut self,
        numbers: &RangeInclusive<i64>,
    ) -> Result<Vec<(i64, Submission)>> {
        let sql = select_submissions!(
            self,
            "WHERE scope = ?1 AND number BETWEEN ?2 AND ?3 ORDER BY number"
        );
        let range = values![self.scope, *numbers.start(), *numbers.end()];
        self.driver.all(sql, &range, rows::submission)
    }

    pub(super) fn last_number(&mut self) -> Result<i64> {
        let sql = "SELECT number FROM submissions WHERE scope = ?1 ORDER BY number DESC LIMIT 1";
        Ok(self
            .driver
            .find(sql, &values![self.scope], |row| row.next())?
            .unwrap_or(0))
    }

    pub(super) fn takes(
        &mut self,
        numbers: &RangeInclusive<i64>,
        mut visit: impl FnMut(i64, TakeRow) -> Result<()>,
    ) -> Result<()> {
        self.driver.query(
            "SELECT submission, position, fingerprint, number, state, is_marked, row_id FROM takes
            WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3 ORDER BY submission, position",
            &values![self.scope, *numbers.start(), *numbers.end()],
            &mut |row| visit(row.next()?, TakeRow::read(row)?),
        )
    }

    pub(super) fn endings(
        &mut self,
        numbers: &RangeInclusive<i64>,
        mut visit: impl FnMut(i64, Ending) -> Result<()>,
    ) -> Result<()> {
        let sql = select!(
            self,
            "submission, position, state, cost_micros, is_cost_pending, run_id, error, artifacts",
            "charged_ms" or "CAST(NULL AS BIGINT)",
            "FROM endings WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3
            ORDER BY submission, position"
        );
        self.driver.query(
            sql,
            &values![self.scope, *numbers.start(), *numbers.end()],
            &mut |row| visit(row.next()?, rows::ending(row)?),
        )
    }

    pub(super) fn snapshot(&mut self) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        let mut indexes = Vec::new();
        let submissions = self.submissions(&ALL)?.into_iter();
        let mut sent = 0..;
        snapshot.submissions = submissions
            .filter_map(|(number, submission)| {
                let index = if submission.is_unsent() {
                    None
                } else {
                    sent.next().map(SubmissionIndex)
                };
                indexes.push((number, index));
                index.map(|_| submission)
            })
            .collect();

        let mut indexes = InOrder(&mut indexes);
        self.takes(&ALL, |number, take| {
            let Some(submission) = *indexes.get(number)? else {
                return Ok(());
            };
            let start = offset(&snapshot.row_ids)?;
            snapshot.row_ids.push_str(take.row_id);
            snapshot.takes.push(Take {
                fingerprint: take.fingerprint,
                number: take.number,
                submission,
                position: take.position,
                state: take.state,
                is_marked: take.mark == Mark::Marked,
                row_id: start..offset(&snapshot.row_ids)?,
            });
            Ok(())
        })?;
        snapshot.keeps = self.keeps()?;
        snapshot.aliases = self.aliases()?;
        snapshot.verdicts = self.verdicts()?;
        Ok(snapshot)
    }
}

fn offset(row_ids: &str) -> Result<u32> {
    row_ids.len().try_into().map_err(|_| {
        let message = "the row ids in this campaign's ledger are past the limit of 4 GiB";
        fault::storage(message, "split the campaign, or give its rows shorter ids")
    })
}

/// Joins rows to their submissions without a search, as both come by number.
pub(super) struct InOrder<'a, T>(pub(super) &'a mut [(i64, T)]);

impl<T> InOrder<'_, T> {
    #[inline]
    pub(super) fn get(&mut self, number: i64) -> Result<&mut T> {
        while self.0.first().is_some_and(|(first, _)| *first < number) {
            self.0.split_off_first_mut();
        }
        match self.0.first_mut() {
            Some((first, found)) if *first == number => Ok(found),
            _ => Err(fault::damaged(
                "it holds part of a submission that it lacks",
            )),
        }
    }
}

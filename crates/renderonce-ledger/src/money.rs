//! The queries about money: what was charged, what may yet be, and which prices are proven.

use std::collections::BTreeMap;

use renderonce_base::Result;
use renderonce_keys::IdempotencyKey;
use renderonce_sume::Usd;

use super::driver::values;
use super::reader::Reader;
use crate::model::{Proof, Settings, State, Submission};

/// What a scope has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    /// The sum of the endings' costs.
    pub captured: Usd,
    /// How many renders were completed with no cost known, whenever that was.
    pub unknown: u64,
}

/// A submission with renders whose charge is not in the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsettled {
    pub submission: Submission,
    /// How many have not ended.
    pub pending: u32,
    /// How many were completed with no cost known.
    pub uncharged: u32,
}

impl Unsettled {
    /// Whether its results or charges are still being asked for.
    pub fn is_open(&self) -> bool {
        !matches!(self.submission.state, State::Finished | State::Released)
    }
}

/// The endings that are done or empty, and have no cost.
macro_rules! uncharged {
    () => {
        "state IN (1, 5) AND cost_micros IS NULL"
    };
}

impl Reader<'_> {
    pub(super) fn spent(&mut self, since_ms: u64) -> Result<Spent> {
        // Summed in halves, because both databases fail on a sum that overflows.
        macro_rules! sum {
            ($is_counted:literal) => {
                concat!(
                    "SELECT CAST(COALESCE(SUM(cost_micros >> 32) FILTER (WHERE ",
                    $is_counted,
                    "), 0) AS BIGINT),
                    CAST(COALESCE(SUM(cost_micros & 4294967295) FILTER (WHERE ",
                    $is_counted,
                    "), 0) AS BIGINT),
                    COUNT(*) FILTER (WHERE ",
                    uncharged!(),
                    ") FROM endings WHERE scope = ?1"
                )
            };
        }
        // A charge with no time counts for as long as it may have been made in the period.
        let undated_ms = self.undated_until_ms()?.or(Some(since_ms));
        let (sql, values) = match self.is_format_1() {
            true => (sum!("TRUE"), &values![self.scope][..]),
            false => (
                sum!("COALESCE(charged_ms, ?3) >= ?2"),
                &values![self.scope, Some(since_ms), undated_ms][..],
            ),
        };
        let spent = self.driver.find(sql, values, |row| {
            let (high, low): (u64, u64) = (row.next()?, row.next()?);
            Ok(Spent {
                captured: Usd::from_micros(high.saturating_mul(1 << 32).saturating_add(low)),
                unknown: row.next()?,
            })
        })?;
        Ok(spent.unwrap_or_default())
    }

    /// The time by which the scope's undated charges had been made.
    pub(super) fn undated_until_ms(&mut self) -> Result<Option<u64>> {
        if self.is_format_1() {
            return Ok(None);
        }
        let sql = "SELECT undated_until_ms FROM scopes WHERE id = ?1";
        let found = self
            .driver
            .find(sql, &values![self.scope], |row| row.next())?;
        Ok(found.flatten())
    }

    pub(super) fn unsettled(&mut self) -> Result<Vec<Unsettled>> {
        let mut counts: BTreeMap<i64, [u32; 2]> = BTreeMap::new();
        let queries = [
            "SELECT submission, COUNT(*) FROM takes WHERE scope = ?1 AND state = 0
            GROUP BY submission",
            concat!(
                "SELECT submission, COUNT(*) FROM endings WHERE scope = ?1 AND ",
                uncharged!(),
                " GROUP BY submission"
            ),
        ];
        for (kind, sql) in queries.into_iter().enumerate() {
            self.driver.query(sql, &values![self.scope], &mut |row| {
                let counts = counts.entry(row.next()?).or_default();
                counts[kind] = row.next()?;
                Ok(())
            })?;
        }
        let unsettled = |(number, submission): (i64, Submission)| {
            let [pending, uncharged] = *counts.get(&number).filter(|_| !submission.is_unsent())?;
            Some(Unsettled {
                submission,
                pending,
                uncharged,
            })
        };
        let mut submissions = self.uncharged_submissions()?;
        submissions.sort_by_key(|(number, _)| *number);
        Ok(submissions.into_iter().filter_map(unsettled).collect())
    }

    pub(super) fn proofs(&mut self) -> Result<Vec<Proof>> {
        self.since_format(
            2,
            "SELECT settings, price_micros, at_ms FROM prices WHERE scope = ?1 ORDER BY settings",
            |row| {
                Ok(Proof {
                    settings: Settings(row.next()?),
                    price: Usd::from_micros(row.next()?),
                    at_ms: row.next()?,
                })
            },
        )
    }

    pub(super) fn last_charge(&mut self) -> Result<Option<(IdempotencyKey, Usd)>> {
        let charge: Option<(i64, u64)> = self.driver.find(
            "SELECT submission, cost_micros FROM endings
            WHERE scope = ?1 AND state = 1 AND cost_micros > 0
            ORDER BY submission DESC, position DESC LIMIT 1",
            &values![self.scope],
            |row| Ok((row.next()?, row.next()?)),
        )?;
        let Some((number, micros)) = charge else {
            return Ok(None);
        };
        let submission = self.submissions(&(number..=number))?.pop();
        Ok(submission.map(|(_, submission)| (submission.key, Usd::from_micros(micros))))
    }
}

//! The queries.

use std::ops::RangeInclusive;

use renderonce_base::{Result, Scope};
use renderonce_keys::IdempotencyKey;

use super::driver::{Driver, Row, values};
use super::fault;
use super::found::Found;
use super::rows::{self, TakeRow};
use crate::model::{Ending, Payload, Snapshot, Submission, SubmissionIndex, Take};

/// Selects what [`rows::submission`] reads. A ledger of an earlier format is read without being
/// changed, and gives stand-ins for the columns that it lacks.
macro_rules! select_submissions {
    ($reader:expr, $rest:literal) => {
        match $reader.driver.version() {
            1 => select_submissions!("CAST(NULL AS BIGINT), CAST(NULL AS BIGINT), CAST(NULL AS BIGINT)"; $rest),
            2 => select_submissions!("claimed_ms, settings, quote_micros"; $rest),
            _ => select_submissions!("claimed_ms, settings, quote_micros", "former_id, has_service_ids, lacks_body, is_single, holder, held_ms"; $rest),
        }
    };
    ($of_2:literal; $rest:literal) => {
        select_submissions!($of_2, "CAST(NULL AS BIGINT), CAST(0 AS BIGINT), CAST(0 AS BIGINT), CAST(0 AS BIGINT),
            CAST(NULL AS BIGINT), CAST(NULL AS BIGINT)"; $rest)
    };
    ($of_2:literal, $of_3:literal; $rest:literal) => {
        concat!(
            "SELECT number, key, state, items, unanswered, first_send_ms, first_sender,
                is_unreadable, service_id, status_route, error, ",
            $of_2, ", ", $of_3, " FROM submissions ", $rest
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

/// For each of a campaign's scopes, a number that changes whenever its work does. `None` in a
/// format that has none.
pub(super) fn revisions(driver: &mut dyn Driver, campaign: &str) -> Result<Option<Vec<i64>>> {
    let sql = "SELECT revision FROM scopes WHERE campaign = ?1 ORDER BY id";
    (driver.version() >= 3)
        .then(|| driver.all(sql, &values![campaign], |row| row.next()))
        .transpose()
}

/// The scope's own work, that of the campaign's other targets, and the decisions of them all.
pub(super) fn snapshot(
    driver: &mut dyn Driver,
    own: &Scope,
    found: Option<&Found>,
) -> Result<Snapshot> {
    let mut snapshot = Reader::new(driver, own)?.own_work(found)?;
    let mut others = Vec::new();
    for (scope, _) in scopes(driver)?
        .into_iter()
        .filter(|it| it.0.campaign == own.campaign)
    {
        let mut reader = Reader::new(driver, &scope)?;
        let mut decisions = match found {
            Some(found) => Found::of_scope(&found.decisions, reader.scope),
            None => reader
                .decisions_after(0, &scope.target)?
                .into_iter()
                .map(|(_, id, it)| (id, it))
                .collect(),
        };
        snapshot.decisions.append(&mut decisions);
        snapshot.wordings.extend(reader.wordings(&scope.target)?);
        if scope != *own {
            others.push((scope.target, reader.own_work(found)?));
        }
    }
    others.sort_by_key(|(_, work)| work.submissions.last().and_then(|it| it.claimed_ms));
    for (target, work) in others {
        let (first, id_start) = (
            snapshot.submissions.len() + snapshot.earlier.submissions.len(),
            offset(&snapshot.row_ids)?,
        );
        snapshot.row_ids.push_str(&work.row_ids);
        offset(&snapshot.row_ids)?;
        let earlier = &mut snapshot.earlier;
        earlier
            .targets
            .push((target, first..first + work.submissions.len()));
        earlier.submissions.extend(work.submissions);
        earlier.aliases.extend(work.aliases);
        earlier
            .takes
            .extend(work.takes.into_iter().map(|take| Take {
                submission: SubmissionIndex::new(first + take.submission.get()),
                row_id: id_start + take.row_id.start..id_start + take.row_id.end,
                ..take
            }));
    }
    Ok(snapshot)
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

    /// The scope's rows of a table that came with some format.
    pub(super) fn since_format<T>(
        &mut self,
        format: i64,
        sql: &'static str,
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        match self.driver.version() < format {
            true => Ok(Vec::new()),
            false => self.driver.all(sql, &values![self.scope], read),
        }
    }

    /// Fails if the bytes are not those that were claimed under this key.
    pub(super) fn payload(&mut self, number: i64, key: &IdempotencyKey) -> Result<Payload> {
        let payload = self.driver.find(
            "SELECT digest, route, body FROM payloads WHERE scope = ?1 AND submission = ?2",
            &values![self.scope, number],
            |row| rows::payload(row, key),
        )?;
        payload.ok_or_else(|| fault::damaged(format!("the body of `{key}` is missing")))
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

    /// Those with a take that has not ended, or an ending that has no cost yet.
    pub(super) fn uncharged_submissions(&mut self) -> Result<Vec<(i64, Submission)>> {
        let sql = select_submissions!(
            self,
            "JOIN (
                SELECT submission FROM takes WHERE scope = ?1 AND state = 0
                UNION SELECT submission FROM endings
                WHERE scope = ?1 AND state IN (1, 5) AND cost_micros IS NULL
            ) AS uncharged ON scope = ?1 AND number = uncharged.submission"
        );
        self.driver.all(sql, &values![self.scope], rows::submission)
    }

    pub(super) fn unanswered(&mut self) -> Result<Vec<Submission>> {
        let sql = select_submissions!(self, "WHERE scope = ?1 AND state = 0 AND unanswered > 0");
        self.driver.all(
            sql,
            &values![self.scope],
            |row| Ok(rows::submission(row)?.1),
        )
    }

    pub(super) fn open_singles(&mut self) -> Result<Vec<Submission>> {
        let sql = select_submissions!(
            self,
            "WHERE scope = ?1 AND is_single = 1 AND state IN (0, 1)"
        );
        let mut open = self.since_format(3, sql, rows::submission)?;
        open.sort_by_key(|(number, _)| *number);
        Ok(open.into_iter().map(|(_, it)| it).collect())
    }

    /// The numbers of the submissions that a focus has led to, or else of all.
    pub(super) fn ranges(&self, found: Option<&Found>) -> Vec<RangeInclusive<i64>> {
        found.map_or(vec![ALL], |it| {
            it.numbers(self.scope)
                .map(|number| number..=number)
                .collect()
        })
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
            "SELECT submission, position, fingerprint, number, state, row_id FROM takes
            WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3 ORDER BY submission, position",
            &values![self.scope, *numbers.start(), *numbers.end()],
            &mut |row| visit(row.next()?, TakeRow::read(row)?),
        )
    }

    pub(super) fn endings(
        &mut self,
        numbers: &RangeInclusive<i64>,
        visit: impl FnMut(i64, Ending) -> Result<()>,
    ) -> Result<()> {
        self.endings_at(numbers, 0..=i32::MAX as u32, visit)
    }

    pub(super) fn endings_at(
        &mut self,
        numbers: &RangeInclusive<i64>,
        positions: RangeInclusive<u32>,
        mut visit: impl FnMut(i64, Ending) -> Result<()>,
    ) -> Result<()> {
        macro_rules! select {
    ($charged_ms:literal) => {
        concat!(
            "SELECT submission, position, state, cost_micros, is_cost_pending, run_id, error,
                artifacts, ",
            $charged_ms,
            " FROM endings WHERE scope = ?1 AND submission BETWEEN ?2 AND ?3
            AND position BETWEEN ?4 AND ?5 ORDER BY submission, position"
        )
    };
}
        let sql = match self.is_format_1() {
            true => select!("CAST(NULL AS BIGINT)"),
            false => select!("charged_ms"),
        };
        self.driver.query(
            sql,
            &values![
                self.scope,
                *numbers.start(),
                *numbers.end(),
                *positions.start(),
                *positions.end()
            ],
            &mut |row| visit(row.next()?, rows::ending(row)?),
        )
    }

    /// A snapshot with only the scope's submissions, takes and aliases.
    pub(super) fn own_work(&mut self, found: Option<&Found>) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        for numbers in self.ranges(found) {
            self.add_work(&numbers, &mut snapshot)?;
        }
        snapshot.aliases = match found {
            Some(found) => Found::of_scope(&found.aliases, self.scope),
            None => self.aliases()?,
        };
        Ok(snapshot)
    }

    fn add_work(&mut self, numbers: &RangeInclusive<i64>, snapshot: &mut Snapshot) -> Result<()> {
        let mut indexes = Vec::new();
        let submissions = self.submissions(numbers)?.into_iter();
        let mut sent = snapshot.submissions.len() as u32..;
        let sent: Vec<_> = submissions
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

        match snapshot.submissions.is_empty() {
            true => snapshot.submissions = sent,
            false => snapshot.submissions.extend(sent),
        }

        let mut indexes = InOrder(&mut indexes);
        self.takes(numbers, |number, take| {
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

                row_id: start..offset(&snapshot.row_ids)?,
            });
            Ok(())
        })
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

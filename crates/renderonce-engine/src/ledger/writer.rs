//! The statements that change a scope. What may change when is in `steps`.

use std::collections::BTreeMap;

use renderonce_keys::Fingerprint;
use renderonce_sume::{Artifact, Usd};

use super::driver::{Driver, Value, values};
use super::reader::Reader;
use super::rows::{self, ReplyKind, TakeRow};
use super::{Alias, Ending, Keep, Payload, Scope, Submission, fault};
use crate::error::Result;

/// Waits for the turn to write what all scopes share: the origin and the
/// uploads. It comes before any scope's turn, so no two can wait for each other.
pub(super) fn take_shared_turn(driver: &mut dyn Driver) -> Result<()> {
    driver.take_turn(&["shared"])
}

pub(super) fn adopt_origin(driver: &mut dyn Driver, origin: &str) -> Result<()> {
    driver.execute(
        "UPDATE ledger SET origin = ?1 WHERE origin IS NULL",
        &values![origin],
    )?;
    Ok(())
}

pub(super) fn add_upload(driver: &mut dyn Driver, sha256: &str, url: &str) -> Result<()> {
    let sql = "INSERT INTO uploads (sha256, url) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
    driver.execute(sql, &values![sha256, url])?;
    Ok(())
}

/// One scope, inside a transaction that is alone in writing it.
pub(super) struct Writer<'a> {
    pub(super) reader: Reader<'a>,
    last_number: Option<i64>,
    /// The change in the scope's count of accepted items, until `finish`.
    accepted: i64,
}

impl<'a> Writer<'a> {
    /// Adds the scope to the ledger only if it `is_needed`.
    pub(super) fn new(driver: &'a mut dyn Driver, scope: &Scope, is_needed: bool) -> Result<Self> {
        driver.take_turn(&["scope", &scope.campaign, &scope.target])?;
        let mut reader = Reader::new(driver, scope)?;
        if is_needed && reader.scope == Reader::ABSENT {
            let sql = "INSERT INTO scopes (campaign, target, accepted) VALUES (?1, ?2, 0)";
            reader
                .driver
                .execute(sql, &values![&scope.campaign, &scope.target])?;
            reader = Reader::new(reader.driver, scope)?;
        }
        Ok(Self {
            reader,
            last_number: None,
            accepted: 0,
        })
    }

    pub(super) fn finish(self) -> Result<()> {
        if self.accepted != 0 {
            let sql = "UPDATE scopes SET accepted = accepted + ?2 WHERE id = ?1";
            self.reader
                .driver
                .execute(sql, &values![self.reader.scope, self.accepted])?;
        }
        Ok(())
    }

    /// Gives its number, or `None` if its key is taken.
    pub(super) fn add_submission(
        &mut self,
        new: &Submission,
        payload: &Payload,
    ) -> Result<Option<i64>> {
        let number = self
            .last_number
            .map_or_else(|| self.reader.last_number(), Ok)?
            + 1;
        self.last_number = Some(number);
        let Reader { driver, scope } = &mut self.reader;
        let sql = "INSERT INTO submissions (scope, number, state, unanswered, first_send_ms,
                first_sender, is_unreadable, service_id, status_route, error, key, items)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) ON CONFLICT DO NOTHING";
        let columns = [
            &standing(*scope, number, new)[..],
            &values![&new.key, new.items],
        ]
        .concat();
        if driver.execute(sql, &columns)? == 0 {
            return Ok(None);
        }
        let digest = rows::payload_digest(&new.key, payload);
        driver.execute(
            "INSERT INTO payloads (scope, submission, digest, route, body)
            VALUES (?1, ?2, ?3, ?4, ?5)",
            &values![
                *scope,
                number,
                &digest,
                &payload.route,
                payload.body.as_bytes()
            ],
        )?;
        self.accepted += rows::accepted_items(new);
        Ok(Some(number))
    }

    pub(super) fn update(&mut self, number: i64, old: &Submission, new: &Submission) -> Result<()> {
        if old != new {
            self.reader.driver.execute(
                "UPDATE submissions SET state = ?3, unanswered = ?4, first_send_ms = ?5,
                    first_sender = ?6, is_unreadable = ?7, service_id = ?8, status_route = ?9,
                    error = ?10
                WHERE scope = ?1 AND number = ?2",
                &standing(self.reader.scope, number, new),
            )?;
            self.accepted += rows::accepted_items(new) - rows::accepted_items(old);
        }
        Ok(())
    }

    /// False if another take has the fingerprint and number of one of them.
    pub(super) fn add_takes(&mut self, number: i64, takes: &[TakeRow]) -> Result<bool> {
        let Reader { driver, scope } = &mut self.reader;
        let added = driver.execute_each(
            "INSERT INTO takes
                (scope, submission, position, fingerprint, number, state, is_marked, row_id)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING",
            takes.iter().map(|take| {
                let TakeRow {
                    position,
                    state,
                    is_marked,
                    row_id,
                    ..
                } = *take;
                let fingerprint = &take.fingerprint;
                values![
                    *scope,
                    number,
                    position,
                    fingerprint,
                    take.number,
                    state,
                    is_marked,
                    row_id
                ]
            }),
        )?;
        Ok(added == takes.len() as u64)
    }

    pub(super) fn delete_pending_takes(&mut self, number: i64) -> Result<()> {
        let sql = "DELETE FROM takes WHERE scope = ?1 AND submission = ?2 AND state = 0";
        self.reader
            .driver
            .execute(sql, &values![self.reader.scope, number])?;
        Ok(())
    }

    /// Stores each ending, and gives its state to its take. The last for a position stands.
    pub(super) fn end<'e>(
        &mut self,
        number: i64,
        endings: impl IntoIterator<Item = &'e Ending>,
    ) -> Result<()> {
        let mut last = BTreeMap::new();
        for ending in endings {
            last.insert(ending.position, (ending, json(&ending.artifacts)?));
        }
        let Reader { driver, scope } = &mut self.reader;
        driver.execute_each(
            "INSERT INTO endings (scope, submission, position, state, cost_micros,
                is_cost_pending, run_id, error, artifacts)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT (scope, submission, position) DO UPDATE SET state = excluded.state,
                cost_micros = excluded.cost_micros, is_cost_pending = excluded.is_cost_pending,
                run_id = excluded.run_id, error = excluded.error, artifacts = excluded.artifacts",
            last.values().map(|(ending, artifacts)| {
                let Ending {
                    position,
                    state,
                    is_cost_pending,
                    run_id,
                    error,
                    ..
                } = ending;
                let cost = ending.cost.map(Usd::micros);
                values![
                    *scope,
                    number,
                    *position,
                    *state,
                    cost,
                    *is_cost_pending,
                    run_id,
                    error,
                    artifacts
                ]
            }),
        )?;
        driver.execute_each(
            "UPDATE takes SET state = given.column4 FROM (VALUES (?1, ?2, ?3, ?4)) AS given
            WHERE scope = given.column1 AND submission = given.column2
                AND position = given.column3",
            last.values()
                .map(|(ending, _)| values![*scope, number, ending.position, ending.state]),
        )?;
        Ok(())
    }

    /// False if there is no such ending.
    pub(super) fn measure(&mut self, number: i64, position: u32, of: &[Artifact]) -> Result<bool> {
        let changed = self.reader.driver.execute(
            "UPDATE endings SET artifacts = ?4
            WHERE scope = ?1 AND submission = ?2 AND position = ?3",
            &values![self.reader.scope, number, position, &json(of)?],
        )?;
        Ok(changed == 1)
    }

    /// False if there is no such ending.
    pub(super) fn charge(&mut self, number: i64, position: u32, cost: Option<Usd>) -> Result<bool> {
        let changed = self.reader.driver.execute(
            "UPDATE endings SET cost_micros = ?4, is_cost_pending = 0
            WHERE scope = ?1 AND submission = ?2 AND position = ?3",
            &values![self.reader.scope, number, position, cost.map(Usd::micros)],
        )?;
        Ok(changed == 1)
    }

    pub(super) fn keep_replies(&mut self, number: i64, replies: &Replies) -> Result<()> {
        let Reader { driver, scope } = &mut self.reader;
        driver.execute_each(
            "INSERT INTO replies (scope, submission, kind, position, body)
            VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (scope, submission, kind, position) DO UPDATE SET body = excluded.body",
            replies
                .iter()
                .map(|(&(kind, position), &body)| values![*scope, number, kind, position, body]),
        )?;
        Ok(())
    }

    pub(super) fn withdraw(&mut self) -> Result<()> {
        let Reader { driver, scope } = &mut self.reader;
        let unsent: Vec<i64> = driver.all(
            "SELECT number FROM submissions WHERE scope = ?1 AND state = 0 AND unanswered = 0",
            &values![*scope],
            |row| row.next(),
        )?;
        for number in unsent {
            for sql in [
                "DELETE FROM takes WHERE scope = ?1 AND submission = ?2",
                "DELETE FROM payloads WHERE scope = ?1 AND submission = ?2",
                "DELETE FROM endings WHERE scope = ?1 AND submission = ?2",
                "DELETE FROM replies WHERE scope = ?1 AND submission = ?2",
                "DELETE FROM submissions WHERE scope = ?1 AND number = ?2",
            ] {
                driver.execute(sql, &values![*scope, number])?;
            }
        }
        Ok(())
    }

    /// Marks the takes of each fingerprint up to its number.
    pub(super) fn mark(&mut self, marks: impl Iterator<Item = (Fingerprint, u32)>) -> Result<()> {
        let mut highest = BTreeMap::new();
        for (fingerprint, number) in marks {
            let highest = highest.entry(fingerprint).or_insert(number);
            *highest = number.max(*highest);
        }
        let Reader { driver, scope } = &mut self.reader;
        driver.execute_each(
            "UPDATE takes SET is_marked = 1 FROM (VALUES (?1, ?2, ?3)) AS given
            WHERE fingerprint = given.column1 AND number <= given.column2
                AND scope = given.column3",
            highest
                .iter()
                .map(|(fingerprint, &number)| values![fingerprint, number, *scope]),
        )?;
        Ok(())
    }

    pub(super) fn keep<'k>(
        &mut self,
        keeps: impl Iterator<Item = &'k Keep>,
        existing: Existing,
    ) -> Result<()> {
        macro_rules! insert {
            ($rest:literal) => {
                concat!(
                    "INSERT INTO keeps (scope, pair, row_id, item, render)
                    VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (scope, pair) ",
                    $rest
                )
            };
        }
        let sql = match existing {
            Existing::Stays => insert!("DO NOTHING"),
            Existing::Goes => insert!("DO UPDATE SET render = excluded.render"),
        };
        let last: BTreeMap<_, _> = keeps
            .map(|keep| (rows::pair(&keep.row_id, &keep.item), keep))
            .collect();
        let Reader { driver, scope } = &mut self.reader;
        let rows = last
            .iter()
            .map(|(pair, keep)| values![*scope, pair, &keep.row_id, &keep.item, &keep.render]);
        driver.execute_each(sql, rows)?;
        Ok(())
    }

    pub(super) fn alias<'k>(
        &mut self,
        aliases: impl Iterator<Item = &'k Alias>,
        existing: Existing,
    ) -> Result<()> {
        macro_rules! insert {
            ($rest:literal) => {
                concat!(
                    "INSERT INTO aliases (scope, number, pair, row_id, item)
                    VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (pair, scope) ",
                    $rest
                )
            };
        }
        let sql = match existing {
            Existing::Stays => insert!("DO NOTHING"),
            Existing::Goes => insert!("DO UPDATE SET number = excluded.number"),
        };
        let Reader { driver, scope } = &mut self.reader;
        let newest = "SELECT number FROM aliases WHERE scope = ?1 ORDER BY number DESC LIMIT 1";
        let newest: i64 = driver
            .find(newest, &values![*scope], |row| row.next())?
            .unwrap_or(0);
        let last: BTreeMap<_, _> = (newest + 1..)
            .zip(aliases)
            .map(|(number, alias)| (rows::pair(&alias.row_id, &alias.item), (number, alias)))
            .collect();
        let rows = last.iter().map(|(pair, (number, alias))| {
            values![*scope, *number, pair, &alias.row_id, &alias.item]
        });
        driver.execute_each(sql, rows)?;
        Ok(())
    }
}

/// Raw replies, by kind and position.
pub(super) type Replies<'a> = BTreeMap<(ReplyKind, u32), &'a str>;

/// What becomes of a keep or an alias when another comes for its row and item.
#[derive(Clone, Copy)]
pub(super) enum Existing {
    Stays,
    Goes,
}

/// A submission's place, and its columns that change.
fn standing(scope: i64, number: i64, submission: &Submission) -> [Value<'_>; 10] {
    let first_send = submission.first_send.as_ref();
    values![
        scope,
        number,
        submission.state,
        submission.unanswered,
        first_send.map(|send| send.at_ms),
        first_send.map(|send| send.sender.as_str()),
        submission.is_unreadable,
        &submission.service_id,
        &submission.status_route,
        &submission.error,
    ]
}

fn json(artifacts: &[Artifact]) -> Result<String> {
    serde_json::to_string(artifacts).map_err(fault::damaged)
}

//! The statements that change a scope's submissions, takes and endings.

use std::collections::BTreeMap;

use renderonce_base::system::calendar_ms;
use renderonce_base::{Error, ErrorKind, Result, Scope};
use renderonce_keys::IdempotencyKey;
use renderonce_sume::Usd;

use super::driver::{Driver, Value, values};
use super::fault;
use super::reader::{self, Reader};

use super::rows::{self, ReplyKind, TakeRow};
use crate::model::{Ending, File, Payload, Submission, TakeState};

/// What happens when a record comes for which the ledger has one already.
#[derive(Clone, Copy)]
pub(super) enum OnConflict {
    Keep,
    Replace,
}

/// An `INSERT` that ends in `ON CONFLICT (…)`, with what it does on one.
macro_rules! upsert {
    ($on_conflict:expr, $insert:literal, $replace:literal) => {
        match $on_conflict {
            OnConflict::Keep => concat!($insert, " DO NOTHING"),
            OnConflict::Replace => concat!($insert, " DO UPDATE SET ", $replace),
        }
    };
}
pub(super) use upsert;

/// Waits for the turn to write what all scopes share: the origin and the
/// uploads. It comes before any scope's turn, so no two can wait for each other.
pub(super) fn take_shared_turn(driver: &mut dyn Driver) -> Result<()> {
    driver.take_turn(&["shared"])
}

pub(super) fn adopt_origin(driver: &mut dyn Driver, origin: &str) -> Result<()> {
    driver.execute(
        "UPDATE ledger SET service = ?1 WHERE service IS NULL",
        &values![origin],
    )?;
    Ok(())
}

pub(super) fn add_upload(
    driver: &mut dyn Driver,
    sha256: &str,
    url: &str,
    on_conflict: OnConflict,
) -> Result<()> {
    let sql = upsert!(
        on_conflict,
        "INSERT INTO uploads (sha256, url) VALUES (?1, ?2) ON CONFLICT (sha256)",
        "url = excluded.url"
    );
    driver.execute(sql, &values![sha256, url]).map(drop)
}

pub(super) fn rename(driver: &mut dyn Driver, old: &str, new: &str) -> Result<()> {
    for (scope, _) in reader::scopes(driver)? {
        if scope.campaign != old {
            continue;
        }
        let id = Writer::new(driver, &scope, false)?.reader.scope;
        let renamed = Scope {
            campaign: new.to_owned(),
            ..scope
        };
        let mut occupant = Writer::new(driver, &renamed, false)?;
        occupant.withdraw()?;
        if occupant.reader.last_number()? > 0 {
            let target = &renamed.target;
            let message = format!("the campaign `{new}` has a history of its own on {target}");
            return Err(Error::new(ErrorKind::Refused, "name_taken", message)
                .with_hint("choose a name that the ledger does not have; nothing was renamed"));
        }
        // A run that sent nothing may have left it, with records that the decisions file has too.
        let empty = values![occupant.reader.scope];
        for sql in [
            "DELETE FROM aliases WHERE scope = ?1",
            "DELETE FROM totals WHERE scope = ?1",
            "DELETE FROM decisions WHERE scope = ?1",
            "DELETE FROM wordings WHERE scope = ?1",
            "DELETE FROM facts WHERE scope = ?1",
        ] {
            driver.execute(sql, &empty)?;
        }
        driver.execute("DELETE FROM scopes WHERE id = ?1", &empty)?;
        let sql = "UPDATE scopes SET campaign = ?2 WHERE id = ?1";
        driver.execute(sql, &values![id, new])?;
    }
    Ok(())
}

/// One scope, inside a transaction that is alone in writing it.
pub(super) struct Writer<'a> {
    pub(super) reader: Reader<'a>,
    last_number: Option<i64>,
    /// The change in the scope's count of accepted items, until `finish`.
    accepted: i64,
    /// A charge has been stored without a time.
    has_undated: bool,
    pub(super) may_have_totals: bool,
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
            has_undated: false,
            may_have_totals: true,
        })
    }

    /// Says by when the scope's undated charges had been made, unless the ledger knows that.
    pub(super) fn bound_undated(&mut self, until_ms: u64) -> Result<()> {
        let sql = "UPDATE scopes SET undated_until_ms = ?2
            WHERE id = ?1 AND undated_until_ms IS NULL";
        let Reader { driver, scope } = &mut self.reader;
        driver
            .execute(sql, &values![*scope, Some(until_ms)])
            .map(drop)
    }

    /// `has_changed_work` unless only decisions were added, or files published.
    pub(super) fn finish(mut self, has_changed_work: bool) -> Result<()> {
        if self.has_undated {
            self.bound_undated(calendar_ms())?;
        }
        if has_changed_work {
            // By the clock, so that a restored copy never comes to a revision that the original had.
            let step = std::time::UNIX_EPOCH
                .elapsed()
                .map_or(0, |it| it.subsec_micros())
                + 1;
            let sql = "UPDATE scopes SET accepted = accepted + ?2, revision = revision + ?3 WHERE id = ?1";
            self.reader
                .driver
                .execute(sql, &values![self.reader.scope, self.accepted, step])?;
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
                first_sender, is_unreadable, service_id, status_route, error, settings,
                quote_micros, former_id, lacks_body, is_single, holder, held_ms, key, items, claimed_ms, has_service_ids)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18,
                ?19, ?20, ?21)
            ON CONFLICT DO NOTHING";
        let columns = [
            &changing_columns(*scope, number, new)[..],
            &values![&new.key, new.items, new.claimed_ms, new.has_service_ids],
        ]
        .concat();
        if driver.execute(sql, &columns)? == 0 {
            return Ok(None);
        }
        self.store_payload(number, &new.key, payload)?;
        self.accepted += rows::accepted_items(new);
        Ok(Some(number))
    }

    pub(super) fn store_payload(
        &mut self,
        number: i64,
        key: &IdempotencyKey,
        payload: &Payload,
    ) -> Result<()> {
        let (digest, body) = (rows::payload_digest(key, payload), payload.body.as_bytes());
        let Reader { driver, scope } = &mut self.reader;
        driver.execute(
            "INSERT INTO payloads (scope, submission, digest, route, body)
            VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (scope, submission)
            DO UPDATE SET digest = excluded.digest, route = excluded.route, body = excluded.body",
            &values![*scope, number, &digest, &payload.route, body],
        )?;
        Ok(())
    }

    pub(super) fn update(&mut self, number: i64, old: &Submission, new: &Submission) -> Result<()> {
        if old != new {
            self.reader.driver.execute(
                "UPDATE submissions SET state = ?3, unanswered = ?4, first_send_ms = ?5,
                    first_sender = ?6, is_unreadable = ?7, service_id = ?8, status_route = ?9,
                    error = ?10, settings = ?11, quote_micros = ?12, former_id = ?13, lacks_body = ?14,
                    is_single = ?15, holder = ?16, held_ms = ?17
                WHERE scope = ?1 AND number = ?2",
                &changing_columns(self.reader.scope, number, new),
            )?;
            self.accepted += rows::accepted_items(new) - rows::accepted_items(old);
        }
        Ok(())
    }

    /// False if another take has the fingerprint and number of one of them.
    pub(super) fn add_takes(&mut self, number: i64, takes: &[TakeRow]) -> Result<bool> {
        Ok(self.insert_takes(number, takes, 0)? == takes.len() as u64)
    }

    /// Adds takes that are paid for, beside any that another clone has given the same numbers.
    pub(super) fn add_paid_takes(&mut self, number: i64, takes: &[TakeRow]) -> Result<()> {
        if !self.add_takes(number, takes)? {
            self.insert_takes(number, takes, number)?;
        }
        let sql = "UPDATE takes SET state = endings.state FROM endings
            WHERE takes.scope = ?1 AND takes.submission = ?2 AND endings.scope = ?1
            AND endings.submission = ?2 AND endings.position = takes.position";
        self.reader
            .driver
            .execute(sql, &values![self.reader.scope, number])
            .map(drop)
    }

    fn insert_takes(&mut self, number: i64, takes: &[TakeRow], twin: i64) -> Result<u64> {
        let Reader { driver, scope } = &mut self.reader;
        driver.execute_each(
            "INSERT INTO takes (scope, submission, position, fingerprint, number, state, twin, row_id)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING",
            takes.iter().map(|it| values![*scope, number, it.position, &it.fingerprint, it.number, it.state, twin, it.row_id]),
        )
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
        self.keeping_totals(number, |writer| writer.store_endings(number, endings))
    }

    /// As [`end`](Self::end), for endings that were just read from the service. Another caller may
    /// have read it later, so a render and a final cost that the ledger has stay as they are.
    pub(super) fn end_as_read<'e>(
        &mut self,
        number: i64,
        endings: impl Iterator<Item = &'e Ending>,
    ) -> Result<()> {
        let mut endings: Vec<Ending> = endings.cloned().collect();
        self.reader.endings(&(number..=number), |_, stored| {
            for read in endings
                .iter_mut()
                .filter(|it| it.position == stored.position)
            {
                let paid = if stored.cost.is_some() && read.cost.is_none() {
                    &stored
                } else {
                    &*read
                };
                let shown = if stored.state == TakeState::Done {
                    &stored
                } else {
                    &*read
                };
                *read = Ending {
                    cost: paid.cost,
                    is_cost_pending: paid.is_cost_pending,
                    charged_ms: paid.charged_ms,
                    ..shown.clone()
                };
            }
            Ok(())
        })?;
        self.end(number, &endings)
    }

    fn store_endings<'e>(
        &mut self,
        number: i64,
        endings: impl IntoIterator<Item = &'e Ending>,
    ) -> Result<()> {
        let mut last = BTreeMap::new();
        for ending in endings {
            last.insert(ending.position, (ending, json(&ending.files)?));
            self.has_undated |= is_undated(ending.cost, ending.charged_ms);
        }
        let Reader { driver, scope } = &mut self.reader;
        driver.execute_each(
            "INSERT INTO endings (scope, submission, position, state, cost_micros,
                is_cost_pending, run_id, error, artifacts, charged_ms)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT (scope, submission, position) DO UPDATE SET state = excluded.state,
                cost_micros = excluded.cost_micros, is_cost_pending = excluded.is_cost_pending,
                run_id = excluded.run_id, error = excluded.error, artifacts = excluded.artifacts,
                charged_ms = excluded.charged_ms",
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
                    artifacts,
                    ending.charged_ms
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
    pub(super) fn relist(&mut self, number: i64, position: u32, of: &[File]) -> Result<bool> {
        let changed = self.reader.driver.execute(
            "UPDATE endings SET artifacts = ?4
            WHERE scope = ?1 AND submission = ?2 AND position = ?3",
            &values![self.reader.scope, number, position, &json(of)?],
        )?;
        Ok(changed == 1)
    }

    /// False if there is no such ending.
    pub(super) fn charge(
        &mut self,
        number: i64,
        position: u32,
        cost: Option<Usd>,
        at_ms: Option<u64>,
    ) -> Result<bool> {
        self.has_undated |= is_undated(cost, at_ms);
        let sql = "UPDATE endings SET cost_micros = ?4, is_cost_pending = 0, charged_ms = ?5
            WHERE scope = ?1 AND submission = ?2 AND position = ?3";
        let row = values![
            self.reader.scope,
            number,
            position,
            cost.map(Usd::micros),
            at_ms
        ];
        let changed =
            self.keeping_totals(number, |writer| writer.reader.driver.execute(sql, &row))?;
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

    /// Deletes the submissions that were claimed and cost nothing, and gives them.
    pub(super) fn withdraw(&mut self) -> Result<Vec<Submission>> {
        let unsent: Vec<i64> = self.reader.driver.all(
            "SELECT number FROM submissions
            WHERE scope = ?1 AND state = 0 AND unanswered = 0 AND is_single = 0",
            &values![self.reader.scope],
            |row| row.next(),
        )?;
        let mut withdrawn = Vec::new();
        for number in unsent {
            withdrawn.extend(
                self.reader
                    .submissions(&(number..=number))?
                    .pop()
                    .map(|it| it.1),
            );
            self.delete(number)?;
        }
        Ok(withdrawn)
    }

    pub(super) fn delete(&mut self, number: i64) -> Result<()> {
        self.keeping_totals(number, |writer| writer.delete_rows(number))
    }

    fn delete_rows(&mut self, number: i64) -> Result<()> {
        for sql in [
            "DELETE FROM takes WHERE scope = ?1 AND submission = ?2",
            "DELETE FROM payloads WHERE scope = ?1 AND submission = ?2",
            "DELETE FROM endings WHERE scope = ?1 AND submission = ?2",
            "DELETE FROM replies WHERE scope = ?1 AND submission = ?2",
            "DELETE FROM submissions WHERE scope = ?1 AND number = ?2",
        ] {
            self.reader
                .driver
                .execute(sql, &values![self.reader.scope, number])?;
        }
        Ok(())
    }
}

/// Raw replies, by kind and position.
pub(super) type Replies<'a> = BTreeMap<(ReplyKind, u32), &'a str>;

/// A submission's place, and its columns that change.
fn changing_columns(scope: i64, number: i64, submission: &Submission) -> [Value<'_>; 17] {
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
        submission.quote.map(|quote| quote.settings.0),
        submission.quote.map(|quote| quote.price.micros()),
        &submission.former_id,
        submission.lacks_body,
        submission.is_single,
        submission.lease.map(|it| it.holder),
        submission.lease.map(|it| it.at_ms),
    ]
}

fn is_undated(cost: Option<Usd>, charged_ms: Option<u64>) -> bool {
    cost > Some(Usd::ZERO) && charged_ms.is_none()
}

fn json(files: &[File]) -> Result<String> {
    serde_json::to_string(files).map_err(fault::damaged)
}

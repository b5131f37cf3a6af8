//! A scope's small records, read and written: decisions, facts, wordings, aliases, prices and
//! what is published.

use std::collections::BTreeMap;

use renderonce_base::Result;

use super::driver::{Driver, Row, digest, values};
use super::fault;
use super::found::Found;
use super::reader::Reader;
use super::rows;
use super::writer::{OnConflict, Writer, upsert};
use crate::model::{Alias, Decision, DecisionId, Fact, Proof, Published, Wording};

impl Reader<'_> {
    /// The decisions that were stored after the one with this number, each with its own.
    pub(super) fn decisions_after(
        &mut self,
        number: i64,
        target: &str,
    ) -> Result<Vec<(i64, DecisionId, Decision)>> {
        if self.driver.version() < 3 {
            let older = self.older_decisions(target)?.into_iter();
            return Ok(older.map(|it| (0, it.id(), it)).collect());
        }
        let sql = "SELECT number, id, decision FROM decisions WHERE scope = ?1 AND number > ?2 ORDER BY number";
        self.driver.all(sql, &values![self.scope, number], |row| {
            Ok((
                row.next()?,
                DecisionId(row.next::<i64>()?.to_be_bytes()),
                json(row)?,
            ))
        })
    }

    pub(super) fn last_decision_number(&mut self) -> Result<i64> {
        let sql = "SELECT number FROM decisions WHERE scope = ?1 ORDER BY number DESC LIMIT 1";
        Ok(self
            .since_format(3, sql, |row| row.next())?
            .pop()
            .unwrap_or(0))
    }

    /// Its facts with this name, or all of them.
    pub(super) fn facts(&mut self, name: Option<&str>) -> Result<Vec<Fact>> {
        let Some(name) = name.filter(|_| self.driver.version() >= 3) else {
            return self.since_format(
                3,
                "SELECT fact FROM facts WHERE scope = ?1 ORDER BY name, item, take",
                json,
            );
        };
        let sql = "SELECT fact FROM facts WHERE scope = ?1 AND name = ?2";
        self.driver.all(sql, &values![self.scope, name], json)
    }

    pub(super) fn wordings(&mut self, target: &str) -> Result<Vec<Wording>> {
        let sql = "SELECT at_ms, item FROM wordings WHERE scope = ?1 ORDER BY at_ms, digest";
        self.since_format(3, sql, |row| {
            Ok(Wording {
                target: target.to_owned(),
                at_ms: row.next()?,
                item: json(row)?,
            })
        })
    }

    pub(super) fn aliases(&mut self) -> Result<Vec<Alias>> {
        let sql = "SELECT row_id, item FROM aliases WHERE scope = ?1 ORDER BY number";
        self.driver.all(sql, &values![self.scope], |row| {
            Ok(Alias {
                row_id: row.next()?,
                item: row.next()?,
            })
        })
    }

    pub(super) fn published(&mut self, found: Option<&Found>) -> Result<Vec<Published>> {
        let read = |row: &mut Row| {
            Ok(Published {
                row_id: row.next()?,
                item: row.next()?,
                take: row.next()?,
                file: row.next()?,
                destination: row.next()?,
                name: row.next()?,
                note: row.next()?,
            })
        };
        let Some(found) = found else {
            let sql = match self.driver.version() {
                ..3 => {
                    "SELECT row_id, fingerprint, take, file, destination, name, CAST(NULL AS TEXT)
                    FROM published WHERE scope = ?1 ORDER BY digest"
                }
                _ => {
                    "SELECT row_id, fingerprint, take, file, destination, name, note
                    FROM published WHERE scope = ?1 ORDER BY digest"
                }
            };
            return self.since_format(2, sql, read);
        };
        let sql = "SELECT row_id, fingerprint, take, file, destination, name, note FROM published
            WHERE fingerprint = ?2 AND scope + 0 = ?1";
        let mut published = Vec::new();
        for item in &found.items {
            published.extend(self.driver.all(sql, &values![self.scope, item], read)?);
        }
        Ok(published)
    }

    /// Its facts with this name about the items that a focus has led to.
    pub(super) fn facts_about(&mut self, name: &str, found: &Found) -> Result<Vec<Fact>> {
        let sql = "SELECT fact FROM facts WHERE scope = ?1 AND name = ?2 AND item = ?3";
        let mut facts = Vec::new();
        for item in &found.items {
            facts.extend(
                self.driver
                    .all(sql, &values![self.scope, name, item], json)?,
            );
        }
        Ok(facts)
    }
}

fn json<T: serde::de::DeserializeOwned>(row: &mut Row) -> Result<T> {
    serde_json::from_slice(row.next()?).map_err(fault::damaged)
}

/// Adds those that the scope lacks.
pub(super) fn add_decisions<'d>(
    reader: &mut Reader,
    decisions: impl IntoIterator<Item = &'d Decision>,
) -> Result<()> {
    let numbered = (reader.last_decision_number()? + 1..).zip(decisions);
    let rows: Vec<_> = numbered
        .map(|(number, it)| (number, it, it.json()))
        .collect();
    let sql = "INSERT INTO decisions (scope, number, id, item, take_item, row_id, decision)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO NOTHING";
    let rows = rows.iter().map(|(number, it, json)| {
        let id = i64::from_be_bytes(DecisionId::of_json(json).0);
        values![
            reader.scope,
            *number,
            id,
            &it.item,
            &it.take.item,
            &it.row,
            json
        ]
    });
    let rows: Vec<_> = rows.collect();
    reader.driver.execute_each(sql, rows).map(drop)
}

/// Adds it to the scope of its own target, unless that has it.
pub(super) fn add_wording(
    driver: &mut dyn Driver,
    campaign: &str,
    wording: &Wording,
) -> Result<()> {
    let (item, target) = (wording.item.to_string(), &wording.target);
    let sql =
        "INSERT INTO scopes (campaign, target, accepted) VALUES (?1, ?2, 0) ON CONFLICT DO NOTHING";
    driver.execute(sql, &values![campaign, target])?;
    let sql = "INSERT INTO wordings (scope, digest, at_ms, item)
        SELECT id, ?3, ?4, ?5 FROM scopes WHERE campaign = ?1 AND target = ?2 ON CONFLICT DO NOTHING";
    driver
        .execute(
            sql,
            &values![
                campaign,
                target,
                &digest(&[&item]),
                Some(wording.at_ms),
                &item
            ],
        )
        .map(drop)
}

// One statement may not change a row twice, so each of these first keeps the last record for it.
impl Writer<'_> {
    pub(super) fn add_facts<'f>(&mut self, facts: impl Iterator<Item = &'f Fact>) -> Result<()> {
        let last = latest(facts, |it| ((it.name.clone(), it.item, it.take), it.at_ms));
        let texts = |it: &'f Fact| {
            let take = it.take.map(|take| take.to_string()).unwrap_or_default();
            Ok((it, take, serde_json::to_string(it).map_err(fault::damaged)?))
        };
        let last: Vec<_> = last.into_values().map(texts).collect::<Result<_>>()?;
        let Reader { driver, scope } = &mut self.reader;
        let sql = "INSERT INTO facts (scope, item, name, take, at_ms, fact)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (scope, name, item, take)
            DO UPDATE SET at_ms = excluded.at_ms, fact = excluded.fact
            WHERE facts.at_ms <= excluded.at_ms";
        let rows = last.iter().map(|(it, take, json)| {
            values![*scope, &it.item, &it.name, take, Some(it.at_ms), json]
        });
        driver.execute_each(sql, rows).map(drop)
    }

    pub(super) fn alias<'k>(
        &mut self,
        aliases: impl Iterator<Item = &'k Alias>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let sql = upsert!(
            on_conflict,
            "INSERT INTO aliases (scope, number, pair, row_id, item)
            VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (pair, scope)",
            "number = excluded.number"
        );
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
        driver.execute_each(sql, rows).map(drop)
    }

    pub(super) fn prove<'p>(&mut self, proofs: impl Iterator<Item = &'p Proof>) -> Result<()> {
        let last = latest(proofs, |it| (it.settings, it.at_ms));
        let Reader { driver, scope } = &mut self.reader;
        let sql = "INSERT INTO prices (scope, settings, price_micros, at_ms)
            VALUES (?1, ?2, ?3, ?4) ON CONFLICT (scope, settings)
            DO UPDATE SET price_micros = excluded.price_micros, at_ms = excluded.at_ms
            WHERE prices.at_ms <= excluded.at_ms";
        let rows = last.values().map(|proof| {
            let (settings, micros) = (Some(proof.settings.0), Some(proof.price.micros()));
            values![*scope, settings, micros, Some(proof.at_ms)]
        });
        driver.execute_each(sql, rows).map(drop)
    }

    pub(super) fn publish<'p>(
        &mut self,
        files: impl Iterator<Item = &'p Published>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let sql = upsert!(
            on_conflict,
            "INSERT INTO published (scope, digest, row_id, fingerprint, take, file, destination, name, note)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (scope, digest)",
            "name = excluded.name, note = excluded.note"
        );
        let identity = |it: &Published| {
            let file = format!("{} {} {}", it.item, it.take, it.file);
            digest(&[&it.row_id, &file, &it.destination])
        };
        let last: BTreeMap<_, _> = files.map(|it| (identity(it), it)).collect();
        let Reader { driver, scope } = &mut self.reader;
        let rows = last.iter().map(|(digest, it)| {
            let (id, place) = (&it.row_id, &it.destination);
            values![
                *scope, digest, id, &it.item, it.take, it.file, place, &it.name, &it.note
            ]
        });
        driver.execute_each(sql, rows).map(drop)
    }
}

/// The latest record for each identity. Of two with the same time, the last stands.
fn latest<'r, Record, Identity: Ord>(
    records: impl Iterator<Item = &'r Record>,
    identity_and_time: impl Fn(&Record) -> (Identity, u64),
) -> BTreeMap<Identity, &'r Record> {
    let mut records = Vec::from_iter(records);
    records.sort_by_key(|record| identity_and_time(record).1);
    let identified = |record| (identity_and_time(record).0, record);
    records.into_iter().map(identified).collect()
}

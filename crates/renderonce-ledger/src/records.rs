//! A scope's small records, read and written: keeps, aliases, verdicts, prices and what is published.

use std::collections::BTreeMap;

use renderonce_base::Result;

use super::driver::{digest, values};
use super::reader::Reader;
use super::rows;
use super::writer::Writer;
use crate::model::{Alias, Keep, Proof, Published, Verdict};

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

impl Reader<'_> {
    pub(super) fn keeps(&mut self) -> Result<Vec<Keep>> {
        let sql = "SELECT row_id, item, render FROM keeps WHERE scope = ?1 ORDER BY pair";
        self.driver.all(sql, &values![self.scope], |row| {
            Ok(Keep {
                row_id: row.next()?,
                item: row.next()?,
                render: row.next()?,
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

    pub(super) fn verdicts(&mut self) -> Result<Vec<Verdict>> {
        self.new_in_format_2(
            "SELECT fingerprint, take, verdict, reason, at_ms FROM verdicts WHERE scope = ?1
            ORDER BY fingerprint, take",
            |row| {
                Ok(Verdict {
                    item: row.next()?,
                    take: row.next()?,
                    verdict: row.next()?,
                    reason: row.next()?,
                    at_ms: row.next()?,
                })
            },
        )
    }

    pub(super) fn published(&mut self) -> Result<Vec<Published>> {
        self.new_in_format_2(
            "SELECT row_id, fingerprint, take, file, destination, name FROM published
            WHERE scope = ?1 ORDER BY digest",
            |row| {
                Ok(Published {
                    row_id: row.next()?,
                    item: row.next()?,
                    take: row.next()?,
                    file: row.next()?,
                    destination: row.next()?,
                    name: row.next()?,
                })
            },
        )
    }
}

// One statement may not change a row twice, so each of these first keeps the last record for it.
impl Writer<'_> {
    pub(super) fn keep<'k>(
        &mut self,
        keeps: impl Iterator<Item = &'k Keep>,
        on_conflict: OnConflict,
    ) -> Result<()> {
        let sql = upsert!(
            on_conflict,
            "INSERT INTO keeps (scope, pair, row_id, item, render)
            VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (scope, pair)",
            "render = excluded.render"
        );
        let last: BTreeMap<_, _> = keeps
            .map(|keep| (rows::pair(&keep.row_id, &keep.item), keep))
            .collect();
        let Reader { driver, scope } = &mut self.reader;
        let rows = last
            .iter()
            .map(|(pair, keep)| values![*scope, pair, &keep.row_id, &keep.item, &keep.render]);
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

    pub(super) fn judge<'v>(&mut self, verdicts: impl Iterator<Item = &'v Verdict>) -> Result<()> {
        let last = latest(verdicts, |it| ((it.item, it.take), it.at_ms));
        let Reader { driver, scope } = &mut self.reader;
        let sql = "INSERT INTO verdicts (scope, fingerprint, take, verdict, reason, at_ms)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (scope, fingerprint, take)
            DO UPDATE SET verdict = excluded.verdict, reason = excluded.reason,
                at_ms = excluded.at_ms
            WHERE verdicts.at_ms <= excluded.at_ms";
        let rows = last.values().map(|it| {
            let at_ms = Some(it.at_ms);
            values![*scope, &it.item, it.take, it.verdict, &it.reason, at_ms]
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
            "INSERT INTO published (scope, digest, row_id, fingerprint, take, file, destination, name)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (scope, digest)",
            "name = excluded.name"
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
                *scope, digest, id, &it.item, it.take, it.file, place, &it.name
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

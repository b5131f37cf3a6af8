//! The results as JSON Lines.

use std::collections::BTreeMap;
use std::io::{self, Write};

use renderonce_base::write_inert_json;
use renderonce_ledger::model::{RowIndex, TakeId, TakeVerdict};
use renderonce_run::report::RowStatus;
use renderonce_run::results::Results;
use renderonce_sume::Usd;
use serde::Serialize;

use super::text::{ROWS_A_BLOCK, files, in_parts, urls};
use crate::register::Register;

#[derive(Serialize)]
struct Line<'a> {
    id: &'a str,
    status: RowStatus,
    key: Option<&'a str>,
    submission_id: Option<&'a str>,
    urls: Vec<&'a str>,
    files: Vec<String>,
    cost_usd: Option<Usd>,
    refunded: bool,
    error: Option<&'a str>,
    take_id: Option<TakeId>,
    verdict: Option<TakeVerdict>,
    reason: Option<&'a str>,
    decided_by: Option<&'a str>,
    flags: Vec<&'static str>,
    published: &'a [String],
    channels: BTreeMap<&'a str, Vec<String>>,
    matrix: BTreeMap<&'a str, &'a serde_json::Value>,
}

pub(super) fn write_lines(
    results: &Results<'_>,
    register: &Register,
    out: &mut impl Write,
) -> io::Result<()> {
    let rows: Vec<RowIndex> = results.standing.indexes().collect();
    for block in rows.chunks(ROWS_A_BLOCK) {
        let parts = in_parts(block, |rows, text| lines(results, register, rows, text))?;
        parts.iter().try_for_each(|part| out.write_all(part))?;
    }
    Ok(())
}

pub(super) fn lines(
    results: &Results<'_>,
    register: &Register,
    rows: &[RowIndex],
    out: &mut Vec<u8>,
) -> io::Result<()> {
    for (row, &index) in results.rows(rows).zip(rows) {
        let line = Line {
            id: row.id,
            status: row.status,
            key: row.key,
            submission_id: row.submission_id,
            urls: urls(&row),
            files: files(&row),
            cost_usd: row.cost,
            refunded: row.is_refunded,
            error: row.error,
            take_id: row.take_id,
            verdict: row.verdict,
            reason: row.reason,
            decided_by: row.decided_by,
            flags: row.flags.iter().map(|it| it.as_str()).collect(),
            published: &register.urls(results, index),
            channels: register.channels(results, index),
            matrix: row.combination.values().collect(),
        };
        write_inert_json(out, &line)?;
        out.push(b'\n');
    }
    Ok(())
}

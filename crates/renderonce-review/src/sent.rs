//! What was sent for the takes that were not made from their rows' items as they are today.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use renderonce_base::Result;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{RowIndex, TakeIndex};
use renderonce_run::items::reasons;
use renderonce_run::service::target::{item_in, json};
use renderonce_run::standing::Standing;
use serde_json::value::RawValue;

use crate::index::Index;

/// A take whose body the ledger lacks, as after a recovery, has no entry.
pub(crate) type Sent = HashMap<TakeIndex, Box<RawValue>>;

/// Reads each stored body once. A file that the row still uploads is named by its hash, as in the row's item.
pub(crate) fn read(
    standing: &Standing<'_>,
    index: &Index,
    rows: &[RowIndex],
    ledger: &mut Ledger,
) -> Result<Sent> {
    let (history, mut by_submission) = (standing.history, BTreeMap::<_, Vec<_>>::new());
    for &at in rows {
        for &index in &index.of(at).takes {
            let (row, take) = (standing.row(at), history.take(index));
            let has_reasons = || {
                reasons(history, &take.fingerprint)
                    .iter()
                    .any(|it| it.0 <= take.number)
            };
            if !history.is_of(take, row.fingerprint()) || has_reasons() {
                by_submission
                    .entry(take.submission)
                    .or_default()
                    .push((row, index));
            }
        }
    }
    let mut sent = Sent::new();
    for takes in by_submission.into_values() {
        let first = history.take(takes[0].1);
        let scope = history.scope_of(first);
        let body = json(
            &ledger
                .payload(&scope, &history.snapshot.submission(first).key)?
                .body,
        );
        for (row, index) in takes.into_iter().filter(|_| !body.is_null()) {
            let mut item = item_in(&scope, &body, history.take(index).position).to_string();
            for upload in row.uploads() {
                if let Some(url) = ledger.upload_url(&upload.sha256)? {
                    item = item.replace(&url, &upload.sha256);
                }
            }
            sent.extend(RawValue::from_string(item).map(|item| (index, item)));
        }
    }
    Ok(sent)
}

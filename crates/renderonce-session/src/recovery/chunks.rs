//! Receipts of a Format that name no items: those of version 1, and lines that are cut short.

use hashbrown::{HashMap, HashSet};
use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_ledger::model::NewTake;
use renderonce_ledger::receipts::Receipt;

use renderonce_run::plan::chunks::{self, Pick};
use renderonce_run::plan::keys::{Chunk, Entry, Keys};
use renderonce_run::service::Api;
use renderonce_run::standing::Standing;

/// Those of `receipts` whose keys today's catalog gives again, each with its items.
///
/// A key is a hash of its items, so a chunk that gives it is the one. Each receipt is tried against
/// the chunks of the rows that are left, and against the first so many of them as its queue holds,
/// which is what a run with a limit sent.
pub(crate) fn by_key(
    campaign: &Campaign,
    standing: &Standing<'_>,
    receipts: &[&Receipt],
    api: &mut Api<'_>,
) -> Result<Vec<Receipt>> {
    let (keys, wire) = (Keys::new(campaign, standing), campaign.wire());
    let mut left: HashSet<_> = standing.indexes().collect();
    let by_key = |chunks: Vec<Chunk>| {
        chunks
            .into_iter()
            .map(|it| (it.key.to_string(), it.entries))
    };
    let whole = chunks::cut(campaign, standing, &Pick::default())?.chunks;
    let mut known: HashMap<String, Vec<Entry>> = by_key(whole).collect();
    let mut found = Vec::new();
    for receipt in receipts {
        if !known.contains_key(&receipt.key) {
            let pick = Pick {
                rows: Some(left.clone()),
                ..Pick::default()
            };
            let rest = chunks::cut(campaign, standing, &pick)?.chunks;
            let identity = receipt.submission_id.as_ref().and_then(|id| {
                api.ask(&wire.identify(id), 3, |data| wire.read_identity(data))
                    .ok()
            });
            let first = rest.iter().flat_map(|chunk| &chunk.entries).copied();
            let first: Vec<Entry> = first.take(identity.map_or(0, |(count, _)| count)).collect();
            if !first.is_empty() {
                known.extend(by_key(vec![keys.chunk(first, None)?]));
            }
            known.extend(by_key(rest));
        }
        let Some(entries) = known.get(&receipt.key) else {
            continue;
        };
        let take = |(position, entry): (u32, &Entry)| {
            let row = standing.row(entry.row);
            let (fingerprint, row_id) = (*row.fingerprint(), row.id().to_owned());
            NewTake {
                position,
                fingerprint,
                number: entry.take,
                row_id,
            }
        };
        let takes: Vec<NewTake> = (0..).zip(entries).map(take).collect();
        let items: HashSet<_> = takes.iter().map(|take| take.fingerprint).collect();
        left.retain(|&row| !items.contains(standing.row(row).fingerprint()));
        found.push(Receipt::clone(receipt).with_takes(takes.len() as u32, &takes));
    }
    Ok(found)
}

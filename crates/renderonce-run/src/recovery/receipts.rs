//! From receipts to the submissions that they tell of.

use hashbrown::{HashMap, HashSet};
use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{NewTake, State};
use renderonce_ledger::receipts::Receipt;
use renderonce_sume::Wire;

use super::Found;
use crate::plan::chunks::{self, Chunk, Entry, Pick};
use crate::plan::keys::Keys;
use crate::service::Api;
use crate::standing::{History, Standing};

/// `None` for a receipt of version 1, which names no items.
pub fn found(receipt: &Receipt) -> Option<Found> {
    let (items, takes) = receipt.takes()?;
    with_takes(receipt, items, takes)
}

pub(crate) fn with_takes(receipt: &Receipt, items: u32, takes: Vec<NewTake>) -> Option<Found> {
    Some(Found {
        key: receipt.key.parse::<IdempotencyKey>().ok()?,
        service_id: receipt.submission_id.clone(),
        status_route: receipt.status_route.clone(),
        at_ms: receipt.at_ms,
        items,
        takes,
    })
}

/// The submissions whose ids the receipts have and the ledger lacks. A receipt is written first, so
/// a crash can leave that, and so can a backup that was made at the wrong moment.
pub(crate) fn of_doubts(
    history: &History,
    receipts: &[Receipt],
    wire: &Wire,
    api: &mut Api<'_>,
) -> Vec<Found> {
    let of_doubt = |receipt: &Receipt| {
        let (index, own) = history.find(&receipt.key)?;
        let is_same = receipt
            .at_ms
            .is_none_or(|_| receipt.at_ms == own.claimed_ms);
        let work = match own.state {
            _ if own.service_id.is_some() || !is_same => None,
            State::Claimed => with_takes(receipt, own.items, history.snapshot.claimed_takes(index)),
            State::Released => found(receipt),
            _ => None,
        }?;
        // If the user has settled it by hand, that may be because the service has lost this very id.
        let mut is_there = || {
            let request = wire.identify(&receipt.submission_id);
            api.ask(&request, 3, |data| wire.read_identity(data))
                .is_ok()
        };
        (own.first_send.is_some() || is_there()).then_some(work)
    };
    receipts.iter().filter_map(of_doubt).collect()
}

/// The chunks of a Format's receipts of version 1, as far as today's catalog gives their keys again.
///
/// A key is a hash of its items, so a chunk that gives it is the one. Each receipt is tried against
/// the chunks of the rows that are left, and against the first so many of them as its queue holds,
/// which is what a run with a limit sent.
pub(crate) fn of_chunks_by_key(
    campaign: &Campaign,
    standing: &Standing<'_>,
    receipts: &[&Receipt],
    api: &mut Api<'_>,
) -> Result<Vec<Found>> {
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
            let identity = api.ask(&wire.identify(&receipt.submission_id), 3, |data| {
                wire.read_identity(data)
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
        found.extend(with_takes(receipt, takes.len() as u32, takes));
    }
    Ok(found)
}

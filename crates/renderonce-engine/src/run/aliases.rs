//! Remembering which item a row had, where no take will say so.

use hashbrown::HashMap;
use renderonce_keys::Fingerprint;

use crate::ledger::{Alias, Change};
use crate::plan::chunks::Chunk;
use crate::standing::Standing;

/// A take names one row. Without these, a row that shares it, or was renamed,
/// would have no render to `keep` after an edit, and would be paid for.
pub(super) fn changes(standing: &Standing<'_>, chunks: &[Chunk]) -> Vec<Change> {
    let (catalog, history) = (standing.catalog, standing.history);
    let rows = || {
        (0..catalog.len())
            .map(|row| (row, catalog.row(row)))
            .filter(|(_, row)| row.is_valid())
    };
    let last_items = history.last_items(rows().map(|(_, row)| row.id()), |_| true);
    let aliases: HashMap<&str, &Fingerprint> = history
        .snapshot
        .aliases
        .iter()
        .map(|alias| (alias.row_id.as_str(), &alias.item))
        .collect();
    let entries = chunks.iter().flat_map(|chunk| &chunk.entries);
    let planned: HashMap<&Fingerprint, usize> = entries
        .map(|entry| (entry.row(catalog).fingerprint(), entry.row as usize))
        .collect();

    let mut changes = Vec::new();
    for (index, row) in rows() {
        let item = row.fingerprint();
        let planned_for = planned.get(item);
        // An alias speaks after every take, so a row that has one needs one for each later item.
        let is_known = match aliases.get(row.id()) {
            Some(&last) => last == item,
            None => planned_for == Some(&index) || last_items.get(row.id()) == Some(&Some(item)),
        };
        if !is_known && (planned_for.is_some() || history.last_number(item) > 0) {
            changes.push(Change::Alias(Alias {
                row_id: row.id().to_owned(),
                item: *item,
            }));
        }
    }
    changes
}

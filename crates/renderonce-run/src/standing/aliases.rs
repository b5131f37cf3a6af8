//! Remembering which item a row had, where no take will say so.

use hashbrown::HashMap;
use renderonce_base::system::calendar_ms;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Alias, Change, Fact, RowIndex};

use super::Standing;

/// A take names one row. Without these, a row that shares it, or was renamed,
/// would have no render to `keep` after an edit, and would be paid for.
pub fn changes(standing: &Standing<'_>, planned: impl Iterator<Item = RowIndex>) -> Vec<Change> {
    let history = standing.history;
    let rows = || {
        standing
            .indexes()
            .map(|row| (row, standing.row(row)))
            .filter(|(_, row)| row.is_valid())
    };
    let last_items = history.last_items(rows().map(|(_, row)| row.id()), |_| true);
    let aliases: HashMap<&str, &Fingerprint> = history
        .snapshot
        .aliases
        .iter()
        .map(|alias| (alias.row_id.as_str(), &alias.item))
        .collect();
    let planned: HashMap<&Fingerprint, RowIndex> = planned
        .map(|row| (standing.row(row).fingerprint(), row))
        .collect();

    let mut changes = Vec::new();
    for (index, row) in rows() {
        let planned_for = planned.get(row.fingerprint());
        // A row that keeps a render may have no take of its own item.
        let has_own = planned_for.is_some() || history.takes_of(row.fingerprint()).next().is_some();
        let item = match standing.shown(index) {
            _ if has_own => row.fingerprint(),
            Some(kept) => &history.take(kept).fingerprint,
            None => continue,
        };
        // `History::past` lists aliases after takes, so an old alias would outrank a newer take.
        // Write a new alias whenever the item changes.
        let is_known = match aliases.get(row.id()) {
            Some(&last) => last == item,
            None => planned_for == Some(&index) || last_items.get(row.id()) == Some(&Some(item)),
        };
        if !is_known {
            let alias = Alias {
                row_id: row.id().to_owned(),
                item: *item,
            };
            // The receipts name a take's own row already.
            if planned_for != Some(&index) {
                changes.push(Change::Fact(Fact::of_alias(&alias, calendar_ms())));
            }
            changes.push(Change::Alias(alias));
        }
    }
    // Changes of one kind are stored together.
    changes.sort_by_key(|it| matches!(it, Change::Fact(_)));
    changes
}

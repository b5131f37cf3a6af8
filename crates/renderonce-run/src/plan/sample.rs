//! A few products that stand for the catalog. They depend on ids and cells alone, and not on what
//! is done, so repeating a sample is free. The order never changes: another would be paid for.

use hashbrown::{HashMap, HashSet};
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::RowIndex;

/// Every row of `count` products. `values` has each row's cell of the column to spread them over.
pub fn rows(catalog: &Catalog, count: usize, values: Option<&[String]>) -> HashSet<RowIndex> {
    let mut groups: HashMap<&str, Vec<(Fingerprint, &str)>> = HashMap::new();
    let mut seen = HashSet::new();
    for index in 0..catalog.len() {
        let row = catalog.row(index);
        if (row.is_valid() || row.waiting().is_some()) && seen.insert(row.product()) {
            let value = values.map_or("", |values| &values[index]);
            groups
                .entry(value)
                .or_default()
                .push((Fingerprint::of(row.product()), row.product()));
        }
    }
    // The first product of each value, then the second of each, and so on.
    let mut ranked = Vec::new();
    for (value, mut products) in groups {
        products.sort_unstable();
        let places = products.into_iter().take(count).enumerate();
        ranked.extend(places.map(|(place, (_, product))| (place, Fingerprint::of(value), product)));
    }
    ranked.sort_unstable();
    let chosen: HashSet<&str> = ranked.into_iter().take(count).map(|it| it.2).collect();
    let rows = (0..catalog.len()).filter(|&row| chosen.contains(catalog.row(row).product()));
    rows.map(RowIndex::new).collect()
}

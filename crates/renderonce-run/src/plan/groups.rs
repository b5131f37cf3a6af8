//! What is to be paid for, as its payer thinks of it: products, by why they are to be rendered.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use renderonce_ledger::model::RowIndex;
use renderonce_sume::Usd;

use super::chunks::Work;
use super::keys::Entry;
use super::price::Prices;
use super::titles;
use crate::report::{ChangedRow, PlannedGroup, RowStatus, Why};
use crate::standing::Standing;

const PRODUCTS_NAMED_MAX: usize = 5;

#[derive(Default)]
struct Tally {
    renders: usize,
    unpriced: usize,
    usd: Usd,
    /// A row of each product. A product's rows follow each other.
    products: Vec<RowIndex>,
}

pub(super) fn of(
    standing: &Standing<'_>,
    work: &Work,
    prices: &Prices,
    changes: &[ChangedRow],
) -> Vec<PlannedGroup> {
    let names = |row: &ChangedRow| row.members.iter().map(|it| it.member.clone()).collect();
    let members: HashMap<&str, BTreeSet<String>> = changes
        .iter()
        .map(|row| (row.id.as_str(), names(row)))
        .collect();
    // Only the first changed rows are compared. With more, all are one group.
    let are_all_compared = standing.rows_that_are(RowStatus::Changed).count() == members.len();
    let (none, any) = (
        BTreeSet::new(),
        members.values().flatten().cloned().collect(),
    );
    let statuses = standing.statuses();
    let group_of = |entry: &Entry| match statuses[entry.row.get()] {
        _ if !entry.is_owed => (Why::SameChunk, None),
        RowStatus::New => (Why::New, None),
        RowStatus::Changed if are_all_compared => {
            (Why::Changed, members.get(standing.row(entry.row).id()))
        }
        RowStatus::Changed => (Why::Changed, None),
        _ => (Why::Again, None),
    };
    let has_matrix = !standing.catalog.matrix().names().is_empty();
    let product = |row: RowIndex| standing.row(row).product();

    let mut tallies: BTreeMap<_, Tally> = BTreeMap::new();
    for chunk in &work.chunks {
        let price = prices.of(chunk.settings);
        for entry in &chunk.entries {
            let tally = tallies.entry(group_of(entry)).or_default();
            tally.renders += 1;
            tally.unpriced += usize::from(price.is_none());
            tally.usd += price.unwrap_or_default();
            if !has_matrix
                || tally
                    .products
                    .last()
                    .is_none_or(|&last| product(last) != product(entry.row))
            {
                tally.products.push(entry.row);
            }
        }
    }
    let group = |((why, members), tally): ((Why, Option<&BTreeSet<String>>), Tally)| {
        let first = tally.products.iter().take(PRODUCTS_NAMED_MAX);
        let first: Vec<_> = first.map(|&row| standing.row(row)).collect();
        let ids = first.iter().map(|row| row.product().to_owned());
        let members = members.unwrap_or(if why == Why::Changed { &any } else { &none });
        PlannedGroup {
            why,
            members: members.iter().cloned().collect(),
            products: tally.products.len(),
            renders: tally.renders,
            estimate_usd: (tally.unpriced == 0).then_some(tally.usd),
            first: ids.zip(titles::of_items(&first)).collect(),
        }
    };
    tallies.into_iter().map(group).collect()
}

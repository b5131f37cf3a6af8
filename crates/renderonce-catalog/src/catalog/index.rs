//! Sorting the rows by id, and finding them by it.

use super::{Catalog, Invalid, Row, State, no_fingerprint};
use crate::error::{lines, quoted};
use crate::{Combination, matrix, workers};

impl Catalog {
    /// The index of the valid row with this id.
    pub fn find(&self, id: &str) -> Option<usize> {
        self.find_among(&self.by_id, id)
    }

    /// The index of a row with this id, be it valid, waiting or invalid.
    pub fn find_any(&self, id: &str) -> Option<usize> {
        self.find(id)
            .or_else(|| self.find_among(&self.others_by_id, id))
    }

    /// The rows that an id means as a user types it, in file order: valid, waiting and invalid ones.
    ///
    /// `S001` means all of that product's combinations, and `S001@ratio=1:1,lang=en` those with
    /// these values. The names may come in any order, and some may be left out.
    pub fn select(&self, typed: &str) -> Vec<usize> {
        let (product, wanted) = self.matrix.parse_id(typed).unwrap_or((typed, Vec::new()));
        self.rows_of(product, |name, text| {
            wanted
                .iter()
                .all(|&(other, value)| other != name || value == text)
        })
    }

    /// The rows of a product that agree with another campaign's combination in the names that
    /// both matrices have, in file order: valid, waiting and invalid ones.
    pub fn matching(&self, product: &str, other: Combination<'_>) -> Vec<usize> {
        self.rows_of(product, |name, text| {
            other
                .values()
                .all(|(other, value)| other != name || matrix::text(value) == text)
        })
    }

    fn rows_of(&self, product: &str, fits: impl Fn(&str, &str) -> bool) -> Vec<usize> {
        let opening = &self.matrix.combination(0).suffix()[..self.matrix.opening_bytes()];
        let start = [product, opening].concat();
        let mut found = Vec::new();
        for sorted in [&self.by_id, &self.others_by_id] {
            let first = sorted.partition_point(|&index| self.id(index) < start.as_str());
            let rows = sorted[first..]
                .iter()
                .map(|&index| self.row(index as usize));
            let fitting = rows
                .take_while(|row| row.product() == product)
                .filter(|row| {
                    row.combination()
                        .values()
                        .all(|(name, value)| fits(name, &matrix::text(value)))
                });
            found.extend(fitting.map(|row| row.index));
        }
        found.sort_unstable();
        found
    }

    fn find_among(&self, sorted: &[u32], id: &str) -> Option<usize> {
        let place = sorted.binary_search_by(|&index| self.id(index).cmp(id));
        Some(sorted[place.ok()?] as usize)
    }

    fn id(&self, index: u32) -> &str {
        self.row(index as usize).id()
    }

    /// Sorts by id, and makes every row of a repeated id invalid.
    pub(crate) fn index(&mut self) {
        let keys = self.sorted_records();
        let mut sorted = Vec::with_capacity(self.len());
        let (mut repeats, mut products) = (Vec::new(), 0);
        for alike in keys.chunk_by(|a, b| a.start() == b.start()) {
            let first = sorted.len();
            for key in alike {
                let is_further = |&row: &u32| {
                    self.matrix.is_set()
                        && self
                            .entries
                            .get(row as usize)
                            .is_some_and(|entry| !entry.is_first)
                };
                sorted.push(key.index());
                sorted.extend((key.index() + 1..).take_while(is_further));
            }
            if alike.len() == 1 {
                products += 1;
                continue;
            }
            let rows = &mut sorted[first..];
            rows.sort_by_cached_key(|&row| self.id(row));
            let product = |row: &u32| self.row(*row as usize).product();
            products += rows.chunk_by(|a, b| product(a) == product(b)).count();
            let same = rows.chunk_by(|&a, &b| self.id(a) == self.id(b));
            let repeated = same.filter(|same| same.len() > 1 && !product(&same[0]).is_empty());
            repeats.extend(repeated.flat_map(|same| self.repeats(same)));
        }
        drop(keys);
        self.products = if self.matrix.is_set() {
            products
        } else {
            self.len()
        };

        for repeat in &repeats {
            let entry = &mut self.entries[repeat.row];
            (entry.state, entry.fingerprint) = (State::Invalid, no_fingerprint());
        }
        // The sort is stable, so a row that has a fault of its own reports that one.
        self.invalid.append(&mut repeats);
        self.invalid.sort_by_key(|invalid| invalid.row);
        self.invalid.dedup_by_key(|invalid| invalid.row);

        if self.entries.iter().any(|entry| entry.state != State::Valid) {
            let has_no_item = |row: &mut u32| !self.row(*row as usize).is_valid();
            let mut others: Vec<u32> = sorted.extract_if(.., has_no_item).collect();
            // They are in order already, but for the ids that made their rows invalid.
            others.sort_by_key(|&row| self.id(row));
            self.others_by_id = others;
        }
        self.by_id = sorted;
    }

    /// The first row of each record. A record's rows are in the order of their ids already, and
    /// no other product's id falls between them, since none holds the matrix's `@lang=`.
    fn sorted_records(&self) -> Vec<SortKey> {
        let opening = self.matrix.opening_bytes();
        let records = || {
            let firsts = (0..self.len()).filter(|&index| self.entries[index].is_first);
            firsts.map(|index| self.row(index)).map(|row| {
                (
                    &row.id().as_bytes()[..row.product().len() + opening],
                    row.index as u32,
                )
            })
        };
        // Ids often share a long start, which would leave nothing to tell them apart inline.
        let shared = records()
            .map(|(id, _)| id)
            .filter(|id| id.len() > opening)
            .reduce(|start, id| &start[..start.iter().zip(id).take_while(|(a, b)| a == b).count()]);
        let shared = shared.map_or(0, <[u8]>::len);
        let mut keys = Vec::with_capacity(self.len() / self.matrix.len());
        keys.extend(
            records().map(|(id, index)| SortKey::new(id.get(shared..).unwrap_or_default(), index)),
        );
        workers::sort(&mut keys);
        keys
    }

    fn repeats(&self, same: &[u32]) -> impl Iterator<Item = Invalid> {
        let rows = same.iter().map(|&index| self.row(index as usize));
        rows.clone().map(move |row| {
            let others = rows.clone().filter(|other| other.index != row.index);
            let lines = lines(others.map(Row::line), same.len() - 1);
            let message = format!(
                "the id {} is repeated on {lines}: name more columns in `id`, or leave rows out with `where`",
                quoted(row.product())
            );
            Invalid { row: row.index, line: row.line(), id: row.id().to_owned(), message }
        })
    }
}

/// Twelve bytes of an id above its row's index, so that sorting compares integers and follows no pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey(u128);

impl SortKey {
    fn new(id: &[u8], index: u32) -> Self {
        let mut bytes = [0; 16];
        let length = id.len().min(12);
        bytes[..length].copy_from_slice(&id[..length]);
        Self(u128::from_be_bytes(bytes) | u128::from(index))
    }

    fn start(self) -> u128 {
        self.0 >> 32
    }

    fn index(self) -> u32 {
        self.0 as u32
    }
}

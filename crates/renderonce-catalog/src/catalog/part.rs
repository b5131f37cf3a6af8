//! A run of rows that one core builds, and its way into the [`Catalog`].

use std::sync::Arc;

use renderonce_keys::Fingerprint;

use super::{Catalog, Entry, Invalid, State, no_fingerprint};
use crate::{Matrix, Upload};

#[derive(Default)]
pub(crate) struct Part {
    /// The builder writes a row's id, group and item here, and then closes the row.
    pub(crate) text: String,
    entries: Vec<Entry>,
    invalid: Vec<Invalid>,
    uploads: Vec<(usize, Vec<Upload>)>,
    left_out: Vec<u32>,
}

impl Part {
    pub(crate) fn new(rows: usize) -> Self {
        Self {
            entries: Vec::with_capacity(rows),
            ..Self::default()
        }
    }

    /// Notes a record of which `where` keeps no row.
    pub(crate) fn leave_out(&mut self, record: usize) {
        self.left_out.push(record as u32);
    }

    /// Begins a row, which is invalid until it is closed. The limits keep a line and a
    /// combination small enough, and refuse a catalog in which an offset is past 32 bits.
    pub(crate) fn open(&mut self, line: u64, id: [&str; 2], combination: usize, is_first: bool) {
        let id_start = self.text.len() as u32;
        self.text.extend(id);
        let end = self.text.len() as u32;
        self.entries.push(Entry {
            fingerprint: no_fingerprint(),
            line: line as u32,
            arena: 0,
            id_start,
            group_start: end,
            text_start: end,
            end,
            combination: combination as u16,
            state: State::Invalid,
            is_first,
        });
    }

    pub(crate) fn close_valid(&mut self, item_start: usize, uploads: Vec<Upload>) {
        if !uploads.is_empty() {
            self.uploads.push((self.entries.len() - 1, uploads));
        }
        let fingerprint = Fingerprint::of(&self.text[item_start..]);
        self.close(State::Valid, item_start).fingerprint = fingerprint;
    }

    pub(crate) fn close_waiting(&mut self, item_start: usize, reason: &str) {
        self.text.replace_range(item_start.., reason);
        self.close(State::Waiting, item_start);
    }

    pub(crate) fn close_invalid(&mut self, message: String) {
        let row = self.entries.len() - 1;
        let entry = &self.entries[row];
        self.text.truncate(entry.group_start as usize);
        self.invalid.push(Invalid {
            row,
            line: entry.line.into(),
            id: self.text[entry.id_start as usize..].to_owned(),
            message,
        });
    }

    fn close(&mut self, state: State, text_start: usize) -> &mut Entry {
        let entry = self.entries.last_mut().expect("a row is open");
        (entry.state, entry.text_start, entry.end) =
            (state, text_start as u32, self.text.len() as u32);
        entry
    }
}

impl Catalog {
    /// Its rows' items are blank, so it serves to show and collect renders, and never to plan one.
    /// `item_of` is asked for each combination of each product, by the row's id.
    pub fn of_known_rows<'a>(
        matrix: &Matrix,
        products: impl IntoIterator<Item = &'a str>,
        mut item_of: impl FnMut(&str) -> Option<Fingerprint>,
    ) -> Self {
        let mut part = Part::default();
        for product in products {
            let mut is_first = true;
            for combination in matrix.combinations() {
                let id = [product, combination.suffix()];
                if let Some(item) = item_of(&id.concat()) {
                    part.open(1, id, combination.index(), std::mem::take(&mut is_first));
                    part.close(State::Valid, part.text.len()).fingerprint = item;
                }
            }
        }
        let mut catalog = Self {
            matrix: Arc::new(matrix.clone()),
            ..Self::default()
        };
        catalog.append(part);
        catalog.index();
        catalog
    }

    pub(crate) fn append(&mut self, mut part: Part) {
        let (first, arena) = (self.entries.len(), self.arenas.len() as u32);
        let entries = part.entries.into_iter();
        self.entries
            .extend(entries.map(|entry| Entry { arena, ..entry }));
        self.invalid
            .extend(part.invalid.into_iter().map(|invalid| Invalid {
                row: first + invalid.row,
                ..invalid
            }));
        let uploads = part.uploads.into_iter();
        self.uploads
            .extend(uploads.map(|(row, uploads)| (first + row, uploads)));
        self.left_out.append(&mut part.left_out);
        self.arenas.push(part.text.into_boxed_str());
    }
}

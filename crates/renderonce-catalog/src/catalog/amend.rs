//! What is found out about a row after it was read, by looking at its photos and its rejections.

use renderonce_keys::Fingerprint;

use super::{Catalog, Invalid, State, no_fingerprint};
use crate::NextItem;

impl Catalog {
    /// Has a valid row's work known by this fingerprint, in the place of its item's own.
    pub fn file_under(&mut self, row: usize, fingerprint: Fingerprint) {
        let entry = &mut self.entries[row];
        if entry.state == State::Valid {
            self.is_amended |= entry.fingerprint != fingerprint;
            entry.fingerprint = fingerprint;
        }
    }

    /// Has a valid row send `item`, and gives what it would have sent. Its fingerprint stays.
    pub fn send_instead(&mut self, index: usize, item: NextItem) -> NextItem {
        let row = self.row(index);
        let own = NextItem {
            json: row.item().to_owned(),
            uploads: row.uploads().to_vec(),
        };
        let (id, group) = (row.id(), row.group());
        let (id_length, group_length) = (id.len() as u32, group.len() as u32);
        let text = [id, group, &item.json].concat();
        let entry = &mut self.entries[index];
        (entry.arena, entry.id_start, entry.group_start) = (self.arenas.len() as u32, 0, id_length);
        (entry.text_start, entry.end) = (id_length + group_length, text.len() as u32);
        self.arenas.push(text.into());
        match self.uploads.binary_search_by_key(&index, |(row, _)| *row) {
            Ok(place) => self.uploads[place].1 = item.uploads,
            Err(_) if item.uploads.is_empty() => {}
            Err(place) => self.uploads.insert(place, (index, item.uploads)),
        }
        self.is_amended = true;
        own
    }

    /// Whether two rows with different fingerprints may send the same item.
    pub fn is_amended(&self) -> bool {
        self.is_amended
    }

    /// Has these valid rows wait, each for its reason. They keep their items.
    pub fn hold(&mut self, rows: Vec<(usize, String)>) {
        self.held.extend(rows);
    }

    /// Makes these valid rows invalid, each with its cause and cure.
    pub fn refuse(&mut self, rows: Vec<(usize, String)>) {
        if rows.is_empty() {
            return;
        }
        let mut others = std::mem::take(&mut self.others_by_id);
        for (row, message) in rows {
            let entry = &mut self.entries[row];
            (entry.state, entry.fingerprint) = (State::Invalid, no_fingerprint());
            let (line, id) = (self.row(row).line(), self.row(row).id().to_owned());
            self.invalid.push(Invalid {
                row,
                line,
                id,
                message,
            });
            others.push(row as u32);
        }
        self.invalid.sort_by_key(|invalid| invalid.row);
        others.sort_by_key(|&row| self.row(row as usize).id());
        self.others_by_id = others;
        let entries = &self.entries;
        self.by_id
            .retain(|&row| entries[row as usize].state == State::Valid);
    }
}

//! What is found out about a row after it was read, by looking at its photos.

use renderonce_keys::Fingerprint;

use super::{Catalog, Invalid, State, no_fingerprint};

impl Catalog {
    /// Has a valid row's work known by this fingerprint, in the place of its item's own.
    pub fn file_under(&mut self, row: usize, fingerprint: Fingerprint) {
        let entry = &mut self.entries[row];
        if entry.state == State::Valid {
            entry.fingerprint = fingerprint;
        }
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

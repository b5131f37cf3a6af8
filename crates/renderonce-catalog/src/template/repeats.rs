//! What templates have given in one batch of rows, so that the same cells are not run again.
//!
//! Catalogs repeat themselves: a brand on many products, a description on each variant. Nothing is
//! worked out here. A value comes from a run that read its row's own cells and nothing else.

use hashbrown::HashMap;

use super::{Place, Template, Written};
use crate::binding::Bound;

/// For a batch, on all templates together.
const BYTES_MAX: usize = 1 << 20;
/// A template is given up for the batch once its misses outnumber its hits by this many.
const SHORTFALL_MAX: i32 = 64;

#[derive(Default)]
pub(crate) struct Repeats {
    /// The canonical JSON for each [`Key`].
    values: HashMap<Vec<u8>, (String, Written)>,
    bytes: usize,
    /// By the template's number: its misses less its hits.
    shortfalls: Vec<i32>,
}

/// A template's number, and then the kind, the length and the text of each cell that it names.
pub(super) struct Key(Vec<u8>);

impl Repeats {
    /// `None` if the template names more than its row's cells, or these seldom repeat.
    pub(super) fn key(&mut self, template: &Template, place: Place<'_>) -> Option<Key> {
        if *self.shortfall(template) > SHORTFALL_MAX {
            return None;
        }
        let mut key = Vec::with_capacity(128);
        key.extend(template.number.to_le_bytes());
        for &reference in &template.references {
            let Bound::Own(slot) = place.binding.references[reference] else {
                *self.shortfall(template) = i32::MAX;
                return None;
            };
            let cell = place.rows.cell(place.row, slot);
            key.push(cell.kind as u8);
            key.extend(cell.text.len().to_le_bytes());
            key.extend(cell.text.as_bytes());
        }
        Some(Key(key))
    }

    /// Appends the value, if it is known.
    pub(super) fn write(
        &mut self,
        template: &Template,
        key: &Key,
        out: &mut String,
    ) -> Option<Written> {
        let written = self.values.get(&key.0).map(|(json, written)| {
            out.push_str(json);
            *written
        });
        *self.shortfall(template) += if written.is_some() { -1 } else { 1 };
        written
    }

    pub(super) fn add(&mut self, key: Key, json: &str, written: Written) {
        let bytes = self.bytes + key.0.capacity() + json.len();
        if bytes <= BYTES_MAX {
            self.bytes = bytes;
            self.values.insert(key.0, (json.to_owned(), written));
        }
    }

    fn shortfall(&mut self, template: &Template) -> &mut i32 {
        if self.shortfalls.len() <= template.number {
            self.shortfalls.resize(template.number + 1, 0);
        }
        &mut self.shortfalls[template.number]
    }
}

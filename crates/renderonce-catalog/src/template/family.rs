//! Values that the rows of a family share.
//!
//! `children | map(attribute="size") | join` is the same for each row of a family, and to find it
//! for each would take the square of their number. So the first row to find it leaves it here.

use std::collections::HashMap;
use std::sync::Mutex;

use minijinja::Value;

use super::value;
use crate::workers::lock;

/// In a smaller family, sharing would save less than it costs.
pub(super) const FAMILY_ROWS_MIN: usize = 8;
/// When the shared values take this much memory, no more are kept.
const KEPT_BYTES_MAX: usize = 128 << 20;

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) value: Value,
    /// The row and slot of the cell to blame if the value is a blank.
    pub(super) last_blank: Option<(usize, usize)>,
}

#[derive(Default)]
pub(crate) struct FamilyValues(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By the expression's number and the family's first row.
    values: HashMap<(usize, usize), Shared>,
    size_bytes: usize,
}

impl FamilyValues {
    pub(super) fn get(&self, expression: usize, family: usize) -> Option<Shared> {
        lock(&self.0).values.get(&(expression, family)).cloned()
    }

    pub(super) fn insert(&self, expression: usize, family: usize, shared: Shared) {
        let Some(size_bytes) = plain_size(&shared.value) else {
            return;
        };
        let mut kept = lock(&self.0);
        if kept.size_bytes < KEPT_BYTES_MAX {
            kept.size_bytes += size_bytes + size_of::<Shared>();
            kept.values.insert((expression, family), shared);
        }
    }
}

/// About the bytes of a single value or of a list of such. `None` for anything else, since a row
/// inside it would report its faults to the template that found it.
fn plain_size(value: &Value) -> Option<usize> {
    let single = |value: &Value| {
        let is_single = value.as_object().is_none() || value::is_nothing(value);
        is_single.then(|| size_of::<Value>() + value.as_str().map_or(0, str::len))
    };
    match value.downcast_object_ref::<Vec<Value>>() {
        Some(elements) => elements.iter().map(single).sum(),
        None => single(value),
    }
}

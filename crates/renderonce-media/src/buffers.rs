//! Memory that passes from one picture to the next, as having the system map it anew for each is slow.

use std::sync::{Mutex, PoisonError};

use fast_image_resize::Resizer;

/// Larger buffers are given back to the system.
const KEPT_BYTES_MAX: usize = 48 << 20;

/// There are no more of these than there have been turns at once.
static SPARE: Mutex<Vec<Buffers>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) decoded: Vec<u8>,
    pub(crate) resized: Vec<u8>,
    pub(crate) resizer: Resizer,
}

impl Buffers {
    pub(crate) fn take() -> Self {
        let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
        spare.pop().unwrap_or_default()
    }

    pub(crate) fn give_back(mut self) {
        // The decoded picture is usually the larger.
        if self.decoded.capacity() < self.resized.capacity() {
            std::mem::swap(&mut self.decoded, &mut self.resized);
        }
        let bytes = self.decoded.capacity() + self.resized.capacity();
        if bytes + self.resizer.size_of_internal_buffers() <= KEPT_BYTES_MAX {
            let mut spare = SPARE.lock().unwrap_or_else(PoisonError::into_inner);
            spare.push(self);
        }
    }
}

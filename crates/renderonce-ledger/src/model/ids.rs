//! A type for each kind of id, so that one cannot stand for another.

use std::fmt::{self, Write};

use renderonce_keys::{Fingerprint, IdempotencyKey};
use serde::{Deserialize, Serialize, Serializer};

macro_rules! index {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The limits on a catalog and on a ledger keep every index below 2^32.
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn get(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index! {
    /// A row's place in the catalog that was read.
    RowIndex,
    /// A take's place in a snapshot.
    TakeIndex,
    /// A submission's place in a snapshot.
    SubmissionIndex
}

/// The name by which users know a take. The formula never changes: saved decisions hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TakeId(u64);

impl TakeId {
    /// A key and a position outlive a recovery, a restored backup and a new name for the
    /// campaign. The sandbox has the same keys, and its verdicts must not pass to real renders.
    pub fn of(key: &IdempotencyKey, position: u32, is_sandbox: bool) -> Self {
        let service = if is_sandbox { "sandbox" } else { "sume" };
        let mut text = String::with_capacity(96);
        _ = write!(text, "{service} {position} {key}");
        let [a, b, c, d, e, f, g, h, ..] = *Fingerprint::of(&text).as_bytes();
        // The first 13 hex digits.
        Self(u64::from_be_bytes([a, b, c, d, e, f, g, h]) >> 12)
    }
}

impl fmt::Display for TakeId {
    /// The letter keeps a spreadsheet from reading an id such as `12e45…` as a number.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "t{:013x}", self.0)
    }
}

impl Serialize for TakeId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A digest of the members of an item that bear on its price. All of a Format's items have
/// the default.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Settings(pub u64);

impl Settings {
    /// Of 48 bits, which every reader of a backup's JSON keeps exact.
    pub fn of(members: &str) -> Self {
        let [a, b, c, d, e, f, ..] = *Fingerprint::of(members).as_bytes();
        Self(u64::from_be_bytes([0, 0, a, b, c, d, e, f]))
    }
}

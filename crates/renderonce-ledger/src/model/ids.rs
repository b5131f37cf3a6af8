//! A type for each kind of id, so that one cannot stand for another.

use std::fmt::{self, Write};

use renderonce_keys::Fingerprint;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Submission;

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

/// The name by which users know a take. No formula for it ever changes: published URLs hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TakeId(u64);

impl TakeId {
    /// The service's id tells one render from every other, on any target and in any clone. A take
    /// that has none yet, or was refused, has no render, and goes by its key.
    pub fn of(target: &str, submission: &Submission, position: u32, is_sandbox: bool) -> Self {
        // The sandbox has the same keys, and its verdicts must not pass to real renders.
        let (service, key) = (if is_sandbox { "sandbox" } else { "sume" }, &submission.key);
        let mut text = String::with_capacity(96);
        _ = match (submission.has_service_ids, submission.first_id()) {
            (false, _) => write!(text, "{service} {position} {key}"),
            (true, Some(id)) => write!(text, "{service} {position}\n{id}"),
            (true, None) => write!(text, "{service} {position}\n{target}\n{key}"),
        };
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

impl<'de> Deserialize<'de> for TakeId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let number = text
            .strip_prefix('t')
            .and_then(|it| u64::from_str_radix(it, 16).ok());
        number
            .map(Self)
            .ok_or_else(|| D::Error::custom("it is not a take's id"))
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

/// A SHA-256, written as 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hex(#[serde(with = "hex")] pub(crate) [u8; 32]);

impl From<Fingerprint> for Hex {
    fn from(fingerprint: Fingerprint) -> Self {
        Self(*fingerprint.as_bytes())
    }
}

impl From<Hex> for Fingerprint {
    fn from(hex: Hex) -> Self {
        Self::from_bytes(hex.0)
    }
}

/// For `#[serde(with)]` on a fingerprint.
pub(super) mod as_hex {
    use renderonce_keys::Fingerprint;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Hex;

    pub(in crate::model) fn serialize<S: Serializer>(
        it: &Fingerprint,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        Hex::from(*it).serialize(to)
    }

    pub(in crate::model) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Fingerprint, D::Error> {
        Hex::deserialize(from).map(Into::into)
    }
}

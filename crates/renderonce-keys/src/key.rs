use std::fmt;
use std::str::FromStr;

use crate::Error;

const LENGTH_MAX: usize = 255;

/// A value for the `Idempotency-Key` header that the service will honour: 1 to
/// 255 printable ASCII characters, with no space at either end.
///
/// The service takes a blank key as no key, without an error, and charges each
/// retry. So no value of this type is blank.
///
/// ```
/// use renderonce_keys::{Error, IdempotencyKey};
///
/// assert_eq!(IdempotencyKey::new("order-17")?.as_str(), "order-17");
/// assert_eq!(IdempotencyKey::new(" "), Err(Error::BlankKey));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IdempotencyKey(Box<str>);

impl IdempotencyKey {
    /// Checks `key`. Nothing is trimmed or replaced.
    pub fn new(key: &str) -> Result<Self, Error> {
        if key.trim().is_empty() {
            Err(Error::BlankKey)
        } else if let Some(character) = key.chars().find(|c| !(' '..='~').contains(c)) {
            Err(Error::UnprintableKey(character))
        } else if key.starts_with(' ') || key.ends_with(' ') {
            Err(Error::PaddedKey)
        } else if key.len() > LENGTH_MAX {
            Err(Error::LongKey(key.len()))
        } else {
            Ok(Self(key.into()))
        }
    }

    /// The header's value.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for IdempotencyKey {
    type Err = Error;

    fn from_str(key: &str) -> Result<Self, Error> {
        Self::new(key)
    }
}

impl AsRef<str> for IdempotencyKey {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

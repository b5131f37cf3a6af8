//! The seam between the ledger's logic and a database.

use renderonce_base::Result;
use renderonce_keys::{Fingerprint, IdempotencyKey};
use sha2::{Digest, Sha256};

use super::fault;

/// The most columns that a query may select.
pub(super) const COLUMNS_MAX: usize = 20;

/// An open database. Statements are SQL that both databases understand, with parameters
/// written `?1`.
pub(super) trait Driver: Send {
    /// A transaction that reads sees one moment.
    fn begin(&mut self, access: Access) -> Result<()>;

    /// The ledger's format version, as the last `begin` found it.
    fn version(&self) -> i64;

    fn commit(&mut self) -> Result<()>;

    /// Cannot fail: a transaction that is not committed is lost either way.
    fn rollback(&mut self);

    /// Waits until no other transaction that writes has asked for `name`.
    fn take_turn(&mut self, name: &[&str]) -> Result<()>;

    /// As [`Ledger::try_lock`](super::Ledger::try_lock).
    fn try_lock(&mut self, campaign: &str) -> Result<bool>;

    /// Fails if a lock that it took has been lost. A file's lock cannot be.
    fn check_locks(&mut self) -> Result<()> {
        Ok(())
    }

    /// As [`Ledger::check_whole`](super::Ledger::check_whole). A server looks after its own files.
    fn check_whole(&mut self) -> Result<()> {
        Ok(())
    }

    fn query(&mut self, sql: &'static str, values: &[Value], visit: Visit) -> Result<()>;

    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &'static str, values: &[Value]) -> Result<u64>;

    /// Executes `sql`, whose parameters are all in one `VALUES (…)`, for each
    /// `width` values. No two of them may change the same row.
    fn execute_rows(&mut self, sql: &'static str, width: usize, values: &[Value]) -> Result<u64>;
}

pub(super) type Visit<'a> = &'a mut dyn FnMut(&mut Row) -> Result<()>;

impl dyn Driver + '_ {
    /// The row of a query that has at most one.
    pub(super) fn find<T>(
        &mut self,
        sql: &'static str,
        values: &[Value],
        read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, values, read)?.pop())
    }

    pub(super) fn all<T>(
        &mut self,
        sql: &'static str,
        values: &[Value],
        mut read: impl FnMut(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.query(sql, values, &mut |row| {
            found.push(read(row)?);
            Ok(())
        })?;
        Ok(found)
    }

    pub(super) fn execute_each<'a, const WIDTH: usize>(
        &mut self,
        sql: &'static str,
        rows: impl IntoIterator<Item = [Value<'a>; WIDTH]>,
    ) -> Result<u64> {
        let values: Vec<Value> = rows.into_iter().flatten().collect();
        if values.is_empty() {
            return Ok(0);
        }
        self.execute_rows(sql, WIDTH, &values)
    }
}

/// A parameter. A null has a type too, as PostgreSQL needs one.
#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<&'a str>),
    Bytes(&'a [u8]),
}

/// An array of [`Value`]s.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::driver::Value::from($value)),*] };
}
pub(super) use values;

macro_rules! value_from {
    ($($name:ident: $type:ty => $value:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from($name: $type) -> Self {
                $value
            }
        }
    )*};
}

value_from! {
    number: i64 => Self::Integer(Some(number)),
    number: u32 => Self::Integer(Some(number.into())),
    number: Option<u64> => Self::Integer(number.map(u64::cast_signed)),
    flag: bool => Self::Integer(Some(flag.into())),
    text: &'a str => Self::Text(Some(text)),
    text: &'a String => Self::Text(Some(text)),
    text: Option<&'a str> => Self::Text(text),
    text: &'a Option<String> => Self::Text(text.as_deref()),
    key: &'a IdempotencyKey => Self::Text(Some(key.as_str())),
    bytes: &'a [u8] => Self::Bytes(bytes),
    hash: &'a [u8; 32] => Self::Bytes(hash),
    fingerprint: &'a Fingerprint => Self::Bytes(fingerprint.as_bytes()),
}

/// A column of a row, borrowed from the driver.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Integer(i64),
    Bytes(&'a [u8]),
}

/// The columns of a row that are yet to be read, from left to right.
pub(super) struct Row<'a>(pub(super) &'a [Cell<'a>]);

impl<'a> Row<'a> {
    #[inline]
    pub(super) fn next<T: FromCell<'a>>(&mut self) -> Result<T> {
        let cell = self.0.split_off_first().copied();
        cell.and_then(T::from_cell)
            .ok_or_else(|| fault::damaged("it holds a value that renderonce never writes"))
    }
}

pub(super) trait FromCell<'a>: Sized {
    fn from_cell(cell: Cell<'a>) -> Option<Self>;
}

impl<'a, T: FromCell<'a>> FromCell<'a> for Option<T> {
    fn from_cell(cell: Cell<'a>) -> Option<Self> {
        match cell {
            Cell::Null => Some(None),
            _ => T::from_cell(cell).map(Some),
        }
    }
}

macro_rules! from_cell {
    ($($variant:ident($name:ident) => $type:ty: $value:expr,)*) => {$(
        impl<'a> FromCell<'a> for $type {
            #[inline]
            fn from_cell(cell: Cell<'a>) -> Option<Self> {
                let Cell::$variant($name) = cell else { return None };
                $value
            }
        }
    )*};
}

from_cell! {
    Integer(number) => i64: Some(number),
    Integer(number) => u64: Some(number.cast_unsigned()),
    Integer(number) => u32: number.try_into().ok(),
    Integer(number) => bool: Some(number != 0),
    Bytes(bytes) => &'a [u8]: Some(bytes),
    Bytes(bytes) => [u8; 32]: bytes.try_into().ok(),
    Bytes(bytes) => &'a str: str::from_utf8(bytes).ok(),
    Bytes(bytes) => String: str::from_utf8(bytes).ok().map(str::to_owned),
    Bytes(bytes) => Fingerprint: bytes.try_into().ok().map(Fingerprint::from_bytes),
    Bytes(bytes) => IdempotencyKey: str::from_utf8(bytes).ok()?.parse().ok(),
}

/// SHA-256 of `parts`, each after its length so that none runs into the next.
/// Stored digests and the names of locks depend on this never changing.
pub(super) fn digest<Part: AsRef<[u8]>>(parts: &[Part]) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

/// A name as a number, for a lock.
pub(super) fn lock_number(name: &[&str]) -> i64 {
    let hash = digest(name);
    i64::from_be_bytes(std::array::from_fn(|index| hash[index]))
}

/// What a ledger is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Creates and changes nothing. A ledger that does not exist reads as empty.
    Read,
    /// Creates the ledger if it does not exist, and upgrades one of an older format.
    Write,
}

//! Where a ledger is, and opening it.

use std::fmt;
use std::path::{Path, PathBuf};

use renderonce_base::system::Waits;
use renderonce_base::{Error, ErrorKind, Result};

use super::driver::{Access, Driver};
use super::postgres::{self, Address, Variables};
use super::{Ledger, fault, sqlite};

/// A SQLite file or a PostgreSQL database. It never shows a password.
#[derive(Clone)]
pub struct Location(Place);

#[derive(Clone)]
enum Place {
    File(PathBuf),
    Postgres(Box<Address>),
    /// Why not, in words that quote none of it.
    Invalid(String),
}

impl Location {
    /// What is wrong with `path_or_url` shows when it is opened.
    pub fn parse(path_or_url: &str) -> Self {
        Self::parse_with(path_or_url, &|_| None)
    }

    /// As [`parse`](Self::parse). What a URL leaves out comes from `variables`, as in libpq.
    pub fn parse_with(path_or_url: &str, variables: Variables<'_>) -> Self {
        let text = path_or_url.trim();
        let lower = text.to_ascii_lowercase();
        let scheme = ["postgres://", "postgresql://"]
            .into_iter()
            .find(|it| lower.starts_with(it));
        // A slip in a URL must not start an empty ledger, in a file named after the password.
        let is_like_url = ["://", "postgres:", "postgresql:", "password=", "dbname="]
            .iter()
            .any(|sign| lower.contains(sign))
            || lower
                .split_once('@')
                .is_some_and(|(user, _)| user.rfind(':') > Some(1));
        Self(match scheme {
            Some(scheme) => Address::parse(&text[scheme.len()..], variables)
                .map_or_else(Place::Invalid, |address| Place::Postgres(address.into())),
            None if text.is_empty() => Place::Invalid("it is blank".into()),
            None if is_like_url => Place::Invalid("it does not start with `postgres://`".into()),
            None => Place::File(path_or_url.into()),
        })
    }

    pub fn file(path: PathBuf) -> Self {
        Self(Place::File(path))
    }

    pub fn open(&self, access: Access, waits: &Waits) -> Result<Ledger> {
        self.existing(access, waits)?
            .map_or_else(|| empty(self.to_string(), access), Ok)
    }

    /// `None` if there is no ledger to read.
    pub(super) fn existing(&self, access: Access, waits: &Waits) -> Result<Option<Ledger>> {
        let _wait = waits.begin(format!("the ledger {self} to open"));
        fn boxed(driver: Option<impl Driver + 'static>) -> Option<Box<dyn Driver>> {
            Some(Box::new(driver?))
        }
        let driver =
            match &self.0 {
                Place::File(path) => sqlite::open(path, access).map(boxed),
                Place::Postgres(address) => postgres::open(address, access, waits).map(boxed),
                Place::Invalid(cause) => {
                    let message = format!("the ledger's location cannot be used: {cause}");
                    Err(Error::new(ErrorKind::Input, "ledger_location", message).with_hint(
                    "give a file's path or `postgres://user:password@host:5432/database`, with \
                     any of `@ / ? & %` in the password percent-encoded",
                ))
                }
            };
        let driver = driver.map_err(|error| fault::locate(error, self))?;
        Ok(driver.map(|driver| ledger(driver, self.to_string(), access, waits.clone())))
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Place::File(path) => Some(path),
            _ => None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::File(path) => path.display().fmt(f),
            Place::Postgres(address) => address.fmt(f),
            Place::Invalid(_) => f.write_str("(not a path or a PostgreSQL URL)"),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Location({self})")
    }
}

pub(super) fn ledger(
    driver: Box<dyn Driver>,
    name: String,
    access: Access,
    waits: Waits,
) -> Ledger {
    Ledger {
        driver,
        name,
        access,
        waits,
        files: None,
        rivals: None,
        focus: None,
        around_writes: None,
    }
}

fn empty(name: String, access: Access) -> Result<Ledger> {
    let driver = Box::new(sqlite::in_memory()?);
    Ok(ledger(driver, name, access, Waits::default()))
}

/// An empty ledger that lasts until it is dropped.
pub fn in_memory() -> Ledger {
    empty("in memory".into(), Access::Write).expect("SQLite opens in memory")
}

//! Writing a backup.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use renderonce_base::system::{self, Waits, write_whole};
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use serde::Serialize;

use super::Backup;
use super::format::{Header, Line, VERSION};
use crate::driver::Driver;
use crate::import::Record;
use crate::model::Change;
use crate::reader::{self, Reader};
use crate::{Access, Location, fault, sqlite};

/// How many submissions are held at once, to share their round trips.
const PAGE: usize = 64;

pub fn export(location: &Location, path: &Path, waits: &Waits) -> Result<Backup> {
    let failure = |error| failure(path, &error);
    if let Some(what) = occupant(location, path).map_err(failure)? {
        let message = format!("{} is {what}, so it was not written over", path.display());
        return Err(Error::new(ErrorKind::Input, "backup", message)
            .with_hint("give the backup another name, such as `ledger.jsonl`"));
    }
    // An empty backup in the place of a good one would lose the ledger for good.
    let Some(mut ledger) = location.existing(Access::Read, waits)? else {
        let message = format!("there is no ledger at {location} to export");
        return Err(
            fault::storage(message, "the first run makes a ledger").offering([Action::NameLedger])
        );
    };

    write_whole(&sqlite::resolve(path).map_err(failure)?, |file| {
        let mut output = Output {
            file,
            lines: 0,
            backup: Backup::default(),
        };
        ledger.transaction(Access::Read, |driver| output.ledger(driver))?;
        Ok(output.backup)
    })
}

/// What is at `path` that must stay.
fn occupant(location: &Location, path: &Path) -> io::Result<Option<&'static str>> {
    if location
        .path()
        .map_or(Ok(false), |ledger| sqlite::is_part_of_ledger(path, ledger))?
    {
        return Ok(Some("the ledger, or a part of it"));
    }
    let Ok(found) = fs::metadata(path) else {
        return Ok(None);
    };
    let is_free = found.is_file() && (found.len() == 0 || super::is_backup(path)?);
    Ok((!is_free).then_some("there already, and is not a backup"))
}

fn failure(path: &Path, cause: &io::Error) -> Error {
    Error::file(format!("cannot write {}: {cause}", path.display()))
}

struct Output<'a> {
    file: &'a mut system::Output,
    lines: u64,
    backup: Backup,
}

impl Output<'_> {
    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        self.lines += 1;
        let written = serde_json::to_writer(&mut self.file, line).map_err(io::Error::from);
        written
            .and_then(|()| self.file.write_all(b"\n"))
            .map_err(Error::file)
    }

    fn ledger(&mut self, driver: &mut dyn Driver) -> Result<()> {
        self.line(&Header {
            version: VERSION,
            origin: reader::origin(driver)?,
        })?;
        driver.query(
            "SELECT sha256, url FROM uploads ORDER BY sha256",
            &[],
            &mut |row| {
                self.line(&Line::Upload {
                    sha256: row.next()?,
                    url: row.next()?,
                })
            },
        )?;
        for (scope, _) in reader::scopes(driver)? {
            self.scope(&mut Reader::new(driver, &scope)?, scope)?;
        }
        self.line(&Line::End {
            lines: self.lines + 1,
        })
    }

    fn scope(&mut self, reader: &mut Reader, Scope { campaign, target }: Scope) -> Result<()> {
        let (undated_until_ms, budget) = (reader.undated_until_ms()?, reader.shared_budget()?);
        self.line(&Line::Scope {
            budget,
            campaign,
            target: target.clone(),
            undated_until_ms,
        })?;
        for first in (1..=reader.last_number()?).step_by(PAGE) {
            for (_, record) in Record::read(reader, &(first..=first + PAGE as i64 - 1))? {
                // A queued one has cost nothing either, and comes back as unsent.
                if !record.submission().is_unsent() {
                    self.backup.submissions += 1;
                    self.backup.takes += record.takes.len() as u64;
                    self.line(&Line::Submission(record.into()))?;
                }
            }
        }
        let decisions = reader.decisions_after(0, &target)?.into_iter();
        let records = (decisions.map(|(_, _, it)| Change::Decide(it.into())))
            .chain(reader.aliases()?.into_iter().map(Change::Alias))
            .chain(reader.wordings(&target)?.into_iter().map(Change::Word))
            .chain(reader.facts(None)?.into_iter().map(Change::Fact))
            .chain(reader.proofs()?.into_iter().map(Change::Prove))
            .chain(reader.published(None)?.into_iter().map(Change::Publish));
        records
            .filter_map(Line::of_record)
            .try_for_each(|line| self.line(&line))
    }
}

//! Writing a backup.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::Serialize;

use super::Backup;
use super::format::{Header, Line, Record, VERSION};
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::driver::Driver;
use crate::ledger::reader::{self, Reader};
use crate::ledger::{Access, Location, Scope, fault, rows, sqlite};

/// How many submissions are held at once, to share their round trips.
const PAGE: usize = 64;

pub(in crate::ledger) fn export(location: &Location, path: &Path) -> Result<Backup> {
    let failure = |error| failure(path, &error);
    if let Some(what) = occupant(location, path).map_err(failure)? {
        let message = format!("{} is {what}, so it was not written over", path.display());
        return Err(Error::new(ErrorKind::Input, "backup", message)
            .with_hint("give the backup another name, such as `ledger.jsonl`"));
    }
    // An empty backup in the place of a good one would lose the ledger for good.
    let Some(mut store) = location.existing(Access::Read)? else {
        let message = format!("there is no ledger at {location} to export");
        return Err(fault::storage(
            message,
            "check `--ledger`; the first `run` makes a ledger",
        ));
    };

    let target = sqlite::resolve(path).map_err(failure)?;
    let folder = target.parent().unwrap_or(&target);
    fs::create_dir_all(folder).map_err(failure)?;
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    let draft = draft.map_err(failure)?;
    let mut output = Output {
        file: BufWriter::new(draft.as_file()),
        path,
        lines: 0,
        backup: Backup::default(),
    };
    store.transaction(Access::Read, |driver| output.ledger(driver))?;
    output
        .file
        .flush()
        .and_then(|()| draft.as_file().sync_all())
        .map_err(failure)?;
    let backup = output.backup;
    drop(output);
    draft
        .persist(&target)
        .map_err(|error| failure(error.error))?;
    sqlite::sync_folder(folder);
    Ok(backup)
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
    file: BufWriter<&'a File>,
    path: &'a Path,
    lines: u64,
    backup: Backup,
}

impl Output<'_> {
    fn line(&mut self, line: &impl Serialize) -> Result<()> {
        self.lines += 1;
        let written = serde_json::to_writer(&mut self.file, line).map_err(io::Error::from);
        written
            .and_then(|()| self.file.write_all(b"\n"))
            .map_err(|it| failure(self.path, &it))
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
        self.line(&Line::Scope { campaign, target })?;
        for first in (1..=reader.last_number()?).step_by(PAGE) {
            for (_, record) in Record::read(reader, &(first..=first + PAGE as i64 - 1))? {
                if !rows::is_unsent(&record.submission()) {
                    self.backup.submissions += 1;
                    self.backup.takes += record.takes.len() as u64;
                    self.line(&Line::Submission(record.into()))?;
                }
            }
        }
        reader.keeps(|keep| {
            let (item, render) = (keep.item.into(), keep.render.into());
            self.line(&Line::Keep {
                row_id: keep.row_id,
                item,
                render,
            })
        })?;
        reader.aliases(|it| {
            self.line(&Line::Alias {
                row_id: it.row_id,
                item: it.item.into(),
            })
        })
    }
}

//! Reading a backup into a ledger.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use renderonce_base::system::Waits;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};

use super::Backup;
use super::format::{Header, Line, VERSION};
use crate::driver::Driver;
use crate::import::{Merged, merge};
use crate::older::{Keep, OlderRecords, Verdict};

use crate::writer::{self, OnConflict, Writer};
use crate::{Access, Location, fault, reader, records, steps};

/// How many small records are held at once, to share their round trips.
const BATCH: usize = 1000;

pub fn import(location: &Location, path: &Path, waits: &Waits) -> Result<Backup> {
    // First, so that naming the wrong file makes no ledger.
    let (mut input, header) = Input::open(path)?;
    location
        .open(Access::Write, waits)?
        .transaction(Access::Write, |driver| {
            writer::take_shared_turn(driver)?;
            match (reader::origin(driver)?, &header.origin) {
                (Some(ours), Some(theirs)) if ours != *theirs => {
                    let error = fault::other_origin(&ours, theirs);
                    let cure = "import it into a ledger of its own";
                    return Err(input
                        .error(error.kind(), error.code(), error)
                        .with_hint(cure)
                        .offering([Action::NameLedger]));
                }
                (None, Some(theirs)) => writer::adopt_origin(driver, theirs)?,
                _ => {}
            }
            let mut backup = Backup::default();
            let mut line = input.next()?;
            loop {
                line = match line {
                    Line::Upload { sha256, url } => {
                        writer::add_upload(driver, &sha256, &url, OnConflict::Keep)?;
                        input.next()?
                    }
                    Line::Scope {
                        campaign,
                        target,
                        undated_until_ms,
                        budget,
                    } => {
                        let own = Scope { campaign, target };
                        if let Some(budget) = budget {
                            crate::budget::import(driver, &own, &budget)?;
                        }
                        scope(driver, &own, undated_until_ms, &mut input, &mut backup)?
                    }
                    Line::End { lines } => return input.finish(lines).map(|()| backup),
                    _ => return Err(input.broken("no `scope` line says whose this is")),
                };
            }
        })
}

/// Brings in the lines of one scope, and gives the line after them.
fn scope(
    driver: &mut dyn Driver,
    scope: &Scope,
    undated_until_ms: Option<u64>,
    input: &mut Input,
    backup: &mut Backup,
) -> Result<Line> {
    // A runner's plan would not know of the takes that come in.
    if !driver.try_lock(&scope.campaign)? {
        let cause = format!("the campaign `{}` is running", scope.campaign);
        let error = input.error(ErrorKind::Storage, "campaign_running", cause);
        return Err(error.with_hint("let the run end or stop it, then import again"));
    }
    let mut writer = Writer::new(driver, scope, true)?;
    writer.withdraw()?;
    undated_until_ms.map_or(Ok(()), |until_ms| writer.bound_undated(until_ms))?;
    let (mut records, mut older) = (Vec::new(), OlderRecords::default());
    let mut after = None;
    loop {
        match input.next()? {
            Line::Submission(record) => {
                if let Some(flaw) = record.flaw() {
                    return Err(input.broken(format!("`{}` {flaw}", record.key)));
                }
                if input.version < 3 {
                    record.note_marks(&mut older);
                }
                match merge(&mut writer, &record)? {
                    Merged::Added => {
                        backup.submissions += 1;
                        backup.takes += record.takes.len() as u64;
                    }
                    Merged::Known => backup.skipped += 1,
                    Merged::Disputed(cause) => return Err(input.disputed(&cause)),
                }
            }
            Line::Keep {
                row_id,
                item,
                render,
            } => older.keeps.push(Keep {
                row_id,
                item: item.into(),
                render: render.into(),
            }),
            Line::Verdict {
                item,
                take,
                verdict,
                reason,
                at_ms,
            } => older.verdicts.push(Verdict {
                item: item.into(),
                take,
                verdict,
                reason,
                at_ms,
            }),
            other => match other.into_record() {
                Ok(record) => records.push(record),
                Err(other) => after = Some(*other),
            },
        }
        if after.is_some() || records.len() == BATCH {
            steps::write(
                &mut writer,
                scope,
                &std::mem::take(&mut records),
                OnConflict::Keep,
            )?;
        }
        if let Some(after) = after {
            add_older(&mut writer, scope, older)?;
            return writer.finish(true).map(|()| after);
        }
    }
}

/// Adds the marks, keeps and verdicts of a backup of format 1 or 2. Its keeps have no time, so
/// where the ledger has decided on such a row and item, the ledger's decision stays.
fn add_older(writer: &mut Writer, scope: &Scope, mut older: OlderRecords) -> Result<()> {
    if older.marks.is_empty() && older.keeps.is_empty() && older.verdicts.is_empty() {
        return Ok(());
    }
    let own = writer.reader.decisions_after(0, &scope.target)?;
    let decided: HashSet<_> = own
        .iter()
        .filter(|it| it.2.item != it.2.take.item || it.2.asks.is_some())
        .map(|(_, _, it)| (it.row.as_str(), it.item))
        .collect();
    older
        .keeps
        .retain(|keep| !decided.contains(&(keep.row_id.as_str(), keep.item)));
    let decisions = older.into_decisions(&writer.reader.own_work(None)?, &scope.target);
    records::add_decisions(&mut writer.reader, &decisions)
}

struct Input<'a> {
    file: BufReader<File>,
    path: &'a Path,
    text: Vec<u8>,
    /// Of the line that was read last.
    number: u64,
    blank_lines: u64,
    version: u64,
}

impl<'a> Input<'a> {
    fn open(path: &'a Path) -> Result<(Self, Header)> {
        let unreadable = |error| unreadable(path, &error);
        let file = BufReader::new(File::open(path).map_err(unreadable)?);
        let mut input = Self {
            file,
            path,
            text: Vec::new(),
            number: 1,
            blank_lines: 0,
            version: 0,
        };
        match Header::read(&mut input.file).map_err(unreadable)? {
            Some(header) if (1..=VERSION).contains(&header.version) => Ok((
                Self {
                    version: header.version,
                    ..input
                },
                header,
            )),
            Some(Header { version, .. }) if version > VERSION => {
                let cause = format!(
                    "a newer renderonce wrote this backup: it has version {version}, and this one \
                     knows up to {VERSION}"
                );
                let error = input.error(ErrorKind::Input, "backup_too_new", cause);
                Err(error.with_hint("upgrade renderonce"))
            }
            _ => Err(input.broken("this is not a backup of a ledger, or is not saved as UTF-8")),
        }
    }

    /// Reads the next line that is not blank into `text`. False at the end of the file.
    fn advance(&mut self) -> Result<bool> {
        loop {
            self.text.clear();
            let read = self.file.read_until(b'\n', &mut self.text);
            if read.map_err(|error| unreadable(self.path, &error))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if !self.text.trim_ascii().is_empty() {
                return Ok(true);
            }
            self.blank_lines += 1;
        }
    }

    fn next(&mut self) -> Result<Line> {
        const CUT: &str = "the file is cut short";
        if !self.advance()? {
            return Err(self.broken(CUT));
        }
        serde_json::from_slice(self.text.trim_ascii_end()).map_err(|error| match error {
            _ if error.is_eof() => self.broken(CUT),
            _ => self.broken(
                error
                    .to_string()
                    .replace(" at line 1 column ", " at column "),
            ),
        })
    }

    /// Checks that the line that ends the backup is the last, and has the right count.
    fn finish(&mut self, written: u64) -> Result<()> {
        let found = self.number - self.blank_lines;
        if found != written {
            Err(self.broken(format!(
                "the backup was written with {written} lines, and has {found}"
            )))
        } else if self.advance()? {
            Err(self.broken("the file goes on after the backup's end"))
        } else {
            Ok(())
        }
    }

    fn error(&self, kind: ErrorKind, code: &'static str, cause: impl Display) -> Error {
        let place = format!("{}, line {}", self.path.display(), self.number);
        Error::new(
            kind,
            code,
            format!("{place}: {cause}; nothing was imported"),
        )
    }

    fn broken(&self, cause: impl Display) -> Error {
        self.error(ErrorKind::Input, "backup", cause)
            .with_hint("import a whole, unedited backup")
    }

    fn disputed(&self, cause: &str) -> Error {
        self.error(ErrorKind::Refused, "backup_conflict", cause)
            .with_hint(
                "the two went separate ways, and merging them could lose a paid render: go on with \
             one, and import the backup into a new ledger to look at it",
            )
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    Error::new(
        ErrorKind::Input,
        "backup",
        format!("cannot read {}: {cause}", path.display()),
    )
    .with_hint("name a file that the ledger was exported to")
}

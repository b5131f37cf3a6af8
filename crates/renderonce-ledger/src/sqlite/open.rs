//! Opening a SQLite ledger, so that a file which is not ours to change is never changed.

use std::path::Path;
use std::time::Duration;

use renderonce_base::Result;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags};
use url::Url;

use super::files::{self, Stamp};
use super::{Sqlite, explain};
use crate::driver::Driver;
use crate::schema::{self, Dialect, VERSION};
use crate::{Access, fault, older};

pub(super) const MEMORY: &str = ":memory:";

/// "rndr"
const APPLICATION_ID: i64 = 0x726e_6472;

const PAGE_BYTES: u64 = 4096;

/// Long enough for another command to mark or import a million takes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

const DIALECT: Dialect = [
    ("{id}", "INTEGER PRIMARY KEY"),
    ("{integer}", "INTEGER"),
    ("{text}", "TEXT"),
    ("{bytes}", "BLOB"),
    ("{clustered}", "WITHOUT ROWID"),
];

/// Fingerprints land all over their index, so checkpoints (in pages) are rare enough to write each
/// page once.
const WRITING: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 16384;";

pub(crate) fn in_memory() -> Result<Sqlite> {
    let explain = |error| explain(&error, Path::new(MEMORY));
    upgrade(Sqlite::new(
        Connection::open_in_memory().map_err(explain)?,
        None,
    ))
}

/// `None` if there is no ledger to read.
pub(crate) fn open(given: &Path, access: Access) -> Result<Option<Sqlite>> {
    let failure = |error| files::failure(given, &error);
    let path = files::resolve(given).map_err(failure)?;
    let explain = |error| explain(&error, &path);
    if access == Access::Write && files::metadata(&path).map_err(failure)?.is_none() {
        files::create(&path, build)?;
    }
    let Some(opened) = files::metadata(&path).map_err(failure)? else {
        return match access {
            Access::Read => Ok(None),
            Access::Write => Err(failure(std::io::ErrorKind::NotFound.into())),
        };
    };
    let has_log = ["-wal", "-journal"]
        .iter()
        .any(|log| files::beside(&path, log).exists());
    // SQLite takes an empty file for a new database, and pads a cut page with zeros.
    if !opened.is_file() {
        return Err(fault::damaged("it is not a file"));
    } else if opened.len() == 0 {
        return Err(fault::damaged("the file is empty"));
    } else if opened.len() < PAGE_BYTES || (!has_log && opened.len() % PAGE_BYTES != 0) {
        return Err(fault::damaged(
            "the file is cut short, or is of another kind",
        ));
    }

    let (reading, is_unlocked) = connect_to_read(&path, has_log).map_err(explain)?;
    let pragma = |name| reading.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    if pragma("application_id").map_err(explain)? != APPLICATION_ID {
        return Err(fault::damaged("it is another program's database"));
    }
    let version = pragma("user_version").map_err(explain)?;
    schema::check(version, given.display())?;
    if access == Access::Read {
        return Ok(Some(Sqlite::new(
            reading,
            Some(Stamp {
                path,
                opened,
                is_unlocked,
            }),
        )));
    }

    drop(reading);
    let stamp = Stamp {
        path: path.clone(),
        opened,
        is_unlocked: false,
    };
    let writing = Sqlite::new(
        connect_to_write(&path, WRITING).map_err(explain)?,
        Some(stamp),
    );
    Ok(Some(if version < VERSION {
        upgrade(writing)?
    } else {
        writing
    }))
}

/// Brings the tables up to date in one transaction, unless another process just has.
fn upgrade(mut sqlite: Sqlite) -> Result<Sqlite> {
    sqlite.begin(Access::Write)?;
    if sqlite.version < VERSION {
        sqlite.check_whole()?;
        older::carry_over(&mut sqlite, |it| {
            let script = schema::upgrade(it.version, &DIALECT);
            it.version = VERSION;
            let script = format!("{script} PRAGMA user_version = {VERSION};");
            it.connection
                .execute_batch(&script)
                .map_err(|error| it.explain(&error))
        })?;
    }
    sqlite.commit().map(|()| sqlite)
}

fn build(draft: &Path) -> Result<()> {
    let explain = |error| explain(&error, draft);
    let pragmas = format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = MEMORY; {WRITING}
        PRAGMA application_id = {APPLICATION_ID};"
    );
    let connection = Connection::open(draft).map_err(explain)?;
    connection.execute_batch(&pragmas).map_err(explain)?;
    let stamp = Stamp {
        path: draft.to_owned(),
        opened: draft.metadata().map_err(|it| files::failure(draft, &it))?,
        is_unlocked: false,
    };
    let Sqlite { connection, .. } = upgrade(Sqlite::new(connection, Some(stamp)))?;
    connection
        .execute_batch("PRAGMA journal_mode = WAL;")
        .map_err(explain)?;
    connection.close().map_err(|(_, error)| explain(error))
}

/// Also says whether the connection does without locks.
fn connect_to_read(path: &Path, has_log: bool) -> rusqlite::Result<(Connection, bool)> {
    // The last connection to close folds the log into the database and deletes it, if it may
    // write. That would change a ledger that has a log, and tidies up after one that has none.
    let locked = if has_log {
        connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).and_then(|it| start(it, ""))
    } else {
        connect_to_write(path, "PRAGMA query_only = ON;")
    };
    let error = match locked {
        Ok(connection) => return Ok((connection, false)),
        Err(error) => error,
    };
    // Locking takes a `-shm` file, which a read-only folder or a full disk has no room for.
    let is_unwritable = matches!(
        error.sqlite_error_code(),
        Some(
            ErrorCode::ReadOnly
                | ErrorCode::CannotOpen
                | ErrorCode::DiskFull
                | ErrorCode::SystemIoFailure
        )
    );
    let (true, Ok(mut url)) = (is_unwritable, Url::from_file_path(path)) else {
        return Err(error);
    };
    // `immutable` ignores the log. An exclusive connection reads it, with its index in memory.
    let log = files::metadata(&files::beside(path, "-wal")).ok().flatten();
    let has_changes = log.is_some_and(|log| log.len() > 0);
    let no_locks = if cfg!(windows) {
        "vfs=win32-none"
    } else {
        "vfs=unix-none"
    };
    url.set_query(Some(if has_changes { no_locks } else { "immutable=1" }));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = connect(Path::new(url.as_str()), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok((start(connection, "PRAGMA locking_mode = EXCLUSIVE;")?, true))
}

fn connect_to_write(path: &Path, pragmas: &str) -> rusqlite::Result<Connection> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // SQLite falls back to reading without a word.
    if connection.is_readonly(MAIN_DB)? {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_READONLY);
        return Err(rusqlite::Error::SqliteFailure(
            code,
            Some("it is read-only".into()),
        ));
    }
    start(connection, pragmas)
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Reads once, as nothing is really opened until then.
fn start(connection: Connection, pragmas: &str) -> rusqlite::Result<Connection> {
    connection.execute_batch(pragmas)?;
    connection.query_row("SELECT COUNT(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok(connection)
}

//! What a URL leaves out, from the variables and files that every PostgreSQL client reads.
//!
//! `PGHOST`, `PGDATABASE` and their like are not among them. They are set for other databases, and
//! would turn one URL into several ledgers.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// Looks up a variable of the environment.
pub(crate) type Variables<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// Each variable, with the parameter that it stands for.
const PARAMETERS: [(&str, &str); 5] = [
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGCHANNELBINDING", "channel_binding"),
];

pub(super) struct Defaults<'a>(pub(super) Variables<'a>);

impl Defaults<'_> {
    fn get(&self, name: &str) -> Option<OsString> {
        self.0(name).filter(|value| !value.is_empty())
    }

    /// The variables that are set, each with its parameter and its value.
    pub(super) fn parameters(&self) -> impl Iterator<Item = (&'static str, &'static str, String)> {
        PARAMETERS.into_iter().filter_map(|(variable, name)| {
            Some((variable, name, self.get(variable)?.to_string_lossy().into()))
        })
    }

    /// The authority that libpq checks against when none is named, if there is such a file.
    pub(super) fn roots(&self) -> Option<PathBuf> {
        let path = self.own_file(".postgresql/root.crt", "root.crt");
        path.filter(|path| path.exists())
    }

    /// `Err` says why a password file was passed over.
    pub(super) fn password(&self, config: &Config) -> Result<Option<Vec<u8>>, String> {
        if let Some(password) = self.get("PGPASSWORD") {
            return Ok(Some(password.into_encoded_bytes()));
        }
        let path = self.get("PGPASSFILE").map(PathBuf::from);
        let path = path.or_else(|| self.own_file(".pgpass", "pgpass.conf"));
        let Some(path) = path.filter(|path| path.is_file()) else {
            return Ok(None);
        };
        let passed_over = |cause: &str| format!("{} was not used, as {cause}", path.display());
        #[cfg(unix)]
        if path
            .metadata()
            .is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0)
        {
            return Err(passed_over(
                "other users have access to it: `chmod 600` mends that",
            ));
        }
        let lines =
            fs::read(&path).map_err(|cause| passed_over(&format!("it cannot be read: {cause}")))?;
        let own_name = self
            .get("USER")
            .or_else(|| self.get("USERNAME"))
            .unwrap_or_default();
        let user = config.get_user().or(own_name.to_str()).unwrap_or_default();
        let database = config.get_dbname().unwrap_or(user);
        // The hosts of one URL are replicas, which have the same passwords.
        Ok(servers(config).find_map(|(host, port)| {
            let wanted = [&*host, &port.to_string(), database, user];
            let mut lines = lines.split(|&byte| byte == b'\n');
            lines.find_map(|line| password_in(line, wanted))
        }))
    }

    fn own_file(&self, in_home: &str, on_windows: &str) -> Option<PathBuf> {
        Some(match cfg!(windows) {
            true => PathBuf::from(self.get("APPDATA")?)
                .join("postgresql")
                .join(on_windows),
            false => PathBuf::from(self.get("HOME")?).join(in_home),
        })
    }
}

/// Each host as a password file names it, with its port.
fn servers(config: &Config) -> impl Iterator<Item = (String, u16)> {
    let ports = config.get_ports();
    (config.get_hosts().iter().enumerate()).flat_map(move |(index, host)| {
        let names = match host {
            Host::Tcp(name) => vec![name.clone()],
            #[cfg(unix)]
            Host::Unix(folder) => vec![folder.display().to_string(), "localhost".into()],
        };
        let port = ports.get(index).or(ports.first()).map_or(5432, |&it| it);
        names.into_iter().map(move |name| (name, port))
    })
}

/// A line is `host:port:database:user:password`. `*` matches anything, and `\` escapes. A comment
/// needs no rule, as no host starts with `#`.
fn password_in(line: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let mut bytes = line.strip_suffix(b"\r").unwrap_or(line).iter().copied();
    let mut field = || {
        let mut field = Vec::new();
        while let Some(byte) = bytes.next().filter(|&byte| byte != b':') {
            field.push(if byte == b'\\' {
                bytes.next().unwrap_or(byte)
            } else {
                byte
            });
        }
        field
    };
    let is_match = wanted
        .iter()
        .all(|it| [it.as_bytes(), b"*"].contains(&&*field()));
    is_match.then(field).filter(|password| !password.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_of_a_password_file_is_read_as_libpq_reads_it() {
        for (line, password) in [
            (r"\:\:1:5432:shop:ann:secret", Some("secret")),
            ("*:*:*:*:two words \r", Some("two words ")),
            (r"*:5432:*:ann:a\:b\\c:ignored", Some(r"a:b\c")),
            ("#*:*:*:*:secret", None),
            ("*:5433:*:*:secret", None),
            ("*:*:other:*:secret", None),
            ("*:*:*:bob:secret", None),
            ("*:*:*:*", None),
            ("", None),
        ] {
            let found = super::password_in(line.as_bytes(), ["::1", "5432", "shop", "ann"]);
            assert_eq!(found.as_deref(), password.map(str::as_bytes), "{line}");
        }
    }
}

//! Finding the API key, and the address that it belongs to.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_sume::{ApiKey, Origin};
use serde_json::Value;

const VARIABLE: &str = "SUME_API_KEY";
const CURE: &str = "set SUME_API_KEY, or save a key with `sume login --api-key` (a plain `sume login` saves none); `--sandbox` needs no key";

/// An API key, and where it goes.
pub(super) struct Credentials {
    pub(super) api_key: ApiKey,
    /// `None` is the default address.
    pub(super) origin: Option<Origin>,
    pub(super) warning: Option<String>,
}

/// What Sume's own CLI has saved.
struct Saved {
    path: PathBuf,
    api_key: String,
    base_url: Option<String>,
}

/// The key that was `given`, or else that in `SUME_API_KEY`, or else that in the config file of
/// Sume's own CLI. `asked` is the address that the user gave.
pub(super) fn find(given: Option<&str>, asked: Option<&Origin>) -> Result<Option<Credentials>> {
    // A blank one is refused: to fall back could bill another account.
    if let Some(key) = given {
        return Ok(Some(Credentials {
            api_key: ApiKey::new(key).map_err(|cause| unusable("`api_key`", cause))?,
            origin: asked.cloned(),
            warning: None,
        }));
    }
    let variable = env::var_os(VARIABLE).unwrap_or_default();
    let saved = config_folder().map_or(Ok(None), |folder| read_config(folder.join("config.json")));
    let (key, source, saved) = match unless_blank(&variable.to_string_lossy()) {
        // The file then matters only if it holds that very key.
        Some(key) => {
            let saved = saved.ok().flatten().filter(|saved| saved.api_key == key);
            (key, VARIABLE.to_owned(), saved)
        }
        None => match saved? {
            Some(saved) => (
                saved.api_key.clone(),
                saved.path.display().to_string(),
                Some(saved),
            ),
            None => return Ok(None),
        },
    };
    let api_key = ApiKey::new(&key).map_err(|cause| unusable(&source, cause))?;
    let origin = match saved {
        Some(saved) => saved.destination(asked)?,
        None => asked.cloned(),
    };
    let warning = dotenv_key().filter(|other| *other != key).map(|_| {
        format!(
            "./.env holds another {VARIABLE}, which Sume's own CLI may bill. renderonce does not read that file, and uses the key from {source}."
        )
    });
    Ok(Some(Credentials {
        api_key,
        origin,
        warning,
    }))
}

pub(super) fn missing() -> Error {
    let message = match dotenv_key() {
        Some(_) => "there is no API key: renderonce does not read the one in ./.env",
        None => "there is no API key",
    };
    Error::new(ErrorKind::Credentials, "no_api_key", message).with_hint(CURE)
}

impl Saved {
    /// A key that was saved for another address than the default goes to that address. The user
    /// can send it elsewhere only on this machine, where a guard or a sandbox would be.
    fn destination(&self, asked: Option<&Origin>) -> Result<Option<Origin>> {
        if asked.is_some_and(Origin::is_loopback) {
            return Ok(asked.cloned());
        }
        let path = self.path.display().to_string();
        let home = self
            .base_url
            .as_deref()
            .map(str::parse::<Origin>)
            .transpose();
        let home = home.map_err(|cause| unusable(&path, format_args!("`base_url`: {cause}")))?;
        match (home.filter(|home| home.to_string() != Origin::SUME), asked) {
            (Some(home), Some(asked)) if home != *asked => {
                let message =
                    format!("the API key in {path} was saved for {home}, and not for {asked}");
                let hint = format!(
                    "set SUME_API_KEY to a key for {asked}, or leave out --base-url and SUME_API_BASE_URL"
                );
                Err(Error::new(ErrorKind::Credentials, "bad_api_key", message).with_hint(hint))
            }
            (home, _) => Ok(home.or_else(|| asked.cloned())),
        }
    }
}

fn config_folder() -> Option<PathBuf> {
    let folder = |name| {
        env::var_os(name)
            .filter(|path| !path.to_string_lossy().trim().is_empty())
            .map(PathBuf::from)
    };
    let usual = match cfg!(windows) {
        true => folder("APPDATA"),
        false => env::home_dir().map(|home| home.join(".config")),
    };
    folder("SUME_CLI_CONFIG_DIR")
        .or_else(|| Some(folder("XDG_CONFIG_HOME").or(usual)?.join("sume")))
}

fn read_config(path: PathBuf) -> Result<Option<Saved>> {
    let source = path.display().to_string();
    let text = match fs::read_to_string(&path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|cause| unusable(&source, cause))?,
    };
    let config: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| unusable(&source, format_args!("not JSON: {cause}")))?;
    let member = |name: &str| config[name].as_str().and_then(unless_blank);
    Ok(member("api_key").map(|api_key| Saved {
        path,
        api_key,
        base_url: member("base_url"),
    }))
}

/// The key in `./.env`, which Sume's own CLI takes ahead of the saved one.
fn dotenv_key() -> Option<String> {
    // Some password managers make it a pipe, and reading that would wait or prompt.
    let path = Some(Path::new(".env")).filter(|path| path.is_file())?;
    let bytes = fs::read(path).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    // A line at a time, so that a stray quote in another line cannot hide the key.
    let lines = text.trim_start_matches('\u{feff}').lines().rev();
    let mut settings =
        lines.filter_map(|line| dotenvy::from_read_iter(line.as_bytes()).next()?.ok());
    unless_blank(&settings.find(|(name, _)| name == VARIABLE)?.1)
}

/// A blank setting is none, as CI systems set a missing secret to that.
fn unless_blank(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn unusable(source: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Credentials,
        "bad_api_key",
        format!("{source}: {cause}"),
    )
    .with_hint(CURE)
}

#[cfg(test)]
mod tests {
    use renderonce_sume::Origin;

    use super::Saved;

    #[test]
    fn a_key_saved_for_another_address_goes_only_there_or_to_loopback() {
        let (home, other, guard) = (
            "https://home.example",
            "https://other.example",
            "http://127.0.0.1:4200",
        );
        for (base_url, asked, destination) in [
            (None, None, Ok(None)),
            (None, Some(other), Ok(Some(other))),
            (Some(Origin::SUME), None, Ok(None)),
            (Some(Origin::SUME), Some(other), Ok(Some(other))),
            (Some("https://home.example/v1/"), None, Ok(Some(home))),
            (Some(home), Some(home), Ok(Some(home))),
            (Some(home), Some(guard), Ok(Some(guard))),
            (Some(home), Some(Origin::SUME), Err(())),
            (Some(home), Some(other), Err(())),
            (Some("home.example"), None, Err(())),
        ] {
            let saved = Saved {
                path: "config.json".into(),
                api_key: "secret".into(),
                base_url: base_url.map(str::to_owned),
            };
            let origin = |url: Option<&str>| url.map(|url| url.parse::<Origin>().unwrap());
            let found = saved.destination(origin(asked).as_ref()).map_err(drop);
            assert_eq!(found, destination.map(origin), "{base_url:?}, {asked:?}");
        }
    }
}

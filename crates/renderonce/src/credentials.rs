//! Finding the API key.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use renderonce_engine::{ApiKey, Error, ErrorKind};
use serde_json::Value;

use crate::Result;

const CURE: &str = "set SUME_API_KEY, or log in with Sume's own CLI; `--sandbox` needs no key";

/// The key in `SUME_API_KEY`, or else in the config file of Sume's own CLI.
pub(crate) fn find() -> Result<Option<ApiKey>> {
    let variable = env::var_os("SUME_API_KEY").unwrap_or_default();
    match (
        read_key(&variable.to_string_lossy(), "SUME_API_KEY")?,
        config_folder(),
    ) {
        (None, Some(folder)) => read_config(&folder.join("config.json")),
        (key, _) => Ok(key),
    }
}

pub(crate) fn require() -> Result<ApiKey> {
    find()?.ok_or_else(|| {
        Error::new(ErrorKind::Credentials, "no_api_key", "there is no API key").with_hint(CURE)
    })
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

fn read_config(path: &Path) -> Result<Option<ApiKey>> {
    let source = path.display().to_string();
    let text = match fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(|cause| unusable(&source, cause))?,
    };
    let config: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| unusable(&source, format_args!("not JSON: {cause}")))?;
    read_key(config["api_key"].as_str().unwrap_or_default(), &source)
}

/// A blank one is none, as CI systems set a missing secret to that.
fn read_key(text: &str, source: &str) -> Result<Option<ApiKey>> {
    let is_set = !text.trim().is_empty();
    is_set
        .then(|| ApiKey::new(text).map_err(|cause| unusable(source, cause)))
        .transpose()
}

fn unusable(source: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Credentials,
        "bad_api_key",
        format!("{source}: {cause}"),
    )
    .with_hint(CURE)
}

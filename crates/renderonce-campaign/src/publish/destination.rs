//! Where a channel's files go, and where the public finds them.

use std::path::{Path, PathBuf};

use renderonce_base::Result;
use url::Url;

use crate::document::Places;

#[derive(Clone)]
pub enum Destination {
    /// Relative to the campaign's folder.
    Folder(PathBuf),
    Bucket {
        cloud: Cloud,
        bucket: String,
        /// With no slash at either end. It may be empty.
        prefix: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Amazon,
    Google,
    Azure,
}

impl Cloud {
    fn scheme(self) -> &'static str {
        match self {
            Self::Amazon => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

/// The ledger knows a destination by this text, so it is the same on every system.
impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = match self {
            Self::Folder(path) => path.to_string_lossy().replace('\\', "/"),
            Self::Bucket {
                cloud,
                bucket,
                prefix,
            } => format!("{}://{bucket}/{prefix}", cloud.scheme()),
        };
        f.write_str(text.trim_end_matches('/'))
    }
}

/// Refuses a URL as a path of `[results]`, which would make a local folder named like `s3:`.
pub(crate) fn check_local(setting: &str, path: &Path, places: &Places) -> Result<()> {
    match split_scheme(&path.to_string_lossy()) {
        Some(_) => Err(places
            .error(setting, format!("`{setting}` must be on this machine"))
            .with_hint(
                "write a path here. To copy the renders to a bucket, add a [publish] table, as in \
                 to = \"s3://shop-media/spring\"",
            )),
        None => Ok(()),
    }
}

/// The scheme of a URL, and what follows its slashes. One letter is a drive of Windows.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.trim().split_once(":/")?;
    let is_scheme = scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    is_scheme.then(|| (scheme, rest.trim_start_matches('/')))
}

/// A cause and its cure. Neither quotes the setting, which may hold a password.
type Fault = (&'static str, &'static str);

pub(super) fn destination(text: &str) -> Result<Destination, Fault> {
    const CURE: &str = "write a bucket, as in to = \"s3://shop-media/spring\" (or gs:// or az://), \
        or a folder, as in to = \"public\". The address at which the public finds it goes in `url`";
    let Some((scheme, rest)) = split_scheme(text) else {
        return match text.trim().is_empty() {
            true => Err(("`to` is blank", CURE)),
            false => Ok(Destination::Folder(text.into())),
        };
    };
    let cloud = [Cloud::Amazon, Cloud::Google, Cloud::Azure]
        .into_iter()
        .find(|cloud| scheme.eq_ignore_ascii_case(cloud.scheme()))
        .ok_or(("`to` is neither a bucket nor a folder", CURE))?;
    if rest.contains(['@', '?']) {
        return Err((
            "`to` can hold no credentials and no options",
            "remove them, and set the store's usual variables, such as AWS_ACCESS_KEY_ID",
        ));
    }
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let fits = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let prefix = object_store::path::Path::parse(prefix).ok();
    match prefix.filter(|_| !bucket.trim_matches('.').is_empty() && bucket.chars().all(fits)) {
        Some(prefix) => Ok(Destination::Bucket {
            cloud,
            bucket: bucket.to_owned(),
            prefix: prefix.into(),
        }),
        None => Err(("`to` is not a bucket's name and a path inside it", CURE)),
    }
}

pub(super) fn public_url(text: &str) -> Result<Url, Fault> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && (url.username(), url.password()) == ("", None)
            && (url.query(), url.fragment()) == (None, None)
    };
    Url::parse(text).ok().filter(is_plain).ok_or((
        "`url` must be a web address with no password and no query",
        "write where the public finds `to`, as in url = \"https://cdn.shop.example/spring\"",
    ))
}

#[cfg(test)]
mod tests {
    use super::destination;

    #[test]
    fn a_destination_has_one_spelling() {
        for (text, known_as) in [
            ("S3://media/spring/", "s3://media/spring"),
            ("gs://media", "gs://media"),
            ("az://media/a b/c", "az://media/a b/c"),
            ("public/", "public"),
            ("C:/www\\media", "C:/www/media"),
        ] {
            assert_eq!(destination(text).unwrap().to_string(), known_as);
        }
        for text in [
            " ",
            "s3://",
            "s3://media/a//b",
            "s3://media/../b",
            "s3://key:secret@media",
            "s3://host:9000/media",
            "https://cdn.example/media",
        ] {
            assert!(destination(text).is_err(), "{text}");
        }
    }
}

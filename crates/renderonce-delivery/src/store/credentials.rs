//! The variables that give a bucket's credentials, region and endpoint.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::Cloud;

/// Long enough for a part to cross a slow line. The library's own is 30 seconds.
const REQUEST_TIMEOUT: &str = "300s";

/// The ways to sign in: each has all of the variables that it needs, without their common start.
///
/// With none of them the library would ask the machine's metadata address for a role, which on a
/// laptop is a long wait and an obscure error. So that address, too, must be named.
fn ways(cloud: Cloud) -> &'static [&'static [&'static str]] {
    match cloud {
        Cloud::Amazon => &[
            &["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"],
            &["WEB_IDENTITY_TOKEN_FILE", "ROLE_ARN"],
            &["CONTAINER_CREDENTIALS_RELATIVE_URI"],
            &[
                "CONTAINER_CREDENTIALS_FULL_URI",
                "CONTAINER_AUTHORIZATION_TOKEN_FILE",
            ],
            &["METADATA_ENDPOINT"],
        ],
        Cloud::Google => &[
            &["APPLICATION_CREDENTIALS"],
            &["SERVICE_ACCOUNT"],
            &["SERVICE_ACCOUNT_PATH"],
            &["SERVICE_ACCOUNT_KEY"],
            &["BEARER_TOKEN"],
        ],
        Cloud::Azure => &[
            &["STORAGE_ACCOUNT_KEY"],
            &["STORAGE_ACCESS_KEY"],
            &["STORAGE_SAS_KEY"],
            &["STORAGE_SAS_TOKEN"],
            &["STORAGE_TOKEN"],
            &["CLIENT_ID", "TENANT_ID", "CLIENT_SECRET"],
            &["CLIENT_ID", "TENANT_ID", "FEDERATED_TOKEN_FILE"],
            &["MSI_ENDPOINT"],
        ],
    }
}

/// One cloud's variables. It has no `Debug`, as they hold secrets.
#[derive(Default)]
pub(super) struct Variables {
    values: Vec<(String, String)>,
    cure: &'static str,
}

impl Variables {
    /// Picks those of `cloud`. A blank one is a script's unset variable, and counts as missing.
    pub(super) fn of(cloud: Cloud, all: &[(String, String)], store: &str) -> Result<Self> {
        let (start, cure) = match cloud {
            Cloud::Amazon => (
                "AWS_",
                "set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION, and AWS_ENDPOINT_URL \
                 for a store that is not Amazon's. Profiles in ~/.aws are not read",
            ),
            Cloud::Google => (
                "GOOGLE_",
                "set GOOGLE_APPLICATION_CREDENTIALS to the path of a service account's key file",
            ),
            Cloud::Azure => (
                "AZURE_",
                "set AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
            ),
        };
        let is_own =
            |(name, value): &&(String, String)| name.starts_with(start) && !value.trim().is_empty();
        let values: Vec<_> = all.iter().filter(is_own).cloned().collect();
        let has = |end: &&str| values.iter().any(|(name, _)| name[start.len()..] == **end);
        let can_sign_in = ways(cloud).iter().any(|way| way.iter().all(has));
        let variables = Self { values, cure };
        match can_sign_in {
            true => Ok(variables),
            false => Err(variables.refusal(store, "there are no credentials")),
        }
    }

    /// The library's options, the weakest first.
    pub(super) fn options(&self) -> impl Iterator<Item = (String, String)> {
        let is_plain_endpoint = |(name, value): &(String, String)| {
            (name.contains("ENDPOINT") || name.ends_with("BASE_URL"))
                && value.starts_with("http://")
        };
        let allows_http = self.values.iter().any(is_plain_endpoint);
        let defaults = [
            ("timeout".to_owned(), REQUEST_TIMEOUT.to_owned()),
            ("allow_http".to_owned(), allows_http.to_string()),
        ];
        let own = self.values.iter();
        let own = own.map(|(name, value)| (name.to_ascii_lowercase(), value.trim().to_owned()));
        defaults.into_iter().chain(own)
    }

    pub(super) fn refusal(&self, store: &str, cause: impl ToString) -> Error {
        let message = format!("cannot use {store}: {}", self.redact(&cause.to_string()));
        Error::new(ErrorKind::Credentials, "store_credentials", message).with_hint(self.cure)
    }

    /// `text` without the secrets. A store's error can quote the request, with its token.
    pub(super) fn redact(&self, text: &str) -> String {
        let is_secret = |name: &str| {
            ["KEY", "SECRET", "TOKEN"]
                .iter()
                .any(|it| name.ends_with(it))
        };
        let secrets = self.values.iter().filter(|(name, _)| is_secret(name));
        secrets.fold(text.to_owned(), |text, (name, value)| {
            text.replace(value.trim(), &format!("<{name}>"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(cloud: Cloud, all: &[(&str, &str)]) -> Result<Variables> {
        let all = all.iter().map(|&(name, value)| (name.into(), value.into()));
        Variables::of(cloud, &all.collect::<Vec<_>>(), "the bucket")
    }

    #[test]
    fn half_of_a_way_to_sign_in_is_none() {
        let id = ("AWS_ACCESS_KEY_ID", "id");
        assert!(of(Cloud::Amazon, &[id, ("AWS_SECRET_ACCESS_KEY", "secret")]).is_ok());
        for (cloud, all) in [
            (Cloud::Amazon, &[id, ("AWS_SECRET_ACCESS_KEY", " ")][..]),
            (Cloud::Amazon, &[("AWS_ROLE_ARN", "role")]),
            (Cloud::Google, &[id, ("AWS_BEARER_TOKEN", "token")]),
            (Cloud::Azure, &[("AZURE_STORAGE_ACCOUNT_NAME", "shop")]),
        ] {
            let error = of(cloud, all).err().unwrap();
            assert_eq!(error.code(), "store_credentials");
        }
    }

    #[test]
    fn a_quoted_token_is_not_passed_on() {
        let all = [
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "hush"),
            ("AWS_SESSION_TOKEN", "FwoG"),
        ];
        assert_eq!(
            of(Cloud::Amazon, &all).unwrap().redact("token:FwoG, id"),
            "token:<AWS_SESSION_TOKEN>, id"
        );
    }
}

//! Refreshing the catalog's file from the shop's feed.
//!
//! A feed's URL often holds a token, so only its host is ever shown.

mod ending;
mod fetch;
mod pages;
mod scratch;
mod shared_links;

use std::path::Path;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_sume::Media;
use url::Url;

use super::Campaign;

/// A shorter part of a URL is more likely a word than a token.
const SHORTEST_SECRET: usize = 6;

pub(super) struct Feed(Url);

impl Campaign {
    /// Removes the files of the feeds that this process is fetching.
    ///
    /// For a program that is about to exit without unwinding, as after Ctrl-C.
    pub fn remove_scratch_files() {
        scratch::remove_all();
    }

    /// Replaces the catalog's file by what `[catalog] url` gives now, if there is such a setting.
    ///
    /// The old copy stays unless the new one arrives whole and reads as this campaign's catalog.
    /// `check` is asked often, and its error ends the fetch.
    pub fn refresh(&self, check: &dyn Fn() -> Result<()>) -> Result<()> {
        let Some(feed) = &self.feed else {
            return Ok(());
        };
        let folder = self.catalog_path.parent().unwrap_or(Path::new(""));
        let old = Some(self.catalog_path.as_path()).filter(|path| path.is_file());
        let copy = feed.fetch(folder, old, check)?.file;
        self.reader
            .check(&feed.name(), copy.path())
            .map_err(|cause| {
                let kept = format!("{} is left as it was", self.catalog_path.display());
                feed.unreadable(self.catalog_error(cause)).within(kept)
            })?;
        copy.persist(&self.catalog_path).map(drop).map_err(|cause| {
            Error::file(format!(
                "cannot replace {}: {}",
                self.catalog_path.display(),
                cause.error
            ))
        })
    }
}

impl Feed {
    /// The error is the cause and the cure.
    pub(super) fn new(url: &str) -> Result<Self, (String, &'static str)> {
        Media::for_feeds()
            .check(url.trim())
            .map(Self)
            .map_err(|cause| {
                (
                    format!("the feed's address cannot be used: {cause}"),
                    "give its whole https address; plain http goes only to loopback",
                )
            })
    }

    pub(super) fn url(&self) -> &Url {
        &self.0
    }

    /// As messages name it.
    pub(super) fn name(&self) -> String {
        format!("the feed at {}", self.0.host_str().unwrap_or_default())
    }

    fn failure(&self, cause: impl ToString) -> Error {
        let message = format!(
            "cannot fetch {}: {}",
            self.name(),
            self.redact(&cause.to_string())
        );
        let hint = self.better_address().unwrap_or_else(|| {
"try again, or check the address. Without `url` under [catalog], the last copy is used".into() });
        Error::new(ErrorKind::Service, "feed_failed", message).with_hint(hint)
    }

    /// The one hint that shows more of an address than its host: that of a link that is no feed.
    fn better_address(&self) -> Option<String> {
        let address = shared_links::file_address(&self.0)?;
        Some(format!(
            "that link is to a web page. Share the file with anyone who has the link, and use {address}"
        ))
    }

    /// What a server gives in the feed's place may repeat its URL, and `error` may quote that.
    pub(super) fn unreadable(&self, error: Error) -> Error {
        let error = error.reworded(|text| self.redact(text));
        if let Some(hint) = self.better_address() {
            return error.with_hint(hint);
        }
        let hint = error
            .hint()
            .map_or(String::new(), |hint| format!(". If it does: {hint}"));
        let actions = error.actions().to_vec();
        let hint = format!("the address must give the catalog itself, with no signing in{hint}");
        error.with_hint(hint).offering(actions)
    }

    fn redact(&self, text: &str) -> String {
        let url = &self.0;
        let written = [
            url.username(),
            url.password().unwrap_or_default(),
            url.path(),
            url.query().unwrap_or_default(),
        ];
        let parts = written
            .into_iter()
            .flat_map(|part| part.split(['/', '&', '=', '.']))
            .map(str::to_owned);
        let decoded = url.query_pairs().map(|(_, value)| value.into_owned());
        // Words such as `products` are in the path and in the message alike.
        let is_word =
            |part: &String| part.len() < 16 && part.bytes().all(|byte| byte.is_ascii_lowercase());
        let secrets = parts
            .filter(|part| !is_word(part))
            .chain(decoded)
            .chain(url.password().map(str::to_owned));
        secrets
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .fold(text.to_owned(), |text, secret| {
                // A message may have cut it short.
                let starts = (SHORTEST_SECRET..=secret.len())
                    .rev()
                    .filter_map(|length| secret.get(..length));
                starts.fold(text, |text, start| text.replace(start, "…"))
            })
    }
}

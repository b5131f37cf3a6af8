//! Refreshing the catalog's file from the shop's feed.
//!
//! A feed's URL often holds a token, so only its host is ever shown.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use renderonce_base::system::runtime;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::FILE_BYTES;
use renderonce_sume::{Media, MediaFault};
use tempfile::NamedTempFile;
use url::Url;

use super::Campaign;

/// Ends a feed that trickles for ever. One that falls silent is given up on much sooner.
const FETCH_TIME_MAX: Duration = Duration::from_secs(30 * 60);
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// A shorter part of a URL is more likely a word than a token.
const SHORTEST_SECRET: usize = 6;

pub(super) struct Feed(Url);

impl Campaign {
    /// Replaces the catalog's file by what `[catalog] url` gives now, if there is such a setting.
    ///
    /// The old copy stays unless the new one arrives whole and reads as this campaign's catalog.
    /// `check` is asked often, and its error ends the fetch.
    pub fn refresh(&self, check: &dyn Fn() -> Result<()>) -> Result<()> {
        let Some(feed) = &self.feed else {
            return Ok(());
        };
        let folder = self.catalog_path.parent().unwrap_or(Path::new(""));
        let copy = feed.fetch(folder, check)?;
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

    /// Downloads it to a temporary file in `folder`, from where it can be renamed.
    pub(super) fn fetch(
        &self,
        folder: &Path,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<NamedTempFile> {
        let mut copy = temporary_file(folder)?;
        let latest = Instant::now() + FETCH_TIME_MAX;
        let mut size_bytes = 0;
        let write = |piece: &[u8]| {
            size_bytes += piece.len() as u64;
            if size_bytes > FILE_BYTES {
                let cause = "it is larger than the limit of 2 GiB for a catalog";
                return Err(MediaFault::Other(cause.into()));
            }
            copy.write_all(piece)
                .map_err(|cause| MediaFault::Local(cause.to_string()))
        };
        runtime::block_on(async {
            let media = Media::for_feeds();
            let mut download = std::pin::pin!(media.download(self.0.as_str(), write));
            while Instant::now() < latest {
                check()?;
                if let Ok(ended) = tokio::time::timeout(CHECK_EVERY, &mut download).await {
                    return ended.map_err(|cause| self.failure(cause));
                }
            }
            Err(self.failure("it has not ended after 30 minutes"))
        })?;
        copy.as_file().sync_all().map_err(Error::file)?;
        Ok(copy)
    }

    fn failure(&self, cause: impl ToString) -> Error {
        let message = format!(
            "cannot fetch {}: {}",
            self.name(),
            self.redact(&cause.to_string())
        );
        Error::new(ErrorKind::Service, "feed_failed", message).with_hint(
            "try again, or check the address. Without `url` under [catalog], the last copy is used",
        )
    }

    /// What a server gives in the feed's place may repeat its URL, and `error` may quote that.
    pub(super) fn unreadable(&self, error: Error) -> Error {
        let error = error.reworded(|text| self.redact(text));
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

fn temporary_file(folder: &Path) -> Result<NamedTempFile> {
    let folder = Path::new(".").join(folder);
    fs_err::create_dir_all(&folder).map_err(Error::file)?;
    // Made as any other file is, since a temporary one is its owner's alone.
    tempfile::Builder::new()
        .prefix(".feed-")
        .make_in(folder, |path| std::fs::File::create_new(path))
        .map_err(Error::file)
}

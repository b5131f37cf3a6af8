//! Downloading a feed until it has arrived whole.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use renderonce_base::system::runtime;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::FILE_BYTES;
use renderonce_sume::{Media, backoff};
use tempfile::NamedTempFile;

use super::ending::{self, Ending};
use super::{Feed, pages, scratch};

/// Ends a feed that trickles for ever. One that falls silent is given up on much sooner.
const FETCH_TIME_MAX: Duration = Duration::from_secs(30 * 60);
const CHECK_EVERY: Duration = Duration::from_millis(100);
const TRIES: u32 = 4;
/// However long the server asks us to stay away.
const PAUSE_MAX: Duration = Duration::from_secs(60);

/// A download, in a temporary file from where it can be renamed.
pub(crate) struct Fetched {
    pub(crate) file: NamedTempFile,
    /// The encoding that the server declared.
    pub(crate) charset: Option<String>,
    has_length: bool,
}

/// Why a try failed, where another may do better, and the pause that the server asks for.
struct Setback(Error, Duration);

impl Feed {
    /// `old` is the last good copy. `check` is asked often, and its error ends the fetch.
    pub(crate) fn fetch(
        &self,
        folder: &Path,
        old: Option<&Path>,
        check: &dyn Fn() -> Result<()>,
    ) -> Result<Fetched> {
        let latest = Instant::now() + FETCH_TIME_MAX;
        let check = || match Instant::now() < latest {
            true => check(),
            false => Err(self.failure("it has not ended after 30 minutes")),
        };
        let (mut tries, mut unconfirmed) = (0, None);
        loop {
            let outcome = match wait_for(self.download(folder), &check)?? {
                Ok(fetched) => self.accept(fetched, old, &mut unconfirmed)?,
                setback => setback,
            };
            tries += 1;
            let pause = match outcome {
                Ok(fetched) => return Ok(fetched),
                Err(Setback(error, _)) if tries == TRIES => return Err(error),
                Err(Setback(_, asked)) => asked.clamp(backoff(tries + 1, 1.0), PAUSE_MAX),
            };
            wait_for(async { tokio::time::sleep(pause).await }, &check)?;
        }
    }

    async fn download(&self, folder: &Path) -> Result<Result<Fetched, Setback>> {
        let answer = Media::for_feeds().open(self.0.as_str()).await;
        let mut answer = answer.map_err(|cause| self.failure(cause))?;
        let setback = |cause: &str, pause| Ok(Err(Setback(self.failure(cause), pause)));
        match answer.status() {
            200 | 203 => {}
            206 => {
                return setback(
                    "HTTP 206: the server sent only a part of it",
                    Duration::ZERO,
                );
            }
            // 202 is how a shop says that it is still writing the file.
            status @ (202 | 408 | 429 | 500..) => {
                let asked = answer.header("retry-after").parse().unwrap_or(0);
                return setback(&format!("HTTP {status}"), Duration::from_secs(asked));
            }
            status => return Err(self.failure(format!("HTTP {status}"))),
        }
        let (mut file, mut size_bytes) = (scratch::create(folder)?, 0);
        loop {
            let piece = match answer.piece().await {
                Ok(Some(piece)) => piece,
                Ok(None) => break,
                Err(cause) => return setback(&cause.to_string(), Duration::ZERO),
            };
            size_bytes += piece.len() as u64;
            if size_bytes > FILE_BYTES {
                return Err(self.failure("it is larger than the limit of 2 GiB for a catalog"));
            }
            file.write_all(&piece).map_err(Error::file)?;
        }
        file.as_file().sync_all().map_err(Error::file)?;
        if pages::head_names_more(&answer)
            || pages::body_names_more(file.path()).map_err(Error::file)?
        {
            let message = format!(
                "{} gives only one page of the catalog, and says that there are more",
                self.name()
            );
            return Err(Error::new(ErrorKind::Input, "feed_paged", message).with_hint(
                "use the shop's feed or export, or an address that asks for every product at once",
            ));
        }
        let kind = answer.header("content-type").to_lowercase();
        let charset = kind
            .split(';')
            .find_map(|it| it.trim().strip_prefix("charset="));
        Ok(Ok(Fetched {
            file,
            charset: charset.map(|name| name.trim_matches('"').to_owned()),
            has_length: !answer.header("content-length").is_empty(),
        }))
    }

    /// An end that only a second download can confirm is put in `unconfirmed` until then.
    fn accept(
        &self,
        fetched: Fetched,
        old: Option<&Path>,
        unconfirmed: &mut Option<NamedTempFile>,
    ) -> Result<Result<Fetched, Setback>> {
        let path = fetched.file.path();
        let evidence = match ending::judge(path, old, fetched.has_length).map_err(Error::file)? {
            Ending::Whole => return Ok(Ok(fetched)),
            Ending::Cut(evidence) => evidence,
            Ending::Unconfirmed => {
                if let Some(earlier) = unconfirmed
                    && ending::agree(earlier.path(), path).map_err(Error::file)?
                {
                    return Ok(Ok(fetched));
                }
                *unconfirmed = Some(fetched.file);
                "it has no final line end, and stops at another place each time"
            }
        };
        let mut error = self.failure(format!("it seems cut short: {evidence}"));
        if let Some(old) = old {
            error = error.with_hint(format!(
                "look at the feed's last line. If it is right, delete {}, which is left as it was",
                old.display()
            ));
        }
        Ok(Err(Setback(error, Duration::ZERO)))
    }
}

fn wait_for<T>(future: impl Future<Output = T>, check: &dyn Fn() -> Result<()>) -> Result<T> {
    runtime::block_on(async {
        let mut future = std::pin::pin!(future);
        loop {
            check()?;
            if let Ok(ended) = tokio::time::timeout(CHECK_EVERY, &mut future).await {
                return Ok(ended);
            }
        }
    })
}

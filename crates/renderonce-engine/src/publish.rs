//! Copying the renders to where the public finds them.

use renderonce_base::Result;
pub use renderonce_delivery::publish::PublishOptions;
use renderonce_delivery::publish::publish;
use renderonce_delivery::report::Publication;
use renderonce_run::runner::Observer;
use renderonce_run::service::Http;

use crate::Engine;

impl Engine {
    /// Copies the files of the done, or approved, rows to each channel, in its form. It copies
    /// only what is not there yet, and never spends, deletes or overwrites an edited file.
    ///
    /// `observer` is told of the progress, in files. Once copying has begun, trouble is in the
    /// report's `error`.
    pub fn publish(
        &self,
        options: &PublishOptions,
        observer: &mut dyn Observer,
    ) -> Result<Publication> {
        let http = self.client.as_ref().map(|_| self.http()).transpose()?;
        let fetcher = http.as_ref().and_then(Http::fetcher);
        let lock = |name: &str, it: &mut dyn Observer| self.lock_named(name, it, || Ok(()));
        publish(&self.project, fetcher.as_ref(), options, observer, lock)
    }
}

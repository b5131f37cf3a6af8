//! Copying the renders to where the public finds them.

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Destination;
use renderonce_delivery::publish::copy::{self, Copier, Transfer};
use renderonce_delivery::publish::{Register, names};
use renderonce_delivery::report::{FileToPublish, Publication};
use renderonce_delivery::shops;
use renderonce_delivery::store::Store;
use renderonce_ledger::Ledger;
use renderonce_run::project::Opened;
use renderonce_run::results::Results;
use renderonce_run::runner::{Event, Observer, Progress};
use renderonce_run::service::Http;
use renderonce_run::standing::Standing;

use crate::Engine;

/// How to publish.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PublishOptions {
    /// Look at the destination, and copy nothing.
    pub dry_run: bool,
    /// The variables that give a bucket's credentials and endpoint, such as `AWS_ACCESS_KEY_ID`.
    /// Others are ignored, so this can be the whole environment.
    pub variables: Vec<(String, String)>,
}

impl Engine {
    /// Copies the files of the done, or approved, rows to the place that `[publish]` names. It
    /// copies only what is not there yet, and never spends or deletes.
    ///
    /// `observer` is told of the progress, in files. Once copying has begun, trouble is in the
    /// report's `error`.
    pub fn publish(
        &self,
        options: &PublishOptions,
        observer: &mut dyn Observer,
    ) -> Result<Publication> {
        let Opened {
            catalog,
            history,
            mut ledger,
        } = self.project.open()?;
        let standing = Standing::new(&catalog, &history);
        let results = Results::read(&self.project.campaign, &standing, &mut ledger)?;
        let outgoing = names::outgoing(&results)?;
        let destination = self.project.campaign.destination();
        let is_ready = |&row: &_| results.publishable(row).is_some();
        let is_unjudged = |take| history.verdict(take).is_none();
        let (ready, others): (Vec<_>, Vec<_>) = standing.indexes().partition(is_ready);
        let unjudged = others.iter().filter_map(|&row| standing.shown(row));
        let mut report = Publication {
            destination: destination.to_string(),
            dry_run: options.dry_run,
            rows: ready.len(),
            rows_left_out: others.len(),
            awaits_approval: self.project.campaign.publish.needs_approval
                && unjudged.into_iter().any(is_unjudged),
            files: outgoing.len(),
            shop: shops::recognize(&results),
            ..Publication::default()
        };
        let is_unmade = matches!(&destination, Destination::Folder(path)
            if !self.project.campaign.folder.join(path).exists());
        let is_idle = options.dry_run || outgoing.is_empty();
        let store = (!(is_unmade && is_idle)).then(|| {
            let (folder, waits) = (&self.project.campaign.folder, self.project.waits.clone());
            Store::open(&destination, folder, &options.variables, waits)
        });
        let store = store.transpose()?;
        if !is_idle {
            // Not the runner's lock, so that a long run keeps nothing from being published.
            let name = format!("publishing {}", self.project.campaign.name);
            drop(ledger);
            ledger = self.lock_named(&name, observer, || Ok(()))?;
        }
        let register = Register::read(&self.project.campaign, &mut ledger)?;
        let transfers = copy::transfers(&results, &outgoing, &register, store.as_ref())?;
        report.already_there = outgoing.len() - transfers.len();
        match store {
            Some(store) if !is_idle => {
                let outcome =
                    self.copy(&results, &store, &transfers, ledger, &mut report, observer);
                report.error = outcome.err().or_else(|| failure(&report));
            }
            _ => {
                let listed = |transfer: &Transfer<'_>| FileToPublish {
                    id: transfer.outgoing.id.to_owned(),
                    name: transfer.outgoing.name.clone(),
                    url: register.url(&transfer.outgoing.name),
                };
                report.to_copy = transfers.iter().map(listed).collect();
            }
        }
        Ok(report)
    }

    fn copy(
        &self,
        results: &Results<'_>,
        store: &Store,
        transfers: &[Transfer<'_>],
        mut ledger: Ledger,
        report: &mut Publication,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let http = self.client.as_ref().map(|_| self.http()).transpose()?;
        let fetcher = http.as_ref().and_then(Http::fetcher);
        // Under the lock, a fixed name lets this copy clear up after a killed one.
        let scratch = format!("publishing-{}", self.project.campaign.name);
        let scratch = self.project.campaign.own_folder().join(scratch);
        fs_err::create_dir_all(&scratch).map_err(Error::file)?;
        let copier = Copier {
            results,
            store,
            fetcher: fetcher.as_ref(),
            scratch: &scratch,
        };
        let before = report.already_there;
        let mut tell = |report: &Publication| {
            observer.event(Event::Progress(Progress {
                total: transfers.len(),
                done: report.copied + report.already_there - before,
                failed: report.failed.len(),
                ..Progress::default()
            }));
        };
        tell(report);
        let outcome = copier.copy_all(transfers, &mut ledger, report, tell);
        let _ = std::fs::remove_dir_all(scratch);
        report.failed.sort_by(|one, other| one.id.cmp(&other.id));
        outcome
    }
}

fn failure(report: &Publication) -> Option<Error> {
    let (count, files) = (report.failed.len(), report.files);
    let message = format!("{count} of the {files} files could not be published");
    let error = Error::new(ErrorKind::Service, "publish_failed", message);
    (count > 0).then(|| error.offering([Action::Publish]))
}

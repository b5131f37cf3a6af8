//! Publishing: copying the renders to where the public finds them.

mod copy;
mod names;
mod source;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Destination;
use renderonce_ledger::Ledger;
use renderonce_run::project::Project;
use renderonce_run::results::Results;
use renderonce_run::runner::{Event, Observer, Progress};
use renderonce_run::service::Fetcher;
use renderonce_run::standing::Standing;

use self::copy::{Copier, Transfer};
use crate::register::Register;
use crate::report::{FileToPublish, Publication};
use crate::shops;
use crate::store::Store;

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

/// `lock` opens the ledger to write, once nobody else holds the lock of that name.
pub fn publish(
    project: &Project,
    fetcher: Option<&Fetcher>,
    options: &PublishOptions,
    observer: &mut dyn Observer,
    lock: impl FnOnce(&str, &mut dyn Observer) -> Result<Ledger>,
) -> Result<Publication> {
    let (campaign, mut opened) = (&project.campaign, project.open()?);
    let standing = Standing::new(&opened.catalog, &opened.history);
    let results = &Results::read(campaign, &standing, &mut opened.ledger)?;
    let (outgoing, destination) = (names::outgoing(results)?, campaign.destination());
    let is_ready = |&row: &_| results.publishable(row).is_some();
    let (ready, others): (Vec<_>, Vec<_>) = standing.indexes().partition(is_ready);
    let mut shown = others.iter().filter_map(|&row| standing.shown(row));
    let mut report = Publication {
        destination: destination.to_string(),
        dry_run: options.dry_run,
        rows: ready.len(),
        rows_left_out: others.len(),
        awaits_approval: campaign.publish.needs_approval
            && shown.any(|take| standing.history.verdict(take).is_none()),
        files: outgoing.len(),
        shop: shops::recognize(results),
        ..Publication::default()
    };
    let is_unmade = matches!(&destination, Destination::Folder(path)
        if !campaign.folder.join(path).exists());
    let is_idle = options.dry_run || outgoing.is_empty();
    let (variables, waits) = (&options.variables, project.waits.clone());
    let open = || Store::open(&destination, &campaign.folder, variables, waits);
    let store = (!(is_unmade && is_idle)).then(open).transpose()?;
    let mut ledger = opened.ledger;
    if !is_idle {
        drop(ledger);
        // Not the runner's lock, so that a long run keeps nothing from being published.
        ledger = lock(&format!("publishing {}", campaign.name), observer)?;
    }
    let register = Register::read(campaign, &mut ledger)?;
    let transfers = copy::transfers(results, &outgoing, &register, store.as_ref())?;
    let before = outgoing.len() - transfers.len();
    report.already_there = before;
    let Some(store) = store.as_ref().filter(|_| !is_idle) else {
        let listed = |Transfer { outgoing, .. }: &Transfer<'_>| FileToPublish {
            id: outgoing.id.to_owned(),
            name: outgoing.name.clone(),
            url: register.url(&outgoing.name),
        };
        report.to_copy = transfers.iter().map(listed).collect();
        return Ok(report);
    };
    // Under the lock, a fixed name lets this copy clear up after a killed one.
    let scratch = format!("publishing-{}", campaign.name);
    let scratch = &campaign.own_folder().join(scratch);
    fs_err::create_dir_all(scratch).map_err(Error::file)?;
    let mut tell = |report: &Publication| {
        observer.event(Event::Progress(Progress {
            total: transfers.len(),
            done: report.copied + report.already_there - before,
            failed: report.failed.len(),
            ..Progress::default()
        }));
    };
    tell(&report);
    let copier = Copier {
        results,
        store,
        fetcher,
        scratch,
    };
    let outcome = copier.copy_all(&transfers, &mut ledger, &mut report, tell);
    let _ = std::fs::remove_dir_all(scratch);
    report.failed.sort_by(|one, other| one.id.cmp(&other.id));
    report.error = outcome.err().or_else(|| failure(&report));
    Ok(report)
}

fn failure(report: &Publication) -> Option<Error> {
    let (count, files) = (report.failed.len(), report.files);
    let message = format!("{count} of the {files} files could not be published");
    let error = Error::new(ErrorKind::Service, "publish_failed", message);
    (count > 0).then(|| error.offering([Action::Publish]))
}

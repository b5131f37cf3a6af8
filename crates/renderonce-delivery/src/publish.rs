//! Publishing: copying the renders to where the public finds them, in each channel's form.

mod content;
mod copy;
pub(crate) mod names;
mod place;

use std::path::Path;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::{Campaign, Channel, Destination};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::TakeIndex;
use renderonce_run::checks::check_before_publishing;
use renderonce_run::project::Project;
use renderonce_run::results::Results;
use renderonce_run::runner::{Event, Observer, Progress};
use renderonce_run::service::Fetcher;
use renderonce_run::standing::Standing;

use self::copy::Transfer;
use self::names::Outgoing;
use self::place::Placer;
use crate::choice::{self, AWAITS_APPROVAL, Choice, FLAGGED};
use crate::register::{Records, Register};
use crate::report::{Omission, Publication};
use crate::shops;
use crate::store::Store;

/// How to publish.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct PublishOptions {
    /// Look at the destinations, and copy nothing.
    pub dry_run: bool,
    /// The name of the one channel to serve, which is `publish` for that table.
    pub channel: Option<String>,
    /// The variables that give a bucket's credentials and endpoint, such as `AWS_ACCESS_KEY_ID`.
    /// Others are ignored, so this can be the whole environment.
    pub variables: Vec<(String, String)>,
}

/// The work for one channel.
struct Delivery<'a> {
    records: &'a Records<'a>,
    /// `None` if nothing is to be copied.
    store: Option<Store>,
    transfers: Vec<Transfer<'a>>,
    report: Publication,
}

/// `lock` opens the ledger to write, once nobody else holds the lock of that name.
pub fn publish(
    project: &Project,
    fetcher: Option<&Fetcher>,
    options: &PublishOptions,
    observer: &mut dyn Observer,
    lock: impl FnOnce(&str, &mut dyn Observer) -> Result<Ledger>,
) -> Result<Publication> {
    let campaign = &project.campaign;
    let only = options
        .channel
        .as_deref()
        .map(|it| campaign.channel(Some(it)));
    let only = only.transpose()?;
    let mut opened = project.open()?;
    let standing = Standing::new(&opened.catalog, &opened.history);
    let results = &Results::read(campaign, &standing, &mut opened.ledger)?;

    // A channel that is not served still has names that no other may take.
    let channels = campaign.channels().iter();
    let channels: Vec<_> = channels
        .filter(|it| only.is_none_or(|only| overlap(campaign, only, it)))
        .collect();
    let choices = channels.iter().map(|it| choice::choose(results, it));
    let choices = choices.collect::<Result<Vec<_>>>()?;
    let mut ledger = opened.ledger;
    if !options.dry_run && choices.iter().flatten().any(|it| it.take().is_some()) {
        drop(ledger);
        // Not the runner's lock, so that a long run keeps nothing from being published.
        ledger = lock(&format!("publishing {}", campaign.name), observer)?;
    }
    let register = Register::of(campaign, channels, &mut ledger)?;
    let outgoing = names::outgoing(results, &register, &choices)?;

    let mut deliveries = Vec::new();
    for ((records, choices), outgoing) in register.0.iter().zip(&choices).zip(&outgoing) {
        if only.is_none_or(|only| only.name == records.channel.name) {
            let mut delivery = Delivery::new(results, records, choices, options);
            match delivery.look(project, results, outgoing, options) {
                Err(error) if only.is_some() || register.0.len() == 1 => return Err(error),
                outcome => delivery.report.error = outcome.err(),
            }
            deliveries.push(delivery);
        }
    }
    if deliveries.iter().any(|it| it.store.is_some()) {
        // Under the lock, a fixed name lets this copy clear up after a killed one.
        let scratch = format!("publishing-{}", campaign.name);
        let scratch = &campaign.own_folder().join(scratch);
        let _ = std::fs::remove_dir_all(scratch);
        fs_err::create_dir_all(scratch).map_err(Error::file)?;
        let outcome = deliver(
            &mut deliveries,
            results,
            (fetcher, scratch),
            &mut ledger,
            observer,
        );
        let _ = std::fs::remove_dir_all(scratch);
        outcome?;
    }
    let shop = shops::recognize(results, deliveries.iter().map(|it| it.records.channel));
    let mut report = Publication::of_all(deliveries.into_iter().map(Delivery::finish).collect());
    report.shop = shop.map(|(shop, _)| shop);
    report.shop_channel = shop.and_then(|(_, channel)| channel.name.clone());
    report.error = report.error.take().or_else(|| failure(&report));
    Ok(report)
}

/// Whether a file of one could have the place of a file of the other.
fn overlap(campaign: &Campaign, one: &Channel, other: &Channel) -> bool {
    let [one, other] = [one, other].map(|it| names::folder(campaign, it));
    one.starts_with(&other) || other.starts_with(&one)
}

impl<'a> Delivery<'a> {
    fn new(
        results: &Results<'_>,
        records: &'a Records<'a>,
        choices: &[Choice],
        options: &PublishOptions,
    ) -> Self {
        let left_out = |(row, choice): (usize, &Choice)| match choice {
            Choice::LeftOut(reason) => Some(Omission {
                id: results.catalog.row(row).id().to_owned(),
                reason: reason.to_string(),
            }),
            _ => None,
        };
        let left_out: Vec<_> = choices.iter().enumerate().filter_map(left_out).collect();
        let report = Publication {
            destination: results.campaign.destination(records.channel).to_string(),
            dry_run: options.dry_run,
            rows: choices.iter().filter_map(Choice::take).count(),
            rows_left_out: left_out.len(),
            awaits_approval: left_out
                .iter()
                .any(|it| [AWAITS_APPROVAL, FLAGGED].contains(&&*it.reason)),
            left_out,
            ..Publication::default()
        };
        Self {
            records,
            store: None,
            transfers: Vec::new(),
            report,
        }
    }

    /// Finds out what the destination lacks.
    fn look(
        &mut self,
        project: &Project,
        results: &Results<'_>,
        outgoing: &'a [Outgoing<'a>],
        options: &PublishOptions,
    ) -> Result<()> {
        let (campaign, records) = (results.campaign, self.records);
        self.report.files = outgoing.len();
        let destination = campaign.destination(records.channel);
        let is_unmade = matches!(&destination, Destination::Folder(path)
            if !campaign.folder.join(path).exists());
        let is_idle = options.dry_run || outgoing.is_empty();
        let (variables, waits) = (&options.variables, project.waits.clone());
        let open = || Store::open(&destination, &campaign.folder, variables, waits);
        let store = (!(is_unmade && is_idle)).then(open).transpose()?;
        self.transfers =
            copy::transfers(results, outgoing, records, store.as_ref(), &mut self.report)?;
        if is_idle {
            let listed = |it: &Transfer<'_>| it.outgoing.listed(records);
            self.report.to_copy = self.transfers.iter().map(listed).collect();
        }
        self.store = store.filter(|_| !is_idle);
        Ok(())
    }

    fn hold_back(&mut self, is_flagged: impl Fn(TakeIndex) -> bool) {
        let held = self
            .transfers
            .extract_if(.., |it| is_flagged(it.outgoing.take));
        let mut rows = Vec::from_iter(held.map(|it| (it.outgoing.row, it.outgoing.id)));
        let report = &mut self.report;
        report.files -= rows.len();
        rows.sort_unstable();
        rows.dedup();
        (report.rows, report.rows_left_out) =
            (report.rows - rows.len(), report.rows_left_out + rows.len());
        report.awaits_approval |= !rows.is_empty();
        report
            .left_out
            .extend(rows.into_iter().map(|(_, id)| Omission {
                id: id.to_owned(),
                reason: FLAGGED.to_owned(),
            }));
    }

    fn finish(mut self) -> (Option<String>, Publication) {
        self.report
            .failed
            .sort_by(|one, other| one.id.cmp(&other.id));
        self.report
            .edited
            .sort_by(|one, other| one.name.cmp(&other.name));
        self.report.edited_downloads.sort();
        (self.records.channel.name.clone(), self.report)
    }
}

/// One channel's trouble holds up no other. A take that no run has checked is checked first, unless
/// its files turn out to be there already.
fn deliver(
    deliveries: &mut [Delivery<'_>],
    results: &Results<'_>,
    (fetcher, scratch): (Option<&Fetcher>, &Path),
    ledger: &mut Ledger,
    observer: &mut dyn Observer,
) -> Result<()> {
    let mut progress = Progress {
        total: deliveries.iter().map(|it| it.transfers.len()).sum(),
        ..Progress::default()
    };
    observer.event(Event::Progress(progress));
    let mut pass = |delivery: &mut Delivery<'_>, ledger: &mut Ledger, may_write: bool| {
        let Some(store) = &delivery.store else {
            return;
        };
        let placer = Placer {
            results,
            records: delivery.records,
            store,
            fetcher,
            may_write,
        };
        let tell = |done, failed| {
            (progress.done, progress.failed) = (progress.done + done, progress.failed + failed);
            observer.event(Event::Progress(progress));
        };
        let is_due = |it: &mut Transfer<'_>| {
            let mut pictures = it.outgoing.ending.pictures();
            may_write || (it.listed.is_some() && pictures.any(|it| it.1.inspection.is_none()))
        };
        let due = Vec::from_iter(delivery.transfers.extract_if(.., is_due));
        match copy::copy_all(&placer, &due, scratch, ledger, &mut delivery.report, tell) {
            Ok(lacking) => delivery.transfers.extend(lacking),
            Err(error) => (delivery.report.error, delivery.store) = (Some(error), None),
        }
    };
    deliveries.iter_mut().for_each(|it| pass(it, ledger, false));
    let transfers = deliveries
        .iter()
        .filter(|it| it.store.is_some())
        .flat_map(|it| &it.transfers);
    let takes = Vec::from_iter(transfers.map(|it| (it.outgoing.row, it.outgoing.take)));
    if !takes.is_empty() {
        let flagged = check_before_publishing(results, &takes, (fetcher, scratch), ledger)?;
        for delivery in deliveries {
            delivery.hold_back(|take| flagged.contains(&take));
            pass(delivery, ledger, true);
        }
    }
    Ok(())
}

fn failure(report: &Publication) -> Option<Error> {
    let (count, files) = (report.failed.len(), report.files);
    let message = format!("{count} of the {files} files could not be published");
    let error = Error::new(ErrorKind::Service, "publish_failed", message);
    (count > 0).then(|| error.offering([Action::Publish]))
}

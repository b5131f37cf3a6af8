//! Rebuilding a ledger from the receipts and the service. A run does it unasked.

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_campaign::Target;
use renderonce_catalog::Catalog;
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Change, NewTake, State};
use renderonce_ledger::receipts::{Missing, Receipt};
use renderonce_photos::Purpose;
use renderonce_sume::jobs::Listed;

use crate::Session;
use crate::recovery::{chunks, jobs, released};
use renderonce_run::items::Items;
use renderonce_run::plan::keys::Keys;
use renderonce_run::report::Recovered;
use renderonce_run::runner::{Reread, Runner};
use renderonce_run::standing::{History, Standing};

/// Recovers all that it can, and reads the account's whole list of jobs for that.
pub fn recover(mut session: Session<'_>, items: &mut Items) -> Result<Recovered> {
    let (campaign, origin, scope) = (
        session.campaign,
        &session.sender.origin,
        session.campaign.scope(),
    );
    session.ledger.check_origin(origin)?;
    session.ledger.apply(&scope, &[Change::Withdraw])?;
    let receipts = session.ledger.receipts(&scope.campaign)?;
    if let Some(other) = receipts.first().and_then(|it| it.origin.as_ref())
        && !receipts.iter().any(|it| is_of(it, origin))
    {
        let message = format!("the receipts are of the service at {other}, not of {origin}");
        return Err(Error::new(ErrorKind::Storage, "other_origin", message)
            .with_hint("recover from the service that has the work. If that was only a trial, move the receipts aside")
            .offering([Action::NameService]));
    }
    let missing = session.ledger.complete_receipts(&scope)?;
    let mut recovery = Recovery::of(missing, true, &mut session, &items.catalog)?;
    let history = session.history()?;
    session.ledger.share_decisions(&history)?;
    items.recognise_photos(&history, session.ledger, Purpose::Standing, &mut || Ok(()))?;

    let lost: Vec<_> = history
        .snapshot
        .submissions
        .iter()
        .filter(|it| it.state == State::Lost)
        .collect();
    recovery.warnings.extend(lost.first().map(|first| {
        format!(
            "the service does not know, or will not show, {} of the submissions, such as {}. Check \
             that the API key is of the account that paid for them",
            lost.len(),
            first.key
        )
    }));
    if !receipts.iter().any(|it| it.target == scope.target)
        && history.snapshot.submissions.is_empty()
    {
        recovery.warnings.push(format!(
            "nothing was found: {} has no receipt of `{}` on {}. If that was paid for, bring back \
             the receipts from git or the old disk and recover again, or a run may pay again",
            campaign.receipts_paths()[0].display(),
            scope.campaign,
            scope.target
        ));
    }
    recovery.warnings.extend(
        recovery.check().err().map(|it| {
            format!("{it}. Recover again with the catalog and the settings of that time")
        }),
    );
    let mut report = Recovered::default();
    (report.submissions, report.takes) = (recovery.submissions, recovery.takes);
    report.unused_receipts = recovery.unusable.len();
    report.rows = Standing::new(&items.catalog, &history).counts();
    report.warnings = recovery.warnings;
    Ok(report)
}

/// Version 1 named no service.
fn is_of(receipt: &Receipt, origin: &str) -> bool {
    receipt.origin.as_ref().is_none_or(|it| it == origin)
}

/// What a recovery added, and what it could not.
#[derive(Default)]
pub(crate) struct Recovery {
    submissions: usize,
    pub(crate) takes: usize,
    /// Those of the submissions that the ledger had never heard of.
    new_keys: Vec<IdempotencyKey>,
    pub(crate) unusable: Vec<Receipt>,
    pub(crate) warnings: Vec<String>,
}

impl Recovery {
    /// Recovers what the receipts know and the ledger does not, if there is any such thing.
    pub(crate) fn if_lost(session: &mut Session<'_>, catalog: &Catalog) -> Result<Self> {
        let missing = session
            .ledger
            .complete_receipts(&session.campaign.scope())?;
        match missing.unknown.is_empty() && missing.news.is_empty() {
            true => Ok(Self::default()),
            false => Self::of(missing, false, session, catalog),
        }
    }

    /// Adds what is `missing` to the ledger, and reads the results of all that has not ended.
    pub(crate) fn of(
        missing: Missing,
        lists_all_jobs: bool,
        session: &mut Session<'_>,
        catalog: &Catalog,
    ) -> Result<Self> {
        let (scope, mut recovery) = (session.campaign.scope(), Self::default());
        session
            .ledger
            .check_name(&scope.campaign, &missing.unknown)?;
        let unknown: HashSet<String> = missing.unknown.iter().map(|it| it.key.clone()).collect();
        let mut receipts = [missing.unknown, missing.news].concat();
        receipts.retain(|it| is_of(it, &session.sender.origin));
        recovery.adopt(session, receipts)?;
        recovery.adopt_by_keys(lists_all_jobs, session, catalog)?;

        for scope in session.ledger.scopes_of(&scope.campaign)? {
            recovery.warnings.extend(read_results(session, &scope)?);
            let history = History::read(session.ledger, &scope)?;
            session.ledger.apply(
                &scope,
                &released::release_replaced(&history, &recovery.new_keys),
            )?;
        }
        recovery.unusable = session.ledger.complete_receipts(&scope)?.unknown;
        // Another process writes a line just before its commit.
        recovery.unusable.retain(|it| unknown.contains(&it.key));
        Ok(recovery)
    }

    /// Fails if a receipt could not be used, since its rows would look as if never paid for.
    pub(crate) fn check(&self) -> Result<()> {
        let Some(first) = self.unusable.first() else {
            return Ok(());
        };
        let message = format!(
            "{} of the receipts, such as that of {}, could not be used: they are of another service, \
             or name no items and fit no chunk of today's catalog",
            self.unusable.len(),
            first.key
        );
        Err(Error::new(ErrorKind::Storage, "ledger_lost", message)
            .with_hint("the ledger lacks their work. Bring back the catalog and the settings of that time, and recover it")
            .offering([Action::Recover, Action::NameLedger, Action::StartOver]))
    }

    fn adopt(&mut self, session: &mut Session<'_>, receipts: Vec<Receipt>) -> Result<()> {
        let adopted = session.adopt(receipts)?;
        self.submissions += adopted.submissions;
        self.takes += adopted.takes;
        self.new_keys.extend(adopted.new_keys);
        Ok(())
    }

    /// Adopts what no receipt names the items of, where the catalog gives its key again, and takes
    /// up what was given up and has ended since.
    fn adopt_by_keys(
        &mut self,
        lists_all_jobs: bool,
        session: &mut Session<'_>,
        catalog: &Catalog,
    ) -> Result<()> {
        let (campaign, history) = (session.campaign, session.history()?);
        let is_own =
            |it: &Receipt| it.target == history.scope.target && is_of(it, &session.sender.origin);
        let unknown = session.ledger.missing(&campaign.name)?.unknown;
        let bare: Vec<&Receipt> = unknown.iter().filter(|it| is_own(it)).collect();
        let mut found = session.ledger.receipts(&campaign.name)?;
        found.retain(|it| is_own(it) && it.names_items());
        let (api, mut unmatched) = (&mut session.api, Vec::new());
        match campaign.target {
            Target::Format { .. } if bare.is_empty() => {}
            Target::Format { .. } => found.extend(chunks::by_key(
                campaign,
                &Standing::new(catalog, &history),
                &bare,
                api,
            )?),
            Target::Job { .. } => {
                let mut listed = Vec::new();
                if lists_all_jobs {
                    let (all, fault) = jobs::unrecorded(&history, true, session.ledger, api)?;
                    self.warnings.extend(fault.map(|fault| {
                        format!("the account's jobs could not all be listed: {fault}")
                    }));
                    found.extend(jobs::of_doubts(&history, api));
                    listed = all;
                }
                let ids: HashSet<String> = listed.iter().map(|job| job.id.clone()).collect();
                let others = bare
                    .iter()
                    .rev()
                    .filter_map(|it| Some(Listed::new(it.submission_id.as_ref()?, &it.key)));
                listed.extend(others.filter(|job| !ids.contains(&job.id)));
                found.extend(jobs::of_catalog(
                    Keys {
                        campaign,
                        catalog,
                        history: &history,
                    },
                    &listed,
                    |_| true,
                ));
                unmatched.extend(
                    bare.iter()
                        .filter(|_| !catalog.is_empty())
                        .map(|it| it.as_unmatched_job()),
                );
            }
        }
        // One that a later take has replaced stays given up.
        let is_wanted = |take: &NewTake| {
            history
                .takes_of(&take.fingerprint)
                .all(|(_, other)| other.number != take.number)
        };
        let reopened = released::reopen(&history, &found, is_wanted, &campaign.wire(), api);
        session.ledger.apply(&history.scope, &reopened)?;
        self.adopt(session, found)?;
        self.adopt(session, unmatched)
    }
}

/// Asks once about all that has not ended in `scope`. Gives a warning if the service did not answer.
pub(crate) fn read_results(session: &mut Session<'_>, scope: &Scope) -> Result<Option<String>> {
    let history = History::read(session.ledger, scope)?;
    let runner = Runner::to_look(
        session.campaign,
        &history,
        Reread::Everything,
        session.ledger,
        &mut session.api,
    )?;
    match runner.run().error {
        Some(error) if error.kind() != ErrorKind::Service => Err(error),
        error => Ok(error.map(|it| format!("{it}. The next run asks again"))),
    }
}

//! Rebuilding a ledger from the receipts and the service.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_campaign::{Campaign, Target};
use renderonce_catalog::Catalog;
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Change, NewTake, State, Step};
use renderonce_ledger::receipts::Receipt;
use renderonce_sume::jobs::Listed;

use super::Session;
use crate::plan::keys::Keys;
use crate::recovery::{self, Found, decisions, jobs, receipts, receipts_of, released};
use crate::report::{Plan, Recovered};
use crate::runner::{Reread, Runner};
use crate::standing::{History, Standing};

pub fn recover(session: Session<'_>, catalog: &Catalog) -> Result<Recovered> {
    let (campaign, origin) = (session.campaign, &session.sender.origin);
    let (scope, file) = (campaign.scope(), receipts_of(campaign));
    session.ledger.check_origin(origin)?;
    session.ledger.apply(&scope, &[Change::Withdraw])?;
    let all = of_origin(file.read(true)?, origin)?;
    let mut recovery = Recovery {
        session,
        takes: 0,
        submissions: 0,
        new_keys: Vec::new(),
        warnings: Vec::new(),
    };
    // A budget counts every target. Their results are read when the campaign next names them.
    let mut by_target: BTreeMap<&str, Vec<Found>> = BTreeMap::new();
    for receipt in &all {
        let found = by_target.entry(&receipt.target).or_default();
        found.extend(receipts::found(receipt));
    }
    for (target, found) in by_target {
        recovery.adopt(target, found)?;
    }
    let own: Vec<Receipt> = all
        .into_iter()
        .filter(|it| it.target == scope.target)
        .collect();
    recovery.adopt_by_keys(catalog, &own)?;
    recovery.read_results()?;

    let (session, mut warnings) = (&mut recovery.session, recovery.warnings);
    let history = session.history()?;
    let mut changes = recovery::release_replaced(&history, &recovery.new_keys);
    changes.extend(decisions::restore(campaign, &history)?);
    session.ledger.apply(&scope, &changes)?;

    let history = session.history()?;
    file.complete(&scope, origin, &history.snapshot)?;
    let lost = history
        .snapshot
        .submissions
        .iter()
        .filter(|it| it.state == State::Lost);
    warnings.extend(lost.clone().next().map(|first| {
        format!(
            "the service does not know, or will not show, {} of the submissions, such as {}. Check \
             that the API key is of the account that paid for them",
            lost.count(),
            first.key
        )
    }));
    if own.is_empty() && history.snapshot.submissions.is_empty() {
        warnings.push(format!(
            "nothing was found: {} has no receipt of `{}` on {}. If that was paid for, bring back \
             the receipts from git or the old disk and recover again, or a run may pay again",
            campaign.receipts_paths()[0].display(),
            scope.campaign,
            scope.target
        ));
    }
    let missing = file.missing(session.ledger)?;
    warnings.extend(missing.first().map(|first| {
        format!(
            "{} of the receipts, such as that of {}, could not be used: they are of another service, \
             or name no items and fit no chunk of today's catalog. Recover again with the catalog \
             and the settings of that time, or their rows may be paid for again",
            missing.len(),
            first.key
        )
    }));
    Ok(Recovered {
        submissions: recovery.submissions,
        takes: recovery.takes,
        unused_receipts: missing.len(),
        rows: Standing::new(catalog, &history).counts(),
        warnings,
    })
}

/// Warns a campaign that starts afresh if the receipts have its items under another name. That is
/// how it looks when `name` was changed and the ledger is not at hand to tell.
pub(super) fn warn_of_other_name(plan: &mut Plan, campaign: &Campaign, standing: &Standing<'_>) {
    let is_told = plan
        .actions
        .iter()
        .any(|it| matches!(it, Action::Rename(..)));
    if is_told || !plan.spends() || !standing.history.snapshot.takes.is_empty() {
        return;
    }
    // Most new campaigns have no receipts, and a catalog may have a million rows.
    let items = LazyCell::new(|| {
        let rows = standing
            .indexes()
            .map(|row| standing.row(row).fingerprint());
        rows.collect::<HashSet<_>>()
    });
    let other = receipts_of(campaign).other_name(&plan.target, |item| items.contains(item));
    if let Ok(Some(other)) = other {
        plan.warnings.push(format!(
            "the receipts show that some of these items were rendered for the campaign `{other}`. \
             Renders under another name do not count for this one"
        ));
        plan.actions
            .push(Action::Rename(other, plan.campaign.clone()));
    }
}

/// The receipts of work that this service may have. It is an error if all are another's.
fn of_origin(receipts: Vec<Receipt>, origin: &str) -> Result<Vec<Receipt>> {
    let is_own = |it: &Receipt| it.origin.as_ref().is_none_or(|it| it == origin);
    let (own, foreign): (Vec<_>, Vec<_>) = receipts.into_iter().partition(is_own);
    match foreign.first().and_then(|it| it.origin.as_deref()) {
        Some(other) if own.is_empty() => {
            let message = format!("the receipts are of the service at {other}, not of {origin}");
            Err(Error::new(ErrorKind::Storage, "other_origin", message)
                .with_hint("recover from the service that has the work. If that was only a trial, move the receipts aside")
                .offering([Action::NameService]))
        }
        _ => Ok(own),
    }
}

struct Recovery<'a> {
    session: Session<'a>,
    submissions: usize,
    takes: usize,
    /// Those of the submissions that the ledger had never heard of.
    new_keys: Vec<IdempotencyKey>,
    warnings: Vec<String>,
}

impl Recovery<'_> {
    fn adopt(&mut self, target: &str, found: Vec<Found>) -> Result<()> {
        let scope = Scope {
            target: target.to_owned(),
            ..self.session.campaign.scope()
        };
        let history = History::read(self.session.ledger, &scope)?;
        let adopted = recovery::adopt(&history, found, &self.session.sender.origin);
        self.submissions += adopted.submissions;
        self.takes += adopted.takes;
        self.new_keys
            .extend(adopted.changes.iter().filter_map(|change| match change {
                Change::Step(key, Step::Claim(_)) => Some(key.clone()),
                _ => None,
            }));
        self.session.ledger.apply(&scope, &adopted.changes)
    }

    /// Adopts what no receipt names the items of, where the catalog gives its key again, and takes
    /// up what was given up and has ended since.
    fn adopt_by_keys(&mut self, catalog: &Catalog, own: &[Receipt]) -> Result<()> {
        let (campaign, history) = (self.session.campaign, self.session.history()?);
        let (api, wire) = (&mut self.session.api, campaign.wire());
        let is_old = |it: &&Receipt| it.takes().is_none() && history.find(&it.key).is_none();
        let old: Vec<&Receipt> = own.iter().filter(is_old).collect();
        let mut found = receipts::of_doubts(&history, own, &wire, api);
        found.extend(own.iter().filter_map(receipts::found));
        let mut unmatched = Vec::new();
        match campaign.target {
            Target::Format { .. } if old.is_empty() => {}
            Target::Format { .. } => {
                let standing = Standing::new(catalog, &history);
                found.extend(receipts::of_chunks_by_key(campaign, &standing, &old, api)?);
            }
            Target::Job { .. } => {
                let (mut listed, fault) = jobs::list(api, |_, _| false);
                let warning =
                    |fault| format!("the account's jobs could not all be listed: {fault}");
                self.warnings.extend(fault.map(warning));
                let ids: HashSet<String> = listed.iter().map(|job| job.id.clone()).collect();
                let others = old.iter().map(|it| Listed::new(&it.submission_id, &it.key));
                let others = jobs::released(&history).chain(others.rev());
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
                found.extend(jobs::of_doubts(&history, api));
                let old = old.iter().filter(|_| !catalog.is_empty());
                unmatched.extend(old.filter_map(|it| receipts::with_takes(it, 1, Vec::new())));
            }
        }
        // With a new number it would be shown in the place of the take that replaced it.
        let is_wanted = |take: &NewTake| {
            let mut others = history.takes_of(&take.fingerprint);
            others.all(|(_, other)| other.number != take.number)
        };
        let reopened = released::reopen(&history, &found, is_wanted, &wire, api);
        self.session.ledger.apply(&history.scope, &reopened)?;
        self.adopt(&history.scope.target, found)?;
        self.adopt(&history.scope.target, unmatched)
    }

    fn read_results(&mut self) -> Result<()> {
        let (history, session) = (self.session.history()?, &mut self.session);
        let (campaign, api) = (session.campaign, &mut session.api);
        let runner = Runner::to_look(campaign, &history, Reread::Everything, session.ledger, api)?;
        match runner.run().error {
            Some(error) if error.kind() != ErrorKind::Service => return Err(error),
            error => self
                .warnings
                .extend(error.map(|it| format!("{it}. The next run asks again"))),
        }
        Ok(())
    }
}

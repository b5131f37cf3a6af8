//! Rebuilding a ledger from the receipts and the service.

use std::collections::BTreeMap;

use renderonce_catalog::Catalog;
use renderonce_sume::jobs::Listed;

use super::{Engine, Session};
use crate::campaign::Target;
use crate::error::{Action, Error, ErrorKind, Result};
use crate::ledger::receipts::{Receipt, Receipts};
use crate::model::{Change, Scope, Step};
use crate::plan::keys::Keys;
use crate::recovery::{self, Found, decisions, jobs, receipts};
use crate::report::Recovered;
use crate::run::{Observer, Runner, Scrutiny};
use crate::service::Bounds;
use crate::standing::{History, Standing};

impl Engine {
    /// Adds to the ledger, or to a new one, what the receipts and the service know and it lacks.
    /// It only reads from the service, and waits for a run of the campaign to end.
    pub fn recover(&self, observer: &mut dyn Observer) -> Result<Recovered> {
        let (mut http, sender) = self.connect()?;
        // Receipts need no catalog, so one that is broken or not fetched yet must not be in the way.
        let catalog = self.catalog();
        let mut ledger = self.lock(observer, || Ok(()))?;
        let session = self.session(&mut ledger, &mut http, &sender, Bounds::default());
        let mut recovered = recover(session, catalog.as_ref().unwrap_or(&Catalog::default()))?;
        recovered.warnings.extend(
            catalog
                .err()
                .map(|error| format!("only the receipts were used, since {error}")),
        );
        Ok(recovered)
    }
}

pub(crate) fn recover(mut session: Session<'_>, catalog: &Catalog) -> Result<Recovered> {
    let (campaign, origin, scope) = (
        session.campaign,
        &session.sender.origin,
        session.campaign.scope(),
    );
    session.ledger.check_origin(origin)?;
    session.ledger.apply(&scope, &[Change::Withdraw])?;
    let file = Receipts::of(campaign);
    let all = file.read(true)?;
    let (all, foreign): (Vec<_>, Vec<_>) = all
        .into_iter()
        .partition(|it| it.origin.as_ref().is_none_or(|it| it == origin));
    let foreign_origin = foreign.first().and_then(|it| it.origin.as_deref());
    if let Some(other) = foreign_origin.filter(|_| all.is_empty()) {
        let message = format!("the receipts are of the service at {other}, not of {origin}");
        let error = Error::new(ErrorKind::Storage, "other_origin", message);
        return Err(error
            .with_hint("recover from the service that has the work")
            .offering([Action::NameService]));
    }

    let mut recovered = Recovered {
        submissions: 0,
        takes: 0,
        rows: Default::default(),
        warnings: Vec::new(),
    };
    let mut keys = Vec::new();
    let mut bring_in =
        |session: &mut Session<'_>, scope: &Scope, found: Vec<Found>| -> Result<()> {
            let adopted = recovery::adopt(&History::read(session.ledger, scope)?, found, origin);
            recovered.submissions += adopted.submissions;
            recovered.takes += adopted.takes;
            keys.extend(adopted.changes.iter().filter_map(|change| match change {
                Change::Step(key, Step::Claim(_)) => Some(key.clone()),
                _ => None,
            }));
            session.ledger.apply(scope, &adopted.changes)
        };
    // A budget counts every target. Their results are read when the campaign next names them.
    let mut by_target: BTreeMap<&str, Vec<Found>> = BTreeMap::new();
    for receipt in &all {
        by_target
            .entry(&receipt.target)
            .or_default()
            .extend(receipts::found(receipt));
    }
    for (target, found) in by_target {
        bring_in(
            &mut session,
            &Scope {
                target: target.to_owned(),
                ..scope.clone()
            },
            found,
        )?;
    }

    let history = session.history()?;
    let is_old = |it: &&Receipt| {
        it.target == scope.target && it.takes().is_none() && history.find(&it.key).is_none()
    };
    let old: Vec<&Receipt> = all.iter().filter(is_old).collect();
    let mut warnings = Vec::new();
    let found = match campaign.target {
        Target::Format { .. } if old.is_empty() => Vec::new(),
        Target::Format { .. } => receipts::of_chunks_by_key(
            campaign,
            &Standing::new(catalog, &history),
            &old,
            &mut session.asker,
        )?,
        Target::Job { .. } => {
            let (mut listed, fault) = jobs::list(&mut session.asker, |_, _| false);
            warnings.extend(
                fault.map(|fault| format!("the account's jobs could not all be listed: {fault}")),
            );
            listed.extend(old.iter().map(|it| Listed::new(&it.submission_id, &it.key)));
            let mut found = jobs::of_catalog(
                Keys {
                    campaign,
                    catalog,
                    history: &history,
                },
                &listed,
            );
            found.extend(jobs::of_doubts(&history, &mut session.asker));
            found.sort_by_key(|it| it.at_ms.is_none());
            bring_in(&mut session, &scope, found)?;
            // The rest are of items that no row has now. They still count as spent.
            let rest = old.iter().filter(|_| !catalog.is_empty());
            rest.filter_map(|it| receipts::with_takes(it, 1, Vec::new()))
                .collect()
        }
    };
    bring_in(&mut session, &scope, found)?;

    let history = session.history()?;
    let outcome = Runner::to_look(
        campaign,
        &history,
        Scrutiny::Everything,
        session.ledger,
        &mut session.asker,
    )?
    .run();
    if let Some(error) = outcome.error {
        match error.kind() {
            ErrorKind::Service => warnings.push(format!("{error}. The next run asks again")),
            _ => return Err(error),
        }
    }
    let history = session.history()?;
    let mut changes = recovery::release_replaced(&history, &keys);
    changes.extend(decisions::restore(campaign, &history)?);
    session.ledger.apply(&scope, &changes)?;

    let history = session.history()?;
    file.complete(&scope, origin, &history.snapshot)?;
    let missing = file.missing(session.ledger)?;
    warnings.extend(missing.first().map(|first| {
        format!(
            "{} receipts, such as that of {}, could not be used: they are of another service, or \
             name no items and fit no chunk of today's catalog. Recover with the catalog and the \
             settings of that time, or their rows may be paid for again",
            missing.len(),
            first.key
        )
    }));
    Ok(Recovered {
        rows: Standing::new(catalog, &history).counts(),
        warnings,
        ..recovered
    })
}

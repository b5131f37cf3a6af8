//! The free steps before a run's plan, each of which can spare a payment.

use hashbrown::HashSet;
use renderonce_base::{ErrorKind, Result, Scope};
use renderonce_campaign::Target;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Change, NewTake, State, Step, SubmissionIndex, TakeState};
use renderonce_ledger::receipts::Receipt;
use renderonce_sume::Usd;
use renderonce_sume::jobs::Listed;

use crate::recover::{Recovery, read_results};
use crate::recovery::{jobs, released};
use crate::{Session, bodies, prepare};
use renderonce_run::checks::undo_groundless;
use renderonce_run::items::Items;
use renderonce_run::plan::keys::Keys;
use renderonce_run::report::RowStatus;
use renderonce_run::runner::{Reread, RunOptions, Runner};
use renderonce_run::standing::{History, fold};

/// The history after those steps.
pub(crate) struct Look {
    pub(crate) history: History,
    /// Items whose last render had no file, and could not be read again.
    pub(crate) held_back: HashSet<Fingerprint>,
    pub(crate) charged: Usd,
    /// How many unfinished takes of earlier runs these steps have found to be over.
    pub(crate) ended: usize,
    /// The receipts that a run which starts over sets aside.
    pub(crate) unusable: Vec<Receipt>,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

/// Unless it starts over, it fails if the receipts tell of work that cannot be recovered.
pub(crate) fn look_before_paying(
    session: &mut Session<'_>,
    items: &mut Items,
    options: &RunOptions,
) -> Result<Look> {
    let recovery = Recovery::if_lost(session, &items.catalog)?;
    recovery
        .check()
        .or_else(|error| options.start_over.then_some(()).ok_or(error))?;
    let mut look = Look {
        history: session.history()?,
        held_back: HashSet::new(),
        charged: Usd::ZERO,
        ended: 0,
        unusable: recovery.unusable,
        notes: Vec::new(),
        warnings: recovery.warnings,
    };
    if recovery.takes > 0 {
        look.notes.push(format!("the ledger lacked {} takes that the receipts name. They were recovered, and are not paid for again", recovery.takes));
    } else {
        look.collect_earlier_targets(session)?;
    }
    let (check, purpose) = (
        &mut || session.api.check_bounds(),
        prepare::purpose(&options.selection),
    );
    items.recognise_photos(&look.history, session.ledger, purpose, check)?;
    if undo_groundless(
        session.campaign,
        &items.catalog,
        &look.history,
        session.ledger,
    )? {
        look.history = session.history()?;
    }
    items.add_reasons(session.campaign, &look.history)?;
    let pending = |look: &Look| {
        let takes = look.history.snapshot.takes.iter();
        takes.filter(|it| it.state == TakeState::Pending).count()
    };
    let before = pending(&look);
    let mut look = look.at_rows(session, &items.catalog, None)?;
    look.ended = before.saturating_sub(pending(&look));
    Ok(look)
}

/// The steps that concern a product's rows, whose `history` has just been read. `unrecorded` are the
/// account's jobs that the ledger lacked when they were last listed.
pub(crate) fn look_for_product(
    session: &mut Session<'_>,
    catalog: &Catalog,
    history: History,
    unrecorded: &[Listed],
) -> Result<Look> {
    let look = Look {
        history,
        held_back: HashSet::new(),
        charged: Usd::ZERO,
        ended: 0,
        unusable: Vec::new(),
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    look.at_rows(session, catalog, Some(unrecorded))
}

impl Look {
    /// Without `unrecorded`, the account's jobs are listed.
    fn at_rows(
        mut self,
        session: &mut Session<'_>,
        catalog: &Catalog,
        unrecorded: Option<&[Listed]>,
    ) -> Result<Self> {
        let restored = bodies::restore(session, catalog, &self.history)?;
        self.apply(session, &restored)?;
        let found = self.find(session, catalog, unrecorded)?;
        // A row can keep only a render that is known to be good.
        let reread = match self.adopt_unrecorded_work(session, found)? {
            true => Reread::Everything,
            false => Reread::MarkedEmpties,
        };
        self.read_again(session, reread)?;
        Ok(self)
    }

    fn apply(&mut self, session: &mut Session<'_>, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            session.ledger.apply(&self.history.scope, changes)?;
            self.history = session.history()?;
        }
        Ok(())
    }

    /// What is still running on an earlier target counts against the budget, and a row may keep it.
    fn collect_earlier_targets(&mut self, session: &mut Session<'_>) -> Result<()> {
        let snapshot = &self.history.snapshot;
        let is_running =
            |index| snapshot.submission_at(SubmissionIndex::new(index)).state == State::Accepted;
        let targets = snapshot
            .earlier
            .targets
            .iter()
            .filter(|(_, own)| own.clone().any(is_running));
        let scopes: Vec<_> = targets
            .map(|(target, _)| Scope {
                target: target.clone(),
                ..self.history.scope.clone()
            })
            .collect();
        for scope in &scopes {
            self.warnings.extend(read_results(session, scope)?);
        }
        if !scopes.is_empty() {
            self.history = session.history()?;
        }
        Ok(())
    }

    /// Takes up what the service has, and the ledger has in doubt, has given up or never heard of.
    /// Gives whether there was any.
    fn adopt_unrecorded_work(
        &mut self,
        session: &mut Session<'_>,
        found: Vec<Receipt>,
    ) -> Result<bool> {
        let is_wanted = |take: &NewTake| is_owed(&self.history, &take.fingerprint);
        let wire = session.campaign.wire();
        let reopened = released::reopen(&self.history, &found, is_wanted, &wire, &mut session.api);
        session.api.check_bounds()?;
        self.apply(session, &reopened)?;
        let adopted = session.adopt(found)?;
        if adopted.submissions > 0 {
            self.history = session.history()?;
            session.ledger.complete_receipts(&self.history.scope)?;
        }

        let takes_in = |change: &Change| match change {
            Change::Step(_, Step::Reopen(takes)) => takes.len(),
            _ => 0,
        };
        let count = adopted.takes + reopened.iter().map(takes_in).sum::<usize>();
        self.notes.extend(match count {
            0 => None,
            1 => Some("1 render was found at the service, and is not paid for again".to_owned()),
            _ => Some(format!(
                "{count} renders were found at the service, and are not paid for again"
            )),
        });
        Ok(count > 0)
    }

    fn find(
        &mut self,
        session: &mut Session<'_>,
        catalog: &Catalog,
        unrecorded: Option<&[Listed]>,
    ) -> Result<Vec<Receipt>> {
        let (campaign, history, api) = (session.campaign, &self.history, &mut session.api);
        let has = |state| {
            history
                .snapshot
                .submissions
                .iter()
                .any(|it| it.state == state)
        };
        let mut rows = catalog.by_id().iter().map(|&row| catalog.row(row as usize));
        let mut owes = || rows.any(|row| fold(catalog, history, row).status.is_owed());
        let is_job = matches!(campaign.target, Target::Job { .. });
        let owes = (is_job || has(State::Released)) && owes();

        let mut found = Vec::new();
        if owes && has(State::Released) {
            let released: HashSet<String> = jobs::released(history).map(|it| it.id).collect();
            found = session.ledger.receipts(&campaign.name)?;
            found.retain(|it| {
                it.target == history.scope.target
                    && it
                        .submission_id
                        .as_ref()
                        .is_some_and(|id| released.contains(id))
            });
        }
        if is_job {
            found.extend(jobs::of_doubts(history, api));
        }
        if is_job && owes {
            let (listed, fault) = match unrecorded {
                Some(listed) => (
                    listed
                        .iter()
                        .cloned()
                        .chain(jobs::released(history))
                        .collect(),
                    None,
                ),
                None => jobs::unrecorded(history, false, session.ledger, api)?,
            };
            let keys = Keys {
                campaign,
                catalog,
                history,
            };
            found.extend(jobs::of_catalog(keys, &listed, |item| {
                is_owed(history, item)
            }));
            let fault = fault.filter(|_| history.snapshot.takes.is_empty());
            self.warnings.extend(fault.map(|fault| {
                format!("the account's jobs cannot be listed ({fault}), so any that a lost ledger had paid for are not found")
            }));
        }
        Ok(found)
    }

    fn read_again(&mut self, session: &mut Session<'_>, reread: Reread) -> Result<()> {
        let (campaign, api) = (session.campaign, &mut session.api);
        let runner = Runner::to_look(campaign, &self.history, reread, session.ledger, api)?;
        if !runner.has_work() {
            return Ok(());
        }
        let outcome = runner.run();
        // The run reads such work again, and tells of it if that fails too.
        let error = outcome
            .error
            .filter(|it| it.kind() != ErrorKind::Service || reread == Reread::MarkedEmpties);
        error.map_or(Ok(()), Err)?;
        (self.history, self.charged) = (session.history()?, outcome.charged);
        let is_marked = |item: &Fingerprint| is_owed(&self.history, item);
        self.held_back
            .extend(outcome.unread.into_iter().filter(is_marked));
        if !self.held_back.is_empty() {
            self.warnings.push(format!(
                "{} items are left out: their last renders were charged and had no file, and cannot be read again now",
                self.held_back.len()
            ));
        }
        Ok(())
    }
}

/// Whether the item has no take, or is marked for another.
fn is_owed(history: &History, item: &Fingerprint) -> bool {
    matches!(
        history.standing_of(item).status,
        RowStatus::New | RowStatus::Again
    )
}

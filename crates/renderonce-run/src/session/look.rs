//! The free steps before a run's plan, each of which can spare a payment.

use hashbrown::HashSet;
use renderonce_base::{ErrorKind, Result};
use renderonce_campaign::Target;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Change, NewTake, State, Step};
use renderonce_sume::Usd;

use super::Session;
use crate::plan::keys::Keys;
use crate::recovery::{self, Found, decisions, jobs, receipts, receipts_of, released};
use crate::report::RowStatus;
use crate::runner::{Reread, Runner};
use crate::standing::History;

/// The history after those steps.
pub(super) struct Look {
    pub(super) history: History,
    /// Items whose last render had no file, and could not be read again.
    pub(super) held_back: HashSet<Fingerprint>,
    pub(super) charged: Usd,
    pub(super) notes: Vec<String>,
    pub(super) warnings: Vec<String>,
}

pub(super) fn look_before_paying(session: &mut Session<'_>, catalog: &Catalog) -> Result<Look> {
    let mut look = Look {
        history: session.history()?,
        held_back: HashSet::new(),
        charged: Usd::ZERO,
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    let has_adopted = look.adopt_unrecorded_work(session, catalog)?;
    // A row can keep only a render that is known to be good.
    let has_decisions = has_adopted && session.campaign.decisions_path().exists();
    let reread = match has_decisions {
        true => Reread::Everything,
        false => Reread::MarkedEmpties,
    };
    look.read_again(session, reread)?;
    let decided = decisions::restore(session.campaign, &look.history)?;
    look.apply(session, &decided)?;
    Ok(look)
}

impl Look {
    fn apply(&mut self, session: &mut Session<'_>, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            session.ledger.apply(&self.history.scope, changes)?;
            self.history = session.history()?;
        }
        Ok(())
    }

    /// Takes up what the service has, and the ledger has in doubt, has given up or never heard of.
    /// Gives whether there was any.
    fn adopt_unrecorded_work(
        &mut self,
        session: &mut Session<'_>,
        catalog: &Catalog,
    ) -> Result<bool> {
        let found = self.find(session, catalog)?;
        let is_wanted = |take: &NewTake| is_owed(&self.history, &take.fingerprint);
        let wire = session.campaign.wire();
        let reopened = released::reopen(&self.history, &found, is_wanted, &wire, &mut session.api);
        session.api.check_bounds()?;
        self.apply(session, &reopened)?;
        let adopted = recovery::adopt(&self.history, found, &session.sender.origin);
        self.apply(session, &adopted.changes)?;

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

    fn find(&mut self, session: &mut Session<'_>, catalog: &Catalog) -> Result<Vec<Found>> {
        let (campaign, history, api) = (session.campaign, &self.history, &mut session.api);
        let has = |state| {
            history
                .snapshot
                .submissions
                .iter()
                .any(|it| it.state == state)
        };
        let mut items = catalog
            .by_id()
            .iter()
            .map(|&row| catalog.row(row as usize).fingerprint());
        let mut owes = || items.any(|item| is_owed(history, item));
        let is_job = matches!(campaign.target, Target::Job { .. });
        let owes = (is_job || has(State::Released)) && owes();

        let mut found = Vec::new();
        if has(State::Claimed) || (owes && has(State::Released)) {
            let mut own = receipts_of(campaign).read(true)?;
            own.retain(|it| it.target == history.scope.target);
            found = receipts::of_doubts(history, &own, &campaign.wire(), api);
            let released: HashSet<String> = jobs::released(history).map(|it| it.id).collect();
            own.retain(|it| released.contains(&it.submission_id));
            found.extend(own.iter().filter_map(receipts::found));
        }
        if is_job {
            found.extend(jobs::of_doubts(history, api));
        }
        if is_job && owes {
            let (listed, fault) = jobs::unrecorded(history, api);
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
    let standing = history.standing_of(item);
    standing.is_none_or(|it| it.status == RowStatus::Again)
}

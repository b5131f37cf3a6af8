//! The one door for money: only this can make the `Permit` that every send needs.
//!
//! A cap counts what is committed: the charges, and each render whose charge is still to come, at
//! the highest of its estimate, its reservation and the proven price of its settings. While a price
//! is unproven, one such submission is out at a time. So a cap can be passed only by one submission
//! of an unknown price, or by what was under way when a price rose.

mod caps;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::Unsettled;
use renderonce_ledger::model::{
    Admission, Change, Limit, OVER_CAP, Proof, Quote, Settings, Submission,
};
use renderonce_sume::Usd;

pub use self::caps::{Cap, CapKind};
use super::state::RunState;
use crate::plan::price::Prices;
use crate::report::Plan;

/// A proof is stored again only when it is this much newer, which saves a write for each job.
const PROOF_GAP_MS: u64 = 60_000;

/// The right to send one submission, as often as its answers call for.
pub(super) struct Permit {
    key: IdempotencyKey,
    quote: Quote,
}

impl Permit {
    /// The only key that may be sent with it.
    pub(super) fn key(&self) -> &IdempotencyKey {
        &self.key
    }

    pub(super) fn quote(&self) -> Quote {
        self.quote
    }
}

pub struct Spending {
    caps: Vec<Cap>,
    /// Others spend from it too, so the ledger has the last word on it.
    budget: Option<Limit>,
    prices: Prices,
    /// The latest reservation for a render of each set of settings.
    reserved: HashMap<Settings, Usd>,
    /// Empty without a cap, when nothing needs counting.
    commitments: BTreeMap<IdempotencyKey, Commitment>,
    /// A submission to another target, by name, whose price no charge in this run can prove.
    unproven_elsewhere: Option<String>,
    /// The charges that became final in this run.
    charged: Usd,
    /// What kept the last submission from its permit.
    obstacle: Option<Obstacle>,
    costs: Costs,
}

/// Whether the service states what renders cost. Stronger evidence sorts later, and stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Costs {
    /// No completed render has been read, or none for long enough.
    Unknown,
    /// A completed render's reply still held no cost when it was given up.
    Absent,
    /// A reply held one, if only a pending one or zero.
    Stated,
}

/// The renders of one submission whose charges are still to come.
struct Commitment {
    quote: Quote,
    pending: u32,
    /// They have ended, and were not refunded.
    uncharged: u32,
    /// Its charges are still being asked for.
    is_open: bool,
    /// A saved plan's cap counts only its own takes.
    is_in_plan: bool,
}

enum Obstacle {
    /// The next submission does not fit under this cap.
    Full(CapKind),
    /// The submission with this key or name has an unproven price too.
    Unproven(String),
}

impl Spending {
    /// `left` is what earlier runs left, each with whether it belongs to the saved plan.
    pub fn new(
        caps: Vec<Cap>,
        prices: Prices,
        left: impl IntoIterator<Item = (bool, Unsettled)>,
        unproven_elsewhere: Option<String>,
    ) -> Self {
        let dearest = prices.dearest();
        let commitment = |(is_in_plan, left): (bool, Unsettled)| {
            let commitment = Commitment {
                quote: left.submission.quote.unwrap_or(dearest),
                pending: left.pending,
                uncharged: left.uncharged,
                is_open: left.is_open(),
                is_in_plan,
            };
            (left.submission.key, commitment)
        };
        let mut spending = Self {
            commitments: left.into_iter().map(commitment).collect(),
            caps,
            budget: None,
            prices,
            reserved: HashMap::new(),
            unproven_elsewhere,
            charged: Usd::ZERO,
            obstacle: None,
            costs: Costs::Unknown,
        };
        let was_given_up = |it: &Commitment| !it.is_open && it.uncharged > 0;
        if !spending.prices.proofs.is_empty() {
            spending.costs = Costs::Stated;
        } else if spending.commitments.values().any(was_given_up) {
            spending.costs = Costs::Absent;
        }
        for at in 0..spending.caps.len() {
            spending.caps[at].inherited = spending.committed(&spending.caps[at]);
        }
        spending
    }

    /// Has the ledger check every claim and send against `budget`.
    pub fn under(self, budget: Option<Limit>) -> Self {
        Self { budget, ..self }
    }

    /// That check, for the transaction that claims or sends a submission. A doubt may be running
    /// already, so it waits for no other's charge.
    pub(super) fn admission(&self, permit: &Permit, is_doubt: bool) -> Option<Change> {
        Some(Change::Admit(Box::new(Admission {
            key: permit.key.clone(),
            limit: self.budget.clone()?,
            needs_proof: !is_doubt && !self.prices.is_proven(permit.quote.settings),
        })))
    }

    /// Refuses, whole, a plan that does not fit under a cap.
    pub fn check(&self, plan: &Plan) -> Result<()> {
        self.caps.iter().try_for_each(|cap| cap.check(plan))
    }

    pub fn is_capped(&self) -> bool {
        !self.caps.is_empty() || self.budget.is_some()
    }

    pub(super) fn charged(&self) -> Usd {
        self.charged
    }

    /// A permit to send so many items under `key`, if the caps allow it now. If they never will,
    /// the run is stopped. `doubts` are the others that wait to go again, and may be running already.
    pub(super) fn permit(
        &mut self,
        key: &IdempotencyKey,
        settings: Settings,
        items: usize,
        doubts: impl Iterator<Item = (Settings, usize)>,
        run: &mut RunState<'_>,
    ) -> Option<Permit> {
        let price = self
            .prices
            .of(settings)
            .max(self.reserved.get(&settings).copied());
        let quote = Quote {
            settings,
            price: price.unwrap_or_default(),
        };
        if !self.caps.is_empty() {
            let amount = quote.price.times(items);
            if let Some(cap) = self.caps.iter().find(|cap| cap.spent + amount > cap.usd) {
                self.obstacle = Some(Obstacle::Full(cap.kind));
                run.stop(self.full(cap.kind));
                return None;
            }
            let obstacle = self.obstacle(
                settings,
                amount + self.prices.total(doubts).unwrap_or_default(),
            );
            if let (Some(Obstacle::Unproven(other)), false) = (&obstacle, self.waits_for_proof()) {
                run.notice(&format!(
                    "the next submission waits for the charge of {other}, which proves the price"
                ));
            }
            self.obstacle = obstacle;
            if self.obstacle.is_some() {
                return None;
            }
            let commitment = Commitment {
                quote,
                pending: items as u32,
                uncharged: 0,
                is_open: true,
                is_in_plan: true,
            };
            self.commitments.insert(key.clone(), commitment);
            // It fits under every cap, so from here on an excess is this run's doing.
            self.caps
                .iter_mut()
                .for_each(|cap| cap.inherited = Usd::ZERO);
        }
        Some(Permit {
            key: key.clone(),
            quote,
        })
    }

    fn waits_for_proof(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::Unproven(_)))
    }

    fn obstacle(&self, settings: Settings, amount: Usd) -> Option<Obstacle> {
        // One whose charge was given up for good holds back its own settings, and all others
        // unless the service has been seen to state costs.
        let holds_back = |other: &Commitment| {
            !self.prices.is_proven(other.quote.settings)
                && (other.is_open
                    || other.quote.settings == settings
                    || self.prices.proofs.is_empty())
        };
        if !self.prices.is_proven(settings) {
            let own = self.commitments.iter().find(|(_, other)| holds_back(other));
            if let Some(name) = own
                .map(|it| it.0.to_string())
                .or_else(|| self.unproven_elsewhere.clone())
            {
                return Some(Obstacle::Unproven(name));
            }
        }
        let full = self
            .caps
            .iter()
            .find(|cap| self.committed(cap) + amount > cap.usd);
        full.map(|cap| Obstacle::Full(cap.kind))
    }

    fn committed(&self, cap: &Cap) -> Usd {
        let counted = self
            .commitments
            .values()
            .filter(|it| cap.counts(it.is_open, it.is_in_plan));
        let amount = |it: &Commitment| {
            self.prices
                .at_least(it.quote)
                .times((it.pending + it.uncharged) as usize)
        };
        cap.spent + counted.map(amount).sum()
    }

    /// Nothing was created under the permit's key.
    pub(super) fn give_back(&mut self, permit: Permit) {
        self.commitments.remove(&permit.key);
    }

    /// The service has reserved `price` for each render of a submission.
    pub(super) fn reserve(&mut self, permit: &Permit, price: Usd) {
        self.reserved.insert(permit.quote.settings, price);
        if let Some(commitment) = self.commitments.get_mut(&permit.key) {
            commitment.quote.price = commitment.quote.price.max(price);
        }
    }

    /// One render of a submission has ended. `awaits_charge` unless it was refunded.
    pub(super) fn end(&mut self, key: &IdempotencyKey, awaits_charge: bool) {
        if let Some(commitment) = self.commitments.get_mut(key) {
            commitment.pending = commitment.pending.saturating_sub(1);
            commitment.uncharged += u32::from(awaits_charge);
        }
        self.drop_if_settled(key);
    }

    /// What the reply for a completed render has shown.
    pub(super) fn learn(&mut self, costs: Costs) {
        self.costs = self.costs.max(costs);
    }

    /// The cost of one ended render is final. Only that of a completed one was awaited, and only
    /// that can prove a price.
    pub(super) fn charge(
        &mut self,
        submission: &Submission,
        cost: Usd,
        was_completed: bool,
        run: &mut RunState<'_>,
    ) {
        self.charged += cost;
        let commitment = self.commitments.get_mut(&submission.key);
        let is_in_plan = commitment.as_ref().is_some_and(|it| it.is_in_plan);
        for cap in self
            .caps
            .iter_mut()
            .filter(|cap| cap.counts(true, is_in_plan))
        {
            cap.spent += cost;
        }
        if !was_completed {
            return;
        }
        if let Some(commitment) = commitment {
            commitment.uncharged = commitment.uncharged.saturating_sub(1);
        }
        self.drop_if_settled(&submission.key);
        if cost > Usd::ZERO {
            self.prove(submission, cost, run);
        }
    }

    /// A higher price always replaces the proof, and a lower one only if its submission is newer.
    /// The calendar may have been set back, so that must also have been quoted at the higher price.
    fn prove(&mut self, submission: &Submission, price: Usd, run: &mut RunState<'_>) {
        let Quote {
            settings,
            price: quoted,
        } = submission.quote.unwrap_or_default();
        let at_ms = submission.claimed_ms.unwrap_or(0);
        let old = self.prices.proofs.get(&settings);
        let is_news = old.is_none_or(|old| {
            let gap_ms = if price == old.price { PROOF_GAP_MS } else { 0 };
            price > old.price || (at_ms > old.at_ms + gap_ms && quoted >= old.price)
        });
        if is_news {
            let at_ms = old.map_or(at_ms, |old| at_ms.max(old.at_ms));
            let proof = Proof {
                settings,
                price,
                at_ms,
            };
            self.prices.proofs.insert(settings, proof);
            run.record(Change::Prove(proof));
        }
    }

    fn drop_if_settled(&mut self, key: &IdempotencyKey) {
        if self
            .commitments
            .get(key)
            .is_some_and(|it| it.pending + it.uncharged == 0)
        {
            self.commitments.remove(key);
        }
    }

    /// Nothing under way will remove the obstacle. Gives whether the run goes on all the same.
    pub(super) fn give_up_waiting(&mut self, run: &mut RunState<'_>) -> bool {
        let key = match &self.obstacle {
            Some(Obstacle::Unproven(key)) => key.clone(),
            Some(Obstacle::Full(kind)) => {
                run.stop(self.full(*kind));
                return false;
            }
            None => return false,
        };
        let has_ended = self
            .commitments
            .iter()
            .any(|it| it.0.as_str() == key && it.1.pending == 0);
        let is_only_the_plan = self.caps.iter().all(|cap| cap.kind == CapKind::PlanPrice);
        // A cost that is pending or unread may yet prove far above the plan's price.
        if has_ended && is_only_the_plan && self.costs == Costs::Absent {
            run.warn("the service states no costs, so the plan's list of takes is the only bound");
            (self.caps, self.commitments, self.obstacle) = Default::default();
            return true;
        }
        if has_ended || !run.no_wait() {
            run.stop(self.unproven(&key, has_ended));
        }
        false
    }

    /// How the run ends, given how it would have. Amounts are told as they stand at the end.
    pub(super) fn last_word(&self, error: Option<Error>, run: &mut RunState<'_>) -> Option<Error> {
        let passed = self
            .caps
            .iter()
            .find(|cap| self.committed(cap) > cap.usd.max(cap.inherited));
        if let Some(cap) = passed {
            let passed = cap.passed(self.committed(cap));
            return match error {
                Some(error) if error.kind() == ErrorKind::Interrupted => {
                    run.warn(&passed.to_string());
                    Some(error)
                }
                Some(error) if error.kind() != ErrorKind::Funds => {
                    run.warn(&error.to_string());
                    Some(passed)
                }
                _ => Some(passed),
            };
        }
        match (&self.obstacle, error) {
            (Some(Obstacle::Full(kind)), Some(error)) if error.code() == OVER_CAP => {
                Some(self.full(*kind))
            }
            (_, error) => error,
        }
    }

    fn full(&self, kind: CapKind) -> Error {
        let cap = self
            .caps
            .iter()
            .find(|cap| cap.kind == kind)
            .unwrap_or(&self.caps[0]);
        cap.full(self.committed(cap))
    }

    fn unproven(&self, key: &str, has_ended: bool) -> Error {
        let (cap, committed) = (&self.caps[0], self.committed(&self.caps[0]));
        let (cause, cure, action) = match has_ended {
            true if self.caps.len() == 1 && cap.kind == CapKind::PlanPrice => (
                "the service has stated no charge for",
                "if none ever comes, `\"estimate_usd\": null` in the plan's file makes its list of takes the only bound",
                Action::Resume,
            ),
            true => (
                "the service has stated no charge for",
                "a later run asks for the charge again. If none ever comes, do without a cap in dollars",
                Action::CapRenders,
            ),
            false => (
                "the end is not known of",
                "settle that submission first",
                Action::Status,
            ),
        };
        let message = format!(
            "{cause} {key}, so the price is unproven and {cap} cannot be kept. By the estimate, \
             ${committed} is committed"
        );
        Error::new(ErrorKind::Funds, OVER_CAP, message)
            .with_hint(cure)
            .offering([action])
    }
}

//! The caps on what a run spends, and the words for reaching or passing one.

use std::fmt;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_ledger::model::OVER_CAP;
use renderonce_sume::Usd;

use crate::report::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapKind {
    /// The most that this run may spend.
    Run,
    /// The campaign's budget.
    Budget,
    /// The price in a saved plan, for all the runs that carry it out.
    PlanPrice,
    /// Another amount, given in the place of that price.
    PlanCap,
}

#[derive(Clone, Debug)]
pub struct Cap {
    pub kind: CapKind,
    pub usd: Usd,
    /// What counts against it and will not change: charges, and work on other targets.
    pub spent: Usd,
    /// What was committed before the run. A run that adds nothing to it has not passed the cap.
    pub inherited: Usd,
}

impl Cap {
    /// Whether it counts a submission's charges that are still to come.
    pub(super) fn counts(&self, is_open: bool, is_in_plan: bool) -> bool {
        match self.kind {
            CapKind::Run => is_open,
            CapKind::Budget => true,
            CapKind::PlanPrice | CapKind::PlanCap => is_in_plan,
        }
    }

    /// Refuses, whole, a plan that does not fit or has no price.
    pub(super) fn check(&self, plan: &Plan) -> Result<()> {
        // What an earlier run left may count against this run's cap for the last time, and a run
        // that was refused for it would never collect it.
        let left = if self.kind == CapKind::Run {
            self.usd
        } else {
            self.usd.less(self.inherited)
        };
        let error = |message| Error::new(ErrorKind::Funds, OVER_CAP, message);
        match plan.estimate_usd {
            Some(price) if price <= left => Ok(()),
            Some(price) if left == self.usd => Err(self.with_cure(error(format!(
                "the plan is estimated at ${price}, which is more than {self}"
            )))),
            Some(price) => Err(self.with_cure(error(format!(
                "the plan is estimated at ${price}, and ${left} is left of {self}"
            )))),
            None => Err(error(format!(
                "the plan's price is unknown, so {self} cannot be kept"
            ))
            .with_hint("set `price_usd` under [target]")
            .offering([Action::CapRenders])),
        }
    }

    pub(super) fn full(&self, committed: Usd) -> Error {
        let message = format!(
            "${committed} is committed, charged or under way, and the next submission would pass {self}"
        );
        self.with_cure(Error::new(ErrorKind::Funds, OVER_CAP, message))
    }

    pub(super) fn passed(&self, committed: Usd) -> Error {
        let message = format!(
            "{self} is passed by ${}: ${committed} is committed, charged or under way",
            committed.less(self.usd)
        );
        Error::new(ErrorKind::Funds, OVER_CAP, message).with_hint(
            "a price was higher than it was counted at. The next plan counts the real one",
        )
    }

    fn with_cure(&self, error: Error) -> Error {
        match self.kind {
            CapKind::Run | CapKind::PlanCap => error
                .with_hint("raise the cap")
                .offering([Action::SendPart]),
            CapKind::Budget => error
                .with_hint("raise `usd` under [budget]")
                .offering([Action::SendPart]),
            CapKind::PlanPrice => error
                .with_hint("the price has risen since the plan was saved")
                .offering([Action::SavePlan]),
        }
    }
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.kind {
            CapKind::Run | CapKind::PlanCap => "the cap",
            CapKind::Budget => "the budget",
            CapKind::PlanPrice => "the saved plan's price",
        };
        write!(f, "{name} of ${}", self.usd)
    }
}

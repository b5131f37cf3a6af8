//! Whether a run would work, found out for free.

mod account;
mod bodies;
mod ledger;
mod openapi;
mod replies;
mod routes;
mod wire;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_run::plan::Selection;
use renderonce_run::service::{Api, Bounds};
use renderonce_sume::Usd;
use serde::Serialize;

pub(super) use self::wire::warn_before_first_use;
use crate::Engine;

const NETWORK_CURE: &str = "check the network, and SUME_API_BASE_URL if it is set";

/// What [`Engine::doctor`] found.
///
/// Its text may quote a catalog or a reply, so escape it before it goes to a terminal.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// `campaign`, `ledger`, `api_key`, `balance`, `routes`, `body`, `replies` and `receipts`, in
    /// that order.
    pub checks: Vec<Check>,
    /// The account's balance, where it could be read.
    pub balance_usd: Option<Usd>,
    /// A `routes = { … }` line for `[target]`, where a Format's route is missing and the service
    /// has just one that could be it.
    pub routes_line: Option<String>,
}

/// One thing that was checked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked, such as `ledger`.
    pub name: &'static str,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found.
    pub message: String,
    /// The particulars, such as each route that is missing.
    pub details: Vec<String>,
    /// The cure, where one is known.
    pub hint: Option<String>,
    /// The ways to carry the cure out.
    #[serde(skip)]
    pub actions: Vec<Action>,
    #[serde(skip)]
    failure: Option<ErrorKind>,
}

/// How a [`Check`] came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing is wrong.
    Ok,
    /// A run can start, but this is worth reading first.
    Warning,
    /// A run would not work.
    Failed,
    /// It could not be checked.
    Skipped,
}

impl Diagnosis {
    /// An error, of the kind of the first check that failed, if any did.
    pub fn check(&self) -> Result<()> {
        let failed = self.checks.iter().filter(|check| check.failure.is_some());
        let names: Vec<&str> = failed.map(|check| check.name).collect();
        match self.checks.iter().find_map(|check| check.failure) {
            Some(kind) => Err(Error::new(
                kind,
                "checks_failed",
                format!("a run would not work: see {}", names.join(", ")),
            )
            .with_hint("mend that, and check again")),
            None => Ok(()),
        }
    }
}

impl Check {
    fn new(name: &'static str, verdict: Verdict, message: impl ToString) -> Self {
        let message = message.to_string();
        Self {
            name,
            verdict,
            message,
            details: Vec::new(),
            hint: None,
            actions: Vec::new(),
            failure: None,
        }
    }

    fn failing(name: &'static str, kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            failure: Some(kind),
            ..Self::new(name, Verdict::Failed, message)
        }
    }

    fn failed(name: &'static str, error: &Error) -> Self {
        Self {
            hint: error.hint().map(str::to_owned),
            actions: error.actions().to_vec(),
            ..Self::failing(name, error.kind(), error)
        }
    }

    fn with_details(mut self, details: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(details);
        self
    }

    fn with_hint(mut self, hint: impl ToString) -> Self {
        self.hint = Some(hint.to_string());
        self
    }
}

impl Engine {
    /// Checks the campaign, the ledger, the API key and the balance, holds the routes, bodies and
    /// replies that a run would use against the service's OpenAPI document, and asks `git`
    /// whether the receipts are kept anywhere else.
    ///
    /// It spends nothing and changes no ledger. [`Diagnosis::check`] tells whether all is well.
    pub fn doctor(&self) -> Diagnosis {
        // The plan comes first, as it fetches a catalog that has a `url`.
        let (campaign, estimate) = self.examine_campaign();
        let catalog = self.project.catalog().ok();
        let [ledger, receipts] = ledger::examine(self);
        let mut diagnosis = Diagnosis::default();
        diagnosis.checks.extend([campaign, ledger]);
        match self.http() {
            Ok(mut http) => {
                let api = &mut Api {
                    service: &mut http,
                    bounds: Bounds::default(),
                };
                let (account, balance) = account::examine(self, api, estimate);
                let (wire, line) =
                    wire::examine(&self.project.campaign.target, catalog.as_ref(), api);
                diagnosis.checks.extend(account.into_iter().chain(wire));
                (diagnosis.balance_usd, diagnosis.routes_line) = (balance, line);
            }
            Err(error) => {
                let names = ["api_key", "balance", "routes", "body", "replies"];
                let checks = names.map(|name| Check::failed(name, &error));
                diagnosis.checks.extend(checks);
            }
        }
        diagnosis.checks.push(receipts);
        diagnosis
    }

    /// Also gives the price of the plan.
    fn examine_campaign(&self) -> (Check, Option<Usd>) {
        let plan = self.plan(&Selection::default());
        let plan = match plan.and_then(|plan| plan.check(false).map(|()| plan)) {
            Ok(plan) => plan,
            Err(error) if error.kind() == ErrorKind::Storage => {
                let message = "it cannot be planned without the ledger";
                return (Check::new("campaign", Verdict::Skipped, message), None);
            }
            Err(error) => return (Check::failed("campaign", &error), None),
        };
        let message = format!(
            "{}, on {}. Rows: {}. Renders to pay for: {}",
            plan.campaign,
            plan.target,
            plan.rows.total,
            plan.renders + plan.replays
        );
        let mut details = plan.warnings;
        if plan.doubts.iter().any(|doubt| doubt.needs_resolve) {
            details.push("a submission waits to be resolved".into());
        }
        let verdict = if details.is_empty() {
            Verdict::Ok
        } else {
            Verdict::Warning
        };
        (
            Check::new("campaign", verdict, message).with_details(details),
            plan.estimate_usd,
        )
    }
}

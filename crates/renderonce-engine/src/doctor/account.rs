//! The API key and the balance, which one call tests together.

use renderonce_base::ErrorKind;
use renderonce_campaign::Target;
use renderonce_run::service::{API_KEY_CURE, Api};
use renderonce_sume::{Fault, ReadFault, Usd, account};

use super::{Check, NETWORK_CURE, Verdict};
use crate::Engine;
use crate::engine::no_api_key;

/// Enough to ride out one dropped connection, and few enough to answer soon.
const TRIES: u32 = 2;

/// The checks `api_key` and `balance`, and the balance itself.
pub(super) fn examine(
    engine: &Engine,
    api: &mut Api<'_>,
    estimate: Option<Usd>,
) -> ([Check; 2], Option<Usd>) {
    let Some(sender) = engine.sender() else {
        let key = Check::failed("api_key", &no_api_key());
        return ([key, judge_balance(None, estimate)], None);
    };
    let answers = account::balance().map(|it| api.ask(&it, TRIES, account::read_balance));
    let balance = answers.iter().flatten().next().copied();
    let faults = Vec::from_iter(answers.iter().filter_map(|answer| answer.as_ref().err()));
    let target = &engine.project.campaign.target;
    let key = judge_key(target, &sender.origin, balance.is_some(), &faults);
    ([key, judge_balance(balance, estimate)], balance)
}

/// Every key is refused on one of the two routes, so one refusal says nothing.
fn judge_key(target: &Target, origin: &str, has_balance: bool, faults: &[&ReadFault]) -> Check {
    let refusal = |is_it: fn(&Fault) -> bool| {
        faults.iter().find_map(|fault| match fault {
            ReadFault::Credentials(fault) if is_it(fault) => Some(fault),
            _ => None,
        })
    };
    let failed = |kind, message: &str| Check::failing("api_key", kind, message);
    let is_for_models = refusal(|fault| fault.code == "open_key_route_not_allowed").is_some();
    let outage = faults
        .iter()
        .find(|fault| matches!(fault, ReadFault::Failed(_) | ReadFault::Busy(..)));
    if is_for_models && matches!(target, Target::Format { .. }) {
        let message = "this key is for models only, and the target is a Format";
        failed(ErrorKind::Credentials, message)
            .with_hint("set SUME_API_KEY to a key that may run Formats")
    } else if has_balance {
        Check::new("api_key", Verdict::Ok, format!("{origin} accepts it"))
    } else if let Some(fault) = refusal(|fault| fault.status == 401) {
        let message = format!("{origin} refuses it: {fault}");
        failed(ErrorKind::Credentials, &message).with_hint(API_KEY_CURE)
    } else if let Some(fault) = outage {
        let message = format!("it cannot be tried at {origin}: {fault}");
        failed(ErrorKind::Service, &message).with_hint(NETWORK_CURE)
    } else {
        let message = "it cannot read the balance, so whether it works is not known";
        Check::new("api_key", Verdict::Warning, message)
            .with_details(faults.iter().map(ToString::to_string))
    }
}

fn judge_balance(balance: Option<Usd>, estimate: Option<Usd>) -> Check {
    let (verdict, message) = match (balance, estimate) {
        (None, _) => (Verdict::Skipped, "it could not be read".to_owned()),
        (Some(balance), Some(price)) if balance < price => (
            Verdict::Warning,
            format!("${balance} will not cover the plan's estimate of ${price}"),
        ),
        (Some(balance), Some(price)) => (
            Verdict::Ok,
            format!("${balance} covers the plan's estimate of ${price}"),
        ),
        (Some(Usd::ZERO), None) => (Verdict::Warning, "there are no funds".to_owned()),
        (Some(balance), None) => (
            Verdict::Ok,
            format!("${balance}, with no estimate to compare it with"),
        ),
    };
    Check::new("balance", verdict, message)
}

//! The API key and the balance, which one call tests together.

use renderonce_sume::{Fault, ReadFault, Usd, account};

use super::{Check, Diagnosis, TRIES, Verdict};
use crate::campaign::Target;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::service::{API_KEY_CURE, Asker};

pub(super) fn examine(
    engine: &Engine,
    http: &mut Asker<'_>,
    estimate: Option<Usd>,
    diagnosis: &mut Diagnosis,
) {
    let key = match engine.connect() {
        Ok((_, sender)) => {
            let answers =
                account::balance().map(|request| http.ask(&request, TRIES, account::read_balance));
            diagnosis.balance_usd = answers
                .iter()
                .find_map(|answer| answer.as_ref().ok().copied());
            let faults: Vec<&ReadFault> = answers
                .iter()
                .filter_map(|answer| answer.as_ref().err())
                .collect();
            judge_key(
                &engine.campaign.target,
                &sender.origin,
                diagnosis.balance_usd.is_some(),
                &faults,
            )
        }
        Err(error) => Check::failed("api_key", &error),
    };
    diagnosis
        .checks
        .extend([key, judge_balance(diagnosis.balance_usd, estimate)]);
}

/// Every key is refused on one of the two routes, so one refusal says nothing.
fn judge_key(target: &Target, origin: &str, has_balance: bool, faults: &[&ReadFault]) -> Check {
    let refusal = |is_it: fn(&Fault) -> bool| {
        faults.iter().find_map(|fault| match fault {
            ReadFault::Credentials(fault) if is_it(fault) => Some(fault),
            _ => None,
        })
    };
    let failed = |kind, message: String, hint| {
        Check::failed(
            "api_key",
            &Error::new(kind, "api_key", message).with_hint(hint),
        )
    };
    let is_for_models = refusal(|fault| fault.code == "open_key_route_not_allowed").is_some();
    let outage = faults
        .iter()
        .find(|fault| matches!(fault, ReadFault::Failed(_) | ReadFault::Busy(..)));
    if is_for_models && matches!(target, Target::Format { .. }) {
        let message = "this key is for models only, and the target is a Format".to_owned();
        failed(
            ErrorKind::Credentials,
            message,
            "set SUME_API_KEY to a key that may run Formats",
        )
    } else if has_balance {
        Check::new("api_key", Verdict::Ok, format!("{origin} accepts it"))
    } else if let Some(fault) = refusal(|fault| fault.status == 401) {
        let hint = API_KEY_CURE;
        failed(
            ErrorKind::Credentials,
            format!("{origin} refuses it: {fault}"),
            hint,
        )
    } else if let Some(fault) = outage {
        let hint = "check the network, and SUME_API_BASE_URL if it is set";
        failed(
            ErrorKind::Service,
            format!("it cannot be tried at {origin}: {fault}"),
            hint,
        )
    } else {
        let message = "it cannot read the balance, so whether it works is not known";
        Check::new("api_key", Verdict::Warning, message)
            .with_details(faults.iter().map(ToString::to_string).collect())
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
            format!("${balance}; the plan's price is unknown"),
        ),
    };
    Check::new("balance", verdict, message)
}

//! What a render is expected to cost.

use hashbrown::HashMap;
use renderonce_sume::{Router, Usd};
use serde_json::Value;

use super::changes::json;
use crate::Campaign;
use crate::campaign::Target;
use crate::service::{Service, ask};

/// More sets of settings than this means that some member that differs from
/// row to row was taken to bear on the price. Asking would use up the rate limit.
const ESTIMATES_MAX: usize = 100;

/// Members of a job that say what to draw, not how dearly.
const FREE_MEMBERS: [&str; 5] = [
    "prompt",
    "negative_prompt",
    "seed",
    "metadata",
    "webhook_url",
];

pub(crate) enum Prices {
    Unknown,
    Flat(Usd),
    /// Sume's estimates, by the price-bearing settings.
    Estimated(HashMap<String, Usd>),
}

/// Whether the price comes from the service.
pub(super) fn is_asked(campaign: &Campaign) -> bool {
    campaign.price.is_none() && matches!(campaign.target, Target::Model { .. })
}

impl Prices {
    /// The prices of `items`, each given with how many are like it, and their
    /// total or else why it is unknown.
    pub(super) fn find<'a>(
        campaign: &Campaign,
        items: impl Iterator<Item = (&'a str, usize)>,
        service: Option<&mut dyn Service>,
    ) -> (Self, Result<Usd, String>) {
        let mut items = items.peekable();
        let found = match (campaign.price, service) {
            _ if items.peek().is_none() => Ok((Self::Unknown, Usd::ZERO)),
            (Some(price), _) => Ok((
                Self::Flat(price),
                price.times(items.map(|(_, count)| count).sum()),
            )),
            _ if !is_asked(campaign) => Err("a Format has no estimate".to_owned()),
            (_, Some(service)) => estimate(items, service),
            (_, None) => Err("there is no service to ask".to_owned()),
        };
        match found {
            Ok((prices, total)) => (prices, Ok(total)),
            Err(cause) => (
                Self::Unknown,
                Err(format!(
                    "the price is unknown: {cause}. `price_usd` under [target] gives one"
                )),
            ),
        }
    }

    /// The settings that decide an item's price, and that price.
    pub(crate) fn of(&self, item: &str) -> Option<(String, Usd)> {
        match self {
            Self::Unknown => None,
            Self::Flat(price) => Some((String::new(), *price)),
            Self::Estimated(prices) => prices
                .get_key_value(&settings(item))
                .map(|(settings, price)| (settings.clone(), *price)),
        }
    }
}

fn estimate<'a>(
    items: impl Iterator<Item = (&'a str, usize)>,
    service: &mut dyn Service,
) -> Result<(Prices, Usd), String> {
    // In the order of first use, so that the same plan asks the same questions.
    let mut sets: Vec<(String, &str, usize)> = Vec::new();
    for (item, count) in items {
        let settings = settings(item);
        match sets.iter().position(|set| set.0 == settings) {
            Some(set) => sets[set].2 += count,
            None if sets.len() < ESTIMATES_MAX => sets.push((settings, item, count)),
            None => {
                return Err(format!(
                    "the rows have more than {ESTIMATES_MAX} sets of settings"
                ));
            }
        }
    }
    let mut prices = HashMap::new();
    let mut total = Usd::ZERO;
    for (settings, item, count) in sets {
        let price = ask(
            service,
            &Router::estimate(json(item)),
            2,
            Router::read_estimate,
        )
        .map_err(|cause| format!("Sume gave no estimate ({cause})"))?;
        total += price.times(count);
        prices.insert(settings, price);
    }
    Ok((Prices::Estimated(prices), total))
}

/// An item without its prose and its URLs. That a URL is there, and how many, still counts.
fn settings(item: &str) -> String {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|name, _| !FREE_MEMBERS.contains(&name.as_str()));
                members.values_mut().for_each(strip);
            }
            Value::Array(elements) => elements.iter_mut().for_each(strip),
            Value::String(text)
                if text.len() > 32 || text.contains(' ') || text.contains("://") =>
            {
                text.clear()
            }
            _ => {}
        }
    }
    let mut item = json(item);
    strip(&mut item);
    item.to_string()
}

//! What has been found out about an item or a take, such as its photos or its flags.

use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::TakeId;
use super::ids::as_hex;

/// The ledger, a backup and the receipts all carry it, so it must hold no item and no secret.
/// It holds for every target of its campaign.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    #[serde(with = "as_hex")]
    pub item: Fingerprint,
    /// `None` for a fact about the item, which need have no take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub take: Option<TakeId>,
    pub name: String,
    /// Since 1970.
    pub at_ms: u64,
    pub value: Value,
}

impl Fact {
    /// Whether it takes the place of `other`, which has the same subject and name.
    pub(crate) fn replaces(&self, other: &Self) -> bool {
        let by_value = || self.value.to_string().cmp(&other.value.to_string());
        self != other && self.at_ms.cmp(&other.at_ms).then_with(by_value).is_gt()
    }
}

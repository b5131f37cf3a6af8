//! The members that the readers of replies depend on, for holding them against the OpenAPI document.

use super::Wire;
use Role::{Cost, Needed, Status};

/// What a member of a reply is read for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Without it, work cannot be followed or collected.
    Needed,
    /// Needed, and one of the [`STATUS_WORDS`](crate::STATUS_WORDS).
    Status,
    /// What was charged.
    Cost,
}

/// A role, and the paths of the members of which any one fills it. `[]` marks a list.
type Member = (Role, &'static [&'static str]);

const FORMAT: [&[Member]; 3] = [
    &[(Needed, &["data.id"])],
    &[
        (Status, &["data.status"]),
        (Needed, &["data.items[].index"]),
        (Status, &["data.items[].status"]),
        (Needed, &["data.items[].run_id"]),
    ],
    &[
        (Status, &["data.status"]),
        (Needed, &["data.artifacts[].url"]),
        (
            Cost,
            &[
                "data.usage.captured_amount_usd_micros",
                "data.usage.billable_amount_usd_micros",
            ],
        ),
    ],
];

const MODEL: [&[Member]; 3] = [
    &[(Needed, &["data.request_id", "data.job.id"])],
    &[(Status, &["data.sume_status"])],
    &[
        (Status, &["data.job.status"]),
        (Needed, &["data.job.result.artifacts[].url"]),
        (
            Cost,
            &[
                "data.job.usage_summary.captured_usd_cents",
                "data.usage.captured_amount_usd_micros",
                "data.job.usage.captured_amount_usd_micros",
            ],
        ),
    ],
];

impl Wire {
    /// What is read in the replies to a submit, a [`poll`](Self::poll) and a [`fetch`](Self::fetch).
    pub fn members_read(&self) -> [&'static [Member]; 3] {
        match self {
            Self::Format(_) => FORMAT,
            Self::Model => MODEL,
        }
    }
}

//! What replies call things. The replies and their schemas both take their names from here.

use crate::books::Status;
use crate::event::Kind;
use crate::switches::{FormatReplies, Switches};

/// A word for each status that the OpenAPI document lists.
#[derive(Clone, Copy)]
pub(crate) struct Words {
    queued: &'static str,
    /// Of a Format's run. A job that runs is always `processing`.
    running: &'static str,
    completed: &'static str,
    failed: &'static str,
    canceled: &'static str,
}

impl Words {
    pub(crate) const USUAL: Self = Self {
        queued: "queued",
        running: "running",
        completed: "completed",
        failed: "failed",
        canceled: "canceled",
    };
    /// The words that Sume's own clients also take.
    pub(crate) const OTHER: Self = Self {
        completed: "succeeded",
        failed: "error",
        canceled: "cancelled",
        ..Self::USUAL
    };
    /// Words that no client of Sume is known to take.
    const FOREIGN: Self = Self {
        queued: "pending",
        running: "rendering",
        completed: "delivered",
        failed: "rejected",
        canceled: "withdrawn",
    };

    pub(crate) fn new(switches: &Switches, kind: Kind) -> Self {
        if !kind.is_job() && switches.format_replies == FormatReplies::Words {
            Self::FOREIGN
        } else if switches.other_words {
            Self::OTHER
        } else {
            Self::USUAL
        }
    }

    pub(crate) fn of(self, status: Status, kind: Kind) -> &'static str {
        match status {
            Status::Queued => self.queued,
            Status::Running if kind.is_job() => "processing",
            Status::Running => self.running,
            Status::Completed => self.completed,
            Status::Failed => self.failed,
            Status::Canceled => self.canceled,
            Status::Expired => "expired",
            Status::Stalled => "paused",
        }
    }
}

/// The names of the amounts in `usage`.
#[derive(Clone, Copy)]
pub(crate) struct CostMembers {
    pub(crate) billable: &'static str,
    pub(crate) captured: &'static str,
}

impl CostMembers {
    pub(crate) const USUAL: Self = Self {
        billable: "billable_amount_usd_micros",
        captured: "captured_amount_usd_micros",
    };
}

/// The members of a Format's replies that a switch can rename.
pub(crate) struct FormatMembers {
    pub(crate) items: &'static str,
    pub(crate) run_id: &'static str,
    pub(crate) artifacts: &'static str,
    pub(crate) cost: CostMembers,
}

impl FormatMembers {
    pub(crate) fn new(replies: FormatReplies) -> Self {
        let assumed = Self {
            items: "items",
            run_id: "run_id",
            artifacts: "artifacts",
            cost: CostMembers::USUAL,
        };
        match replies {
            FormatReplies::Assumed | FormatReplies::Words => assumed,
            FormatReplies::Members => Self {
                items: "entries",
                run_id: "format_run_id",
                artifacts: "assets",
                ..assumed
            },
            FormatReplies::Cost => Self {
                cost: CostMembers {
                    billable: "price_micros",
                    captured: "paid_micros",
                },
                ..assumed
            },
        }
    }
}

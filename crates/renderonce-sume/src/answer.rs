//! What an answer means: the table of answers, as pure functions.

use std::time::Duration;

use serde_json::Value;

use crate::{Accepted, Failure, Fault, Outcome, Wire};

/// Something that is wrong with the run, and not with one submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The API key is unknown, or may not do this.
    Credentials,
    /// The service has no such Format, model or route.
    UnknownTarget,
    /// The body is too large.
    TooLarge,
}

/// What one send of a submit came to.
///
/// It is not `non_exhaustive`: whoever spends must handle every case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The work is taken on, by this send or an earlier one with its key.
    Accepted(Accepted),
    /// This send created nothing. Wait, and send the same bytes again.
    Busy {
        /// How long the service asked for.
        wait: Option<Duration>,
        /// The account has no room for more work, as against too many requests.
        is_full: bool,
        /// The answer, for a message.
        cause: String,
    },
    /// The connection never opened, so this send created nothing.
    OutOfReach(String),
    /// This send created nothing and the key is not used up, but no other would do better.
    Blocked(Obstacle, Fault),
    /// Refused for lack of funds or by a spending limit. The key keeps that answer.
    OutOfFunds(Fault),
    /// Refused for what the body holds. The key keeps that answer.
    Refused(Fault),
    /// The service knows this key with another body.
    Conflict(Fault),
    /// Nobody knows whether this send created work.
    Unanswered {
        /// How long the service asked for.
        wait: Option<Duration>,
        /// The answer, for a message.
        cause: String,
    },
    /// A success that holds no id: work was probably created, and cannot be followed.
    Unreadable,
}

impl Answer {
    /// Whether this send is known to have created no work. An earlier one still may have.
    pub fn created_nothing(&self) -> bool {
        match self {
            Self::Busy { .. }
            | Self::OutOfReach(_)
            | Self::Blocked(..)
            | Self::OutOfFunds(_)
            | Self::Refused(_) => true,
            Self::Accepted(_) | Self::Conflict(_) | Self::Unanswered { .. } | Self::Unreadable => {
                false
            }
        }
    }
}

/// The meaning of a submit's outcome, by error code before status.
pub fn answer(wire: &Wire, outcome: &Outcome) -> Answer {
    match outcome {
        Ok(reply) if reply.is_success() => wire
            .accepted(&reply.member("data"))
            .map_or(Answer::Unreadable, Answer::Accepted),
        Ok(reply) => answer_to_fault(wire, reply.fault()),
        Err(failure @ Failure::NeverOpened(_)) => Answer::OutOfReach(failure.to_string()),
        Err(failure) => Answer::Unanswered {
            wait: None,
            cause: failure.to_string(),
        },
    }
}

fn answer_to_fault(wire: &Wire, fault: Fault) -> Answer {
    let (wait, cause) = (fault.retry_after, fault.to_string());
    match (fault.code.as_str(), fault.status) {
        ("queue_full" | "concurrency_limit_reached", _) => Answer::Busy {
            wait,
            is_full: true,
            cause,
        },
        ("rate_limited" | "provider_capacity_exceeded", _) => Answer::Busy {
            wait,
            is_full: false,
            cause,
        },
        ("insufficient_funds" | "insufficient_credits" | "api_key_spend_limit_exceeded", _) => {
            Answer::OutOfFunds(fault)
        }
        ("unauthorized" | "insufficient_scope" | "open_key_route_not_allowed", _) => {
            Answer::Blocked(Obstacle::Credentials, fault)
        }
        ("model_not_found", _) => Answer::Blocked(Obstacle::UnknownTarget, fault),
        ("payload_too_large", _) => Answer::Blocked(Obstacle::TooLarge, fault),
        ("idempotency_conflict", _) => Answer::Conflict(fault),
        // The job is in the account, under this key. Reading it tells its cause and its refund.
        _ if let (Wire::Model, Some(id)) = (wire, &fault.failed_job) => {
            Answer::Accepted(Accepted {
                id: id.to_string(),
                status_url: None,
                next_poll: Some(Duration::ZERO),
                reserved: None,
                capacity: None,
            })
        }
        ("provider_not_configured", _) => Answer::Refused(fault),
        ("provider_submission_failed", _) if !fault.retryable => Answer::Refused(fault),

        (_, 429) => Answer::Busy {
            wait,
            is_full: false,
            cause,
        },
        (_, 401 | 403) => Answer::Blocked(Obstacle::Credentials, fault),
        (_, 402) => Answer::OutOfFunds(fault),
        // 405 is what a wrongly guessed route gets where the path serves only GET.
        (_, 404 | 405) => Answer::Blocked(Obstacle::UnknownTarget, fault),
        (_, 413) => Answer::Blocked(Obstacle::TooLarge, fault),
        (_, 408 | 409) => Answer::Unanswered { wait, cause },
        (_, 400..500) => Answer::Refused(fault),
        _ => Answer::Unanswered { wait, cause },
    }
}

/// Why a call that spends nothing gave no data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadFault {
    /// Too many requests: wait, as long as is given, and ask again.
    #[error("{1}")]
    Busy(Option<Duration>, String),
    /// The API key is unknown, or may not do this.
    #[error("{0}")]
    Credentials(Fault),
    /// The service does not know the thing.
    #[error("{0}")]
    NotFound(Fault),
    /// The service understood, and said no.
    #[error("{0}")]
    Refused(Fault),
    /// Asking again may help.
    #[error("{0}")]
    Failed(String),
}

/// What `parse` finds in the `data` of a call that spends nothing.
pub fn read<T>(outcome: &Outcome, parse: impl FnOnce(&Value) -> Option<T>) -> Result<T, ReadFault> {
    let reply = outcome
        .as_ref()
        .map_err(|failure| ReadFault::Failed(failure.to_string()))?;
    if reply.is_success() {
        return parse(&reply.member("data")).ok_or_else(|| {
            let start: String = reply.body().chars().take(200).collect();
            ReadFault::Failed(format!("a reply of an unexpected shape: {start}"))
        });
    }
    let fault = reply.fault();
    Err(match fault.status {
        429 => ReadFault::Busy(fault.retry_after, fault.to_string()),
        401 | 403 => ReadFault::Credentials(fault),
        404 => ReadFault::NotFound(fault),
        400..500 if fault.status != 408 => ReadFault::Refused(fault),
        _ => ReadFault::Failed(fault.to_string()),
    })
}

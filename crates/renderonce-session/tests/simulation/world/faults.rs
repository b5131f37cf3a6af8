//! What the network and the service do to a request in the place of answering it.

use renderonce_sume::{Failure, Outcome, Reply};
use serde_json::json;

use super::World;

/// Answers that say that the request created nothing: status, code, retryable.
const HARMLESS: [(u16, &str, bool); 13] = [
    (429, "rate_limited", true),
    (429, "queue_full", true),
    (400, "concurrency_limit_reached", false),
    (503, "provider_capacity_exceeded", true),
    (401, "unauthorized", false),
    (404, "not_found", false),
    (413, "payload_too_large", false),
    (402, "insufficient_credits", false),
    (403, "api_key_spend_limit_exceeded", false),
    (422, "invalid_request", false),
    (503, "provider_not_configured", false),
    (502, "provider_submission_failed", false),
    (409, "idempotency_conflict", false),
];

/// Answers that may come before or after the request takes effect.
const DOUBTFUL: [(u16, &str, bool); 6] = [
    (500, "", false),
    (503, "overloaded", true),
    (502, "provider_submission_failed", true),
    (408, "", false),
    (307, "", false),
    (409, "request_in_progress", false),
];

impl World {
    fn error(&mut self, answers: &[(u16, &str, bool)]) -> Outcome {
        let (status, code, retryable) = answers[self.random.usize(..answers.len())];
        self.reply(
            status,
            &[],
            json!({"error": {"code": code, "retryable": retryable}}).to_string(),
        )
    }

    /// Whether the request arrives, and what the runner gets in the place of its answer.
    pub(super) fn draw_fault(&mut self, is_submit: bool) -> (bool, Outcome) {
        let silence = || Err(Failure::Unanswered("timed out".into()));
        let (happening, arrives, outcome) = match self.random.u8(..20) {
            0..3 => ("lost request", false, silence()),
            3..8 => ("lost answer", true, silence()),
            8 => (
                "unreadable answer",
                true,
                self.reply(200, &[], "<html>".into()),
            ),
            9 => (
                "no connection",
                false,
                Err(Failure::NeverOpened("refused".into())),
            ),
            10..13 => ("doubtful answer", self.random.bool(), self.error(&DOUBTFUL)),
            _ => ("harmless answer", false, self.error(&HARMLESS)),
        };
        if is_submit {
            self.happen(happening);
            self.tell(format!(
                "  arrives: {arrives}; {:?}",
                outcome.as_ref().map(Reply::body)
            ));
        }
        (arrives, outcome)
    }
}

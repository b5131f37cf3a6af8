use std::time::{Duration, SystemTime};

use renderonce_sume::{Answer, Failure, Obstacle, Outcome, Reply, Routes, Wire, answer};
use serde_json::{Value, json};

fn reply(status: u16, body: &Value) -> Outcome {
    Ok(Reply::new(
        status,
        |_| None,
        body.to_string(),
        SystemTime::UNIX_EPOCH,
    ))
}

fn meaning(outcome: &Outcome) -> &'static str {
    match answer(&Wire::Format(Routes::default()), outcome) {
        Answer::Accepted(_) => "accepted",
        Answer::Busy { .. } => "busy",
        Answer::OutOfReach(_) => "out of reach",
        Answer::Blocked(Obstacle::Credentials, _) => "credentials",
        Answer::Blocked(Obstacle::UnknownTarget, _) => "unknown target",
        Answer::Blocked(Obstacle::TooLarge, _) => "too large",
        Answer::OutOfFunds(_) => "funds",
        Answer::Refused(_) => "refused",
        Answer::Conflict(_) => "conflict",
        Answer::Unanswered { .. } => "unanswered",
        Answer::Unreadable => "unreadable",
    }
}

#[test]
fn the_table_of_answers() {
    for (status, code, retryable, expected) in [
        (429, "rate_limited", true, "busy"),
        (429, "queue_full", true, "busy"),
        (429, "", false, "busy"),
        (400, "concurrency_limit_reached", false, "busy"),
        (503, "provider_capacity_exceeded", true, "busy"),
        (401, "unauthorized", false, "credentials"),
        (403, "insufficient_scope", false, "credentials"),
        (403, "open_key_route_not_allowed", false, "credentials"),
        (403, "", false, "credentials"),
        (404, "not_found", false, "unknown target"),
        (404, "model_not_found", false, "unknown target"),
        (413, "", false, "too large"),
        (402, "insufficient_funds", false, "funds"),
        (402, "insufficient_credits", false, "funds"),
        (403, "api_key_spend_limit_exceeded", false, "funds"),
        (400, "invalid_request", false, "refused"),
        (422, "", false, "refused"),
        (503, "provider_not_configured", false, "refused"),
        (502, "provider_submission_failed", false, "refused"),
        (502, "provider_submission_failed", true, "unanswered"),
        (409, "idempotency_conflict", false, "conflict"),
        (409, "request_in_progress", false, "unanswered"),
        (408, "", false, "unanswered"),
        (307, "", false, "unanswered"),
        (500, "", false, "unanswered"),
        (503, "overloaded", true, "unanswered"),
    ] {
        let body = json!({"error": {"code": code, "retryable": retryable}});
        assert_eq!(meaning(&reply(status, &body)), expected, "{status} {code}");
    }
    assert_eq!(
        meaning(&reply(202, &json!({"data": {"id": "q1", "new": 1}}))),
        "accepted"
    );
    for body in [
        json!("<html>"),
        json!([]),
        json!({"data": {}}),
        json!({"data": {"id": ".."}}),
    ] {
        assert_eq!(meaning(&reply(200, &body)), "unreadable", "{body}");
    }
    assert_eq!(
        meaning(&Err(Failure::NeverOpened("refused".into()))),
        "out of reach"
    );
    assert_eq!(
        meaning(&Err(Failure::Unanswered("reset".into()))),
        "unanswered"
    );
}

#[test]
fn a_refusal_names_its_items() {
    let errors = json!([
        {"path": "items.7.input.title", "loc": ["body", "items", 7, "input"], "message": "too long"},
        {"loc": ["body", "items"], "message": "too many"},
    ]);
    let body = json!({"error": {"code": "invalid_request", "message": "no", "details": {"errors": errors}}});
    let Answer::Refused(fault) = answer(&Wire::Model, &reply(400, &body)) else {
        panic!("not refused")
    };
    assert_eq!(
        fault.items,
        [(7, "items.7.input.title: too long".to_owned())]
    );
    assert_eq!(fault.to_string(), "HTTP 400 invalid_request: no; too many");
}

#[test]
fn retry_after_is_seconds_or_a_date_and_is_bounded() {
    for (header, seconds) in [
        ("7", Some(7)),
        ("Thu, 01 Jan 1970 00:01:30 GMT", Some(90)),
        ("1e30", Some(3600)),
        ("-4", Some(0)),
        ("NaN", None),
        ("soon", None),
    ] {
        let headers = |name: &str| (name == "retry-after").then_some(header);
        let outcome = Ok(Reply::new(
            429,
            headers,
            String::new(),
            SystemTime::UNIX_EPOCH,
        ));
        let Answer::Busy { wait, .. } = answer(&Wire::Model, &outcome) else {
            panic!("not busy")
        };
        assert_eq!(wait, seconds.map(Duration::from_secs), "{header}");
    }
}

#[test]
fn a_route_can_be_overridden_by_a_path_alone() {
    let mut routes = Routes::default();
    for path in [
        "https://other.example/{id}",
        "//other.example/{id}",
        "/v1/../{id}",
        "/v1/q",
        "/{id}?a",
    ] {
        assert!(routes.set("queue", path).is_err(), "{path}");
    }
    routes.set("queue", "/v2/queues/{id}").unwrap();
    assert_eq!(
        Wire::Format(routes).poll("a/b?c", Some("/told")).route(),
        "/v2/queues/a%2Fb%3Fc"
    );
    assert_eq!(
        Wire::Format(Routes::default())
            .poll("a", Some("/told"))
            .route(),
        "/told"
    );
}

#[test]
fn a_5xx_settles_a_send_only_if_its_job_has_failed() {
    for (status, code, job, is_settled) in [
        (502, "provider_submission_failed", "failed", true),
        (500, "", "canceled", true),
        (500, "", "queued", false),
        (409, "request_in_progress", "failed", false),
        (503, "provider_capacity_exceeded", "failed", false),
    ] {
        let details = json!({"job": {"id": "job_1", "status": job}});
        let body = json!({"error": {"code": code, "retryable": true, "details": details}});
        let answer = answer(&Wire::Model, &reply(status, &body));
        let has_its_id = matches!(answer, Answer::Accepted(it) if it.id == "job_1");
        assert_eq!(has_its_id, is_settled, "{status} {job}");
    }
}

#[test]
fn a_wait_may_be_told_in_the_details() {
    let body = json!({"error": {"details": {"retry_after_seconds": 7}}});
    let Answer::Busy { wait, .. } = answer(&Wire::Model, &reply(429, &body)) else {
        panic!("a 429 means busy");
    };
    assert_eq!(wait, Some(Duration::from_secs(7)));
}

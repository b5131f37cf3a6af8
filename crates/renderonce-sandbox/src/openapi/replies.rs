//! The schemas of replies. They list the usual statuses only: `expired` and `paused` stand for
//! what a service does and its document omits.

use serde_json::{Value, json};

use super::reference;
use crate::books::Status;
use crate::event::Kind;
use crate::switches::{Costs, Switches};
use crate::words::{CostMembers, FormatMembers, Words};

const ANY_QUEUE: Kind = Kind::Queue { concurrency: 1 };
const ANY_JOB: Kind = Kind::ImageJob;

pub(super) fn schemas(switches: &Switches) -> Vec<(&'static str, Value)> {
    let mut schemas = [shared(), formats(switches), jobs(switches)].concat();
    if switches.costs == Costs::Missing {
        for (_, schema) in &mut schemas {
            let members = schema["properties"].as_object_mut().into_iter();
            members.for_each(|members| members.retain(|name, _| !name.starts_with("usage")));
        }
    }
    schemas
}

fn shared() -> Vec<(&'static str, Value)> {
    let artifact = json!({
        "id": of("string"),
        "type": words(&["image", "video", "audio"]),
        "url": of("string"),
        "content_type": nullable(of("string")),
        "size_bytes": nullable(of("integer")),
        "checksum_sha256": nullable(of("string")),
        "stage": nullable(of("string")),
    });
    let offer = json!({ "public_url": of("string"), "upload_url": of("string"), "upload_headers": of("object") });
    let balance = json!({ "balance": object(&[], json!({ "available_usd": of("string") })) });
    vec![
        ("Artifact", object(&["id", "type", "url"], artifact)),
        ("UploadOffer", object(&["public_url", "upload_url"], offer)),
        ("Balance", object(&["balance"], balance)),
    ]
}

fn formats(switches: &Switches) -> Vec<(&'static str, Value)> {
    let members = FormatMembers::new(switches.format_replies);
    let status = statuses(switches, ANY_QUEUE);
    let item = json!({
        "index": of("integer"),
        "status": status,
        members.run_id: nullable(of("string")),
        "error": nullable(error()),
    });
    let queue = json!({
        "id": of("string"),
        "status": status,
        "status_url": of("string"),
        "next_poll_after_seconds": nullable(of("number")),
        "created_at": of("string"),
        "idempotency_hit": of("boolean"),
        members.items: list(reference("QueueItem")),
    });
    let run = json!({
        "id": of("string"),
        "status": status,
        members.artifacts: list(reference("Artifact")),
        "output": { "nullable": true },
        "usage": object(&[], usage(members.cost)),
        "error": nullable(error()),
    });
    vec![
        ("QueueItem", object(&["index", "status"], item)),
        ("Queue", object(&["id", "status", members.items], queue)),
        ("Run", object(&["id", "status"], run)),
    ]
}

fn jobs(switches: &Switches) -> Vec<(&'static str, Value)> {
    let status = statuses(switches, ANY_JOB);
    let result = object(
        &["artifacts"],
        json!({ "artifacts": list(reference("Artifact")) }),
    );
    let summary = json!({
        "status": usage_status(),
        "final": of("boolean"),
        "reserved_usd_cents": of("integer"),
        "captured_usd_cents": of("integer"),
        "refunded_usd_cents": of("integer"),
    });
    let job = json!({
        "id": of("string"),
        "type": of("string"),
        "status": status,
        "model": of("string"),
        "idempotency_key": nullable(of("string")),
        "created_at": of("string"),
        "started_at": nullable(of("string")),
        "completed_at": nullable(of("string")),
        "canceled_at": nullable(of("string")),
        "input": of("object"),
        "result": nullable(result.clone()),
        "error": nullable(error()),
        "usage_summary": nullable(object(&[], summary)),
    });
    let mut job_usage = usage(CostMembers::USUAL);
    job_usage["usd"] = of("string");
    let job_usage = object(&[], job_usage);
    let actions = json!({
        "request_id": of("string"),
        "status_url": of("string"),
        "result_url": of("string"),
        "cancel_url": nullable(of("string")),
        "cancelable": of("boolean"),
        "terminal": of("boolean"),
        "result_ready": of("boolean"),
        "next_poll_after_seconds": nullable(of("number")),
        "usage": job_usage,
    });
    let mut accepted = actions.clone();
    accepted["job"] = reference("Job");
    accepted["idempotency_hit"] = of("boolean");
    accepted["generation_limits"] = nullable(of("object"));
    let mut standing = actions;
    standing["job_id"] = of("string");
    standing["sume_status"] = status;
    standing["status"] = words(&["IN_QUEUE", "IN_PROGRESS", "COMPLETED", "FAILED", "CANCELED"]);
    let read = json!({ "job": reference("Job"), "usage": job_usage });
    let result = json!({ "request_id": of("string"), "job_id": of("string"), "result": result });
    let canceled = json!({
        "request_id": of("string"),
        "job_id": of("string"),
        "canceled": of("boolean"),
        "idempotency_hit": of("boolean"),
        "job": reference("Job"),
    });
    let page = json!({ "jobs": list(reference("Job")), "next_cursor": of("string") });
    vec![
        ("Job", object(&["id", "status", "created_at"], job)),
        ("JobAccepted", object(&["request_id", "job"], accepted)),
        (
            "JobStatus",
            object(&["job_id", "sume_status", "terminal"], standing),
        ),
        ("JobRead", object(&["job"], read)),
        ("JobResult", object(&["result"], result)),
        ("JobCanceled", object(&["canceled"], canceled)),
        ("JobPage", object(&["jobs"], page)),
    ]
}

fn statuses(switches: &Switches, kind: Kind) -> Value {
    use Status::{Canceled, Completed, Failed, Queued, Running};
    let in_use = Words::new(switches, kind);
    words(&[Queued, Running, Completed, Failed, Canceled].map(|status| in_use.of(status, kind)))
}

fn usage(members: CostMembers) -> Value {
    json!({ "status": usage_status(), members.billable: of("integer"), members.captured: of("integer") })
}

fn usage_status() -> Value {
    words(&["reserved", "captured", "refunded"])
}

fn error() -> Value {
    let members = json!({
        "code": of("string"),
        "message": of("string"),
        "public_reason": of("string"),
        "retryable": of("boolean"),
    });
    object(&["code"], members)
}

fn of(kind: &str) -> Value {
    json!({ "type": kind })
}

fn words(words: &[&str]) -> Value {
    json!({ "type": "string", "enum": words })
}

fn list(entry: Value) -> Value {
    json!({ "type": "array", "items": entry })
}

fn nullable(mut schema: Value) -> Value {
    schema["nullable"] = true.into();
    schema
}

pub(super) fn object(required: &[&str], members: Value) -> Value {
    let mut schema = json!({ "type": "object", "properties": members });
    // OpenAPI 3.0 forbids an empty list here.
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

//! The check `replies`: the members, status words and costs that a run reads, against the OpenAPI
//! document.

use std::collections::BTreeSet;

use renderonce_base::ErrorKind;
use renderonce_sume::{End, Role, STATUS_WORDS, Wire};

use super::openapi::{Document, Shape};
use super::routes::{ANY_ID, call};
use super::{Check, Verdict};

/// What the document says of one member.
enum Member<'a> {
    Listed(Shape<'a>),
    /// The place where it belongs has other members: these.
    Missing(BTreeSet<&'a str>),
    Undescribed,
}

pub(super) fn examine(document: &Document, wire: &Wire, submit: &str) -> Check {
    let calls = [
        ("post", submit.to_owned()),
        call(&wire.poll(ANY_ID, None)),
        call(&wire.fetch(ANY_ID)),
    ];
    let (mut faults, mut cautions) = (Vec::new(), Vec::new());
    let mut is_described = false;
    for ((method, route), members) in calls.iter().zip(wire.members_read()) {
        let Some(operation) = document.find(method, route) else {
            continue;
        };
        let place = format!("{} {route}", method.to_uppercase());
        for (role, paths) in members {
            let found = paths.iter().map(|path| find(operation.reply(), path));
            let found = found.min_by_key(|member| match member {
                Member::Listed(_) => 0,
                Member::Undescribed => 1,
                Member::Missing(_) => 2,
            });
            is_described |= matches!(found, Some(Member::Listed(_)));
            let path = paths[0];
            match (found.unwrap_or(Member::Undescribed), role) {
                (Member::Listed(status), Role::Status) => {
                    let Some((is_fatal, fault)) = judge_words(&status.words()) else {
                        continue;
                    };
                    let list = if is_fatal { &mut faults } else { &mut cautions };
                    list.push(format!("{place}: `{path}` {fault}"));
                }
                (Member::Listed(_), _) => {}
                (Member::Undescribed, _) => {
                    cautions.push(format!("{place}: `{path}` is not described"));
                }
                (Member::Missing(_), Role::Cost) => cautions.push(format!(
                    "{place}: no `{path}`, so costs stay unknown, and a cap in dollars stops a \
                     run after its first submission"
                )),
                (Member::Missing(others), _) => {
                    faults.push(format!("{place}: no `{path}`, only {}", quoted(others)));
                }
            }
        }
    }
    if !faults.is_empty() {
        let message = "they are not as renderonce reads them, so renders could be paid for and \
            not collected";
        Check::failing("replies", ErrorKind::Refused, message)
            .with_details(faults.into_iter().chain(cautions))
            .with_hint("look for a newer renderonce, or report this with the lines above")
    } else if !is_described {
        let message = "the OpenAPI document does not describe them";
        Check::new("replies", Verdict::Skipped, message)
    } else if cautions.is_empty() {
        let message = "their members, status words and cost fit the OpenAPI document";
        Check::new("replies", Verdict::Ok, message)
    } else {
        let message = "the OpenAPI document does not confirm all that a run reads";
        Check::new("replies", Verdict::Warning, message).with_details(cautions)
    }
}

/// `path` is such as `data.items[].index`.
fn find<'a>(mut shape: Shape<'a>, path: &str) -> Member<'a> {
    for step in path.split('.') {
        let name = step.trim_end_matches("[]");
        shape = match shape.member(name) {
            Some(list) if name != step => list.element(),
            Some(member) => member,
            None => return shape.names().map_or(Member::Undescribed, Member::Missing),
        };
    }
    Member::Listed(shape)
}

/// What is wrong with the words that a status may be, and whether no render could be collected.
fn judge_words(words: &BTreeSet<&str>) -> Option<(bool, String)> {
    let meaning = |word: &str| {
        let mut known = STATUS_WORDS.into_iter();
        known.find_map(|(known, end)| known.eq_ignore_ascii_case(word).then_some(end))
    };
    let unknown = Vec::from_iter(words.iter().copied().filter(|it| meaning(it).is_none()));
    let can_complete = words
        .iter()
        .any(|it| meaning(it) == Some(Some(End::Completed)));
    (!unknown.is_empty()).then(|| {
        let fault = format!("may be {}, which renderonce does not know", quoted(unknown));
        (!can_complete, fault)
    })
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names = names.into_iter().take(30).map(|name| format!("`{name}`"));
    Vec::from_iter(names).join(", ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The check, where the document has only a job's status, with this `data`.
    fn check(data: Value) -> (Verdict, Vec<String>) {
        let schema = json!({"allOf": [{"properties": {"data": {"$ref": "#/Data"}}}]});
        let document = Document(json!({
            "Data": data,
            "Reply": {"content": {"application/json": {"schema": schema}}},
            "paths": {"/v1/jobs/{job}/status": {"get": {"responses": {"200": {"$ref": "#/Reply"}}}}},
        }));
        let check = examine(&document, &Wire::Model, "/v1/submit");
        (check.verdict, check.details)
    }

    #[test]
    fn only_what_the_document_rules_out_fails() {
        let status = |schema: Value| json!({"properties": {"sume_status": schema}});
        for (data, verdict) in [
            (status(json!({"type": "string"})), Verdict::Ok),
            (status(json!({"enum": ["COMPLETED", null]})), Verdict::Ok),
            (
                status(json!({"enum": ["completed", "paused"]})),
                Verdict::Warning,
            ),
            (
                status(json!({"anyOf": [{"const": "ready"}]})),
                Verdict::Failed,
            ),
            (json!({"properties": {"state": {}}}), Verdict::Failed),
            (
                json!({"properties": {"state": {}}, "additionalProperties": true}),
                Verdict::Skipped,
            ),
            (json!({"type": "object"}), Verdict::Skipped),
            (json!({"oneOf": [{"$ref": "#/Data"}]}), Verdict::Skipped),
        ] {
            let (found, details) = check(data.clone());
            assert_eq!(found, verdict, "{data}: {details:?}");
        }
    }
}

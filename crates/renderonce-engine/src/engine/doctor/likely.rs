//! The routes of a document that could be a Format's, where the assumed ones are not there.

use std::cmp::Reverse;

use renderonce_sume::Routes;

use super::openapi::{Document, Operation};

const OFFERED_MAX: usize = 3;

/// The method of the route called `name`.
pub(super) fn method(name: &str) -> &'static str {
    if matches!(name, "create" | "cancel") {
        "post"
    } else {
        "get"
    }
}

/// Values for the route called `name`, the likeliest first. `format` is the handle and the slug.
pub(super) fn routes(document: &Document, name: &str, format: &str) -> Vec<String> {
    let mut found: Vec<(u32, String)> = document
        .operations(method(name))
        .filter_map(|operation| {
            Some((
                score(name, &operation)?,
                setting(name, &operation.path, format)?,
            ))
        })
        .collect();
    found.sort_by_key(|(score, path)| (Reverse(*score), path.len()));
    found
        .into_iter()
        .take(OFFERED_MAX)
        .map(|(_, path)| path)
        .collect()
}

/// `None` for a route that does something else. A wrong `create` would be a POST that spends.
fn score(name: &str, operation: &Operation<'_>) -> Option<u32> {
    let (path, title) = (operation.path.to_lowercase(), operation.title());
    let weigh = |words: &[&str]| -> u32 {
        let weight =
            |word: &&str| 3 * u32::from(path.contains(word)) + u32::from(title.contains(word));
        words.iter().map(weight).sum()
    };
    let (queue, bulk, run) = (
        weigh(&["queue"]),
        weigh(&["bulk", "batch"]),
        weigh(&["run"]),
    );
    let (is_cancel, is_one) = (path.contains("cancel"), path.ends_with("{}"));
    let is_of_a_run = run > 0 && !path.contains("queue");
    let (fits, score) = match name {
        "create" => (queue + bulk > 0 && !is_cancel, queue + bulk + run),
        "queue" => (queue + bulk > 0 && is_one, 2 * queue + bulk),
        "run" => (is_of_a_run && is_one, (run + 10).saturating_sub(bulk)),
        _ => (is_of_a_run && is_cancel, (run + 10).saturating_sub(bulk)),
    };
    (fits && weigh(&["format"]) > 0).then_some(score)
}

/// A document's path as the setting would have it, if the setting can.
fn setting(name: &str, path: &str, format: &str) -> Option<String> {
    let path = match name {
        "create" => path.replacen("{}/{}", "{format}", 1),
        _ => path.replacen("{}/{}", format, 1).replacen("{}", "{id}", 1),
    };
    Routes::default().set(name, &path).is_ok().then_some(path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Document, routes};

    #[test]
    fn only_a_route_for_the_same_job_is_offered() {
        let (get, post) = (json!({"get": {}}), json!({"post": {}}));
        let document = json!({"servers": [{"url": "https://a.example/v1"}], "paths": {
            "/formats/{a}/{b}": get,
            "/formats/{a}/{b}/runs": post,
            "/formats/{a}/{b}/publish": post,
            "/formats/{a}/{b}/batches": post,
            "/formats/{a}/{b}/batches/{batchId}": get,
            "/formats/runs/{runId}": get,
            "/formats/runs/{runId}/events": get,
            "/formats/runs/{runId}:cancel": post,
            "/agent-runs/{id}": get,
            "/jobs/{id}/cancel": post,
        }});
        let document = Document::parse(&document.to_string()).unwrap();
        for (name, path) in [
            ("create", "/v1/formats/{format}/batches"),
            ("queue", "/v1/formats/acme/promo/batches/{id}"),
            ("run", "/v1/formats/runs/{id}"),
            ("cancel", "/v1/formats/runs/{id}:cancel"),
        ] {
            assert_eq!(routes(&document, name, "acme/promo"), [path]);
        }
    }
}

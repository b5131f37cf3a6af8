//! The check `routes`: whether the OpenAPI document has every call that a run would make.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_campaign::{Target, nearest};
use renderonce_run::service::{Api, target};
use renderonce_sume::{Request, Routes, Wire};

use super::openapi::Document;
use super::{Check, Verdict};

const CANDIDATES_SHOWN_MAX: usize = 10;

const SERVICE_CHANGED: &str = "the service may have changed: look for a newer renderonce";

/// An id for building a request whose route is only looked up.
pub(super) const ANY_ID: &str = "ANY_ID";

/// The method of `request`, and its route with a parameter in the place of [`ANY_ID`].
pub(super) fn call(request: &Request) -> (&'static str, String) {
    let method = request.body().map_or("get", |_| "post");
    (method, request.route().replace(ANY_ID, "{id}"))
}

/// One of a Format's routes that the document lacks.
struct Missing<'a> {
    name: &'static str,
    method: &'static str,
    path: &'a str,
    candidates: Vec<String>,
}

/// Also gives the routes with its candidate in the place of each missing one that has just one.
pub(super) fn of_format(document: &Document, format: &str, routes: &Routes) -> (Check, Routes) {
    let missing = missing_routes(document, format, routes);
    let (mut found, mut details) = (routes.clone(), Vec::new());
    for route in &missing {
        if let [only] = &route.candidates[..] {
            let _ = found.set(route.name, only);
        }
        let offer = match route.candidates.chunks(CANDIDATES_SHOWN_MAX).next() {
            Some(shown) => format!("Candidates: {}", shown.join(", ")),
            None => "Nothing like it is there".to_owned(),
        };
        let (name, method, path) = (route.name, route.method.to_uppercase(), route.path);
        details.push(format!("{name}: no {method} {path}. {offer}"));
    }
    let check = if missing.iter().any(|route| route.name != "cancel") {
        let count = missing.len();
        let message = format!("the OpenAPI document lacks {count} of the Format's four");
        Check::failing("routes", ErrorKind::Refused, message)
            .with_hint("look them up in Sume's documentation, and set `routes` under [target]")
    } else if details.is_empty() {
        let message = "the OpenAPI document has all four of the Format's";
        Check::new("routes", Verdict::Ok, message)
    } else {
        let message = "a run has its routes, but `cancel` will not work";
        Check::new("routes", Verdict::Warning, message)
    };
    (check.with_details(details), found)
}

fn missing_routes<'a>(document: &Document, format: &str, routes: &'a Routes) -> Vec<Missing<'a>> {
    let (mut missing, mut taken) = (Vec::new(), Vec::new());
    for (name, path) in routes.all() {
        let method = match name {
            "create" | "cancel" => "post",
            _ => "get",
        };
        if document
            .find(method, &path.replace("{format}", format))
            .is_some()
        {
            taken.push(path.to_owned());
            continue;
        }
        let paths = document.operations(method).map(|operation| operation.path);
        let candidates = Vec::from_iter(paths.filter_map(|it| candidate(name, &it, format)));
        if let [only] = &candidates[..] {
            taken.push(only.clone());
        }
        missing.push(Missing {
            name,
            method,
            path,
            candidates,
        });
    }
    // A path such as `batch-runs/{id}` could be the queue or the run, but is not both.
    for route in missing.iter_mut().filter(|it| it.candidates.len() > 1) {
        route.candidates.retain(|path| !taken.contains(path));
    }
    missing
}

/// A document's `path` as a value for the route called `name`, if it could be that route. One that
/// does something else is not offered, as a wrong `create` would be a POST that spends.
fn candidate(name: &str, path: &str, format: &str) -> Option<String> {
    let has = |word| path.to_lowercase().contains(word);
    let is_of_many = has("queue") || has("bulk") || has("batch");
    let is_of_a_run = has("run") && !has("queue");
    let fits = match name {
        "create" => is_of_many && !has("cancel") && !has("delete"),
        "queue" => is_of_many && path.ends_with("{}"),
        "run" => is_of_a_run && path.ends_with("{}"),
        _ => is_of_a_run && has("cancel"),
    };
    let value = match name {
        "create" => path.replacen("{}/{}", "{format}", 1),
        _ => path.replacen("{}/{}", format, 1).replacen("{}", "{id}", 1),
    };
    (fits && has("format") && Routes::default().set(name, &value).is_ok()).then_some(value)
}

/// The setting that gives `routes`. They hold no character that TOML must escape.
pub(super) fn line(routes: &Routes) -> String {
    let assumed = Routes::default();
    let own = routes.all().into_iter();
    let own = own.filter(|route| !assumed.all().contains(route));
    let members = Vec::from_iter(own.map(|(name, path)| format!("{name} = \"{path}\"")));
    format!("routes = {{ {} }}", members.join(", "))
}

/// Where a job is sent. Fails if the campaign names a route that is not its model's.
pub(super) fn job_route(job: &Target, api: &mut Api<'_>) -> Result<String> {
    if let Target::Job {
        model: Some(model),
        route: Some(route),
    } = job
        && let Ok(routes) = target::routes_of_model(model, api)
        && !routes.contains(route)
    {
        let routes = routes.join(" or ");
        let message =
            format!("[target] sends `{model}` to {route}, and Sume's catalog to {routes}");
        return Err(Error::new(ErrorKind::Refused, "model", message)
            .with_hint("remove `router` or `route` from [target]"));
    }
    target::route(job, api)
}

pub(super) fn of_job(document: &Document, job: &Target, submit: &str) -> Check {
    let failed = |message| Check::failing("routes", ErrorKind::Refused, message);
    if document.find("post", submit).is_none() {
        let paths = Vec::from_iter(document.operations("post").map(|it| it.path));
        let offer = nearest(submit, paths.iter().map(String::as_str));
        let hint = match job {
            Target::Job { route: Some(_), .. } => {
                "check `route` under [target], or else look for a newer renderonce"
            }
            _ => SERVICE_CHANGED,
        };
        return failed(format!("the OpenAPI document has no POST {submit}"))
            .with_details(offer.map(|path| format!("did you mean {path}?")))
            .with_hint(hint);
    }
    let wire = Wire::Model;
    // The document leaves out the routes of uploads.
    let requests = [
        wire.poll(ANY_ID, None),
        wire.fetch(ANY_ID),
        wire.cancel(ANY_ID),
    ];
    let missing = requests.iter().map(call);
    let missing = missing.filter(|(method, path)| document.find(method, path).is_none());
    let details = missing.map(|(method, path)| format!("no {} {path}", method.to_uppercase()));
    let details = Vec::from_iter(details);
    if details.is_empty() {
        let message =
            format!("the OpenAPI document has {submit}, and the other routes that a run calls");
        return Check::new("routes", Verdict::Ok, message);
    }
    failed("the OpenAPI document lacks some of the routes that a run calls".into())
        .with_details(details)
        .with_hint(SERVICE_CHANGED)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_route_is_blamed_on_the_campaign_only_if_that_names_it() {
        let submit = "/v1/video-captions";
        let hint = |paths, route: Option<&str>| {
            let job = Target::Job {
                model: Some("captions".into()),
                route: route.map(str::to_owned),
            };
            let check = of_job(&Document(json!({"paths": paths})), &job, submit);
            check.hint.unwrap()
        };
        assert!(hint(json!({}), Some(submit)).starts_with("check `route`"));
        assert_eq!(hint(json!({}), None), SERVICE_CHANGED);
        let only_the_submit = json!({submit: {"post": {}}});
        assert_eq!(hint(only_the_submit, Some(submit)), SERVICE_CHANGED);
    }

    #[test]
    fn every_route_for_the_same_job_is_listed_and_only_a_sole_one_is_chosen() {
        let (get, post) = (json!({"get": {}}), json!({"post": {}}));
        let document = Document(
            json!({"servers": [{"url": "https://a.example/v1"}], "paths": {
                "/formats/{a}/{b}": get,
                "/formats/{a}/{b}/runs": post,
                "/formats/{a}/{b}/publish": post,
                "/formats/{a}/{b}/batches": post,
                "/formats/{a}/{b}/bulk-delete": post,
                "/formats/{a}/{b}/bulk-preview": post,
                "/formats/{a}/{b}/batches/{batchId}": get,
                "/formats/runs/{runId}": get,
                "/formats/runs/{runId}/events": get,
                "/formats/runs/{runId}:cancel": post,
                "/agent-runs/{id}": get,
                "/jobs/{id}/cancel": post,
            }}),
        );
        let (check, found) = of_format(&document, "acme/promo", &Routes::default());
        let offers = check
            .details
            .iter()
            .map(|it| it.split_once("s: ").unwrap().1);
        assert_eq!(
            Vec::from_iter(offers),
            [
                "/v1/formats/{format}/batches, /v1/formats/{format}/bulk-preview",
                "/v1/formats/acme/promo/batches/{id}",
                "/v1/formats/runs/{id}",
                "/v1/formats/runs/{id}:cancel",
            ]
        );
        assert!(line(&found).starts_with("routes = { queue = "));
    }
}

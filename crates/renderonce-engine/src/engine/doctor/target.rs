//! The routes and the bodies of a run, against the service's OpenAPI document.

use std::collections::BTreeMap;

use renderonce_catalog::{Catalog, Row};
use renderonce_sume::{Request, Routes, Wire, account, read};

use super::openapi::Document;
use super::{Check, Diagnosis, Verdict, likely, members};
use crate::campaign::{Campaign, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::service::{Asker, target};

/// Optional members differ from row to row, and so many rows show nearly all of them.
const ROWS_CHECKED_MAX: usize = 2000;
const FAULTS_SHOWN_MAX: usize = 10;

pub(super) fn examine(
    campaign: &Campaign,
    catalog: Option<&Catalog>,
    http: &mut Asker<'_>,
    diagnosis: &mut Diagnosis,
) {
    let checks = fetch(http).and_then(|document| {
        let (routes, submit) = match &campaign.target {
            Target::Format { name, routes, .. } => {
                let (check, found) = format_routes(&document, name, routes);
                diagnosis.routes_line = (found != *routes).then(|| routes_line(&found));
                (check, documented(found.all()[0].1, name))
            }
            Target::Job { .. } => {
                let route = job_route(&campaign.target, http)?;
                (model_routes(&document, &route, catalog), route)
            }
        };
        Ok([
            routes,
            bodies(&document, &submit, &campaign.target, catalog),
        ])
    });
    diagnosis.checks.extend(checks.unwrap_or_else(|error| {
        [
            Check::failed("routes", &error),
            Check::new("body", Verdict::Skipped, "its route is not known"),
        ]
    }));
}

fn fetch(http: &mut Asker<'_>) -> Result<Document> {
    let outcome = http.call(account::openapi());
    let cause = match (read(&outcome, |_| Some(())), outcome) {
        (Ok(()), Ok(reply)) => match Document::parse(reply.body()) {
            Some(document) => return Ok(document),
            None => "the reply is no such document".to_owned(),
        },
        (Err(fault), _) => fault.to_string(),
        (_, Err(failure)) => failure.to_string(),
    };
    Err(Error::new(
        ErrorKind::Service,
        "openapi",
        format!("cannot read the service's OpenAPI document: {cause}"),
    )
    .with_hint("check the network, and SUME_API_BASE_URL if it is set"))
}

fn job_route(job: &Target, asker: &mut Asker<'_>) -> Result<String> {
    if let Target::Job {
        model: Some(model),
        route: Some(route),
    } = job
        && let Ok(routes) = target::routes_of_model(model, asker)
        && !routes.contains(route)
    {
        let message = format!(
            "[target] sends `{model}` to {route}, and Sume's catalog to {}",
            routes.join(" or ")
        );
        return Err(Error::new(ErrorKind::Refused, "model", message)
            .with_hint("remove `router` or `route` from [target]"));
    }
    target::route(job, asker)
}

/// A route's setting as a document would write it: the handle and the slug are parameters there.
fn documented(path: &str, format: &str) -> String {
    path.replace("{format}", "{}/{}")
        .replace(&format!("/{format}/"), "/{}/{}/")
}

/// Also gives the routes with the likeliest in place of each that is missing.
fn format_routes(document: &Document, format: &str, routes: &Routes) -> (Check, Routes) {
    let (mut found, mut details, mut is_needed) = (routes.clone(), Vec::new(), false);
    for (name, path) in routes.all() {
        let method = likely::method(name);
        if document.find(method, &documented(path, format)).is_some() {
            continue;
        }
        let likely = likely::routes(document, name, format);
        let offer = match likely.first().map(|path| found.set(name, path)) {
            Some(Ok(())) => format!("Likely: {}", likely.join(", ")),
            _ => "Nothing like it is there".to_owned(),
        };
        details.push(format!(
            "{name}: no {} {path}. {offer}",
            method.to_uppercase()
        ));
        is_needed |= name != "cancel";
    }
    let check = if details.is_empty() {
        Check::new(
            "routes",
            Verdict::Ok,
            "the OpenAPI document has all four of the Format's",
        )
    } else if is_needed {
        let hint = match found == *routes {
            true => "look them up in Sume's documentation, and set `routes` under [target]",
            false => {
                "check the likely ones in Sume's documentation, and set `routes` under [target]"
            }
        };
        let message = format!(
            "the OpenAPI document lacks {} of the Format's four",
            details.len()
        );
        Check::failed(
            "routes",
            &Error::new(ErrorKind::Refused, "routes", message).with_hint(hint),
        )
    } else {
        Check::new(
            "routes",
            Verdict::Warning,
            "a run has its routes, but `cancel` will not work",
        )
    };
    (check.with_details(details), found)
}

/// `Routes` holds no character that TOML must escape.
fn routes_line(routes: &Routes) -> String {
    let assumed = Routes::default();
    let set = routes
        .all()
        .into_iter()
        .filter(|route| !assumed.all().contains(route));
    let members: Vec<String> = set
        .map(|(name, path)| format!("{name} = \"{path}\""))
        .collect();
    format!("routes = {{ {} }}", members.join(", "))
}

fn model_routes(document: &Document, submit: &str, catalog: Option<&Catalog>) -> Check {
    const ID: &str = "ID";
    let call = |request: Request| {
        (
            if request.body().is_some() {
                "post"
            } else {
                "get"
            },
            request.route().replace(ID, "{id}"),
        )
    };
    let wire = Wire::Model;
    let mut calls = vec![("post", submit.to_owned())];
    calls.extend([wire.poll(ID, None), wire.fetch(ID), wire.cancel(ID)].map(call));
    if catalog.is_some_and(|catalog| sample(catalog).any(|row| !row.uploads().is_empty())) {
        calls.push(call(account::upload_place("", 0)));
    }
    let missing = calls
        .iter()
        .filter(|(method, path)| document.find(method, path).is_none());
    let details: Vec<String> = missing
        .map(|(method, path)| format!("no {} {path}", method.to_uppercase()))
        .collect();
    if details.is_empty() {
        return Check::new(
            "routes",
            Verdict::Ok,
            format!(
                "the OpenAPI document has all {} of the model's",
                calls.len()
            ),
        );
    }
    let error = Error::new(
        ErrorKind::Refused,
        "routes",
        "the OpenAPI document lacks some of the model's",
    )
    .with_hint(match document.find("post", submit) {
        Some(_) => "the service may have changed: look for a newer renderonce",
        None => "check `route` under [target], or else look for a newer renderonce",
    });
    Check::failed("routes", &error).with_details(details)
}

fn sample(catalog: &Catalog) -> impl Iterator<Item = Row<'_>> {
    let rows = catalog.by_id();
    let step = rows.len().div_ceil(ROWS_CHECKED_MAX).max(1);
    rows.iter()
        .step_by(step)
        .map(|&index| catalog.row(index as usize))
}

fn bodies(document: &Document, route: &str, target: &Target, catalog: Option<&Catalog>) -> Check {
    let skipped = |reason| Check::new("body", Verdict::Skipped, reason);
    let Some(catalog) = catalog.filter(|catalog| !catalog.by_id().is_empty()) else {
        return skipped("no row has an item");
    };
    let Some(schema) = document
        .find("post", route)
        .and_then(|operation| document.body(&operation))
    else {
        return skipped("the OpenAPI document does not describe it");
    };
    let mut first_rows: BTreeMap<String, &str> = BTreeMap::new();
    for row in sample(catalog) {
        let body = target::body(target, route, vec![target::before_upload(row).to_string()]);
        let Some(faults) = members::faults(document, schema, &target::json(&body)) else {
            return skipped("its schema in the OpenAPI document cannot be followed");
        };
        for fault in faults {
            first_rows.entry(fault).or_insert(row.id());
        }
    }
    if first_rows.is_empty() {
        let message = format!(
            "its members fit the OpenAPI document. Rows tried: {}",
            sample(catalog).count()
        );
        return Check::new("body", Verdict::Ok, message);
    }
    let details = first_rows
        .iter()
        .take(FAULTS_SHOWN_MAX)
        .map(|(fault, id)| format!("row `{id:.60}`: {fault}"));
    let error = Error::new(
        ErrorKind::Refused,
        "body",
        "its members do not fit the OpenAPI document",
    )
    .with_hint("mend [item], or the cells that it uses");
    Check::failed("body", &error).with_details(details.collect())
}

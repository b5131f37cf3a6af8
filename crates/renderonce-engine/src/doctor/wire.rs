//! The three checks that hold a campaign against the service's OpenAPI document.

use renderonce_base::{Action, Result};
use renderonce_campaign::Target;
use renderonce_catalog::Catalog;
use renderonce_run::runner::{Event, Observer};
use renderonce_run::service::Api;
use renderonce_session::Session;
use renderonce_sume::Wire;

use super::openapi::Document;
use super::{Check, Verdict, bodies, replies, routes};

/// `routes`, `body` and `replies`, and a setting for the routes that are not where they were assumed.
pub(super) fn examine(
    target: &Target,
    catalog: Option<&Catalog>,
    api: &mut Api<'_>,
) -> ([Check; 3], Option<String>) {
    against_document(target, catalog, api).unwrap_or_else(|error| {
        let skipped = |name| Check::new(name, Verdict::Skipped, "the routes are not known");
        let routes = Check::failed("routes", &error);
        ([routes, skipped("body"), skipped("replies")], None)
    })
}

fn against_document(
    target: &Target,
    catalog: Option<&Catalog>,
    api: &mut Api<'_>,
) -> Result<([Check; 3], Option<String>)> {
    let document = Document::fetch(api)?;
    let rows = catalog.map(bodies::sample).unwrap_or_default();
    let (routes, wire, submit, line) = match target {
        Target::Format { name, routes, .. } => {
            let (check, found) = routes::of_format(&document, name, routes);
            let line = (found != *routes).then(|| routes::line(&found));
            let create = found.create_route(name);
            (check, Wire::Format(found), create, line)
        }
        Target::Job { .. } => {
            let route = routes::job_route(target, api)?;
            let check = routes::of_job(&document, target, &route);
            (check, Wire::Model, route, None)
        }
    };
    let body = bodies::examine(&document, &submit, target, &rows);
    let replies = replies::examine(&document, &wire, &submit);
    Ok(([routes, body, replies], line))
}

/// A Format's calls are assumed, so until the service has accepted one, a run makes these checks
/// too. They stop nothing, as it may be the document that is wrong.
pub(crate) fn warn_before_first_use(
    session: &mut Session<'_>,
    catalog: &Catalog,
    observer: &mut dyn Observer,
) -> Result<()> {
    let (target, scope) = (&session.campaign.target, session.campaign.scope());
    let is_used = |(other, accepted): &(_, u64)| *other == scope && *accepted > 0;
    if !matches!(target, Target::Format { .. }) || session.ledger.scopes()?.iter().any(is_used) {
        return Ok(());
    }
    let outcome = against_document(target, Some(catalog), &mut session.api);
    session.api.check_bounds()?;
    let warnings = match outcome {
        Ok((checks, _)) => Vec::from_iter(checks.iter().filter_map(warning)),
        Err(error) => vec![format!("the Format's calls were not checked: {error}")],
    };
    for warning in &warnings {
        observer.event(Event::Warning(warning));
    }
    if !warnings.is_empty() {
        observer.event(Event::Offer(&Action::Doctor));
    }
    Ok(())
}

fn warning(check: &Check) -> Option<String> {
    let Check { name, message, .. } = check;
    let first = check.details.first().map(|detail| format!(" ({detail})"));
    matches!(check.verdict, Verdict::Failed | Verdict::Warning)
        .then(|| format!("{name}: {message}{}", first.unwrap_or_default()))
}

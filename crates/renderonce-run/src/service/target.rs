//! What differs between a Format and a job: the body, the route and the price.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use renderonce_base::{Error, ErrorKind, Result, Scope};
use renderonce_campaign::Target;
use renderonce_catalog::{Row, Upload};
use renderonce_ledger::model::Settings;
use renderonce_sume::{ReadFault, Routes, Usd, account, jobs};
use serde_json::Value;

use super::{Api, read_error};

/// Members of a job that say what to draw, not how dearly.
const FREE_MEMBERS: [&str; 5] = [
    "prompt",
    "negative_prompt",
    "seed",
    "metadata",
    "webhook_url",
];

/// The body that carries `items`, which are canonical JSON. A job has one.
pub fn body(target: &Target, route: &str, mut items: Vec<String>) -> String {
    match target {
        Target::Format { concurrency, .. } => Routes::create_body(*concurrency, &items),
        // A router must be told the model. Any other route has only one, and refuses the member.
        Target::Job { model: Some(_), .. } if !route.contains("-router/") => {
            let mut item = json(&items[0]);
            item.as_object_mut()
                .and_then(|members| members.remove("model"));
            renderonce_keys::canonical(&item).unwrap_or_else(|_| items.swap_remove(0))
        }
        Target::Job { .. } => items.swap_remove(0),
    }
}

/// The item at `position` of a body that is stored in `scope`.
pub fn item_in<'a>(scope: &Scope, body: &'a Value, position: u32) -> &'a Value {
    match scope.is_format() {
        true => &body["items"][position as usize],
        false => body,
    }
}

/// Items and bodies are JSON that this program wrote.
pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// A row's item as it is sent: with the URL of each upload in the place of its SHA-256.
pub(crate) fn with_urls(item: &str, uploads: &[Upload], urls: &HashMap<String, String>) -> String {
    let mut item = item.to_owned();
    // A URL may hold its file's hash, so each file is replaced once, however often it is used.
    let hashes: BTreeSet<_> = uploads.iter().map(|upload| &upload.sha256).collect();
    for sha256 in hashes {
        if let Some(url) = urls.get(sha256) {
            let mut quoted = String::new();
            renderonce_keys::write_string(&mut quoted, url);
            item = item.replace(sha256, &quoted[1..quoted.len() - 1]);
        }
    }
    item
}

/// A row's item with stand-ins for the URLs of files that are not uploaded, as Sume's CLI has them.
pub fn before_upload(row: Row<'_>) -> Value {
    let url = |upload: &Upload| {
        let extension = upload
            .path
            .extension()
            .unwrap_or_default()
            .to_string_lossy();
        let extension: String = extension
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let name = format!("{:.12}.{extension}", upload.sha256);
        (
            upload.sha256.clone(),
            format!("https://upload.invalid/{name}"),
        )
    };
    let urls = row.uploads().iter().map(url).collect();
    json(&with_urls(row.item(), row.uploads(), &urls))
}

/// Where submissions go. A model with no `route` or `router` is looked up in Sume's catalog.
pub fn route(target: &Target, api: &mut Api<'_>) -> Result<String> {
    match target {
        Target::Format { name, routes, .. } => Ok(routes.create_route(name)),
        Target::Job {
            route: Some(route), ..
        } => Ok(route.clone()),
        Target::Job { model, .. } => {
            let model = model.as_deref().unwrap_or_default();
            match <[String; 1]>::try_from(routes_of_model(model, api)?) {
                Ok([route]) => Ok(route),
                Err(routes) => {
                    let message = format!("`{model}` has several routes: {}", routes.join(", "));
                    Err(Error::new(ErrorKind::Input, "several_routes", message)
                        .with_hint("choose one with `route` under [target]"))
                }
            }
        }
    }
}

pub fn routes_of_model(model: &str, api: &mut Api<'_>) -> Result<Vec<String>> {
    let routes = api.ask(&jobs::look_up(model), 5, jobs::read_routes);
    routes.map_err(|fault| {
        let is_unknown = matches!(fault, ReadFault::NotFound(_));
        let error = read_error(&format!("the model `{model}` in Sume's catalog"), fault);
        match is_unknown {
            true => {
                error.with_hint("check `model`, or give its `router` or `route` under [target]")
            }
            false => error,
        }
    })
}

/// The settings that decide an item's price. A job's are its members without prose and URLs,
/// though that a URL is there, and how many, still counts.
pub fn settings(target: &Target, item: &str) -> Settings {
    fn strip(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|name, _| !FREE_MEMBERS.contains(&name.as_str()));
                members.values_mut().for_each(strip);
            }
            Value::Array(elements) => elements.iter_mut().for_each(strip),
            Value::String(text)
                if text.len() > 32 || text.contains(' ') || text.contains("://") =>
            {
                text.clear()
            }
            _ => {}
        }
    }
    if let Target::Format { .. } = target {
        return Settings::default();
    }
    let mut item = json(item);
    strip(&mut item);
    Settings::of(&item.to_string())
}

/// Sume's estimate for one job, and what it has priced if that is not what the job asks for.
pub fn estimate(item: &Value, api: &mut Api<'_>) -> Result<(Usd, Option<String>), ReadFault> {
    let read = |data: &Value| Some((jobs::read_estimate(data)?, jobs::read_clamped(item, data)));
    api.ask(&jobs::estimate(item.clone()), 2, read)
}

/// The account's balance, if the service tells it at the first try.
pub fn balance(api: &mut Api<'_>) -> Option<Usd> {
    let mut requests = account::balance().into_iter();
    requests.find_map(|request| api.ask(&request, 1, account::read_balance).ok())
}

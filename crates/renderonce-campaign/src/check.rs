//! What the schema cannot say: the values of the settings, and how they go together.

use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use renderonce_base::{Action, Result};
use renderonce_catalog::{Matrix, Reader, Settings};
use renderonce_keys::Cut;
use renderonce_sume::{Router, Routes, Usd, is_plain_route};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::checks::Checks;
use super::churn::{PhotoSettings, Replacements};
use super::document::Places;
use super::feed::Feed;
use super::file::{self, File};
use super::{Campaign, Chunks, OnEdit, SpendingLimit, Target, Upstream, publish};

const CONCURRENCY: u32 = 4;
const OPEN_QUEUES: usize = 2;
pub(super) const NAME_CHARS_MAX: usize = 64;
const REPLAY_WINDOW: Duration = Duration::from_secs(24 * 3600);

const FORMAT_ONLY: [&str; 6] = [
    "target.concurrency",
    "target.open_queues",
    "target.routes",
    "chunks.size",
    "chunks.cut",
    "chunks.group_by",
];

/// Settings that get added at the end of the file, where they would be sent as part of the item.
const STRAYS: [(&str, &str); 8] = [
    ("where", "catalog"),
    ("fill_down", "catalog"),
    ("concurrency", "target"),
    ("open_queues", "target"),
    ("price_usd", "target"),
    ("replay_window", "target"),
    ("on_edit", "chunks"),
    ("group_by", "chunks"),
];

pub(super) fn campaign(mut file: File, path: &Path, places: Places) -> Result<Campaign> {
    check_name(&file.name).map_err(|(cause, cure)| places.error("name", cause).with_hint(cure))?;
    if file.item.is_empty() {
        return Err(places
            .error("item", "[item] is empty, so there is nothing to send")
            .with_hint("add what a row's render needs, as in input.title = \"{{ title }}\""));
    }
    let results_dir = file.results.dir.take().unwrap_or_else(|| "out".into());
    for (setting, path, example) in [
        ("catalog.path", &file.catalog.path, "path = \"catalog.csv\""),
        ("results.dir", &results_dir, "dir = \"out\""),
    ] {
        // Only a program that gives the rows can do without a file, and a feed needs one for its copy.
        let is_due = places.line(setting).is_some() || file.catalog.url.is_some();
        if is_due && path.to_string_lossy().trim().is_empty() {
            return Err(places
                .error(setting, format!("`{setting}` is blank"))
                .with_hint(format!(
                    "write a path, relative to the campaign file, as in {example}"
                )));
        }
    }

    if file.catalog.path.to_string_lossy().contains("://") {
        return Err(places
            .error("catalog.path", "`path` is a URL, and must be a file")
            .with_hint(
                "put the address in `url`, and name a file for its copy, as in path = \"feed.xml\"",
            ));
    }
    publish::check_local("results.dir", &results_dir, &places)?;
    if let Some(receipts) = &file.results.receipts {
        publish::check_local("results.receipts", receipts, &places)?;
    }

    let target = target(&file.target, &places)?;
    let notes = notes(&target, &places);
    let chunks = match &target {
        Target::Format { .. } => format_chunks(&file.chunks),
        Target::Job { model, .. } => {
            check_for_model(&file, &places)?;
            file.item.extend(
                model
                    .iter()
                    .map(|name| ("model".into(), name.as_str().into())),
            );
            file.chunks.group_by = None;
            Chunks {
                size: NonZeroUsize::MIN,
                cut: Cut::Fixed,
                on_edit: OnEdit::RenderRow,
            }
        }
    };
    let price = file.target.price_usd.as_ref();
    let price = price
        .map(|it| dollars(it, "target.price_usd", &places))
        .transpose()?;
    let table = file.budget.as_ref();
    let budget = table.map_or(Ok(None), |it| spending_limit(it, &places))?;
    let replacements = Replacements::new(table.and_then(|it| it.replacements.as_ref()), &places)?;
    check_receipts(
        file.results.receipts.as_deref(),
        &file.catalog.path,
        &places,
    )?;
    let replay_window = replay_window(&file.target, &places)?;
    let folder = path.parent().unwrap_or(Path::new("")).to_owned();
    let mut item = Value::Object(file.item);
    let mut again = file.again.filter(|it| !it.is_empty()).map(Value::Object);
    if file.catalog.tidy {
        compose_all(&mut item);
        again.iter_mut().for_each(compose_all);
        file.matrix.values_mut().flatten().for_each(compose_all);
        let channels = file.publish.iter_mut().chain(file.channel.values_mut());
        file.catalog
            .filter
            .iter_mut()
            .chain(&mut file.chunks.group_by)
            .chain(channels.filter_map(|it| it.filter.as_mut()))
            .for_each(compose);
    }
    let settings = Settings {
        campaign: file.name.clone(),
        group_by: file.chunks.group_by,
        matrix: Matrix::new(file.matrix).map_err(|error| places.catalog_error(&error))?,
        upstream: file.upstream.keys().cloned().collect(),
        again,
    };
    let reader = Reader::new(&folder, &file.catalog, &item, settings)
        .map_err(|error| places.catalog_error(&error))?;
    let feed = file.catalog.url.as_deref().map(Feed::new).transpose();
    let feed = feed.map_err(|(cause, cure)| places.error("catalog.url", cause).with_hint(cure))?;
    let campaign = Campaign {
        name: file.name,
        path: path.to_owned(),
        catalog_path: folder.join(&file.catalog.path),
        folder,
        reader,
        item,
        upstreams: file.upstream.into_iter().map(upstream).collect(),
        target,
        chunks,
        price,
        replay_window,
        results_dir,
        receipts: file.results.receipts,
        budget,
        replacements,
        photos: PhotoSettings::new(file.photos, &places)?,
        channels: publish::check(file.publish, file.channel, &places)?,
        is_sandbox: false,
        checks: Checks::new(file.checks, &places)?,
        download: file.results.download.unwrap_or(true),
        notes,
        feed,
        places,
    };
    for channel in campaign.channels() {
        campaign.name_template(channel)?;
        campaign.filter_template(channel)?;
        campaign.alt_template(channel)?;
    }
    Ok(campaign)
}

fn upstream((name, settings): (String, file::Upstream)) -> Upstream {
    Upstream {
        name,
        campaign: settings.campaign,
        needs_approval: settings.require == Some(file::Readiness::Approved),
    }
}

/// NFC, as for cells: `é` typed in two parts would change every key, and equal no cell.
fn compose(text: &mut String) {
    *text = text.nfc().collect();
}

fn compose_all(value: &mut Value) {
    match value {
        Value::String(text) => compose(text),
        Value::Array(elements) => elements.iter_mut().for_each(compose_all),
        Value::Object(members) => members.values_mut().for_each(compose_all),
        _ => {}
    }
}

/// Gives the cause and the cure, if `name` cannot be a campaign's.
pub fn check_name(name: &str) -> Result<(), (&'static str, &'static str)> {
    match (1..=NAME_CHARS_MAX).contains(&name.len()) && name.chars().all(fits_name) {
        true => Ok(()),
        false => Err((
            "`name` must be 1 to 64 of A-Z a-z 0-9 . _ -",
            "it is the prefix of every key: write it like name = \"black-friday-2026\"",
        )),
    }
}

pub(super) fn fits_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "._-".contains(character)
}

/// The cause and the cure, if `format` is not a handle and a slug.
pub(super) fn format_fault(format: &str) -> Option<(String, &'static str)> {
    let is_sound = format.split('/').count() == 2 && is_path(format);
    (!is_sound).then(|| {
        (
            format!("`{format:.80}` is not the name of a Format"),
            "write its handle and its slug, as in \"acme/product-promo\"",
        )
    })
}

/// The cause and the cure, if `model` cannot be a model's id.
pub(super) fn model_fault(model: &str) -> Option<(String, &'static str)> {
    (!is_path(model)).then(|| {
        (
            format!("`{model:.80}` is not the id of a model"),
            "write it as Sume's catalog does, as in \"gpt-image-2\"",
        )
    })
}

/// Both names go into a route, and a model's into the item, where braces would be a template.
fn is_path(name: &str) -> bool {
    let fits = |character: char| character.is_alphanumeric() || "._-@:+".contains(character);
    name.len() <= 200
        && name
            .split('/')
            .all(|part| !part.trim_matches('.').is_empty() && part.chars().all(fits))
}

fn target(settings: &file::Target, places: &Places) -> Result<Target> {
    let refuse = |setting, fault: Option<(String, &str)>| {
        fault.map_or(Ok(()), |(cause, cure)| {
            Err(places.error(setting, cause).with_hint(cure))
        })
    };
    match (&settings.format, &settings.model) {
        (Some(name), None) => {
            refuse("target.format", format_fault(name))?;
            Ok(Target::Format {
                name: name.clone(),
                concurrency: settings.concurrency.unwrap_or(CONCURRENCY),
                open_queues: settings.open_queues.unwrap_or(OPEN_QUEUES),
                routes: routes(settings, places)?,
            })
        }
        (None, model) if model.is_some() || settings.route.is_some() => {
            refuse("target.model", model.as_deref().and_then(model_fault))?;
            Ok(Target::Job {
                model: model.clone(),
                route: job_route(settings, places)?,
            })
        }
        (Some(_), Some(_)) => Err(places
            .error("target.model", "[target] has both `format` and `model`")
            .with_hint("a campaign has one target: remove one of them")),
        (None, _) => Err(places
            .error(
                "target",
                "[target] has neither `format` nor `model`, and no `route`",
            )
            .with_hint(
                "add one, as in format = \"acme/product-promo\" or model = \"gpt-image-2\"",
            )),
    }
}

fn job_route(settings: &file::Target, places: &Places) -> Result<Option<String>> {
    let refuse = |cause: &str, cure| Err(places.error("target.route", cause).with_hint(cure));
    match (&settings.route, settings.router) {
        (Some(_), Some(_)) => refuse(
            "[target] has both `route` and `router`",
            "remove one of them",
        ),
        (Some(route), None) if !is_plain_route(route) => refuse(
            "`route` must be a path, with no host or query",
            "write it like route = \"/v1/rmbg-1.0/remove\"",
        ),
        (route, None) => Ok(route.clone()),
        (None, Some(file::Router::Image)) => Ok(Some(Router::Image.route().into())),
        (None, Some(file::Router::Video)) => Ok(Some(Router::Video.route().into())),
    }
}

/// Lines are added to that file, so it must be nothing else of the user's.
fn check_receipts(receipts: Option<&Path>, catalog: &Path, places: &Places) -> Result<()> {
    let is_unfit = |path: &Path| path == catalog || path.extension().is_none_or(|it| it != "jsonl");
    match receipts.is_some_and(is_unfit) {
        true => Err(places
            .error(
                "results.receipts",
                "`receipts` must be a .jsonl file of its own",
            )
            .with_hint("write it like receipts = \"spring.receipts.jsonl\"")),
        false => Ok(()),
    }
}

fn routes(settings: &file::Target, places: &Places) -> Result<Routes> {
    let mut routes = Routes::default();
    let Some(file::Routes {
        create,
        queue,
        run,
        cancel,
    }) = &settings.routes
    else {
        return Ok(routes);
    };
    for (name, path) in [
        ("create", create),
        ("queue", queue),
        ("run", run),
        ("cancel", cancel),
    ] {
        if let Some(path) = path {
            routes.set(name, path).map_err(|cause| {
                places
                    .error(&format!("target.routes.{name}"), cause)
                    .with_hint("take the routes from the service's own list")
                    .offering([Action::Doctor])
            })?;
        }
    }
    Ok(routes)
}

fn format_chunks(settings: &file::Chunks) -> Chunks {
    const SIZE: NonZeroUsize = NonZeroUsize::new(Routes::ITEMS_MAX).unwrap();
    Chunks {
        size: settings.size.and_then(NonZeroUsize::new).unwrap_or(SIZE),
        cut: match settings.cut {
            None | Some(file::Cut::Fixed) => Cut::Fixed,
            Some(file::Cut::Stable) => Cut::Stable,
        },
        on_edit: settings.on_edit.unwrap_or_default(),
    }
}

fn check_for_model(file: &File, places: &Places) -> Result<()> {
    // Not a note: whoever asked for a conflict would be billed for the edit instead.
    if file.chunks.on_edit.unwrap_or_default() != OnEdit::RenderRow {
        return Err(places
            .error(
                "chunks.on_edit",
                "a model has no chunks, so `on_edit` can only be \"render-row\"",
            )
            .with_hint("remove `on_edit`")
            .offering([Action::CapRenders]));
    }
    for (table, members) in [("item", Some(&file.item)), ("again", file.again.as_ref())] {
        if file.target.model.is_some() && members.is_some_and(|it| it.contains_key("model")) {
            let message = format!("[{table}] sets `model`, which comes from [target]");
            let error = places.error(&format!("{table}.model"), message);
            return Err(error.with_hint(format!("remove it from [{table}]")));
        }
    }
    Ok(())
}

fn spending_limit(table: &file::BudgetTable, places: &Places) -> Result<Option<SpendingLimit>> {
    let Some(usd) = &table.usd else {
        // Whoever wrote such a table believes that spending is bounded.
        if table.replacements.is_none() || table.per.is_some() || table.shared.is_some() {
            let error = places.error("budget", "[budget] has no `usd`, so it bounds no spending");
            return Err(error.with_hint("add the amount, as in usd = \"500\""));
        }
        return Ok(None);
    };
    if table
        .shared
        .as_deref()
        .is_some_and(|it| check_name(it).is_err())
    {
        let error = places.error(
            "budget.shared",
            "`shared` must be 1 to 64 of A-Z a-z 0-9 . _ -",
        );
        return Err(error.with_hint("write it like shared = \"marketing\""));
    }
    Ok(Some(SpendingLimit {
        usd: dollars(usd, "budget.usd", places)?,
        is_monthly: table.per.is_some(),
        shared: table.shared.clone(),
    }))
}

fn dollars(amount: &Value, setting: &str, places: &Places) -> Result<Usd> {
    let text = amount
        .as_str()
        .map_or_else(|| amount.to_string(), str::to_owned);
    let name = setting.rsplit('.').next().unwrap_or(setting);
    text.parse().map_err(|_| {
        places
            .error(setting, format!("`{text:.40}` is not an amount of dollars"))
            .with_hint(format!(
                "write it like {name} = \"0.40\", with a point and up to six decimals"
            ))
    })
}

fn replay_window(settings: &file::Target, places: &Places) -> Result<Duration> {
    let Some(text) = &settings.replay_window else {
        return Ok(REPLAY_WINDOW);
    };
    // To humantime a capital M is months, and doubts that old are what the window is there to stop.
    humantime::parse_duration(&text.to_lowercase()).map_err(|_| {
        places
            .error(
                "target.replay_window",
                format!("`{text:.40}` is not a length of time"),
            )
            .with_hint("write a number and its unit, like \"30m\", \"24h\" or \"7d\"")
    })
}

fn notes(target: &Target, places: &Places) -> Vec<String> {
    let (idle, kind): (&[&str], _) = match target {
        Target::Format { .. } => (&["target.router", "target.route"], "a Format"),
        Target::Job { .. } => (&FORMAT_ONLY, "a model"),
    };
    let idle = idle.iter().map(|setting| {
        (
            setting.to_string(),
            format!("`{setting}` has no effect on {kind}."),
        )
    });
    let strays = STRAYS.iter().map(|(name, table)| {
        let note = format!(
            "`{name}` is under [item], so it is sent with every row. As a setting it belongs under [{table}]."
        );
        (format!("item.{name}"), note)
    });
    idle.chain(strays)
        .filter(|(setting, _)| places.line(setting).is_some())
        .map(|(setting, note)| places.tell(&setting, note))
        .collect()
}

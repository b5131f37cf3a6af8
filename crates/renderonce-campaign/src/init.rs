//! Writing a first campaign for a catalog.

mod suggest;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use renderonce_base::system::folder_of;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_catalog::{Catalog, Source};
use serde::Serialize;

pub use self::suggest::title_column;
use self::suggest::{Suggestion, suggest};
use self::text::PLACEHOLDER;
use super::check::{NAME_CHARS_MAX, fits_name, format_fault, model_fault};
use super::document::is_toml;
use super::feed::Feed;
use super::{Campaign, FILE_NAME, bad_campaign, bad_catalog};

/// What a file's name may end in, to be left out of the campaign's name or kept for a feed's copy.
const EXTENSIONS: [&str; 11] = [
    "csv", "tsv", "txt", "json", "jsonl", "xml", "xlsx", "xls", "ods", "gz", "zip",
];

/// What [`Campaign::init`] is told rather than left to choose.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitOptions {
    /// The columns that tell rows apart.
    pub id: Vec<String>,
    /// Whether each variant is rendered, and not each product.
    pub variants: bool,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8.
    pub encoding: Option<String>,
    /// The member of a JSON object that holds the rows, or the XML element that is a row.
    pub rows: Option<String>,
    /// The column of the title. A nested value is written `variants[0].title`.
    pub title: Option<String>,
    /// The column of the price.
    pub price: Option<String>,
    /// The column of the picture: of URLs, or of files in the campaign's folder.
    pub image: Option<String>,
    /// The Format. With neither this nor `model`, a placeholder is written.
    pub format: Option<String>,
    /// The model, in place of a Format.
    pub model: Option<String>,
    /// The names of other campaigns in the ledger that this one will use.
    pub taken_names: Vec<String>,
}

/// What [`Campaign::init`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Initialized {
    /// The campaign file.
    pub path: PathBuf,
    /// The campaign's name.
    pub name: String,
    /// The columns that tell rows apart.
    pub id: Vec<String>,
    /// How many rows `where` keeps.
    pub rows: usize,
    /// How many renders the valid rows need. Rows with one item share one.
    pub renders: usize,
    /// The id of the first valid row.
    pub first_id: Option<String>,
    /// What would be sent for that row.
    pub first_item: Option<serde_json::Value>,
    /// What was chosen and why, one sentence each.
    pub reasons: Vec<String>,
}

impl Campaign {
    /// Writes a commented campaign that fits `catalog` and plans as it stands.
    ///
    /// `catalog` is a file, or a feed's URL, of which a copy is put beside the campaign.
    /// `path` is a `.toml` file, or the folder for a `renderonce.toml`. No file is overwritten.
    pub fn init(
        catalog: impl AsRef<Path>,
        path: impl AsRef<Path>,
        options: &InitOptions,
    ) -> Result<Initialized> {
        let (catalog, path) = (catalog.as_ref(), path.as_ref());
        let is_file = path.is_file() || (is_toml(path) && !path.is_dir());
        let path = if is_file {
            path.to_owned()
        } else {
            path.join(FILE_NAME)
        };
        // Said before a long read of the catalog. `create` is what makes sure.
        if path.exists() {
            return Err(exists(&path));
        }
        check_target(options)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let (name, catalog, mut suggestion) =
            match catalog.to_str().filter(|text| text.contains("://")) {
                Some(url) => from_feed(url, folder, options)?,
                None => {
                    let suggestion = advise(Path::new(""), catalog, options)?;
                    fs_err::create_dir_all(folder).map_err(Error::file)?;
                    (name_for(catalog), seen_from(folder, catalog)?, suggestion)
                }
            };
        let name = unused_name(&path, name, options, &mut suggestion.reasons);
        explain_target(&mut suggestion, options);
        let text = text::campaign(&name, &catalog, &suggestion, options);
        let campaign = Self::parse(&text, &path)?;
        let rows = campaign.reader.read().map_err(unreadable)?;
        let valid = (0..rows.len())
            .map(|row| rows.row(row))
            .filter(|row| row.is_valid());
        let renders = valid
            .clone()
            .map(|row| row.fingerprint())
            .collect::<HashSet<_>>()
            .len();
        let first = valid.clone().next();
        suggestion.reasons.extend(remarks(&rows, renders));
        create(&path, &text)?;
        Ok(Initialized {
            path,
            name,
            id: suggestion.source.id,
            rows: rows.len(),
            renders,
            first_id: first.map(|row| row.id().to_owned()),
            first_item: first.and_then(|row| serde_json::from_str(row.item()).ok()),
            reasons: suggestion.reasons,
        })
    }
}

/// What is amiss with the rows as the campaign reads them.
fn remarks(rows: &Catalog, renders: usize) -> impl Iterator<Item = String> {
    let repeats = rows.by_id().len() - renders;
    let shared = (repeats > 0).then(|| {
        format!("{repeats} of the rows would send the same as another, and share its render.")
    });
    let invalid = rows.invalid().first().map(|first| {
        format!(
            "{} of the rows must be mended first; on line {}, {}.",
            rows.invalid().len(),
            first.line,
            first.message
        )
    });
    shared.into_iter().chain(invalid)
}

fn advise(folder: &Path, catalog: &Path, options: &InitOptions) -> Result<Suggestion> {
    let mut source = Source::new(catalog, &options.id);
    source.sheet.clone_from(&options.sheet);
    source.rows.clone_from(&options.rows);
    source.encoding.clone_from(&options.encoding);
    suggest(folder, &source, options).map_err(unreadable)
}

/// The campaign's name, the name of the feed's copy in `folder`, and what fits it.
fn from_feed(
    url: &str,
    folder: &Path,
    options: &InitOptions,
) -> Result<(String, String, Suggestion)> {
    let feed = Feed::new(url).map_err(|(cause, cure)| bad_campaign(cause).with_hint(cure))?;
    let fetched = feed.fetch(folder, None, &|| Ok(()))?;
    let copy = fetched.file;
    let temporary = copy
        .path()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let mut advice = advise(folder, temporary.as_ref(), options);
    // Only as a second choice, since many servers declare Latin-1 for whatever they send.
    if let Err(error) = &advice
        && error.actions().contains(&Action::NameEncoding)
        && options.encoding.is_none()
    {
        let options = InitOptions {
            encoding: fetched.charset,
            ..options.clone()
        };
        advice = advise(folder, temporary.as_ref(), &options).or(advice);
    }
    let mut suggestion = advice.map_err(|error| {
        let named = error.reworded(|text| text.replace(&temporary, &feed.name()));
        feed.unreadable(named)
    })?;

    // Neither name is taken from the URL's path, which may hold a token.
    let extension = feed
        .url()
        .path()
        .rsplit('.')
        .next()
        .filter(|end| EXTENSIONS.contains(end));
    let extension = extension.map_or(String::new(), |end| format!(".{end}"));
    let names = (2..).map(|number| format!("feed-{number}{extension}"));
    let mut names = [format!("feed{extension}")].into_iter().chain(names);
    let file = names
        .find(|name| !folder.join(name).exists())
        .unwrap_or_default();
    copy.persist_noclobber(folder.join(&file))
        .map_err(|cause| Error::file(cause.error))?;

    suggestion.source.url = Some(url.to_owned());
    suggestion.reasons.push(format!(
        "`plan` and `run` refresh {file} from the feed. Its whole address is in the campaign, so mind who reads that if it holds a token."
    ));
    let host = feed.url().host_str().unwrap_or_default();
    Ok((fit_name(host.trim_start_matches("www.")), file, suggestion))
}

fn explain_target(suggestion: &mut Suggestion, options: &InitOptions) {
    let reason = match (&options.model, &options.format) {
        (Some(_), _) if suggestion.title.is_none() => "The prompt is a first draft: write your own.".into(),
(Some(_), _) if suggestion.price.is_some() || suggestion.image.is_some() => {
            "The prompt is a first draft around `title`, and nothing else is sent: the comments under [item] show what to add.".into()
        }
        (Some(_), _) => "The prompt is a first draft around `title`: write your own.".into(),
        (None, None) => format!("The Format `{PLACEHOLDER}` is a placeholder that only the sandbox knows: put yours there."),
        (None, Some(_)) => return,
    };
    suggestion.reasons.push(reason);
}

fn check_target(options: &InitOptions) -> Result<()> {
    let fault = match (&options.format, &options.model) {
        (Some(_), Some(_)) => Some((
            "a campaign has one target".into(),
            "name a Format or a model",
        )),
        (Some(format), None) => format_fault(format),
        (None, Some(model)) => model_fault(model),
        (None, None) => None,
    };
    fault.map_or(Ok(()), |(cause, cure)| {
        Err(bad_campaign(cause).with_hint(cure))
    })
}

/// The catalog's own cures name settings, of a file that is not written yet.
fn unreadable(cause: renderonce_catalog::Error) -> Error {
    let error = bad_catalog(&cause, &cause);
    match cause.setting() {
        Some("catalog.path") => error.with_hint("name the catalog's file, as in products.csv"),
        Some("catalog.encoding") => error
            .with_hint("save it as \"CSV UTF-8\", or say what it is")
            .offering([Action::NameEncoding]),
        Some("catalog.rows") => error
            .with_hint("say which JSON member or XML element holds the rows")
            .offering([Action::NameRows]),
        Some("catalog.quotes") => error.with_hint(
            "mend the quote on that line: inside a quoted cell, a quote is written twice",
        ),
        _ => error,
    }
}

fn exists(path: &Path) -> Error {
    Error::new(
        ErrorKind::Input,
        "campaign_exists",
        format!("{} is already there, and is left as it is", path.display()),
    )
    .with_hint("edit it, or write another with `-c PATH`")
}

fn create(path: &Path, text: &str) -> Result<()> {
    fs_err::File::create_new(path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => exists(path),
            _ => Error::file(cause),
        })
}

fn name_for(catalog: &Path) -> String {
    let stem = Path::new(catalog.file_stem().unwrap_or_default());
    // `products.csv.gz` has two.
    let has_another = stem.extension().is_some_and(|end| {
        EXTENSIONS
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    });
    let stem = if has_another {
        stem.with_extension("")
    } else {
        stem.to_owned()
    };
    fit_name(&stem.to_string_lossy())
}

/// Two campaigns of one name in a ledger would be one, and those in one folder share a ledger.
fn unused_name(
    path: &Path,
    name: String,
    options: &InitOptions,
    reasons: &mut Vec<String>,
) -> String {
    let files = std::fs::read_dir(folder_of(path)).into_iter().flatten();
    let files = files.flatten().map(|file| file.path());
    let others = files.filter(|file| is_toml(file)).flat_map(Campaign::load);
    let beside: Vec<String> = others.map(|other| other.name).collect();
    let numbered = (2..).map(|number| format!("{name:.0$}-{number}", NAME_CHARS_MAX - 4));
    let mut names = std::iter::once(name.clone()).chain(numbered);
    let is_unused = |it: &String| !beside.contains(it) && !options.taken_names.contains(it);
    let unused = names.find(is_unused).unwrap_or_default();
    if unused != name && !beside.contains(&name) {
        reasons.push(format!(
            "The ledger has a campaign `{name}` already, so this one is `{unused}`. If they are the same, give it that name to keep its renders."
        ));
    }
    unused
}

fn fit_name(text: &str) -> String {
    let stem = text.to_lowercase();
    let words: Vec<&str> = stem
        .split(|c| c == '-' || !fits_name(c))
        .filter(|word| !word.is_empty())
        .collect();
    match words.is_empty() {
        true => "campaign".to_owned(),
        false => format!("{:.NAME_CHARS_MAX$}", words.join("-")),
    }
}

/// The catalog's path as the campaign file must give it.
fn seen_from(folder: &Path, catalog: &Path) -> Result<String> {
    // The file itself may be a link, such as `latest.csv`, that is meant to be followed each time.
    let real =
        |folder: &Path| fs_err::canonicalize(Path::new(".").join(folder)).map_err(Error::file);
    let target = real(catalog.parent().unwrap_or(Path::new("")))?
        .join(catalog.file_name().unwrap_or_default());
    let path = pathdiff::diff_paths(target, real(folder)?)
        .filter(|relative| catalog.is_relative() || !relative.starts_with(".."))
        .unwrap_or_else(|| catalog.to_owned());
    let text = path.to_str().ok_or_else(|| {
        bad_campaign(format!("the name {} is not UTF-8", path.display()))
            .with_hint("rename the catalog")
    })?;
    Ok(text.replace(std::path::MAIN_SEPARATOR, "/"))
}

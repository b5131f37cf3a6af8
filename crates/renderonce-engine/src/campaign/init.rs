//! Writing a first campaign for a catalog.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use renderonce_catalog::{Source, Suggestion, suggest};
use serde::Serialize;

use super::check::{
    CONCURRENCY, NAME_CHARS_MAX, OPEN_QUEUES, fits_name, format_fault, model_fault,
};
use super::document::is_toml;
use super::{Campaign, FILE_NAME, bad_campaign, bad_catalog};
use crate::error::{Action, Error, ErrorKind, Result};

const PLACEHOLDER: &str = "your-handle/your-format";
const COLUMNS_SHOWN: usize = 100;
const WIDTH: usize = 80;

/// What [`Campaign::init`] is told rather than left to choose.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitOptions {
    /// The columns that tell rows apart.
    pub id: Vec<String>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8.
    pub encoding: Option<String>,
    /// The Format. With neither this nor `model`, a placeholder is written.
    pub format: Option<String>,
    /// The model, in place of a Format.
    pub model: Option<String>,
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
    /// What was chosen and why, one sentence each.
    pub reasons: Vec<String>,
}

impl Campaign {
    /// Writes a commented campaign that fits `catalog` and plans as it stands.
    ///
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
        let mut source = Source::new(catalog, &options.id);
        source.sheet.clone_from(&options.sheet);
        source.encoding.clone_from(&options.encoding);
        let mut suggestion = suggest(&source).map_err(unreadable)?;
        if options.model.is_some() {
            // A model's item has only a prompt, so the other members' reasons would mislead.
            let is_unused = |reason: &str| {
                ["`price`", "`image_url`"]
                    .iter()
                    .any(|member| reason.starts_with(member))
            };
            suggestion.reasons.retain(|reason| !is_unused(reason));
            suggestion
                .reasons
                .push("The prompt is a first draft around `title`: write your own.".into());
        } else if options.format.is_none() {
            suggestion.reasons.push(format!(
                "The Format `{PLACEHOLDER}` is a placeholder that only the sandbox knows: put yours there."
            ));
        }

        let folder = path.parent().unwrap_or(Path::new(""));
        fs_err::create_dir_all(folder).map_err(Error::file)?;
        let name = name_for(catalog);
        let text = [
            heading(&name),
            catalog_table(
                &seen_from(folder, catalog)?,
                &suggestion,
                options.encoding.as_deref(),
            ),
            match &options.model {
                Some(model) => model_tables(model, &suggestion),
                None => format_tables(
                    options.format.as_deref().unwrap_or(PLACEHOLDER),
                    &suggestion,
                ),
            },
            RESULTS.to_owned(),
        ]
        .join("\n");
        Self::parse(&text, &path)?;
        create(&path, &text)?;
        let Suggestion {
            id, rows, reasons, ..
        } = suggestion;
        Ok(Initialized {
            path,
            name,
            id,
            rows,
            reasons,
        })
    }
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
    let stem = catalog
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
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

/// A TOML string on one line, so that it can also stand in a comment.
fn quoted(text: &str) -> String {
    // JSON's escapes are TOML's too, but for DEL, which only TOML must escape.
    serde_json::Value::from(text)
        .to_string()
        .replace('\x7f', "\\u007f")
}

fn heading(name: &str) -> String {
    format!(
        "# A renderonce campaign. `renderonce plan` shows what it would pay for, and
# `renderonce run --sandbox` tries it for free.

# The prefix of every key. Under another name, every row is rendered again.
name = {}
",
        quoted(name)
    )
}

fn catalog_table(path: &str, suggestion: &Suggestion, encoding: Option<&str>) -> String {
    let id = match suggestion.id.as_slice() {
        [one] => quoted(one),
        several => format!(
            "[{}]",
            several
                .iter()
                .map(|name| quoted(name))
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    let mut text = format!("[catalog]\npath = {}\n", quoted(path));
    if let Some(encoding) = encoding {
        text += &format!("encoding = {}\n", quoted(encoding));
    }
    if let Some(sheet) = &suggestion.sheet {
        text += &format!("sheet = {}\n", quoted(sheet));
    }
    text += &format!("# What tells the rows apart.\nid = {id}\n");
    if let Some(parent) = &suggestion.parent {
        text += "# Rows with one value here are a family: `parent` is its first row.\n";
        text += &format!("parent = {}\n", quoted(parent));
    }
    text += "# Only the rows for which this is true are rendered.\n";
    match &suggestion.filter {
        Some(filter) => text + &format!("where = {}\n", quoted(filter)),
        None => text + "# where = \"status == 'active'\"\n",
    }
}

fn format_tables(format: &str, suggestion: &Suggestion) -> String {
    let members: String = suggestion
        .members
        .iter()
        .map(|(member, template)| format!("input.{member} = {}\n", quoted(template)))
        .collect();
    format!(
        "[target]
# The Format's handle and slug.
format = {}
# How many items of a queue render at once, and how many queues run at once.
concurrency = {CONCURRENCY}
open_queues = {OPEN_QUEUES}
# A render's price, for the plan and for --max-usd.
# price_usd = \"0.40\"

{}# Name the members under `input` as your Format expects them.
[item]
{members}
[chunks]
# After an edit, \"render-row\" renders that row, \"render-chunk\" renders its
# whole chunk, and \"conflict\" refuses.
on_edit = \"render-row\"
",
        quoted(format),
        item_comment(suggestion)
    )
}

fn model_tables(model: &str, suggestion: &Suggestion) -> String {
    let template = |name: &str| {
        suggestion
            .members
            .iter()
            .find(|(member, _)| member == name)
            .map(|(_, template)| template)
    };
    let title = template("title").map_or("", String::as_str);
    let mut text = format!(
        "[target]\n# One job is sent for each item.\nmodel = {}\n\n{}[item]\nprompt = {}\n# aspect_ratio = \"1:1\"\n",
        quoted(model),
        item_comment(suggestion),
        quoted(&format!("A studio shot of {title}, on a plain background"))
    );
    if let Some(image) = template("image_url") {
        let image = quoted(&image.replace(" | optional", ""));
        text += &format!(
            "# The product's own photo, for an image model and for a video model:\n# image_urls = [{image}]\n# image_url = {image}\n"
        );
    }
    text
}

fn item_comment(suggestion: &Suggestion) -> String {
    let mut text = "# Exactly what is sent for a row. A row is rendered again when this changes for
# it, and only then. Every string is a template, which can use these columns:\n#  "
        .to_owned();
    let more = suggestion.columns.len().checked_sub(COLUMNS_SHOWN + 1);
    let columns = suggestion
        .columns
        .iter()
        .take(COLUMNS_SHOWN)
        .map(|column| column.replace(char::is_control, " "));
    let mut width = 3;
    for column in columns.chain(more.map(|more| format!("(and {} more)", more + 1))) {
        let needed = 1 + column.chars().count();
        if width > 3 && width + needed > WIDTH {
            text += "\n#  ";
            width = 3;
        }
        text += &format!(" {column}");
        width += needed;
    }
    text + "\n"
}

const RESULTS: &str = "[results]
# The media, and the page on which to review them.
dir = \"out\"
download = true
";

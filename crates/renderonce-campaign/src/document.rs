//! From the bytes of a campaign file to its settings as JSON, each with its line.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;

use renderonce_base::{Action, Error, ErrorKind, Result};
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{bad_campaign, bad_catalog};

/// Room for the largest item, and a quick refusal of a catalog that was named by mistake.
const FILE_BYTES_MAX: u64 = 4 << 20;
const WRONG_FILE: &str = "a campaign is a TOML file, and a catalog needs one written for it";

/// Where each setting stands in the file.
pub(super) struct Places {
    file: String,
    /// The offset of each line feed.
    line_ends: Vec<usize>,
    /// By dotted name, as in `item.input.images[0]`.
    offsets: HashMap<String, usize>,
}

impl Places {
    pub(super) fn line(&self, setting: &str) -> Option<usize> {
        Some(self.line_at(*self.offsets.get(setting)?))
    }

    /// `message`, after the file and the line of `setting` if it has one.
    pub(super) fn tell(&self, setting: &str, message: impl Display) -> String {
        match self.line(setting) {
            Some(line) => format!("{}, line {line}: {message}", self.file),
            None => format!("{}: {message}", self.file),
        }
    }

    pub(super) fn error(&self, setting: &str, message: impl Display) -> Error {
        bad_campaign(self.tell(setting, message))
    }

    pub(super) fn catalog_error(&self, error: &renderonce_catalog::Error) -> Error {
        match error
            .setting()
            .filter(|setting| self.line(setting).is_some())
        {
            Some(setting) => bad_catalog(self.tell(setting, error), error),
            None => bad_catalog(error, error),
        }
    }

    fn line_at(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }
}

pub(super) fn read(path: &Path) -> Result<String> {
    let file = path.display();
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|opened| opened.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::new(
                ErrorKind::Input,
                "no_campaign",
                format!("there is no campaign at {file}"),
            )
            .with_hint("a campaign file says what to render")
            .offering([Action::Init]),
            _ => bad_campaign(format!("cannot read {file}: {cause}")),
        })?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        let message = format!("{file} is larger than the limit of 4 MiB for a campaign");
        return Err(bad_campaign(message)
            .with_hint(WRONG_FILE)
            .offering([Action::Init]));
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged {
        let sound = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let line = 1 + sound.matches('\n').count();
        let hint = if is_toml(path) {
            "save the file as UTF-8"
        } else {
            WRONG_FILE
        };
        return Err(
            bad_campaign(format!("{file}, line {line}: the text is not UTF-8")).with_hint(hint),
        );
    }
    Ok(text.into_owned())
}

pub(super) fn parse(text: &str, path: &Path) -> Result<(Value, Places)> {
    // Line ends inside a string of several lines are part of the item, and so of every key.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut places = Places {
        file: path.display().to_string(),
        line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
        offsets: HashMap::new(),
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let line = places.line_at(error.span().map_or(0, |span| span.start));
        let hint = match is_toml(path) {
            true => syntax_hint(
                text.lines().nth(line - 1).unwrap_or_default(),
                error.message(),
            ),
            false => WRONG_FILE,
        };
        let cause = error.message();
        bad_campaign(format!(
            "{}, line {line}: this is not TOML: {cause}",
            places.file
        ))
        .with_hint(hint)
        .offering((!is_toml(path)).then_some(Action::Init))
    })?;
    let settings = Converter {
        text: &text,
        places: &mut places,
    }
    .table(table.get_ref(), "")?;
    Ok((settings, places))
}

/// The dotted name of a member of `table`.
pub(super) fn dotted(table: &str, name: &str) -> String {
    if table.is_empty() {
        name.to_owned()
    } else {
        format!("{table}.{name}")
    }
}

pub(super) fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

/// The line itself is never quoted, as someone may have put an API key on it.
fn syntax_hint(line: &str, cause: &str) -> &'static str {
    if cause.contains("duplicate") {
        "each setting and each [table] is written once: remove one of the two"
    } else if line.starts_with("```") {
        "remove the ``` lines that were pasted with the campaign"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "write straight quotes (\") in place of the curly ones"
    } else if line.contains('\\') {
        "write a path with / in place of \\, or put the text in single quotes"
    } else if !line.is_ascii() && line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "the line holds a no-break space or the like: type its spaces again"
    } else if line.matches('"').count() > 2 {
        "inside double quotes, write single ones, as in \"{{ brand | default('Acme') }}\""
    } else {
        "a setting is a name, = and a value, with text in quotes, as in input.title = \"{{ title }}\""
    }
}

struct Converter<'a> {
    text: &'a str,
    places: &'a mut Places,
}

impl Converter<'_> {
    fn table(&mut self, table: &DeTable<'_>, setting: &str) -> Result<Value> {
        let member = |(name, value): (&Spanned<_>, _)| {
            let (offset, name): (_, &std::borrow::Cow<'_, str>) =
                (name.span().start, name.get_ref());
            Ok((
                name.to_string(),
                self.value(value, &dotted(setting, name), offset)?,
            ))
        };
        table.iter().map(member).collect()
    }

    fn value(
        &mut self,
        value: &Spanned<DeValue<'_>>,
        setting: &str,
        offset: usize,
    ) -> Result<Value> {
        self.places.offsets.insert(setting.to_owned(), offset);
        let number = match value.get_ref() {
            DeValue::String(text) => return Ok(text.as_ref().into()),
            DeValue::Boolean(flag) => return Ok((*flag).into()),
            // JSON has no dates. As it was typed, no library's way of printing can change a key.
            DeValue::Datetime(_) => return Ok(self.text[value.span()].into()),
            DeValue::Table(table) => return self.table(table, setting),
            DeValue::Array(elements) => {
                let element = |(index, element): (usize, &Spanned<_>)| {
                    self.value(
                        element,
                        &format!("{setting}[{index}]"),
                        element.span().start,
                    )
                };
                return elements.iter().enumerate().map(element).collect();
            }
            DeValue::Integer(integer) => i128::from_str_radix(integer.as_str(), integer.radix())
                .ok()
                .and_then(Number::from_i128),
            DeValue::Float(float) => float.as_str().parse().ok().and_then(Number::from_f64),
        };
        number.map(Value::Number).ok_or_else(|| {
            let typed = &self.text[value.span()];
            self.places
                .error(
                    setting,
                    format!("`{setting}` is {typed:.40}, which JSON cannot hold exactly"),
                )
                .with_hint("write an ordinary number, or put it in quotes to send it as text")
        })
    }
}

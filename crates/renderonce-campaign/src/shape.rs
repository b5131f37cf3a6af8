//! From the settings to a [`File`]. serde finds a fault, and the JSON Schema gives the words for it.

use renderonce_base::{Error, Result};
use serde_json::{Map, Value};

use super::document::{Places, dotted};
use super::file::{self, File};
use super::nearest;

const ADDRESS: &str = "a campaign cannot set the service's address, so that a shared one cannot send an \
    API key elsewhere: set SUME_API_BASE_URL";

const FROM_ENVIRONMENT: &str = "a bucket's endpoint and credentials come from its usual environment variables, such as \
    AWS_ENDPOINT and AWS_ACCESS_KEY_ID: remove it";

/// Names that are no slip of the finger but a fair guess: the table, the guesses, and the cure.
#[rustfmt::skip]
const MEANT: [(&str, &str, &str); 16] = [
    ("", "feed feed_url", "a feed's address is `url` under [catalog]"),
    ("catalog", "file", "did you mean `path`?"),
    ("catalog", "feed", "did you mean `url`?"),
    ("catalog", "key primary_key", "did you mean `id`?"),
    ("catalog", "filter", "did you mean `where`?"),
    ("catalog", "separator", "did you mean `delimiter`?"),
    ("catalog", "decimal", "it belongs to the filter that reads a number, as in \"{{ price | number(decimal=',') }}\""),
    ("catalog", "token api_key", "a feed's token goes into its `url`, and Sume's API key into SUME_API_KEY"),
    ("catalog", "format", "the kind of file is told by its content: remove it. A Format goes under [target]"),
    ("results", "path", "did you mean `dir`?"),
    ("results", "format", "the kind of an export is told by its file's name, such as results.xlsx: remove it"),
    ("results", "name", "results are named by their row's id, and the names of published files are set by `name` under [publish]"),
    ("results", "url", "the address of published files is `url` under [publish]"),
    ("publish", "dir path bucket", "did you mean `to`?"),
    ("publish", "require", "did you mean `only`?"),
    ("publish", "endpoint region access_key access_key_id secret_key secret_access_key token", FROM_ENVIRONMENT),
];

/// These could be about anything, so one that stands in a table is seldom another table's gone astray.
const VAGUE: [&str; 6] = ["name", "url", "dir", "path", "only", "format"];

/// Settings of a channel that are more likely meant for the item, or for the catalog.
const OF_ANY_PICTURE: [&str; 4] = ["size", "quality", "background", "where"];

pub(super) fn read(settings: &Value, places: &Places) -> Result<File> {
    let root = &file::schema();
    let checker = Checker { root, places };
    // First, as a misplaced setting is also a missing one. serde knows no ranges.
    checker.names_and_ranges(settings, root, "")?;
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let (mut setting, mut schema) = (String::new(), root);
        for step in error.path() {
            let serde_path_to_error::Segment::Map { key } = step else {
                break;
            };
            let Some(inner) = member_schema(schema, key) else {
                break;
            };
            (setting, schema) = (dotted(&setting, key), inner);
        }
        let cause = error.inner().to_string();
        let Some(name) = cause.strip_prefix("missing field `") else {
            return checker.unfit(&setting, schema);
        };
        let name = name.trim_end_matches('`');
        let schema = &schema["properties"][name];
        let message = match setting.as_str() {
            "" if is_table(schema) => format!("there is no [{name}] table"),
            "" => format!("there is no `{name}` above the first table"),
            _ => format!("[{setting}] has no `{name}`"),
        };
        places
            .error(&setting, message)
            .with_hint(description(schema))
    })
}

struct Checker<'a> {
    root: &'a Value,
    places: &'a Places,
}

impl Checker<'_> {
    fn names_and_ranges(&self, table: &Value, schema: &Value, setting: &str) -> Result<()> {
        for (name, value) in table.as_object().into_iter().flatten() {
            let Some(inner) = member_schema(schema, name) else {
                return match schema["additionalProperties"] == false {
                    true => Err(self.unknown(setting, name, value, schema)),
                    false => Ok(()),
                };
            };
            let [least, most] = ["minimum", "maximum"].map(|end| inner[end].as_f64());
            if value
                .as_f64()
                .is_some_and(|it| Some(it) < least || it > most.unwrap_or(it))
            {
                return Err(self.unfit(&dotted(setting, name), inner));
            }
            self.names_and_ranges(value, inner, &dotted(setting, name))?;
        }
        Ok(())
    }

    fn unfit(&self, setting: &str, schema: &Value) -> Error {
        let message = format!("`{setting}` must be {}", expected(schema));
        self.places
            .error(setting, message)
            .with_hint(description(schema))
    }

    fn unknown(&self, table: &str, name: &str, value: &Value, schema: &Value) -> Error {
        let known = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let place = if table.is_empty() {
            String::new()
        } else {
            format!(" under [{table}]")
        };
        let plain = name.to_lowercase().replace('-', "_");
        let names: Vec<String> = known.clone().map(|name| format!("`{name}`")).collect();
        let names = names.join(", ");
        let homes = self.homes(table, name, value);
        // Only these two say where Sume is reached, or might be thought to.
        let is_about_sume = matches!(table, "" | "target");
        let hint = if let Some((.., cure)) = MEANT.iter().find(|(under, guesses, _)| {
            let is_here = *under == table || (*under == "publish" && table.starts_with("channel."));
            is_here && guesses.split(' ').any(|guess| guess == plain)
        }) {
            (*cure).to_owned()
        } else if known.clone().any(|known| *known == plain) {
            format!("did you mean `{plain}`?")
        } else if !homes.is_empty() {
            format!("move it {}", homes.join(" or "))
        } else if is_about_sume
            && ["url", "host", "origin", "endpoint"]
                .iter()
                .any(|word| plain.ends_with(word))
        {
            ADDRESS.to_owned()
        } else if plain.ends_with("api_key")
            || (is_about_sume && (plain.ends_with("key") || plain.ends_with("token")))
        {
            "a campaign holds no API key: remove it, and set SUME_API_KEY".to_owned()
        } else if let Some(nearest) = nearest(&plain, known.clone().map(String::as_str)) {
            format!("did you mean `{nearest}`?")
        } else if table == "target" {
            format!(
                "what is sent, such as a prompt, goes under [item]. The settings here are {names}"
            )
        } else {
            format!("the settings there are {names}")
        };
        let message = format!("there is no setting `{name:.60}`{place}");
        self.places
            .error(&dotted(table, name), message)
            .with_hint(hint)
    }

    /// Where a setting of exactly this name and value could belong, and is not written already.
    fn homes(&self, table: &str, name: &str, value: &Value) -> Vec<String> {
        let takes_such = |it: &Value| {
            texts(&it["type"]).any(|kind| (kind == "string") == value.is_string() && kind != "null")
        };
        let could_hold = |home: &str, schema: &Value| {
            let is_required = texts(&schema["required"]).any(|required| required == name);
            let setting = &schema["properties"][name];
            home != table
                && self.places.line(&dotted(home, name)).is_none()
                && (is_table(setting) || takes_such(setting))
                && (is_required || table.is_empty() || !VAGUE.contains(&name))
                && (home != "publish" || !OF_ANY_PICTURE.contains(&name))
        };
        let tables = self.root["properties"].as_object().into_iter().flatten();
        let top = self.root["properties"]
            .get(name)
            .filter(|_| could_hold("", self.root))
            .map(|schema| match is_table(schema) {
                true => format!("to a table of its own, [{name}]"),
                false => "to the top of the file, above the first table".to_owned(),
            });
        let under = tables.filter(|(home, schema)| could_hold(home, schema));
        top.into_iter()
            .chain(under.map(|(home, _)| format!("under [{home}]")))
            .collect()
    }
}

/// That of a known setting, or of any member of a table whose names are the user's, as in `[matrix]`.
fn member_schema<'a>(table: &'a Value, name: &str) -> Option<&'a Value> {
    let any = Some(&table["additionalProperties"]).filter(|schema| schema.is_object());
    table["properties"].get(name).or(any)
}

/// A schema's text, or each text of its list.
fn texts(value: &Value) -> impl Iterator<Item = &str> {
    let list = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str)
}

fn is_table(schema: &Value) -> bool {
    texts(&schema["type"]).any(|kind| kind == "object")
}

fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn expected(schema: &Value) -> String {
    let mut forms: Vec<String> = texts(&schema["enum"])
        .map(|choice| format!("{choice:?}"))
        .collect();
    if forms.is_empty() {
        forms.extend(texts(&schema["type"]).filter_map(|kind| {
            Some(match (kind, schema.get("maximum")) {
                ("string", _) => "text in quotes".to_owned(),
                ("boolean", _) => "true or false, without quotes".to_owned(),
                ("number", _) => "a number".to_owned(),
                ("integer", Some(most)) => {
                    format!(
                        "a whole number from {} to {most}, without quotes",
                        schema["minimum"]
                    )
                }
                ("integer", None) => "a whole number from 1, without quotes".to_owned(),
                ("array", _) if schema["type"].is_array() => "a list of such texts".to_owned(),
                ("array", _) => "a list in brackets, of texts in quotes or numbers".to_owned(),
                ("object", _) => "a table".to_owned(),
                _ => return None,
            })
        }));
    }
    forms.join(" or ")
}

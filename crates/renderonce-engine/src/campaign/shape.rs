//! Holds the settings against the JSON Schema, so that an editor and the command agree, and a
//! fault is told in the file's own words.

use serde_json::{Map, Value};

use super::document::{Places, dotted};
use super::nearest;
use crate::error::{Error, Result};

pub(super) fn check(settings: &Value, schema: &Value, places: &Places) -> Result<()> {
    let checker = Checker {
        root: schema,
        places,
    };
    // A misspelt or misplaced setting is also a missing one, and the better thing to report.
    checker.value(settings, schema, "")?;
    checker.required(settings, schema, "")
}

struct Checker<'a> {
    root: &'a Value,
    places: &'a Places,
}

impl Checker<'_> {
    fn value(&self, value: &Value, schema: &Value, setting: &str) -> Result<()> {
        if !admits(schema, value) {
            let message = format!("`{setting}` must be {}", expected(schema));
            return Err(self
                .places
                .error(setting, message)
                .with_hint(description(schema)));
        }
        if schema["properties"].is_object() || schema["additionalProperties"].is_object() {
            for (name, member) in value.as_object().into_iter().flatten() {
                let member_schema = member_schema(schema, name)
                    .ok_or_else(|| self.unknown(setting, name, schema))?;
                self.value(member, member_schema, &dotted(setting, name))?;
            }
        }
        Ok(())
    }

    fn required(&self, value: &Value, schema: &Value, setting: &str) -> Result<()> {
        for name in texts(&schema["required"]) {
            let schema = &schema["properties"][name];
            if value.get(name).is_none() {
                let message = match (setting, is_table(schema)) {
                    ("", true) => format!("there is no [{name}] table"),
                    ("", false) => format!("there is no `{name}` above the first table"),
                    _ => format!("[{setting}] has no `{name}`"),
                };
                return Err(self
                    .places
                    .error(setting, message)
                    .with_hint(description(schema)));
            }
        }
        for (name, member) in value.as_object().into_iter().flatten() {
            if let Some(schema) = member_schema(schema, name) {
                self.required(member, schema, &dotted(setting, name))?;
            }
        }
        Ok(())
    }

    fn unknown(&self, table: &str, name: &str, schema: &Value) -> Error {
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
        let hint = if let Some(home) = self.home(name) {
            format!("move it {home}")
        } else if ["url", "host", "origin", "endpoint"]
            .iter()
            .any(|word| plain.ends_with(word))
        {
            "a campaign cannot set the service's address, so that a shared one cannot send an \
             API key elsewhere: set SUME_API_BASE_URL"
                .to_owned()
        } else if plain.ends_with("key") || plain.ends_with("token") {
            "a campaign holds no API key: remove it, and set SUME_API_KEY".to_owned()
        } else if let Some(nearest) = nearest(&plain, known.clone().map(String::as_str)) {
            format!("did you mean `{nearest}`?")
        } else {
            let names: Vec<String> = known.map(|name| format!("`{name}`")).collect();
            format!("the settings there are {}", names.join(", "))
        };
        let message = format!("there is no setting `{name:.60}`{place}");
        self.places
            .error(&dotted(table, name), message)
            .with_hint(hint)
    }

    /// Where a setting of exactly this name belongs.
    fn home(&self, name: &str) -> Option<String> {
        let tables = self.root["properties"].as_object()?;
        if tables.contains_key(name) {
            return Some("to the top level, out of every other table".to_owned());
        }
        let (table, _) = tables
            .iter()
            .find(|(_, table)| table["properties"].get(name).is_some())?;
        Some(format!("under [{table}]"))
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

fn admits(schema: &Value, value: &Value) -> bool {
    let is_of = |kind| match (kind, value) {
        ("string", Value::String(_))
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_))
        | ("object", Value::Object(_)) => true,
        ("integer", _) => value.as_u64().is_some_and(|number| {
            Some(number) >= schema["minimum"].as_u64()
                && schema["maximum"].as_u64().is_none_or(|most| number <= most)
        }),
        ("array", Value::Array(elements)) => elements
            .iter()
            .all(|element| admits(&schema["items"], element)),
        _ => false,
    };
    texts(&schema["type"]).any(is_of)
        && schema["enum"]
            .as_array()
            .is_none_or(|choices| choices.contains(value))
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

//! Holds a body against a schema of the OpenAPI document: its members, their types and their choices.
//!
//! It is no validator. Lengths, ranges and patterns are left to the service, and an object that
//! lists its members is taken to have no others, because Sume refuses unknown ones.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::openapi::Document;
use crate::campaign::nearest;

/// A document can refer to itself, or branch without end.
const STEPS_MAX: u32 = 100_000;
const DEPTH_MAX: u32 = 200;

/// What is wrong with `body`, or `None` if the schema is too tangled to tell.
pub(super) fn faults(document: &Document, schema: &Value, body: &Value) -> Option<Vec<String>> {
    Walk {
        document,
        steps_left: STEPS_MAX,
    }
    .faults(vec![schema], Vec::new(), body, "", 0)
}

struct Walk<'a> {
    document: &'a Document,
    steps_left: u32,
}

/// A schema that a value must fit as it stands, or a list of which it must fit one.
#[derive(Clone, Copy)]
enum Part<'a> {
    Plain(&'a Value),
    OneOf(&'a [Value]),
}

impl<'a> Walk<'a> {
    /// `value` must fit all of `pending`, whose references are still to be followed, and of `parts`.
    fn faults(
        &mut self,
        mut pending: Vec<&'a Value>,
        mut parts: Vec<Part<'a>>,
        value: &Value,
        path: &str,
        depth: u32,
    ) -> Option<Vec<String>> {
        while let Some(schema) = pending.pop() {
            self.steps_left = self
                .steps_left
                .checked_sub(1)
                .filter(|_| depth < DEPTH_MAX)?;
            if schema.get("$ref").is_some() {
                pending.push(self.document.target(schema)?);
            }
            pending.extend(list(&schema["allOf"]));
            let choices = [list(&schema["anyOf"]), list(&schema["oneOf"])];
            parts.extend(
                choices
                    .into_iter()
                    .filter(|choices| !choices.is_empty())
                    .map(Part::OneOf),
            );
            parts.push(Part::Plain(schema));
        }

        let mut plain = Vec::new();
        for (at, part) in parts.iter().enumerate() {
            match *part {
                Part::Plain(schema) => plain.push(schema),
                Part::OneOf(choices) => {
                    let rest = [&parts[..at], &parts[at + 1..]].concat();
                    let tried = choices.iter().map(|choice| {
                        let faults =
                            self.faults(vec![choice], rest.clone(), value, path, depth + 1)?;
                        Some((self.is_for_another(choice, value), faults))
                    });
                    let tried: Vec<_> = tried.collect::<Option<_>>()?;
                    let best = tried
                        .into_iter()
                        .min_by_key(|(is_other, faults)| (*is_other, faults.len()));
                    return best.map(|(_, faults)| faults);
                }
            }
        }
        if let Some(fault) = plain.iter().find_map(|schema| misfit(schema, value)) {
            let subject = if path.is_empty() {
                "the body".to_owned()
            } else {
                format!("`{path}`")
            };
            return Some(vec![format!("{subject} must be {fault}")]);
        }
        match value {
            Value::Object(members) => self.object_faults(&plain, members, path, depth),
            Value::Array(elements) => {
                let schemas: Vec<_> = plain
                    .iter()
                    .filter_map(|schema| schema.get("items"))
                    .collect();
                let path = format!("{path}[]");
                let each = elements.iter().map(|element| {
                    self.faults(schemas.clone(), Vec::new(), element, &path, depth + 1)
                });
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            _ => Some(Vec::new()),
        }
    }

    /// A choice of another type, or for another model, misses by little and explains nothing.
    fn is_for_another(&self, choice: &Value, value: &Value) -> bool {
        let choice = self.document.target(choice).unwrap_or(choice);
        misfit(choice, value).is_some()
            || value
                .get("model")
                .is_some_and(|model| misfit(&choice["properties"]["model"], model).is_some())
    }

    fn object_faults(
        &mut self,
        schemas: &[&'a Value],
        members: &Map<String, Value>,
        path: &str,
        depth: u32,
    ) -> Option<Vec<String>> {
        let dotted = |name: &str| {
            if path.is_empty() {
                name.to_owned()
            } else {
                format!("{path}.{name}")
            }
        };
        let listed = || {
            schemas
                .iter()
                .filter_map(|schema| schema["properties"].as_object())
        };
        let known: BTreeSet<&str> = listed().flat_map(Map::keys).map(String::as_str).collect();
        let others = schemas
            .iter()
            .filter_map(|schema| schema.get("additionalProperties"));
        let is_open = known.is_empty() || others.into_iter().any(|others| others != false);
        let required: BTreeSet<&str> = schemas
            .iter()
            .flat_map(|schema| list(&schema["required"]))
            .filter_map(Value::as_str)
            .collect();

        let missing = required
            .into_iter()
            .filter(|name| !members.contains_key(*name));
        let mut faults: Vec<String> = missing
            .map(|name| format!("`{}` is required", dotted(name)))
            .collect();
        for (name, member) in members {
            if !is_open && !known.contains(name.as_str()) {
                let offer = nearest(name, known.iter().copied())
                    .map(|nearest| format!(": did you mean `{nearest}`?"));
                faults.push(format!(
                    "`{}` is not a known member{}",
                    dotted(name),
                    offer.unwrap_or_default()
                ));
            }
            let own = listed().filter_map(|listed| listed.get(name)).collect();
            faults.extend(self.faults(own, Vec::new(), member, &dotted(name), depth + 1)?);
        }
        Some(faults)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// What `value` must be, if it is not.
fn misfit(schema: &Value, value: &Value) -> Option<String> {
    if value.is_null() && schema["nullable"] == true {
        return None;
    }
    let kinds = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let kinds: Vec<&str> = kinds.iter().filter_map(Value::as_str).collect();
    let is_of = |kind: &&str| match *kind {
        "string" => value.is_string(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => true,
    };
    if !kinds.is_empty() && !kinds.iter().any(is_of) {
        return Some(format!("of type {}", kinds.join(" or ")));
    }
    let choices = schema
        .get("const")
        .map_or(list(&schema["enum"]), std::slice::from_ref);
    let is_it = |choice: &Value| {
        choice == value
            || choice
                .as_f64()
                .is_some_and(|number| Some(number) == value.as_f64())
    };
    (!choices.is_empty() && !choices.iter().any(is_it)).then(|| {
        let shown: Vec<String> = choices.iter().take(30).map(Value::to_string).collect();
        format!("one of {}", shown.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Document, faults};

    fn check(body: Value) -> Option<Vec<String>> {
        let name = |name: &str| json!({"$ref": format!("#/schemas/{name}")});
        let document = json!({"paths": {}, "schemas": {
            "Body": {"allOf": [name("Shared"), {"oneOf": [name("Still"), name("Clip")]}]},
            "Shared": {"required": ["prompt"], "properties": {
                "prompt": {"type": "string"},
                "meta": {"type": "object", "nullable": true},
                "loop": name("Loop"),
            }},
            "Still": {"properties": {"model": {"enum": ["still"]}, "quality": {"type": "string"}}},
            "Clip": {"properties": {
                "model": {"const": "clip"},
                "seconds": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            }},
            "Loop": {"anyOf": [name("Loop"), name("Loop")]},
        }});
        faults(
            &Document::parse(&document.to_string()).unwrap(),
            &name("Body"),
            &body,
        )
    }

    #[test]
    fn members_are_found_through_references_and_combinations() {
        for body in [
            json!({"model": "still", "prompt": "a", "quality": "low", "meta": {"any": 1}}),
            json!({"model": "clip", "prompt": "a", "seconds": 5, "meta": null}),
        ] {
            assert_eq!(check(body), Some(Vec::new()));
        }
    }

    #[test]
    fn faults_are_those_of_the_choice_for_this_model() {
        assert_eq!(
            check(json!({"model": "clip", "promt": "a", "quality": "low", "seconds": "5"}))
                .unwrap(),
            [
                "`prompt` is required",
                "`promt` is not a known member: did you mean `prompt`?",
                "`quality` is not a known member",
                "`seconds` must be of type integer",
            ]
        );
    }

    #[test]
    fn a_schema_without_end_is_given_up() {
        assert_eq!(
            check(json!({"model": "clip", "prompt": "a", "loop": 1})),
            None
        );
    }
}

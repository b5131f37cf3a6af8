//! The shape of a request's body. One table both checks a body and describes it in the OpenAPI
//! document, so the two cannot disagree.

use serde_json::{Map, Value, json};

use crate::wire::{Failure, field_error};
use Shape::{Any, Choice, Flag, List, Object, Text, Url, Whole};

#[derive(Debug)]
pub(crate) struct Body {
    pub(crate) required: &'static [&'static str],
    pub(crate) members: &'static [(&'static str, Shape)],
}

#[derive(Debug)]
pub(crate) enum Shape {
    Any,
    Flag,
    Text,
    Url,
    Object,
    Choice(&'static [&'static str]),
    Whole(u64, u64),
    /// From one entry to this many.
    List(&'static Shape, usize),
}

/// Members come out sorted, whichever features of `serde_json` the build has.
pub(crate) fn parse(body: &[u8]) -> Result<Value, Failure> {
    let mut value: Value = serde_json::from_slice(body).map_err(|error| {
        Failure::new(
            400,
            "bad_request",
            format!("The body is not JSON: {error}."),
        )
    })?;
    value.sort_all_objects();
    Ok(value)
}

impl Body {
    pub(crate) fn check(&self, body: &Value) -> Result<(), Failure> {
        let mut errors = Vec::new();
        Object.check(body, &[], &mut errors);
        if let Some(members) = body.as_object() {
            for name in self
                .required
                .iter()
                .filter(|name| !members.contains_key(**name))
            {
                errors.push(body_error(&[json!(name)], "is required"));
            }
            for (name, value) in members {
                match self.members.iter().find(|(known, _)| known == name) {
                    Some((_, shape)) => shape.check(value, &[json!(name)], &mut errors),
                    None => errors.push(body_error(&[json!(name)], "is not a known member")),
                }
            }
        }
        refuse_any(errors)
    }

    /// Checks only the members that hold URLs, and passes over all others.
    pub(crate) fn check_urls(&self, input: &Value) -> Result<(), Failure> {
        let mut errors = Vec::new();
        for (name, shape) in self.members {
            if let (Url | List(Url, _), Some(value)) = (shape, input.get(name)) {
                shape.check(value, &[json!("input"), json!(name)], &mut errors);
            }
        }
        refuse_any(errors)
    }

    pub(crate) fn schema(&self) -> Value {
        let member = |(name, shape): &(&str, Shape)| ((*name).to_owned(), shape.schema());
        let properties: Map<String, Value> = self.members.iter().map(member).collect();
        json!({
            "type": "object",
            "required": self.required,
            "properties": properties,
            "additionalProperties": false,
        })
    }
}

pub(crate) fn refuse_any(errors: Vec<Value>) -> Result<(), Failure> {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Failure::invalid(errors))
    }
}

pub(crate) fn body_error(inside: &[Value], message: &str) -> Value {
    field_error(&[&[json!("body")], inside].concat(), message)
}

impl Shape {
    fn check(&self, value: &Value, inside: &[Value], errors: &mut Vec<Value>) {
        if !self.admits(value) {
            errors.push(body_error(inside, &format!("must be {}", self.describe())));
        } else if let (List(shape, _), Some(entries)) = (self, value.as_array()) {
            for (index, entry) in entries.iter().enumerate() {
                shape.check(entry, &[inside, &[json!(index)]].concat(), errors);
            }
        }
    }

    fn admits(&self, value: &Value) -> bool {
        let text = value.as_str().unwrap_or_default();
        match self {
            Any => true,
            Flag => value.is_boolean(),
            Text => !text.is_empty(),
            Url => text.starts_with("https://") || text.starts_with("http://"),
            Object => value.is_object(),
            Choice(choices) => choices.contains(&text),
            Whole(least, most) => value
                .as_u64()
                .is_some_and(|n| (*least..=*most).contains(&n)),
            List(_, most) => value
                .as_array()
                .is_some_and(|list| (1..=*most).contains(&list.len())),
        }
    }

    fn describe(&self) -> String {
        match self {
            Any => "any JSON".to_owned(),
            Flag => "true or false".to_owned(),
            Text => "text that is not empty".to_owned(),
            Url => "a URL".to_owned(),
            Object => "an object".to_owned(),
            Choice(choices) => format!("one of {}", choices.join(", ")),
            Whole(least, most) => format!("a whole number from {least} to {most}"),
            List(_, most) => format!("a list of 1 to {most} entries"),
        }
    }

    fn schema(&self) -> Value {
        match self {
            Any => json!({}),
            Flag => json!({ "type": "boolean" }),
            Text => json!({ "type": "string", "minLength": 1 }),
            Url => json!({ "type": "string", "format": "uri" }),
            Object => json!({ "type": "object" }),
            Choice(choices) => json!({ "type": "string", "enum": choices }),
            Whole(least, most) => json!({ "type": "integer", "minimum": least, "maximum": most }),
            List(shape, most) => {
                json!({ "type": "array", "minItems": 1, "maxItems": most, "items": shape.schema() })
            }
        }
    }
}

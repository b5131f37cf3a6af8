//! The check `body`: what a run would send, against its schema in the OpenAPI document.

use std::collections::{BTreeMap, BTreeSet};

use boon::{Compiler, InstanceToken, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use renderonce_base::ErrorKind;
use renderonce_campaign::{Target, nearest};
use renderonce_catalog::{Catalog, Row};
use renderonce_run::service::target;
use serde_json::{Value, json};

use super::openapi::Document;
use super::{Check, Verdict};

/// Optional members differ from row to row, and so many rows show nearly all of them.
const ROWS_CHECKED_MAX: usize = 2000;
const FAULTS_SHOWN_MAX: usize = 10;

/// Rows from all over the catalog.
pub(super) fn sample(catalog: &Catalog) -> Vec<Row<'_>> {
    let rows = catalog.by_id();
    let step = rows.len().div_ceil(ROWS_CHECKED_MAX).max(1);
    let indexes = rows.iter().step_by(step);
    indexes.map(|&index| catalog.row(index as usize)).collect()
}

pub(super) fn examine(document: &Document, route: &str, target: &Target, rows: &[Row]) -> Check {
    let skipped = |reason| Check::new("body", Verdict::Skipped, reason);
    if rows.is_empty() {
        return skipped("no row has an item");
    }
    let Some(schema) = document.find("post", route).and_then(|it| it.body()) else {
        return skipped("the OpenAPI document does not describe it");
    };
    let validator = Validator::new(document, schema);
    let mut first_rows: BTreeMap<String, &str> = BTreeMap::new();
    for &row in rows {
        let item = target::before_upload(row).to_string();
        let body = target::json(&target::body(target, route, vec![item]));
        let Some(faults) = validator.as_ref().and_then(|it| it.faults(&body)) else {
            return skipped("its schema in the OpenAPI document cannot be followed");
        };
        for fault in faults {
            first_rows.entry(fault).or_insert(row.id());
        }
    }
    if first_rows.is_empty() {
        let tried = rows.len();
        let message = format!("its members fit the OpenAPI document. Rows tried: {tried}");
        return Check::new("body", Verdict::Ok, message);
    }
    let shown = first_rows.iter().take(FAULTS_SHOWN_MAX);
    let message = "its members do not fit the OpenAPI document";
    Check::failing("body", ErrorKind::Refused, message)
        .with_details(shown.map(|(fault, id)| format!("row `{id:.60}`: {fault}")))
        .with_hint("mend [item], or the cells that it uses")
}

struct Validator<'a> {
    schemas: Schemas,
    body: SchemaIndex,
    /// Sume refuses a member that a body does not list, whether or not the schema says so.
    names: Option<BTreeSet<&'a str>>,
}

impl<'a> Validator<'a> {
    /// `None` if `schema` is not valid, or refers to another document.
    fn new(document: &'a Document, schema: &'a Value) -> Option<Self> {
        const NAME: &str = "urn:openapi";
        let mut root = document.0.clone();
        root["allOf"] = json!([schema]);
        to_json_schema(&mut root);
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The default loader would read any file that a reference names.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.add_resource(NAME, root).ok()?;
        Some(Self {
            body: compiler.compile(NAME, &mut schemas).ok()?,
            schemas,
            names: document.shape([schema]).names(),
        })
    }

    /// `None` if the schema goes round in circles.
    fn faults(&self, body: &Value) -> Option<BTreeSet<String>> {
        let mut faults = BTreeSet::new();
        if let Err(error) = self.schemas.validate(body, self.body) {
            for cause in causes(&error) {
                faults.extend(self.words(cause)?);
            }
        }
        let members = body.as_object()?.keys();
        let is_unknown =
            |name: &&String| self.names.as_ref().is_some_and(|it| !it.contains(&***name));
        faults.extend(members.filter(is_unknown).map(|name| self.unknown(name)));
        Some(faults)
    }

    /// No sentence quotes the value, so the rows that share a fault give the same one.
    fn words(&self, error: &ValidationError) -> Option<Vec<String>> {
        use boon::ErrorKind as Kind;

        let path = path(error);
        let inside = |name: &str| format!("{path}.{name}").trim_start_matches('.').to_owned();
        let list = |values: &[Value]| Vec::from_iter(values.iter().take(30).map(Value::to_string));
        let demand = match &error.kind {
            Kind::RefCycle { .. } => return None,
            Kind::Required { want } => {
                let required = |name: &&str| format!("`{}` is required", inside(name));
                return Some(want.iter().map(required).collect());
            }
            Kind::AdditionalProperties { got } => {
                return Some(got.iter().map(|it| self.unknown(&inside(it))).collect());
            }
            Kind::Type { want, .. } => {
                let kinds = Vec::from_iter(want.iter().map(|kind| kind.to_string()));
                format!("must be of type {}", kinds.join(" or "))
            }
            Kind::Enum { want } => format!("must be one of {}", list(want).join(", ")),
            Kind::Const { want } => format!("must be {want}"),
            other => {
                let sentence = other.to_string();
                let rule = sentence.split(" but got").next().unwrap_or_default();
                format!("breaks a rule: {}", rule.trim_end_matches(','))
            }
        };
        Some(vec![match path.is_empty() {
            true => format!("the body {demand}"),
            false => format!("`{path}` {demand}"),
        }])
    }

    fn unknown(&self, member: &str) -> String {
        // Only the body's own members are known, and not those of an object inside it.
        let names = self
            .names
            .iter()
            .filter(|_| !member.contains('.'))
            .flatten();
        let offer = nearest(member, names.copied().filter(|name| *name != member));
        let offer = offer.map(|name| format!(": did you mean `{name}`?"));
        format!(
            "`{member}` is not a known member{}",
            offer.unwrap_or_default()
        )
    }
}

/// The errors that explain `error`. Of a choice between schemas, the closest one explains it: one
/// of another type, or for another model, may miss by less and yet says nothing.
fn causes<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Vec<&'e ValidationError<'s, 'v>> {
    use boon::ErrorKind::{AnyOf, OneOf, Type};

    let is_beside_the_point = |cause: &&ValidationError| match cause.kind {
        Type { .. } => path(cause) == path(error),
        _ => path(cause) == "model",
    };
    let distance = |it: &Vec<&ValidationError>| (it.iter().any(is_beside_the_point), it.len());
    let each = error.causes.iter().map(causes);
    match error.kind {
        // The body fits several of the choices, and the service takes the first.
        OneOf(Some(_)) => Vec::new(),
        _ if error.causes.is_empty() => vec![error],
        AnyOf | OneOf(None) => each.min_by_key(distance).unwrap_or_default(),
        _ => each.flatten().collect(),
    }
}

/// Such as `items[].input`.
fn path(error: &ValidationError) -> String {
    let steps = error.instance_location.tokens.iter().map(|it| match it {
        InstanceToken::Prop(name) => format!(".{name}"),
        InstanceToken::Item(_) => "[]".to_owned(),
    });
    String::from_iter(steps).trim_start_matches('.').to_owned()
}

/// Rewrites what OpenAPI 3.0 says otherwise than JSON Schema. Patterns are left to the service, as
/// JavaScript's can do more than the validator's.
fn to_json_schema(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(to_json_schema),
        Value::Object(members) => {
            members.retain(|name, value| match name.as_str() {
                "exclusiveMinimum" | "exclusiveMaximum" => !value.is_boolean(),
                "pattern" => !value.is_string(),
                _ => true,
            });
            members.values_mut().for_each(to_json_schema);
            if value["nullable"] == true {
                *value = json!({"anyOf": [value.take(), {"type": "null"}]});
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(name: &str) -> Value {
        json!({"$ref": format!("#/schemas/{name}")})
    }

    fn faults(schema: &Value, body: Value) -> Option<Vec<String>> {
        let document = Document(json!({"paths": {}, "schemas": {
            "Body": {"allOf": [name("Shared"), {"oneOf": [name("Still"), name("Clip")]}]},
            "Shared": {"required": ["prompt"], "properties": {
                "prompt": {"type": "string", "maxLength": 9, "pattern": "^(?!x)"},
                "meta": {"type": "object", "nullable": true},
                "loop": name("Loop"),
            }},
            "Still": {"properties": {"model": {"enum": ["still"]}, "quality": {"type": "string"}}},
            "Clip": {"properties": {
                "model": {"const": "clip"},
                "speed": {"minimum": 0, "exclusiveMinimum": true},
                "seconds": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
                "voice": {"nullable": true, "properties": {"id": {}}, "additionalProperties": false},
            }},
            "Loop": {"anyOf": [name("Loop"), name("Loop")]},
        }}));
        let faults = Validator::new(&document, schema)?.faults(&body)?;
        Some(Vec::from_iter(faults))
    }

    #[test]
    fn members_are_found_through_references_and_combinations() {
        for body in [
            json!({"model": "still", "prompt": "a", "quality": "low", "meta": {"any": 1}}),
            json!({"model": "clip", "prompt": "a", "seconds": 5, "meta": null, "speed": 1}),
        ] {
            assert_eq!(faults(&name("Body"), body), Some(Vec::new()));
        }
    }

    #[test]
    fn faults_are_those_of_the_choice_for_this_model() {
        let body = json!({"model": "clip", "promt": "a", "seconds": "5", "voice": {"x": 1}});
        assert_eq!(
            faults(&name("Body"), body).unwrap(),
            [
                "`prompt` is required",
                "`promt` is not a known member: did you mean `prompt`?",
                "`seconds` must be of type integer",
                "`voice.x` is not a known member",
            ]
        );
        let body = json!({"model": "still", "prompt": "far too long"});
        assert_eq!(
            faults(&name("Body"), body).unwrap(),
            ["`prompt` breaks a rule: length must be <=9"]
        );
    }

    #[test]
    fn a_schema_without_end_or_in_another_file_is_given_up() {
        let body = json!({"model": "clip", "prompt": "a", "loop": 1});
        assert_eq!(faults(&name("Body"), body.clone()), None);

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        let url = url::Url::from_file_path(file.path()).unwrap();
        assert_eq!(faults(&json!({"$ref": url.as_str()}), body), None);
    }
}

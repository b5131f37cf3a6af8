//! The service's OpenAPI document: its calls, and the shapes of their bodies and replies.

use std::collections::BTreeSet;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_run::service::Api;
use renderonce_sume::{account, read};
use serde_json::Value;

/// A document that has `paths`.
pub(super) struct Document(pub(super) Value);

/// One method of one path.
pub(super) struct Operation<'a> {
    /// With `{}` for each parameter, whatever its name.
    pub(super) path: String,
    document: &'a Document,
    definition: &'a Value,
}

/// Every schema that may describe one value, with references and combinations opened.
pub(super) struct Shape<'a> {
    document: &'a Document,
    schemas: Vec<&'a Value>,
}

impl Document {
    pub(super) fn fetch(api: &mut Api<'_>) -> Result<Self> {
        let outcome = api.call(account::openapi());
        let cause = match (read(&outcome, |_| Some(())), outcome) {
            (Ok(()), Ok(reply)) => match serde_json::from_str::<Value>(reply.body()) {
                Ok(root) if root["paths"].is_object() => return Ok(Self(root)),
                _ => "the reply is no such document".to_owned(),
            },
            (Err(fault), _) => fault.to_string(),
            (_, Err(failure)) => failure.to_string(),
        };
        let message = format!("cannot read the service's OpenAPI document: {cause}");
        Err(Error::new(ErrorKind::Service, "openapi", message).with_hint(super::NETWORK_CURE))
    }

    /// `method` is in lower case.
    pub(super) fn operations(&self, method: &str) -> impl Iterator<Item = Operation<'_>> {
        let server = self.0["servers"][0]["url"].as_str().unwrap_or_default();
        let has_base = server.trim_end_matches('/').ends_with("/v1");
        let paths = self.0["paths"].as_object().into_iter().flatten();
        paths.filter_map(move |(path, item)| {
            let lacks_base = has_base && !path.starts_with("/v1/");
            Some(Operation {
                path: unnamed(&format!("{}{path}", if lacks_base { "/v1" } else { "" })),
                document: self,
                definition: self.follow(item).get(method)?,
            })
        })
    }

    /// The operation that serves `path`. As in OpenAPI, one that spells a segment out comes before
    /// one that has a parameter there.
    pub(super) fn find(&self, method: &str, path: &str) -> Option<Operation<'_>> {
        let path = unnamed(path);
        let serves = |operation: &Operation<'_>| {
            let [theirs, ours] = [&operation.path, &path].map(|path| path.split('/'));
            let fits = |(their, our)| their == our || their == "{}";
            theirs.clone().count() == ours.clone().count() && theirs.zip(ours).all(fits)
        };
        let found = self.operations(method).filter(serves);
        found.min_by_key(|operation| operation.path.matches("{}").count())
    }

    pub(super) fn shape<'a>(&'a self, schemas: impl IntoIterator<Item = &'a Value>) -> Shape<'a> {
        let (mut pending, mut schemas) = (Vec::from_iter(schemas), Vec::new());
        // A schema can refer to itself.
        let mut seen = BTreeSet::new();
        while let Some(schema) = pending.pop() {
            if seen.insert(std::ptr::from_ref(schema)) {
                pending.push(self.follow(schema));
                let parts = ["allOf", "anyOf", "oneOf"].map(|word| schema[word].as_array());
                pending.extend(parts.into_iter().flatten().flatten());
                schemas.push(schema);
            }
        }
        Shape {
            document: self,
            schemas,
        }
    }

    /// What the `$ref` of `value` names, or else `value`. Another document is never fetched.
    fn follow<'a>(&'a self, value: &'a Value) -> &'a Value {
        let pointer = value["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
        pointer.and_then(|it| self.0.pointer(it)).unwrap_or(value)
    }

    /// The JSON schema of a request's body or of a reply.
    fn schema_of<'a>(&'a self, message: &'a Value) -> Option<&'a Value> {
        let content = self.follow(message)["content"].as_object()?;
        let (_, json) = content.iter().find(|(kind, _)| kind.contains("json"))?;
        json.get("schema")
    }
}

impl<'a> Operation<'a> {
    pub(super) fn body(&self) -> Option<&'a Value> {
        self.document.schema_of(&self.definition["requestBody"])
    }

    /// The shape of its successes.
    pub(super) fn reply(&self) -> Shape<'a> {
        let replies = self.definition["responses"].as_object().into_iter();
        let successes = replies
            .flatten()
            .filter(|(status, _)| status.starts_with('2'));
        let schemas = successes.filter_map(|(_, reply)| self.document.schema_of(reply));
        self.document.shape(schemas)
    }
}

impl<'a> Shape<'a> {
    /// The names of its members. `None` if it lists none, or allows others.
    pub(super) fn names(&self) -> Option<BTreeSet<&'a str>> {
        let listed = self.each("properties").filter_map(Value::as_object);
        let names: BTreeSet<_> = listed.flatten().map(|(name, _)| name.as_str()).collect();
        let is_open = self.each("additionalProperties").any(|it| it != false);
        (!names.is_empty() && !is_open).then_some(names)
    }

    /// `None` if it does not list that member.
    pub(super) fn member(&self, name: &str) -> Option<Self> {
        let schemas = self.each("properties").filter_map(|all| all.get(name));
        Some(self.document.shape(schemas)).filter(|shape| !shape.schemas.is_empty())
    }

    /// The shape of a list's elements.
    pub(super) fn element(&self) -> Self {
        self.document.shape(self.each("items"))
    }

    /// The texts that it may be. Empty where they are not listed.
    pub(super) fn words(&self) -> BTreeSet<&'a str> {
        let listed = self.each("enum").filter_map(Value::as_array).flatten();
        let values = listed.chain(self.each("const"));
        values.filter_map(Value::as_str).collect()
    }

    fn each(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        self.schemas.iter().filter_map(move |it| it.get(keyword))
    }
}

fn unnamed(path: &str) -> String {
    let mut pieces = path.trim_end_matches('/').split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |path, piece| {
        path + "{}" + piece.split_once('}').map_or(piece, |(_, rest)| rest)
    })
}

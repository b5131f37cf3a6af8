//! The calls that an OpenAPI document describes.

use serde_json::Value;

/// A document that has `paths`.
pub(super) struct Document(Value);

pub(super) struct Operation<'a> {
    /// With `{}` for each parameter, whatever its name.
    pub(super) path: String,
    definition: &'a Value,
}

impl Document {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let root: Value = serde_json::from_str(text).ok()?;
        root["paths"].is_object().then_some(Self(root))
    }

    /// `method` is in lower case.
    pub(super) fn operations(&self, method: &str) -> impl Iterator<Item = Operation<'_>> {
        let server = self.0["servers"][0]["url"].as_str().unwrap_or_default();
        let base = if server.trim_end_matches('/').ends_with("/v1") {
            "/v1"
        } else {
            ""
        };
        let paths = self.0["paths"].as_object().into_iter().flatten();
        paths.filter_map(move |(path, item)| {
            let base = if path.starts_with("/v1/") { "" } else { base };
            let definition = self.target(item).unwrap_or(item).get(method)?;
            Some(Operation {
                path: unnamed(&format!("{base}{path}")),
                definition,
            })
        })
    }

    pub(super) fn find(&self, method: &str, path: &str) -> Option<Operation<'_>> {
        let path = unnamed(path);
        self.operations(method)
            .find(|operation| operation.path == path)
    }

    /// The schema of an operation's JSON body.
    pub(super) fn body<'a>(&'a self, operation: &Operation<'a>) -> Option<&'a Value> {
        let body = operation.definition.get("requestBody")?;
        let content = self.target(body).unwrap_or(body)["content"].as_object()?;
        content
            .iter()
            .find(|(kind, _)| kind.contains("json"))?
            .1
            .get("schema")
    }

    /// What the `$ref` of `value` names. Another document is never fetched.
    pub(super) fn target(&self, value: &Value) -> Option<&Value> {
        self.0.pointer(value["$ref"].as_str()?.strip_prefix('#')?)
    }
}

impl Operation<'_> {
    /// What the document calls it, in lower case.
    pub(super) fn title(&self) -> String {
        let text = |name: &str| self.definition[name].as_str().unwrap_or_default();
        format!("{} {}", text("summary"), text("operationId")).to_lowercase()
    }
}

fn unnamed(path: &str) -> String {
    let mut pieces = path.trim_end_matches('/').split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |path, piece| {
        path + "{}" + piece.split_once('}').map_or(piece, |(_, rest)| rest)
    })
}

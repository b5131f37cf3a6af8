//! The OpenAPI document. Like Sume's, it leaves out `/v1/open/*`.

use serde_json::{Map, Value, json};

use crate::models::{MODELS, Router};
use crate::route::FormatNames;
use crate::schema;

pub(crate) fn document(origin: &str, names: &FormatNames) -> Value {
    let FormatNames {
        create,
        queues,
        runs,
    } = names;
    let create = format!("/v1/formats/{{handle}}/{{slug}}/{create}");
    let queue = format!("/v1/{queues}/{{id}}");
    let run = format!("/v1/{runs}/{{id}}");
    let cancel_run = format!("{run}/cancel");
    let calls = [
        (
            "post",
            create.as_str(),
            "Create a bulk queue of Format runs",
            Some("QueueRequest"),
        ),
        ("get", &queue, "Get a queue of Format runs", None),
        ("get", &run, "Get a Format run", None),
        ("post", &cancel_run, "Cancel a Format run", None),
        (
            "post",
            "/v1/image-router/generate",
            "Submit an image job",
            Some("ImageRequest"),
        ),
        (
            "post",
            "/v1/video-router/generate",
            "Submit a video job",
            Some("VideoRequest"),
        ),
        ("get", "/v1/jobs", "List jobs, newest first", None),
        ("get", "/v1/jobs/{id}", "Get a job", None),
        ("get", "/v1/jobs/{id}/status", "Get a job's status", None),
        ("get", "/v1/jobs/{id}/result", "Get a job's result", None),
        (
            "post",
            "/v1/jobs/{id}/cancel",
            "Cancel a job that has not started",
            None,
        ),
        (
            "post",
            "/v1/files/generate-upload-url",
            "Get an upload URL",
            Some("UploadRequest"),
        ),
        ("get", "/v1/balance", "Get the balance", None),
    ];
    let paths: Map<String, Value> = calls
        .into_iter()
        .map(|(method, path, summary, body)| {
            (
                path.to_owned(),
                json!({ method: operation(path, summary, body) }),
            )
        })
        .collect();
    json!({
        "openapi": "3.0.3",
        "info": { "title": "A stand-in for Sume's API", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": origin }],
        "security": [{ "bearer": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
            "schemas": {
                "QueueRequest": schema::QUEUE.schema(),
                "ImageRequest": router_schema(Router::Image),
                "VideoRequest": router_schema(Router::Video),
                "UploadRequest": schema::UPLOAD.schema(),
            },
        },
    })
}

fn operation(path: &str, summary: &str, body: Option<&str>) -> Value {
    let parameters: Vec<Value> = path
        .split('/')
        .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
        .collect();
    let mut operation = json!({
        "summary": summary,
        "parameters": parameters,
        "responses": {
            "2XX": { "description": "The answer, under `data`" },
            "default": { "description": "What went wrong, under `error`" },
        },
    });
    if let Some(name) = body {
        let schema = json!({ "$ref": format!("#/components/schemas/{name}") });
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/json": { "schema": schema } } });
    }
    operation
}

fn router_schema(router: Router) -> Value {
    let models = MODELS.iter().filter(|model| model.router == router);
    let mut schema = router.body().schema();
    schema["properties"]["model"]["enum"] = models.map(|model| model.id).collect();
    schema
}

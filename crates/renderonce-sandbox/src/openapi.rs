//! The OpenAPI document. Like Sume's, it leaves out `/v1/open/*`.

mod replies;

use serde_json::{Map, Value, json};

use crate::bodies;
use crate::models::{JOB_ROUTES, JobRoute};
use crate::route::FormatNames;
use crate::switches::Switches;

pub(crate) fn document(origin: &str, switches: &Switches) -> Value {
    let FormatNames {
        create,
        queues,
        runs,
    } = FormatNames::new(switches.format_routes.as_deref());
    let run = format!("/v1/{runs}/{{id}}");
    let mut calls = vec![
        post(
            &format!("/v1/formats/{{handle}}/{{slug}}/{create}"),
            "Create a bulk queue of Format runs",
            "Queue",
        )
        .submits("QueueRequest"),
        get(
            &format!("/v1/{queues}/{{id}}"),
            "Get a queue of Format runs",
            "Queue",
        ),
        get(&run, "Get a Format run", "Run"),
        post(&format!("{run}/cancel"), "Cancel a Format run", "Run"),
        get("/v1/jobs", "List jobs, newest first", "JobPage").queried_by(&[
            ("limit", "integer"),
            ("starting_after", "string"),
            ("status", "string"),
            ("type", "string"),
        ]),
        get("/v1/jobs/{id}", "Get a job", "JobRead"),
        get("/v1/jobs/{id}/status", "Get a job's status", "JobStatus"),
        get("/v1/jobs/{id}/result", "Get a job's result", "JobResult"),
        post(
            "/v1/jobs/{id}/cancel",
            "Cancel a job that has not started",
            "JobCanceled",
        ),
        post(
            "/v1/files/generate-upload-url",
            "Get an upload URL",
            "UploadOffer",
        )
        .takes("UploadRequest"),
        get("/v1/balance", "Get the balance", "Balance"),
    ];
    let mut schemas: Map<String, Value> = replies::schemas(switches)
        .into_iter()
        .chain([
            ("QueueRequest", bodies::QUEUE.schema()),
            ("UploadRequest", bodies::UPLOAD.schema()),
        ])
        .map(|(name, schema)| (name.to_owned(), schema))
        .collect();
    for route in JOB_ROUTES {
        let body = format!("{}Request", route.name);
        let summary = format!("Submit a job: {}", route.name.to_lowercase());
        calls.push(post(route.path, &summary, "JobAccepted").submits(&body));
        schemas.insert(body, job_schema(route));
    }
    let paths: Map<String, Value> = calls
        .into_iter()
        .map(|call| (call.path, json!({ call.method: call.operation })))
        .collect();
    json!({
        "openapi": "3.0.3",
        "info": { "title": "A stand-in for Sume's API", "version": env!("CARGO_PKG_VERSION") },
        "servers": [{ "url": origin }],
        "security": [{ "bearer": [] }],
        "paths": paths,
        "components": {
            "securitySchemes": { "bearer": { "type": "http", "scheme": "bearer" } },
            "schemas": schemas,
        },
    })
}

struct Call {
    method: &'static str,
    path: String,
    operation: Value,
}

fn get(path: &str, summary: &str, reply: &str) -> Call {
    Call::new("get", path, summary, reply)
}

fn post(path: &str, summary: &str, reply: &str) -> Call {
    Call::new("post", path, summary, reply)
}

impl Call {
    /// `reply` names the schema of the answer's `data`.
    fn new(method: &'static str, path: &str, summary: &str, reply: &str) -> Self {
        let parameters: Vec<Value> = path
            .split('/')
            .filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        let envelope = replies::object(&["data"], json!({ "data": reference(reply) }));
        let operation = json!({
            "summary": summary,
            "parameters": parameters,
            "responses": {
                "200": { "description": "The answer, under `data`", "content": content(envelope) },
                "default": { "description": "What went wrong, under `error`" },
            },
        });
        Self {
            method,
            path: path.to_owned(),
            operation,
        }
    }

    fn takes(mut self, body: &str) -> Self {
        self.operation["requestBody"] =
            json!({ "required": true, "content": content(reference(body)) });
        self
    }

    /// A submit is answered with 202, or with 200 if it repeats a job that has ended.
    fn submits(mut self, body: &str) -> Self {
        self.operation["responses"]["202"] = self.operation["responses"]["200"].clone();
        self.takes(body)
    }

    /// Each parameter is a name and a type.
    fn queried_by(mut self, parameters: &[(&str, &str)]) -> Self {
        let parameter = |(name, kind): &(&str, &str)| json!({ "name": name, "in": "query", "schema": { "type": kind } });
        self.operation["parameters"] = parameters.iter().map(parameter).collect();
        self
    }
}

fn content(schema: Value) -> Value {
    json!({ "application/json": { "schema": schema } })
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn job_schema(route: &JobRoute) -> Value {
    let mut schema = route.body.schema();
    if route.is_router() {
        schema["properties"]["model"]["enum"] = route.models().map(|model| model.id).collect();
    }
    schema
}

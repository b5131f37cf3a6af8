//! One client for the logic on a clock that tests turn, and one for real HTTP.

use std::path::Path;

use renderonce_sandbox::{Bill, Render, Request, Response, Sandbox, Server, Switches};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) const CREATE: &str = "/v1/formats/acme/promo/bulk-runs";
pub(crate) const IMAGE: &str = "/v1/image-router/generate";
pub(crate) const VIDEO: &str = "/v1/video-router/generate";

pub(crate) fn switches(members: Value) -> Switches {
    serde_json::from_value(members).unwrap()
}

pub(crate) fn chunk(concurrency: u32, titles: &[&str]) -> Value {
    let items: Value = titles
        .iter()
        .map(|title| json!({"input": {"title": title}}))
        .collect();
    json!({"concurrency": concurrency, "items": items})
}

pub(crate) fn image(prompt: &str) -> Value {
    json!({"model": "gpt-image-2", "prompt": prompt})
}

pub(crate) fn video() -> Value {
    json!({"model": "seedance-2", "prompt": "a"})
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

pub(crate) fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) raw: Response,
    pub(crate) body: Value,
}

impl Reply {
    #[track_caller]
    pub(crate) fn data(&self) -> Value {
        assert!(self.raw.status < 300, "{}", self.body);
        self.body["data"].clone()
    }

    /// The status and the error's code, which is empty for a success.
    pub(crate) fn outcome(&self) -> (u16, &str) {
        (
            self.raw.status,
            self.body["error"]["code"].as_str().unwrap_or_default(),
        )
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.raw
            .headers
            .iter()
            .find(|header| header.0 == name)
            .map(|header| header.1.as_str())
    }

    pub(crate) fn locs(&self) -> Value {
        let errors = self.body["error"]["details"]["errors"].as_array().unwrap();
        errors.iter().map(|error| error["loc"].clone()).collect()
    }
}

pub(crate) struct Logic {
    pub(crate) sandbox: Sandbox,
    pub(crate) now_ms: u64,
    pub(crate) api_key: Option<&'static str>,
}

impl Logic {
    pub(crate) fn new(members: Value) -> Self {
        Self {
            sandbox: Sandbox::new(switches(members)),
            now_ms: 0,
            api_key: Some("secret"),
        }
    }

    pub(crate) fn at(&mut self, now_ms: u64) -> &mut Self {
        self.now_ms = now_ms;
        self
    }

    pub(crate) fn send(
        &mut self,
        method: &str,
        path: &str,
        key: Option<&[u8]>,
        body: &[u8],
    ) -> Reply {
        let request = Request {
            method,
            path,
            api_key: self.api_key,
            idempotency_key: key,
            body,
        };
        let raw = self.sandbox.handle(self.now_ms, &request);
        Reply {
            body: serde_json::from_slice(&raw.body).unwrap(),
            raw,
        }
    }

    pub(crate) fn get(&mut self, path: &str) -> Reply {
        self.send("GET", path, None, b"")
    }

    pub(crate) fn post(&mut self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, None, body.to_string().as_bytes())
    }

    pub(crate) fn submit(&mut self, path: &str, key: &str, body: &Value) -> Reply {
        self.send(
            "POST",
            path,
            Some(key.as_bytes()),
            body.to_string().as_bytes(),
        )
    }

    /// Submits a queue, and gives its path.
    pub(crate) fn queue(&mut self, concurrency: u32, titles: &[&str]) -> String {
        let queue = self.post(CREATE, &chunk(concurrency, titles)).data();
        format!("/v1/format-run-queues/{}", text(&queue["id"]))
    }

    /// Submits an image, and gives its job's path.
    pub(crate) fn job(&mut self, prompt: &str) -> String {
        format!(
            "/v1/jobs/{}",
            text(&self.post(IMAGE, &image(prompt)).data()["request_id"])
        )
    }

    /// Submits a queue of one item, and gives its run's path.
    pub(crate) fn run(&mut self, title: &str) -> String {
        self.queue(1, &[title]);
        format!("/v1/format-runs/{}", self.last_render().id)
    }

    /// Submits a job that is rendered at once, and gives its artifacts.
    pub(crate) fn artifacts(&mut self, route: &str, body: &Value) -> Vec<Value> {
        let id = self.post(route, body).data()["request_id"].take();
        let result = self.get(&format!("/v1/jobs/{}/result", text(&id))).data();
        result["result"]["artifacts"].as_array().unwrap().clone()
    }

    /// Downloads an artifact.
    pub(crate) fn fetch(&mut self, artifact: &Value) -> Response {
        self.sandbox.download(self.now_ms, text(&artifact["url"]))
    }

    pub(crate) fn switches(&mut self) -> &mut Switches {
        self.sandbox.switches_mut()
    }

    pub(crate) fn last_render(&mut self) -> Render {
        self.sandbox.renders(self.now_ms).pop().unwrap()
    }

    pub(crate) fn bill(&mut self) -> Bill {
        self.sandbox.bill(self.now_ms)
    }
}

pub(crate) fn start(state: Option<&Path>, members: Value) -> std::io::Result<Server> {
    Server::start(([127, 0, 0, 1], 0).into(), state, switches(members))
}

pub(crate) fn client() -> Client {
    #[allow(deprecated, reason = "no test speaks TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

pub(crate) fn post(url: &str, path: &str, key: &str, body: &Value) -> RequestBuilder {
    let request = client().post(format!("{url}{path}")).bearer_auth("secret");
    request
        .header("idempotency-key", key.as_bytes())
        .body(body.to_string())
}

pub(crate) fn get(url: &str, path: &str) -> RequestBuilder {
    client().get(format!("{url}{path}")).bearer_auth("secret")
}

pub(crate) fn read(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (
        response.status().as_u16(),
        serde_json::from_slice(&response.bytes().unwrap()).unwrap(),
    )
}

/// Uploads text, and gives the offer that it went to.
pub(crate) fn upload(url: &str, content: &'static str) -> Value {
    let asked = json!({"content_type": "text/plain", "size_bytes": content.len()});
    let offer = read(post(url, "/v1/files/generate-upload-url", "", &asked)).1["data"].take();
    let put = client().put(text(&offer["upload_url"]));
    let put = put.header(
        "content-type",
        text(&offer["upload_headers"]["Content-Type"]),
    );
    assert_eq!(put.body(content).send().unwrap().status(), 200);
    offer
}

pub(crate) fn download(url: &str) -> Vec<u8> {
    let response = client()
        .get(url)
        .send()
        .unwrap()
        .error_for_status()
        .unwrap();
    response.bytes().unwrap().to_vec()
}

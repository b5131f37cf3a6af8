use serde_json::{Value, json};

use crate::support::{CREATE, IMAGE, Logic, chunk, image, text};

/// Panics unless `schema` describes all of `value`. An object's schema that names any members
/// must name every one that is there.
fn assert_described(document: &Value, schema: &Value, value: &Value) {
    if let Some(reference) = schema["$ref"].as_str() {
        return assert_described(document, document.pointer(&reference[1..]).unwrap(), value);
    }
    let fits = match schema["type"].as_str() {
        _ if value.is_null() => schema["nullable"] == true,
        Some("string") => value.is_string(),
        Some("integer") => value.is_u64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("array") => value.is_array(),
        Some(_) => value.is_object(),
        None => true,
    };
    let is_listed = schema["enum"]
        .as_array()
        .is_none_or(|words| words.contains(value));
    assert!(fits && is_listed, "{value} is no {schema}");
    for entry in value.as_array().into_iter().flatten() {
        assert_described(document, &schema["items"], entry);
    }
    if let (Some(members), Some(schemas)) = (value.as_object(), schema["properties"].as_object()) {
        for name in schema["required"].as_array().into_iter().flatten() {
            assert!(members.contains_key(text(name)), "{value} lacks {name}");
        }
        for (name, member) in members {
            assert!(schemas.contains_key(name), "`{name}` is not described");
            assert_described(document, &schemas[name], member);
        }
    }
}

#[test]
fn every_reply_is_as_the_document_describes_it() {
    for mut switches in [
        json!({}),
        json!({"other_words": true, "billable_refunds": true, "format_clips": true}),
        json!({"costs": "missing", "sizes": "missing"}),
        json!({"format_replies": "members"}),
        json!({"format_replies": "words"}),
        json!({"format_replies": "cost"}),
    ] {
        switches["latency_ms"] = 10.into();
        switches["running_jobs"] = 1.into();
        switches["fail_matching"] = "bad".into();
        let mut api = Logic::new(switches);
        let document = api.get("/v1/openapi.json").body;
        let call = |api: &mut Logic, method: &str, template: &str, id: &str, body: Value| {
            let path = template
                .replace("{id}", id)
                .replace("{handle}/{slug}", "acme/promo");
            let reply = api.send(
                &method.to_uppercase(),
                &path,
                None,
                body.to_string().as_bytes(),
            );
            let described =
                &document["paths"][template][method]["responses"][reply.raw.status.to_string()];
            let schema = &described["content"]["application/json"]["schema"];
            assert!(
                schema.is_object(),
                "{template} does not describe {}",
                reply.body
            );
            assert_described(&document, schema, &reply.body);
        };
        let create = CREATE.replace("acme/promo", "{handle}/{slug}");
        call(
            &mut api,
            "post",
            &create,
            "",
            chunk(1, &["good", "bad", "unwanted"]),
        );
        for prompt in ["good", "bad", "unwanted"] {
            call(&mut api, "post", IMAGE, "", image(prompt));
        }
        let renders = api.sandbox.renders(0);
        let (runs, jobs) = renders.split_at(3);
        call(
            &mut api,
            "post",
            "/v1/format-runs/{id}/cancel",
            &runs[2].id,
            json!({}),
        );
        call(
            &mut api,
            "post",
            "/v1/jobs/{id}/cancel",
            &jobs[2].id,
            json!({}),
        );
        for now_ms in [0, 20] {
            for (run, job) in runs.iter().zip(jobs) {
                for (template, id) in [
                    ("/v1/format-run-queues/{id}", &run.submission_id),
                    ("/v1/format-runs/{id}", &run.id),
                    ("/v1/jobs/{id}", &job.id),
                    ("/v1/jobs/{id}/status", &job.id),
                ] {
                    call(api.at(now_ms), "get", template, id, Value::Null);
                }
            }
        }
        for template in ["/v1/jobs/{id}/result", "/v1/jobs", "/v1/balance"] {
            call(&mut api, "get", template, &jobs[0].id, Value::Null);
        }
        let asked = json!({"content_type": "image/png", "size_bytes": 1});
        call(&mut api, "post", "/v1/files/generate-upload-url", "", asked);
    }
}

#[test]
fn a_format_s_replies_may_differ_from_the_assumed_ones_and_a_job_s_do_not() {
    let assumed = [
        "\"items\"",
        "\"run_id\"",
        "\"artifacts\"",
        "\"completed\"",
        "_usd_micros",
    ];
    for (replies, are_there) in [
        ("assumed", [true; 5]),
        ("members", [false, false, false, true, true]),
        ("words", [true, true, true, false, true]),
        ("cost", [true, true, true, true, false]),
    ] {
        let mut api = Logic::new(json!({"format_replies": replies}));
        let (queue, run, job) = (api.queue(1, &["a"]), api.run("b"), api.job("a"));
        let said = format!("{}{}", api.get(&queue).data(), api.get(&run).data());
        assert_eq!(assumed.map(|name| said.contains(name)), are_there, "{said}");
        assert_eq!(api.get(&job).data()["job"]["status"], "completed");
    }
}

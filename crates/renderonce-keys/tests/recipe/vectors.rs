use renderonce_keys::*;
use serde_json::{Value, json};

use crate::{Row, keys};

fn vectors(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("keys.json")).unwrap()[name].take()
}

fn cases(name: &str) -> Vec<Value> {
    let cases: Vec<Value> = serde_json::from_value(vectors(name)).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[test]
fn canonical_json_matches_python_in_both_forms() {
    for case in cases("canonical") {
        let value = parse_json(case["json"].as_str().unwrap()).unwrap();
        assert_eq!(canonical(&value).unwrap(), case["utf8"]);
        let text = case["json"].as_str().unwrap();
        assert_eq!(
            renderonce_keys::canonical_of_text(text).unwrap(),
            case["utf8"]
        );
        assert_eq!(canonical_ascii(&value).unwrap(), case["ascii"]);
    }
}

#[test]
fn chunk_keys_match_python() {
    for case in cases("chunk_keys") {
        let concurrency = case["concurrency"].as_u64().unwrap() as u32;
        let items = case["items"].as_array().unwrap();
        let key = batch_key(case["prefix"].as_str().unwrap(), items, concurrency).unwrap();
        assert_eq!(key.as_str(), case["key"]);
    }
}

#[test]
fn job_keys_match_python() {
    for case in cases("job_keys") {
        let key = job_key(case["namespace"].as_str().unwrap(), &case["fields"]).unwrap();
        assert_eq!(key.as_str(), case["key"]);
    }
}

#[test]
fn both_cuts_of_230_rows_match_python() {
    for (name, cut) in [("fixed", Cut::Fixed), ("stable", Cut::Stable)] {
        let expected = &vectors("catalog_of_230")[name];
        let mut rows: Vec<Row> = (0..230)
            .map(|n| {
                (
                    format!("S{n:03}"),
                    json!({"input": {"title": format!("Item {n}")}}),
                )
            })
            .collect();
        let (sizes, first): (Vec<_>, Vec<_>) = keys(&rows, cut, 100).into_iter().unzip();
        assert_eq!(json!(sizes), expected["sizes"]);
        assert_eq!(json!(first), expected["keys"]);
        rows[0].1["input"]["title"] = "Changed".into();
        let (_, edited): (Vec<_>, Vec<_>) = keys(&rows, cut, 100).into_iter().unzip();
        assert_eq!(json!(edited), expected["edited"]);
    }
}

#[test]
fn only_valid_keys_can_be_made() {
    for (name, valid) in [("valid_keys", true), ("invalid_keys", false)] {
        for key in cases(name) {
            assert_eq!(
                IdempotencyKey::new(key.as_str().unwrap()).is_ok(),
                valid,
                "{key}"
            );
        }
    }
    assert_eq!(job_key(" \t", &json!({})), Err(Error::BlankNamespace));
    assert_eq!(batch_key("", [], 4), Err(Error::BlankNamespace));
    assert_eq!(batch_key(&"p".repeat(223), [], 4), Err(Error::LongKey(256)));
}

#[test]
fn json_that_would_not_be_kept_exact_is_refused_with_its_line() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (text, line, cause) in [
        ("[\n18446744073709551616]", 2, "cannot be kept exact"),
        ("-9223372036854775809", 1, "cannot be kept exact"),
        ("{\"a\": {\"a\": 1},\n\n\"a\": 2}", 3, "\"a\" twice"),
        ("NaN", 1, "not JSON"),
        ("1e999", 1, "out of range"),
        (&nested(65), 1, "limit of 64"),
        (&nested(5000), 1, "limit of 64"),
    ] {
        let error = parse_json(text).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(error.line(), Some(line));
        let error = renderonce_keys::canonical_of_text(text).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(canonical(&parse_json(&nested(64)).unwrap()), Ok(nested(64)));
    let lookalikes = r#"[-0,-0.0,1e-0,"-0 \" 99999999999999999999",{"a":{"a":1}}]"#;
    assert_eq!(
        canonical(&parse_json(lookalikes).unwrap()).unwrap(),
        r#"[0,-0.0,1.0,"-0 \" 99999999999999999999",{"a":{"a":1}}]"#
    );
}

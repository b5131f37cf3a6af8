//! What a card calls its row.

use renderonce_catalog::Row;
use serde_json::Value;

/// Words in a member's name, the likeliest to mark a title first.
const WORDS: [&str; 4] = ["title", "name", "headline", "prompt"];

/// Empty for a row with no item, or an item with no text.
pub(super) fn of(row: Row<'_>) -> String {
    let item = serde_json::from_str(row.item()).unwrap_or_default();
    let is_upload = |text: &str| row.uploads().iter().any(|upload| upload.sha256 == text);
    best("", &item, &is_upload).map_or_else(String::new, |(_, text)| text.to_owned())
}

/// The first text of the lowest rank, in a member of this name or below it.
fn best<'a>(
    name: &str,
    value: &'a Value,
    is_upload: &impl Fn(&str) -> bool,
) -> Option<(usize, &'a str)> {
    let by_rank = |&(rank, _): &(usize, &str)| rank;
    match value {
        Value::String(text) if text.trim().is_empty() || is_upload(text) => None,
        Value::String(text) => Some((rank(name, text), text)),
        Value::Array(values) => values
            .iter()
            .filter_map(|value| best(name, value, is_upload))
            .min_by_key(by_rank),
        Value::Object(members) => members
            .iter()
            .filter_map(|(name, value)| best(name, value, is_upload))
            .min_by_key(by_rank),
        _ => None,
    }
}

fn rank(name: &str, text: &str) -> usize {
    let plain = 2 * WORDS.len();
    let name = name.to_ascii_lowercase();
    if name == "model"
        || name.starts_with("negative")
        || text.starts_with("http") && text.contains("://")
    {
        return plain + 1;
    }
    let Some(word) = WORDS.iter().position(|word| name.contains(word)) else {
        return plain;
    };
    // `title` and `product_name` say what the row is; `subtitle` and `brand_name` seldom do.
    if name == WORDS[word] || name.starts_with("product") {
        word
    } else {
        WORDS.len() + word
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_title_is_preferred_to_a_name_a_prompt_and_any_text() {
        for item in [
            json!({"input": {"name": "no", "subtitle": "no", "title": "yes"}}),
            json!({"brand_name": "no", "productName": "yes", "prompt": "no"}),
            json!({"aspect_ratio": "1:1", "model": "no", "negative_prompt": "no", "prompt": "yes"}),
            json!({"caption": "no", "page_title": "yes", "title": " "}),
            json!({"a": ["https://no.example", "upload"], "model": "no", "x": ["yes"], "y": "no"}),
        ] {
            let best = super::best("", &item, &|text| text == "upload");
            assert_eq!(best.map(|(_, text)| text), Some("yes"), "{item}");
        }
    }
}

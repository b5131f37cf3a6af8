//! What to call a row, by its item alone.

use rayon::prelude::*;
use renderonce_catalog::Row;
use serde_json::Value;

/// A shorter start that all titles share is more likely a brand than a prompt's style.
const SHARED_BYTES_MIN: usize = 40;

/// Words in a member's name, the likeliest to mark a title first.
const WORDS: [&str; 4] = ["title", "name", "headline", "prompt"];

/// The likeliest text of each row's item, without a long start that they all share.
pub fn of_items(rows: &[Row<'_>]) -> Vec<String> {
    let texts: Vec<String> = rows.par_iter().map(|&row| of(row)).collect();
    let shared = shared_start(&texts);
    let cut = |text: String| match text.get(shared..) {
        Some(rest) if shared > 0 => format!("…{rest}"),
        _ => text,
    };
    texts.into_iter().map(cut).collect()
}

/// The length of the whole words that all of `texts` start with, if that is long.
fn shared_start(texts: &[String]) -> usize {
    let texts = || {
        texts
            .iter()
            .filter(|text| !text.is_empty())
            .map(String::as_bytes)
    };
    let (Some(least), Some(greatest)) = (texts().min(), texts().max()) else {
        return 0;
    };
    let shared = least
        .iter()
        .zip(greatest)
        .take_while(|(a, b)| a == b)
        .count();
    let words = least[..shared].iter().rposition(u8::is_ascii_whitespace);
    words
        .filter(|&end| end >= SHARED_BYTES_MIN && least != greatest)
        .map_or(0, |end| end + 1)
}

/// Empty for a row with no item, or an item with no text.
fn of(row: Row<'_>) -> String {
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
    fn a_long_shared_start_is_cut_between_words() {
        let style = "Soft daylight, a linen cloth, crème backdrop: ";
        let texts = [format!("{style}Mug"), String::new(), format!("{style}Mat")];
        assert_eq!(super::shared_start(&texts), style.len());
        assert_eq!(super::shared_start(&texts[..2]), 0);
        assert_eq!(
            super::shared_start(&["Acme Mug".into(), "Acme Mat".into()]),
            0
        );
    }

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

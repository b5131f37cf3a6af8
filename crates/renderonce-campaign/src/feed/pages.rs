//! Whether an API's answer says that it is one page of several.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use renderonce_sume::Download;
use serde_json::Value;
use serde_json::value::RawValue;

/// No page is larger.
const PAGE_BYTES_MAX: u64 = 32 << 20;
/// As in `data.shop.products.pageInfo`.
const DEEPEST: usize = 5;

// Members' names, in small letters and with nothing between their words.
const NEXT: &str = "next nextpage nexturl nextpageurl nextlink odatanextlink nextpagetoken nextcursor hasnext hasnextpage hasmore";
const PAGE_COUNTS: &str = "totalpages lastpage pagecount";
const ROW_COUNTS: &str = "total totalcount totalitems totalresults count";
/// A count is one of rows only beside one of these.
const PAGING: &str = "limit offset skip page perpage pagesize searchcriteria";

pub(super) fn head_names_more(answer: &Download) -> bool {
    let counts = ["x-wp-totalpages", "x-total-pages"].map(|name| answer.header(name).parse());
    links_to_next(&answer.header("link")) || counts.iter().any(|it| matches!(it, Ok(2_u64..)))
}

pub(super) fn body_names_more(path: &Path) -> io::Result<bool> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(PAGE_BYTES_MAX)
        .read_to_end(&mut bytes)?;
    Ok(names_more(&String::from_utf8_lossy(&bytes)))
}

fn names_more(body: &str) -> bool {
    let body = body.trim_start_matches('\u{feff}').trim_start();
    // Atom and RSS link to the next page above their first product.
    let above = ["<entry", "<item"]
        .iter()
        .find_map(|tag| body.split_once(tag));
    match above.filter(|_| body.starts_with('<')) {
        Some((above, _)) => links_to_next(above),
        None => object_names_more(body, 0),
    }
}

fn links_to_next(text: &str) -> bool {
    text.replace(['"', '\''], "")
        .to_lowercase()
        .contains("rel=next")
}

/// Lists are not entered: what they hold are products.
fn object_names_more(json: &str, depth: usize) -> bool {
    let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(json) else {
        return false;
    };
    let named = |names: &'static str| {
        let found = members.iter().filter(move |(name, _)| {
            let plain = name
                .replace(|c: char| !c.is_alphanumeric(), "")
                .to_lowercase();
            names.split(' ').any(|known| known == plain)
        });
        found.filter_map(|(_, value)| serde_json::from_str::<Value>(value.get()).ok())
    };
    let exceeds = |names, count: usize| named(names).any(|it| it.as_u64() > Some(count as u64));
    let is_set = |value: Value| !(value.is_null() || value == false || value == "" || value == 0);
    let rows = || {
        let lists = members
            .values()
            .map(|it| serde_json::from_str::<Vec<&RawValue>>(it.get()));
        lists.flatten().map(|list| list.len()).max()
    };
    // Airtable's `offset` is no number, but the token of the next page.
    let is_token = |value: Value| {
        value
            .as_str()
            .is_some_and(|it| it.starts_with(char::is_alphabetic))
    };
    named(NEXT).any(is_set)
        || named("offset").any(is_token)
        || exceeds(PAGE_COUNTS, 1)
        || (named(PAGING).next().is_some() && rows().is_some_and(|rows| exceeds(ROW_COUNTS, rows)))
        || (depth < DEEPEST
            && members
                .values()
                .any(|it| object_names_more(it.get(), depth + 1)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_body_tells_of_further_pages_only_in_its_wrapper() {
        for (body, expected) in [
            (
                r#"{"next": "https://shop.test/?page=2", "results": [{}]}"#,
                true,
            ),
            (r#"{"next": null, "results": [{"next": "B"}]}"#, false),
            (
                r#"{"data": {"products": {"pageInfo": {"hasNextPage": true}}}}"#,
                true,
            ),
            (
                r#"{"data": {"products": {"pageInfo": {"hasNextPage": false}}}}"#,
                false,
            ),
            (
                r#"{"data": [{}], "meta": {"pagination": {"total_pages": 2}}}"#,
                true,
            ),
            (r#"{"products": [{}], "total": 2, "limit": 1}"#, true),
            (r#"{"products": [{}], "total": 1, "limit": 30}"#, false),
            (r#"{"products": [{}], "total": 129}"#, false),
            (r#"<feed><link rel="next" href="/2"/><entry/></feed>"#, true),
            (
                r#"<feed><entry><summary>rel="next"</summary></entry></feed>"#,
                false,
            ),
            (r#"{"records": [{}], "offset": "itr1/rec2"}"#, true),
            ("sku,next\nA,B\n", false),
        ] {
            assert_eq!(super::names_more(body), expected, "{body}");
        }
    }
}

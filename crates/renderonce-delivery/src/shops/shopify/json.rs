//! The products of Shopify's REST API, as the lines of its CSV.

use serde_json::Value;

use super::{
    ALT_TEXT, HANDLE, Line, Listing, OPTIONS, PICTURE, PUBLISHED, TITLE, VARIANT_PICTURE, line_of,
};
use crate::shops::layout::find;

/// It is null for a product that is hidden from the online store.
pub(super) const PUBLISHED_AT: &str = "published_at";
/// The first three are as in the CSV, and three lists follow.
pub(super) const MEMBERS: [&str; 7] = [
    "handle",
    "title",
    "status",
    "options",
    "variants",
    "images",
    PUBLISHED_AT,
];
const LISTS: [usize; 3] = [3, 4, 5];
/// The REST API gives no more, whatever the product has.
const VARIANTS_GIVEN_MAX: usize = 100;

pub(super) fn is_from_api(columns: &[String]) -> bool {
    !find(columns, &["variants"]).is_empty() && find(columns, &super::COLUMNS[PICTURE]).is_empty()
}

/// The options, the variants and the pictures.
fn lists(cells: &[String]) -> [Option<Vec<Value>>; 3] {
    LISTS.map(|at| serde_json::from_str(&cells[at]).ok())
}

/// Whether a product's cells for the [`MEMBERS`] have all that its lines need.
pub(super) fn is_rest(cells: &[String]) -> bool {
    let [Some(options), Some(variants), Some(pictures)] = lists(cells) else {
        return false;
    };
    let all_have = |list: &[Value], member: &str| list.iter().all(|it| it[member].is_string());
    (1..=3).contains(&options.len())
        && !variants.is_empty()
        && all_have(&options, "name")
        && (1..=options.len()).all(|number| all_have(&variants, &format!("option{number}")))
        && all_have(&pictures, "src")
}

/// A product's lines, and why they may not be all. Its `records` have passed [`is_rest`].
pub(super) fn unfold(records: &[Line], tells_of_hiding: bool) -> (Listing, Option<&'static str>) {
    let cells = &records[0];
    let [options, variants, pictures] = lists(cells).map(Option::unwrap_or_default);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = vec![line_of(&cells[HANDLE]); variants.len().max(pictures.len()).max(1)];
    lines[0][TITLE..OPTIONS].clone_from_slice(&cells[TITLE..OPTIONS]);
    if tells_of_hiding && cells[MEMBERS.len() - 1].trim().is_empty() {
        lines[0][PUBLISHED] = "false".into();
    }
    for (number, option) in options.iter().take(3).enumerate() {
        let name = OPTIONS + 3 * number;
        lines[0][name] = text(&option["name"]);
        for (line, variant) in lines.iter_mut().zip(&variants) {
            line[name + 1] = text(&variant[format!("option{}", number + 1)]);
        }
    }
    for (line, picture) in lines.iter_mut().zip(&pictures) {
        line[PICTURE] = text(&picture["src"]);
        line[ALT_TEXT] = text(&picture["alt"]);
    }
    for (line, variant) in lines.iter_mut().zip(&variants) {
        let is_its = |it: &&Value| !it["id"].is_null() && it["id"] == variant["image_id"];
        line[VARIANT_PICTURE] = pictures
            .iter()
            .find(is_its)
            .map_or(String::new(), |it| text(&it["src"]));
    }
    let lacks_a_variant = (1..).zip(&options).any(|(number, option)| {
        let mut values = option["values"].as_array().into_iter().flatten();
        values.any(|value| {
            variants
                .iter()
                .all(|it| it[format!("option{number}")] != *value)
        })
    });
    let doubt = if variants.len() == VARIANTS_GIVEN_MAX {
        Some("the REST API gives only 100 variants, and an import could delete any others")
    } else if lacks_a_variant {
        Some("an option has a value whose variant the catalog lacks, which an import could delete")
    } else if records.iter().any(|other| other != cells) {
        Some("the catalog has several products with this handle")
    } else {
        None
    };
    let listing = Listing {
        lines,
        knows_alts: pictures.iter().all(|it| it.get("alt").is_some()),
        knows_variant_pictures: variants.iter().all(|it| it.get("image_id").is_some()),
    };
    (listing, doubt)
}

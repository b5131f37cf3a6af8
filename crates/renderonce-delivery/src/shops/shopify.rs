//! Shopify's product CSV, for an import that overwrites products with matching handles.
//!
//! A column that is left out keeps its values, and a blank cell clears one. Options tell variants
//! apart, so every variant is repeated with its options as they are. `Status` and `Published`
//! default to a product that is on sale, so they are repeated if any product is not.

use serde_json::Value;

use super::table::{Layout, Product, Table, find};

pub(super) const BYTES_MAX: u64 = 15_000_000;
const PICTURES_MAX: usize = 250;

/// Each column by its older name and by its newer one. Shopify takes both, in exactly this case.
const COLUMNS: [[&str; 2]; 16] = [
    ["Handle", "URL handle"],
    ["Title", "Title"],
    ["Status", "Status"],
    ["Option1 Name", "Option1 name"],
    ["Option1 Value", "Option1 value"],
    ["Option1 Linked To", "Option1 Linked To"],
    ["Option2 Name", "Option2 name"],
    ["Option2 Value", "Option2 value"],
    ["Option2 Linked To", "Option2 Linked To"],
    ["Option3 Name", "Option3 name"],
    ["Option3 Value", "Option3 value"],
    ["Option3 Linked To", "Option3 Linked To"],
    ["Image Src", "Product image URL"],
    ["Image Position", "Image position"],
    ["Image Alt Text", "Image alt text"],
    ["Published", "Published on online store"],
];
const HANDLE: usize = 0;
const TITLE: usize = 1;
const STATUS: usize = 2;
/// Each of the three options has a name, a value and a link.
const OPTIONS: usize = 3;
const PICTURE: usize = 12;
const POSITION: usize = 13;
const ALT_TEXT: usize = 14;
const PUBLISHED: usize = 15;
/// The columns that can hide a product, each with its default.
const VISIBILITY: [(usize, &str); 2] = [(STATUS, "active"), (PUBLISHED, "true")];

/// The members of a product in the JSON of Shopify's API.
const MEMBERS: [&str; 6] = ["handle", "title", "status", "options", "variants", "images"];

fn is_from_api(columns: &[String]) -> bool {
    let has = |name: &&str| !find(columns, &[name]).is_empty();
    MEMBERS[OPTIONS..].iter().all(has)
}

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let first = |names: &[&str]| Vec::from_iter(find(columns, names).first().copied());
    let is_from_api = is_from_api(columns);
    let found = match is_from_api {
        true => MEMBERS.map(|name| first(&[name])).to_vec(),
        false => COLUMNS.map(|names| first(&names)).to_vec(),
    };
    if found[HANDLE].is_empty() || found[TITLE].is_empty() {
        return Err("column `Handle`, or none `Title`");
    } else if !is_from_api && found[PICTURE].is_empty() {
        return Err("column `Image Src`");
    }
    Ok(Layout {
        columns: found,
        keys: 1,
        has_continuations: true,
    })
}

pub(super) fn fill(table: &mut Table, columns: &[String], products: Vec<Product>) {
    let is_newer = !find(columns, &[COLUMNS[HANDLE][1]]).is_empty();
    table.header = COLUMNS.map(|names| names[usize::from(is_newer)]).to_vec();
    let is_from_api = is_from_api(columns);
    for product in table.without_videos(products) {
        let mut lines = match is_from_api {
            true => product.lines.iter().flat_map(|it| unfold(it)).collect(),
            false => product.lines,
        };
        if let Some(reason) = hazard(&lines) {
            table.remark(reason, &product.key);
            continue;
        }
        let pictures = lines.iter().map(|line| line[PICTURE].clone());
        let pictures: Vec<String> = pictures.filter(|url| !url.trim().is_empty()).collect();
        let positions = lines.iter().map(|it| it[POSITION].trim().parse::<usize>());
        let last_position = positions.flatten().max();
        let urls = table.admit(&product.key, &product.pictures, &pictures, PICTURES_MAX);
        for (number, url) in urls.into_iter().enumerate() {
            let at = match number + pictures.len() {
                0 => 0,
                _ => {
                    lines.push(line_of(&lines[0][HANDLE]));
                    lines.len() - 1
                }
            };
            lines[at][PICTURE] = url;
            if let Some(last) = last_position {
                lines[at][POSITION] = last.saturating_add(number + 1).to_string();
            }
        }
        for (at, default) in VISIBILITY {
            // A column that is there must spell out its default.
            if lines[0][at].trim().is_empty() {
                default.clone_into(&mut lines[0][at]);
            }
        }
        table.products += 1;
        table.lines.extend(lines);
    }
    for (at, default) in VISIBILITY {
        let is_default = |cell: &str| cell.is_empty() || cell.eq_ignore_ascii_case(default);
        if table.lines.iter().all(|it| is_default(it[at].trim())) {
            table.lines.iter_mut().for_each(|it| it[at].clear());
        }
    }
    table.drop_blank_columns(|at| ![HANDLE, TITLE, PICTURE].contains(&at));
}

/// Why an import of a product's lines could harm it.
fn hazard(lines: &[Vec<String>]) -> Option<&'static str> {
    let title = lines.first().map_or("", |line| line[TITLE].trim());
    let is_other = |line: &Vec<String>| !["", title].contains(&line[TITLE].trim());
    if title.is_empty() {
        Some("products left out, as their first line has no title")
    } else if lines.iter().any(is_other) {
        Some("products left out, as their handle has several titles")
    } else {
        None
    }
}

fn line_of(handle: &str) -> Vec<String> {
    let mut line = vec![String::new(); COLUMNS.len()];
    handle.clone_into(&mut line[HANDLE]);
    line
}

/// The lines that Shopify's CSV has for a product, from its cells for the [`MEMBERS`].
fn unfold(cells: &[String]) -> Vec<Vec<String>> {
    let list = |at: usize| serde_json::from_str::<Vec<Value>>(&cells[at]).unwrap_or_default();
    let (options, variants, pictures) = (list(OPTIONS), list(OPTIONS + 1), list(OPTIONS + 2));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = vec![line_of(&cells[HANDLE]); variants.len().max(pictures.len()).max(1)];
    lines[0][TITLE..OPTIONS].clone_from_slice(&cells[TITLE..OPTIONS]);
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
    lines
}

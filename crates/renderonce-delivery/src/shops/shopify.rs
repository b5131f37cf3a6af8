//! Shopify's product CSV, for an import that overwrites products with matching handles.
//!
//! A column that is left out keeps its values, and a blank cell clears one. Options tell variants
//! apart, so every variant is repeated with its options as they are. `Status` and `Published`
//! default to a product that is on sale, so they are repeated if any product is not.

mod json;

use renderonce_base::Result;
use renderonce_run::results::Results;

use super::layout::{self, Layout, find};
use super::ours::Claim;
use super::table::{List, Product, Table};

pub(super) const BYTES_MAX: u64 = 15_000_000;
const PICTURES_MAX: usize = 250;
const ALT_CHARS_MAX: usize = 512;

/// Each column by its older name and by its newer one. Shopify takes both, in exactly this case.
const COLUMNS: [[&str; 2]; 19] = [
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
    ["Variant Image", "Variant image URL"],
    ["Variant SKU", "SKU"],
    ["Variant Price", "Price"],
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
const VARIANT_PICTURE: usize = 16;
/// These columns are only read, for telling a variant from a picture's line.
const VARIANT_SIGNS: [usize; 2] = [17, 18];
/// The columns that can hide a product, each with its default.
const VISIBILITY: [(usize, &str); 2] = [(STATUS, "active"), (PUBLISHED, "true")];

type Line = Vec<String>;

/// A product's lines, and whether the catalog tells what it has in two columns. Where it does not,
/// a blank cell would clear something unseen.
struct Listing {
    lines: Vec<Line>,
    knows_alts: bool,
    knows_variant_pictures: bool,
}

/// A column that is in the file only for what we add to it.
#[derive(Default)]
struct Extra {
    /// The products for which we have filled it.
    filled_for: Vec<String>,
    /// Some line would clear a value that the catalog does not show.
    would_clear: bool,
}

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let first = |names: &[&str]| Vec::from_iter(find(columns, names).first().copied());
    let is_json = json::is_from_api(columns);
    let found = match is_json {
        true => json::MEMBERS.map(|name| first(&[name])).to_vec(),
        false => COLUMNS.map(|names| first(&names)).to_vec(),
    };
    if found[HANDLE].is_empty() || found[TITLE].is_empty() {
        return Err("has no column `Handle`, or none `Title`");
    } else if !is_json && found[PICTURE].is_empty() {
        return Err("has no column `Image Src`");
    }
    Ok(Layout {
        columns: found,
        keys: 1,
        has_continuations: true,
    })
}

/// Why the catalog may lack variants or pictures that the shop has.
pub(super) fn fault(results: &Results<'_>, layout: &Layout) -> Result<Option<&'static str>> {
    let mut is_whole = true;
    if json::is_from_api(results.catalog.columns()) {
        layout::read(results, |record| {
            is_whole &= json::is_rest(&layout.cells(&record))
        })?;
    }
    Ok((!is_whole).then_some(
        "is not known to have every variant and picture: it is not shaped as the REST API's \
         products are, and GraphQL's lists come in pages",
    ))
}

pub(super) fn fill(table: &mut Table, columns: &[String], products: Vec<Product>) {
    let has = |names: &[&str]| !find(columns, names).is_empty();
    let is_newer = has(&COLUMNS[HANDLE][1..]);
    table.header = COLUMNS.map(|names| names[usize::from(is_newer)]).to_vec();
    let (is_json, tells_of_hiding) = (json::is_from_api(columns), has(&[json::PUBLISHED_AT]));
    let [knows_alts, knows_variant_pictures] =
        [ALT_TEXT, VARIANT_PICTURE].map(|at| has(&COLUMNS[at]));
    let mut extras = [Extra::default(), Extra::default()];
    for mut product in products {
        let lines = std::mem::take(&mut product.lines);
        let (listing, doubt) = match is_json {
            true => json::unfold(&lines, tells_of_hiding),
            false => (
                Listing {
                    lines,
                    knows_alts,
                    knows_variant_pictures,
                },
                None,
            ),
        };
        if is_json {
            // There a row is a whole product.
            product
                .pictures
                .iter_mut()
                .for_each(|it| it.variants.clear());
        }
        let pictures = listing.lines.iter().filter(|it| is_filled(it, PICTURE));
        let existing: Vec<String> = pictures.map(|line| line[PICTURE].clone()).collect();
        match doubt.or_else(|| hazard(&listing.lines)) {
            Some(reason) => {
                table.leave_out(&product.key, reason);
                table.withdraw_by_hand(&product, &existing, "the product is not in the file");
            }
            None => add_product(table, &product, listing, &existing, &mut extras),
        }
    }
    let [alts, variant_pictures] = extras;
    for (at, extra, what) in [
        (ALT_TEXT, &alts, "no alt text was added"),
        (
            VARIANT_PICTURE,
            &variant_pictures,
            "the variants' renders are only in the gallery",
        ),
    ] {
        if extra.would_clear {
            table.clear_column(at);
            let name = table.header[at];
            let remark = format!(
                "{what}, as the catalog lacks `{name}`, whose values an import would clear"
            );
            extra
                .filled_for
                .iter()
                .for_each(|it| table.remark(it, &remark));
        }
    }
    if variant_pictures.filled_for.is_empty() {
        table.clear_column(VARIANT_PICTURE);
    }
    for (at, default) in VISIBILITY {
        let is_default = |cell: &str| cell.is_empty() || cell.eq_ignore_ascii_case(default);
        if table.lines.iter().all(|it| is_default(it[at].trim())) {
            table.clear_column(at);
        }
    }
    table.drop_blank_columns(|at| ![HANDLE, TITLE, PICTURE].contains(&at));
}

fn add_product(
    table: &mut Table,
    product: &Product,
    mut listing: Listing,
    existing: &[String],
    [alts, variant_pictures]: &mut [Extra; 2],
) {
    let list = table.merge(product, &product.pictures, existing, PICTURES_MAX);
    if !list.matters() {
        return;
    }
    for &place in &list.removed {
        let reason = "the file no longer lists it, but Shopify's import may leave it there";
        table.remove_by_hand(product, &existing[place], reason);
    }
    let lines = &mut listing.lines;
    for line in lines.iter_mut() {
        line[VARIANT_SIGNS[0]..].fill(String::new());
    }
    if set_variant_pictures(lines, product, &list) {
        variant_pictures.filled_for.push(product.key.clone());
    }
    let is_bare = |line: &Line| is_variant(line) && !is_filled(line, VARIANT_PICTURE);
    variant_pictures.would_clear |= !listing.knows_variant_pictures && lines.iter().any(is_bare);
    let mut new = list.entries.iter().filter(|it| it.is_new);
    if new.any(|it| it.addition.is_some_and(|it| it.alt.is_some())) {
        alts.filled_for.push(product.key.clone());
    }
    alts.would_clear |= !listing.knows_alts && list.entries.iter().any(|it| !it.is_new);
    set_gallery(lines, &list);
    for (at, default) in VISIBILITY {
        // A column that is there must spell out its default.
        if !is_filled(&lines[0], at) {
            default.clone_into(&mut lines[0][at]);
        }
    }
    table.products += 1;
    table.lines.append(lines);
}

/// Gives whether any variant's picture changes. A render that all variants share is the product's,
/// and takes the place of no variant's own photo.
fn set_variant_pictures(lines: &mut [Line], product: &Product, list: &List<'_>) -> bool {
    let variants: Vec<usize> = (0..lines.len())
        .filter(|&at| is_variant(&lines[at]))
        .collect();
    let mut has_changed = false;
    for &at in &variants {
        let is_its =
            |own: &[usize]| own.contains(&at) && variants.iter().any(|it| !own.contains(it));
        let mut entries = list.entries.iter();
        let own = entries.find(|it| it.addition.is_some_and(|it| is_its(&it.variants)));
        let cell = &mut lines[at][VARIANT_PICTURE];
        let is_withdrawn = product.ours.claim(cell) == Claim::Withdrawn;
        if let Some(url) = own.map(|it| it.url).or(is_withdrawn.then_some("")) {
            has_changed |= cell != url;
            url.clone_into(cell);
        }
    }
    has_changed
}

/// The pictures go on the lines that had pictures, and then on new ones.
fn set_gallery(lines: &mut Vec<Line>, list: &List<'_>) {
    let mut slots: Vec<usize> = (0..lines.len())
        .filter(|&at| is_filled(&lines[at], PICTURE))
        .collect();
    let clear =
        |&at: &usize| [PICTURE, POSITION, ALT_TEXT].map(|it| std::mem::take(&mut lines[at][it]));
    let before: Vec<[String; 3]> = slots.iter().map(clear).collect();
    let position_of = |place: usize| before[place][1].trim().parse::<usize>().ok();
    let is_vacant = |place: &&usize| list.entries.iter().all(|it| it.place != Some(**place));
    let gaps: Vec<usize> = list
        .removed
        .iter()
        .filter(is_vacant)
        .filter_map(|&it| position_of(it))
        .collect();
    let mut last_position = (0..before.len()).filter_map(position_of).max();
    if slots.is_empty() {
        slots.push(0);
    }
    for (number, entry) in list.entries.iter().enumerate() {
        let at = slots.get(number).copied().unwrap_or_else(|| {
            lines.push(line_of(&lines[0][HANDLE]));
            lines.len() - 1
        });
        let position = match entry.place {
            Some(place) => position_of(place),
            None => {
                last_position = last_position.map(|it| it.saturating_add(1));
                last_position
            }
        };
        let position =
            position.map(|own| own.saturating_sub(gaps.iter().filter(|&&it| it < own).count()));
        let alt = match entry.place.filter(|_| !entry.is_new) {
            Some(place) => before[place][2].clone(),
            None => alt_text(
                entry
                    .addition
                    .and_then(|it| it.alt.as_deref())
                    .unwrap_or_default(),
            ),
        };
        lines[at][PICTURE] = entry.url.to_owned();
        lines[at][POSITION] = position.map_or(String::new(), |it| it.to_string());
        lines[at][ALT_TEXT] = alt;
    }
    lines.retain(|line| (TITLE..line.len()).any(|at| is_filled(line, at)));
}

fn alt_text(text: &str) -> String {
    let words = text.split(|it: char| it.is_whitespace() || it.is_control());
    let text = Vec::from_iter(words.filter(|it| !it.is_empty())).join(" ");
    format!("{text:.ALT_CHARS_MAX$}")
}

/// Why an import of a product's lines could harm it.
fn hazard(lines: &[Line]) -> Option<&'static str> {
    let title = lines.first().map_or("", |line| line[TITLE].trim());
    let is_other = |line: &Line| !["", title].contains(&line[TITLE].trim());
    let has_signs =
        |line: &&Line| is_variant(line) || VARIANT_SIGNS.iter().any(|&at| is_filled(line, at));
    let variants = Vec::from_iter(lines.iter().filter(has_signs));
    let lacks_values = |name: usize| {
        let is_needed = is_filled(&lines[0], name) || (name == OPTIONS && variants.len() > 1);
        is_needed && (variants.is_empty() || variants.iter().any(|it| !is_filled(it, name + 1)))
    };
    if title.is_empty() {
        Some("the product's first line has no title")
    } else if lines.iter().any(is_other) {
        Some("the handle has several titles")
    } else if (OPTIONS..PICTURE).step_by(3).any(lacks_values) {
        Some("the catalog lacks the option values of its variants, which an import could delete")
    } else {
        None
    }
}

fn is_filled(line: &Line, column: usize) -> bool {
    !line[column].trim().is_empty()
}

fn is_variant(line: &Line) -> bool {
    is_filled(line, OPTIONS + 1)
}

fn line_of(handle: &str) -> Line {
    let mut line = vec![String::new(); COLUMNS.len()];
    handle.clone_into(&mut line[HANDLE]);
    line
}

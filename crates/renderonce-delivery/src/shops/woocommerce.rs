//! WooCommerce's product CSV, for an import that updates existing products.
//!
//! The first of `Images` is the featured picture, and the others are the gallery. Whatever else a
//! line holds is written to the product, a stale `Parent` or a blank `SKU` too, so it holds only
//! what names the product.

use renderonce_base::Result;
use renderonce_run::results::Results;

use super::layout::{self, Layout, find, split_urls};
use super::table::{Product, Table};

/// An export's header is in the site's language, and the importer also knows the English names.
const COLUMNS: [&[&str]; 4] = [
    &["ID"],
    &["SKU", "UGS", "Artikelnummer", "Артикул"],
    &[
        "Images",
        "Bilder",
        "Imágenes",
        "Immagini",
        "Imagens",
        "Afbeeldingen",
        "Изображения",
    ],
    &["Type", "Typ", "Tipo", "Тип"],
];
const ID: usize = 0;
const SKU: usize = 1;
const PICTURES: usize = 2;
const TYPE: usize = 3;
/// The types that WooCommerce has without a plug-in. They are not translated.
const TYPES: [&str; 5] = ["simple", "variable", "variation", "grouped", "external"];

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let mut found = COLUMNS.map(|names| Vec::from_iter(find(columns, names).first().copied()));
    if found[TYPE].is_empty() && found[ID] == [0] && columns.len() > 1 {
        found[TYPE] = vec![1];
    }
    if found[ID].is_empty() && found[SKU].is_empty() {
        return Err("has no column `ID` and none `SKU`");
    } else if found[PICTURES].is_empty() {
        return Err("has no column `Images`");
    }
    Ok(Layout {
        columns: found.to_vec(),
        keys: 2,
        has_continuations: false,
    })
}

/// Why the catalog may not be WooCommerce's export. Many files have `id` and `images`, and their
/// ids are those of other products in the shop.
pub(super) fn fault(results: &Results<'_>, layout: &Layout) -> Result<Option<&'static str>> {
    let (mut lines, mut typed, mut has_other_ids, mut has_objects) = (0, 0, false, false);
    layout::read(results, |record| {
        let line = layout.cells(&record);
        lines += 1;
        typed += usize::from(TYPES.contains(&kind(&line)));
        has_other_ids |= !line[ID].trim().bytes().all(|it| it.is_ascii_digit());
        has_objects |= line[PICTURES].starts_with(['[', '{']);
    })?;
    let is_spelt_otherwise = |&at: &usize| results.catalog.columns()[at].trim() != COLUMNS[ID][0];
    Ok(if has_objects {
        Some("has lists or objects in `Images`, which an import would take for names of files")
    } else if 2 * typed < lines {
        Some(
            "is not known to be WooCommerce's export, as it has no `Type` with words such as `simple`",
        )
    } else if has_other_ids || layout.columns[ID].iter().any(is_spelt_otherwise) {
        Some(
            "is not known to be WooCommerce's export, whose column `ID` has the shop's own numbers",
        )
    } else {
        None
    })
}

/// Such as `simple`, from `simple, virtual`.
fn kind(line: &[String]) -> &str {
    line[TYPE].split(',').next().unwrap_or_default().trim()
}

pub(super) fn fill(table: &mut Table, products: Vec<Product>) {
    let has_id = |it: &Product| it.lines.iter().any(|line| !line[ID].trim().is_empty());
    let key = if products.is_empty() || products.iter().any(has_id) {
        ID
    } else {
        SKU
    };
    table.header = vec![COLUMNS[key][0], COLUMNS[PICTURES][0]];
    for product in &products {
        let Some(line) = product.lines.first() else {
            continue;
        };
        let existing = split_urls(&line[PICTURES]);
        let hazard = if line[key].trim().is_empty() {
            Some("it has no `ID`, and a column of SKUs could change those of the other products")
        } else if product.lines.iter().any(|other| other != line) {
            Some("the catalog has no one list of its pictures")
        } else {
            None
        };
        if let Some(reason) = hazard {
            table.leave_out(&product.key, reason);
            table.withdraw_by_hand(product, &existing, "the product is not in the file");
            continue;
        }
        let mut list = table.merge(product, &product.pictures, &existing, usize::MAX);
        if kind(line) == "variation" {
            // A variation shows its first picture.
            list.entries.sort_by_key(|it| it.addition.is_none());
        }
        // The importer leaves the gallery alone unless it is given one, and so the featured picture.
        for &place in &list.removed {
            if list.entries.len() <= place.min(1) {
                let reason = "an import cannot take away the only picture, or empty the gallery";
                table.remove_by_hand(product, &existing[place], reason);
            }
        }
        if list.matters() && !list.entries.is_empty() {
            table.products += 1;
            table.lines.push(vec![
                product.key.clone(),
                Vec::from_iter(list.urls()).join(", "),
            ]);
        }
    }
}

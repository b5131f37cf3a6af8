//! WooCommerce's product CSV, for an import that updates existing products.
//!
//! `Images` replaces all of a product's pictures, and the first is the featured one. The importer
//! refuses a variation that does not name its parent.

use super::table::{Layout, Product, Table, find, split_urls};

/// An export's header is in the site's language, and the importer also knows the English names.
const COLUMNS: [&[&str]; 4] = [
    &["ID"],
    &["SKU", "UGS", "Artikelnummer", "Артикул"],
    &[
        "Parent",
        "Übergeordnetes Produkt",
        "Superior",
        "Genitore",
        "Родительский",
    ],
    &[
        "Images",
        "Bilder",
        "Imágenes",
        "Immagini",
        "Imagens",
        "Afbeeldingen",
        "Изображения",
    ],
];
const ID: usize = 0;
const SKU: usize = 1;
const PARENT: usize = 2;
const PICTURES: usize = 3;

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let found = COLUMNS.map(|names| Vec::from_iter(find(columns, names).first().copied()));
    if found[ID].is_empty() && found[SKU].is_empty() {
        return Err("column `ID` and none `SKU`");
    } else if found[PICTURES].is_empty() {
        return Err("column `Images`");
    }
    Ok(Layout {
        columns: found.to_vec(),
        keys: 2,
        has_continuations: false,
    })
}

pub(super) fn fill(table: &mut Table, products: Vec<Product>) {
    table.header = COLUMNS.map(|names| names[0]).to_vec();
    for product in table.without_videos(products) {
        let mut lines = product.lines.into_iter();
        let Some(mut line) = lines.next() else {
            continue;
        };
        // The API's JSON has objects there, which the importer would take for names of files.
        if line[PICTURES].starts_with(['[', '{']) || lines.any(|other| other != line) {
            let reason = "products left out, as the catalog has no one list of their pictures";
            table.remark(reason, &product.key);
            continue;
        }
        let existing = split_urls(&line[PICTURES]);
        let urls = table.admit(&product.key, &product.pictures, &existing, usize::MAX);
        if !line[PARENT].is_empty() && existing.len() + urls.len() > 1 {
            let reason =
                "variations with several pictures, of which a shop may show only the first";
            table.remark(reason, &product.key);
        }
        line[PICTURES] = [existing, urls].concat().join(", ");
        table.products += 1;
        table.lines.push(line);
    }
    table.drop_blank_columns(|at| at != PICTURES);
}

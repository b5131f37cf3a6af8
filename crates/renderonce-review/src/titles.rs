//! What a card calls its row.

use renderonce_campaign::Campaign;
use renderonce_campaign::title_column;
use renderonce_catalog::Catalog;
use renderonce_delivery::export::shortened;
use renderonce_run::plan::titles::of_items;

const TITLE_CHARS_MAX: usize = 300;

/// By row: the product's name in the catalog, or else the likeliest text of the item.
pub(crate) fn read(campaign: &Campaign, catalog: &Catalog) -> Vec<String> {
    let mut titles = vec![String::new(); catalog.len()];
    if let Some(column) = title_column(catalog.columns()) {
        // A catalog that was edited meanwhile gives fewer names, and the items have the rest.
        _ = campaign.reader.records(catalog, &[column], |record| {
            for row in record.rows {
                titles[row].clone_from(&record.cells[0]);
            }
        });
    }
    let unnamed: Vec<usize> = (0..titles.len())
        .filter(|&row| titles[row].is_empty())
        .collect();
    let rows: Vec<_> = unnamed.iter().map(|&row| catalog.row(row)).collect();
    for (row, text) in unnamed.into_iter().zip(of_items(&rows)) {
        titles[row] = text;
    }
    for title in titles.iter_mut().filter(|it| it.len() > TITLE_CHARS_MAX) {
        *title = shortened(title, TITLE_CHARS_MAX).into_owned();
    }
    titles
}

//! Reading a shop's own export.

use renderonce_base::Result;
use renderonce_catalog::RawRecord;
use renderonce_run::results::Results;

/// Which of a layout's columns names a product, and its cell there.
pub(super) type Key = (usize, String);

/// Where a shop's own export has what its import needs. A column that is missing reads as blank.
pub(super) struct Layout {
    pub columns: Vec<Vec<usize>>,
    /// How many of the first columns can name a product. The first that is filled does.
    pub keys: usize,
    /// A product goes on over several lines, so a line that names none may be part of one.
    pub has_continuations: bool,
}

impl Layout {
    /// The cell that names the record's product.
    pub(super) fn key(&self, record: &RawRecord<'_>) -> Option<Key> {
        let cell = |(at, columns): (usize, &Vec<usize>)| {
            let text = record.cell(*columns.first()?);
            (!text.trim().is_empty()).then(|| (at, text.trim().to_owned()))
        };
        self.columns[..self.keys].iter().enumerate().find_map(cell)
    }

    /// Several columns of one name are one cell, with a line for each.
    pub(super) fn cells(&self, record: &RawRecord<'_>) -> Vec<String> {
        let joined = |columns: &Vec<usize>| {
            let cells: Vec<_> = columns.iter().map(|&at| record.cell(at)).collect();
            cells.join("\n")
        };
        self.columns.iter().map(joined).collect()
    }
}

/// The columns with the first of `names` that any has, whatever their case and punctuation.
pub(super) fn find(columns: &[String], names: &[&str]) -> Vec<usize> {
    let plain = |name: &str| {
        let name = name.trim().to_lowercase();
        let name = name.strip_prefix("g:").unwrap_or(&name);
        name.replace(|c: char| !c.is_alphanumeric(), "")
    };
    let all = |name: &&str| {
        let found = (0..columns.len()).filter(|&at| plain(&columns[at]) == plain(name));
        Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    names.iter().find_map(all).unwrap_or_default()
}

/// The URLs of a cell: a list of a JSON or XML catalog, or text with commas or lines between them.
/// A comma inside a URL, as in `w_300,h_300`, is followed by no space and no other URL.
pub(super) fn split_urls(cell: &str) -> Vec<String> {
    if let Ok(list) = serde_json::from_str(cell) {
        return list;
    }
    let cell = cell.replace(",http://", "\nhttp://");
    let cell = cell.replace(",https://", "\nhttps://").replace(", ", "\n");
    let urls = cell.lines().map(|url| url.trim().trim_end_matches(','));
    urls.filter(|url| !url.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Visits every record of the catalog, whether or not `where` keeps it.
pub(super) fn read(results: &Results<'_>, visit: impl FnMut(RawRecord<'_>)) -> Result<()> {
    let reading = results.campaign.reader.raw_records(results.catalog, visit);
    reading.map_err(|error| results.campaign.catalog_error(error))
}

#[cfg(test)]
mod tests {
    use super::split_urls;

    #[test]
    fn a_cell_gives_its_urls_however_they_are_parted() {
        let urls = ["https://a.test/w_3,h_3/a.jpg", "http://a.test/b.jpg"];
        for cell in [
            urls.join(","),
            urls.join(", ") + ",",
            urls.join("\n\n"),
            serde_json::to_string(&urls).unwrap(),
        ] {
            assert_eq!(split_urls(&cell), urls, "{cell}");
        }
    }
}

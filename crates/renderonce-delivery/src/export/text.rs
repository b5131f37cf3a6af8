//! What the kinds of export share to turn rows into text.

use std::io;
use std::path::MAIN_SEPARATOR;

use rayon::prelude::*;
use renderonce_ledger::model::RowIndex;
use renderonce_run::results::RowResult;
use url::Url;

/// So many rows are held as text at once, here and by a browser, whose strings have a greatest length.
pub const ROWS_A_BLOCK: usize = 8_192;
/// So many rows' takes stay in a core's cache.
pub(super) const ROWS_A_TASK: usize = 256;

/// The text of a block of rows, in parts that the cores make side by side.
pub fn in_parts(
    rows: &[RowIndex],
    write: impl Fn(&[RowIndex], &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<Vec<Vec<u8>>> {
    let part = |rows| {
        let mut text = Vec::with_capacity(ROWS_A_TASK * 512);
        write(rows, &mut text).map(|()| text)
    };
    rows.par_chunks(ROWS_A_TASK).map(part).collect()
}

/// A reply may give any text as a URL, and a click on `javascript:` or `file:` is not harmless.
pub fn web_link(url: &str) -> Option<Url> {
    Url::parse(url)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub(super) fn urls<'a>(row: &RowResult<'a>) -> Vec<&'a str> {
    row.media.iter().map(|media| &*media.file.url).collect()
}

/// With forward slashes on every system.
pub(super) fn files(row: &RowResult<'_>) -> Vec<String> {
    let paths = row.media.iter().filter_map(|media| media.path.as_deref());
    let slashed = paths.map(|path| path.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
    slashed.collect()
}

/// At most `limit` UTF-16 units, which is how Excel counts, ending in `…` if anything is gone.
pub fn shortened(text: &str, limit: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= limit || text.encode_utf16().nth(limit).is_none() {
        return text.into();
    }
    let mut units = 0;
    let start = text.chars().take_while(|c| {
        units += c.len_utf16();
        units < limit
    });
    start.chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::{shortened, web_link};

    #[test]
    fn only_the_web_is_linked() {
        assert!(web_link("https://media.example/a.mp4?b=1").is_some());
        for url in [
            "javascript:alert(1)",
            " java\nscript:alert(1)//https://",
            "file:///etc/passwd",
            "data:text/html,x",
            "//media.example/a.mp4",
            "",
        ] {
            assert_eq!(web_link(url), None, "{url}");
        }
    }

    #[test]
    fn shortening_counts_as_excel_does() {
        assert_eq!(shortened("éééé", 4), "éééé");
        assert_eq!(shortened("ééééé", 4), "ééé…");
        assert_eq!(shortened("🎁🎁🎁", 4), "🎁…");
    }
}

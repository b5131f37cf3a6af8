//! A supplemental data source for Google Merchant Center.
//!
//! It overrides, by `id`, the attributes that it names. So it repeats the feed's own links before
//! ours, and leaves the main picture alone.

use std::io::Write;

use quick_xml::escape::escape;
use renderonce_base::system::Output;
use renderonce_base::{Error, Result};

use super::table::{Layout, Product, Table, find, split_urls};

const COLUMNS: [&str; 4] = ["id", "additional_image_link", "video_link", "image_link"];
const ID: usize = 0;
const PICTURES: usize = 1;
const VIDEOS: usize = 2;
const MAIN_PICTURE: usize = 3;
/// Of pictures, and of videos.
const LINKS_MAX: usize = 10;

pub(super) fn is_feed(columns: &[String]) -> bool {
    let has = |&at: &usize| !find(columns, &[COLUMNS[at]]).is_empty();
    [ID, MAIN_PICTURE].iter().all(has)
}

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let mut found = COLUMNS.map(|name| find(columns, &[name]));
    found[ID].truncate(1);
    match found[ID].is_empty() {
        true => Err("column `id`"),
        false => Ok(Layout {
            columns: found.to_vec(),
            keys: 1,
            has_continuations: false,
        }),
    }
}

pub(super) fn fill(table: &mut Table, columns: &[String], products: Vec<Product>) {
    table.header = COLUMNS[..MAIN_PICTURE].to_vec();
    let is_feed = is_feed(columns);
    let has_any = [
        products.iter().any(|it| !it.pictures.is_empty()),
        products.iter().any(|it| !it.videos.is_empty()),
    ];
    for mut product in products {
        if !is_feed {
            let reason = "products whose pictures at Google may be replaced, as the catalog has \
                no `image_link` and so may not be their feed";
            table.remark(reason, &product.key);
        }
        let links = |at: usize| {
            let urls = product.lines.iter().flat_map(|line| split_urls(&line[at]));
            urls.collect::<Vec<_>>()
        };
        let (main, existing) = (links(MAIN_PICTURE), [PICTURES, VIDEOS].map(links));
        product
            .pictures
            .retain(|it| !main.iter().any(|url| it.is_at(url)));
        let mut line = vec![product.key.clone()];
        let kinds = existing.into_iter().zip([product.pictures, product.videos]);
        for ((existing, additions), is_written) in kinds.zip(has_any) {
            let urls = table.admit(&product.key, &additions, &existing, LINKS_MAX);
            let urls = existing.into_iter().chain(urls).filter(|_| is_written);
            let urls: Vec<String> = urls.map(|url| url.replace(',', "%2C")).collect();
            line.push(urls.join(","));
        }
        table.products += 1;
        table.lines.push(line);
    }
    table.drop_blank_columns(|at| at != ID);
}

/// RSS 2.0, with an element for each link.
pub(super) fn write_xml(table: &Table, out: &mut Output) -> Result<()> {
    let mut write = |text: &str| writeln!(out, "{text}").map_err(Error::file);
    write(r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    write(r#"<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0">"#)?;
    write("<channel>\n<title>Published renders</title>")?;
    for line in &table.lines {
        write(&format!("<item>\n  <g:id>{}</g:id>", escape(&line[ID])))?;
        for (name, cell) in table.header.iter().zip(line).skip(1) {
            for url in cell.split_terminator(',') {
                write(&format!("  <g:{name}>{}</g:{name}>", escape(url)))?;
            }
        }
        write("</item>")?;
    }
    write("</channel>\n</rss>")
}

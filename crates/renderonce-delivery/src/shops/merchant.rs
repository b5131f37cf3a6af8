//! A supplemental data source for Google Merchant Center.
//!
//! It overrides, by `id`, the attributes that it names. So it repeats the feed's own links beside
//! ours, and leaves the main picture alone.

use std::io::Write;
use std::ops::RangeInclusive;

use quick_xml::escape::escape;
use renderonce_base::system::Output;
use renderonce_base::{Error, Result};

use super::layout::{Layout, find, split_urls};
use super::ours::Claim;
use super::table::{Addition, Product, Table};
use crate::register::Note;

const COLUMNS: [&str; 4] = ["id", "additional_image_link", "video_link", "image_link"];
const ID: usize = 0;
const PICTURES: usize = 1;
const VIDEOS: usize = 2;
const MAIN_PICTURE: usize = 3;
/// Of pictures, and of videos.
const LINKS_MAX: usize = 10;
const VIDEO_MS: RangeInclusive<u64> = 6_000..=240_000;
const VIDEO_BYTES_MAX: u64 = 500_000_000;

pub(super) fn is_feed(columns: &[String]) -> bool {
    let has = |&at: &usize| !find(columns, &[COLUMNS[at]]).is_empty();
    [ID, MAIN_PICTURE].iter().all(has)
}

pub(super) fn layout(columns: &[String]) -> Result<Layout, &'static str> {
    let mut found = COLUMNS.map(|name| find(columns, &[name]));
    found[ID].truncate(1);
    match found[ID].is_empty() {
        true => Err("has no column `id`"),
        false => Ok(Layout {
            columns: found.to_vec(),
            keys: 1,
            has_continuations: false,
        }),
    }
}

/// The rule of Google's that a published file breaks.
pub(super) fn objection(is_video: bool, note: Option<&Note>) -> Option<String> {
    let Some(note) = note else {
        return Some(
            "an earlier release published the file, with no label or check: publish again".into(),
        );
    };
    match note.duration_ms {
        _ if !is_video => (!note.is_labelled).then(|| {
            "Google requires the label for pictures made by AI, which the published file lacks. \
             Set `label = true`, or move an edited file away, and publish again"
                .into()
        }),
        Some(ms) if !VIDEO_MS.contains(&ms) => Some(format!(
            "Google takes videos of 6 to 240 seconds, and the render lasts {} seconds",
            ms as f64 / 1000.0
        )),
        _ => (note.bytes > VIDEO_BYTES_MAX).then(|| "Google takes videos of at most 500 MB".into()),
    }
}

/// A rule for videos that only third parties state, and so keeps none out.
pub(super) fn doubt(note: &Note) -> Option<&'static str> {
    let (width, height) = note.size?;
    let (short, long) = (width.min(height), width.max(height));
    let is_near = |ratio: f64| (f64::from(long) / f64::from(short) / ratio - 1.0).abs() < 0.02;
    (short < 720 || !(is_near(1.0) || is_near(16.0 / 9.0))).then_some(
        "Google is said to refuse a video of under 720 lines, or not in 9:16, 16:9 or 1:1",
    )
}

pub(super) fn fill(table: &mut Table, columns: &[String], products: Vec<Product>) {
    table.header = COLUMNS[..MAIN_PICTURE].to_vec();
    let (is_feed, mut is_needed) = (is_feed(columns), [false; 2]);
    for product in &products {
        let links = |at: usize| {
            let urls = product.lines.iter().flat_map(|line| split_urls(&line[at]));
            urls.collect::<Vec<_>>()
        };
        let (main, existing) = (links(MAIN_PICTURE), [PICTURES, VIDEOS].map(links));
        table.withdraw_by_hand(
            product,
            &main,
            "it is the feed's main picture, which this file leaves alone",
        );
        // XML has no way to write these, and in a sheet they part cells and lines.
        let is_unfit = |it: char| it.is_control() || matches!(it, '\u{FFFE}' | '\u{FFFF}');
        let mut texts = existing.iter().flatten().chain([&product.key]);
        if texts.any(|text| text.contains(is_unfit)) {
            table.leave_out(
                &product.key,
                "its id or one of its links holds a control character",
            );
            continue;
        }
        let is_main = |it: &Addition| {
            main.iter()
                .any(|url| product.ours.claim(url) == Claim::Current(it.file))
        };
        let pictures = product.pictures.iter().filter(|it| !is_main(it));
        let lists = [
            table.merge(product, pictures, &existing[0], LINKS_MAX),
            table.merge(product, &product.videos, &existing[1], LINKS_MAX),
        ];
        let (mut line, mut matters) = (vec![product.key.clone()], false);
        for ((list, existing), is_needed) in lists.iter().zip(&existing).zip(&mut is_needed) {
            if list.entries.is_empty() {
                let reason = "it is in the feed, and a blank here would not override that";
                existing
                    .iter()
                    .for_each(|url| table.remove_by_hand(product, url, reason));
            } else if list.matters() {
                (matters, *is_needed) = (true, true);
            }
            let urls: Vec<String> = list.urls().map(|url| url.replace(',', "%2C")).collect();
            line.push(urls.join(","));
        }
        if matters && !is_feed {
            let remark = "the pictures at Google may be replaced, as the catalog has no \
                `image_link` and so may not be the feed";
            table.remark(&product.key, remark);
        }
        if matters {
            table.products += 1;
            table.lines.push(line);
        }
    }
    for (at, is_needed) in [PICTURES, VIDEOS].into_iter().zip(is_needed) {
        if !is_needed {
            table.clear_column(at);
        }
    }
    let is_empty = table.lines.is_empty();
    table.drop_blank_columns(|at| at == VIDEOS || (at == PICTURES && !is_empty));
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

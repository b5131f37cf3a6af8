//! The page: fixed markup, style and script. In a file, the rows stand between them as JSON.
//!
//! No text of a user or a reply is ever markup. The script puts it in the page as text.

use std::io::{self, Write};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use renderonce_base::system::{calendar_ms, folder_of, write_whole};
use renderonce_base::{Error, Result, write_inert_json};
use renderonce_delivery::export::{ROWS_A_BLOCK, in_parts, make_way};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::RowIndex;
use renderonce_photos::Photos;
use renderonce_run::project::Project;
use renderonce_run::results::Results;
use renderonce_run::standing::Standing;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::card::{Cards, Changes};
use super::index::Index;
use super::paths::{Packing, Paths};
use super::totals::{Pricing, Totals};
use super::{About, titles};

const PAGE: &str = include_str!("page/page.html");
const STYLES: [&str; 3] = [
    include_str!("page/style.css"),
    include_str!("page/grid.css"),
    include_str!("page/viewer.css"),
];
/// Each after those that it imports. They become one script, so their top-level names must differ.
const MODULES: [&str; 23] = [
    include_str!("page/dom.js"),
    include_str!("page/words.js"),
    include_str!("page/rows.js"),
    include_str!("page/search.js"),
    include_str!("page/command.js"),
    include_str!("page/reviewer.js"),
    include_str!("page/drafts.js"),
    include_str!("page/file-source.js"),
    include_str!("page/server-source.js"),
    include_str!("page/place.js"),
    include_str!("page/media.js"),
    include_str!("page/matrix.js"),
    include_str!("page/buttons.js"),
    include_str!("page/decisions.js"),
    include_str!("page/judge.js"),
    include_str!("page/grid.js"),
    include_str!("page/details.js"),
    include_str!("page/viewer.js"),
    include_str!("page/header.js"),
    include_str!("page/tray.js"),
    include_str!("page/review.js"),
    include_str!("page/keys.js"),
    include_str!("page/main.js"),
];

const BLOCK_START: &str = "<script class=\"rows\" type=\"application/json\">[";

#[derive(Serialize)]
struct Head {
    about: About,
    summary: Totals,
    written_ms: u64,
}

/// The page with no rows in it, which asks the server that it came from.
pub fn served() -> String {
    shell("'self'").replace("{{data}}", "")
}

/// How a page in a file finds the files that it shows.
pub(crate) enum Links<'a> {
    /// Where they are, from this folder.
    From(&'a Path),
    Packed(&'a Packing),
}

/// Writes the page with every row. A reader sees the earlier file or the new one.
pub fn write(
    project: &Project,
    standing: &Standing<'_>,
    photos: &Photos,
    ledger: &mut Ledger,
    path: &Path,
) -> Result<()> {
    make_way(&project.campaign, path)?;
    let links = Links::From(folder_of(path));
    write_whole(path, |out| {
        write_to(project, (standing, photos), ledger, &links, out)
    })
}

pub(crate) fn write_to(
    project: &Project,
    (standing, photos): (&Standing<'_>, &Photos),
    ledger: &mut Ledger,
    links: &Links<'_>,
    out: &mut impl Write,
) -> Result<()> {
    let (campaign, named_ledger) = (&project.campaign, project.named_ledger.as_ref());
    let (index, titles) = rayon::join(
        || Index::new(standing),
        || titles::read(campaign, standing.catalog),
    );
    let pricing = Pricing::read(campaign, &standing.history.scope, ledger)?;
    let head = Head {
        about: About::new(campaign, standing.catalog, named_ledger),
        summary: Totals::read(campaign, standing.catalog, &index, &pricing, ledger)?,
        written_ms: calendar_ms(),
    };
    let page = shell("'none'");
    let (before, after) = page
        .split_once("{{data}}")
        .expect("page.html has a place for the data");
    write!(
        out,
        "{before}<script id=\"head\" type=\"application/json\">"
    )
    .and_then(|()| write_inert_json(out, &head))
    .map_err(Error::file)?;

    // Only now, so that they reuse the memory that the index took while it was built.
    let results = &Results::read_to_show(campaign, standing, ledger)?;
    let cards = Cards {
        results,
        index: &index,
        titles: &titles,
        pricing: &pricing,
        photos,
        copies: match links {
            Links::From(_) => &Default::default(),
            Links::Packed(packing) => &packing.copies,
        },
    };
    for rows in index.order.chunks(ROWS_A_BLOCK) {
        let changes = cards.changes(rows, ledger)?;
        let parts = in_parts(rows, |rows, text| {
            lines(&cards, rows, &changes, links, text)
        });
        let block = parts.and_then(|mut parts| {
            write!(out, "</script>\n{BLOCK_START}")?;
            // The first comma has no row before it.
            parts[0].remove(0);
            parts.iter().try_for_each(|part| out.write_all(part))?;
            out.write_all(b"]")
        });
        block.map_err(Error::file)?;
    }
    write!(out, "</script>{after}").map_err(Error::file)
}

/// Each card after a comma and a line feed.
fn lines(
    cards: &Cards<'_>,
    rows: &[RowIndex],
    changes: &Changes,
    links: &Links<'_>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let mut paths = match links {
        Links::From(folder) => Some(Paths::new(folder)?),
        Links::Packed(_) => None,
    };
    let mut link = |path: &Path| match links {
        Links::From(_) => paths.as_mut()?.link(path),
        Links::Packed(packing) => packing.link(path),
    };
    cards.results.prefetch(rows.iter().copied());
    for &row in rows {
        out.extend(b",\n");
        write_inert_json(out, &cards.of(row, changes, &mut link))?;
    }
    Ok(())
}

/// The policy lets only this style and this script apply, and the script call only `callable`.
fn shell(callable: &str) -> String {
    // A browser hashes them with line feeds, whatever a checkout on Windows made of them.
    let style = STYLES.concat().replace("\r\n", "\n");
    let script = MODULES.map(inlined).concat();
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    PAGE.replace("{{callable}}", callable)
        .replace("{{style_hash}}", &hash(&style))
        .replace("{{script_hash}}", &hash(&script))
        .replace("/*{{style}}*/", &style)
        .replace("/*{{script}}*/", &script)
}

/// A module without its imports. A page that is opened from the disk may load no other script.
fn inlined(module: &str) -> String {
    let mut is_import = false;
    let mut text = String::new();
    for line in module.lines() {
        is_import |= line.starts_with("import ");
        if !is_import {
            text.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
        is_import &= !line.ends_with(';');
    }
    text
}

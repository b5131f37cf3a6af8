//! The review page: a fixed page, style and script, with the rows between them as JSON.
//!
//! No text of a user or a reply is ever markup. The script puts it in the page as text.

mod paths;
mod title;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use renderonce_sume::Usd;
use serde::Serialize;
use sha2::{Digest, Sha256};

use self::paths::Paths;
use super::{json, shortened, slashed, web_link};
use crate::report::{RowCounts, RowStatus};
use crate::results::{MediaFile, Results, RowResult};

const PAGE: &str = include_str!("gallery/page.html");
const STYLE: &str = include_str!("gallery/style.css");
const SCRIPT: &str = concat!(
    include_str!("gallery/command.js"),
    include_str!("gallery/ticks.js"),
    include_str!("gallery/card.js"),
    include_str!("gallery/page.js"),
);

const LONGEST_TITLE: usize = 300;
const LONGEST_ERROR: usize = 2_000;

#[derive(Serialize)]
struct About<'a> {
    name: &'a str,
    target: &'a str,
    sandbox: bool,
    /// What `-c` must name, if anything.
    file: Option<String>,
    counts: RowCounts,
    spent: Usd,
}

/// A list and not an object, since names would be half of the page. `page.js` names the parts.
#[derive(Serialize)]
struct Card<'a>(
    &'a str,
    &'a str,
    RowStatus,
    u32,
    Option<Usd>,
    bool,
    Option<&'a str>,
    Vec<(MediaKind, Option<String>, bool)>,
);

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum MediaKind {
    Image,
    Poster,
    Video,
    Audio,
    File,
}

pub(super) fn write(results: &Results<'_>, folder: &Path, out: &mut impl Write) -> io::Result<()> {
    let page = page();
    let (before, after) = page
        .split_once("{{data}}")
        .expect("page.html has a place for the data");
    let campaign = results.campaign;
    let scope = campaign.scope();
    let about = About {
        name: &campaign.name,
        target: &scope.target,
        sandbox: campaign.is_sandbox,
        file: campaign_argument(&campaign.path),
        counts: results.standing.counts(),
        spent: results.spent,
    };
    write!(out, "{before}{{\"about\":")?;
    json::write(out, &about)?;
    out.write_all(b",\"rows\":[")?;

    let mut paths = Paths::new(folder, &campaign.folder)?;
    for (index, row) in results.rows().enumerate() {
        let title = title::of(results.catalog.row(index));
        let title = shortened(&title, LONGEST_TITLE);
        let error = row.error.map(|error| shortened(error, LONGEST_ERROR));
        let media = row.media.iter().map(|media| {
            let local = media.path.as_deref().and_then(|file| paths.link(file));
            let is_local = local.is_some();
            let link = local.or_else(|| web_link(&media.file.url).map(String::from));
            (kind(media), link, is_local)
        });
        let card = Card(
            row.id,
            &title,
            row.status,
            take_mark(&row),
            row.cost,
            row.is_refunded,
            error.as_deref(),
            media.collect(),
        );
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        json::write(out, &card)?;
    }
    write!(out, "\n]}}{after}")
}

/// The policy lets only this style and this script apply, and nothing load from another host.
fn page() -> String {
    // A browser hashes them with line feeds, whatever a checkout on Windows made of them.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace("\r\n", "\n"));
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    PAGE.replace("{{style_hash}}", &hash(&style))
        .replace("{{script_hash}}", &hash(&script))
        .replace("{{style}}", &style)
        .replace("{{script}}", &script)
}

/// The path as it was given, so the command works from where the page was made.
fn campaign_argument(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    if parts.eq(Path::new("renderonce.toml").components()) {
        return None;
    }
    let path = slashed(path);
    Some(if path.starts_with('-') {
        format!("./{path}")
    } else {
        path
    })
}

/// Tells a row's takes apart, so that a tick on a bad render does not pass to its replacement.
fn take_mark(row: &RowResult<'_>) -> u32 {
    let mut hasher = DefaultHasher::new();
    (row.key, row.submission_id).hash(&mut hasher);
    hasher.finish() as u32
}

fn kind(media: &MediaFile<'_>) -> MediaKind {
    let artifact = media.file;
    if artifact.stage.as_deref() == Some("poster") {
        return MediaKind::Poster;
    }
    let extension = media
        .path
        .as_deref()
        .and_then(|file| file.extension()?.to_str());
    let major_type = artifact
        .content_type
        .as_deref()
        .and_then(|name| name.split('/').next());
    [major_type, extension, artifact.kind.as_deref()]
        .into_iter()
        .find_map(|word| match word? {
            "image" | "png" | "jpg" | "jpeg" | "webp" | "gif" | "avif" => Some(MediaKind::Image),
            "video" | "mp4" | "webm" | "mov" => Some(MediaKind::Video),
            "audio" | "mp3" | "m4a" | "wav" => Some(MediaKind::Audio),
            _ => None,
        })
        .unwrap_or(MediaKind::File)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_media_type_outranks_the_name_and_the_service_s_word() {
        for (artifact, file, wanted) in [
            (
                json!({"type": "video", "content_type": "image/png"}),
                "a.mp4",
                MediaKind::Image,
            ),
            (
                json!({"content_type": "application/octet-stream"}),
                "a.mp4",
                MediaKind::Video,
            ),
            (json!({"type": "audio"}), "a.bin", MediaKind::Audio),
            (
                json!({"type": "image", "stage": "poster"}),
                "a.jpg",
                MediaKind::Poster,
            ),
            (
                json!({"content_type": "text/html"}),
                "a.bin",
                MediaKind::File,
            ),
        ] {
            let mut artifact = artifact;
            artifact["url"] = json!("https://media.example/a");
            let artifact = &serde_json::from_value(artifact).unwrap();
            let file = Some(file.into());
            assert_eq!(
                kind(&MediaFile {
                    file: artifact,
                    path: file
                }),
                wanted
            );
        }
    }

    #[test]
    fn the_default_campaign_needs_no_argument() {
        let argument = |path: &str| campaign_argument(Path::new(path));
        assert_eq!(argument("./renderonce.toml"), None);
        assert_eq!(
            argument("shop/renderonce.toml").unwrap(),
            "shop/renderonce.toml"
        );
        assert_eq!(argument("-sale.toml").unwrap(), "./-sale.toml");
    }
}

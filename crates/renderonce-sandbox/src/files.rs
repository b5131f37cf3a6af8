//! The placeholders that stand for a render. Each holds its render's id, so that two takes of
//! one item are different files.

mod clip;
mod picture;
mod sound;
mod svg;

use serde_json::Value;

use crate::books::Work;
use crate::event::{Flaw, Kind, Look, Medium};
use crate::models::image_count;
use crate::switches::Switches;

const SQUARE_SIDE: u16 = 256;
/// The short side of any other picture. The usual ratios give it a whole long side.
const SHORT_SIDE: u16 = 288;
const LONGEST_RATIO: f64 = 8.0;

/// What every render was in a journal that has no looks.
impl Default for Look {
    fn default() -> Self {
        Self {
            medium: Medium::Png,
            count: 1,
            size: (SQUARE_SIDE, SQUARE_SIDE),
            is_tiny: false,
            flaw: None,
            length_and_lines: None,
        }
    }
}

impl Look {
    pub(crate) fn of_run(item: &Value, switches: &Switches) -> Self {
        let look = Self::of_picture(item, members(item), switches);
        let medium = if switches.format_clips {
            Medium::Clip
        } else {
            look.medium
        };
        Self { medium, ..look }
    }

    pub(crate) fn of_job(kind: Kind, body: &Value, switches: &Switches) -> Self {
        let look = Self::of_picture(body, body, switches);
        let (medium, count) = match kind {
            Kind::VideoJob => (Medium::Clip, 1),
            Kind::AudioJob => (Medium::Sound, 1),
            _ => (look.medium, image_count(body)),
        };
        Self {
            medium,
            count,
            ..look
        }
    }

    fn of_picture(item: &Value, members: &Value, switches: &Switches) -> Self {
        let is_svg = members["output_format"] == "svg" || members["format"] == "svg";
        let medium = match (is_svg, switches.svg_scripts) {
            (false, _) => Medium::Png,
            (true, false) => Medium::Svg,
            (true, true) => Medium::SvgWithScript,
        };
        let ratio = ["aspect_ratio", "ratio"]
            .iter()
            .find_map(|name| members[name].as_str());
        let picks = |text: &Option<String>| {
            text.as_ref()
                .is_some_and(|it| item.to_string().contains(it))
        };
        let size = match ratio.and_then(oblong).unwrap_or((SQUARE_SIDE, SQUARE_SIDE)) {
            size if !picks(&switches.misshapen_matching) => size,
            (width, height) if width > height => (SHORT_SIDE, 2 * SHORT_SIDE),
            _ => (2 * SHORT_SIDE, SHORT_SIDE),
        };
        let flaws = [
            (&switches.broken_matching, Flaw::Broken),
            (&switches.blank_matching, Flaw::Blank),
            (&switches.blocked_matching, Flaw::Blocked),
        ];
        Self {
            medium,
            count: 1,
            size,
            flaw: flaws.into_iter().find(|it| picks(it.0)).map(|it| it.1),
            length_and_lines: clip::length_and_lines(members),
            is_tiny: switches.tiny_files,
        }
    }

    pub(crate) fn first_file(self) -> File {
        File {
            medium: self.medium,
            number: 1,
            is_poster: false,
        }
    }

    /// A poster is the last. In a journal that has no looks, a video job is a PNG with a poster.
    pub(crate) fn files(self, is_video_job: bool) -> Vec<File> {
        let first = self.first_file();
        let poster = File {
            medium: Medium::Png,
            is_poster: true,
            ..first
        };
        let files = (1..=self.count).map(|number| File { number, ..first });
        files
            .chain((is_video_job || self.medium == Medium::Clip).then_some(poster))
            .collect()
    }
}

/// The size for a ratio such as `16:9` or `1.91:1`, unless it is square or no ratio.
fn oblong(ratio: &str) -> Option<(u16, u16)> {
    let side = |text: &str| {
        text.trim()
            .parse()
            .ok()
            .filter(|side: &f64| side.is_normal() && *side > 0.0)
    };
    let (width, height) = ratio.split_once(':')?;
    let (width, height) = (side(width)?, side(height)?);
    let long_side = |ratio: f64| (f64::from(SHORT_SIDE) * ratio.min(LONGEST_RATIO)).round() as u16;
    if width > height {
        Some((long_side(width / height), SHORT_SIDE))
    } else if height > width {
        Some((SHORT_SIDE, long_side(height / width)))
    } else {
        None
    }
}

/// One file of a render.
#[derive(Clone, Copy, Debug)]
pub(crate) struct File {
    medium: Medium,
    /// From 1.
    number: u8,
    pub(crate) is_poster: bool,
}

impl File {
    pub(crate) fn name(self) -> String {
        let extension = match self.medium {
            Medium::Png => "png",
            Medium::Svg | Medium::SvgWithScript => "svg",
            Medium::Clip => "mp4",
            Medium::Sound => "wav",
        };
        let stem = if self.is_poster { "poster" } else { "render" };
        format!("{}.{extension}", self.numbered(stem))
    }

    /// What sets its artifact's id apart from the others of its render.
    pub(crate) fn role(self) -> String {
        self.numbered(if self.is_poster { "poster" } else { "final" })
    }

    fn numbered(self, stem: &str) -> String {
        match self.number {
            1 => stem.to_owned(),
            number => format!("{stem}-{number}"),
        }
    }

    pub(crate) fn content_type(self) -> &'static str {
        match self.medium {
            Medium::Png => "image/png",
            Medium::Svg | Medium::SvgWithScript => "image/svg+xml",
            Medium::Clip => "video/mp4",
            Medium::Sound => "audio/wav",
        }
    }

    /// Its artifact's `type`.
    pub(crate) fn kind(self) -> &'static str {
        match self.medium {
            Medium::Png | Medium::Svg | Medium::SvgWithScript => "image",
            Medium::Clip => "video",
            Medium::Sound => "audio",
        }
    }

    pub(crate) fn content(self, work: &Work) -> Vec<u8> {
        let look = work.item.look;
        if look.is_tiny {
            return self.tiny(&work.id);
        }
        let label = self.numbered(&work.id);
        let item = serde_json::from_str(&work.item.json).unwrap_or_default();
        let [red, green, blue, ..] = work.fingerprint.to_le_bytes().map(|byte| 24 + byte / 2);
        let card = Card {
            caption: caption(&item).unwrap_or("sandbox"),
            label: &label,
            colour: [red, green, blue],
            size: look.size,
        };
        match self.medium {
            Medium::Png => flawed_picture(card, look.flaw),
            Medium::Svg => svg::draw(&card, false),
            Medium::SvgWithScript => svg::draw(&card, true),
            Medium::Clip => clip::make(look.size, look.length_and_lines, &label),
            Medium::Sound => sound::make(red, &label),
        }
    }

    /// Starts as a file of its type does, but no program can show it.
    fn tiny(self, id: &str) -> Vec<u8> {
        let start: &[u8] = match self.medium {
            Medium::Png => b"\x89PNG\r\n\x1a\n",
            Medium::Svg => b"<svg>",
            Medium::SvgWithScript => b"<svg><script/>",
            Medium::Clip => b"\0\0\0\x10ftypisom\0\0\0\0",
            Medium::Sound => b"RIFF\0\0\0\0WAVE",
        };
        [start, id.as_bytes(), b"/", self.name().as_bytes()].concat()
    }
}

/// What a picture shows: the item's words on a colour of the item's own, and a label at the foot.
struct Card<'a> {
    caption: &'a str,
    label: &'a str,
    colour: [u8; 3],
    size: (u16, u16),
}

fn flawed_picture(card: Card<'_>, flaw: Option<Flaw>) -> Vec<u8> {
    let (caption, label, colour) = match flaw {
        Some(Flaw::Blank) => ("", "", card.colour),
        Some(Flaw::Blocked) => ("blocked", "", [64; 3]),
        _ => (card.caption, card.label, card.colour),
    };
    let size = card.size;
    let mut bytes = picture::draw(&Card {
        caption,
        label,
        colour,
        size,
    });
    if flaw == Some(Flaw::Broken) {
        bytes.truncate(bytes.len() / 2);
    }
    bytes
}

/// A Format's item usually has its members under `input`.
fn members(item: &Value) -> &Value {
    item.get("input").unwrap_or(item)
}

fn caption(item: &Value) -> Option<&str> {
    let members = members(item);
    let named = ["title", "name", "prompt"]
        .iter()
        .find_map(|name| members[name].as_str());
    named.or_else(|| members.as_object()?.values().find_map(Value::as_str))
}

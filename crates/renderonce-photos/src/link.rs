//! The texts of an item that are, or ought to be, the URLs of photos.

use std::fmt;
use std::ops::Range;

use renderonce_catalog::Row;
use renderonce_catalog::sample::is_url;
use renderonce_keys::Fingerprint;
use serde::{Deserialize, Serialize};

use crate::reach::Reach;

const PICTURE_WORDS: [&str; 9] = [
    "image",
    "img",
    "photo",
    "picture",
    "thumbnail",
    "logo",
    "frame",
    "mask",
    "poster",
];
const URL_WORDS: [&str; 4] = ["url", "uri", "link", "src"];
/// The service calls these, and a request from here could be taken for its call.
const CALLED_MEMBERS: [&str; 2] = ["webhook_url", "callback_url"];

/// The start of the SHA-256 of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 12]);

impl Digest {
    fn of(text: &str) -> Self {
        let hash = Fingerprint::of(text);
        Self(std::array::from_fn(|at| hash.as_bytes()[at]))
    }
}

/// A text in an item that is wholly a URL. It is a photo if a picture comes.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    /// The member that holds it, such as `input.image_url`.
    pub(crate) member: String,
    pub(crate) url: String,
    /// Of the URL.
    pub(crate) digest: Digest,
    /// The member's name says that it is a picture, so anything else there is a fault.
    pub(crate) must_be_picture: bool,
    /// Its file's name holds the id of a take of this campaign or a later step, as a published one does.
    pub(crate) names_a_take: bool,
}

impl Link {
    /// The words of its file's name that have the form of a take's id.
    pub(crate) fn take_ids(&self) -> impl Iterator<Item = &str> {
        let name = without_query(&self.url)
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let words = name.split(|it: char| !it.is_ascii_alphanumeric());
        words.filter(|word| {
            let digits = word.strip_prefix('t').unwrap_or_default();
            digits.len() == 13 && digits.bytes().all(|it| it.is_ascii_hexdigit())
        })
    }

    /// Of the URL without its host and its query.
    pub(crate) fn path_digest(&self) -> Digest {
        Digest::of(
            without_query(&self.url)
                .splitn(4, '/')
                .nth(3)
                .unwrap_or_default(),
        )
    }
}

/// The start of a sentence about it, with no token or password.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = without_query(&self.url).to_owned();
        if let Ok(mut url) = url::Url::parse(&shown)
            && url.set_password(None).is_ok()
        {
            shown = url.into();
        }
        write!(f, "`{}` is {shown:.200}", self.member)
    }
}

/// A string value of an item.
struct Text<'a> {
    /// The names of the members that it is in, the outermost first.
    path: &'a [&'a str],
    /// As JSON has it, with its escapes.
    raw: &'a str,
    /// Where it is in the item, with its quotes.
    place: Range<usize>,
}

/// What a member's name says of its value.
#[derive(PartialEq, Debug)]
enum Named {
    /// Such as `image_url`, `imageUrls`, or `url` inside `photo`.
    PictureUrl,
    /// Such as `image`, which a Format may just as well take for a description.
    Picture,
    Other,
}

impl Named {
    fn of(path: &[&str]) -> Self {
        match path.last() {
            _ if Self::is_picture_url(path) => Self::PictureUrl,
            Some(name) if names_picture(name) => Self::Picture,
            _ => Self::Other,
        }
    }

    fn is_picture_url(path: &[&str]) -> bool {
        let Some((name, outer)) = path.split_last() else {
            return false;
        };
        match before_last_word(name, &URL_WORDS) {
            Some("") => outer.last().is_some_and(|it| names_picture(it)),
            start => start.is_some_and(names_picture),
        }
    }
}

/// An `iframe` and a `timeframe` are no frames.
fn names_picture(name: &str) -> bool {
    let is_other_frame = before_last_word(name, &["iframe", "timeframe"]).is_some();
    before_last_word(name, &PICTURE_WORDS).is_some() && !is_other_frame
}

/// What is before the last word of `name`, if that is one of `words` or its plural.
#[inline]
fn before_last_word<'a>(name: &'a str, words: &[&str]) -> Option<&'a str> {
    let end = name
        .bytes()
        .rposition(|it| it.is_ascii_alphabetic() || !it.is_ascii())?;
    let name = &name[..end + usize::from(!name.as_bytes()[end].eq_ignore_ascii_case(&b's'))];
    words.iter().find_map(|word| {
        let start = name.len().checked_sub(word.len())?;
        let is_it = name.as_bytes()[start..].eq_ignore_ascii_case(word.as_bytes());
        is_it.then(|| &name[..start])
    })
}

impl Text<'_> {
    /// A sentence that starts with a URL is no link, but a photo's file name may hold a space.
    fn is_link(&self) -> bool {
        is_url(self.raw)
            && !self.path.iter().any(|name| CALLED_MEMBERS.contains(name))
            && (!self.raw.contains([' ', '\\']) || Named::of(self.path) != Named::Other)
    }

    fn value(&self) -> String {
        serde_json::from_str(&format!("\"{}\"", self.raw)).unwrap_or_default()
    }
}

/// Visits the string values of canonical JSON. Every plan does this for every item, so it builds
/// no tree. `path` is room to work in.
fn for_each_text<'a>(item: &'a str, path: &mut Vec<&'a str>, mut visit: impl FnMut(Text<'_>)) {
    let (bytes, mut at) = (item.as_bytes(), 0);
    path.clear();
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'{' => path.push(""),
            b'}' => drop(path.pop()),
            b'"' => {
                let start = at;
                at += 1;
                while let Some(next) = memchr::memchr2(b'"', b'\\', &bytes[at..]) {
                    at += next;
                    match bytes[at] {
                        b'"' => break,
                        _ => at += 2,
                    }
                }
                let (raw, place) = (&item[start + 1..at], start..at + 1);
                match (bytes.get(at + 1), path.last_mut()) {
                    (Some(b':'), Some(name)) => *name = raw,
                    _ => visit(Text { path, raw, place }),
                }
            }
            _ => {}
        }
        at += 1;
    }
}

/// The links of an item, which is canonical JSON, in its order.
pub(crate) fn links(item: &str) -> Vec<Link> {
    let mut links = Vec::new();
    for_each_text(item, &mut Vec::new(), |text| {
        if text.is_link() {
            let url = text.value();
            links.push(Link {
                member: text.path.join("."),
                digest: Digest::of(&url),
                url,
                must_be_picture: Named::of(text.path) != Named::Other,
                names_a_take: false,
            });
        }
    });
    links
}

/// The digest of all of an item but its links. A list of links counts as one, since an import
/// into the shop can put a render in front of the photos.
pub fn rest(item: &str) -> Digest {
    let (mut rest, mut copied) = (String::with_capacity(item.len()), 0);
    for_each_text(item, &mut Vec::new(), |text| {
        if text.is_link() {
            let between = &item[copied..text.place.start];
            if between != "," {
                rest.extend([between, "<link>"]);
            }
            copied = text.place.end;
        }
    });
    Digest::of(&(rest + &item[copied..]))
}

/// What a row's item shows of its photos before any is read.
#[derive(Default)]
pub(crate) struct Glance {
    pub(crate) has_link: bool,
    pub(crate) has_link_in_reach: bool,
    /// Why something in it is plainly no photo, with the cure.
    pub(crate) fault: Option<Box<str>>,
}

pub(crate) fn glance<'a>(row: Row<'a>, path: &mut Vec<&'a str>, reach: Reach) -> Glance {
    let mut glance = Glance::default();
    for_each_text(row.item(), path, |text| {
        let fault = if is_url(text.raw) {
            glance.has_link = true;
            glance.has_link_in_reach |= reach.may_include(text.raw) && text.is_link();
            viewer_page(text.raw).filter(|_| Named::of(text.path) != Named::Other)
        } else {
            let is_upload = || row.uploads().iter().any(|it| it.sha256 == text.raw);
            let is_address = || text.raw.contains("://") || text.raw.starts_with("data:");
            let is_other_text = Named::is_picture_url(text.path)
                && !(text.raw.is_empty() || is_address() || is_upload());
            is_other_text.then_some(
                "no URL: give the photo's whole address. For a link in a workbook, set \
                 `links = \"COLUMN\"` under [catalog], and for a file on this disk add `| upload`",
            )
        };
        if let Some(fault) = fault {
            let (member, value) = (text.path.join("."), without_query(text.raw));
            let message = || format!("`{member}` is `{value:.80}`, which is {fault}").into();
            glance.fault.get_or_insert_with(message);
        }
    });
    glance
}

/// A sharing link leads to a page that shows the file, and not to the file.
fn viewer_page(url: &str) -> Option<&'static str> {
    let place = after_scheme(url);
    if place.starts_with("drive.google.com/") && !place.contains("/uc?") {
        return (!place.contains("/thumbnail?")).then_some(
            "Google Drive's viewer page: share the file with everyone, and write its address as \
             https://drive.google.com/uc?export=download&id=FILE_ID",
        );
    }
    let is_dropbox = place.starts_with("www.dropbox.com/") || place.starts_with("dropbox.com/");
    (is_dropbox && !place.contains("raw=1") && !place.contains("dl=1"))
        .then_some("Dropbox's viewer page: put `raw=1` in the place of `dl=0` at its end")
}

/// What follows `http://` or `https://`.
pub(crate) fn after_scheme(url: &str) -> &str {
    let start = 7 + usize::from(url.as_bytes().get(4) != Some(&b':'));
    url.get(start..).unwrap_or_default()
}

/// A URL as messages show it: a query often holds a token.
fn without_query(url: &str) -> &str {
    url.split(['?', '#']).next().unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_a_whole_text() {
        let item = r#"{"a":"https://x/ is \"ours\\","b":{"image_urls":["https://x/a b.jpg","HTTP://x/2"],"page":"https://x/p"},"https://x/key":1,"webhook_url":"https://x/hook"}"#;
        let found = links(item).into_iter();
        let found: Vec<_> = found
            .map(|it| format!("{} {} {}", it.member, it.url, it.must_be_picture))
            .collect();
        let expected = [
            "b.image_urls https://x/a b.jpg true",
            "b.image_urls HTTP://x/2 true",
            "b.page https://x/p false",
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn the_rest_of_an_item_leaves_out_its_links_alone() {
        let one = rest(r#"{"p":["https://x/1"],"t":"Mug"}"#);
        assert_eq!(one, rest(r#"{"p":["http://y/2","http://y/3"],"t":"Mug"}"#));
        assert_ne!(one, rest(r#"{"p":["https://x/1"],"t":"Cup"}"#));
        assert_ne!(one, rest(r#"{"q":["https://x/1"],"t":"Mug"}"#));
        assert_ne!(one, rest(r#"{"p":[],"t":"Mug"}"#));
    }

    #[test]
    fn a_name_says_that_it_is_a_picture_by_its_last_words() {
        for (member, named) in [
            ("image_url", Named::PictureUrl),
            ("input.productImageURLs", Named::PictureUrl),
            ("image_link_2", Named::PictureUrl),
            ("photos.url", Named::PictureUrl),
            ("input.photo", Named::Picture),
            ("input.url", Named::Other),
            ("photo_credit_url", Named::Other),
            ("image_size", Named::Other),
            ("iframe_url", Named::Other),
            ("größe", Named::Other),
        ] {
            let path: Vec<&str> = member.split('.').collect();
            assert_eq!(Named::of(&path), named, "{member}");
        }
    }
}

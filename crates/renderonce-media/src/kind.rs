//! What a file is, by its first bytes. Names and `Content-Type` headers are often wrong.

use infer::MatcherType;

/// How many of a file's first bytes [`FileType::of`] needs.
pub const HEAD_BYTES: usize = 4 << 10;

/// The kinds of file that go into a render, or come out of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A still or animated picture, in any format.
    Picture,
    /// A video, with or without sound.
    Video,
    /// Sound alone.
    Sound,
}

/// The format of a picture, a video or a sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileType {
    /// Which of the three it is.
    pub kind: Kind,
    /// Such as `image/jpeg`.
    pub media_type: &'static str,
    /// The usual one, with no dot, such as `jpg`.
    pub extension: &'static str,
}

impl FileType {
    /// The type of the file that starts with these bytes. `None` for anything else than a picture,
    /// a video or a sound.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        // Some signatures are ordinary letters: a text may well begin with "BM", as a bitmap does.
        if is_text(head) {
            return is_svg(head).then_some(Self {
                kind: Kind::Picture,
                media_type: "image/svg+xml",
                extension: "svg",
            });
        }
        let found = infer::get(head)?;
        let kind = match found.matcher_type() {
            MatcherType::Image => Kind::Picture,
            MatcherType::Video => Kind::Video,
            MatcherType::Audio => Kind::Sound,
            _ => return None,
        };
        Some(Self {
            kind,
            media_type: found.mime_type(),
            extension: found.extension(),
        })
    }
}

fn is_text(head: &[u8]) -> bool {
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    head.first().is_some_and(u8::is_ascii) && head.iter().all(|byte| *byte >= b'\t')
}

/// Whether the text is markup whose first element is `<svg>`, which that of a web page is not.
fn is_svg(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head);
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let mut tags = text.split('<').skip(1);
    let first = tags.find(|tag| !tag.starts_with(['?', '!']));
    text.starts_with('<') && first.is_some_and(|tag| tag.starts_with("svg"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_known_by_its_first_bytes() {
        let cases: [(&[u8], Option<&str>); 11] = [
            (b"\xff\xd8\xff\xe0\0\x10JFIF\0", Some("image/jpeg")),
            (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", Some("image/png")),
            (b"RIFF\x24\0\0\0WEBPVP8 ", Some("image/webp")),
            (b"\0\0\0\x18ftypisom\0\0\0\0isom", Some("video/mp4")),
            (b"ID3\x04\0\0\0\0\0\0", Some("audio/mpeg")),
            (b"<?xml version='1.0'?>\n<svg/>", Some("image/svg+xml")),
            (b"<!doctype html><html><svg/></html>", None),
            (b"version https://git-lfs.github.com/spec/v1\n", None),
            (b"BMW,Series 3\n", None),
            (b"%PDF-1.7\n%\xe2\xe3\0", None),
            (b"", None),
        ];
        for (bytes, media_type) in cases {
            let found = FileType::of(bytes).map(|it| it.media_type);
            assert_eq!(found, media_type, "{}", bytes.escape_ascii());
        }
    }
}

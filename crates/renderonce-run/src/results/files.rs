//! Where a render's files go.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Ending, File};

pub const FOLDER: &str = "media";
const STEM_CHARS_MAX: usize = 48;

/// The path of one of a take's files for the row `id`, inside the results folder.
///
/// The hash tells apart ids that differ only in case, and takes. Where the stem
/// is not the whole id, very many rows may share it, so the hash is longer.
pub fn name(id: &str, item: &Fingerprint, take: u32, ending: &Ending, file: usize) -> PathBuf {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    let mut stem: String = id.chars().take(STEM_CHARS_MAX).map(safe).collect();
    if stem.starts_with('-') || is_device(&stem) {
        stem.insert(0, '_');
    }
    let digits = if stem == id { 8 } else { 20 };
    let run_id = ending.run_id.as_deref().unwrap_or_default();
    let hash = Fingerprint::of(&format!("{item} {take} {file} {run_id}\n{id}"));
    Path::new(FOLDER).join(format!(
        "{stem}.{hash:.digits$}.{}",
        extension(&ending.files[file])
    ))
}

/// Windows reserves these names, whatever follows the first dot.
pub fn is_device(stem: &str) -> bool {
    matches!(
        stem.to_ascii_uppercase().as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'0'..=b'9']
            | [b'L', b'P', b'T', b'0'..=b'9']
    )
}

fn extension(file: &File) -> &'static str {
    match file.is_plain_svg {
        true => "svg",
        false => kind(file).1,
    }
}

/// The media type and the extension with which a file is published. An SVG is published only if
/// it is plain, which may not be known before it is fetched.
pub fn published_kind(file: &File) -> (&'static str, &'static str) {
    match kind(file) {
        _ if file.is_svg() => ("image/svg+xml", "svg"),
        ("image/jpeg", _) => ("image/jpeg", "jpg"),
        kind => kind,
    }
}

/// A media type and its extension, from a fixed list, so that a reply cannot leave a program or a
/// page on the disk.
fn kind(file: &File) -> (&'static str, &'static str) {
    const KINDS: [(&str, &str); 14] = [
        ("image/png", "png"),
        ("image/jpeg", "jpg"),
        ("image/jpeg", "jpeg"),
        ("image/webp", "webp"),
        ("image/gif", "gif"),
        ("image/avif", "avif"),
        ("video/mp4", "mp4"),
        ("video/webm", "webm"),
        ("video/quicktime", "mov"),
        ("audio/mpeg", "mp3"),
        ("audio/wav", "wav"),
        ("text/vtt", "vtt"),
        ("application/x-subrip", "srt"),
        ("application/json", "json"),
    ];
    let content_type = file
        .content_type
        .as_deref()
        .and_then(|text| text.split(';').next())
        .unwrap_or_default();
    let in_url = file
        .url
        .split(['?', '#'])
        .next()
        .and_then(|path| path.rsplit('.').next())
        .unwrap_or_default();
    let by_type = KINDS
        .iter()
        .find(|kind| kind.0.eq_ignore_ascii_case(content_type.trim()));
    by_type
        .or_else(|| {
            KINDS
                .iter()
                .find(|kind| kind.1.eq_ignore_ascii_case(in_url))
        })
        .map_or(("application/octet-stream", "bin"), |&kind| kind)
}

/// Where the file that belongs at `path` can be: there, or else beside what someone has made of it.
fn places(path: &Path) -> impl Iterator<Item = PathBuf> {
    let extension = path.extension().unwrap_or_default().display();
    (0..).map(move |number| match number {
        0 => path.to_owned(),
        1 => path.with_extension(format!("original.{extension}")),
        _ => path.with_extension(format!("original-{number}.{extension}")),
    })
}

/// The whole file that belongs at `path`, if it is on the disk.
pub fn find(path: &Path, file: &File) -> Option<PathBuf> {
    let sizes = places(path).map_while(|place| Some((place.metadata().ok()?.len(), place)));
    let mut whole = sizes.filter(|(size, _)| file.size_bytes.is_none_or(|own| own == *size));
    whole.next().map(|(_, place)| place)
}

/// The name under which the file that belongs at `path` is downloaded, if another may be there.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    let extension = path.extension().unwrap_or_default().display();
    path.with_extension(format!("new.{extension}"))
}

/// Moves the draft of `path`, if there is one, to where it costs nobody's work. Gives that place.
pub(crate) fn settle(path: &Path) -> io::Result<PathBuf> {
    let draft = draft_of(path);
    for place in places(path).take_while(|_| draft.exists()) {
        if !place.is_file() || is_worthless(&place, &draft)? {
            fs_err::rename(&draft, &place)?;
            return Ok(place);
        }
    }
    Ok(path.to_owned())
}

/// Whether `old` is only the start of `new`, or a web page that an earlier release took for it.
fn is_worthless(old: &Path, new: &Path) -> io::Result<bool> {
    let mut old = BufReader::new(fs_err::File::open(old)?);
    let start = String::from_utf8_lossy(old.fill_buf()?).to_ascii_lowercase();
    if ["<!doctype html", "<html"]
        .iter()
        .any(|tag| start.trim_start().starts_with(tag))
    {
        return Ok(true);
    }
    let (mut new, mut same) = (fs_err::File::open(new)?, Vec::new());
    while let piece @ [_, ..] = old.fill_buf()? {
        let length = piece.len();
        same.clear();
        new.by_ref().take(length as u64).read_to_end(&mut same)?;
        if same != piece {
            return Ok(false);
        }
        old.consume(length);
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use renderonce_ledger::model::TakeState;

    fn named(id: &str, take: u32, url: &str) -> String {
        let ending = Ending {
            position: 0,
            state: TakeState::Done,
            run_id: Some("run".into()),
            charged_ms: None,
            files: vec![serde_json::from_value(serde_json::json!({"url": url})).unwrap()],
            cost: None,
            is_cost_pending: false,
            error: None,
        };
        let path = name(id, &Fingerprint::of("{}"), take, &ending, 0);
        path.strip_prefix(FOLDER)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    }

    #[test]
    fn a_download_goes_beside_an_edited_file_and_over_a_cut_one() {
        let folder = tempfile::tempdir().unwrap();
        let [path, beside, third] = ["a.1.png", "a.1.original.png", "a.1.original-2.png"]
            .map(|name| folder.path().join(name));
        let file = serde_json::json!({"url": "", "size_bytes": 10});
        let file: File = serde_json::from_value(file).unwrap();
        for (edited, old, place) in [
            (&path, "", &path),
            (&path, "the r", &path),
            (&path, "<HTML>", &path),
            (&path, "the render!", &beside),
            (&beside, "mine", &third),
        ] {
            std::fs::write(edited, old).unwrap();
            std::fs::write(draft_of(&path), "the render").unwrap();
            assert_eq!(settle(&path).unwrap(), *place, "{old}");
            assert_eq!(find(&path, &file).as_ref(), Some(place));
        }
        assert_eq!(std::fs::read(&path).unwrap(), b"the render!");
    }

    #[test]
    fn a_name_is_portable_and_distinct_whatever_the_id() {
        let long = "x".repeat(4000);
        let ids = [
            "a",
            "A",
            "../x",
            "..\\x",
            "/x",
            "CON",
            "nul",
            "COM1",
            "-rf",
            ".",
            "茶",
            "壺",
            "a\u{1b}[2J",
            &long,
        ];
        let mut names = HashSet::new();
        for (id, take) in ids.iter().flat_map(|id| [(id, 1), (id, 2)]) {
            let name = named(id, take, "https://media.example/a.MP4?x=.exe");
            let parts: Vec<&str> = name.split('.').collect();
            assert!(
                matches!(parts[..], [stem, _, "mp4"] if !is_device(stem) && !stem.starts_with('-')),
                "{name}"
            );
            assert!(
                name.len() < 80
                    && name
                        .bytes()
                        .all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
            );
            assert!(names.insert(name.to_lowercase()), "{name}");
        }
        assert!(named("S000", 1, "https://media.example/a.exe").ends_with(".bin"));
    }
}

//! What a file for `upload` holds, by its first bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use renderonce_media::{FileType, HEAD_BYTES};

/// The media type of a picture, a video or a sound. For any other file, what it is and the cure.
pub(super) fn media_type(path: &Path) -> io::Result<Result<&'static str, &'static str>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    let mut file = File::open(path)?.take(HEAD_BYTES as u64);
    file.read_to_end(&mut head)?;
    let found = FileType::of(&head).map(|found| found.media_type);
    Ok(found.ok_or_else(|| what_else(&head)))
}

fn what_else(head: &[u8]) -> &'static str {
    let text = String::from_utf8_lossy(head).to_lowercase();
    if text.starts_with("version https://git-lfs") {
        "it is a Git LFS pointer, and not the file that it stands for; run `git lfs pull`"
    } else if text.contains("<html") || text.contains("<!doctype html") {
        "it is a web page (HTML), whatever its name says; download the picture itself"
    } else {
        "it is not a picture, a video or a sound, and an upload is public; name one"
    }
}

/// The media type of a file, by its extension.
pub fn content_type(path: &Path) -> &'static str {
    match path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .as_str()
    {
        "jpg" | "jpeg" => "image/jpeg",
        "png" => "image/png",
        "webp" => "image/webp",
        "gif" => "image/gif",
        "avif" => "image/avif",
        "heic" => "image/heic",
        "bmp" => "image/bmp",
        "tif" | "tiff" => "image/tiff",
        "svg" => "image/svg+xml",
        "mp4" | "m4v" => "video/mp4",
        "mov" => "video/quicktime",
        "webm" => "video/webm",
        "mp3" => "audio/mpeg",
        "m4a" => "audio/mp4",
        "wav" => "audio/wav",
        "pdf" => "application/pdf",
        _ => "application/octet-stream",
    }
}

//! Small copies of large pictures, so that a page of cards is quick to load and to draw.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use renderonce_media::{
    BYTES_MAX, DecodeError, FileType, HEAD_BYTES, Kind, check_pixels, thumbnail,
};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

/// Twice a card's width, for dense screens.
const SIDE_PIXELS: u32 = 480;
/// A smaller file is sent sooner than it is shrunk.
const FILE_BYTES_MIN: usize = 100 << 10;
const KEPT_MAX: usize = 2_000;

/// In the place of a picture that has too many pixels for this server, and so for a page of cards.
const TOO_LARGE: &str = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 240 240'>\
    <text x='120' y='124' text-anchor='middle' font-family='sans-serif' fill='gray'>\
    Too large for a preview</text></svg>";

/// A media type, and the picture.
type Thumbnail = (&'static str, Bytes);

pub(super) struct Thumbnails {
    kept: Mutex<HashMap<String, Thumbnail>>,
    /// A picture takes a core, and tens of mebibytes, while it is shrunk.
    cores: Semaphore,
}

impl Thumbnails {
    pub(super) fn new() -> Self {
        Self {
            kept: Mutex::default(),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }

    fn kept(&self) -> MutexGuard<'_, HashMap<String, Thumbnail>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` for a file that is small already, or is of a kind that only the browser can read.
    pub(super) async fn of(&self, name: String, path: PathBuf) -> Option<Thumbnail> {
        if let Some(thumbnail) = self.kept().get(&name) {
            return Some(thumbnail.clone());
        }
        let _core = self.cores.acquire().await.ok()?;
        let thumbnail = spawn_blocking(move || shrink(&path)).await.ok()??;
        let mut kept = self.kept();
        if kept.len() >= KEPT_MAX {
            // Browsers keep those that they have seen.
            kept.clear();
        }
        kept.insert(name, thumbnail.clone());
        Some(thumbnail)
    }
}

fn shrink(path: &Path) -> Option<Thumbnail> {
    // A video is told by its first bytes, and not read.
    let mut file = File::open(path).ok()?.take(HEAD_BYTES as u64);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    FileType::of(&bytes).filter(|it| it.kind == Kind::Picture)?;
    file.set_limit(BYTES_MAX);
    file.read_to_end(&mut bytes).ok()?;
    if let Err(DecodeError::TooLarge { .. }) = check_pixels(&bytes) {
        return Some(("image/svg+xml", TOO_LARGE.into()));
    } else if bytes.len() < FILE_BYTES_MIN {
        return None;
    }
    let (media_type, small) = thumbnail(&bytes, SIDE_PIXELS).ok()?;
    Some((media_type, small.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_picture_of_too_many_pixels_gets_a_placeholder_however_light_its_file() {
        // The header of a WebP of 16,383 by 16,383, and no pixel.
        let header = b"RIFF\x12\0\0\0WEBPVP8L\x05\0\0\0\x2f\xfe\xbf\xff\x0f\0";
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, header).unwrap();
        assert_eq!(shrink(file.path()).unwrap().1, TOO_LARGE);
    }
}

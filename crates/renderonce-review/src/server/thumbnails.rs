//! Small copies of large pictures, so that a page of cards is quick to load and to draw.

use std::collections::HashMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

/// Twice a card's width, for dense screens.
const SIDE_PIXELS: u32 = 480;
/// A smaller file is sent sooner than it is shrunk.
const FILE_BYTES_MIN: u64 = 100 << 10;
const KEPT_MAX: usize = 2_000;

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
        path.metadata()
            .ok()
            .filter(|file| file.len() >= FILE_BYTES_MIN)?;
        let _core = self.cores.acquire().await.ok()?;
        let thumbnail = spawn_blocking(move || shrink(&path)).await.ok()?.ok()?;
        let mut kept = self.kept();
        if kept.len() >= KEPT_MAX {
            // Browsers keep those that they have seen.
            kept.clear();
        }
        kept.insert(name, thumbnail.clone());
        Some(thumbnail)
    }
}

fn shrink(path: &Path) -> ImageResult<Thumbnail> {
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut small = DynamicImage::from_decoder(decoder)?.thumbnail(SIDE_PIXELS, SIDE_PIXELS);
    small.apply_orientation(orientation);
    let is_opaque = small.to_rgba8().pixels().all(|pixel| pixel[3] == u8::MAX);
    let (small, format) = match is_opaque {
        true => (small.into_rgb8().into(), ImageFormat::Jpeg),
        false => (small, ImageFormat::Png),
    };
    let mut bytes = Vec::new();
    DynamicImage::write_to(&small, Cursor::new(&mut bytes), format)?;
    Ok((format.to_mime_type(), bytes.into()))
}

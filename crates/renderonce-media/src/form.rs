//! The form that a picture takes in a channel: its format, its size, its weight and its label.

use std::fmt;

use fast_image_resize::ResizeOptions;
use image::codecs::png::CompressionType;
use image::metadata::Orientation;
use img_parts::Bytes;

use crate::container::{C2PA, Container};
use crate::raster::{Raster, Size, Turn};
use crate::stamp::{Stamp, stamped};
use crate::{DecodeError, xmp};

const QUALITY: u8 = 85;
/// Quality is not lowered past this to fit a file into its bytes, as no shop would want the result.
const QUALITY_MIN: u8 = 20;
const WHITE: [u8; 3] = [255; 3];

/// The formats that a picture can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lossy, with no transparency.
    Jpeg,
    /// Lossless.
    Png,
    /// Lossy, with transparency.
    Webp,
}

impl Format {
    /// Its media type and its extension.
    pub fn kind(self) -> (&'static str, &'static str) {
        match self {
            Self::Jpeg => ("image/jpeg", "jpg"),
            Self::Png => ("image/png", "png"),
            Self::Webp => ("image/webp", "webp"),
        }
    }

    fn of(bytes: &[u8]) -> Option<Self> {
        match image::guess_format(bytes).ok()? {
            image::ImageFormat::Jpeg => Some(Self::Jpeg),
            image::ImageFormat::Png => Some(Self::Png),
            image::ImageFormat::WebP => Some(Self::Webp),
            _ => None,
        }
    }
}

/// How a picture meets a size of another shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fit {
    /// It keeps its shape, and is never enlarged.
    #[default]
    Inside,
    /// It is scaled to just fit, and the rest of the size is filled.
    Pad,
    /// It is scaled to just cover the size, and its middle is kept.
    Crop,
}

/// What a channel asks of a picture. The default leaves it as it came, but for the label.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    /// `None` keeps its own.
    pub format: Option<Format>,
    /// `None` keeps its own.
    pub size: Option<(Size, Fit)>,
    /// For padding, and behind transparency in a JPEG. `None` is white, but a picture that stays
    /// transparent is then padded with transparency.
    pub background: Option<[u8; 3]>,
    /// Of a JPEG or a WebP, from 1 to 100.
    pub quality: Option<u8>,
    /// The most that the file may weigh.
    pub max_bytes: Option<u64>,
    /// `None` adds the label wherever that does no harm to a file which is otherwise unchanged.
    pub label: Option<bool>,
}

/// Why a picture cannot take a form. Each text completes a sentence about the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormError {
    /// It cannot be read.
    #[error(transparent)]
    Decode(#[from] DecodeError),
    /// The format has no room for it.
    #[error("cannot be encoded: {0}")]
    Encode(String),
    /// The label would cost the metadata that it has.
    #[error("cannot be labelled, as its XMP metadata is damaged or too long")]
    Xmp,
    /// It is too heavy, even at the lowest quality.
    #[error("has {least} bytes at its smallest, and at most {most} are allowed")]
    TooHeavy {
        /// The smallest file that was made.
        least: u64,
        /// The limit.
        most: u64,
    },
}

/// What a PNG, a JPEG or a WebP says of itself, with no pixel decoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// As it is shown.
    pub size: Option<Size>,
    /// It has IPTC's mark for a picture made by AI.
    pub is_labelled: bool,
    /// It has a C2PA signature, which any change would break.
    pub is_signed: bool,
    /// That of a file which [`Form::apply`] made.
    pub stamp: Option<Stamp>,
}

impl Metadata {
    /// `None` for any other file, or a damaged one.
    pub fn of(bytes: &Bytes) -> Option<Self> {
        let container = Container::parse(bytes.clone()).ok()?;
        Some(Self {
            size: container.size(),
            is_labelled: is_labelled(&container),
            is_signed: container.get(&C2PA).is_some(),
            stamp: Stamp::of(container, bytes),
        })
    }
}

fn is_labelled(container: &Container) -> bool {
    matches!(container.xmp(), Ok(Some(it)) if xmp::is_labelled(&it))
}

fn label(container: &mut Container) -> Result<(), FormError> {
    let xmp = container
        .xmp()
        .ok()
        .and_then(|it| xmp::labelled(it.as_deref()));
    xmp.and_then(|it| container.set_xmp(&it).ok())
        .ok_or(FormError::Xmp)
}

/// Stamps and ledgers hold this text, and a file is made again when it differs.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size.map(|((width, height), fit)| {
            let fit = match fit {
                Fit::Inside => "inside",
                Fit::Pad => "pad",
                Fit::Crop => "crop",
            };
            format!("{fit}={width}x{height}")
        });
        let words = [
            self.format.map(|it| it.kind().1.to_owned()),
            size,
            self.background.map(|it| format!("#{}", hex::encode(it))),
            self.quality.map(|it| format!("quality={it}")),
            self.max_bytes.map(|it| format!("bytes={it}")),
            self.label.map(|it| format!("label={it}")),
        ];
        f.write_str(&Vec::from_iter(words.into_iter().flatten()).join(","))
    }
}

impl Form {
    /// Whether it leaves the pixels of every picture alone.
    pub fn is_lossless(&self) -> bool {
        (self.format, self.size, self.quality, self.max_bytes) == (None, None, None, None)
    }

    /// The picture in this form, with a [`Stamp`] that holds `note`. `None` if it has the form as
    /// it is. Its pixels are encoded anew only if they must be.
    pub fn apply(&self, original: &Bytes, note: &str) -> Result<Option<Bytes>, FormError> {
        let own = Format::of(original);
        let container = Container::parse(original.clone()).ok();
        let size = container.as_ref().and_then(Container::size);
        let has_size = |(wanted, fit): (Size, Fit)| match (size, fit) {
            (Some(size), Fit::Inside) => size.0 <= wanted.0 && size.1 <= wanted.1,
            _ => size == Some(wanted),
        };
        let keeps_pixels = self.format.is_none_or(|it| Some(it) == own)
            && self.size.is_none_or(has_size)
            && (self.quality.is_none() || !matches!(own, Some(Format::Jpeg | Format::Webp)));
        if keeps_pixels {
            let changed = match self.only_label(original, note) {
                Err(_) if self.label.is_none() || own.is_none() => None,
                outcome => outcome?,
            };
            if self.fits(changed.as_ref().unwrap_or(original)) {
                return Ok(changed);
            }
        }
        let format = self.format.or(own).ok_or(DecodeError::Unsupported)?;
        self.convert(original, container, format, note).map(Some)
    }

    fn fits(&self, file: &[u8]) -> bool {
        self.max_bytes.is_none_or(|most| file.len() as u64 <= most)
    }

    fn only_label(&self, original: &Bytes, note: &str) -> Result<Option<Bytes>, FormError> {
        if self.label == Some(false) {
            return Ok(None);
        }
        let mut container = Container::parse(original.clone())?;
        if is_labelled(&container) || (self.label.is_none() && container.get(&C2PA).is_some()) {
            return Ok(None);
        }
        label(&mut container)?;
        Ok(Some(stamped(container, note)))
    }

    fn convert(
        &self,
        original: &[u8],
        metadata: Option<Container>,
        format: Format,
        note: &str,
    ) -> Result<Bytes, FormError> {
        let turn = Turn::wait(original, self.size.unwrap_or_default().0);
        let raster = self.draw(Raster::decode(original, &turn)?, format);
        let encode = |quality: u8, compression| {
            let file = match format {
                Format::Jpeg => raster.jpeg(quality),
                Format::Webp => raster.webp(quality),
                Format::Png => raster.png(compression),
            };
            let mut file = Container::parse(file.map_err(FormError::Encode)?.into())?;
            metadata.iter().for_each(|from| carry_over(from, &mut file));
            if self.label != Some(false) {
                label(&mut file)?;
            }
            Ok::<_, FormError>(stamped(file, note))
        };
        let quality = self.quality.unwrap_or(QUALITY);
        let file = encode(quality, CompressionType::Default)?;
        if self.fits(&file) {
            return Ok(file);
        }
        let (mut low, mut high) = (QUALITY_MIN.min(quality), quality);
        let mut best = encode(low, CompressionType::Best)?;
        if !self.fits(&best) {
            let (least, most) = (best.len() as u64, self.max_bytes.unwrap_or_default());
            return Err(FormError::TooHeavy { least, most });
        }
        // A file fits at `low`, and none does at `high`.
        while format != Format::Png && low + 1 < high {
            let middle = low.midpoint(high);
            match encode(middle, CompressionType::Best)? {
                file if self.fits(&file) => (low, best) = (middle, file),
                _ => high = middle,
            }
        }
        Ok(best)
    }

    fn draw(&self, mut raster: Raster, format: Format) -> Raster {
        let whole = ResizeOptions::new();
        match self.size {
            None => {}
            Some((size, Fit::Inside)) => raster.shrink(size),
            Some((size, Fit::Pad)) => raster.resize(raster.size_inside(size), &whole),
            Some((size, Fit::Crop)) => raster.resize(size, &whole.fit_into_destination(None)),
        }
        raster.convert_to_srgb();
        let [red, green, blue] = self.background.unwrap_or(WHITE);
        if format == Format::Jpeg {
            raster.flatten([red, green, blue]);
        }
        if let Some((size, Fit::Pad)) = self.size {
            let alpha = self.background.map_or(0, |_| u8::MAX);
            raster.pad(size, [red, green, blue, alpha]);
        }
        raster
    }
}

/// Gives a converted picture the original's EXIF and XMP, which may name its maker and its rights,
/// as far as they can be read and the format has room. Its pixels are upright by now.
fn carry_over(from: &Container, to: &mut Container) {
    if let Some(mut exif) = from.exif().map(Vec::from) {
        _ = Orientation::remove_from_exif_chunk(&mut exif);
        to.set_exif(exif);
    }
    let xmp = from.xmp().ok().flatten();
    if let Some(xmp) = xmp.and_then(|it| xmp::without_orientation(&it)) {
        _ = to.set_xmp(&xmp);
    }
}

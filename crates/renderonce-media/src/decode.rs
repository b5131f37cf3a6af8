//! From a file's bytes to its pixels, the right way up.

use std::io::Cursor;

use image::{
    ColorType, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, RgbImage,
    RgbaImage,
};

/// The most pixels that a picture may have to be decoded: 8,000 by 8,000, or 256 MB in memory.
pub const PIXELS_MAX: u64 = 64_000_000;

/// The most bytes of a picture's file that are read into memory.
pub const BYTES_MAX: u64 = 256 << 20;

/// Why bytes gave no [`Picture`]. Each text completes a sentence about the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// It may be a good picture all the same, such as an AVIF or an SVG.
    #[error("is not a PNG, JPEG or WebP picture")]
    Unsupported,
    /// Its header gives a size past [`PIXELS_MAX`], so no pixel was read.
    #[error("has {width} by {height} pixels, and at most {PIXELS_MAX} are read")]
    TooLarge {
        /// In pixels, as stored.
        width: u32,
        /// In pixels, as stored.
        height: u32,
    },
    /// It starts as a PNG, JPEG or WebP does, and is damaged.
    #[error("cannot be decoded: {0}")]
    Broken(String),
}

impl From<ImageError> for DecodeError {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Unsupported(_) => Self::Unsupported,
            other => Self::Broken(other.to_string()),
        }
    }
}

/// A decoded picture. That of an animation is its first frame.
#[derive(Clone, Debug)]
pub struct Picture {
    /// Turned as the file's EXIF orientation says.
    pub pixels: DynamicImage,
    /// The ICC colour profile, which has not been applied to the pixels.
    pub profile: Option<Vec<u8>>,
    /// The format that it was stored in.
    pub format: ImageFormat,
}

impl Picture {
    /// Decodes a PNG, a JPEG or a WebP.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Self::decode_into(bytes, Vec::new())
    }

    /// The same, in the memory of `buffer` where the pixels are of the usual kinds.
    pub(crate) fn decode_into(bytes: &[u8], mut buffer: Vec<u8>) -> Result<Self, DecodeError> {
        let (format, mut decoder) = open(bytes)?;
        let (width, height) = decoder.dimensions();
        let (orientation, profile) = (decoder.orientation()?, decoder.icc_profile()?);
        let mut pixels = match decoder.color_type() {
            colours @ (ColorType::Rgb8 | ColorType::Rgba8) => {
                // A decoder may leave parts of an animation's first frame as they are.
                buffer.clear();
                buffer.resize(decoder.total_bytes() as usize, 0);
                decoder.read_image(&mut buffer)?;
                let pixels = match colours.has_alpha() {
                    true => RgbaImage::from_raw(width, height, buffer).map(DynamicImage::from),
                    false => RgbImage::from_raw(width, height, buffer).map(DynamicImage::from),
                };
                pixels.expect("the buffer has the size that the decoder asks for")
            }
            _ => DynamicImage::from_decoder(decoder)?,
        };
        pixels.apply_orientation(orientation);
        Ok(Self {
            pixels,
            profile,
            format,
        })
    }
}

/// Fails unless the header of a picture's file allows it to be decoded. No pixel is read.
pub fn check_pixels(bytes: &[u8]) -> Result<(), DecodeError> {
    open(bytes).map(drop)
}

fn open(bytes: &[u8]) -> Result<(ImageFormat, impl ImageDecoder), DecodeError> {
    let format = image::guess_format(bytes)?;
    let decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) > PIXELS_MAX {
        true => Err(DecodeError::TooLarge { width, height }),
        false => Ok((format, decoder)),
    }
}

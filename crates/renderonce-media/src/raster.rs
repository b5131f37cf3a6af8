//! Pixels of 8 bits a channel: resized, brought into sRGB, laid on a background, and encoded.

use std::io::Cursor;
use std::mem::{replace, take};
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use fast_image_resize::images::TypedImage;
use fast_image_resize::pixels::{U8x3, U8x4};
use fast_image_resize::{MulDiv, PixelTrait, ResizeOptions};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder, ImageReader};
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType};
use moxcms::{ColorProfile, DataColorSpace, Layout};

use crate::buffers::Buffers;
use crate::{DecodeError, PIXELS_MAX, Picture};

/// A width and a height, in pixels.
pub type Size = (u32, u32);

pub(crate) struct Raster {
    pub(crate) size: Size,
    /// 3 for RGB, or 4 for RGB and alpha.
    channels: usize,
    bytes: Vec<u8>,
    profile: Option<Vec<u8>>,
    buffers: Buffers,
}

impl Drop for Raster {
    fn drop(&mut self) {
        self.buffers.decoded = take(&mut self.bytes);
        take(&mut self.buffers).give_back();
    }
}

/// The pixels that all threads have in hand, and the signal that some were given back.
static IN_HAND: (Mutex<u64>, Condvar) = (Mutex::new(0), Condvar::new());
static CORES: LazyLock<u64> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |it| it.get() as u64));

/// The right to hold some pixels, until it is dropped. However many threads ask, there is a
/// picture for each core at most, and together they have no more pixels than one may have.
pub(crate) struct Turn(u64);

impl Turn {
    /// Waits for room for the picture in `bytes`, which is to become one of `size`.
    pub(crate) fn wait(bytes: &[u8], size: Size) -> Self {
        let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format();
        let own = reader.ok().and_then(|it| it.into_dimensions().ok());
        let count = |(width, height): Size| u64::from(width) * u64::from(height);
        // One that is too large will be refused unread.
        let own = own.map(count).filter(|&pixels| pixels <= PIXELS_MAX);
        let share = own.unwrap_or(0).max(count(size));
        let share = share.clamp(PIXELS_MAX / *CORES, PIXELS_MAX);
        let held = IN_HAND.0.lock().unwrap_or_else(PoisonError::into_inner);
        let held = IN_HAND
            .1
            .wait_while(held, |held| *held + share > PIXELS_MAX);
        *held.unwrap_or_else(PoisonError::into_inner) += share;
        Self(share)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *IN_HAND.0.lock().unwrap_or_else(PoisonError::into_inner) -= self.0;
        IN_HAND.1.notify_all();
    }
}

impl Raster {
    pub(crate) fn decode(bytes: &[u8], _: &Turn) -> Result<Self, DecodeError> {
        let mut buffers = Buffers::take();
        let picture = Picture::decode_into(bytes, take(&mut buffers.decoded))?;
        Ok(Self::new(picture, buffers))
    }

    pub(crate) fn of(picture: Picture) -> Self {
        Self::new(picture, Buffers::take())
    }

    /// It has an alpha channel only if some pixel is transparent.
    fn new(
        Picture {
            pixels, profile, ..
        }: Picture,
        buffers: Buffers,
    ) -> Self {
        let size = (pixels.width(), pixels.height());
        let (channels, bytes) = match pixels.color().has_alpha() {
            true => (4, pixels.into_rgba8().into_raw()),
            false => (3, pixels.into_rgb8().into_raw()),
        };
        let mut raster = Self {
            size,
            channels,
            bytes,
            profile,
            buffers,
        };
        let alphas = raster.bytes.as_chunks::<4>().0.iter().map(|pixel| pixel[3]);
        if channels == 4 && alphas.fold(u8::MAX, |all, alpha| all & alpha) == u8::MAX {
            raster.drop_alpha();
        }
        raster
    }

    pub(crate) fn is_transparent(&self) -> bool {
        self.channels == 4
    }

    fn drop_alpha(&mut self) {
        let count = self.bytes.len() / 4;
        for at in 0..count {
            self.bytes.copy_within(4 * at..4 * at + 3, 3 * at);
        }
        self.bytes.truncate(3 * count);
        self.channels = 3;
    }

    /// Its size when scaled to just fit inside `bounds`.
    pub(crate) fn size_inside(&self, bounds: Size) -> Size {
        let (width, height) = (f64::from(self.size.0), f64::from(self.size.1));
        let scale = (f64::from(bounds.0) / width).min(f64::from(bounds.1) / height);
        let side = |side: f64| ((side * scale).round() as u32).max(1);
        (side(width), side(height))
    }

    /// Scales it down to fit inside `bounds`, unless it does.
    pub(crate) fn shrink(&mut self, bounds: Size) {
        if self.size.0 > bounds.0 || self.size.1 > bounds.1 {
            self.resize(self.size_inside(bounds), &ResizeOptions::new());
        }
    }

    /// With a Lanczos filter, and with colours weighted by their alpha, so that those of
    /// transparent pixels leave no fringe.
    pub(crate) fn resize(&mut self, size: Size, options: &ResizeOptions) {
        match self.channels {
            _ if size == self.size => {}
            3 => self.resize_as::<U8x3>(size, options),
            _ => self.resize_as::<U8x4>(size, options),
        }
    }

    fn resize_as<Pixel: PixelTrait>(&mut self, size: Size, options: &ResizeOptions) {
        const FITS: &str = "each buffer is made for its size and its channels";
        let is_transparent = self.is_transparent();
        let (mut bytes, resizer) = (take(&mut self.buffers.resized), &mut self.buffers.resizer);
        bytes.resize(size.0 as usize * size.1 as usize * self.channels, 0);
        let from = TypedImage::<Pixel>::from_buffer(self.size.0, self.size.1, &mut self.bytes);
        let to = TypedImage::<Pixel>::from_buffer(size.0, size.1, &mut bytes);
        let (mut from, mut to, alpha) = (from.expect(FITS), to.expect(FITS), MulDiv::new());
        // In place: the resizer itself would weight a copy of the whole picture.
        if is_transparent {
            alpha.multiply_alpha_inplace_typed(&mut from).expect(FITS);
        }
        let outcome = resizer.resize_typed(&from, &mut to, &options.use_alpha(false));
        outcome.expect(FITS);
        if is_transparent {
            alpha.divide_alpha_inplace_typed(&mut to).expect(FITS);
        }
        (self.size, self.buffers.resized) = (size, replace(&mut self.bytes, bytes));
    }

    /// Applies its colour profile, as many channels drop profiles and take all pixels for sRGB.
    /// One that cannot be used is passed over, as browsers do.
    pub(crate) fn convert_to_srgb(&mut self) -> Option<()> {
        let profile = ColorProfile::new_from_slice(&self.profile.take()?).ok()?;
        let (layout, grey) = match self.is_transparent() {
            true => (Layout::Rgba, Layout::GrayAlpha),
            false => (Layout::Rgb, Layout::Gray),
        };
        let (source_layout, source) = match profile.color_space {
            DataColorSpace::Rgb => (layout, self.bytes.clone()),
            // Decoding has spread the grey over red, green and blue.
            DataColorSpace::Gray => {
                let pixels = self.bytes.chunks_exact(self.channels);
                (
                    grey,
                    pixels.flat_map(|pixel| &pixel[2..]).copied().collect(),
                )
            }
            _ => return None,
        };
        let srgb = ColorProfile::new_srgb();
        let transform =
            profile.create_transform_8bit(source_layout, &srgb, layout, Default::default());
        transform.ok()?.transform(&source, &mut self.bytes).ok()
    }

    /// Lets `colour` show through wherever it is transparent.
    pub(crate) fn flatten(&mut self, colour: [u8; 3]) {
        if !self.is_transparent() {
            return;
        }
        for [own @ .., alpha] in self.bytes.as_chunks_mut::<4>().0 {
            let alpha = u32::from(*alpha);
            for (own, behind) in own.iter_mut().zip(colour) {
                let sum = u32::from(*own) * alpha + u32::from(behind) * (255 - alpha);
                *own = ((sum + 127) / 255) as u8;
            }
        }
        self.drop_alpha();
    }

    /// Centres it on a canvas of `size`, which is no smaller. `colour` has an alpha.
    pub(crate) fn pad(&mut self, size: Size, colour: [u8; 4]) {
        let row_bytes = |width: u32| width as usize * self.channels;
        let mut canvas = colour[..self.channels].repeat(size.0 as usize * size.1 as usize);
        let (left, top) = ((size.0 - self.size.0) / 2, (size.1 - self.size.1) / 2);
        let rows = canvas
            .chunks_exact_mut(row_bytes(size.0))
            .skip(top as usize);
        for (row, own) in rows.zip(self.bytes.chunks_exact(row_bytes(self.size.0))) {
            row[row_bytes(left)..][..own.len()].copy_from_slice(own);
        }
        (self.size, self.bytes) = (size, canvas);
    }

    /// A baseline JPEG, which every channel takes. It must have been flattened.
    pub(crate) fn jpeg(&self, quality: u8) -> Result<Vec<u8>, String> {
        let side = |side: u32| u16::try_from(side).map_err(|_| "it is too long for a JPEG");
        let mut file = Vec::with_capacity(self.bytes.len() / 8);
        let mut encoder = jpeg_encoder::Encoder::new(&mut file, quality);
        // The default takes one pixel's colour for four, which frays coloured edges.
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        let outcome = encoder.encode(
            &self.bytes,
            side(self.size.0)?,
            side(self.size.1)?,
            ColorType::Rgb,
        );
        outcome.map(|()| file).map_err(|cause| cause.to_string())
    }

    pub(crate) fn webp(&self, quality: u8) -> Result<Vec<u8>, String> {
        let layout = match self.is_transparent() {
            true => webp::PixelLayout::Rgba,
            false => webp::PixelLayout::Rgb,
        };
        let encoder = webp::Encoder::new(&self.bytes, layout, self.size.0, self.size.1);
        let file = encoder.encode_simple(false, quality.into());
        file.map(|it| it.to_vec())
            .map_err(|cause| format!("{cause:?}"))
    }

    pub(crate) fn png(&self, compression: CompressionType) -> Result<Vec<u8>, String> {
        let layout = match self.is_transparent() {
            true => ExtendedColorType::Rgba8,
            false => ExtendedColorType::Rgb8,
        };
        let mut file = Vec::new();
        let encoder = PngEncoder::new_with_quality(&mut file, compression, FilterType::Adaptive);
        let outcome = encoder.write_image(&self.bytes, self.size.0, self.size.1, layout);
        outcome.map(|()| file).map_err(|cause| cause.to_string())
    }
}

/// A copy of a picture with no side longer than `side`, and the copy's media type. That is PNG if
/// it is transparent, and otherwise JPEG.
pub fn thumbnail(bytes: &[u8], side: u32) -> Result<(&'static str, Vec<u8>), DecodeError> {
    let turn = Turn::wait(bytes, (0, 0));
    let mut raster = Raster::decode(bytes, &turn)?;
    raster.shrink((side, side));
    raster.convert_to_srgb();
    let (media_type, file) = match raster.is_transparent() {
        true => ("image/png", raster.png(CompressionType::Fast)),
        false => ("image/jpeg", raster.jpeg(80)),
    };
    Ok((media_type, file.map_err(DecodeError::Broken)?))
}

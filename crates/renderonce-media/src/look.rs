//! A picture's look: a summary that survives resizing and recompression, and is small enough to
//! keep in a receipt. It is the picture's size, and its average colour in each cell of a grid.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};

use image::{DynamicImage, RgbImage};
use moxcms::{ColorProfile, Layout, TransformOptions};
use serde::{Deserialize, Serialize};

use crate::raster::{Raster, Turn};
use crate::{DecodeError, Picture};

/// Cells along each side. Looks are stored, so this never changes.
const SIDE: usize = 12;
const GRID_BYTES: usize = SIDE * SIDE * 3;
/// The most that two copies of one picture differ by in any colour of any cell, of 255.
/// `bench/churn.py` measures what this lets through.
const DIFFERENCE_MAX: u8 = 7;
/// A copy's proportions differ a little, as its sides are rounded to whole pixels.
const STRETCH_MAX: f64 = 1.02;
/// What a shop shows behind transparency, and puts there when it makes a JPEG.
const WHITE: [u8; 3] = [255; 3];

/// What a picture roughly shows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Look {
    width: u32,
    height: u32,
    grid: Grid,
    /// The same in sRGB, if the picture's colour profile makes that another. Of the copies that a
    /// shop makes, some are converted and some only lose the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    srgb: Option<Grid>,
}

/// Red, green and blue for each cell, row by row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Grid(Box<[u8; GRID_BYTES]>);

impl Look {
    /// The look of the whole picture.
    pub fn of(picture: &Picture) -> Self {
        let (width, height) = (picture.pixels.width(), picture.pixels.height());
        Self::of_window(picture, (width, height), WHITE)
    }

    /// The look of the picture in a file, and a JPEG of it with no side longer than `side`.
    pub fn with_preview(bytes: &[u8], side: u32) -> Result<(Self, Vec<u8>), DecodeError> {
        let _turn = Turn::wait(bytes, (0, 0));
        let picture = Picture::decode(bytes)?;
        let (look, mut raster) = (Self::of(&picture), Raster::of(picture));
        raster.shrink((side, side));
        raster.convert_to_srgb();
        raster.flatten(WHITE);
        Ok((look, raster.jpeg(80).map_err(DecodeError::Broken)?))
    }

    /// Whether the two are, as far as looks can tell, copies of one picture.
    pub fn matches(&self, other: &Self) -> bool {
        let stretch = self.ratio() / other.ratio();
        stretch.max(1.0 / stretch) <= STRETCH_MAX
            && (self.grids()).any(|own| other.grids().any(|other| own.is_near(other)))
    }

    /// Whether this is the look of a copy of `picture`, which may have been cropped or padded
    /// about its centre to other proportions.
    pub fn is_cut_from(&self, picture: &Picture) -> bool {
        let (width, height) = (picture.pixels.width(), picture.pixels.height());
        let full_width = (width, (f64::from(width) / self.ratio()).round() as u32);
        let full_height = ((f64::from(height) * self.ratio()).round() as u32, height);
        let [red, green, blue, ..] = *self.grid.0;
        [full_width, full_height].into_iter().any(|window| {
            let mut grounds = [WHITE, [red, green, blue]].into_iter();
            grounds.any(|ground| self.matches(&Self::of_window(picture, window, ground)))
        })
    }

    /// The look of a window of this size on the picture's centre, with `ground` behind the picture.
    fn of_window(picture: &Picture, (width, height): (u32, u32), ground: [u8; 3]) -> Self {
        let grid = Grid::average(&flatten(&picture.pixels, ground), width, height, ground);
        let srgb = picture.profile.as_ref().and_then(|it| grid.in_srgb(it));
        Self {
            width,
            height,
            srgb: srgb.filter(|srgb| srgb.difference(&grid) > 1),
            grid,
        }
    }

    fn ratio(&self) -> f64 {
        f64::from(self.width.max(1)) / f64::from(self.height.max(1))
    }

    fn grids(&self) -> impl Iterator<Item = &Grid> {
        [&self.grid].into_iter().chain(&self.srgb)
    }
}

fn flatten(pixels: &DynamicImage, ground: [u8; 3]) -> Cow<'_, RgbImage> {
    if let Some(pixels) = pixels.as_rgb8() {
        return Cow::Borrowed(pixels);
    }
    let rgba = pixels.as_rgba8();
    let rgba = rgba.map_or_else(|| Cow::Owned(pixels.to_rgba8()), Cow::Borrowed);
    let mut flat = RgbImage::new(rgba.width(), rgba.height());
    for (flat, pixel) in flat.pixels_mut().zip(rgba.pixels()) {
        let alpha = u16::from(pixel[3]);
        flat.0 = std::array::from_fn(|at| {
            ((u16::from(pixel[at]) * alpha + u16::from(ground[at]) * (255 - alpha)) / 255) as u8
        });
    }
    Cow::Owned(flat)
}

/// Where each cell of a centred window starts and ends, along a side of `length` pixels.
fn cell_edges(length: u32, window: u32) -> [f64; SIDE + 1] {
    let (length, window) = (f64::from(length), f64::from(window));
    let edge = |cell| (length - window) / 2.0 + window * cell as f64 / SIDE as f64;
    std::array::from_fn(|cell| edge(cell).clamp(0.0, length))
}

/// The pixels between two edges, each with the share of it that lies between them.
fn covered(start: f64, end: f64) -> impl Iterator<Item = (usize, f32)> {
    let share = move |at: f64| (end.min(at + 1.0) - start.max(at)) as f32;
    (start as usize..end.ceil() as usize).map(move |at| (at, share(at as f64)))
}

impl Grid {
    /// A pixel on a cell's edge counts by its share, or a small copy would have another look.
    fn average(pixels: &RgbImage, width: u32, height: u32, ground: [u8; 3]) -> Self {
        let across = cell_edges(pixels.width(), width);
        let down = cell_edges(pixels.height(), height);
        let area = f64::from(width) * f64::from(height) / (SIDE * SIDE) as f64;
        let line_bytes = pixels.width() as usize * 3;
        let mut grid = Box::new([0; GRID_BYTES]);
        for (cells, edges) in grid.chunks_mut(SIDE * 3).zip(down.windows(2)) {
            let mut columns = vec![0.0; line_bytes];
            for (y, share) in covered(edges[0], edges[1]) {
                let line = &pixels.as_raw()[y * line_bytes..][..line_bytes];
                for (sum, value) in columns.iter_mut().zip(line) {
                    *sum += f32::from(*value) * share;
                }
            }
            for (at, value) in cells.iter_mut().enumerate() {
                let (left, right, colour) = (across[at / 3], across[at / 3 + 1], at % 3);
                let sums = covered(left, right).map(|(x, share)| columns[x * 3 + colour] * share);
                let bare = area - (right - left) * (edges[1] - edges[0]);
                let sum = sums.map(f64::from).sum::<f64>() + bare * f64::from(ground[colour]);
                *value = (sum / area).round() as u8;
            }
        }
        Self(grid)
    }

    /// `None` for a profile that is damaged, or is not one of RGB.
    fn in_srgb(&self, profile: &[u8]) -> Option<Self> {
        let (from, to) = (
            ColorProfile::new_from_slice(profile).ok()?,
            ColorProfile::new_srgb(),
        );
        let options = TransformOptions::default();
        let transform = from.create_transform_8bit(Layout::Rgb, &to, Layout::Rgb, options);
        let mut srgb = self.clone();
        (transform.ok()?.transform(&self.0[..], &mut srgb.0[..])).ok()?;
        Some(srgb)
    }

    fn difference(&self, other: &Self) -> u8 {
        let pairs = self.0.iter().zip(other.0.iter());
        pairs.fold(0, |most, (own, other)| most.max(own.abs_diff(*other)))
    }

    fn is_near(&self, other: &Self) -> bool {
        self.difference(other) <= DIFFERENCE_MAX
    }
}

impl From<Grid> for String {
    fn from(grid: Grid) -> Self {
        BASE64_STANDARD.encode(&grid.0[..])
    }
}

impl TryFrom<String> for Grid {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text).ok();
        let cells = bytes.and_then(|bytes| bytes.try_into().ok());
        cells.map(Self).ok_or("this is not the grid of a look")
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{ImageFormat, Rgb, Rgba, RgbaImage, imageops};

    use super::*;

    /// A disc of a fifth of the height, on a shaded ground.
    fn product(colour: [u8; 3]) -> DynamicImage {
        let pixel = |x: u32, y: u32| match x.abs_diff(150).pow(2) + y.abs_diff(100).pow(2) < 400 {
            true => Rgb(colour),
            false => Rgb([250 - (x / 4) as u8, 250 - (y / 4) as u8, 240]),
        };
        RgbImage::from_fn(300, 200, pixel).into()
    }

    fn saved(pixels: &DynamicImage, format: ImageFormat) -> Picture {
        let mut bytes = Vec::new();
        pixels.write_to(Cursor::new(&mut bytes), format).unwrap();
        Picture::decode(&bytes).unwrap()
    }

    fn look(pixels: &DynamicImage) -> Look {
        Look::of(&saved(pixels, ImageFormat::Png))
    }

    #[test]
    fn a_copy_keeps_the_look_and_another_colour_or_shape_does_not() {
        let red = product([200, 30, 30]);
        let small = saved(&red.thumbnail(125, 125), ImageFormat::Jpeg);
        assert!(look(&red).matches(&Look::of(&small)));
        assert!(!look(&red).matches(&look(&product([200, 60, 30]))));
        assert!(!look(&red).matches(&look(&red.thumbnail_exact(100, 100))));

        let stored = serde_json::to_string(&look(&red)).unwrap();
        assert_eq!(serde_json::from_str::<Look>(&stored).unwrap(), look(&red));
    }

    #[test]
    fn transparency_counts_as_white() {
        let clear = RgbaImage::from_pixel(5, 5, Rgba([9, 9, 9, 0]));
        let white = RgbImage::from_pixel(50, 50, Rgb(WHITE));
        assert!(look(&clear.into()).matches(&look(&white.into())));
    }

    #[test]
    fn a_copy_may_be_converted_to_srgb_or_only_lose_its_profile() {
        let plain = |colour| DynamicImage::from(RgbImage::from_pixel(20, 20, Rgb(colour)));
        // The red of sRGB, in Display P3.
        let mut wide = saved(&plain([234, 51, 35]), ImageFormat::Png);
        assert!(!Look::of(&wide).matches(&look(&plain([255, 0, 0]))));
        wide.profile = Some(ColorProfile::new_display_p3().encode().unwrap());
        assert!(Look::of(&wide).matches(&look(&plain([255, 0, 0]))));
        assert!(Look::of(&wide).matches(&look(&plain([234, 51, 35]))));
    }

    #[test]
    fn a_cropped_or_padded_copy_is_traced_to_its_picture() {
        let red = product([200, 30, 30]);
        let mut padded = RgbImage::from_pixel(300, 300, Rgb([20, 20, 90]));
        imageops::overlay(&mut padded, &red.to_rgb8(), 0, 50);
        for copy in [red.clone(), red.crop_imm(50, 0, 200, 200), padded.into()] {
            assert!(look(&copy).is_cut_from(&saved(&red, ImageFormat::Png)));
            let blue = saved(&product([30, 30, 200]), ImageFormat::Png);
            assert!(!look(&copy).is_cut_from(&blue));
        }
    }
}

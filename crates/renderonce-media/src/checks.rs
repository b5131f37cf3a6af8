//! The checks on a render. It is decoded once, and its measures then answer any settings.

use image::RgbaImage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{DecodeError, FileType, Picture};

/// A picture is averaged over so many blocks each way, which evens out noise and keeps a small product.
const BLOCKS: u32 = 64;
const BLOCK_SIDE_PIXELS_MIN: u32 = 4;
/// In a blank picture the blocks differ by at most this, of 255, in each channel.
const BLANK_RANGE_MAX: u64 = 5;
/// A pixel so far from the picture's mean is drawn, not noise. A thin chain has only such pixels to show.
const DRAWN_DIFFERENCE_MIN: u8 = 32;
const DRAWN_PIXELS_MIN: usize = 16;
/// Compression moves a flat colour by less than this.
const BORDER_DIFFERENCE_MAX: u8 = 5;
/// A product may touch the edge.
const BORDER_PERCENT_MIN: usize = 85;

/// Models draw in a few fixed sizes, such as 3:2 for 16:9.
const RATIO_FACTOR_MAX: f64 = 1.2501;

/// A fault that a check has found in a take.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the manual has a table of them")]
pub enum Flag {
    Broken,
    Blank,
    Ratio,
    Duplicate,
    Size,
    Background,
}

impl Flag {
    /// Whether a setting decides it, and not the picture alone.
    pub fn goes_by_settings(self) -> bool {
        matches!(self, Self::Size | Self::Background)
    }

    /// Its name in settings and exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Blank => "blank",
            Self::Ratio => "ratio",
            Self::Duplicate => "duplicate",
            Self::Size => "size",
            Self::Background => "background",
        }
    }
}

/// What a file that should be a picture has turned out to be. Ledgers hold it as this JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inspection {
    /// No program could show all of it.
    Broken,
    /// It may be good, but is of a format or a size that is not decoded here.
    Unread,
    /// It was decoded.
    Decoded(Measures),
}

/// The measures of a decoded picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measures {
    /// Its width and its height in pixels, the right way up.
    pub size: (u32, u32),
    /// It is all of about one colour.
    pub is_blank: bool,
    /// The red, green and blue of its border, if that is of one colour.
    pub border: Option<[u8; 3]>,
    /// The start of a hash of its pixels, whatever the format and the metadata.
    pub pixels: [u32; 2],
}

/// What a picture should be like.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Demands {
    /// Its width over its height.
    pub ratio: Option<f64>,
    /// Its least width and height.
    pub min_size: Option<(u32, u32)>,
    /// The red, green and blue of its border.
    pub background: Option<[u8; 3]>,
}

impl Inspection {
    /// Decodes `bytes` and measures them.
    pub fn of(bytes: &[u8]) -> Self {
        let pixels = match Picture::decode(bytes) {
            Ok(_) if is_cut_jpeg(bytes) => return Self::Broken,
            Ok(picture) => picture.pixels.into_rgba8(),
            Err(DecodeError::Broken(_)) => return Self::Broken,
            Err(DecodeError::Unsupported) if FileType::of(bytes).is_none() => return Self::Broken,
            Err(_) => return Self::Unread,
        };
        let hash = Sha256::new()
            .chain_update(pixels.width().to_be_bytes())
            .chain_update(pixels.as_raw())
            .finalize();
        let word = |at: usize| u32::from_be_bytes(std::array::from_fn(|byte| hash[4 * at + byte]));
        Self::Decoded(Measures {
            size: pixels.dimensions(),
            is_blank: is_blank(&pixels),
            border: border(&pixels),
            pixels: std::array::from_fn(word),
        })
    }

    /// The faults that this picture shows by itself, which are all but [`Flag::Duplicate`].
    pub fn flags(&self, demands: Demands) -> Vec<Flag> {
        let measures = match self {
            Self::Broken => return vec![Flag::Broken],
            Self::Unread => return Vec::new(),
            Self::Decoded(measures) => measures,
        };
        let (width, height) = measures.size;
        let is_misshapen = |ratio: f64| {
            let factor = f64::from(width) / f64::from(height) / ratio;
            factor.max(factor.recip()) > RATIO_FACTOR_MAX
        };
        let is_small = |least: (u32, u32)| width < least.0 || height < least.1;
        let is_tinted = |colour| !measures.border.is_some_and(|own| are_alike(own, colour));
        let found = [
            (Flag::Blank, measures.is_blank),
            (Flag::Ratio, demands.ratio.is_some_and(is_misshapen)),
            (Flag::Size, demands.min_size.is_some_and(is_small)),
            (Flag::Background, demands.background.is_some_and(is_tinted)),
        ];
        found.iter().filter(|it| it.1).map(|it| it.0).collect()
    }
}

/// The decoder fills in what a JPEG lacks with grey, and does not say so.
pub fn is_cut_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END: [u8; 2] = [0xff, 0xd9];
    let Some(mut rest) = bytes.strip_prefix(&[0xff, 0xd8]) else {
        return false;
    };
    // Segments are passed over by their lengths, as one may hold a thumbnail with an end of its own.
    while let &[0xff, marker @ ..=0xfe, high, low, ..] = rest
        && marker != START_OF_SCAN
    {
        let length = usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(2 + length..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == END)
}

/// With each colour weighed by its opacity, so that a colour nobody can see makes no difference.
fn seen([red, green, blue, alpha]: [u8; 4]) -> [u8; 4] {
    let weighed = |colour| (u16::from(colour) * u16::from(alpha) / 255) as u8;
    [weighed(red), weighed(green), weighed(blue), alpha]
}

fn is_blank(picture: &RgbaImage) -> bool {
    let (width, height) = picture.dimensions();
    let blocks = |side: u32| (side / BLOCK_SIDE_PIXELS_MIN).clamp(1, BLOCKS);
    let (across, down) = (blocks(width), blocks(height));
    let (mut least, mut greatest) = ([u64::MAX; 4], [0; 4]);
    for (column, row) in (0..down).flat_map(|row| (0..across).map(move |column| (column, row))) {
        let (mut sums, mut count) = ([0; 4], 0);
        for y in row * height / down..(row + 1) * height / down {
            for x in column * width / across..(column + 1) * width / across {
                let pixel = seen(picture.get_pixel(x, y).0);
                sums = std::array::from_fn(|at| sums[at] + u64::from(pixel[at]));
                count += 1;
            }
        }
        for (at, sum) in sums.into_iter().enumerate() {
            let mean = (sum + count / 2) / count.max(1);
            (least[at], greatest[at]) = (least[at].min(mean), greatest[at].max(mean));
            if greatest[at] - least[at] > BLANK_RANGE_MAX {
                return false;
            }
        }
    }
    let mean: [u8; 4] = std::array::from_fn(|at| least[at].midpoint(greatest[at]) as u8);
    let is_drawn =
        |pixel: [u8; 4]| (0..4).any(|at| pixel[at].abs_diff(mean[at]) >= DRAWN_DIFFERENCE_MIN);
    let drawn = picture.pixels().filter(|pixel| is_drawn(seen(pixel.0)));
    drawn.take(DRAWN_PIXELS_MIN).count() < DRAWN_PIXELS_MIN
}

/// What is transparent is taken as it looks on a white page.
fn border(picture: &RgbaImage) -> Option<[u8; 3]> {
    let (width, height) = picture.dimensions();
    let edges = (0..width).flat_map(|x| [(x, 0), (x, height - 1)]);
    let edges = edges.chain((0..height).flat_map(|y| [(0, y), (width - 1, y)]));
    let on_white = |(x, y)| {
        let pixel = seen(picture.get_pixel_checked(x, y)?.0);
        Some(std::array::from_fn(|at| pixel[at] + (255 - pixel[3])))
    };
    let mut colours: Vec<[u8; 3]> = edges.filter_map(on_white).collect();
    let middle = colours.len().checked_sub(1)? / 2;
    let median =
        std::array::from_fn(|at| colours.select_nth_unstable_by_key(middle, |it| it[at]).1[at]);
    let alike = colours.iter().filter(|&&it| are_alike(it, median));
    (100 * alike.count() >= BORDER_PERCENT_MIN * colours.len()).then_some(median)
}

fn are_alike(one: [u8; 3], other: [u8; 3]) -> bool {
    (0..3).all(|at| one[at].abs_diff(other[at]) <= BORDER_DIFFERENCE_MAX)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use image::{DynamicImage, ImageFormat, Rgba};

    use super::*;

    const WHITE: [u8; 4] = [255; 4];

    fn file(format: ImageFormat, colour: impl Fn(u32, u32) -> [u8; 4]) -> Vec<u8> {
        let picture = DynamicImage::from(RgbaImage::from_fn(400, 300, |x, y| Rgba(colour(x, y))));
        let picture = match format {
            ImageFormat::Jpeg => picture.into_rgb8().into(),
            _ => picture,
        };
        let mut bytes = Vec::new();
        picture.write_to(Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    fn measures(colour: impl Fn(u32, u32) -> [u8; 4]) -> Measures {
        match Inspection::of(&file(ImageFormat::Png, colour)) {
            Inspection::Decoded(measures) => measures,
            other => panic!("{other:?}"),
        }
    }

    /// A square of this side and colour, on a ground.
    fn product(side: u32, colour: [u8; 4], ground: [u8; 4]) -> impl Fn(u32, u32) -> [u8; 4] {
        move |x, y| match x.abs_diff(200).max(y.abs_diff(150)) <= side / 2 {
            true => colour,
            false => ground,
        }
    }

    #[test]
    fn only_a_picture_that_shows_nothing_is_blank() {
        let noise = |x: u32, y: u32| (x * 31 + y * 17 + x * y) as u8 % 5;
        assert!(measures(|_, _| WHITE).is_blank);
        assert!(measures(|x, y| [120 + noise(x, y), 120, 120, 255]).is_blank);
        assert!(measures(|x, y| [x as u8, y as u8, 9, 0]).is_blank);

        let clear = [255, 255, 255, 0];
        assert!(!measures(product(16, [246, 246, 244, 255], WHITE)).is_blank);
        assert!(!measures(product(16, WHITE, clear)).is_blank);
        assert!(!measures(product(16, [0, 0, 0, 255], clear)).is_blank);
        let is_chain = |x, y| x == 200 && y % 4 == 0;
        let chain = |x, y| {
            if is_chain(x, y) {
                [200, 200, 200, 255]
            } else {
                WHITE
            }
        };
        assert!(!measures(chain).is_blank);
    }

    #[test]
    fn a_border_may_be_touched_but_not_tinted() {
        fn is_on_white(colour: impl Fn(u32, u32) -> [u8; 4]) -> bool {
            let demands = Demands {
                background: Some([255; 3]),
                ..Demands::default()
            };
            Inspection::Decoded(measures(colour))
                .flags(demands)
                .is_empty()
        }
        let dark = [30, 30, 30, 255];
        assert!(is_on_white(product(280, dark, [253, 254, 252, 255])));
        assert!(is_on_white(product(280, dark, [0; 4])));
        let stands = |x: u32, y| {
            if x.abs_diff(200) < 60 && y > 50 {
                dark
            } else {
                WHITE
            }
        };
        assert!(is_on_white(stands));
        assert!(!is_on_white(product(100, dark, [245, 245, 245, 255])));
        assert!(!is_on_white(|_, y| if y > 200 { dark } else { WHITE }));
    }

    #[test]
    fn a_size_may_be_a_quarter_off_its_ratio_either_way() {
        let mug = measures(product(100, [200, 0, 0, 255], WHITE));
        let demands = |ratio| Demands {
            ratio: Some(ratio),
            min_size: Some((1000, 800)),
            background: None,
        };
        for (size, ratio, flags) in [
            ((1536, 1024), 16.0 / 9.0, &[][..]),
            ((1000, 1000), 4.0 / 5.0, &[]),
            ((1000, 800), 1.0, &[]),
            ((1024, 1024), 16.0 / 9.0, &[Flag::Ratio]),
            ((1536, 1024), 1.0, &[Flag::Ratio]),
            ((800, 1000), 0.8, &[Flag::Size]),
        ] {
            let picture = Inspection::Decoded(Measures { size, ..mug });
            assert_eq!(picture.flags(demands(ratio)), flags, "{size:?}");
        }
    }

    #[test]
    fn the_hash_is_of_every_pixel_and_nothing_else() {
        let mug = product(100, [200, 0, 0, 255], WHITE);
        let as_webp = Inspection::of(&file(ImageFormat::WebP, &mug));
        assert_eq!(as_webp, Inspection::Decoded(measures(&mug)));
        let twin = measures(|x, y| {
            if (x, y) == (7, 7) {
                [254, 255, 255, 255]
            } else {
                mug(x, y)
            }
        });
        assert_ne!(twin.pixels, measures(&mug).pixels);
    }

    #[test]
    fn a_cut_file_is_broken_and_another_format_is_not() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
            let bytes = file(format, |x, y| [(x * y) as u8, x as u8, y as u8, 255]);
            assert!(matches!(Inspection::of(&bytes), Inspection::Decoded(_)));
            let cut = &bytes[..bytes.len() / 2];
            assert_eq!(Inspection::of(cut), Inspection::Broken, "{format:?}");
        }
        for page in ["", "<html>Sign in</html>"] {
            assert_eq!(Inspection::of(page.as_bytes()), Inspection::Broken);
        }
        for other in [&b"<svg/>"[..], b"GIF89a\x01\0\x01\0\0\0\0;"] {
            assert_eq!(Inspection::of(other), Inspection::Unread);
        }
    }
}

//! What the checks need to know of a render, from one decoding.

use image::RgbaImage;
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

/// What a file that should be a picture has turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Inspection {
    /// No program could show all of it.
    Broken,
    /// It may be good, but is of a format or a size that is not decoded here.
    Unread,
    /// It was decoded.
    Decoded(Measures),
}

/// The measures of a decoded picture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measures {
    /// Its width and its height in pixels, the right way up.
    pub size: (u32, u32),
    /// It is all of about one colour.
    pub is_blank: bool,
    /// Its border has the colour that was asked about. True if none was.
    pub has_background: bool,
    /// The start of a hash of its pixels, whatever the format and the metadata.
    pub pixels: u64,
}

impl Inspection {
    /// Decodes `bytes` and measures them. `background` is red, green and blue.
    pub fn of(bytes: &[u8], background: Option<[u8; 3]>) -> Self {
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
        Self::Decoded(Measures {
            size: pixels.dimensions(),
            is_blank: is_blank(&pixels),
            has_background: background.is_none_or(|colour| has_border(&pixels, colour)),
            pixels: u64::from_be_bytes(std::array::from_fn(|at| hash[at])),
        })
    }
}

/// The decoder fills in what a JPEG lacks with grey, and does not say so.
fn is_cut_jpeg(bytes: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    const END: [u8; 2] = [0xff, 0xd9];
    let Some(mut rest) = bytes.strip_prefix(&[0xff, 0xd8]) else {
        return false;
    };
    // Segments are passed over by their lengths, as one may hold a thumbnail with an end of its own.
    while let &[0xff, marker @ ..0xff, high, low, ..] = rest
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
    let is_drawn = |pixel: [u8; 4]| (0..4).any(|at| pixel[at].abs_diff(mean[at]) >= DRAWN_DIFFERENCE_MIN);
    let drawn = picture.pixels().filter(|pixel| is_drawn(seen(pixel.0)));
    drawn.take(DRAWN_PIXELS_MIN).count() < DRAWN_PIXELS_MIN
}

/// What is transparent is taken as it looks on a white page.
fn has_border(picture: &RgbaImage, colour: [u8; 3]) -> bool {
    let (width, height) = picture.dimensions();
    let edges = (0..width).flat_map(|x| [(x, 0), (x, height - 1)]);
    let edges = edges.chain((0..height).flat_map(|y| [(0, y), (width - 1, y)]));
    let fits = |&(x, y): &(u32, u32)| {
        let pixel = seen(picture.get_pixel(x, y).0);
        let on_white = |at: usize| pixel[at] + (255 - pixel[3]);
        (0..3).all(|at| on_white(at).abs_diff(colour[at]) <= BORDER_DIFFERENCE_MAX)
    };
    100 * edges.clone().filter(fits).count() >= BORDER_PERCENT_MIN * edges.count()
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
        match Inspection::of(&file(ImageFormat::Png, colour), Some([255; 3])) {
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
        let chain = |x, y| if is_chain(x, y) { [200, 200, 200, 255] } else { WHITE };
        assert!(!measures(chain).is_blank);
    }

    #[test]
    fn a_border_may_be_touched_but_not_tinted() {
        let dark = [30, 30, 30, 255];
        assert!(measures(product(280, dark, [253, 254, 252, 255])).has_background);
        assert!(measures(product(280, dark, [0; 4])).has_background);
        let stands = |x: u32, y| if x.abs_diff(200) < 60 && y > 50 { dark } else { WHITE };
        assert!(measures(stands).has_background);
        assert!(!measures(product(100, dark, [245, 245, 245, 255])).has_background);
        assert!(!measures(|_, y| if y > 200 { dark } else { WHITE }).has_background);
    }

    #[test]
    fn the_hash_is_of_every_pixel_and_nothing_else() {
        let mug = product(100, [200, 0, 0, 255], WHITE);
        let as_webp = Inspection::of(&file(ImageFormat::WebP, &mug), Some([255; 3]));
        assert_eq!(as_webp, Inspection::Decoded(measures(&mug)));
        let twin = measures(|x, y| if (x, y) == (7, 7) { [254, 255, 255, 255] } else { mug(x, y) });
        assert_ne!(twin.pixels, measures(&mug).pixels);
    }

    #[test]
    fn a_cut_file_is_broken_and_another_format_is_not() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
            let bytes = file(format, |x, y| [(x * y) as u8, x as u8, y as u8, 255]);
            assert!(matches!(Inspection::of(&bytes, None), Inspection::Decoded(_)));
            let cut = &bytes[..bytes.len() / 2];
            assert_eq!(Inspection::of(cut, None), Inspection::Broken, "{format:?}");
        }
        for page in ["", "<html>Sign in</html>"] {
            assert_eq!(Inspection::of(page.as_bytes(), None), Inspection::Broken);
        }
        for other in [&b"<svg/>"[..], b"GIF89a\x01\0\x01\0\0\0\0;"] {
            assert_eq!(Inspection::of(other, None), Inspection::Unread);
        }
    }
}

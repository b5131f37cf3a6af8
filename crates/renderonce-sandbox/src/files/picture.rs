//! A card as a PNG.

use font8x8::legacy::{BASIC_LEGACY, LATIN_LEGACY};

use super::Card;

/// A glyph is 8 dots square and is drawn at twice that, a bit a pixel.
const COLUMNS: usize = 14;
const LINES: usize = 8;
const LINE_HEIGHT: usize = 22;

/// Each side is at least 256 pixels, so that the text fits.
///
/// A state folder holds no pictures, but clients hold their checksums: the same card must give
/// the same bytes in every release.
pub(super) fn draw(card: &Card<'_>) -> Vec<u8> {
    let (row_bytes, height) = (
        usize::from(card.size.0).div_ceil(8),
        usize::from(card.size.1),
    );
    let lines = wrap(card.caption);
    let mut pixels = vec![0; row_bytes * height];
    let top = (height - 24 - lines.len() * LINE_HEIGHT) / 2;
    for (number, line) in lines.iter().enumerate() {
        let left = row_bytes / 2 - line.len();
        for (column, &letter) in line.iter().enumerate() {
            for (row, dots) in glyph(letter).into_iter().enumerate() {
                let at = (top + number * LINE_HEIGHT + 2 * row) * row_bytes + left + 2 * column;
                for at in [at, at + row_bytes] {
                    pixels[at] = DOUBLED[usize::from(dots & 15)];
                    pixels[at + 1] = DOUBLED[usize::from(dots >> 4)];
                }
            }
        }
    }
    let left = row_bytes.saturating_sub(card.label.len()) / 2;
    for (column, letter) in card.label.chars().take(row_bytes).enumerate() {
        for (row, dots) in glyph(letter).into_iter().enumerate() {
            pixels[(height - 22 + row) * row_bytes + left + column] = dots.reverse_bits();
        }
    }
    encode(card, &pixels).expect("the header fits the pixels")
}

/// Four dots of a glyph, leftmost in the lowest bit, as eight pixels, leftmost in the highest.
const DOUBLED: [u8; 16] = [
    0x00, 0xc0, 0x30, 0xf0, 0x0c, 0xcc, 0x3c, 0xfc, 0x03, 0xc3, 0x33, 0xf3, 0x0f, 0xcf, 0x3f, 0xff,
];

fn encode(card: &Card<'_>, pixels: &[u8]) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, card.size.0.into(), card.size.1.into());
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_depth(png::BitDepth::One);
    encoder.set_palette([card.colour, [255; 3]].concat());
    encoder.set_compression(png::Compression::Fastest);
    encoder.set_filter(png::Filter::NoFilter);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

fn wrap(text: &str) -> Vec<Vec<char>> {
    let letters: Vec<char> = text.chars().take(COLUMNS * LINES).collect();
    let words = letters.split(|letter| letter.is_whitespace());
    let mut lines: Vec<Vec<char>> = Vec::new();
    for word in words.flat_map(|word| word.chunks(COLUMNS)) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COLUMNS => {
                line.push(' ');
                line.extend(word);
            }
            _ => lines.push(word.to_vec()),
        }
    }
    lines.truncate(LINES);
    lines
}

fn glyph(letter: char) -> [u8; 8] {
    match letter as usize {
        code @ ..0x80 => BASIC_LEGACY[code],
        code @ 0xa0..0x100 => LATIN_LEGACY[code - 0xa0],
        _ => BASIC_LEGACY[usize::from(b'?')],
    }
}

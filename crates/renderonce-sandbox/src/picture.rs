//! The placeholder that stands for a render: the item's words on a colour of its own.

use font8x8::legacy::{BASIC_LEGACY, LATIN_LEGACY};
use serde_json::Value;

pub(crate) const SIDE: usize = 256;
/// A glyph is 8 dots square and is drawn at twice that, a bit a pixel.
const COLUMNS: usize = 14;
const LINES: usize = 8;
const LINE_HEIGHT: usize = 22;
const ROW_BYTES: usize = SIDE / 8;

/// The id is drawn too, so that two takes of one item are different files.
pub(crate) fn draw(item: &str, fingerprint: u128, id: &str) -> Vec<u8> {
    let item = serde_json::from_str(item).unwrap_or_default();
    let lines = wrap(caption(&item).unwrap_or("sandbox"));
    let mut pixels = vec![0; ROW_BYTES * SIDE];
    let top = (SIDE - 24 - lines.len() * LINE_HEIGHT) / 2;
    for (number, line) in lines.iter().enumerate() {
        let left = ROW_BYTES / 2 - line.len();
        for (column, &letter) in line.iter().enumerate() {
            for (row, dots) in glyph(letter).into_iter().enumerate() {
                let at = (top + number * LINE_HEIGHT + 2 * row) * ROW_BYTES + left + 2 * column;
                for at in [at, at + ROW_BYTES] {
                    pixels[at] = DOUBLED[usize::from(dots & 15)];
                    pixels[at + 1] = DOUBLED[usize::from(dots >> 4)];
                }
            }
        }
    }
    let left = ROW_BYTES.saturating_sub(id.len()) / 2;
    for (column, letter) in id.chars().take(ROW_BYTES).enumerate() {
        for (row, dots) in glyph(letter).into_iter().enumerate() {
            pixels[(SIDE - 22 + row) * ROW_BYTES + left + column] = dots.reverse_bits();
        }
    }
    let [red, green, blue, ..] = fingerprint.to_le_bytes().map(|byte| 24 + byte / 2);
    encode(&pixels, &[red, green, blue, 255, 255, 255]).expect("the header fits the pixels")
}

/// Four dots of a glyph, leftmost in the lowest bit, as eight pixels, leftmost in the highest.
const DOUBLED: [u8; 16] = [
    0x00, 0xc0, 0x30, 0xf0, 0x0c, 0xcc, 0x3c, 0xfc, 0x03, 0xc3, 0x33, 0xf3, 0x0f, 0xcf, 0x3f, 0xff,
];

fn encode(pixels: &[u8], palette: &[u8]) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_depth(png::BitDepth::One);
    encoder.set_palette(palette);
    encoder.set_compression(png::Compression::Fastest);
    encoder.set_filter(png::Filter::NoFilter);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

fn caption(item: &Value) -> Option<&str> {
    let members = item.get("input").unwrap_or(item);
    let named = ["title", "name", "prompt"]
        .iter()
        .find_map(|name| members[name].as_str());
    named.or_else(|| members.as_object()?.values().find_map(Value::as_str))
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

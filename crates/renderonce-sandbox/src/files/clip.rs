//! A video: two seconds of H.264 in which a bar fills. Every render gets the same frames, so no
//! encoder is needed; only the size and the pace at which they are shown differ.
//!
//! `clip.mp4` was made with:
//!
//! ```sh
//! ffmpeg -f lavfi -i color=0x303848:144x144:r=12:d=2 -f lavfi -i color=white:144x8 \
//!   -filter_complex overlay=x=72*t-144:y=68:shortest=1,setsar=1 -c:v libx264 -profile:v baseline \
//!   -bsf:v filter_units=remove_types=6 -movflags +faststart -bitexact clip.mp4
//! ```

use serde_json::Value;

const CLIP: &[u8] = include_bytes!("clip.mp4");
/// Where the `tkhd` box has the width and the height to show, with 16 bits after the point.
const SHOWN_SIZE_AT: usize = 0xf0;
/// Where the `pasp` box has a pixel's width and height. The frames are square, so this is the
/// video's ratio too. Some players go by one box and some by the other.
const PIXEL_SIZE_AT: usize = 0x255;

/// Where the `mvhd`, `tkhd` and `elst` boxes have the length in milliseconds.
const LENGTHS_AT: [usize; 3] = [0x40, 0xb8, 0x110];
/// Where the `mdhd` box has the ticks of a second, and how many ticks the frames last.
const TICKS_A_SECOND_AT: usize = 0x138;
const TICKS: u32 = 0x6000;

/// The seconds and the lines that an item asks for, if it has a `duration`.
pub(super) fn length_and_lines(members: &Value) -> Option<(u16, u16)> {
    let seconds = members["duration"].as_f64()?.clamp(1.0, 600.0);
    let lines = members["resolution"].as_str();
    let lines = lines.and_then(|it| it.strip_suffix('p')?.parse::<u16>().ok());
    Some((seconds as u16, lines.unwrap_or(720).clamp(144, 2160)))
}

pub(super) fn make(
    (mut width, mut height): (u16, u16),
    length_and_lines: Option<(u16, u16)>,
    label: &str,
) -> Vec<u8> {
    let mut file = CLIP.to_vec();
    if let Some((seconds, lines)) = length_and_lines {
        let (seconds, short_side) = (u32::from(seconds), u32::from(width.min(height)));
        let scaled = |side: u16| (u32::from(side) * u32::from(lines) / short_side) as u16;
        (width, height) = (scaled(width), scaled(height));
        let lengths = LENGTHS_AT.map(|at| (at, seconds * 1000)).into_iter();
        for (at, number) in lengths.chain([(TICKS_A_SECOND_AT, TICKS / seconds)]) {
            file[at..at + 4].copy_from_slice(&number.to_be_bytes());
        }
    }
    let size = [width, height].map(u32::from);
    for (at, pair) in [
        (SHOWN_SIZE_AT, size.map(|side| side << 16)),
        (PIXEL_SIZE_AT, size),
    ] {
        file[at..at + 8].copy_from_slice(pair.map(u32::to_be_bytes).as_flattened());
    }
    // Players pass over a `free` box.
    file.extend((8 + label.len() as u32).to_be_bytes());
    file.extend(b"free");
    file.extend(label.as_bytes());
    file
}

//! A video: two seconds of H.264 in which a bar fills. Every render gets the same frames, so no
//! encoder is needed; only the shape in which they are shown differs.
//!
//! `clip.mp4` was made with:
//!
//! ```sh
//! ffmpeg -f lavfi -i color=0x303848:144x144:r=12:d=2 -f lavfi -i color=white:144x8 \
//!   -filter_complex overlay=x=72*t-144:y=68:shortest=1,setsar=1 -c:v libx264 -profile:v baseline \
//!   -bsf:v filter_units=remove_types=6 -movflags +faststart -bitexact clip.mp4
//! ```

const CLIP: &[u8] = include_bytes!("clip.mp4");
/// Where the `tkhd` box has the width and the height to show, with 16 bits after the point.
const SHOWN_SIZE_AT: usize = 0xf0;
/// Where the `pasp` box has a pixel's width and height. The frames are square, so this is the
/// video's ratio too. Some players go by one box and some by the other.
const PIXEL_SIZE_AT: usize = 0x255;

pub(super) fn make((width, height): (u16, u16), label: &str) -> Vec<u8> {
    let mut file = CLIP.to_vec();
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

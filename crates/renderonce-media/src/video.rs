//! The length and the size of an MP4 or QuickTime video, from its headers.

use std::io::{Read, Seek, SeekFrom};

use crate::raster::Size;

/// The headers of hours of video are smaller.
const HEADERS_BYTES_MAX: u64 = 64 << 20;

/// What a video's headers say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Video {
    /// `None` for a fragmented file, whose header gives no length.
    pub duration_ms: Option<u64>,
    /// That of its first track of pictures.
    pub size: Option<Size>,
}

impl Video {
    /// `None` for any other kind of file. No frame is read.
    pub fn read(mut file: impl Read + Seek) -> Option<Self> {
        let mut movie = Vec::new();
        loop {
            match next_box(&mut file)? {
                (kind, length) if &kind == b"moov" => {
                    let length = length.min(HEADERS_BYTES_MAX);
                    file.take(length).read_to_end(&mut movie).ok()?;
                    break;
                }
                (_, length) => file.seek(SeekFrom::Current(length.try_into().ok()?)).ok()?,
            };
        }
        let mut tracks = boxes(&movie, b"trak").flat_map(|track| boxes(track, b"tkhd"));
        Some(Self {
            duration_ms: boxes(&movie, b"mvhd").find_map(duration_ms),
            size: tracks.find_map(size),
        })
    }
}

/// The kind of the box that starts here, and the length of its content.
fn next_box(file: &mut impl Read) -> Option<([u8; 4], u64)> {
    let mut word = || {
        let mut word = [0; 4];
        file.read_exact(&mut word).ok().map(|()| word)
    };
    let (length, kind) = (word()?, word()?);
    let length = match number(&length) {
        // The real length follows, in 64 bits.
        1 => number([word()?, word()?].as_flattened()).checked_sub(16),
        length => length.checked_sub(8),
    };
    Some((kind, length?))
}

/// The contents of the boxes of one kind among those in `rest`.
fn boxes<'a>(mut rest: &'a [u8], wanted: &'a [u8; 4]) -> impl Iterator<Item = &'a [u8]> {
    let all = std::iter::from_fn(move || {
        let (kind, length) = next_box(&mut rest)?;
        Some((kind, rest.split_off(..usize::try_from(length).ok()?)?))
    });
    all.filter_map(move |(kind, content)| (kind == *wanted).then_some(content))
}

fn duration_ms(header: &[u8]) -> Option<u64> {
    // Version 1 has its times in 64 bits.
    let (ticks_a_second, ticks) = match header.first()? {
        0 => (header.get(12..16)?, header.get(16..20)?),
        _ => (header.get(20..24)?, header.get(24..32)?),
    };
    let duration = number(ticks)
        .checked_mul(1000)?
        .checked_div(number(ticks_a_second));
    duration.filter(|&it| it > 0)
}

/// A track's header ends in its width and its height, each with 16 bits after the point.
fn size(header: &[u8]) -> Option<Size> {
    let end = header.last_chunk::<8>()?;
    Some((number(&end[..2]) as u32, number(&end[4..6]) as u32)).filter(|it| it.0 > 0 && it.1 > 0)
}

fn number(big_endian: &[u8]) -> u64 {
    big_endian
        .iter()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn boxed(kind: &str, content: &[u8]) -> Vec<u8> {
        [
            &(content.len() as u32 + 8).to_be_bytes(),
            kind.as_bytes(),
            content,
        ]
        .concat()
    }

    #[test]
    fn the_headers_are_found_behind_the_frames_and_the_sound() {
        let track = |end: [u8; 8]| boxed("trak", &boxed("tkhd", &[&[0; 76][..], &end].concat()));
        let times = [
            &[0; 12][..],
            &600_u32.to_be_bytes(),
            &3_300_u32.to_be_bytes(),
        ]
        .concat();
        let tracks = [track([0; 8]), track([5, 0, 0, 0, 2, 208, 0, 0])].concat();
        let movie = boxed("moov", &[boxed("mvhd", &times), tracks].concat());
        let file = [boxed("ftyp", b"isom"), boxed("mdat", &[7; 99]), movie].concat();
        let video = Video::read(Cursor::new(&file)).unwrap();
        assert_eq!(
            (video.duration_ms, video.size),
            (Some(5_500), Some((1280, 720)))
        );
        for length in 0..file.len() {
            assert_ne!(Video::read(Cursor::new(&file[..length])), Some(video));
        }
    }
}

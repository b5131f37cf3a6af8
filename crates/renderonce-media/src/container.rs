//! The metadata of a PNG, a JPEG or a WebP, read and written with no pixel decoded or changed.

use image::metadata::Orientation;
use img_parts::jpeg::{JpegSegment, markers};
use img_parts::png::PngChunk;
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::CHUNK_VP8X;
use img_parts::{Bytes, DynImage, ImageEXIF};
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

use crate::DecodeError;

/// A JPEG segment's length has 16 bits, and counts itself.
const SEGMENT_BYTES_MAX: usize = 65_533;
const INFLATED_BYTES_MAX: usize = 16 << 20;
/// The bit of a WebP's `VP8X` chunk which says that the file has XMP.
const WEBP_HAS_XMP: u8 = 0b100;

/// Where each format keeps one kind of metadata: the type of its part, and how that part starts.
pub(crate) struct Place {
    png: ([u8; 4], &'static [u8]),
    jpeg: (u8, &'static [u8]),
    webp: [u8; 4],
}

const XMP: Place = Place {
    png: (*b"iTXt", b"XML:com.adobe.xmp\0"),
    jpeg: (markers::APP1, b"http://ns.adobe.com/xap/1.0/\0"),
    webp: *b"XMP ",
};
/// In a JPEG, this is any JUMBF box, of which C2PA is the one common use.
pub(crate) const C2PA: Place = Place {
    png: (*b"caBX", b""),
    jpeg: (markers::APP11, b"JP"),
    webp: *b"C2PA",
};
/// Private parts, which viewers pass over.
pub(crate) const STAMP: Place = Place {
    png: (*b"roNC", b""),
    jpeg: (markers::APP15, b"renderonce\0"),
    webp: *b"RONC",
};

/// A picture's file, taken apart.
pub(crate) struct Container(DynImage);

impl Container {
    pub(crate) fn parse(bytes: Bytes) -> Result<Self, DecodeError> {
        let parts = DynImage::from_bytes(bytes);
        let parts = parts.map_err(|cause| DecodeError::Broken(cause.to_string()))?;
        parts.map(Self).ok_or(DecodeError::Unsupported)
    }

    pub(crate) fn bytes(&self) -> Bytes {
        match &self.0 {
            DynImage::Png(png) => png.clone().encoder().bytes(),
            DynImage::Jpeg(jpeg) => jpeg.clone().encoder().bytes(),
            DynImage::WebP(webp) => webp.clone().encoder().bytes(),
        }
    }

    /// The width and the height at which it is shown.
    pub(crate) fn size(&self) -> Option<(u32, u32)> {
        use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
        let (width, height) = self.0.dimensions()?;
        match self.exif().and_then(|it| Orientation::from_exif_chunk(&it)) {
            Some(Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) => Some((height, width)),
            _ => Some((width, height)),
        }
    }

    pub(crate) fn exif(&self) -> Option<Bytes> {
        self.0.exif()
    }

    pub(crate) fn set_exif(&mut self, exif: Vec<u8>) {
        self.0.set_exif(Some(exif.into()));
    }

    /// `Err` where there is some that cannot be read.
    pub(crate) fn xmp(&self) -> Result<Option<String>, ()> {
        let text = match (self.get(&XMP), &self.0) {
            (None, _) => return Ok(None),
            // Whether it is compressed and how, and then a language, a title and the text.
            (Some([is_compressed, _, rest @ ..]), DynImage::Png(_)) => {
                let text = rest.splitn(3, |&byte| byte == 0).nth(2).ok_or(())?;
                match is_compressed {
                    0 => text.to_vec(),
                    _ => {
                        decompress_to_vec_zlib_with_limit(text, INFLATED_BYTES_MAX).map_err(drop)?
                    }
                }
            }
            (Some(text), _) => text.to_vec(),
        };
        String::from_utf8(text).map(Some).map_err(drop)
    }

    /// `Err` where a JPEG has no room for it.
    pub(crate) fn set_xmp(&mut self, xmp: &str) -> Result<(), ()> {
        let start: &[u8] = match self.0 {
            DynImage::Jpeg(_) if XMP.jpeg.1.len() + xmp.len() > SEGMENT_BYTES_MAX => return Err(()),
            DynImage::Png(_) => &[0; 4],
            _ => &[],
        };
        self.set(&XMP, &[start, xmp.as_bytes()].concat());
        if let DynImage::WebP(webp) = &mut self.0
            && let Some(chunk) = webp
                .chunks_mut()
                .iter_mut()
                .find(|it| it.id() == CHUNK_VP8X)
            && let RiffContent::Data(header) = chunk.content_mut()
            && let [flags, rest @ ..] = &header[..]
        {
            *header = [&[flags | WEBP_HAS_XMP], rest].concat().into();
        }
        Ok(())
    }

    /// The content of the first part at `place`.
    pub(crate) fn get(&self, place: &Place) -> Option<&[u8]> {
        match &self.0 {
            DynImage::Png(png) => png.chunks().iter().find_map(|it| place.in_png(it)),
            DynImage::Jpeg(jpeg) => jpeg.segments().iter().find_map(|it| place.in_jpeg(it)),
            DynImage::WebP(webp) => Some(webp.chunk_by_id(place.webp)?.content().data()?),
        }
    }

    /// Makes `content` the only part at `place`.
    pub(crate) fn set(&mut self, place: &Place, content: &[u8]) {
        let after = |start: &[u8]| Bytes::from([start, content].concat());
        match &mut self.0 {
            DynImage::Png(png) => {
                let (chunks, (kind, start)) = (png.chunks_mut(), place.png);
                chunks.retain(|it| place.in_png(it).is_none());
                // After the header, as some readers stop at the pixels.
                chunks.insert(chunks.len().min(1), PngChunk::new(kind, after(start)));
            }
            DynImage::Jpeg(jpeg) => {
                let (segments, (marker, start)) = (jpeg.segments_mut(), place.jpeg);
                segments.retain(|it| place.in_jpeg(it).is_none());
                // JFIF and EXIF must come first.
                let leads =
                    |it: &&JpegSegment| [markers::APP0, markers::APP1].contains(&it.marker());
                let at = segments.iter().take_while(leads).count();
                segments.insert(at, JpegSegment::new_with_contents(marker, after(start)));
            }
            DynImage::WebP(webp) => {
                webp.remove_chunks_by_id(place.webp);
                let chunk = RiffChunk::new(place.webp, RiffContent::Data(after(b"")));
                webp.chunks_mut().push(chunk);
                // Metadata needs the extended header, which the library adds only on this call.
                if !webp.has_chunk(CHUNK_VP8X) {
                    webp.set_exif(webp.exif());
                }
            }
        }
    }
}

impl Place {
    fn in_png<'a>(&self, chunk: &'a PngChunk) -> Option<&'a [u8]> {
        let content = chunk.contents().strip_prefix(self.png.1);
        content.filter(|_| chunk.kind() == self.png.0)
    }

    fn in_jpeg<'a>(&self, segment: &'a JpegSegment) -> Option<&'a [u8]> {
        let content = segment.contents().strip_prefix(self.jpeg.1);
        content.filter(|_| segment.marker() == self.jpeg.0)
    }
}

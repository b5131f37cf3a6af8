//! The bytes of pictures and video: what a file is, and what a picture shows.
//!
//! Nothing here uses the network or the ledger. This crate serves `renderonce-engine`. Only what
//! the engine re-exports is promised to stay.

mod buffers;
mod checks;
mod container;
mod decode;
mod form;
mod kind;
mod look;
mod raster;
mod stamp;
mod video;
mod xmp;

pub use checks::{Demands, Flag, Inspection, Measures, is_cut_jpeg};
pub use decode::{BYTES_MAX, DecodeError, PIXELS_MAX, Picture, check_pixels};
pub use form::{Fit, Form, FormError, Format, Metadata};
pub use img_parts::Bytes;
pub use kind::{FileType, HEAD_BYTES, Kind};
pub use look::Look;
pub use raster::{Size, thumbnail};
pub use stamp::Stamp;
pub use video::Video;

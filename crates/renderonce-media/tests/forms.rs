//! Pictures in a channel's form. The `image` crate makes each original and reads each result.

use std::fs;
use std::io::Cursor;
use std::path::Path;
use std::process::Command;

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageEncoder, ImageFormat, Rgba, RgbaImage};
use renderonce_media::{
    Bytes, DecodeError, Fit, Form, FormError, Format, Metadata, Picture, thumbnail,
};

const RED: [u8; 4] = [200, 30, 30, 255];
const BLUE: [u8; 4] = [30, 30, 200, 255];
const WHITE: [u8; 4] = [255; 4];

/// 80 by 40, with a colour for each half.
fn halves(left: [u8; 4], right: [u8; 4]) -> RgbaImage {
    RgbaImage::from_fn(80, 40, |x, _| Rgba(if x < 40 { left } else { right }))
}

fn file(pixels: RgbaImage, format: ImageFormat) -> Bytes {
    let mut bytes = Cursor::new(Vec::new());
    DynamicImage::from(pixels)
        .write_to(&mut bytes, format)
        .unwrap();
    bytes.into_inner().into()
}

fn png_with(pixels: &RgbaImage, add: impl Fn(&mut PngEncoder<&mut Vec<u8>>)) -> Bytes {
    let mut bytes = Vec::new();
    let mut encoder = PngEncoder::new(&mut bytes);
    add(&mut encoder);
    pixels.write_with_encoder(encoder).unwrap();
    bytes.into()
}

fn form(format: Format, size: (u32, u32), fit: Fit) -> Form {
    Form {
        format: Some(format),
        size: Some((size, fit)),
        ..Form::default()
    }
}

fn pixels(file: &[u8]) -> RgbaImage {
    Picture::decode(file).unwrap().pixels.into_rgba8()
}

fn shown(form: Form, original: &Bytes) -> RgbaImage {
    pixels(&form.apply(original, "note").unwrap().unwrap())
}

#[track_caller]
fn assert_near(pixel: &Rgba<u8>, colour: [u8; 4]) {
    let is_near = pixel
        .0
        .iter()
        .zip(colour)
        .all(|(one, other)| one.abs_diff(other) <= 6);
    assert!(is_near, "{pixel:?} is not {colour:?}");
}

#[test]
fn the_label_changes_no_pixel_and_the_stamp_shows_any_edit() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
        let original = file(halves(RED, [0, 0, 9, 128]), format);
        assert!(!Metadata::of(&original).unwrap().is_labelled);
        let labelled = Form::default().apply(&original, "a note").unwrap().unwrap();
        assert_eq!(pixels(&labelled), pixels(&original));
        let metadata = Metadata::of(&labelled).unwrap();
        let stamp = metadata.stamp.unwrap();
        assert!(metadata.is_labelled && stamp.is_intact && stamp.note == "a note");
        assert_eq!(Form::default().apply(&labelled, "again"), Ok(None));
        let unlabelled = Form {
            label: Some(false),
            ..Form::default()
        };
        assert_eq!(unlabelled.apply(&original, "note"), Ok(None));

        for at in 0..=labelled.len() {
            let mut edited = labelled.to_vec();
            match edited.get_mut(at) {
                Some(byte) => *byte ^= 1,
                None => edited.push(0),
            }
            let stamp = Metadata::of(&edited.into()).and_then(|it| it.stamp);
            assert!(
                stamp.is_none_or(|it| !it.is_intact),
                "{format:?}, byte {at}"
            );
        }
    }
}

#[test]
fn a_signature_is_broken_only_on_request() {
    let jpeg = file(halves(RED, BLUE), ImageFormat::Jpeg);
    let signed = Bytes::from([&jpeg[..2], b"\xff\xeb\0\x08JPc2pa", &jpeg[2..]].concat());
    assert!(Metadata::of(&signed).unwrap().is_signed);
    assert_eq!(Form::default().apply(&signed, "note"), Ok(None));
    let asked = Form {
        label: Some(true),
        ..Form::default()
    };
    for form in [asked, form(Format::Jpeg, (20, 20), Fit::Inside)] {
        let file = form.apply(&signed, "note").unwrap().unwrap();
        assert!(Metadata::of(&file).unwrap().is_labelled);
    }
}

#[test]
fn each_fit_gives_its_size_in_each_format() {
    let original = file(halves(RED, BLUE), ImageFormat::Png);
    for format in [Format::Jpeg, Format::Png, Format::Webp] {
        let shown = |size, fit| shown(form(format, size, fit), &original);
        assert_eq!(shown((40, 40), Fit::Inside).dimensions(), (40, 20));
        assert_eq!(shown((500, 500), Fit::Inside).dimensions(), (80, 40));
        let padded = shown((160, 160), Fit::Pad);
        assert_eq!(padded.dimensions(), (160, 160));
        for (place, colour) in [((80, 8), WHITE), ((8, 80), RED), ((150, 80), BLUE)] {
            assert_near(&padded[place], colour);
        }
        let cropped = shown((64, 64), Fit::Crop);
        assert_eq!(cropped.dimensions(), (64, 64));
        assert_near(&cropped[(2, 2)], RED);
        assert_near(&cropped[(61, 61)], BLUE);
    }
}

#[test]
fn transparency_is_kept_or_laid_on_the_background_with_no_fringe() {
    let original = file(halves(RED, [0, 255, 0, 0]), ImageFormat::Png);
    let padded = shown(form(Format::Png, (30, 30), Fit::Pad), &original);
    assert_eq!((padded[(15, 1)][3], padded[(28, 15)][3]), (0, 0));
    assert!(padded.pixels().all(|it| it[3] < 16 || it[1] < 60));
    let webp = shown(form(Format::Webp, (40, 40), Fit::Inside), &original);
    assert_eq!((webp[(2, 10)][3], webp[(38, 10)][3]), (255, 0));
    let mut jpeg = form(Format::Jpeg, (80, 80), Fit::Inside);
    assert_near(&shown(jpeg, &original)[(70, 20)], WHITE);
    jpeg.background = Some([30, 30, 200]);
    assert_near(&shown(jpeg, &original)[(70, 20)], BLUE);
}

#[test]
fn fine_stripes_shrink_to_grey() {
    let stripes = RgbaImage::from_fn(300, 9, |x, _| Rgba([[0, 0, 0, 255], WHITE][x as usize % 2]));
    let small = shown(
        form(Format::Png, (110, 110), Fit::Inside),
        &file(stripes, ImageFormat::Png),
    );
    (5..105).for_each(|x| assert_near(&small[(x, 1)], [128, 128, 128, 255]));
}

#[test]
fn a_picture_is_turned_once_and_brought_into_srgb() {
    let quarter_turn = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let turned = png_with(&halves(RED, BLUE), |it| {
        it.set_exif_metadata(quarter_turn.into()).unwrap()
    });
    let upright = shown(form(Format::Jpeg, (40, 40), Fit::Inside), &turned);
    assert_eq!(upright.dimensions(), (20, 40));
    assert_near(&upright[(10, 3)], RED);

    let profile = moxcms::ColorProfile::new_display_p3().encode().unwrap();
    let wide = png_with(&halves([200, 80, 60, 255], BLUE), |it| {
        it.set_icc_profile(profile.clone()).unwrap()
    });
    let converted = shown(form(Format::Png, (40, 40), Fit::Inside), &wide);
    assert_near(&converted[(3, 10)], [216, 69, 50, 255]);
}

#[test]
fn quality_is_lowered_to_fit_or_the_file_is_refused() {
    let speck = |x: u32, y: u32| ((x * 31 + y * y * 17).wrapping_mul(2_654_435_761) >> 24) as u8;
    let noise = RgbaImage::from_fn(128, 128, |x, y| Rgba([speck(x, y), speck(y, x), 99, 255]));
    let original = file(noise, ImageFormat::Png);
    for format in [Format::Jpeg, Format::Webp] {
        let mut form = form(format, (128, 128), Fit::Inside);
        let length = |form: Form| {
            form.apply(&original, "note")
                .map(|it| it.unwrap().len() as u64)
        };
        let most = length(form).unwrap() * 3 / 4;
        form.max_bytes = Some(most);
        assert!((most * 9 / 10..=most).contains(&length(form).unwrap()));
        form.max_bytes = Some(900);
        assert!(matches!(
            length(form),
            Err(FormError::TooHeavy { most: 900, .. })
        ));
    }
}

#[test]
fn a_picture_past_the_limit_is_refused_by_its_header() {
    let mut jpeg = file(halves(RED, BLUE), ImageFormat::Jpeg).to_vec();
    let frame = jpeg.windows(2).position(|it| it == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[40, 0, 40, 0]);
    let refusal = DecodeError::TooLarge {
        width: 10_240,
        height: 10_240,
    };
    assert_eq!(thumbnail(&jpeg, 480), Err(refusal.clone()));
    let form = form(Format::Webp, (99, 99), Fit::Inside);
    assert_eq!(form.apply(&jpeg.into(), "note"), Err(refusal.into()));
}

#[test]
fn a_thumbnail_keeps_transparency() {
    for (right, media_type) in [(BLUE, "image/jpeg"), ([0; 4], "image/png")] {
        let small = thumbnail(&file(halves(RED, right), ImageFormat::Png), 20).unwrap();
        assert_eq!(
            (small.0, pixels(&small.1).dimensions()),
            (media_type, (20, 10))
        );
    }
}

#[test]
#[ignore = "needs exiftool"]
fn exiftool_reads_the_label_beside_the_metadata_that_was_there() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let exiftool = |args: &[&str], path: &Path| {
        let ran = Command::new("exiftool")
            .args(args)
            .arg(path)
            .output()
            .unwrap();
        assert!(ran.status.success(), "{ran:?}");
        String::from_utf8(ran.stdout).unwrap()
    };
    let label = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia";
    let read = [
        "-s3",
        "-XMP-iptcExt:DigitalSourceType",
        "-XMP-dc:Rights",
        "-EXIF:Artist",
    ];
    let formats = [Format::Png, Format::Jpeg, Format::Webp];
    let plain = file(halves(RED, [0, 0, 9, 128]), ImageFormat::Png);
    for (own, has_metadata) in formats.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let path = folder.join(format!("labelled.{}", own.kind().1));
        let own_format = ImageFormat::from_path(&path).unwrap();
        fs::write(&path, file(pixels(&plain), own_format)).unwrap();
        let mut expected = format!("{label}\n");
        if has_metadata {
            exiftool(
                &[
                    "-overwrite_original",
                    "-XMP-dc:Rights=Ann & Co",
                    "-EXIF:Artist=Ann",
                ],
                &path,
            );
            expected += "Ann & Co\nAnn\n";
        }
        let original = Bytes::from(fs::read(&path).unwrap());
        let converted = formats.map(|it| form(it, (20, 20), Fit::Inside));
        for form in [Form::default()].into_iter().chain(converted) {
            let labelled = form.apply(&original, "note").unwrap().unwrap();
            assert!(!form.is_lossless() || pixels(&labelled) == pixels(&original));
            let path = path.with_extension(form.format.unwrap_or(own).kind().1);
            fs::write(&path, labelled).unwrap();
            assert_eq!(exiftool(&read, &path), expected, "{own:?} as {form}");
        }
    }
}

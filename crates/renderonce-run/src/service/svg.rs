//! Whether an SVG is safe to open. A browser runs its scripts, which a render has no need of.

use std::path::Path;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

/// A larger one is not read, and so keeps a name that no browser opens.
const BYTES_MAX: u64 = 16 << 20;

/// Shapes, text and paint. What is not listed may be harmless, but is not known to be.
const ELEMENTS: &str = "svg g defs title desc metadata symbol use path rect circle ellipse line \
    polyline polygon text tspan textPath linearGradient radialGradient stop pattern clipPath mask \
    marker filter feBlend feColorMatrix feComposite feDropShadow feFlood feGaussianBlur feMerge \
    feMergeNode feOffset";

/// Whether the file holds nothing that runs or that loads from elsewhere.
pub(super) fn only_draws(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|file| file.len() <= BYTES_MAX);
    is_small && std::fs::read_to_string(path).is_ok_and(|text| is_plain(&text))
}

fn is_plain(text: &str) -> bool {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event() {
            Ok(Event::Start(element) | Event::Empty(element)) if !draws(&element) => return false,
            // A DTD can hide markup in an entity, and an instruction can name a style sheet.
            Ok(Event::DocType(_) | Event::PI(_)) | Err(_) => return false,
            Ok(Event::Eof) => return true,
            Ok(_) => {}
        }
    }
}

fn draws(element: &BytesStart<'_>) -> bool {
    let is_listed = ELEMENTS
        .split(' ')
        .any(|name| element.name().as_ref() == name);
    is_listed
        && element.attributes().all(|attribute| {
            attribute.is_ok_and(|attribute| {
                let name = attribute.key.local_name().as_ref().to_ascii_lowercase();
                let value = attribute.value.to_ascii_lowercase();
                // An escape could spell `url(` or `javascript:`.
                !name.starts_with("on")
                    && (name != "href" || value.starts_with('#'))
                    && !value.contains(['&', '\\'])
                    && !value.contains("image-set(")
                    && !value.replace("url(#", "").contains("url(")
            })
        })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_drawing_is_plain() {
        let svg = |inside: &str| {
            super::is_plain(&format!(
                "<svg xmlns='http://www.w3.org/2000/svg'>{inside}</svg>"
            ))
        };
        assert!(svg(
            "<rect fill='url(#sky)'/><use href='#a'/><text>a &lt; b</text>"
        ));
        for inside in [
            "<script>alert(1)</script>",
            "<rect onClick='alert(1)'/>",
            "<use xlink:href='https://other.example/a.svg'/>",
            "<rect style='fill: URL(https://other.example)'/>",
            "<rect style='fill: u&#114;l(//other.example)'/>",
            "<foreignObject/>",
            "<h:script xmlns:h='http://www.w3.org/1999/xhtml'/>",
            "<?xml-stylesheet href='a.xsl'?>",
        ] {
            assert!(!svg(inside), "{inside}");
        }
    }
}

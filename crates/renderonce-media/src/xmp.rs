//! The label: IPTC's mark for a picture made by AI, which is a property in the file's XMP.

use quick_xml::NsReader;
use quick_xml::events::Event;
use quick_xml::name::{LocalName, ResolveResult};

/// A namespace, and a name in it.
type Name = (&'static str, &'static str);

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const SOURCE_TYPE: Name = (
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "DigitalSourceType",
);
const ORIENTATION: Name = ("http://ns.adobe.com/tiff/1.0/", "Orientation");
const MADE_BY_AI: &str = "http://cv.iptc.org/newscodes/digitalsourcetype/trainedAlgorithmicMedia";

pub(crate) fn is_labelled(xmp: &str) -> bool {
    cut(xmp, SOURCE_TYPE).is_some_and(|cut| cut.removed.contains(MADE_BY_AI))
}

/// `xmp` with the label, which replaces any other source type. `None` if it is not well-formed.
pub(crate) fn labelled(xmp: Option<&str>) -> Option<String> {
    let description = |about: &str| {
        let (namespace, name) = SOURCE_TYPE;
        format!(
            "<rdf:Description xmlns:rdf=\"{RDF}\" xmlns:Iptc4xmpExt=\"{namespace}\" rdf:about=\"{about}\">\
             <Iptc4xmpExt:{name}>{MADE_BY_AI}</Iptc4xmpExt:{name}></rdf:Description>"
        )
    };
    let Cut {
        mut kept,
        end,
        about,
        ..
    } = cut(xmp.unwrap_or_default(), SOURCE_TYPE)?;
    let Some(end) = end else {
        return Some(format!(
            "<?xpacket begin=\"\u{feff}\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>\
             <x:xmpmeta xmlns:x=\"adobe:ns:meta/\"><rdf:RDF xmlns:rdf=\"{RDF}\">{}</rdf:RDF></x:xmpmeta>\
             <?xpacket end=\"w\"?>",
            description("")
        ));
    };
    kept.insert_str(end, &description(&about));
    Some(kept)
}

/// `xmp` for pixels that have been turned the right way up.
pub(crate) fn without_orientation(xmp: &str) -> Option<String> {
    cut(xmp, ORIENTATION).map(|cut| cut.kept)
}

/// A packet, parted into one property and the rest.
#[derive(Default)]
struct Cut {
    kept: String,
    removed: String,
    /// Where in `kept` the list of descriptions ends, if it has one.
    end: Option<usize>,
    /// What the descriptions are about, which must be the same for all. It is escaped.
    about: String,
}

/// A property is written as an element or as an attribute, under any prefix.
fn cut(xmp: &str, property: Name) -> Option<Cut> {
    let xmp = xmp.trim_start_matches('\u{feff}');
    let (mut reader, mut cut) = (NsReader::from_str(xmp), Cut::default());
    loop {
        let from = reader.buffer_position() as usize;
        let event = reader.read_event().ok()?;
        let text = |reader: &NsReader<_>| &xmp[from..reader.buffer_position() as usize];
        let resolver = reader.resolver();
        match &event {
            Event::Eof => return Some(cut),
            Event::Start(tag) | Event::Empty(tag)
                if is(resolver.resolve_element(tag.name()), property) =>
            {
                if matches!(event, Event::Start(_)) {
                    reader.read_to_end(tag.name()).ok()?;
                }
                cut.removed += text(&reader);
            }
            Event::Start(tag) | Event::Empty(tag) => {
                cut.kept += &format!("<{}", tag.name().0);
                for attribute in tag.attributes() {
                    let attribute = attribute.ok()?;
                    let name = || resolver.resolve_attribute(attribute.key);
                    let value = attribute.value.replace('"', "&quot;");
                    let part = if is(name(), property) {
                        &mut cut.removed
                    } else {
                        &mut cut.kept
                    };
                    *part += &format!(" {}=\"{value}\"", attribute.key.0);
                    if is(name(), (RDF, "about")) && cut.about.is_empty() {
                        cut.about = value;
                    }
                }
                cut.kept += if matches!(event, Event::Start(_)) {
                    ">"
                } else {
                    "/>"
                };
            }
            Event::End(tag) if is(resolver.resolve_element(tag.name()), (RDF, "RDF")) => {
                cut.end = Some(cut.kept.len());
                cut.kept += text(&reader);
            }
            _ => cut.kept += text(&reader),
        }
    }
}

fn is((namespace, local): (ResolveResult<'_>, LocalName<'_>), name: Name) -> bool {
    matches!(namespace, ResolveResult::Bound(it) if (it.0, local.into_inner()) == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_label_replaces_another_source_type_and_nothing_else() {
        let namespace = SOURCE_TYPE.0;
        for (attribute, element) in [
            ("", ""),
            ("e:DigitalSourceType='digitalCapture'", ""),
            (
                "",
                "<e:DigitalSourceType>digitalCapture</e:DigitalSourceType>",
            ),
            ("", "<e:DigitalSourceType r:resource='digitalCapture'/>"),
        ] {
            let before = format!(
                "<r:RDF xmlns:r='{RDF}'><r:Description r:about='uuid:1' xmlns:e='{namespace}' \
                 e:Event='the \"fair\"' {attribute}>{element}<e:MaxAvailWidth>A &amp; B\
                 </e:MaxAvailWidth></r:Description></r:RDF>"
            );
            assert!(!is_labelled(&before));
            let after = labelled(Some(&before)).unwrap();
            assert!(
                is_labelled(&after) && !after.contains("digitalCapture"),
                "{after}"
            );
            assert!(
                after.contains("e:Event=\"the &quot;fair&quot;\"") && after.contains("A &amp; B")
            );
            assert_eq!(after.matches("about=\"uuid:1\"").count(), 2);
        }
        assert!(is_labelled(&labelled(None).unwrap()));
        assert_eq!(labelled(Some("<a></b>")), None);
    }
}

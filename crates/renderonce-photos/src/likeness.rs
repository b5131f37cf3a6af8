//! Whether a row's photos are those of a record. Nothing here does I/O.

use crate::link::Link;
use crate::sighting::{Fault, Photo, Sighting};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Likeness {
    Same,
    Other,
    /// Why nobody can tell.
    Unknown(String),
}

/// One of a row's links, with what is known of it today.
#[derive(Clone, Copy)]
pub(crate) struct Today<'a> {
    pub(crate) link: &'a Link,
    pub(crate) sighting: Option<&'a Sighting>,
    pub(crate) is_render: bool,
}

impl Photo {
    /// `None` if only one of the two has a look.
    pub(crate) fn is_like(&self, other: &Self) -> Option<bool> {
        match (&self.look, &other.look) {
            _ if self.sha256 == other.sha256 => Some(true),
            (Some(own), Some(other)) => Some(own.matches(other)),
            (None, None) => Some(false),
            _ => None,
        }
    }
}

impl Today<'_> {
    pub(crate) fn photo(&self) -> Option<&Photo> {
        self.sighting?.photo.as_ref()
    }

    pub(crate) fn likeness(&self, then: &Sighting) -> Likeness {
        let unknown = |cause: &str| Likeness::Unknown(format!("{}, {cause}", self.link));
        let fault = self.sighting.and_then(|it| it.fault.as_ref());
        match (self.photo(), &then.photo) {
            (Some(now), Some(then)) => match now.is_like(then) {
                Some(true) => Likeness::Same,
                Some(false) => Likeness::Other,
                None => unknown(
                    "which cannot be compared with the old photo, as only one of the two is a whole PNG, JPEG or WebP",
                ),
            },
            _ if self.link.digest == then.url => Likeness::Same,
            (None, _) if then.photo.is_some() || self.sighting.is_some_and(Sighting::is_busy) => {
                unknown(&match fault {
                    Some(Fault::NoPicture(what)) => format!("which gives {what}"),
                    Some(Fault::Unread(cause) | Fault::Busy(cause)) => {
                        format!("which cannot be read ({cause})")
                    }
                    None => "which is not an address that is read from here".to_owned(),
                })
            }
            // The old URL was first asked for after its token had run out.
            (Some(_), None) if self.link.path_digest() == then.path => Likeness::Same,
            _ => Likeness::Other,
        }
    }
}

/// An import into the shop puts a render in the place of a photo, or in front of the photos, which
/// may push the last one out.
pub(crate) fn likeness(today: &[Today<'_>], made_from: &[Sighting]) -> Likeness {
    if today.iter().any(|it| it.is_render) {
        let mut earlier = made_from.iter();
        let mut others = today.iter().filter(|it| !it.is_render);
        let photos = others.clone().count();
        if today.len() >= made_from.len()
            && others.all(|now| earlier.any(|then| now.likeness(then) == Likeness::Same))
        {
            return Likeness::Same;
        } else if photos == made_from.len() {
            let others = today.iter().filter(|it| !it.is_render);
            return pairwise(others, made_from);
        }
    }
    match today.len() == made_from.len() {
        true => pairwise(today.iter(), made_from),
        false => Likeness::Other,
    }
}

fn pairwise<'a>(today: impl Iterator<Item = &'a Today<'a>>, made_from: &[Sighting]) -> Likeness {
    let each = today.zip(made_from).map(|(now, then)| now.likeness(then));
    let weight = |likeness: &Likeness| match likeness {
        Likeness::Same => 0,
        Likeness::Unknown(_) => 1,
        Likeness::Other => 2,
    };
    each.max_by_key(weight).unwrap_or(Likeness::Same)
}

/// Whether each link gives the very file that it gave then, or is the same URL where none is known.
pub(crate) fn is_identical(today: &[Today<'_>], made_from: &[Sighting]) -> bool {
    let is_same = |(now, then): (&Today<'_>, &Sighting)| match (now.photo(), then.sha256()) {
        (Some(now), Some(then)) => now.sha256 == then,
        _ => now.link.digest == then.url,
    };
    today.len() == made_from.len() && today.iter().zip(made_from).all(is_same)
}

//! What is done to a cell's text before a template sees it. This is frozen, like every way from a
//! cell to an item.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

use crate::header::Header;
use crate::{Source, cell};

/// `&CounterClockwiseContourIntegral;`
const LONGEST_ENTITY: usize = 33;
/// A text that goes in and out of a shop may be escaped each time, as in `&amp;amp;`.
const MOST_ESCAPINGS: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cleaning {
    tidy: bool,
    reads_entities: bool,
    pub(crate) unescape: bool,
}

impl Cleaning {
    /// As the settings say.
    pub(crate) fn of(source: &Source) -> Self {
        Self {
            tidy: source.tidy,
            reads_entities: source.tidy,
            unescape: source.unescape == Some(true),
        }
    }

    /// As the settings say, and where they are silent, as this file needs.
    pub(crate) fn of_file(source: &Source, header: &Header) -> Self {
        Self {
            unescape: source.unescape.unwrap_or_else(|| is_woocommerce(header)),
            ..Self::of(source)
        }
    }

    /// For `striptags`, which reads entities by itself, and must not take `&lt;M&gt;` for a tag.
    pub(crate) fn for_html(self) -> Self {
        Self {
            reads_entities: false,
            ..self
        }
    }

    /// For the texts inside a list or an object, which have JSON's own escapes.
    pub(crate) fn for_nested(self) -> Self {
        Self {
            unescape: false,
            ..self
        }
    }

    #[inline]
    pub(crate) fn apply(self, text: &str) -> Cow<'_, str> {
        let mut changed = self.unescape.then(|| cell::unescape(text)).flatten();
        if self.reads_entities {
            changed = read_entities(changed.as_deref().unwrap_or(text)).or(changed);
        }
        match (changed, self.tidy) {
            (None, true) => cell::tidy(text),
            (None, false) => Cow::Borrowed(text),
            (Some(changed), true) => Cow::Owned(cell::tidy(&changed).into_owned()),
            (Some(changed), false) => Cow::Owned(changed),
        }
    }

    /// A text of the campaign that cells are compared with. It may be copied from the file, so its
    /// entities are read as theirs are.
    pub(crate) fn pattern(self, text: &str) -> Cow<'_, str> {
        let read = self.reads_entities.then(|| read_entities(text)).flatten();
        read.map_or(Cow::Borrowed(text), |read| {
            read.replace('\u{A0}', " ").into()
        })
    }
}

/// As a cell is by default.
pub(crate) fn tidy(text: &str) -> Cow<'_, str> {
    let cleaning = Cleaning {
        tidy: true,
        reads_entities: true,
        unescape: false,
    };
    cleaning.apply(text)
}

/// By the header alone, so that no row's item depends on another row. The names are compared with
/// their spaces, as the shop's API has `regular_price` and none of the export's escapes.
fn is_woocommerce(header: &Header) -> bool {
    const PRICE: [&str; 7] = [
        "regular price",
        "regulärer preis",
        "tarif régulier",
        "precio normal",
        "prezzo di listino",
        "reguliere prijs",
        "базовая цена",
    ];
    const BESIDE_THE_PRICE: [&str; 10] = [
        "type",
        "short description",
        "in stock?",
        "published",
        "veröffentlicht",
        "publié",
        "publicado",
        "pubblicato",
        "gepubliceerd",
        "опубликован",
    ];
    const VISIBILITY: [&str; 7] = [
        "visibility in catalog",
        "sichtbarkeit im katalog",
        "visibilité dans le catalogue",
        "visibilidad en el catálogo",
        "visibilità nel catalogo",
        "visibilidade no catálogo",
        "zichtbaarheid in catalogus",
    ];
    let names = header.names.iter();
    let names: Vec<String> = names
        .map(|it| cell::tidy(&it.written).to_lowercase())
        .collect();
    let has = |wanted: &[&str]| names.iter().any(|name| wanted.contains(&name.as_str()));
    has(&VISIBILITY) || (has(&PRICE) && has(&BESIDE_THE_PRICE))
}

/// The text with its entities read, unless it has none, or has tags and so is HTML.
#[inline]
fn read_entities(text: &str) -> Option<String> {
    memchr(b'&', text.as_bytes())?;
    let readings = std::iter::successors(read_entities_once(text), |it| read_entities_once(it));
    readings.take(MOST_ESCAPINGS).last()
}

/// Only whole entities, which end in `;`: `?size=2&copy=1` is a URL's query.
fn read_entities_once(text: &str) -> Option<String> {
    if has_tags(text) {
        return None;
    }
    let (mut read, mut copied) = (String::new(), 0);
    for start in memchr_iter(b'&', text.as_bytes()) {
        let rest = text.as_bytes()[start + 1..].iter().take(LONGEST_ENTITY);
        let name_bytes = rest.take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#');
        let Some(entity) = text.get(start..start + name_bytes.count() + 2) else {
            continue;
        };
        // The rules of an attribute leave `&notice;` alone, where those of text read its `&not`.
        if entity.ends_with(';')
            && let Cow::Owned(character) = htmlize::unescape_attribute(entity)
            && character != entity
        {
            read.extend([&text[copied..start], &character]);
            copied = start + entity.len();
        }
    }
    (copied > 0).then(|| read + &text[copied..])
}

fn has_tags(text: &str) -> bool {
    let bytes = &text.as_bytes()[..text.rfind('>').unwrap_or(0)];
    let opens_one = |byte: &u8| byte.is_ascii_alphabetic() || matches!(byte, b'/' | b'!');
    memchr_iter(b'<', bytes).any(|at| bytes.get(at + 1).is_some_and(opens_one))
}

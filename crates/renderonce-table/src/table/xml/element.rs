//! What an element is to a template: text, a list or an object. This is frozen, like every way
//! from a cell to an item.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::events::{Events, Step, Tag};
use crate::{Error, limits};

const GOOGLE: &str = "base.google.com/ns/1.0";
/// Google lets these repeat. They are lists even when single, so that one template fits every row.
const LISTS: [&str; 11] = [
    "additional_image_link",
    "lifestyle_image_link",
    "product_highlight",
    "product_detail",
    "shipping",
    "tax",
    "certification",
    "promotion_id",
    "included_destination",
    "excluded_destination",
    "shopping_ads_excluded_country",
];
/// These are text even when all of it is inside tags such as `<p>`.
const PROSE: [&str; 3] = ["description", "summary", "content"];
/// In one row, with attributes. Each takes some hundred bytes, however short it is written.
const MOST_ELEMENTS: usize = 100_000;

/// Names with their values, in the order of the file.
pub(super) type Members = Vec<(String, Value)>;

pub(super) struct Parser<'a> {
    events: Events<'a>,
    /// Feeds often use `g` without declaring it.
    google_prefixes: HashSet<String>,
    /// The text of the row's member that is being read, with the tags inside it.
    markup: String,
    elements: usize,
    row_start: u64,
}

impl<'a> Parser<'a> {
    pub(super) fn new(events: Events<'a>) -> Self {
        Self {
            events,
            google_prefixes: HashSet::from(["g".into()]),
            markup: String::new(),
            elements: 0,
            row_start: 0,
        }
    }

    /// The members and the line of the next element that is named `row`.
    pub(super) fn next_row(&mut self, row: &str) -> Result<Option<(Members, u64)>, Error> {
        loop {
            match self.events.next_tag()? {
                Step::Open(tag) if tag.local_name() == row => {
                    let line = self.events.line;
                    (self.elements, self.row_start) = (0, self.events.position());
                    let mut children = self.attributes(tag);
                    loop {
                        match self.events.next_tag()? {
                            Step::Open(child) => {
                                self.markup.clear();
                                children.push((child.name.clone(), self.value(child)?));
                            }
                            _ => return Ok(Some((self.group(children), line))),
                        }
                    }
                }
                Step::Open(tag) => _ = self.attributes(tag),
                Step::End => return Ok(None),
                _ => {}
            }
        }
    }

    /// Those that are not declarations of a namespace.
    fn attributes(&mut self, tag: Tag) -> Members {
        let mut members = Members::new();
        for (name, value) in tag.attributes {
            match name.strip_prefix("xmlns") {
                Some(prefix) if value.contains(GOOGLE) && self.google_prefixes.len() < 10 => {
                    self.google_prefixes
                        .insert(prefix.trim_start_matches(':').to_owned());
                }
                Some(_) => {}
                None => members.push((name, value.into())),
            }
        }
        members
    }

    /// Reads up to the end of the element that `tag` has opened.
    fn value(&mut self, tag: Tag) -> Result<Value, Error> {
        let (file, line) = (self.events.file, self.events.line);
        self.elements += 1 + tag.attributes.len();
        if self.elements > MOST_ELEMENTS {
            return Err(Error::at(
                file,
                line,
                "the row has more than the limit of 100,000 elements",
            )
            .with_hint("check that `rows` names the element of one product"));
        }
        let is_prose = PROSE.contains(&tag.local_name());
        let mut members = self.attributes(tag);
        let (start, attributes, mut has_text) = (self.markup.len(), members.len(), false);
        loop {
            // First, as an element with nothing but attributes ends at once.
            if self.events.position() - self.row_start > limits::ROW_BYTES as u64 {
                return Err(limits::row_too_large(file, line));
            }
            let before = self.markup.len();
            match self.events.next(Some(&mut self.markup))? {
                Step::Text => has_text |= !self.markup[before..].trim().is_empty(),
                Step::Open(child) => {
                    let name = child.name.clone();
                    self.markup.extend(["<", &name, ">"]);
                    let value = self.value(child)?;
                    self.markup.extend(["</", &name, ">"]);
                    members.push((name, value));
                }
                Step::Close | Step::End => break,
            }
            if self.markup.len() > limits::CELL_BYTES {
                return Err(limits::cell_too_large(file, line));
            }
        }
        let has_children = members.len() > attributes;
        if has_text
            || (is_prose
                && has_children
                && !members[..attributes].iter().any(|(name, _)| name == "url"))
        {
            return Ok(self.markup[start..].into());
        }
        // Atom's `<link href="…"/>`, and RSS's `<enclosure url="…"/>`.
        let address = members[..attributes]
            .iter()
            .position(|(name, _)| name == "href" || name == "url");
        Ok(match address {
            Some(place) => members.swap_remove(place).1,
            None if members.iter().all(|(_, value)| value.is_null()) => Value::Null,
            None => self.group(members).into_iter().collect(),
        })
    }

    /// One member for each name. Google's own element overrules a plain one of its name.
    fn group(&self, children: Members) -> Members {
        let mut groups: Vec<(&str, bool, Vec<Value>)> = Vec::new();
        let mut places = HashMap::new();
        let (names, values): (Vec<String>, Vec<Value>) = children.into_iter().unzip();
        for (name, value) in names.iter().zip(values) {
            let (name, is_googles) = match name.split_once(':') {
                Some((prefix, local)) if self.google_prefixes.contains(prefix) => (local, true),
                _ => (name.as_str(), false),
            };
            let place = *places.entry(name).or_insert(groups.len());
            if place == groups.len() {
                groups.push((name, false, Vec::new()));
            }
            let (_, has_googles, values) = &mut groups[place];
            if value.is_null() || (*has_googles && !is_googles) {
                continue;
            }
            if is_googles && !*has_googles {
                (*has_googles, *values) = (true, Vec::new());
            }
            values.push(value);
        }
        let member = |(name, _, mut values): (&str, bool, Vec<Value>)| {
            let is_list = values.len() > 1 || (values.len() == 1 && LISTS.contains(&name));
            (
                name.to_owned(),
                if is_list {
                    values.into()
                } else {
                    values.pop().unwrap_or_default()
                },
            )
        };
        groups.into_iter().map(member).collect()
    }
}

//! The columns and nested values of a catalog, and what their cells look like.

use std::collections::{HashMap, HashSet};

use renderonce_catalog::sample::{Sample, is_amount};
use renderonce_catalog::{Error, quoted};
use serde_json::Value;

use super::roles::{self, Role};

/// Of each column, this many filled cells are looked at.
const MOST_VALUES: usize = 300;
const MOST_NESTED: usize = 200;
const DEEPEST: usize = 7;

/// A column, or a value nested in one.
pub(super) struct Field {
    pub(super) column: usize,
    /// What follows the column in an expression, as in `[0].price`.
    pub(super) steps: String,
    /// The same as a JSON pointer.
    pub(super) pointer: String,
    /// As messages and wishes name it.
    pub(super) label: String,
    pub(super) words: Vec<String>,
    /// Texts and numbers. There is at least one.
    pub(super) values: Vec<Value>,
}

/// How a field came to play a role.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ground {
    Wish,
    Name,
    Cells,
}

impl Ground {
    /// `flag` overrules the choice.
    pub(super) fn explain(self, member: &str, field: &Field, flag: &str) -> String {
        let how = match self {
            Self::Wish => ", as asked".into(),
            Self::Name => String::new(),
            Self::Cells => format!(", judged by its cells alone: `{flag}` names another column"),
        };
        format!("`{member}` comes from {}{how}.", quoted(&field.label))
    }
}

pub(super) struct Fields<'a> {
    sample: &'a Sample,
    pub(super) all: Vec<Field>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(sample: &'a Sample) -> Self {
        let mut all = Vec::new();
        for column in sample.filled() {
            let mut leaves = Leaves::default();
            let filled = (0..sample.height()).filter(|&row| !sample.text(row, column).is_empty());
            for row in filled.take(MOST_VALUES) {
                leaves.add(Default::default(), &sample.value(row, column), 0);
            }
            leaves.merge_singles();
            all.extend(leaves.found.into_iter().map(|((steps, pointer), values)| {
                let label = sample.name(column) + &steps;
                Field {
                    column,
                    steps,
                    pointer,
                    words: roles::words(&label),
                    label,
                    values,
                }
            }));
        }
        Self { sample, all }
    }

    /// The field that a wish names. Of a column with nested values, it is the first that `fits`.
    pub(super) fn wished(
        &self,
        name: &str,
        fits: impl Fn(&Field) -> bool,
    ) -> Result<&Field, Error> {
        let mut nested = self.all.iter().filter(|field| !field.steps.is_empty());
        if let Some(field) = nested.find(|field| field.label.eq_ignore_ascii_case(name)) {
            return Ok(field);
        }
        let column = self.sample.column(name)?;
        let mut own = self.all.iter().filter(|field| field.column == column);
        own.clone()
            .find(|field| fits(field))
            .or_else(|| own.next())
            .ok_or_else(|| {
                Error::new(format!("the column {} is blank", quoted(name)))
                    .with_hint("name one that is filled")
            })
    }

    /// Those whose whole name is listed, in the list's order.
    pub(super) fn listed(&self, names: &'static str) -> impl Iterator<Item = &Field> {
        let whole = |column| {
            self.all
                .iter()
                .find(|field| field.column == column && field.steps.is_empty())
        };
        self.sample.named(names).filter_map(whole)
    }

    /// Those that are named for the role: by their whole name, and then by a word if their cells fit.
    pub(super) fn named(&self, role: &Role, fits: impl Fn(&Field) -> bool) -> Vec<&Field> {
        let mut found: Vec<&Field> = self.listed(role.names).collect();
        let is_new = |field: &&Field| found.iter().all(|it| it.label != field.label);
        let mut worded: Vec<&Field> = self.all.iter().filter(is_new).collect();
        worded.retain(|field| field.has(role.words) && !field.has(role.unless) && fits(field));
        worded.sort_by_key(|field| {
            (
                field.number() > Some(1),
                !field.has("en english"),
                field.has_word("sku"),
                field.words.len(),
            )
        });
        found.append(&mut worded);
        found
    }

    /// The field's value, or the first of them where a row may have several.
    pub(super) fn first(&self, field: &Field, owner: &str) -> String {
        let all = field.all_values(self.sample, owner);
        let listed = format!("{}[0]", field.label);
        match field.steps.ends_with("[0]") || self.all.iter().any(|it| it.label == listed) {
            true => format!("({all} if {all} is string else {all}[0])"),
            false => all,
        }
    }

    /// The other values of the object that holds `field`, or for a column the other columns.
    pub(super) fn beside<'f>(&'f self, field: &'f Field) -> impl Iterator<Item = &'f Field> {
        let place = |it: &'f Field| Some((it.column, it.pointer.rsplit_once('/')?.0));
        self.all
            .iter()
            .filter(move |it| it.label != field.label && place(it) == place(field))
    }
}

impl Field {
    /// `owner` is `row` or `parent`.
    pub(super) fn expression(&self, sample: &Sample, owner: &str) -> String {
        sample.expression_of(owner, self.column) + &self.steps
    }

    /// The same without a last `[0]`. A row may have one value or a list, if not today then in the
    /// next export.
    pub(super) fn all_values(&self, sample: &Sample, owner: &str) -> String {
        sample.expression_of(owner, self.column)
            + self.steps.strip_suffix("[0]").unwrap_or(&self.steps)
    }

    /// Whether its name has one of these words, or a long one as a part of a word.
    pub(super) fn has(&self, list: &str) -> bool {
        roles::rank(list, &self.words).is_some()
    }

    /// Whether its name has one of these words as a whole.
    pub(super) fn has_word(&self, list: &str) -> bool {
        list.split_whitespace()
            .any(|known| self.words.iter().any(|word| word == known))
    }

    /// The last number in its name.
    pub(super) fn number(&self) -> Option<u32> {
        self.words.iter().rev().find_map(|word| word.parse().ok())
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.values.iter().map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        })
    }

    pub(super) fn mostly(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.texts().filter(|text| holds(text)).count() * 2 > self.values.len()
    }

    pub(super) fn distinct(&self) -> usize {
        self.texts().collect::<HashSet<_>>().len()
    }

    pub(super) fn is_numeric(&self) -> bool {
        self.mostly(is_amount)
    }
}

/// A nested value's steps, and its JSON pointer.
type Place = (String, String);

/// The plain values within a column's cells, by their places. Of a list, only the first element counts.
#[derive(Default)]
struct Leaves {
    found: Vec<(Place, Vec<Value>)>,
    indexes: HashMap<Place, usize>,
}

impl Leaves {
    /// `offers[0].price` also finds the price of a row that has one offer and no list.
    fn merge_singles(&mut self) {
        let singular = |steps: &str| steps.replace("[0].", ".");
        let lists = self.found.iter().map(|it| it.0.0.clone());
        let lists: Vec<String> = lists.filter(|it| singular(it) != *it).collect();
        for list in lists {
            let singles = self.found.extract_if(.., |it| it.0.0 == singular(&list));
            let values: Vec<Value> = singles.flat_map(|it| it.1).collect();
            if let Some(found) = self.found.iter_mut().find(|it| it.0.0 == list) {
                found.1.extend(values);
            }
        }
    }

    fn add(&mut self, place: Place, value: &Value, depth: usize) {
        let (steps, pointer) = &place;
        match value {
            Value::Array(_) | Value::Object(_) if depth == DEEPEST => {}
            Value::Array(elements) => {
                if let Some(first) = elements.first() {
                    self.add(
                        (format!("{steps}[0]"), format!("{pointer}/0")),
                        first,
                        depth + 1,
                    );
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    let steps = match is_plain {
                        true => format!("{steps}.{name}"),
                        false => format!("{steps}[{}]", Value::from(name.as_str())),
                    };
                    let name = name.replace('~', "~0").replace('/', "~1");
                    self.add((steps, format!("{pointer}/{name}")), member, depth + 1);
                }
            }
            _ if value.is_null() || value.is_boolean() || value == "" => {}
            plain => {
                if !self.indexes.contains_key(&place) && self.found.len() < MOST_NESTED {
                    self.indexes.insert(place.clone(), self.found.len());
                    self.found.push((place.clone(), Vec::new()));
                }
                if let Some(&index) = self.indexes.get(&place) {
                    self.found[index].1.push(plain.clone());
                }
            }
        }
    }
}

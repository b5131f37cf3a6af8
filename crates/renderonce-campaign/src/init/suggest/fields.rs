//! The columns and nested values of a catalog, and which of them could be a title, a price or a picture.

use std::collections::{HashMap, HashSet};

use renderonce_catalog::Error;
use renderonce_catalog::sample::{Sample, is_amount, is_url};
use serde_json::Value;

use super::roles::{self, DESCRIPTIONS, IMAGE, PRICE, REDUCED, Role, TITLE};

/// Of each column, this many filled cells are looked at.
const MOST_VALUES: usize = 300;
const MOST_NESTED: usize = 200;
const DEEPEST: usize = 5;
/// In characters, on average. Anything longer is a description.
const LONGEST_TITLE: usize = 120;
const PICTURE_ENDINGS: [&str; 6] = [".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif"];

/// A column, or a value nested in one.
pub(super) struct Field {
    pub(super) column: usize,
    /// What follows the column in an expression, as in `[0].price`.
    pub(super) steps: String,
    /// As messages and wishes name it.
    pub(super) label: String,
    words: Vec<String>,
    values: Vec<String>,
}

/// A field that could play a role.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) field: &'a Field,
    /// Whether only its cells suggest it, and not its name.
    pub(super) is_guess: bool,
}

pub(super) struct Fields<'a> {
    sample: &'a Sample,
    all: Vec<Field>,
}

impl<'a> Fields<'a> {
    pub(super) fn of(sample: &'a Sample) -> Self {
        let mut all = Vec::new();
        for column in sample.filled() {
            let mut leaves = Leaves::default();
            let filled = (0..sample.height()).filter(|&row| !sample.text(row, column).is_empty());
            for row in filled.take(MOST_VALUES) {
                leaves.add(String::new(), &sample.value(row, column), 0);
            }
            all.extend(leaves.found.into_iter().map(|(steps, values)| {
                let label = sample.name(column) + &steps;
                Field {
                    column,
                    steps,
                    words: roles::words(&label),
                    label,
                    values,
                }
            }));
        }
        Self { sample, all }
    }

    /// The field that a wish names. `None` for a column in which the sample has nothing.
    pub(super) fn wished(&self, name: &str) -> Result<Option<&Field>, Error> {
        if let Some(nested) = self
            .all
            .iter()
            .find(|field| !field.steps.is_empty() && field.label.eq_ignore_ascii_case(name))
        {
            return Ok(Some(nested));
        }
        let column = self.sample.column(name)?;
        let mut own = self.all.iter().filter(|field| field.column == column);
        Ok(own
            .clone()
            .find(|field| field.has_urls())
            .or_else(|| own.next()))
    }

    /// Those whose whole name is listed, in the list's order.
    fn listed(&self, names: &'static str) -> impl Iterator<Item = &Field> {
        let whole = |column| {
            self.all
                .iter()
                .find(|field| field.column == column && field.steps.is_empty())
        };
        self.sample.named(names).filter_map(whole)
    }

    /// Those that have one of the role's words, and whose cells fit.
    fn worded(&self, role: &Role, fits: impl Fn(&Field) -> bool) -> Vec<&Field> {
        let is_named = |field: &&Field| field.has(role.words) && !field.has(role.unless);
        let mut found: Vec<&Field> = self
            .all
            .iter()
            .filter(is_named)
            .filter(|field| fits(field))
            .collect();
        found.sort_by_key(|field| {
            let is_further = field
                .words
                .iter()
                .any(|word| word.parse::<u32>().is_ok_and(|number| number > 1));
            (
                field.has(REDUCED),
                field.has("additional other thumb small"),
                is_further,
                !field.has("en english"),
                field.words.len(),
            )
        });
        found
    }

    /// The likeliest first.
    pub(super) fn titles(&self) -> Vec<Candidate<'_>> {
        let is_short = |field: &&Field| field.mean_length() <= LONGEST_TITLE;
        let named = self
            .listed(TITLE.names)
            .chain(self.worded(&TITLE, Field::is_wordy));
        let mut guessed: Vec<&Field> = self.all.iter().filter(is_short).collect();
        guessed.retain(|field| {
            field.is_wordy()
                && !field.has(TITLE.unless)
                && !field.has(roles::IDS)
                && !field.is_code()
        });
        guessed.sort_by_key(|field| {
            (
                !field.mostly(|value| value.contains(' ')),
                std::cmp::Reverse(field.distinct()),
            )
        });
        let long = self.listed(DESCRIPTIONS).filter(|field| !is_short(field));
        candidates(
            named.chain(self.listed(DESCRIPTIONS).filter(is_short)),
            guessed.into_iter().chain(long),
        )
    }

    pub(super) fn prices(&self) -> Vec<Candidate<'_>> {
        let has_cents = |value: &str| {
            value
                .rsplit_once(['.', ','])
                .is_some_and(|(_, cents)| cents.len() == 2)
        };
        // `KD12` is a code, though `KD 12` is an amount.
        let has_currency = |value: &str| {
            value.contains(|c: char| !c.is_ascii_alphanumeric() && !".,-+()' ".contains(c))
                || (value.contains(' ') && value.contains(char::is_alphabetic))
        };
        let unnamed = || {
            self.all.iter().filter(|field| {
                field.is_numeric()
                    && !field.has(PRICE.unless)
                    && !field.has("weight height width length rating rate")
            })
        };
        let guessed = unnamed()
            .filter(|field| field.mostly(has_currency))
            .chain(unnamed().filter(|field| field.values.iter().all(|value| has_cents(value))));
        candidates(
            self.listed(PRICE.names)
                .chain(self.worded(&PRICE, Field::is_numeric)),
            guessed,
        )
    }

    /// A reduced price that some row has.
    pub(super) fn sale_price(&self) -> Option<&Field> {
        self.worded(&PRICE, Field::is_numeric)
            .into_iter()
            .find(|field| {
                field.has(REDUCED) && field.values.iter().any(|value| is_above_zero(value))
            })
    }

    /// Only those with URLs, since the service cannot fetch a relative path.
    pub(super) fn pictures(&self) -> Vec<Candidate<'_>> {
        let named = self.listed(IMAGE.names).filter(|field| field.has_urls());
        let is_picture = |value: &str| {
            let value = value.to_lowercase();
            PICTURE_ENDINGS.iter().any(|ending| value.contains(ending))
        };
        let guessed = self.all.iter().filter(|field| {
            field.has_urls() && field.mostly(is_picture) && !field.has(IMAGE.unless)
        });
        candidates(named.chain(self.worded(&IMAGE, Field::has_urls)), guessed)
    }
}

fn candidates<'a>(
    named: impl Iterator<Item = &'a Field>,
    guessed: impl Iterator<Item = &'a Field>,
) -> Vec<Candidate<'a>> {
    let mut seen = HashSet::new();
    let all = named
        .map(|field| (field, false))
        .chain(guessed.map(|field| (field, true)));
    all.filter(|(field, _)| seen.insert(&field.label))
        .map(|(field, is_guess)| Candidate { field, is_guess })
        .collect()
}

impl Field {
    pub(super) fn has(&self, list: &str) -> bool {
        roles::rank(list, &self.words).is_some()
    }

    fn mostly(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.values.iter().filter(|value| holds(value)).count() * 2 > self.values.len()
    }

    fn distinct(&self) -> usize {
        self.values.iter().collect::<HashSet<_>>().len()
    }

    fn mean_length(&self) -> usize {
        self.values
            .iter()
            .map(|value| value.chars().count())
            .sum::<usize>()
            / self.values.len()
    }

    pub(super) fn is_long(&self) -> bool {
        self.mean_length() > LONGEST_TITLE
    }

    fn is_numeric(&self) -> bool {
        self.mostly(is_amount)
    }

    fn is_wordy(&self) -> bool {
        self.mostly(|value| {
            value.contains(char::is_alphabetic) && !is_url(value) && !is_amount(value)
        })
    }

    /// Such as `A-100` or `blue-mug`, or one of a few words that every row repeats.
    fn is_code(&self) -> bool {
        let is_code = |value: &str| {
            value.is_ascii()
                && !value.contains(' ')
                && (value.len() < 3
                    || value.contains(|c: char| c.is_ascii_digit() || "-_/".contains(c)))
        };
        self.mostly(is_code) || self.distinct() * 5 <= self.values.len()
    }

    pub(super) fn has_urls(&self) -> bool {
        self.mostly(|value| {
            !value.contains('<') && is_url(value.trim_start_matches(['[', '"', '\'']))
        })
    }

    pub(super) fn has_zeros(&self) -> bool {
        !self.values.iter().all(|value| is_above_zero(value))
    }
}

fn is_above_zero(amount: &str) -> bool {
    amount.contains(|c: char| matches!(c, '1'..='9'))
}

/// The plain values within a column's cells, by their steps. Of a list, only the first element counts.
#[derive(Default)]
struct Leaves {
    found: Vec<(String, Vec<String>)>,
    places: HashMap<String, usize>,
}

impl Leaves {
    fn add(&mut self, steps: String, value: &Value, depth: usize) {
        match value {
            Value::Array(_) | Value::Object(_) if depth == DEEPEST => {}
            Value::Array(elements) => {
                elements
                    .iter()
                    .take(1)
                    .for_each(|first| self.add(format!("{steps}[0]"), first, depth + 1));
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    let step = if is_plain {
                        format!(".{name}")
                    } else {
                        format!("[{}]", Value::from(name.as_str()))
                    };
                    self.add(format!("{steps}{step}"), member, depth + 1);
                }
            }
            _ if value.is_null() || value.is_boolean() || value == "" => {}
            plain => {
                if !self.places.contains_key(&steps) && self.found.len() < MOST_NESTED {
                    self.places.insert(steps.clone(), self.found.len());
                    self.found.push((steps.clone(), Vec::new()));
                }
                if let Some(&place) = self.places.get(&steps) {
                    self.found[place].1.push(
                        plain
                            .as_str()
                            .map_or_else(|| plain.to_string(), str::to_owned),
                    );
                }
            }
        }
    }
}

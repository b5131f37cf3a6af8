//! The `[matrix]` table: each product becomes one row for each combination of its values.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::error::quoted;
use crate::header::Name;
use crate::{Error, limits};

const LONGEST_NAME: usize = 64;
const LONGEST_VALUE: usize = 200;
const SHORT_VALUES: &str = "a value is part of each id, so make it a short word, and choose the longer text in the item: `{% if matrix.style == 'studio' %}…{% endif %}`";

/// Names, each with its values. The default has no name, and so one combination.
#[derive(Clone, Debug)]
pub struct Matrix {
    names: Vec<String>,
    /// For each name.
    values: Vec<Vec<Value>>,
    /// Each combination's end of an id, and its place in each name's values. They are sorted as
    /// their ids are, so the order in which the values were written changes nothing.
    combinations: Vec<(String, Vec<usize>)>,
}

/// One value for each name of a [`Matrix`].
#[derive(Clone, Copy, Debug)]
pub struct Combination<'a> {
    matrix: &'a Matrix,
    index: usize,
}

impl Default for Matrix {
    fn default() -> Self {
        Self {
            names: Vec::new(),
            values: Vec::new(),
            combinations: vec![Default::default()],
        }
    }
}

impl Matrix {
    /// Checks the table. An error's setting is `matrix` or `matrix.NAME`.
    pub fn new(table: BTreeMap<String, Vec<Value>>) -> Result<Self, Error> {
        let mut matrix = Self::default();
        for (name, values) in table {
            let checked = matrix.check_name(&name).and(check_values(&name, &values));
            checked.map_err(|error| error.with_setting(format!("matrix.{name}")))?;
            if matrix.len() * values.len() > limits::COMBINATIONS {
                return Err(limits::too_many_combinations());
            }
            matrix.add(name, values);
        }
        matrix.combinations.sort();
        Ok(matrix)
    }

    /// The names, sorted. There are none without a `[matrix]` table.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Every combination, in the order of their ids.
    pub fn combinations(&self) -> impl ExactSizeIterator<Item = Combination<'_>> {
        (0..self.len()).map(|index| self.combination(index))
    }

    pub(crate) fn len(&self) -> usize {
        self.combinations.len()
    }

    pub(crate) fn is_set(&self) -> bool {
        !self.names.is_empty()
    }

    pub(crate) fn combination(&self, index: usize) -> Combination<'_> {
        Combination {
            matrix: self,
            index,
        }
    }

    /// The length of the `@lang=` with which every combination's end of an id begins.
    pub(crate) fn opening_bytes(&self) -> usize {
        self.names.first().map_or(0, |name| name.len() + 2)
    }

    /// Whether a product's own id would read as that of a combination.
    pub(crate) fn is_mistakable(&self, product: &str) -> bool {
        let names_a_value =
            |rest: &str| rest.split_once('=').is_some_and(|(name, _)| self.has(name));
        self.is_set() && product.split('@').skip(1).any(names_a_value)
    }

    /// The product and the values that a typed id gives. A value may hold commas, but no `=`.
    pub fn parse_id<'a>(&self, id: &'a str) -> Option<(&'a str, Vec<(&'a str, &'a str)>)> {
        let (product, suffix) = id.rsplit_once('@')?;
        let (mut name, mut rest) = suffix.split_once('=')?;
        let mut values = Vec::new();
        while let Some((before, after)) = rest.split_once('=') {
            let (value, next) = before.rsplit_once(',')?;
            values.push((name, value.trim()));
            (name, rest) = (next.trim(), after);
        }
        values.push((name, rest.trim()));
        values
            .iter()
            .all(|(name, _)| self.has(name))
            .then_some((product, values))
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known == name)
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        let is_a_word = name.len() <= LONGEST_NAME
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_a_word {
            return Err(
                Error::new(format!("{} cannot be a name in [matrix]", quoted(name))).with_hint(
                    "write a letter and then up to 63 letters, digits or `_`, as in aspect_ratio",
                ),
            );
        }
        // Their columns in a results sheet could not be told apart.
        let known: Vec<Name> = self.names.iter().map(|name| Name::new(name)).collect();
        match Name::new(name).among(&known).first() {
            Some(&twin) => Err(Error::new(format!(
                "[matrix] has both `{}` and `{name}`",
                self.names[twin]
            ))
            .with_hint("rename one of them")),
            None => Ok(()),
        }
    }

    fn add(&mut self, name: String, values: Vec<Value>) {
        let sign = if self.is_set() { ',' } else { '@' };
        let mut longer = Vec::new();
        for (suffix, places) in &self.combinations {
            for (place, value) in values.iter().enumerate() {
                let suffix = format!("{suffix}{sign}{name}={}", text(value));
                longer.push((suffix, [places, &[place][..]].concat()));
            }
        }
        self.combinations = longer;
        self.names.push(name);
        self.values.push(values);
    }
}

fn check_values(name: &str, values: &[Value]) -> Result<(), Error> {
    let refuse = |cause: String, cure: &str| {
        Err(Error::new(format!("`matrix.{name:.64}` {cause}")).with_hint(cure))
    };
    if values.is_empty() {
        return refuse(
            "has no value, so no row would be rendered".into(),
            "list its values, as in ratio = [\"1:1\", \"9:16\"], or remove it",
        );
    }
    let mut seen = HashSet::new();
    for value in values {
        let text = text(value);
        let shown = quoted(&text);
        if !(value.is_string() || value.is_number() || value.is_boolean()) {
            return refuse(
                format!("holds {shown}, which is no text, number or boolean"),
                SHORT_VALUES,
            );
        }
        if text.is_empty() || text.trim() != text || text.chars().count() > LONGEST_VALUE {
            return refuse(
                format!(
                    "holds {shown}, which is blank, has a space at an end, or is past {LONGEST_VALUE} characters"
                ),
                SHORT_VALUES,
            );
        }
        if text.contains(|c: char| c == '@' || c == '=' || c.is_control()) {
            return refuse(
                format!("holds {shown}, but a value cannot have `@`, `=` or a line break"),
                SHORT_VALUES,
            );
        }
        if !seen.insert(text) {
            return refuse(format!("holds {shown} twice"), "remove one of the two");
        }
    }
    Ok(())
}

/// A value as it reads in an id, and in a sentence.
pub(crate) fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => renderonce_keys::canonical(other).unwrap_or_default().into(),
    }
}

impl<'a> Combination<'a> {
    /// Each name with its value, sorted by name.
    pub fn values(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let names = self.matrix.names.iter().enumerate();
        names.map(move |(number, name)| (name.as_str(), self.value(number)))
    }

    /// What follows the product in a row's id, as in `@lang=en,ratio=1:1`. Empty without a matrix.
    pub fn suffix(self) -> &'a str {
        &self.matrix.combinations[self.index].0
    }

    /// Its place among [`Matrix::combinations`].
    pub fn index(self) -> usize {
        self.index
    }

    /// The value of the name with this number.
    pub(crate) fn value(self, name: usize) -> &'a Value {
        &self.matrix.values[name][self.matrix.combinations[self.index].1[name]]
    }
}

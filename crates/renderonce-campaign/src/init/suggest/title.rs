//! Choosing the title, and a variant's options.

use std::cmp::Reverse;

use renderonce_catalog::sample::{Sample, is_amount, is_url};
use renderonce_catalog::{Error, quoted};

use super::fields::{Field, Fields, Ground};
use super::layout::{Head, Unit};
use super::roles::{BRANDS, DESCRIPTIONS, ID_WORDS, IDS, MODELS, TITLE};
use super::shops::{Shop, YANDEX};
use super::{Adviser, Suggestion, literal};

/// In characters, on average. Anything longer is a description.
const LONGEST_TITLE: usize = 120;
/// What shops call the one variant of a product that has no options.
const NO_OPTIONS: [&str; 5] = [
    "Default Title",
    "Default",
    "Default variant",
    "Default option value",
    "Regular",
];

pub(super) struct Title {
    /// The column that every product fills. A title that is put together may have none.
    pub(super) column: Option<usize>,
    own: String,
    /// The same of the family's first row.
    parents: Option<String>,
    reason: String,
}

pub(super) fn find(
    sample: &Sample,
    fields: &Fields<'_>,
    shop: Option<&Shop>,
    wish: Option<&str>,
) -> Result<Option<Title>, Error> {
    let whole = |field: &Field, ground: Ground| {
        let shortened = if is_long(field) {
            " | striptags | truncate(120)"
        } else {
            ""
        };
        Title {
            column: Some(field.column),
            own: fields.first(field, "row") + shortened,
            parents: Some(fields.first(field, "parent") + shortened),
            reason: ground.explain("title", field, "--title"),
        }
    };
    if let Some(wish) = wish {
        return Ok(Some(whole(fields.wished(wish, is_wordy)?, Ground::Wish)));
    }
    let named = fields.named(&TITLE, is_wordy).first().copied();
    let is_yandex = shop.is_some_and(|shop| shop.name == YANDEX);
    if let Some(title) = composed(sample, fields, named).filter(|_| named.is_none() || is_yandex) {
        return Ok(Some(title));
    }
    // Price lists call a product's name its description.
    let short = fields
        .all
        .iter()
        .filter(|it| it.has(DESCRIPTIONS) && it.has("short kurz"));
    let named = named.or_else(|| {
        fields
            .listed(DESCRIPTIONS)
            .chain(short)
            .find(|field| !is_prose(field))
    });
    let guesses = fields
        .all
        .iter()
        .filter(|field| is_wordy(field) && !is_prose(field) && !is_code(field));
    let guesses =
        guesses.filter(|field| !field.has(TITLE.unless) && !field.has(IDS) && !field.has(ID_WORDS));
    let guess = guesses.min_by_key(|field| {
        (
            !field.mostly(|text| text.contains(' ')),
            Reverse(field.distinct()),
        )
    });
    let named = named.map(|field| whole(field, Ground::Name));
    Ok(named.or(guess.map(|field| whole(field, Ground::Cells))))
}

/// The kind of product, its brand and its model, for the rows that have no `name`.
fn composed(sample: &Sample, fields: &Fields<'_>, name: Option<&Field>) -> Option<Title> {
    let [kind, brand, model] =
        ["type_prefix", BRANDS, MODELS].map(|names| fields.listed(names).next());
    let parts: Vec<&Field> = kind.into_iter().chain([brand?, model?]).collect();
    let list = |each: &dyn Fn(&Field) -> String| {
        parts
            .iter()
            .map(|&it| each(it))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let joined = format!(
        "[{}] | reject('none') | join(' ')",
        list(&|it| it.expression(sample, "row"))
    );
    let labels = list(&|it| quoted(&it.label));
    let (own, labels) = match name {
        Some(name) => (
            format!("{} | default({joined})", name.expression(sample, "row")),
            format!("{}, or else from {labels}", quoted(&name.label)),
        ),
        None => (joined, labels),
    };
    let mut columns = name.into_iter().chain(model).map(|it| it.column);
    Some(Title {
        column: columns.find(|&it| sample.faults(&[it]).blank == 0),
        own,
        parents: None,
        reason: format!("`title` comes from {labels}."),
    })
}

impl Adviser<'_> {
    pub(super) fn choose_title(
        &self,
        title: Option<Title>,
        unit: Unit,
        suggestion: &mut Suggestion,
    ) {
        let options = self
            .options(&suggestion.source.id)
            .filter(|_| unit == Unit::Variant);
        let Some(Title {
            own,
            parents,
            reason,
            ..
        }) = title
        else {
            suggestion.reasons.push("No column looks like a title, so only the picture tells of the product: `--title` names one.".into());
            return;
        };
        suggestion.reasons.push(reason);
        suggestion.title = Some(
            match parents.filter(|_| unit == Unit::Variant && self.layout.inherits()) {
                // The variant's own title would repeat its options.
                Some(parents) if self.layout.head == Head::OwnRow && options.is_some() => parents,
                Some(parents) => format!("{own} | default({parents})"),
                None => own,
            },
        );
        suggestion.options = options;
    }

    /// The list of a variant's options. `id` may name columns that the layout did not take for such.
    fn options(&self, id: &[String]) -> Option<String> {
        let sample = self.sample;
        let mut columns = self.layout.options.clone();
        if columns.is_empty() && !self.wishes.id.is_empty() {
            columns.extend(id.iter().skip(1).flat_map(|name| sample.column(name)));
            columns.retain(|&column| Some(column) != self.title_column);
        }
        let list = match self.shop.and_then(|shop| shop.options) {
            Some(list) => format!("{list} | default([])"),
            None if columns.is_empty() => return None,
            None => {
                let cell = |&column: &usize| match (0..sample.height())
                    .any(|row| sample.value(row, column).is_array())
                {
                    true => format!("{} | split('|') | join(', ')", sample.expression(column)),
                    false => sample.expression(column),
                };
                let cells: Vec<String> = columns.iter().map(cell).collect();
                let is_used = |word: &&str| {
                    (0..sample.height()).any(|row| sample.text(row, columns[0]) == *word)
                };
                let shopify = self
                    .shop
                    .filter(|shop| shop.has_gallery)
                    .map(|_| NO_OPTIONS[0]);
                let word = NO_OPTIONS
                    .into_iter()
                    .find(is_used)
                    .filter(|_| self.shop.is_some() || self.layout.has_units());
                let rejection = shopify
                    .or(word)
                    .map(|word| format!(" | reject('==', {})", literal(word)));
                format!(
                    "[{}] | reject('none'){}",
                    cells.join(", "),
                    rejection.unwrap_or_default()
                )
            }
        };
        Some(match self.layout.head {
            Head::OwnRow => format!("([] if row == parent else {list})"),
            _ => list,
        })
    }
}

fn is_long(field: &Field) -> bool {
    field
        .texts()
        .map(|text| text.chars().count())
        .sum::<usize>()
        > LONGEST_TITLE * field.values.len()
}

/// Sentences or HTML, or one text that the rows repeat.
fn is_prose(field: &Field) -> bool {
    let is_sentence = |text: &str| text.ends_with(['.', '!', '。']) && text.split(' ').count() > 4;
    is_long(field)
        || field.mostly(|text| is_sentence(text) || text.contains("</") || text.contains('\n'))
        || (field.distinct() == 1 && field.values.len() > 2)
}

fn is_wordy(field: &Field) -> bool {
    field.mostly(|text| text.contains(char::is_alphabetic) && !is_url(text) && !is_amount(text))
}

/// Such as `A-100` or `blue-mug`, or one of a few words that every row repeats.
fn is_code(field: &Field) -> bool {
    let is_code = |text: &str| {
        text.is_ascii()
            && !text.contains(' ')
            && (text.len() < 3 || text.contains(|c: char| c.is_ascii_digit() || "-_/.".contains(c)))
    };
    field.mostly(is_code) || field.distinct() * 5 <= field.values.len()
}

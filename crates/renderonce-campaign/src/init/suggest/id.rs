//! Choosing `id` and `where` so that each product comes once.

use renderonce_catalog::sample::is_misshapen;
use renderonce_catalog::{Error, Invalid, Source, listed, quoted};

use super::fields::Fields;
use super::roles::{self, IDS, OPTIONS, QUANTITIES};
use super::{Adviser, Suggestion};

/// Each try reads the whole file.
const MOST_TRIES: usize = 12;
const MOST_OTHERS: usize = 30;

/// An id to try, and the rows that it is for.
#[derive(Clone, PartialEq)]
struct Choice {
    id: Vec<usize>,
    rows: Kept,
}

#[derive(Clone, Copy, PartialEq)]
enum Kept {
    All,
    /// Those in which this column is filled, or with `false` blank.
    Where(usize, bool),
    /// The first of each id, known by a column in which its rows differ.
    First(usize),
}

impl Adviser<'_> {
    /// Sets `id`, `where` and `parent`, and gives the columns of the id.
    pub(super) fn choose_id(&self, suggestion: &mut Suggestion) -> Result<Vec<usize>, Error> {
        let column = |name: &String| {
            self.sample
                .column(name)
                .map_err(|error| error.with_setting("catalog.id"))
        };
        let told = suggestion
            .source
            .id
            .iter()
            .map(column)
            .collect::<Result<Vec<_>, _>>()?;
        let choices = if told.is_empty() {
            self.choices()
        } else {
            self.choices_for(&told)
        };
        let (mut tried, mut first_fault) = (Vec::new(), None);
        for choice in choices {
            if tried.len() == MOST_TRIES || tried.contains(&choice) {
                continue;
            }
            tried.push(choice.clone());
            let source = self.source_for(&choice, &suggestion.source);
            let catalog = self.read(&source, &[])?;
            // A row that is damaged as a whole is so under every id, and says nothing about this one.
            match catalog
                .invalid()
                .iter()
                .find(|invalid| !is_misshapen(invalid))
            {
                None if !catalog.is_empty() => {
                    (suggestion.source, suggestion.rows) = (source, catalog.len());
                    self.explain(&choice, !told.is_empty(), suggestion);
                    return Ok(choice.id);
                }
                fault => first_fault = first_fault.or(fault.cloned()),
            }
        }
        Err(self.refusal(first_fault.filter(|_| !told.is_empty()), &suggestion.source))
    }

    /// The rows that the shop gives to products, as against their variants and pictures.
    fn own_rows(&self) -> Option<Kept> {
        let (name, is_filled) = self.shop?.only_where?;
        Some(Kept::Where(self.sample.named(name).next()?, is_filled))
    }

    fn usual_ids(&self) -> Vec<usize> {
        let names = [self.shop.map_or("", |shop| shop.ids), IDS];
        names
            .into_iter()
            .flat_map(|names| self.sample.named(names))
            .collect()
    }

    fn choices_for(&self, told: &[usize]) -> Vec<Choice> {
        // In a family's export, a row with no option holds only a further image.
        let has_families = self.shop.is_some_and(|shop| !shop.family.is_empty());
        let variants = told
            .get(1)
            .filter(|_| has_families)
            .map(|&option| Kept::Where(option, true));
        let rows = variants
            .into_iter()
            .chain([Kept::All, Kept::Where(told[0], true)])
            .chain(self.own_rows());
        rows.map(|rows| Choice {
            id: told.to_vec(),
            rows,
        })
        .collect()
    }

    /// From the likeliest to the last resort, and only those that tell the sampled rows apart.
    fn choices(&self) -> Vec<Choice> {
        let (sample, fields, usual) = (self.sample, Fields::of(self.sample), self.usual_ids());
        let title = fields
            .titles()
            .first()
            .filter(|it| !it.is_guess)
            .map(|it| it.field.column);
        let prices: Vec<usize> = fields
            .prices()
            .iter()
            .filter(|it| !it.is_guess)
            .map(|it| it.field.column)
            .collect();
        // An id must outlast a change of price or stock.
        let lasts = |column: &usize| {
            !prices.contains(column) && sample.named(QUANTITIES).all(|other| other != *column)
        };
        let others: Vec<usize> = sample
            .usable()
            .filter(|&column| sample.could_be_id(column))
            .filter(lasts)
            .take(MOST_OTHERS)
            .collect();
        let is_option =
            |&column: &usize| roles::rank(OPTIONS, &roles::words(&sample.name(column))).is_some();
        let titled = title.map(|title| Kept::Where(title, true));

        let mut choices = Vec::new();
        let mut add = |id: &[usize], rows: Option<Kept>| {
            choices.extend(rows.map(|rows| Choice {
                id: id.to_vec(),
                rows,
            }))
        };
        let all = Some(Kept::All);
        let if_filled = |id: usize| sample.is_mostly_filled(id).then_some(Kept::Where(id, true));
        // Rows with an option and no title are a product's variants, whatever ids they have.
        let has_variant_rows = self.shop.is_none()
            && title.is_some_and(|title| {
                let mut options = sample.usable().filter(is_option);
                options.any(|option| sample.is_filled_without(option, title))
            });
        for &id in usual.iter().filter(|_| has_variant_rows) {
            add(&[id], titled);
        }
        for &id in &usual {
            add(&[id], all);
            add(&[id], self.own_rows());
        }
        usual.iter().for_each(|&id| add(&[id], if_filled(id)));
        usual.iter().for_each(|&id| add(&[id], titled));
        for &id in &usual {
            others
                .iter()
                .copied()
                .filter(is_option)
                .for_each(|option| add(&[id, option], all));
            // Rows that differ in neither title nor price are one product's further pictures or categories.
            let are_alike = title.is_some()
                && title
                    .iter()
                    .chain(prices.first())
                    .all(|&column| sample.disagreement(id, column).is_none());
            for other in sample.usable().filter(|_| are_alike).take(MOST_OTHERS) {
                add(&[id], Some(Kept::First(other)));
            }
        }
        for &id in &usual {
            others.iter().for_each(|&other| add(&[id, other], all));
        }
        others.iter().for_each(|&id| add(&[id], all));
        others
            .iter()
            .for_each(|&id| add(&[id], if_filled(id).filter(|_| Some(id) != title)));
        others.iter().for_each(|&id| add(&[id], titled));
        let unnamed = (0..sample.width()).filter(|&column| sample.is_unnamed(column));
        unnamed
            .filter(|&column| sample.could_be_id(column))
            .for_each(|id| add(&[id], all));
        for (place, &id) in others.iter().enumerate() {
            others[place + 1..]
                .iter()
                .for_each(|&other| add(&[id, other], all));
        }
        choices.retain(|Choice { id, rows }| match *rows {
            Kept::All => sample.is_unique(id, None),
            Kept::Where(column, is_filled) => sample.is_unique(id, Some((column, is_filled))),
            Kept::First(column) => sample.is_unique(&[id[0], column], None),
        });
        choices
    }

    fn source_for(&self, choice: &Choice, source: &Source) -> Source {
        let sample = self.sample;
        let family = self.shop.and_then(|shop| sample.named(shop.family).next());
        let (filter, parent) = match choice.rows {
            Kept::All => (None, family),
            Kept::Where(column, true) => (Some(sample.expression(column)), family),
            Kept::Where(column, false) => {
                (Some(format!("not {}", sample.expression(column))), family)
            }
            Kept::First(column) => {
                let [own, first] =
                    ["row", "parent"].map(|owner| sample.expression_of(owner, column));
                (
                    Some(format!("{own} | default('-') == {first} | default('-')")),
                    Some(choice.id[0]),
                )
            }
        };
        let is_needed =
            |&parent: &usize| choice.id != [parent] || matches!(choice.rows, Kept::First(_));
        let mut source = source.clone();
        source.id = choice
            .id
            .iter()
            .map(|&column| sample.name(column))
            .collect();
        source.filter = filter;
        source.parent = parent.filter(is_needed).map(|parent| sample.name(parent));
        source
    }

    fn explain(&self, choice: &Choice, is_told: bool, suggestion: &mut Suggestion) {
        let name = |column| quoted(&self.sample.name(column));
        let reasons = &mut suggestion.reasons;
        let id = choice
            .id
            .iter()
            .map(|&column| name(column))
            .collect::<Vec<_>>()
            .join(" with ");
        let asked = if is_told { ", as asked" } else { "" };
        reasons.push(format!("The id is {id}{asked}: no two rows share it."));
        if let Some(&usual) = self
            .usual_ids()
            .first()
            .filter(|&&usual| !is_told && choice.id != [usual])
        {
            reasons.push(format!(
                "{} alone will not do: it is blank, repeated or damaged in some rows.",
                name(usual)
            ));
        }
        let left_out = self.sample.whole.rows - suggestion.rows;
        reasons.extend(match choice.rows {
            Kept::All => None,
            Kept::Where(column, is_filled) => {
                let state = if is_filled { "blank" } else { "filled" };
                Some(format!("`where` leaves out the rows in which {} is {state}: {left_out} of them.", name(column)))
            }
            Kept::First(column) => Some(format!(
                "`where` keeps the first row of each id, and leaves out {left_out} with the same title and price: to render those too, add {} to the id.",
                name(column)
            )),
        });
    }

    /// Names the lines that stand in the way.
    fn refusal(&self, told_fault: Option<Invalid>, source: &Source) -> Error {
        let sample = self.sample;
        let (file, names) = (
            sample.header().0,
            sample
                .usable()
                .map(|column| sample.name(column))
                .collect::<Vec<_>>(),
        );
        let repeats = sample
            .whole
            .repeats
            .iter()
            .map(|(line, earlier)| format!("line {line} repeats line {earlier}"));
        let mut cause = repeats.collect::<Vec<_>>().join(", ");
        if cause.is_empty()
            && let Some(id) = self.usual_ids().first().copied().or(sample.usable().next())
        {
            let catalog = self.read(
                &self.source_for(
                    &Choice {
                        id: vec![id],
                        rows: Kept::All,
                    },
                    source,
                ),
                &[],
            );
            if let Some(fault) = catalog
                .as_ref()
                .ok()
                .and_then(|catalog| catalog.invalid().first())
            {
                cause = format!(
                    "with {}, on line {}, {}",
                    quoted(&sample.name(id)),
                    fault.line,
                    fault.message
                );
            }
        }
        let error = match told_fault {
            Some(fault) => Error::at(file, fault.line, fault.message),
            None if cause.is_empty() => Error::new(format!(
                "{file} has no column that could tell its rows apart"
            )),
            None => Error::new(format!(
                "no column of {file}, and no pair of columns, tells all of its rows apart: {cause}"
            )),
        };
        let names = listed(names.iter().map(String::as_str));
        error
            .with_hint(format!(
                "remove repeated rows, or name columns that are unique together, from {names}"
            ))
            .with_setting("catalog.id")
    }
}

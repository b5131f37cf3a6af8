//! Choosing an id and an item for a catalog that has no campaign yet.
//!
//! A sample of the rows proposes; reading the whole file with the proposal decides.

mod layouts;
mod sample;

use std::path::Path;

use self::layouts::{IDS, IMAGES, LAYOUTS, Layout, PRICES, QUANTITIES, TITLES};
use self::sample::Sample;
use crate::error::{listed, quoted};
use crate::header::Name;
use crate::rows::Shape;
use crate::{Catalog, Error, Invalid, Reader, Settings, Source};

/// Each try reads the whole file.
const MOST_TRIES: usize = 12;

/// Settings that fit a catalog.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suggestion {
    /// The `id` setting.
    pub id: Vec<String>,
    /// The `where` setting.
    pub filter: Option<String>,
    /// The `parent` setting.
    pub parent: Option<String>,
    /// The `sheet` setting, for a workbook.
    pub sheet: Option<String>,
    /// Members for the item, each with its template. The first is `title`, and is one `{{ expression }}`.
    pub members: Vec<(String, String)>,
    /// Every column, as an expression names it.
    pub columns: Vec<String>,
    /// How many rows `where` keeps.
    pub rows: usize,
    /// What was chosen and why, one sentence each.
    pub reasons: Vec<String>,
}

/// Looks at a catalog, and suggests settings under which its ids are unique.
///
/// The `id` of `source` is the user's own choice of columns, or empty. The suggestion has been tried on the whole
/// file. It leaves a row invalid only where the row itself is damaged, and its reasons then say so.
pub fn suggest(source: &Source) -> Result<Suggestion, Error> {
    let sample = Sample::take(source)?;
    if let Some(member) = sample.wrapper() {
        let message = format!(
            "{} is one object, with its rows under {}",
            sample.header.file,
            quoted(member)
        );
        return Err(Error::new(message)
            .with_hint("save that array by itself, with nothing wrapped around it"));
    }
    let layout = LAYOUTS.iter().find(|layout| {
        layout
            .marks
            .iter()
            .all(|names| sample.named(names).next().is_some())
    });
    let told = source.id.iter().map(|name| {
        sample
            .header
            .one(&Name::new(name))
            .map_err(|error| error.with_setting("catalog.id"))
    });
    let told = told.collect::<Result<Vec<_>, _>>()?;
    let adviser = Adviser {
        sample: &sample,
        layout,
        source,
    };

    let (choice, mut suggestion) = adviser.choose_id(&told)?;
    let invalid = adviser.choose_members(&choice, &mut suggestion)?;
    if let Some(first) = invalid.first() {
        suggestion.reasons.push(format!(
            "{} of the rows must be mended first; on line {}, {}.",
            invalid.len(),
            first.line,
            first.message
        ));
    }
    Ok(suggestion)
}

fn is_misshapen(invalid: &Invalid) -> bool {
    [Shape::TooWide, Shape::RepeatsHeader]
        .iter()
        .any(|shape| shape.fault() == Some(&invalid.message))
}

/// An id to try, and the rows that it is for.
struct Choice {
    id: Vec<usize>,
    /// A column that must be filled, or with `false` blank.
    only_where: Option<(usize, bool)>,
}

struct Adviser<'a> {
    sample: &'a Sample,
    layout: Option<&'static Layout>,
    source: &'a Source,
}

impl Adviser<'_> {
    fn read(&self, suggestion: &Suggestion) -> Result<Catalog, Error> {
        let source = Source {
            id: suggestion.id.clone(),
            filter: suggestion.filter.clone(),
            parent: suggestion.parent.clone(),
            sheet: suggestion.sheet.clone(),
            ..self.source.clone()
        };
        let item = suggestion.members.iter().cloned().collect();
        Reader::new(Path::new(""), &source, &item, Settings::default())?.read()
    }

    /// From the likeliest to the last resort.
    fn choices(&self, told: &[usize]) -> Vec<Choice> {
        let sample = self.sample;
        let own_rows = self
            .layout
            .and_then(|layout| layout.only_where)
            .and_then(|(name, is_filled)| Some((sample.named(name).next()?, is_filled)));
        let choice = |id: &[usize], only_where| Choice {
            id: id.to_vec(),
            only_where,
        };
        if !told.is_empty() {
            // In a family's export, a row with no option holds only a further image.
            let variants = told
                .get(1)
                .filter(|_| self.layout.is_some_and(|layout| !layout.family.is_empty()));
            let variants = variants.map(|&option| choice(told, Some((option, true))));
            return variants
                .into_iter()
                .chain([
                    choice(told, None),
                    choice(told, Some((told[0], true))),
                    choice(told, own_rows),
                ])
                .collect();
        }
        let usual: Vec<usize> = sample
            .named(self.layout.map_or("", |layout| layout.ids))
            .chain(sample.named(IDS))
            .collect();
        let others: Vec<usize> = sample
            .could_be_ids()
            // An id must outlast a change of price or stock.
            .filter(|column| {
                !sample
                    .named(PRICES)
                    .chain(sample.named(QUANTITIES))
                    .any(|other| other == *column)
            })
            .take(30)
            .collect();
        let mut choices = Vec::new();
        choices.extend(
            usual
                .iter()
                .take(1)
                .flat_map(|&id| [choice(&[id], None), choice(&[id], own_rows)]),
        );
        choices.extend(usual.iter().map(|&id| choice(&[id], None)));
        choices.extend(
            usual
                .iter()
                .filter(|&&id| sample.is_mostly_filled(id))
                .map(|&id| choice(&[id], Some((id, true)))),
        );
        choices.extend(
            usual
                .iter()
                .flat_map(|&id| others.iter().map(move |&other| choice(&[id, other], None))),
        );
        choices.extend(others.iter().map(|&id| choice(&[id], None)));
        choices.extend(
            others
                .iter()
                .filter(|&&id| sample.is_mostly_filled(id))
                .map(|&id| choice(&[id], Some((id, true)))),
        );
        choices.extend(others.iter().enumerate().flat_map(|(i, &id)| {
            others[i + 1..]
                .iter()
                .map(move |&other| choice(&[id, other], None))
        }));
        choices.retain(|choice| sample.is_unique(&choice.id, choice.only_where));
        choices
    }

    fn choose_id(&self, told: &[usize]) -> Result<(Choice, Suggestion), Error> {
        let mut first_fault = None;
        let mut tried = Vec::new();
        for choice in self.choices(told) {
            let mut suggestion = self.draft(&choice);
            if tried.len() == MOST_TRIES || tried.contains(&(choice.id.clone(), choice.only_where))
            {
                continue;
            }
            tried.push((choice.id.clone(), choice.only_where));
            let catalog = self.read(&suggestion)?;
            // A row that is damaged as a whole is so under every id, and says nothing about this one.
            match catalog
                .invalid()
                .iter()
                .find(|invalid| !is_misshapen(invalid))
            {
                None if !catalog.is_empty() => {
                    suggestion.rows = catalog.len();
                    self.explain_id(&choice, told, &mut suggestion);
                    return Ok((choice, suggestion));
                }
                fault => first_fault = first_fault.or(fault.cloned()),
            }
        }
        let file = &self.sample.header.file;
        let error = match first_fault.filter(|_| !told.is_empty()) {
            Some(fault) => Error::at(file, fault.line, fault.message),
            None => Error::new(format!(
                "no column of {file}, and no pair of columns, tells all of its rows apart"
            )),
        };
        let hint = format!(
            "remove repeated rows, or name columns that are unique together, from {}",
            listed(self.sample.names())
        );
        Err(error.with_hint(hint).with_setting("catalog.id"))
    }

    fn draft(&self, choice: &Choice) -> Suggestion {
        let sample = self.sample;
        let family = self
            .layout
            .and_then(|layout| sample.named(layout.family).next());
        Suggestion {
            id: choice
                .id
                .iter()
                .map(|&column| sample.name(column).to_owned())
                .collect(),
            filter: choice.only_where.map(|(column, is_filled)| {
                format!(
                    "{}{}",
                    if is_filled { "" } else { "not " },
                    sample.expression(column)
                )
            }),
            parent: family
                .filter(|&family| choice.id != [family])
                .map(|family| sample.name(family).to_owned()),
            sheet: sample.sheet.clone(),
            members: Vec::new(),
            columns: (0..sample.header.names.len())
                .filter(|&column| sample.is_own(column))
                .map(|column| sample.expression(column))
                .collect(),
            rows: 0,
            reasons: Vec::new(),
        }
    }

    fn explain_id(&self, choice: &Choice, told: &[usize], suggestion: &mut Suggestion) {
        let reasons = &mut suggestion.reasons;
        reasons.extend(
            self.layout
                .map(|layout| format!("The columns are those of a {} export.", layout.name)),
        );
        reasons.extend(
            suggestion
                .sheet
                .as_ref()
                .map(|sheet| format!("The rows are on the sheet {}.", quoted(sheet))),
        );
        if self.sample.header.line > 1 && self.sample.has_header_row {
            reasons.push(format!(
                "The header is on line {}.",
                self.sample.header.line
            ));
        }
        let id = suggestion
            .id
            .iter()
            .map(|name| quoted(name))
            .collect::<Vec<_>>()
            .join(" with ");
        let asked = if told.is_empty() { "" } else { ", as asked" };
        reasons.push(format!("The id is {id}{asked}: no two rows share it."));
        let usual = self
            .sample
            .named(self.layout.map_or(IDS, |layout| layout.ids))
            .next();
        if let Some(usual) = usual.filter(|&usual| told.is_empty() && choice.id != [usual]) {
            reasons.push(format!(
                "{} alone will not do: it is blank, repeated or damaged in some rows.",
                quoted(self.sample.name(usual))
            ));
        }
        if let Some((column, is_filled)) = choice.only_where {
            let (count, state) = (
                self.sample.row_count - suggestion.rows,
                if is_filled { "blank" } else { "filled" },
            );
            reasons.push(format!(
                "`where` leaves out the rows in which {} is {state}: {count} of them.",
                quoted(self.sample.name(column))
            ));
        }
    }

    /// Adds each member in the first form that makes no more rows invalid, and returns those that are.
    fn choose_members(
        &self,
        choice: &Choice,
        suggestion: &mut Suggestion,
    ) -> Result<Vec<Invalid>, Error> {
        let sample = self.sample;
        let owner = if suggestion.parent.is_some() {
            "parent"
        } else {
            "row"
        };
        let id = sample.expression(choice.id[0]);
        let filled = |names| {
            sample
                .named(names)
                .filter(|&column| sample.first_value(column).is_some())
        };
        let title = filled(TITLES)
            .next()
            .or_else(|| sample.first_wordy_column());
        let mut titles: Vec<(usize, String)> = Vec::new();
        if let Some(column) = title {
            let title = sample.expression_of(owner, column);
            titles.extend([
                (column, title.clone()),
                (column, format!("{title} | default({id})")),
            ]);
        }
        titles.extend([
            (choice.id[0], id.clone()),
            (choice.id[0], format!("{id} | default('')")),
        ]);
        let prices = filled(PRICES).take(2).map(|column| {
            (
                column,
                format!("{} | number | optional", sample.expression(column)),
            )
        });
        let images = filled(IMAGES)
            .filter_map(|column| {
                Some((column, format!("{} | optional", sample.first_url(column)?)))
            })
            .take(2);

        let invalid = self.read(suggestion)?.invalid().to_vec();
        for (member, forms) in [
            ("title", titles),
            ("price", prices.collect()),
            ("image_url", images.collect()),
        ] {
            let mut obstacle: Option<(usize, Invalid)> = None;
            for (column, form) in forms {
                suggestion
                    .members
                    .push((member.to_owned(), format!("{{{{ {form} }}}}")));
                let catalog = self.read(suggestion)?;
                let is_new = |found: &&Invalid| {
                    invalid
                        .binary_search_by_key(&found.row, |known| known.row)
                        .is_err()
                };
                let Some(found) = catalog.invalid().iter().find(is_new) else {
                    suggestion.reasons.push(format!(
                        "`{member}` comes from {}.",
                        quoted(sample.name(column))
                    ));
                    obstacle = obstacle.filter(|(passed_over, _)| *passed_over != column);
                    break;
                };
                obstacle.get_or_insert_with(|| (column, found.clone()));
                suggestion.members.pop();
            }
            suggestion.reasons.extend(obstacle.map(|(column, found)| {
                format!(
                    "`{member}` cannot come from {}, because on line {}, {}.",
                    quoted(sample.name(column)),
                    found.line,
                    found.message
                )
            }));
        }
        Ok(invalid)
    }
}

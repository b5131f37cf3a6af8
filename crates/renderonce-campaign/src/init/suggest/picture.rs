//! Choosing the picture.

use renderonce_catalog::sample::{Sample, first_url, names_a_picture};
use renderonce_catalog::{Error, quoted};
use serde_json::Value;

use super::fields::{Field, Fields, Ground};
use super::layout::{Unit, attribute};
use super::reading::take_sample;
use super::roles::{self, IMAGE, LESSER, MAIN, POSITIONS};
use super::{Adviser, Suggestion, blank_rows, gaps, literal, one_or_list};

const VARIANTS: &str = "variant variation";
/// Each try reads the whole file.
const MOST_FALLBACKS: usize = 2;

impl Adviser<'_> {
    pub(super) fn choose_picture(
        &self,
        unit: Unit,
        suggestion: &mut Suggestion,
    ) -> Result<(), Error> {
        // A workbook's links are tried as addresses, but for those of the id and the title.
        let (sample, source) = (self.sample, &mut suggestion.source);
        let links = sample
            .links
            .iter()
            .filter(|&&it| Some(it) != self.title_column);
        let links: Vec<String> = links
            .map(|&it| sample.name(it))
            .filter(|it| !source.id.contains(it))
            .collect();
        source.links = (!links.is_empty()).then(|| links.clone());
        let followed = source
            .links
            .is_some()
            .then(|| take_sample(self.folder, source))
            .transpose()?;
        let followed = followed.as_ref().map(Fields::of);
        let fields = followed.as_ref().unwrap_or(self.fields);

        let named = named(fields);
        let found = match &self.wishes.image {
            Some(wish) => Some((fields.wished(wish, has_urls)?, Ground::Wish)),
            None => (named
                .iter()
                .find(|field| has_urls(field))
                .map(|&field| (field, Ground::Name)))
            .or_else(|| guessed(fields).map(|field| (field, Ground::Cells))),
        };
        let link = found
            .map(|(field, _)| sample.name(field.column))
            .filter(|name| links.contains(name));
        source.links = (!sample.links.is_empty()).then(|| link.iter().cloned().collect());

        let reasons = &mut suggestion.reasons;
        let Some((field, ground)) = found else {
            reasons.push(match named.iter().find(|field| field.mostly(names_a_picture)) {
                Some(field) => format!(
                    "`image_url` is left out, as {} holds paths and no URLs. Put the shop's address before them, as in \
                     \"https://shop.example/media{{{{ {} }}}}\". If they are files in this folder, `--image` uploads them.",
                    quoted(&field.label),
                    field.expression(sample, "row")
                ),
                None => "`image_url` is left out, as no column holds pictures' URLs: `--image` names one, or one of local files.".into(),
            });
            return Ok(());
        };
        if !has_urls(field) {
            suggestion.image = Some(format!("{} | upload", field.expression(sample, "row")));
            reasons.push(format!("`image_url` uploads the files that {} names, which must be in the campaign's folder.", quoted(&field.label)));
            return Ok(());
        }
        let variants = named
            .iter()
            .copied()
            .find(|it| it.has(VARIANTS) && has_urls(it) && it.label != field.label);
        let mut cells = match unit {
            Unit::Variant if ground != Ground::Wish => {
                self.variants_pictures(fields, field, variants)
            }
            Unit::Variant => self.variants_pictures(fields, field, Some(field)),
            Unit::Product => self.products_pictures(fields, field),
        };
        let first_of = |cells: &[String]| format!("{} | first_url", one_or_list(cells));
        let mut catalog = self.read(source, Some(&first_of(&cells)))?;
        // A row without the main picture may have another.
        let others = named
            .iter()
            .filter(|it| ground != Ground::Wish && has_urls(it) && it.label != field.label);
        for other in others
            .filter(|it| !it.has(VARIANTS) && unit == Unit::Product)
            .take(MOST_FALLBACKS)
        {
            let blank = blank_rows(&catalog).count();
            let more = [&cells[..], &[other.all_values(sample, "row")]].concat();
            let tried = (blank > 0)
                .then(|| self.read(source, Some(&first_of(&more))))
                .transpose()?;
            if let Some(tried) = tried.filter(|it| {
                blank_rows(it).count() < blank && it.invalid().len() == catalog.invalid().len()
            }) {
                (cells, catalog) = (more, tried);
            }
        }
        reasons.push(ground.explain("image_url", field, "--image"));
        if let Some(variants) = variants.filter(|_| unit == Unit::Variant && ground != Ground::Wish)
        {
            reasons.push(format!(
                "A variant's own picture, in {}, comes first.",
                quoted(&variants.label)
            ));
        }
        reasons.extend(link.map(|link| {
            format!(
                "`image_url` takes the addresses that the cells of {} link to.",
                quoted(&link)
            )
        }));
        reasons.extend(gaps(&catalog, "picture").filter(|_| suggestion.title.is_some()));
        suggestion.image = Some(first_of(&cells));
        Ok(())
    }

    /// Where to look for a product's picture, in order.
    fn products_pictures(&self, fields: &Fields<'_>, field: &Field) -> Vec<String> {
        let (sample, layout) = (self.sample, &self.layout);
        let mut cells = Vec::from_iter(self.marked_row(field));
        cells.extend(own_pictures(sample, fields, field, "row"));
        cells.extend(
            layout
                .cells(sample, field, "")
                .filter(|_| layout.is_spread(sample, field.column)),
        );
        cells
    }

    /// A variant's own picture is in `variants`, if the file has a column for that. Never is it
    /// given another variant's.
    fn variants_pictures(
        &self,
        fields: &Fields<'_>,
        field: &Field,
        variants: Option<&Field>,
    ) -> Vec<String> {
        let (sample, layout) = (self.sample, &self.layout);
        let has_gallery = self.shop.is_some_and(|shop| shop.has_gallery);
        let own = variants.or((!has_gallery).then_some(field));
        let mut cells = Vec::from_iter(own.map(|it| it.all_values(sample, "row")));
        if layout.has_picture_rows {
            cells.extend(self.marked_row(field));
        }
        if layout.inherits() || has_gallery {
            cells.extend(own_pictures(sample, fields, field, "parent"));
        } else if variants.is_some_and(|it| it.label != field.label) {
            cells.extend(own_pictures(sample, fields, field, "row"));
        }
        cells.extend(
            layout
                .cells(sample, field, "")
                .filter(|_| layout.has_picture_rows),
        );
        cells
    }

    /// The picture on that row of the family which the file marks as the main one.
    fn marked_row(&self, field: &Field) -> Option<String> {
        let sample = self.sample;
        let select = |column: usize| {
            let name = sample.name(column);
            let value = |row| sample.value(row, column);
            let is_out_of_order = |first: &Value| {
                let titled = (0..sample.height()).filter(|&row| {
                    self.title_column
                        .is_some_and(|it| !sample.text(row, it).is_empty())
                });
                self.layout.has_picture_rows || titled.map(value).any(|it| it != "" && it != *first)
            };
            roles::rank(IMAGE.words, &roles::words(&name))?;
            let mark = mark(&name, (0..sample.height()).map(value), is_out_of_order)?;
            Some(format!(
                " | selectattr({}, '==', {mark})",
                attribute(sample, column)?
            ))
        };
        let is_numbered = |&column: &usize| sample.name(column).ends_with(char::is_numeric);
        self.layout.cells(
            sample,
            field,
            &sample
                .usable()
                .filter(|it| !is_numbered(it))
                .find_map(select)?,
        )
    }
}

/// The likeliest first.
fn named<'a>(fields: &'a Fields<'_>) -> Vec<&'a Field> {
    let mut named = fields.named(&IMAGE, |field| {
        has_urls(field) || field.mostly(names_a_picture)
    });
    named.sort_by_key(|field| {
        (
            field.has(VARIANTS),
            field.has(LESSER),
            !field.has_word(MAIN),
        )
    });
    named
}

fn guessed<'a>(fields: &'a Fields<'_>) -> Option<&'a Field> {
    let is_picture =
        |text: &str| !text.contains("</") && first_url(text).is_some() && names_a_picture(text);
    let mut fields = fields
        .all
        .iter()
        .filter(|field| !field.has(IMAGE.unless) && !field.has("description body html"));
    fields.find(|field| field.mostly(is_picture))
}

fn has_urls(field: &Field) -> bool {
    field.texts().any(|text| first_url(&text).is_some())
}

/// The pictures that one row holds, with any that is marked as the main one first.
fn own_pictures(sample: &Sample, fields: &Fields<'_>, field: &Field, owner: &str) -> Vec<String> {
    let mut cells = Vec::from_iter(marked_element(sample, field, owner));
    // As in "Image URL - 2" beside "Image Is Thumbnail - 2".
    let stem = |it: &Field| it.label.trim_end_matches(char::is_numeric).to_owned();
    let further = fields
        .beside(field)
        .filter(|it| it.steps.is_empty() && stem(it) == stem(field));
    for picture in further {
        let is_flag = |it: &&Field| {
            it.has(IMAGE.words)
                && it.number() == picture.number()
                && mark(&it.label, it.values.iter().cloned(), |_| false).is_some()
        };
        cells.extend(fields.beside(field).find(is_flag).map(|flag| {
            format!(
                "{} if {} == true",
                picture.expression(sample, owner),
                flag.expression(sample, owner)
            )
        }));
    }
    cells.push(field.all_values(sample, owner));
    cells
}

/// The picture of that element of a list which is marked as the main one.
fn marked_element(sample: &Sample, field: &Field, owner: &str) -> Option<String> {
    let (steps, inner) = field
        .steps
        .rsplit_once("[0].")
        .filter(|(_, inner)| !inner.contains('['))?;
    let (pointer, _) = field.pointer.rsplit_once("/0/")?;
    let cells: Vec<Value> = (0..sample.height())
        .map(|row| sample.value(row, field.column))
        .collect();
    let lists: Vec<&Vec<Value>> = cells
        .iter()
        .filter_map(|cell| cell.pointer(pointer)?.as_array())
        .collect();
    let elements = || lists.iter().copied().flatten();
    let names = elements()
        .filter_map(Value::as_object)
        .flat_map(|it| it.keys());
    let names: std::collections::BTreeSet<&String> = names.collect();
    let marks = names.into_iter().filter_map(|name| {
        let is_out_of_order = |first: &Value| {
            lists
                .iter()
                .any(|list| list.iter().skip(1).any(|it| it[name] == *first))
        };
        Some((
            name,
            mark(name, elements().map(|it| it[name].clone()), is_out_of_order)?,
        ))
    });
    let (name, mark) = marks.min_by_key(|(_, mark)| mark.starts_with(char::is_numeric))?;
    let list = sample.expression_of(owner, field.column) + steps;
    Some(format!(
        "{list} | selectattr({}, '==', {mark}) | map(attribute={})",
        literal(name),
        literal(inner)
    ))
}

/// The value by which a member of this name marks the main picture, as an expression writes it.
/// The first position is one only if `is_out_of_order` says that it does not always come first.
fn mark(
    name: &str,
    values: impl Iterator<Item = Value>,
    is_out_of_order: impl Fn(&Value) -> bool,
) -> Option<String> {
    let words = roles::words(name);
    let has = |list: &str| {
        list.split_whitespace()
            .any(|known| words.iter().any(|word| word == known))
    };
    let is_one_of =
        |list: &str, text: &str| list.split(' ').any(|word| word.eq_ignore_ascii_case(text));
    let mut values = values;
    if has(POSITIONS) {
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let (least, value) = values
            .filter_map(|it| Some((number(&it)?, it)))
            .min_by_key(|it| it.0)?;
        return is_out_of_order(&value).then(|| least.to_string());
    }
    let is_flag = has(MAIN) || has("thumbnail");
    values.find_map(|value| match &value {
        Value::Bool(true) if is_flag => Some("true".into()),
        Value::Number(_) if is_flag && value == 1 => Some("1".into()),
        Value::String(text) if is_flag && is_one_of("true yes y 1 wahr vrai verdadero", text) => {
            Some("true".into())
        }
        Value::String(text) if has("type role variant kind") && is_one_of(MAIN, text) => {
            Some(literal(text))
        }
        _ => None,
    })
}

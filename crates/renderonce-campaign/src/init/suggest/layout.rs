//! How the rows of a file make up products.
//!
//! A product may have rows for its variants, its pictures and its price rules. Together they are a
//! family. [`find`] fills this model in from a file, and everything else is chosen from the model.

mod find;

use renderonce_catalog::Source;
use renderonce_catalog::sample::Sample;

use super::fields::Field;
use super::literal;

/// What is rendered.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Product,
    Variant,
}

/// What ties a product's rows together.
#[derive(Default, PartialEq)]
pub(super) enum Link {
    #[default]
    None,
    /// They share a value in this column.
    Key(usize),
    /// They stand below a row that has this value in this column, or any for `*`.
    Below(usize, String),
    /// This column names the product's row, by its value in one of those.
    Names(usize, Vec<usize>),
}

/// Where the cells of a product as a whole are, such as its title.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Head {
    /// On each of its rows, as in Google's feeds.
    #[default]
    EveryRow,
    /// On the row of its first variant, as in Shopify's exports.
    FirstVariant,
    /// On a row that is no variant, as in WooCommerce's.
    OwnRow,
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) link: Link,
    pub(super) head: Head,
    /// The condition that keeps one row of each product. `None` keeps every row.
    products: Option<String>,
    /// The condition that keeps each variant, and each product that has none.
    variants: Option<String>,
    /// The columns that tell a product's variants apart.
    pub(super) options: Vec<usize>,
    /// Whether some rows hold only a picture of their product.
    pub(super) has_picture_rows: bool,
    /// Whether rules or surcharges make a variant's price differ from its product's.
    pub(super) has_price_rules: bool,
    /// Conditions that leave out rows of no product, each with what those rows are.
    pub(super) strays: Vec<(String, &'static str)>,
}

impl Layout {
    /// Whether the file could tell products from variants.
    pub(super) fn has_units(&self) -> bool {
        self.products != self.variants
    }

    /// `source` with the family's settings, and a `where` that keeps one row of each `unit`.
    pub(super) fn source(&self, unit: Unit, sample: &Sample, source: &Source) -> Source {
        let own = match unit {
            Unit::Product => &self.products,
            Unit::Variant => &self.variants,
        };
        let conditions: Vec<&String> = own
            .iter()
            .chain(self.strays.iter().map(|it| &it.0))
            .collect();
        let bracketed = |it: &&String| match conditions.len() > 1 && it.contains(" or ") {
            true => format!("({it})"),
            false => it.to_string(),
        };
        let filter = conditions
            .iter()
            .map(bracketed)
            .collect::<Vec<_>>()
            .join(" and ");
        let mut source = source.clone();
        source.filter = (!filter.is_empty()).then_some(filter);
        source.parent = match &self.link {
            Link::None => None,
            Link::Key(column) | Link::Below(column, _) | Link::Names(column, _) => {
                Some(sample.name(*column))
            }
        };
        match &self.link {
            Link::Below(_, mark) => source.parent_when = Some(mark.clone()),
            Link::Names(_, keys) => {
                source.parent_key = keys.iter().map(|&key| sample.name(key)).collect()
            }
            _ => {}
        }
        source
    }

    /// Whether a variant's blank cell means that its product's cell holds for it.
    pub(super) fn inherits(&self) -> bool {
        self.head != Head::EveryRow && self.link != Link::None
    }

    /// The list of a field's cells in all of a product's rows, if there can be several rows.
    /// `selection` is a filter that narrows those rows, or empty.
    pub(super) fn cells(&self, sample: &Sample, field: &Field, selection: &str) -> Option<String> {
        let name = attribute(sample, field.column).filter(|_| field.steps.is_empty())?;
        (self.link != Link::None).then(|| format!("children{selection} | map(attribute={name})"))
    }

    /// Whether a product's first row may lack a cell that another of its rows has.
    pub(super) fn is_spread(&self, sample: &Sample, column: usize) -> bool {
        let is_blank = |row| sample.text(row, column).is_empty();
        match &self.link {
            _ if self.head == Head::OwnRow => true,
            Link::Key(key) => (sample.groups(*key).iter())
                .any(|rows| is_blank(rows[0]) && !rows.iter().all(|&row| is_blank(row))),
            Link::Below(lead, _) => (1..sample.height()).any(|row| {
                let is_lead = |row| !sample.text(row, *lead).is_empty();
                is_lead(row - 1) && is_blank(row - 1) && !is_lead(row) && !is_blank(row)
            }),
            _ => false,
        }
    }
}

/// A column as `map` and `selectattr` name it. To them a dot would be a step into the cell.
pub(super) fn attribute(sample: &Sample, column: usize) -> Option<String> {
    let name = sample.name(column).replace('.', " ");
    let is_found = sample.column(&name).is_ok_and(|found| found == column);
    (is_found && name.parse::<u64>().is_err()).then(|| literal(&name))
}

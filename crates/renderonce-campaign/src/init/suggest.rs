//! Choosing settings and an item for a catalog that has no campaign yet.
//!
//! A sample of the rows proposes; reading the whole file with the proposal decides.

mod fields;
mod id;
mod layout;
mod picture;
mod price;
mod reading;
mod roles;
mod shops;
mod title;

use std::path::Path;

use renderonce_catalog::sample::Sample;
use renderonce_catalog::{Catalog, Error, Reader, Settings, Source};
use serde_json::{Value, json};

use self::fields::Fields;
use self::layout::Layout;
pub use self::roles::title_column;
use self::shops::Shop;
use super::InitOptions;

/// Settings that fit a catalog, and expressions for what its item may hold.
#[derive(Clone, Debug)]
pub(super) struct Suggestion {
    /// The `[catalog]` table.
    pub source: Source,
    pub title: Option<String>,
    /// A list of a variant's options, where variants are rendered.
    pub options: Option<String>,
    pub price: Option<String>,
    pub image: Option<String>,
    /// Every column that holds anything, as an expression names it.
    pub columns: Vec<String>,
    /// What was chosen and why, one sentence each.
    pub reasons: Vec<String>,
}

/// Looks at a catalog, and suggests settings under which each product comes once.
///
/// What `source` sets is the user's own choice, and its `id` may be empty. Its path is relative to
/// `folder`.
pub(super) fn suggest(
    folder: &Path,
    source: &Source,
    wishes: &InitOptions,
) -> Result<Suggestion, Error> {
    let mut suggestion = Suggestion {
        source: source.clone(),
        title: None,
        options: None,
        price: None,
        image: None,
        columns: Vec::new(),
        reasons: Vec::new(),
    };
    let sample = &reading::settle(folder, &mut suggestion)?;
    if sample.whole.rows == 0 {
        return Err(
            Error::new(format!("{} has a header but no rows", sample.header().0))
                .with_hint("export the catalog again"),
        );
    }
    suggestion.columns = sample.filled().map(|it| sample.expression(it)).collect();
    let (shop, fields) = (Shop::of(sample), &Fields::of(sample));
    let title = title::find(sample, fields, shop, wishes.title.as_deref())?;
    let title_column = title.as_ref().and_then(|title| title.column);
    let adviser = Adviser {
        folder,
        sample,
        fields,
        shop,
        layout: Layout::of(sample, shop, title_column),
        title_column,
        wishes,
    };
    let unit = adviser.choose_rows(&mut suggestion)?;
    adviser.choose_title(title, unit, &mut suggestion);
    // A model's prompt holds only the title. The rest is offered in comments, and not explained.
    let of_the_prompt = suggestion.reasons.len();
    adviser.choose_price(unit, &mut suggestion)?;
    adviser.choose_picture(unit, &mut suggestion)?;
    if wishes.model.is_some() {
        suggestion.reasons.truncate(of_the_prompt);
    }
    if suggestion.title.is_none() && suggestion.image.is_none() {
        return Err(adviser.refusal(
            "has no column that looks like a title or a picture",
            "name one with `--title` or `--image`",
        ));
    }
    Ok(suggestion)
}

/// What is known of a catalog before anything is chosen.
struct Adviser<'a> {
    folder: &'a Path,
    sample: &'a Sample,
    fields: &'a Fields<'a>,
    shop: Option<&'static Shop>,
    layout: Layout,
    title_column: Option<usize>,
    wishes: &'a InitOptions,
}

impl Adviser<'_> {
    /// Reads the whole file, with an item that holds the value of `expression` if there is one.
    fn read(&self, source: &Source, expression: Option<&str>) -> Result<Catalog, Error> {
        let item = match expression {
            Some(expression) => json!({"value": format!("{{{{ {expression} | optional }}}}")}),
            None => json!({}),
        };
        Reader::new(self.folder, source, &item, Settings::default())?.read()
    }

    fn refusal(&self, what: &str, cure: &str) -> Error {
        let names: Vec<String> = self
            .sample
            .usable()
            .map(|it| self.sample.name(it))
            .collect();
        let names = renderonce_catalog::listed(names.iter().map(String::as_str));
        Error::new(format!("{} {what}", self.sample.header().0))
            .with_hint(format!("{cure}: its columns are {names}"))
    }
}

/// The lines of a catalog from [`Adviser::read`] on which the expression is blank.
fn blank_rows(catalog: &Catalog) -> impl Iterator<Item = u64> {
    let rows = (0..catalog.len()).map(|row| catalog.row(row));
    rows.filter(|row| row.item() == "{}").map(|row| row.line())
}

/// Tells of the [`blank_rows`].
fn gaps(catalog: &Catalog, what: &str) -> Option<String> {
    let mut rows = blank_rows(catalog);
    let first = rows.next()?;
    Some(match rows.count() {
        0 => format!("The row on line {first} has no {what}, and goes without."),
        more => format!(
            "{} rows have no {what}, and go without. The first is on line {first}.",
            more + 1
        ),
    })
}

/// Text as an expression writes it.
fn literal(text: &str) -> String {
    match text.contains(|c: char| c == '\'' || c == '\\' || c.is_control()) {
        true => Value::from(text).to_string(),
        false => format!("'{text}'"),
    }
}

/// One expression as it is, and several as a list.
fn one_or_list(expressions: &[String]) -> String {
    match expressions {
        [one] => one.clone(),
        several => format!("[{}]", several.join(", ")),
    }
}

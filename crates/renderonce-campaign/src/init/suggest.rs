//! Choosing settings and an item for a catalog that has no campaign yet.
//!
//! A sample of the rows proposes; reading the whole file with the proposal decides.

mod fields;
mod id;
mod members;
mod reading;
mod roles;
mod shops;
#[cfg(test)]
mod tests;

use std::path::Path;

use renderonce_catalog::sample::Sample;
use renderonce_catalog::{Catalog, Error, Reader, Settings, Source};

pub use self::roles::title_column;
use self::shops::Shop;

/// The columns that the user has chosen for the item. A nested value is written `variants[0].price`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wishes<'a> {
    /// The column of the title.
    pub title: Option<&'a str>,
    /// The column of the price.
    pub price: Option<&'a str>,
    /// The column of the picture.
    pub image: Option<&'a str>,
    /// Whether the item will hold only the title, as a model's prompt does. The other members are
    /// then still found, but the reasons and the count of invalid rows leave them out.
    pub is_title_enough: bool,
}

/// Settings that fit a catalog.
#[derive(Clone, Debug)]
pub(super) struct Suggestion {
    /// The `[catalog]` table.
    pub source: Source,
    /// Members for the item, each with its template. The first is `title`, and is one `{{ expression }}`.
    pub members: Vec<(String, String)>,
    /// Every column that holds anything, as an expression names it.
    pub columns: Vec<String>,
    /// How many rows `where` keeps.
    pub rows: usize,
    /// What was chosen and why, one sentence each.
    pub reasons: Vec<String>,
}

/// Looks at a catalog, and suggests settings under which its ids are unique.
///
/// What `source` sets is the user's own choice, and its `id` may be empty. Its path is relative to
/// `folder`. The suggestion has been tried on the whole file. It leaves a row invalid only where
/// the row itself is damaged or a wish requires it, and its reasons then say so.
pub(super) fn suggest(
    folder: &Path,
    source: &Source,
    wishes: Wishes<'_>,
) -> Result<Suggestion, Error> {
    let mut suggestion = Suggestion {
        source: source.clone(),
        members: Vec::new(),
        columns: Vec::new(),
        rows: 0,
        reasons: Vec::new(),
    };
    let sample = reading::settle(folder, &mut suggestion)?;
    let adviser = Adviser {
        folder,
        shop: Shop::of(&sample),
        sample: &sample,
        wishes,
    };
    suggestion.columns = sample
        .filled()
        .map(|column| sample.expression(column))
        .collect();
    let id = adviser.choose_id(&mut suggestion)?;
    let invalid = adviser.choose_members(&id, &mut suggestion)?;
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

struct Adviser<'a> {
    folder: &'a Path,
    sample: &'a Sample,
    shop: Option<&'static Shop>,
    wishes: Wishes<'a>,
}

impl Adviser<'_> {
    fn read(&self, source: &Source, members: &[(String, String)]) -> Result<Catalog, Error> {
        let item = members.iter().cloned().collect();
        Reader::new(self.folder, source, &item, Settings::default())?.read()
    }
}

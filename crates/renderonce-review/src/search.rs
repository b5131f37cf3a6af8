//! Finding rows by their words, for the served page. A page in a file does the same in
//! `page/search.js`, and `checks/review.py` holds both to one table of searches.

use hashbrown::{HashMap, HashSet};
use memchr::memmem::Finder;
use rayon::prelude::*;
use renderonce_catalog::Catalog;
use renderonce_ledger::model::RowIndex;
use renderonce_run::service::target::json;
use serde::Deserialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::index::Index;

/// Which rows the page asks for.
#[derive(Deserialize)]
pub(crate) struct Query {
    /// A row must hold them all.
    pub words: Vec<String>,
    /// The search once more, as the ids that it may be a list of.
    ids: Vec<String>,
    filter: String,
    /// The combinations that pass the matrix's filters. `None` is all.
    combinations: Option<Vec<usize>>,
}

/// Each row's id, title and values, folded.
pub(crate) struct Texts(Vec<String>);

impl Texts {
    pub(crate) fn new(catalog: &Catalog, titles: &[String]) -> Self {
        let text = |(row, title): (usize, &String)| {
            let row = catalog.row(row);
            let mut text = format!("{}\n{title}", row.id());
            push_values(&json(row.item()), &mut text);
            fold(&text)
        };
        Self(titles.par_iter().enumerate().map(text).collect())
    }

    /// In the index's order. `notes` holds what else rows are found by: their errors and reasons.
    pub(crate) fn find(
        &self,
        query: &Query,
        catalog: &Catalog,
        index: &Index,
        notes: &HashMap<RowIndex, String>,
    ) -> Vec<RowIndex> {
        let words: Vec<String> = query.words.iter().map(|word| fold(word)).collect();
        let finders: Vec<Finder<'_>> = words.iter().map(Finder::new).collect();
        let has_words = |row: &RowIndex| {
            let texts = || std::iter::once(&self.0[row.get()]).chain(notes.get(row));
            let holds = |word: &Finder<'_>| texts().any(|it| word.find(it.as_bytes()).is_some());
            finders.iter().all(holds)
        };

        let ids: HashSet<String> = query.ids.iter().map(|id| fold(id)).collect();
        let (mut named, mut known) = (HashSet::new(), HashSet::new());
        for &row in index.order.iter().filter(|_| ids.len() > 1) {
            let own = catalog.row(row.get());
            for id in [own.id(), own.product()] {
                if let Some(id) = ids.get(&fold(id)) {
                    named.insert(row);
                    known.insert(id);
                }
            }
        }
        // Where ids are numbers, `160 x 230` is still a size.
        let is_list =
            known.len() > 1 && (known.len() == ids.len() || !index.order.iter().any(has_words));

        let passes = |row: &RowIndex| {
            let combination = catalog.row(row.get()).combination().index();
            index.of(*row).filters().any(|name| name == query.filter)
                && (query.combinations.as_ref()).is_none_or(|it| it.contains(&combination))
                && (is_list && named.contains(row) || has_words(row))
        };
        index.order.iter().copied().filter(passes).collect()
    }
}

fn push_values(value: &Value, text: &mut String) {
    match value {
        Value::Object(members) => members.values().for_each(|it| push_values(it, text)),
        Value::Array(values) => values.iter().for_each(|it| push_values(it, text)),
        Value::String(own) => text.extend(["\n", own]),
        Value::Null => {}
        other => text.extend(["\n", &other.to_string()]),
    }
}

/// Text as it is compared: with no case, accents or apostrophes, and with the signs that a keyboard
/// has in the place of a typesetter's.
pub(crate) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase().replace(['\'', '`'], "");
    }
    let mut folded = String::with_capacity(text.len());
    // Decomposing would make a space of `´`, which some keyboards give for an apostrophe.
    let letters = text.chars().filter(|&c| c != '´').nfkd();
    for c in letters.flat_map(char::to_lowercase) {
        match c {
            '\'' | '`' | '‘' | '’' | 'ʼ' => {}
            '“' | '”' | '„' => folded.push('"'),
            '\u{2010}'..='\u{2015}' | '−' => folded.push('-'),
            '×' => folded.push('x'),
            'ς' => folded.push('σ'),
            'ß' => folded.push_str("ss"),
            _ if is_combining_mark(c) => {}
            _ => folded.push(c),
        }
    }
    folded
}

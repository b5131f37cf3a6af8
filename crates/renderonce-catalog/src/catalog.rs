//! The rows of a catalog with their items, as the plan needs them.

mod amend;
mod index;
mod part;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use renderonce_keys::Fingerprint;

pub(crate) use self::part::Part;
use crate::{Combination, Matrix, Upload};

/// The rows that `where` keeps, in file order, invalid and waiting ones included.
///
/// With a matrix, each record of the file gives a row for each combination, side by side.
#[derive(Clone, Default)]
pub struct Catalog {
    /// Each row's id, group and text lie side by side in one of these.
    arenas: Vec<Box<str>>,
    entries: Vec<Entry>,
    by_id: Vec<u32>,
    /// The invalid and the waiting rows, sorted by id.
    others_by_id: Vec<u32>,
    products: usize,
    invalid: Vec<Invalid>,
    /// The valid rows that wait, each with its reason.
    held: BTreeMap<usize, String>,
    /// Some row is known by another fingerprint than that of what it sends.
    is_amended: bool,
    /// Sorted by row.
    uploads: Vec<(usize, Vec<Upload>)>,
    /// The numbers of the records that have no row, for joining a second reading to this one.
    left_out: Vec<u32>,
    pub(crate) matrix: Arc<Matrix>,
    pub(crate) columns: Vec<String>,
    pub(crate) sheet: Option<String>,
    pub(crate) notes: Vec<String>,
}

#[derive(Clone)]
struct Entry {
    fingerprint: Fingerprint,
    line: u32,
    arena: u32,
    id_start: u32,
    group_start: u32,
    /// The text is a valid row's item, or a waiting row's reason.
    text_start: u32,
    end: u32,
    combination: u16,
    state: State,
    /// Whether it is the first row of its record.
    is_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Valid,
    Waiting,
    Invalid,
}

/// A row that cannot be rendered as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Invalid {
    /// Its index in the [`Catalog`].
    pub row: usize,
    /// The line of the file, or the row of the sheet, on which it starts.
    pub line: u64,
    /// Its id as far as there is one.
    pub id: String,
    /// The cause and the cure.
    pub message: String,
}

/// One row of a [`Catalog`].
#[derive(Clone, Copy)]
pub struct Row<'a> {
    catalog: &'a Catalog,
    index: usize,
}

impl Catalog {
    /// How many rows `where` keeps.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether `where` keeps no row. A file that has none is an error instead.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The row at `index`, in file order.
    ///
    /// # Panics
    ///
    /// If `index` is not below [`len`](Self::len).
    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        assert!(
            index < self.len(),
            "row {index} of a catalog of {}",
            self.len()
        );
        Row {
            catalog: self,
            index,
        }
    }

    /// The indexes of the valid rows, sorted by the UTF-8 bytes of their ids.
    pub fn by_id(&self) -> &[u32] {
        &self.by_id
    }

    /// How many products have a row. Without a matrix, each row is one.
    pub fn products(&self) -> usize {
        self.products
    }

    /// The campaign's matrix, with its names and combinations.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// How many rows wait, for an upstream or for a photo.
    pub fn waiting(&self) -> usize {
        self.len() - self.by_id.len() - self.invalid.len() + self.held.len()
    }

    /// The names of the file's columns, as they are written.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The invalid rows, in file order.
    pub fn invalid(&self) -> &[Invalid] {
        &self.invalid
    }

    /// The workbook sheet that was read.
    pub fn sheet(&self) -> Option<&str> {
        self.sheet.as_deref()
    }

    /// Anything else that the plan should tell, one sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Where the rows of each record of the file begin, and last where they end.
    pub(crate) fn record_starts(&self) -> Vec<u32> {
        let firsts = (0..self.len()).filter(|&row| self.entries[row].is_first);
        let mut left_out = self.left_out.iter().peekable();
        let mut starts = Vec::new();
        for row in firsts.chain([self.len()]) {
            while left_out.next_if_eq(&&(starts.len() as u32)).is_some() {
                starts.push(row as u32);
            }
            starts.push(row as u32);
        }
        starts
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Catalog")
            .field("rows", &self.len())
            .field("invalid", &self.invalid.len())
            .finish_non_exhaustive()
    }
}

impl<'a> Row<'a> {
    fn entry(self) -> &'a Entry {
        &self.catalog.entries[self.index]
    }

    #[inline]
    fn text(self, start: u32, end: u32) -> &'a str {
        &self.catalog.arenas[self.entry().arena as usize][start as usize..end as usize]
    }

    /// The id. That of an invalid row may be blank or repeated.
    #[inline]
    pub fn id(self) -> &'a str {
        self.text(self.entry().id_start, self.entry().group_start)
    }

    /// The line of the file, or the row of the sheet, on which the row starts, from 1.
    pub fn line(self) -> u64 {
        self.entry().line.into()
    }

    /// The id without its combination: `S001` for `S001@lang=en`. Without a matrix it is the id.
    pub fn product(self) -> &'a str {
        let id = self.id();
        &id[..id.len() - self.combination().suffix().len()]
    }

    /// The row's value for each name of the matrix.
    pub fn combination(self) -> Combination<'a> {
        self.catalog
            .matrix
            .combination(self.entry().combination.into())
    }

    /// Whether the row has an item. One that has none is invalid, or [`waiting`](Self::waiting).
    pub fn is_valid(self) -> bool {
        self.entry().state == State::Valid
    }

    /// Why the row waits, if it does. One that waits for an upstream has no item.
    pub fn waiting(self) -> Option<&'a str> {
        let held = || self.catalog.held.get(&self.index).map(String::as_str);
        self.text_if(State::Waiting).or_else(held)
    }

    /// The item as canonical JSON in its UTF-8 form. Empty for a row that has none.
    #[inline]
    pub fn item(self) -> &'a str {
        self.text_if(State::Valid).unwrap_or_default()
    }

    fn text_if(self, state: State) -> Option<&'a str> {
        let entry = self.entry();
        (entry.state == state).then(|| self.text(entry.text_start, entry.end))
    }

    /// The SHA-256 of the item, unless the row is [filed under](Catalog::file_under) another. All
    /// zeros for a row that has no item.
    pub fn fingerprint(self) -> &'a Fingerprint {
        &self.entry().fingerprint
    }

    /// The value of `group_by`. Empty without one.
    #[inline]
    pub fn group(self) -> &'a str {
        match (self.entry().group_start, self.entry().text_start) {
            // Even an empty slice reads a byte of its arena, which is rarely in the cache.
            (start, end) if start == end => "",
            (start, end) => self.text(start, end),
        }
    }

    /// The local files that the item names, one for each content.
    pub fn uploads(self) -> &'a [Upload] {
        let uploads = &self.catalog.uploads;
        match uploads.binary_search_by_key(&self.index, |(row, _)| *row) {
            Ok(place) if self.is_valid() => &uploads[place].1,
            _ => &[],
        }
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row")
            .field("line", &self.line())
            .field("id", &self.id())
            .field("item", &self.item())
            .finish()
    }
}

fn no_fingerprint() -> Fingerprint {
    Fingerprint::from_bytes([0; 32])
}

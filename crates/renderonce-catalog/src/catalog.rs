//! The rows of a catalog with their items, as the plan needs them.

use std::fmt;

use renderonce_keys::Fingerprint;

use crate::Upload;
use crate::error::{lines, quoted};
use crate::workers;

/// The rows that `where` keeps, in file order, invalid ones included.
#[derive(Default)]
pub struct Catalog {
    /// Each row's id, group and item lie side by side in one of these.
    arenas: Vec<Box<str>>,
    entries: Vec<Entry>,
    by_id: Vec<u32>,
    invalid: Vec<Invalid>,
    /// Sorted by row.
    uploads: Vec<(usize, Vec<Upload>)>,
    pub(crate) sheet: Option<String>,
    pub(crate) notes: Vec<String>,
}

struct Entry {
    fingerprint: Fingerprint,
    line: u32,
    arena: u32,
    id_start: u32,
    group_start: u32,
    item_start: u32,
    /// An item is never empty, so a row is invalid when this equals `item_start`.
    end: u32,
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

    /// The index of the valid row with this id.
    pub fn find(&self, id: &str) -> Option<usize> {
        let place = self
            .by_id
            .binary_search_by(|&index| self.id(index).cmp(id))
            .ok()?;
        Some(self.by_id[place] as usize)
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

    fn id(&self, index: u32) -> &str {
        self.row(index as usize).id()
    }

    pub(crate) fn append(&mut self, part: Part) {
        let (first, arena) = (self.entries.len(), self.arenas.len() as u32);
        self.entries.extend(
            part.entries
                .into_iter()
                .map(|entry| Entry { arena, ..entry }),
        );
        self.invalid
            .extend(part.invalid.into_iter().map(|invalid| Invalid {
                row: first + invalid.row,
                ..invalid
            }));
        self.uploads.extend(
            part.uploads
                .into_iter()
                .map(|(row, uploads)| (first + row, uploads)),
        );
        self.arenas.push(part.text.into_boxed_str());
    }

    /// Sorts by id, and makes every row of a repeated id invalid.
    pub(crate) fn index(&mut self) {
        let named = || {
            (0..self.len() as u32)
                .map(|index| (self.id(index).as_bytes(), index))
                .filter(|(id, _)| !id.is_empty())
        };
        // Ids often share a long start, which would leave nothing to tell them apart inline.
        let shared = named()
            .map(|(id, _)| id)
            .reduce(|start, id| &start[..start.iter().zip(id).take_while(|(a, b)| a == b).count()]);
        let shared = shared.map_or(0, <[u8]>::len);
        let mut keys = Vec::with_capacity(self.len());
        keys.extend(named().map(|(id, index)| SortKey::new(&id[shared..], index)));
        workers::sort(&mut keys);

        let mut repeats = Vec::new();
        for alike in keys
            .chunk_by_mut(|a, b| a.start() == b.start())
            .filter(|alike| alike.len() > 1)
        {
            alike.sort_by_cached_key(|key| self.id(key.index()));
            let same = alike.chunk_by(|a, b| self.id(a.index()) == self.id(b.index()));
            repeats.extend(
                same.filter(|same| same.len() > 1)
                    .flat_map(|same| self.repeats(same)),
            );
        }
        for repeat in &repeats {
            let entry = &mut self.entries[repeat.row];
            (entry.end, entry.fingerprint) = (entry.item_start, no_fingerprint());
        }
        // The sort is stable, so a row that has a fault of its own reports that one.
        self.invalid.append(&mut repeats);
        self.invalid.sort_by_key(|invalid| invalid.row);
        self.invalid.dedup_by_key(|invalid| invalid.row);

        let is_valid =
            |&index: &u32| self.invalid.is_empty() || self.row(index as usize).is_valid();
        self.by_id = keys
            .iter()
            .map(|key| key.index())
            .filter(is_valid)
            .collect();
    }

    fn repeats(&self, same: &[SortKey]) -> impl Iterator<Item = Invalid> {
        let rows = same.iter().map(|key| self.row(key.index() as usize));
        rows.clone().map(move |row| {
            let others = rows.clone().filter(|other| other.index != row.index);
            let lines = lines(others.map(Row::line), same.len() - 1);
            let message = format!(
                "the id {} is repeated on {lines}: name more columns in `id`, or leave rows out with `where`",
                quoted(row.id())
            );
            Invalid { row: row.index, line: row.line(), id: row.id().to_owned(), message }
        })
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

    fn text(self, start: u32, end: u32) -> &'a str {
        &self.catalog.arenas[self.entry().arena as usize][start as usize..end as usize]
    }

    /// The id. That of an invalid row may be blank or repeated.
    pub fn id(self) -> &'a str {
        self.text(self.entry().id_start, self.entry().group_start)
    }

    /// The line of the file, or the row of the sheet, on which the row starts, from 1.
    pub fn line(self) -> u64 {
        self.entry().line.into()
    }

    /// Whether the row has an item.
    pub fn is_valid(self) -> bool {
        self.entry().end > self.entry().item_start
    }

    /// The item as canonical JSON in its UTF-8 form. Empty for an invalid row.
    pub fn item(self) -> &'a str {
        self.text(self.entry().item_start, self.entry().end)
    }

    /// The SHA-256 of the item. All zeros for an invalid row.
    pub fn fingerprint(self) -> &'a Fingerprint {
        &self.entry().fingerprint
    }

    /// The value of `group_by`. Empty without one.
    pub fn group(self) -> &'a str {
        self.text(self.entry().group_start, self.entry().item_start)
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

/// Twelve bytes of an id above its row's index, so that sorting compares integers and follows no pointer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey(u128);

impl SortKey {
    fn new(id: &[u8], index: u32) -> Self {
        let mut bytes = [0; 16];
        let length = id.len().min(12);
        bytes[..length].copy_from_slice(&id[..length]);
        Self(u128::from_be_bytes(bytes) | u128::from(index))
    }

    fn start(self) -> u128 {
        self.0 >> 32
    }

    fn index(self) -> u32 {
        self.0 as u32
    }
}

/// A run of rows that one core has built.
pub(crate) struct Part {
    /// The builder writes a row's id, group and item here, and then closes the row.
    pub(crate) text: String,
    entries: Vec<Entry>,
    invalid: Vec<Invalid>,
    uploads: Vec<(usize, Vec<Upload>)>,
}

impl Part {
    pub(crate) fn new(rows: usize) -> Self {
        Self {
            text: String::new(),
            entries: Vec::with_capacity(rows),
            invalid: Vec::new(),
            uploads: Vec::new(),
        }
    }

    /// Closes a row whose id, group and item start at `starts`.
    pub(crate) fn close_valid(&mut self, line: u64, starts: [usize; 3], uploads: Vec<Upload>) {
        if !uploads.is_empty() {
            self.uploads.push((self.entries.len(), uploads));
        }
        self.close(line, starts, Fingerprint::of(&self.text[starts[2]..]));
    }

    /// Closes a row with its id alone.
    pub(crate) fn close_invalid(&mut self, line: u64, id: std::ops::Range<usize>, message: String) {
        self.text.truncate(id.end);
        self.invalid.push(Invalid {
            row: self.entries.len(),
            line,
            id: self.text[id.clone()].to_owned(),
            message,
        });
        self.close(line, [id.start, id.end, id.end], no_fingerprint());
    }

    // The limits on a file, an item and a batch keep lines and offsets below 2^32.
    fn close(&mut self, line: u64, starts: [usize; 3], fingerprint: Fingerprint) {
        let [id_start, group_start, item_start] = starts.map(|start| start as u32);
        let end = self.text.len() as u32;
        self.entries.push(Entry {
            fingerprint,
            line: line as u32,
            arena: 0,
            id_start,
            group_start,
            item_start,
            end,
        });
    }
}

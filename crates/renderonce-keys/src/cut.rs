//! Cutting rows into chunks.

use std::num::NonZeroUsize;

use crate::sha256::sha256;

/// Where the boundaries between chunks fall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cut {
    /// After every `size` rows. An inserted row moves every later boundary.
    #[default]
    Fixed,
    /// A run of more than `size` rows is cut before the row, other than its
    /// first, whose id has the least SHA-256, and both halves likewise.
    ///
    /// A boundary depends only on the ids within `size` places of it, so an
    /// inserted row changes only its neighbourhood. Chunks average half of `size`.
    Stable,
}

impl Cut {
    /// Cuts rows that are already sorted by the UTF-8 bytes of their id.
    pub fn apply<'a, 'id, T>(
        self,
        sorted: &'a [T],
        size: NonZeroUsize,
        id: impl Fn(&'a T) -> &'id str,
    ) -> Vec<&'a [T]> {
        match self {
            Self::Fixed => sorted.chunks(size.get()).collect(),
            Self::Stable => {
                let hashes: Vec<[u8; 32]> = sorted.iter().map(|row| sha256(&[id(row)])).collect();
                let mut chunks = Vec::new();
                let mut runs = Vec::from_iter((!sorted.is_empty()).then_some(0..sorted.len()));
                while let Some(run) = runs.pop() {
                    let places = run.start + 1..run.end;
                    let too_long = (run.len() > size.get()).then_some(places);
                    match too_long.and_then(|places| places.min_by_key(|&at| &hashes[at])) {
                        Some(at) => runs.extend([at..run.end, run.start..at]),
                        None => chunks.push(&sorted[run]),
                    }
                }
                chunks
            }
        }
    }
}

/// Sorts `rows` by group and id, and cuts each group into chunks of at most `size`.
///
/// `group_and_id` gives both for a row. Without groups, give `""` for every row.
/// Ids must be distinct, or the order of the rows would show in the keys.
///
/// ```
/// use renderonce_keys::{Cut, chunks};
///
/// let mut rows = ["tea-2", "mug-1", "tea-1", "tea-3"];
/// let chunks = chunks(&mut rows, Cut::Fixed, 2.try_into()?, |id| (&id[..3], id));
/// assert_eq!(chunks, [&["mug-1"][..], &["tea-1", "tea-2"], &["tea-3"]]);
/// # Ok::<(), std::num::TryFromIntError>(())
/// ```
pub fn chunks<T>(
    rows: &mut [T],
    cut: Cut,
    size: NonZeroUsize,
    group_and_id: impl Fn(&T) -> (&str, &str),
) -> Vec<&[T]> {
    rows.sort_by(|a, b| group_and_id(a).cmp(&group_and_id(b)));
    rows.chunk_by(|a, b| group_and_id(a).0 == group_and_id(b).0)
        .flat_map(|group| cut.apply(group, size, |row| group_and_id(row).1))
        .collect()
}

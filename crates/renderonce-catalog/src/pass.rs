//! One pass over the records of a catalog, in batches for the cores.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::binding::Binding;
use crate::cleaning::Cleaning;
use crate::rows::{FillDown, Rows};
use crate::table::Shape;
use crate::table::marks::MATRIX_PREFIX;
use crate::table::{Flow, GO_ON, Record, Table};
use crate::{Error, limits, workers};

/// Small enough to stay in a core's cache.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

/// An open catalog, with the campaign's columns found in it.
pub(crate) struct Pass<'a> {
    pub(crate) table: Table<'a>,
    pub(crate) binding: Arc<Binding>,
    pub(crate) cleaning: Cleaning,
}

impl Pass<'_> {
    /// Counting is cheap beside building ten million items only to refuse them.
    pub(crate) fn check_count(&mut self) -> Result<(), Error> {
        let combinations = self.binding.matrix.len() as u64;
        let may_be_too_many = match self.table.estimated_rows {
            Some(rows) => rows * combinations > limits::ROWS / 2,
            None => combinations > 1,
        };
        if may_be_too_many {
            self.scan(|_| GO_ON)
        } else {
            Ok(())
        }
    }

    pub(crate) fn no_rows(&self) -> Error {
        Error::new(format!(
            "{} has a header but no rows",
            self.binding.header.file
        ))
        .with_hint("export the catalog again, or check `first_row`")
    }

    /// Visits each record. Every pass over one file visits the same ones.
    pub(crate) fn scan(&mut self, mut visit: impl FnMut(Record<'_>) -> Flow) -> Result<(), Error> {
        let binding = &self.binding;
        let (mut copies, combinations) = (Copies::new(binding), binding.matrix.len());
        let mut rows = 0;
        self.table.scan(|record| {
            if copies.as_mut().is_some_and(|copies| copies.is_copy(record)) {
                return GO_ON;
            }
            rows += combinations as u64;
            if rows > limits::ROWS {
                return Err(limits::too_many_combined_rows(
                    &binding.header.file,
                    combinations,
                ));
            }
            visit(record)
        })
    }

    /// Streams the cells that `binding` uses through `work`. Families need every row at hand, so
    /// then the batches are ranges of one store.
    pub(crate) fn for_each_batch<R: Send>(
        &mut self,
        binding: &Binding,
        mut inspect: impl FnMut(Record<'_>),
        work: impl Fn(&Arc<Rows>, Range<usize>) -> Result<R, Error> + Sync,
        mut collect: impl FnMut(R) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let batch_rows = BATCH_ROWS.div_ceil(binding.matrix.len());
        let is_small = (self.table.estimated_rows).is_some_and(|rows| rows <= batch_rows as u64);
        let mut produce =
            |submit: &mut dyn FnMut((Arc<Rows>, Range<usize>)) -> Result<(), Error>| {
                let mut submit_all = |rows: Rows| {
                    let (count, rows) = (rows.len(), Arc::new(rows));
                    (0..count).step_by(batch_rows).try_for_each(|start| {
                        submit((Arc::clone(&rows), start..count.min(start + batch_rows)))
                    })
                };
                let mut rows = Rows::new(binding.columns.len(), self.cleaning);
                let mut fill_down = FillDown::new(&binding.fill_down);
                self.scan(|record| {
                    inspect(record);
                    if binding.family.is_none()
                        && (rows.len() == batch_rows || rows.size_bytes() > BATCH_BYTES)
                    {
                        submit_all(rows.take())?;
                    }
                    fill_down.advance(record);
                    let cells = binding
                        .columns
                        .iter()
                        .map(|&column| fill_down.cell(record, column));
                    rows.push(
                        record.line,
                        Shape::of(record, &binding.header, &binding.columns),
                        cells,
                    );
                    GO_ON
                })?;
                if rows.len() == 0 {
                    return Err(self.no_rows());
                }
                if let Some(slot) = binding.family {
                    rows.set_families(&binding.kinship.parents(&rows, slot));
                }
                submit_all(rows)
            };
        // Starting threads would cost a single product far more than its item does.
        if is_small {
            return produce(&mut |(rows, range)| collect(work(&rows, range)?));
        }
        workers::map_in_order(produce, |(rows, range)| work(&rows, range), collect)
    }
}

/// The results sheet of a matrix has a line for each combination, and they stand for one record.
///
/// A line is a copy if an earlier one has the same used cells under another combination. That holds
/// however the sheet is sorted, and a line that was edited alone shows as a repeated id.
struct Copies {
    inputs: Vec<usize>,
    matrix_columns: Vec<usize>,
    /// The combination of the first line with these inputs.
    first: HashMap<[u8; 16], [u8; 16]>,
}

impl Copies {
    fn new(binding: &Binding) -> Option<Self> {
        let names = &binding.header.names;
        let matrix_columns: Vec<usize> = (0..names.len())
            .filter(|&column| names[column].in_expressions().starts_with(MATRIX_PREFIX))
            .collect();
        (binding.header.is_of_results() && !matrix_columns.is_empty()).then(|| Self {
            inputs: binding.inputs().collect(),
            matrix_columns,
            first: HashMap::new(),
        })
    }

    fn is_copy(&mut self, record: Record<'_>) -> bool {
        let digest = |columns: &[usize]| {
            let mut hasher = Sha256::new();
            for &column in columns {
                let text = record.cell(column).text;
                hasher.update(text.len().to_le_bytes());
                hasher.update(text.as_bytes());
            }
            let digest = hasher.finalize();
            std::array::from_fn(|place| digest[place])
        };
        let combination = digest(&self.matrix_columns);
        *self
            .first
            .entry(digest(&self.inputs))
            .or_insert(combination)
            != combination
    }
}

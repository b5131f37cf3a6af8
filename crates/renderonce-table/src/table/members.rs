//! The columns of a file whose rows name their own members, as those of JSON and XML do.

use std::collections::HashMap;

use serde_json::Value;

use super::{Record, RecordBuffer};
use crate::cell::Kind;
use crate::header::{Header, Name};
use crate::{Error, limits};

/// Each name with its number, in the order in which the file first has them.
#[derive(Default)]
pub(super) struct Columns(HashMap<String, usize>);

impl Columns {
    /// The name's number. Just past the limit no name is kept, and `check_count` refuses.
    pub(super) fn add(&mut self, name: &str) -> usize {
        let next = self.0.len();
        self.0.get(name).copied().unwrap_or_else(|| {
            if next <= limits::COLUMNS {
                self.0.insert(name.to_owned(), next);
            }
            next
        })
    }

    pub(super) fn check_count(&self, file: &str, line: u64) -> Result<(), Error> {
        match self.0.len() {
            ..=limits::COLUMNS => Ok(()),
            _ => Err(limits::too_many_columns(file, line)),
        }
    }

    pub(super) fn header(&self, file: &str, line: u64) -> Header {
        let mut names: Vec<_> = self.0.iter().collect();
        names.sort_by_key(|(_, column)| **column);
        let names = names.into_iter().map(|(name, _)| Name::new(name)).collect();
        Header {
            file: file.to_owned(),
            line,
            names,
        }
    }

    pub(super) fn record<'a, 'b>(
        &self,
        members: impl Iterator<Item = (&'a String, &'a Value)>,
        file: &str,
        line: u64,
        buffer: &'b mut RecordBuffer,
    ) -> Result<Record<'b>, Error> {
        buffer.clear();
        let mut canonical = String::new();
        for (name, value) in members {
            let column = self.0.get(name).ok_or_else(|| Error::changed(file))?;
            let (cell, kind) = match value {
                Value::Null => continue,
                Value::String(text) => (text, Kind::Text),
                other => {
                    canonical.clear();
                    renderonce_keys::write_canonical(&mut canonical, other)
                        .map_err(|error| Error::at(file, line, error))?;
                    (&canonical, Kind::Json)
                }
            };
            if cell.len() > limits::CELL_BYTES {
                return Err(limits::cell_too_large(file, line));
            }
            buffer.set(*column, cell, kind);
        }
        Ok(buffer.record(line))
    }
}

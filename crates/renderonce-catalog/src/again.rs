//! `[again]`: what is sent in the place of a row's item after a rejection with a reason.
//!
//! The row's item and its fingerprint stay as they are. Only the ledger knows which rows have
//! reasons, and few do, so these items are built in a second reading.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::item::{Item, Memo};
use crate::reread::Join;
use crate::rows::Rows;
use crate::template::{Compiler, Fault, Given, Place, handle};
use crate::uses::{Uses, Vocabulary};
use crate::{Catalog, Error, Reader, Row, Source, Upload};

/// The table, compiled.
pub(crate) struct Again {
    pub(crate) uses: Uses,
    members: Item,
}

/// A row's item with the members of `[again]` in the place of its own.
#[derive(Clone, Debug)]
pub struct NextItem {
    /// Canonical JSON in its UTF-8 form.
    pub json: String,
    /// The local files that it names, one for each content.
    pub uploads: Vec<Upload>,
}

/// A row's index, and what it sends or why it can send nothing.
type NextOfRow = (usize, Result<NextItem, String>);

impl Again {
    pub(crate) fn compile(
        source: &Source,
        vocabulary: Vocabulary,
        item: &Value,
        table: &Value,
    ) -> Result<Self, Error> {
        let vocabulary = Vocabulary {
            item: item.as_object().map(|it| it.keys().cloned().collect()),
            ..vocabulary
        };
        let mut compiler = Compiler::new(source, vocabulary);
        Ok(Self {
            members: Item::compile(&mut compiler, table, "again")?,
            uses: compiler.finish(),
        })
    }

    fn next_item(&self, row: Row<'_>, place: Place<'_>) -> Result<NextItem, Fault> {
        let mut members = String::new();
        let mut attached = self
            .members
            .write(place, &mut Memo::new(false), &mut members)?;
        let json = replaced(row.item(), &members).map_err(|cause| Fault::Row(cause.to_string()))?;
        for upload in row.uploads().iter().filter(|it| json.contains(&it.sha256)) {
            attached.add(upload.clone());
        }
        Ok(NextItem {
            json,
            uploads: attached.uploads,
        })
    }
}

fn replaced(item: &str, members: &str) -> Result<String, renderonce_keys::Error> {
    /// `input.prompt` replaces that member alone, and leaves the rest of `input`.
    fn replace(old: &mut Value, new: Value) {
        match (old, new) {
            (Value::Object(old), Value::Object(new)) => {
                for (name, member) in new {
                    replace(old.entry(name).or_insert(Value::Null), member);
                }
            }
            (old, new) => *old = new,
        }
    }
    let mut item = renderonce_keys::parse_json(item)?;
    replace(&mut item, renderonce_keys::parse_json(members)?);
    renderonce_keys::canonical(&item)
}

impl Reader {
    /// Whether the campaign has an `[again]` table.
    pub fn has_again(&self) -> bool {
        self.again.is_some()
    }

    /// Reads the file of `catalog` again, and gives each valid row of `reasons` what `[again]` sends
    /// for it, or why it can send nothing. A changed file is an error, as for [`records`](Self::records).
    pub fn next_items(
        &self,
        catalog: &Catalog,
        reasons: &HashMap<usize, Vec<String>>,
    ) -> Result<Vec<NextOfRow>, Error> {
        let Some(again) = self.again.as_ref().filter(|_| !reasons.is_empty()) else {
            return Ok(Vec::new());
        };
        let mut pass = self.open(None)?;
        let binding = self.bind(&pass.binding.header, &again.uses, None)?;
        let join = Join::new(catalog, &self.name);
        let work = |batch: &Arc<Rows>, records: Range<usize>| {
            let (binding, mut items) = (handle(&binding), Vec::new());
            for record in records {
                let place = Place::new(&binding, batch, record);
                for index in join.checked_rows(place)? {
                    let Some(reasons) = reasons.get(&index) else {
                        continue;
                    };
                    let row = catalog.row(index);
                    let given = Arc::new(Given {
                        reasons: reasons.clone(),
                        item: renderonce_keys::parse_json(row.item()).unwrap_or_default(),
                        ..Given::default()
                    });
                    let place = Place {
                        combination: row.combination().index(),
                        given: Some(&given),
                        ..place
                    };
                    match again.next_item(row, place) {
                        Ok(item) => items.push((index, Ok(item))),
                        Err(Fault::Row(cause)) => items.push((index, Err(cause))),
                        Err(Fault::Catalog(error)) => return Err(error),
                    }
                }
            }
            Ok(items)
        };
        let (mut all, mut count) = (Vec::new(), 0);
        pass.for_each_batch(
            &binding,
            |_| count += 1,
            work,
            |items| {
                all.extend(items);
                Ok(())
            },
        )?;
        join.check_count(count).map(|()| all)
    }
}

//! From the used cells of a batch of records to rows with their ids and items.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::binding::Binding;
use crate::catalog::Part;
use crate::cell::{self, Kind};
use crate::item::{Item, Memo};
use crate::rows::Rows;

use crate::table::Shape;
use crate::template::{Attached, Fault, Given, Place, Template, handle};
use crate::uses::Uses;
use crate::{Error, Upstream, UpstreamFile, limits};

/// What a campaign makes of each row, compiled.
pub(crate) struct Recipe {
    pub(crate) uses: Uses,
    pub(crate) filter: Option<Template>,
    pub(crate) group: Option<Template>,
    pub(crate) item: Item,
}

pub(crate) struct Builder<'a> {
    pub(crate) recipe: &'a Recipe,
    pub(crate) binding: &'a Arc<Binding>,
    pub(crate) upstream: Option<&'a dyn Upstream>,
    pub(crate) scale: &'a Scale,
    /// Whether the campaign has not said what to do about a shop's escapes.
    pub(crate) notes_escapes: bool,
}

impl Builder<'_> {
    pub(crate) fn build(&self, rows: &Arc<Rows>, records: Range<usize>) -> Result<Part, Error> {
        let (binding, matrix) = (&handle(self.binding), &self.binding.matrix);
        let mut part = Part::new(records.len() * matrix.len());
        let (mut product, mut memo) = (String::new(), Memo::new(matrix.len() > 1));
        let (mut weighed_bytes, mut unweighed_rows) = (0, 0);
        for row in records {
            let mut record_fault = None;
            for combination in 0..matrix.len() {
                let place = Place {
                    combination,
                    ..Place::new(binding, rows, row)
                };
                let kept = self.keeps(place);
                // The rows that a quote has swallowed might be kept, whatever `where` says of the first.
                if matches!(kept, Ok(false)) && rows.shape(row) != Shape::SwallowsRows {
                    continue;
                }
                let is_first = record_fault.is_none();
                let sound = record_fault.get_or_insert_with(|| {
                    product.clear();
                    memo.clear();

                    if self.notes_escapes {
                        note_escapes(place);
                    }
                    let id = write_id(place, &mut product);
                    check_shape(place).and(id)
                });
                let id = [&product, matrix.combination(combination).suffix()];
                part.open(rows.line(row), id, combination, is_first);
                let built = sound
                    .clone()
                    .and(kept)
                    .and_then(|_| self.write_item(place, &product, &mut memo, &mut part.text));
                match built {
                    Ok(_) if self.scale.is_only_weighing() => {}
                    Ok((
                        start,
                        Attached {
                            waiting: Some(reason),
                            ..
                        },
                    )) => part.close_waiting(start, &reason),
                    Ok((start, attached)) => part.close_valid(start, attached.uploads),
                    Err(Fault::Row(message)) => part.close_invalid(message),
                    Err(Fault::Catalog(error)) => return Err(error),
                }
                unweighed_rows += 1;
                if part.text.len() - weighed_bytes > WEIGHING_BYTES {
                    self.scale
                        .add(part.text.len() - weighed_bytes, unweighed_rows, binding)?;
                    if self.scale.is_only_weighing() {
                        part = Part::default();
                    }
                    (weighed_bytes, unweighed_rows) = (part.text.len(), 0);
                }
            }
            if record_fault.is_none() {
                part.leave_out(rows.number(row));
            }
        }
        self.scale
            .add(part.text.len() - weighed_bytes, unweighed_rows, binding)?;
        Ok(part)
    }

    fn keeps(&self, place: Place<'_>) -> Result<bool, Fault> {
        let filter = self.recipe.filter.as_ref();
        filter.map_or(Ok(true), |filter| filter.is_true(place))
    }

    /// Writes the group and the item, and tells where the item starts.
    fn write_item(
        &self,
        place: Place<'_>,
        product: &str,
        memo: &mut Memo,
        out: &mut String,
    ) -> Result<(usize, Attached), Fault> {
        let Recipe {
            uses, group, item, ..
        } = self.recipe;
        if let Some(group) = group {
            group.write_text(place, out)?;
        }
        let ask = |name: &String| match self.upstream {
            Some(upstream) => upstream.file(name, product, place.matrix()),
            None => UpstreamFile::Waiting(format!("the upstream `{name}` was not read")),
        };
        let names = &uses.upstream;
        let given = (!names.is_empty()).then(|| {
            Arc::new(Given {
                upstream: names.iter().map(ask).collect(),
                ..Given::default()
            })
        });
        let place = Place {
            given: given.as_ref(),
            ..place
        };
        let start = out.len();
        Ok((start, item.write(place, memo, out)?))
    }
}

/// How much a core builds before it tells the [`Scale`].
const WEIGHING_BYTES: usize = 1 << 20;
/// From this many bytes, in rows of this size, a catalog may well be on its way past the limit.
const HEAVY_BYTES: u64 = 256 << 20;
const HEAVY_ROW_BYTES: u64 = 4 << 10;

/// Weighs the items of one reading against the limit on all of them.
///
/// To refuse a catalog must not take the memory that the limit is there to save. So once the items
/// prove heavy they are only weighed, and a catalog that fits after all is read a second time.
#[derive(Default)]
pub(crate) struct Scale {
    is_known_to_fit: bool,
    is_only_weighing: AtomicBool,
    bytes: AtomicU64,
    rows: AtomicU64,
}

impl Scale {
    pub(crate) fn known_to_fit() -> Self {
        Self {
            is_known_to_fit: true,
            ..Self::default()
        }
    }

    pub(crate) fn is_only_weighing(&self) -> bool {
        self.is_only_weighing.load(Relaxed)
    }

    fn add(&self, bytes: usize, rows: u64, binding: &Binding) -> Result<(), Error> {
        let bytes = self.bytes.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        let rows = self.rows.fetch_add(rows, Relaxed) + rows;
        if bytes >= limits::ALL_ITEMS_BYTES {
            return Err(limits::items_too_large(&binding.header.file));
        }
        if !self.is_known_to_fit && bytes > HEAVY_BYTES.max(rows * HEAVY_ROW_BYTES) {
            self.is_only_weighing.store(true, Relaxed);
        }
        Ok(())
    }
}

fn note_escapes(
    Place {
        binding, rows, row, ..
    }: Place<'_>,
) {
    let is_escaped = |&slot: &usize| {
        rows.kind(row, slot) == Kind::Text && cell::looks_escaped(rows.raw(row, slot))
    };
    if rows.may_have_escapes(row)
        && let Some(slot) = (0..binding.named_slots).find(is_escaped)
    {
        binding.escapes.raise( rows.line(row), || {
            format!(
                "{} on line {} holds `\\n` for a line break or `'` before a formula sign, as WooCommerce writes them: set `unescape = true` under [catalog] for the real text, or `false` to send it as it is",
                binding.name(slot),
                rows.line(row)
            )
        });
    }
}

fn check_shape(
    Place {
        binding, rows, row, ..
    }: Place<'_>,
) -> Result<(), Fault> {
    if let Some(fault) = rows.shape(row).fault() {
        return Err(Fault::Row(fault.into()));
    }
    match binding
        .family
        .and_then(|slot| Some((slot, cell::damage(&rows.cell(row, slot).text)?)))
    {
        Some((slot, damage)) => Err(Fault::Row(format!("{} {damage}", binding.name(slot)))),
        None => Ok(()),
    }
}

/// Writes the product's id even when it is at fault, so that the row can still be named.
pub(crate) fn write_id(place: Place<'_>, out: &mut String) -> Result<(), Fault> {
    let Place {
        binding, rows, row, ..
    } = place;
    let start = out.len();
    let (mut end, mut fault) = (start, None);
    for (part, &slot) in binding.id.iter().enumerate() {
        let cell = rows.cell(row, slot);
        let mut text = &*cell.text;
        let mut damage = cell::damage(text);
        if cell.kind == Kind::Json {
            text = text.strip_suffix(".0").unwrap_or(text);
            if text.starts_with(['[', '{']) {
                damage = Some(
                    "holds a list or an object, which cannot be an id: name another column in `id`"
                        .into(),
                );
            }
        }
        if text.contains('\0') {
            damage = Some("holds a NUL character, which an id cannot: remove it".into());
        }
        fault = fault.or(damage.map(|damage| format!("{} {damage}", binding.name(slot))));
        if part > 0 {
            out.push('/');
        }
        out.push_str(text);
        if !cell::trim(text).is_empty() {
            end = out.len();
        }
    }
    out.truncate(end);
    if end - start > limits::CELL_BYTES {
        out.truncate(start);
        return Err(Fault::Catalog(limits::cell_too_large(
            &binding.header.file,
            rows.line(row),
        )));
    }
    if end == start {
        let names: Vec<String> = binding.id.iter().map(|&slot| binding.name(slot)).collect();
        fault = Some(format!(
            "the id is blank: fill in {}, or leave the row out with `where`",
            names.join(" or ")
        ));
    }
    if binding.matrix.is_mistakable(&out[start..]) {
        fault = Some("the id holds `@`, a name of the matrix and `=`, so it reads as a combination's: change the id, or that name".into());
    }
    fault.map_or(Ok(()), |message| Err(Fault::Row(message)))
}

//! The way from a file to a [`Catalog`].

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::binding::Binding;
use crate::catalog::Part;
use crate::cell::{self, Kind};
use crate::header::Name;
use crate::item::Item;
use crate::rows::{FillDown, Rows, Shape};
use crate::sheet::{Export, Role};
use crate::suspects::{self, Ragged};
use crate::table::{GO_ON, Input, Record, Table, Wanted};
use crate::template::{Compiler, Fault, Place, Template, Templates};
use crate::upload::Uploader;
use crate::workers;
use crate::{Catalog, Error, SheetLine, Source, Upload, limits};

/// Small enough to stay in a core's cache, and that a batch of the largest ids, groups and items
/// still fits offsets of 32 bits.
const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 1 << 20;

/// A campaign's way of reading its catalog, with its templates compiled.
pub struct Reader {
    folder: PathBuf,
    source: Source,
    /// The catalog as messages name it.
    name: String,
    wanted: Wanted,
    templates: Templates,
    filter: Option<Template>,
    group: Option<Template>,
    item: Item,
}

impl Reader {
    /// Compiles the templates, and reads nothing yet.
    ///
    /// `folder` is the campaign's folder: paths are relative to it, and uploads must be inside it.
    /// `item` is the `[item]` table, in which every string is a template. `group_by` is an expression.
    pub fn new(
        folder: &Path,
        source: &Source,
        item: &serde_json::Value,
        group_by: Option<&str>,
    ) -> Result<Reader, Error> {
        let id: Vec<Name> = source.id.iter().map(|name| Name::new(name)).collect();
        if id.is_empty() || id.iter().any(Name::is_blank) {
            return Err(Error::new("`id` names no column")
                .with_hint("name the column that tells rows apart, as in `id = \"sku\"`")
                .with_setting("catalog.id"));
        }
        let mut compiler = Compiler::new(source);
        let filter = source
            .filter
            .as_deref()
            .map(|text| compiler.expression("catalog.where", text))
            .transpose()?;
        let group = group_by
            .map(|text| compiler.expression("chunks.group_by", text))
            .transpose()?;
        let item = Item::compile(&mut compiler, item)?;
        let templates = compiler.finish();
        let others = templates
            .uses
            .references
            .iter()
            .map(|reference| reference.name.clone())
            .collect();
        Ok(Self {
            folder: folder.to_owned(),
            source: source.clone(),
            name: source.path.display().to_string(),
            wanted: Wanted { id, others },
            templates,
            filter,
            group,
            item,
        })
    }

    /// Reads the file and builds every row's item.
    pub fn read(&self) -> Result<Catalog, Error> {
        self.read_input(Input::file(
            &self.name,
            &self.folder.join(&self.source.path),
        )?)
    }

    /// The same as [`read`](Self::read), from the bytes of a file.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Catalog, Error> {
        self.read_input(Input::memory(&self.name, bytes)?)
    }

    /// Reads the file again, and visits the header and then each line of its results sheet.
    ///
    /// Written out with a `renderonce_status` column after these, and through [`defuse`](crate::defuse)
    /// if as CSV, they make a catalog that gives the same items. The `renderonce_*` columns of an
    /// earlier export are dropped. Where text alone would lose something, such as the types of a
    /// JSON catalog, the last column is `renderonce_cells`.
    ///
    /// The rows' indexes are those of a [`Catalog`] only if the file has not changed since it was read.
    pub fn sheet<E: From<Error>>(
        &self,
        visit: impl FnMut(SheetLine<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let path = self.folder.join(&self.source.path);
        let (mut table, binding) = self.open(Input::file(&self.name, &path)?)?;
        let export = Export {
            binding: &binding,
            tells_decimal: self.templates.uses.tells_decimal,
        };
        let (mut roles, mut has_marks) = (Vec::new(), false);
        let mut first_rows = Vec::new();
        self.for_each_batch(
            &mut table,
            &binding,
            |record| has_marks = has_marks || export.needs_marks(record),
            |rows, range| {
                let judge = |row| {
                    let is_kept = self
                        .keeps(Place {
                            binding: &binding,
                            rows,
                            row,
                        })
                        .unwrap_or(true);
                    (
                        if is_kept { Role::Kept } else { Role::LeftOut },
                        binding.family.map(|_| rows.family(row)[0] as usize),
                    )
                };
                Ok(range.map(judge).collect::<Vec<_>>())
            },
            |judged| {
                roles.extend(judged.iter().map(|(role, _)| *role));
                first_rows.extend(judged.iter().filter_map(|(_, first)| *first));
                Ok(())
            },
        )?;
        let mut is_needed = vec![false; first_rows.len()];
        for (&first, &role) in first_rows.iter().zip(&roles) {
            is_needed[first] |= role == Role::Kept;
        }
        for (&first, role) in first_rows.iter().zip(&mut roles) {
            if *role == Role::LeftOut && is_needed[first] {
                *role = Role::Relative;
            }
        }
        export.write(&mut table, &roles, has_marks, visit)
    }

    fn open<'a>(&self, input: Input<'a>) -> Result<(Table<'a>, Arc<Binding>), Error> {
        let table = Table::open(input, &self.source, &self.wanted)?;
        let binding = Binding::new(
            &table.header,
            &self.source,
            &self.templates.uses,
            Uploader::new(&self.folder),
        )
        // The column that is missed may be on another sheet.
        .map_err(|error| match (error.hint(), table.notes.first()) {
            (Some(hint), Some(note)) => {
                let hint = format!("{hint}; {note}");
                error.with_hint(hint)
            }
            _ => error,
        })?;
        Ok((table, Arc::new(binding)))
    }

    fn read_input(&self, input: Input<'_>) -> Result<Catalog, Error> {
        let (mut table, binding) = self.open(input)?;
        let mut catalog = Catalog::default();
        let (mut ragged, mut condition) = (Ragged::new(table.header.names.len()), None);
        let build = |rows: &Arc<Rows>, range| self.build(&binding, rows, range);
        self.for_each_batch(
            &mut table,
            &binding,
            |record| ragged.count(record),
            build,
            |(part, note)| {
                catalog.append(part);
                condition = condition.take().or(note);
                Ok(())
            },
        )?;
        catalog.index();
        catalog.sheet = table.sheet;
        catalog.notes = table.notes;
        catalog.notes.extend_from_slice(&self.templates.uses.notes);
        catalog
            .notes
            .extend(ragged.note(&self.name).filter(|_| table.is_delimited));
        catalog.notes.extend(condition);
        if catalog.is_empty() {
            catalog
                .notes
                .push(format!("`where` leaves out every row of {}", self.name));
        }
        Ok(catalog)
    }

    /// Streams the used cells through `work`. Families need every row at hand, so then the
    /// batches are ranges of one store.
    fn for_each_batch<R: Send>(
        &self,
        table: &mut Table<'_>,
        binding: &Binding,
        mut inspect: impl FnMut(Record<'_>),
        work: impl Fn(&Arc<Rows>, Range<usize>) -> Result<R, Error> + Sync,
        collect: impl FnMut(R) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let produce = |submit: &mut dyn FnMut((Arc<Rows>, Range<usize>)) -> Result<(), Error>| {
            let mut submit_all = |rows: Rows| {
                let (count, rows) = (rows.len(), Arc::new(rows));
                (0..count).step_by(BATCH_ROWS).try_for_each(|start| {
                    submit((Arc::clone(&rows), start..count.min(start + BATCH_ROWS)))
                })
            };
            let mut rows = Rows::new(binding.columns.len(), self.source.tidy);
            let mut fill_down = FillDown::new(&binding.fill_down);
            table.scan(|record| {
                inspect(record);
                if binding.family.is_none()
                    && (rows.len() == BATCH_ROWS || rows.size_bytes() > BATCH_BYTES)
                {
                    submit_all(rows.take())?;
                }
                fill_down.advance(record);
                let cells = binding
                    .columns
                    .iter()
                    .map(|&column| fill_down.cell(record, column));
                rows.push(record.line, Shape::of(record, &binding.header), cells);
                GO_ON
            })?;
            if rows.len() == 0 {
                return Err(Error::new(format!(
                    "{} has a header but no rows",
                    binding.header.file
                ))
                .with_hint("export the catalog again, or check `first_row`"));
            }
            if let Some(slot) = binding.family {
                rows.find_families(slot);
            }
            submit_all(rows)
        };
        workers::map_in_order(produce, |(rows, range)| work(&rows, range), collect)
    }

    fn keeps(&self, place: Place<'_>) -> Result<bool, Fault> {
        self.filter
            .as_ref()
            .map_or(Ok(true), |filter| self.templates.is_true(filter, place))
    }

    /// Also gives a note on the first row that `where` may have kept by mistake.
    fn build(
        &self,
        binding: &Arc<Binding>,
        rows: &Arc<Rows>,
        range: Range<usize>,
    ) -> Result<(Part, Option<String>), Error> {
        let (mut part, mut note) = (Part::new(range.len()), None);
        for row in range {
            let (place, line) = (Place { binding, rows, row }, rows.line(row));
            let kept = self.keeps(place);
            if matches!(kept, Ok(false)) {
                continue;
            }
            note =
                note.or_else(|| suspects::false_condition(&self.templates.uses.conditions, place));
            let id_start = part.text.len();
            let id = write_id(place, &mut part.text);
            let id_end = part.text.len();
            let built = check_shape(place)
                .and(id)
                .and(kept)
                .and_then(|_| self.write_item(place, &mut part.text));
            match built {
                Ok((item_start, uploads)) => {
                    part.close_valid(line, [id_start, id_end, item_start], uploads)
                }
                Err(Fault::Row(message)) => part.close_invalid(line, id_start..id_end, message),
                Err(Fault::Limit(error)) => return Err(error),
            }
        }
        Ok((part, note))
    }

    /// Writes the group and the item, and tells where the item starts.
    fn write_item(
        &self,
        place: Place<'_>,
        out: &mut String,
    ) -> Result<(usize, Vec<Upload>), Fault> {
        if let Some(group) = &self.group {
            self.templates.write_text(group, place, out)?;
        }
        let start = out.len();
        Ok((start, self.item.write(&self.templates, place, out)?))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("folder", &self.folder)
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}

fn check_shape(Place { binding, rows, row }: Place<'_>) -> Result<(), Fault> {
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

/// Writes the id even when it is at fault, so that the row can still be named.
fn write_id(place: Place<'_>, out: &mut String) -> Result<(), Fault> {
    let Place { binding, rows, row } = place;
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
        return Err(Fault::Limit(limits::cell_too_large(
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
    fault.map_or(Ok(()), |message| Err(Fault::Row(message)))
}

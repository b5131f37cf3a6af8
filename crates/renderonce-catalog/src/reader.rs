//! The way from a file to a [`Catalog`].

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::again::Again;
use crate::binding::Binding;
use crate::build::{Builder, Recipe, Scale};
use crate::cleaning::Cleaning;
use crate::header::{Header, Name};
use crate::item::Item;
use crate::pass::Pass;
use crate::suspects::Ragged;
use crate::table::{GO_ON, Input, Table, Wanted, marks, memory};
use crate::template::Compiler;
use crate::upload::Uploader;
use crate::uses::{Reference, Uses, Vocabulary};
use crate::{Catalog, Error, Matrix, MemoryRows, Source, Upstream};

/// The settings of a campaign, besides `[catalog]` and `[item]`, that shape its rows.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The campaign's name, by which it knows the results sheets that it has exported.
    pub campaign: String,
    /// The expression `group_by`.
    pub group_by: Option<String>,
    /// The `[matrix]` table. Without one, `matrix` is an ordinary column.
    pub matrix: Matrix,
    /// The names under `[upstream]`. Without any, `upstream` is an ordinary column.
    pub upstream: Vec<String>,
    /// The `[again]` table, whose templates see `reasons` too.
    pub again: Option<Value>,
}

/// What one reading may draw on besides the file.
#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a> {
    /// Finds the upstreams' files. Without it, every row that uses one waits.
    pub upstream: Option<&'a dyn Upstream>,
    /// A file in which the hashes of uploads are remembered from one reading to the next.
    ///
    /// Give each campaign its own. It and its folder are only made if the item uploads something,
    /// and if it cannot be read or written that only costs time. A hash is trusted while the
    /// upload's size, times and inode stay the same, so check the content as it is sent, and
    /// delete this file if it differs.
    pub hashes: Option<&'a Path>,
}

/// A campaign's way of reading its catalog, with its templates compiled. Clones share them.
#[derive(Clone)]
pub struct Reader {
    folder: PathBuf,
    path: PathBuf,
    pub(crate) source: Source,
    /// The catalog as messages name it.
    pub(crate) name: String,
    pub(crate) campaign: String,
    pub(crate) matrix: Arc<Matrix>,
    pub(crate) recipe: Arc<Recipe>,
    pub(crate) again: Option<Arc<Again>>,
    wanted: Arc<Wanted>,
    /// They take the place of the file.
    rows: Option<Arc<MemoryRows>>,
    /// Whether a cell may name a file for `upload`.
    cells_name_files: bool,
}

impl Reader {
    /// Compiles the templates, and reads nothing yet.
    ///
    /// `folder` is the campaign's folder: paths are relative to it, and uploads must be inside it.
    /// `item` is the `[item]` table, in which every string is a template.
    pub fn new(
        folder: &Path,
        source: &Source,
        item: &Value,
        settings: Settings,
    ) -> Result<Reader, Error> {
        let id: Vec<Name> = source.id.iter().map(|name| Name::new(name)).collect();
        if id.is_empty() || id.iter().any(Name::is_blank) {
            return Err(Error::new("`id` names no column")
                .with_hint("name the column that tells rows apart, as in `id = \"sku\"`")
                .with_setting("catalog.id"));
        }
        let matrix = Arc::new(settings.matrix);
        let vocabulary = Vocabulary {
            upstream: settings.upstream,
            ..Vocabulary::new(source, &matrix)
        };
        let again = settings.again.as_ref();
        let again = again.map(|it| Again::compile(source, vocabulary.clone(), item, it));
        let mut compiler = Compiler::new(source, vocabulary);
        let mut expression = |setting, text: &Option<String>| {
            text.as_ref()
                .map(|text| compiler.expression(setting, text))
                .transpose()
        };
        let recipe = Recipe {
            filter: expression("catalog.where", &source.filter)?,
            group: expression("chunks.group_by", &settings.group_by)?,
            item: Item::compile(&mut compiler, item, "item")?,
            uses: compiler.finish(),
        };
        let others = recipe
            .uses
            .references
            .iter()
            .filter_map(|(reference, _)| match reference {
                Reference::Column(name, _) => Some(name.clone()),
                _ => None,
            });
        Ok(Self {
            folder: folder.to_owned(),
            path: folder.join(&source.path),
            source: source.clone(),
            name: source.path.display().to_string(),
            campaign: settings.campaign,
            matrix,
            wanted: Arc::new(Wanted {
                id,
                others: others.collect(),
                roles: Vec::new(),
            }),
            rows: None,
            cells_name_files: true,
            recipe: Arc::new(recipe),
            again: again.transpose()?.map(Arc::new),
        })
    }

    /// A reader of these rows, in the place of the file.
    pub fn with_rows(&self, rows: Arc<MemoryRows>) -> Reader {
        Reader {
            rows: Some(rows),
            name: memory::NAME.into(),
            ..self.clone()
        }
    }

    /// A reader of one product, whose members are its columns. It is a family by itself, and so
    /// is refused if it names a family that the templates would look at.
    ///
    /// A column that the campaign uses must be there, as `null` if it is blank: a webhook that
    /// tells only what has changed must not buy a render that lacks the rest.
    pub fn for_product(&self, product: &Map<String, Value>) -> Result<Reader, Error> {
        let mut rows = MemoryRows::default();
        // `parent` and `fill_down` are about other rows, so their columns need not be there.
        let names: Vec<Name> = product.keys().map(|name| Name::new(name)).collect();
        for name in self.source.parent.iter().chain(&self.source.parent_key) {
            if Name::new(name).among(&names).is_empty() {
                rows.column(name)?;
            }
        }
        let parent = self
            .source
            .parent
            .iter()
            .filter(|_| self.recipe.uses.families);
        for name in parent {
            let mut places = Name::new(name).among(&names).into_iter();
            let is_filled =
                |it: &Value| !matches!(it.to_string().as_str(), "null" | "\"\"" | "0" | "\"0\"");
            if places.any(|at| product.values().nth(at).is_some_and(is_filled)) {
                let message = format!(
                    "the product names a family in `{name}`, whose other rows the campaign needs"
                );
                return Err(Error::new(message).with_hint(
                    "render it in a run, or leave that column blank if it has no other rows",
                ));
            }
        }
        rows.push_object(product)?;
        let mut reader = self.with_rows(Arc::new(rows));
        reader.name = "the product".into();
        reader.source.fill_down.clear();
        Ok(reader)
    }

    /// For rows from someone else: `upload` takes only the files that the campaign itself names.
    /// Any other makes its row invalid, before the disk is looked at.
    pub fn without_uploads(self) -> Reader {
        Reader {
            cells_name_files: false,
            ..self
        }
    }

    /// Whether it has a file, or rows in the place of one.
    pub fn has_rows(&self) -> bool {
        self.rows.is_some() || !self.source.path.as_os_str().is_empty()
    }

    /// The catalog as messages name it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same reader with another `[item]` table, and no groups.
    pub fn with_item(&self, item: &serde_json::Value) -> Result<Reader, Error> {
        let settings = Settings {
            campaign: self.campaign.clone(),
            matrix: Matrix::clone(&self.matrix),
            upstream: self.upstreams().to_vec(),
            ..Settings::default()
        };
        let reader = Self::new(&self.folder, &self.source, item, settings)?;
        Ok(match &self.rows {
            Some(rows) => reader.with_rows(rows.clone()),
            None => reader,
        })
    }

    /// The campaign's matrix.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// The upstreams that the item mentions. No other is ever asked for.
    pub fn upstreams(&self) -> &[String] {
        &self.recipe.uses.upstream
    }

    /// Reads the file and builds every row's item.
    pub fn read(&self) -> Result<Catalog, Error> {
        self.read_with(ReadOptions::default())
    }

    /// The same as [`read`](Self::read), with upstreams or remembered hashes.
    pub fn read_with(&self, options: ReadOptions<'_>) -> Result<Catalog, Error> {
        self.read_pass(self.open(options.hashes)?, options)
    }

    /// The same as [`read`](Self::read), from the bytes of a file.
    pub fn read_bytes(&self, bytes: &[u8]) -> Result<Catalog, Error> {
        let table = self.table(Input::memory(&self.name, bytes)?)?;
        self.read_pass(self.pass(table, None)?, ReadOptions::default())
    }

    /// Whether `file` could stand in the catalog's place: it has the campaign's columns and at
    /// least one row, and reads to its end. No item is built. Messages call it `name`.
    pub fn check(&self, name: &str, file: &Path) -> Result<(), Error> {
        let mut pass = self.pass(self.table(Input::file(name, file)?)?, None)?;
        let mut has_rows = false;
        pass.scan(|_| {
            has_rows = true;
            GO_ON
        })?;
        if has_rows {
            Ok(())
        } else {
            Err(pass.no_rows())
        }
    }

    /// Begins a pass over the rows from memory, or else over the file.
    pub(crate) fn open(&self, hashes: Option<&Path>) -> Result<Pass<'_>, Error> {
        let table = match &self.rows {
            Some(rows) => Table::of_memory(rows, &self.name, &self.source)?,
            None if !self.has_rows() => {
                return Err(Error::new("[catalog] has no `path`")
                    .with_hint("name the catalog's file, as in path = \"catalog.csv\". Only a program that gives the rows needs none")
                    .with_setting("catalog"));
            }
            None => self.table(Input::file(&self.name, &self.path)?)?,
        };
        self.pass(table, hashes)
    }

    fn table<'a>(&self, input: Input<'a>) -> Result<Table<'a>, Error> {
        Table::open(input, &self.source, &self.wanted)
    }

    fn pass<'a>(&self, mut table: Table<'a>, hashes: Option<&Path>) -> Result<Pass<'a>, Error> {
        let mut header = table.header.clone();
        let restored = marks::restore_inputs(&mut header, &self.campaign);
        let binding = self
            .bind(&header, &self.recipe.uses, hashes)
            // The column that is missed may be on another sheet.
            .map_err(|error| match (error.hint(), table.notes.first()) {
                (Some(hint), Some(note)) => {
                    let hint = format!("{hint}; {note}");
                    error.with_hint(hint)
                }
                (Some(hint), None) if self.rows.is_some() => {
                    let hint = format!("{hint}. Give a blank column as null");
                    error.with_hint(hint.replace("?.", "?"))
                }
                _ => error,
            })?;
        table.notes.extend(restored);
        Ok(Pass {
            table,
            binding,
            cleaning: Cleaning::of_file(&self.source, &header),
        })
    }

    pub(crate) fn bind(
        &self,
        header: &Header,
        uses: &Uses,
        hashes: Option<&Path>,
    ) -> Result<Arc<Binding>, Error> {
        let uploader = Uploader::new(&self.folder, hashes, &uses.files, self.cells_name_files);
        Binding::new(header, &self.source, uses, &self.matrix, uploader).map(Arc::new)
    }

    fn read_pass(&self, mut pass: Pass<'_>, options: ReadOptions<'_>) -> Result<Catalog, Error> {
        pass.check_count()?;
        if let Some(again) = &self.again {
            // A misspelt column should not wait for the first rejection to show.
            self.bind(&pass.binding.header, &again.uses, None)?;
        }
        let scale = Scale::default();
        let mut catalog = self.build(&mut pass, options, &scale)?;
        if scale.is_only_weighing() {
            catalog = self.build(&mut pass, options, &Scale::known_to_fit())?;
        }
        pass.binding.uploader.remember();
        catalog.matrix = Arc::clone(&self.matrix);
        catalog.index();

        let Pass { table, binding, .. } = pass;
        let is_named = |column| binding.columns[..binding.named_slots].contains(&column);
        let remarks = table
            .remarks()
            .into_iter()
            .filter(|remark| remark.column.is_none_or(is_named));
        catalog.notes.extend(remarks.map(|remark| remark.note));
        catalog.columns = table
            .header
            .names
            .into_iter()
            .map(|name| name.written)
            .collect();
        catalog.sheet = table.sheet;
        catalog.notes.splice(..0, table.notes);
        catalog.notes.extend(binding.escapes.take());
        catalog.notes.extend(self.unused_names());
        if catalog.is_empty() {
            catalog
                .notes
                .push(format!("`where` leaves out every row of {}", self.name));
        }
        Ok(catalog)
    }

    fn build(
        &self,
        pass: &mut Pass<'_>,
        options: ReadOptions<'_>,
        scale: &Scale,
    ) -> Result<Catalog, Error> {
        let binding = Arc::clone(&pass.binding);
        let builder = Builder {
            recipe: &self.recipe,
            binding: &binding,
            upstream: options.upstream,
            scale,
            notes_escapes: self.source.unescape.is_none() && !pass.cleaning.unescape,
        };
        let (mut catalog, mut ragged) =
            (Catalog::default(), Ragged::new(binding.header.names.len()));
        pass.for_each_batch(
            &binding,
            |record| ragged.count(record),
            |rows, records| builder.build(rows, records),
            |part| {
                match scale.is_only_weighing() {
                    true => catalog = Catalog::default(),
                    false => catalog.append(part),
                }
                Ok(())
            },
        )?;
        catalog
            .notes
            .extend(ragged.note(&self.name).filter(|_| pass.table.is_delimited));
        Ok(catalog)
    }

    fn unused_names(&self) -> impl Iterator<Item = String> {
        let uses = &self.recipe.uses;
        // Any name may choose the upstream's row, and so the file that the item holds.
        let is_used = |number| uses.matrix.contains(&number) || !uses.upstream.is_empty();
        let names = self.matrix.names().iter().enumerate();
        names.filter(move |&(number, _)| !is_used(number)).map(|(_, name)| {
            format!("`matrix.{name}` is unused in the item, so rows that differ only in it share one render")
        })
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("folder", &self.folder)
            .field("path", &self.source.path)
            .finish_non_exhaustive()
    }
}

//! What a running template can see: its row's cells, and its family's.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};
use minijinja::{Environment, Error, State, Value};

use super::family::{FAMILY_ROWS_MIN, Shared};
use super::place::{Attached, Fault, Given, Handle, Place};
use super::value;
use crate::binding::Bound;
use crate::cell::{self, Kind};
use crate::cleaning::Cleaning;
use crate::error::quoted;
use crate::rows::Rows;

use crate::uses::Reach;
use crate::workers::lock;
use crate::{Upload, UpstreamFile};

/// Goes before the names that a template binds, so that they cannot clash with ours.
pub(super) const LOCAL: &str = "local_";
/// Goes before the number of a reference whose value is on its way to `striptags`.
pub(super) const HTML: &str = "_html";

pub(super) struct Scope {
    binding: Handle,
    rows: Arc<Rows>,
    row: usize,
    combination: usize,
    given: Option<Arc<Given>>,
    /// Most runs have nothing to note.
    notes: OnceLock<Box<Notes>>,
}

/// What a run finds besides its value.
#[derive(Default)]
struct Notes {
    /// Noted aside and not raised, because `default` or `select` would swallow an error value.
    fault: OnceLock<Fault>,
    /// The row and slot of the last blank that was read, which is the one to blame.
    last_blank: Mutex<Option<(usize, usize)>>,
    attached: Mutex<Option<Box<Attached>>>,
}

impl Scope {
    pub(super) fn new(place: Place<'_>) -> Self {
        Self {
            binding: Arc::clone(place.binding),
            rows: Arc::clone(place.rows),
            row: place.row,
            combination: place.combination,
            given: place.given.cloned(),
            notes: OnceLock::new(),
        }
    }

    fn notes(&self) -> &Notes {
        self.notes.get_or_init(Box::default)
    }

    pub(super) fn fault(&self) -> Option<&Fault> {
        self.notes.get()?.fault.get()
    }

    pub(super) fn last_blank(&self) -> Option<String> {
        lock(&self.notes().last_blank).map(|(row, slot)| self.describe(row, slot))
    }

    pub(super) fn take_attached(&self) -> Option<Box<Attached>> {
        lock(&self.notes.get()?.attached).take()
    }

    fn describe(&self, row: usize, slot: usize) -> String {
        let name = self.binding.name(slot);
        if row == self.row {
            name
        } else {
            format!("{name} on line {}", self.rows.line(row))
        }
    }

    fn fail(&self, message: String) -> Value {
        _ = self.notes().fault.set(Fault::Row(message));
        Value::UNDEFINED
    }

    fn cell(&self, row: usize, slot: usize) -> Value {
        self.cleaned(row, slot, self.rows.cleaning())
    }

    fn cleaned(&self, row: usize, slot: usize, cleaning: Cleaning) -> Value {
        if row != self.row && self.rows.shape(row).mark().is_some() {
            let (line, fault) = (
                self.rows.line(row),
                self.rows.shape(row).fault().unwrap_or_default(),
            );
            return self.fail(format!("on line {line}, of this row's family, {fault}"));
        }
        let cell = self.rows.cleaned(row, slot, cleaning);
        if cell.text.is_empty() {
            *lock(&self.notes().last_blank) = Some((row, slot));
            return Value::UNDEFINED;
        }
        let is_exact_number = cell.kind == Kind::Json && !cell.text.starts_with(['[', '{']);
        if let Some(damage) = cell::damage(&cell.text).filter(|_| !is_exact_number) {
            return self.fail(format!("{} {damage}", self.describe(row, slot)));
        }
        match cell.kind {
            Kind::Text => Value::from(cell.text),
            Kind::Decimal => Value::from_safe_string(cell.text.into_owned()),
            Kind::Json => match renderonce_keys::parse_json(&cell.text) {
                Ok(json) => value::from_json(&json, cleaning.for_nested()),
                Err(_) => self.fail(format!(
                    "{} holds {}, but `renderonce_cells` says that it is JSON: write it as JSON, or remove its mark there",
                    self.describe(row, slot),
                    quoted(&cell.text)
                )),
            },
        }
    }

    fn parent(&self) -> usize {
        self.rows.family(self.row)[0] as usize
    }

    /// The first row of this row's family, if what the two compute from it is worth sharing.
    ///
    /// A row that is at fault can read its own cells, which its family cannot, so it shares nothing.
    fn sharing_family(&self) -> Option<usize> {
        let is_large = self.rows.family(self.row).len() >= FAMILY_ROWS_MIN;
        (is_large && self.rows.shape(self.row).mark().is_none()).then(|| self.parent())
    }

    /// The value that another row of the family has found for this expression.
    pub(super) fn recall(&self, expression: usize) -> Option<Value> {
        let values = &self.binding.family_values;
        let shared = values.get(expression, self.sharing_family()?)?;
        if value::is_blank(&shared.value) {
            *lock(&self.notes().last_blank) = shared.last_blank;
        }
        Some(shared.value)
    }

    /// A fault and an upload are noted beside the value, so then each row must find it anew.
    pub(super) fn share(&self, expression: usize, value: &Value) {
        let is_alone = self.fault().is_none() && lock(&self.notes().attached).is_none();
        if let Some(family) = self.sharing_family().filter(|_| is_alone) {
            let shared = Shared {
                value: value.clone(),
                last_blank: *lock(&self.notes().last_blank),
            };
            self.binding
                .family_values
                .insert(expression, family, shared);
        }
    }

    fn reference(&self, number: usize, cleaning: Cleaning) -> Option<Value> {
        let cell = |row, slot| self.cleaned(row, slot, cleaning);
        Some(match self.binding.references.get(number)? {
            Bound::Own(slot) => cell(self.row, *slot),
            Bound::Parent(slot) => cell(self.parent(), *slot),
            Bound::Namesakes(slots) => slots.iter().map(|&slot| cell(self.row, slot)).collect(),
            Bound::Chosen(slots, reach) => match &slots[self.combination] {
                Ok(slot) if *reach == Reach::Parent => cell(self.parent(), *slot),
                Ok(slot) => cell(self.row, *slot),
                Err(name) => {
                    _ = self
                        .notes()
                        .fault
                        .set(Fault::Catalog(self.binding.header.one(name).err()?));
                    Value::UNDEFINED
                }
            },
            Bound::Matrix(name) => self.matrix_value(*name),
            Bound::Reasons => Value::from(self.given.as_ref()?.reasons.clone()),
            Bound::Item(name) => {
                value::from_json(self.given.as_ref()?.item.get(name)?, Cleaning::default())
            }
            Bound::Render(name) => Value::from(self.given.as_ref()?.render.get(*name)?),
        })
    }

    fn matrix_value(&self, name: usize) -> Value {
        let combination = self.binding.matrix.combination(self.combination);
        value::from_json(combination.value(name), Cleaning::default())
    }

    fn whole_matrix(&self) -> Value {
        let names = self.binding.matrix.names().iter().enumerate();
        let members = names.map(|(number, name)| (name.clone(), self.matrix_value(number)));
        Value::from(members.collect::<BTreeMap<_, _>>())
    }

    /// The item holds the content's hash, which the runner swaps for the URL.
    fn attach(&self, upload: Upload) -> String {
        let sha256 = upload.sha256.clone();
        lock(&self.notes().attached)
            .get_or_insert_default()
            .add(upload);
        sha256
    }

    fn whole_row(self: &Arc<Self>, row: usize) -> Value {
        Value::from_object(WholeRow {
            scope: Arc::clone(self),
            row,
        })
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a row")
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        if let Some(number) = name.strip_prefix('_').and_then(|it| it.parse().ok()) {
            return self.reference(number, self.rows.cleaning());
        }
        if let Some(number) = name.strip_prefix(HTML).and_then(|it| it.parse().ok()) {
            return self.reference(number, self.rows.cleaning().for_html());
        }
        Some(match name {
            "_scope" => Value::from_dyn_object(Arc::clone(self)),
            "_matrix" => self.whole_matrix(),
            "_row" => self.whole_row(self.row),
            "_parent" => self.whole_row(self.parent()),
            "_children" => Value::from_object(Children(Arc::clone(self))),
            _ => self.cell(
                self.row,
                self.binding.look_up(name.strip_prefix(LOCAL)?).ok()?,
            ),
        })
    }
}

#[derive(Debug)]
struct WholeRow {
    scope: Arc<Scope>,
    row: usize,
}

impl Object for WholeRow {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    /// For `row == parent`.
    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.row.cmp(&other.downcast_ref::<Self>()?.row))
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match self.scope.binding.look_up(key.as_str()?) {
            Ok(slot) => self.scope.cell(self.row, slot),
            Err(error) => self
                .scope
                .fail(format!("{error}: {}", error.hint().unwrap_or_default())),
        })
    }
}

#[derive(Debug)]
struct Children(Arc<Scope>);

impl Object for Children {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let row = self.0.rows.family(self.0.row).get(key.as_usize()?)?;
        Some(self.0.whole_row(*row as usize))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.rows.family(self.0.row).len())
    }
}

pub(super) fn register(environment: &mut Environment<'static>) {
    environment.add_function("_upstream", upstream);
    // A list of one value, or of none: a value by itself could be false.
    environment.add_filter("_recall", |state: &State, expression: usize| {
        Ok(Vec::from_iter(running(state)?.recall(expression)))
    });
    environment.add_filter(
        "_share",
        |state: &State, expression: usize, value: &Value| {
            running(state)?.share(expression, value);
            Ok(vec![value.clone()])
        },
    );
}

fn running(state: &State) -> Result<Arc<Scope>, Error> {
    let scope = state
        .lookup("_scope")
        .and_then(|scope| scope.downcast_object());
    scope.ok_or_else(|| value::refusal("the template has no row"))
}

/// The `upload` filter.
pub(super) fn upload(state: &State, name: &Value) -> Result<String, Error> {
    let scope = running(state)?;
    // Asking the file system costs far more than a step.
    state.consume_fuel(1000)?;
    let upload = scope.binding.uploader.file(&value::text(name)?);
    Ok(scope.attach(upload.map_err(value::refusal)?))
}

/// `upstream.NAME | upload`, by the upstream's number.
fn upstream(state: &State, number: usize) -> Result<Value, Error> {
    let scope = running(state)?;
    let file = scope
        .given
        .as_ref()
        .and_then(|given| given.upstream.get(number));
    Ok(
        match file.ok_or_else(|| value::refusal("the row has no upstream"))? {
            UpstreamFile::Ready(upload) => scope.attach(upload.clone()).into(),
            // The rest of the item is still built, so that its faults show before the wait is over.
            UpstreamFile::Waiting(reason) => {
                lock(&scope.notes().attached)
                    .get_or_insert_default()
                    .waiting
                    .get_or_insert_with(|| reason.clone());
                scope
                    .attach(Upload::new([0xA5; 32], Default::default(), 0))
                    .into()
            }
            UpstreamFile::Invalid(cause) => scope.fail(cause.clone()),
        },
    )
}

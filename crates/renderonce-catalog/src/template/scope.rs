//! What a running template can see: its row's cells, and its family's.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use minijinja::value::{Enumerator, Object, ObjectRepr};
use minijinja::{Error, State, Value};

use super::{Place, value};
use crate::Upload;
use crate::binding::Binding;
use crate::cell::{self, Kind};
use crate::error::quoted;
use crate::rows::Rows;
use crate::uses::Reach;
use crate::workers::lock;

/// Goes before the names that a template binds, so that they cannot clash with ours.
pub(super) const LOCAL: &str = "local_";

pub(super) struct Scope {
    binding: Arc<Binding>,
    rows: Arc<Rows>,
    row: usize,
    /// Noted aside and not raised, because `default` or `select` would swallow an error value.
    fault: OnceLock<String>,
    /// The row and slot of the last blank that was read, which is the one to blame.
    last_blank: Mutex<Option<(usize, usize)>>,
    uploads: Mutex<Vec<Upload>>,
}

impl Scope {
    pub(super) fn new(place: Place<'_>) -> Self {
        Self {
            binding: Arc::clone(place.binding),
            rows: Arc::clone(place.rows),
            row: place.row,
            fault: OnceLock::new(),
            last_blank: Mutex::default(),
            uploads: Mutex::default(),
        }
    }

    pub(super) fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    pub(super) fn last_blank(&self) -> Option<String> {
        lock(&self.last_blank).map(|(row, slot)| self.describe(row, slot))
    }

    pub(super) fn take_uploads(&self) -> Vec<Upload> {
        std::mem::take(&mut lock(&self.uploads))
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
        _ = self.fault.set(message);
        Value::UNDEFINED
    }

    fn cell(&self, row: usize, slot: usize) -> Value {
        if row != self.row && self.rows.shape(row) == crate::rows::Shape::TooWide {
            let line = self.rows.line(row);
            return self.fail(format!("line {line}, of this row's family, has more filled cells than the header has columns: mend it"));
        }
        let cell = self.rows.cell(row, slot);
        if cell.text.is_empty() {
            *lock(&self.last_blank) = Some((row, slot));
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
                Ok(json) => value::from_json(&json, self.rows.tidies()),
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

    fn reference(&self, number: usize) -> Option<Value> {
        let (reach, slots) = self.binding.references.get(number)?;
        Some(match reach {
            Reach::Own => self.cell(self.row, slots[0]),
            Reach::Parent => self.cell(self.parent(), slots[0]),
            Reach::Namesakes => Value::from(
                slots
                    .iter()
                    .map(|&slot| self.cell(self.row, slot))
                    .collect::<Vec<_>>(),
            ),
        })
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
        if let Some(unset) = name.strip_prefix(LOCAL) {
            return Some(self.cell(self.row, self.binding.look_up(unset).ok()?));
        }
        match name.strip_prefix('_')? {
            "scope" => Some(Value::from_dyn_object(Arc::clone(self))),
            "row" => Some(self.whole_row(self.row)),
            "parent" => Some(self.whole_row(self.parent())),
            "children" => Some(Value::from_object(Children(Arc::clone(self)))),
            number => self.reference(number.parse().ok()?),
        }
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

/// The `upload` filter. It gives the content's hash, which the runner swaps for the URL.
pub(super) fn upload(state: &State, name: &Value) -> Result<String, Error> {
    let scope = state
        .lookup("_scope")
        .and_then(|scope| scope.downcast_object::<Scope>());
    let scope = scope.ok_or_else(|| value::refusal("`upload` needs a row"))?;
    // Asking the file system costs far more than a step.
    state.consume_fuel(1000)?;
    let upload = scope
        .binding
        .uploader
        .file(&value::text(name)?)
        .map_err(value::refusal)?;
    let sha256 = upload.sha256.clone();
    lock(&scope.uploads).push(upload);
    Ok(sha256)
}

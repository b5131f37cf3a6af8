//! Values that the rows of a family share.
//!
//! `children | map(attribute="size") | join` is the same for each row of a family, and to find it
//! for each would take the square of their number. So the first row to find it leaves it here.

use std::collections::HashMap;
use std::sync::Mutex;

use minijinja::machinery::ast::{CallArg, Expr};
use minijinja::{Environment, State, Value};

use super::rewrite::Rewriter;
use super::{scope, value};
use crate::Error;
use crate::workers::lock;

/// In a smaller family, sharing would save less than it costs.
pub(super) const FAMILY_ROWS_MIN: usize = 8;
/// When the shared values take this much memory, no more are kept.
const KEPT_BYTES_MAX: usize = 128 << 20;

#[derive(Clone)]
pub(super) struct Shared {
    pub(super) value: Value,
    /// The row and slot of the cell to blame if the value is a blank.
    pub(super) last_blank: Option<(usize, usize)>,
}

#[derive(Default)]
pub(crate) struct FamilyValues(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// By the expression's number and the family's first row.
    values: HashMap<(usize, usize), Shared>,
    size_bytes: usize,
}

impl FamilyValues {
    pub(super) fn get(&self, expression: usize, family: usize) -> Option<Shared> {
        lock(&self.0).values.get(&(expression, family)).cloned()
    }

    pub(super) fn insert(&self, expression: usize, family: usize, shared: Shared) {
        let Some(size_bytes) = plain_size(&shared.value) else {
            return;
        };
        let mut kept = lock(&self.0);
        if kept.size_bytes < KEPT_BYTES_MAX {
            kept.size_bytes += size_bytes + size_of::<Shared>();
            kept.values.insert((expression, family), shared);
        }
    }
}

/// About the bytes of a single value or of a list of such. `None` for anything else, since a row
/// inside it would report its faults to the template that found it.
fn plain_size(value: &Value) -> Option<usize> {
    let single = |value: &Value| {
        let is_single = value.as_object().is_none() || value::is_nothing(value);
        is_single.then(|| size_of::<Value>() + value.as_str().map_or(0, str::len))
    };
    match value.downcast_object_ref::<Vec<Value>>() {
        Some(elements) => elements.iter().map(single).sum(),
        None => single(value),
    }
}

pub(super) fn register(environment: &mut Environment<'static>) {
    // A list of one value, or of none: a value by itself could be false.
    environment.add_filter("_recall", |state: &State, expression: usize| {
        Ok(Vec::from_iter(scope::running(state)?.recall(expression)))
    });
    environment.add_filter(
        "_share",
        |state: &State, expression: usize, value: &Value| {
            scope::running(state)?.share(expression, value);
            Ok(vec![value.clone()])
        },
    );
}

impl Rewriter<'_> {
    /// The expression rewritten to be found once for each family, if it goes through `children`
    /// and uses nothing of the row's own.
    pub(super) fn shared(&mut self, expression: &Expr<'_>) -> Result<Option<String>, Error> {
        if self.is_shared
            || !self.vocabulary.has_families
            || matches!(expression, Expr::Var(_))
            || self.uses_children(expression) != Some(true)
        {
            return Ok(None);
        }
        let number = self.uses.shared_expressions;
        self.uses.shared_expressions += 1;
        self.is_shared = true;
        let rewritten = self.expression(expression);
        self.is_shared = false;
        Ok(Some(format!(
            "({number}|_recall or {number}|_share({}))[0]",
            rewritten?
        )))
    }

    /// `None` unless the expression is made of `children`, `parent` and constants alone.
    fn uses_children(&self, expression: &Expr<'_>) -> Option<bool> {
        let (mut parts, mut is_used) = (vec![expression], false);
        while let Some(part) = parts.pop() {
            match part {
                Expr::Const(_) => {}
                Expr::Var(_) => match self.free(part)? {
                    "children" => is_used = true,
                    "parent" => {}
                    _ => return None,
                },
                Expr::GetAttr(it) => parts.push(&it.expr),
                Expr::GetItem(it) => parts.extend([&it.expr, &it.subscript_expr]),
                Expr::Slice(it) => {
                    parts.push(&it.expr);
                    parts.extend([&it.start, &it.stop, &it.step].into_iter().flatten());
                }
                Expr::UnaryOp(it) => parts.push(&it.expr),
                Expr::BinOp(it) => parts.extend([&it.left, &it.right]),
                Expr::List(it) => parts.extend(&it.items),
                Expr::Filter(it) => {
                    parts.extend(&it.expr);
                    for argument in &it.args {
                        let (CallArg::Pos(value) | CallArg::Kwarg(_, value)) = argument else {
                            return None;
                        };
                        parts.push(value);
                    }
                }
                _ => return None,
            }
        }
        Some(is_used)
    }
}

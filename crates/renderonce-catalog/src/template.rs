//! Templates and expressions: compiled once, then run on each row.
//!
//! MiniJinja parses a template, `rewrite` puts our rules for blanks and comparisons into it, and
//! MiniJinja runs the result. `shortcut` gives the same answers for the commonest forms without it.

mod arithmetic;
mod compile;
pub(crate) mod family;
pub(crate) mod filters;
mod operators;
mod place;
mod rewrite;
mod scope;
mod shortcut;
mod value;

use std::sync::Arc;

use minijinja::{Environment, ErrorKind, Expression, Value};

pub(crate) use self::compile::Compiler;
pub(crate) use self::place::{Attached, Fault, Given, Place, handle};
use self::scope::Scope;
use self::shortcut::Shortcut;
pub(crate) use self::value::Written;
use self::value::cause;
use crate::limits;

pub(crate) struct Template {
    pub(crate) setting: String,
    /// It counts the templates that were compiled before it.
    pub(crate) number: usize,
    /// Whether it may differ between the combinations of one product.
    pub(crate) varies: bool,
    program: Program,
    shortcut: Option<Shortcut>,
}

/// What MiniJinja runs.
enum Program {
    /// Its value keeps its type.
    Expression(Expression<'static, 'static>),
    Sentence(Sentence),
}

type Compiled<'a> = minijinja::Template<'a, 'a>;

self_cell::self_cell!(
    /// A template that gives text, with its environment and its source. One that the environment
    /// keeps is behind a lock, for which the cores would contend.
    struct Sentence {
        owner: (Environment<'static>, String),
        #[covariant]
        dependent: Compiled,
    }
);

impl Template {
    pub(crate) fn is_true(&self, place: Place<'_>) -> Result<bool, Fault> {
        match self
            .shortcut
            .as_ref()
            .and_then(|shortcut| shortcut.is_true(place))
        {
            Some(answer) => Ok(answer),
            None => self.run(place, |value, _| Ok(value::holds(value))),
        }
    }

    pub(crate) fn write_text(&self, place: Place<'_>, out: &mut String) -> Result<(), Fault> {
        let start = out.len();
        if self
            .shortcut
            .as_ref()
            .and_then(|shortcut| shortcut.write_text(place, out))
            .is_none()
        {
            self.run(place, |value, _| {
                value::text(value).map(|text| out.push_str(&text))
            })?;
        }
        if out.len() - start > limits::CELL_BYTES {
            return Err(place.past_limit(
                &self.setting,
                &format!("`{}` is larger than the limit of 1 MiB", self.setting),
                "make it from short values",
            ));
        }
        Ok(())
    }

    /// Appends the value as canonical JSON, if the template's short cut can give it.
    #[inline]
    pub(crate) fn write_plain(&self, place: Place<'_>, out: &mut String) -> Option<Written> {
        let start = out.len();
        let written = self.shortcut.as_ref()?.write_json(place, out);
        if written.is_none() {
            out.truncate(start);
        }
        written
    }

    /// Appends the value as canonical JSON. `depth` is how deep in the item it stands. Most values
    /// have nothing attached.
    pub(crate) fn write_json(
        &self,
        place: Place<'_>,
        depth: usize,
        out: &mut String,
    ) -> Result<(Written, Option<Box<Attached>>), Fault> {
        if let Some(written) = self.write_plain(place, out) {
            return Ok((written, None));
        }
        let start = out.len();
        self.run(place, |value, scope| {
            let written = value::write_json(value, depth, start + limits::ITEM_BYTES, out)?;
            let attached = scope.take_attached();
            if attached.iter().flat_map(|it| &it.uploads).any(|upload| !out[start..].contains(&upload.sha256)) {
                return Err(value::refusal("the URL that `upload` gives is changed or dropped: make `upload` the last filter"));
            }
            Ok((written, attached))
        })
    }

    /// The general path.
    fn run<T>(
        &self,
        place: Place<'_>,
        finish: impl FnOnce(&Value, &Scope) -> Result<T, minijinja::Error>,
    ) -> Result<T, Fault> {
        let scope = Arc::new(Scope::new(place));
        let context = Value::from_dyn_object(Arc::clone(&scope));
        let value = match &self.program {
            Program::Expression(expression) => expression.eval(context),
            Program::Sentence(sentence) => {
                sentence.borrow_dependent().render(context).map(Value::from)
            }
        };
        let outcome = value.and_then(|value| finish(&value, &scope));
        let setting = &self.setting;
        if outcome.as_ref().is_err_and(is_past_limit) {
            let message = format!(
                "`{setting}` runs on and on: it is past the limit of a million steps, 1 MiB or a nesting of 64 for one row"
            );
            return Err(place.past_limit(
                setting,
                &message,
                "make its loops shorter and its values smaller",
            ));
        }
        if let Some(fault) = scope.fault() {
            return Err(match fault.clone() {
                Fault::Catalog(error) => Fault::Catalog(error.with_setting(setting)),
                row => row,
            });
        }
        outcome.map_err(|error| {
            Fault::Row(match error.kind() {
                ErrorKind::UndefinedError => {
                    let blank = scope.last_blank().unwrap_or_else(|| "a value".into());
                    let cure = match setting.as_str() {
                        "catalog.where" => "test for it first, as in `qty and qty > 0`",
                        _ => "add `| default(…)` or `| optional`",
                    };
                    format!("{blank} is blank, and `{setting}` needs it: fill it in, or {cure}")
                }
                _ => format!("`{setting}`: {}", cause(&error)),
            })
        })
    }
}

/// MiniJinja refuses some sizes by itself, and tells them only by its wording.
fn is_past_limit(error: &minijinja::Error) -> bool {
    let is_its_own = |detail: &str| {
        !detail.contains('`')
            && (detail.contains("too large") || detail.contains("too many elements"))
    };
    error.kind() == ErrorKind::OutOfFuel || error.detail().is_some_and(is_its_own)
}

//! Templates and expressions: compiled once, then run on each row.
//!
//! MiniJinja parses a template, `rewrite` puts our rules for blanks and comparisons into it, and
//! MiniJinja runs the result. `shortcut` gives the same answers for plain columns without it.

mod arithmetic;
pub(crate) mod filters;
mod operators;
mod rewrite;
mod scope;
mod shortcut;
mod value;

use std::sync::{Arc, LazyLock};

use minijinja::machinery::{self, Token, ast};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use self::rewrite::Rewriter;
use self::scope::Scope;
use self::shortcut::Shortcut;
use crate::binding::Binding;
use crate::rows::Rows;
use crate::uses::Uses;
use crate::{Error, Source, Upload, limits};

/// The variable in which a rewritten expression leaves its value.
const RESULT: &str = "_result";

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    // A blank is undefined. `rewrite` guards each place where this mode would let one slip by.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(limits::TEMPLATE_STEPS));
    filters::register(&mut environment);
    operators::register(&mut environment);
    environment.add_filter("upload", scope::upload);
    environment
});

/// One row among its neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) binding: &'a Arc<Binding>,
    pub(crate) rows: &'a Arc<Rows>,
    pub(crate) row: usize,
}

impl Place<'_> {
    fn past_limit(self, setting: &str, message: &str, hint: &str) -> Fault {
        Fault::Limit(
            Error::at(&self.binding.header.file, self.rows.line(self.row), message)
                .with_hint(hint)
                .with_setting(setting),
        )
    }

    pub(crate) fn item_too_large(self, setting: &str) -> Fault {
        self.past_limit(
            setting,
            "the item is larger than the limit of 1 MiB",
            "shorten long text with `truncate`",
        )
    }
}

pub(crate) enum Fault {
    /// The row is invalid, for this reason.
    Row(String),
    /// The reading ends, since going on could take as long again for every row.
    Limit(Error),
}

#[derive(PartialEq)]
pub(crate) enum Written {
    Value,
    /// `optional` met a blank.
    Nothing,
}

pub(crate) struct Template {
    pub(crate) setting: String,
    /// Its name in the environment.
    name: String,
    /// Whether it is one expression, whose value keeps its type.
    is_expression: bool,
    shortcut: Option<Shortcut>,
}

pub(crate) struct Compiler {
    templates: Templates,
    count: usize,
    has_families: bool,
    tidy: bool,
}

impl Compiler {
    pub(crate) fn new(source: &Source) -> Self {
        Self {
            templates: Templates {
                environment: ENVIRONMENT.clone(),
                uses: Uses::default(),
            },
            count: 0,
            has_families: source.parent.is_some(),
            tidy: source.tidy,
        }
    }

    /// A bare expression, as `where` and `group_by` are.
    pub(crate) fn expression(&mut self, setting: &str, text: &str) -> Result<Template, Error> {
        check_length(setting, text, true)?;
        let expression = machinery::parse_expr(text).map_err(|error| {
            let hint = match text.contains("{{") {
                true => "this setting is an expression already: leave out `{{` and `}}`",
                false => "an expression looks like `status == 'active' and qty > 0`",
            };
            syntax_error(setting, &error).with_hint(hint)
        })?;
        if setting == "catalog.where" {
            Rewriter::new(&mut self.templates.uses, setting, self.has_families)
                .note_conditions(&expression);
        }
        self.add_expression(setting, &expression)
    }

    pub(crate) fn template(&mut self, setting: &str, text: &str) -> Result<Template, Error> {
        check_length(setting, text, false)?;
        // A campaign that Git checks out on Windows must give the same items.
        let text = if self.tidy {
            text.replace("\r\n", "\n")
        } else {
            text.to_owned()
        };
        let parsed = machinery::parse(&text, setting, Default::default()).map_err(|error| {
            syntax_error(setting, &error).with_hint(
                "a column is written `{{ variant_sku }}` or `{{ row[\"Variant SKU\"] }}`",
            )
        })?;
        let statements = match &parsed {
            ast::Stmt::Template(template) => &template.children[..],
            other => std::slice::from_ref(other),
        };
        if let [ast::Stmt::EmitExpr(only)] = statements {
            return self.add_expression(setting, &only.expr);
        }
        let mut rewriter = Rewriter::new(&mut self.templates.uses, setting, self.has_families);
        let rewritten = rewriter.statements(statements)?;
        let shortcut = Shortcut::of_sentence(statements, &mut rewriter);
        self.add(setting, rewritten, false, shortcut)
    }

    fn add_expression(
        &mut self,
        setting: &str,
        expression: &ast::Expr<'_>,
    ) -> Result<Template, Error> {
        let mut rewriter = Rewriter::new(&mut self.templates.uses, setting, self.has_families);
        let rewritten = format!(
            "{{% set {RESULT} = {} %}}",
            rewriter.expression(expression)?
        );
        let shortcut = Shortcut::of_expression(expression, &mut rewriter);
        self.add(setting, rewritten, true, shortcut)
    }

    fn add(
        &mut self,
        setting: &str,
        rewritten: String,
        is_expression: bool,
        shortcut: Option<Shortcut>,
    ) -> Result<Template, Error> {
        let name = self.count.to_string();
        self.count += 1;
        self.templates
            .environment
            .add_template_owned(name.clone(), rewritten)
            .map_err(|error| syntax_error(setting, &error))?;
        Ok(Template {
            setting: setting.to_owned(),
            name,
            is_expression,
            shortcut,
        })
    }

    pub(crate) fn finish(self) -> Templates {
        self.templates
    }
}

/// A chain of operators parses to a tree as deep as the chain is long, which must fit the stack.
fn check_length(setting: &str, text: &str, is_expression: bool) -> Result<(), Error> {
    let tokens = machinery::tokenize(text, is_expression, Default::default()).map_while(Result::ok);
    let is_data = |token: &Token<'_>| {
        matches!(
            token,
            Token::TemplateData(_)
                | Token::Str(_)
                | Token::String(_)
                | Token::Int(_)
                | Token::Float(_)
                | Token::Comma
                | Token::Colon
        )
    };
    if text.len() > limits::ITEM_BYTES
        || tokens.filter(|(token, _)| !is_data(token)).count() > limits::TEMPLATE_TOKENS
    {
        return Err(Error::new(format!("`{setting}` is longer than the limit of 1 MiB, or of 2,000 names and operators, for a template"))
            .with_hint("put what differs from row to row in a column")
            .with_setting(setting));
    }
    Ok(())
}

fn syntax_error(setting: &str, error: &minijinja::Error) -> Error {
    Error::new(format!("`{setting}` has a syntax error: {}", cause(error))).with_setting(setting)
}

/// Without MiniJinja's position, which is in the rewritten text.
fn cause(error: &minijinja::Error) -> String {
    error
        .detail()
        .map_or_else(|| error.kind().to_string(), str::to_owned)
}

pub(crate) struct Templates {
    environment: Environment<'static>,
    pub(crate) uses: Uses,
}

impl Templates {
    pub(crate) fn is_true(&self, template: &Template, place: Place<'_>) -> Result<bool, Fault> {
        match template
            .shortcut
            .as_ref()
            .and_then(|shortcut| shortcut.is_true(place))
        {
            Some(answer) => Ok(answer),
            None => self.run(template, place, |value, _| Ok(value.is_true())),
        }
    }

    pub(crate) fn write_text(
        &self,
        template: &Template,
        place: Place<'_>,
        out: &mut String,
    ) -> Result<(), Fault> {
        let start = out.len();
        if template
            .shortcut
            .as_ref()
            .and_then(|shortcut| shortcut.write_text(place, out))
            .is_none()
        {
            self.run(template, place, |value, _| {
                value::text(value).map(|text| out.push_str(&text))
            })?;
        }
        if out.len() - start > limits::CELL_BYTES {
            return Err(place.past_limit(
                &template.setting,
                "the group is larger than the limit of 1 MiB",
                "group by a short value",
            ));
        }
        Ok(())
    }

    /// Appends the value as canonical JSON. `depth` is how deep in the item it stands.
    pub(crate) fn write_json(
        &self,
        template: &Template,
        place: Place<'_>,
        depth: usize,
        out: &mut String,
        uploads: &mut Vec<Upload>,
    ) -> Result<Written, Fault> {
        let start = out.len();
        if let Some(written) = template
            .shortcut
            .as_ref()
            .and_then(|shortcut| shortcut.write_json(place, out))
        {
            return Ok(written);
        }
        out.truncate(start);
        self.run(template, place, |value, scope| {
            let written = value::write_json(value, depth, start + limits::ITEM_BYTES, out)?;
            for upload in scope.take_uploads() {
                if !out[start..].contains(&upload.sha256) {
                    return Err(value::refusal("the URL that `upload` gives is changed or dropped: make `upload` the last filter"));
                }
                if uploads.iter().all(|known| known.sha256 != upload.sha256) {
                    uploads.push(upload);
                }
            }
            Ok(written)
        })
    }

    /// The general path.
    fn run<T>(
        &self,
        template: &Template,
        place: Place<'_>,
        finish: impl FnOnce(&Value, &Scope) -> Result<T, minijinja::Error>,
    ) -> Result<T, Fault> {
        let scope = Arc::new(Scope::new(place));
        let context = Value::from_dyn_object(Arc::clone(&scope));
        let value =
            self.environment
                .get_template(&template.name)
                .and_then(|compiled| match template.is_expression {
                    true => Ok(compiled
                        .render_captured(context)?
                        .state()
                        .lookup(RESULT)
                        .unwrap_or_default()),
                    false => compiled.render(context).map(Value::from),
                });
        let outcome = value.and_then(|value| finish(&value, &scope));
        let setting = &template.setting;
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
            return Err(Fault::Row(fault.to_owned()));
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

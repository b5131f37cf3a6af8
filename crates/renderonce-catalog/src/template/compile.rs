//! From the text of a campaign's templates to [`Template`]s that can run.

use std::sync::LazyLock;

use minijinja::machinery::{self, Token, ast};
use minijinja::{Environment, UndefinedBehavior, Value};

use super::rewrite::Rewriter;
use super::shortcut::Shortcut;
use super::value::{self, cause};
use super::{Program, Sentence, Template, filters, operators, scope};
use crate::cleaning::Cleaning;
use crate::uses::{Uses, Vocabulary};
use crate::{Error, Source, limits};

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    // A blank is undefined. `rewrite` guards each place where this mode would let one slip by.
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(limits::TEMPLATE_STEPS));
    environment.set_formatter(|out, _, value| Ok(out.write_str(&value::text(value)?)?));
    scope::register(&mut environment);
    filters::register(&mut environment);
    operators::register(&mut environment);
    environment
});

pub(crate) struct Compiler {
    uses: Uses,
    vocabulary: Vocabulary,
    count: usize,
    tidy: bool,
    cleaning: Cleaning,
}

impl Compiler {
    pub(crate) fn new(source: &Source, vocabulary: Vocabulary) -> Self {
        Self {
            uses: Uses::default(),
            vocabulary,
            count: 0,
            tidy: source.tidy,
            cleaning: Cleaning::of(source),
        }
    }

    fn rewriter<'a>(&'a mut self, setting: &'a str) -> Rewriter<'a> {
        Rewriter::new(&mut self.uses, &self.vocabulary, setting, self.cleaning)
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
        self.add_expression(setting, &expression)
    }

    /// A member of the item.
    pub(crate) fn template(&mut self, setting: &str, text: &str) -> Result<Template, Error> {
        self.parse(setting, text, |this, statements| {
            if let [ast::Stmt::EmitExpr(only)] = statements {
                return this.add_expression(setting, &only.expr);
            }
            let mut rewriter = this.rewriter(setting);
            let rewritten = rewriter.statements(statements)?;
            let shortcut = Shortcut::of_sentence(statements, &mut rewriter);
            let varies = rewriter.varies;
            let program = sentence(setting, ENVIRONMENT.clone(), rewritten)?;
            Ok(this.add(setting, program, shortcut, varies))
        })
    }

    /// A template that always gives text, in which each value goes through `filter`.
    pub(crate) fn filtered_text(
        &mut self,
        setting: &str,
        text: &str,
        filter: impl Fn(&str) -> String + Send + Sync + 'static,
    ) -> Result<Template, Error> {
        let emit = move |value: &Value| value::text(value).map(|text| filter(&text));
        let mut environment = ENVIRONMENT.clone();
        environment.add_function("_emit", emit);
        self.parse(setting, text, |this, statements| {
            let mut rewriter = this.rewriter(setting);
            rewriter.calls_emit = true;
            let rewritten = rewriter.statements(statements)?;
            let varies = rewriter.varies;
            let program = sentence(setting, environment, rewritten)?;
            Ok(this.add(setting, program, None, varies))
        })
    }

    fn parse(
        &mut self,
        setting: &str,
        text: &str,
        compile: impl FnOnce(&mut Self, &[ast::Stmt<'_>]) -> Result<Template, Error>,
    ) -> Result<Template, Error> {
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
        match &parsed {
            ast::Stmt::Template(template) => compile(self, &template.children),
            other => compile(self, std::slice::from_ref(other)),
        }
    }

    fn add_expression(
        &mut self,
        setting: &str,
        expression: &ast::Expr<'_>,
    ) -> Result<Template, Error> {
        let mut rewriter = self.rewriter(setting);
        let rewritten = rewriter.expression(expression)?;
        let shortcut = Shortcut::of_expression(expression, &mut rewriter);
        let varies = rewriter.varies;
        let compiled = ENVIRONMENT
            .compile_expression_owned(rewritten)
            .map_err(|error| syntax_error(setting, &error))?;
        Ok(self.add(setting, Program::Expression(compiled), shortcut, varies))
    }

    fn add(
        &mut self,
        setting: &str,
        program: Program,
        shortcut: Option<Shortcut>,
        varies: bool,
    ) -> Template {
        self.count += 1;
        Template {
            setting: setting.to_owned(),
            number: self.count - 1,
            varies,
            program,
            shortcut,
        }
    }

    /// What the templates need of a catalog.
    pub(crate) fn finish(self) -> Uses {
        self.uses
    }
}

fn sentence(
    setting: &str,
    environment: Environment<'static>,
    rewritten: String,
) -> Result<Program, Error> {
    let sentence = Sentence::try_new((environment, rewritten), |(environment, source)| {
        environment.template_from_str(source)
    });
    sentence
        .map(Program::Sentence)
        .map_err(|error| syntax_error(setting, &error))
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

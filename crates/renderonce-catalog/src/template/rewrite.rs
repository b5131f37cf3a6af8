//! Writes a parsed template out again with our rules built in.
//!
//! MiniJinja has no hook for its operators, and its own would pay for the wrong rows: to it, any
//! text is greater than any number. So `qty > 0` becomes `_0|_compare(">", 0)`, where `_0` is the
//! first column referred to. The same walk learns which columns must be read.
//!
//! The commonest guards are filters and not functions, because MiniJinja counts a reference to a
//! function at each call, and the cores would contend for that count.

mod names;

use minijinja::machinery::ast::{self, CallArg, Expr, Stmt, UnaryOpKind};

use super::filters;
use super::operators::{Operator, TESTS, comparison, operator};
use super::scope::{HTML, LOCAL};
use crate::cleaning::Cleaning;
use crate::error::{listed, nearest, quoted};
use crate::uses::{Uses, Vocabulary};
use crate::{Error, limits};

pub(super) struct Rewriter<'a> {
    pub(super) uses: &'a mut Uses,
    pub(super) vocabulary: &'a Vocabulary,
    pub(super) setting: &'a str,
    /// The names that `set`, `for` and `with` have bound at this point.
    pub(super) locals: Vec<String>,
    /// Whether the template has named the matrix or an upstream so far.
    pub(super) varies: bool,
    /// Whether each `{{ value }}` goes through the function `_emit`.
    pub(super) calls_emit: bool,
    /// Whether this is inside an expression whose value a family shares.
    pub(super) is_shared: bool,
    pub(super) cleaning: Cleaning,
    /// Whether this is inside the input of `striptags`.
    is_html: bool,
    depth: usize,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        uses: &'a mut Uses,
        vocabulary: &'a Vocabulary,
        setting: &'a str,
        cleaning: Cleaning,
    ) -> Self {
        Self {
            uses,
            vocabulary,
            setting,
            locals: Vec::new(),
            varies: false,
            calls_emit: false,
            is_shared: false,
            cleaning,
            is_html: false,
            depth: 0,
        }
    }

    pub(super) fn refuse(&self, what: impl std::fmt::Display) -> Error {
        Error::new(format!("`{}` {what}", self.setting)).with_setting(self.setting)
    }

    pub(super) fn statements(&mut self, statements: &[Stmt<'_>]) -> Result<String, Error> {
        statements
            .iter()
            .map(|statement| self.statement(statement))
            .collect()
    }

    fn statement(&mut self, statement: &Stmt<'_>) -> Result<String, Error> {
        let outer = self.locals.len();
        Ok(match statement {
            Stmt::EmitRaw(raw) => format!("{{{{ {} }}}}", string(raw.raw)),
            Stmt::EmitExpr(emit) if self.calls_emit => {
                format!("{{{{ _emit({}) }}}}", self.expression(&emit.expr)?)
            }
            Stmt::EmitExpr(emit) => format!("{{{{ {} }}}}", self.expression(&emit.expr)?),
            Stmt::IfCond(it) => {
                let test = self.condition(&it.expr)?;
                let (then, otherwise) = (
                    self.statements(&it.true_body)?,
                    self.statements(&it.false_body)?,
                );
                format!("{{% if {test} %}}{then}{{% else %}}{otherwise}{{% endif %}}")
            }
            Stmt::ForLoop(it) if !it.recursive => {
                let items = self.expression(&it.iter)?;
                let target = self.target(&it.target)?;
                self.locals.push("loop".into());
                let test = it
                    .filter_expr
                    .as_ref()
                    .map(|test| self.condition(test))
                    .transpose()?;
                let test = test.map(|test| format!(" if {test}")).unwrap_or_default();
                let body = self.statements(&it.body)?;
                self.locals.truncate(outer);
                let otherwise = self.statements(&it.else_body)?;
                format!(
                    "{{% for {target} in _list({items}){test} %}}{body}{{% else %}}{otherwise}{{% endfor %}}"
                )
            }
            Stmt::Set(it) => format!("{{% set {} %}}", self.assignment(&it.target, &it.expr)?),
            Stmt::SetBlock(it) if it.filter.is_none() => {
                let body = self.statements(&it.body)?;
                format!(
                    "{{% set {} %}}{body}{{% endset %}}",
                    self.target(&it.target)?
                )
            }
            Stmt::WithBlock(it) => {
                let assignments = self.each(&it.assignments, |this, (target, value)| {
                    this.assignment(target, value)
                })?;
                let body = self.statements(&it.body)?;
                self.locals.truncate(outer);
                format!("{{% with {assignments} %}}{body}{{% endwith %}}")
            }
            _ => {
                return Err(self
                    .refuse("has a statement that items do not support")
                    .with_hint("use `if`, `for`, `set`, `with` or `raw`"));
            }
        })
    }

    fn assignment(&mut self, target: &Expr<'_>, value: &Expr<'_>) -> Result<String, Error> {
        let value = self.expression(value)?;
        Ok(format!("{} = {value}", self.target(target)?))
    }

    fn target(&mut self, target: &Expr<'_>) -> Result<String, Error> {
        match target {
            Expr::Var(var) => {
                self.locals.push(var.id.to_owned());
                // A name that is set in only one branch is a column in the other.
                self.uses.looks_up_names = true;
                self.uses.mentions.insert(var.id.to_owned());
                Ok(format!("{LOCAL}{}", var.id))
            }
            Expr::List(list) => Ok(format!("({})", self.each(&list.items, Self::target)?)),
            Expr::Tuple(tuple) => Ok(format!("({})", self.each(&tuple.items, Self::target)?)),
            _ => Err(self.refuse("assigns to something that is not a name")),
        }
    }

    fn each<T>(
        &mut self,
        items: &[T],
        mut write: impl FnMut(&mut Self, &T) -> Result<String, Error>,
    ) -> Result<String, Error> {
        Ok(items
            .iter()
            .map(|item| write(self, item))
            .collect::<Result<Vec<_>, _>>()?
            .join(", "))
    }

    /// The result can stand anywhere without more brackets.
    pub(super) fn expression(&mut self, expression: &Expr<'_>) -> Result<String, Error> {
        if let Some(number) = self.upstream(expression)? {
            return Ok(format!("_upstream({number})"));
        }
        if let Some(number) = self.reference(expression)? {
            return Ok(format!("{}{number}", if self.is_html { HTML } else { "_" }));
        }
        if let Some(shared) = self.shared(expression)? {
            return Ok(shared);
        }
        if self.depth == limits::NESTING {
            return Err(self
                .refuse("is nested deeper than the limit of 64")
                .with_hint("take it in steps, with `{% set %}`"));
        }
        self.depth += 1;
        let rewritten = self.compound(expression);
        self.depth -= 1;
        rewritten
    }

    fn compound(&mut self, expression: &Expr<'_>) -> Result<String, Error> {
        Ok(match expression {
            Expr::Var(var) if self.free(expression).is_some() => self.whole(var.id)?,
            Expr::Var(var) if var.id == "loop" => "loop".into(),
            Expr::Var(var) => format!("{LOCAL}{}", var.id),
            Expr::Const(it) => match it.value.as_str() {
                Some(text) => {
                    self.uses.mentions.extend(
                        text.split(['.', ','])
                            .chain([text])
                            .map(|word| word.trim().to_owned()),
                    );
                    string(text)
                }
                None if it.value.is_none() => "none".into(),
                None => super::value::text(&it.value)
                    .map_err(|error| self.refuse(super::value::cause(&error)))?
                    .into_owned(),
            },
            Expr::GetAttr(it) => {
                self.uses.mentions.insert(it.name.to_owned());
                format!("{}[{}]", self.expression(&it.expr)?, string(it.name))
            }
            Expr::GetItem(it) => {
                self.uses.computes_names |= it.subscript_expr.as_const().is_none();
                let is_row = self.free(&it.expr) == Some("row");
                self.uses.looks_up_names |= is_row;
                let owner = if is_row {
                    "_row".into()
                } else {
                    self.expression(&it.expr)?
                };
                let is_place = constant(&it.subscript_expr).is_some_and(|it| it.is_integer());
                let owner = if is_place {
                    format!("({owner}|_listed)")
                } else {
                    owner
                };
                format!("{owner}[{}]", self.expression(&it.subscript_expr)?)
            }
            Expr::Slice(it) => {
                let mut bound = |bound: &Option<Expr<'_>>| {
                    bound
                        .as_ref()
                        .map_or(Ok(String::new()), |bound| self.filled(bound))
                };
                let (start, stop, step) = (bound(&it.start)?, bound(&it.stop)?, bound(&it.step)?);
                format!("{}[{start}:{stop}:{step}]", self.filled(&it.expr)?)
            }
            Expr::UnaryOp(it) => match it.op {
                UnaryOpKind::Not => format!("(not {})", self.condition(&it.expr)?),
                UnaryOpKind::Neg => format!("(-{})", self.operand(&it.expr, "-")?),
            },
            Expr::BinOp(it) => self.binary(it)?,
            Expr::Compare(it) => {
                let first = self.pattern(&it.expr)?;
                let links = self.each(&it.ops, |this, link| {
                    let right = this.pattern(&link.expr)?;
                    Ok(format!("\"{}\", {right}", comparison(link.op)))
                })?;
                format!("({first}|_compare({links}))")
            }
            Expr::IfExpr(it) => {
                let otherwise = it
                    .false_expr
                    .as_ref()
                    .map_or(Ok("_nothing".into()), |value| self.expression(value))?;
                format!(
                    "({} if {} else {otherwise})",
                    self.expression(&it.true_expr)?,
                    self.condition(&it.test_expr)?
                )
            }
            Expr::Filter(it) => {
                self.check_known("filter", it.name, filters::names())?;
                let input = it
                    .expr
                    .as_ref()
                    .ok_or_else(|| self.refuse("has a filter with no value before it"))?;
                if it.name == "upload" {
                    self.note_files(input);
                }
                let was_html = self.is_html;
                self.is_html |= it.name == "striptags";
                let input = self.expression(input);
                self.is_html = was_html;
                let arguments = match &it.args[..] {
                    [CallArg::Pos(separator)] if it.name == "split" => self.pattern(separator)?,
                    others => self.arguments(others)?,
                };
                format!("({}|_{}({arguments}))", input?, it.name)
            }
            Expr::Test(it) => {
                self.check_known("test", it.name, TESTS.split(' '))?;
                let input = self.expression(&it.expr)?;
                let arguments = match &it.args[..] {
                    [CallArg::Pos(only)] => self.pattern(only)?,
                    others => self.arguments(others)?,
                };
                format!("_test({input}, \"{}\", {arguments})", it.name)
            }
            Expr::Call(it) => match &it.expr {
                Expr::Var(function) if matches!(function.id, "range" | "dict") => {
                    format!("{}({})", function.id, self.arguments(&it.args)?)
                }
                Expr::Var(function) => {
                    return Err(self
                        .refuse(format!(
                            "calls an unknown function, {}",
                            quoted(function.id)
                        ))
                        .with_hint("a filter is written `name | upper`"));
                }
                _ => {
                    return Err(self
                        .refuse("calls a method, and values have none")
                        .with_hint("use a filter: `name | upper` for `name.upper()`"));
                }
            },
            Expr::List(it) => format!("[{}]", self.each(&it.items, Self::expression)?),
            Expr::Tuple(it) => format!("[{}]", self.each(&it.items, Self::expression)?),
            Expr::Map(it) => {
                let pairs: Vec<_> = it.keys.iter().zip(&it.values).collect();
                let pair = |this: &mut Self, (key, value): &(&Expr<'_>, &Expr<'_>)| {
                    Ok(format!(
                        "{}: {}",
                        this.filled(key)?,
                        this.expression(value)?
                    ))
                };
                format!("({{ {} }})", self.each(&pairs, pair)?)
            }
        })
    }

    /// An expression that is tested for being true.
    fn condition(&mut self, expression: &Expr<'_>) -> Result<String, Error> {
        let rewritten = self.expression(expression)?;
        Ok(match expression {
            Expr::BinOp(it) if matches!(operator(it.op).0, Operator::Comparison) => rewritten,
            _ => format!("({rewritten}|_condition)"),
        })
    }

    /// An expression that cells are compared with, or split at.
    fn pattern(&mut self, expression: &Expr<'_>) -> Result<String, Error> {
        let rewritten = self.expression(expression)?;
        let literal = |it: &Expr<'_>| Some(string(&self.cleaning.pattern(constant(it)?.as_str()?)));
        let list = |items: &[Expr<'_>]| {
            let literals: Option<Vec<_>> = items.iter().map(literal).collect();
            Some(format!("[{}]", literals?.join(", ")))
        };
        let read = match expression {
            // In the running template, `none` could not be told from a blank, which equals no blank.
            Expr::Const(it) if it.value.is_none() => Some(string("")),
            _ if self.is_html => None,
            Expr::List(it) => list(&it.items),
            Expr::Tuple(it) => list(&it.items),
            _ => literal(expression),
        };
        Ok(read.unwrap_or(rewritten))
    }

    fn filled(&mut self, expression: &Expr<'_>) -> Result<String, Error> {
        Ok(format!("_filled({})", self.expression(expression)?))
    }

    /// Text that is written out may be added or repeated. Text from a cell was meant as a number.
    fn operand(&mut self, expression: &Expr<'_>, symbol: &str) -> Result<String, Error> {
        let rewritten = self.expression(expression)?;
        Ok(if constant(expression).is_some() {
            rewritten
        } else {
            format!("_operand({rewritten}, \"{symbol}\")")
        })
    }

    fn binary(&mut self, operation: &ast::BinOp<'_>) -> Result<String, Error> {
        let (family, symbol) = operator(operation.op);
        // A long chain of one operator is flat to its author, so it must not count as nesting.
        let (mut operands, mut first) = (vec![&operation.right], &operation.left);
        while let Expr::BinOp(left) = first
            && matches!(family, Operator::Logic | Operator::Concat)
            && operator(left.op).1 == symbol
        {
            operands.push(&left.right);
            first = &left.left;
        }
        operands.push(first);
        // By itself `row` is a column like any other, but beside `parent` it can only be the row.
        let is = |operand, word| self.free(operand) == Some(word);
        if matches!(symbol, "==" | "!=")
            && self.vocabulary.has_families
            && ["row", "parent"]
                .into_iter()
                .all(|word| is(first, word) || is(&operation.right, word))
        {
            self.uses.families = true;
            return Ok(format!("(_row {symbol} _parent)"));
        }
        let operands = operands.into_iter().enumerate().rev();
        let operands = operands.map(|(from_last, operand)| match family {
            Operator::Arithmetic => self.operand(operand, symbol),
            Operator::Concat => Ok(format!("_text({})", self.expression(operand)?)),
            Operator::Comparison => self.pattern(operand),
            // The last is not tested, but given as it is.
            Operator::Logic if from_last == 0 => self.expression(operand),
            Operator::Logic => self.condition(operand),
        });
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        Ok(match family {
            Operator::Comparison => {
                format!("({}))", operands.join(&format!("|_compare(\"{symbol}\", ")))
            }
            Operator::Arithmetic if symbol == "-" => {
                format!("_difference({})", operands.join(", "))
            }
            Operator::Arithmetic => format!("_rounded({})", operands.join(&format!(" {symbol} "))),
            _ => format!("({})", operands.join(&format!(" {symbol} "))),
        })
    }

    fn arguments(&mut self, arguments: &[CallArg<'_>]) -> Result<String, Error> {
        self.each(arguments, |this, argument| match argument {
            CallArg::Pos(value) => this.expression(value),
            CallArg::Kwarg(name, value) => {
                this.uses.tells_decimal |= *name == "decimal";
                Ok(format!("{name}={}", this.expression(value)?))
            }
            CallArg::PosSplat(_) | CallArg::KwargSplat(_) => Err(this
                .refuse("unpacks arguments with `*`")
                .with_hint("write them out")),
        })
    }

    /// The place of `name` among the `known`.
    pub(super) fn check_known<'k>(
        &self,
        what: &str,
        name: &str,
        known: impl Iterator<Item = &'k str> + Clone,
    ) -> Result<usize, Error> {
        if let Some(place) = known.clone().position(|known| known == name) {
            return Ok(place);
        }
        let hint = match nearest(name, known.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the {what}s are {}", listed(known)),
        };
        Err(self
            .refuse(format!("uses an unknown {what}, {}", quoted(name)))
            .with_hint(hint))
    }
}

pub(super) fn constant<'e>(expression: &'e Expr<'_>) -> Option<&'e minijinja::Value> {
    if let Expr::Const(constant) = expression {
        Some(&constant.value)
    } else {
        None
    }
}

/// MiniJinja reads the escapes of JSON.
fn string(text: &str) -> String {
    let mut literal = String::new();
    renderonce_keys::write_string(&mut literal, text);
    literal
}

//! What the names in a template stand for: columns, the family, the matrix, upstreams and `render`.

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr};

use super::{Rewriter, constant};
use crate::header::Name;
use crate::template::operators::{Operator, operator};
use crate::uses::{Reach, Reference};
use crate::{Error, matrix};

impl Rewriter<'_> {
    /// The word, unless the template has bound it to something else.
    pub(in crate::template) fn free<'e>(&self, expression: &Expr<'e>) -> Option<&'e str> {
        let Expr::Var(var) = expression else {
            return None;
        };
        self.locals
            .iter()
            .all(|local| local != var.id)
            .then_some(var.id)
    }

    /// The place among `names` of the member in `word.member` or `word["member"]`.
    fn member(
        &self,
        expression: &Expr<'_>,
        word: &str,
        names: &[String],
    ) -> Result<Option<usize>, Error> {
        let (owner, member) = match expression {
            Expr::GetAttr(it) => (&it.expr, Some(it.name)),
            Expr::GetItem(it) => (
                &it.expr,
                constant(&it.subscript_expr).and_then(|it| it.as_str()),
            ),
            _ => return Ok(None),
        };
        member
            .filter(|_| !names.is_empty() && self.free(owner) == Some(word))
            .map(|member| {
                self.check_known(
                    &format!("{word} name"),
                    member,
                    names.iter().map(String::as_str),
                )
            })
            .transpose()
    }

    fn is_in_item(&self) -> bool {
        self.setting.starts_with("item")
    }

    fn use_matrix(&mut self, names: impl IntoIterator<Item = usize>) {
        self.varies = true;
        if self.is_in_item() {
            self.uses.matrix.extend(names);
        }
    }

    /// The number of the reference, if the expression names something outright.
    pub(in crate::template) fn reference(
        &mut self,
        expression: &Expr<'_>,
    ) -> Result<Option<usize>, Error> {
        let vocabulary = self.vocabulary;
        let reference =
            if let Some(name) = self.member(expression, "matrix", vocabulary.matrix.names())? {
                self.use_matrix([name]);
                Reference::Matrix(name)
            } else if let Some(name) = self.member(expression, "render", &vocabulary.render)? {
                Reference::Render(name)
            } else if let Some(names) = &vocabulary.item
                && let Some(name) = self.member(expression, "item", names)?
            {
                Reference::Item(names[name].clone())
            } else if vocabulary.item.is_some() && self.free(expression) == Some("reasons") {
                Reference::Reasons
            } else if let Some(column) = self.column(expression) {
                column
            } else {
                return Ok(None);
            };
        let references = &mut self.uses.references;
        let known = references.iter().position(|(known, _)| *known == reference);
        Ok(Some(known.unwrap_or_else(|| {
            references.push((reference, self.setting.to_owned()));
            references.len() - 1
        })))
    }

    fn column(&mut self, expression: &Expr<'_>) -> Option<Reference> {
        let owner = match expression {
            Expr::GetAttr(it) => self.free(&it.expr)?,
            Expr::GetItem(it) => self.free(&it.expr)?,
            _ => "row",
        };
        let reach = match owner {
            "row" => Reach::Own,
            "columns" => Reach::Namesakes,
            "parent" if self.vocabulary.has_families => Reach::Parent,
            _ => return None,
        };
        let reference = match expression {
            Expr::GetAttr(it) => Reference::Column(Name::variable(it.name), reach),
            Expr::GetItem(it) => match constant(&it.subscript_expr) {
                Some(name) => Reference::Column(Name::new(name.as_str()?), reach),
                None if reach == Reach::Namesakes || !self.vocabulary.matrix.is_set() => {
                    return None;
                }
                None => {
                    let texts = self.texts_by_combination(&it.subscript_expr)?;
                    Reference::Chosen(texts.iter().map(|text| Name::new(text)).collect(), reach)
                }
            },
            _ => {
                let word = self
                    .free(expression)
                    .filter(|word| !self.vocabulary.has(word))?;
                Reference::Column(Name::variable(word), reach)
            }
        };
        self.uses.families |= reach == Reach::Parent;
        Some(reference)
    }

    /// The expression's text in each combination, if it only joins texts and values of the matrix.
    fn texts_by_combination(&mut self, expression: &Expr<'_>) -> Option<Vec<String>> {
        let matrix = &self.vocabulary.matrix;
        if let Some(text) = constant(expression) {
            return Some(vec![text.as_str()?.to_owned(); matrix.len()]);
        }
        if let Expr::BinOp(it) = expression
            && matches!(it.op, BinOpKind::Concat)
        {
            let left = self.texts_by_combination(&it.left)?;
            let right = self.texts_by_combination(&it.right)?;
            return Some(
                left.into_iter()
                    .zip(right)
                    .map(|(left, right)| left + &right)
                    .collect(),
            );
        }
        let name = self.member(expression, "matrix", matrix.names()).ok()??;
        self.use_matrix([name]);
        Some(
            matrix
                .combinations()
                .map(|it| matrix::text(it.value(name)).into_owned())
                .collect(),
        )
    }

    /// Notes the names that the input of `upload` can have whatever the cells hold.
    pub(super) fn note_files(&mut self, input: &Expr<'_>) {
        let mut parts = vec![input];
        while let Some(part) = parts.pop() {
            match part {
                Expr::IfExpr(it) => parts.extend(it.false_expr.iter().chain([&it.true_expr])),
                Expr::BinOp(it) if matches!(operator(it.op).0, Operator::Logic) => {
                    parts.extend([&it.left, &it.right])
                }
                Expr::Filter(it) if matches!(it.name, "default" | "d") => {
                    parts.extend(&it.expr);
                    if let Some(CallArg::Pos(fallback)) = it.args.first() {
                        parts.push(fallback);
                    }
                }
                _ => {
                    let names = self.texts_by_combination(part);
                    self.uses.files.extend(names.into_iter().flatten());
                }
            }
        }
    }

    /// Its number among the upstreams that are used, if the expression is `upstream.NAME | upload`.
    pub(in crate::template) fn upstream(
        &mut self,
        expression: &Expr<'_>,
    ) -> Result<Option<usize>, Error> {
        let names = &self.vocabulary.upstream;
        let input = match expression {
            Expr::Filter(it) if it.name == "upload" && it.args.is_empty() && self.is_in_item() => {
                it.expr.as_ref()
            }
            _ => None,
        };
        let Some(name) = input.map_or(Ok(None), |input| self.member(input, "upstream", names))?
        else {
            return Ok(None);
        };
        self.varies = true;
        let used = &mut self.uses.upstream;
        let known = used.iter().position(|used| *used == names[name]);
        Ok(Some(known.unwrap_or_else(|| {
            used.push(names[name].clone());
            used.len() - 1
        })))
    }

    /// A word of the vocabulary that stands by itself, as the running template names it.
    pub(in crate::template) fn whole(&mut self, word: &str) -> Result<String, Error> {
        match word {
            "matrix" => self.use_matrix(0..self.vocabulary.matrix.names().len()),
            "upstream" => {
                return Err(self.refuse("uses `upstream`, which is only a file to be sent").with_hint(format!(
                    "write `{{{{ upstream.{} | upload }}}}` under [item]; a column of that name is `row.upstream`",
                    self.vocabulary.upstream[0]
                )));
            }
            "render" => {
                return Err(self.refuse("uses `render` as a whole").with_hint(format!(
                    "name a member, as in `render.{}`",
                    self.vocabulary.render[0]
                )));
            }
            _ => (self.uses.families, self.uses.looks_up_names) = (true, true),
        }
        Ok(format!("_{word}"))
    }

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

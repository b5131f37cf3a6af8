//! The expressions that have a short cut.

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, UnaryOpKind};

use crate::template::rewrite::{Rewriter, constant};
use crate::template::value;

/// A longer chain of `and` is left to MiniJinja, which needs no stack for it.
const DEEPEST: usize = 32;

pub(in crate::template) enum Node {
    Column {
        reference: usize,
        is_html: bool,
    },
    Text(String),
    Number(serde_json::Number),
    Filter(Box<Node>, Filter),
    Not(Box<Node>),
    IsNone(Box<Node>),
    /// `and`, `or`, or a comparison.
    Binary(Box<[Node; 2]>, BinOpKind),
    /// `value in ['a', 'b']`
    Among(Box<Node>, Vec<String>),
    /// The test, the value, and what follows `else`.
    If(Box<[Node; 2]>, Option<Box<Node>>),
}

pub(in crate::template) enum Filter {
    Default(Box<Node>),
    Optional,
    Number,
    Money,
    Upper,
    Lower,
    Striptags,
    Truncate(usize),
    /// `split | first` or `split | last`
    Part {
        separator: String,
        is_first: bool,
    },
    /// `urls | first`
    FirstOfUrls,
    FirstUrl,
    FirstPrice,
}

impl Node {
    pub(super) fn of(expression: &Expr<'_>, rewriter: &mut Rewriter<'_>) -> Option<Self> {
        let context = Context {
            depth: 0,
            is_html: false,
        };
        context.node(expression, rewriter)
    }
}

#[derive(Clone, Copy)]
struct Context {
    depth: usize,
    /// Whether this is inside the input of `striptags`.
    is_html: bool,
}

impl Context {
    fn node(mut self, expression: &Expr<'_>, rewriter: &mut Rewriter<'_>) -> Option<Node> {
        self.depth = Some(self.depth + 1).filter(|&depth| depth <= DEEPEST)?;
        let mut inner = |expression| self.node(expression, rewriter);
        Some(match expression {
            Expr::Const(it) => match it.value.as_str() {
                Some(text) => Node::Text(text.to_owned()),
                None if it.value.is_number() => Node::Number(value::number(&it.value).ok()?),
                None => return None,
            },
            Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => {
                Node::Not(inner(&it.expr)?.into())
            }
            Expr::Test(it) if it.name == "none" && it.args.is_empty() => {
                Node::IsNone(inner(&it.expr)?.into())
            }
            Expr::IfExpr(it) => Node::If(
                [inner(&it.test_expr)?, inner(&it.true_expr)?].into(),
                match &it.false_expr {
                    Some(otherwise) => Some(inner(otherwise)?.into()),
                    None => None,
                },
            ),
            Expr::BinOp(it) => self.binary(it, rewriter)?,
            Expr::Filter(it) => self.filter(it, rewriter)?,
            _ => Node::Column {
                reference: rewriter.reference(expression).ok()??,
                is_html: self.is_html,
            },
        })
    }

    /// The text, if it is written out and is compared as it is written.
    fn pattern(expression: &Expr<'_>, rewriter: &Rewriter<'_>) -> Option<String> {
        let text = constant(expression)?.as_str()?;
        (rewriter.cleaning.pattern(text) == text).then(|| text.to_owned())
    }

    fn binary(self, it: &ast::BinOp<'_>, rewriter: &mut Rewriter<'_>) -> Option<Node> {
        use BinOpKind::{Eq, Gt, Gte, In, Lt, Lte, Ne, ScAnd, ScOr};
        if [&it.left, &it.right]
            .iter()
            .any(|it| rewriter.free(it) == Some("row"))
        {
            return None;
        }
        let mut operand = |operand: &Expr<'_>| match self.node(operand, rewriter)? {
            Node::Text(_) => Self::pattern(operand, rewriter).map(Node::Text),
            other => Some(other),
        };
        let left = operand(&it.left)?;
        Some(match (it.op, &it.right) {
            (In, Expr::List(list)) => {
                let texts = list.items.iter().map(|it| Self::pattern(it, rewriter));
                Node::Among(left.into(), texts.collect::<Option<_>>()?)
            }
            (Eq | Ne | Lt | Lte | Gt | Gte | In | ScAnd | ScOr, right) => {
                Node::Binary([left, operand(right)?].into(), it.op)
            }
            _ => return None,
        })
    }

    fn filter(mut self, it: &ast::Filter<'_>, rewriter: &mut Rewriter<'_>) -> Option<Node> {
        let mut input = it.expr.as_ref()?;
        let filter = match (it.name, &it.args[..]) {
            ("default", [CallArg::Pos(value)]) => {
                Filter::Default(self.node(value, rewriter)?.into())
            }
            ("optional", []) => Filter::Optional,
            ("number", []) => Filter::Number,
            ("first_price", []) => Filter::FirstPrice,
            ("first_url", []) => Filter::FirstUrl,
            ("money", []) => Filter::Money,
            ("upper", []) => Filter::Upper,
            ("lower", []) => Filter::Lower,
            ("striptags", []) => {
                self.is_html = true;
                Filter::Striptags
            }
            ("truncate", [CallArg::Pos(length)]) => {
                let length = constant(length).filter(|it| it.is_integer())?;
                Filter::Truncate(length.as_usize().filter(|&length| length > 1)?)
            }
            ("first" | "last", []) if let Expr::Filter(list) = input => {
                input = list.expr.as_ref()?;
                let is_first = it.name == "first";
                let separator = match (list.name, &list.args[..]) {
                    ("urls", []) if is_first => None,
                    ("split", []) => Some(",".to_owned()),
                    ("split", [CallArg::Pos(separator)]) => {
                        Some(Self::pattern(separator, rewriter).filter(|it| !it.is_empty())?)
                    }
                    _ => return None,
                };
                separator.map_or(Filter::FirstOfUrls, |separator| Filter::Part {
                    separator,
                    is_first,
                })
            }
            _ => return None,
        };
        Some(Node::Filter(self.node(input, rewriter)?.into(), filter))
    }
}

//! The commonest templates, run without MiniJinja.
//!
//! A short cut answers `None` for anything out of the ordinary, such as a blank that nothing
//! catches, and the general path then runs instead. So it needs no messages of its own.

use std::borrow::Cow;

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr, Stmt};

use super::rewrite::{Rewriter, constant};
use super::{Place, Written};
use crate::binding::Bound;
use crate::cell::{self, Kind};
use crate::limits;
use crate::number;
use crate::table::Shape;
use crate::uses::Reach;

pub(super) enum Shortcut {
    Column(Column),
    Sentence(Vec<Piece>),
    /// `status == 'active'`, or with `!=`.
    Equals {
        column: Column,
        text: String,
        expected: bool,
    },
}

pub(super) enum Piece {
    /// Already escaped for a JSON string.
    Literal(String),
    Column(Column),
}

/// `column`, then perhaps `| number` or `| money`, then perhaps `| default('…')` or `| optional`.
pub(super) struct Column {
    reference: usize,
    conversion: Option<Conversion>,
    fallback: Option<Fallback>,
}

enum Conversion {
    Number,
    Money,
}

enum Fallback {
    Default(String),
    Optional,
}

enum Found<'a> {
    Text(Cow<'a, str>),
    Number(serde_json::Number),
    Blank,
    Nothing,
}

impl Column {
    fn of(expression: &Expr<'_>, rewriter: &mut Rewriter<'_>) -> Option<Self> {
        let Expr::Filter(filter) = expression else {
            return Some(Self {
                reference: rewriter.reference(expression).ok()??,
                conversion: None,
                fallback: None,
            });
        };
        let mut column =
            Self::of(filter.expr.as_ref()?, rewriter).filter(|column| column.fallback.is_none())?;
        match (filter.name, &filter.args[..]) {
            ("number", []) if column.conversion.is_none() => {
                column.conversion = Some(Conversion::Number)
            }
            ("money", []) if column.conversion.is_none() => {
                column.conversion = Some(Conversion::Money)
            }
            ("optional", []) => column.fallback = Some(Fallback::Optional),
            ("default", [CallArg::Pos(text)]) => {
                column.fallback = Some(Fallback::Default(constant(text)?.as_str()?.to_owned()))
            }
            _ => return None,
        }
        Some(column)
    }

    fn read<'a>(&'a self, place: Place<'a>) -> Option<Found<'a>> {
        let parent = || place.rows.family(place.row)[0] as usize;
        let (row, slot) = match &place.binding.references[self.reference] {
            Bound::Own(slot) => (place.row, *slot),
            Bound::Parent(slot) => (parent(), *slot),
            Bound::Chosen(slots, Reach::Own) => {
                (place.row, *slots[place.combination].as_ref().ok()?)
            }
            Bound::Matrix(name) if self.conversion.is_none() => {
                return Some(Found::Text(place.matrix().value(*name).as_str()?.into()));
            }
            _ => return None,
        };
        let cell = place.rows.cell(row, slot);
        if cell.kind == Kind::Json
            || place.rows.shape(row) != Shape::Sound
            || cell::damage(&cell.text).is_some()
        {
            return None;
        }
        if cell.text.is_empty() {
            return Some(match &self.fallback {
                Some(Fallback::Default(text)) => Found::Text(Cow::Borrowed(text)),
                Some(Fallback::Optional) => Found::Nothing,
                None => Found::Blank,
            });
        }
        let decimal =
            || number::parse(&cell.text, (cell.kind == Kind::Decimal).then_some('.')).ok();
        Some(match self.conversion {
            Some(Conversion::Number) => Found::Number(decimal()?.to_json().ok()?),
            Some(Conversion::Money) => Found::Text(Cow::Owned(decimal()?.to_money())),
            None => Found::Text(cell.text),
        })
    }
}

impl Shortcut {
    pub(super) fn of_expression(
        expression: &Expr<'_>,
        rewriter: &mut Rewriter<'_>,
    ) -> Option<Self> {
        let Expr::BinOp(comparison) = expression else {
            return Column::of(expression, rewriter).map(Self::Column);
        };
        let expected = match comparison.op {
            BinOpKind::Eq => true,
            BinOpKind::Ne => false,
            _ => return None,
        };
        let text = constant(&comparison.right)?.as_str()?.to_owned();
        Some(Self::Equals {
            column: Column::of(&comparison.left, rewriter)?,
            text,
            expected,
        })
    }

    pub(super) fn of_sentence(
        statements: &[Stmt<'_>],
        rewriter: &mut Rewriter<'_>,
    ) -> Option<Self> {
        let piece = |statement: &Stmt<'_>| match statement {
            Stmt::EmitRaw(raw) => {
                let mut escaped = String::new();
                write_escaped(&mut escaped, raw.raw);
                Some(Piece::Literal(escaped))
            }
            Stmt::EmitExpr(emit) => Column::of(&emit.expr, rewriter).map(Piece::Column),
            _ => None,
        };
        statements
            .iter()
            .map(piece)
            .collect::<Option<_>>()
            .map(Self::Sentence)
    }

    pub(super) fn is_true(&self, place: Place<'_>) -> Option<bool> {
        let (Self::Column(column) | Self::Equals { column, .. }) = self else {
            return None;
        };
        let found = match column.read(place)? {
            Found::Text(found) => Some(found),
            Found::Blank | Found::Nothing => None,
            Found::Number(_) => return None,
        };
        Some(match self {
            Self::Equals { text, expected, .. } => {
                found.is_some_and(|found| found == *text) == *expected
            }
            _ => found.is_some_and(|found| !found.is_empty()),
        })
    }

    /// Writes nothing when it answers `None`.
    pub(super) fn write_text(&self, place: Place<'_>, out: &mut String) -> Option<()> {
        let Self::Column(column) = self else {
            return None;
        };
        let Found::Text(text) = column.read(place)? else {
            return None;
        };
        out.push_str(&text);
        Some(())
    }

    /// May have written a part when it answers `None`.
    pub(super) fn write_json(&self, place: Place<'_>, out: &mut String) -> Option<Written> {
        match self {
            Self::Column(column) => match column.read(place)? {
                Found::Text(text) => renderonce_keys::write_string(out, &text),
                Found::Number(number) => {
                    renderonce_keys::write_canonical(out, &number.into()).ok()?
                }
                Found::Nothing => return Some(Written::Nothing),
                Found::Blank => return None,
            },
            Self::Sentence(pieces) => {
                let end = out.len() + limits::ITEM_BYTES;
                out.push('"');
                for piece in pieces {
                    match piece {
                        _ if out.len() > end => return None,
                        Piece::Literal(escaped) => out.push_str(escaped),
                        Piece::Column(column) => match column.read(place)? {
                            Found::Text(text) => write_escaped(out, &text),
                            Found::Number(number) => {
                                renderonce_keys::write_canonical(out, &number.into()).ok()?
                            }
                            Found::Nothing => {}
                            Found::Blank => return None,
                        },
                    }
                }
                out.push('"');
            }
            Self::Equals { .. } => return None,
        }
        Some(Written::Value)
    }
}

/// A JSON string without its quotes.
fn write_escaped(out: &mut String, text: &str) {
    let start = out.len();
    renderonce_keys::write_string(out, text);
    out.pop();
    out.remove(start);
}

#[cfg(test)]
mod tests {
    use crate::Source;
    use crate::template::Compiler;
    use crate::uses::Vocabulary;

    /// The property test compares the two paths by these forms, and would be idle if they took the same.
    #[test]
    fn plain_forms_take_the_short_cut_and_conditions_do_not() {
        let source = Source::new("catalog.csv", ["sku"]);
        let mut compiler = Compiler::new(&source, Vocabulary::new(&source, &Default::default()));
        let mut is_short = |text| compiler.template("item", text).unwrap().shortcut.is_some();
        assert!(is_short("{{ a }}"));
        assert!(is_short("{{ a | number | optional }}"));
        assert!(is_short(
            "{{ a }} for {{ row['B'] | money | default('?') }}"
        ));
        assert!(is_short("{{ a == 'x' }}"));
        assert!(!is_short("{{ (a) if true }}"));
        assert!(!is_short("{% if true %}{{ a }}!{% endif %}"));
    }
}

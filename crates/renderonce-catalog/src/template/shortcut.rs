//! The commonest templates, run without MiniJinja, whose setting up for each row costs more than
//! their work.
//!
//! A short cut answers `None` for anything out of the ordinary, such as a blank that nothing
//! catches, and the general path then runs instead. So it needs no messages of its own.

mod find;
mod node;

use minijinja::machinery::ast::{Expr, Stmt};

use self::find::Found;
use self::node::Node;
use super::rewrite::Rewriter;
use super::{Place, Written};
use crate::limits;

pub(super) enum Shortcut {
    Value(Node),
    Sentence(Vec<Piece>),
}

pub(super) enum Piece {
    /// Already escaped for a JSON string.
    Literal(String),
    Value(Node),
    If(Node, Vec<Piece>, Vec<Piece>),
}

impl Shortcut {
    pub(super) fn of_expression(
        expression: &Expr<'_>,
        rewriter: &mut Rewriter<'_>,
    ) -> Option<Self> {
        Node::of(expression, rewriter).map(Self::Value)
    }

    pub(super) fn of_sentence(
        statements: &[Stmt<'_>],
        rewriter: &mut Rewriter<'_>,
    ) -> Option<Self> {
        pieces(statements, rewriter).map(Self::Sentence)
    }

    fn value<'a>(&'a self, place: Place<'a>) -> Option<Found<'a>> {
        match self {
            Self::Value(node) => node.find(place),
            Self::Sentence(_) => None,
        }
    }

    pub(super) fn is_true(&self, place: Place<'_>) -> Option<bool> {
        Some(self.value(place)?.holds())
    }

    /// Writes nothing when it answers `None`.
    pub(super) fn write_text(&self, place: Place<'_>, out: &mut String) -> Option<()> {
        out.push_str(self.value(place)?.text()?);
        Some(())
    }

    /// May have written a part when it answers `None`.
    pub(super) fn write_json(&self, place: Place<'_>, out: &mut String) -> Option<Written> {
        match self {
            Self::Value(node) => match node.find(place)? {
                Found::Text(text) | Found::Stored(text) => {
                    renderonce_keys::write_string(out, &text)
                }
                Found::Nothing => return Some(Written::Nothing),
                other => write_in_sentence(other, out)?,
            },
            Self::Sentence(pieces) => {
                out.push('"');
                write_pieces(pieces, place, out.len() + limits::ITEM_BYTES, out)?;
                out.push('"');
            }
        }
        Some(Written::Value)
    }
}

fn pieces(statements: &[Stmt<'_>], rewriter: &mut Rewriter<'_>) -> Option<Vec<Piece>> {
    let piece = |statement: &Stmt<'_>| match statement {
        Stmt::EmitRaw(raw) => {
            let mut escaped = String::new();
            write_escaped(&mut escaped, raw.raw);
            Some(Piece::Literal(escaped))
        }
        Stmt::EmitExpr(emit) => Node::of(&emit.expr, rewriter).map(Piece::Value),
        Stmt::IfCond(it) => Some(Piece::If(
            Node::of(&it.expr, rewriter)?,
            pieces(&it.true_body, rewriter)?,
            pieces(&it.false_body, rewriter)?,
        )),
        _ => None,
    };
    statements.iter().map(piece).collect()
}

/// Gives up once `out` is longer than `end`.
fn write_pieces(pieces: &[Piece], place: Place<'_>, end: usize, out: &mut String) -> Option<()> {
    for piece in pieces {
        match piece {
            _ if out.len() > end => return None,
            Piece::Literal(escaped) => out.push_str(escaped),
            Piece::Value(node) => write_in_sentence(node.find(place)?, out)?,
            Piece::If(test, then, otherwise) => {
                let holds = test.find(place)?.holds();
                write_pieces(if holds { then } else { otherwise }, place, end, out)?
            }
        }
    }
    Some(())
}

fn write_in_sentence(found: Found<'_>, out: &mut String) -> Option<()> {
    match found {
        Found::Text(text) | Found::Stored(text) => write_escaped(out, &text),
        Found::Number(number) => renderonce_keys::write_canonical(out, &number.into()).ok()?,
        Found::Bool(value) => out.push_str(if value { "true" } else { "false" }),
        Found::Nothing => {}
        Found::Blank => return None,
    }
    Some(())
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
    fn common_forms_take_the_short_cut_and_the_constant_true_does_not() {
        let source = Source::new("catalog.csv", ["sku"]);
        let mut compiler = Compiler::new(&source, Vocabulary::new(&source, &Default::default()));
        let mut is_short = |text| compiler.template("item", text).unwrap().shortcut.is_some();
        for text in [
            "{{ a | number | optional }}",
            "{{ a }} for {{ row['B'] | money | default(c) }}",
            "{{ a | split('|') | last | upper if a != 'x' and not b }}",
            "{% if a > 2 or b in ['x'] %}{{ a | striptags | truncate(9) }}{% endif %}",
            "{{ a | urls | first if b is not none else 'x' in c }}",
        ] {
            assert!(is_short(text), "{text}");
        }
        assert!(!is_short("{{ (a) if true }}"));
        assert!(!is_short("{% if true %}{{ a }}!{% endif %}"));
    }
}

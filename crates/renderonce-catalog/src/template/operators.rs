//! Operators, comparisons, tests, and the guards that a rewritten template calls.

use std::cmp::Ordering;

use minijinja::machinery::ast::{BinOpKind, CompareOpKind};
use minijinja::value::{Rest, ValueKind};
use minijinja::{Environment, Error, State, Value};

use super::arithmetic;
use super::filters;
use super::value::{self, blank, is_blank, refusal};
use crate::cell::is_digits;
use crate::error::quoted;

/// The tests that a template may use after `is`.
pub(super) const TESTS: &str = "defined undefined none string number integer float boolean sequence mapping \
    true false odd even divisibleby startingwith endingwith in eq equalto ne lt le gt ge lessthan greaterthan";

const COMPARING_TESTS: [(&str, &[&str]); 7] = [
    ("==", &["==", "eq", "equalto"]),
    ("!=", &["!=", "ne"]),
    ("<", &["<", "lt", "lessthan"]),
    ("<=", &["<=", "le"]),
    (">", &[">", "gt", "greaterthan"]),
    (">=", &[">=", "ge"]),
    ("in", &["in"]),
];

pub(super) fn register(environment: &mut Environment<'static>) {
    environment.add_global("_nothing", value::nothing());
    environment.add_function("_text", value::as_text);
    environment.add_function("_filled", filled);
    environment.add_function("_list", |value: &Value| value::list(value).cloned());
    environment.add_filter("_listed", value::listed);
    environment.add_function("_operand", operand);
    environment.add_function("_rounded", arithmetic::rounded);
    environment.add_function("_difference", arithmetic::difference);
    environment.add_filter("_compare", chain);
    environment.add_function("_test", test);
    environment.add_test("_holds", value::holds);
    environment.add_filter("_condition", |value: &Value| {
        match value.as_str().is_some_and(value::is_false_word) {
            true => Value::from(false),
            false => value.clone(),
        }
    });
    // Replaced by name too, because `select` and `selectattr` look them up.
    environment.add_test("none", is_blank);
    for (symbol, names) in COMPARING_TESTS {
        for name in names {
            environment.add_test(*name, move |state: &State, left: &Value, right: &Value| {
                compare(state, left, symbol, right)
            });
        }
    }
}

fn filled(value: &Value) -> Result<Value, Error> {
    if is_blank(value) {
        Err(blank())
    } else {
        Ok(value.clone())
    }
}

/// To MiniJinja, `price * 2` is the text twice, and `price + tax` the two texts joined.
fn operand(value: &Value, symbol: &str) -> Result<Value, Error> {
    match value.as_str() {
        Some(text) if symbol != "+" || filters::looks_like_number(text) => Err(refusal(format!(
            "{} is text, which `{symbol}` cannot take: write `| number` after the column, or join text with `~`",
            quoted(text)
        ))),
        _ => filled(value),
    }
}

fn test(
    state: &mut State,
    value: &Value,
    name: &str,
    arguments: Rest<Value>,
) -> Result<bool, Error> {
    if matches!(name, "odd" | "even" | "divisibleby") {
        let number = filters::to_number(&filled(value)?, None)?;
        return state.perform_test(name, &[&[number], &arguments[..]].concat());
    }
    if matches!(name, "startingwith" | "endingwith") {
        let texts = [value]
            .into_iter()
            .chain(arguments.iter())
            .map(|value| value::text(value).map(Value::from));
        return state.perform_test(name, &texts.collect::<Result<Vec<_>, _>>()?);
    }
    state.perform_test(name, &[std::slice::from_ref(value), &arguments].concat())
}

/// `a < b <= c` arrives as `a, "<", b, "<=", c`.
fn chain(state: &State, links: &[Value]) -> Result<bool, Error> {
    for link in links.windows(3).step_by(2) {
        if !compare(
            state,
            &link[0],
            link[1].as_str().unwrap_or_default(),
            &link[2],
        )? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn compare(state: &State, left: &Value, symbol: &str, right: &Value) -> Result<bool, Error> {
    value::charge(
        state,
        left.as_str().map_or(0, str::len) + right.as_str().map_or(0, str::len),
    )?;
    Ok(match symbol {
        "==" => equals(left, right)?,
        "!=" => !equals(left, right)?,
        "in" => contains(state, right, left)?,
        "not in" => !contains(state, right, left)?,
        "<" => order(left, right)?.is_lt(),
        "<=" => order(left, right)?.is_le(),
        ">" => order(left, right)?.is_gt(),
        _ => order(left, right)?.is_ge(),
    })
}

fn equals(left: &Value, right: &Value) -> Result<bool, Error> {
    if is_blank(left) || is_blank(right) {
        return Ok(left.as_str().or(right.as_str()) == Some(""));
    }
    Ok(match (left.kind(), right.kind()) {
        (ValueKind::String, ValueKind::Number) | (ValueKind::Number, ValueKind::String) => {
            order(left, right)?.is_eq()
        }
        (ValueKind::String, ValueKind::Bool) | (ValueKind::Bool, ValueKind::String) => {
            filters::to_bool(left)? == filters::to_bool(right)?
        }
        (ValueKind::Seq | ValueKind::Iterable | ValueKind::Map, _) => {
            value::json(left)? == value::json(right)?
        }
        _ => left == right,
    })
}

fn order(left: &Value, right: &Value) -> Result<Ordering, Error> {
    if is_blank(left) || is_blank(right) {
        return Err(blank());
    }
    // A cell that holds a number is ordered as one: as text, 9 is more than 10, and so is `n/a`.
    if let (Some(left), Some(right)) = (left.as_str(), right.as_str())
        && !(filters::looks_like_number(left) || filters::looks_like_number(right))
    {
        return order_texts(left, right);
    }
    let number = |value| {
        filters::to_number(value, None).map_err(|error| {
            refusal(format!(
                "a comparison with a number needs `| number`, and {}",
                value::cause(&error)
            ))
        })
    };
    Ok(number(left)?.cmp(&number(right)?))
}

/// As text, dates are in order only if both start with their year.
fn order_texts(left: &str, right: &str) -> Result<Ordering, Error> {
    let is_iso = |text: &str| {
        text.split_once('-')
            .is_some_and(|(year, _)| year.len() == 4 && is_digits(year))
    };
    let has_date = filters::looks_like_date(left) || filters::looks_like_date(right);
    if has_date && !(is_iso(left) && is_iso(right)) {
        return Err(refusal(format!(
            "{} and {} cannot be put in order as text: write `| date` after a column of dates, and a date like '2026-11-27'",
            quoted(left),
            quoted(right)
        )));
    }
    Ok(left.cmp(right))
}

fn contains(state: &State, whole: &Value, part: &Value) -> Result<bool, Error> {
    if is_blank(whole) {
        return Err(blank());
    }
    if let Some(text) = whole.as_str() {
        return Ok(!is_blank(part) && text.contains(&*value::text(part)?));
    }
    for element in whole.try_iter()? {
        if compare(state, part, "==", &element)? {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Arithmetic,
    Comparison,
    Concat,
    Logic,
}

pub(super) fn operator(kind: BinOpKind) -> (Operator, &'static str) {
    match kind {
        BinOpKind::Eq => (Operator::Comparison, "=="),
        BinOpKind::Ne => (Operator::Comparison, "!="),
        BinOpKind::Lt => (Operator::Comparison, "<"),
        BinOpKind::Lte => (Operator::Comparison, "<="),
        BinOpKind::Gt => (Operator::Comparison, ">"),
        BinOpKind::Gte => (Operator::Comparison, ">="),
        BinOpKind::In => (Operator::Comparison, "in"),
        BinOpKind::ScAnd => (Operator::Logic, "and"),
        BinOpKind::ScOr => (Operator::Logic, "or"),
        BinOpKind::Add => (Operator::Arithmetic, "+"),
        BinOpKind::Sub => (Operator::Arithmetic, "-"),
        BinOpKind::Mul => (Operator::Arithmetic, "*"),
        BinOpKind::Div => (Operator::Arithmetic, "/"),
        BinOpKind::FloorDiv => (Operator::Arithmetic, "//"),
        BinOpKind::Rem => (Operator::Arithmetic, "%"),
        BinOpKind::Pow => (Operator::Arithmetic, "**"),
        BinOpKind::Concat => (Operator::Concat, "~"),
    }
}

pub(super) fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
